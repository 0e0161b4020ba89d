//! What the rest of the cluster shows of a group's image. Another group may have got the only tasks that were
//! moved, and may since have given its version up. So a failure there is remembered until that very version is
//! proven. Another version says nothing, as its user data may differ.

use super::blame::may_hang_tasks;
use crate::fleet::memory::{Proof, Replacement};
use crate::fleet::scene::{GroupView, Scene};

/// Brings the versions up to date that have `failed_elsewhere`.
pub(super) fn note_failures(scene: &Scene<'_>, group: &GroupView<'_>, memory: &mut Replacement) {
    for (other, its) in with_its_image(scene, group, memory) {
        if its.proof == Some(Proof::Task) {
            memory.failed_elsewhere.remove(&its.version());
        } else if its.runs_no_task || scene.new_hosts(other).any(|it| may_hang_tasks(scene, it)) {
            memory.failed_elsewhere.insert(its.version());
        }
    }
}

/// Whether another group has given a new host of the image a task, and awaits the verdict.
pub(super) fn is_on_trial(scene: &Scene<'_>, group: &GroupView<'_>, memory: &Replacement) -> bool {
    with_its_image(scene, group, memory).into_iter().any(|(other, its)| {
        its.proof != Some(Proof::Task)
            && !its.runs_no_task
            && scene.new_hosts(other).any(|it| scene.given_to(it).next().is_some())
    })
}

fn with_its_image<'s, 'a>(
    scene: &'s Scene<'a>,
    group: &GroupView<'_>,
    memory: &Replacement,
) -> Vec<(&'s GroupView<'a>, &'a Replacement)> {
    let image = &memory.launches.1;
    let others = scene.groups.iter().filter(|it| it.index != group.index && image.is_some());
    let others = others.filter_map(|it| Some((it, it.memory.replacement.as_ref()?)));
    others.filter(|(_, its)| its.launches.1 == *image).collect()
}
