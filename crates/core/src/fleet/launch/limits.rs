//! What bounds a group's launches, whatever they are for.

use jiff::SignedDuration;

use super::arrivals::arrivals;
use super::ledger;
use crate::fleet::demand::{breakers, history};
use crate::fleet::memory::{Resized, Wait};
use crate::fleet::observed::{Fleet, Host, SAME_MOMENT};
use crate::fleet::placement::Packing;
use crate::fleet::scene::{GroupView, Scene};
use crate::model::Lifecycle;

/// While new hosts lose their connection too, one more is tried this often.
const TRIED_IN_AN_OUTAGE_EVERY: SignedDuration = SignedDuration::from_hours(1);

/// The hosts of the present launch template that have no work, beyond the group's minimum, the room
/// to keep, those that keep its zones even, and the operator's pins. It needs no record. One that is
/// ending still counts, or the run after a termination would guess again.
pub(super) fn idle_hosts<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'a>,
    counts: impl Fn(&Host<'_>) -> bool,
) -> u32 {
    let fleet = scene.fleet;
    let tasks_if_idle = if fleet.snapshot.tasks_are_hidden { most_own_tasks(fleet) } else { 0 };
    let is_idle = |host: &&'a Host<'a>| {
        let may_be_idle = host.is_unread() && host.registration().task_count <= tasks_if_idle;
        scene.is_in(host, group)
            && group.is_current(host)
            && host.is_sound()
            && !scene.is_kept(host)
            && (may_be_idle || !fleet.has_work(host))
    };
    let (mut idle, mut others): (Vec<_>, Vec<_>) = scene.open_hosts().partition(is_idle);
    // The room of the hosts that are being replaced won't last.
    others
        .retain(|it| !(group.is_proven() && scene.is_in(it, group) && scene.will_be_replaced(it)));
    let deployments = breakers::at_risk(scene, group, 1).into_iter();
    let to_keep = deployments.map(|(_, tasks)| Packing::new(tasks, Vec::new()));
    let to_keep = to_keep.chain([Packing::of_headroom(scene.headroom)]);
    let mut to_keep =
        Vec::from_iter(to_keep.map(|it| it.onto(others.iter().map(|h| scene.site(h)))));
    // Each of those counts on the same free room.
    idle.retain(|host| {
        to_keep.iter_mut().map(|it| u32::from(it.fill(scene.site(host)))).sum::<u32>() == 0
    });
    history::keep(scene, &mut idle, &ledger::not_used(scene));
    idle.retain(|host| counts(host));
    let is_going = |host: &&Host<'_>| host.registration().attributes.retiring.is_some();
    let going = scene.members(group, |state| !state.serves()).filter(is_going).filter(is_idle);
    let mut zones = scene.zones_without(group, |host| scene.state(host).is_retiring());
    let mut count = going.count() as u32;
    while let Some(next) = idle.iter().position(|host| zones.may_lose(scene.zone(host)))
        && zones.total() > group.min
    {
        zones.remove(scene.zone(idle.swap_remove(next)));
        count += 1;
    }
    count
}

/// By the counts alone, the most tasks that a host may have for itself: the daemons, and its share
/// of the standalone tasks.
fn most_own_tasks(fleet: &Fleet<'_>) -> u32 {
    let all = fleet.hosts.iter().map(|host| u64::from(host.registration().task_count)).sum::<u64>();
    let of_services = fleet.workloads.iter().map(|it| u64::from(it.version.live)).sum();
    let standalone = all.saturating_sub(of_services).div_ceil(fleet.hosts.len().max(1) as u64);
    fleet.daemons.saturating_add(standalone as u32)
}

/// Lowering the desired capacity must not end a host, so no launch may be about to succeed. Beside
/// managed scaling, the request may be ECS's.
pub(super) fn may_withdraw(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    let launching = group.auto_scaling.launches.running
        || group.coming() > 0
        || group.members.values().any(|m| m.lifecycle == Lifecycle::Pending);
    group.launches_fail(scene.now)
        && !launching
        && !group.is_managed()
        && !group.refreshing
        && scene.fleet.snapshot.unread.is_empty()
}

/// A run sees what the one before it did and learned, such as a place under the maximum that has come
/// free. It leaves that to the next scheduled run, unless the services have something new to say.
pub(super) fn was_just_resized(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    group.memory.resized.is_some_and(|Resized { at, wanted, .. }| {
        let is_old = |it: &Wait| it.short_since.max(it.complained_at) <= Some(at);
        scene.now.duration_since(at) < SAME_MOMENT
            && scene.fleet.wanted_tasks() <= wanted
            && scene.memory.waits.values().all(is_old)
    })
}

/// Whether many agents are disconnected, and at least half of the hosts that have joined since are too.
pub(super) fn loses_new_hosts(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    let Some(since) = group.memory.health.outage_since(group) else { return false };
    let new = scene.members(group, |_| true).filter(|host| {
        host.registration().registered_at > since && host.age(scene.now) < TRIED_IN_AN_OUTAGE_EVERY
    });
    let (sound, lost): (Vec<_>, Vec<_>) = new.partition(|host| host.is_sound());
    lost.len() >= sound.len().max(1)
}

/// The most hosts that may be on their way.
pub(crate) fn most_at_once(scene: &Scene<'_>, group: &GroupView<'_>) -> u32 {
    if group.memory.health.hosts_fail_to_join() {
        // One, after those that would go to a zone that is known to fail.
        let leading = arrivals(scene, group).flatten().take_while(|site| !site.takes_tasks);
        (leading.count() as u32 + 1).min(scene.settings.max_scale_out_step)
    } else {
        scene.settings.max_scale_out_step
    }
}
