//! One look at the simulator: the cluster now, and what has happened since the last look.

use std::collections::BTreeMap;
use std::mem::take;

use ballast_lab::{Logged, SCALER};
use ballast_sim::{Act, Dip, Ending, Fate, HostView, Overdue, Removal, ServiceView, Wait, World};

use super::MINUTE;

/// A run acts on what it read up to so long ago: Lambda's time-out for it, and the lag of a read.
pub(super) const UNSEEN_SECONDS: u64 = 120 + 30;

pub(super) struct Look<'a> {
    pub(super) now: u64,
    pub(super) world: &'a World,
    pub(super) hosts: Vec<HostView>,
    pub(super) services: Vec<ServiceView>,
    pub(super) waits: Vec<Wait>,
    pub(super) log: Logged,
    /// Each value that either function has published, with its second.
    pub(super) metrics: Vec<(u64, String, f64)>,
    pub(super) endings: &'a [Ending],
    acts: Vec<Removal>,
    pub(super) stop_calls: Vec<(u64, String)>,
    pub(super) dips: Vec<Dip>,
    pub(super) blackouts: Vec<Dip>,
    pub(super) overdue: Vec<Overdue>,
    pub(super) calls_out_of_bounds: u32,
    past: &'a Past,
}

/// What the earlier looks have seen.
#[derive(Default)]
pub(super) struct Past {
    hosts: BTreeMap<String, HostPast>,
    endings: usize,
    metrics: usize,
}

/// It outlives its host.
#[derive(Debug, Clone, Default)]
pub(super) struct HostPast {
    pub(super) group: Option<String>,
    /// The run did not begin with it.
    pub(super) was_launched: bool,
    pub(super) notice_at: Option<u64>,
    pub(super) spot_warning_at: Option<u64>,
    /// When a function first set it to DRAINING.
    pub(super) drained_at: Option<u64>,
    /// The scaler has drained or terminated it, and not taken it back.
    pub(super) was_removed: bool,
    /// When it was last seen disconnected, impaired or with an image that starts no task.
    pub(super) sick_at: Option<u64>,
    /// It had not joined ten minutes after its launch, and was being replaced.
    pub(super) never_joined: bool,
    /// When its instance died, although ECS may still show it with its tasks.
    pub(super) lost_at: Option<u64>,
    /// When it was last seen unable to take a task.
    pub(super) closed_at: Option<u64>,
    /// When it was last seen to have a service's task or a job.
    pub(super) worked_at: Option<u64>,
    /// It has started a task for itself, which managed scaling takes for work.
    pub(super) had_a_boot_task: bool,
}

impl<'a> Look<'a> {
    pub(super) fn take(world: &'a mut World, log: Logged, past: &'a mut Past) -> Self {
        let (acts, blackouts) =
            (take(&mut world.record.removals), take(&mut world.record.blackouts));
        let (stop_calls, dips) = (take(&mut world.record.stop_calls), take(&mut world.record.dips));
        let calls_out_of_bounds = take(&mut world.record.out_of_bounds);
        let overdue = take(&mut world.queue.overdue);
        // A host may be warned and lost between two looks.
        let warnings = take(&mut world.record.warnings);

        let (now, hosts, record) = (world.now(), world.hosts(), &world.record);
        let endings = &record.endings[std::mem::replace(&mut past.endings, record.endings.len())..];
        let samples = &record.metrics[std::mem::replace(&mut past.metrics, record.metrics.len())..];
        let mut metrics = Vec::from_iter(samples.iter().map(|s| (s.at, s.name.clone(), s.value)));
        for (name, value) in log.metrics.iter().filter_map(|line| line.as_object()).flatten() {
            metrics.extend(value.as_f64().map(|value| (now, name.clone(), value)));
        }
        past.add(now, &hosts, endings, &acts);
        for (at, host) in warnings {
            let first = &mut past.hosts.entry(host).or_default().spot_warning_at;
            *first = Some(first.map_or(at, |seen| seen.min(at)));
        }
        Self {
            now,
            world,
            hosts,
            services: world.services(),
            waits: world.waits(),
            log,
            metrics,
            endings,
            acts,
            stop_calls,
            dips,
            blackouts,
            overdue,
            calls_out_of_bounds,
            past,
        }
    }

    /// Work that need not be done at every look is done at these.
    pub(super) fn is_on_the_minute(&self) -> bool {
        self.now.is_multiple_of(MINUTE)
    }

    pub(super) fn past(&self, host: &str) -> &HostPast {
        static UNSEEN: HostPast = HostPast {
            group: None,
            was_launched: false,
            notice_at: None,
            spot_warning_at: None,
            drained_at: None,
            was_removed: false,
            sick_at: None,
            never_joined: false,
            lost_at: None,
            closed_at: None,
            worked_at: None,
            had_a_boot_task: false,
        };
        self.past.hosts.get(host).unwrap_or(&UNSEEN)
    }

    pub(super) fn acts_of_the_scaler(&self) -> impl Iterator<Item = (u64, &Act)> {
        self.acts.iter().filter(|act| act.caller == SCALER).map(|act| (act.at, &act.act))
    }

    /// Whether a run that acted at this second could have read the host as sick.
    pub(super) fn was_sick(&self, host: &str, at: u64) -> bool {
        self.past(host).sick_at.is_some_and(|sick| sick + UNSEEN_SECONDS >= at)
    }

    /// The instances that count toward a group's size.
    pub(super) fn members(&self, group: &str) -> impl Iterator<Item = &HostView> {
        let is_member = move |host: &&HostView| host.group.as_deref() == Some(group);
        self.hosts
            .iter()
            .filter(is_member)
            .filter(|host| !is_terminating(host) && host.state != "Standby")
    }
}

impl Past {
    fn add(&mut self, now: u64, hosts: &[HostView], endings: &[Ending], acts: &[Removal]) {
        for host in hosts {
            self.see(now, host);
        }
        for Removal { at, act, caller } in acts {
            if let Act::Drained(host, _) | Act::Terminated(host) = act {
                let past = self.see(*at, host);
                // An instance that is ended for not joining may yet join while its hook holds it.
                past.sick_at = past.sick_at.max(host.status().is_none().then_some(*at));
                past.was_removed |= *caller == SCALER;
                past.drained_at =
                    past.drained_at.or(matches!(act, Act::Drained(..)).then_some(*at));
            }
        }
        for ending in endings {
            let past = self.hosts.entry(ending.host.clone()).or_default();
            past.notice_at = ending.notice_at;
            past.lost_at = (ending.fate == Fate::Lost).then_some(ending.at);
        }
    }

    fn see(&mut self, at: u64, host: &HostView) -> &mut HostPast {
        let new = || HostPast { group: host.group.clone(), ..HostPast::default() };
        let past = self.hosts.entry(host.id.clone()).or_insert_with(new);
        past.was_launched = host.launched_at.is_some();
        past.was_removed &= host.status() != Some("ACTIVE") || is_terminating(host);
        past.notice_at = past.notice_at.or(host.notice_at);
        past.spot_warning_at = past.spot_warning_at.or(host.spot_warning_at);
        past.sick_at = past.sick_at.max(is_sick(host).then_some(at));
        let is_overdue = host.launched_at.is_some_and(|launched| at >= launched + 10 * MINUTE);
        past.never_joined |= is_overdue && is_terminating(host) && host.status().is_none();
        past.closed_at = past.closed_at.max((!is_open(host)).then_some(at));
        past.had_a_boot_task |= host.boot_tasks > 0;
        past.worked_at = past.worked_at.max((host.service_tasks + host.jobs > 0).then_some(at));
        past
    }
}

pub(super) fn has_work(host: &HostView) -> bool {
    host.service_tasks + host.jobs + host.unnamed_boot_tasks > 0
}

pub(super) fn is_sick(host: &HostView) -> bool {
    host.status().is_some() && (!host.connected || host.impaired || host.has_a_bad_image)
}

pub(super) fn is_terminating(host: &HostView) -> bool {
    host.state.starts_with("Terminat")
}

/// Whether it is room for new tasks, and will stay so.
pub(super) fn is_open(host: &HostView) -> bool {
    let is_leaving = is_terminating(host) || host.spot_warning_at.is_some();
    host.status() == Some("ACTIVE") && !is_sick(host) && !is_leaving
}

pub(super) fn is_retiring(host: &HostView) -> bool {
    host.status() == Some("DRAINING")
        && host.retired_by.as_deref() == Some(SCALER)
        && host.state == "InService"
        && host.group.is_some()
}

/// Since when something has been true of each of several names, at every look.
#[derive(Default)]
pub(super) struct Spells(BTreeMap<String, u64>);

impl Spells {
    /// Takes the names of which it is true now.
    pub(super) fn update<'a>(&mut self, now: u64, names: impl Iterator<Item = &'a String>) {
        let mut before = take(&mut self.0);
        for name in names {
            let (name, since) = before.remove_entry(name).unwrap_or_else(|| (name.clone(), now));
            self.0.entry(name).or_insert(since);
        }
    }

    /// Since when it has been true of this one.
    pub(super) fn began(&self, name: &str) -> u64 {
        self.0[name]
    }

    /// Those of which it has been true since this second, or longer.
    pub(super) fn since(&self, second: Option<u64>) -> impl Iterator<Item = &String> {
        self.0.iter().filter(move |(_, since)| Some(**since) <= second).map(|(name, _)| name)
    }
}
