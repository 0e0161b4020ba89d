//! What a step reads. Most must get by on one DescribeTasks.

use super::*;
use crate::model::Status::{Active, Defunct, Draining, Registering};

/// A poll at `second`, of tasks that a listing at second 10 found.
fn poll(second: i64, tasks: &[Task]) -> Step {
    let step = step_at(10).tasks(tasks).then_at(second).polled();
    step.with(|step| step.seen.services.clear())
}

/// Compares what the step reads after the tasks that its message carries.
#[track_caller]
fn check_reads(step: Step, expected: &[&str]) {
    let (chain, seen, now) = (&step.chain, &step.seen, at(step.second));
    let mut reads = Vec::new();
    reads.extend(chain.needs_listing(seen, &step.settings(), now).then(|| "listing".to_owned()));
    reads.extend(chain.needs_review(seen, &step.settings(), now).then(|| "review".to_owned()));
    reads.extend(chain.services_to_read(seen, &step.settings(), now));
    assert_eq!(reads, expected);
}

#[test]
fn the_message_carries_the_tasks_that_have_not_stopped() {
    let step = poll(20, &[job(), web()]);
    assert_eq!(step.chain.task_ids(), ["job", "web-1"]);
    assert_eq!(step.tasks(&[web()]).wait().chain.task_ids(), ["web-1"]);
}

#[test]
fn the_host_is_listed_only_at_first_and_before_stopping_or_releasing() {
    check_reads(poll(20, &[job(), web(), daemon()]), &[]);
    check_reads(poll(20, &[job()]).never_listed_before(), &["listing"]);
    check_reads(poll(20, &[job()]).tasks(&[]), &["listing"]);
    check_reads(poll(20, &[daemon()]), &["listing"]);
    check_reads(poll(1139, &[job()]), &[]);
    check_reads(poll(1140, &[job()]), &["listing"]);
    check_reads(poll(1799, &[stopping(job()), daemon()]), &["review"]);
    check_reads(poll(1800, &[stopping(job())]), &["listing", "review"]);
}

#[test]
fn tasks_that_do_not_go_are_reviewed_every_two_minutes() {
    check_reads(poll(129, &[web()]), &[]);
    check_reads(poll(130, &[web()]), &["review", "web"]);
    check_reads(poll(70, &[web()]).then_at(130), &["review", "web"]);
    check_reads(poll(130, &[web()]).registered(&[Draining]).then_at(249), &[]);
    check_reads(poll(130, &[job(), daemon()]), &[]);
    // Its agent may have disconnected, or have come back.
    check_reads(poll(130, &[stopping(web())]), &["review", "web"]);
    let disconnected = |step: &mut Step| step.chain.progress.disconnected = true;
    check_reads(poll(130, &[job()]).with(disconnected), &["review"]);
}

#[test]
fn a_service_is_read_once_for_the_tasks_whose_hold_is_unknown() {
    let new = [web(), task("api-1", Some("api")), task("api-2", Some("api")), task("x", Some(""))];
    check_reads(poll(20, &[web()]).tasks(&new), &["api"]);
}

#[test]
fn a_listing_waits_until_the_drain_has_settled() {
    for (step, expected) in [
        (step_at(5).hops(1), Some("arn/a")),
        (step_at(5).registered(&[Draining, Defunct, Draining]), Some("arn/a arn/c")),
        (step_at(0).hops(0), None),
        (
            step_at(180).hops(0).with(|step| step.chain.first_delivered_at = Some(at(0))),
            Some("arn/a"),
        ),
        (step_at(5).registered(&[Draining, Active]), None),
        (step_at(5).registered(&[Registering]), None),
        (step_at(5).polled(), None),
        // The tasks that are cut must be named.
        (first_step().at(1800), Some("arn/a")),
        (first_step().at(1800).registered(&[]), None),
    ] {
        let arns = step.chain.to_list(&step.seen, &step.settings(), at(step.second));
        assert_eq!(arns.map(|arns| arns.join(" ")).as_deref(), expected, "{step:?}");
    }
}
