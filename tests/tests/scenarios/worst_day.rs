//! The drainer comes late, or can't read, send or stop. The hook waits an hour for a heartbeat.
//! Behind a job, StopTask is at 1140 s and the deadline at 1800 s; a service has the templates' `auto`.

use ballast_core::log::Reason;
use ballast_lab::Rig;
use ballast_sim::{Ending, Fate, ServiceSpec, TaskSpec, virtual_time};
use ballast_tests::scene::{
    READS, SEND, assert_logged, assert_reason, drainer, failing_function, metric, rig_with_hosts,
    until_ended,
};

const MINUTE: u64 = 60;

/// The first of two hosts is terminating, with a job that never ends and takes 300 s to stop.
fn with_a_job() -> (Rig, String) {
    let (mut rig, mut hosts) = rig_with_hosts(2);
    let task = TaskSpec { stop_seconds: 300, ..TaskSpec::sized(1, 1) };
    rig.world().run_job(&hosts[0], task, None);
    drainer(&mut rig, &[("DRAINING_TIMEOUT", "1800")]);
    rig.world().terminate(&hosts[0], true);
    (rig, hosts.remove(0))
}

/// The same, with the one task of a service that takes 45 s to start and 30 s to deregister.
fn with_a_service() -> (Rig, String) {
    let (mut rig, mut hosts) = rig_with_hosts(2);
    let task = TaskSpec { start_seconds: 45, deregister_seconds: 30, ..TaskSpec::sized(1, 1) };
    rig.world().add_service_on(ServiceSpec::new("web", 1, task), &hosts[..1]);
    drainer(&mut rig, &[]);
    rig.world().terminate(&hosts[0], true);
    (rig, hosts.remove(0))
}

async fn without_lambda(rig: &mut Rig, seconds: u64) {
    let drainer = rig.lambda.consumer.take();
    rig.run(seconds).await;
    rig.lambda.consumer = drainer;
}

/// Runs until the host is released with nothing cut.
async fn released_whole(rig: &mut Rig, host: &str) -> Ending {
    let ending = until_ended(rig, host, 60 * MINUTE).await;
    assert_eq!((ending.fate, ending.cut.len()), (Fate::Released, 0), "{ending:?}");
    ending
}

fn stop_times(rig: &Rig) -> Vec<u64> {
    rig.world().record.stop_calls.iter().map(|&(at, _)| at).collect()
}

#[test]
fn a_late_notice_gets_an_ordinary_drain_and_the_replacement_starts_first() {
    for minutes in [20, 31, 59] {
        virtual_time(async {
            let (mut rig, host) = with_a_service();
            without_lambda(&mut rig, minutes * MINUTE).await;
            let ending = released_whole(&mut rig, &host).await;
            assert!(ending.at < (minutes + 2) * MINUTE, "{ending:?}");
            assert_eq!((stop_times(&rig), rig.world().record.dips.len()), (vec![], 0));
        });
    }
}

#[test]
fn a_redriven_dead_letter_gets_an_ordinary_drain() {
    virtual_time(async {
        let (mut rig, host) = with_a_job();
        let drainer = rig.lambda.consumer.replace(failing_function());
        rig.run(31 * MINUTE).await;
        assert_eq!(rig.world().queue.dead_letters.len(), 1);
        rig.lambda.consumer = drainer;
        rig.world().redrive();
        released_whole(&mut rig, &host).await;
        assert_eq!(stop_times(&rig), [31 * MINUTE + 1140]);
    });
}

#[test]
fn a_late_notice_keeps_its_drain_though_its_first_step_is_not_saved() {
    virtual_time(async {
        let (mut rig, host) = with_a_job();
        without_lambda(&mut rig, 31 * MINUTE).await;
        rig.world().faults.replies_lost.insert(SEND);
        rig.run(2).await;
        rig.world().faults.replies_lost.clear();
        released_whole(&mut rig, &host).await;
        // SQS delays by whole seconds.
        let stops = stop_times(&rig);
        assert!(matches!(stops[..], [at] if at.abs_diff(31 * MINUTE + 1140) <= 1), "{stops:?}");
    });
}

#[test]
fn an_old_notice_changes_nothing_until_a_heartbeat_shows_that_its_host_still_waits() {
    virtual_time(async {
        let (mut rig, host) = with_a_service();
        without_lambda(&mut rig, 31 * MINUTE).await;
        rig.world().faults.throttled.insert("autoscaling:RecordLifecycleActionHeartbeat");
        rig.run(MINUTE).await;
        assert_eq!(rig.world().hosts()[0].statuses, ["ACTIVE"]);
        rig.world().faults.throttled.clear();
        released_whole(&mut rig, &host).await;
    });
}

#[test]
fn without_send_message_or_stop_task_the_host_is_still_released_at_its_deadline() {
    virtual_time(async {
        let (mut rig, host) = with_a_job();
        drainer(&mut rig, &[("DRAINING_TIMEOUT", "600")]);
        rig.world().faults.denied.extend([SEND, "ecs:StopTask"].map(String::from));
        assert_eq!(until_ended(&mut rig, &host, 600 + 180).await.fate, Fate::Released);
        assert_eq!(metric(&rig, "TasksCut"), 1);
    });
}

#[test]
fn a_notice_that_comes_after_its_hook_timed_out_changes_nothing() {
    virtual_time(async {
        let (mut rig, _) = with_a_job();
        without_lambda(&mut rig, 61 * MINUTE).await;
        rig.run(10).await;
        assert_reason(&rig, |reason| *reason == Reason::ActionOver);
        assert_eq!(rig.log.borrow().decisions.len(), 1);
        assert!(rig.world().queue.is_empty());
    });
}

#[test]
fn after_an_outage_past_the_deadline_a_job_gets_stop_task_and_time_to_stop() {
    virtual_time(async {
        let (mut rig, host) = with_a_job();
        rig.run(5 * MINUTE).await;
        without_lambda(&mut rig, 30 * MINUTE).await;
        released_whole(&mut rig, &host).await;
        assert_eq!(stop_times(&rig), [35 * MINUTE]);
        assert_eq!((metric(&rig, "TasksStopped"), metric(&rig, "DeadlinesHit")), (1, 0));
    });
}

#[test]
fn after_an_outage_a_denied_stop_task_is_not_waited_for() {
    virtual_time(async {
        let (mut rig, host) = with_a_job();
        rig.world().faults.denied.insert("ecs:StopTask".into());
        rig.run(5 * MINUTE).await;
        without_lambda(&mut rig, 30 * MINUTE).await;
        assert_eq!(until_ended(&mut rig, &host, 15).await.cut.len(), 1);
        assert_eq!((metric(&rig, "TasksStopped"), metric(&rig, "TasksCut")), (0, 1));
    });
}

#[test]
fn with_reads_throttled_a_job_is_stopped_by_the_id_in_the_message() {
    virtual_time(async {
        let (mut rig, host) = with_a_job();
        rig.run(5 * MINUTE).await;
        rig.world().faults.throttled.extend(READS);
        released_whole(&mut rig, &host).await;
        assert!(matches!(stop_times(&rig)[..], [1140..1145]), "{:?}", stop_times(&rig));
        assert_eq!(rig.world().record.calls_to("ecs:StopTask"), 1);
        assert_eq!(metric(&rig, "TasksStopped"), 1);
    });
}

#[test]
fn without_send_message_redeliveries_carry_the_drain_on() {
    for (scene, stopped) in [(with_a_job as fn() -> _, 1), (with_a_service, 0)] {
        virtual_time(async {
            let (mut rig, host) = scene();
            rig.world().faults.denied.insert(SEND.into());
            let ending = released_whole(&mut rig, &host).await;
            assert!(stop_times(&rig).iter().all(|at| (1140..=1140 + 180).contains(at)));
            assert!(ending.at <= ending.emptied_at.unwrap() + 190, "{ending:?}");
            assert_eq!(metric(&rig, "TasksStopped"), stopped);
            assert!(metric(&rig, "DrainSeconds") > 0 && rig.world().queue.is_empty());
        });
    }
}

#[test]
fn a_host_that_was_never_seen_is_not_reported_as_losing_nothing() {
    virtual_time(async {
        let (mut rig, host) = with_a_job();
        rig.world().faults.ecs_down = true;
        assert_eq!(until_ended(&mut rig, &host, 1805).await.cut.len(), 1);
        assert_eq!(metric(&rig, "DeadlinesHit"), 1);
        assert!(rig.log.borrow().metrics.iter().all(|line| line.get("TasksCut").is_none()));
    });
}

#[test]
fn forty_seconds_of_lost_replies_from_sqs_make_a_handful_of_chains() {
    virtual_time(async {
        let (mut rig, host) = with_a_job();
        rig.world().faults.replies_lost.insert(SEND);
        rig.run(40).await;
        rig.world().faults.replies_lost.clear();
        rig.run(5 * MINUTE).await;
        let chains = rig.world().queue.bodies().len();
        println!("{chains} chains");
        assert!((2..=7).contains(&chains), "{chains}");
        released_whole(&mut rig, &host).await;
    });
}

#[test]
fn the_log_names_an_agent_that_disconnects_before_or_during_the_drain() {
    for after in [0, 60] {
        virtual_time(async {
            let (mut rig, host) = with_a_service();
            rig.run(after).await;
            rig.world().set_connected(&host, false);
            rig.run(130).await;
            assert_reason(&rig, |r| matches!(r, Reason::TasksRemain(r) if r.agent_disconnected));
            assert_logged(&rig, "web: the host's agent is disconnected");
        });
    }
}

#[test]
fn the_log_names_a_protected_task() {
    virtual_time(async {
        let (mut rig, host) = with_a_service();
        rig.world().unknowns.protection_holds_drain = true;
        rig.world().protect_tasks(&host, true);
        rig.run(5 * MINUTE).await;
        let log = rig.log.borrow();
        let waits = log.decisions.iter().filter(|(_, line)| line.decision == "wait");
        let causes: std::collections::BTreeSet<_> =
            waits.flat_map(|(_, l)| l.tasks.keys()).collect();
        assert_eq!(Vec::from_iter(causes), ["web: protected from scale-in"]);
    });
}

#[test]
fn the_log_names_a_waiting_job() {
    virtual_time(async {
        let (mut rig, _) = with_a_job();
        rig.run(10).await;
        let job = ("app".to_owned(), Some("nightly".to_owned()));
        let notice_at = rig.world().hosts()[0].notice_at.unwrap();
        let deadline = rig.world().time_at(notice_at + 1800);
        assert_reason(
            &rig,
            |reason| matches!(reason, Reason::TasksRemain(r) if r.standalone[&job] == 1 && r.deadline == deadline),
        );
    });
}
