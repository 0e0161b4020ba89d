//! Which tasks get headroom.

use super::*;

fn with_one(task: Shape) -> World {
    let world = hosts(&[0]).larger("a", one_gpu()).define("one", task);
    world.run("a", "one", 1).set("HEADROOM", 2)
}

#[test]
fn a_task_that_takes_over_half_of_a_host_gets_none() {
    check(with_one(shape(1088, 128)), &["raise to 2"]);
    for task in [shape(1089, 128), shape(128, 2000), one_gpu(), shape(2176, 3968)] {
        check(with_one(task), &[]);
    }
}

#[test]
fn larger_hosts_in_a_later_group_bring_it_none() {
    let world = with_one(shape(1100, 128)).joins("z").larger("z", shape(8192, 8192));
    let world = world.then_group("large", &["z"]).out_only().then_at(60).without("z");
    assert!(world.plans().iter().all(|plan| plan.hosts_added == 0));
}

#[test]
fn the_other_services_keep_theirs() {
    check(with_one(shape(1100, 128)).run("a", "web", 2), &["raise to 2"]);
}

#[test]
fn a_shape_that_the_operator_set_is_kept() {
    check(with_one(shape(1100, 128)).set("CONTAINER_MAX_CPU", 1100), &["raise to 3"]);
}

#[test]
fn one_slot_is_kept_for_a_deployment_that_would_trip_its_circuit_breaker() {
    let guarded = with_one(shape(1100, 128)).service("one", |it| it.has_circuit_breaker = true);
    check(guarded.clone(), &["raise to 2"]);
    check(guarded.clone().service("one", |it| it.minimum_percent = 0), &[]);
    check(guarded.set("HEADROOM", 0), &[]);
}

#[test]
fn a_groups_tag_replaces_the_setting_for_tasks_of_any_size() {
    let tagged = |world: World, tag: &str| world.group(|it| it.headroom_tag = Some(tag.into()));
    check(tagged(with_one(one_gpu()), "1"), &["raise to 2"]);
    check(tagged(hosts(&[4]).set("HEADROOM", 2), "0"), &[]);
    check(tagged(hosts(&[4; 4]), " 50% "), &["raise to 6"]);
    check(
        tagged(hosts(&[4]).set("HEADROOM", 2), "two"),
        &["raise to 2", "BadHeadroomTag(\"two\")"],
    );
    let spot_and_more = hosts(&[4]).then_group("more", &[]).set("HEADROOM", 2);
    let added = |tag| {
        Vec::from_iter(tagged(spot_and_more.clone(), tag).plans().iter().map(|it| it.hosts_added))
    };
    assert_eq!([added("5"), added("0")], [[2, 0], [0, 0]]);
    let halves = tagged(hosts(&[4; 4]).then_group("more", &["c", "d"]), "50%");
    assert_eq!(halves.plans()[0].hosts_added, 1);
}

#[test]
fn a_smaller_type_in_its_group_leaves_a_task_its_headroom() {
    let world = hosts(&[4, 0]).larger("b", shape(2048, 2048)).define("one", shape(1100, 128));
    assert!(world.run("b", "one", 3).set("HEADROOM", 1).out_only().plan().hosts_added > 0);
}
