//! Moved tasks can take a job's slot, whatever the plan says, as ECS breaks ties by chance. The slot is back
//! some minutes later, but a RunTask that comes meanwhile is lost. So no such move begins when a job is due.

use super::jobs::why_not;
use super::remainder::Remainder;
use crate::fleet::demand::headroom::keeps_any;
use crate::fleet::demand::overrun::is_due;
use crate::fleet::memory::RecentJob;
use crate::fleet::observed::Host;
use crate::fleet::reasons::Stay;
use crate::fleet::scene::Scene;
use crate::model::{Resources, Shape};

/// Why the host's tasks may not move now, beside those of the `round`.
pub(super) fn holds<'a>(round: &Remainder<'_, 'a>, host: &'a Host<'a>) -> Option<Stay> {
    let (scene, going) = (round.scene, [&round.going[..], &[host]].concat());
    let jobs = scene.recent_jobs().filter(|(group, job)| {
        !job.is_suspected
            && !group.queues(job.provider.as_deref())
            && keeps_any(scene, &[group.index])
    });
    let at_risk = Vec::from_iter(jobs.map(|(_, job)| job).filter(|it| may_lose(scene, &going, it)));
    let due_in = |minutes: i64| {
        at_risk.iter().find(|it| is_due(scene.now.duration_since(it.began_at).as_mins() + minutes))
    };
    // If one is always due, to wait would help none.
    let job = due_in(0).filter(|_| (1..60).any(|minutes| due_in(minutes).is_none()))?;
    Some(Stay::JobIsDue(job.family().into()))
}

/// Whether the tasks of the `going` hosts could take each slot that the others have for the job.
fn may_lose(scene: &Scene<'_>, going: &[&Host<'_>], job: &RecentJob) -> bool {
    let shape = job.shape();
    let staying = scene.open_hosts().filter(|it| going.iter().all(|other| other.index != it.index));
    let sites = staying.map(|it| scene.site(it));
    let sites = Vec::from_iter(sites.filter(|it| why_not(scene, it, job).is_none()));
    let moved = going.iter().flat_map(|it| it.replicas()).map(|it| &scene.fleet.workloads[it]);
    let moved = moved.filter(|it| sites.iter().any(|site| site.suits(it)));
    let taken = moved.filter_map(|it| it.shape()).map(|it| most_slots(it, &shape)).sum::<u64>();
    let open = sites.iter().filter(|it| !it.is_set_aside);
    taken >= open.map(|it| u64::from(it.room.slots(&shape))).sum::<u64>().max(1)
}

/// The most slots that one task can take from a host.
fn most_slots(task: &Shape, slot: &Shape) -> u64 {
    let Resources { cpu, memory_mib, gpus } =
        task.size.zip(slot.size, |task, slot| if slot == 0 { 0 } else { task.div_ceil(slot) });
    cpu.max(memory_mib).max(gpus).max(1).into()
}
