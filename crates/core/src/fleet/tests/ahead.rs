//! Room for what recurs. Times are minutes.

use super::*;

const HOUR: i64 = 60;
const DAY: i64 = 24 * HOUR;

fn wanting(world: World, minute: i64, tasks: u32) -> World {
    let world = world.at(minute * 60).service("web", |web| web.desired = tasks);
    let mut world = world.then_at(minute * 60);
    // No host came of it.
    world.memory.groups.values_mut().for_each(|group| group.ledger.clear());
    world
}

/// One full host, after its 4 tasks became so many for 20 minutes at each of these times.
fn after_rises(rises: impl IntoIterator<Item = (i64, u32)>) -> World {
    rises.into_iter().fold(wanting(hosts(&[4]), 0, 4), |world, (minute, tasks)| {
        wanting(wanting(world, minute, tasks), minute + 20, 4)
    })
}

fn after(minutes: impl IntoIterator<Item = i64>) -> World {
    after_rises(minutes.into_iter().map(|minute| (minute, 20)))
}

fn launched(world: &World, minute: i64) -> u32 {
    world.clone().at(minute * 60).plan().hosts_added
}

fn nine(day: i64) -> i64 {
    day * DAY + 9 * HOUR
}

/// The days on which it launches before that hour, when the rises come at these times.
fn days_ready(rises: &[i64], hour: i64, days: std::ops::Range<i64>) -> Vec<i64> {
    let is_ready = |day: &i64| {
        let before = day * DAY + hour * HOUR - 3;
        launched(&after(rises.iter().copied().filter(|&at| at < before)), before) > 0
    };
    days.filter(is_ready).collect()
}

#[test]
fn it_launches_one_boot_before_a_rise_that_has_come_twice() {
    for period in [HOUR, DAY, 7 * DAY] {
        let (world, due) = (after([30, 30 + period]), 30 + 2 * period);
        let hosts = [-6, -5, 0, 15, 16].map(|minutes| launched(&world, due + minutes));
        assert_eq!(hosts, [0, 5, 5, 5, 0], "every {period} minutes");
        assert_eq!(launched(&after([30 + period]), due - 3), 0);
        assert_eq!(launched(&world.set("LAUNCH_AHEAD", false), due - 3), 0);
    }
}

#[test]
fn slow_hosts_are_launched_earlier() {
    let world = after([nine(0), nine(1)]).at(nine(1) * 60 + 3600).booting("b");
    let second = world.second;
    let world = world.then_at(second + 480).joins("b").then_at(second + 540).without("b");
    assert_eq!([-12, -11, 9, 10].map(|minutes| launched(&world, nine(2) + minutes)), [0, 5, 5, 0]);
}

#[test]
fn it_expects_the_lesser_rise_and_only_what_has_yet_to_come() {
    let world = after_rises([(nine(0), 40), (nine(1) + 2, 12)]);
    assert_eq!(launched(&world, nine(2) - 5), 2);
    assert_eq!(launched(&world.clone().want("web", 4), nine(2) - 5), 2);
    let come_and_gone = wanting(wanting(world, nine(2), 12), nine(2) + 3, 4);
    assert_eq!(launched(&come_and_gone, nine(2) + 4), 0);
}

#[test]
fn hosts_for_a_rise_of_several_minutes_come_in_step_with_it() {
    let ramp = |day| (0..=10).map(move |nth| (nine(day) + nth, 8 + 4 * nth as u32));
    let days = (0..2).flat_map(|day| ramp(day).chain([(nine(day) + 30, 4)]));
    let world = days.fold(after([]), |world, (at, tasks)| wanting(world, at, tasks));
    assert_eq!([-4, 0, 5].map(|minutes| launched(&world, nine(2) + minutes)), [2, 6, 12]);
}

#[test]
fn a_part_of_a_rise_that_has_yet_to_come_counts_by_its_size() {
    let world = hosts(&[4]).define("api", awsvpc(16)).want("api", 1);
    let day = |world: World, day| {
        let risen = wanting(world.service("api", |api| api.desired = 2), nine(day), 20);
        wanting(risen.service("api", |api| api.desired = 1), nine(day) + 20, 4)
    };
    let all_but_one = wanting(day(day(wanting(world, 0, 4), 0), 1), nine(2), 20);
    assert_eq!(all_but_one.explanation("direct").expected[0].tasks, 1);
}

#[test]
fn a_slow_or_small_rise_is_not_expected() {
    assert_eq!(launched(&after_rises([(nine(0), 7), (nine(1), 7)]), nine(2) - 3), 0);
    let slow = (0..2).flat_map(|day| (0..=12).map(move |nth| (nine(day) + 5 * nth, 4 + nth % 12)));
    let world = slow.fold(hosts(&[4]), |world, (at, tasks)| wanting(world, at, tasks as u32));
    assert!((-5..60).all(|minutes| launched(&world, nine(2) + minutes) == 0));
}

#[test]
fn from_the_second_week_it_knows_the_weekend() {
    let weekdays = Vec::from_iter((0..21).filter(|day| day % 7 < 5).map(nine));
    let ready = days_ready(&weekdays, 9, 0..21);
    assert_eq!(ready, [2, 3, 4, 5, 7, 8, 9, 10, 11, 14, 15, 16, 17, 18]);
}

#[test]
fn a_rise_that_has_stopped_is_forgotten_after_two_misses() {
    assert_eq!(days_ready(&Vec::from_iter((0..15).map(nine)), 9, 15..30), [15, 16]);
    assert_eq!(days_ready(&Vec::from_iter((0..4).map(nine)), 9, 4..14), [4, 7]);
    let mornings = after((0..2).flat_map(|day| (0..5).map(move |nth| nine(day) + 35 * nth)));
    let ready = (0..5).filter(|nth| launched(&mornings, nine(2) + 35 * nth - 3) > 0);
    assert_eq!(Vec::from_iter(ready), [0, 1]);
    let hourly = after((0..72).map(|hour| hour * HOUR + 30));
    let ready = (72..130).filter(|hour| launched(&hourly, hour * HOUR + 27) > 0);
    assert_eq!(Vec::from_iter(ready), [72, 73]);
}

#[test]
fn it_is_right_again_two_days_after_the_clocks_change() {
    let rises = Vec::from_iter((0..28).map(|day| nine(day) - if day < 15 { 0 } else { HOUR }));
    assert_eq!(days_ready(&rises, 9, 15..28), [15, 16]);
    assert_eq!(days_ready(&rises, 8, 15..28), Vec::from_iter(17..28));
}

#[test]
fn the_log_and_status_say_what_is_expected() {
    let world = after([nine(0), nine(1)]);
    let expected = Expected { at: at(nine(2) * 60), tasks: 16, period: Period::Day };
    assert_eq!(world.explanation("direct").expected, [expected]);
    let lines = world.at((nine(2) - 3) * 60).plan().decisions();
    assert!(lines[0].reason.starts_with("Ballast keeps room for 16 more tasks at "));
    assert_eq!(lines[1].reason, "from 1 to 6 hosts, for the tasks that are expected");
}

#[test]
fn hourly_rises_neither_fill_the_record_nor_crowd_out_a_daily_one() {
    let hourly = (0..14 * 24).map(|hour| (hour * HOUR + 30, 20));
    let mut rises = Vec::from_iter(hourly.chain((0..14).map(|day| (nine(day), 12))));
    rises.sort_unstable();
    let world = after_rises(rises);
    assert!(world.memory.to_body().len() < 25_000, "{}", world.memory.to_body().len());
    let daily = world.memory.patterns["hosts"].rises.0.iter().filter(|it| it.to.tasks == 12);
    assert_eq!(daily.count(), 14);
}

/// Four tasks on one host and an empty one, after deployments at these times.
fn is_kept_after_deployments(minutes: &[i64], minute: i64) -> bool {
    let deployed = |world: World, &minute: &i64| {
        let began = Some(at(minute * 60 - 30));
        let world = world.service("web", |web| web.versions[0].created_at = began);
        world.at(minute * 60).then_at(minute * 60 + 60).then_at(0)
    };
    let world = minutes.iter().fold(hosts(&[4, 0]).then_at(0), deployed);
    world.at(minute * 60).plan().verdicts["b"] == Verdict::Stay(Stay::NeededAgain)
}

#[test]
fn room_is_kept_for_deployments_from_the_third_until_an_hour_after_the_last() {
    assert!(!is_kept_after_deployments(&[10, 40], 45));
    assert!(is_kept_after_deployments(&[10, 40, 70], 129));
    assert!(!is_kept_after_deployments(&[10, 40, 70], 130));
    assert!(!is_kept_after_deployments(&[10, 100, 190], 195));
}

/// Two hosts with room for the headroom and no more, after a job of three slots ran on the second.
fn after_a_job(world: World) -> World {
    world.job("b", "report", 1536, 0).then_at(60).stops("b").run("b", "web", 3)
}

#[test]
fn the_largest_job_keeps_a_slot_for_25_hours() {
    let world = after_a_job(hosts(&[4, 0]).set("HEADROOM", 1));
    assert_eq!([25 * HOUR - 1, 25 * HOUR].map(|minute| launched(&world, minute)), [1, 0]);
    assert_eq!(launched(&world.set("HEADROOM", 0), HOUR), 0);
}

#[test]
fn a_task_that_turns_out_to_come_with_each_host_keeps_none() {
    let is_suspected = |world: &World| world.planned().memory.recent_jobs[0].is_suspected;
    let one = hosts(&[]).joins("a").job("a", "agent", 1600, 5).at(200);
    let two = one.clone().then_at(290).joins("b").job("b", "agent", 1600, 295).at(420);
    let two = two.edit(|it| it.find_boot_tasks(&[], at(420)));
    assert_eq!((is_suspected(&one), is_suspected(&two)), (false, true));
}

#[test]
fn a_job_that_ecs_would_queue_keeps_its_slot_only_for_15_minutes() {
    let world = consolidate::managed(hosts(&[1, 0])).set("HEADROOM", 1).job("b", "report", 1536, 0);
    let is_spare = |world: &World, second| {
        let later = world.clone().then_at(second).stops("b").run("a", "web", 1);
        later.plan().verdicts["b"] == Verdict::Spare
    };
    let queued = world.clone().host("b", |host| {
        host.tasks.as_mut().unwrap()[0].capacity_provider = Some("hosts".into());
    });
    assert!(!is_spare(&world, 900));
    assert_eq!([899, 900].map(|second| is_spare(&queued, second)), [false, true]);
}

#[test]
fn many_families_of_small_jobs_push_out_no_large_one() {
    let small = |world: World, nth: i64| {
        world.job("b", &format!("ping-{nth}"), 16, 60 + nth).at(60 + nth).then_at(0).stops("b")
    };
    let world = (0..60).fold(after_a_job(hosts(&[4, 0]).set("HEADROOM", 1)), small);
    assert_eq!((world.memory.recent_jobs.len(), launched(&world, HOUR)), (50, 1));
}

#[test]
fn a_slot_that_is_a_whole_host_is_kept_beside_its_job_only_once_that_runs_long() {
    let running = hosts(&[3, 0]).set("HEADROOM", 1).job("b", "report", 1536, 0);
    assert_eq!((launched(&running, 1), launched(&running, 16)), (0, 1));
    let smaller_first =
        hosts(&[3, 0]).set("HEADROOM", 1).job("b", "mail", 1024, -60).then_at(0).stops("b");
    assert_eq!(launched(&smaller_first.job("b", "report", 1536, 0), 1), 1);
}

#[test]
fn a_batch_of_jobs_that_was_refused_in_part_is_expected_whole() {
    let batch = |world: World, minute: i64, jobs: u32| {
        let world = (0..jobs)
            .fold(world, |it, nth| it.job("b", "batch", 512, minute * 60 - i64::from(nth)));
        (0..jobs)
            .fold(world.at(minute * 60).then_at(0), |it, _| it.stops("b"))
            .at(minute * 60 + 600)
            .then_at(0)
    };
    let twice = batch(batch(hosts(&[4, 0]), HOUR, 4), 2 * HOUR, 1);
    let expected = |world: &World, minute: i64| {
        world.clone().at(minute * 60).explanation("direct").expected[0].tasks
    };
    assert_eq!(expected(&twice, 150), 4);
    let other_job =
        |world: World, minute: i64| world.job("b", "ping", 16, minute * 60).at(minute * 60);
    assert_eq!(expected(&other_job(twice.clone(), 176).then_at(0), 177), 4);
    let once = other_job(batch(hosts(&[4, 0]), HOUR, 4), 2 * HOUR).then_at(0).stops("b");
    assert_eq!(expected(&once, 150), 1);
    assert_eq!(expected(&batch(twice, 3 * HOUR, 2), 210), 2);
}

#[test]
fn a_record_from_the_future_is_forgotten() {
    let world = after_a_job(after([nine(5)]).joins("b").set("HEADROOM", 1)).at(-DAY * 60);
    let memory = world.planned().memory;
    let pattern = &memory.patterns["hosts"];
    assert_eq!((pattern.rises.0.len(), memory.recent_jobs.len(), pattern.recent.len()), (0, 0, 1));
}

#[test]
fn a_rise_of_large_and_small_tasks_gets_the_room_that_they_fill() {
    let launched = |small: u32| {
        let wanting = |world: World, minute: i64, more: u32| {
            let world = world
                .service("large", |it| it.desired = more)
                .service("small", |it| it.desired = more);
            wanting(world, minute, 4)
        };
        let world =
            hosts(&[4]).define("large", shape(1800, 128)).define("small", shape(small, 128));
        let world = [30, 90].into_iter().fold(wanting(world, 0, 0), |world, minute| {
            wanting(wanting(world, minute, 4), minute + 20, 0)
        });
        launched(&world, 147)
    };
    // Eight slots of the average, 1,050 CPU units, would take eight hosts.
    assert_eq!([300, 1800].map(launched), [5, 8]);
}

#[test]
fn small_tasks_that_end_during_a_rise_do_not_make_its_slots_larger_than_any_task() {
    let wanting = |world: World, minute: i64, (large, small): (u32, u32)| {
        let world = world.service("large", |it| it.desired = large);
        wanting(world.service("small", |it| it.desired = small), minute, 4)
    };
    let world = hosts(&[4]).define("large", shape(1000, 128)).define("small", shape(1, 1));
    let world = [30, 90].into_iter().fold(wanting(world, 0, (0, 8)), |world, minute| {
        wanting(wanting(world, minute, (12, 0)), minute + 20, (0, 8))
    });
    // Four more tasks, of 3,000 CPU units on average, would fit no host.
    assert_eq!(launched(&world.service("small", |it| it.desired = 0), 147), 6);
}

#[test]
fn a_rise_of_only_large_tasks_gets_a_slot_for_each() {
    let world =
        hosts(&[]).joins("a").service("web", |web| definition(web).shape = shape(1100, 128));
    let world = world.define("large", shape(1200, 128));
    let wanting = |world: World, minute, tasks| {
        wanting(world.service("large", |it| it.desired = tasks), minute, tasks + 1)
    };
    let world = [30, 90].into_iter().fold(wanting(world, 0, 0), |world, minute| {
        wanting(wanting(world, minute, 4), minute + 20, 0)
    });
    assert_eq!(launched(&world, 147), 8);
}

#[test]
fn nothing_is_launched_ahead_for_tasks_that_only_some_of_the_types_hold() {
    let launched_ahead = |cpu| {
        let world = hosts(&[1, 0]).larger("b", shape(2048, 0)).define("big", shape(cpu, 128));
        let to = |world: World, minute: i64, tasks| {
            let mut world =
                world.at(minute * 60).service("big", |it| it.desired = tasks).then_at(minute * 60);
            world.memory.groups.values_mut().for_each(|group| group.ledger.clear());
            world
        };
        let world = [30, 90]
            .into_iter()
            .fold(to(world, 0, 0), |world, minute| to(to(world, minute, 8), minute + 20, 0));
        launched(&world, 147) > 0
    };
    assert_eq!([2000, 3000].map(launched_ahead), [true, false]);
}
