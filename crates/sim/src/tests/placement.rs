use super::*;

#[test]
fn each_requirement_keeps_tasks_to_the_hosts_that_meet_it() {
    let (none, plain) = (Requirements::default, || web(2, 128));
    let requiring =
        |requires| ServiceSpec { task: TaskSpec { requires, ..plain().task }, ..plain() };
    let tier = || member_of("attribute:tier == gold", plain());
    let arm = Requirements { architecture: Some(Architecture::Arm64), ..none() };
    for (spec, words) in [
        (tier(), "MemberOf placement constraint unsatisfied"),
        (requiring(Requirements { member_of: tier().member_of, ..none() }), "MemberOf placement"),
        (requiring(arm), "is missing an attribute"),
        (requiring(Requirements { capability: Some("efs".into()), ..none() }), "is missing an"),
        (ServiceSpec { subnet_zones: Some(vec![2]), ..plain() }, "is missing an attribute"),
    ] {
        let (mut world, _) = world_with(2);
        world.add_service(spec.clone());
        assert_eq!((view(&world).unplaced, events_with(&mut world, words)), (2, 1), "{spec:?}");

        let mut special = real("m6g.large").with_attribute("tier", "gold");
        special.capabilities.insert("efs".into());
        let host = world.add_host(Home::NoGroup, special, Some(2));
        run(&mut world, 3);
        assert_eq!(view(&world).hosts, [host.clone(), host], "{spec:?}");
    }
}

#[test]
fn only_a_trunk_lifts_the_limit_of_awsvpc_tasks() {
    for (host_type, tasks) in [
        (real("m5.xlarge"), 3),
        (real("m5.xlarge").with_trunking(), 20),
        (real("t3.large").with_trunking(), 2),
    ] {
        let (mut world, _) = world_with(0);
        world.add_host(Home::Group(GROUP), host_type, None);
        let task = TaskSpec { awsvpc: true, ..TaskSpec::sized(1, 1) };
        world.add_service(ServiceSpec::new("web", 30, task));
        let shows_trunk = described_hosts(&mut world).to_string().contains("ecs.awsvpc-trunk-id");
        assert_eq!((view(&world).running, shows_trunk), (tasks, tasks == 20));
        assert_eq!(events_with(&mut world, "RESOURCE:ENI"), 1);
    }
}

#[test]
fn a_strategy_fills_its_base_and_shares_the_rest_with_no_spill_over() {
    let (mut world, _) = world_with(0);
    for name in ["steady", "spot"] {
        world.group_named(name).capacity_provider = Some(name.into());
    }
    let steady = world.add_hosts_to("steady", 1).remove(0);
    let share = |name: &str, base, weight| ProviderShare { provider: name.into(), base, weight };
    let providers = vec![share("steady", 2, 1), share("spot", 0, 3)];
    world.add_service(ServiceSpec { providers, ..web(10, 128) });
    assert_eq!((view(&world).running, view(&world).unplaced), (4, 6));
    assert_eq!(world.shortfalls("spot")[0].slots, [[6, 6, 6]]);
    assert_eq!(world.shortfalls("steady")[0].slots, [[0, 0, 0]]);

    world.add_hosts_to("spot", 1);
    run(&mut world, 15);
    world.set_desired("web", 6);
    run(&mut world, 3);
    let on_steady = view(&world).hosts.iter().filter(|&host| *host == steady).count();
    assert_eq!((view(&world).running, on_steady), (6, 3));
    assert_eq!(
        each(&described_hosts(&mut world), "capacityProviderName"),
        json!(["steady", "spot"])
    );
    let service = described(&mut world);
    assert_eq!(each(&service["capacityProviderStrategy"], "weight"), json!([1, 3]));
    assert!(service["launchType"].is_null());
}

#[test]
fn an_anywhere_host_takes_only_external_tasks() {
    let (mut world, hosts) = world_with(1);
    let external = world.add_host(Home::Anywhere, HostType::default(), None);
    world.add_service(web(5, 512));
    world.add_service(ServiceSpec {
        external: true,
        ..ServiceSpec::new("edge", 1, TaskSpec::sized(1, 1))
    });
    assert_eq!(view(&world).hosts, vec![hosts[0].clone(); 4]);
    assert_eq!(world.service("edge").unwrap().hosts, [external.as_str()]);
    let filter = json!({"filter": "attribute:ecs.capability.external exists"});
    let listed = call(&mut world, "ecs:ListContainerInstances", filter);
    assert_eq!(listed["containerInstanceArns"], json!(world.hosts()[1].arns()));
    assert!(external.starts_with("mi-"));
}

#[test]
fn a_new_host_loses_room_to_its_boot_tasks_and_to_the_daemons_that_match_it() {
    let (mut world, _) = world_with(0);
    let boot_tasks = vec![TaskSpec::sized(512, 1).into()];
    world.groups[0].types = vec![HostType { boot_tasks, ..real("c5.large") }];
    let daemon = ServiceSpec::daemon("logs", TaskSpec::sized(512, 1));
    world.add_service(member_of("attribute:ecs.availability-zone == us-east-1b", daemon));
    world.add_service(web(9, 512));
    assert_eq!(world.shortfalls(GROUP)[0].slots, [[3, 2, 3]]);

    world.groups[0].resize(3);
    run(&mut world, 120);
    let tasks = Vec::from_iter(world.hosts().iter().map(|i| (i.boot_tasks, i.service_tasks)));
    assert_eq!(tasks, [(1, 3), (1, 2), (1, 3)]);
    assert_eq!(described_tasks(&mut world)[0]["startedBy"], format!("{:032x}", 0));
}

#[test]
fn room_is_free_once_a_task_begins_to_stop_but_the_next_waits_for_its_end() {
    let (mut world, _) = world_with(1);
    let slow = TaskSpec { deregister_seconds: 100, ..TaskSpec::sized(2048, 1) };
    world.add_service(ServiceSpec::new("old", 1, slow));
    world.set_desired("old", 0);
    run(&mut world, 3);
    assert_eq!(described_hosts(&mut world)[0]["remainingResources"][0]["integerValue"], 2048);
    world.add_service(web(1, 2048));
    run(&mut world, 114);
    assert_eq!((view(&world).pending, view(&world).running), (1, 0));
    run(&mut world, 1);
    let task = &described_tasks(&mut world)[0];
    assert_eq!([&task["createdAt"], &task["startedAt"]], [3, 118]);
}

#[test]
fn whether_an_interface_is_free_early_is_a_switch() {
    for early in [false, true] {
        let (mut world, _) = world_with(0);
        world.unknowns.interface_is_freed_early = early;
        world.add_host(Home::NoGroup, real("c5.large"), None);
        let task = TaskSpec { awsvpc: true, stop_seconds: 100, ..TaskSpec::sized(1, 1) };
        world.add_service(ServiceSpec::new("old", 2, task.clone()));
        world.add_service(ServiceSpec::new("web", 1, task));
        world.set_desired("old", 0);
        run(&mut world, 30);
        assert_eq!(view(&world).pending, u32::from(early));
    }
}

#[test]
fn a_host_has_only_the_jobs_of_the_families_on_it() {
    let (mut world, _) = world_with(2);
    world.add_job(Job::new("report", TaskSpec::sized(1024, 1), 0));
    run(&mut world, 60);
    for host in world.hosts() {
        assert_eq!(world.has_job_of("report", &host.id), host.jobs == 1);
        assert!(!world.has_job_of("other", &host.id));
    }
    assert!(world.hosts().iter().any(|host| host.jobs == 1));
}

#[test]
fn a_recurring_job_is_spread_and_what_does_not_fit_is_refused() {
    let (mut world, _) = world_with(2);
    let job = Job::new("report", TaskSpec::sized(1024, 1), 60);
    world.add_job(Job { count: 2, seconds: Some(500..=500), every: Some(100), until: 300, ..job });
    let jobs = |world: &World| Vec::from_iter(world.hosts().iter().map(|host| host.jobs));
    for (seconds, expected) in [(59, [0, 0]), (1, [1, 1]), (400, [2, 2]), (400, [0, 0])] {
        run(&mut world, seconds);
        assert_eq!(jobs(&world), expected);
    }
    assert_eq!((world.record.jobs_started, world.record.jobs_refused), (4, 2));
}
