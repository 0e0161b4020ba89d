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

use super::blame::{
    HUNG_AFTER, blames, blames_for_pending, hangs_on_an_old_host, hung_revision, is_slow,
};
use super::refusals::UNTRIED_FOR;
use crate::fleet::memory::{BRIEF_DISCONNECTION, LONGEST_START, Proof};
use crate::fleet::observed::{Host, State, Workload};
use crate::fleet::placement::Allowed;
use crate::fleet::reasons::Failure;
use crate::fleet::scene::{GroupView, Scene};
use crate::model::{FailedTask, Task, family};

const STAYS_RUNNING_FOR: SignedDuration = SignedDuration::from_mins(5);
/// A task may fail once on a host that is still setting itself up.
const SETTLED_AFTER: SignedDuration = SignedDuration::from_mins(10);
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

/// ECS tries a service's task on other hosts, but a job that is brief may seldom be seen to run.
fn is_a_lost_job(scene: &Scene<'_>, task: &FailedTask) -> bool {
    let mut of_services = scene.fleet.workloads.iter().map(|it| family(&it.version.definition_arn));
    task.only_pending_for.is_none() && of_services.all(|it| it != family(&task.definition_arn))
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
