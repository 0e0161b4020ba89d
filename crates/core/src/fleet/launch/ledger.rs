//! Each group's ledger of launches. A launch is judged once, by its own hosts.
//!
//! | What its hosts show | It was | Then |
//! |---|---|---|
//! | A task that it was for runs there, or they gave the headroom | Used | The back-off ends |
//! | They are sick, or can't hold those tasks; or none runs there after 30 minutes (five, for queued jobs), or managed scaling lowers the group while they wait | Unused | A back-off |
//! | The tasks are no longer wanted and were not refused, or other work took the room; or none joined | Neither | Nothing |
//!
//! Hosts that don't join are not the fault of one cause, so `health` counts those, by zone.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::arrivals::depends_on_zone;
use super::refusals::{UNTRIED_FOR, has_run};
use crate::fleet::demand::Demand;
use crate::fleet::memory::{BRIEF_DISCONNECTION, BackOff, Cause, Entry, Known, Launch, Unused};
use crate::fleet::observed::{Host, Role, State, Work};
use crate::fleet::placement::{Headroom, Need, Packing, interfaces};
use crate::fleet::scene::{GroupView, Scene};
use crate::model::{BOOT_TIME, Retirement};

const FIRST_BACK_OFF: SignedDuration = SignedDuration::from_mins(10);
const LONGEST_BACK_OFF: SignedDuration = SignedDuration::from_hours(1);
/// The same, where the next host would be as useless as the last. Moving work back is never
/// urgent, so its back-off begins there.
const LONGEST_FOR_THE_SAME_HOST: SignedDuration = SignedDuration::from_hours(6);
/// A capacity provider's queue has no pause like that of a service, and may give a task up after ten minutes.
const QUEUE_TRIED_WITHIN: SignedDuration = SignedDuration::from_mins(5);
const FORGOTTEN_AFTER: SignedDuration = SignedDuration::from_hours(24);
/// Keeps the record well within DynamoDB's 400 kB.
const MOST_ENTRIES: usize = 60;

enum Verdict {
    Used,
    Unused,
    /// It was unused, as its hosts can't hold what it was for.
    Useless,
    Neither,
}

pub(super) fn entry<'a>(group: &GroupView<'a>, cause: &Cause) -> Option<&'a Entry> {
    group.memory.ledger.iter().find(|entry| entry.cause.includes(cause))
}

/// Whether the group's last launch for these tasks went unused, and none has run there since.
pub(crate) fn has_gone_unused(group: &GroupView<'_>, need: &Need<'_>) -> bool {
    group.memory.ledger.iter().any(|entry| entry.back_off.is_some() && entry.cause.is_for(need))
}

/// The same for its last launch to take work back.
pub(crate) fn took_no_work_back(group: &GroupView<'_>) -> bool {
    entry(group, &Cause::WorkBack).is_some_and(|it| it.back_off.is_some() && it.open.is_none())
}

/// The hosts that have joined since the first unused launch for these tasks, and surely have room for
/// one, whatever other work ECS has spread over them. After six hours, another is tried all the same.
pub(super) fn passed_over(scene: &Scene<'_>, group: &GroupView<'_>, need: &Need<'_>) -> u32 {
    let mut its =
        group.memory.ledger.iter().filter(|it| it.unused.is_some() && it.cause.is_for(need));
    let is_recent =
        |it: &Unused| scene.now.duration_since(it.judged_at) < LONGEST_FOR_THE_SAME_HOST;
    let Some(Unused { since, .. }) = its.find_map(|it| it.unused).filter(is_recent) else {
        return 0;
    };
    let need = Need { refused_until: None, ..need.clone() };
    let is_new = |host: &&Host<'_>| host.is_sound() && host.registration().registered_at > since;
    // Other tasks may have taken the last network interface, as the limit is only an estimate.
    let has_room = |host: &&Host<'_>| {
        scene.site(host).fit(&need).is_ok() && !(need.shape.awsvpc && interfaces::in_use(host) > 0)
    };
    scene.members(group, State::serves).filter(is_new).filter(has_room).count() as u32
}

pub(super) fn may_be_a_guess(group: &GroupView<'_>, host: &Host<'_>) -> bool {
    group
        .memory
        .ledger
        .iter()
        .any(|entry| entry.may_have_guessed(host.registration().registered_at))
}

/// The size of its last launch to replace hosts, if that is yet to be judged.
pub(crate) fn replacements(group: &GroupView<'_>) -> Option<u32> {
    Some(entry(group, &Cause::Replacement)?.open?.hosts)
}

/// The group's ledger, with each launch judged that can be.
pub(crate) fn judge<'a>(scene: &Scene<'a>, group: &GroupView<'a>) -> Vec<Entry> {
    let (mut ledger, now) = (group.memory.ledger.clone(), scene.now);
    if ledger.is_empty() {
        return ledger;
    }
    let waiting = Demand::of(scene).packing().waiting;
    for entry in &mut ledger {
        let case = Case::new(scene, group, &entry.cause, &waiting);
        let verdict = entry.open.and_then(|launch| case.verdict(launch));
        let mut alike = scene.members(group, State::serves).filter(|host| group.is_current(host));
        let runs_again =
            entry.back_off.is_some() && alike.any(|it| case.runs_on(it, Some(entry.changed_at)));
        let next = &group.memory.template.next;
        let would_repeat = matches!(verdict, Some(Verdict::Useless))
            && next.known != Known::None
            && next.kinds.len() == 1
            && !case.tasks.is_empty()
            && !case.tasks.iter().any(|need| depends_on_zone(group, need));
        let lengths = match entry.cause {
            Cause::WorkBack => (LONGEST_FOR_THE_SAME_HOST, FORGOTTEN_AFTER),
            Cause::Replacement => (2 * FIRST_BACK_OFF, LONGEST_FOR_THE_SAME_HOST),
            _ if would_repeat => (FIRST_BACK_OFF, LONGEST_FOR_THE_SAME_HOST),
            _ => (FIRST_BACK_OFF, LONGEST_BACK_OFF),
        };
        match verdict {
            Some(Verdict::Used) => {
                entry.is_proven |= entry.open.is_some_and(|launch| launch.is_guess);
                (entry.back_off, entry.unused) = (None, None);
            }
            _ if runs_again => (entry.back_off, entry.unused) = (None, None),
            Some(Verdict::Unused | Verdict::Useless) => {
                let since = |last: Launch| entry.unused.map_or(last.at, |it| it.since);
                let unused =
                    entry.open.map(|last| Unused { since: since(last), last, judged_at: now });
                (entry.is_proven, entry.unused) = (false, unused);
                entry.back_off = Some(BackOff::after(entry.back_off, lengths, now));
            }
            Some(Verdict::Neither) | None => {}
        }
        if verdict.is_some() {
            if entry.open.is_some_and(|launch| launch.is_guess) {
                entry.guessed = entry.guessed.map(|(since, _)| (since, now));
            }
            (entry.open, entry.changed_at) = (None, now);
        }
    }
    ledger.retain(|entry| {
        let says_something = entry.open.is_some() || entry.is_proven || entry.back_off.is_some();
        // Forgotten, its idle hosts would seem to have been there anyway.
        let has_hosts = || {
            let is_idle = |host: &&Host<'_>| group.keeps_idle(host) && !scene.fleet.has_work(host);
            let mut idle = scene.members(group, State::serves).filter(is_idle);
            idle.any(|it| entry.may_have_guessed(it.registration().registered_at))
        };
        let is_recent = now.duration_since(entry.changed_at) < FORGOTTEN_AFTER;
        (says_something && is_recent) || has_hosts()
    });
    ledger
}

/// The group's ledger, once it has been raised to `desired` for these causes. Each has the size of its guess.
pub(super) fn record(
    scene: &Scene<'_>,
    group: &GroupView<'_>,
    causes: &[(Cause, u32)],
    desired: u32,
) -> Vec<Entry> {
    let (mut ledger, now) = (group.memory.ledger.clone(), scene.now);
    let to_come = group.coming() + desired.saturating_sub(group.size());
    for (cause, guess) in causes {
        let known = ledger.iter().position(|entry| entry.cause.includes(cause));
        let mut entry = known.map_or_else(Entry::default, |index| ledger.remove(index));
        let (at, joined) = entry.open.map_or((now, 0), |it| (it.at, hosts(scene, group, it).len()));
        entry.open = Some(Launch { at, hosts: joined as u32 + to_come, is_guess: *guess > 0 });
        entry.guessed = entry.guessed.or((*guess > 0).then_some((now, now)));
        ledger.push(Entry { cause: cause.clone(), changed_at: now, ..entry });
    }
    // Those that hold a launch back matter most, and then the newest. Families of jobs can be countless.
    ledger.sort_by_key(|it| {
        let is_guess = it.open.is_some_and(|open| open.is_guess);
        let is_for_jobs = matches!(it.cause, Cause::Tasks { service: None, .. });
        Reverse((is_guess && !is_for_jobs, it.back_off.is_some(), is_guess, it.changed_at))
    });
    ledger.truncate(MOST_ENTRIES);
    ledger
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

/// By the index of a host: what it was launched for, if that launch is yet to be judged.
pub(crate) fn unjudged(scene: &Scene<'_>) -> BTreeMap<usize, String> {
    let mut unjudged = BTreeMap::new();
    for group in &scene.groups {
        for entry in group.memory.ledger.iter().filter(|entry| entry.cause != Cause::Headroom) {
            let hosts = entry.open.into_iter().flat_map(|launch| hosts(scene, group, launch));
            unjudged.extend(hosts.map(|host| (host.index, entry.cause.name())));
        }
    }
    unjudged
}

/// The indexes of the hosts that were launched for tasks, and have no work: so far, or in the end.
pub(crate) fn not_used(scene: &Scene<'_>) -> BTreeSet<usize> {
    let mut launched = Vec::new();
    for group in &scene.groups {
        let for_tasks = |entry: &&Entry| matches!(entry.cause, Cause::Tasks { .. });
        for entry in group.memory.ledger.iter().filter(for_tasks) {
            let unused = entry.unused.map(|it| (it.last, it.judged_at));
            for (launch, until) in entry.open.zip(Some(scene.now)).into_iter().chain(unused) {
                // Once its own hosts have gone, later ones would be taken for them.
                let its = hosts(scene, group, launch).into_iter();
                launched.extend(its.filter(|host| host.registration().registered_at <= until));
            }
        }
    }
    launched.into_iter().filter(|host| !scene.fleet.has_work(host)).map(|it| it.index).collect()
}

/// One cause, in one group.
struct Case<'s, 'a> {
    scene: &'s Scene<'a>,
    group: &'s GroupView<'a>,
    cause: &'s Cause,
    /// One of each version of its tasks, whether or not any is wanted now.
    tasks: Vec<Need<'a>>,
    /// ECS has yet to place some.
    is_waiting: bool,
}

impl<'s, 'a> Case<'s, 'a> {
    fn new(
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
    fn verdict(&self, launch: Launch) -> Option<Verdict> {
        let (scene, group) = (self.scene, self.group);
        let mut own = hosts(scene, group, launch);
        let more_will_come = own.len() < launch.hosts as usize
            && (!group.booting.is_empty() || group.size() < group.desired);
        own.retain(|host| scene.state(host).serves());
        let is_replacement = *self.cause == Cause::Replacement;
        let is_still_wanted =
            self.is_waiting || (is_replacement && own.len() < launch.hosts as usize);
        if is_still_wanted && self.was_undone() {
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
        let has_placed_one = || own.iter().flat_map(|it| &it.work).any(|work| self.is_its(work));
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
            (newest.age(scene.now) >= BOOT_TIME).then_some(Verdict::Used)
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
        } else {
            has_had_its_time.then_some(Verdict::Unused)
        }
    }

    /// Whether managed scaling has lowered the group again. It may do so at once, and each time.
    fn was_undone(&self) -> bool {
        let group = self.group;
        group.is_managed() && group.memory.resized.is_some_and(|it| group.desired < it.desired)
    }

    /// The groups whose hosts it was to empty, if it was for a move by choice.
    fn sources(&self) -> &'s [GroupView<'a>] {
        match self.cause {
            Cause::WorkBack => &self.scene.groups[self.group.index + 1..],
            Cause::Replacement => std::slice::from_ref(self.group),
            _ => &[],
        }
    }

    /// Their hosts that have been retired since.
    fn retired_for(&self, launch: Launch) -> impl Iterator<Item = (&'a Host<'a>, Retirement)> {
        let hosts = self.sources().iter().flat_map(|it| self.scene.members(it, |_| true));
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
                role == Role::Standalone && self.cause.is_for(&Need::standalone(work.task, false))
            }
        }
    }

    /// Whether one of its tasks runs on the host, of those that were created after that time.
    fn runs_on(&self, host: &Host<'_>, after: Option<Timestamp>) -> bool {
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
            return scene.members(self.group, State::serves).any(|it| scene.due(it).is_some());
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
