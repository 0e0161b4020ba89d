//! Free room that scale-in leaves, as a launch could not bring it back: not before a circuit breaker
//! trips, or not in a service's zone within the group's maximum.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use super::freeze::pause;
use super::remainder::Remainder;
use crate::fleet::demand::breakers;
use crate::fleet::launch::depends_on_zone;
use crate::fleet::observed::Host;
use crate::fleet::placement::{Need, Packing, Site, Sites, Zones};
use crate::fleet::reasons::{RoomFor, Stay};
use crate::fleet::scene::{GroupView, Scene};

/// Enough for a service to double and be deployed, without a small one keeping a whole zone's hosts.
const MORE_FOR_EACH_TASK: u32 = 3;

/// The tasks that a group leaves room for, if it comes to have these `zones`. Each set counts on the
/// same free room.
pub(crate) fn to_leave<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'a>,
    zones: Zones<'a>,
) -> Vec<(RoomFor, Vec<Need<'a>>)> {
    let within_reach = LazyCell::new(|| zones.within_reach(&group.zones, group.max));
    let is_out_of_reach = |need: &Need<'_>| {
        let mut reached = group.prospects.iter().filter(|it| within_reach.contains(&it.zone()));
        reached.all(|site| site.fit(need).is_err())
    };
    let stranded = bound_to_zones(scene, group).filter(is_out_of_reach);
    let stranded = stranded.filter_map(|it| Some((it.workload?.name(), vec![it])));
    let deployments = breakers::at_risk(scene, group).into_iter();
    (deployments.map(|(name, tasks)| (RoomFor::CircuitBreaker(name.into()), tasks)))
        .chain(stranded.map(|(name, tasks)| (RoomFor::Zone(name.into()), tasks)))
        .collect()
}

/// How many of the tasks find no room on the sites.
pub(crate) fn lacking<'s, 'a: 's>(
    tasks: &[Need<'a>],
    sites: impl Iterator<Item = &'s Site<'a>>,
) -> u64 {
    let left = Packing::new(tasks.to_vec(), Vec::new()).onto(sites);
    left.waiting.iter().map(|need| u64::from(need.tasks)).sum()
}

/// Why the host may not go too, if there would then be less of that room.
pub(super) fn holds<'a>(remainder: &Remainder<'_, 'a>, host: &'a Host<'a>) -> Option<Stay> {
    let (scene, group) = (remainder.scene, remainder.scene.group_of(host)?);
    let with = LazyCell::new(|| remainder.landing(&[]).0);
    let without = LazyCell::new(|| remainder.landing(&[host]).0);
    let is_worse_off = |(_, tasks): &(RoomFor, Vec<Need<'a>>)| {
        let lacking = |sites: &Sites<'_, 'a>| lacking(tasks, sites.iter().map(|(_, it)| &**it));
        let after = lacking(&without);
        after > 0 && after > lacking(&with)
    };
    let all = to_leave(scene, group, remainder.zones_without(group, host));
    all.into_iter().find(is_worse_off).map(|(what, _)| Stay::Room(what))
}

/// Takes those out of `spare` that the gate would hold for this. Their `SCALE_IN_AFTER` must not run
/// meanwhile, or a minute's dip in the load would end them.
pub(super) fn keep<'a>(scene: &Scene<'a>, spare: &mut Vec<&'a Host<'a>>) -> BTreeMap<usize, Stay> {
    let may_hold = |group| {
        !breakers::at_risk(scene, group).is_empty() || bound_to_zones(scene, group).next().is_some()
    };
    let mut kept = BTreeMap::new();
    if spare.is_empty() || !scene.groups.iter().any(may_hold) {
        return kept;
    }
    let is_paused = |host| scene.group_of(host).and_then(|group| pause(scene, group)).is_some();
    let mut hosts = Vec::from_iter(spare.iter().copied().filter(|&host| !is_paused(host)));
    hosts.sort_by_key(|host| scene.fleet.is_busy(host));
    let mut remainder = Remainder::new(scene);
    for host in hosts {
        match holds(&remainder, host) {
            Some(why) => drop(kept.insert(host.index, why)),
            // If this part of the set doesn't fit, the gate says so.
            None => drop(remainder.admit(&[host])),
        }
    }
    spare.retain(|host| !kept.contains_key(&host.index));
    kept
}

/// The tasks to keep room for, of each service that only some of the group's zones suit.
fn bound_to_zones<'a>(scene: &Scene<'a>, group: &GroupView<'_>) -> impl Iterator<Item = Need<'a>> {
    let needs = scene.fleet.replica_services().filter_map(|it| {
        let tasks = it.service.desired.saturating_mul(MORE_FOR_EACH_TASK);
        Some(Need { tasks, ..Need::of(it, it.only_provider())? })
    });
    needs.filter(|need| depends_on_zone(group, need))
}
