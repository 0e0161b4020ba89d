//! Whether what a group launches is sound. Until one new host has shown that, no old host ends.
//!
//! | A new host | Then |
//! |---|---|
//! | Runs its daemons, and another task has run on it for five minutes | It is proven for good |
//! | Runs a job at 30 to 45 minutes and has failed none, in a group with no service task, once tasks have failed on another | The same |
//! | Runs its daemons, and after 30 minutes no task has failed or is starting on it | It is proven until a new host fails; but not once tasks have failed on one |
//! | Is not launched, doesn't join, is sick, lacks a daemon, or keeps no task running that runs elsewhere | It has failed |
//! | Runs no task after 30 minutes, and a job has failed to start on it | It has failed |

use jiff::{SignedDuration, Timestamp};

use super::refusals::UNTRIED_FOR;
use crate::fleet::memory::{
    BRIEF_DISCONNECTION, BackOff, GroupMemory, LONGEST_START, Proof, Replacement,
};
use crate::fleet::observed::{Host, State, Workload};
use crate::fleet::placement::Allowed;
use crate::fleet::reasons::{Due, Failure};
use crate::fleet::scene::{GroupView, Scene};
use crate::model::{Task, TemplateVersion, family};

const STAYS_RUNNING_FOR: SignedDuration = SignedDuration::from_mins(5);
/// A task may fail once on a host that is still setting itself up.
const SETTLED_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// A deployment or a scale-in may stop any task that is starting. It had hung if it took this much
/// longer than on other hosts.
const HUNG_AFTER: SignedDuration = SignedDuration::from_mins(5);
/// Managed scaling removes a host that has been empty for 15 minutes, and it could then not be taken back.
const BEFORE_ECS_REMOVES_A_HOST: SignedDuration = SignedDuration::from_mins(10);
/// So many failed tasks are enough at any age.
const FAILURES_TO_FAIL: usize = 3;
const BACK_OFF: (SignedDuration, SignedDuration) =
    (SignedDuration::from_hours(1), SignedDuration::from_hours(24));
/// The most hosts of a group that a run reads for this.
const MOST_READ: usize = 10;

/// What is remembered of the group's replacements, brought up to date.
pub(crate) fn judge(scene: &Scene<'_>, group: &GroupView<'_>) -> Option<Replacement> {
    let known = group.memory.replacement.as_ref();
    let due = Vec::from_iter(scene.members(group, |_| true).filter(|it| scene.due(it).is_some()));
    let mut memory = known.cloned().unwrap_or_default();
    memory.failed_hosts.retain(|id| group.members.contains_key(id));
    // Hosts may be outdated unseen, and what was learned of the version must outlast that.
    let is_blind = known.is_some() && scene.is_blind_to_outdated(group);
    let is_abandoned = memory.launched.is_some() && memory.proof.is_none();
    if due.is_empty() && memory.failed_hosts.is_empty() && !is_blind {
        return None;
    }
    if !is_blind {
        let since = |key: String| (key.clone(), *memory.due_since.get(&key).unwrap_or(&scene.now));
        let timed = due.iter().filter(|host| scene.due(host) != Some(Due::Old));
        memory.due_since = timed.map(|host| since(origin(group, host))).collect();
    }
    let template = &group.memory.template.launches_from;
    let image = scene.fleet.version(group).and_then(TemplateVersion::image_id).map(Into::into);
    if *template != memory.launches.0 || (image.is_some() && image != memory.launches.1) {
        // Hosts of a version that was given up before its proof may be why it was.
        let abandoned = due
            .iter()
            .filter(|it| is_abandoned && memory.is_after_launch(it.registration().registered_at));
        let abandoned = Vec::from_iter(abandoned.copied());
        let Replacement { failed_hosts, failed_at, due_since, .. } = memory;
        let launches = (template.clone(), image);
        memory =
            Replacement { launches, failed_hosts, failed_at, due_since, ..Replacement::default() };
        fail(&mut memory, abandoned, scene.now);
    }
    // The count tells a replacement from an old host that has registered again.
    let outdated = outdated_hosts(scene, group);
    memory.is_stopped |= memory.launched.is_some_and(|(_, before)| outdated.len() > before)
        && outdated.iter().any(|host| memory.is_after_launch(host.registration().registered_at));
    if memory.proof != Some(Proof::Task) {
        let so_far = GroupMemory { replacement: Some(memory.clone()), ..group.memory.clone() };
        judge_new_hosts(scene, &GroupView { memory: &so_far, ..group.clone() }, &mut memory);
    }
    Some(memory)
}

pub(crate) fn outdated_hosts<'a>(scene: &Scene<'a>, group: &GroupView<'_>) -> Vec<&'a Host<'a>> {
    scene
        .members(group, |_| true)
        .filter(|it| matches!(scene.due(it), Some(Due::Outdated(_))))
        .collect()
}

fn fail<'a>(
    memory: &mut Replacement,
    hosts: impl IntoIterator<Item = &'a Host<'a>>,
    now: Timestamp,
) {
    for host in hosts {
        if memory.failed_hosts.insert(host.id().to_owned()) {
            memory.failed_at = Some(now);
        }
    }
}

fn judge_new_hosts<'a>(scene: &Scene<'a>, group: &GroupView<'_>, memory: &mut Replacement) {
    let answers = scene.new_hosts(group).filter_map(|it| Some((it, shows(scene, group, it)?)));
    let mut answers = Vec::from_iter(answers);
    if memory.runs_no_task || answers.iter().any(|(_, it)| *it == Err(Failure::NoTasks)) {
        // The daemons then prove nothing. A try whose tasks all landed elsewhere is over, and its old
        // host must come back.
        let is_over = scene.old_and_retiring(group).any(|it| !scene.fleet.is_busy(it));
        for (host, answer) in &mut answers {
            if *answer == Ok(Proof::Daemons) && is_over && scene.given_to(host).next().is_none() {
                *answer = Err(Failure::NoTasks);
            }
        }
        answers.retain(|(_, answer)| *answer != Ok(Proof::Daemons));
    }
    let proof = answers.iter().filter_map(|(_, answer)| answer.ok()).max();
    let is_ours = |id: &&String| {
        group.memory.health.awaited.get(*id).is_some_and(|it| memory.is_after_launch(it.since))
    };
    let was_refused =
        group.launches_fail(scene.now) && memory.is_after_launch(group.launches.latest_at);
    let never_came = (group.overdue.iter().any(is_ours).then_some(Failure::NeverJoined))
        .or(was_refused.then_some(Failure::NoLaunch))
        .filter(|_| proof.or(memory.proof).is_none());
    let failed = answers.iter().filter_map(|&(host, answer)| Some((host, answer.err()?)));
    match failed.clone().map(|(_, why)| why).next().or(never_came) {
        Some(why) if proof != Some(Proof::Task) => {
            let is_news =
                never_came.is_some() || failed.clone().any(|(it, _)| !group.has_failed(it));
            memory.proof = None;
            memory.runs_no_task |= why == Failure::NoTasks;
            fail(memory, failed.map(|(host, _)| host), scene.now);
            if is_news && memory.may_launch(scene.now) {
                let last = memory.failure.map(|(_, back_off)| back_off);
                memory.failure = Some((why, BackOff::after(last, BACK_OFF, scene.now)));
            }
        }
        _ if proof.is_some() => {
            memory.failed_hosts.retain(|id| scene.new_hosts(group).all(|host| host.id() != id));
            (memory.proof, memory.failure, memory.runs_no_task) = (proof, None, false);
        }
        _ => {}
    }
}

/// What one new host shows. `None` while it is too early to tell.
fn shows(
    scene: &Scene<'_>,
    group: &GroupView<'_>,
    host: &Host<'_>,
) -> Option<Result<Proof, Failure>> {
    let (now, age) = (scene.now, host.age(scene.now));
    if let Some(time) = group.memory.health.disconnected_for(host.id(), now) {
        return (time >= BRIEF_DISCONNECTION).then_some(Err(Failure::Sick));
    } else if host.is_unread() {
        return None;
    } else if !runs_its_daemons(scene, host) {
        // A task that came first may have the daemon's room, and must not be stopped for that.
        let mut sizes = missing_daemons(scene, host).filter_map(|it| Some(it.shape()?.size));
        let is_full = sizes.any(|size| !host.registration().remaining.covers(size));
        let may_yet =
            host.work.iter().any(|it| it.task.starting && (is_full || !it.role.is_work()));
        // After failed starts on other hosts, ECS may pause before it tries this one.
        let is_untried = host.ecs.failed_tasks.as_ref().is_none_or(Vec::is_empty);
        let time = if may_yet || is_untried { UNTRIED_FOR } else { SETTLED_AFTER };
        return (age >= time).then_some(Err(Failure::NoDaemons));
    }
    let has_lasted =
        |since: Option<_>, time| since.is_some_and(|at| now.duration_since(at) >= time);
    let (starting, running): (Vec<_>, Vec<_>) = scene.given_to(host).partition(|it| it.starting);
    let pending_for = |task: &Task| task.created_at.map(|at| now.duration_since(at));
    let may_lose_the_old_host =
        group.is_managed() && scene.old_and_retiring(group).any(|it| !scene.fleet.is_busy(it));
    let patience = if may_lose_the_old_host { BEFORE_ECS_REMOVES_A_HOST } else { UNTRIED_FOR };
    let (hung, starting): (Vec<_>, Vec<_>) =
        starting.into_iter().partition(|it| has_lasted(it.created_at, patience));
    let hung = Vec::from_iter(
        hung.iter().filter_map(|it| blames(scene, host, &it.definition_arn, pending_for(it))),
    );
    if running.iter().any(|it| has_lasted(it.started_at, STAYS_RUNNING_FOR)) {
        return Some(Ok(Proof::Task));
    } else if hung.contains(&true) {
        return Some(Err(Failure::NoTasks));
    }
    let stopped = host.ecs.failed_tasks.as_ref()?.iter();
    let stopped = stopped.filter(|it| it.only_pending_for.is_none_or(|it| it >= HUNG_AFTER));
    // ECS tries a service's task on other hosts, but a job that is brief may seldom be seen to run.
    let is_a_job = |definition| {
        scene
            .fleet
            .workloads
            .iter()
            .all(|it| family(&it.version.definition_arn) != family(definition))
    };
    let has_lost_a_job =
        stopped.clone().any(|it| it.only_pending_for.is_none() && is_a_job(&it.definition_arn));
    let stopped = Vec::from_iter(
        stopped.filter_map(|it| blames(scene, host, &it.definition_arn, it.only_pending_for)),
    );
    let failures = stopped.iter().filter(|is_to_blame| **is_to_blame).count();
    if failures > 0 {
        let has_had_its_time = age >= SETTLED_AFTER || failures >= FAILURES_TO_FAIL;
        // A task that keeps dying may happen to be running at each look.
        let has_failed = (has_had_its_time && running.is_empty()) || age >= LONGEST_START;
        return has_failed.then_some(Err(Failure::NoTasks));
    }
    // Once tasks have failed the daemons prove nothing, and a group's jobs may all be brief.
    let ran_a_job = || scene.memory.recent_jobs.iter().any(|job| job.group == group.name());
    let has_only_jobs = || scene.members(group, |_| true).all(|it| !scene.fleet.is_busy(it));
    if age < UNTRIED_FOR || !starting.is_empty() || !hung.is_empty() {
        None
    } else if has_lost_a_job {
        running.is_empty().then_some(Err(Failure::NoTasks))
    } else if group.runs_no_task() && age < LONGEST_START && ran_a_job() && has_only_jobs() {
        (!running.is_empty()).then_some(Ok(Proof::Task))
    } else {
        stopped.is_empty().then_some(Ok(Proof::Daemons))
    }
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
        let is_hung = |it: &Task| {
            it.starting
                && it.definition_arn == task.definition_arn
                && it.created_at.is_some_and(|at| scene.now.duration_since(at) >= HUNG_AFTER)
        };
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
    let mut starts = alike.filter_map(|(other, task)| match task.starting {
        // On another new host it may hang for the same reason, and after so long for one of its own.
        true if is_new(other) => None,
        true => Some(scene.now.duration_since(task.created_at?)).filter(|&it| it < LONGEST_START),
        false => Some(task.started_at?.duration_since(task.created_at?)),
    });
    Some(pending_for.is_none_or(|here| starts.all(|there| here - there >= HUNG_AFTER)))
}

pub(crate) fn runs_its_daemons(scene: &Scene<'_>, host: &Host<'_>) -> bool {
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
pub(crate) fn witnesses<'a>(scene: &Scene<'a>) -> Vec<&'a Host<'a>> {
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

/// What a member was launched from.
pub(crate) fn origin(group: &GroupView<'_>, host: &Host<'_>) -> String {
    let (member, image) = (&group.members[host.id()], host.labels().image().unwrap_or_default());
    format!("{} {} {image}", member.template_version, member.instance_type)
}
