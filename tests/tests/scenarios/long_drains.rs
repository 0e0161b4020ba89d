//! Drains that take hours, or would never end by themselves.

use ballast_core::log::Reason;
use ballast_sim::{Fate, Hook, ServiceSpec, TaskSpec, virtual_time};
use ballast_tests::scene::{
    assert_reason, drainer, metric, rig_with_hosts, terminate, until_ended,
};

const HOUR: u64 = 3600;

#[test]
fn a_30_hour_job_finishes_under_a_48_hour_timeout() {
    virtual_time(async {
        let (mut rig, hosts) = rig_with_hosts(1);
        rig.world().run_job(&hosts[0], TaskSpec::sized(1, 1), Some(30 * HOUR));
        drainer(&mut rig, &[("DRAINING_TIMEOUT", "172800")]);
        let ending = terminate(&mut rig, &hosts[0], 30 * HOUR + 65).await;
        assert_eq!((ending.fate, ending.emptied_at), (Fate::Released, Some(30 * HOUR)));
        // One read a minute.
        assert!(rig.world().record.calls_to("ecs:") < 30 * 60 + 50);
    });
}

#[test]
fn with_auto_a_job_is_stopped_before_the_hooks_own_limit() {
    virtual_time(async {
        let (mut rig, hosts) = rig_with_hosts(1);
        rig.world().groups[0].hook.as_mut().unwrap().heartbeat_seconds = 120;
        rig.world().run_job(&hosts[0], TaskSpec::sized(1, 1), None);
        drainer(&mut rig, &[]);
        let ending = terminate(&mut rig, &hosts[0], 12_000).await;
        assert_eq!((ending.fate, ending.cut.len()), (Fate::Released, 0));
        let (stopped_at, due) =
            (rig.world().record.stop_calls[0].0, ending.notice_at.unwrap() + 12_000 - 660);
        assert!((due..due + 2).contains(&stopped_at), "{stopped_at}");
        assert_eq!(rig.world().record.calls_to("autoscaling:DescribeLifecycleHooks"), 1);
        assert!(metric(&rig, "TasksForced") == 1 && metric(&rig, "LongDrains") > 0);
    });
}

#[test]
fn a_50_minute_job_finishes_with_loop_detection_on() {
    for (setting, fate) in [("terminate", Fate::Released), ("allow", Fate::TimedOut)] {
        virtual_time(async {
            let (mut rig, hosts) = rig_with_hosts(1);
            rig.world().groups[0].hook =
                Some(Hook { heartbeat_seconds: 600, played_by_hand: false });
            rig.world().run_job(&hosts[0], TaskSpec::sized(1, 1), Some(3000));
            rig.lambda.mapping.loop_detection = true;
            drainer(&mut rig, &[("DRAINING_TIMEOUT", "5400"), ("RECURSIVE_LOOP", setting)]);
            let ending = terminate(&mut rig, &hosts[0], 5400).await;
            assert_eq!(ending.fate, fate, "RECURSIVE_LOOP={setting}");
            assert_eq!(ending.emptied_at == Some(3000), fate == Fate::Released);
        });
    }
}

#[test]
fn a_drain_outlasts_ten_minutes_without_ecs() {
    virtual_time(async {
        let (mut rig, hosts) = rig_with_hosts(1);
        rig.world().groups[0].hook = Some(Hook { heartbeat_seconds: 120, played_by_hand: false });
        rig.world().run_job(&hosts[0], TaskSpec::sized(1, 1), Some(900));
        drainer(&mut rig, &[]);
        rig.world().terminate(&hosts[0], true);
        for (down, seconds) in [(false, 60), (true, 600), (false, 0)] {
            rig.world().faults.ecs_down = down;
            rig.run(seconds).await;
        }
        let ending = until_ended(&mut rig, &hosts[0], 310).await;
        assert_eq!((ending.fate, ending.emptied_at), (Fate::Released, Some(900)));
        assert!(rig.world().queue.dead_letters.is_empty());
        assert_reason(&rig, |reason| matches!(reason, Reason::CannotSee { .. }));
    });
}

#[test]
fn a_service_that_cannot_move_gets_sigterm_in_time() {
    virtual_time(async {
        let (mut rig, hosts) = rig_with_hosts(2);
        let task = TaskSpec { deregister_seconds: 300, stop_seconds: 300, ..TaskSpec::sized(1, 1) };
        let stuck = ServiceSpec { maximum_percent: 100, ..ServiceSpec::new("ledger", 4, task) };
        rig.world().add_service(stuck);
        drainer(&mut rig, &[]);
        let ending = terminate(&mut rig, &hosts[0], 1800).await;
        assert_eq!((ending.fate, ending.cut.len()), (Fate::Released, 0));
        let stops: Vec<_> = rig.world().record.stop_calls.iter().map(|&(at, _)| at).collect();
        // The 30 minutes count from the first listing.
        let due = ending.notice_at.unwrap() + 1800 - 660;
        assert!(
            stops.len() == 2 && stops.iter().all(|at| (due..due + 10).contains(at)),
            "{stops:?}"
        );
        assert_eq!(metric(&rig, "TasksStopped"), 2);
    });
}

#[test]
fn a_daemon_that_never_stops_holds_its_host_for_a_minute() {
    for daemons_wait_for_standalone in [false, true] {
        virtual_time(async {
            let (mut rig, hosts) = rig_with_hosts(1);
            rig.world().unknowns.daemons_wait_for_standalone = daemons_wait_for_standalone;
            let task = TaskSpec { stop_seconds: u32::MAX, ..TaskSpec::sized(1, 1) };
            rig.world().add_service(ServiceSpec::daemon("agent", task));
            rig.world().run_job(&hosts[0], TaskSpec::sized(1, 1), Some(30));
            drainer(&mut rig, &[]);
            let ending = terminate(&mut rig, &hosts[0], 30 + 10 + 60 + 2).await;
            assert!(ending.fate == Fate::Released && ending.at >= 90, "{ending:?}");
            assert_eq!((metric(&rig, "DeadlinesHit"), metric(&rig, "TasksCut")), (0, 0));
            assert_eq!(metric(&rig, "TasksStopped"), 0);
        });
    }
}
