//! Standalone tasks, which DRAINING leaves running.

use super::*;

#[test]
fn a_job_pins_its_host_only_after_an_hour() {
    let world =
        |age: i64| hosts(&[3, 0]).job("b", "report", 512, -age).attributes("a", |a| a.keep = true);
    check(world(3599), &["a: Stay(Kept)", "b: Spare, spare-since=0"]);
    check(world(3600), &["a: Stay(Kept)", "b: Stay(Standalone)"]);
}

#[test]
fn a_host_without_a_job_goes_first() {
    check(hosts(&[0, 2]).job("a", "report", 128, 0), &["b: Spare, spare-since=0"]);
}

#[test]
fn the_hosts_that_stay_have_room_for_as_many_jobs_as_now_run() {
    let world = || {
        hosts(&[0, 0, 0])
            .job("a", "report", 1024, 0)
            .job("b", "report", 1024, 0)
            .job("c", "report", 1024, 0)
    };
    check(world(), &["a: Spare, spare-since=0"]);
    check(world().retiring("c", 60, 2), &["c: Retiring"]);
}

#[test]
fn a_host_that_waits_for_a_job_costs_no_budget_and_is_taken_back_after_the_hour() {
    let waiting = |age: i64| hosts(&[2, 1, 0]).job("c", "report", 128, -age).retiring("c", 3000, 2);
    check(
        waiting(3599).set("SCALE_IN_AFTER", 0),
        &["b: Retire, retiring=0:2, drain", "c: Retiring"],
    );
    check(
        waiting(3600).out_only(),
        &["c: TakeBack(LongJob), activate, rest-until=21600, erase retiring"],
    );
}

#[test]
fn ending_the_hosts_without_a_job_does_not_make_the_jobs_boot_tasks() {
    let world = ["a", "b", "c", "d"].iter().fold(hosts(&[]), |world, id| world.joins(id));
    let world = world.job("a", "report", 128, 5).job("b", "report", 128, 5).then_at(600);
    let world = world.retiring("c", 0, 0).retiring("d", 0, 0);
    assert_eq!(world.plan().verdicts["a"], Verdict::Spare);
    assert_eq!(world.terminating("c").terminating("d").plan().verdicts["a"], Verdict::Spare);
}
