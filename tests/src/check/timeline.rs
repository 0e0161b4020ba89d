//! A run in words, for a person who reads a failure.

use std::collections::BTreeMap;

use ballast_lab::Logged;
use ballast_sim::{Event, HostView, ServiceView, Topic, World};

use super::Violation;

/// Two runs of the scaler.
const REPEAT_SECONDS: u64 = 130;

/// Hours of runs say the same every minute, so it keeps a value or a log line only when it is new.
#[derive(Default)]
pub(super) struct Timeline {
    lines: Vec<(u64, String)>,
    last_said: BTreeMap<String, u64>,
}

impl Timeline {
    pub(super) fn add(&mut self, events: &[Event], log: &Logged) {
        for Event { at, topic, subject, text } in events {
            let line = format!("{subject} {text}").trim_start().to_owned();
            match topic {
                Topic::Metric | Topic::Queue => self.add_if_new(*at, line),
                _ => self.lines.push((*at, line)),
            }
        }
        for (at, line) in &log.decisions {
            let hosts = line.hosts.join(" ");
            self.add_if_new(*at, format!("> {} {hosts}: {}", line.decision, line.reason));
        }
    }

    fn add_if_new(&mut self, at: u64, line: String) {
        if self.last_said.insert(line.clone(), at).is_none_or(|last| at > last + REPEAT_SECONDS) {
            self.lines.push((at, line));
        }
    }

    /// Each one, with the cluster as it is now.
    pub(super) fn add_violations(&mut self, violations: &[Violation], world: &World) {
        for found in violations {
            self.add_cluster(found.at, world);
            self.lines.push((found.at, format!("!!! {found}")));
        }
    }

    pub(super) fn add_cluster(&mut self, at: u64, world: &World) {
        let services = world.services();
        let hosts = world.hosts().into_iter().map(|host| {
            let HostView { id, instance_type, zone, state, jobs, .. } = &host;
            let (group, status) = (host.group.as_deref(), host.status());
            let tasks = services.iter().flat_map(|service| {
                service.hosts.iter().filter(|it| *it == id).map(|_| service.name.as_str())
            });
            format!(
                "= {id} of {}: {instance_type} in zone {zone}, {state}, {}, {jobs} jobs, {:?}",
                group.unwrap_or("no group"),
                status.unwrap_or("not registered"),
                Vec::from_iter(tasks),
            )
        });
        let counts = services.iter().map(|it| {
                let ServiceView { name, desired, running, pending, unplaced, .. } = it;
                format!("= {name}: {desired} desired, {running} running, {pending} pending, {unplaced} unplaced")
            });
        self.lines.extend(hosts.chain(counts).map(|line| (at, line)));
    }

    pub(super) fn into_text(mut self) -> String {
        self.lines.sort_by_key(|&(at, _)| at);
        self.lines.iter().map(|(at, line)| format!("{at:>6} {line}\n")).collect()
    }
}
