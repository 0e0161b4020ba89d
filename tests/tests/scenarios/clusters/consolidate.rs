//! `consolidate` mode, beside the model of managed scaling.

use ballast_sim::{GROUP, ManagedScaling, ProviderShare};

use super::*;

pub(super) const CONSOLIDATE: &[(&str, &str)] =
    &[("SCALING_MODE", "consolidate"), ("HEADROOM", "0")];

/// Nine hosts with one task each, of a service that uses the capacity provider. Three would do.
pub(super) fn spread_thin(world: &mut World, target_percent: u32) {
    let mut managed = ManagedScaling::new(120);
    managed.target_percent = target_percent;
    world.groups[0].managed = Some(managed);
    world.groups[0].capacity_provider = Some(GROUP.into());
    world.add_hosts(9);
    let providers = vec![ProviderShare { provider: GROUP.into(), base: 0, weight: 1 }];
    world.add_service(ServiceSpec { providers, ..service("web", 9, 512) });
}

#[test]
fn hosts_that_ecs_protects_are_emptied_and_none_is_launched_again() {
    check(
        CONSOLIDATE,
        |world| spread_thin(world, 100),
        async |rig| {
            rig.run(3 * HOUR).await;
            assert_eq!((hosts(rig), launches(rig)), (3, 0));
            assert!(grows(rig, "web", 30, 5 * MINUTE).await);
            assert_eq!(rig.world().record.calls_to("autoscaling:SetDesiredCapacity"), 0);
        },
    );
}

#[test]
fn retiring_hosts_are_taken_back_as_soon_as_tasks_queue() {
    let variables = [CONSOLIDATE, &[("DISRUPTION_BUDGET", "100")]].concat();
    check(
        &variables,
        |world| spread_thin(world, 100),
        async |rig| {
            let drains =
                |world: &mut World| world.hosts().iter().any(|h| h.statuses == ["DRAINING"]);
            assert!(rig.run_until(10 * MINUTE, drains).await);
            assert!(grows(rig, "web", 30, 25).await);
            assert_eq!(launches(rig), 0);
        },
    );
}

#[test]
fn below_a_target_of_100_it_declines_and_says_why() {
    check(
        CONSOLIDATE,
        |world| spread_thin(world, 80),
        async |rig| {
            rig.run(HOUR).await;
            assert_eq!((hosts(rig), launches(rig), rig.world().record.tasks_moved), (12, 3, 0));
            ballast_tests::scene::assert_logged(rig, "set the target capacity to 100");
        },
    );
}
