//! What the rest of the cluster shows of a group's image. Another group may have got the only tasks that were
//! moved, and may since have given the image up. So a failure there is remembered until some group proves the image.

use super::witness::has_a_slow_task;
use crate::fleet::memory::Proof;
use crate::fleet::scene::{GroupView, Scene};

#[derive(Default)]
pub(super) struct Elsewhere {
    /// Tasks have failed in another group that launches it, or may be hanging there.
    pub(super) fails: bool,
    /// Such a group has given a new host a task, and awaits the verdict.
    pub(super) is_on_trial: bool,
    /// A new host of such a group has kept a task running. An old host says nothing, as its user data may differ.
    pub(super) runs: bool,
}

impl Elsewhere {
    pub(super) fn of(scene: &Scene<'_>, group: &GroupView<'_>, image: Option<&str>) -> Self {
        let mut seen = Self::default();
        let Some(image) = image else { return seen };
        for other in scene.groups.iter().filter(|it| it.index != group.index) {
            let Some(its) = &other.memory.replacement else { continue };
            if its.launches.1.as_deref() == Some(image) {
                let new = || scene.new_hosts(other);
                seen.fails |= its.runs_no_task || new().any(|it| has_a_slow_task(scene, it));
                seen.is_on_trial |=
                    !its.runs_no_task && new().any(|it| scene.given_to(it).next().is_some());
                seen.runs |= its.proof == Some(Proof::Task);
            }
        }
        seen
    }
}
