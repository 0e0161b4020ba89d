//! The drainer, swapped into a running reference stack: its role, variables, mapping and messages.

use ballast_core::log::Reason;
use ballast_lab::Rig;
use ballast_sim::{Fate, GROUP, HOOK, Hook, Mapping, ServiceSpec, TaskSpec, virtual_time};
use ballast_tests::scene::{assert_reason, drainer, rig_with_hosts, terminate, until_ended};
use serde_json::{Value, json};

/// Two hosts, whose tasks take 295 s to stop.
fn stack() -> (Rig, String) {
    let (mut rig, mut hosts) = rig_with_hosts(2);
    let unset = ["NAMESPACE", "AUTO_SCALING_GROUP", "LIFECYCLE_HOOK", "RECURSIVE_LOOP"];
    let variables = unset.map(|name| (name, ""));
    drainer(&mut rig, &[&variables[..], &[("DRAINING_TIMEOUT", "600")]].concat());
    rig.lambda.mapping =
        Mapping { batch_size: 1, concurrency: 1, partial_failures: false, loop_detection: true };
    let mut world = rig.world();
    world.groups[0].hook = Some(Hook { heartbeat_seconds: 600, played_by_hand: false });
    (world.queue.visibility_seconds, world.queue.max_receives) = (60, 5);
    let denied = ["DescribeContainerInstances", "DescribeTasks", "DescribeServices", "StopTask"];
    world.faults.denied.extend(denied.map(|action| format!("ecs:{action}")));
    world.faults.denied.insert("ecs:DeleteAttributes".into());
    let task = TaskSpec { stop_seconds: 295, ..TaskSpec::sized(256, 256) };
    world.add_service(ServiceSpec::new("web", 4, task));
    drop(world);
    (rig, hosts.remove(0))
}

#[test]
fn a_notice_cuts_no_task_and_the_log_names_the_missing_permissions() {
    virtual_time(async {
        let (mut rig, host) = stack();
        let ending = terminate(&mut rig, &host, 599).await;
        assert_eq!((ending.fate, ending.cut.len()), (Fate::Released, 0));
        assert!(rig.world().queue.is_empty());
        let lacking = vec!["ecs:DescribeContainerInstances", "ecs:DescribeTasks"];
        assert_reason(&rig, |reason| *reason == Reason::PermissionsMissing(lacking.clone()));
    });
}

#[test]
fn its_drain_wait_in_flight_is_carried_on() {
    virtual_time(async {
        let (mut rig, host) = stack();
        {
            let mut world = rig.world();
            world.terminate(&host, true);
            world.live_through(1);
            world.set_status(&host, "DRAINING");
            let notice: Value = world.queue.take()[0].parse().unwrap();
            let wait = json!({
                "Service": "DrainInstance",
                "Event": "custom:DRAIN_WAIT",
                "ContainerInstanceArn": world.hosts()[0].arns()[0],
                "AutoScalingGroupName": GROUP,
                "LifecycleHookName": HOOK,
                "LifecycleActionToken": notice["LifecycleActionToken"],
                "TerminateTime": notice["Time"],
            });
            world.send(wait.to_string(), 60);
        }
        let ending = until_ended(&mut rig, &host, 599).await;
        assert_eq!((ending.fate, ending.cut.len()), (Fate::Released, 0));
        assert!(rig.world().queue.dead_letters.is_empty());
    });
}
