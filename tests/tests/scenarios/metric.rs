//! The metrics that scaling policies use.

use ballast_lab::Rig;
use ballast_sim::{GROUP, HostType, ServiceSpec, TaskSpec, arn, virtual_time};
use ballast_tests::scene::{rig_with_hosts, scaler};
use serde_json::json;

const SHAPE: [(&str, &str); 2] = [("CONTAINER_MAX_CPU", "128"), ("CONTAINER_MAX_MEMORY", "128")];

/// Runs one pass, and returns what it published or else why it failed.
async fn pass(rig: &mut Rig, variables: &[(&str, &str)]) -> Result<f64, String> {
    scaler(rig, variables).invoke(&rig.sim, json!({})).await?;
    Ok(*rig.world().record.values("SchedulableContainers").last().unwrap())
}

#[test]
fn no_active_host_publishes_zero() {
    virtual_time(async {
        assert_eq!(pass(&mut rig_with_hosts(0).0, &SHAPE).await, Ok(0.0));
        let (mut rig, hosts) = rig_with_hosts(2);
        rig.world().set_status(&hosts[0], "DRAINING");
        rig.world().set_connected(&hosts[1], false);
        assert_eq!(pass(&mut rig, &SHAPE).await, Ok(0.0));
    });
}

#[test]
fn the_sum_goes_out_under_the_clusters_name() {
    virtual_time(async {
        let (mut rig, hosts) = rig_with_hosts(5);
        let evenly: Vec<_> = hosts.into_iter().cycle().take(11).collect();
        rig.world().add_service_on(ServiceSpec::new("web", 11, TaskSpec::sized(256, 900)), &evenly);
        let cluster = arn("ecs", "cluster/demo");
        assert_eq!(pass(&mut rig, &[SHAPE[0], SHAPE[1], ("CLUSTER", &cluster)]).await, Ok(56.0));
        let sample = rig.world().record.metrics[0].clone();
        assert_eq!((&*sample.namespace, &*sample.unit), ("demo", "Count"));
        assert_eq!(sample.dimensions, [("ClusterName".to_owned(), "demo".to_owned())]);
    });
}

#[test]
fn slots_per_host_goes_out_in_the_modes_that_allow_scaling_policies() {
    for (mode, expected) in [("alarms", &[16.0][..]), ("dry-run", &[16.0]), ("direct", &[])] {
        virtual_time(async {
            let (mut rig, _) = rig_with_hosts(3);
            assert_eq!(pass(&mut rig, &[("SCALING_MODE", mode)]).await, Ok(48.0));
            assert_eq!(rig.world().record.values("SlotsPerHost"), expected, "{mode}");
        });
    }
}

#[test]
fn every_mode_tells_of_tasks_without_room_and_those_with_policies_of_hosts() {
    let modes = [("alarms", true), ("dry-run", true), ("direct", false), ("consolidate", false)];
    for (mode, has_policies) in modes {
        virtual_time(async {
            let (mut rig, _) = rig_with_hosts(4);
            rig.world().add_service(ServiceSpec::new("web", 2, TaskSpec::sized(1536, 128)));
            let variables = [SHAPE[0], SHAPE[1], ("SCALING_MODE", mode)];
            pass(&mut rig, &variables).await.unwrap();
            rig.world().set_desired("web", 6);
            rig.world().live_through(5);
            pass(&mut rig, &variables).await.unwrap();

            let values = |name| rig.world().record.values(name);
            assert_eq!([values("TasksWithoutRoom"), values("Hosts")], [[0.0, 2.0], [4.0; 2]]);
            let of_policies = [values("SpareHosts"), values("HostsNeeded")].concat();
            let expected = if has_policies { &[2.0, 0.0, 0.0, 2.0][..] } else { &[] };
            assert_eq!(of_policies, expected, "{mode}");
        });
    }
}

#[test]
fn a_numeric_shape_is_counted_first_and_with_the_reference_stacks_permissions() {
    let denied = [
        "autoscaling:DescribeAutoScalingGroups",
        "autoscaling:DescribePolicies",
        "ecs:DescribeServices",
        "ecs:DescribeTaskDefinition",
        "ecs:DescribeTasks",
        "ecs:ListServices",
        "ecs:ListTasks",
    ];
    for group in ["", GROUP] {
        virtual_time(async {
            let (mut rig, _) = rig_with_hosts(6);
            rig.world().faults.denied.extend(denied.map(str::to_owned));
            let variables = [SHAPE[0], SHAPE[1], ("AUTO_SCALING_GROUP", group)];
            assert_eq!(pass(&mut rig, &variables).await, Ok(96.0));

            let values = |name| rig.world().record.values(name);
            assert_eq!(values("TasksWithoutRoom"), [0.0; 0]);
            let expected = if group.is_empty() { &[][..] } else { &[0.0, 1.0] };
            assert_eq!([values("SpareHosts"), values("GroupsBlocked")].concat(), expected);
        });
    }
}

#[test]
fn a_numeric_shape_is_published_at_once_while_the_services_do_not_answer() {
    virtual_time(async {
        let (mut rig, _) = rig_with_hosts(6);
        rig.world().faults.hanging.insert("ecs:ListServices");
        assert_eq!(pass(&mut rig, &SHAPE).await, Ok(96.0));
        let count = rig.world().record.metrics[0].clone();
        assert_eq!((&*count.name, count.at), ("SchedulableContainers", 0));
        assert_eq!(rig.world().record.values("SpareHosts"), [0.0]);
    });
}

#[test]
fn five_thousand_hosts_take_110_calls() {
    virtual_time(async {
        let (mut rig, _) = rig_with_hosts(5000);
        assert_eq!(pass(&mut rig, &SHAPE).await, Ok(80_000.0));
        // A list and a description of each 100; two calls for the pause; the group, the services,
        // the tasks and the utilization; two to publish; and, in a new process, two to EC2.
        assert_eq!(rig.world().record.calls_to(""), 110);
    });
}

#[test]
fn a_run_that_fails_or_is_slow_repeats_a_shortage_for_five_minutes() {
    virtual_time(async {
        let (mut rig, _) = rig_with_hosts(1);
        rig.world().add_service(ServiceSpec::new("web", 3, TaskSpec::sized(1536, 128)));
        let function = scaler(&mut rig, &SHAPE);
        let run = async || drop(function.invoke(&rig.sim, json!({})).await);
        run().await;
        rig.world().faults.hanging.insert("ecs:ListContainerInstances");
        run().await;
        assert_eq!(rig.world().record.values("TasksWithoutRoom"), [2.0; 3]);

        tokio::time::sleep(std::time::Duration::from_secs(300)).await;
        run().await;
        assert_eq!(rig.world().record.values("TasksWithoutRoom").len(), 3);
    });
}

#[test]
fn no_group_is_lost_to_a_short_page_or_to_throttling_under_either_code() {
    for rate_exceeded in [false, true] {
        virtual_time(async {
            let (mut rig, _) = rig_with_hosts(1);
            rig.world().group_named("spot");
            rig.world().unknowns.rate_exceeded = rate_exceeded;
            rig.world().faults.short_page = 0.9;
            rig.world().faults.throttle = 0.3;
            let function = scaler(&mut rig, &[("AUTO_SCALING_GROUPS", "demo-hosts,spot")]);
            for _ in 0..20 {
                function.invoke(&rig.sim, json!({})).await.unwrap();
            }
            assert_eq!(rig.world().record.values("GroupsBlocked"), [0.0; 0]);
        });
    }
}

#[test]
fn short_pages_change_nothing() {
    virtual_time(async {
        let (mut rig, _) = rig_with_hosts(250);
        rig.world().faults.short_page = 0.9;
        assert_eq!(pass(&mut rig, &SHAPE).await, Ok(4000.0));
    });
}

#[test]
fn a_page_that_fails_for_good_publishes_nothing() {
    for action in ["ecs:ListContainerInstances", "ecs:DescribeContainerInstances"] {
        virtual_time(async {
            let (mut rig, _) = rig_with_hosts(250);
            rig.world().faults.failing.insert(action.into(), 1);
            assert!(pass(&mut rig, &SHAPE).await.unwrap_err().starts_with(action));
            assert_eq!(rig.world().record.metrics, []);
        });
    }
}

#[test]
fn two_registrations_count_once() {
    virtual_time(async {
        let (mut rig, hosts) = rig_with_hosts(1);
        rig.world().register_again(&hosts[0]);
        assert_eq!(pass(&mut rig, &SHAPE).await, Ok(16.0));
    });
}

#[test]
fn auto_counts_the_shape_with_the_fewest_slots() {
    let task = TaskSpec::sized(256, 256);
    let other = |task| ServiceSpec::new("other", 1, task);
    for (service, slots) in [
        (other(TaskSpec { task_level: true, ..TaskSpec::sized(128, 1792) }), 3.0),
        (other(TaskSpec { gpus: 1, ..task.clone() }), 3.0),
        (other(TaskSpec { awsvpc: true, ..task.clone() }), 5.0),
        (other(TaskSpec { port: Some(80), ..task.clone() }), 14.0),
        (other(TaskSpec::sized(4096, 1)), 15.0),
        (ServiceSpec { desired: 0, ..other(TaskSpec::sized(1024, 1)) }, 15.0),
        (ServiceSpec { fargate: true, ..other(TaskSpec::sized(1024, 1)) }, 15.0),
    ] {
        for used_gpus_are_listed in [false, true] {
            virtual_time(async {
                let (mut rig, _) = rig_with_hosts(0);
                rig.world().unknowns.used_gpus_are_listed = used_gpus_are_listed;
                rig.world().groups[0].types = vec![HostType { gpus: 2, ..HostType::default() }];
                rig.world().add_hosts(2);
                rig.world().add_service(ServiceSpec::new("web", 1, task.clone()));
                rig.world().add_service(service.clone());
                let published = pass(&mut rig, &[("AWSVPC_TASKS_PER_HOST", "3")]).await;
                assert_eq!(published, Ok(slots), "{service:?}");
            });
        }
    }
}

#[test]
fn a_host_with_a_trunk_has_the_slots_of_its_own_family() {
    for (name, limit) in [
        ("m7i.large", 10),
        ("m7i-flex.large", 4),
        ("c8i-flex.4xlarge", 40),
        ("g5.xlarge", 6),
        ("i3en.3xlarge", 40),
        ("i4i.2xlarge", 28),
        ("x2iedn.xlarge", 13),
    ] {
        virtual_time(async {
            let (mut rig, _) = rig_with_hosts(0);
            rig.world().groups[0].types = vec![HostType::named(name).unwrap().with_trunking()];
            rig.world().add_hosts(1);
            let task = TaskSpec { awsvpc: true, ..TaskSpec::sized(16, 16) };
            rig.world().add_service(ServiceSpec::new("api", 1, task));
            assert_eq!(pass(&mut rig, &[]).await, Ok(f64::from(limit - 1)), "{name}");
        });
    }
}

#[test]
fn the_metric_goes_out_though_planning_fails() {
    virtual_time(async {
        let (mut rig, _) = rig_with_hosts(1);
        rig.world().faults.denied.insert("autoscaling:DescribeAutoScalingGroups".into());
        assert!(pass(&mut rig, &[("SCALING_MODE", "direct")]).await.is_err());
        assert_eq!(rig.world().record.values("SchedulableContainers"), [16.0]);
    });
}
