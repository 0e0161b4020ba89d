//! Guarantee 5: sick hosts aside, Ballast moves no task of a service that stays short, takes no
//! service below its minimum healthy percent or to no task, and terminates no host that has work.
//!
//! A service stays short after three and a half minutes. A run can't have read what changed in the 150 s before
//! it acted. A host is sick if it is disconnected, IMPAIRED or dead, never joined, or has an image that starts
//! no task.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use ballast_lab::{SCALER, Struck};
use ballast_sim::{Act, Dip, HostView, ServiceView};

use super::Check;
use crate::check::look::{Spells, UNSEEN_SECONDS, has_work, is_open};
use crate::check::terms::Spans;
use crate::check::{Breach, LOOK_SECONDS, Look, MINUTE, Terms, Violations};

/// Two minutes from the first run that can see it, with the lag of a service's counts.
const STAYS_SHORT_SECONDS: u64 = 3 * MINUTE + 30;

pub(super) struct Moves<'a> {
    terms: &'a Terms<'a>,
    failing_starts: Spans,
    short: Spells,
    /// Each service's running and desired tasks at the last look.
    counts: BTreeMap<String, (u32, u32)>,
    /// The same for the running tasks that ECS showed, those of dead hosts included.
    shown: BTreeMap<String, u32>,
    /// For each service and host, from when to when the service was last seen running there.
    running: BTreeMap<String, BTreeMap<String, RangeInclusive<u64>>>,
    retired_at: BTreeMap<String, u64>,
    /// When each host was last seen with no work and unable to take any.
    closed_and_empty_at: BTreeMap<String, u64>,
}

impl<'a> Moves<'a> {
    pub(super) fn new(terms: &'a Terms<'a>) -> Self {
        Self {
            terms,
            failing_starts: terms.spans(|fault| fault.kind.strikes() == Struck::Starts),
            short: Spells::default(),
            counts: BTreeMap::new(),
            shown: BTreeMap::new(),
            running: BTreeMap::new(),
            retired_at: BTreeMap::new(),
            closed_and_empty_at: BTreeMap::new(),
        }
    }

    fn check_drain(
        &self,
        at: u64,
        host: &HostView,
        moved: &[(String, u64)],
        violations: &mut Violations,
    ) {
        for service in self.short.since(at.checked_sub(STAYS_SHORT_SECONDS)) {
            if moved.iter().any(|(its, created)| its == service && created + UNSEEN_SECONDS <= at) {
                let detail =
                    format!("{} was retired with a task of {service}, which was short", host.id);
                violations.add(Breach::MovedShortService, detail);
            }
        }
    }

    /// A new version's host on which no service's task has ever run, while a fault has kept tasks from
    /// starting. Nobody can tell whether that is its own, so it counts as sick.
    fn seems_to_start_no_task(&self, look: &Look<'_>, host: &HostView) -> bool {
        let mut peers = look.hosts.iter().filter(|it| it.group == host.group && it.id != host.id);
        let mut services = look.services.iter().filter_map(|it| self.running.get(&it.name));
        host.launched_at.is_some_and(|at| self.failing_starts.any_since(at, look.now))
            && host.up_to_date
            && peers.any(|it| self.terms.replaces(it, look.now))
            && services.all(|hosts| !hosts.contains_key(&host.id))
    }

    fn check_termination(&self, at: u64, host: &HostView, violations: &mut Violations) {
        // No call terminates a host only if it is empty, so one that has just registered or been
        // set to ACTIVE may take a task after the last read.
        let has_just_opened = is_open(host)
            && self.closed_and_empty_at.get(&host.id).is_some_and(|t| t + UNSEEN_SECONDS >= at);
        if has_work(host) && !has_just_opened {
            let tasks = host.tasks();
            violations.add(Breach::TerminatedWork, format!("{} had {tasks} tasks", host.id));
        }
    }

    /// Whether the run that retired the host could see that the service ran nowhere else.
    fn was_foreseeable(&self, blackout: &Dip) -> bool {
        let hosts = self.running.get(&blackout.service);
        let Some((hosts, &at)) = hosts.zip(self.retired_at.get(&blackout.host)) else {
            return false;
        };
        let mut recent = hosts.iter().filter(|(_, seen)| seen.end() + UNSEEN_SECONDS >= at);
        hosts.get(&blackout.host).is_some_and(|seen| was_readable(seen, at))
            && recent.all(|(host, _)| self.retired_at.contains_key(host))
    }

    fn observe(&mut self, look: &Look<'_>) {
        let now = look.now;
        for service in &look.services {
            let hosts = self.running.entry(service.name.clone()).or_default();
            for host in &service.serving_hosts {
                match hosts.get_mut(host) {
                    Some(seen) if seen.end() + LOOK_SECONDS >= now => *seen = *seen.start()..=now,
                    _ => drop(hosts.insert(host.clone(), now..=now)),
                }
            }
        }
        for host in &look.hosts {
            if is_open(host) {
                self.retired_at.remove(&host.id);
            } else if !has_work(host) {
                self.closed_and_empty_at.insert(host.id.clone(), now);
            }
        }
    }
}

/// Whether the task ran early enough for any run that acted at this second to have read it.
fn was_readable(seen: &RangeInclusive<u64>, at: u64) -> bool {
    *seen.start() <= at.saturating_sub(UNSEEN_SECONDS)
}

impl Check for Moves<'_> {
    fn check(&mut self, look: &Look<'_>, violations: &mut Violations) {
        let was_whole = |service: &ServiceView| {
            let Some(&(running, desired)) = self.counts.get(&service.name) else { return false };
            // One that has just scaled in to the tasks that it ran was whole between two looks.
            let has_scaled_in = (service.desired..desired).contains(&running);
            // One that has just got its last task is whole to every read, if a host has only just died.
            let seems_alive = |host: &&String| {
                look.past(host).lost_at.is_none_or(|at| at + UNSEEN_SECONDS >= look.now)
            };
            let shown = service.serving_hosts.iter().filter(seems_alive).count() as u32;
            let shown_before = self.shown.get(&service.name).copied().unwrap_or(shown);
            let was_filled = service.filled_at.is_some_and(|at| at + LOOK_SECONDS > look.now);
            has_scaled_in
                || was_filled
                || (shown_before < service.desired && shown >= service.desired)
        };
        let short = look.services.iter().filter(|it| it.running < it.desired && !was_whole(it));
        self.short.update(look.now, short.map(|service| &service.name));
        for service in &look.services {
            self.counts.insert(service.name.clone(), (service.running, service.desired));
            self.shown.insert(service.name.clone(), service.serving_hosts.len() as u32);
        }
        // A Spot host's tasks are lost with or without Ballast.
        let is_sound =
            |host: &str, at| !look.was_sick(host, at) && look.past(host).spot_warning_at.is_none();
        for (at, act) in look.acts_of_the_scaler() {
            match act {
                Act::Drained(host, moved) if is_sound(&host.id, at) => {
                    self.retired_at.insert(host.id.clone(), at);
                    if !self.seems_to_start_no_task(look, host) {
                        self.check_drain(at, host, moved, violations);
                    }
                }
                Act::Terminated(host) if is_sound(&host.id, at) => {
                    self.check_termination(at, host, violations);
                }
                _ => {}
            }
        }
        let by_retirement = |dip: &&Dip| {
            let began = look.past(&dip.host).notice_at.unwrap_or(dip.at);
            let has_died = look.past(&dip.host).lost_at.is_some();
            dip.retired_by.as_deref() == Some(SCALER) && is_sound(&dip.host, began) && !has_died
        };
        for Dip { host, service, .. } in look.dips.iter().filter(by_retirement) {
            violations.add(Breach::BelowMinimum, format!("removing {host} left {service} short"));
        }
        for blackout @ Dip { host, service, .. } in look.blackouts.iter().filter(by_retirement) {
            if self.was_foreseeable(blackout) {
                violations
                    .add(Breach::NoTaskLeft, format!("retiring {host} stopped all of {service}"));
            }
        }
        self.observe(look);
    }
}
