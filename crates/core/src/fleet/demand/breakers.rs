//! The room for deployments that would trip their circuit breakers before a new host could join.
//!
//! ECS counts each try that finds no room as a failure, and a small service may have only three. The
//! room is never launched for, but no host goes that would take it away.

use jiff::SignedDuration;

use super::ahead::USUAL_BOOT;
use super::headroom::{keeps_any, so_many};
use super::pool::may_hold;
use crate::fleet::observed::Workload;
use crate::fleet::placement::{Headroom, Need};
use crate::fleet::scene::Scene;

/// AWS doesn't say how often ECS tries.
const BETWEEN_FAILURES: SignedDuration = SignedDuration::from_mins(1);
/// From a deployment to a launch, at worst: a run, an alarm and its policy.
const UNTIL_A_LAUNCH: SignedDuration = SignedDuration::from_mins(3);

/// For each such service, the tasks that its next deployment starts at once, and their groups.
pub(crate) fn at_risk<'a>(scene: &Scene<'a>) -> Vec<(Need<'a>, Vec<usize>)> {
    let of_service = |workload: &'a Workload<'a>| {
        let service = workload.service;
        let need = Need { tasks: service.extra_tasks(), ..Need::of(workload, None)? };
        let groups = scene.groups.iter().filter(|group| may_hold(scene, group, &need));
        let boot = groups.clone().next()?.memory.health.boot_seconds;
        let boot = boot.map_or(USUAL_BOOT, |it| SignedDuration::from_secs(it.into()));
        let trips_first =
            BETWEEN_FAILURES * service.failures_to_trip() as i32 <= UNTIL_A_LAUNCH + boot;
        let groups = Vec::from_iter(groups.map(|group| group.index));
        (trips_first && need.tasks > 0 && keeps_any(scene, &groups)).then_some((need, groups))
    };
    let services = scene.fleet.replica_services().filter(|it| it.may_trip(scene.fleet.snapshot));
    services.filter_map(of_service).collect()
}

/// The room to keep, with theirs.
pub(crate) fn with_their_room(scene: &Scene<'_>) -> Vec<Headroom> {
    let mut all = scene.headroom.to_vec();
    for (need, groups) in at_risk(scene) {
        let room = so_many(scene, need.tasks, need.shape, &groups);
        all.extend(Some(room).filter(|it| !it.groups.is_empty() && !all.contains(it)));
    }
    all
}
