//! New hosts that have failed to prove what their group launches. They are retired and not terminated,
//! as one may have work after all. Without any, nothing but a pause or a pin holds them.

use super::{freeze, pins};
use crate::fleet::launch::blame;
use crate::fleet::observed::{Host, RETIREMENT_SETTLES_IN};
use crate::fleet::reasons::Stay;
use crate::fleet::scene::{GroupView, Scene};

/// Whether it is such a host, and no work runs on it.
pub(super) fn must_go(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    scene.has_failed(host)
        && !host.is_unread()
        && scene.given_to(host).all(|task| task.starting)
        && !blame::may_yet_start_a_task(scene, host)
}

/// What holds one that must go. A long cooldown doesn't, as ECS would give it tasks all that time.
pub(super) fn holds(scene: &Scene<'_>, host: &Host<'_>) -> Option<Stay> {
    let pause = scene.group_of(host).and_then(|group| freeze::pause(scene, group));
    let is_long =
        host.registration().attributes.rest_until > Some(scene.now + RETIREMENT_SETTLES_IN);
    let pin = || pins::of_host(scene, host).filter(|it| !(*it == Stay::Resting && is_long));
    pause.map(Stay::Frozen).or_else(pin)
}

/// Whether one has just failed, and no other new host is yet to show more.
pub(super) fn has_just_failed(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    group.memory.replacement.as_ref().is_some_and(|it| it.has_just_failed(scene.now))
        && !scene.is_proving(group)
}

/// Whether it is an old host of a group whose new ones have failed, and the next try doesn't need it: to
/// give a new host tasks, or for its place under the maximum, beside those that are `going`.
pub(super) fn is_irreplaceable(scene: &Scene<'_>, host: &Host<'_>, going: usize) -> bool {
    let Some(group) = scene.due(host).and(scene.group_of(host)) else { return false };
    let Some(memory) = group.memory.replacement.as_ref().filter(|it| it.failure.is_some()) else {
        return false;
    };
    let makes_way = group.size() >= group.max && going == 0 && !scene.is_replacing(group);
    let is_for_a_try = memory.may_launch(scene.now)
        && (scene.is_proving(group) || makes_way)
        && at_risk(scene, host).is_none();
    !is_for_a_try
}

/// A service of the host that each try would leave short until its verdict.
pub(super) fn at_risk<'a>(scene: &Scene<'a>, host: &Host<'_>) -> Option<&'a str> {
    stops_first(scene, host).filter(|_| scene.group_of(host).is_some_and(GroupView::runs_no_task))
}

/// A service of which ECS may stop one of its tasks before the replacement runs.
pub(super) fn stops_first<'a>(scene: &Scene<'a>, host: &Host<'_>) -> Option<&'a str> {
    let mut services = host.replicas().map(|index| scene.fleet.workloads[index].service);
    services.find(|it| it.can_stop_first()).map(|it| it.name.as_str())
}
