//! What one new host shows of what its group launches.
//!
//! | A new host | Then |
//! |---|---|
//! | Runs its daemons, and another task has run on it for five minutes | It is proven for good |
//! | Runs a job at 30 to 45 minutes and has failed none, in a group with no service task, once tasks have failed on another | The same |
//! | Runs its daemons, and after 30 minutes no task has failed or is starting on it | It is proven until a new host fails; but not once tasks have failed on one, or on its image in another group |
//! | Is not launched, doesn't join, is sick, lacks a daemon, or keeps no task running that runs elsewhere | It has failed |
//! | Runs no task after 30 minutes, and a job has failed to start on it, or hangs there and on no old host | It has failed |
//! | Hangs a new revision for 45 minutes, which runs nowhere and hangs on no old host | It has failed, so that ECS tries an old host |

use jiff::SignedDuration;

use super::refusals::UNTRIED_FOR;
use crate::fleet::memory::{BRIEF_DISCONNECTION, LONGEST_START, Proof, Replacement};
use crate::fleet::observed::{Host, State, Work, Workload};
use crate::fleet::placement::Allowed;
use crate::fleet::reasons::Failure;
use crate::fleet::scene::{GroupView, Scene};
use crate::model::{FailedTask, Task, family};

const STAYS_RUNNING_FOR: SignedDuration = SignedDuration::from_mins(5);
/// A task may fail once on a host that is still setting itself up.
const SETTLED_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// A deployment or a scale-in may stop any task that is starting. It had hung if it took this much
/// longer than on other hosts.
const HUNG_AFTER: SignedDuration = SignedDuration::from_mins(5);
/// Managed scaling removes a host that has been empty for 15 minutes, which could then not be judged or taken back.
const BEFORE_ECS_REMOVES_A_HOST: SignedDuration = SignedDuration::from_mins(10);
/// So many failed tasks are enough at any age.
const FAILURES_TO_FAIL: usize = 3;
/// The most hosts of a group that a run reads for this.
const MOST_READ: usize = 10;

/// `None` while it is too early to tell.
type Shown = Option<Result<Proof, Failure>>;

pub(super) fn shows(scene: &Scene<'_>, group: &GroupView<'_>, host: &Host<'_>) -> Shown {
    if let Some(time) = group.memory.health.disconnected_for(host.id(), scene.now) {
        (time >= BRIEF_DISCONNECTION).then_some(Err(Failure::Sick))
    } else if host.is_unread() {
        None
    } else if !runs_its_daemons(scene, host) {
        (host.age(scene.now) >= time_for_daemons(scene, group, host))
            .then_some(Err(Failure::NoDaemons))
    } else {
        by_its_tasks(scene, group, host)
    }
}

fn time_for_daemons(scene: &Scene<'_>, group: &GroupView<'_>, host: &Host<'_>) -> SignedDuration {
    let mut own = host.work.iter().filter(|it| !it.role.is_work());
    let runs_nothing =
        group.is_managed() && scene.given_to(host).all(|it| is_slow(scene, host, it));
    if runs_nothing && own.any(|it| is_slow(scene, host, it.task)) {
        return BEFORE_ECS_REMOVES_A_HOST;
    }
    // A task that came first may have the daemon's room, and must not be stopped for that.
    let mut sizes = missing_daemons(scene, host).filter_map(|it| Some(it.shape()?.size));
    let is_full = sizes.any(|size| !host.registration().remaining.covers(size));
    let may_yet = host.work.iter().any(|it| it.task.starting && (is_full || !it.role.is_work()));
    // After failed starts on other hosts, ECS may pause before it tries this one.
    let is_untried = host.ecs.failed_tasks.as_ref().is_none_or(Vec::is_empty);
    if may_yet || is_untried { UNTRIED_FOR } else { SETTLED_AFTER }
}

fn by_its_tasks(scene: &Scene<'_>, group: &GroupView<'_>, host: &Host<'_>) -> Shown {
    let (now, age) = (scene.now, host.age(scene.now));
    let time_since = |at: Option<_>| at.map(|at| now.duration_since(at));
    let (starting, running): (Vec<_>, Vec<_>) = scene.given_to(host).partition(|it| it.starting);
    let may_lose_the_old_host =
        group.is_managed() && scene.old_and_retiring(group).any(|it| !scene.fleet.is_busy(it));
    let patience = if may_lose_the_old_host { BEFORE_ECS_REMOVES_A_HOST } else { UNTRIED_FOR };
    let (hung, starting): (Vec<_>, Vec<_>) =
        starting.into_iter().partition(|it| time_since(it.created_at) >= Some(patience));
    let is_to_blame = |it: &Task| blames_for_pending(scene, host, it);
    let jobs = hung.iter().copied().filter(|it| it.service.is_none() && is_to_blame(it).is_none());
    let (hang_anywhere, hang_here): (Vec<_>, Vec<_>) =
        jobs.partition(|it| hangs_on_an_old_host(scene, it));
    let hung = Vec::from_iter(hung.into_iter().filter_map(is_to_blame));
    if running.iter().any(|it| time_since(it.started_at) >= Some(STAYS_RUNNING_FOR)) {
        return Some(Ok(Proof::Task));
    } else if hung.contains(&true) {
        return Some(Err(Failure::NoTasks));
    } else if hung_revision(scene, host, LONGEST_START).is_some() {
        return Some(Err(Failure::RevisionHangs));
    }
    let stopped = host.ecs.failed_tasks.as_ref()?.iter();
    let stopped = stopped.filter(|it| it.only_pending_for.is_none_or(|it| it >= HUNG_AFTER));
    let has_lost_a_job =
        !hang_here.is_empty() || stopped.clone().any(|it| is_a_lost_job(scene, it));
    let stopped = Vec::from_iter(
        stopped.filter_map(|it| blames(scene, host, &it.definition_arn, it.only_pending_for)),
    );
    let failures = stopped.iter().filter(|is_to_blame| **is_to_blame).count();
    if failures > 0 {
        let has_had_its_time = age >= SETTLED_AFTER || failures >= FAILURES_TO_FAIL;
        // A task that keeps dying may happen to be running at each look.
        let has_failed = (has_had_its_time && running.is_empty()) || age >= LONGEST_START;
        has_failed.then_some(Err(Failure::NoTasks))
    } else if age < UNTRIED_FOR
        || !starting.is_empty()
        || !hung.is_empty()
        || !hang_anywhere.is_empty()
    {
        None
    } else if has_lost_a_job {
        running.is_empty().then_some(Err(Failure::NoTasks))
    } else if needs_a_task(group) && age < LONGEST_START && has_only_jobs(scene, group) {
        // Once tasks have failed the daemons prove nothing, and a group's jobs may all be brief.
        (!running.is_empty()).then_some(Ok(Proof::Task))
    } else {
        stopped.is_empty().then_some(Ok(Proof::Daemons))
    }
}

/// Whether it has been starting there for much longer than on other hosts.
fn is_slow(scene: &Scene<'_>, host: &Host<'_>, task: &Task) -> bool {
    task.starting && blames_for_pending(scene, host, task) == Some(true)
}

fn blames_for_pending(scene: &Scene<'_>, host: &Host<'_>, task: &Task) -> Option<bool> {
    blames(scene, host, &task.definition_arn, Some(scene.now.duration_since(task.created_at?)))
}

/// Whether a task is slow there, or may be for the host's fault.
pub(super) fn may_hang_tasks(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    scene.given_to(host).any(|task| is_slow(scene, host, task))
        || hung_revision(scene, host, HUNG_AFTER).is_some()
}

/// A service's task that has been starting there for this `time`, of a revision that a deployment has put only
/// on new hosts. Either may be at fault, and only an old host can tell which.
fn hung_revision<'h>(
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

/// ECS tries a service's task on other hosts, but a job that is brief may seldom be seen to run.
fn is_a_lost_job(scene: &Scene<'_>, task: &FailedTask) -> bool {
    let mut of_services = scene.fleet.workloads.iter().map(|it| family(&it.version.definition_arn));
    task.only_pending_for.is_none() && of_services.all(|it| it != family(&task.definition_arn))
}

/// The cause may then be something else, such as a registry that is down. That proves nothing either way.
fn hangs_on_an_old_host(scene: &Scene<'_>, task: &Task) -> bool {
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

fn needs_a_task(group: &GroupView<'_>) -> bool {
    group
        .memory
        .replacement
        .as_ref()
        .is_some_and(|it| it.runs_no_task || !it.failed_elsewhere.is_empty())
}

fn has_only_jobs(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    scene.memory.recent_jobs.iter().any(|job| job.group == group.name())
        && scene.members(group, |_| true).all(|it| !scene.fleet.is_busy(it))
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
                && blames(scene, host, &task.definition_arn, Some(time)) != Some(true)
        })
    };
    scene.given_to(host).any(|task| task.created_at <= given_up_at)
        && scene.given_to(host).all(is_in_time)
}

/// Whether the host is to blame for a task that failed on it, or was pending for so long. It is not if
/// its family is about as slow on other hosts. `None` if none runs elsewhere, which says nothing.
fn blames(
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

/// Whether a new host is ready for its first tasks.
pub(crate) fn is_ready(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    host.is_sound() && !scene.has_failed(host) && runs_its_daemons(scene, host)
}

fn runs_its_daemons(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    missing_daemons(scene, host).next().is_none()
}

/// A daemon that runs on no host at all says nothing of this one.
fn missing_daemons<'a>(
    scene: &Scene<'a>,
    host: &Host<'_>,
) -> impl Iterator<Item = &'a Workload<'a>> {
    let daemons = scene.fleet.daemons().filter(|it| it.service.running > 0);
    daemons.filter(|it| scene.site(host).allows(it) == Allowed::Yes).filter(|daemon| {
        let mut running = host.work.iter().filter(|work| !work.task.starting);
        running.all(|work| work.task.service.as_deref() != Some(daemon.name()))
    })
}

/// The new hosts that would settle it, the busiest first.
pub(crate) fn to_read<'a>(scene: &Scene<'a>) -> Vec<&'a Host<'a>> {
    let has_due_hosts = |group: &GroupView<'a>| {
        scene.members(group, State::serves).any(|it| scene.due(it).is_some())
    };
    let is_open = |group: &&GroupView<'a>| {
        group
            .memory
            .replacement
            .as_ref()
            .map_or_else(|| has_due_hosts(group), |it| it.proof != Some(Proof::Task))
    };
    let of_group = |group: &GroupView<'a>| {
        let mut hosts = Vec::from_iter(scene.new_hosts(group));
        hosts.sort_by_key(|host| std::cmp::Reverse(host.registration().task_count));
        hosts.into_iter().take(MOST_READ)
    };
    scene.groups.iter().filter(is_open).flat_map(of_group).collect()
}

/// Whether it matters now if tasks have failed on this witness.
pub(crate) fn lacks_failures(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    host.ecs.failed_tasks.is_none()
        && scene.group_of(host).is_some_and(|group| shows(scene, group, host).is_none())
}
