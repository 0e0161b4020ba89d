//! Tasks that fail to start or stay PENDING.

use super::*;

fn everywhere(start: Start) -> StartFault {
    StartFault { start, ..StartFault::default() }
}

fn failing(cpu: u32) -> TaskSpec {
    TaskSpec { start: Start::Fail, ..TaskSpec::sized(cpu, 128) }
}

#[test]
fn failed_starts_are_tried_ever_more_slowly_and_are_no_lack_of_room() {
    let (mut world, _) = world_with(1);
    world.add_service(web(1, 128));
    world.add_start_fault(everywhere(Start::Fail));
    world.set_desired("web", 2);
    run(&mut world, 20);
    let stopped = call(&mut world, "ecs:ListTasks", json!({"desiredStatus": "STOPPED"}));
    let task = call(&mut world, "ecs:DescribeTasks", json!({"tasks": stopped["taskArns"]}));
    assert_eq!(task["tasks"][0]["stopCode"], "TaskFailedToStart");
    assert!(task["tasks"][0]["stoppedReason"].as_str().unwrap().starts_with("CannotPull"));

    // Delays of 15 s to 16 minutes, and then of 27.
    for (seconds, failures) in [(600, 6), (3000, 8), (3240, 10)] {
        run(&mut world, seconds);
        assert_eq!(world.record.starts_failed, failures);
    }
    assert_eq!(events_with(&mut world, "unable to consistently start tasks"), 1);
    assert_eq!((view(&world).running, view(&world).failing_to_start), (1, true));
    assert_eq!((world.record.seconds_without_room, world.placement_events.len()), (0, 0));

    world.remove_start_fault(&everywhere(Start::Fail));
    run(&mut world, 1650);
    assert_eq!((view(&world).running, view(&world).failing_to_start), (2, false));
}

#[test]
fn a_task_that_is_there_at_first_shows_how_long_it_took_to_start() {
    let (mut world, _) = world_with(1);
    let mut slow = web(1, 128);
    slow.task.start_seconds = 600;
    world.add_service(slow);
    let running = call(&mut world, "ecs:ListTasks", json!({}));
    let tasks = call(&mut world, "ecs:DescribeTasks", json!({"tasks": running["taskArns"]}));
    let second = |field| tasks["tasks"][0][field].as_i64().unwrap();
    assert_eq!(second("startedAt") - second("createdAt"), 600);
}

#[test]
fn a_fault_strikes_only_what_it_names() {
    let text = |name: &str| Some(name.to_owned());
    let hang = everywhere(Start::Hang);
    let first_host = Some(vec!["i-00000000000000001".to_owned()]);
    for (fault, running) in [
        (hang.clone(), 0),
        (StartFault { service: text("web"), ..hang.clone() }, 0),
        (StartFault { service: text("other"), ..hang.clone() }, 3),
        (StartFault { group: text(GROUP), ..hang.clone() }, 1),
        (StartFault { hosts: first_host, ..hang.clone() }, 2),
    ] {
        let (mut world, _) = world_with(2);
        world.add_hosts_to("spot", 1);
        world.add_service(web(0, 2048));
        world.add_start_fault(fault.clone());
        world.set_desired("web", 3);
        run(&mut world, 3600);
        assert_eq!((view(&world).running, view(&world).pending), (running, 3 - running));
        assert_eq!(view(&world).failing_to_start, running < 3);
        world.remove_start_fault(&fault);
        run(&mut world, 1);
        assert_eq!(view(&world).running, 3, "{fault:?}");
    }
}

#[test]
fn failed_starts_trip_the_circuit_breaker_and_a_new_revision_is_not_throttled() {
    let (mut world, _) = world_with(2);
    world.add_service(ServiceSpec { circuit_breaker: true, ..web(2, 128) });
    world.deploy_revision("web", failing(128));
    run(&mut world, 20);
    assert_eq!(described(&mut world)["deployments"][0]["failedTasks"], 2);
    assert!(!view(&world).failed);
    run(&mut world, 30);
    assert_eq!((view(&world).failed, view(&world).running), (true, 2));
    world.deploy_revision("web", TaskSpec::sized(128, 128));
    run(&mut world, 20);
    assert!(!world.is_rolling());
}

#[test]
fn a_daemon_that_fails_to_start_is_tried_again_and_throttled() {
    let (mut world, _) = world_with(1);
    world.add_service(ServiceSpec::daemon("web", TaskSpec::sized(1, 1)));
    let broken = HostType { task_starts: Start::Fail, ..HostType::default() };
    world.add_host(Home::Group(GROUP), broken, None);
    run(&mut world, 600);
    assert_eq!(world.record.starts_failed, 6);
    assert_eq!(Vec::from_iter(world.hosts().iter().map(|host| host.starts_tasks)), [true, false]);
}

#[test]
fn an_impaired_host_starts_nothing_and_shows_its_health_only_when_asked() {
    for (is_skipped, counts) in [(false, (1, 1)), (true, (2, 0))] {
        let (mut world, hosts) = world_with(2);
        world.unknowns.impaired_host_is_skipped = is_skipped;
        world.add_service(web(0, 128));
        world.set_impaired(&hosts[0], true);
        world.set_desired("web", 2);
        run(&mut world, 600);
        assert_eq!((view(&world).running, view(&world).pending), counts);

        let plain = described_hosts(&mut world);
        assert_eq!(each(&plain, "healthStatus"), json!([null, null]));
        assert_eq!(each(&plain, "agentConnected"), json!([true, true]));
        let arns = each(&plain, "containerInstanceArn");
        let input = json!({"containerInstances": arns, "include": ["CONTAINER_INSTANCE_HEALTH"]});
        let reply = call(&mut world, "ecs:DescribeContainerInstances", input);
        let health = each(&reply["containerInstances"], "healthStatus");
        assert_eq!(each(&health, "overallStatus"), json!(["IMPAIRED", "OK"]));
    }
}

#[test]
fn the_hosts_of_one_zone_can_fail_to_join() {
    let (mut world, _) = world_with(0);
    world.groups[0].zones_that_never_join.insert(1);
    world.groups[0].resize(6);
    run(&mut world, 600);
    let absent = world.hosts().into_iter().filter(|host| host.status().is_none());
    assert_eq!(Vec::from_iter(absent.map(|host| (host.zone, host.state))), [(1, "InService"); 2]);
}
