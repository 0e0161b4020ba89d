//! Each launch is checked against the tasks that it was for.

use super::*;

/// ECS won't place `tasks` tasks of `web`, though there seems to be room, and said so at second 0.
fn refused(tasks: u32, second: i64) -> World {
    hosts(&[1]).want("web", tasks).complains("web", 0).out_only().then_at(second)
}

fn raise(world: &World) -> Option<u32> {
    world.plan().effects.raise_to
}

#[test]
fn room_that_stays_unused_for_two_minutes_counts_as_none() {
    check(refused(2, 109), &[]);
    check(refused(2, 110), &["raise to 2", "2 without room"]);
    // With no complaint, the tasks may be crashing. That is reported, and no host would help.
    check(hosts(&[1]).want("web", 2).out_only().then_at(110), &["2 without room"]);
    check(refused(2, 110).service("web", |web| web.pending = 1), &["1 without room"]);
}

#[test]
fn a_complaint_that_newer_events_pushed_out_counts_until_ecs_would_have_repeated_it() {
    let gone = |world: World| world.service("web", |service| service.events.no_room = None);
    assert_eq!(raise(&gone(refused(2, 110))), Some(2));
    assert_eq!(raise(&gone(refused(2, 6 * 3600))), None);
    // It says nothing about the next shortage.
    let recovered = gone(refused(2, 30)).service("web", |web| web.pending = 2).then_at(60);
    let short_again = recovered.service("web", |web| web.pending = 0).then_at(200);
    assert_eq!(raise(&short_again), None);
    let steady_between_runs =
        gone(refused(2, 110)).service("web", |s| s.events.steady_at = Some(at(90)));
    assert_eq!(raise(&steady_between_runs), None);
}

#[test]
fn a_new_host_is_believed_for_30_minutes_unless_ecs_refuses_again() {
    let joined = || refused(2, 110).then_at(200).joins("b");
    check(joined().then_at(1999), &["2 without room"]);
    assert_eq!(raise(&joined().then_at(2000)), Some(3));
    assert_eq!(raise(&joined().then_at(310).complains("web", 201)), Some(3));
}

#[test]
fn three_hosts_in_vain_bring_a_back_off_that_doubles_up_to_an_hour() {
    let mut world = hosts(&[4]).want("web", 40).complains("web", 1_000_000).out_only();
    for minutes in [5, 10, 20, 40, 60, 60] {
        let second = world.second;
        world = world.then_at(second + 90).joins("b").joins("c").joins("d").then_at(second + 200);
        check(world.clone(), &["40 without room", &format!("BackingOff(web, {})", minutes * 60)]);
        // It holds no other service.
        assert_eq!(raise(&world.clone().define("api", shape(2048, 1)).want("api", 5)), Some(6));
        world = world.then_at(second + 200 + minutes * 60).without("b").without("c").without("d");
        assert_eq!(raise(&world), Some(4));
    }
}

#[test]
fn a_launch_that_works_lets_the_next_be_larger() {
    let mixed = hosts(&[4, 4]).larger("a", shape(2048, 0)).define("large", shape(3000, 128));
    let mixed = mixed.want("large", 20).out_only();
    assert_eq!(raise(&mixed), Some(2 + 3));
    let joined = mixed.then_at(120).joins("c");
    assert_eq!(raise(&joined), Some(3 + 2));
    assert_eq!(raise(&joined.larger("c", shape(2048, 0)).run("c", "large", 1)), Some(3 + 6));
}

#[test]
fn a_host_that_other_work_filled_was_not_in_vain() {
    let world = hosts(&[4]).define("api", shape(512, 512)).want("api", 40).out_only().then_at(120);
    let filled = ["b", "c", "d"].iter().fold(world, |world, id| world.joins(id).run(id, "web", 4));
    assert_eq!(raise(&filled), Some(4 + 10));
}

#[test]
fn the_interfaces_that_ecs_refuses_override_the_setting() {
    let world = |on_b| {
        let world =
            hosts(&[0, 0]).define("api", awsvpc(64)).run("a", "api", 2).run("b", "api", on_b);
        world
            .want("api", 12)
            .complains("api", 0)
            .set("AWSVPC_TASKS_PER_HOST", 10)
            .out_only()
            .then_at(110)
    };
    check(world(2), &["raise to 8", "12 without room"]);
    // A host with fewer points to some other cause.
    check(world(1), &["raise to 4", "12 without room"]);
}

#[test]
fn a_refused_awsvpc_task_tries_the_other_zones_at_once() {
    let zones = |group: &mut Group| group.zones = ["east", "north", "west"].map(Into::into).into();
    let world =
        hosts(&[]).define("api", awsvpc(64)).want("api", 1).complains("api", 0).group(zones);
    assert_eq!(raise(&world.out_only().then_at(90).joins("a").then_at(200)), Some(3));
}

#[test]
fn a_refused_awsvpc_service_that_runs_somewhere_gets_enough_hosts_to_reach_the_fullest_zone() {
    let zones = |group: &mut Group| group.zones = ["east", "north", "west"].map(Into::into).into();
    let world = hosts(&[0, 0]).in_the_west(&["b"]).define("api", awsvpc(64)).run("a", "api", 1);
    let world = world.want("api", 1).complains("api", 0).group(zones).out_only().then_at(110);
    assert_eq!(raise(&world), Some(2 + 4));
}

/// The group has an east and a west zone. ECS has refused one task of `api` the room on `a`.
fn refused_in_two_zones(world: World) -> World {
    let world = world.want("api", 1).complains("api", 0);
    world.group(|group| group.zones = ["east", "west"].map(Into::into).into()).then_at(110)
}

#[test]
fn every_host_that_is_tried_for_an_awsvpc_task_stays_until_ecs_has_had_its_turn() {
    let world = hosts(&[1]).define("api", awsvpc(64)).set("SCALE_IN_AFTER", 0);
    let world = refused_in_two_zones(world).then_at(200);
    let joined = world.joins("b").joins("c").in_the_west(&["c"]);
    let on_trial = |world: &World| {
        let verdicts = world.plan().verdicts.into_values();
        verdicts.filter(|verdict| matches!(verdict, Verdict::Stay(Stay::OnTrial(_)))).count()
    };
    assert_eq!([on_trial(&joined), on_trial(&joined.clone().then_at(1999))], [2, 2]);
    assert_eq!(on_trial(&joined.clone().then_at(2000)), 0);
    assert_eq!(on_trial(&joined.then_at(320).complains("api", 201)), 0);
}

#[test]
fn a_zone_that_a_constraint_rules_out_is_no_reason_to_doubt_a_new_host() {
    let world = hosts(&[0]).define("api", awsvpc(64));
    let world = world.member_of("api", "attribute:ecs.availability-zone == east");
    let joined = refused_in_two_zones(world).then_at(200).joins("b");
    assert_eq!(joined.then_at(400).plan().waiting[0].why, None);
}

#[test]
fn after_a_failed_trial_a_task_that_needs_the_fullest_zone_still_gets_enough_hosts() {
    let world = hosts(&[4, 4, 4, 4]).member_of("web", "attribute:ecs.availability-zone == east");
    let world = world.group(|group| group.zones = ["east", "west"].map(Into::into).into());
    let world = world.want("web", 1).out_only();
    assert_eq!(raise(&world), Some(4 + 6));
    let in_vain = world.then_at(90).joins("e").joins("f").joins("g").in_the_west(&["e", "f", "g"]);
    let later = in_vain.then_at(400).without("e").without("f").without("g");
    assert_eq!(raise(&later), Some(4 + 6));
}

#[test]
fn a_waiting_service_is_named_with_what_ecs_says() {
    assert_eq!(
        refused(2, 110).plan().waiting[0].to_string(),
        "web is 2 tasks short: ECS refuses the hosts that seem to have room. ECS says: no room"
    );
}

#[test]
fn a_replacement_that_ecs_will_not_place_waits_too() {
    let retiring = hosts(&[2, 1]).retiring("b", 120, 2);
    assert_eq!(retiring.plan().tasks_without_room, 0);
    assert_eq!(retiring.complains("web", -110).plan().tasks_without_room, 1);
}
