//! The room for deployments that would trip their circuit breakers before a new host could join.
//!
//! ECS counts each try that finds no room as a failure, and a small service may have only three. The
//! room is not launched for, but no host goes that would take it away.

use jiff::SignedDuration;

use super::ahead::USUAL_BOOT;
use super::headroom::keeps_any;
use super::pool::may_hold;
use crate::fleet::observed::Workload;
use crate::fleet::placement::{Need, Site};
use crate::fleet::scene::{GroupView, Scene};

/// AWS doesn't say how often ECS tries.
const BETWEEN_FAILURES: SignedDuration = SignedDuration::from_mins(1);
/// From a deployment to a launch, at worst: a run, an alarm and its policy.
const UNTIL_A_LAUNCH: SignedDuration = SignedDuration::from_mins(3);

/// For each such service that the group keeps room for, the tasks that its next deployment starts at once.
pub(crate) fn at_risk<'a>(scene: &Scene<'a>, group: &GroupView<'_>) -> Vec<Need<'a>> {
    let boot = group.memory.health.boot_seconds;
    let boot = boot.map_or(USUAL_BOOT, |it| SignedDuration::from_secs(it.into()));
    let trips_first = |workload: &&Workload<'_>| {
        let time = BETWEEN_FAILURES * workload.service.failures_to_trip() as i32;
        workload.may_trip(scene.fleet.snapshot) && time <= UNTIL_A_LAUNCH + boot
    };
    let deployment = |workload: &'a Workload<'a>| {
        let need = Need::of(workload, workload.only_provider())?;
        Some(Need { tasks: workload.service.extra_tasks(), ..need })
    };
    let services = scene.fleet.replica_services().filter(trips_first).filter_map(deployment);
    services.filter(|it| keeps_any(scene, &[group.index]) && may_hold(scene, group, it)).collect()
}

/// How many of the tasks fit.
pub(crate) fn room_for<'s, 'a: 's>(
    sites: impl Iterator<Item = &'s Site<'a>>,
    need: &Need<'a>,
) -> u32 {
    let mut fit = 0;
    for site in sites.filter(|site| site.takes_tasks) {
        if fit == need.tasks {
            break;
        }
        fit += site.fit(need).unwrap_or(0).min(need.tasks - fit);
    }
    fit
}
