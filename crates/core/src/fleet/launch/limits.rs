//! What bounds a group's launches, whatever they are for.

use jiff::SignedDuration;

use super::arrivals::arrivals;
use crate::fleet::memory::{Resized, Wait};
use crate::fleet::observed::SAME_MOMENT;
use crate::fleet::scene::{GroupView, Scene};
use crate::model::Lifecycle;

/// While new hosts lose their connection too, one more is tried this often.
const TRIED_IN_AN_OUTAGE_EVERY: SignedDuration = SignedDuration::from_hours(1);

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
