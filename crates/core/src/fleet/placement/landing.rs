//! Where ECS itself would put moved tasks.
//!
//! Room somewhere is not enough: ECS puts each task where its own strategy likes it best, and may
//! give the last room in a zone, or the last large gap, to another service. So the caller chooses
//! the services' order, with those that need such room last.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use super::Need;
use super::site::Site;
use crate::fleet::observed::{Fleet, Host, Workload};

/// Where some tasks are: how many in each zone, and on each site.
#[derive(Default)]
pub(crate) struct Spread<'a> {
    zones: BTreeMap<&'a str, u32>,
    /// By the index of a host, or a higher one for a host that is not there yet.
    sites: BTreeMap<usize, u32>,
    /// One that moves found no room.
    pub(crate) is_short: bool,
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
}

/// Where ECS would put the tasks that move.
pub(crate) struct Landing<'s, 'a> {
    pub(crate) fleet: &'s Fleet<'a>,
    pub(crate) needs: &'s [Need<'a>],
    /// By the index of a host: whether it keeps its tasks.
    pub(crate) stays: &'s [bool],
}

/// Sites, each with its index. One that is owned has been given tasks.
pub(crate) type Sites<'s, 'a> = Vec<(usize, Cow<'s, Site<'a>>)>;

impl<'a> Landing<'_, 'a> {
    /// A service that would end on one host or in one zone.
    pub(crate) fn narrows<'s>(
        &self,
        sites: impl Iterator<Item = (usize, &'s Site<'a>)>,
    ) -> Option<&'a str>
    where
        'a: 's,
    {
        let moving =
            self.needs.iter().filter(|need| need.by_choice).filter_map(|need| need.workload);
        let at_risk = moving.filter(|workload| {
            workload.service.placement.spreads
                && workload.wanted > 1
                && self.is_narrower(workload, &self.staying(workload))
        });
        let at_risk = BTreeSet::from_iter(at_risk.map(Workload::name));
        if at_risk.is_empty() {
            return None;
        }
        let (_, spreads) = self.play(sites, |workload| at_risk.contains(workload.name()));
        let mut spreads = spreads.iter().filter(|(workload, _)| at_risk.contains(workload.name()));
        spreads.find(|(workload, after)| self.is_narrower(workload, after)).map(|(it, _)| it.name())
    }

    /// The sites once the tasks are on them, and where each workload's tasks then are. The lowest `turn` is first.
    pub(crate) fn play<'s, Turn: Ord>(
        &self,
        sites: impl Iterator<Item = (usize, &'s Site<'a>)>,
        turn: impl Fn(&Workload<'_>) -> Turn,
    ) -> (Sites<'s, 'a>, Vec<(&'a Workload<'a>, Spread<'a>)>)
    where
        'a: 's,
    {
        let open = sites.filter(|(_, site)| site.takes_tasks);
        let mut sites = Vec::from_iter(open.map(|(index, site)| (index, Cow::Borrowed(site))));
        let mut needs = Vec::from_iter(self.needs.iter().filter_map(|it| Some((it.workload?, it))));
        needs.sort_by_key(|(it, _)| (turn(it), it.siblings.start, &it.version.id));
        let mut by_zone = BTreeMap::<_, Vec<_>>::new();
        for (nth, (_, site)) in sites.iter().enumerate() {
            by_zone.entry(site.zone).or_default().push(nth);
        }
        let mut spreads = Vec::new();
        for needs in needs.chunk_by(|(a, _), (b, _)| std::ptr::eq(*a, *b)) {
            let (workload, mut spread) = (needs[0].0, self.staying(needs[0].0));
            needs.iter().for_each(|(_, need)| {
                place_as_ecs(workload, need, &mut sites, &by_zone, &mut spread)
            });
            spreads.push((workload, spread));
        }
        (sites, spreads)
    }

    fn staying(&self, workload: &Workload<'a>) -> Spread<'a> {
        Spread::of(self.fleet, workload, |host| self.stays[host.index])
    }

    fn is_narrower(&self, workload: &Workload<'a>, after: &Spread<'_>) -> bool {
        let before = Spread::of(self.fleet, workload, |_| true);
        after.zones.len() < before.zones.len().min(2)
            || after.sites.len() < before.sites.len().min(2)
    }
}

/// Each task goes to the zone with the fewest, and there to the host with the fewest. With
/// `binpack`, it goes to the fullest host instead.
fn place_as_ecs<'a>(
    workload: &'a Workload<'a>,
    need: &Need<'a>,
    sites: &mut [(usize, Cow<'_, Site<'a>>)],
    by_zone: &BTreeMap<&'a str, Vec<usize>>,
    spread: &mut Spread<'a>,
) {
    // ECS knows nothing of the groups' order.
    let need = &Need { moves_from: None, ..need.clone() };
    let placement = workload.service.placement;
    let rank = |(index, site): &(usize, Cow<'_, Site<'a>>), spread: &Spread<'_>| {
        let tasks = spread.sites.get(index).copied().unwrap_or(0);
        let free = site.room.free;
        let rank = if placement.binpacks { (free.cpu, free.memory_mib) } else { (tasks, 0) };
        free.covers(need.shape.size).then_some(rank)
    };
    let heap = |its: &Vec<usize>| {
        let ranked = |&nth: &usize| Some(Reverse((rank(&sites[nth], spread)?, nth)));
        BinaryHeap::from_iter(its.iter().filter_map(ranked))
    };
    let mut zones = BTreeMap::from_iter(by_zone.iter().map(|(zone, its)| (*zone, heap(its))));
    for _ in 0..need.tasks {
        // The full test is slow, so only each zone's best host gets it.
        for hosts in zones.values_mut() {
            while hosts.peek().is_some_and(|Reverse((_, nth))| sites[*nth].1.fit(need).is_err()) {
                hosts.pop();
            }
        }
        let best =
            zones.iter_mut().filter(|(_, hosts)| !hosts.is_empty()).min_by_key(|(zone, hosts)| {
                let tasks = spread.zones.get(*zone).filter(|_| placement.spreads).copied();
                (tasks, hosts.peek().map(|best| best.0))
            });
        let Some((zone, hosts)) = best else {
            spread.is_short |= need.by_choice;
            return;
        };
        let Some(Reverse((_, nth))) = hosts.pop() else { return };
        sites[nth].1.to_mut().reserve(need, 1);
        spread.add(zone, sites[nth].0);
        hosts.extend(rank(&sites[nth], spread).map(|rank| Reverse((rank, nth))));
    }
}
