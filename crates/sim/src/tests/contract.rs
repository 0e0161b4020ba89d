//! Answers that have been recorded on real AWS accounts.

use super::*;

fn newest_activity(world: &mut World) -> Value {
    let input = json!({"AutoScalingGroupName": GROUP});
    call(world, "autoscaling:DescribeScalingActivities", input)["Activities"][0].take()
}

#[test]
fn a_bad_request_is_refused_with_its_code() {
    let (mut world, _) = world_with(1);
    world.add_service(web(1, 1));
    let token = json!({"AutoScalingGroupName": GROUP, "NextToken": "made-up"});
    let empty = json!({"targetId": world.hosts()[0].arns()[0], "name": "a", "value": ""});
    for (action, input, code) in [
        ("autoscaling:DescribeAutoScalingGroups", token.clone(), "InvalidNextToken"),
        ("autoscaling:DescribeScalingActivities", token, "InvalidNextToken"),
        ("ecs:ListTasks", json!({"serviceName": "other"}), "ServiceNotFoundException"),
        ("ecs:DescribeServices", json!({"services": ["web", "web"]}), "InvalidParameterException"),
        ("ecs:PutAttributes", json!({"attributes": [empty]}), "InvalidParameterException"),
    ] {
        assert_eq!(call(&mut world, action, input)["__type"], code, "{action}");
    }
}

#[test]
fn an_attribute_needs_no_value() {
    let (mut world, _) = world_with(1);
    let bare = json!({"targetId": world.hosts()[0].arns()[0], "name": "ballast.keep"});
    call(&mut world, "ecs:PutAttributes", json!({"attributes": [bare]}));
    let attributes = described_hosts(&mut world)[0]["attributes"].take();
    assert!(attributes.as_array().unwrap().contains(&json!({"name": "ballast.keep"})));
}

#[test]
fn only_the_token_tells_that_groups_remain() {
    let (mut world, _) = world_with(0);
    ["b", "c"].into_iter().for_each(|name| drop(world.add_hosts_to(name, 0)));
    world.faults.short_page = 1.0;
    let (mut names, mut pages, mut token) = (Vec::new(), 0, Value::Null);
    while pages == 0 || !token.is_null() {
        let input = json!({"NextToken": token});
        let mut reply = call(&mut world, "autoscaling:DescribeAutoScalingGroups", input);
        let groups = reply["AutoScalingGroups"].as_array().unwrap().iter();
        names.extend(groups.map(|group| group["AutoScalingGroupName"].clone()));
        (pages, token) = (pages + 1, reply["NextToken"].take());
    }
    assert_eq!((json!(names), pages > 1), (json!([GROUP, "b", "c"]), true));
}

#[test]
fn a_notice_that_cannot_be_sent_ends_the_wait_at_once() {
    let check = |change: fn(&mut World), fate: Option<Fate>| {
        let (mut world, hosts) = world_with(1);
        world.add_service(web(2, 1));
        change(&mut world);
        world.terminate(&hosts[0], true);
        run(&mut world, 5);
        assert_eq!(world.record.endings.first().map(|ending| ending.fate), fate);
        assert_eq!(world.record.tasks_cut(), if fate.is_some() { 2 } else { 0 });
        assert!(world.queue.bodies().is_empty());
    };
    check(|world| world.faults.queue_deleted = true, Some(Fate::Undelivered));
    check(|world| world.deny_hook_role(true), Some(Fate::Undelivered));
    check(|world| world.groups[0].hook_target = None, None);
    let waits = |world: &mut World| {
        world.unknowns.denied_hook_waits = true;
        world.deny_hook_role(true);
    };
    check(waits, None);
}

#[test]
fn a_retained_instance_runs_on_and_can_be_terminated_again_without_a_decrement() {
    let (mut world, hosts) = world_with(2);
    world.terminate(&hosts[0], true);
    run(&mut world, 5);
    assert_eq!(newest_activity(&mut world)["Progress"], 60);
    world.retain(&hosts[0]);
    run(&mut world, 7200);
    assert_eq!(world.hosts()[0].state, "Terminating:Retained");
    assert_eq!(newest_activity(&mut world)["StatusCode"], "Cancelled");
    for (decrement, error) in [("true", json!("ValidationError")), ("false", Value::Null)] {
        let input = json!({"InstanceId": hosts[0], "ShouldDecrementDesiredCapacity": decrement});
        let reply = call(&mut world, "autoscaling:TerminateInstanceInAutoScalingGroup", input);
        assert_eq!(reply["__type"], error);
    }
    run(&mut world, 5);
    assert_eq!(world.queue.bodies().len(), 2);
}

#[test]
fn each_other_way_into_or_out_of_a_group_has_its_activity() {
    let (mut world, hosts) = world_with(2);
    let mut check = |change: &dyn Fn(&mut World), begins: &str, sizes: (usize, u32)| {
        change(&mut world);
        let activity = newest_activity(&mut world);
        assert!(activity["Description"].as_str().unwrap().starts_with(begins), "{activity}");
        assert_eq!((world.groups[0].members.len(), world.groups[0].hosts()), sizes, "{begins}");
    };
    check(&|world| world.detach(&hosts[0]), "Detaching", (1, 1));
    check(&|world| world.attach(&hosts[0], GROUP), "Attaching", (2, 2));
    check(&|world| world.enter_standby(&hosts[1]), "Moving EC2 instance to Standby", (1, 2));
    let into_pool = "Launching a new EC2 instance into warm pool: i-";
    check(&|world| world.launch_into_warm_pool(GROUP), into_pool, (1, 2));
}

#[test]
fn a_reservations_warning_reaches_the_queue_only_by_a_rule() {
    for is_routed in [false, true] {
        let (mut world, hosts) = world_with(1);
        world.routes_reservation_warnings = is_routed;
        world.interrupt_reservation(&hosts[0]);
        let warnings = world.queue.bodies().iter().filter(|b| b.contains("Reservation")).count();
        assert_eq!(warnings, usize::from(is_routed));
        run(&mut world, 120);
        assert_eq!(world.record.endings[0].fate, Fate::Lost);
    }
}

#[test]
fn a_metrics_result_can_fail_inside_a_call_that_succeeds() {
    let (mut world, _) = world_with(0);
    world.faults.metric_status = Some("Forbidden");
    let input = json!({"StartTime": 0, "EndTime": 60, "MetricDataQueries": [{"Id": "a"}]});
    let reply = call(&mut world, "monitoring:GetMetricData", input);
    assert_eq!(reply["MetricDataResults"], json!([{"Id": "a", "StatusCode": "Forbidden"}]));
}

#[test]
fn managed_scalings_policy_has_the_same_metric_under_either_name() {
    for by_scaling_plan in [false, true] {
        let (mut world, _) = world_with(0);
        world.groups[0].managed.insert(ManagedScaling::new(0)).by_scaling_plan = by_scaling_plan;
        let input = json!({"AutoScalingGroupName": GROUP});
        let policy = &call(&mut world, "autoscaling:DescribePolicies", input)["ScalingPolicies"][0];
        let name = policy["PolicyName"].as_str().unwrap();
        assert_eq!(name.starts_with("ECSManagedAutoScalingPolicy"), !by_scaling_plan);
        let metric = &policy["TargetTrackingConfiguration"]["CustomizedMetricSpecification"];
        assert_eq!(metric["MetricName"], "CapacityProviderReservation");
    }
}

fn states(world: &World) -> Vec<&'static str> {
    world.hosts().iter().map(|host| host.state).collect()
}

#[test]
fn a_launch_begins_after_ten_seconds_and_is_pending_for_five() {
    let (mut world, _) = world_with(0);
    world.groups[0].resize(1);
    for (seconds, expected) in
        [(10, &[][..]), (1, &["Pending"]), (4, &["Pending"]), (1, &["InService"])]
    {
        run(&mut world, seconds);
        assert_eq!(states(&world), expected);
    }
}

#[test]
fn a_launch_hook_holds_an_instance_until_it_registers_or_is_abandoned() {
    let (mut world, _) = world_with(0);
    (world.groups[0].has_launch_hook, world.groups[0].launches_that_never_join) = (true, 1);
    world.groups[0].resize(2);
    run(&mut world, 60);
    let activity = newest_activity(&mut world);
    assert_eq!(
        (&activity["StatusCode"], &activity["Progress"]),
        (&json!("MidLifecycleAction"), &json!(40))
    );
    for (seconds, expected) in
        [(60, ["Pending:Wait", "InService"]), (800, ["Terminating:Wait", "InService"])]
    {
        run(&mut world, seconds);
        assert_eq!(states(&world), expected);
    }
}

#[test]
fn a_termination_is_in_progress_before_the_hook_has_it() {
    let (mut world, hosts) = world_with(1);
    let input = json!({"InstanceId": hosts[0], "ShouldDecrementDesiredCapacity": "true"});
    let reply = call(&mut world, "autoscaling:TerminateInstanceInAutoScalingGroup", input);
    assert_eq!(reply["Activity"]["StatusCode"], "InProgress");
    for (state, notices) in [("Terminating", 0), ("Terminating:Wait", 1)] {
        assert_eq!((states(&world), world.queue.bodies().len()), (vec![state], notices));
        run(&mut world, 1);
    }
}

#[test]
fn a_scale_in_against_protection_leaves_one_cancelled_activity() {
    let (mut world, hosts) = world_with(2);
    hosts.iter().for_each(|host| world.protect_host(host));
    world.groups[0].resize(0);
    run(&mut world, 600);
    assert_eq!(newest_activity(&mut world)["StatusCode"], "Cancelled");
    assert_eq!((world.groups[0].activities.len(), world.hosts().len()), (1, 2));
}

#[test]
fn a_lost_host_looks_connected_for_a_while_and_is_given_tasks_that_never_run() {
    let (mut world, hosts) = world_with(1);
    world.groups[0].suspended.insert("Launch".into());
    world.add_service(web(1, 1));
    world.lose(&hosts[0]);
    world.set_desired("web", 2);
    run(&mut world, 14);
    assert_eq!(each(&described_hosts(&mut world), "agentConnected"), json!([true]));
    assert_eq!(each(&described_tasks(&mut world), "lastStatus"), json!(["RUNNING", "PENDING"]));
    assert_eq!((world.gauge().short, world.record.services["web"].fewest_serving), (2, 0));
    run(&mut world, 1);
    assert_eq!((world.cluster.present.len(), view(&world).unplaced), (0, 2));
}

#[test]
fn a_boot_time_task_counts_as_cut_unless_it_names_its_host() {
    for (started_by, cut) in [(None, 0), (Some("{instance}"), 0), (Some("script"), 1)] {
        let (mut world, _) = world_with(0);
        let task = TaskSpec { started_by: started_by.map(Into::into), ..TaskSpec::sized(1, 1) };
        world.groups[0].types[0].boot_tasks = vec![task.into()];
        let host = world.add_hosts(1).remove(0);
        world.lose(&host);
        assert_eq!(world.record.tasks_cut(), cut);
    }
}
