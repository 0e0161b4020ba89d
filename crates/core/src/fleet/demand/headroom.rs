//! The room that should be free now: the headroom, a slot for the largest job, and what is expected.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};

use super::patterns::Patterns;
use super::pool::Pool;
use super::shapes::shapes;
use super::{ahead, history, overrun, pool};
use crate::fleet::memory::{Level, RecentJob};
use crate::fleet::observed::{Host, State, Workload};
use crate::fleet::placement::{Headroom, Purpose};
use crate::fleet::scene::{GroupView, Scene};
use crate::model::Shape;
use crate::settings;

/// Managed scaling removes a host that stays empty for 15 minutes, so room that lacks later than this
/// after a rise may be what it has removed.
const NEW_FOR: SignedDuration = SignedDuration::from_mins(8);
/// A job that takes a whole host gives its slot back when it ends. Only a longer one gets a second
/// host, as its next run may overlap it.
const BRIEF_JOB: SignedDuration = SignedDuration::from_mins(15);
/// Time for that host to join.
const BEFORE_THE_NEXT_RUN: SignedDuration = SignedDuration::from_mins(7);
const URGENT_SLOT: (u32, Purpose) = (1, Purpose::TaskThatCannotWait);

/// Each counts on the same free room, so the largest is what is kept.
pub(crate) fn find(scene: &Scene<'_>, pools: &[Pool<'_>], patterns: &Patterns) -> Vec<Headroom> {
    let load = std::array::from_fn(|nth| pools.iter().map(|pool| pool.level.load[nth]).sum());
    let (whole_pools, pools) =
        (pools, Vec::from_iter(pools.iter().flat_map(|pool| by_tag(scene, pool))));
    let mut all = Vec::from_iter(pools.iter().flat_map(|pool| for_services(scene, pool)));
    let has_services = pools.iter().any(|pool| !pool.workloads.is_empty());
    if all.is_empty() && !(has_services && scene.settings.shape_is_auto()) {
        let groups = (0..scene.groups.len()).collect();
        let whole = Pool { groups, level: Level { tasks: 0, load }, ..Pool::default() };
        all.extend(by_tag(scene, &whole).iter().flat_map(|pool| of_pool(scene, pool, &[])));
    }
    all.extend(pools.iter().flat_map(|pool| for_circuit_breakers(scene, pool)));
    all.extend(for_jobs(scene));

    for headroom in &mut all {
        headroom.rose_at = rose_at(scene, whole_pools, headroom);
        if overrun::is_given_up(scene, headroom) {
            (headroom.slots, headroom.purpose) = (0, Purpose::GivenUp);
        }
    }
    for it in ahead::due(scene, patterns) {
        let is_new = scene.now <= it.until.max(it.expected.at + NEW_FOR);
        all.extend(it.slots.iter().map(|(shape, slots)| Headroom {
            rose_at: is_new.then_some(scene.now),
            ..so_many(scene, (*slots, Purpose::ExpectedRise), shape, &it.groups)
        }));
    }
    all.retain(|headroom| !headroom.groups.is_empty());
    all
}

/// When a load that shares the headroom last rose. A ripple doesn't count, or the same headroom would
/// be launched at each of its tops: one that is less than a host, or than the headroom itself.
fn rose_at(scene: &Scene<'_>, pools: &[Pool<'_>], headroom: &Headroom) -> Option<Timestamp> {
    let whole = pool::of_tasks(&headroom.shape, headroom.slots);
    let of_pool = |pool: &Pool<'_>| {
        let mut groups = pool.groups.iter().map(|&index| &scene.groups[index]);
        groups.find(|group| group.is_managed() && headroom.groups.contains(&group.index))?;
        let key = pool.key(scene);
        let host = pool::host_of(scene, &key);
        let large = std::array::from_fn(|nth| whole[nth].max(host[nth]));
        history::rose_at(scene, &key, pool.level.load, large)
    };
    pools.iter().filter_map(of_pool).max().filter(|&at| scene.now <= at + NEW_FOR)
}

/// The pool, with each group that has a tag apart, and with its own share of the load. A less
/// preferred one than that has no headroom but by its own tag.
fn by_tag<'a>(scene: &Scene<'_>, pool: &Pool<'a>) -> Vec<Pool<'a>> {
    let has_a_tag = |index: &usize| scene.groups[*index].headroom().is_some();
    let size = |index: usize| u64::from(scene.groups[index].size());
    let hosts = pool.groups.iter().copied().map(size).sum::<u64>().max(1);
    let tagged = pool.groups.iter().copied().filter(has_a_tag).map(|index| {
        let load = pool.level.load.map(|amount| amount.saturating_mul(size(index)) / hosts);
        Pool { groups: vec![index], level: Level { load, ..pool.level }, ..pool.clone() }
    });
    let preference = |index: &usize| scene.groups[*index].preference;
    let last = pool.groups.iter().find(|it| has_a_tag(it)).map_or(usize::MAX, preference);
    let groups = pool.groups.iter().copied().filter(|it| !has_a_tag(it) && preference(it) <= last);
    let groups = Vec::from_iter(groups);
    (!groups.is_empty())
        .then(|| Pool { groups, ..pool.clone() })
        .into_iter()
        .chain(tagged)
        .collect()
}

/// The tag of a group that [`by_tag`] has set apart, if this is one.
fn tag(scene: &Scene<'_>, groups: &[usize]) -> Option<settings::Headroom> {
    groups.first().and_then(|&index| scene.groups[index].headroom())
}

pub(crate) fn keeps_any(scene: &Scene<'_>, groups: &[usize]) -> bool {
    use settings::Headroom::{Percent, Slots};
    !matches!(tag(scene, groups).unwrap_or(scene.settings.headroom), Slots(0) | Percent(0))
}

fn for_services(scene: &Scene<'_>, pool: &Pool<'_>) -> Vec<Headroom> {
    let mut workloads = pool.workloads.clone();
    workloads.retain(|workload| !takes_a_host(scene, pool, workload));
    if workloads.is_empty() { Vec::new() } else { of_pool(scene, pool, &workloads) }
}

/// With no room for one new task, ECS would count a failure each time that it tries.
fn for_circuit_breakers(scene: &Scene<'_>, pool: &Pool<'_>) -> Vec<Headroom> {
    let at_risk = pool.workloads.iter().filter(|it| {
        let may_trip = it.may_trip(scene.fleet.snapshot) && !it.service.can_stop_first();
        may_trip && !it.one_per_host() && takes_a_host(scene, pool, it)
    });
    let shapes = at_risk.filter(|_| keeps_any(scene, &pool.groups)).filter_map(|it| it.shape());
    shapes.map(|shape| so_many(scene, URGENT_SLOT, shape, &pool.groups)).collect()
}

/// The recent jobs that no queue would hold, each with the group that ran it. If each host starts one
/// for itself, no launch would ever give a slot for it, so it is left out.
pub(crate) fn unqueued_jobs<'s, 'a>(
    scene: &'s Scene<'a>,
) -> impl Iterator<Item = (&'s GroupView<'a>, &'a RecentJob)> {
    scene
        .recent_jobs()
        .filter(|(group, job)| !job.is_suspected && !group.queues(job.provider.as_deref()))
}

/// A RunTask that finds no room is lost work, and Ballast can't see it.
fn for_jobs(scene: &Scene<'_>) -> Vec<Headroom> {
    let mut jobs = Vec::from_iter(unqueued_jobs(scene));
    jobs.sort_by_key(|(_, job)| Reverse((job.size, job.awsvpc)));
    let mut all: Vec<Headroom> = Vec::new();
    for (_, job) in jobs {
        let (shape, provider) = (job.shape(), job.provider.as_deref());
        let mut groups = pool::groups_for_job(scene, &shape, provider, &job.definition_arn);
        groups.retain(|&index| keeps_any(scene, &[index]));
        let mut running = scene.fleet.hosts.iter().flat_map(Host::jobs);
        let is_its_own_slot = is_large(scene, &groups, &shape)
            && scene.now.duration_since(job.began_at) < own_slot_for(job)
            && running.any(|it| it.task.shape.size == job.size);
        let slot = so_many(scene, URGENT_SLOT, &shape, &groups);
        let gives_it = |larger: &Headroom| {
            larger.groups == slot.groups
                && larger.shape.size.covers(job.size)
                && larger.shape.awsvpc >= job.awsvpc
        };
        if !is_its_own_slot && !all.iter().any(gives_it) {
            all.push(slot);
        }
    }
    all
}

/// For how long a job that takes a whole host is its own slot.
fn own_slot_for(job: &RecentJob) -> SignedDuration {
    let next_run = job.overlaps_after.map(|it| SignedDuration::from_mins(it.into()));
    next_run.map_or(BRIEF_JOB, |it| BRIEF_JOB.min(it - BEFORE_THE_NEXT_RUN))
}

fn so_many(
    scene: &Scene<'_>,
    (slots, purpose): (u32, Purpose),
    shape: &Shape,
    groups: &[usize],
) -> Headroom {
    let (mut groups, pool) = (holding(scene, groups, shape), groups.to_vec());
    // A GPU host costs too much to stand idle for a fallback, unless work would be lost.
    let wastes_gpus = |index: usize| scene.groups[index].has_gpus_beyond(shape);
    if let Some(first) = groups.iter().copied().find(|&it| !wastes_gpus(it)) {
        groups.retain(|&it| {
            it <= first || !wastes_gpus(it) || purpose == Purpose::TaskThatCannotWait
        });
    }
    Headroom { shape: shape.clone(), slots, groups, pool, rose_at: None, purpose }
}

/// Whether each slot for its tasks would be an idle host: they take over half of one, or can't share.
/// What the operator has set, of the shape or in a tag, is kept however large.
fn takes_a_host(scene: &Scene<'_>, pool: &Pool<'_>, workload: &Workload<'_>) -> bool {
    let shape = workload.shape().filter(|_| tag(scene, &pool.groups).is_none());
    let (Some(mut shape), settings) = (shape.cloned(), scene.settings) else { return false };
    shape.size.cpu = settings.cpu.map_or(shape.size.cpu, |_| 0);
    shape.size.memory_mib = settings.memory_mib.map_or(shape.size.memory_mib, |_| 0);
    workload.one_per_host() || (is_large(scene, &pool.groups, &shape) && settings.shape_is_auto())
}

/// Whether each new host holds only one such task, in the first group that holds any.
fn is_large(scene: &Scene<'_>, groups: &[usize], shape: &Shape) -> bool {
    let most = |&index: &usize| {
        let slots = scene.groups[index].prospects.iter().map(|site| site.room.slots(shape));
        slots.filter(|&slots| slots > 0).max()
    };
    groups.iter().find_map(most) == Some(1)
}

/// For the shapes of these services, or else the one in the settings.
fn of_pool(scene: &Scene<'_>, pool: &Pool<'_>, workloads: &[&Workload<'_>]) -> Vec<Headroom> {
    // If a later group launched for a shape that stands for the others, it would get all the growth. So
    // it does only while the growth comes to it anyway.
    let gets_the_growth = |&index: &usize| {
        let is_earlier =
            |it: &&usize| scene.groups[**it].preference < scene.groups[index].preference;
        let mut earlier = pool.groups.iter().take_while(is_earlier).peekable();
        let mut hosts = scene.members(&scene.groups[index], State::serves);
        earlier.peek().is_none()
            || (earlier.all(|&it| !scene.groups[it].can_grow())
                && hosts.any(|it| scene.fleet.is_busy(it)))
    };
    let fits =
        |shape: &Shape| holding(scene, &pool.groups, shape).first().is_some_and(gets_the_growth);
    let shapes = shapes(workloads.iter().copied(), scene.settings, fits).into_iter();
    shapes
        .map(|(it, _)| {
            so_many(scene, (slots(scene, pool, &it), Purpose::AnyTask), &it, &pool.groups)
        })
        .collect()
}

/// Those of the groups of which each new host may have a slot. Others would launch for it without end.
fn holding(scene: &Scene<'_>, groups: &[usize], shape: &Shape) -> Vec<usize> {
    let holds = |group: &GroupView<'_>| group.at_best().all(|site| site.room.slots(shape) > 0);
    groups.iter().copied().filter(|&index| holds(&scene.groups[index])).collect()
}

/// A percentage is of the slots that the load takes up on new hosts, by the resource that runs out
/// first. The slots that are really in use would change with each retirement, and never settle.
fn slots(scene: &Scene<'_>, pool: &Pool<'_>, shape: &Shape) -> u32 {
    let percent = match tag(scene, &pool.groups).unwrap_or(scene.settings.headroom) {
        settings::Headroom::Slots(slots) => return slots,
        settings::Headroom::Percent(percent) => percent,
    };
    let groups = holding(scene, &pool.groups, shape).into_iter();
    let Some(site) = groups.flat_map(|index| &scene.groups[index].prospects).next() else {
        return 0;
    };
    let share = u64::from(site.room.slots(shape)) * u64::from(percent);
    let by_resource = pool.level.load.into_iter().zip(pool::filling(&site.room));
    let slots = by_resource.filter(|&(_, host)| host > 0);
    let slots = slots.map(|(load, host)| load.saturating_mul(share).div_ceil(host * 100)).max();
    u32::try_from(slots.unwrap_or(0)).unwrap_or(u32::MAX)
}
