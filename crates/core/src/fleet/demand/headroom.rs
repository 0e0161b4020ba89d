//! Which shapes get the headroom, how much, and in which groups.

use super::pool;
use super::pool::Pool;
use super::shapes::shapes;
use crate::fleet::observed::Workload;
use crate::fleet::placement::Headroom;
use crate::fleet::scene::{GroupView, Scene};
use crate::model::Shape;
use crate::settings;

/// Each pool has a headroom, for the shapes of its services or else the one in the settings.
pub(crate) fn find(scene: &Scene<'_>, pools: &[Pool<'_>]) -> Vec<Headroom> {
    let (mut all, mut last_slots) = (Vec::new(), Vec::new());
    use settings::Headroom::{Percent, Slots};
    let keeps_any = !matches!(scene.settings.headroom, Slots(0) | Percent(0));
    for pool in pools {
        let (large, others): (Vec<_>, Vec<_>) =
            pool.workloads.iter().partition(|workload| takes_a_host(scene, pool, workload));
        all.extend(
            (!others.is_empty()).then(|| of_pool(scene, pool, &others)).into_iter().flatten(),
        );
        // With no room for one new task, ECS would count a failure each time that it tries.
        let at_risk = large.into_iter().filter(|it| {
            !it.one_per_host() && it.may_trip(scene.fleet.snapshot) && !it.service.can_stop_first()
        });
        let shapes = at_risk.filter(|_| keeps_any).filter_map(Workload::shape);
        last_slots.extend(shapes.map(|shape| (shape, pool)));
    }
    let has_services = pools.iter().any(|pool| !pool.workloads.is_empty());
    if all.is_empty() && !(has_services && scene.settings.shape_is_auto()) {
        let load = std::array::from_fn(|nth| pools.iter().map(|pool| pool.load[nth]).sum());
        let groups = (0..scene.groups.len()).collect();
        all = of_pool(scene, &Pool { groups, load, workloads: Vec::new() }, &[]);
    }
    all.extend(last_slots.into_iter().map(|(shape, pool)| Headroom {
        shape: shape.clone(),
        slots: 1,
        groups: holding(scene, pool, shape),
    }));
    all.retain(|headroom| !headroom.groups.is_empty());
    all
}

/// Whether each slot for its tasks would be an idle host: they take over half of one, or can't share.
/// What the operator has set of the shape is kept, however large.
fn takes_a_host(scene: &Scene<'_>, pool: &Pool<'_>, workload: &Workload<'_>) -> bool {
    let (Some(mut shape), settings) = (workload.shape().cloned(), scene.settings) else {
        return false;
    };
    shape.size.cpu = settings.cpu.map_or(shape.size.cpu, |_| 0);
    shape.size.memory_mib = settings.memory_mib.map_or(shape.size.memory_mib, |_| 0);
    let sites = pool.groups.iter().flat_map(|&index| &scene.groups[index].prospects);
    let is_large = sites.map(|site| site.room.slots(&shape)).max() == Some(1);
    workload.one_per_host() || (is_large && settings.shape_is_auto())
}

fn of_pool(scene: &Scene<'_>, pool: &Pool<'_>, workloads: &[&Workload<'_>]) -> Vec<Headroom> {
    let fits = |shape: &Shape| !holding(scene, pool, shape).is_empty();
    let headroom = |(shape, _)| {
        let groups = holding(scene, pool, &shape);
        Headroom { slots: slots(scene, pool, &groups, &shape), groups, shape }
    };
    shapes(workloads.iter().copied(), scene.settings, fits).into_iter().map(headroom).collect()
}

/// The pool's groups of which each new host may have a slot. Others would launch for it without end.
fn holding(scene: &Scene<'_>, pool: &Pool<'_>, shape: &Shape) -> Vec<usize> {
    let holds = |group: &GroupView<'_>| group.at_best().all(|site| site.room.slots(shape) > 0);
    pool.groups.iter().copied().filter(|&index| holds(&scene.groups[index])).collect()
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
