//! New hosts that have failed to prove what their group launches. They are retired and not terminated,
//! as one may have work after all. Without any, nothing but a pause or a pin holds them.

use crate::fleet::launch::proof;
use crate::fleet::observed::Host;
use crate::fleet::scene::{GroupView, Scene};

/// Whether it is such a host, and no work runs on it.
pub(super) fn must_go(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    scene.has_failed(host)
        && !host.is_unread()
        && scene.given_to(host).all(|task| task.starting)
        && !proof::may_yet_start_a_task(scene, host)
}

/// Whether one has just failed, and no other new host is yet to show more.
pub(super) fn has_just_failed(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    group.memory.replacement.as_ref().is_some_and(|it| it.has_just_failed(scene.now))
        && !scene.is_proving(group)
}
