//! Falling back to the next group, and moving back.

use super::*;
use crate::fleet::memory::BackOff;

const SOLD_OUT: &str = "LaunchFailed(\"sold out\")";

/// `a` is in the preferred group, and `b` and `c` in `base`. All are full.
fn fallen_back() -> World {
    hosts(&[4, 4, 4]).then_group("base", &["b", "c"])
}

/// The preferred group's launch failed at second 0, and the request was withdrawn.
fn after_a_failure(second: i64) -> World {
    fallen_back().fails_to_launch(1).then_at(second).group(|group| group.desired = 1)
}

fn raises(world: &World) -> Vec<Option<u32>> {
    world.plans().iter().map(|plan| plan.effects.raise_to).collect()
}

#[test]
fn the_next_group_takes_what_a_failing_one_does_not_launch() {
    let world = || fallen_back().want("web", 8);
    check(world(), &["raise to 3", "8 without room"]);
    check(world().fails_to_launch(2), &["8 without room", SOLD_OUT, "base: raise to 4"]);
    let one_came = world().booting("d").fails_to_launch(1);
    check(one_came, &["8 without room", SOLD_OUT, "base: raise to 3"]);
    let suspended = world().group(|group| group.suspended = vec!["Launch".into()]);
    assert_eq!(raises(&suspended), [Some(3), Some(4)]);
}

#[test]
fn no_work_moves_back_to_a_group_that_shares_no_zone() {
    let in_zones = |zones: &[&str]| {
        let zones = zones.iter().map(|&zone| zone.to_owned()).collect();
        raises(&fallen_back().group(|group| group.zones = zones))
    };
    assert_eq!([in_zones(&["east"]), in_zones(&["west"])], [[Some(3), None], [None, None]]);
}

#[test]
fn groups_that_differ_only_in_their_zones_grow_evenly() {
    let apart = || fallen_back().group(|group| group.zones = vec!["west".into()]);
    assert_eq!(raises(&apart().want("web", 20)), [Some(4), Some(4)]);
    let one_is_full = apart().want("web", 20).last_group(|group| group.max = 3);
    assert_eq!(raises(&one_is_full), [Some(5), Some(3)]);
}

#[test]
fn the_fallback_of_two_zones_groups_gets_all_the_headroom_that_they_cannot_give() {
    let world = hosts(&[4, 4, 4]).then_group("west", &["b"]);
    let world = world.last_group(|group| (group.zones, group.max) = (vec!["west".into()], 2));
    let world = world.then_group("base", &["c"]).group(|group| group.max = 2);
    assert_eq!(raises(&world.set("HEADROOM", "24")), [Some(2), Some(2), Some(5)]);
}

#[test]
fn the_next_group_takes_what_is_beyond_the_maximum() {
    let world = fallen_back().want("web", 12).group(|group| group.max = 2);
    check(
        world,
        &["raise to 2", "12 without room", "AtMaximum { hosts: 2, max: 2 }", "base: raise to 4"],
    );
}

#[test]
fn the_wait_for_ecs_to_use_a_guess_ends_and_sends_nothing_to_the_next_group() {
    let world = hosts(&[1, 4]).then_group("base", &["b"]).want("web", 100).out_only();
    // Ballast can judge this constraint only on the hosts of `base`.
    let world = world.attribute("b", "colour", "blue");
    let world = world.member_of("web", "attribute:colour == blue or runningTasksCount < 9");
    assert_eq!(raises(&world), [Some(2), None]);
    let joined = world.then_at(100).joins("c");
    assert_eq!(raises(&joined), [None, None]);
    assert_eq!(raises(&joined.then_at(100 + 1800)), [None, Some(25)]);
}

#[test]
fn the_headroom_falls_back_too() {
    let world = hosts(&[4]).then_group("base", &[]).set("HEADROOM", 2);
    assert_eq!(raises(&world), [Some(2), None]);
    assert_eq!(raises(&world.fails_to_launch(1)), [None, Some(1)]);
}

#[test]
fn a_failure_from_before_the_request_is_not_its_answer() {
    let asked = after_a_failure(3600).want("web", 4).then_at(3610).group(|group| group.desired = 2);
    check(asked.clone(), &["4 without room"]);
    assert_eq!(raises(&asked.then_at(3710)), [None, Some(3)]);
}

#[test]
fn work_on_a_fallback_group_is_demand_for_the_preferred_one() {
    check(fallen_back(), &["raise to 3"]);
    let line = fallen_back().plan().decisions().remove(0).reason;
    assert_eq!(line, "hosts: from 1 to 3 hosts, for the work that it takes from another group");
    check(fallen_back().out_only(), &[]);
    check(fallen_back().joins("d").joins("e"), &["base: b c: Spare, spare-since=0"]);
}

#[test]
fn only_hosts_that_could_then_go_are_made_room_for() {
    for (world, raise) in [
        (fallen_back().last_group(|base| base.min = 1), Some(2)),
        (fallen_back().last_group(|base| base.refreshing = true), None),
        (fallen_back().attributes("b", |b| b.keep = true), Some(2)),
        (fallen_back().group(|group| group.max = 2), Some(2)),
        (
            fallen_back().larger("b", one_gpu()).define("model", one_gpu()).run("b", "model", 1),
            Some(2),
        ),
        (fallen_back().service("web", |web| web.maximum_percent = 100), None),
    ] {
        assert_eq!(world.plan().effects.raise_to, raise);
        assert_eq!(world.plan().findings, []);
    }
}

#[test]
fn after_a_failure_one_host_is_tried_every_ten_minutes() {
    check(fallen_back().fails_to_launch(1), &["withdraw to 1", SOLD_OUT]);
    check(after_a_failure(599), &[]);
    check(after_a_failure(600), &["raise to 2"]);
    check(after_a_failure(600).then_at(660).booting("d"), &[]);
    // The rest of the round follows once it has joined.
    assert_eq!(raises(&after_a_failure(600).then_at(720).joins("d")), [Some(3), None]);
}

#[test]
fn hosts_that_take_no_work_back_bring_a_back_off() {
    let joined = fallen_back().then_at(90).joins("d").joins("e");
    // A host that is only spare may never pass the move gate.
    let joined = joined.spare_for("b", -100).then_at(3690);
    let unused = |second| {
        let world = joined.clone().then_at(second).without("d").without("e");
        world.attributes("b", |b| b.spare_since = None)
    };
    check(unused(25_289), &["BackOff(the work that it takes from another group, 1)"]);
    assert_eq!(raises(&unused(25_290)), [Some(3), None]);
    // A request that was never made shows nothing.
    check(fallen_back().then_at(60), &["raise to 3"]);
}

#[test]
fn work_is_not_moved_back_to_a_group_whose_hosts_it_did_not_use() {
    let waiting = fallen_back().want("web", 1).then_at(90).joins("d").then_at(1890);
    let unused = waiting.then_at(9000).without("d").service("web", |web| web.desired -= 1);
    assert_eq!(raises(&unused), [None, None]);
}

#[test]
fn work_moves_back_three_hosts_at_first_and_then_a_round_at_a_time_if_every_type_holds_it() {
    let base = ["c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];
    let world = hosts(&[4; 12]).larger("b", shape(1024, 1024)).then_group("base", &base);
    let world = world.set("DISRUPTION_BUDGET", 40).define("big", shape(2560, 2560));
    let added = |world: &World| world.plan().hosts_added;
    let once_one_has_gone = |world: World| {
        let world = world.then_at(90).joins("m").then_at(400);
        let world = (0..4).fold(world, |world, _| world.stops("l"));
        let world = world.service("web", |web| web.desired -= 4).run("m", "web", 4);
        world.retiring("l", -380, 0).then_at(460).without("l")
    };
    assert_eq!((added(&world), added(&once_one_has_gone(world.clone()))), (3, 5));
    let mixed = world.larger("c", shape(2560, 2560)).run("c", "big", 1);
    assert_eq!(added(&once_one_has_gone(mixed)), 3);
}

#[test]
fn the_next_group_takes_a_task_whose_zone_is_not_surely_within_the_maximum() {
    let world = hosts(&[4, 4, 4]).then_group("base", &["c"]).in_the_west(&["b"]);
    let world = world.define("api", shape(512, 512)).want("api", 1).out_only();
    let world = world.member_of("api", "attribute:ecs.availability-zone == east");
    assert_eq!(raises(&world.clone().group(|group| group.max = 4)), [Some(4), None]);
    assert_eq!(raises(&world.group(|group| group.max = 3)), [None, Some(2)]);
}

#[test]
fn the_work_of_one_large_host_gets_all_the_small_ones_that_it_takes() {
    let world = hosts(&[4, 0, 0]).then_group("base", &["b", "c"]);
    let large = |world: World, id| world.larger(id, shape(8192, 8192)).run(id, "web", 20);
    assert_eq!(large(large(world, "b"), "c").plan().hosts_added, 5);
}

#[test]
fn a_launch_to_take_work_back_is_not_judged_while_that_work_moves() {
    let world = fallen_back().then_at(90).joins("d").joins("e").retiring("b", -3600, 8);
    let memory = world.then_at(3700).planned().memory;
    assert!(memory.groups["hosts"].ledger[0].open.is_some());
}

#[test]
fn no_host_is_launched_to_take_work_back_while_the_gate_holds_the_headroom() {
    let world = hosts(&[4, 4]).then_group("base", &["b"]).set("HEADROOM", 8);
    let mut world = world.last_group(|it| it.max = 1).then_at(60);
    let held = &mut world.memory.groups.get_mut("hosts").unwrap().ledger[0];
    (held.open, held.back_off) = (None, Some(BackOff { failures: 1, until: at(600) }));
    assert_eq!(raises(&world), [None, None]);
    assert_eq!(raises(&world.set("HEADROOM", 0)), [Some(2), None]);
}

#[test]
fn a_request_that_stays_unfilled_has_failed_if_the_activities_cannot_be_read() {
    let world =
        fallen_back().want("web", 8).group(|it| (it.desired, it.launches.unread) = (3, true));
    assert_eq!(raises(&world.clone().then_at(109)), [None, None]);
    assert_eq!(raises(&world.clone().then_at(110)), [None, Some(4)]);
    assert!(world.clone().then_at(110).plan().launches_fail());
    assert!(!world.clone().set("SCALING_MODE", "alarms").then_at(110).plan().launches_fail());
    assert!(
        world.clone().then_at(110).without("a").group(|it| it.desired = 3).plan().launches_fail()
    );
    let filling = world.then_at(110).booting("d").group(|it| it.desired = 3);
    assert!(!filling.plan().launches_fail());
}

#[test]
fn a_second_run_withdraws_none_of_the_first_ones_request() {
    let raised = |second| {
        let world = hosts(&[4]).want("web", 8).fails_to_launch(1).out_only().then_at(second);
        let world = world.group(|it| it.desired = 3).service("web", |web| web.desired = 8);
        world.plan().effects.is_empty()
    };
    assert_eq!([9, 10].map(raised), [true, false]);
}
