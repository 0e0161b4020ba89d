//! What the operator sees: the log's lines and the metrics.

use serde_json::{Value, json};

use super::*;
use crate::log::{Ignored, Leftover, Remaining};
use crate::model::Events;

/// Compares each line of the log, as its level, its decision and the tasks that it names.
#[track_caller]
fn check_log(step: Step, expected: &[&str]) {
    let mut plan = step.plan();
    if let End::Release { decision, .. } = plan.end {
        plan.decisions.push(decision);
    }
    let lines = plan.decisions.iter().map(|line| {
        assert_eq!(line.hosts, [HOST]);
        assert_ne!(line.reason, "");
        let tasks = line.tasks.iter().map(|(why, ids)| format!(" [{} = {why}]", ids.join(" ")));
        format!("{:?} {}{}", line.level, line.decision, String::from_iter(tasks))
    });
    assert_eq!(Vec::from_iter(lines), expected);
}

fn remaining(step: &Step) -> Remaining {
    match step.reasons().pop() {
        Some(Reason::TasksRemain(remaining)) => remaining,
        other => panic!("the step ends with {other:?}"),
    }
}

#[test]
fn every_step_says_why() {
    let failure = || "ECS is throttling".to_owned();
    let daemons = || step_at(100).tasks(&[stopping(daemon())]);
    for (step, reason) in [
        (first_step(), Reason::Terminating { seconds_left: 1800 }),
        (first_step().spot(), Reason::SpotInterruption { seconds_left: 120 }),
        (first_step().spot().registered(&[]), Reason::Ignored(Ignored::SpotWarningElsewhere)),
        (first_step().registered(&[]), Reason::MayBeBooting),
        (step_at(60).registered(&[]), Reason::NotRegistered),
        (step_at(60).registered(&[Status::Registering]), Reason::Registering),
        (step_at(20).failing(), Reason::CannotSee { failure: failure() }),
        (step_at(20).never_listed_before(), Reason::SecondLook),
        (step_at(20).blind(), Reason::Grace(Leftover::Undescribed)),
        (daemons(), Reason::Grace(Leftover::Daemons)),
        (daemons().then_at(160), Reason::GraceOver(Leftover::Daemons)),
        (step_at(20), Reason::Empty),
        (step_at(1800), Reason::DeadlineWithNoWork),
        (step_at(1800).tasks(&[job()]), Reason::DeadlineCuts { tasks: 1 }),
        (step_at(1800).failing(), Reason::DeadlineUnseen { failure: failure() }),
    ] {
        assert_eq!(step.reasons(), [reason]);
    }
    assert_eq!(step_at(100).tasks(&[daemon()]).reasons()[0], Reason::OnlyDaemons);
    assert_eq!(step_at(1140).tasks(&[job()]).reasons()[0], Reason::DeadlineNear);
}

#[test]
fn the_levels_and_words_that_users_filter_on_are_fixed() {
    check_log(first_step(), &["Info drain"]);
    check_log(first_step().spot().registered(&[]), &["Info ignore"]);
    check_log(step_at(20).failing(), &["Warn wait"]);
    check_log(step_at(20), &["Info release"]);
    check_log(
        step_at(1140).tasks(&[job()]),
        &["Warn stop [job = standalone]", "Info wait [job = standalone]"],
    );
    check_log(
        step_at(60).spot().tasks(&[job()]),
        &["Info stop [job = standalone]", "Info wait [job = standalone]"],
    );
}

#[test]
fn a_standalone_task_is_named_by_its_family_and_who_started_it() {
    let by_cron = |task| Task {
        definition_arn: "arn:aws:ecs:eu-west-1:1:task-definition/report:7".into(),
        started_by: Some("cron".into()),
        ..task
    };
    let step = step_at(20).tasks(&[job(), task("job-2", None), web()].map(by_cron));
    let expected = Remaining {
        tasks: 3,
        standalone: [(("report".into(), Some("cron".into())), 2)].into(),
        agent_disconnected: false,
        stop_at: Some(at(1140)),
        deadline: at(1800),
    };
    assert_eq!(remaining(&step), expected);
    assert_eq!(remaining(&step.at(1140)), Remaining { stop_at: None, ..expected });
}

#[test]
fn a_disconnected_agent_is_named_until_one_is_seen_connected() {
    let disconnect =
        |step: &mut Step| step.seen.registrations.as_mut().unwrap()[0].connected = false;
    let step = step_at(20).tasks(&[job(), stopping(web())]).with(disconnect);
    let named = ["Info wait [job = standalone] [web-1 = web: the host's agent is disconnected]"];
    check_log(step.clone(), &named);
    let poll = step.then_at(30).polled();
    assert!(remaining(&poll).agent_disconnected);
    // An old registration stays disconnected after the agent has registered afresh.
    let twice = poll.registered(&[Status::Draining; 2]).with(disconnect);
    assert!(!remaining(&twice).agent_disconnected);
}

#[test]
fn a_wait_names_the_tasks_under_what_holds_them() {
    let tasks = [job(), task("job-2", None), web(), stopping(task("web-2", Some("web"))), daemon()];
    check_log(
        step_at(20).tasks(&tasks),
        &[
            "Info wait [job job-2 = standalone] [web-1 = web: being replaced] [web-2 = web: stopping]",
        ],
    );
    check_log(step_at(20).tasks(&[task("x", Some(""))]), &["Info wait [x = running]"]);
}

#[test]
fn a_release_names_the_tasks_that_it_leaves_behind() {
    let busy = || step_at(20).tasks(&[job(), daemon()]).then_at(1800);
    check_log(busy(), &["Warn release [job = standalone]"]);
    check_log(busy().failing(), &["Warn release [job = not seen to stop]"]);
    check_log(
        step_at(20).tasks(&[stopping(daemon())]).then_at(80),
        &["Info release [logs-1 = logs: stopping]"],
    );
}

#[test]
fn a_missing_permission_is_named_and_does_not_block_the_drain() {
    let step = first_step().with(|step| step.seen.denied = ["ecs:DescribeTasks"].into());
    assert_eq!(step.reasons()[0], Reason::PermissionsMissing(vec!["ecs:DescribeTasks"]));
    check_log(step.clone(), &["Warn report", "Info drain"]);
    check(step, "heartbeat, drain arn/a, wait 5");
}

#[test]
fn a_service_tells_why_its_task_has_not_moved() {
    let healthy = || service("web", 2, 256);
    let failed_at = |second| {
        let events = Events { no_room: Some((at(second), String::new())), ..Events::default() };
        Service { events, ..healthy() }
    };
    for (service, expected) in [
        (healthy(), Cause::Replacing),
        (failed_at(-60), Cause::NoRoom),
        (Service { pending: 1, ..failed_at(-60) }, Cause::Replacing),
        (Service { running: 3, ..failed_at(-60) }, Cause::Replacing),
        (Service { running: 1, ..failed_at(-60) }, Cause::NoRoom),
        // ECS repeats an event that is still true within six hours.
        (failed_at(-6 * 3600), Cause::NoRoom),
        (failed_at(-7 * 3600), Cause::Replacing),
        (Service { maximum_percent: 100, ..failed_at(-60) }, Cause::Percentages),
        (Service { daemon: true, maximum_percent: 100, ..healthy() }, Cause::Daemon),
        (service("other", 2, 256), Cause::Unknown),
    ] {
        let services = [service];
        assert_eq!(Cause::of(&web(), &services, at(0)), expected, "{services:?}");
    }
    let protected = Task { protected: true, ..web() };
    assert_eq!(Cause::of(&protected, &[failed_at(-60)], at(0)), Cause::Protected);
}

#[test]
fn a_release_is_counted_in_one_embedded_metric_line() {
    let step = step_at(1803).tasks(&[job(), web()]);
    let step = step.set("CLUSTER", "arn:aws:ecs:eu-west-1:111122223333:cluster/shop");
    let End::Release { tally, .. } = step.plan().end else { panic!("{step:?}") };
    let line = tally.to_metric_line(&step.settings(), at(1803)).unwrap();
    assert!(!line.contains('\n'));
    assert_eq!(
        serde_json::from_str::<Value>(&line).unwrap(),
        json!({
            "_aws": {
                "Timestamp": 1_767_227_403_000_i64,
                "CloudWatchMetrics": [{
                    "Namespace": "Shop",
                    "Dimensions": [["ClusterName"]],
                    "Metrics": [
                        {"Name": "DrainSeconds", "Unit": "Seconds"},
                        {"Name": "DeadlinesHit", "Unit": "Count"},
                        {"Name": "TasksCut", "Unit": "Count"},
                    ],
                }],
            },
            "ClusterName": "shop",
            "DrainSeconds": 1803,
            "DeadlinesHit": 1,
            "TasksCut": 2,
        })
    );
    assert_eq!(tally.to_metric_line(&step.set("NAMESPACE", "").settings(), at(1803)), None);
}

#[test]
fn a_host_that_was_never_seen_has_no_count_of_cut_tasks() {
    let metrics = |step: Step| {
        let End::Release { tally, .. } = step.plan().end else { panic!("{step:?}") };
        let line: Value = tally.to_metric_line(&step.settings(), at(0)).unwrap().parse().unwrap();
        (line["DeadlinesHit"].clone(), line["TasksCut"].clone())
    };
    assert_eq!(metrics(step_at(1800).failing()), (json!(1), Value::Null));
    assert_eq!(metrics(step_at(1800).blind()), (json!(1), Value::Null));
    assert_eq!(metrics(step_at(1800)), (json!(0), json!(0)));
}

#[test]
fn only_a_stop_on_a_host_that_is_not_interrupted_is_forced() {
    for (step, is_forced) in [(step_at(60), true), (step_at(60).spot(), false)] {
        let line = tasks_stopped_line(&step.chain, 2, &step.settings(), at(60)).unwrap();
        assert!(line.contains(r#""TasksStopped":2"#), "{line}");
        assert_eq!(line.contains(r#""TasksForced":2"#), is_forced, "{line}");
    }
}
