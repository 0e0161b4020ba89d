//! What a step must look at, and what it saw.
//!
//! An account's ECS reads share 20 calls a second, so most steps only describe the tasks that the
//! message carries. The questions here are asked in order, each with what has been seen so far.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{Cause, Chain};
use crate::model::{BootTasks, Host, Registration, Service, Status, Task};
use crate::settings::DrainSettings;

/// While tasks fail to go, this often: is the host still DRAINING and connected, and what holds them?
const REVIEW_EVERY: SignedDuration = SignedDuration::from_secs(120);
/// Most drains are over by then, and no hook's limit is near.
const READ_HOOK_AFTER: SignedDuration = SignedDuration::from_mins(10);

/// What one step saw. A failure leaves the later fields as they began.
#[derive(Debug, Clone, Default)]
pub struct Seen {
    /// The host's registrations, if they were read.
    pub registrations: Option<Vec<Registration>>,
    /// The tasks that have not stopped. One known only by its id has the service "".
    pub tasks: Vec<Task>,
    /// `tasks` includes a whole listing of the host.
    pub listed: bool,
    /// The role can't describe tasks, so `tasks` lacks those that are stopping.
    pub blind: bool,
    /// The services of the tasks, if they were read.
    pub services: Vec<Service>,
    /// It is known which of those services' tasks are protected.
    pub protection_read: bool,
    /// The group is being deleted, or its desired capacity is 0.
    pub group_is_closing: bool,
    /// The services whose every new task waits in a capacity provider's queue. Read only then.
    pub queued: BTreeSet<String>,
    /// The hook's heartbeat timeout, if it was read.
    pub heartbeat_seconds: Option<u32>,
    /// The standalone tasks were compared with those of the group's other hosts.
    pub compared: bool,
    /// The ids of the tasks that ECS shows as STOPPED because their Spot host has ended.
    pub lost: Vec<String>,
    /// Optional actions that the role lacks.
    pub denied: BTreeSet<&'static str>,
    /// Why the look is incomplete.
    pub failure: Option<String>,
}

impl Seen {
    /// The services whose replacements may wait in a capacity provider's queue. Those count as pending,
    /// and bring no event about a lack of room, so only their tasks can tell.
    pub fn may_queue(&self) -> impl Iterator<Item = &Service> {
        self.services.iter().filter(|it| !it.strategy.is_empty() && it.running <= it.desired)
    }
}

impl Chain {
    /// The ids of the tasks to describe first.
    pub fn task_ids(&self) -> Vec<String> {
        self.progress.tasks.keys().cloned().collect()
    }

    /// Whether this step may stop a task, release the host or confirm that it is stuck, and so must
    /// list the host afresh.
    pub fn needs_listing(&self, seen: &Seen, settings: &DrainSettings, now: Timestamp) -> bool {
        let work: Vec<_> =
            seen.tasks.iter().filter(|task| self.cause(task, seen, now).is_work()).collect();
        // One listing can miss a task, which may then hold the host for a while unseen.
        let was_just_found_stuck =
            self.progress.stuck_since.is_some_and(|at| self.progress.reviewed_at == Some(at));
        !self.progress.listed
            || was_just_found_stuck
            || work.is_empty()
            || now >= self.deadline(settings)
            || (self.stop_is_due(settings, now) && work.iter().any(|task| !task.stopping))
    }

    /// Whether to read the registrations though no listing is needed.
    pub fn needs_review(&self, seen: &Seen, settings: &DrainSettings, now: Timestamp) -> bool {
        let due = self.progress.reviewed_at.is_none_or(|at| now.duration_since(at) >= REVIEW_EVERY);
        let should_go = |task| {
            let cause = self.cause(task, seen, now);
            cause.is_work() && cause != Cause::Standalone
        };
        // With `auto`, any host's agent may disconnect, and that changes its deadline.
        let may_change = settings.deadline_follows_tasks() || self.progress.disconnected;
        (due && (may_change || seen.tasks.iter().any(should_go)))
            || self.outlives_warning(now)
            || self.may_have_reconnected(seen)
    }

    /// Whether work has gone from a host that is stuck for its agent. If that is back, so is its time.
    fn may_have_reconnected(&self, seen: &Seen) -> bool {
        self.progress.disconnected
            && self.progress.stuck_since.is_some()
            && self.has_lost_work(seen)
    }

    /// The ARNs of the registrations to list, or `None` if there are none or it is too early: ECS may
    /// not show a task that it placed just before the host became DRAINING.
    pub fn to_list(
        &self,
        seen: &Seen,
        settings: &DrainSettings,
        now: Timestamp,
    ) -> Option<Vec<String>> {
        let registrations = seen.registrations.as_deref()?;
        let settled = self.had_a_step()
            && registrations.iter().all(|registration| registration.status != Status::Active);
        let arns: Vec<_> =
            registrations.iter().filter(|r| r.can_hold_tasks()).map(|r| r.arn.clone()).collect();
        (!arns.is_empty() && (settled || now >= self.deadline(settings))).then_some(arns)
    }

    /// The names of the services to describe.
    pub fn services_to_read(
        &self,
        seen: &Seen,
        settings: &DrainSettings,
        now: Timestamp,
    ) -> Vec<String> {
        let review = self.needs_review(seen, settings, now) || self.judges_stuck(seen, settings);
        let tasks = seen.tasks.iter().filter(|task| match self.cause(task, seen, now) {
            Cause::Unknown => true,
            Cause::Daemon => false,
            _ => review,
        });
        let names: BTreeSet<_> = tasks.filter_map(|task| task.service.clone()).collect();
        names.into_iter().filter(|name| !name.is_empty()).collect()
    }

    /// The group, if its size decides the deadline: some task may have no room to go to.
    pub fn group_to_read(
        &self,
        seen: &Seen,
        settings: &DrainSettings,
        now: Timestamp,
    ) -> Option<&str> {
        let lacks_room = |task| Cause::of(task, &seen.services, now) == Cause::NoRoom;
        let may_lack_room = seen.tasks.iter().any(lacks_room) || seen.may_queue().next().is_some();
        let matters = self.judges_stuck(seen, settings) && may_lack_room;
        self.action.as_ref().filter(|_| matters).map(|action| &*action.group)
    }

    /// Whether to read the hook, whose own limit may be under 48 hours.
    pub fn needs_hook(&self, seen: &Seen, settings: &DrainSettings, now: Timestamp) -> bool {
        self.judges_stuck(seen, settings)
            && self.progress.heartbeat_seconds.is_none()
            && now >= self.started_at + READ_HOOK_AFTER
    }

    /// The families that the group's other hosts may show to be boot-time tasks.
    ///
    /// That takes many reads, so once the answer has been no, it is asked again only of a task that
    /// began with its host.
    pub fn families_to_compare(&self, seen: &Seen, now: Timestamp) -> BTreeSet<String> {
        let hosts = Host::gather(seen.registrations.clone().unwrap_or_default());
        let Some(host) = hosts.first() else { return BTreeSet::new() };
        let tasks = seen.tasks.iter().filter(|task| {
            self.cause(task, seen, now) == Cause::Standalone
                && BootTasks::may_prove(host, task)
                && (!self.progress.compared || BootTasks::began_early(host, task))
        });
        tasks.map(|task| task.family().to_owned()).collect()
    }

    /// The ids of a Spot host's work that has stopped since the last look, perhaps with the host.
    pub fn tasks_maybe_lost(&self, seen: &Seen) -> Vec<String> {
        let work = self.progress.tasks.iter().filter(|(_, cause)| cause.is_work());
        let stopped = work.map(|(id, _)| id).filter(|&id| seen.tasks.iter().all(|t| t.id != *id));
        stopped.filter(|_| self.action.is_none() && !seen.blind).cloned().collect()
    }

    /// Whether this step reads enough to tell if the host is stuck, and needs to.
    fn judges_stuck(&self, seen: &Seen, settings: &DrainSettings) -> bool {
        settings.deadline_follows_tasks() && self.action.is_some() && seen.registrations.is_some()
    }

    /// What holds a task: by this look if it tells, else by the last that did.
    pub(super) fn cause(&self, task: &Task, seen: &Seen, now: Timestamp) -> Cause {
        let before = self.progress.tasks.get(&task.id).copied().unwrap_or(Cause::Unknown);
        // A stale read can show a stopping task as running, but no task goes back.
        let stopping = task.stopping || before == Cause::Stopping;
        let current = Cause::of(task, &seen.services, now);
        // A boot-time task stays one, whatever becomes of the other hosts.
        match if current == Cause::Unknown || before == Cause::Boot { before } else { current } {
            // An unknown task may yet turn out to be a daemon's.
            cause @ (Cause::Daemon | Cause::Boot | Cause::Unknown) => cause,
            _ if stopping => Cause::Stopping,
            cause => cause,
        }
    }
}
