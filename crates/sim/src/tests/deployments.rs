use super::*;

/// Four small tasks on one host, and a deployment whose tasks each take half a host.
fn deploying(service: ServiceSpec) -> World {
    let (mut world, _) = world_with(1);
    world.add_service(service);
    world.deploy_revision("web", TaskSpec::sized(1024, 128));
    run(&mut world, 30);
    world
}

fn by(deployer: Deployer) -> ServiceSpec {
    ServiceSpec { deployer, ..web(4, 256) }
}

#[test]
fn a_rolling_update_stops_old_tasks_as_new_ones_run() {
    let mut world = deploying(by(Deployer::Rolling));
    let deployments = described(&mut world)["deployments"].take();
    assert_eq!(each(&deployments, "runningCount"), json!([1, 3]));
    let tasks = described_tasks(&mut world);
    for (task, deployment, cpu) in [(3, 0, "1024"), (0, 1, "256")] {
        assert_eq!(tasks[task]["startedBy"], deployments[deployment]["id"]);
        assert_eq!(tasks[task]["taskDefinitionArn"], deployments[deployment]["taskDefinition"]);
        assert_eq!(tasks[task]["cpu"], cpu);
    }
    world.add_hosts(2);
    run(&mut world, 120);
    assert_eq!(each(&described(&mut world)["deployments"], "rolloutState"), json!(["COMPLETED"]));
}

#[test]
fn blue_stays_whole_until_green_has_baked() {
    let mut world = deploying(by(Deployer::BlueGreen { bake_seconds: 300 }));
    assert_eq!((view(&world).running, view(&world).without_room), (5, 3));
    world.add_hosts(2);
    for (seconds, running) in [(300, json!([4, 4])), (30, json!([4]))] {
        run(&mut world, seconds);
        assert_eq!(each(&described(&mut world)["deployments"], "runningCount"), running);
    }
    assert_eq!(described(&mut world)["deploymentConfiguration"]["strategy"], "BLUE_GREEN");
}

#[test]
fn a_task_set_becomes_primary_once_it_runs_in_full() {
    let mut world = deploying(by(Deployer::CodeDeploy { bake_seconds: 300 }));
    for (hosts, statuses, definition) in
        [(0, ["ACTIVE", "PRIMARY"], 1), (2, ["PRIMARY", "ACTIVE"], 2)]
    {
        world.add_hosts(hosts);
        run(&mut world, 30);
        let service = described(&mut world);
        assert_eq!(each(&service["taskSets"], "status"), json!(statuses));
        assert_eq!(each(&service["taskSets"], "computedDesiredCount"), json!([4, 4]));
        assert_eq!(
            service["taskDefinition"],
            arn("ecs", format!("task-definition/app:{definition}"))
        );
        assert!(service["deployments"].is_null());
    }
}

#[test]
fn the_circuit_breaker_fails_a_deployment_which_then_launches_nothing() {
    let mut world = deploying(ServiceSpec { circuit_breaker: true, ..web(4, 256) });
    run(&mut world, 120);
    world.add_hosts(3);
    run(&mut world, 120);
    let deployments = described(&mut world)["deployments"].take();
    assert_eq!(each(&deployments, "rolloutState"), json!(["FAILED", "COMPLETED"]));
    assert_eq!((each(&deployments, "runningCount"), view(&world).unplaced), (json!([1, 3]), 0));

    world.roll_back("web");
    run(&mut world, 60);
    assert_eq!(each(&described_tasks(&mut world), "cpu"), json!(["256", "256", "256", "256"]));
    assert!(!world.is_rolling());
}

#[test]
fn whether_a_running_task_stops_the_breakers_count_is_a_switch() {
    for calms in [false, true] {
        let mut world = deploying(ServiceSpec { circuit_breaker: true, ..web(4, 256) });
        world.unknowns.running_task_calms_breaker = calms;
        run(&mut world, 600);
        assert_eq!(view(&world).failed, !calms);
    }
}

#[test]
fn a_failed_task_set_is_deleted() {
    let mut world = deploying(by(Deployer::CodeDeploy { bake_seconds: 0 }));
    world.fail_deployment("web");
    assert_eq!(each(&described(&mut world)["taskSets"], "status"), json!(["PRIMARY", "DRAINING"]));
    run(&mut world, 3);
    assert_eq!((view(&world).running, world.is_rolling()), (4, false));
}

#[test]
fn whether_distinct_instance_spans_deployments_is_a_switch() {
    for per_deployment in [false, true] {
        let (mut world, _) = world_with(2);
        world.unknowns.distinct_per_deployment = per_deployment;
        world.add_service(ServiceSpec { distinct_hosts: true, ..web(2, 128) });
        world.deploy("web");
        run(&mut world, 60);
        assert_eq!(world.is_rolling(), !per_deployment);
    }
}

#[test]
fn a_daemon_is_replaced_on_each_host() {
    let (mut world, _) = world_with(2);
    world.add_service(ServiceSpec::daemon("web", TaskSpec::sized(1, 1)));
    world.deploy_revision("web", TaskSpec::sized(2, 1));
    run(&mut world, 30);
    assert_eq!(each(&described_tasks(&mut world), "cpu"), json!(["2", "2"]));
    assert!(!world.is_rolling());
}

#[test]
fn the_end_of_a_version_is_not_blamed_on_whoever_drained_its_host() {
    let mut world = deploying(by(Deployer::BlueGreen { bake_seconds: 0 }));
    let drain = json!({"containerInstances": world.hosts()[0].arns(), "status": "DRAINING"});
    call(&mut world, "ecs:UpdateContainerInstancesState", drain);
    world.set_desired("web", 8);
    world.roll_back("web");
    run(&mut world, 3);
    assert_eq!(Vec::from_iter(world.record.dips.iter().map(|dip| &dip.retired_by)), [&None]);
}

/// Four tasks on two of three hosts, and a deployment whose tasks fit none.
fn stuck(minimum_percent: u32, assume: fn(&mut Unknowns)) -> (World, Vec<String>) {
    let (mut world, hosts) = world_with(2);
    assume(&mut world.unknowns);
    world.add_service(ServiceSpec { minimum_percent, ..web(4, 256) });
    world.add_hosts(1);
    world.deploy_revision("web", TaskSpec::sized(4096, 128));
    run(&mut world, 30);
    (world, hosts)
}

/// The old revision's desired and running counts.
fn old_counts(world: &mut World) -> Value {
    let old = described(world)["deployments"][1].take();
    json!([old["desiredCount"], old["runningCount"]])
}

#[test]
fn the_old_revision_replaces_what_it_loses_but_not_what_ecs_stopped_for_the_new() {
    for (minimum_percent, tasks) in [(100, 4), (50, 2)] {
        let (mut world, _) = stuck(minimum_percent, |_| {});
        let host = view(&world).hosts.remove(0);
        world.lose(&host);
        run(&mut world, 60);
        assert_eq!(old_counts(&mut world), json!([tasks, tasks]));
    }
}

#[test]
fn a_scale_out_goes_to_the_old_revision_too() {
    let (mut world, _) = stuck(100, |_| {});
    for desired in [7, 3] {
        world.set_desired("web", desired);
        run(&mut world, 60);
        assert_eq!(old_counts(&mut world), json!([desired, desired]));
    }
}

#[test]
fn which_revision_replaces_a_drained_task_is_a_switch() {
    let check = |assume: fn(&mut Unknowns), left: usize| {
        let (mut world, hosts) = stuck(100, assume);
        world.set_status(&hosts[1], "DRAINING");
        run(&mut world, 60);
        assert_eq!((world.hosts()[1].service_tasks, view(&world).running), (left, 4));
    };
    check(|_| {}, 0);
    check(|unknowns| unknowns.drain_moves_to_new_revision = true, 2);
}

#[test]
fn after_a_failed_deployment_the_old_revision_wants_the_whole_count_unless_a_switch_says_otherwise()
{
    let check = |assume: fn(&mut Unknowns), shown: u32, without_room: u32, running: u32| {
        let (mut world, _) = stuck(50, assume);
        world.fail_deployment("web");
        world.groups[0].suspended.insert("Launch".into());
        world.hosts().iter().for_each(|host| world.lose(&host.id));
        run(&mut world, 60);
        let desired = described(&mut world)["deployments"][1]["desiredCount"].as_u64();
        assert_eq!((desired.unwrap_or(0), view(&world).without_room), (shown.into(), without_room));
        world.add_hosts(1);
        run(&mut world, 60);
        assert_eq!(view(&world).running, running);
    };
    check(|_| {}, 4, 4, 4);
    check(|unknowns| unknowns.failed_deployment_hides_old_count = true, 0, 4, 4);
    check(|unknowns| unknowns.failed_deployment_replaces_nothing = true, 0, 0, 0);
}
