use super::*;

#[test]
fn a_pause_outlasts_a_new_host_unless_the_switch_says_otherwise() {
    for (new_host_ends_pause, placed_at) in [(false, 351), (true, 102)] {
        let (mut world, _) = world_with(0);
        world.scheduler.back_off = Some(BackOff::REPORTED);
        world.unknowns.new_host_ends_pause = new_host_ends_pause;
        world.add_service(web(1, 128));
        run(&mut world, 100);
        world.add_hosts(1);
        run(&mut world, 400);
        assert_eq!(described_tasks(&mut world)[0]["createdAt"], placed_at);
    }
}

#[test]
fn pauses_double_up_to_27_minutes_and_a_deployment_ends_them() {
    let (mut world, _) = world_with(0);
    world.scheduler.back_off = Some(BackOff::REPORTED);
    world.add_service(web(1, 128));
    run(&mut world, 4000);
    let texts = world.record.events.iter().map(|event| &event.text);
    let pauses =
        Vec::from_iter(texts.filter_map(|text| text.strip_prefix("is not scheduled for ")));
    assert_eq!(pauses, ["300 s", "600 s", "1200 s", "1620 s", "1620 s"]);
    world.deploy("web");
    assert_eq!(view(&world).paused_until, None);
}

#[test]
fn a_service_launches_no_faster_than_its_quota_and_that_is_no_lack_of_room() {
    let (mut world, _) = world_with(30);
    world.add_service(web(0, 1));
    world.set_desired("web", 700);
    for (seconds, running) in [(59, 500), (20, 700)] {
        run(&mut world, seconds);
        assert_eq!((view(&world).running, world.record.seconds_without_room), (running, 0));
    }
}

#[test]
fn counts_can_lag_behind_the_tasks() {
    let (mut world, _) = world_with(1);
    world.unknowns.service_counts_lag_seconds = 10;
    world.add_service(web(1, 128));
    world.set_desired("web", 3);
    for (seconds, counts) in [(12, [3, 1, 0]), (1, [3, 1, 2]), (10, [3, 3, 0])] {
        run(&mut world, seconds);
        let service = described(&mut world);
        assert_eq!(["desiredCount", "runningCount", "pendingCount"].map(|c| &service[c]), counts);
    }
}

#[test]
fn an_event_repeats_after_six_hours_or_once_its_cause_has_ended() {
    let (mut world, _) = world_with(1);
    world.add_service(web(5, 512));
    let words = "has insufficient CPU units available";
    for (desired, seconds, events) in [(6, 6 * 3600 - 1, 1), (6, 1, 2), (4, 3, 2), (5, 3, 3)] {
        world.set_desired("web", desired);
        run(&mut world, seconds);
        assert_eq!(events_with(&mut world, words), events);
    }
}

#[test]
fn lack_of_room_has_other_wordings() {
    let (mut world, _) = world_with(0);
    world.add_service(web(5, 512));
    assert_eq!(events_with(&mut world, "No Container Instances were found in your cluster"), 1);
    world.unknowns.says_could_not_launch = true;
    world.add_hosts(1);
    run(&mut world, 3);
    assert_eq!(events_with(&mut world, "could not launch 1 tasks for deployment ecs-svc/"), 1);
}

#[test]
fn zone_rebalancing_starts_a_task_before_it_stops_one() {
    for (rebalances_zones, expected) in [(true, [2, 2, 2]), (false, [6, 0, 0])] {
        let (mut world, hosts) = world_with(3);
        let service = ServiceSpec { rebalances_zones, ..web(6, 128) };
        world.add_service_on(service, &vec![hosts[0].clone(); 6]);
        run(&mut world, 300);
        assert_eq!(Vec::from_iter(world.hosts().iter().map(|host| host.tasks())), expected);
        assert!(world.record.dips.is_empty());
    }
}

#[test]
fn rebalancing_into_a_full_zone_fails_with_no_task_waiting() {
    let (mut world, hosts) = world_with(2);
    world.run_job(&hosts[1], TaskSpec::sized(2048, 1), None);
    world.add_service(ServiceSpec { rebalances_zones: true, ..web(3, 128) });
    run(&mut world, 300);
    assert_eq!(events_with(&mut world, "unable to place a task in us-east-1b"), 1);
    assert_eq!((view(&world).unplaced, world.placement_events.len()), (0, 1));
}

#[test]
fn the_record_counts_missing_tasks_and_not_their_replacements() {
    let (mut world, hosts) = world_with(1);
    world.add_service(web(6, 512));
    run(&mut world, 3);
    world.set_status(&hosts[0], "DRAINING");
    run(&mut world, 100);
    assert_eq!((view(&world).unplaced, view(&world).without_room), (6, 2));
    let Record { seconds_without_room, task_seconds_without_room, vcpu_seconds, .. } = world.record;
    assert_eq!((seconds_without_room, task_seconds_without_room, vcpu_seconds), (100, 200, 206.0));
}

#[test]
fn losing_the_last_task_is_recorded_though_the_minimum_allows_it() {
    let (mut world, hosts) = world_with(1);
    world.add_service(ServiceSpec { minimum_percent: 0, ..web(1, 128) });
    world.set_status(&hosts[0], "DRAINING");
    run(&mut world, 3);
    assert_eq!((world.record.dips.len(), world.record.blackouts.len()), (0, 1));
}

#[test]
fn stop_task_counts_as_early_and_protection_can_be_limited_to_ten() {
    let (mut world, _) = world_with(1);
    world.add_service(web(11, 1));
    let tasks = each(&described_tasks(&mut world), "taskArn");
    for (ten, error) in [(false, Value::Null), (true, json!("InvalidParameterException"))] {
        world.unknowns.protection_takes_ten = ten;
        assert_eq!(
            call(&mut world, "ecs:GetTaskProtection", json!({"tasks": tasks}))["__type"],
            error
        );
        call(&mut world, "ecs:StopTask", json!({"task": tasks[0]}));
        assert_eq!(world.record.tasks_stopped_early, 1);
    }
}
