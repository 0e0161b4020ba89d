//! Moved tasks can take a job's slot, whatever the plan says, as ECS breaks ties by chance. The slot is back
//! some minutes later, but a RunTask that comes meanwhile is lost. So no such move begins when a job is due.

use jiff::{SignedDuration, Timestamp};

use super::jobs::why_not;
use super::remainder::Remainder;
use crate::fleet::demand::headroom::{keeps_any, unqueued_jobs};
use crate::fleet::demand::overrun::{MINUTES_AHEAD, MINUTES_LATE};
use crate::fleet::memory::RecentJob;
use crate::fleet::observed::Host;
use crate::fleet::reasons::Stay;
use crate::fleet::scene::Scene;
use crate::model::{Resources, Shape};

/// A job that comes more often may have no schedule.
const SELDOM: SignedDuration = SignedDuration::from_mins(28);
/// Such a job, or a half-hourly one, has come again by then.
const NEXT_RUN_WITHIN: SignedDuration = SignedDuration::from_mins(33);

/// Why the host's tasks may not move now, beside those of the `round`.
pub(super) fn holds<'a>(round: &Remainder<'_, 'a>, host: &'a Host<'a>) -> Option<Stay> {
    let (scene, going) = (round.scene, [&round.going[..], &[host]].concat());
    let at_risk = Vec::from_iter(with_a_slot(scene).filter(|it| may_lose(scene, &going, it)));
    let due_in = |minutes| at_risk.iter().find(|it| is_due(scene, it, minutes));
    // If one is always due, to wait would help none.
    let job = due_in(0).filter(|_| (1..60).any(|minutes| due_in(minutes).is_none()))?;
    Some(Stay::JobIsDue(job.family().into()))
}

/// Whether a job that needs this idle host is due, or is not known to come seldom.
pub(super) fn may_come_any_minute(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    let may_come = |job: &&RecentJob| {
        let is_recent = scene.now.duration_since(job.began_at) < NEXT_RUN_WITHIN;
        (is_recent && job.interval().is_none_or(|it| it < SELDOM)) || is_due(scene, job, 0)
    };
    with_a_slot(scene).filter(may_come).any(|job| {
        let has_room = |host: &Host<'_>| why_not(scene, scene.site(host), job).is_none();
        has_room(host) && !scene.open_hosts().any(|it| scene.fleet.has_work(it) && has_room(it))
    })
}

fn with_a_slot<'a>(scene: &Scene<'a>) -> impl Iterator<Item = &'a RecentJob> {
    unqueued_jobs(scene).filter(|(group, _)| keeps_any(scene, &[group.index])).map(|(_, job)| job)
}

/// Whether it is due so many `minutes` from now: by its last interval, or by the minutes of the hour of its last two runs.
fn is_due(scene: &Scene<'_>, job: &RecentJob, minutes: i64) -> bool {
    let comes_again = |at: Timestamp, period: i64| {
        let ago = scene.now.duration_since(at).as_mins();
        // Later runs are taken to come on time, unless it has missed one.
        let may_be_late = (minutes == 0 && ago >= period) || ago > period + MINUTES_LATE;
        let minute = (ago + minutes) % period;
        minute >= period - MINUTES_AHEAD.min(period / 2) || (may_be_late && minute <= MINUTES_LATE)
    };
    // An interval says nothing once two of its runs have failed to come.
    let interval = job.interval().filter(|&it| scene.now.duration_since(job.began_at) / 3 < it);
    let interval = interval.map(|it| (it.as_secs() + 30) / 60).filter(|&it| it > MINUTES_LATE);
    interval.is_some_and(|it| comes_again(job.began_at, it))
        || [Some(job.began_at), job.previous_at].into_iter().flatten().any(|at| comes_again(at, 60))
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
