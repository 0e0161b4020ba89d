//! What a step does: drain, wait, stop or release.

use super::*;
use crate::model::Retirement;
use crate::model::Status::{Active, Defunct, Draining, Registering};

#[test]
fn every_active_registration_is_drained_after_the_heartbeat() {
    check(first_step(), "heartbeat, drain arn/a, wait 5");
    check(
        first_step().registered(&[Active, Draining, Active, Defunct, Registering]),
        "heartbeat, drain arn/a arn/c, wait 5",
    );
}

#[test]
fn a_notice_takes_the_retirement_mark_off() {
    let marked = |step: &mut Step| {
        let first = &mut step.seen.registrations.as_mut().unwrap()[0];
        first.attributes.retiring = Some(Retirement { since: at(-60), work: 2 });
    };
    check(first_step().with(marked), "heartbeat, erase arn/a, drain arn/a, wait 5");
    check(
        first_step().registered(&[Draining, Draining]).with(marked),
        "heartbeat, erase arn/a, wait 5",
    );
}

#[test]
fn an_empty_host_is_released_only_when_a_second_listing_agrees() {
    let first_listing = step_at(5).never_listed_before();
    check(first_listing.clone(), "heartbeat, wait 5");
    check(first_listing.clone().then_at(10), "release");
    check(first_listing.then_at(10).tasks(&[job()]), "heartbeat, wait 10");
    check(step_at(20).polled(), "heartbeat, wait 5");
}

#[test]
fn a_poll_neither_counts_as_a_listing_nor_forgets_one() {
    let listed_again = |step: Step| Step { seen: step_at(0).seen, ..step.then_at(30) };
    check(listed_again(step_at(20).polled()), "release");
    check(listed_again(step_at(20).polled().never_listed_before()), "heartbeat, wait 5");
}

#[test]
fn a_host_that_was_set_active_again_is_drained_and_listed_afresh() {
    let active = step_at(600).registered(&[Active]);
    check(active.clone(), "heartbeat, drain arn/a, wait 60");
    check(active.then_at(660).registered(&[Draining]), "heartbeat, wait 5");
}

#[test]
fn any_task_that_has_not_stopped_holds_the_host() {
    for task in [job(), web(), stopping(job()), stopping(web()), task("x", Some("unread"))] {
        check(step_at(20).tasks(&[task, daemon()]), "heartbeat, wait 10");
    }
}

#[test]
fn a_host_with_no_registration_gets_a_minute_to_boot() {
    for statuses in [&[][..], &[Defunct]] {
        let absent = |second| step_at(second).registered(statuses);
        check(first_step().registered(statuses), "heartbeat, wait 10");
        check(absent(57), "heartbeat, wait 3");
        check(absent(60), "release");
        // A notice that sat in the queue still gets a second look.
        check(absent(90).hops(0), "heartbeat, wait 1");
        check(absent(90).hops(1), "release");
        check(absent(90).tasks(&[stopping(web())]), "heartbeat, wait 10");
    }
}

#[test]
fn a_host_that_is_registering_is_waited_for() {
    check(step_at(120).registered(&[Registering]), "heartbeat, wait 20");
    check(step_at(120).registered(&[Draining, Registering]), "heartbeat, wait 20");
    check(step_at(1800).registered(&[Registering]), "release");
}

#[test]
fn what_is_left_at_the_stop_time_is_stopped_but_for_daemons() {
    let busy = |second| step_at(second).tasks(&[job(), web(), daemon()]);
    check(busy(1139), "heartbeat, wait 1");
    check(busy(1140), "heartbeat, stop job web-1, wait 10");
    check(busy(1140).polled(), "heartbeat, wait 60");
    check(step_at(1150).tasks(&[stopping(job()), web()]), "heartbeat, stop web-1, wait 10");
    check(step_at(1150).tasks(&[stopping(job())]), "heartbeat, wait 10");
}

#[test]
fn the_stop_time_follows_the_settings_and_is_never_in_the_first_half() {
    for (timeout, before, stop_time) in [(1800, 100, 1700), (600, 660, 300), (60, 660, 30)] {
        let step = step_at(0).tasks(&[job()]).set("DRAINING_TIMEOUT", timeout);
        let step = step.set("STOP_TASKS_BEFORE_TIMEOUT", before);
        check(step.clone().at(stop_time - 1), "heartbeat, wait 1");
        check(step.at(stop_time), "heartbeat, stop job, wait 10");
    }
}

#[test]
fn a_stop_time_of_zero_never_stops_a_task() {
    let never = |second| step_at(second).set("STOP_TASKS_BEFORE_TIMEOUT", 0);
    check(never(1799).tasks(&[job()]), "heartbeat, wait 1");
    check(never(1800).tasks(&[job()]), "release by force, 1 cut");
    check(never(100).tasks(&[daemon()]), "heartbeat, wait 10");
    check(never(100).tasks(&[daemon()]).then_at(160), "release");
}

#[test]
fn daemons_are_stopped_last_and_hold_the_host_for_a_minute() {
    let alone = || step_at(100).tasks(&[daemon()]);
    check(alone().never_listed_before(), "heartbeat, wait 5");
    check(alone(), "heartbeat, stop logs-1, wait 10");
    check(alone().then_at(110).tasks(&[]), "release");
    check(alone().then_at(159).tasks(&[stopping(daemon())]), "heartbeat, wait 1");
    check(alone().then_at(130).tasks(&[stopping(daemon())]).then_at(160), "release");
}

#[test]
fn the_daemons_minute_starts_again_after_new_work_or_a_new_drain() {
    let later = || step_at(100).tasks(&[stopping(daemon())]).then_at(110);
    let after_work = later().tasks(&[job()]).then_at(200).tasks(&[stopping(daemon())]);
    check(after_work, "heartbeat, wait 10");
    let drained_again = later().registered(&[Active]).then_at(200).registered(&[Draining]);
    check(drained_again.then_at(205), "heartbeat, wait 10");
}

#[test]
fn a_daemon_is_remembered_as_one_when_its_service_is_not_read_again() {
    let unread = |step: &mut Step| step.seen.services.clear();
    let known = step_at(90).tasks(&[job(), daemon()]).then_at(100);
    check(known.tasks(&[daemon()]).with(unread), "heartbeat, stop logs-1, wait 10");
    check(step_at(120).tasks(&[daemon()]).with(unread), "heartbeat, wait 20");
}

#[test]
fn a_role_that_cannot_describe_tasks_releases_300_seconds_after_an_empty_listing() {
    let empty = || step_at(600).blind();
    check(empty(), "heartbeat, wait 60");
    check(empty().then_at(899), "heartbeat, wait 1");
    check(empty().then_at(660).then_at(900), "release");
    check(empty().then_at(900).tasks(&[task("x", Some(""))]), "heartbeat, wait 60");
}

#[test]
fn the_deadline_releases_the_host_whatever_is_on_it() {
    let busy = |second| step_at(second).tasks(&[job(), stopping(web()), daemon()]);
    check(busy(1799), "heartbeat, stop job, wait 1");
    check(busy(1800), "release by force, 2 cut");
    check(busy(9000).registered(&[Active]), "release by force, 2 cut");
    check(step_at(1800).tasks(&[daemon()]), "release");
    check(step_at(1800).blind(), "release by force, 0 cut");
}

#[test]
fn a_failed_look_keeps_the_chain_and_its_deadline() {
    let failing = |second| step_at(20).tasks(&[job(), web(), daemon()]).then_at(second).failing();
    let Wait { chain, delay_seconds } = failing(30).wait();
    assert_eq!(chain, failing(30).chain.hop(at(30 + delay_seconds)));
    check(failing(1139), "heartbeat, wait 1");
    check(failing(30).then_at(1800), "release by force, 2 cut");
}

#[test]
fn a_failed_look_at_the_stop_time_stops_the_tasks_that_the_message_carries() {
    let known =
        || step_at(20).tasks(&[job(), web(), stopping(task("web-2", Some("web"))), daemon()]);
    check(known().then_at(1799).failing(), "heartbeat, stop job web-1, wait 1");
    let never = known().set("STOP_TASKS_BEFORE_TIMEOUT", 0);
    check(never.then_at(1799).failing(), "heartbeat, wait 1");
}

#[test]
fn a_task_is_stopped_and_counted_once() {
    let step = step_at(1140).tasks(&[job(), web(), daemon()]);
    let mut wait = step.wait();
    assert_eq!(["job", "logs-1"].map(|id| wait.task_was_stopped(id, true)), [true, false]);
    // The next read is stale, or fails.
    let next = Step { chain: wait.chain, ..step.at(1799) };
    check(next.clone(), "heartbeat, stop web-1, wait 1");
    check(next.clone().failing(), "heartbeat, stop web-1, wait 1");

    let mut wait = next.wait();
    assert!(!wait.task_was_stopped("web-1", false));
    check(Step { chain: wait.chain, ..next.at(1800).failing() }, "release by force, 1 cut");
}

#[test]
fn a_look_that_fails_halfway_drains_what_it_saw_and_never_releases() {
    let halfway = |step: &mut Step| step.seen.failure = Some("ECS is throttling".into());
    check(first_step().with(halfway), "heartbeat, drain arn/a, wait 5");
    check(step_at(1799).with(halfway), "heartbeat, wait 1");
}

#[test]
fn a_spot_warning_has_two_minutes_and_no_hook() {
    let busy = |second| step_at(second).spot().tasks(&[job()]);
    check(first_step().spot(), "mark arn/a, drain arn/a, wait 5");
    check(busy(59), "wait 1");
    check(busy(60), "stop job, wait 10");
    check(busy(120), "release by force, 1 cut");
}

#[test]
fn a_terminating_host_that_is_interrupted_too_is_held_and_its_cuts_count_once() {
    let warned_at = |warning, second, connected| {
        step_at(second).tasks(&[job()]).with(|step| {
            let registration = &mut step.seen.registrations.as_mut().unwrap()[0];
            registration.attributes.interrupted_at = Some(at(warning));
            registration.connected = connected;
        })
    };
    // A warning doesn't prove that the instance has gone.
    check(warned_at(-20, 100, false), "heartbeat, wait 10");
    check(warned_at(1680, 1800, true), "release");
    check(warned_at(1681, 1800, true), "release by force, 1 cut");
    // That warning did not come true.
    check(warned_at(-600, 120, false), "heartbeat, wait 20");
    check(warned_at(-600, 1800, true), "release by force, 1 cut");
}

#[test]
fn a_spot_warning_for_another_clusters_instance_ends_at_once() {
    let warning = || first_step().spot();
    check(warning().registered(&[]), "done");
    check(warning().registered(&[Registering]), "wait 10");
    check(warning().failing().at(119), "wait 1");
    // This one was ours, and has left the cluster since.
    check(warning().then_at(60).registered(&[]), "release");
}

#[test]
fn the_next_message_names_both_the_host_and_a_registration() {
    let names = |step: Step| {
        let chain = step.wait().chain;
        (chain.host.unwrap().to_string(), chain.registration.unwrap())
    };
    assert_eq!(names(first_step()), (HOST.into(), "arn/a".into()));
    let from_the_reference_stack = step_at(60).tasks(&[job()]).with(|step| {
        (step.chain.host, step.chain.registration) = (None, Some("arn/old".into()));
    });
    assert_eq!(names(from_the_reference_stack), (HOST.into(), "arn/old".into()));
}

#[test]
fn a_failed_release_is_enqueued_again_while_time_and_hops_last() {
    for (step, retries) in [
        (step_at(20), true),
        (step_at(1800 + 599).hops(500), true),
        (step_at(1800 + 600), false),
        (step_at(1800).under_loop_detection().hops(13), true),
        (step_at(1800).under_loop_detection().hops(14), false),
    ] {
        let End::Release { retry, .. } = step.plan().end else { panic!("{step:?}") };
        assert_eq!(retry.is_some(), retries, "{step:?}");
        assert!(retry.is_none_or(|wait| (10..=60).contains(&wait.delay_seconds)), "{step:?}");
    }
}

#[test]
fn tasks_that_ended_with_their_spot_host_are_cut() {
    let last = step_at(110).spot().tasks(&[job(), web(), daemon()]).then_at(120).tasks(&[]);
    assert_eq!(last.chain.tasks_maybe_lost(&last.seen), ["job", "web-1"]);
    check(last.clone(), "release");
    let lost = |step: &mut Step| step.seen.lost = vec!["job".into()];
    check(last.clone().with(lost), "release by force, 1 cut");
    check(last.failing().with(lost), "release by force, 2 cut");
}
