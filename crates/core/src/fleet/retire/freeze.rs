//! What stops the scale-in of a whole group.

use std::cell::LazyCell;

use jiff::SignedDuration;

use crate::fleet::launch::{Fit, Request};
use crate::fleet::observed::{Host, Role, State, Work};
use crate::fleet::placement::Need;
use crate::fleet::reasons::Freeze;
use crate::fleet::scene::{GroupView, Scene};
use crate::model::Task;

/// Managed scaling launches again once its last hosts have warmed up, which is after five minutes by default.
const ECS_LAUNCHES_AGAIN_WITHIN: SignedDuration = SignedDuration::from_mins(15);

/// Why none of the group's hosts may be ended now, whatever its size.
pub(crate) fn pause(scene: &Scene<'_>, group: &GroupView<'_>) -> Option<Freeze> {
    Freeze::by_operator(group).or(group.refreshing.then_some(Freeze::Refresh)).or(scene
        .fleet
        .snapshot
        .unread
        .first()
        .cloned()
        .map(Freeze::CannotRead))
}

/// For each group, why none of its hosts may be retired or terminated now.
pub(crate) fn freezes(scene: &Scene<'_>, requests: &[Request]) -> Vec<Option<Freeze>> {
    let asked = || scene.groups.iter().zip(requests.iter().map(Request::heads_for));
    // No group shrinks while one grows. One whose launches fail would freeze the others for good.
    let one_grows = asked().any(|(g, desired)| g.size() < desired && g.delivers());
    // The demand lacks an unread host's tasks, so room would seem spare that is not.
    let mut going = scene.hosts(|state| state.is_retiring() || state == State::Leaving);
    let had_no_work =
        |host: &Host<'_>| host.registration().attributes.retiring.is_some_and(|it| it.work == 0);
    let is_unread = going.any(|host| host.is_unread() && !had_no_work(host));
    let freeze = |(group, desired): (&GroupView<'_>, u32)| {
        // ECS's protection can hold a group above its desired capacity until a host is emptied.
        let is_shrinking = group.size() > desired && !group.is_managed();
        let is_resizing = group.size() < desired || is_shrinking || group.replacements() > 0;
        pause(scene, group)
            .or(is_resizing.then_some(Freeze::Resizing))
            .or(one_grows.then_some(Freeze::AnotherGrows))
            .or(is_unread.then_some(Freeze::Unread))
            .or(has_a_queue(scene, group).then_some(Freeze::Queue))
    };
    asked().map(freeze).collect()
}

/// While tasks queue for it, managed scaling would launch a host for each that is removed. A task that no
/// new host would hold may stay in the queue for days, and counts only while ECS may be launching for it.
pub(super) fn has_a_queue(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    let may_fit = |work: &Work<'_>| {
        let need = match work.role {
            Role::Replica(index) => Need::of(&scene.fleet.workloads[index], None),
            _ => Some(Need::standalone(scene.fleet, work.task, false)),
        };
        need.is_none_or(|need| !matches!(Fit::of(scene, group, &need), Fit::No(_)))
    };
    let is_growing = LazyCell::new(|| {
        let is_new = |host: &Host<'_>| host.age(scene.now) < ECS_LAUNCHES_AGAIN_WITHIN;
        let was_raised = group.memory.resized.map(|by_ballast| group.desired > by_ballast.desired);
        let has_a_new_host =
            !group.booting.is_empty() || scene.members(group, |_| true).any(is_new);
        (has_a_new_host && was_raised != Some(false))
            || (group.size() >= group.max && was_raised == Some(true))
    });
    let is_its = |task: &Task| !scene.is_foreign(task.capacity_provider.as_deref(), group);
    let mut queued = scene.fleet.queued.iter().filter(|it| is_its(it.task));
    group.is_managed() && queued.any(|it| *is_growing || may_fit(it))
}
