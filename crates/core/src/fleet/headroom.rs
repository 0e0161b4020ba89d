//! Which shapes get the headroom, how much, and in which groups.

use super::group::GroupView;
use super::index::Workload;
use super::metric::shapes;
use super::placement::Headroom;
use super::pool::{self, Pool};
use super::scene::Scene;
use crate::model::Shape;
use crate::settings;

/// Each pool has a headroom. A service that takes a host for each task gets none.
pub(super) fn find(scene: &Scene<'_>, pools: &[Pool<'_>]) -> Vec<Headroom> {
    let replicas = || scene.fleet.replicas();
    let all_one_per_host = replicas().next().is_some() && replicas().all(Workload::one_per_host);
    if all_one_per_host && scene.settings.shape_is_auto() {
        return Vec::new();
    }
    let has_a_shape = |pool: &&Pool<'_>| !pool.workloads.iter().all(|w| w.one_per_host());
    let shaped = Vec::from_iter(pools.iter().filter(has_a_shape));
    let mut all = if shaped.is_empty() {
        let load = std::array::from_fn(|nth| pools.iter().map(|pool| pool.load[nth]).sum());
        let groups = (0..scene.groups.len()).collect();
        of_pool(scene, &Pool { groups, load, workloads: Vec::new() })
    } else {
        shaped.into_iter().flat_map(|pool| of_pool(scene, pool)).collect()
    };
    all.retain(|headroom| !headroom.groups.is_empty());
    all
}

fn of_pool(scene: &Scene<'_>, pool: &Pool<'_>) -> Vec<Headroom> {
    // If some new host could not hold the shape, hosts would be launched for it without end.
    let holding = |shape: &Shape| {
        let holds = |group: &GroupView<'_>| group.prospects.iter().all(|s| s.room.slots(shape) > 0);
        Vec::from_iter(pool.groups.iter().copied().filter(|&index| holds(&scene.groups[index])))
    };
    let workloads = pool.workloads.iter().copied().filter(|workload| !workload.one_per_host());
    let shapes = shapes(workloads, scene.settings, |shape| !holding(shape).is_empty());
    let headroom = |(shape, _)| {
        let groups = holding(&shape);
        Headroom { slots: slots(scene, pool, &groups, &shape), groups, shape }
    };
    shapes.into_iter().map(headroom).collect()
}

/// A percentage is of the slots that the load takes up on new hosts, by the resource that runs out
/// first. The slots that are really in use would change with each retirement, and never settle.
fn slots(scene: &Scene<'_>, pool: &Pool<'_>, groups: &[usize], shape: &Shape) -> u32 {
    let percent = match scene.settings.headroom {
        settings::Headroom::Slots(slots) => return slots,
        settings::Headroom::Percent(percent) => percent,
    };
    let Some(site) = groups.iter().flat_map(|&index| &scene.groups[index].prospects).next() else {
        return 0;
    };
    let share = u64::from(site.room.slots(shape)) * u64::from(percent);
    let by_resource = pool.load.into_iter().zip(pool::filling(&site.room));
    let slots = by_resource.filter(|&(_, host)| host > 0);
    let slots = slots.map(|(load, host)| load.saturating_mul(share).div_ceil(host * 100)).max();
    u32::try_from(slots.unwrap_or(0)).unwrap_or(u32::MAX)
}
