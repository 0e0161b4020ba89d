//! Hosts that aren't what the others are, and clusters that are hard to read.

use ballast_sim::Home;

use super::*;

#[test]
fn a_task_that_fits_only_without_the_boot_time_agent_gets_one_trial_at_most() {
    let scene = |world: &mut World| {
        let boot_tasks = vec![TaskSpec::sized(256, 128).into()];
        world.groups[0].types = vec![HostType { boot_tasks, ..HostType::default() }];
        world.add_hosts(2);
        world.add_service(service("web", 2, 128));
        world.add_service(service("large", 1, 1900));
    };
    check(&[], scene, async |rig| {
        rig.run(3 * HOUR).await;
        assert!(launches(rig) <= 1, "{} launches", launches(rig));
        assert!(alarms(rig, "TasksWithoutRoom"));
    });
}

#[test]
fn a_larger_type_in_the_launch_template_is_tried_once_and_then_planned_on() {
    let scene = |world: &mut World| {
        world.groups[0].types = real("c5.large");
        world.add_hosts(2);
        world.add_service(service("web", 6, 512));
        world.add_service(service("large", 0, 3000));
    };
    check(&[], scene, async |rig| {
        rig.world().groups[0].change_template(real("m5.2xlarge"));
        assert!(grows(rig, "large", 8, 7 * MINUTE).await);
        rig.run(10 * MINUTE).await;
        // Two tasks to a host, and one more host for the headroom.
        assert_eq!(launches(rig), 5);
    });
}

#[test]
fn a_host_outside_the_group_is_left_alone_and_blocks_nothing() {
    let scene = |world: &mut World| {
        world.add_host(Home::NoGroup, HostType::default(), None);
        world.add_hosts(1);
        world.add_service(service("web", 4, 512));
    };
    check(&[], scene, async |rig| {
        assert!(grows_in_one_step(rig, "web", 30).await);
        rig.world().set_desired("web", 4);
        rig.run(40 * MINUTE).await;
        let outside = rig.world().hosts().remove(0);
        assert_eq!((outside.status(), outside.group), (Some("ACTIVE"), None));
        // One host would do beside it, but the service stays in two zones.
        assert_eq!(hosts(rig), 3);
    });
}

#[test]
fn five_thousand_services_are_planned_for() {
    let scene = |world: &mut World| {
        world.add_hosts(3);
        for number in 0..5000 {
            world.add_service(ServiceSpec::new(&format!("s{number}"), 1, TaskSpec::sized(1, 1)));
        }
    };
    // A cold process reads ten task definitions a second.
    check(&[], scene, async |rig| assert!(grows(rig, "s4999", 2000, 25 * MINUTE).await));
}
