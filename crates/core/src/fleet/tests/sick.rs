//! Instances that never join, and hosts whose agent stays disconnected.

use super::*;

const UNREGISTERED: &str = r#"Unregistered("x")"#;

fn launched(world: World, id: &str) -> World {
    world.booting(id).member(id, |member| member.lifecycle = Lifecycle::InService)
}

/// `x` was launched at second 0 for four tasks, and has not joined.
fn awaiting(second: i64) -> World {
    launched(hosts(&[4]).want("web", 4), "x").then_at(second)
}

fn ended(world: World) -> Vec<String> {
    let Effects { terminate, replace, .. } = world.plan().effects;
    [terminate, replace].concat()
}

#[test]
fn an_instance_is_counted_on_for_ten_minutes_and_replaced_after_fifteen() {
    check(awaiting(599), &["4 without room"]);
    check(awaiting(600), &["raise to 3", "4 without room", UNREGISTERED]);
    assert_eq!((awaiting(600).plan().sick_hosts, ended(awaiting(899)).len()), (1, 0));
    assert_eq!(awaiting(900).plan().effects.terminate, ["x"]);
    check(
        awaiting(900).group(|group| group.min = 2),
        &["4 without room", UNREGISTERED, "x: Replace(NeverRegistered)"],
    );
    assert_eq!(awaiting(900).group(|group| group.min = 2).plan().effects.replace, ["x"]);
}

#[test]
fn an_instance_that_is_ended_is_no_longer_counted_on() {
    let plan = awaiting(300).set("REGISTRATION_TIMEOUT", 300).plan();
    assert_eq!((plan.effects.terminate, plan.hosts_added), (vec!["x".to_owned()], 1));
}

#[test]
fn with_no_record_of_their_launch_two_such_instances_still_mean_one_trial_at_a_time() {
    let world = hosts(&[4]).want("web", 40).overdue("w").overdue("x");
    assert_eq!(world.plan().hosts_added, 1);
}

#[test]
fn while_the_launches_cannot_be_read_any_unregistered_member_may_be_booting() {
    let world = hosts(&[4]).want("web", 4).overdue("x").group(|group| group.launches.unread = true);
    assert_eq!(world.plan().hosts_added, 0);
    let later = world.then_at(9000);
    assert_eq!((later.plan().hosts_added, ended(later).len()), (1, 0));
}

#[test]
fn a_retained_instance_uses_neither_the_budget_nor_the_maximum() {
    let world =
        launched(awaiting(900), "r").terminating("r").group(|g| (g.desired, g.max) = (2, 3));
    assert_eq!(ended(world.clone()).len(), 0);
    let world = world.member("r", |r| r.retained = true);
    assert_eq!((world.plan().hosts_added, ended(world).len()), (1, 1));
}

#[test]
fn the_last_agent_to_come_back_from_an_outage_gets_its_time_afresh() {
    let outage = hosts(&[0, 0, 0]).disconnected("a").disconnected("b").then_at(2700);
    let last =
        |second| outage.clone().host("a", |a| a.registration.connected = true).then_at(second);
    assert_eq!([3599, 3600].map(|second| ended(last(second)).len()), [0, 1]);
}

#[test]
fn a_host_that_joins_late_earns_the_next_ones_twice_the_time() {
    let next = |joined_at: i64| {
        let joined = awaiting(joined_at).joins("x").run("x", "web", 4).then_at(joined_at);
        ended(launched(joined, "y").then_at(joined_at + 900)).len()
    };
    assert_eq!([next(599), next(600)], [1, 0]);
}

#[test]
fn these_are_never_ended() {
    for world in [
        awaiting(9000).set("REGISTRATION_TIMEOUT", 0),
        awaiting(9000).set("SCALING_MODE", "dry-run"),
        awaiting(9000).out_only(),
        awaiting(9000).member("x", |x| x.protected = true),
        awaiting(9000).group(|group| group.suspended = vec!["AlarmNotification".into()]),
        // It was not watched since its launch.
        hosts(&[4]).overdue("x").then_at(9000),
        // Its group has never had a host in this cluster.
        launched(hosts(&[]), "x").then_at(9000),
    ] {
        assert_eq!(ended(world), [""; 0]);
    }
}

#[test]
fn when_a_whole_round_fails_one_host_is_tried_with_twice_the_time() {
    let failed = launched(launched(hosts(&[4]).want("web", 8), "w"), "x").then_at(600).then_at(610);
    let failed = failed.without("w").without("x");
    check(failed.clone(), &["raise to 2", "8 without room", "HostsFailToJoin(2)"]);
    assert!(failed.plan().launches_fail());
    let retried = |second: i64| launched(failed.clone(), "y").then_at(610 + second);
    assert_eq!([1799, 1800].map(|second| ended(retried(second)).len()), [0, 1]);
    check(
        retried(90).joins("y").run("y", "web", 4).want("web", 4).out_only(),
        &["raise to 5", "12 without room"],
    );
}

#[test]
fn a_disconnected_host_is_headroom_for_five_minutes_and_if_idle_is_replaced_after_fifteen() {
    const AWAY: &str = r#"Disconnected("b")"#;
    let away =
        |second| hosts(&[3, 0]).daemon(512).disconnected("b").set("HEADROOM", 2).then_at(second);
    check(away(299), &[AWAY, "b: Stay(Disconnected)"]);
    check(away(300), &["raise to 3", AWAY, "b: Stay(Disconnected)"]);
    check(away(900), &["raise to 3", AWAY, "b: Replace(Disconnected), terminate"]);
    assert_eq!(
        ended(away(899)).len() + ended(away(900).attributes("b", |b| b.keep = true)).len(),
        0
    );
    let reconnected = away(500).host("b", |b| b.registration.connected = true).then_at(560);
    assert_eq!(ended(reconnected.disconnected("b").then_at(1000)), [""; 0]);
}

#[test]
fn one_with_tasks_is_replaced_only_by_the_setting() {
    let away = |tasks| hosts(&[4, tasks]).disconnected("b").then_at(9000);
    for world in [
        away(1),
        away(0).stopping("b", Some("web")),
        away(0).host("b", |b| b.registration.task_count = 1),
    ] {
        assert_eq!(ended(world.clone()), [""; 0]);
        assert_eq!(ended(world.set("REPLACE_DISCONNECTED_AFTER", 9000)), ["b"]);
    }
    let replaced = away(1).set("REPLACE_DISCONNECTED_AFTER", 9000).plan().effects;
    assert_eq!((replaced.terminate.len(), replaced.raise_to), (0, None), "its group replaces it");
    assert_eq!(ended(away(0).drained("b")), [""; 0]);
    assert_eq!(ended(away(0).unread("b")), [""; 0]);
}

#[test]
fn when_many_are_disconnected_none_is_ended_for_an_hour_and_then_one_at_a_time() {
    let outage = |second| {
        hosts(&[0, 0, 0])
            .disconnected("a")
            .disconnected("b")
            .set("DISRUPTION_BUDGET", 100)
            .then_at(second)
    };
    assert_eq!(outage(3599).plan().findings, [Finding::ManyDisconnected(2)]);
    assert_eq!(ended(outage(3599)), [""; 0]);
    assert_eq!(ended(outage(3600)), ["a"]);
    assert_eq!(ended(outage(3600).terminating("a")), [""; 0]);
    assert_eq!(ended(outage(0).disconnected("c").then_at(9000)), [""; 0]);
}

#[test]
fn sick_hosts_are_ended_within_the_budget() {
    let round =
        ["v", "w", "x", "y", "z"].iter().fold(hosts(&[4; 5]), |world, id| launched(world, id));
    assert_eq!(ended(round.clone().then_at(1800)), ["v", "w"]);
    assert_eq!(ended(round.then_at(1800).terminating("v")), ["w"]);
}

#[test]
fn a_retiring_host_whose_agent_is_dead_is_replaced_and_not_taken_back() {
    let dead = hosts(&[3, 1]).retiring("b", 0, 2).disconnected("b");
    let plan = dead.set("REPLACE_DISCONNECTED_AFTER", 900).then_at(900).plan();
    assert_eq!(plan.verdicts["b"], Verdict::Replace(Sickness::Disconnected));
    assert!(plan.effects.activate.is_empty());
}

#[test]
fn of_a_round_that_may_only_be_slow_one_is_ended_and_the_rest_get_twice_the_time() {
    let round = |timeout| {
        let world = ["x", "y", "z"].iter().fold(hosts(&[4]), |world, id| launched(world, id));
        world.set("DISRUPTION_BUDGET", 100).set("REGISTRATION_TIMEOUT", timeout)
    };
    assert_eq!([1799, 1800].map(|second| ended(round(900).then_at(second)).len()), [1, 3]);
    assert_eq!(ended(round(300).then_at(300)), ["x"]);
}

/// `x` and `y` were launched in the west at second 0, and only the east's new host has joined.
fn failing_in_the_west(second: i64) -> World {
    let in_the_west = |world, id| launched(world, id).member(id, |it| it.zone = "west".into());
    let world = hosts(&[4, 4, 4]).in_the_west(&["c"]);
    let world = ["x", "y"].into_iter().fold(world, in_the_west).then_at(90);
    world.joins("d").run("d", "web", 4).then_at(second)
}

#[test]
fn a_zone_whose_instances_do_not_join_is_launched_past() {
    let plan = failing_in_the_west(600).want("web", 8).plan();
    assert!(plan.findings.contains(&Finding::ZoneFails("west".into())) && plan.launches_fail());
    assert_eq!(plan.hosts_added, 4);
}

#[test]
fn instances_that_never_joined_stay_while_they_keep_the_zones_even() {
    let world = |second| failing_in_the_west(second).set("DISRUPTION_BUDGET", 100);
    assert_eq!(world(900).plan().effects.terminate, ["x"]);
    let wider = |world: World| world.joins("e").run("e", "web", 4);
    assert_eq!(ended(wider(world(21_599))), [""; 0]);
    assert_eq!(wider(world(21_600)).plan().effects.replace, ["x"]);
    let unbalanced = wider(world(900)).group(|group| group.suspended = vec!["AZRebalance".into()]);
    assert_eq!(unbalanced.plan().effects.terminate, ["x", "y"]);
}

#[test]
fn an_impaired_host_is_no_room_and_is_replaced_unless_a_task_runs_on_it() {
    let impaired = |tasks| hosts(&[4, tasks]).host("b", |b| b.registration.impaired = true);
    check(
        impaired(0).want("web", 1),
        &[
            "raise to 3",
            "1 without room",
            r#"Impaired("b")"#,
            "a: Stay(MayLandOn(b))",
            "b: Stay(Impaired)",
        ],
    );
    assert_eq!(impaired(1).starting("b", 0).then_at(900).plan().effects.terminate, ["b"]);
    assert_eq!(ended(impaired(1).then_at(900)), [""; 0]);
}

#[test]
fn an_interrupted_host_is_replaced_by_its_group_if_the_hook_will_hold_it() {
    let world =
        hosts(&[4, 4]).drained("b").attributes("b", |b| b.interrupted_at = Some(at(0))).out_only();
    check(world.clone(), &["raise to 3", "4 without room"]);
    let hooked = world.group(|group| group.has_hook = true);
    check(hooked.clone(), &["4 without room", "b: Replace(Interrupted), replace"]);
    check(hooked.clone().then_at(600), &["raise to 3", "4 without room"]);
    check(hooked.paused(), &["raise to 3", "4 without room"]);
}

#[test]
fn when_a_zone_recovers_from_a_failure_of_all_the_others_are_counted_on_again() {
    let west = |world| launched(world, "y").member("y", |y| y.zone = "west".into());
    let failed = west(launched(launched(hosts(&[4, 4]).in_the_west(&["b"]), "w"), "x"));
    let failed = failed.then_at(600).then_at(660);
    assert_eq!(failed.joins("x").want("web", 4 + 8).plan().hosts_added, 2);
}

#[test]
fn no_task_is_moved_while_ecs_might_put_it_on_an_impaired_host() {
    let world = |tasks| hosts(&[2, 1, tasks]).host("c", |c| c.registration.impaired = true);
    assert_eq!(world(1).plan().verdicts["b"], Verdict::Stay(Stay::MayLandOn("c".into())));
    assert_eq!(world(4).plan().verdicts["b"], Verdict::Spare);
}

#[test]
fn a_task_that_ecs_cannot_move_gets_room_in_the_run_that_ends_its_sick_host() {
    let world = hosts(&[4, 1]).service("web", |web| web.maximum_percent = 100).starting("b", 0);
    let world = world.host("b", |b| b.registration.impaired = true).then_at(900);
    let effects = world.plan().effects;
    assert_eq!((effects.terminate, effects.raise_to), (vec!["b".into()], Some(3)));
}
