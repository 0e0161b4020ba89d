//! The launch gate, and its ledger.

use super::*;

/// Ballast can't tell whether a host would hold a task of `web`, of which 40 have no room.
fn unsure() -> World {
    hosts(&[4]).want("web", 40).member_of("web", "runningTasksCount < 9").out_only()
}

/// The group may launch a type that was not seen, and the one that was is too small for `large`.
fn too_large() -> World {
    let world = hosts(&[4]).define("large", shape(3000, 128)).want("large", 4).out_only();
    world.group(|group| group.launch_template.version = "$Latest".into())
}

fn added(world: &World) -> u32 {
    world.plan().hosts_added
}

fn hold(world: &World) -> Option<NoLaunch> {
    let why = |it| if let Finding::NoLaunch { why, .. } = it { Some(why) } else { None };
    world.plan().findings.into_iter().find_map(why)
}

/// The lengths of so many back-offs in minutes, when each launch is judged 30 minutes after it joins.
fn back_offs(mut world: World, count: usize) -> Vec<i64> {
    let mut lengths = Vec::new();
    for _ in 0..count {
        assert_eq!(added(&world), 1);
        let second = world.second + 90 + 1800;
        world = world.then_at(second - 1800).joins("b").at(second);
        let until = world.planned().memory.groups["hosts"].ledger[0].back_off.unwrap().until;
        lengths.push(until.duration_since(at(second)).as_mins());
        world = world.then_at(until.duration_since(at(0)).as_secs()).without("b");
    }
    lengths
}

#[test]
fn a_guess_is_one_host_and_the_rest_follow_once_it_is_used() {
    assert_eq!(added(&unsure()), 1);
    let booting = unsure().then_at(30).booting("b");
    assert_eq!((added(&booting), hold(&booting)), (0, Some(NoLaunch::Unjudged)));
    let joined = booting.then_at(90).joins("b");
    assert_eq!(added(&joined), 0);
    assert_eq!(added(&joined.clone().run("b", "web", 1).starting("b", 0)), 0);
    assert_eq!(added(&joined.run("b", "web", 4)), 10);
}

#[test]
fn a_guess_that_was_used_proves_nothing_beside_three_idle_hosts() {
    let used = unsure().then_at(90).joins("b").run("b", "web", 4);
    let proven = used.group(|it| it.max = 2).then_at(150).group(|it| it.max = 100);
    assert_eq!(added(&proven), 10);
    let world = proven.joins("c").joins("d").joins("e");
    assert_eq!((added(&world), hold(&world)), (0, Some(NoLaunch::Idle(3))));
}

#[test]
fn a_task_that_has_only_just_started_shows_nothing() {
    let created = |second| {
        unsure().then_at(90).joins("b").then_at(200).run("b", "web", 1).host("b", |b| {
            b.tasks.as_mut().unwrap()[0].created_at = Some(at(second));
        })
    };
    assert_eq!([151, 150].map(|second| added(&created(second))), [0, 10]);
}

#[test]
fn a_back_off_doubles_to_an_hour_or_to_six_where_the_same_host_would_come() {
    assert_eq!(back_offs(unsure(), 5), [10, 20, 40, 60, 60]);
    assert_eq!(back_offs(too_large(), 5), [10, 20, 40, 80, 160]);
    // Only a host can show that the group has not been given this provider since.
    let lacking = hosts(&[0]).want("web", 4).strategy("web", &[("other", 0, 1)]).out_only();
    assert_eq!(back_offs(lacking, 8), [10, 20, 40, 80, 160, 320, 360, 360]);
}

#[test]
fn a_back_off_outlasts_a_deployment_and_a_pause_in_the_demand_and_holds_no_other_cause() {
    let held = too_large().then_at(90).joins("b").then_at(100).without("b");
    assert_eq!(hold(&held), Some(NoLaunch::BackOff(at(690))));
    assert_eq!(hold(&held.clone().service("large", deploying)), hold(&held));
    let paused = held.clone().service("large", |it| it.desired = 0).then_at(200).want("large", 4);
    assert_eq!(hold(&paused), hold(&held));
    assert_eq!(added(&held.clone().want("web", 8)), 2);
    assert_eq!(added(&held.service("large", |it| definition(it).shape = shape(2000, 128))), 4);
}

#[test]
fn a_back_off_ends_with_a_new_template_a_task_that_runs_or_a_quiet_day() {
    let held = unsure().then_at(90).joins("b").then_at(1890).then_at(1950);
    assert!(matches!(hold(&held), Some(NoLaunch::BackOff(_))));
    assert_eq!(hold(&held.clone().group(|it| it.launch_template.version = "2".into())), None);
    let runs = held.clone().run("b", "web", 1).host("b", |b| {
        b.tasks.as_mut().unwrap()[0].created_at = Some(at(1895));
    });
    assert_eq!(hold(&runs), None);
    let ledger =
        |second| held.clone().then_at(second).planned().memory.groups["hosts"].ledger[0].back_off;
    assert!(ledger(1890 + 86_399).is_some() && ledger(1890 + 86_400).is_none());
}

#[test]
fn after_an_unused_launch_even_a_sure_fit_is_a_guess() {
    let world = hosts(&[4]).want("web", 4).complains("web", 0).out_only();
    let unused = world.then_at(90).joins("b").then_at(1890).then_at(2490).without("b");
    assert_eq!(added(&unused.want("web", 40)), 1);
}

#[test]
fn a_launch_whose_demand_went_away_is_unused_only_if_its_hosts_are_too_small() {
    let again = |world: World, name| {
        let gone = world.then_at(90).joins("b").service(name, |it| it.desired = it.running);
        hold(&gone.then_at(100).without("b").want(name, 4))
    };
    assert_eq!(again(unsure(), "web"), None);
    assert_eq!(again(too_large(), "large"), Some(NoLaunch::BackOff(at(690))));
}

#[test]
fn hosts_that_other_work_filled_were_not_unused() {
    let world = hosts(&[4]).define("api", shape(512, 512)).want("api", 8).out_only().then_at(120);
    let filled = ["b", "c"].iter().fold(world, |world, id| world.joins(id).run(id, "web", 4));
    assert_eq!(added(&filled), 2);
}

#[test]
fn three_idle_hosts_stop_every_guess_with_no_record() {
    let idle =
        |count: usize| ["b", "c", "d"][..count].iter().fold(too_large(), |w, id| w.joins(id));
    assert_eq!((added(&idle(2)), hold(&idle(3))), (1, Some(NoLaunch::Idle(3))));
    for for_a_reason in [
        idle(3).group(|group| group.min = 2),
        idle(3).set("HEADROOM", 1),
        idle(3).attributes("b", |b| b.keep = true),
        idle(3).job("b", "report", 1, 9000),
    ] {
        assert_eq!(added(&for_a_reason), 1);
    }
    // Or the run after a termination would launch another.
    assert_eq!(added(&idle(3).retiring("b", 60, 0).terminating("b")), 0);
}

#[test]
fn a_host_that_an_operator_has_drained_keeps_its_zone_even_without_the_idle_ones() {
    let world = ["b", "c", "d", "k", "x"].iter().fold(too_large(), |world, id| world.joins(id));
    let world = world.attributes("k", |k| k.keep = true);
    assert_eq!(hold(&world.in_the_west(&["c", "d", "x"]).drained("x")), Some(NoLaunch::Idle(3)));
}

#[test]
fn a_task_that_fits_only_some_types_never_has_over_three_hosts_tried_at_once() {
    let mixed = hosts(&[4, 4]).larger("a", shape(2048, 0)).define("large", shape(3000, 128));
    let mixed = mixed.want("large", 20).out_only();
    assert_eq!(added(&mixed), 2);
    let joined = mixed.then_at(120).joins("c").joins("d").larger("c", shape(2048, 0));
    assert_eq!(added(&joined), 0);
    assert_eq!(added(&joined.run("c", "large", 1)), 2);
}

#[test]
fn a_guess_gets_enough_hosts_to_reach_its_zone() {
    let world = hosts(&[4, 4, 4, 4]).want("web", 9).out_only();
    let world = world.group(|group| group.zones = ["east", "west"].map(Into::into).into());
    let in_the_east = "attribute:ecs.availability-zone == east and runningTasksCount < 9";
    assert_eq!(added(&world.member_of("web", in_the_east)), 6);
}

#[test]
fn a_host_is_not_spare_until_its_launch_is_judged() {
    let world = hosts(&[1]).want("web", 1).complains("web", 0).then_at(110);
    let joined = world.then_at(200).joins("b");
    let unjudged = Verdict::Stay(Stay::Unjudged("the tasks of web".into()));
    assert_eq!(joined.clone().then_at(1999).plan().verdicts["b"], unjudged);
    assert_eq!(joined.then_at(2000).plan().verdicts["b"], Verdict::Spare);
}

#[test]
fn hosts_whose_tasks_were_not_read_are_no_reason_to_launch() {
    let world = hosts(&[0]).daemon(1).define("api", awsvpc(128)).run("a", "api", 1).unread("a");
    assert_eq!(added(&world.set("AWSVPC_TASKS_PER_HOST", 2).set("HEADROOM", 1)), 0);
}

#[test]
fn a_launch_for_the_headroom_is_unused_if_what_comes_with_a_host_takes_it() {
    let filled_by = |size| {
        let world = hosts(&[]).set("CONTAINER_MAX_CPU", 1200).set("CONTAINER_MAX_MEMORY", 1200);
        let world = world.joins("a").job("a", "early", size, 5).set("HEADROOM", 1).out_only();
        let joined = world.then_at(200).then_at(290).joins("b").job("b", "early", size, 295);
        joined.edit(|snapshot| snapshot.find_boot_tasks(&[], at(300)))
    };
    assert_eq!(hold(&filled_by(1600)), Some(NoLaunch::BackOff(at(890))));
    let with_a_job_slot = filled_by(1600).job("a", "small", 64, 280);
    assert_eq!(hold(&with_a_job_slot), Some(NoLaunch::BackOff(at(890))));
    // That is the job that the slot was for.
    assert_eq!(added(&filled_by(1200)), 1);
}

#[test]
fn one_job_that_takes_a_new_host_at_once_brings_no_back_off() {
    let joined = hosts(&[4]).want("web", 1).then_at(90).joins("b").job("b", "report", 1800, 95);
    assert_eq!(added(&joined.edit(|snapshot| snapshot.find_boot_tasks(&[], at(100)))), 1);
}

#[test]
fn a_launch_whose_hosts_are_all_sick_is_unused() {
    let joined = hosts(&[4; 20]).want("web", 1).then_at(90).joins("u");
    let impaired = joined.clone().host("u", |u| u.registration.impaired = true);
    assert_eq!(hold(&impaired), Some(NoLaunch::BackOff(at(690))));
    let away = |second| hold(&joined.clone().disconnected("u").then_at(second));
    assert_eq!([389, 390].map(away), [None, Some(NoLaunch::BackOff(at(990)))]);
}

#[test]
fn idle_hosts_that_keep_the_zones_even_stop_no_guess() {
    let world = hosts(&[4, 4, 4, 4, 0, 0, 0]).in_the_west(&["e", "f", "g"]).out_only();
    let world = world.define("large", shape(3000, 128)).want("large", 1);
    assert_eq!(added(&world.group(|it| it.launch_template.version = "$Latest".into())), 1);
}

#[test]
fn a_guess_that_waits_keeps_only_its_own_hosts_requested() {
    let asked = too_large().want("web", 40);
    assert_eq!(added(&asked), 10 + 1);
    let served = asked.then_at(200).fails_to_launch(11).service("web", |web| web.desired = 4);
    assert_eq!(served.plan().effects.withdraw_to, Some(1 + 1));
}

#[test]
fn a_request_that_fails_stays_when_its_tasks_turn_into_a_guess() {
    let refused = hosts(&[1]).want("web", 7).complains("web", 0).out_only().then_at(120);
    let effects = refused.fails_to_launch(1).plan().effects;
    assert_eq!((effects.raise_to, effects.withdraw_to), (None, None));
}

#[test]
fn a_job_that_looks_like_an_agent_makes_the_headroom_a_guess_and_does_not_end_it() {
    let world = hosts(&[]).joins("a").job("a", "early", 1000, 5).at(600).set("HEADROOM", 3);
    check(world.set("CONTAINER_MAX_CPU", 1500).out_only(), &["raise to 2"]);
}

#[test]
fn one_sick_host_does_not_judge_a_launch_whose_others_are_booting() {
    let joined = hosts(&[4; 20]).want("web", 5).then_at(90).joins("u").booting("v");
    assert_eq!(hold(&joined.host("u", |u| u.registration.impaired = true)), None);
}

#[test]
fn the_hosts_that_reach_a_zone_are_not_multiplied_by_those_that_reach_a_type() {
    let world = hosts(&[4; 8]).in_the_west(&["e", "f", "g", "h"]).larger("a", shape(2048, 0));
    let world = world.define("large", shape(3000, 128)).want("large", 1).out_only();
    assert_eq!(added(&world.member_of("large", "attribute:ecs.availability-zone == east")), 2);
}

#[test]
fn where_boot_time_tasks_could_not_be_read_only_a_large_task_is_a_guess() {
    let launched = |shape: Shape| {
        let world = hosts(&[4]).unread("a").edit(|it| it.unread = vec!["the tasks".into()]);
        added(&world.define("new", shape).want("new", 5).out_only())
    };
    let fixed_port = Shape { ports: vec![Port::Tcp(443)], ..shape(128, 128) };
    assert_eq!([shape(1024, 128), shape(1025, 128), fixed_port].map(launched), [3, 1, 5]);
}

#[test]
fn a_count_that_no_listing_confirms_gets_one_host_until_ecs_or_the_next_run_does() {
    let world = hosts(&[4]).unread("a").edit(|it| it.tasks_are_hidden = true).want("web", 20);
    let confirmed = [world.clone().complains("web", 0), world.clone().then_at(60)];
    assert_eq!((added(&world), confirmed.each_ref().map(added)), (1, [5, 5]));
}

#[test]
fn tasks_that_the_hosts_count_and_the_listing_lacks_may_be_the_missing_ones() {
    let lagging = |missing| {
        let unlist =
            |it: &mut Snapshot| it.hosts[1..].iter_mut().for_each(|it| it.tasks = Some(vec![]));
        hosts(&[4, 4, 4]).want("web", missing).edit(unlist).out_only()
    };
    assert_eq!([lagging(8), lagging(8).then_at(60), lagging(9)].each_ref().map(added), [1, 2, 3]);
}

#[test]
fn idle_hosts_that_cannot_go_hold_back_no_first_guess_for_a_larger_type() {
    let mixed = hosts(&[4, 0, 0, 0]).larger("a", shape(2048, 0)).define("large", shape(3000, 128));
    let mixed = mixed.want("large", 1).out_only();
    assert_eq!(hold(&mixed), Some(NoLaunch::Idle(3)));
    assert_eq!(added(&mixed.clone().group(|it| it.suspended.push("Terminate".into()))), 2);
    let paused = mixed.paused();
    assert_eq!(added(&paused), 2);
    let second_try = paused.then_at(90).joins("e").joins("f").then_at(690);
    assert_eq!(added(&second_try), 1);
    let later = ["x", "y"].iter().fold(second_try.clone(), |world, id| world.joins(id));
    assert_eq!(added(&later), 0, "new hosts may be of a launch that the record lacks");
    assert_eq!(added(&later.at(690 + 1800)), 1, "the record has no launch that they may be of");
    let third_try = second_try.then_at(780).joins("g").then_at(9000);
    assert_eq!(hold(&third_try), Some(NoLaunch::Idle(3)));
    assert_eq!(hold(&third_try.then_at(100_000)), Some(NoLaunch::Idle(3)));
}
