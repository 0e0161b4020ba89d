//! The room that scale-in leaves beyond the headroom. It is never launched for.
//!
//! Packed right up to the headroom, the cluster would need a host again at the next small rise or the next
//! job, long before the moves had paid.

use std::cmp::Reverse;

use super::gate::LAST_FEW;
use super::remainder::Remainder;
use crate::fleet::demand::frequent_jobs::{self, NextJobs};
use crate::fleet::demand::history::is_restless;
use crate::fleet::observed::Host;
use crate::fleet::placement::{Headroom, Packing, Purpose, Sites};
use crate::fleet::reasons::Stay;
use crate::fleet::scene::Scene;

/// The margin is one host from so many, and in proportion below.
const HOSTS_PER_MARGIN: u32 = 25;

/// Takes those out of `spare` without which the cluster would lack it.
pub(super) fn keep<'a>(scene: &Scene<'a>, spare: &mut Vec<&'a Host<'a>>) -> Vec<(usize, Stay)> {
    if spare.is_empty() {
        return Vec::new();
    }
    let mut kept = for_room_that_may_go(scene, spare);
    kept.extend(for_a_rise(scene, spare).into_iter().map(|it| (it.index, Stay::NeededAgain)));
    kept.extend(for_jobs(scene, spare).into_iter().map(|it| (it.index, Stay::FrequentJobs)));
    kept
}

/// Without termination protection, managed scaling ends busy hosts too. Where Ballast leaves a group to it, the
/// others would shrink and grow with each turn.
fn for_room_that_may_go<'a>(
    scene: &Scene<'a>,
    spare: &mut Vec<&'a Host<'a>>,
) -> Vec<(usize, Stay)> {
    let mut kept = Vec::new();
    let managed = scene.groups.iter().filter(|it| it.is_managed() && it.size() > it.min);
    for group in managed.filter(|it| it.declined && !it.memory.protected_by_ecs) {
        let mut others = Vec::from_iter(spare.iter().copied().filter(|it| !scene.is_in(it, group)));
        let needed = Remainder::new(&scene.without_room_in(group)).admit_each(&mut others);
        kept.extend(
            spare
                .extract_if(.., |it| needed.contains_key(&it.index))
                .map(|it| (it.index, Stay::RoomMayGo(group.name().into()))),
        );
    }
    kept
}

fn for_a_rise<'a>(scene: &Scene<'a>, spare: &mut Vec<&'a Host<'a>>) -> Vec<&'a Host<'a>> {
    let headroom = Vec::from_iter(scene.headroom.iter().map(|it| with_margin(scene, it)));
    if headroom == scene.headroom {
        return Vec::new();
    }
    let roomier = scene.with_headroom(&headroom);
    let kept = Remainder::new(&roomier).admit_each(&mut spare.clone());
    spare.extract_if(.., |host| kept.contains_key(&host.index)).collect()
}

/// Only each group's last few hosts. A batch that takes more is launched for ahead of each run.
fn for_jobs<'a>(scene: &Scene<'a>, spare: &mut Vec<&'a Host<'a>>) -> Vec<&'a Host<'a>> {
    let jobs = frequent_jobs::find(scene);
    let mut last = Vec::new();
    for group in &scene.groups {
        let is_of_use = |it: &Host<'_>| {
            scene.is_in(it, group) && jobs.iter().any(|jobs| bear_on(scene, it, jobs))
        };
        let its = Vec::from_iter(spare.iter().copied().filter(|it| is_of_use(it)));
        last.extend(&its[its.len().saturating_sub(LAST_FEW)..]);
    }
    if last.is_empty() {
        return last;
    }
    spare.retain(|host| last.iter().all(|it: &&Host<'_>| it.index != host.index));
    let mut remainder = Remainder::new(scene);
    spare.iter().for_each(|host| remainder.assume_gone(host));
    spare.extend(remainder.take_out(&mut last, |remainder, host| {
        has_room_for(&jobs, remainder, host).then(|| remainder.assume_gone(host)).is_some()
    }));
    last
}

/// Whether it could run one of the `jobs`, if it were empty.
fn could_run(scene: &Scene<'_>, host: &Host<'_>, jobs: &NextJobs) -> bool {
    scene.group_of(host).is_some_and(|own| jobs.groups.contains(&own.index))
        && scene.site(host).size.covers(jobs.shape.size)
}

/// Whether the `jobs` could take its room, or a headroom that it would then have to give.
fn bear_on(scene: &Scene<'_>, host: &Host<'_>, jobs: &NextJobs) -> bool {
    let is_shared = |headroom: &Headroom| {
        scene.group_of(host).is_some_and(|own| headroom.groups.contains(&own.index))
            && jobs.groups.iter().any(|it| headroom.pool.contains(it))
            && scene.site(host).size.covers(headroom.shape.size)
    };
    could_run(scene, host, jobs) || scene.headroom.iter().any(is_shared)
}

/// There is a margin where the load goes up and down. Beside managed scaling there always is, as headroom
/// that is lost there may not be launched again.
fn with_margin(scene: &Scene<'_>, headroom: &Headroom) -> Headroom {
    let groups = headroom.groups.iter().map(|&index| &scene.groups[index]);
    let mut groups =
        groups.filter(|_| !matches!(headroom.purpose, Purpose::ExpectedRise | Purpose::GivenUp));
    let wary = groups.clone().filter(|it| it.is_managed() || is_restless(scene, it));
    let hosts = wary.clone().map(|group| group.size()).sum::<u32>().min(HOSTS_PER_MARGIN);
    let slots = wary.flat_map(|it| &it.prospects).map(|it| it.room.slots(&headroom.shape));
    let of_a_host = slots.min().unwrap_or(0);
    // Or a small cluster would launch a host whenever a ripple takes a part of a slot.
    let needs_one = headroom.slots > 0 && of_a_host > 1 && groups.any(|it| is_restless(scene, it));
    let margin = (of_a_host.saturating_mul(hosts) / HOSTS_PER_MARGIN).max(needs_one.into());
    Headroom { slots: headroom.slots.saturating_add(margin), ..headroom.clone() }
}

/// Whether the next `jobs` would be placed without this host too, and leave the headroom.
fn has_room_for<'a>(jobs: &[NextJobs], remainder: &Remainder<'_, 'a>, host: &'a Host<'a>) -> bool {
    let scene = remainder.scene;
    let group = scene.group_of(host).map(|group| group.index);
    let is_its = |groups: &[usize]| group.is_some_and(|it| groups.contains(&it));
    let mut sites = remainder.landing(&[host]);
    let mut jobs = jobs.iter().filter(|it| bear_on(scene, host, it));
    let mut headroom = Packing::of_headroom(scene.headroom);
    headroom.headroom.retain(|(it, _)| {
        // A lone job that takes a whole host is its own slot while it runs, but not another family's.
        let beside = scene.site(host).size.zip(it.shape.size, u32::saturating_sub);
        let is_taken = |jobs: &NextJobs| {
            jobs.is_lone && jobs.shape.size == it.shape.size && !beside.covers(it.shape.size)
        };
        is_its(&it.groups) && it.purpose != Purpose::ExpectedRise && !jobs.clone().any(is_taken)
    });
    jobs.all(|it| spread(it, &mut sites) || !could_run(scene, host, it))
        && !remainder.has_less_headroom(&headroom.onto(sites.iter().map(|(_, it)| &**it)))
}

/// ECS gives each host one in turn. The roomiest are taken to be first, as that costs the most large slots.
fn spread(jobs: &NextJobs, sites: &mut Sites<'_, '_>) -> bool {
    let mut left = jobs.tasks;
    sites.sort_by_key(|(_, site)| Reverse(site.room.free));
    while left > 0 {
        let open = sites.iter_mut().map(|(_, site)| site).filter(|site| {
            site.keeps_headroom_of.is_some_and(|it| jobs.groups.contains(&it))
                && site.room.slots(&jobs.shape) > 0
        });
        match open.take(left).map(|site| site.to_mut().room.reserve(&jobs.shape, 1)).count() {
            0 => return false,
            placed => left -= placed,
        }
    }
    true
}
