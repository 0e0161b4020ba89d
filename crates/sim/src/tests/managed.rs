//! Managed scaling, its protection and its queue.

use super::*;

/// So many hosts of the capacity provider "main", which has managed scaling.
fn managed(hosts: u32, max: u32) -> (World, Vec<String>) {
    let (mut world, _) = world_with(0);
    world.groups[0].capacity_provider = Some("main".into());
    (world.groups[0].managed, world.groups[0].max) = (Some(ManagedScaling::new(120)), max);
    let hosts = world.add_hosts(hosts);
    (world, hosts)
}

fn on_main(tasks: u32, cpu: u32) -> ServiceSpec {
    let providers = vec![ProviderShare { provider: "main".into(), base: 0, weight: 1 }];
    ServiceSpec { providers, ..web(tasks, cpu) }
}

fn settings(world: &mut World) -> &mut ManagedScaling {
    world.groups[0].managed.as_mut().unwrap()
}

fn protection(world: &mut World) -> Value {
    each(&described_group(world, GROUP)["Instances"], "ProtectedFromScaleIn")
}

#[test]
fn a_task_without_room_waits_on_no_host_and_then_runs_under_the_same_id() {
    for (counts_as_pending, pending) in [(true, 1), (false, 0)] {
        let (mut world, _) = managed(1, 9);
        world.unknowns.queued_tasks_count_as_pending = counts_as_pending;
        world.add_service(on_main(2, 2048));
        run(&mut world, 20);
        let queued = described_tasks(&mut world)[1].take();
        assert_eq!(
            (&queued["lastStatus"], &queued["desiredStatus"]),
            (&json!("PROVISIONING"), &json!("RUNNING"))
        );
        assert!(
            queued["containerInstanceArn"].is_null() && queued["capacityProviderName"] == "main"
        );
        assert_eq!(described(&mut world)["pendingCount"], pending);
        assert_eq!((view(&world).without_room, events_with(&mut world, "unable")), (1, 0));
        let events =
            Vec::from_iter(world.queued_task_events.iter().map(|e| &e["detail"]["taskArn"]));
        assert_eq!((events, world.placement_events.len()), (vec![&queued["taskArn"]], 0));

        run(&mut world, 130);
        let task = described_tasks(&mut world)[1].take();
        assert_eq!(
            (&task["taskArn"], &task["lastStatus"]),
            (&queued["taskArn"], &json!("RUNNING"))
        );
        assert_eq!(
            (world.groups[0].desired, described(&mut world)["pendingCount"].take()),
            (2, json!(0))
        );
    }
}

#[test]
fn nothing_queues_for_a_launch_type_or_without_managed_scaling() {
    for (service, is_managed) in [(web(2, 2048), true), (on_main(2, 2048), false)] {
        let (mut world, _) = managed(1, 9);
        world.groups[0].managed.take_if(|_| !is_managed);
        world.add_service(service);
        run(&mut world, 120);
        assert_eq!(
            (world.queued_tasks(), world.groups[0].desired, view(&world).unplaced),
            (0, 1, 1)
        );
    }
}

#[test]
fn the_queue_follows_the_desired_count_and_the_newest_version_up_to_its_quota() {
    let (mut world, _) = managed(0, 0);
    world.scheduler.tasks_per_minute = 1000;
    world.add_service(on_main(600, 1));
    run(&mut world, 3);
    assert_eq!((world.queued_tasks(), view(&world).unplaced), (500, 600));
    assert_eq!(events_with(&mut world, "unable"), 1);
    world.set_desired("web", 2);
    run(&mut world, 3);
    assert_eq!(world.queued_tasks(), 2);
    world.deploy_revision("web", TaskSpec::sized(7, 7));
    run(&mut world, 3);
    assert_eq!(each(&described_tasks(&mut world), "cpu"), json!(["7", "7"]));
}

#[test]
fn a_task_that_waits_too_long_fails_and_only_a_service_tries_again() {
    let (mut world, _) = managed(0, 0);
    world.unknowns.queue_seconds = 600;
    world.add_service(on_main(1, 1));
    world.add_job(Job {
        provider: Some("main".into()),
        ..Job::new("batch", TaskSpec::sized(1, 1), 0)
    });
    run(&mut world, 599);
    let tasks = json!({"tasks": each(&described_tasks(&mut world), "taskArn")});
    assert_eq!((world.queued_tasks(), world.record.jobs_refused), (2, 0));
    run(&mut world, 4);
    let stopped = call(&mut world, "ecs:DescribeTasks", tasks)["tasks"].take();
    assert_eq!(each(&stopped, "stopCode"), json!(["TaskFailedToStart", "TaskFailedToStart"]));
    assert_eq!((world.queued_tasks(), world.record.jobs_refused), (1, 1));
}

#[test]
fn queued_jobs_bring_hosts_and_run() {
    let (mut world, _) = managed(1, 9);
    let job = Job::new("batch", TaskSpec::sized(1024, 1), 0);
    world.add_job(Job { provider: Some("main".into()), count: 7, ..job });
    run(&mut world, 300);
    assert_eq!(
        (world.groups[0].desired, world.record.jobs_started, world.queued_tasks()),
        (4, 7, 0)
    );
}

#[test]
fn the_schedulers_pauses_bring_no_more_hosts() {
    let (mut world, _) = managed(1, 99);
    world.scheduler.back_off = Some(BackOff::REPORTED);
    world.add_service(on_main(5, 2048));
    run(&mut world, 900);
    assert_eq!((world.record.launches, view(&world).running), (4, 5));
}

#[test]
fn a_lower_target_keeps_hosts_empty() {
    for (tasks, target, hosts) in [(4, 100, 4), (4, 80, 5), (4, 50, 8), (0, 100, 0), (0, 90, 1)] {
        let (mut world, _) = managed(6, 99);
        settings(&mut world).target_percent = target;
        world.add_service(on_main(tasks, 2048));
        run(&mut world, 3600);
        assert_eq!(world.hosts().len(), hosts, "{tasks} tasks at {target}%");
        let input = json!({"cluster": CLUSTER});
        let reply = call(&mut world, "ecs:DescribeCapacityProviders", input);
        let provider = &reply["capacityProviders"][0]["autoScalingGroupProvider"];
        assert_eq!(provider["managedScaling"]["targetCapacity"], target);
    }
}

#[test]
fn ecs_protects_new_hosts_and_those_with_work() {
    for (protects, empty_too, expected) in
        [(true, false, [true, false, true]), (true, true, [true; 3]), (false, true, [false; 3])]
    {
        let (mut world, hosts) = managed(2, 9);
        settings(&mut world).protects_hosts = protects;
        world.unknowns.empty_hosts_stay_protected = empty_too;
        world.run_job(&hosts[0], TaskSpec::sized(1, 1), None);
        world.groups[0].resize(3);
        run(&mut world, 11);
        assert_eq!(protection(&mut world), json!(expected));
        run(&mut world, 1200);
        let only_the_busy_stays = world.groups[0].members.iter().eq([&0]);
        assert!(only_the_busy_stays || !protects);
    }
}

#[test]
fn without_managed_draining_the_groups_own_hook_sends_a_notice() {
    for (drains, notices) in [(true, 0), (false, 1)] {
        let (mut world, hosts) = managed(1, 9);
        settings(&mut world).drains = drains;
        world.terminate(&hosts[0], true);
        run(&mut world, 1);
        assert_eq!(world.queue.bodies().len(), notices);
    }
}

#[test]
fn managed_draining_waits_48_hours_for_a_job() {
    for (job_seconds, fate, at) in
        [(Some(7200), Fate::ReleasedByOther, 7200), (None, Fate::TimedOut, 1 + 48 * 3600)]
    {
        let (mut world, hosts) = world_with(1);
        world.groups[0].managed = Some(ManagedScaling::new(0));
        world.run_job(&hosts[0], TaskSpec::sized(1, 1), job_seconds);
        assert_eq!(
            described_group(&mut world, GROUP)["Instances"][0]["ProtectedFromScaleIn"],
            true
        );
        world.terminate(&hosts[0], true);
        run(&mut world, at);
        assert_eq!(
            Vec::from_iter(world.record.endings.iter().map(|e| (e.fate, e.at))),
            [(fate, at)]
        );
    }
}

#[test]
fn managed_scaling_grows_only_the_provider_whose_tasks_wait() {
    let (mut world, _) = world_with(0);
    for name in [GROUP, "spot"] {
        let group = world.group_named(name);
        (group.capacity_provider, group.managed) =
            (Some(name.into()), Some(ManagedScaling::new(120)));
        world.add_hosts_to(name, 1);
    }
    let providers = vec![ProviderShare { provider: "spot".into(), base: 0, weight: 1 }];
    world.add_service(ServiceSpec { distinct_hosts: true, providers, ..web(4, 1) });
    run(&mut world, 30);
    assert_eq!(Vec::from_iter(world.groups.iter().map(|group| group.desired)), [1, 4]);
    let asked = json!({"capacityProviders": ["spot"]});
    let providers =
        call(&mut world, "ecs:DescribeCapacityProviders", asked)["capacityProviders"].take();
    let groups = each(&each(&providers, "autoScalingGroupProvider"), "autoScalingGroupArn");
    assert_eq!(groups, json!([Group::arn("spot")]));
}

#[test]
fn nothing_is_launched_for_a_task_that_the_smallest_type_would_not_hold() {
    for (cpu, memory_mib, launches) in [(2048, 3000, true), (3000, 1, false), (1, 5000, false)] {
        let (mut world, _) = managed(0, 9);
        world.groups[0].types = vec![real("c5.large"), real("m5.xlarge")];
        world.add_service(ServiceSpec { task: TaskSpec::sized(cpu, memory_mib), ..on_main(1, 1) });
        run(&mut world, 60);
        assert_eq!((world.record.launches > 0, world.queued_tasks()), (launches, 1));
    }
}

#[test]
fn whether_a_constraint_stops_managed_scaling_is_a_switch() {
    for stops in [false, true] {
        let (mut world, _) = managed(0, 9);
        world.unknowns.constraints_stop_managed_scaling = stops;
        let member_of = vec!["attribute:ecs.os-type == linux".parse().unwrap()];
        world.add_service(ServiceSpec { member_of, ..on_main(1, 1) });
        run(&mut world, 60);
        assert_eq!(world.record.launches == 0, stops);
    }
}

#[test]
fn protection_that_outlasts_a_scale_in_keeps_the_group_above_its_desired_capacity() {
    let (mut world, _) = managed(4, 9);
    world.unknowns.protection_outlasts_scale_in = true;
    run(&mut world, 3600);
    assert_eq!((world.groups[0].desired, world.hosts().len()), (2, 4));
}
