//! Free room that scale-in leaves, as a launch could not bring it back: not before a circuit breaker
//! trips, or not in a service's zone within the group's maximum.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use super::freeze::pause;
use super::remainder::Remainder;
use crate::fleet::demand::breakers;
use crate::fleet::launch::{depends_on_zone, ledger};
use crate::fleet::observed::Host;
use crate::fleet::placement::{Need, Packing, Site, Sites, Zones};
use crate::fleet::reasons::{RoomFor, Stay};
use crate::fleet::scene::{GroupView, Scene};

/// Enough for a service to double and be deployed.
const MORE_FOR_EACH_TASK: u32 = 3;

/// Tasks that room is left for. Each such set counts on the same free room.
pub(crate) struct Reserve<'a> {
    pub(crate) tasks: Vec<Need<'a>>,
    /// The service whose circuit breaker they are for, or else they are for their zones.
    guarded: Option<&'a str>,
}

impl<'a> Reserve<'a> {
    pub(crate) fn for_breakers(
        scene: &Scene<'a>,
        group: &GroupView<'a>,
        launches: i32,
    ) -> Vec<Self> {
        let sets = breakers::at_risk(scene, group, launches).into_iter();
        sets.map(|(service, tasks)| Self { tasks, guarded: Some(service) }).collect()
    }

    /// For the services whose zones no launch would reach, if the group came to have these `zones`.
    pub(crate) fn for_zones(
        scene: &Scene<'a>,
        group: &GroupView<'a>,
        zones: Zones<'a>,
    ) -> Vec<Self> {
        let within_reach = LazyCell::new(|| zones.within_reach(&group.zones, group.max));
        let is_out_of_reach = |need: &Need<'_>| {
            let mut reached = group.prospects.iter().filter(|it| within_reach.contains(&it.zone()));
            reached.all(|site| site.fit(need).is_err())
        };
        let stranded = Vec::from_iter(bound_to_zones(scene, group).filter(is_out_of_reach));
        // A zone that has far more than its share would never get that back, so it keeps all its room.
        let is_uneven = !stranded.is_empty() && !scene.zones_without(group, |_| false).are_even();
        let each = stranded.iter().filter(|_| is_uneven);
        let mut sets = Vec::from_iter(each.map(|it| vec![Need { tasks: u32::MAX, ..it.clone() }]));
        sets.extend((!stranded.is_empty()).then_some(stranded));
        sets.into_iter().map(|tasks| Self { tasks, guarded: None }).collect()
    }

    /// Its tasks that find no room on the sites.
    pub(crate) fn lacking<'s>(&self, sites: impl Iterator<Item = &'s Site<'a>>) -> Vec<Need<'a>>
    where
        'a: 's,
    {
        Packing::new(self.tasks.clone(), Vec::new()).onto(sites).waiting
    }

    /// What would be lost, if more tasks lack room `after` a change than `before`.
    pub(crate) fn lost(&self, before: &[Need<'a>], after: &[Need<'a>]) -> Option<RoomFor> {
        let count = |all: &[Need<'_>]| all.iter().map(|it| u64::from(it.tasks)).sum::<u64>();
        let service = after.first().filter(|_| count(after) > count(before))?.workload?;
        Some(match self.guarded {
            Some(guarded) => RoomFor::CircuitBreaker(guarded.into()),
            None => RoomFor::Zone(service.name().into()),
        })
    }
}

/// Why the host may not go too, if there would then be less of that room.
pub(super) fn holds<'a>(remainder: &Remainder<'_, 'a>, host: &'a Host<'a>) -> Option<Stay> {
    let (scene, group) = (remainder.scene, remainder.scene.group_of(host)?);
    let with = LazyCell::new(|| remainder.landing(&[]));
    let without = LazyCell::new(|| remainder.landing(&[host]));
    // A breaker's room is not launched for, so it must not grow by each launch that goes unused.
    let not_used = LazyCell::new(|| ledger::not_used(scene));
    let lost = |reserve: Reserve<'a>| {
        let counts = |index| reserve.guarded.is_none() || !not_used.contains(&index);
        let lacking = |sites: &Sites<'_, 'a>| {
            reserve.lacking(sites.iter().filter(|(index, _)| counts(*index)).map(|(_, it)| &**it))
        };
        let after = lacking(&without);
        (!after.is_empty()).then(|| reserve.lost(&lacking(&with), &after))?
    };
    let in_zones = Reserve::for_zones(scene, group, remainder.zones_without(group, host));
    Reserve::for_breakers(scene, group, 1)
        .into_iter()
        .chain(in_zones)
        .find_map(lost)
        .map(Stay::Room)
}

/// Takes those out of `spare` that the gate would hold for this. Their `SCALE_IN_AFTER` must not run
/// meanwhile, or a minute's dip in the load would end them.
pub(super) fn keep<'a>(scene: &Scene<'a>, spare: &mut Vec<&'a Host<'a>>) -> BTreeMap<usize, Stay> {
    let may_hold = |group| {
        !breakers::at_risk(scene, group, 1).is_empty()
            || bound_to_zones(scene, group).next().is_some()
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
            None => remainder.assume_gone(host),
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
