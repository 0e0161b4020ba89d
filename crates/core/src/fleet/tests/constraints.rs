//! Placement constraints, in launching and in retiring.

use std::sync::Arc;

use super::*;

fn distinct(world: World) -> World {
    world.service("web", |web| web.distinct_instance = true)
}

fn why_it_waits(world: World) -> Vec<Option<WhyNot>> {
    world.plan().waiting.into_iter().map(|waiting| waiting.why).collect()
}

#[test]
fn distinct_instance_takes_a_host_for_each_task_and_no_headroom() {
    check(distinct(hosts(&[1, 1, 1])).set("HEADROOM", 20), &[]);
    check(distinct(hosts(&[1, 1, 1])).want("web", 6), &["raise to 9", "6 without room"]);
    check(distinct(hosts(&[1, 1, 0])), &["c: Spare, spare-since=0"]);
    // Its tasks are somewhere on the hosts that were not read.
    check(
        distinct(hosts(&[1, 1])).unread("a").unread("b").want("web", 1).out_only(),
        &["raise to 3", "1 without room"],
    );
}

#[test]
fn a_task_moves_only_to_a_host_that_its_member_of_allows() {
    let world = |other| {
        hosts(&[1, 0, 1])
            .attribute("a", "tier", "web")
            .attribute(other, "tier", "web")
            .member_of("web", "attribute:tier == web")
    };
    check(world("c"), &["a b: Spare, spare-since=0"]);
    let alone =
        hosts(&[1, 0]).attribute("a", "tier", "web").member_of("web", "attribute:tier == web");
    let stay = Stay::NoRoomFor { service: "web".into(), why: WhyNot::MemberOf };
    assert_eq!(alone.attributes("b", |b| b.keep = true).plan().verdicts["a"], Verdict::Stay(stay));
}

#[test]
fn an_expression_that_cannot_be_judged_pins_its_tasks_and_still_gets_hosts() {
    let world = |tasks| hosts(tasks).member_of("web", "runningTasksCount < 9");
    check(world(&[1, 1]), &["Unjudged(web)", "a b: Stay(Constrained(web))"]);
    check(
        world(&[4]).want("web", 40).out_only(),
        &["raise to 2", "40 without room", "Unjudged(web)"],
    );
}

#[test]
fn a_task_that_no_new_host_could_run_launches_nothing_and_blocks_nothing() {
    let stuck = || hosts(&[4]).define("gpu", shape(1, 0)).want("gpu", 2).out_only();
    let on_arm =
        |gpu: &mut Service| definition(gpu).platform = vec![("ecs.cpu-architecture", "arm64")];
    for (world, why) in [
        (stuck().member_of("gpu", "attribute:gpu exists"), WhyNot::MemberOf),
        (
            stuck().strategy("gpu", &[("other", 0, 1)]).edit(|snapshot| {
                for host in &mut snapshot.hosts {
                    host.registration.labels = Labels::read([], Some("own")).into();
                }
            }),
            WhyNot::CapacityProvider,
        ),
        (
            stuck().attribute("a", "ecs.cpu-architecture", "x86_64").service("gpu", on_arm),
            WhyNot::Platform,
        ),
    ] {
        let finding = format!("NoHostMatches(gpu, {why:?})");
        check(world.clone(), &["2 without room", &finding]);
        assert_eq!(why_it_waits(world.clone()), [Some(why)]);
        check(world.want("web", 8), &["raise to 3", "10 without room", &finding]);
    }
}

#[test]
fn the_reason_is_that_of_the_host_that_came_closest() {
    assert_eq!(why_it_waits(hosts(&[]).want("web", 1)), [Some(WhyNot::NoHost)]);
    assert_eq!(
        why_it_waits(distinct(hosts(&[1])).want("web", 1)),
        [Some(WhyNot::DistinctInstance)]
    );
    let one_matches =
        hosts(&[4, 0]).attribute("a", "tier", "web").member_of("web", "attribute:tier exists");
    assert_eq!(why_it_waits(one_matches.want("web", 1)), [Some(WhyNot::Lacks(Resource::Cpu))]);
}

#[test]
fn a_task_bound_to_a_zone_gets_enough_hosts_to_reach_it() {
    let bound = |tasks, more| {
        hosts(tasks)
            .in_the_west(&["a"])
            .member_of("web", "attribute:ecs.availability-zone == west")
            .want("web", more)
            .out_only()
    };
    // One more host might land in the other zone.
    assert_eq!(bound(&[4, 0], 1).group(|group| group.max = 3).plan().hosts_added, 0);
    check(bound(&[4, 0], 1), &["raise to 4", "1 without room"]);
    check(bound(&[4, 0, 0], 1), &["raise to 4", "1 without room"]);
    check(bound(&[4, 0], 5), &["raise to 6", "5 without room"]);
}

#[test]
fn tasks_that_avoid_their_own_group_get_a_host_each() {
    let world = hosts(&[1, 1]).member_of("web", "not(task:group == service:web)");
    check(world.clone().set("HEADROOM", 2), &[]);
    check(world.want("web", 6), &["raise to 8", "6 without room"]);
}

#[test]
fn tasks_follow_the_group_that_they_name() {
    let beside = |group| hosts(&[1, 2]).daemon(1).member_of("web", group);
    check(beside("task:group == service:logs"), &["a: Spare, spare-since=0"]);
    check(beside("task:group == service:logs").want("web", 7), &["raise to 4", "4 without room"]);
    let world = beside("task:group == family:cache").job("a", "cache", 1, -9000).want("web", 3);
    check(world.out_only(), &["1 without room", "NoHostMatches(web, MemberOf)"]);
}

pub(super) fn requires(world: World, name: &'static str, capability: &'static str) -> World {
    world.service(name, |it| definition(it).capabilities = vec![capability.into()])
}

#[test]
fn a_task_needs_a_host_with_its_capabilities() {
    const EFS: &str = "ecs.capability.efs";
    let world = requires(hosts(&[1]).define("api", shape(512, 512)), "api", EFS).want("api", 11);
    check(world.clone(), &["11 without room", "NoHostMatches(api, Capability)"]);
    let at_zero = world.clone().host("a", |a| a.registration.registered_at = at(0)).out_only();
    assert_eq!(at_zero.clone().then_at(86_400).without("a").plan().hosts_added, 1);
    check(
        at_zero.then_at(86_399).without("a"),
        &["11 without room", "NoHostMatches(api, Capability)", "Asleep"],
    );
    let capable = world.host("a", |a| a.registration.capabilities = Arc::new([EFS.into()].into()));
    check(capable, &["raise to 3", "8 without room"]);
    // ECS has placed a task without it.
    check(requires(hosts(&[4]), "web", EFS).want("web", 8), &["raise to 3", "8 without room"]);
}

#[test]
fn a_type_that_is_no_longer_launched_does_not_renew_the_guesses_at_a_capability() {
    let world = hosts(&[1]).define("api", shape(512, 512)).want("api", 1).out_only();
    let world = requires(world, "api", "ecs.capability.efs").then_at(86_400).joins("b");
    let world = world.larger("b", shape(2048, 0)).then_at(86_460).without("a").without("b");
    assert_eq!(world.plan().hosts_added, 0);
}

#[test]
fn an_old_types_lack_ends_when_a_new_host_has_the_capability() {
    const EFS: &str = "ecs.capability.efs";
    let world = hosts(&[1]).larger("a", shape(2048, 0)).define("api", shape(3000, 512));
    let world = requires(world, "api", EFS).want("api", 1).out_only().then_at(86_400).joins("b");
    let world = world.host("b", |b| b.registration.capabilities = Arc::new([EFS.into()].into()));
    assert_eq!(world.then_at(86_460).without("a").plan().hosts_added, 2);
}

#[test]
fn with_no_host_to_show_them_only_unusual_capabilities_make_a_launch_a_guess() {
    let at_zero = |name| requires(hosts(&[0]).then_at(60).without("a"), "web", name).want("web", 8);
    assert_eq!(at_zero("ecs.capability.task-eni").plan().hosts_added, 2);
    assert_eq!(at_zero("com.amazonaws.ecs.capability.logging-driver.gelf").plan().hosts_added, 1);
}

#[test]
fn a_task_goes_only_to_the_zones_of_its_subnets() {
    let world = |zone: &'static str| {
        let world = hosts(&[0, 0]).in_the_west(&["b"]).define("api", awsvpc(1024));
        let world = world.service("api", |api| api.subnets = vec!["subnet-1".into()]);
        world.edit(|it| it.facts.subnet_zones = [("subnet-1".into(), zone.into())].into())
    };
    check(world("west").want("api", 3).out_only(), &["raise to 4", "1 without room"]);
    check(world("").want("api", 1).out_only(), &["1 without room", "NoHostMatches(api, Subnets)"]);
}

#[test]
fn one_host_reaches_a_task_that_each_of_the_emptiest_zones_would_hold() {
    let world = hosts(&[4]).want("web", 1).out_only().group(|group| {
        (group.zones, group.max) = (["east", "north", "west"].map(Into::into).into(), 2);
    });
    let added = |zones| world.clone().member_of("web", zones).plan().hosts_added;
    assert_eq!(added("attribute:ecs.availability-zone in [north, west]"), 1);
    assert_eq!(added("attribute:ecs.availability-zone == west"), 0);
}
