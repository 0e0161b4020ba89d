//! What the move gate lets through.

use super::*;

fn at_once(tasks: &[u32]) -> World {
    hosts(tasks).set("SCALE_IN_AFTER", 0).set("DISRUPTION_BUDGET", 100)
}

fn retired(world: &World) -> String {
    let plan = world.plan();
    let hosts = plan.verdicts.iter().filter(|(_, verdict)| **verdict == Verdict::Retire);
    Vec::from_iter(hosts.map(|(id, _)| id.as_str())).join(" ")
}

fn why(world: &World, host: &str) -> String {
    world.plan().verdicts[host].to_string()
}

fn spreads(service: &mut Service) {
    service.placement.spreads = true;
}

#[test]
fn no_task_of_a_short_service_moves_and_an_empty_host_still_goes() {
    let world = at_once(&[2, 1, 0]).starting("a", 0);
    check(world.clone(), &["b: Stay(Short(web)), spare-since=0", "c: Retire, retiring=0:0, drain"]);
    // Once it stays short, its hosts no longer keep others from being chosen.
    let world = world.define("api", shape(512, 512)).run("c", "api", 3).spare_for("b", 60);
    check(world.clone(), &["b: Stay(Short(web))"]);
    check(
        world.then_at(120),
        &[
            "a: Stay(Short(web))",
            "b: Stay(Short(web)), erase spare-since",
            "c: Retire, retiring=120:6, drain",
        ],
    );
}

#[test]
fn a_count_and_a_listing_must_both_say_that_a_service_is_whole() {
    let world = || at_once(&[2, 1]);
    assert_eq!(retired(&world()), "b");
    assert_eq!(retired(&world().service("web", |web| web.running = 2)), "");
    assert_eq!(retired(&world().service("web", |web| (web.running, web.desired) = (4, 4))), "");
}

#[test]
fn a_round_takes_the_budgets_share_of_a_service_that_ecs_stops_first() {
    let world = |minimum, budget: u32| {
        let world =
            at_once(&[1, 1, 1, 1, 3, 3, 4, 4, 4]).joins("j").attributes("j", |j| j.keep = true);
        let world = world.service("web", |web| web.minimum_percent = minimum);
        // Other services' hosts make the budget of hosts larger than that of its tasks.
        let others = (0..40).map(|nth| format!("x{nth:02}"));
        let world = others.fold(world.define("api", shape(2048, 128)), |world, id| {
            world.joins(&id).run(&id, "api", 1)
        });
        world.set("DISRUPTION_BUDGET", budget)
    };
    assert_eq!(retired(&world(100, 10)), "a b c d");
    assert_eq!(retired(&world(50, 10)), "a b");
    assert_eq!(retired(&world(50, 3)), "a");
    assert!(why(&world(50, 10), "c").contains("other tasks of web have just been moved"));
}

#[test]
fn a_deployment_holds_its_hosts_only_until_its_new_tasks_all_run() {
    let world = |running| {
        at_once(&[2, 1]).service("web", |web| {
            deploying(web);
            (web.versions[0].id, web.versions[0].live, web.versions[1].live) =
                ("new".into(), running, 3 - running);
        })
    };
    let started_by_new = |world: World, id| {
        world.host(id, |host| {
            host.tasks.iter_mut().flatten().for_each(|task| task.started_by = Some("new".into()))
        })
    };
    assert_eq!(why(&started_by_new(world(2), "a"), "b"), "web is deploying");
    assert_eq!(retired(&started_by_new(started_by_new(world(3), "a"), "b")), "b");
}

#[test]
fn a_service_that_spreads_keeps_two_hosts_and_two_zones() {
    assert_eq!(retired(&at_once(&[1, 1, 1])), "a b");
    assert_eq!(retired(&at_once(&[1, 1, 1]).service("web", spreads)), "a");
    assert_eq!(retired(&at_once(&[0, 2]).service("web", spreads)), "a");

    let zones =
        at_once(&[1, 1, 1]).in_the_west(&["a"]).group(|g| g.suspended = vec!["AZRebalance".into()]);
    assert_eq!(retired(&zones), "a b");
    let zones = zones.service("web", spreads);
    assert_eq!(retired(&zones), "b");
    assert!(why(&zones, "a").contains("web would run on only one host, or in only one zone"));
}

#[test]
fn the_last_room_in_a_zone_is_not_counted_on_if_ecs_may_give_it_to_another_service() {
    let world = |others| {
        let world = at_once(&[1, 1, 0]).service("web", spreads).in_the_west(&["b", "c"]);
        let world = world.define("full", shape(512, 512)).run("c", "full", 3);
        let world = world.define("api", shape(512, 512)).service("api", spreads).run("a", "api", 1);
        let world = world.run("b", "api", others).attributes("a", |a| a.keep = true);
        world.attributes("c", |c| c.keep = true)
    };
    assert_eq!(retired(&world(0)), "b");
    assert_eq!(retired(&world(1)), "");
}

#[test]
fn tasks_move_only_when_the_setting_and_the_tag_both_allow_it() {
    // Second 0 is the start of a Thursday.
    let world = |during: &str, tag: &str| {
        let tag = Some(tag.to_owned()).filter(|tag| tag != "none");
        at_once(&[3, 1, 0])
            .set("MOVE_TASKS_DURING", during)
            .service("web", |web| web.move_tag = tag)
    };
    for (during, tag, expected) in [
        ("Thu", "none", "b c"),
        ("Thu", "22:00-01:00", "b c"),
        ("Fri", "none", "c"),
        ("Fri", "Thu", "c"),
        ("", "Fri", "c"),
        ("", "never", "c"),
        ("", "at night", "c"),
        ("", "", "c"),
    ] {
        assert_eq!(retired(&world(during, tag)), expected, "{during} and {tag}");
    }
    assert_eq!(
        why(&world("Fri", "none"), "b"),
        "MOVE_TASKS_DURING lets no task move until 2026-01-02T00:00:00Z"
    );
    assert_eq!(why(&world("", "never"), "b"), "the tag ballast.move lets no task of web move");
    let bad = Finding::BadMoveTag { service: "web".into(), value: "at night".into() };
    assert_eq!(world("", "at night").plan().findings, [bad]);
    assert_eq!(world("never", "never").want("web", 9).plan().hosts_added, 1);
}

#[test]
fn a_round_is_finished_after_its_hours_but_not_after_never() {
    let world = |tag: &str| {
        hosts(&[3, 1])
            .retiring("b", 60, 2)
            .service("web", |web| web.move_tag = Some(tag.into()))
            .out_only()
    };
    check(world("Fri"), &[]);
    check(world("never"), &["b: TakeBack(MayNotMove(web)), activate, erase retiring"]);
}

/// These percentages of memory were used in the minutes before `second`, the newest first.
fn using(world: World, percentages: &[f64]) -> World {
    let minutes = (1..).map(|nth| at(world.second - 60 * nth));
    let memory = minutes.zip(percentages.iter().copied()).collect();
    world.edit(|it| it.utilization = Some(Utilization { memory, ..Utilization::default() }))
}

#[test]
fn real_use_stays_under_the_maximum_by_the_highest_of_five_points() {
    let world = |percentages| using(at_once(&[1, 1, 1, 1]), percentages);
    assert_eq!(retired(&world(&[20.0])), "a b c");
    assert_eq!(retired(&world(&[40.0])), "a b");
    assert_eq!(retired(&world(&[1.0, 1.0, 1.0, 1.0, 41.0, 99.0])), "a");
    assert_eq!(
        why(&world(&[61.0]), "a"),
        "without it the cluster's memory use would be 82%, which is over MAX_UTILIZATION"
    );
    assert_eq!(retired(&world(&[99.0]).set("MAX_UTILIZATION", 0)), "a b c");
    assert_eq!(retired(&using(at_once(&[4, 0]), &[99.0])), "b");
}

#[test]
fn a_point_is_a_share_of_the_hosts_of_its_own_minute() {
    let shrunk =
        hosts(&[1, 1, 0, 0]).then_at(600).without("c").without("d").set("SCALE_IN_AFTER", 0);
    assert_eq!(retired(&using(shrunk.clone(), &[21.0])), "");
    assert_eq!(retired(&using(shrunk, &[20.0])), "a");
    let grown = hosts(&[1, 1]).then_at(600).joins("c").attributes("c", |c| c.keep = true);
    assert_eq!(retired(&using(grown.set("SCALE_IN_AFTER", 0), &[79.0])), "a");
}

#[test]
fn utilization_is_asked_for_only_when_a_host_with_tasks_is_due() {
    let unread = |world: World| world.edit(|snapshot| snapshot.utilization = None);
    let asks = |world| unread(world).planned().lacks.utilization;
    assert!(asks(at_once(&[3, 1])));
    assert_eq!(retired(&unread(at_once(&[3, 1]))), "");
    assert!(!asks(hosts(&[3, 1])) && !asks(at_once(&[4, 0])));
    assert!(!asks(at_once(&[3, 1]).set("MAX_UTILIZATION", 0)));
}

#[test]
fn the_retire_line_names_the_tasks_that_will_move() {
    let world = at_once(&[0, 1, 0]).define("api", shape(64, 64)).run("b", "api", 2);
    let world = world.attributes("a", |a| a.keep = true);
    let lines = world.plan().decisions();
    let lines = lines.iter().filter(|line| line.decision == "retire").map(|line| line.to_json());
    let start = r#"{"level":"INFO","decision":"retire","hosts":"#;
    let reason = r#""reason":"it has not been needed for SCALE_IN_AFTER"#;
    assert_eq!(
        Vec::from_iter(lines),
        [
            format!(
                r#"{start}["b"],{reason}, so 3 tasks of api, web will move","tasks":{{"api":["t","t"],"web":["t"]}}}}"#
            ),
            format!(r#"{start}["c"],{reason}"}}"#),
        ]
    );
    assert_eq!(world.plan().tasks_moved(), 3);
    assert_eq!(world.set("SCALING_MODE", "dry-run").plan().tasks_moved(), 0);
}

#[test]
fn spare_hosts_are_stuck_once_a_service_has_been_short_for_half_an_hour() {
    let short = hosts(&[2, 1, 1]).starting("a", 0);
    let stuck = |world: World, second| world.then_at(second).plan().hosts_stuck();
    assert_eq!([stuck(short.clone(), 1799), stuck(short.clone(), 1800)], [0, 2]);
    assert_eq!(stuck(short.clone().paused(), 1800), 0);
    assert_eq!(stuck(short.service("web", |web| web.move_tag = Some("never".into())), 1800), 0);
    assert_eq!(stuck(hosts(&[4, 4]).starting("a", 0), 1800), 0);
}

#[test]
fn hours_that_will_come_hide_no_stuck_host() {
    let world = hosts(&[2, 1, 1]).starting("a", 0).set("MOVE_TASKS_DURING", "Sun");
    assert_eq!(world.then_at(1800).plan().hosts_stuck(), 2);
}

#[test]
fn a_host_that_the_tasks_cannot_use_does_not_dilute_their_real_use() {
    let world = at_once(&[1, 1, 0]).attributes("c", |c| c.keep = true);
    assert_eq!(retired(&using(world.clone(), &[30.0])), "a");
    let world = world.member_of("web", "ec2InstanceId != c");
    assert_eq!(retired(&using(world, &[30.0])), "");
}

#[test]
fn tasks_that_use_more_memory_than_they_reserve_are_not_binpacked_onto_one_host() {
    // Each reserves 512 MiB of 3,840. At 40% each uses 1,024, so four overflow a host.
    let world = |binpacks, percent| {
        let world = at_once(&[1, 3, 1, 1]).service("web", |web| web.placement.binpacks = binpacks);
        retired(&using(world.set("DISRUPTION_BUDGET", 1), &[percent]))
    };
    assert_eq!([world(false, 40.0), world(true, 40.0), world(true, 30.0)], ["a", "", "a"]);
}

#[test]
fn the_use_of_hosts_that_the_tasks_cannot_use_is_not_theirs() {
    let world = at_once(&[1, 1, 0]).member_of("web", "ec2InstanceId != c");
    let world =
        world.define("api", shape(0, 0)).run("c", "api", 2).attributes("c", |c| c.keep = true);
    let cpu = [(at(-60), 50.0)].into();
    let world = world.service("web", |web| definition(web).shape.size.cpu = 0).edit(|snapshot| {
        snapshot
            .hosts
            .iter_mut()
            .for_each(|it| it.registration.remaining.cpu = it.registration.registered.cpu);
        snapshot.utilization = Some(Utilization { cpu, ..Utilization::default() });
    });
    assert_eq!(retired(&world), "a");
}

#[test]
fn other_hosts_are_not_taken_to_use_more_than_they_reserve() {
    let world = at_once(&[1, 1, 0]).member_of("web", "ec2InstanceId != c");
    let world = world
        .define("idle", shape(128, 128))
        .run("c", "idle", 8)
        .attributes("c", |c| c.keep = true);
    let cpu = [(at(-60), 50.0)].into();
    let utilization = Some(Utilization { cpu, ..Utilization::default() });
    assert_eq!(retired(&world.edit(|snapshot| snapshot.utilization = utilization)), "");
}

#[test]
fn a_task_on_a_host_that_has_just_left_its_group_may_have_died_with_it() {
    let left = |second| {
        let world = hosts(&[2, 1, 1]).spare_for("b", 300).then_at(60);
        world.group(|group| (_, group.desired) = (group.members.remove("c"), 2)).then_at(second)
    };
    let verdicts = [359, 360].map(|second| left(second).plan().verdicts["b"].name());
    assert_eq!(verdicts, ["stay", "retire"]);
}

#[test]
fn a_move_does_not_make_a_deployment_that_was_whole_pin_its_other_hosts() {
    let world = hosts(&[1, 1, 1, 1]).set("SCALE_IN_AFTER", 0).service("web", |web| {
        web.versions.push(Version { primary: false, ..version("old", shape(1, 1)) });
    });
    let retired = world.then_at(0).retiring("a", 0, 2).spare_for("b", 0).plan();
    assert_eq!(retired.verdicts["b"], Verdict::Stay(Stay::Budget));
}

#[test]
fn a_host_stays_if_ecs_would_spread_its_tasks_over_the_headroom() {
    let world = hosts(&[3, 0, 1]).define("api", shape(1024, 128)).run("b", "api", 1);
    let world = world.spare_for("c", 300).set("HEADROOM", 1);
    assert_eq!(world.plan().verdicts["c"], Verdict::Stay(Stay::Gaps));
    let packed = world.service("web", |web| web.placement.binpacks = true);
    assert_eq!(packed.plan().verdicts["c"], Verdict::Retire);
}

#[test]
fn a_host_stays_if_ecs_would_give_its_task_the_room_that_a_missing_one_needs() {
    let world = at_once(&[1, 0, 3]).attribute("b", "colour", "blue");
    let world = world.attributes("b", |b| b.keep = true).attributes("c", |c| c.keep = true);
    let world = world.define("api", shape(2048, 2048)).want("api", 1);
    assert_eq!(
        world.member_of("api", "attribute:colour == blue").plan().verdicts["a"],
        Verdict::Stay(Stay::LastRoom("api".into()))
    );
}
