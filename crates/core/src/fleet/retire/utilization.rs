//! `MAX_UTILIZATION`: tasks may use far more than they reserve, and ECS places them by the latter.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::remainder::Remainder;
use crate::fleet::observed::{Fleet, Host};
use crate::fleet::placement::{Allowed, Site};
use crate::fleet::reasons::Stay;
use crate::fleet::scene::{GroupView, Scene};
use crate::model::{Resource, Resources};

const MINUTE: SignedDuration = SignedDuration::from_mins(1);
/// The newest points, of which the highest counts.
const POINTS: usize = 5;
/// CloudWatch has a point a minute or two late.
const AMONG_THE_POINTS_FOR: SignedDuration = SignedDuration::from_mins(POINTS as i64 + 2);

/// Whether it is limited, and has not been read.
pub(crate) fn is_unread(scene: &Scene<'_>) -> bool {
    scene.settings.max_utilization_percent > 0 && scene.fleet.snapshot.utilization.is_none()
}

/// Whether the group has just gained or lost a host. A point of that minute counts at the larger size.
pub(super) fn may_be_overstated(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    let joined = scene.members(group, |_| true).map(|host| host.registration().registered_at);
    let changed_at = joined.chain(group.memory.resized.map(|it| it.at)).max();
    changed_at.is_some_and(|at| scene.now.duration_since(at) < AMONG_THE_POINTS_FOR)
}

/// Why real use, if it was read, forbids retiring the host beside those that are out of the `round`.
pub(crate) fn holds<'a>(round: &Remainder<'_, 'a>, host: &'a Host<'a>) -> Option<Stay> {
    round.scene.fleet.snapshot.utilization.as_ref()?;
    let of_cluster = of_cluster(round.scene, &round.going, host, round.launched());
    of_cluster.filter(|_| !is_a_swap(round, host)).or_else(|| of_hosts(round, host))
}

/// Whether it is to be replaced, and idle hosts that stay are as large as the whole round. That raises no use.
fn is_a_swap<'a>(round: &Remainder<'_, 'a>, host: &'a Host<'a>) -> bool {
    let scene = round.scene;
    let stays = |it: &&Host<'_>| {
        scene.due(it).is_none() && round.going.iter().all(|going| going.index != it.index)
    };
    let idle =
        scene.open_hosts().filter(|it| scene.site(it).takes_tasks && !scene.fleet.has_work(it));
    let is_beside =
        |it: &&Host<'_>| scene.group_of(host).is_some_and(|group| scene.is_in(it, group));
    let busy = round.going.iter().copied().filter(|it| scene.fleet.is_busy(it));
    let idle =
        idle.filter(is_beside).filter(stays).map(|it| scene.site(it)).chain(round.launched());
    scene.due(host).is_some()
        && idle.map(|it| it.size).sum::<Resources>().covers(total(busy.chain([host])))
}

/// The same for the cluster as a whole, beside the hosts that are `going`, and with those that are `launched`.
pub(crate) fn of_cluster<'s, 'a: 's>(
    scene: &Scene<'a>,
    going: &[&'a Host<'a>],
    host: &'a Host<'a>,
    launched: impl IntoIterator<Item = &'s Site<'a>>,
) -> Option<Stay> {
    let most = f64::from(scene.settings.max_utilization_percent);
    if most == 0.0 {
        return None;
    }
    let Some(utilization) = &scene.fleet.snapshot.utilization else {
        return Some(Stay::NotExamined);
    };
    let (going, workloads) = ([going, &[host]].concat(), &scene.fleet.workloads);
    let stays = |other: &&Host<'_>| {
        scene.site(other).takes_tasks && going.iter().all(|host| host.index != other.index)
    };
    let own = BTreeSet::from_iter(host.replicas());
    let may_take_them =
        |site: &Site<'_>| own.iter().all(|&index| site.allows(&workloads[index]) == Allowed::Yes);
    // A host that these tasks can't use gives them no room, and its own tasks need none of theirs.
    let (usable, others): (Vec<_>, Vec<_>) =
        scene.open_hosts().filter(stays).partition(|it| may_take_them(scene.site(it)));
    let launched = launched.into_iter().filter(|it| may_take_them(it)).map(|it| it.size);
    let size = launched.chain([total(usable)]).sum();
    let cpu: fn(Resources) -> u32 = |size| size.cpu;
    for (resource, points, amount) in [
        (Resource::Cpu, &utilization.cpu, cpu),
        (Resource::Memory, &utilization.memory, |size| size.memory_mib),
    ] {
        let used = in_use(scene, points, amount);
        let used = used - used_on(&others, used, scene.fleet, amount);
        let percent = 100.0 * used / f64::from(amount(size).max(1));
        if percent > most {
            return Some(Stay::InUse { resource, percent: percent.ceil() as u32 });
        }
    }
    None
}

/// ECS places by what tasks reserve, so one host can run out of memory while the cluster has some.
fn of_hosts<'a>(round: &Remainder<'_, 'a>, host: &'a Host<'a>) -> Option<Stay> {
    let scene = round.scene;
    let is_on = scene.settings.max_utilization_percent > 0;
    let utilization = scene.fleet.snapshot.utilization.as_ref().filter(|_| is_on)?;
    let memory = in_use(scene, &utilization.memory, |size| size.memory_mib);
    let used_for_each_reserved = memory / f64::from(reserved(&scene.fleet.hosts).memory_mib.max(1));
    let overflows = |(_, site): &(usize, Cow<'_, Site<'a>>)| {
        let size = site.size.memory_mib;
        let reserved = f64::from(size.saturating_sub(site.room.free.memory_mib));
        matches!(site, Cow::Owned(_)) && reserved * used_for_each_reserved > f64::from(size)
    };
    let landing = if used_for_each_reserved > 1.0 { round.landing(&[host]) } else { Vec::new() };
    let (index, _) = landing.iter().find(|site| overflows(site))?;
    Some(Stay::Overflows(scene.fleet.hosts.get(*index).map_or("a new host", Host::id).into()))
}

/// How much of what the cluster has `used` is taken to be on these hosts. CloudWatch doesn't say, so
/// it is the least of: their share by tasks, their share by reservations, and what they reserve.
fn used_on(hosts: &[&Host<'_>], used: f64, fleet: &Fleet<'_>, amount: fn(Resources) -> u32) -> f64 {
    let tasks = |host: &Host<'_>| f64::from(host.registration().task_count);
    let of_tasks = hosts.iter().copied().map(tasks).sum::<f64>()
        / fleet.hosts.iter().map(tasks).sum::<f64>().max(1.0);
    let own = f64::from(amount(reserved(hosts.iter().copied())));
    match amount(reserved(&fleet.hosts)) {
        0 => used * of_tasks,
        all => own.min(used * of_tasks.min(own / f64::from(all))),
    }
}

/// The highest amount in the newest points. Each is a share of the hosts of its own minute.
fn in_use(
    scene: &Scene<'_>,
    points: &BTreeMap<Timestamp, f64>,
    amount: fn(Resources) -> u32,
) -> f64 {
    let newest = points.iter().rev().take(POINTS);
    let amounts =
        newest.map(|(at, percent)| percent * f64::from(amount(size_in(scene, *at))) / 100.0);
    amounts.fold(0.0, f64::max)
}

/// The most that the cluster's hosts had in that minute.
fn size_in(scene: &Scene<'_>, minute: Timestamp) -> Resources {
    let (sizes, end) = (&scene.memory.sizes, minute.checked_add(MINUTE).unwrap_or(minute));
    let first = sizes.partition_point(|it| it.since <= minute).saturating_sub(1);
    let noted = sizes[first..].iter().take_while(|it| it.since < end).map(|it| it.size);
    let still_there = scene.fleet.hosts.iter().filter(|h| h.registration().registered_at < end);
    noted.fold(total(still_there), |most, size| most.zip(size, u32::max))
}

fn total<'h>(hosts: impl IntoIterator<Item = &'h Host<'h>>) -> Resources {
    hosts.into_iter().map(|host| host.registration().registered).sum()
}

fn reserved<'h>(hosts: impl IntoIterator<Item = &'h Host<'h>>) -> Resources {
    let hosts = hosts.into_iter().map(Host::registration);
    hosts.map(|host| host.registered.zip(host.remaining, u32::saturating_sub)).sum()
}
