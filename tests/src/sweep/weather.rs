//! What a seed picks, for both sweeps.

use ballast_lab::Rig;
use ballast_sim::{Faults, Placement, ServiceSpec, TaskSpec, World};
use fastrand::Rng;

use super::checker::Checker;

pub(super) fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub(super) fn one_in(rng: &mut Rng, times: u32) -> bool {
    rng.u32(..times) == 0
}

/// Each fault is off in a third of the seeds, so that none hides another.
fn faults(rng: &mut Rng) -> Faults {
    let mut up_to = |most: f64| if one_in(rng, 3) { 0.0 } else { rng.f64() * most };
    Faults {
        throttle: up_to(0.3),
        server_error: up_to(0.2),
        timeout: up_to(0.05),
        lost_reply: up_to(0.04),
        stale_read: up_to(0.9),
        short_page: up_to(0.4),
        duplicate: up_to(0.04),
        reorder: up_to(0.5),
        crash: up_to(0.02),
        ..Faults::default()
    }
}

pub(super) fn task(rng: &mut Rng) -> TaskSpec {
    TaskSpec {
        task_level: rng.bool(),
        start_seconds: rng.u32(1..30),
        deregister_seconds: pick(rng, &[0, 0, 5, 30, 120, 300]),
        stop_seconds: pick(rng, &[1, 5, 30, 120]),
        ..TaskSpec::sized(pick(rng, &[128, 256, 512, 1024]), pick(rng, &[128, 512, 900]))
    }
}

/// Adds a daemon to half the clusters, and one to three services.
pub(super) fn add_services(
    world: &mut World,
    rng: &mut Rng,
    unusual: impl Fn(&mut Rng, &mut TaskSpec),
) -> Vec<String> {
    if rng.bool() {
        let stop_seconds = pick(rng, &[1, 30, 30, u32::MAX]);
        world.add_service(ServiceSpec::daemon(
            "agent",
            TaskSpec { stop_seconds, ..TaskSpec::sized(64, 64) },
        ));
    }
    let names: Vec<_> = (0..rng.u32(1..=3)).map(|n| format!("service-{n}")).collect();
    for name in &names {
        let percentages = [(100, 200), (100, 200), (100, 200), (50, 100), (0, 100), (100, 100)];
        let (minimum_percent, maximum_percent) = pick(rng, &percentages);
        let mut task = task(rng);
        unusual(rng, &mut task);
        world.add_service(ServiceSpec {
            minimum_percent,
            maximum_percent,
            placement: pick(rng, &[Placement::Spread, Placement::Binpack]),
            distinct_hosts: one_in(rng, 12),
            ..ServiceSpec::new(name, rng.u32(1..=6), task)
        });
    }
    names
}

/// Deploys the drainer of these groups with the seed's settings, and starts the faults.
pub(super) fn begin(
    rig: &mut Rig,
    rng: &mut Rng,
    checker: &mut Checker,
    groups: &[&str],
    calm_at: u64,
) {
    checker.timeout = pick(rng, &[60, 300, 600, 900, 1800]);
    checker.stop_before = pick(rng, &[0, 120, 660, 660]);
    checker.calm_at = calm_at;
    let detection = one_in(rng, 4);
    let (timeout, stop_before) = (checker.timeout.to_string(), checker.stop_before.to_string());
    crate::scene::drainer(
        rig,
        &[
            ("AUTO_SCALING_GROUPS", &groups.join(",")),
            ("DRAINING_TIMEOUT", &timeout),
            ("STOP_TASKS_BEFORE_TIMEOUT", &stop_before),
            ("RECURSIVE_LOOP", if detection { "terminate" } else { "allow" }),
        ],
    );
    rig.lambda.mapping.loop_detection = detection;
    // Lambda's documentation doesn't say how loop detection treats a batch of several chains.
    rig.lambda.mapping.batch_size = if detection { 1 } else { pick(rng, &[1, 10]) };
    let mut world = rig.world();
    world.unknowns.draw_for_draining(rng);
    world.faults = faults(rng);
    world.latency_ms = rng.u64(5..200);
}

/// What may befall a host in any second before the calm: about once in `every` seconds.
pub(super) fn mishap(world: &mut World, rng: &mut Rng, checker: &mut Checker, every: u32) {
    if !one_in(rng, every) {
        return;
    }
    let Some(host) = rng.choice(world.hosts()) else { return };
    match rng.u32(..8) {
        0 => world.lose(&host.id),
        1 => world.complete_action(&host.id),
        2 => world.set_connected(&host.id, false),
        3 | 4 => world.set_connected(&host.id, true),
        5 if !checker.warnings.contains_key(&host.id) => {
            world.interrupt(&host.id);
            checker.warnings.insert(host.id, world.now());
        }
        6 => world.faults.ecs_down = !world.faults.ecs_down,
        _ => world.faults.ecs_down = false,
    }
}
