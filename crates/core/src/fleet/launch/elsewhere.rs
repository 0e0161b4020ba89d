//! What the rest of the cluster shows of a group's image. Another group may have got the only tasks that were
//! moved, and may since have given the image up. So a failure there is remembered until a task runs on that image.

use super::witness::{has_a_slow_task, has_kept_a_task};
use crate::fleet::memory::Proof;
use crate::fleet::scene::{GroupView, Scene};

#[derive(Default)]
pub(super) struct Elsewhere {
    /// Tasks have failed in another group that launches it, or may be hanging there.
    pub(super) fails: bool,
    /// Such a group has given a new host a task, and awaits the verdict.
    pub(super) is_on_trial: bool,
    /// It has kept a task running, so a fault that is over was not the image's.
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
        // An outdated host says nothing, as the fault may be in the user data that comes with the image now.
        let mut hosts = scene.fleet.hosts.iter().filter(|it| it.labels().image() == Some(image));
        seen.runs |= hosts.any(|it| scene.due(it).is_none() && has_kept_a_task(scene, it));
        seen
    }
}
