//! What keeps a host from being retired, however much room there is elsewhere.

use jiff::{SignedDuration, Timestamp};

use crate::fleet::Stay;
use crate::fleet::index::{Host, Role, Work, Workload};
use crate::fleet::placement::Allowed;
use crate::fleet::scene::Scene;
use crate::fleet::template::BootTasks;
use crate::fleet::waiting::on_trial_for;

/// A standalone task older than this is not expected to end soon.
const SHORT_JOB: SignedDuration = SignedDuration::from_hours(1);

/// A pin in the host itself. Its tasks need not have been read.
pub(in crate::fleet) fn of_host(scene: &Scene<'_>, host: &Host<'_>) -> Option<Stay> {
    let (registration, attributes) = (host.registration(), &host.registration().attributes);
    [
        (attributes.keep, Stay::Kept),
        (
            !scene.group_of(host).is_some_and(|group| group.in_service(host.id())),
            Stay::NotInService,
        ),
        (scene.is_protected(host), Stay::Protected),
        (!registration.connected, Stay::Disconnected),
        (attributes.rest_until.is_some_and(|until| scene.now < until), Stay::Resting),
        (attributes.crowded, Stay::Crowded),
    ]
    .into_iter()
    .find_map(|(applies, stay)| applies.then_some(stay))
}

/// The boot-time tasks of each group.
pub(super) fn boot_tasks<'a>(scene: &Scene<'a>) -> Vec<BootTasks<'a>> {
    scene.groups.iter().map(|group| scene.boot_tasks(group)).collect()
}

/// A pin in one of its tasks, or in one that it was launched for.
pub(super) fn of_tasks(
    scene: &Scene<'_>,
    host: &Host<'_>,
    boot_tasks: &[BootTasks<'_>],
) -> Option<Stay> {
    if host.is_unread() {
        Some(Stay::NotExamined)
    } else if scene.group_of(host).is_some_and(|g| boot_tasks[g.index].on(host).next().is_some()) {
        Some(Stay::Standalone)
    } else {
        let on_trial = || on_trial_for(scene, host).map(|service| Stay::OnTrial(service.into()));
        host.work.iter().find_map(|work| of_task(scene, host, work)).or_else(on_trial)
    }
}

pub(super) fn is_long_job(job: &Work<'_>, now: Timestamp) -> bool {
    job.task.created_at.is_none_or(|at| now.duration_since(at) >= SHORT_JOB)
}

/// Whether the host runs a task that ECS means to replace, for which the packing keeps no room.
pub(super) fn runs_a_deployment(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    let workloads = &scene.fleet.workloads;
    host.work
        .iter()
        .any(|work| matches!(work.role, Role::Replica(i) if is_deploying(&workloads[i])))
}

fn is_deploying(workload: &Workload<'_>) -> bool {
    workload.service.is_deploying() || workload.wanted < workload.service.desired
}

fn of_task(scene: &Scene<'_>, host: &Host<'_>, work: &Work<'_>) -> Option<Stay> {
    let workload = match work.role {
        // DRAINING leaves it running, and it will probably end by itself.
        Role::Standalone => return is_long_job(work, scene.now).then_some(Stay::Standalone),
        Role::Unknown => return Some(Stay::Standalone),
        Role::Daemon(_) => return None,
        Role::Replica(index) => &scene.fleet.workloads[index],
    };
    let stay = if work.task.protected {
        Stay::ProtectedTask
    } else if workload.definition().is_none() {
        return Some(Stay::NotExamined);
    } else if is_deploying(workload) {
        Stay::Deploying
    } else if scene.site(host).allows(workload) == Allowed::Perhaps {
        Stay::Constrained
    } else if !workload.service.can_move() {
        Stay::Immovable
    } else {
        return None;
    };
    Some(stay(workload.name().to_owned()))
}
