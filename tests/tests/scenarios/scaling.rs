//! `direct` mode, where something is in its way.

use ballast_lab::{Rig, SCALER};
use ballast_sim::Placement::Binpack;
use ballast_sim::{
    HostType, ManagedScaling, ServiceSpec, StepPolicy, TaskSpec, Topic, World, virtual_time,
};
use ballast_tests::scene::{WRITES, assert_logged, direct, rig_with_hosts};
use serde_json::json;

/// So many hosts in one zone, and a service of so many tasks, four to a host.
fn cluster(hosts: u32, tasks: u32) -> (Rig, Vec<String>) {
    let (rig, _) = rig_with_hosts(0);
    rig.world().groups[0].zones = 1;
    let hosts = rig.world().add_hosts(hosts);
    rig.world().add_service(ServiceSpec::new("web", tasks, TaskSpec::sized(512, 512)));
    (rig, hosts)
}

fn ids(rig: &Rig) -> Vec<String> {
    rig.world().hosts().into_iter().map(|host| host.id).collect()
}

fn writes(world: &World) -> u64 {
    WRITES.iter().map(|verb| world.record.calls_to(verb)).sum()
}

#[test]
fn a_job_and_a_protected_task_stay_while_the_rest_consolidates() {
    virtual_time(async {
        let (mut rig, hosts) = cluster(6, 0);
        let ledger = ServiceSpec::new("ledger", 1, TaskSpec::sized(128, 128));
        rig.world().add_service_on(ledger, &hosts[3..4]);
        rig.world().protect_service("ledger");
        rig.world().run_job(&hosts[1], TaskSpec::sized(128, 128), None);
        // The ledger's host is the emptiest, so it would be the first to go.
        let others = [0, 0, 1, 2, 4, 5].map(|nth| hosts[nth].clone());
        rig.world().add_service_on(ServiceSpec::new("api", 6, TaskSpec::sized(256, 256)), &others);
        direct(&mut rig, &[]);
        rig.run(3700).await;
        assert_eq!(ids(&rig), [&*hosts[1], &hosts[3]]);
        assert_logged(&rig, "it runs a standalone task");
        assert_logged(&rig, "a task of ledger is protected");
        let world = rig.world();
        let mut changes = world.record.events.iter().filter(|event| event.topic == Topic::Task);
        assert!(changes.all(|event| event.text.starts_with("a task of api")));
    });
}

#[test]
fn only_direct_mode_alone_on_its_group_writes() {
    type Scene = fn(&mut World);
    let cases: [(&str, Scene, &str); 4] = [
        ("dry-run", |_| {}, "not applied: from 1 to 3 hosts"),
        ("alarms", |_| {}, "0 free slots"),
        (
            "direct",
            |world| world.groups[0].policies = StepPolicy::reference(),
            "has the scaling policy",
        ),
        (
            "direct",
            |world| world.groups[0].managed = Some(ManagedScaling::new(0)),
            "managed scaling is not known",
        ),
    ];
    for (mode, scene, words) in cases {
        virtual_time(async {
            let (mut rig, _) = cluster(1, 10);
            scene(&mut rig.world());
            direct(&mut rig, &[("SCALING_MODE", mode)]);
            rig.run(20).await;
            assert_logged(&rig, words);
            assert_eq!(writes(&rig.world()), 0, "{mode}");
        });
    }
}

#[test]
fn demand_beyond_the_maximum_is_published() {
    virtual_time(async {
        let (mut rig, _) = cluster(1, 11);
        rig.world().groups[0].max = 2;
        direct(&mut rig, &[]);
        rig.run(300).await;
        assert_eq!(rig.world().record.values("TasksWithoutRoom").last(), Some(&3.0));
        assert_logged(&rig, "its maximum size is 2");
    });
}

#[test]
fn failed_launches_are_reported_and_not_asked_for_again() {
    virtual_time(async {
        let (mut rig, _) = cluster(1, 6);
        rig.world().groups[0].launches_fail = true;
        direct(&mut rig, &[]);
        rig.run(1800).await;
        assert_eq!(rig.world().groups[0].desired, 2);
        assert_logged(&rig, "a launch failed");
    });
}

#[test]
fn what_the_model_cannot_see_launches_one_host_at_a_time() {
    virtual_time(async {
        let (mut rig, _) = cluster(1, 0);
        let service = ServiceSpec::new("one-each", 3, TaskSpec::sized(128, 128));
        rig.world().add_service(ServiceSpec { distinct_hosts: true, ..service });
        direct(&mut rig, &[]);
        rig.run(3600).await;
        let world = rig.world();
        assert_eq!((world.record.launches, world.gauge().hosts, world.gauge().short), (2, 3, 0));
    });
}

#[test]
fn a_retirement_that_stalls_is_undone_and_tried_ever_more_rarely() {
    virtual_time(async {
        // The setting overstates the network interfaces, so the tasks only seem to fit elsewhere.
        let (mut rig, _) = cluster(0, 0);
        rig.world().faults.denied.extend(["ec2:DescribeInstanceTypes".to_owned()]);
        rig.world().groups[0].types = vec![HostType { interfaces: 1, ..HostType::default() }];
        let hosts = rig.world().add_hosts(2);
        let task = TaskSpec { awsvpc: true, ..TaskSpec::sized(128, 128) };
        rig.world()
            .add_service(ServiceSpec { placement: Binpack, ..ServiceSpec::new("api", 2, task) });
        direct(&mut rig, &[("AWSVPC_TASKS_PER_HOST", "10")]);
        rig.run(3 * 3600).await;
        assert_logged(&rig, "the tasks of api that were moved did not come back");
        assert_eq!(ids(&rig), hosts);
        let world = rig.world();
        assert!(world.hosts().iter().all(|host| host.statuses == ["ACTIVE"]));
        assert_eq!(world.record.calls_to("ecs:UpdateContainerInstancesState"), 4);
        assert!(world.record.dips.is_empty());
    });
}

#[test]
fn a_port_that_every_host_reserves_launches_nothing() {
    virtual_time(async {
        let (mut rig, _) = cluster(1, 1);
        let task = TaskSpec { port: Some(22), ..TaskSpec::sized(128, 128) };
        rig.world().add_service(ServiceSpec::new("sftp", 2, task));
        direct(&mut rig, &[]);
        rig.run(900).await;
        assert_eq!(rig.world().record.launches, 0);
        assert_logged(&rig, "port 22) fits no new host");
    });
}

#[test]
fn a_retirement_waits_for_the_slowest_load_balancer() {
    virtual_time(async {
        let (mut rig, hosts) = cluster(2, 0);
        let task = TaskSpec { deregister_seconds: 3600, ..TaskSpec::sized(128, 128) };
        let sockets = ServiceSpec { placement: Binpack, ..ServiceSpec::new("sockets", 2, task) };
        rig.world().add_service_on(sockets, &hosts);
        direct(&mut rig, &[]);
        rig.run(4200).await;
        let world = rig.world();
        assert_eq!((world.gauge().hosts, world.record.tasks_moved), (1, 1));
    });
}

#[test]
fn a_spell_outside_direct_restarts_a_spare_hosts_wait() {
    virtual_time(async {
        let (mut rig, hosts) = cluster(2, 1);
        for (mode, seconds) in [("direct", 120), ("alarms", 600), ("direct", 240)] {
            direct(&mut rig, &[("SCALING_MODE", mode)]);
            rig.run(seconds).await;
        }
        assert_eq!(ids(&rig), hosts);
    });
}

#[test]
fn leaving_direct_takes_back_only_the_hosts_that_it_drained() {
    virtual_time(async {
        let (mut rig, hosts) = cluster(4, 2);
        rig.world().set_status(&hosts[0], "DRAINING");
        direct(&mut rig, &[]);
        let draining = |w: &World| w.hosts().iter().filter(|h| h.statuses == ["DRAINING"]).count();
        assert!(rig.run_until(600, |world| draining(world) > 1).await);
        direct(&mut rig, &[("SCALING_MODE", "alarms")]);
        rig.run(600).await;
        assert_eq!(ids(&rig), hosts);
        let world = rig.world();
        assert_eq!((draining(&world), world.hosts()[0].statuses[0]), (1, "DRAINING"));
    });
}

#[test]
fn terminations_stop_when_someone_else_lowers_the_group() {
    virtual_time(async {
        let (mut rig, _) = cluster(60, 1);
        rig.world().latency_ms = 200;
        direct(&mut rig, &[]);
        let terminations = |world: &World| world.record.calls_to("autoscaling:Term");
        rig.run_until(900, |world| terminations(world) > 0).await;
        rig.world().groups[0].resize(30);
        rig.run(30).await;
        assert_eq!(terminations(&rig.world()), 5);
    });
}

#[test]
fn a_suspended_process_pauses_scale_in() {
    virtual_time(async {
        let (mut rig, hosts) = cluster(3, 1);
        rig.world().groups[0].suspended.insert("AlarmNotification".into());
        direct(&mut rig, &[]);
        rig.run(1800).await;
        assert_eq!(ids(&rig), hosts);
        rig.world().groups[0].suspended.clear();
        rig.run(300).await;
        assert_eq!(ids(&rig).len(), 1);
    });
}

#[test]
fn consolidating_never_sets_off_azrebalance() {
    virtual_time(async {
        let (mut rig, hosts) = rig_with_hosts(9);
        let one_zone: Vec<_> = hosts.iter().step_by(3).cloned().collect();
        rig.world().add_service_on(ServiceSpec::new("web", 3, TaskSpec::sized(2048, 1)), &one_zone);
        direct(&mut rig, &[("HEADROOM", "0")]);
        rig.run(3600).await;
        let world = rig.world();
        assert_eq!((world.gauge().hosts, world.record.rebalances), (3, 0));
    });
}

#[test]
fn a_host_with_no_room_for_attributes_holds_up_no_other() {
    virtual_time(async {
        let (mut rig, hosts) = cluster(3, 0);
        (0..9).for_each(|n| rig.world().set_attribute(&hosts[0], &format!("own-{n}"), "1"));
        direct(&mut rig, &[]);
        rig.run(900).await;
        assert_eq!(ids(&rig), hosts[..1]);
        assert_logged(&rig, "too many custom attributes");
    });
}

#[test]
fn a_large_pass_keeps_to_half_the_read_budget_and_caches_definitions() {
    virtual_time(async {
        let (mut rig, hosts) = rig_with_hosts(500);
        for (index, hosts) in hosts.chunks(5).enumerate() {
            let service = ServiceSpec::new(&format!("s{index}"), 50, TaskSpec::sized(128, 128));
            rig.world().add_service_on(service, &[hosts; 10].concat());
        }
        let pass = direct(&mut rig, &[]);
        for _ in 0..2 {
            pass.invoke(&rig.sim, json!({})).await.unwrap();
            tokio::time::sleep(std::time::Duration::from_secs(10)).await;
        }
        assert_logged(&rig, "it isn't needed");
        let world = rig.world();
        assert!(world.record.deepest_burst <= 0.51, "{}", world.record.deepest_burst);
        let calls = |action: &str| world.record.calls[&(SCALER.into(), action.into())].count;
        assert_eq!((calls("ecs:DescribeTaskDefinition"), calls("ecs:ListTasks")), (100, 100));
    });
}
