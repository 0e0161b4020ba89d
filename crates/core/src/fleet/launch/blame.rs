//! Whether a new host is at fault for a task that fails or hangs on it. Only the same task on other hosts can tell.

use jiff::SignedDuration;

use crate::fleet::memory::{LONGEST_START, Replacement};
use crate::fleet::observed::{Host, Work};
use crate::fleet::scene::{GroupView, Scene};
use crate::model::{Task, family};

/// A deployment or a scale-in may stop any task that is starting. It had hung if it took this much
/// longer than on other hosts.
pub(super) const HUNG_AFTER: SignedDuration = SignedDuration::from_mins(5);

/// Whether it has been starting there for much longer than on other hosts.
pub(super) fn is_slow(scene: &Scene<'_>, host: &Host<'_>, task: &Task) -> bool {
    task.starting && blames_for_pending(scene, host, task) == Some(true)
}

pub(super) fn blames_for_pending(scene: &Scene<'_>, host: &Host<'_>, task: &Task) -> Option<bool> {
    blames(scene, host, &task.definition_arn, Some(scene.now.duration_since(task.created_at?)))
}

/// Whether a task is slow there, or may be for the host's fault.
pub(super) fn may_hang_tasks(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    scene.given_to(host).any(|task| is_slow(scene, host, task))
        || hung_revision(scene, host, HUNG_AFTER).is_some()
}

/// A service's task that has been starting there for this `time`, of a revision that a deployment has put only
/// on new hosts. Either may be at fault, and only an old host can tell which.
pub(super) fn hung_revision<'h>(
    scene: &Scene<'_>,
    host: &'h Host<'h>,
    time: SignedDuration,
) -> Option<&'h Task> {
    let mut starting = scene.given_to(host).filter(|it| it.starting && it.service.is_some());
    starting.find(|task| {
        task.created_at
            .is_some_and(|at| scene.now.duration_since(at).min(host.age(scene.now)) >= time)
            && blames_for_pending(scene, host, task).is_none()
            && !hangs_on_an_old_host(scene, task)
    })
}

/// Follows the revision for which a new host has failed. If it then runs on an old host, the version was at fault.
/// If it hangs there too or is given up, nothing stands against the version.
pub(super) fn follow_hung_revision(
    scene: &Scene<'_>,
    group: &GroupView<'_>,
    memory: &mut Replacement,
) {
    let hung = scene.new_hosts(group).find_map(|it| hung_revision(scene, it, LONGEST_START));
    let Some(arn) = hung.map(|it| it.definition_arn.clone()).or(memory.hung_revision.take()) else {
        return;
    };
    let on_old_hosts =
        || work_on_old_hosts(scene).map(|it| it.task).filter(|it| it.definition_arn == arn);
    memory.runs_no_task |= on_old_hosts().any(|it| !it.starting);
    let is_open = scene.fleet.replicas().any(|it| it.version.definition_arn == arn)
        && on_old_hosts().all(|it| it.starting && !hangs_on_an_old_host(scene, it));
    memory.hung_revision = is_open.then_some(arn);
}

/// The cause may then be something else, such as a registry that is down. That proves nothing either way.
pub(super) fn hangs_on_an_old_host(scene: &Scene<'_>, task: &Task) -> bool {
    work_on_old_hosts(scene).any(|it| is_hung_alike(scene, it.task, task))
}

fn work_on_old_hosts<'a>(scene: &Scene<'a>) -> impl Iterator<Item = &'a Work<'a>> {
    let old =
        scene.fleet.hosts.iter().filter(|it| scene.due(it).is_some() && !scene.has_failed(it));
    old.flat_map(|it| &it.work)
}

fn is_hung_alike(scene: &Scene<'_>, task: &Task, other: &Task) -> bool {
    task.starting
        && task.definition_arn == other.definition_arn
        && task.created_at.is_some_and(|at| scene.now.duration_since(at) >= HUNG_AFTER)
}

/// Whether a task was starting when the host was given up for some other fault, and none is slower than
/// elsewhere. To drain the host would only begin that task again.
pub(crate) fn may_yet_start_a_task(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    let memory = scene.group_of(host).and_then(|group| group.memory.replacement.as_ref());
    // Failed tasks are of the present version, and say nothing of an earlier one's host.
    let memory = memory.filter(|it| !it.runs_no_task || scene.due(host).is_some());
    let given_up_at = memory.and_then(|it| it.failed_at);
    // A task that hangs is given another host in the end, unless it hangs on one that runs others too.
    let hangs_on_a_sound_host = |task: &Task| {
        let is_hung = |it: &Task| is_hung_alike(scene, it, task);
        let its = |other| scene.given_to(other);
        let mut sound = scene.open_hosts().filter(|it| it.is_sound());
        sound.any(|it| its(it).any(is_hung) && its(it).any(|task| !task.starting))
    };
    let is_in_time = |task: &Task| {
        task.created_at.map(|at| scene.now.duration_since(at)).is_some_and(|time| {
            (time < LONGEST_START || hangs_on_a_sound_host(task))
                && blames_for_pending(scene, host, task) != Some(true)
        })
    };
    scene.given_to(host).any(|task| task.created_at <= given_up_at)
        && scene.given_to(host).all(is_in_time)
}

/// Whether the host is to blame for a task that failed on it, or was pending for so long. It is not if
/// its family is about as slow on other hosts. `None` if none runs elsewhere, which says nothing.
pub(super) fn blames(
    scene: &Scene<'_>,
    host: &Host<'_>,
    definition: &str,
    pending_for: Option<SignedDuration>,
) -> Option<bool> {
    let others = scene.fleet.hosts.iter().filter(|it| it.index != host.index);
    let alike = others.flat_map(|other| other.work.iter().map(move |it| (other, it.task)));
    let alike = alike.filter(|(_, task)| task.family() == family(definition));
    alike.clone().find(|(_, task)| !task.starting && task.definition_arn == definition)?;
    let is_new = |other| {
        let is_rolling = scene.group_of(other).is_some_and(|it| it.memory.replacement.is_some());
        (is_rolling && scene.due(other).is_none()) || scene.has_failed(other)
    };
    // A task from a capacity provider's queue is older than its host.
    // One that ran before its host registered again was not queued for it.
    let placed_at = |other: &Host<'_>, task: &Task| {
        let joined_at = Some(other.registration().registered_at);
        let joined_at = joined_at.filter(|_| task.starting || joined_at < task.started_at);
        task.created_at.map(|at| at.max(joined_at.unwrap_or(at)))
    };
    let mut starts = alike.filter_map(|(other, task)| match task.starting {
        // On another new host it may hang for the same reason, and after so long for one of its own.
        true if is_new(other) => None,
        true => {
            Some(scene.now.duration_since(placed_at(other, task)?)).filter(|&it| it < LONGEST_START)
        }
        false => Some(task.started_at?.duration_since(placed_at(other, task)?)),
    });
    let pending_for = pending_for.map(|it| it.min(host.age(scene.now)));
    Some(pending_for.is_none_or(|here| starts.all(|there| here - there >= HUNG_AFTER)))
}
