//! The room for deployments that could trip their circuit breakers.

use super::*;

fn guarded(tasks: &[u32]) -> World {
    let world = hosts(tasks).set("SCALE_IN_AFTER", 0).set("DISRUPTION_BUDGET", 100);
    world.set("HEADROOM", 1).service("web", |web| web.has_circuit_breaker = true)
}

fn retirements(world: &World) -> usize {
    world.plan().verdicts.values().filter(|it| it.name() == "retire").count()
}

#[test]
fn a_small_service_keeps_the_room_for_a_whole_deployment_and_none_is_launched() {
    let world = guarded(&[4, 2, 0, 0]);
    assert_eq!(retirements(&world), 1);
    let why = Stay::Room(RoomFor::CircuitBreaker("web".into()));
    assert_eq!(world.plan().verdicts["d"], Verdict::Stay(why));
    assert_eq!(retirements(&world.service("web", |web| web.has_circuit_breaker = false)), 2);
    check(guarded(&[4, 2]), &[]);
}

#[test]
fn services_that_were_last_deployed_together_keep_room_together() {
    let deployed_at = |second: i64| {
        let world = guarded(&[4, 0, 0, 0, 0]).define("api", shape(512, 512));
        let world = world.run("b", "api", 4);
        let world = world.service("web", |it| it.versions[0].created_at = Some(at(-9000)));
        world.service("api", |it| it.versions[0].created_at = Some(at(-9000 + second)))
    };
    assert_eq!([-301, -300, 300, 301].map(|it| retirements(&deployed_at(it))), [2, 1, 1, 2]);
}

#[test]
fn a_large_service_keeps_none_for_being_deployed_beside_a_small_one() {
    let world = guarded(&[4, 0, 0, 0, 0]).define("api", shape(128, 128)).run("b", "api", 16);
    let world = ["web", "api"].iter().fold(world, |world, name| {
        world.service(name, |it| it.versions[0].created_at = Some(at(-9000)))
    });
    assert_eq!(retirements(&world), 2);
}

/// Two kept hosts with 200 one-task services that deploy together, and two empty ones.
fn many_services(size: u32) -> World {
    let world = (0..200).fold(guarded(&[0, 0, 0, 0]), |world, nth| {
        let name = format!("small-{nth}");
        let world = world.define(&name, shape(size, size)).run(["a", "b"][nth % 2], &name, 1);
        world.service(&name, |it| {
            (it.has_circuit_breaker, it.versions[0].created_at) = (true, Some(at(-9000)));
        })
    });
    ["a", "b"].iter().fold(world, |world, id| world.attributes(id, |it| it.keep = true))
}

#[test]
fn room_is_kept_for_the_hundred_largest_services() {
    // A host holds 102 of these tasks.
    assert_eq!(retirements(&many_services(20)), 1);

    let world = many_services(10);
    assert_eq!(retirements(&world), 2);
    let world = world.define("large", shape(1300, 1)).larger("a", shape(1300, 1));
    let world = world.run("a", "large", 1).service("large", |it| it.has_circuit_breaker = true);
    assert_eq!(retirements(&world), 1);
}

#[test]
fn a_service_that_outlasts_a_boot_keeps_none() {
    assert_eq!([2, 3].map(|tasks| retirements(&guarded(&[4, 4, tasks, 0, 0]))), [0, 2]);
}

#[test]
fn a_group_without_headroom_keeps_none() {
    let world = guarded(&[4, 2, 0, 0]);
    assert_eq!(retirements(&world.clone().set("HEADROOM", 0)), 2);
    assert_eq!(retirements(&world.group(|it| it.headroom_tag = Some("0".into()))), 2);
}

#[test]
fn only_room_that_the_tasks_may_use_counts() {
    let world = guarded(&[1, 1, 0, 0, 0]).service("web", |web| web.distinct_instance = true);
    assert_eq!(retirements(&world), 1);
}

#[test]
fn a_host_that_is_replaced_waits_for_a_new_one_unless_the_group_is_full() {
    let world = guarded(&[4, 2, 0]).attributes("c", |it| it.replace = true);
    let world = world.host("a", |a| a.tasks.as_mut().unwrap()[0].started_at = Some(at(-300)));
    assert_eq!((world.plan().hosts_added, retirements(&world)), (1, 0));
    assert_eq!(retirements(&world.clone().then_at(90).joins("x")), 1);
    assert_eq!(retirements(&world.group(|it| it.max = 3)), 1);
}

#[test]
fn a_host_that_is_kept_for_a_deployment_has_not_begun_to_be_spare() {
    let verdicts = guarded(&[4, 2, 0, 0]).set("SCALE_IN_AFTER", 600).plan().verdicts;
    assert_eq!([verdicts["c"].name(), verdicts["d"].name()], ["spare", "stay"]);
}

#[test]
fn a_full_group_gives_up_the_room_of_one_host_only() {
    let world = guarded(&[1, 1, 1, 0, 0, 0]).service("web", |web| web.distinct_instance = true);
    let world = world.host("a", |a| a.tasks.as_mut().unwrap()[0].started_at = Some(at(-300)));
    let world =
        ["d", "e", "f"].iter().fold(world, |w, id| w.attributes(id, |it| it.replace = true));
    let world = world.group(|it| it.max = 6);
    assert_eq!(retirements(&world), 1);
    let world = world.then_at(60).without("d").group(|it| it.desired = 5);
    assert_eq!(world.plan().hosts_added, 1);
    assert_eq!(retirements(&world.then_at(150).joins("x")), 1);
}

#[test]
fn a_paused_group_gives_up_none_of_that_room() {
    let world = guarded(&[4, 2, 0, 0]).then_group("base", &["d"]);
    assert_eq!(retirements(&world.last_group(|it| it.paused = true)), 1);
}

#[test]
fn a_launch_that_goes_unused_neither_adds_to_that_room_nor_stands_in_for_it() {
    for tasks in [&[4, 2][..], &[4, 2, 0], &[4, 0]] {
        let world = guarded(tasks).define("api", shape(128, 128)).want("api", 1);
        let refused = world.complains("api", 0).then_at(110);
        assert_eq!(refused.plan().hosts_added, 1);
        let joined = refused.then_at(200).joins("x");
        assert_eq!(retirements(&joined), 0);
        let judged = joined.then_at(2000);
        assert_eq!((retirements(&judged), judged.plan().verdicts["x"].name()), (1, "retire"));
    }
}

#[test]
fn a_later_host_is_not_taken_for_one_of_an_unused_launch() {
    let world = guarded(&[4, 2]).define("api", shape(128, 128)).want("api", 1);
    let judged = world.complains("api", 0).then_at(110).then_at(200).joins("x").then_at(2000);
    let later = judged.then_at(2100).without("x").service("api", |it| it.desired = 0).joins("y");
    assert_eq!(
        later.plan().verdicts["y"],
        Verdict::Stay(Stay::Room(RoomFor::CircuitBreaker("web".into())))
    );
}
