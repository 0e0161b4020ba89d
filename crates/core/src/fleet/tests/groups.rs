//! Several groups: which one grows, and which shrinks.

use super::*;

/// `a` is in the preferred group and `b` in `blue`, and `api` is bound to the latter.
fn two_colours(web: u32, api: u32) -> World {
    let world = hosts(&[web, 0]).then_group("blue", &["b"]).attribute("b", "colour", "blue");
    let world = world.define("api", shape(512, 512)).run("b", "api", api);
    world.member_of("api", "attribute:colour == blue").member_of("web", "attribute:colour !exists")
}

fn with_a_gpu_group(world: World) -> World {
    world.then_group("gpu", &[]).define("model", one_gpu())
}

#[test]
fn demand_goes_to_the_most_preferred_group_that_can_hold_it() {
    check(two_colours(4, 4).want("web", 8), &["raise to 3", "8 without room"]);
    check(two_colours(4, 4).want("api", 8), &["8 without room", "blue: raise to 3"]);
    let anywhere = two_colours(4, 4).define("any", shape(512, 512)).want("any", 4);
    check(anywhere, &["raise to 2", "4 without room"]);
}

#[test]
fn a_group_at_zero_wakes_only_for_tasks_that_no_earlier_group_can_hold() {
    check(with_a_gpu_group(hosts(&[4])).want("web", 4), &["raise to 2", "4 without room"]);
    check(with_a_gpu_group(hosts(&[4])).want("model", 2), &["2 without room", "gpu: raise to 1"]);
    check(with_a_gpu_group(hosts(&[2])).set("HEADROOM", 2), &[]);
}

#[test]
fn a_launch_template_that_may_have_moved_is_tried_only_as_a_last_resort() {
    let latest = |group: &mut Group| group.launch_template.version = "$Latest".into();
    let world = with_a_gpu_group(hosts(&[4])).want("model", 1).group(latest);
    check(world.clone(), &["1 without room", "gpu: raise to 1"]);
    check(
        world.last_group(|gpu| gpu.max = 0),
        &["raise to 2", "1 without room", "gpu: AtMaximum { hosts: 1, max: 0 }"],
    );
}

#[test]
fn a_task_that_fits_no_group_is_reported_once() {
    let world = two_colours(4, 4).define("huge", shape(9000, 1)).want("huge", 1);
    check(world, &["1 without room", "TooLarge(huge)"]);
}

#[test]
fn each_group_keeps_the_headroom_of_the_services_that_need_it() {
    check(two_colours(4, 2).set("HEADROOM", 2), &["raise to 2"]);
    check(two_colours(2, 4).set("HEADROOM", 2), &["blue: raise to 2"]);
}

#[test]
fn the_less_preferred_group_gives_up_its_hosts_first() {
    check(hosts(&[1, 3]).then_group("base", &["b"]), &["base: b: Spare, spare-since=0"]);
    let noted = hosts(&[0, 3]).then_group("base", &["b"]).spare_for("a", 60);
    check(noted, &["a: Stay(Needed), erase spare-since", "base: b: Spare, spare-since=0"]);
    let at_minimum = hosts(&[1, 3]).then_group("base", &["b"]).last_group(|base| base.min = 1);
    check(at_minimum, &["a: Spare, spare-since=0", "base: b: Stay(MinimumSize)"]);
}

#[test]
fn the_groups_share_one_disruption_budget() {
    let world = hosts(&[1, 1, 1]).then_group("base", &["c"]).set("SCALE_IN_AFTER", 0);
    check(world, &["a: Stay(Budget), spare-since=0", "base: c: Retire, retiring=0:2, drain"]);
}

#[test]
fn a_group_that_something_else_steers_is_left_alone_and_the_others_go_on() {
    let steered = |world: World| world.group(|group| group.policies = vec!["cpu".into()]);
    check(
        steered(hosts(&[4, 4]).then_group("base", &["b"])).want("web", 4),
        &["dry run", "4 without room", "Steered(\"cpu\")", "base: raise to 2"],
    );
    let world = hosts(&[1, 1]).then_group("base", &["b"]).last_group(|base| base.weighted = true);
    check(world, &["a: Spare, spare-since=0", "base: dry run", "base: Weighted"]);
}

#[test]
fn a_group_counts_only_the_services_that_can_run_there() {
    let world = hosts(&[1, 0]).then_group("gpu", &["b"]).larger("b", one_gpu());
    let world = world.define("model", one_gpu()).run("b", "model", 1).then_group("empty", &[]);
    let slots = |world: World| {
        let counts = count_by_group(&world.fleet(), &world.memory, &world.settings());
        Vec::from_iter(counts.iter().map(|count| count.slots))
    };
    assert_eq!(slots(world), [3, 0, 0]);
    let unlike = two_colours(1, 0).service("api", |api| definition(api).shape = shape(1024, 1));
    assert_eq!(slots(unlike.want("api", 1)), [3, 2]);
}

#[test]
fn a_line_about_one_group_names_it() {
    let lines = two_colours(4, 4).want("api", 4).plans()[1].decisions();
    assert_eq!(lines[0].reason, "blue: from 1 to 2 hosts, for 4 tasks without room");
}

#[test]
fn room_in_a_later_group_makes_no_host_spare_unless_that_group_must_keep_hosts() {
    let world = hosts(&[1, 0]).then_group("base", &["b"]).attributes("b", |b| b.keep = true);
    check(world.clone(), &["base: b: Stay(Kept)"]);
    let world = world.last_group(|base| base.min = 1);
    check(world, &["a: Spare, spare-since=0", "base: b: Stay(Kept)"]);
}

#[test]
fn no_group_shrinks_while_another_grows() {
    let world = hosts(&[4, 0]).then_group("base", &["b"]).retiring("b", 60, 0);
    check(world.clone(), &["base: b: Terminate, terminate"]);
    check(world.group(|group| group.desired += 1), &["base: b: Stay(Frozen(AnotherGrows))"]);
}
