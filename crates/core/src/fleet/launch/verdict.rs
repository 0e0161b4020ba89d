//! What a launch's own hosts say of it.
//!
//! | What its hosts show | It was | Then |
//! |---|---|---|
//! | A task that it was for runs there, or they gave the headroom | Used | The back-off ends |
//! | They are sick, or can't hold those tasks; or none runs there after 30 minutes (five, for queued jobs), or managed scaling lowers the group while they wait | Unused | A back-off |
//! | The tasks are no longer wanted and were not refused, or other work took the room; or none joined; or they gave the headroom after a failed proof | Neither | Nothing |
//!
//! Hosts that don't join are not the fault of one cause, so `health` counts those, by zone.

use jiff::{SignedDuration, Timestamp};

use super::refusals::{UNTRIED_FOR, has_run};
use crate::fleet::memory::{BRIEF_DISCONNECTION, Cause, Launch, PATIENCE};
use crate::fleet::observed::{Host, Role, State, Work};
use crate::fleet::placement::{Headroom, Need, Packing};
use crate::fleet::scene::{GroupView, Scene};
use crate::model::{BOOT_TIME, Retirement};

/// A capacity provider's queue has no pause like that of a service, and may give a task up after ten minutes.
const QUEUE_TRIED_WITHIN: SignedDuration = SignedDuration::from_mins(5);

pub(super) enum Verdict {
    Used,
    Unused,
    /// It was unused, as its hosts can't hold what it was for.
    Useless,
    Neither,
}

/// The launch's hosts that have joined, the oldest first.
pub(super) fn hosts<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'_>,
    launch: Launch,
) -> Vec<&'a Host<'a>> {
    let joined_at = |host: &&Host<'_>| host.registration().registered_at;
    let mut hosts = Vec::from_iter(scene.members(group, |_| true));
    hosts.retain(|host| joined_at(host) > launch.at);
    hosts.sort_by_key(joined_at);
    hosts.truncate(launch.hosts as usize);
    hosts
}

/// What the services want and the jobs reserve, as one number. A brief job soon gives its room back.
pub(super) fn lasting_load(scene: &Scene<'_>) -> u64 {
    let replicas = scene.fleet.replicas();
    let replicas =
        replicas.filter_map(|it| Some(it.shape()?.size.weight().saturating_mul(it.wanted.into())));
    let jobs = scene.fleet.hosts.iter().flat_map(Host::jobs).map(|job| job.task);
    let jobs =
        jobs.filter(|it| it.created_at.is_none_or(|at| scene.now.duration_since(at) >= PATIENCE));
    replicas.chain(jobs.map(|it| it.shape.size.weight())).fold(0, u64::saturating_add)
}

/// One cause, in one group.
pub(super) struct Case<'s, 'a> {
    scene: &'s Scene<'a>,
    group: &'s GroupView<'a>,
    cause: &'s Cause,
    /// One of each version of its tasks, whether or not any is wanted now.
    pub(super) tasks: Vec<Need<'a>>,
    /// ECS has yet to place some.
    is_waiting: bool,
}

impl<'s, 'a> Case<'s, 'a> {
    pub(super) fn new(
        scene: &'s Scene<'a>,
        group: &'s GroupView<'a>,
        cause: &'s Cause,
        waiting: &[Need<'a>],
    ) -> Self {
        let waiting = Vec::from_iter(waiting.iter().filter(|it| !it.by_choice && cause.is_for(it)));
        let versions = scene.fleet.workloads.iter().filter_map(|it| Need::of(it, None));
        let job = waiting.iter().find(|need| need.workload.is_none()).map(|&need| need.clone());
        let tasks = versions.filter(|need| cause.is_for(need)).chain(job).collect();
        Self { scene, group, cause, tasks, is_waiting: !waiting.is_empty() }
    }

    /// `None` while it is too early to tell.
    pub(super) fn verdict(&self, launch: Launch) -> Option<Verdict> {
        let (scene, group) = (self.scene, self.group);
        let mut own = hosts(scene, group, launch);
        let more_will_come = own.len() < launch.hosts as usize
            && (!group.booting.is_empty() || group.size() < group.desired);
        own.retain(|host| scene.state(host).serves());
        let is_replacement = *self.cause == Cause::Replacement;
        let has_let_none_go = || self.retired_for(launch).next().is_none();
        let is_still_wanted = self.is_waiting
            || (is_replacement && own.len() < launch.hosts as usize && has_let_none_go());
        let has_placed_one = || own.iter().flat_map(|it| &it.work).any(|work| self.is_its(work));
        if is_still_wanted && self.was_undone(launch) && !has_placed_one() {
            return Some(Verdict::Unused);
        }
        let is_used = |host: &&Host<'_>| {
            self.runs_on(host, None) || (host.is_sound() && self.has_emptied_a_host(launch))
        };
        if own.iter().any(is_used) {
            return Some(Verdict::Used);
        }
        // A standalone task's constraints can't be read, so a wait beside its room is the first sign of them.
        let is_passed_over = |host: &&Host<'_>| {
            host.is_sound() && host.age(scene.now) >= QUEUE_TRIED_WITHIN && self.waits_beside(host)
        };
        let is_for_jobs = self.tasks.iter().any(|it| it.workload.is_none());
        if is_for_jobs && !has_placed_one() && own.iter().any(is_passed_over) {
            return Some(Verdict::Unused);
        }
        let is_sick = |host: &&Host<'_>| {
            let time = group.memory.health.disconnected_for(host.id(), scene.now);
            host.registration().impaired
                || group.has_failed(host)
                || time.is_some_and(|time| time >= BRIEF_DISCONNECTION)
        };
        let Some(newest) = own.last().filter(|_| !more_will_come) else {
            let verdict = if is_replacement { Verdict::Unused } else { Verdict::Neither };
            return (!more_will_come).then_some(verdict);
        };
        let time = match self.cause {
            Cause::WorkBack | Cause::Replacement => {
                UNTRIED_FOR.saturating_add(scene.settings.longest_spare())
            }
            _ => UNTRIED_FOR,
        };
        let has_had_its_time = newest.age(scene.now) >= time
            && !self.retired_for(launch).any(|(host, _)| scene.state(host).is_retiring());
        if !own.iter().any(|host| host.is_sound() && !group.has_failed(host)) {
            own.iter().any(is_sick).then_some(Verdict::Unused)
        } else if own.iter().any(|host| host.is_unread()) {
            has_had_its_time.then_some(Verdict::Neither)
        } else if !own.iter().any(|host| self.could_serve(host, launch)) {
            Some(Verdict::Useless)
        } else if *self.cause == Cause::Headroom {
            // Where new hosts have failed their proof, this one may yet fail too.
            let may_fail = group.memory.replacement.as_ref().is_some_and(|it| it.failure.is_some());
            match may_fail {
                true => has_had_its_time.then_some(Verdict::Neither),
                false => (newest.age(scene.now) >= BOOT_TIME).then_some(Verdict::Used),
            }
        } else if !own.iter().any(|host| self.is_awaited_on(host)) {
            // Where ECS refuses room that seems to fit, nothing says that these hosts would have done.
            let is_refused =
                |need: &Need<'_>| scene.wait(need.workload).is_some_and(|it| it.refusal.is_some());
            let mut tasks =
                self.tasks.iter().filter_map(|need| need.workload).flat_map(|it| &it.tasks);
            let was_served = tasks.any(|(_, task)| task.created_at > Some(launch.at));
            let is_unanswered = launch.is_guess
                && !self.is_waiting
                && !was_served
                && self.tasks.iter().any(is_refused);
            Some(if is_unanswered { Verdict::Unused } else { Verdict::Neither })
        } else if *self.cause == Cause::WorkBack && self.has_grown_since(launch, newest) {
            // New work took the room.
            has_had_its_time.then_some(Verdict::Neither)
        } else {
            has_had_its_time.then_some(Verdict::Unused)
        }
    }

    /// Whether the load has grown by a quarter of this host, or the group has since been raised for something else.
    fn has_grown_since(&self, launch: Launch, host: &Host<'_>) -> bool {
        let memory = self.group.memory;
        let mut its = memory.ledger.iter().filter(|it| it.cause == *self.cause);
        let rise = launch.load.map_or(0, |load| lasting_load(self.scene).saturating_sub(load));
        rise >= host.registration().registered.weight() / 4
            || its.any(|it| memory.asked_at > it.changed_at)
    }

    /// Whether managed scaling has lowered the group again. It may do so at once, and each time.
    /// That costs nothing while EC2 refuses the launches.
    fn was_undone(&self, launch: Launch) -> bool {
        let (group, launches) = (self.group, &self.group.launches);
        let was_refused = launches.latest_failure.is_some() && launches.latest_at >= launch.at;
        group.is_managed()
            && group.memory.resized.is_some_and(|it| group.desired < it.desired)
            && !was_refused
    }

    /// The groups whose hosts it was to empty, if it was for a move by choice.
    fn sources(&self) -> Vec<&'s GroupView<'a>> {
        match self.cause {
            Cause::WorkBack => self.scene.shrinking_before(self.group).collect(),
            Cause::Replacement => vec![self.group],
            _ => Vec::new(),
        }
    }

    /// Their hosts that have been retired since.
    fn retired_for(&self, launch: Launch) -> impl Iterator<Item = (&'a Host<'a>, Retirement)> {
        let hosts = self.sources().into_iter().flat_map(|it| self.scene.members(it, |_| true));
        let hosts =
            hosts.filter(|it| *self.cause != Cause::Replacement || self.scene.due(it).is_some());
        let retired = hosts.filter_map(|it| Some((it, it.registration().attributes.retiring?)));
        retired.filter(move |(_, it)| it.since > launch.at)
    }

    /// Whether one of those has been emptied, and its tasks run elsewhere.
    fn has_emptied_a_host(&self, launch: Launch) -> bool {
        let (moves, fleet) = (&self.scene.memory.moves, self.scene.fleet);
        let mut retired = self.retired_for(launch);
        retired.any(|(host, it)| it.work == 0 && moves.awaited(fleet, host).next().is_none())
    }

    fn is_its(&self, work: &Work<'_>) -> bool {
        match work.role {
            Role::Replica(index) => {
                self.tasks.iter().any(|need| need.is_of(&self.scene.fleet.workloads[index]))
            }
            role => {
                role == Role::Standalone
                    && self.cause.is_for(&Need::standalone(self.scene.fleet, work.task, false))
            }
        }
    }

    /// Whether one of its tasks runs on the host, of those that were created after that time.
    pub(super) fn runs_on(&self, host: &Host<'_>, after: Option<Timestamp>) -> bool {
        let counts =
            |it: &&Work<'_>| has_run(it.task, self.scene.now) && it.task.created_at >= after;
        host.work.iter().filter(counts).any(|work| self.is_its(work))
    }

    /// Whether the host had the room when it was new. What came with it will come with the next too.
    fn could_serve(&self, host: &'a Host<'a>, launch: Launch) -> bool {
        let (scene, fleet) = (self.scene, self.scene.fleet);
        let came_later = |work: &Work<'_>| match work.role {
            Role::Standalone => !fleet.came_with(host, work),
            role => matches!(role, Role::Replica(_)),
        };
        let has_a_slot = |headroom: &Headroom| {
            // A job of a slot's size is what the headroom is for, however soon it comes.
            let took_one = |work: &Work<'_>| {
                work.role == Role::Standalone
                    && headroom.shape.size.covers(work.task.shape.size)
                    && fleet.agents_on(host, false).all(|agent| agent.task.id != work.task.id)
            };
            let site = scene.site(host).without(fleet, host, |it| came_later(it) || took_one(it));
            site.room.slots(&headroom.shape) > 0
        };
        if *self.cause == Cause::Headroom {
            let mut lacking =
                Packing::of_headroom(scene.headroom).onto(scene.open_sites()).headroom;
            lacking.retain(|(it, _)| it.groups.contains(&self.group.index));
            return lacking.is_empty() || lacking.iter().any(|(it, _)| has_a_slot(it));
        }
        let site = scene.site(host).without(fleet, host, came_later);
        // The definition of a service that wants no task is not read, and a guess needs proof.
        let is_taken_to =
            self.tasks.is_empty() && !(launch.is_guess && self.cause.service().is_some());
        is_taken_to || self.tasks.iter().any(|need| site.fit(need).is_ok())
    }

    /// Whether its tasks are still wanted, and have their room on the host.
    fn is_awaited_on(&self, host: &Host<'_>) -> bool {
        let scene = self.scene;
        if *self.cause == Cause::WorkBack {
            return self.sources().iter().any(|group| group.size() > group.min);
        } else if *self.cause == Cause::Replacement {
            return scene.members(self.group, State::serves).any(|it| scene.will_be_replaced(it));
        }
        // A revision that never starts lacks no room while its tasks are PENDING, and is no better off.
        let never_starts = |need: &Need<'_>| {
            scene.wait(need.workload).is_some_and(|it| it.never_starts)
                && need.workload.is_some_and(|it| it.keeps_up() > 0)
                && scene.site(host).fit(need).is_ok()
        };
        host.work.iter().any(|work| self.is_its(work))
            || self.waits_beside(host)
            || self.tasks.iter().any(never_starts)
    }

    /// Whether ECS has yet to place some of its tasks, though the host has room for one.
    fn waits_beside(&self, host: &Host<'_>) -> bool {
        self.is_waiting && self.tasks.iter().any(|need| self.scene.site(host).fit(need).is_ok())
    }
}
