//! What a new host is believed to bring.

use super::*;

/// The group launches this version. The hosts of `newer` are of version 2, and the others of 1.
fn version(world: World, version: &'static str, newer: &'static [&'static str]) -> World {
    world.group(|group| {
        group.launch_template.version = version.into();
        for (id, member) in &mut group.members {
            member.template_version = if newer.contains(&id.as_str()) { "2" } else { "1" }.into();
        }
    })
}

fn too_large() -> World {
    hosts(&[4]).define("large", shape(3000, 128)).want("large", 4).out_only()
}

#[test]
fn the_template_is_remembered_at_zero_hosts() {
    check(
        hosts(&[0]).then_at(60).without("a").want("web", 40),
        &["raise to 10", "40 without room"],
    );
}

#[test]
fn after_a_change_one_host_is_tried_and_the_rest_are_planned_on_it() {
    check(version(too_large(), "1", &[]), &["4 without room", "TooLarge(large)"]);
    for given in ["2", "$Latest"] {
        let changed = version(version(too_large(), "1", &[]).then_at(60), given, &["b"]);
        check(changed.clone(), &["raise to 2", "4 without room"]);
        let joined = changed.then_at(180).joins("b").larger("b", shape(2048, 0));
        let joined = version(joined, given, &["b"]);
        check(joined.clone(), &["raise to 5", "4 without room"]);
        // The old host doesn't bring the old template back.
        check(joined.then_at(240).without("b"), &["raise to 5", "4 without room"]);
    }
}

#[test]
fn a_version_that_can_move_unseen_is_tried_once_between_back_offs() {
    let tried = version(too_large(), "$Latest", &[]).then_at(120).joins("b");
    check(tried.clone(), &["4 without room", "BackingOff(large, 300)"]);
    check(tried.then_at(420).without("b"), &["raise to 2", "4 without room"]);
}

#[test]
fn tasks_that_hosts_start_at_boot_are_charged_to_a_new_one() {
    let with_agents = |count| {
        let ids = &["a", "b", "c"][..count];
        let booted =
            ids.iter().fold(hosts(&[]), |world, id| world.joins(id).job(id, "agent", 512, 5));
        booted.define("whole", shape(2048, 128)).want("whole", 20).out_only().then_at(600)
    };
    check(with_agents(3), &["20 without room", "TooLarge(whole)"]);
    // Two may be chance, so one launch settles it.
    check(with_agents(2), &["raise to 3", "20 without room"]);
    let tried = with_agents(2).joins("c").job("c", "agent", 512, 605).then_at(660);
    check(tried, &["20 without room", "TooLarge(whole)"]);
}

#[test]
fn jobs_that_only_look_like_boot_tasks_cost_one_trial() {
    let busy =
        ["a", "b", "c"].iter().fold(hosts(&[]), |w, id| w.joins(id).job(id, "batch", 1600, 5));
    let busy = busy.set("STATE_TABLE", "state").out_only().then_at(600).want("web", 20);
    assert_eq!(busy.plan().hosts_added, 1);
    let tried = busy.then_at(700).joins("d").then_at(820);
    assert_eq!(tried.plan().hosts_added, 4);
    assert_eq!(tried.job("d", "batch", 1600, 705).plan().hosts_added, 0);
}

#[test]
fn a_boot_task_that_was_restarted_on_one_host_launches_none_for_the_headroom() {
    let world = |each: &[i64]| {
        let booted = |world: World, id: &&str| {
            each.iter().fold(world.joins(id), |world, &at| {
                world.job(id, "agent", 1600 / each.len() as u32, at)
            })
        };
        let world =
            ["a", "b"].iter().fold(hosts(&[]), booted).joins("c").job("c", "agent", 1600, 500);
        world.set("CONTAINER_MAX_CPU", 512).set("HEADROOM", 1).out_only().then_at(600)
    };
    assert_eq!(world(&[5]).plan().effects.raise_to, None);
    // Several of a family are jobs, which a new host may well have room for.
    assert_eq!(world(&[5, 6]).plan().effects.raise_to, Some(4));
}

#[test]
fn hosts_that_are_older_than_their_capacity_provider_lack_it_so_one_is_tried() {
    let bound = hosts(&[1]).define("api", shape(1, 1)).want("api", 9).out_only();
    let bound = bound.strategy("api", &[("new", 0, 1)]);
    assert_eq!(bound.plan().effects.raise_to, Some(2));
    assert_eq!(bound.then_at(120).joins("b").then_at(9000).plan().effects.raise_to, None);
}

#[test]
fn trial_hosts_that_cannot_go_do_not_hold_up_a_new_template() {
    let booted = |world: World, id: &&str| world.joins(id).job(id, "agent", 512, 125);
    let short = hosts(&[]).define("large", shape(3000, 128)).want("large", 4).out_only();
    let tried = ["a", "b", "c"].iter().fold(version(short, "1", &[]).then_at(120), booted);
    assert_eq!(version(tried.then_at(9000), "2", &[]).plan().effects.raise_to, Some(4));
}

#[test]
fn a_record_that_is_damaged_or_of_another_group_counts_as_lost() {
    let body = hosts(&[0]).then_at(0).memory.to_body();
    assert_ne!(Memory::read(&body), Memory::default());
    for body in ["", "[]", &body[1..], &body.replace(r#""format":1"#, r#""format":2"#)] {
        assert_eq!(Memory::read(body), Memory::default());
    }
    let moved = hosts(&[0]).then_at(60).without("a").set("AUTO_SCALING_GROUP", "other");
    check(moved.want("web", 40), &["raise to 1", "40 without room"]);
}
