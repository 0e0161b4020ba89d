//! One host's drain, on an ordinary day.

use ballast_core::log::Reason;
use ballast_sim::{Fate, HostType, ServiceSpec, TaskSpec, virtual_time};
use ballast_tests::scene::{
    assert_logged, assert_reason, batch, drainer, metric, rig_with_hosts, terminate, until_ended,
};
use serde_json::json;

#[test]
fn a_host_waits_for_a_task_to_leave_its_load_balancer() {
    // Each start puts the task's end at another point between two polls.
    for start_seconds in 1..=12 {
        virtual_time(async {
            let (mut rig, hosts) = rig_with_hosts(2);
            let task = TaskSpec::sized(256, 256);
            let task = TaskSpec { start_seconds, deregister_seconds: 300, ..task };
            rig.world().add_service(ServiceSpec::new("web", 2, task));
            drainer(&mut rig, &[]);
            let ending = terminate(&mut rig, &hosts[0], 600).await;
            assert_eq!((ending.fate, ending.cut.len()), (Fate::Released, 0));
            let stopped_at = ending.emptied_at.unwrap();
            assert!(stopped_at > 300 && ending.at <= stopped_at + 15, "{ending:?}");
            assert_logged(&rig, "web: stopping");
            assert!(ending.at.abs_diff(metric(&rig, "DrainSeconds")) <= 1);
            assert_eq!((metric(&rig, "DeadlinesHit"), metric(&rig, "TasksCut")), (0, 0));
        });
    }
}

#[test]
fn an_empty_host_is_released_within_15_seconds() {
    virtual_time(async {
        let (mut rig, hosts) = rig_with_hosts(1);
        drainer(&mut rig, &[]);
        let ending = terminate(&mut rig, &hosts[0], 15).await;
        assert!(ending.fate == Fate::Released && ending.at >= 5, "{ending:?}");
    });
}

#[test]
fn a_host_that_never_registered_is_released_after_a_minute() {
    virtual_time(async {
        let (mut rig, _) = rig_with_hosts(0);
        let spec = HostType { boot_seconds: None, ..HostType::default() };
        let host = rig.world().add_booting_host(spec);
        drainer(&mut rig, &[]);
        let ending = terminate(&mut rig, &host, 65).await;
        assert!(ending.fate == Fate::Released && ending.at >= 60, "{ending:?}");
        assert!(rig.world().queue.is_empty());
        assert!(rig.world().queue.dead_letters.is_empty());
    });
}

#[test]
fn both_registrations_of_a_host_are_drained() {
    virtual_time(async {
        let (mut rig, hosts) = rig_with_hosts(1);
        rig.world().run_job(&hosts[0], TaskSpec::sized(1, 1), Some(100));
        rig.world().register_again(&hosts[0]);
        drainer(&mut rig, &[]);
        rig.world().terminate(&hosts[0], true);
        rig.run(2).await;
        assert_eq!(rig.world().hosts()[0].statuses, ["DRAINING", "DRAINING"]);
        let ending = until_ended(&mut rig, &hosts[0], 200).await;
        assert!(ending.cut.is_empty() && ending.at >= 100, "{ending:?}");
    });
}

#[test]
fn the_last_drain_wait_can_arrive_twice() {
    virtual_time(async {
        let (mut rig, hosts) = rig_with_hosts(1);
        let function = drainer(&mut rig, &[]);
        rig.world().terminate(&hosts[0], true);
        let mut last = String::new();
        rig.run_until(60, |world| world.queue.bodies().pop().map(|body| last = body).is_none())
            .await;
        assert_eq!(rig.world().record.endings[0].fate, Fate::Released);
        let again = function.invoke(&rig.sim, batch(&[last])).await;
        assert_eq!(again, Ok(json!({"batchItemFailures": []})));
        assert!(rig.world().queue.is_empty());
        assert_reason(&rig, |reason| *reason == Reason::ActionOver);
    });
}

#[test]
fn a_body_that_is_not_json_is_the_only_dead_letter() {
    for partial_failures in [true, false] {
        virtual_time(async {
            let (mut rig, hosts) = rig_with_hosts(1);
            drainer(&mut rig, &[]);
            rig.lambda.mapping.partial_failures = partial_failures;
            rig.lambda.mapping.batch_size = if partial_failures { 10 } else { 1 };
            rig.world().send("oops".into(), 0);
            assert_eq!(terminate(&mut rig, &hosts[0], 15).await.fate, Fate::Released);
            rig.run(2000).await;
            assert_eq!(rig.world().queue.dead_letters, ["oops"]);
        });
    }
}

#[test]
fn the_log_says_what_holds_a_host_and_the_deadline_counts_what_it_cuts() {
    virtual_time(async {
        let (mut rig, hosts) = rig_with_hosts(1);
        let task = TaskSpec::sized(128, 128);
        rig.world().run_job(&hosts[0], task.clone(), None);
        rig.world().add_service(ServiceSpec::new("web", 1, task.clone()));
        let stuck = ServiceSpec { maximum_percent: 100, ..ServiceSpec::new("ledger", 1, task) };
        rig.world().add_service(stuck);
        drainer(&mut rig, &[("DRAINING_TIMEOUT", "600"), ("STOP_TASKS_BEFORE_TIMEOUT", "0")]);
        let ending = terminate(&mut rig, &hosts[0], 603).await;
        assert!(ending.at > 600 && ending.cut.len() == 3, "{ending:?}");
        assert_logged(&rig, &format!(r#""standalone":["{}"]"#, ending.cut[0]));
        assert_logged(&rig, "web: no room for a replacement");
        assert_logged(&rig, "ledger: the service's percentages allow no move");
        assert_eq!((metric(&rig, "DeadlinesHit"), metric(&rig, "TasksCut")), (1, 3));
        assert_eq!(rig.world().record.calls_to("ecs:StopTask"), 0);
    });
}

#[test]
fn cut_tasks_are_counted_though_the_releases_reply_is_lost() {
    let mut repeats = 0;
    for seed in 0..20 {
        virtual_time(async {
            let mut rig = ballast_lab::Rig::new(ballast_sim::Sim::new(seed));
            let host = rig.world().add_hosts(1).remove(0);
            rig.world().run_job(&host, TaskSpec::sized(1, 1), None);
            drainer(&mut rig, &[("DRAINING_TIMEOUT", "60"), ("STOP_TASKS_BEFORE_TIMEOUT", "0")]);
            rig.world().terminate(&host, true);
            rig.run(59).await;
            rig.world().faults.lost_reply = 0.2;
            rig.run(100).await;
            // With every attempt's reply lost, nothing is left to count by.
            let attempts = rig.world().record.calls_to("autoscaling:CompleteLifecycleAction");
            repeats += u32::from(attempts == 2);
            assert!(metric(&rig, "TasksCut") == 1 || attempts > 3, "seed {seed}");
        });
    }
    assert!(repeats > 0, "no seed lost that reply");
}

#[test]
fn a_spot_warning_drains_at_once_and_stops_what_is_left() {
    virtual_time(async {
        let (mut rig, hosts) = rig_with_hosts(2);
        rig.world().add_service(ServiceSpec::new("web", 2, TaskSpec::sized(256, 256)));
        rig.world().run_job(&hosts[0], TaskSpec::sized(1, 1), None);
        drainer(&mut rig, &[]);
        rig.world().interrupt(&hosts[0]);
        let ending = until_ended(&mut rig, &hosts[0], 121).await;
        assert_eq!((ending.fate, ending.cut.len()), (Fate::Lost, 0));
        assert!(rig.world().queue.is_empty());
        assert_eq!(rig.world().record.calls_to("autoscaling:"), 0);
    });
}
