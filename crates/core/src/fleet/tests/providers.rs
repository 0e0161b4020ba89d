//! Capacity provider strategies.

use super::*;
use crate::fleet::observed::strategy::shares;

/// `a` belongs to the provider `hosts`, and `b` to `base`.
fn split(tasks: &[u32], strategy: &'static [(&str, u32, u32)]) -> World {
    let world = hosts(tasks).then_group("base", &["b"]).strategy("web", strategy);
    world.provider("hosts", &["a"]).provider("base", &["b"])
}

#[test]
fn the_base_comes_first_and_the_rest_go_by_weight() {
    for (items, tasks, expected) in [
        (&[(0, 3), (2, 1)][..], 1, &[0, 1][..]),
        (&[(0, 3), (2, 1)], 10, &[6, 4]),
        (&[(0, 1), (0, 1)], 5, &[3, 2]),
        (&[(4, 0), (0, 1)], 9, &[4, 5]),
        (&[(0, 0)], 7, &[7]),
        (&[(0, 1000), (0, 1000)], u32::MAX - 1, &[u32::MAX / 2; 2]),
    ] {
        let item = |&(base, weight)| ProviderShare { provider: String::new(), base, weight };
        let strategy = Vec::from_iter(items.iter().map(item));
        let found = Vec::from_iter(shares(&strategy, tasks).iter().map(|(_, tasks)| *tasks));
        assert_eq!(found, expected, "{items:?}");
    }
}

#[test]
fn each_provider_gets_hosts_for_its_share() {
    let world = split(&[4, 4], &[("hosts", 0, 3), ("base", 4, 1)]).want("web", 12);
    check(world, &["raise to 3", "12 without room", "base: raise to 2"]);
    let room_elsewhere = split(&[4, 1], &[("hosts", 0, 1), ("base", 1, 0)]).want("web", 2);
    check(room_elsewhere, &["raise to 2", "2 without room"]);
}

#[test]
fn a_task_that_is_bound_to_a_provider_never_falls_back_or_moves_back() {
    let even = || split(&[4, 4], &[("hosts", 0, 1), ("base", 0, 1)]);
    check(even(), &[]);
    check(
        even().want("web", 1).fails_to_launch(1),
        &["1 without room", "LaunchFailed(\"sold out\")"],
    );
    check(split(&[1, 1], &[("hosts", 0, 1), ("base", 0, 1)]), &[]);
}

#[test]
fn a_group_that_was_never_seen_is_not_tried_for_another_provider() {
    let world = hosts(&[]).then_group("gpu", &[]).provider("hosts", &[]).provider("gpu", &[]);
    check(
        world.strategy("web", &[("gpu", 0, 1)]).want("web", 1),
        &["1 without room", "gpu: raise to 1"],
    );
}

#[test]
fn a_last_task_that_ecs_refuses_may_have_been_rounded_the_other_way() {
    let world = split(&[0, 0], &[("base", 0, 1), ("hosts", 0, 1)]).define("other", shape(2048, 1));
    let world = world.run("a", "other", 1).want("web", 1).complains("web", 0).out_only();
    check(world.clone(), &[]);
    check(world.then_at(110), &["raise to 2", "1 without room"]);
}

#[test]
fn a_last_task_is_not_tried_on_a_group_that_has_none_of_its_providers() {
    let world = split(&[0, 0], &[("base", 0, 1), ("third", 0, 1)]).then_group("third", &[]);
    let world = world.provider("third", &[]).edit(|it| {
        it.providers.iter_mut().for_each(|all| drop(all.remove("hosts")));
    });
    let world =
        world.labels("a", |it| it.capacity_provider = None).want("web", 1).complains("web", 0);
    let world =
        world.then_at(110).edit(|it| it.groups[1..].iter_mut().for_each(|it| it.max = it.desired));
    assert_eq!(world.then_at(170).plans()[0].hosts_added, 0);
}

/// `web` begins a deployment over both providers, and the first one's group is at its maximum.
fn deploying_beside_a_full_provider(tasks: &[u32], maximum_percent: u32) -> World {
    let world = split(tasks, &[("hosts", 0, 1), ("base", 0, 1)]).group(|group| group.max = 1);
    world.service("web", |web| {
        (web.maximum_percent, web.versions[0].desired) = (maximum_percent, web.desired);
        deploying(web);
    })
}

#[test]
fn a_provider_that_cannot_grow_does_not_use_up_what_maximum_percent_lets_ecs_start() {
    let world = deploying_beside_a_full_provider(&[4, 4], 125);
    let added = |second| world.clone().complains("web", 0).then_at(second).plans()[1].hosts_added;
    assert_eq!([599, 600].map(added), [0, 1]);
}

#[test]
fn room_on_a_provider_that_ecs_may_not_have_tried_is_not_doubted() {
    let world = deploying_beside_a_full_provider(&[4, 0], 150);
    let later = world.complains("web", 0).then_at(600).then_at(660).complains("web", 650);
    assert!(later.then_at(780).planned().memory.waits.values().all(|it| it.refusal.is_none()));
}
