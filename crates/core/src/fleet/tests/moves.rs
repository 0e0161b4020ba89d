//! What becomes of the tasks that a round has moved.

use super::*;

/// At second 0 `a` was retired, and ECS stopped its task at once. The replacement is starting on `e`.
fn after_a_round() -> World {
    let world = hosts(&[1, 1, 2, 2, 2]).set("SCALE_IN_AFTER", 0);
    let world = world.service("web", |web| web.minimum_percent = 50).then_at(60);
    let world = world.retiring("a", 0, 0).stops("a").service("web", |web| web.desired -= 1);
    world.run("e", "web", 1).starting("e", 3)
}

fn arrives(world: World) -> World {
    let world =
        world.host("e", |e| e.tasks.iter_mut().flatten().for_each(|task| task.starting = false));
    world.service("web", |web| (web.running, web.pending) = (web.desired, 0))
}

fn verdicts(world: &World) -> String {
    let plan = world.plan();
    let of = |id| plan.verdicts.get(id).map(|it| format!("{it:?}").replace('"', ""));
    Vec::from_iter(["a", "b"].into_iter().filter_map(of)).join(" ")
}

#[test]
fn an_emptied_host_is_kept_until_its_tasks_run_elsewhere() {
    assert_eq!(verdicts(&after_a_round()), "Stay(AwaitsTasks(web)) Stay(Budget)");
    assert_eq!(verdicts(&arrives(after_a_round())), "Terminate Stay(Budget)");
}

#[test]
fn a_host_counts_against_the_budget_for_five_minutes_after_it_has_gone() {
    let world = |second| arrives(after_a_round()).then_at(second).without("a");
    assert_eq!(verdicts(&world(294)), "Stay(Budget)");
    assert_eq!(verdicts(&world(295)), "Stay(Moving(web))", "a run may be a few seconds early");
    assert_eq!(verdicts(&world(300)), "Retire");
}

#[test]
fn a_service_that_ecs_stops_first_is_watched_through_its_grace_period() {
    let world = |second| {
        let world = arrives(after_a_round()).set("DISRUPTION_BUDGET", 50);
        let grace = jiff::SignedDuration::from_mins(10);
        world.service("web", |web| web.health_check_grace = grace).then_at(second).without("a")
    };
    assert_eq!(verdicts(&world(899)), "Stay(Moving(web))");
    assert_eq!(verdicts(&world(900)), "Retire");
}

#[test]
fn a_replacement_that_is_starting_is_progress_for_45_minutes() {
    let world = |second| after_a_round().then_at(second);
    assert_eq!(
        fate(&world(2699).cluster.hosts[0], &world(2699).plan()),
        "Stay(AwaitsTasks(web)), retiring=2699:0"
    );
    assert!(verdicts(&world(2700)).starts_with("TakeBack(NotBack(web))"));
}

#[test]
fn while_hosts_are_replaced_that_wait_counts_as_time_that_the_host_stood_empty() {
    let world = after_a_round().attributes("b", |it| it.replace = true).then_at(400);
    assert_eq!(fate(&world.cluster.hosts[0], &world.plan()), "Stay(AwaitsTasks(web))");
}

#[test]
fn a_replacement_that_dies_ends_the_round_with_a_warning() {
    let world = after_a_round().then_at(120).stops("e");
    assert!(verdicts(&world).starts_with("TakeBack(NotBack(web))"), "{}", verdicts(&world));
    let lines = world.plan().decisions();
    let line = lines.iter().find(|line| line.decision == "take-back").unwrap();
    assert_eq!((line.level, line.reason.contains("web")), (crate::log::Level::Warn, true));

    let scaled_in = world.service("web", |web| web.desired -= 1);
    assert!(verdicts(&scaled_in).starts_with("Terminate"));
}

#[test]
fn a_scale_in_before_the_first_look_at_a_round_is_no_death() {
    let world = hosts(&[1, 1, 2, 2, 2]).set("SCALE_IN_AFTER", 0).then_at(60);
    let world = world.retiring("a", 0, 2).run("e", "web", 1).starting("e", 3);
    let back_offs = |desired| {
        let seen = world.clone().service("web", |web| web.desired = desired).then_at(120);
        let stopped = seen.stops("e").service("web", |web| web.desired = desired);
        stopped.planned().memory.moves.back_offs.len()
    };
    assert_eq!([8, 7].map(back_offs), [1, 0]);
}

#[test]
fn each_failure_in_a_row_doubles_the_back_off() {
    let fails = |world: World| world.stops("e").planned().memory.moves.back_offs["web"];
    let world = after_a_round().then_at(120);
    let first = fails(world.clone());
    assert_eq!(first.until, at(120 + 3600));
    let mut again = world.clone();
    again.memory.moves.back_offs.insert("web".into(), first);
    assert_eq!(fails(again).until, at(120 + 7200));

    let mut whole = hosts(&[3, 1]).then_at(120 + 3599);
    whole.memory.moves.back_offs.insert("web".into(), first);
    assert!(verdicts(&whole).ends_with(&format!("until: {} }})", first.until)));
    assert!(verdicts(&whole.then_at(120 + 3600)).ends_with("Spare"));
}

#[test]
fn a_round_that_is_undone_for_its_room_brings_no_back_off() {
    let world = after_a_round().want("web", 20).then_at(120);
    let world = world.host("a", |a| {
        (a.registration.status, a.registration.attributes.retiring) = (Status::Active, None)
    });
    let memory = world.then_at(4000).planned().memory;
    assert_eq!((memory.moves.back_offs.len(), memory.moves.services.len()), (0, 0));
}

#[test]
fn a_round_that_the_record_lacks_is_learned_from_its_hosts() {
    let world = hosts(&[0, 2]).service("web", |web| web.minimum_percent = 50).want("web", 1);
    let world = world.stopping("a", Some("web")).retiring("a", 30, 1).then_at(60);
    let world = world.host("a", |a| a.tasks = Some(Vec::new())).retiring("a", 0, 0);
    assert!(verdicts(&world).starts_with("Stay(AwaitsTasks(web))"));
}

#[test]
fn a_host_waits_45_minutes_for_a_replacement_to_become_healthy() {
    let world = |seconds| {
        let world = hosts(&[1, 1]).retiring("a", seconds, 2).run("b", "web", 1);
        world.service("web", |web| web.desired = 2).out_only()
    };
    check(world(2699), &[]);
    check(world(2700), &["a: TakeBack(Stalled), activate, rest-until=21600, erase retiring"]);
}

#[test]
fn a_replacement_that_died_counts_although_another_runs_but_not_if_its_host_was_lost() {
    let back_offs = |world: World| world.planned().memory.moves.back_offs.len();
    let arrived = arrives(after_a_round()).then_at(120);
    let restarted =
        arrived.clone().stops("e").service("web", |web| web.desired -= 1).run("d", "web", 1);
    assert_eq!((back_offs(arrived), back_offs(restarted.clone())), (0, 1));
    assert_eq!(back_offs(restarted.clone().drained("e")), 0);
    assert_eq!(back_offs(restarted.service("web", |web| web.versions[0].id = "next".into())), 0);
}

#[test]
fn a_round_whose_replacements_never_start_is_blamed_on_the_service() {
    let world = hosts(&[1, 1, 1, 1, 1]).set("SCALE_IN_AFTER", 0).then_at(60).retiring("a", 0, 2);
    assert!(verdicts(&world.clone().then_at(899)).starts_with("Retiring"));
    let undone = world.then_at(900);
    assert!(verdicts(&undone).starts_with("TakeBack(NotBack(web)) Stay("));
    assert!(undone.plan().effects.drain.is_empty());
}

#[test]
fn a_record_with_times_at_the_end_of_the_calendar_is_no_reason_to_fail() {
    let mut world = after_a_round().job("b", "export", 128, -3000).then_at(120);
    let body = world.memory.to_body();
    let times = regex_lite::Regex::new(r"20\d\d-[0-9T:-]+Z").unwrap();
    world.memory = Memory::read(&times.replace_all(&body, "9999-12-30T22:00:00Z"));
    assert_eq!((world.memory.moves.services.len(), world.plan().verdicts.len()), (1, 5));
}

#[test]
fn while_moved_tasks_are_lost_no_other_service_is_stopped_first() {
    let verdict = |minimum| {
        let world = after_a_round().then_at(120).stops("e").then_at(900).without("a");
        let world =
            world.define("api", shape(128, 128)).joins("f").run("f", "api", 1).run("c", "api", 1);
        world.service("api", |api| api.minimum_percent = minimum).plan().verdicts["f"].clone()
    };
    assert_eq!(
        [verdict(50), verdict(100)],
        [Verdict::Stay(Stay::NotBack("web".into())), Verdict::Retire]
    );
}

#[test]
fn replacements_that_ecs_stops_after_a_take_back_are_no_failure() {
    let world = hosts(&[1, 1, 1]).set("SCALE_IN_AFTER", 0).then_at(60).retiring("a", 0, 2);
    let world = world.run("c", "web", 1).starting("c", 3).service("web", |web| web.desired = 3);
    let stopped = world.then_at(120).stops("c");
    let taken_back = stopped.clone().host("a", |a| {
        (a.registration.status, a.registration.attributes.retiring) = (Status::Active, None)
    });
    assert_eq!([stopped, taken_back].map(|it| it.planned().memory.moves.back_offs.len()), [1, 0]);
}

#[test]
fn a_task_that_was_stopping_anyway_is_not_taken_for_a_moved_one() {
    let world = hosts(&[0, 2]).set("SCALE_IN_AFTER", 0).then_at(60).retiring("a", 0, 0);
    assert!(world.stopping("a", Some("web")).planned().memory.moves.services.is_empty());
}

#[test]
fn an_empty_host_does_not_wait_for_the_tasks_that_its_service_has_added_since() {
    let world = hosts(&[1, 1]).service("web", |web| web.minimum_percent = 50);
    let world = world.retiring("a", 0, 2).then_at(60).stops("a").retiring("a", -10, 0);
    assert!(verdicts(&world).starts_with("Stay(AwaitsTasks(web))"));
    let grown = world.run("b", "web", 2).starting("b", 50).service("web", |web| web.desired = 3);
    assert_eq!(grown.plan().effects.terminate, ["a"]);
}

#[test]
fn the_other_version_of_a_blue_green_service_does_not_stand_in_for_its_moved_tasks() {
    let world = hosts(&[1, 1]).service("web", |web| {
        deploying(web);
        (web.rollout, web.minimum_percent) = (crate::model::Rollout::TaskSets, 50);
        web.versions.iter_mut().for_each(|it| it.desired = 2);
    });
    let memory = world.retiring("a", 0, 2).planned().memory;
    assert_eq!(memory.moves.services["web"].had, Some(4));
}
