//! Moved tasks can take a job's slot, whatever the plan says, as ECS breaks ties by chance. The slot is back
//! some minutes later, but a RunTask that comes meanwhile is lost. So no such move begins when a job is due.

use super::idle_slot;
use super::jobs::why_not;
use super::remainder::Remainder;
use crate::fleet::demand::headroom::{keeps_any, unqueued_jobs};
use crate::fleet::memory::RecentJob;
use crate::fleet::observed::Host;
use crate::fleet::reasons::Stay;
use crate::fleet::scene::Scene;
use crate::model::{Resources, Room, Shape};

/// Why the host's tasks may not move now, beside those of the `round`.
pub(super) fn holds<'a>(round: &Remainder<'_, 'a>, host: &'a Host<'a>) -> Option<Stay> {
    let (scene, going) = (round.scene, [&round.going[..], &[host]].concat());
    let jobs = unqueued_jobs(scene).filter(|(group, _)| keeps_any(scene, &[group.index]));
    let (jobs, drained) =
        (Vec::from_iter(jobs.map(|(_, job)| job)), idle_slot::to_drain(scene, &going));
    let (closed, mut at_risk): (Vec<_>, Vec<_>) =
        jobs.iter().copied().partition(|it| needs_one_of(scene, &drained, it));
    at_risk.retain(|it| may_lose(scene, &going, it));
    at_risk.extend(&closed);
    let due_in = |minutes| at_risk.iter().find(|it| it.is_due(scene.now, minutes));
    // If one is always due, to wait would help none.
    let due = due_in(0).filter(|_| (1..60).any(|minutes| due_in(minutes).is_none()));
    // Such a job is least likely to come while it runs. Several may never run together, so one will do.
    let is_erratic = |job: &&RecentJob| job.may_come_any_minute(scene.now);
    let one_runs =
        || jobs.iter().copied().filter(is_erratic).any(|it| fills_much_of_a_host(scene, it));
    let erratic = closed.iter().copied().find(is_erratic).filter(|_| !one_runs());
    due.copied().or(erratic).map(|job| Stay::JobIsDue(job.family().into()))
}

/// Whether it is running, as a task that would need an idle host.
fn fills_much_of_a_host(scene: &Scene<'_>, job: &RecentJob) -> bool {
    scene.fleet.hosts.iter().any(|host| {
        let when_idle = Room { free: host.registration().registered, ..Room::default() };
        host.jobs().any(|it| it.task.family() == job.family() && it.task.shape.size == job.size)
            && idle_slot::is_large(&when_idle, &job.shape())
    })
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
