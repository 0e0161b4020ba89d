//! What a step does when the drainer itself comes late.

use super::*;
use crate::model::Status::{Active, Draining};

impl Step {
    fn late(self) -> Self {
        Self { late: true, ..self }
    }

    fn redelivered(self) -> Self {
        self.with(|step| step.chain.first_delivered_at = Some(at(0)))
    }

    fn job_stopping_since(self, second: i64) -> Self {
        self.tasks(&[Task { stopping_at: Some(at(second)), ..stopping(job()) }])
    }

    /// The second that this step moves the deadline to, if it does.
    fn moves_to(&self) -> Option<i64> {
        self.reasons().into_iter().find_map(|reason| match reason {
            Reason::DeadlineMoved { deadline } => Some(deadline.duration_since(at(0)).as_secs()),
            _ => None,
        })
    }

    /// The step that follows at `second`, on time, and lists a job on the DRAINING host.
    fn then_a_job_at(self, second: i64) -> Self {
        Self { seen: step_at(0).tasks(&[job()]).seen, late: false, ..self.then_at(second) }
    }
}

/// The step due at second 110, with a job on the host, comes at `second`.
fn after_an_outage(second: i64) -> Step {
    step_at(100).tasks(&[job()]).then_at(second).late()
}

#[test]
fn a_late_notice_gets_a_whole_drain() {
    for second in [1140, 1200, 1860, 3500] {
        let notice = first_step().at(second).late();
        assert_eq!(notice.moves_to(), Some(second + 1800));
        check(notice.clone(), "heartbeat, drain arn/a, wait 5");
        check(notice.clone().then_a_job_at(second + 1139), "heartbeat, wait 1");
        check(notice.clone().then_a_job_at(second + 1140), "heartbeat, stop job, wait 10");
        check(notice.then_a_job_at(second + 1800), "release by force, 1 cut");
    }
}

#[test]
fn a_notice_that_is_a_little_late_keeps_its_move_until_the_stop_time() {
    let notice = || first_step().at(400).late();
    assert_eq!(notice().moves_to(), None);
    assert_eq!(notice().then_a_job_at(1139).moves_to(), None);
    assert_eq!(notice().then_a_job_at(1140).moves_to(), Some(2200));
    let Some(Reason::TasksRemain(told)) = notice().then_a_job_at(405).reasons().pop() else {
        panic!()
    };
    assert_eq!((told.stop_at, told.deadline), (Some(at(1540)), at(2200)));
    // So an outage can still have it.
    assert_eq!(notice().then_a_job_at(3000).late().moves_to(), Some(3660));
}

#[test]
fn a_step_within_a_minute_or_a_tenth_of_the_timeout_is_on_time() {
    for (timeout, second, moved) in
        [(1800, 60, None), (1800, 61, Some(1861)), (300, 30, None), (300, 31, Some(331))]
    {
        let notice = first_step().set("DRAINING_TIMEOUT", timeout).at(second).late();
        assert_eq!(notice.then_a_job_at(timeout - 1).moves_to(), moved);
    }
}

#[test]
fn a_drain_that_is_not_known_to_have_begun_starts_afresh() {
    let unseen = || first_step().failing().then_at(2000).late();
    for step in [
        first_step().at(2000).late().failing(),
        first_step().at(2000).late().registered(&[Draining]),
        first_step().at(2000).late().redelivered(),
        first_step().at(2000).late().redelivered().failing(),
        unseen(),
        after_an_outage(2000).registered(&[Draining, Active]),
    ] {
        assert_eq!(step.moves_to(), Some(3800), "{step:?}");
    }
}

#[test]
fn what_is_left_after_an_outage_gets_stop_task_and_time_to_stop() {
    for second in [1201, 1800, 3000] {
        assert_eq!(after_an_outage(second).moves_to(), Some(second + 660));
        check(after_an_outage(second), "heartbeat, stop job, wait 10");
        check(after_an_outage(second).then_a_job_at(second + 660), "release by force, 1 cut");
        assert_eq!(after_an_outage(second).failing().moves_to(), Some(second + 660));
    }
    assert_eq!(after_an_outage(1200).moves_to(), None);
    check(after_an_outage(3000).tasks(&[daemon()]), "release");
}

#[test]
fn a_task_that_is_stopping_gets_what_is_left_of_its_time() {
    assert_eq!(after_an_outage(2100).job_stopping_since(2000).moves_to(), Some(2660));
    check(after_an_outage(2100).job_stopping_since(1140), "release by force, 1 cut");
    check(after_an_outage(2660).job_stopping_since(2000), "release by force, 1 cut");

    // With no time from ECS, all that is known is whether it was stopping at the last look.
    assert_eq!(after_an_outage(2100).tasks(&[stopping(job())]).moves_to(), Some(2760));
    check(step_at(1150).tasks(&[stopping(job())]).then_at(2100).late(), "release by force, 1 cut");
}

#[test]
fn a_redelivered_notice_that_finds_its_host_draining_starts_nothing_afresh() {
    let again = |second| step_at(second).hops(0).never_listed_before().redelivered().late();
    check(again(1080).tasks(&[job()]), "heartbeat, wait 60");
    check(again(1140).tasks(&[job()]), "heartbeat, stop job, wait 10");
    check(again(1800).job_stopping_since(1140), "release by force, 1 cut");
    // It may be the first step that could stop the job.
    check(again(1800).tasks(&[job()]), "heartbeat, stop job, wait 10");
}

#[test]
fn a_late_notice_that_comes_again_keeps_the_drain_of_its_first_delivery() {
    let again = step_at(2040).hops(0).never_listed_before().late().tasks(&[job()]);
    let again = again.with(|step| step.chain.first_delivered_at = Some(at(1860)));
    assert_eq!(again.moves_to(), Some(3660));
    check(again.clone(), "heartbeat, wait 30");
    assert_eq!(again.at(2220).moves_to(), Some(3660));
}

#[test]
fn a_wait_that_does_not_say_when_it_is_due_starts_nothing_afresh() {
    assert_eq!(step_at(1500).never_listed_before().late().failing().moves_to(), None);
    assert_eq!(step_at(1500).never_listed_before().late().tasks(&[job()]).moves_to(), Some(2160));
}

#[test]
fn the_deadline_moves_once() {
    check(after_an_outage(2000).then_at(5000), "release by force, 1 cut");
    check(first_step().at(2000).late().then_a_job_at(5000).late(), "release by force, 1 cut");
}

#[test]
fn only_lateness_moves_it() {
    check(step_at(1800).tasks(&[job()]), "release by force, 1 cut");
    assert_eq!(first_step().failing().then_at(1700).registered(&[Active]).moves_to(), None);
}

#[test]
fn a_spot_hosts_deadline_never_moves() {
    assert_eq!(first_step().spot().at(100).late().moves_to(), None);
    check(after_an_outage(120).spot(), "release by force, 1 cut");
}

#[test]
fn stop_task_that_is_off_or_denied_is_not_waited_for() {
    let off = |step: Step| step.set("STOP_TASKS_BEFORE_TIMEOUT", 0);
    check(off(after_an_outage(2000)), "release by force, 1 cut");
    assert_eq!(off(first_step().at(2000).late()).moves_to(), Some(3800));

    let denied = |step: Step, second| {
        let mut wait = step.wait();
        wait.stop_was_denied(&step.settings(), at(step.second));
        assert_eq!(wait.delay_seconds == 1, second == step.second + 1);
        Step { chain: wait.chain, second, ..step }
    };
    check(denied(after_an_outage(2000), 2001), "release by force, 1 cut");
    // The time to be replaced stays.
    let late_start = first_step().at(2000).late().then_a_job_at(3140);
    check(denied(late_start, 3799), "heartbeat, stop job, wait 1");
}

#[test]
fn no_move_outlasts_the_hook_or_the_hops() {
    let longest = first_step().set("DRAINING_TIMEOUT", 172_000).at(3000).late();
    assert_eq!(longest.then_a_job_at(171_340).moves_to(), Some(172_800));
    let with_hops = |hops| after_an_outage(2000).under_loop_detection().hops(hops);
    assert_eq!([12, 13, 14].map(|hops| with_hops(hops).moves_to()), [Some(2660), Some(2530), None]);
}

#[test]
fn after_a_late_start_the_hops_are_spread_over_the_longer_drain() {
    let step = first_step().under_loop_detection().at(600).late().then_a_job_at(605).hops(4);
    check(step, "heartbeat, wait 179");
}
