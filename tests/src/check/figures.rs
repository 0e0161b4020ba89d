//! The figures of a run that a case may set bounds on.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use ballast_core::log::Level;
use ballast_sim::{Act, Ending, Fate, World};

use super::alarms::{is_a_metric, minutes_to_alarm};
use super::guarantees::registered_too_late;
use super::look::{Look, is_retiring};
use super::{Header, MINUTE};

/// A bound that a run missed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Miss {
    pub figure: String,
    value: u64,
    bound: u64,
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { figure, value, bound } = self;
        let side = if value > bound { "most" } else { "least" };
        write!(f, "{figure} is {value}, and should be at {side} {bound}")
    }
}

#[derive(Default)]
pub(super) struct Figures {
    pub(super) releases: usize,
    pub(super) late_registrations: usize,
    peak_hosts: usize,
    outdated_at: u64,
    /// Of those that the run began with.
    first_hosts_ended: usize,
    /// Each host that was retired with a service's task on it, and when.
    retired: Vec<(u64, String)>,
    raised_at: Vec<u64>,
    /// Each metric's highest value, and the sum of its values.
    metrics: BTreeMap<String, (f64, f64)>,
    above_zero_since: BTreeMap<String, u64>,
    alarms: BTreeSet<String>,
    warnings: BTreeSet<String>,
}

impl Figures {
    pub(super) fn add(&mut self, look: &Look<'_>) {
        self.peak_hosts = self.peak_hosts.max(look.hosts.len());
        if look.hosts.iter().any(|it| it.group.is_some() && !it.up_to_date) {
            self.outdated_at = look.now;
        }
        self.first_hosts_ended +=
            look.endings.iter().filter(|it| !look.past(&it.host).was_launched).count();
        for ending in look.endings.iter().filter(|ending| ending.fate == Fate::Released) {
            self.releases += 1;
            self.late_registrations += usize::from(registered_too_late(ending));
        }
        for (at, act) in look.acts_of_the_scaler() {
            match act {
                Act::Drained(host, _) if host.service_tasks > 0 => {
                    self.retired.push((at, host.id.clone()));
                }
                Act::Raised { .. } => self.raised_at.push(at),
                _ => {}
            }
        }
        for (at, name, value) in &look.metrics {
            self.add_metric(*at, name, *value);
        }
        let warnings = look.log.decisions.iter().filter(|(_, line)| line.level != Level::Info);
        self.warnings.extend(warnings.map(|(_, line)| line.reason.clone()));
    }

    fn add_metric(&mut self, at: u64, name: &str, value: f64) {
        if value <= 0.0 {
            self.above_zero_since.remove(name);
            return;
        }
        let (highest, sum) = self.metrics.entry(name.to_owned()).or_default();
        (*highest, *sum) = (highest.max(value), *sum + value);
        if let Some(minutes) = minutes_to_alarm(name) {
            let since = *self.above_zero_since.entry(name.to_owned()).or_insert(at);
            self.alarms.extend((at >= since + minutes * MINUTE).then(|| name.to_owned()));
        }
    }

    pub(super) fn misses(&self, header: &Header, world: &World) -> Result<Vec<Miss>, String> {
        let highest = header.at_most.iter().map(|bound| (bound, u64::gt as fn(&u64, &u64) -> bool));
        let lowest = header.at_least.iter().map(|bound| (bound, u64::lt as _));
        let mut misses = Vec::new();
        for ((figure, &bound), is_beyond) in highest.chain(lowest) {
            let value = self.value(figure, world).ok_or(format!("{figure:?} is not a figure"))?;
            misses.extend(is_beyond(&value, &bound).then(|| Miss {
                figure: figure.clone(),
                value,
                bound,
            }));
        }
        Ok(misses)
    }

    /// After a colon, a name has the service, the metric or the words that it is about.
    fn value(&self, name: &str, world: &World) -> Option<u64> {
        let (record, hosts) = (&world.record, world.hosts());
        let metric = |name: &str| self.metrics.get(name).copied().unwrap_or_default();
        let hosts_of = |service| {
            let ids = world.service(service)?.hosts;
            Some(hosts.iter().filter(move |host| ids.contains(&host.id)))
        };
        let retired_within = |from: u64, seconds: u64| {
            self.retired.iter().filter(|(at, _)| (from..from + seconds).contains(at)).count()
        };
        let was_retired = |ending: &&Ending| self.retired.iter().any(|(_, id)| *id == ending.host);
        let count = match name.split_once(':').unwrap_or((name, "")) {
            ("peak_hosts", "") => self.peak_hosts,
            ("last_hosts", "") => hosts.len(),
            ("last_hosts_in", group) => {
                world.groups.iter().find(|it| it.name() == group)?.desired as usize
            }
            ("last_retiring", "") => hosts.iter().filter(|host| is_retiring(host)).count(),
            ("last_outdated", "") => {
                hosts.iter().filter(|it| it.group.is_some() && !it.up_to_date).count()
            }
            ("last_minute_with_outdated", "") => (self.outdated_at / MINUTE) as usize,
            ("first_hosts_ended", "") => self.first_hosts_ended,
            ("last_tasks_short", "") => world.gauge().short as usize,
            ("last_failed_deployments", "") => {
                world.services().iter().filter(|it| it.failed).count()
            }
            ("launches", "") => record.launches as usize,
            ("raises", "") => self.raised_at.len(),
            ("second_of_first_raise", "") => {
                *self.raised_at.first().unwrap_or(&world.now()) as usize
            }
            ("hosts_ended", "") => record.endings.len(),
            ("hosts_retired", "") => self.retired.len(),
            // A run may come a few seconds early in its minute.
            ("hosts_retired_in_five_minutes", "") => {
                self.retired.iter().map(|(at, _)| retired_within(*at, 290)).max().unwrap_or(0)
            }
            ("hosts_retired_in_vain", "") => {
                self.retired.len() - record.endings.iter().filter(was_retired).count()
            }
            ("tasks_moved", "") => record.tasks_moved as usize,
            ("jobs_refused", "") => record.jobs_refused as usize,
            ("tasks_stopped", "") => world.record.tasks_stopped_early as usize,
            ("cuts_not_counted", "") => {
                record.tasks_cut().saturating_sub(metric("TasksCut").1 as usize)
            }
            ("seconds_without_room", "") => world.record.seconds_without_room as usize,
            ("alarms", "") => self.alarms.len(),
            ("lowest" | "highest", name) if !is_a_metric(name) => return None,
            ("lowest", name) => {
                record.values(name).into_iter().reduce(f64::min).unwrap_or(0.0) as usize
            }
            ("highest", name) => metric(name).0 as usize,
            ("warnings_with", words) => self.warnings.iter().filter(|w| w.contains(words)).count(),
            ("last_hosts_of", service) => hosts_of(service)?.count(),
            ("last_zones_of", service) => {
                BTreeSet::from_iter(hosts_of(service)?.map(|h| h.zone)).len()
            }
            ("fewest_serving", service) => record.services.get(service)?.fewest_serving as usize,
            ("most_moves_of_a_task", "") => {
                record.services.values().map(|s| s.most_moves_of_a_task).max()? as usize
            }
            _ => return None,
        };
        Some(count as u64)
    }
}
