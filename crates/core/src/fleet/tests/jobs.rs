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

#[test]
fn a_host_is_not_emptied_while_its_job_will_probably_outlast_the_drain() {
    let verdict = |tasks, took: i64, age: i64| {
        let world =
            hosts(&[1, tasks]).attributes("a", |a| a.keep = true).job("b", "export", 128, 0);
        let world = world.then_at(took - 60).then_at(took).stops("b").then_at(9000);
        world.job("b", "export", 128, 9000 - age).plan().verdicts["b"].clone()
    };
    let until =
        |second| Verdict::Stay(Stay::JobRuns { family: "export".into(), until: at(second) });
    assert_eq!(verdict(1, 2400, 1499), until(9901));
    assert_eq!(verdict(1, 2400, 1500), Verdict::Spare);
    assert_eq!(verdict(1, 600, 0), Verdict::Spare);
    // With no neighbour to move, only a job that would undo the retirement holds the host.
    assert_eq!(verdict(0, 2400, 0), Verdict::Spare);
    assert_eq!(verdict(0, 7200, 0), until(16_200));
}

fn with_agents(started_by: fn(&str) -> String, named: &[String]) -> World {
    let start = |world: World, id: &&str| {
        let world =
            world.job(id, "agent", 128, 0).host(id, |host| host.registration.registered_at = at(0));
        world.host(id, |host| {
            host.tasks.as_mut().unwrap().last_mut().unwrap().started_by = Some(started_by(id))
        })
    };
    let world = ["a", "b", "c"].iter().fold(hosts(&[2, 1, 0]), start).then_at(7200);
    world.edit(|snapshot| snapshot.find_boot_tasks(named, at(7200)))
}

#[test]
fn a_boot_time_task_goes_with_its_host_and_one_that_is_only_suspected_keeps_it() {
    for known in [
        with_agents(|id| format!("host-{id}"), &[]),
        with_agents(|_| "1".into(), &["agent".into()]),
    ] {
        check(known.clone(), &["b c: Spare, spare-since=7200"]);
        let retired = known.retiring("c", -7140, 0);
        assert_eq!(retired.plan().effects.terminate, ["c"]);
        // ECS may leave the daemons running while any standalone task does.
        assert_eq!(retired.clone().daemon(64).plan().effects.terminate, ["c"]);
        assert!(retired.job("c", "report", 128, 7100).plan().effects.terminate.is_empty());
    }
    check(
        with_agents(|_| "1".into(), &[]),
        &[
            r#"Stuck { hosts: 2, why: SuspectedBootTask("agent") }"#,
            "a b c: Stay(SuspectedBootTask(agent))",
        ],
    );
    let old = with_agents(|_| "1".into(), &[]).set("MAX_HOST_AGE", 86_400).then_at(5 * 86_400);
    assert_eq!(old.plan().hosts_stuck(), 3, "a host that is stuck for two reasons counts once");
}

#[test]
fn a_jobs_definition_is_asked_for_until_it_is_read_or_25_hours_have_passed() {
    let ran = hosts(&[1]).job("a", "report", 256, 0).then_at(60).stops("a");
    let read = ran.clone().edit(|it| {
        it.job_definitions.insert("report:1".into(), Default::default());
    });
    let lacks = |world: World| world.planned().lacks.job_definitions;
    assert_eq!(lacks(ran.clone().at(25 * 3600 - 1)), ["report:1"]);
    assert_eq!([lacks(read).len(), lacks(ran.at(25 * 3600)).len()], [0, 0]);
}
