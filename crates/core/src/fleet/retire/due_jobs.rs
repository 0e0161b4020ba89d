//! Moved tasks can take a job's slot, whatever the plan says, as ECS breaks ties by chance. The slot is back
//! some minutes later, but a RunTask that comes meanwhile is lost. So no such move begins when a job is due.

use super::idle_slot;
use super::jobs::{has_room, why_not};
use super::remainder::Remainder;
use crate::fleet::demand::headroom::{keeps_any, unqueued_jobs};
use crate::fleet::memory::{MINUTES_AHEAD, RecentJob};
use crate::fleet::observed::Host;
use crate::fleet::reasons::Stay;
use crate::fleet::scene::Scene;
use crate::model::{Resources, Shape};

/// An idle host that drains with a round is back by then.
const MINUTES_OF_A_DRAIN: i64 = 2;

/// Why the host's tasks may not move now, beside those of the `round`.
pub(super) fn holds<'a>(round: &Remainder<'_, 'a>, host: &'a Host<'a>) -> Option<Stay> {
    let (scene, going) = (round.scene, [&round.going[..], &[host]].concat());
    let jobs = unqueued_jobs(scene).filter(|(group, _)| keeps_any(scene, &[group.index]));
    let drained = idle_slot::to_drain(scene, &going);
    let (closed, mut at_risk): (Vec<_>, Vec<_>) =
        jobs.map(|(_, job)| job).partition(|it| needs_one_of(scene, &drained, it));
    at_risk.retain(|it| may_lose(scene, &going, it));
    at_risk.extend(&closed);
    let job =
        due(scene, &at_risk).or_else(|| drained.iter().find_map(|it| awaited(scene, it, &closed)));
    job.map(|job| Stay::JobIsDue(job.family().into()))
}

/// One of the `jobs` that is due. If one always is, to wait would help none, so only a near one counts.
fn due<'a>(scene: &Scene<'_>, jobs: &[&'a RecentJob]) -> Option<&'a RecentJob> {
    let due_in =
        |minutes, ahead| jobs.iter().copied().find(|it| it.is_due(scene.now, minutes, ahead));
    let has_a_break = |&ahead: &i64| (0..60).any(|minutes| due_in(minutes, ahead).is_none());
    due_in(0, [MINUTES_AHEAD, MINUTES_OF_A_DRAIN].into_iter().find(has_a_break)?)
}

/// One of the `jobs` that may come for this `idle` host at any minute. That is least likely while it runs.
/// Several may never run together, so any one's run will do.
fn awaited<'a>(
    scene: &Scene<'_>,
    idle: &Host<'_>,
    jobs: &[&'a RecentJob],
) -> Option<&'a RecentJob> {
    let mut its = jobs
        .iter()
        .copied()
        .filter(|it| it.may_come_any_minute(scene.now) && has_room(scene, idle, it));
    its.clone()
        .next()
        .filter(|_| !its.any(|job| scene.fleet.hosts.iter().any(|it| job.runs_on(it))))
}

/// Whether some of these idle hosts have room for the job, and no host with work has.
fn needs_one_of(scene: &Scene<'_>, idle: &[&Host<'_>], job: &RecentJob) -> bool {
    idle.iter().any(|it| has_room(scene, it, job))
        && !scene.open_hosts().any(|it| scene.fleet.has_work(it) && has_room(scene, it, job))
}

/// Whether the tasks of the `going` hosts could take each slot that the others have for the job.
fn may_lose(scene: &Scene<'_>, going: &[&Host<'_>], job: &RecentJob) -> bool {
    let shape = job.shape();
    let moved = going.iter().flat_map(|it| it.replicas()).map(|it| &scene.fleet.workloads[it]);
    // Those that binpack go to the fullest hosts.
    let moved = moved.filter(|it| !it.service.placement.binpacks);
    let moved = Vec::from_iter(moved.filter_map(|it| Some((it, most_slots(it.shape()?, &shape)))));
    let most = moved.iter().map(|(_, slots)| slots).sum::<u64>();
    let staying = scene.open_hosts().filter(|it| going.iter().all(|other| other.index != it.index));
    let (mut sites, mut free) = (Vec::new(), 0);
    for site in staying.map(|it| scene.site(it)).filter(|it| why_not(scene, it, job).is_none()) {
        free += if site.is_set_aside { 0 } else { u64::from(site.room.slots(&shape)) };
        if free > most {
            return false;
        }
        sites.push(site);
    }
    let may_land = moved.iter().filter(|(it, _)| sites.iter().any(|site| site.suits(it)));
    may_land.map(|(_, slots)| slots).sum::<u64>() >= free.max(1)
}

/// The most slots that one task can take from a host.
fn most_slots(task: &Shape, slot: &Shape) -> u64 {
    let Resources { cpu, memory_mib, gpus } =
        task.size.zip(slot.size, |task, slot| if slot == 0 { 0 } else { task.div_ceil(slot) });
    cpu.max(memory_mib).max(gpus).max(1).into()
}
