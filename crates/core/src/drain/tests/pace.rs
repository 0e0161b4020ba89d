//! When the next look comes.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::*;

fn behind_a_job(second: i64) -> Step {
    step_at(second).tasks(&[job()])
}

#[test]
fn polls_slow_from_10_to_60_seconds_behind_a_long_job() {
    for (second, delay) in [(5, 10), (60, 10), (120, 20), (360, 60), (1000, 60)] {
        check(behind_a_job(second), &format!("heartbeat, wait {delay}"));
    }
}

#[test]
fn polls_are_quick_while_a_task_is_stopping() {
    check(step_at(1000).tasks(&[job(), stopping(web())]), "heartbeat, wait 10");
}

#[test]
fn no_poll_goes_past_the_stop_time_or_the_deadline() {
    check(behind_a_job(1100), "heartbeat, wait 40");
    check(step_at(1797).tasks(&[stopping(job())]), "heartbeat, wait 3");
}

#[test]
fn a_delay_is_rounded_up_so_that_the_look_is_not_early() {
    for millis in [1, 999] {
        let late = |step: &mut Step| step.chain.started_at += SignedDuration::from_millis(millis);
        check(behind_a_job(1100).with(late), "heartbeat, wait 41");
    }
}

#[test]
fn drains_that_failed_together_come_back_apart() {
    for (second, range) in [(30, 11..=20), (120, 21..=40), (600, 31..=60)] {
        let delay = |host: u32| {
            let id = format!("i-{host}").parse().ok();
            step_at(second).failing().with(|step| step.chain.host = id).wait().delay_seconds
        };
        let delays: BTreeSet<_> = (0..100).map(delay).collect();
        assert!(delays.iter().all(|delay| range.contains(delay)), "{delays:?}");
        assert!(delays.len() >= 8, "{delays:?}");
    }
}

#[test]
fn loop_detection_spreads_the_time_left_over_the_hops_left() {
    let job = |second, hops| behind_a_job(second).under_loop_detection().hops(hops);
    check(job(0, 2), "heartbeat, wait 150");
    check(job(600, 10), "heartbeat, wait 300");
    check(job(1100, 10), "heartbeat, wait 40");
    check(job(1500, 13), "heartbeat, stop job, wait 300");
    // Hops to spare make no poll quicker than usual.
    check(job(1750, 2), "heartbeat, stop job, wait 10");
}

#[test]
fn loop_detection_does_not_slow_an_empty_host() {
    check(first_step().under_loop_detection(), "heartbeat, drain arn/a, wait 5");
    check(step_at(5).under_loop_detection().hops(1).never_listed_before(), "heartbeat, wait 5");
}

#[test]
fn the_last_hops_must_reach_the_deadline_even_if_the_stop_is_late() {
    check(behind_a_job(1100).under_loop_detection().hops(12), "heartbeat, wait 170");
}

#[test]
fn a_hop_is_kept_for_the_stop_time() {
    let job = behind_a_job(1481).under_loop_detection().set("STOP_TASKS_BEFORE_TIMEOUT", 120);
    check(job.hops(12), "heartbeat, wait 199");
}

#[test]
fn no_hop_outlasts_a_heartbeat_of_600_seconds() {
    for hops in [2, 13, 14, u32::MAX] {
        let step = behind_a_job(60).under_loop_detection().set("DRAINING_TIMEOUT", 172_800);
        check(step.hops(hops), "heartbeat, wait 530");
    }
}

#[test]
fn a_timeout_that_the_hops_cannot_cover_is_warned_of_at_start() {
    for (timeout, recursive_loop, warns) in [
        ("1800", "terminate", false),
        ("7420", "terminate", false),
        ("7421", "terminate", true),
        ("172800", "allow", false),
    ] {
        let variables = [("DRAINING_TIMEOUT", timeout), ("RECURSIVE_LOOP", recursive_loop)];
        let warning = start_warning(&drain_settings(&variables));
        assert_eq!(warning.is_some(), warns, "{variables:?}");
        assert!(
            warning
                .is_none_or(|warning| warning.why == Some(Reason::LoopDetection { seconds: 7420 }))
        );
    }
}
