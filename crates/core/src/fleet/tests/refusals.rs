//! Room that ECS doesn't use.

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
    assert_eq!(joined().then_at(1999).plan().waiting[0].why, None);
    for world in [joined().then_at(2000), joined().then_at(310).complains("web", 201)] {
        assert_eq!(world.plan().waiting[0].why, Some(WhyNot::Refused));
    }
}

#[test]
fn a_limit_on_interfaces_is_learned_only_when_ecs_names_it() {
    let world = |on_b, says: &'static str| {
        let world =
            hosts(&[0, 0]).define("api", awsvpc(64)).run("a", "api", 2).run("b", "api", on_b);
        let world = world.service("api", |api| api.events.no_room = Some((at(0), says.into())));
        world.want("api", 12).set("AWSVPC_TASKS_PER_HOST", 10).out_only().then_at(110)
    };
    check(world(2, "RESOURCE:ENI"), &["raise to 8", "12 without room"]);
    check(world(2, "missing an attribute"), &["raise to 3", "12 without room"]);
    // A host with fewer points to some other cause.
    check(world(1, "RESOURCE:ENI"), &["raise to 3", "12 without room"]);
}

#[test]
fn a_refused_task_whose_subnets_were_not_read_gets_a_host_in_each_zone() {
    let zones = |group: &mut Group| group.zones = ["east", "north", "west"].map(Into::into).into();
    let world = hosts(&[1]).define("api", awsvpc(64)).want("api", 1).complains("api", 0);
    assert_eq!(raise(&world.group(zones).out_only().then_at(110)), Some(1 + 3));
}

#[test]
fn a_refused_awsvpc_service_that_runs_somewhere_gets_enough_hosts_to_reach_the_fullest_zone() {
    let zones = |group: &mut Group| group.zones = ["east", "north", "west"].map(Into::into).into();
    let world = hosts(&[0, 0]).in_the_west(&["b"]).define("api", awsvpc(64)).run("a", "api", 1);
    let world = world.want("api", 1).complains("api", 0).group(zones).out_only().then_at(110);
    assert_eq!(raise(&world), Some(2 + 4));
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

#[test]
fn room_that_came_after_the_last_complaint_is_believed_for_30_minutes() {
    let full = hosts(&[4, 0]).want("web", 1).complains("web", 0).retiring("b", 60, 0).out_only();
    let back = full.then_at(60).host("b", |b| {
        (b.registration.status, b.registration.attributes) = (Status::Active, Default::default())
    });
    assert_eq!([1859, 1860].map(|second| raise(&back.clone().then_at(second))), [None, Some(3)]);
    assert_eq!(raise(&back.then_at(170).complains("web", 100)), Some(3));
}

#[test]
fn a_refusal_covers_only_the_hosts_that_ecs_has_tried() {
    let world = hosts(&[]).joins("a").run("a", "web", 1).want("web", 6).complains("web", 10);
    let joined = world.out_only().then_at(100).joins("b").then_at(110);
    let without_room =
        |world: &World| world.plan().waiting[0].why.map(|_| world.plan().hosts_added);
    assert_eq!(joined.planned().memory.waits["web web"].refusal.unwrap().hosts_until, at(10));
    // It has given `b` a task, and so has tried it.
    let used = joined.then_at(120).run("b", "web", 1).then_at(230);
    assert_eq!(without_room(&used), Some(1));
}

#[test]
fn room_is_not_doubted_for_a_revision_that_starts_nowhere() {
    let failing = |(running, said_at)| {
        let world = hosts(&[running]).want("web", 2).complains("web", 0).out_only();
        let said =
            world.then_at(60).service("web", |it| it.events.fails_to_start_at = Some(at(said_at)));
        raise(&said.then_at(110).service("web", |web| web.events.fails_to_start_at = None))
    };
    // Where it runs on some hosts, the fault may be the others'.
    assert_eq!([(0, 30), (1, 30)].map(failing), [None, Some(2)]);
    // That was said of an earlier revision.
    assert_eq!(failing((0, -30)), Some(2));
}

#[test]
fn tasks_that_filled_the_interfaces_and_then_died_teach_no_limit() {
    let world = |complained_at| {
        let world = hosts(&[0, 0]).define("api", awsvpc(64)).run("a", "api", 2).run("b", "api", 2);
        let world = world.define("new", awsvpc(64)).want("new", 4).out_only();
        let world = world.set("AWSVPC_TASKS_PER_HOST", 10).then_at(60).service("new", |new| {
            new.events.fails_to_start_at = Some(at(30));
            new.events.no_room = Some((at(complained_at), "RESOURCE:ENI".into()));
        });
        world.then_at(110).planned().memory.interface_limits.len()
    };
    assert_eq!([-10, 40].map(world), [0, 1]);
}

#[test]
fn a_complaint_from_when_the_hosts_were_full_teaches_no_limit() {
    let world = hosts(&[0]).define("api", awsvpc(64)).run("a", "api", 2).want("api", 1);
    let world = world.define("other", awsvpc(64)).run("a", "other", 1);
    let world =
        world.service("api", |api| api.events.no_room = Some((at(0), "RESOURCE:ENI".into())));
    let full = world.set("AWSVPC_TASKS_PER_HOST", 3).out_only().then_at(60);
    let freed = full.stops("a").service("other", |other| other.desired = 0).then_at(180);
    assert_eq!(freed.planned().memory.interface_limits.len(), 0);
}

#[test]
fn a_task_that_starts_after_its_time_in_a_queue_ends_the_refusal() {
    let world = hosts(&[1]).provider("main", &["a"]).strategy("web", &[("main", 1, 0)]);
    let refused = world.want("web", 2).complains("web", 0).then_at(110).then_at(300);
    assert_eq!(refused.plan().waiting[0].why, Some(WhyNot::Refused));
    let placed = refused.run("a", "web", 1).host("a", |a| {
        let task = &mut a.tasks.as_mut().unwrap()[1];
        (task.created_at, task.started_at) = (Some(at(0)), Some(at(200)));
    });
    assert!(placed.plan().waiting.iter().all(|it| it.why.is_none()));
}

fn lacks_an_interface() -> World {
    let world = hosts(&[0]).define("api", awsvpc(64)).run("a", "api", 1).want("api", 1).out_only();
    world.service("api", |api| api.events.no_room = Some((at(0), "RESOURCE:ENI".into())))
}

fn limits(world: World) -> Vec<u32> {
    world.planned().memory.interface_limits.values().map(|it| it.tasks).collect()
}

#[test]
fn a_limit_is_forgotten_once_a_host_holds_more() {
    let learned = lacks_an_interface().then_at(110).then_at(170);
    assert_eq!(limits(learned.clone()), [1]);
    assert_eq!(limits(learned.run("a", "api", 1)), [0; 0]);
}

#[test]
fn a_guess_for_refused_tasks_is_unused_though_their_demand_pauses() {
    let joined =
        hosts(&[1]).want("web", 1).complains("web", 0).then_at(110).then_at(200).joins("b");
    let paused = joined.then_at(260).service("web", |web| web.desired = 1);
    assert!(paused.planned().memory.groups["hosts"].ledger[0].back_off.is_some());
}

#[test]
fn no_guess_is_made_while_ecs_passes_over_three_new_hosts_that_have_other_work() {
    let added = |(ids, second): (&[&str], i64)| {
        let world = hosts(&[1]).define("api", shape(128, 128)).want("web", 1).complains("web", 0);
        let world = world.then_at(110).then_at(200);
        let world = ids.iter().fold(world, |world, id| world.joins(id).run(id, "api", 1));
        world
            .then_at(2000)
            .then_at(2110)
            .then_at(second - 200)
            .complains("web", second - 200)
            .then_at(second)
            .out_only()
            .plan()
            .hosts_added
    };
    let (two, three) = (&["b", "c"][..], &["b", "c", "d"][..]);
    assert_eq!([(two, 9000), (three, 9000), (three, 24_000)].map(added), [1, 0, 1]);
}
