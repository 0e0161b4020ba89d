//! The move gate's limits, for hosts that Auto Scaling picks. Each is the most that may go.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::layout::Layout;
use crate::fleet::observed::Workload;
use crate::fleet::placement::Landing;
use crate::fleet::reasons::Stay;
use crate::fleet::retire::utilization;
use crate::fleet::scene::Scene;

/// Where ECS stops tasks before their replacements run: the budget's share of them, or one host's.
/// `tasks` has the service's on each host that may go.
pub(super) fn by_budget(
    scene: &Scene<'_>,
    workload: &Workload<'_>,
    mut tasks: Vec<u64>,
) -> Option<u32> {
    let service = Some(workload.service).filter(|service| service.can_stop_first())?;
    // Not even a budget of 100% may take the last of them.
    let most =
        u64::from(service.desired) * u64::from(scene.settings.disruption_budget_percent.min(99));
    tasks.sort_by_key(|&tasks| Reverse(tasks));
    let mut moved = 0;
    let hosts = tasks.into_iter().position(|tasks| {
        moved += tasks;
        moved * 100 > most
    })?;
    Some(hosts.max(1) as u32)
}

/// A service that spreads needs two hosts and two zones. `zones` has one for each host that has its
/// task or room for one. Whether a single host can go is for [`narrowed`] to say.
pub(super) fn by_spread(
    layout: &Layout<'_>,
    workload: &Workload<'_>,
    zones: &[&str],
) -> Option<u32> {
    let mut by_zone = BTreeMap::<&str, usize>::new();
    zones.iter().for_each(|zone| *by_zone.entry(zone).or_default() += 1);
    // Auto Scaling takes each host from a largest zone, so of hosts that are alike it leaves two zones.
    let are_alike = zones.len() == layout.places.len() && layout.places.iter().all(|it| it.may_go);
    let last_to_go =
        if workload.zones.len() > 1 && !are_alike { *by_zone.values().max()? } else { 1 };
    let hosts = zones.len().saturating_sub(last_to_go + 1).max(1);
    (workload.service.placement.spreads && workload.wanted > 1).then_some(hosts as u32)
}

/// A service that ECS's own strategy would leave on one host or in one zone, without this place.
pub(super) fn narrowed<'a>(
    scene: &Scene<'a>,
    layout: &Layout<'a>,
    going: usize,
) -> Option<&'a str> {
    let going = &layout.places[going];
    // Auto Scaling takes a host from a largest zone, if that has one to take.
    let group = scene.group_of(going.host)?;
    let is_in_turn = scene.zones_without(group, |_| false).may_lose(scene.zone(going.host));
    if !is_in_turn && !group.members.values().any(|member| member.protected) {
        return None;
    }
    let others = layout.places.iter().filter(|place| place.host.index != going.host.index);
    let stays = Vec::from_iter(scene.fleet.hosts.iter().map(|it| it.index != going.host.index));
    let landing = Landing { fleet: scene.fleet, needs: &going.tasks, stays: &stays };
    landing.narrows(others.map(|place| (place.host.index, &place.site)))
}

/// `MAX_UTILIZATION`, if the largest hosts go, and why one more of the `most` may not.
pub(super) fn by_real_use<'a>(
    scene: &Scene<'a>,
    layout: &Layout<'a>,
    most: u32,
) -> Option<(u32, Stay)> {
    let may_go = layout.places.iter().filter(|place| place.may_go);
    let mut hosts = Vec::from_iter(may_go.map(|place| place.host));
    hosts.sort_by_key(|host| Reverse(host.registration().registered));
    let hold = |nth: usize| utilization::of_cluster(scene, &hosts[..nth], hosts[nth], []);
    let counts = Vec::from_iter(0..hosts.len().min(most as usize));
    let first_held = *counts.get(counts.partition_point(|&nth| hold(nth).is_none()))?;
    Some((first_held as u32, hold(first_held)?))
}
