//! `SchedulableContainers` and `SlotsPerHost`.

use ballast_lab::Rig;
use ballast_sim::{HostType, ServiceSpec, TaskSpec, arn, virtual_time};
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
fn five_thousand_hosts_take_103_calls() {
    virtual_time(async {
        let (mut rig, _) = rig_with_hosts(5000);
        assert_eq!(pass(&mut rig, &SHAPE).await, Ok(80_000.0));
        // A list and a description of each 100, the group, its policies, and the metric.
        assert_eq!(rig.world().record.calls_to(""), 103);
    });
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
fn the_metric_goes_out_though_planning_fails() {
    virtual_time(async {
        let (mut rig, _) = rig_with_hosts(1);
        rig.world().faults.denied.insert("autoscaling:DescribeAutoScalingGroups".into());
        assert!(pass(&mut rig, &[("SCALING_MODE", "direct")]).await.is_err());
        assert_eq!(rig.world().record.values("SchedulableContainers"), [16.0]);
    });
}
