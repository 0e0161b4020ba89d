//! Several groups in one deployment.

use ballast_sim::GROUP;

use super::*;

const BOTH: &[(&str, &str)] = &[("AUTO_SCALING_GROUPS", "second")];

fn size(world: &World, group: &str) -> usize {
    world.hosts().iter().filter(|host| host.group.as_deref() == Some(group)).count()
}

fn sizes(rig: &Rig) -> [usize; 2] {
    [GROUP, "second"].map(|group| size(&rig.world(), group))
}

/// The group's last value of the metric.
fn slots(rig: &Rig, group: &str) -> f64 {
    let world = rig.world();
    let mut samples =
        world.record.metrics.iter().rev().filter(|s| s.name == "SchedulableContainers");
    samples.find(|sample| sample.dimensions.iter().any(|(_, name)| name == group)).unwrap().value
}

#[test]
fn only_the_group_that_a_service_is_bound_to_grows_and_shrinks() {
    let scene = |world: &mut World| {
        for (group, name) in [(GROUP, "web"), ("second", "batch")] {
            let mut types = real("c5.large");
            types[0].attributes.insert("role".into(), name.into());
            world.group_named(group).types = types;
            world.add_hosts_to(group, 2);
            let bound = member_of(&format!("attribute:role == {name}"), service(name, 4, 512));
            world.add_service(bound);
        }
    };
    check(BOTH, scene, async |rig| {
        assert!(grows_in_one_step(rig, "batch", 40).await);
        rig.run(2 * MINUTE).await;
        assert_eq!(sizes(rig), [2, 11]);
        assert_eq!([slots(rig, GROUP), slots(rig, "second")], [4.0, 4.0]);
        rig.world().set_desired("batch", 4);
        rig.run(30 * MINUTE).await;
        assert_eq!((sizes(rig), launches(rig)), ([2, 2], 9));
    });
}

#[test]
fn demand_falls_back_while_spot_is_sold_out_and_then_moves_back() {
    let scene = |world: &mut World| {
        world.add_hosts(5);
        world.add_service(service("web", 18, 512));
        world.group_named("second");
    };
    check(BOTH, scene, async |rig| {
        assert_eq!(sizes(rig), [5, 0]);
        let recovers_at = rig.world().now() + 25 * MINUTE;
        rig.world().groups[0].launches_fail = true;
        assert!(grows(rig, "web", 54, 7 * MINUTE).await);
        let left = recovers_at - rig.world().now();
        rig.run(left).await;
        assert_eq!(sizes(rig), [5, 9]);
        rig.world().groups[0].launches_fail = false;
        rig.run(75 * MINUTE).await;
        assert_eq!(sizes(rig), [14, 0]);
    });
}

#[test]
fn work_moves_back_once_the_preferred_groups_hosts_join_again() {
    let scene = |world: &mut World| {
        world.add_hosts(3);
        world.add_service(service("web", 10, 512));
        world.group_named("second");
    };
    check(BOTH, scene, async |rig| {
        rig.world().groups[0].launches_that_never_join = u32::MAX;
        assert!(grows(rig, "web", 30, HOUR).await);
        rig.run(HOUR).await;
        rig.world().groups[0].launches_that_never_join = 0;
        assert!(rig.run_until(4 * HOUR, |world| size(world, "second") == 0).await);
    });
}

#[test]
fn demand_falls_back_at_the_maximum_and_the_fallback_group_shrinks_first() {
    let scene = |world: &mut World| {
        world.add_hosts(3);
        world.groups[0].max = 4;
        world.add_service(service("web", 10, 512));
        world.add_hosts_to("second", 1);
    };
    check(BOTH, scene, async |rig| {
        rig.run(15 * MINUTE).await;
        assert_eq!(sizes(rig), [3, 0]);
        assert!(grows_in_one_step(rig, "web", 30).await);
        assert_eq!(sizes(rig), [4, 4]);
        rig.world().set_desired("web", 14);
        rig.run(HOUR).await;
        assert_eq!(sizes(rig), [4, 0]);
    });
}

#[test]
fn a_gpu_group_wakes_for_its_service_and_returns_to_zero() {
    let scene = |world: &mut World| {
        world.add_hosts(2);
        world.add_service(service("web", 6, 512));
        world.group_named("second").types = real("g4dn.xlarge");
        let task = TaskSpec { gpus: 1, ..TaskSpec::sized(1024, 1024) };
        world.add_service(ServiceSpec::new("model", 0, task));
    };
    check(BOTH, scene, async |rig| {
        assert_eq!(sizes(rig), [2, 0]);
        assert!(grows(rig, "model", 2, 7 * MINUTE).await);
        rig.run(20 * MINUTE).await;
        // A host for each task, and no idle one. No other task is moved there.
        assert_eq!((sizes(rig), rig.world().record.tasks_moved), ([2, 2], 0));
        rig.world().set_desired("model", 0);
        rig.run(30 * MINUTE).await;
        assert_eq!((sizes(rig), launches(rig)), ([2, 0], 2));
    });
}

#[test]
fn a_strategys_base_and_weights_are_kept() {
    let scene = |world: &mut World| {
        let share = |(provider, base, weight): (&str, u32, u32)| {
            world.group_named(provider).capacity_provider = Some(provider.into());
            world.add_hosts_to(provider, 2);
            ballast_sim::ProviderShare { provider: provider.into(), base, weight }
        };
        let providers = [(GROUP, 2, 1), ("second", 0, 3)].map(share).into();
        world.add_service(ServiceSpec { providers, ..service("web", 6, 512) });
    };
    check(BOTH, scene, async |rig| {
        // That is 10 tasks and 24, and two free slots beside each.
        assert!(grows_in_one_step(rig, "web", 34).await);
        rig.run(30 * MINUTE).await;
        assert_eq!(sizes(rig), [3, 7]);
    });
}
