//! Whether what a group launches is sound. Until one new host has shown that, no old host ends.

use jiff::{SignedDuration, Timestamp};

use super::blame::{follow_hung_revision, may_hang_tasks};
use super::elsewhere;
use super::witness::shows;
use crate::fleet::memory::{BackOff, GroupMemory, Proof, Replacement};
use crate::fleet::observed::Host;
use crate::fleet::reasons::{Due, Failure};
use crate::fleet::scene::{GroupView, Scene};
use crate::model::TemplateVersion;

const BACK_OFF: (SignedDuration, SignedDuration) =
    (SignedDuration::from_hours(1), SignedDuration::from_hours(24));

/// What is remembered of the group's replacements, brought up to date.
pub(crate) fn judge(scene: &Scene<'_>, group: &GroupView<'_>) -> Option<Replacement> {
    let known = group.memory.replacement.as_ref();
    let due = Vec::from_iter(scene.members(group, |_| true).filter(|it| scene.due(it).is_some()));
    let mut memory = known.cloned().unwrap_or_default();
    memory.failed_hosts.retain(|id| group.members.contains_key(id));
    // One whose version was given up can still show that it is sound. It is then outdated like any other.
    for host in due.iter().filter(|it| group.has_failed(it)) {
        if shows(scene, group, host) == Some(Ok(Proof::Task)) {
            memory.failed_hosts.remove(host.id());
        }
    }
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
    follow_hung_revision(scene, group, memory);
    elsewhere::note_failures(scene, group, memory);
    let fails_elsewhere = !memory.failed_elsewhere.is_empty();
    let fails_here =
        memory.runs_no_task || answers.iter().any(|(_, it)| *it == Err(Failure::NoTasks));
    if fails_here || (fails_elsewhere && !elsewhere::is_on_trial(scene, group, memory)) {
        // The daemons then prove nothing. A try whose tasks all landed elsewhere is over, and its old
        // host must come back.
        let is_over = scene.old_and_retiring(group).any(|it| !scene.fleet.is_busy(it));
        for (host, answer) in &mut answers {
            if *answer == Ok(Proof::Daemons) && is_over && scene.given_to(host).next().is_none() {
                *answer = Err(if fails_here { Failure::NoTasks } else { Failure::Elsewhere });
            }
        }
        answers.retain(|(_, answer)| *answer != Ok(Proof::Daemons));
    }
    // Nor do they while a task may be hanging, here or in another group, as its verdict takes half an hour.
    if fails_elsewhere
        || memory.hung_revision.is_some()
        || scene.new_hosts(group).any(|it| may_hang_tasks(scene, it))
    {
        answers.retain(|(_, answer)| *answer != Ok(Proof::Daemons));
        memory.proof = None;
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

/// What a member was launched from.
pub(crate) fn origin(group: &GroupView<'_>, host: &Host<'_>) -> String {
    let (member, image) = (&group.members[host.id()], host.labels().image().unwrap_or_default());
    format!("{} {} {image}", member.template_version, member.instance_type)
}
