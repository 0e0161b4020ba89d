//! Launches that fail or never join, agents that die, and calls that are refused.

use super::*;

/// Hosts in one zone, and a service with four tasks to a host.
fn web_on(world: &mut World, hosts: u32, tasks: u32) {
    world.groups[0].zones = 1;
    world.add_hosts(hosts);
    world.add_service(service("web", tasks, 512));
}

/// Two full hosts, and an empty third that is the headroom.
fn with_an_empty_host(world: &mut World) {
    web_on(world, 2, 8);
    world.add_hosts(1);
}

fn has(world: &World, host: &str) -> bool {
    world.hosts().iter().any(|other| other.id == host)
}

fn connected(rig: &Rig) -> usize {
    rig.world().hosts().iter().filter(|host| host.connected).count()
}

#[test]
fn a_launch_that_never_joins_blocks_no_other_and_is_replaced() {
    check(
        &[],
        |world| web_on(world, 2, 6),
        async |rig| {
            rig.world().groups[0].launches_that_never_join = 1;
            rig.world().set_desired("web", 8);
            rig.run(12 * MINUTE).await;
            let absent = rig.world().hosts().remove(2);
            assert_eq!(absent.status(), None);
            assert!(grows_in_one_step(rig, "web", 24).await);
            assert!(rig.run_until(10 * MINUTE, |world| !has(world, &absent.id)).await);
        },
    );
}

#[test]
fn when_no_launch_ever_joins_it_backs_off_and_a_metric_says_so() {
    check(
        &[],
        |world| web_on(world, 1, 2),
        async |rig| {
            rig.world().groups[0].launches_that_never_join = u32::MAX;
            rig.world().set_desired("web", 6);
            rig.run(3 * HOUR).await;
            let early = launches(rig);
            rig.run(3 * HOUR).await;
            let late = launches(rig) - early;
            assert!((2..=8).contains(&early) && late <= 3, "{early} launches, and then {late}");
            assert!(alarms(rig, "LaunchesFailing") || alarms(rig, "SickHosts"));
        },
    );
}

#[test]
fn a_request_that_failed_is_withdrawn_when_the_load_falls() {
    check(
        &[],
        |world| web_on(world, 1, 2),
        async |rig| {
            rig.world().groups[0].launches_fail = true;
            rig.world().set_desired("web", 46);
            rig.run(10 * MINUTE).await;
            let alarmed = alarms(rig, "LaunchesFailing");
            rig.world().set_desired("web", 2);
            rig.run(10 * MINUTE).await;
            rig.world().groups[0].launches_fail = false;
            rig.run(10 * MINUTE).await;
            assert_eq!((launches(rig), hosts(rig)), (0, 1));
            assert!(alarmed && !alarms(rig, "LaunchesFailing"));
        },
    );
}

#[test]
fn retiring_hosts_are_taken_back_when_launches_fail() {
    let scene = |world: &mut World| {
        web_on(world, 2, 6);
        world.add_hosts(2);
    };
    check(&[], scene, async |rig| {
        let draining = |w: &World| w.hosts().iter().filter(|h| h.statuses == ["DRAINING"]).count();
        assert!(rig.run_until(10 * MINUTE, |world| draining(world) == 2).await);
        rig.world().groups[0].launches_fail = true;
        rig.world().groups[0].resize(7);
        assert!(grows(rig, "web", 16, 2 * MINUTE).await);
    });
}

#[test]
fn an_empty_host_whose_agent_is_dead_is_replaced() {
    check(&[], with_an_empty_host, async |rig| {
        let dead = rig.world().hosts().remove(2).id;
        rig.world().set_connected(&dead, false);
        rig.run(9 * MINUTE).await;
        assert_eq!((connected(rig), hosts(rig)), (3, 4));
        assert!(rig.run_until(10 * MINUTE, |world| !has(world, &dead)).await);
    });
}

#[test]
fn a_registration_whose_instance_is_gone_is_no_headroom() {
    check(&[], with_an_empty_host, async |rig| {
        let gone = rig.world().hosts().remove(2).id;
        rig.world().set_connected(&gone, false);
        rig.world().terminate(&gone, true);
        rig.world().complete_action(&gone);
        rig.run(4 * MINUTE).await;
        assert_eq!((connected(rig), hosts(rig)), (3, 3));
    });
}

#[test]
fn no_host_ends_while_every_agent_is_disconnected() {
    check(&[], with_an_empty_host, async |rig| {
        let ids = Vec::from_iter(rig.world().hosts().into_iter().map(|host| host.id));
        ids.iter().for_each(|id| rig.world().set_connected(id, false));
        rig.run(45 * MINUTE).await;
        let is_raise = |act: &ballast_sim::Act| matches!(act, ballast_sim::Act::Raised { .. });
        assert!(rig.world().record.removals.iter().all(|call| is_raise(&call.act)));
        assert!(alarms(rig, "SickHosts"));
    });
}

#[test]
fn a_denied_read_that_only_scale_in_needs_does_not_stop_scale_out() {
    for action in
        ["ecs:GetTaskProtection", "autoscaling:DescribeInstanceRefreshes", "dynamodb:GetItem"]
    {
        let scene = |world: &mut World| {
            web_on(world, 4, 4);
            world.faults.denied.insert(action.into());
        };
        check(&[], scene, async |rig| assert!(grows_in_one_step(rig, "web", 30).await, "{action}"));
    }
}

#[test]
fn no_task_is_moved_until_its_protection_can_be_read() {
    let scene = |world: &mut World| {
        web_on(world, 4, 4);
        world.faults.denied.insert("ecs:GetTaskProtection".into());
    };
    check(&[], scene, async |rig| {
        rig.run(HOUR).await;
        assert_eq!(rig.world().record.tasks_moved, 0);
        rig.world().faults.denied.clear();
        rig.run(HOUR).await;
        assert!(rig.world().record.tasks_moved > 0);
    });
}

#[test]
fn a_failed_second_look_at_a_host_stops_only_its_termination() {
    const READ: &str = "ecs:DescribeContainerInstances";
    check(&[], with_an_empty_host, async |rig| {
        let dead = rig.world().hosts().remove(2).id;
        rig.world().set_connected(&dead, false);
        rig.world().latency_ms = 1000;
        for minute in 0..25 {
            if minute == 20 {
                // This takes the headroom. No task waits, so only scheduled runs follow.
                rig.world().set_desired("web", 12);
            }
            // A run has read the hosts once by the time that it reads its record.
            let reads = |world: &World| world.record.calls_to("dynamodb:GetItem");
            let before = reads(&rig.world());
            assert!(rig.run_until(2 * MINUTE, |world| reads(world) > before).await);
            rig.world().faults.denied.insert(READ.into());
            rig.run(30).await;
            rig.world().faults.denied.remove(READ);
        }
        assert!(has(&rig.world(), &dead));
        assert_eq!(connected(rig), 4);
    });
}

#[test]
fn a_throttled_raise_is_tried_again_in_the_same_run() {
    check(
        &[],
        |world| web_on(world, 2, 6),
        async |rig| {
            rig.world().faults.throttled.insert("autoscaling:SetDesiredCapacity");
            rig.world().set_desired("web", 30);
            let tried =
                |world: &mut World| world.record.calls_to("autoscaling:SetDesiredCapacity") > 0;
            assert!(rig.run_until(10, tried).await);
            rig.world().faults.throttled.clear();
            assert!(grows_in_one_step(rig, "web", 30).await);
        },
    );
}
