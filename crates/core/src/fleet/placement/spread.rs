//! Whether a service that spreads is still on two hosts, and in two zones, once its tasks have moved.
//!
//! Room somewhere is not enough: ECS puts each task where its own strategy likes it best, and may
//! give the last room in a zone to another service. So this places the tasks as ECS would, with
//! those that most need the room last.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use super::{Need, Site};
use crate::fleet::index::{Fleet, Host, Workload};

/// Where some tasks are: how many in each zone, and on each site.
#[derive(Default)]
struct Spread<'a> {
    zones: BTreeMap<&'a str, u32>,
    /// By the index of a host, or a higher one for a host that is not there yet.
    sites: BTreeMap<usize, u32>,
}

impl<'a> Spread<'a> {
    fn of(fleet: &Fleet<'a>, workload: &Workload<'a>, counts: impl Fn(&Host<'_>) -> bool) -> Self {
        let mut spread = Self::default();
        for host in workload.tasks.iter().map(|(host, _)| &fleet.hosts[*host]).filter(|h| counts(h))
        {
            spread.add(&host.registration().zone, host.index);
        }
        spread
    }

    fn add(&mut self, zone: &'a str, site: usize) {
        *self.zones.entry(zone).or_default() += 1;
        *self.sites.entry(site).or_default() += 1;
    }

    fn is_narrower_than(&self, before: &Self) -> bool {
        self.zones.len() < before.zones.len().min(2) || self.sites.len() < before.sites.len().min(2)
    }
}

/// A service that would end on one host or in one zone. Of the hosts, only those that `stay` keep
/// their tasks; the `needs` go on the `sites`, each of which comes with its index.
pub(in crate::fleet) fn narrowed<'s, 'a: 's>(
    fleet: &Fleet<'a>,
    needs: &[Need<'a>],
    stay: impl Fn(&Host<'_>) -> bool,
    sites: impl Iterator<Item = (usize, &'s Site<'a>)>,
) -> Option<&'a str> {
    let before = |workload| Spread::of(fleet, workload, |_| true);
    let is_at_risk = |workload: &&'a Workload<'a>| {
        workload.service.placement.spreads
            && workload.wanted > 1
            && Spread::of(fleet, workload, &stay).is_narrower_than(&before(workload))
    };
    let moving = needs.iter().filter(|need| need.by_choice).filter_map(|need| need.workload);
    let at_risk = Vec::from_iter(moving.filter(is_at_risk));
    if at_risk.is_empty() {
        return None;
    }

    let open = sites.filter(|(_, site)| site.takes_tasks);
    let mut sites = Vec::from_iter(open.map(|(index, site)| (index, Cow::Borrowed(site))));
    let names = BTreeSet::from_iter(at_risk.iter().map(|workload| workload.name()));
    let mut needs = Vec::from_iter(needs.iter().filter_map(|need| Some((need.workload?, need))));
    needs.sort_by_key(|(workload, _)| (names.contains(workload.name()), workload.siblings.start));
    for needs in needs.chunk_by(|(a, _), (b, _)| std::ptr::eq(*a, *b)) {
        let workload = needs[0].0;
        let mut spread = Spread::of(fleet, workload, &stay);
        needs.iter().for_each(|(_, need)| place_as_ecs(workload, need, &mut sites, &mut spread));
        if names.contains(workload.name()) && spread.is_narrower_than(&before(workload)) {
            return Some(workload.name());
        }
    }
    None
}

/// Each task goes to the zone with the fewest, and there to the host with the fewest. With
/// `binpack`, it goes to the fullest host instead.
fn place_as_ecs<'a>(
    workload: &'a Workload<'a>,
    need: &Need<'a>,
    sites: &mut [(usize, Cow<'_, Site<'a>>)],
    spread: &mut Spread<'a>,
) {
    let placement = workload.service.placement;
    let rank = |(index, site): &(usize, Cow<'_, Site<'a>>), spread: &Spread<'_>| {
        let tasks = spread.sites.get(index).copied().unwrap_or(0);
        let free = site.room.free;
        let rank = if placement.binpacks { (free.cpu, free.memory_mib) } else { (tasks, 0) };
        site.fit(need).is_ok().then_some(rank)
    };
    let mut zones = BTreeMap::<&str, BinaryHeap<_>>::new();
    for (nth, site) in sites.iter().enumerate() {
        let ranked = rank(site, spread).map(|rank| Reverse((rank, nth)));
        zones.entry(site.1.zone).or_default().extend(ranked);
    }
    for _ in 0..need.tasks {
        let best =
            zones.iter_mut().filter(|(_, hosts)| !hosts.is_empty()).min_by_key(|(zone, hosts)| {
                let tasks = spread.zones.get(*zone).filter(|_| placement.spreads).copied();
                (tasks, hosts.peek().map(|best| best.0))
            });
        let Some((zone, hosts)) = best else { return };
        let Some(Reverse((_, nth))) = hosts.pop() else { return };
        sites[nth].1.to_mut().reserve(need, 1);
        spread.add(zone, sites[nth].0);
        hosts.extend(rank(&sites[nth], spread).map(|rank| Reverse((rank, nth))));
    }
}
