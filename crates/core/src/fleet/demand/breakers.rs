//! The room for deployments that would trip their circuit breakers before a new host could join.
//!
//! ECS counts each try that finds no room as a failure, and a small service may have only three. The
//! room is not launched for, but no host goes that would take it away.

use std::cmp::Reverse;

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
/// Each costs a packing for each host that may go.
const MOST_SERVICES: usize = 100;

/// For each set of small services that deploy together: one with a breaker, and the tasks that they all
/// start at once. ECS gives room to whichever asks first, so each needs its own. A large service's is
/// not kept, or one small service would double the cluster. It takes so many `launches` to make room.
pub(crate) fn at_risk<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'_>,
    launches: i32,
) -> Vec<(&'a str, Vec<Need<'a>>)> {
    let may_trip = |workload: &&Workload<'_>| workload.may_trip(scene.fleet.snapshot);
    if !keeps_any(scene, &[group.index]) || !scene.fleet.replica_services().any(|it| may_trip(&it))
    {
        return Vec::new();
    }
    let boot = group.memory.health.boot_seconds;
    let boot = boot.map_or(USUAL_BOOT, |it| SignedDuration::from_secs(it.into()));
    let is_small = |workload: &&Workload<'_>| {
        let time = BETWEEN_FAILURES * workload.service.failures_to_trip() as i32;
        time <= (UNTIL_A_LAUNCH + boot) * launches
    };
    let mut services = Vec::from_iter(scene.fleet.replica_services().filter(is_small));
    services.sort_by_key(|it| it.version.created_at);
    let began_together = |a: &&Workload<'_>, b: &&Workload<'_>| {
        let times = a.version.created_at.zip(b.version.created_at);
        times.is_some_and(|(a, b)| b.duration_since(a) <= TOGETHER)
    };
    let extra_tasks = |&workload: &&'a Workload<'a>| {
        let need = Need::of(workload, workload.only_provider())?;
        Some(Need { tasks: workload.service.extra_tasks(), ..need }).filter(|it| it.tasks > 0)
    };
    let of_set = |set: &[&'a Workload<'a>]| {
        let tasks = Vec::from_iter(set.iter().filter_map(extra_tasks));
        let guarded = tasks.iter().filter_map(|need| need.workload).find(may_trip)?.name();
        tasks.iter().any(|need| may_hold(scene, group, need)).then_some((guarded, tasks))
    };
    let mut sets = Vec::from_iter(services.chunk_by(began_together).filter_map(of_set));
    cut_to_most_services(scene, group, &mut sets);
    sets
}

/// The group's own come first, and then the largest, in whose room the others mostly fit.
fn cut_to_most_services<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'_>,
    sets: &mut Vec<(&'a str, Vec<Need<'a>>)>,
) {
    let rank = |need: &Need<'a>| {
        let size = u64::from(need.tasks) * need.shape.size.weight();
        (!may_hold(scene, group, need), Reverse(size), need.workload.map(Workload::name))
    };
    let mut ranks = Vec::from_iter(sets.iter().flat_map(|(_, tasks)| tasks).map(rank));
    ranks.sort_unstable();
    if let Some(first_left_out) = ranks.get(MOST_SERVICES) {
        sets.iter_mut().for_each(|(_, tasks)| tasks.retain(|need| rank(need) < *first_left_out));
        sets.retain(|(_, tasks)| !tasks.is_empty());
    }
}
