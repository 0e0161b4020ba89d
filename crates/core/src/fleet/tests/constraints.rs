//! Placement constraints, in launching and in retiring.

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
    let world = |tasks| hosts(tasks).member_of("web", "task:group == database");
    check(world(&[1, 1]), &["Unjudged(web)", "a b: Stay(Constrained(web))"]);
    check(
        world(&[4]).want("web", 40).out_only(),
        &["raise to 4", "40 without room", "Unjudged(web)"],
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
