//! Sound hosts that are to be replaced, a round at a time: new hosts first, then the drain.
//!
//! ECS has no cordon, so a task may move to a host that goes next. Hence a round counts only on the
//! room of hosts that stay, and takes the emptiest first, whose room would draw the most tasks.

use std::borrow::Cow;

use super::freeze::{has_a_queue, pause};
use super::gate::undone;
use super::pins::Pins;
use super::remainder::{Remainder, has_job};
use super::round::Round;
use super::unneeded::{MOST_CANDIDATES, moves_for_its_size};
use super::unproven;
use crate::fleet::launch::witness;
use crate::fleet::memory::Proof;
use crate::fleet::observed::{Host, State};
use crate::fleet::reasons::{Freeze, Stay};
use crate::fleet::scene::{GroupView, Scene};

pub(crate) fn next_round<'s, 'a>(pins: &Pins<'s, 'a>, group: &'s GroupView<'a>) -> Round<'a> {
    let (scene, mut round) = (pins.scene, Round::default());
    let mut hosts = Vec::from_iter(due_hosts(scene, group));
    if hosts.is_empty() {
        return round;
    }
    round.is_moving = scene.is_replacing(group);
    let obstacle = obstacle(scene, group);
    hosts.retain(|host| {
        let at_risk = unproven::at_risk(scene, host).map(|it| Stay::NoTry(it.into()));
        let hold =
            pins.of(host).or_else(|| undone(scene, host)).or_else(|| obstacle.clone()).or(at_risk);
        round.waits.insert(host.index, hold.clone().unwrap_or(Stay::AwaitsRoom));
        hold.is_none()
    });
    // A job can't be moved, so its host goes last.
    hosts.sort_by_key(|host| has_job(host));
    hosts.truncate(MOST_CANDIDATES);
    if scene.is_proving(group) {
        let cluster = Remainder::new(scene);
        let new = Vec::from_iter(scene.new_hosts(group).map(|it| it.index));
        hosts.sort_by_cached_key(|host| {
            (has_job(host), as_first(scene, host), !gives_a_task(&cluster, &new, host))
        });
    }
    let (without_jobs, with_jobs) = hosts.split_at(hosts.partition_point(|it| !has_job(it)));
    round.take(pins, group, without_jobs);
    if round.launches > 0 || !round.ready.is_empty() {
        round.waits.extend(with_jobs.iter().map(|host| (host.index, Stay::Standalone)));
    } else if !with_jobs.is_empty() {
        // The others may never be ready, and must not hold these back.
        round.take(pins, group, &hosts);
    }
    round.is_moving |= !round.ready.is_empty();
    round
}

/// The group's hosts that are to be replaced, in their order.
pub(crate) fn due_hosts<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'_>,
) -> impl Iterator<Item = &'a Host<'a>> + use<'a> {
    let serving = scene.members(group, |state| state == State::Serving);
    let mut hosts = Vec::from_iter(
        serving.filter(|host| scene.due(host).is_some() && !unproven::must_go(scene, host)),
    );
    hosts.sort_by_cached_key(|host| {
        let is_tried =
            group.memory.replacement.as_ref().is_some_and(|it| it.proof == Some(Proof::Task));
        ((!is_tried).then(|| as_first(scene, host)), moves_for_its_size(scene.fleet, host))
    });
    hosts.into_iter()
}

/// Until a task has run on a new host, the first to go must give it one, and do no harm if that fails.
fn as_first(scene: &Scene<'_>, host: &Host<'_>) -> (bool, bool) {
    (!scene.fleet.is_busy(host), unproven::stops_first(scene, host).is_some())
}

/// Whether ECS would put one of its tasks on a host with one of the `new` indexes. If not, to drain it proves nothing.
fn gives_a_task<'a>(cluster: &Remainder<'_, 'a>, new: &[usize], host: &'a Host<'a>) -> bool {
    let sites = cluster.landing(&[host]);
    let mut given = sites.iter().filter(|(_, site)| matches!(site, Cow::Owned(_)));
    given.any(|(index, _)| new.contains(index))
}

/// What holds all of the group's hosts that are to be replaced.
fn obstacle(scene: &Scene<'_>, group: &GroupView<'_>) -> Option<Stay> {
    // At the minimum, managed scaling answers each launch by removing an empty host.
    let may_lose_an_old_host = group.is_managed() && group.size() == group.min;
    if let Some(freeze) = pause(scene, group).or(has_a_queue(scene, group).then_some(Freeze::Queue))
    {
        Some(Stay::Frozen(freeze))
    } else if group.is_managed() && !group.memory.protected_by_ecs {
        Some(Stay::Unprotected)
    } else if group.memory.replacement.as_ref().is_none_or(|it| !it.may_launch(scene.now)) {
        Some(Stay::NoReplacement)
    } else if !group.is_proven() && group.size() >= group.max && scene.is_replacing(group) {
        // One old host makes way for the first new one, even if it must wait for a job.
        Some(Stay::Proving)
    } else if scene.is_proving(group) && (may_lose_an_old_host || !may_try_new_host(scene, group)) {
        Some(Stay::Proving)
    } else {
        (group.coming() + group.unlaunched() > 0 || has_a_round_under_way(scene, group))
            .then_some(Stay::AwaitsRoom)
    }
}

/// Whether a new host is ready for its first tasks, and no old one is giving it some yet.
pub(super) fn may_try_new_host(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    !has_a_round_under_way(scene, group)
        && scene.new_hosts(group).any(|it| witness::is_ready(scene, it))
}

/// A round ends before the next begins, so that the group never has more than one of extra hosts.
fn has_a_round_under_way(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    scene.members(group, |state| !state.serves()).any(|host| is_being_removed(scene, host))
}

/// Whether Ballast has retired it, and it doesn't just wait for its jobs to end.
pub(super) fn is_being_removed(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    let only_waits_for_jobs = host.jobs().next().is_some() && !scene.fleet.is_busy(host);
    let is_ours = host.registration().attributes.retiring.is_some();
    // One that has failed may stay drained for long.
    let is_set_aside = scene.has_failed(host) && scene.state(host).is_retiring();
    is_ours && scene.group_of(host).is_some() && !is_set_aside && !only_waits_for_jobs
}
