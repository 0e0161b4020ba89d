//! What keeps a host from being retired, however much room there is elsewhere.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::jobs::choosy;
use super::outgrown;
use crate::fleet::launch::ledger;
use crate::fleet::memory::{PATIENCE, RecentJob, Running, jobs};
use crate::fleet::observed::{Fleet, Host, Role, Work, Workload};
use crate::fleet::placement::{Allowed, Need};
use crate::fleet::reasons::{Finding, Stay};
use crate::fleet::scene::{GroupView, Scene};
use crate::hours::Hours;
use crate::settings::CapacitySettings;

/// Until then its hosts stay spare, and only wait. Runs drift, so it is under two minutes.
const STAYS_SHORT_AFTER: SignedDuration = SignedDuration::from_secs(110);

/// A host whose standalone tasks are all older gets no new ones, and they may never end.
const JOBS_STILL_COME_FOR: SignedDuration = SignedDuration::from_hours(6);

/// A pin in the host itself. Its tasks need not have been read.
pub(crate) fn of_host(scene: &Scene<'_>, host: &Host<'_>) -> Option<Stay> {
    let (registration, attributes) = (host.registration(), &host.registration().attributes);
    [
        (attributes.keep, Stay::Kept),
        (
            !scene.group_of(host).is_some_and(|group| group.in_service(host.id())),
            Stay::NotInService,
        ),
        (scene.is_protected(host), Stay::Protected),
        (!registration.connected, Stay::Disconnected),
        (registration.impaired, Stay::Impaired),
        (attributes.crowded, Stay::Crowded),
        (attributes.rest_until.is_some_and(|until| scene.now < until), Stay::Resting),
    ]
    .into_iter()
    .find_map(|(applies, stay)| applies.then_some(stay))
}

/// What the pins in the hosts' tasks depend on.
pub(crate) struct Pins<'s, 'a> {
    pub(crate) scene: &'s Scene<'a>,
    running: Running,
    /// By the index of a workload: what pins each host that has a task of it.
    of_workloads: Vec<Option<Stay>>,
    /// Both by the index of a host.
    unjudged: BTreeMap<usize, String>,
    outgrown: BTreeMap<usize, Stay>,
    /// The recent jobs that the headroom may not suit.
    pub(super) choosy_jobs: Vec<&'a RecentJob>,
    /// By the index of a group: an old host is retiring, and has a standalone task.
    waits_for_jobs: Vec<bool>,
}

impl<'s, 'a> Pins<'s, 'a> {
    pub(crate) fn new(scene: &'s Scene<'a>) -> Self {
        let running = Running::of(scene.fleet, |host| {
            scene.state(host).keeps_its_tasks()
                && !scene.memory.moves.has_just_left(host, scene.now)
        });
        let workloads = scene.fleet.workloads.iter();
        let of_workloads =
            workloads.map(|workload| of_workload(scene, workload, &running)).collect();
        let waits = |group| scene.old_and_retiring(group).any(|it| it.jobs().next().is_some());
        let waits_for_jobs = scene.groups.iter().map(waits).collect();
        let (unjudged, outgrown) = (ledger::unjudged(scene), outgrown::find(scene));
        Self {
            scene,
            running,
            of_workloads,
            unjudged,
            outgrown,
            choosy_jobs: choosy(scene),
            waits_for_jobs,
        }
    }

    pub(crate) fn of(&self, host: &Host<'_>) -> Option<Stay> {
        of_host(self.scene, host).or_else(|| self.of_tasks(host))
    }

    /// A pin in one of its tasks, or in one that it is there for.
    pub(crate) fn of_tasks(&self, host: &Host<'_>) -> Option<Stay> {
        self.all_of_tasks(host).next()
    }

    pub(crate) fn all_of_tasks<'h>(&'h self, host: &'h Host<'h>) -> impl Iterator<Item = Stay> {
        let unread = host.is_unread().then_some(Stay::NotExamined);
        (unread.into_iter())
            .chain(self.outgrown.get(&host.index).cloned())
            .chain(host.work.iter().filter_map(|work| self.of_task(host, work)))
            .chain(self.unjudged.get(&host.index).cloned().map(Stay::Unjudged))
    }

    /// Whether the workload's service has all its tasks running, on hosts that stay.
    pub(crate) fn is_whole(&self, workload: usize) -> bool {
        self.running.is_whole(self.scene.fleet, &self.scene.fleet.workloads[workload])
    }

    fn of_task(&self, host: &Host<'_>, work: &Work<'_>) -> Option<Stay> {
        let index = match work.role {
            Role::Standalone => return self.of_job(host, work),
            Role::Unknown => return Some(Stay::Standalone),
            Role::Daemon(_) | Role::Boot => return None,
            Role::Replica(index) => index,
        };
        let workload = &self.scene.fleet.workloads[index];
        let name = || workload.name().to_owned();
        let is_constrained = || self.scene.site(host).allows(workload) == Allowed::Perhaps;
        (work.task.protected.then(|| Stay::ProtectedTask(name())))
            .or_else(|| self.of_workloads[index].clone())
            .or_else(|| is_constrained().then(|| Stay::Constrained(name())))
    }

    /// A host whose jobs overlap may never be without one, unless it is drained. Such hosts are
    /// replaced a round at a time, as each waits beside its successor.
    fn is_drained_for_its_jobs(&self, host: &Host<'_>) -> bool {
        let is_recent = |at| self.scene.now.duration_since(at) < JOBS_STILL_COME_FOR;
        let is_open =
            |group: &GroupView<'_>| group.is_proven() && !self.waits_for_jobs[group.index];
        self.scene.due(host).is_some()
            && host.jobs().nth(1).is_some()
            && host.jobs().filter_map(|job| job.task.created_at).any(is_recent)
            && self.scene.group_of(host).is_some_and(is_open)
    }

    /// DRAINING leaves it running, so it must be expected to end by itself.
    fn of_job(&self, host: &Host<'_>, job: &Work<'_>) -> Option<Stay> {
        let (scene, family) = (self.scene, job.task.family());
        if scene.fleet.came_with(host, job) {
            Some(Stay::SuspectedBootTask(family.into()))
        } else if self.is_drained_for_its_jobs(host) {
            None
        } else if jobs::is_long(job, scene.now) {
            Some(Stay::Standalone)
        } else {
            let until =
                jobs::outlasts_a_drain(scene.memory, job, scene.fleet.is_busy(host), scene.now);
            until.map(|until| Stay::JobRuns { family: family.into(), until })
        }
    }
}

fn of_workload(scene: &Scene<'_>, workload: &Workload<'_>, running: &Running) -> Option<Stay> {
    let (service, moves, now) = (workload.service, &scene.memory.moves, scene.now);
    let name = || service.name.clone();
    let is_on_its_way =
        moves.services.get(&service.name).is_some_and(|it| !it.arrived && !it.failed);
    let is_deploying = service.is_deploying() && !running.is_whole(scene.fleet, workload);
    let short_since = moves.short_since.get(&service.name).filter(|_| !is_on_its_way);
    let is_short_for = |time| short_since.is_some_and(|&since| now.duration_since(since) >= time);
    let back_off = moves.back_offs.get(&service.name).filter(|it| now < it.until);
    let hours = || outside_its_hours(workload, scene.settings, now);
    if service.daemon || workload.tasks.is_empty() {
        None
    } else if workload.definition().is_none() {
        Some(Stay::NotExamined)
    } else if let Some(never @ Stay::Hours { next: None, .. }) = hours() {
        Some(never)
    } else if !service.can_move() {
        Some(Stay::Immovable(name()))
    } else if let Some(host) = impaired_taker(scene, workload) {
        Some(Stay::MayLandOn(host.into()))
    } else if service.has_failed() || (is_deploying && is_short_for(PATIENCE)) {
        // Until then only the gate holds its hosts, or frequent deployments would let none be spare for long.
        Some(Stay::Deploying(name()))
    } else if !is_deploying && is_short_for(STAYS_SHORT_AFTER) {
        Some(Stay::Short(name()))
    } else {
        // Hours that will come are last, so that they hide no fault.
        back_off.map(|it| Stay::MoveFailed { service: name(), until: it.until }).or_else(hours)
    }
}

/// The id of an IMPAIRED host that has room for one of its tasks. It is unconfirmed that ECS passes
/// such a host over, and a task would never start there.
pub(crate) fn impaired_taker<'a>(scene: &Scene<'a>, workload: &Workload<'_>) -> Option<&'a str> {
    let need = Need::of(workload, None)?;
    let mut impaired = scene.impaired.iter().filter(|it| scene.state(it).keeps_its_tasks());
    impaired.find(|host| scene.site(host).fit(&need).is_ok()).map(|host| host.id())
}

/// What `MOVE_TASKS_DURING` and the service's tag say against moving its tasks now.
pub(crate) fn outside_its_hours(
    workload: &Workload<'_>,
    settings: &CapacitySettings,
    now: Timestamp,
) -> Option<Stay> {
    let own = workload.service.move_hours();
    let next = Hours::next_in_all(&[&settings.move_tasks_during, &own], now);
    let service = (own != Hours::Always).then(|| workload.name().to_owned());
    (next != Some(now)).then_some(Stay::Hours { service, next })
}

/// Whether its hours never come.
pub(super) fn may_never_move(scene: &Scene<'_>, workload: &Workload<'_>) -> bool {
    let hold = outside_its_hours(workload, scene.settings, scene.now);
    matches!(hold, Some(Stay::Hours { next: None, .. }))
}

/// A finding for each tag that can't be read.
pub(crate) fn bad_tags(fleet: &Fleet<'_>) -> impl Iterator<Item = Finding> {
    fleet.replica_services().filter_map(|workload| {
        let value = workload.service.move_tag.clone().filter(|it| Hours::parse(it).is_none())?;
        Some(Finding::BadMoveTag { service: workload.name().into(), value })
    })
}
