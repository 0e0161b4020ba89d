//! Moved tasks can take a job's slot, whatever the plan says, as ECS breaks ties by chance. The slot is back
//! some minutes later, but a RunTask that comes meanwhile is lost. So no such move begins when a job is due.

use super::idle_slot;
use super::jobs::why_not;
use super::remainder::Remainder;
use crate::fleet::demand::headroom::{keeps_any, own_slot_for, unqueued_jobs};
use crate::fleet::memory::RecentJob;
use crate::fleet::observed::Host;
use crate::fleet::reasons::Stay;
use crate::fleet::scene::Scene;
use crate::model::{Resources, Shape};

/// Why the host's tasks may not move now, beside those of the `round`.
pub(super) fn holds<'a>(round: &Remainder<'_, 'a>, host: &'a Host<'a>) -> Option<Stay> {
    let (scene, going) = (round.scene, [&round.going[..], &[host]].concat());
    let jobs = unqueued_jobs(scene).filter(|(group, _)| keeps_any(scene, &[group.index]));
    let drained = idle_slot::to_drain(scene, &going);
    let (closed, mut at_risk): (Vec<_>, Vec<_>) =
        jobs.map(|(_, job)| job).partition(|it| needs_one_of(scene, &drained, it));
    at_risk.retain(|it| may_lose(scene, &going, it));
    at_risk.extend(&closed);
    let due_in = |minutes| at_risk.iter().find(|it| it.is_due(scene.now, minutes));
    // If one is always due, to wait would help none.
    let due = due_in(0).filter(|_| (1..60).any(|minutes| due_in(minutes).is_none()));
    // Its next run takes the idle host, and tasks can move while that lasts.
    let is_awaited =
        |it: &&&RecentJob| it.may_come_any_minute(scene.now) && own_slot_for(it).is_positive();
    due.or_else(|| closed.iter().find(is_awaited)).map(|job| Stay::JobIsDue(job.family().into()))
}

/// Whether some of these idle hosts have room for the job, and no host with work has.
fn needs_one_of(scene: &Scene<'_>, idle: &[&Host<'_>], job: &RecentJob) -> bool {
    let has_room = |host: &Host<'_>| why_not(scene, scene.site(host), job).is_none();
    idle.iter().any(|it| has_room(it))
        && !scene.open_hosts().any(|it| scene.fleet.has_work(it) && has_room(it))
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
