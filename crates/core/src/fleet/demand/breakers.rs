//! The room for deployments that would trip their circuit breakers before a new host could join.
//!
//! ECS counts each try that finds no room as a failure, and a small service may have only three. The
//! room is not launched for, but no host goes that would take it away.

use jiff::SignedDuration;

use super::ahead::USUAL_BOOT;
use super::headroom::keeps_any;
use super::pool::may_hold;
use crate::fleet::observed::Workload;
use crate::fleet::placement::Need;
use crate::fleet::scene::{GroupView, Scene};

/// AWS doesn't say how often ECS tries.
const BETWEEN_FAILURES: SignedDuration = SignedDuration::from_mins(1);
/// From a deployment to a launch, at worst: a run, an alarm and its policy.
const UNTIL_A_LAUNCH: SignedDuration = SignedDuration::from_mins(3);
/// Services whose last deployments began so close together probably share a stack or a pipeline.
const TOGETHER: SignedDuration = SignedDuration::from_mins(5);

/// For each set of services that deploy together: one whose breaker could trip, and the tasks that
/// they all start at once. ECS gives room to whichever asks first, so the others' count too.
pub(crate) fn at_risk<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'_>,
) -> Vec<(&'a str, Vec<Need<'a>>)> {
    let boot = group.memory.health.boot_seconds;
    let boot = boot.map_or(USUAL_BOOT, |it| SignedDuration::from_secs(it.into()));
    let trips_first = |workload: &Workload<'_>| {
        let time = BETWEEN_FAILURES * workload.service.failures_to_trip() as i32;
        workload.may_trip(scene.fleet.snapshot) && time <= UNTIL_A_LAUNCH + boot
    };
    if !keeps_any(scene, &[group.index]) || !scene.fleet.replica_services().any(trips_first) {
        return Vec::new();
    }
    let extra_tasks = |workload: &&'a Workload<'a>| {
        let need = Need::of(workload, workload.only_provider())?;
        let need = Need { tasks: workload.service.extra_tasks(), ..need };
        (need.tasks > 0 && may_hold(scene, group, &need)).then_some(need)
    };
    let of_set = |set: Vec<&'a Workload<'a>>| {
        let tasks = Vec::from_iter(set.iter().filter_map(extra_tasks));
        let service = tasks.iter().filter_map(|need| need.workload).find(|it| trips_first(it))?;
        Some((service.name(), tasks))
    };
    deployed_together(scene).into_iter().filter_map(of_set).collect()
}

fn deployed_together<'a>(scene: &Scene<'a>) -> Vec<Vec<&'a Workload<'a>>> {
    let mut services = Vec::from_iter(scene.fleet.replica_services());
    services.sort_by_key(|it| it.version.created_at);
    let mut sets: Vec<Vec<&Workload<'_>>> = Vec::new();
    for service in services {
        let began_with = |set: &&mut Vec<&Workload<'_>>| {
            let times = set[0].version.created_at.zip(service.version.created_at);
            times.is_some_and(|(first, own)| own.duration_since(first) <= TOGETHER)
        };
        match sets.last_mut().filter(began_with) {
            Some(set) => set.push(service),
            None => sets.push(vec![service]),
        }
    }
    sets
}
