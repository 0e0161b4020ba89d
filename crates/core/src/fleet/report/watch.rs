//! The tasks that don't run and should, by ECS's own counts and whatever the placement believes.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::fleet::observed::{Fleet, Host, Role, Workload};
use crate::fleet::placement::{Allowed, Interfaces, Site};
use crate::fleet::reasons::Waiting;
use crate::log::{Decision, Level, counted};
use crate::model::{Registration, Status};
use crate::settings::CapacitySettings;

/// ECS gets this long to place a task. Runs drift, so it is under two minutes.
const PLACED_WITHIN: SignedDuration = SignedDuration::from_secs(110);
/// A shortage goes on through a shorter break, such as one run that sees the service whole.
const OVER_AFTER: SignedDuration = SignedDuration::from_secs(170);
/// The alarm takes as long again, so it tells of a task that has been PENDING for half an hour.
const STARTED_WITHIN: SignedDuration = SignedDuration::from_mins(15);
/// While runs are slow or fail, what a look has found is taken to hold for this long.
const STANDS_FOR: SignedDuration = SignedDuration::from_mins(5);

/// Watches the services from run to run. It lasts as long as the process, and needs no record.
#[derive(Debug, Default)]
pub struct Watch {
    /// By service, when it was first and last seen to lack tasks.
    short: BTreeMap<String, (Timestamp, Timestamp)>,
    first_look_at: Option<Timestamp>,
    /// The time of the last look, and the tasks that it counted.
    last: Option<(Timestamp, u32)>,
}

/// The tasks that don't run, and should.
#[derive(Debug, Default)]
pub struct Shortfall {
    /// The value of `TasksWithoutRoom`.
    pub tasks: u32,
    /// They name each service that it counts.
    pub lines: Vec<Decision>,
}

impl Watch {
    /// `reported` are the tasks that the placement says wait. It knows why, so its word comes first.
    pub fn look(
        &mut self,
        fleet: &Fleet<'_>,
        reported: &[Waiting],
        settings: &CapacitySettings,
        now: Timestamp,
    ) -> Shortfall {
        let mut shortfall = Shortfall::default();
        for waiting in reported {
            shortfall.add(waiting.tasks, Decision::new(Level::Info, "waiting", waiting));
        }
        // A new process can't tell how long a shortage has lasted, and must not keep quiet for that.
        let is_new = now.duration_since(*self.first_look_at.get_or_insert(now)) < OVER_AFTER;
        let if_new = if is_new { Timestamp::default() } else { now };
        for (newest, tasks, line) in short_services(fleet, settings) {
            let name = newest.name();
            let since = self.short.get(name).map_or(if_new, |&(since, _)| since);
            self.short.insert(name.to_owned(), (since, now));
            let is_reported = reported.iter().any(|it| it.service.as_deref() == Some(name));
            if now.duration_since(since) >= PLACED_WITHIN && !is_reported {
                shortfall.add(tasks, line);
            }
        }
        self.short.retain(|_, (_, seen_at)| now.duration_since(*seen_at) < OVER_AFTER);
        slow_starts(fleet, now).for_each(|(tasks, line)| shortfall.add(tasks, line));
        self.last = Some((now, shortfall.tasks));
        shortfall
    }

    /// The tasks that the last look counted, if there were any and it was recent.
    pub fn standing(&self, now: Timestamp) -> Option<u32> {
        let (at, tasks) = self.last?;
        (tasks > 0 && now.duration_since(at) < STANDS_FOR).then_some(tasks)
    }
}

impl Shortfall {
    fn add(&mut self, tasks: u32, line: Decision) {
        self.tasks = self.tasks.saturating_add(tasks);
        self.lines.push(line);
    }
}

/// The newest version of each service that lacks tasks, how many, and the line that says so.
fn short_services<'f, 'a>(
    fleet: &'f Fleet<'a>,
    settings: &CapacitySettings,
) -> Vec<(&'f Workload<'a>, u32, Decision)> {
    let interfaces = Interfaces::new(fleet, settings, &BTreeMap::new());
    let nowhere = tasks_with_no_place(fleet);
    let all_are_read = !fleet.hosts.iter().any(Host::is_unread);
    let mut short = Vec::new();
    for versions in fleet.workloads.chunk_by(|a, b| a.siblings == b.siblings) {
        let (newest, service) = (&versions[0], versions[0].service);
        let (tasks, hosts) = if service.daemon {
            let hosts = hosts_without_room(fleet, newest, &interfaces);
            let by_counts = service.desired.saturating_sub(service.running + service.pending);
            (by_counts.max(hosts.len() as u32), hosts)
        } else {
            (unplaced(versions, &nowhere[newest.siblings.clone()], all_are_read), Vec::new())
        };
        if tasks > 0 {
            let (name, count) = (newest.name(), counted(tasks, "task"));
            let mut reason = match hosts.is_empty() {
                true => format!("{name} is {count} short, which ECS has not placed"),
                false => format!("{name} is {count} short: the daemon has no room on these hosts"),
            };
            let event = service.events.complaint().or(service.events.any.as_ref());
            reason.extend(event.map(|(_, text)| format!(". ECS says: {text}")));
            short.push((newest, tasks, Decision { hosts, ..warning(reason) }));
        }
    }
    short
}

/// Tasks that ECS counts as a version's, and that still need a host.
#[derive(Clone, Copy, Default)]
struct Nowhere {
    queued: u32,
    draining: u32,
}

/// By the index of a workload.
fn tasks_with_no_place(fleet: &Fleet<'_>) -> Vec<Nowhere> {
    let mut nowhere = vec![Nowhere::default(); fleet.workloads.len()];
    let draining = fleet.hosts.iter().filter(|host| host.registration().status == Status::Draining);
    draining.flat_map(Host::replicas).for_each(|index| nowhere[index].draining += 1);
    for work in &fleet.queued {
        if let Role::Replica(index) = work.role {
            nowhere[index].queued += 1;
        }
    }
    nowhere
}

/// The tasks of a replica service that ECS may start now, and has not placed.
fn unplaced(versions: &[Workload<'_>], nowhere: &[Nowhere], all_are_read: bool) -> u32 {
    let service = versions[0].service;
    let (mut lacking, mut on_hosts) = (0_u32, 0_u32);
    for (workload, nowhere) in versions.iter().zip(nowhere) {
        let version = workload.version;
        // An old version's count may trail, but it stands until newer tasks really run.
        let replaced = on_hosts.saturating_sub(service.pending);
        let own = version.desired.min(service.desired.saturating_sub(replaced));
        let wanted = workload.keeps_up().max(if version.abandoned { 0 } else { own });
        let placed = version.live.saturating_sub(nowhere.queued);
        // The count may still have a task that has just left a draining host.
        let seen =
            if nowhere.draining > 0 && all_are_read { workload.tasks.len() as u32 } else { placed };
        let staying = placed.min(seen).saturating_sub(nowhere.draining);
        lacking = lacking.saturating_add(wanted.saturating_sub(staying));
        on_hosts = on_hosts.saturating_add(placed);
    }
    let by_counts = match service.runs_side_by_side() {
        true => lacking,
        false => lacking.min(service.most_tasks().saturating_sub(on_hosts)),
    };
    // A task in the queue has no host, whatever counts that lag may say.
    by_counts.max(nowhere.iter().map(|it| it.queued).sum())
}

/// The ids of the hosts that lack the daemon's task, and by Ballast's sums or ECS's word the room.
fn hosts_without_room<'a>(
    fleet: &Fleet<'a>,
    daemon: &Workload<'a>,
    interfaces: &Interfaces,
) -> Vec<String> {
    let runs_it = |host: &Host<'_>| {
        host.work.iter().any(|work| work.task.service.as_deref() == Some(daemon.name()))
    };
    let lacks_room = |host: &&Host<'a>| {
        let site = Site::of_host(fleet, host, interfaces);
        let is_full = daemon.shape().is_some_and(|shape| site.room.slots(shape) == 0);
        let ecs_complains = site.takes_tasks && daemon.service.events.complaint().is_some();
        let may_run =
            !host.labels().is_external() && !matches!(site.allows(daemon), Allowed::No(_));
        may_run && (is_full || ecs_complains)
    };
    // It is unconfirmed that ECS passes over a host that it calls IMPAIRED.
    let is_open = |it: &Registration| it.status == Status::Active && it.connected;
    let open = fleet.hosts.iter().filter(|host| is_open(host.registration()) && !host.is_unread());
    open.filter(|host| !runs_it(host)).filter(lacks_room).map(|host| host.id().into()).collect()
}

/// For each service or family, its tasks that have a host and don't start.
fn slow_starts(fleet: &Fleet<'_>, now: Timestamp) -> impl Iterator<Item = (u32, Decision)> {
    let mut hosts_by_name = BTreeMap::<&str, Vec<String>>::new();
    for host in &fleet.hosts {
        for task in host.work.iter().map(|work| work.task).filter(|task| task.starting) {
            if task.created_at.is_some_and(|at| now.duration_since(at) >= STARTED_WITHIN) {
                let name = task.service.as_deref().unwrap_or(task.family());
                hosts_by_name.entry(name).or_default().push(host.id().to_owned());
            }
        }
    }
    hosts_by_name.into_iter().map(|(name, mut hosts)| {
        let (tasks, minutes) = (hosts.len() as u32, STARTED_WITHIN.as_mins());
        hosts.dedup();
        let count = counted(tasks, "task");
        let reason = format!("{name} has had {count} PENDING for over {minutes} minutes");
        (tasks, Decision { hosts, ..warning(reason) })
    })
}

fn warning(reason: String) -> Decision {
    Decision::new(Level::Warn, "waiting", reason)
}
