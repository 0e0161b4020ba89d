//! What is measured of each service, and what ECS shows beyond room.

use super::*;

/// Drains the host of the first task of "web" until its tasks are elsewhere, and takes it back.
fn move_first(world: &mut World) {
    let host = view(world).hosts.remove(0);
    world.set_status(&host, "DRAINING");
    run(world, 60);
    world.set_status(&host, "ACTIVE");
}

#[test]
fn a_replacement_carries_on_the_moves_of_the_task_that_it_replaces() {
    for (minimum_percent, fewest_serving) in [(100, 2), (50, 1)] {
        let (mut world, _) = world_with(4);
        world.add_service(ServiceSpec { minimum_percent, ..web(2, 2048) });
        // The first task is the older, so they take turns.
        for (tasks_moved, most_moves_of_a_task) in [(1, 1), (2, 1), (3, 2), (4, 2), (5, 3)] {
            move_first(&mut world);
            let expected = ServiceRecord { fewest_serving, tasks_moved, most_moves_of_a_task };
            assert_eq!(world.record.services["web"], expected, "at {minimum_percent}%");
        }
    }
}

#[test]
fn a_task_that_is_added_later_has_no_moves_behind_it() {
    let (mut world, _) = world_with(2);
    world.add_service(web(1, 128));
    for _ in 0..3 {
        move_first(&mut world);
        for desired in [0, 1] {
            world.set_desired("web", desired);
            run(&mut world, 30);
        }
    }
    let expected = ServiceRecord { fewest_serving: 0, tasks_moved: 3, most_moves_of_a_task: 1 };
    assert_eq!(world.record.services["web"], expected);
}

#[test]
fn utilization_is_real_use_over_the_hosts_of_its_own_minute() {
    let (mut world, _) = world_with(0);
    run(&mut world, 60);
    world.add_hosts(1);
    let task = TaskSpec { uses: Usage { cpu: 256, memory_mib: 960 }, ..TaskSpec::sized(0, 128) };
    world.add_service(ServiceSpec::new("web", 2, task));
    run(&mut world, 60);
    assert_eq!(world.hosts()[0].used, Usage { cpu: 512, memory_mib: 1920 });
    world.add_hosts(1);
    run(&mut world, 30);
    world.set_desired("web", 1);
    run(&mut world, 100);
    for (name, values) in [
        ("CPUUtilization", json!([6.25, 12.5, 25.0])),
        ("MemoryUtilization", json!([12.5, 25.0, 50.0])),
    ] {
        let dimensions = json!([{"Name": "ClusterName", "Value": CLUSTER}]);
        let metric = json!({"Namespace": "AWS/ECS", "MetricName": name, "Dimensions": dimensions});
        let query = json!({"Id": "a", "MetricStat": {"Metric": metric, "Period": 60}});
        let input = json!({"StartTime": 0, "EndTime": 600, "MetricDataQueries": [query]});
        let reply = call(&mut world, "monitoring:GetMetricData", input);
        assert_eq!(reply["MetricDataResults"][0]["Values"], values);
    }
}

#[test]
fn a_service_shows_its_tags_only_when_asked() {
    let (mut world, _) = world_with(1);
    let tags = [("ballast.move".to_owned(), String::new())].into();
    world.add_service(ServiceSpec { tags, ..web(1, 1) });
    assert!(described(&mut world)["tags"].is_null());
    let input = json!({"services": ["web"], "include": ["TAGS"]});
    let reply = call(&mut world, "ecs:DescribeServices", input);
    assert_eq!(reply["services"][0]["tags"], json!([{"key": "ballast.move", "value": ""}]));
}

#[test]
fn a_definition_requires_the_attribute_that_a_capable_host_shows() {
    let (mut world, _) = world_with(1);
    let name = "ecs.capability.efs";
    let capable = HostType { capabilities: [name.to_owned()].into(), ..HostType::default() };
    world.add_host(Home::NoGroup, capable, None);
    let mut spec = web(1, 1);
    spec.task.requires.capability = Some(name.into());
    world.add_service(spec);
    let input = json!({"taskDefinition": described(&mut world)["taskDefinition"]});
    let reply = call(&mut world, "ecs:DescribeTaskDefinition", input);
    let required = &reply["taskDefinition"]["requiresAttributes"][0];
    assert_eq!(required["name"], name);
    let hosts = described_hosts(&mut world);
    let shows = |host: usize| hosts[host]["attributes"].as_array().unwrap().contains(required);
    assert_eq!((shows(0), shows(1)), (false, true));
}

#[test]
fn a_boot_time_task_has_its_family_and_names_its_host() {
    for (started_by, expected) in [
        (None, json!("00000000000000000000000000000000")),
        (Some("boot/{instance}"), json!("boot/i-00000000000000001")),
        (Some(""), Value::Null),
    ] {
        let (mut world, _) = world_with(0);
        let task = TaskSpec { started_by: started_by.map(Into::into), ..TaskSpec::sized(1, 1) };
        world.groups[0].types[0].boot_tasks = vec![BootTask { family: "agent".into(), task }];
        world.add_hosts(1);
        let task = described_tasks(&mut world)[0].take();
        assert_eq!((&task["startedBy"], &task["group"]), (&expected, &json!("family:agent")));
    }
}
