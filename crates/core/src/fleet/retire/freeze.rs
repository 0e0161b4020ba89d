//! What stops the scale-in of a whole group.

use crate::fleet::launch::Request;
use crate::fleet::memory::{Kind, Known};
use crate::fleet::observed::{Host, State, Work};
use crate::fleet::reasons::Freeze;
use crate::fleet::scene::{GroupView, Scene};
use crate::model::Task;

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

/// While tasks queue for it, managed scaling would launch a host for each that is removed. It leaves
/// out a task that is larger than the group's hosts, and that may stay in the queue for days.
pub(super) fn has_a_queue(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    let may_fit = |work: &Work<'_>| {
        let size = scene.fleet.shape(work).unwrap_or(&work.task.shape).size;
        let holds = |(kind, _): (&Kind, _)| {
            kind.size.zip(kind.unsure_room(), u32::saturating_add).covers(size)
        };
        group.memory.template.next.known != Known::All || group.kinds().any(holds)
    };
    let is_its = |task: &Task| !scene.is_foreign(task.capacity_provider.as_deref(), group);
    group.is_managed() && scene.fleet.queued.iter().any(|it| is_its(it.task) && may_fit(it))
}
