//! New hosts that have failed to prove what their group launches. They are retired and not terminated,
//! as one may have work after all. Without any, nothing but a pause or a pin holds them.

use crate::fleet::launch::witness;
use crate::fleet::observed::Host;
use crate::fleet::reasons::Failure;
use crate::fleet::scene::{GroupView, Scene};

/// Whether it is such a host, and no work runs on it.
pub(super) fn must_go(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    scene.has_failed(host)
        && !host.is_unread()
        && scene.given_to(host).all(|task| task.starting)
        && !witness::may_yet_start_a_task(scene, host)
}

/// Whether one has just failed, and no other new host is yet to show more.
pub(super) fn has_just_failed(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    group.memory.replacement.as_ref().is_some_and(|it| it.has_just_failed(scene.now))
        && !scene.is_proving(group)
}

/// Whether it is an old host of a group whose new ones can run no work, and the next try doesn't need it: to
/// give a new host tasks, or for its place under the maximum, beside those that are `going`.
pub(super) fn is_irreplaceable(scene: &Scene<'_>, host: &Host<'_>, going: usize) -> bool {
    let is_between_tries = |group: &GroupView<'_>| {
        group.memory.replacement.as_ref().is_some_and(|it| {
            let holds_no_work = it.failure.is_some_and(|(why, _)| why != Failure::NoDaemons);
            let makes_way = it.may_launch(scene.now)
                && group.size() >= group.max
                && going == 0
                && !scene.is_replacing(group);
            holds_no_work && !scene.is_proving(group) && !makes_way
        })
    };
    scene.due(host).is_some() && scene.group_of(host).is_some_and(is_between_tries)
}
