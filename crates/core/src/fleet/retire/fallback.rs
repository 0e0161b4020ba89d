//! Work on a fallback group, which goes back to a more preferred one; or to a peer that is far smaller.
//!
//! This only makes the room. Once the new hosts have joined, the fallback group's are spare like
//! any others, and are retired through the move gate.

use super::freeze::pause;
use super::gate::LAST_FEW;
use super::pins::Pins;
use super::remainder::Remainder;
use super::unneeded::candidates;
use super::{budget, replace};
use crate::fleet::demand::{may_hold, overrun};
use crate::fleet::launch::{MOST_IDLE, ledger, most_at_once};
use crate::fleet::observed::{Host, State};
use crate::fleet::placement::Need;
use crate::fleet::scene::{GroupView, Scene};
use crate::settings::ScalingMode;

/// How many of its `most` next hosts the group needs for the work of other groups' hosts. It takes
/// no further host's work once it needs `enough`, or as many as one round may retire.
pub(crate) fn hosts_wanted<'a>(
    pins: &Pins<'_, 'a>,
    group: &GroupView<'a>,
    enough: u32,
    most: u32,
) -> u32 {
    let scene = pins.scene;
    if !is_open(scene, group) {
        return 0;
    }
    // Or each group would launch for the same work.
    let turn = |it: &GroupView<'_>| (it.preference, !it.awaits_work_back(), it.size(), it.index);
    let earlier =
        scene.groups.iter().filter(|it| turn(it) < turn(group) && takes_work_back(scene, it));
    let earlier = Vec::from_iter(earlier);
    let is_shrinking = are_peers_shrinking(scene, group);
    let belongs = |host: &Host<'a>| {
        belongs_in(scene, host, group)
            && !(is_shrinking && scene.is_a_peers(host, group))
            && !earlier.iter().any(|it| belongs_in(scene, host, it))
    };
    let mut hosts = candidates(scene, belongs);
    hosts.retain(|host| belongs(host) && pins.of_tasks(host).is_none());
    if hosts.is_empty() || group.prospects.is_empty() {
        return u32::from(!hosts.is_empty());
    }
    let round = (budget::for_retirements(scene) as u32).max(MOST_IDLE);
    let is_a_peers = |host: &&Host<'_>| scene.is_a_peers(host, group);
    let most = if hosts.iter().all(is_a_peers) { most.min(group.behind_by) } else { most };
    let most = most.min(group.below_maximum()).min(most_at_once(scene, group));
    // Room that this work keeps taking is given up while it moves.
    let kept = scene.headroom.iter().filter(|it| !overrun::can_make_way(scene, it));
    let kept = Vec::from_iter(kept.cloned());
    let scene = scene.with_headroom(&kept);
    let launches = launches_for(&scene, group, hosts, enough.min(round), most);
    launches.min(if is_unproven(group) { 1 } else { u32::MAX })
}

/// Scale-in evens them by itself, and a launch meanwhile would only be undone. But a spare host may be held for good.
fn are_peers_shrinking(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    let peers = scene.groups.iter().filter(|it| it.preference == group.preference);
    let hosts = peers.flat_map(|it| scene.members(it, State::serves));
    let mut spare_since = hosts.filter_map(|it| it.registration().attributes.spare_since);
    spare_since.any(|at| scene.now.duration_since(at) <= scene.settings.longest_spare())
}

/// How many launches let some of the `hosts` go.
fn launches_for<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'a>,
    mut hosts: Vec<&'a Host<'a>>,
    enough: u32,
    most: u32,
) -> u32 {
    let start = Remainder::new(scene).with_offer(group, 0, most as usize);
    let mut remainder = start.clone();
    remainder.enough = enough as usize;
    remainder.admit_each(&mut hosts);
    // The gate asks more of the last few hosts than that their tasks would fit.
    let is_held = |launches| {
        let mut cluster = start.clone();
        cluster.launches = launches;
        remainder
            .going
            .iter()
            .all(|it| scene.fleet.is_busy(it) && cluster.as_ecs_places(it).is_some())
    };
    let is_tight = most > 0 && (1..=LAST_FEW).contains(&remainder.going.len());
    match remainder.launches {
        0 => (is_tight && is_held(0) && !is_held(1)).into(),
        launches => launches as u32,
    }
}

/// The groups that could launch hosts for such work now.
pub(crate) fn open_groups<'s, 'a>(scene: &'s Scene<'a>) -> Vec<&'s GroupView<'a>> {
    scene.groups.iter().filter(|group| is_open(scene, group)).collect()
}

/// Whether the group takes work from the host's own, and could run all its tasks.
pub(crate) fn belongs_in(scene: &Scene<'_>, host: &Host<'_>, group: &GroupView<'_>) -> bool {
    let can_move = |index: usize| {
        let workload = &scene.fleet.workloads[index];
        // A task that is bound to a capacity provider is where its strategy wants it.
        workload.shares.is_empty()
            && Need::of(workload, None).is_some_and(|need| {
                may_hold(scene, group, &need) && !ledger::has_gone_unused(group, &need)
            })
    };
    let may_shrink = |own: &GroupView<'_>| !own.declined && pause(scene, own).is_none();
    scene.group_of(host).is_some_and(|own| group.takes_work_from(own) && may_shrink(own))
        && host.replicas().all(can_move)
}

/// Whether the group will launch to take work back, or has.
fn takes_work_back(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    let is_next = is_open(scene, group) && !ledger::took_no_work_back(group);
    !is_unproven(group) && (is_next || group.awaits_work_back())
}

/// One host is tried first, until one shows that the group can launch, and what.
fn is_unproven(group: &GroupView<'_>) -> bool {
    group.memory.launch_failed_at.is_some()
        || group.memory.health.hosts_fail_to_join()
        || group.prospects.is_empty()
}

fn is_open(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    // Each step of a retirement changes what would fit where, so those come to their end first.
    let is_being_removed = |host| replace::is_being_removed(scene, host);
    // Where Ballast may not end those, each try would add one.
    let has_an_overdue_instance = group.memory.health.awaited.values().any(|member| member.overdue);
    let has_hosts = |other: &GroupView<'_>| scene.members(other, |_| true).next().is_some();
    scene.groups.iter().any(|other| group.takes_work_from(other) && has_hosts(other))
        && scene.settings.mode != ScalingMode::Consolidate
        // ECS would remove the new hosts before the work has come.
        && !group.is_managed()
        && !scene.hosts(|state| !state.serves()).any(is_being_removed)
        && group.can_launch
        && !group.runs_no_task()
        && group.coming() + group.unlaunched() == 0
        && !has_an_overdue_instance
        && group.below_maximum() > 0
        && pause(scene, group).is_none()
}
