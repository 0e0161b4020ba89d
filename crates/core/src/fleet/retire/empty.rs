//! Retired hosts, which are terminated once two runs have seen no work on them, and their tasks run elsewhere.

use jiff::SignedDuration;

use super::remainder::has_job;
use super::transition::{Transition, Transitions};
use crate::fleet::observed::{Host, RUNS_OVERLAP_FOR, Role, State};
use crate::fleet::reasons::{Freeze, Stay};
use crate::fleet::scene::{GroupView, Scene};

/// ECS's reads can miss a task that was placed just before the drain. Nor would a sooner run see a move fail.
const EMPTY_TRUSTED_AFTER: SignedDuration = RUNS_OVERLAP_FOR;
const LEFT_TO_THE_GROUP_FOR: SignedDuration = SignedDuration::from_mins(3);

/// It has no task left that a drain would stop, daemons and stopping tasks included. No drain stops
/// a boot-time task, and it is unconfirmed that ECS stops the daemons while one runs.
pub(crate) fn is_empty(host: &Host<'_>) -> bool {
    let has_boot_task = host.work.iter().any(|work| work.role == Role::Boot);
    let stay = if has_boot_task { host.own_tasks() } else { 0 };
    host.ecs.tasks.as_ref().is_some_and(|tasks| tasks.len() == stay)
        && host.registration().task_count as usize <= stay
}

/// While hosts are being replaced, an empty one may wait for its tasks, a new host's proof and the rest
/// of its round. A proof may never come, so those share one long wait.
pub(super) fn has_one_wait(group: &GroupView<'_>) -> bool {
    group.memory.replacement.is_some()
}

/// What the retiring host is kept for, even when it is empty.
pub(crate) fn awaited(scene: &Scene<'_>, host: &Host<'_>) -> Option<Stay> {
    let is_proving = || scene.group_of(host).is_some_and(|group| scene.is_proving(group));
    let tasks = scene.memory.moves.awaited(scene.fleet, host).next();
    tasks
        .cloned()
        .map(Stay::AwaitsTasks)
        .or_else(|| is_proving().then_some(Stay::Proving))
        .filter(|_| !scene.has_failed(host))
}

/// A transition for each of the group's retiring hosts.
pub(crate) fn finish<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'a>,
    freeze: Option<&Freeze>,
) -> Transitions<'a> {
    // Reads can miss a task that is just beginning to stop, so an earlier run must have seen no work too.
    let has_been_empty = |host: &Host<'_>, time| {
        let idle = host.registration().attributes.retiring.filter(|it| it.work == 0);
        is_empty(host) && idle.is_some_and(|it| scene.now.duration_since(it.since) >= time)
    };
    let retiring = scene.members(group, |state| state == State::Retiring);
    let (mut empty, draining): (Vec<_>, Vec<_>) =
        retiring.partition(|host| has_been_empty(host, EMPTY_TRUSTED_AFTER));
    let is_round_over = draining.iter().all(|host| has_job(host));
    let mut transitions =
        Vec::from_iter(draining.into_iter().map(|h| (h, Transition::KeepRetiring(None))));
    empty.retain(|&host| {
        let awaited = awaited(scene, host);
        let wait = |what| match has_one_wait(group) {
            true => Transition::KeepRetiring(Some(what)),
            false => Transition::Await(what),
        };
        transitions.extend(awaited.clone().map(|what| (host, wait(what))));
        awaited.is_none()
    });

    let mut zones = scene.zones_without(group, |_| false);
    // Above its desired capacity the group should end an empty host itself, and a decrement would
    // end another. But ECS has been seen to leave such a host protected for good.
    let decrement = group.size() <= group.desired;
    let least = if decrement { group.min } else { group.desired };
    let is_due = |host: &Host<'_>| decrement || has_been_empty(host, LEFT_TO_THE_GROUP_FOR);
    // A host that has failed is never taken back. If the group can't lose it, it makes way for the next try.
    let may_launch = group.memory.replacement.as_ref().is_some_and(|it| it.may_launch(scene.now));
    let is_tried_again = |host: &Host<'_>| may_launch && group.has_failed(host);
    // A group that waits for a host anyway may do so for good, and that host is the next try.
    let waits_anyway = |freeze: &Freeze| match freeze {
        Freeze::Resizing => group.size() < group.desired && group.launches_fail(scene.now),
        other => *other == Freeze::Queue,
    };
    while freeze.is_none_or(waits_anyway) {
        let may_lose = |host| zones.total() > least && zones.may_lose(scene.zone(host));
        // Without a decrement, the group evens its zones itself. That is a launch, so the others go first.
        // Above its desired capacity, managed scaling means to end the host whatever its zone.
        let is_swapped = |host| {
            let is_last = is_round_over && !empty.iter().any(|other| may_lose(other));
            zones.total() > least && is_last && scene.has_a_sure_successor(host)
        };
        let is_unneeded =
            |host| may_lose(host) || is_swapped(host) || scene.is_replaced_in_place(host, &zones);
        let may_go = |&host: &&'a Host<'a>| {
            is_due(host) && (is_tried_again(host) || (freeze.is_none() && is_unneeded(host)))
        };
        let Some(next) = empty.iter().position(may_go) else { break };
        let host = empty.remove(next);
        let decrement = decrement && freeze.is_none() && may_lose(host);
        transitions.push((host, Transition::Terminate { decrement }));
        zones.remove(scene.zone(host));
    }
    let obstacle = freeze.cloned().or((!decrement).then_some(Freeze::Resizing));
    let obstacle = obstacle.map_or(Stay::Zone, Stay::Frozen);
    transitions
        .extend(empty.into_iter().map(|h| (h, Transition::KeepRetiring(Some(obstacle.clone())))));
    transitions
}
