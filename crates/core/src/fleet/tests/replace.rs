//! Replacing sound hosts.

use super::*;
use crate::model::FailedTask;

/// Full hosts of version 1, in a group that now launches version 2.
fn outdated(count: usize) -> World {
    let world = hosts(&vec![4; count]).set("REPLACE_OUTDATED_HOSTS", true);
    launches(
        world.group(|it| it.members.values_mut().for_each(|it| it.template_version = "1".into())),
        "2",
    )
}

fn launches(world: World, version: &str) -> World {
    world.group(|it| it.launch_template.version = version.into())
}

fn new_host(world: World, id: &str) -> World {
    world.joins(id).member(id, |it| it.template_version = "2".into())
}

/// The first new host, `x`, has joined at second 90.
fn on_trial(count: usize) -> World {
    new_host(outdated(count).then_at(90), "x")
}

/// The same, once it has run a task for so long.
fn has_run(world: World, seconds: i64) -> World {
    let started_at = Some(at(world.second));
    let world = world
        .run("x", "web", 1)
        .host("x", |x| x.tasks.as_mut().unwrap()[0].started_at = started_at);
    let second = world.second + seconds;
    world.then_at(second)
}

fn failures(world: World, definitions: &[&str]) -> World {
    let failed = |&it: &&str| FailedTask { definition_arn: it.into(), only_pending_for: None };
    world.host("x", |x| x.failed_tasks = Some(definitions.iter().map(failed).collect()))
}

fn stage(world: &World) -> Option<Stage> {
    world.plan().findings.into_iter().find_map(|it| match it {
        Finding::Replacing(progress) => Some(progress.stage),
        _ => None,
    })
}

fn retired(world: &World) -> Vec<String> {
    let verdicts = world.plan().verdicts.into_iter();
    verdicts.filter(|(_, it)| it.name() == "retire").map(|(id, _)| id).collect()
}

#[test]
fn one_host_is_launched_first_and_one_old_host_is_drained_onto_it() {
    assert_eq!((outdated(10).plan().hosts_added, retired(&outdated(10)).len()), (1, 0));
    assert_eq!((on_trial(10).plan().hosts_added, retired(&on_trial(10)).len()), (0, 1));
}

#[test]
fn nothing_is_replaced_with_the_setting_off_in_consolidate_or_during_a_pause_or_a_refresh() {
    for world in [
        outdated(10).set("REPLACE_OUTDATED_HOSTS", false),
        outdated(10).set("SCALING_MODE", "consolidate"),
        outdated(10).paused(),
        outdated(10).group(|it| it.refreshing = true),
    ] {
        assert_eq!((world.plan().hosts_added, retired(&world).len()), (0, 0));
    }
    let shown = outdated(10).set("SCALING_MODE", "dry-run").plan();
    assert_eq!((shown.hosts_added, shown.effects.raise_to), (1, None));
}

#[test]
fn a_task_must_run_for_five_minutes_and_then_a_round_is_the_budget() {
    let after = |seconds| has_run(on_trial(10), seconds);
    assert_eq!([299, 300].map(|it| stage(&after(it))), [Some(Stage::Proving), Some(Stage::Proven)]);
    assert_eq!(after(300).plan().hosts_added, 3);
}

#[test]
fn an_emptied_host_is_kept_until_the_proof() {
    let emptied = |seconds| {
        let world = (0..4).fold(has_run(on_trial(10), seconds), |world, _| world.stops("a"));
        world.service("web", |web| web.desired -= 4).retiring("a", 0, 0).plan().verdicts["a"]
            .clone()
    };
    assert_eq!([299, 300].map(emptied), [Verdict::Stay(Stay::Proving), Verdict::Terminate]);
}

#[test]
fn after_30_minutes_the_daemons_suffice_unless_a_job_has_failed_or_a_task_that_runs_elsewhere() {
    let after = |seconds: i64, failed: &[&str]| {
        stage(&failures(on_trial(3).at(90 + seconds), failed)).unwrap()
    };
    let web = &hosts(&[1]).cluster.hosts[0].known_tasks()[0].definition_arn.clone();
    assert_eq!([after(1799, &[]), after(1800, &[])], [Stage::Proving, Stage::Proven]);
    assert_eq!(after(1800, &["web:99"]), Stage::Proven);
    let failed = Stage::Failed { why: Failure::NoTasks, until: at(1890 + 3600) };
    assert_eq!([after(1799, &["job:1"]), after(1800, &["job:1"])], [Stage::Proving, failed]);
    assert_eq!(after(600, &[web]), Stage::Failed { why: Failure::NoTasks, until: at(690 + 3600) });
    // What is not read proves nothing.
    let unread = on_trial(3).at(1890).planned();
    assert_eq!(
        (stage(&on_trial(3).at(1890)), unread.lacks.failures),
        (Some(Stage::Proving), vec!["x".into()])
    );
}

#[test]
fn three_failed_tasks_are_enough_at_once_and_then_only_a_running_task_proves_the_version() {
    let web = &hosts(&[1]).cluster.hosts[0].known_tasks()[0].definition_arn.clone();
    assert_eq!(stage(&failures(on_trial(3).at(150), &[web, web])), Some(Stage::Proving));
    let failed =
        failures(on_trial(3).at(150), &[web, web, web]).then_at(3900).without("x").then_at(4000);
    let untried = failures(new_host(failed, "x").at(5800), &[]);
    let until = |world: &World| {
        stage(world).map(|it| if let Stage::Failed { until, .. } = it { until } else { at(0) })
    };
    // It fails only once an old host has been emptied, and has given it nothing.
    let emptied = (0..4).fold(untried.clone(), |world, _| world.stops("a")).retiring("a", 0, 0);
    assert_eq!([&untried, &emptied].map(until), [150 + 3600, 5800 + 7200].map(|it| Some(at(it))));
    assert_eq!(stage(&has_run(untried.at(4100), 300)), Some(Stage::Proven));
}

#[test]
fn a_proof_by_the_daemons_ends_when_tasks_fail() {
    let web = &hosts(&[1]).cluster.hosts[0].known_tasks()[0].definition_arn.clone();
    let proven = failures(on_trial(3).at(1890), &[]).then_at(2000);
    assert_eq!(stage(&proven), Some(Stage::Proven));
    assert!(failures(proven, &[web]).plan().is_blocked());
}

#[test]
fn an_old_host_that_registers_again_is_no_replacement() {
    let world = on_trial(3).host("a", |a| a.registration.registered_at = at(60));
    assert_eq!(stage(&world), Some(Stage::Proving));
}

#[test]
fn a_host_without_its_daemons_gets_no_task_and_fails() {
    let world = new_host(
        hosts(&[3; 3]).daemon(128).set("REPLACE_OUTDATED_HOSTS", true).group(|it| it.min = 3),
        "x",
    );
    let world = launches(world, "2").retiring("a", 0, 6);
    assert_eq!(
        retired(&world.clone().host("a", |a| a.registration.status = Status::Active)),
        [""; 0]
    );
    let plan = failures(world, &["logs"]).then_at(600).plan();
    assert!(plan.is_blocked());
    let verdicts = [Verdict::TakeBack(Undo::Unproven), Verdict::RetireFor(Due::Failed)];
    assert_eq!([&plan.verdicts["a"], &plan.verdicts["x"]], verdicts.each_ref());
}

#[test]
fn a_replacement_that_is_itself_outdated_stops_the_rest_until_the_version_changes() {
    let world = outdated(10).then_at(90).joins("x");
    assert_eq!((stage(&world), world.plan().is_blocked()), (Some(Stage::Stopped), true));
    assert_eq!(stage(&launches(world.then_at(150), "3")), Some(Stage::Proving));
}

#[test]
fn a_version_that_cannot_be_read_ends_no_back_off_and_proves_nothing() {
    let read = |world: World, is_read: bool| {
        let version = TemplateVersion { number: "2".into(), ..TemplateVersion::default() };
        world.edit(|it| {
            it.facts.versions = is_read.then(|| ("hosts".into(), version)).into_iter().collect()
        })
    };
    let world = read(launches(outdated(3), "$Latest"), true).then_at(90);
    let failed = new_host(world, "x").disconnected("x").then_at(390).then_at(450).without("x");
    assert!(read(failed.clone(), false).plan().is_blocked());
    let again = read(read(failed, false).then_at(510), true).plan();
    assert_eq!((again.is_blocked(), again.hosts_added), (true, 0));
}

#[test]
fn hosts_that_stay_outdated_for_three_days_are_stuck() {
    let kept = outdated(2).set("MOVE_TASKS_DURING", "never");
    let after = |seconds| kept.clone().then_at(seconds).plan().hosts_stuck();
    assert_eq!([3 * 86_400 - 1, 3 * 86_400].map(after), [0, 2]);
}

#[test]
fn a_group_of_a_fixed_size_replaces_a_host_in_place_once_its_version_is_proven() {
    let world = hosts(&[1, 0])
        .group(|it| (it.min, it.max) = (2, 2))
        .attributes("b", |it| it.replace = true);
    assert!(world.plan().findings.contains(&Finding::NeedsOneMore(2)));
    let proven = world.host("a", |a| a.tasks.as_mut().unwrap()[0].started_at = Some(at(-300)));
    assert_eq!(retired(&proven), ["b"]);
    assert_eq!(proven.retiring("b", 60, 0).plan().effects.replace, ["b"]);
}

#[test]
fn a_task_that_was_stopped_while_it_started_has_failed_only_if_it_starts_much_sooner_elsewhere() {
    let has_failed = |(here, elsewhere): (i64, i64)| {
        let world = on_trial(1).at(1500).host("a", |a| {
            for task in a.tasks.iter_mut().flatten() {
                (task.created_at, task.started_at) = (Some(at(-elsewhere)), Some(at(0)));
            }
        });
        let definition_arn = world.cluster.hosts[0].known_tasks()[0].definition_arn.clone();
        let only_pending_for = Some(jiff::SignedDuration::from_secs(here));
        let failed = FailedTask { definition_arn, only_pending_for };
        world.host("x", |x| x.failed_tasks = Some(vec![failed])).plan().is_blocked()
    };
    assert_eq!([(309, 10), (310, 10), (600, 301)].map(has_failed), [false, true, false]);
}

#[test]
fn a_slow_start_is_judged_by_any_other_host_but_not_by_a_task_that_is_stuck_there() {
    let is_blamed = |world: World| {
        let definition_arn = world.cluster.hosts[0].known_tasks()[0].definition_arn.clone();
        let only_pending_for = Some(jiff::SignedDuration::from_secs(600));
        let failed = FailedTask { definition_arn, only_pending_for };
        world.host("x", |x| x.failed_tasks = Some(vec![failed])).plan().is_blocked()
    };
    let took = |world: World, id: &str, seconds: i64| {
        world.host(id, |host| {
            for task in host.tasks.iter_mut().flatten() {
                (task.created_at, task.started_at) = (Some(at(-seconds)), Some(at(0)));
            }
        })
    };
    let quick = took(on_trial(1).at(1500), "a", 10);
    assert!(is_blamed(quick.clone()));
    assert!(!is_blamed(took(
        quick.clone().joins("y").then_group("more", &["y"]).run("y", "web", 1),
        "y",
        600
    )));
    let pending_on_a = |since: i64| {
        quick.clone().host("a", |a| {
            let task = &mut a.tasks.as_mut().unwrap()[3];
            (task.starting, task.created_at) = (true, Some(at(1500 - since)));
        })
    };
    assert_eq!([600, 2700].map(pending_on_a).map(is_blamed), [false, true]);
    let in_another_group = quick.joins("y").then_group("more", &["y"]).run("y", "web", 1);
    let in_another_group =
        in_another_group.last_group(|it| it.launch_template.version = "1".into());
    let pending = in_another_group.starting("y", 900);
    assert!(is_blamed(pending.clone()), "it was in a queue until y joined");
    assert!(!is_blamed(pending.host("y", |y| y.registration.registered_at = at(0))));
}

#[test]
fn an_emptied_host_waits_45_minutes_for_a_proof() {
    let emptied = |seconds: i64| {
        let world = (0..4).fold(on_trial(10).at(seconds), |world, _| world.stops("a"));
        world.service("web", |web| web.desired -= 4).retiring("a", 0, 0).plan().verdicts["a"]
            .clone()
    };
    let expected = [Verdict::Stay(Stay::Proving), Verdict::TakeBack(Undo::CannotEnd)];
    assert_eq!([2699, 2700].map(emptied), expected);
}

#[test]
fn a_task_that_is_starting_in_a_daemons_room_gets_its_30_minutes() {
    let world = outdated(1).stops("a").want("web", 3).daemon(64).then_at(90);
    let after = |tasks, seconds: i64| {
        let world = new_host(world.clone(), "x").run("x", "web", tasks);
        stage(&failures(world, &["logs"]).starting("x", 90).at(90 + seconds)).unwrap()
    };
    assert!(matches!(after(3, 600), Stage::Failed { why: Failure::NoDaemons, .. }));
    assert_eq!(after(4, 1799), Stage::Proving);
}

#[test]
fn a_host_outside_the_fullest_zone_is_replaced_alone_and_its_group_launches_the_successor() {
    let world = has_run(on_trial(2), 300).then_at(400).set("DISRUPTION_BUDGET", 100);
    let kept = |world: World, id| new_host(world, id).attributes(id, |it| it.keep = true);
    let world =
        ["p", "q", "r", "s", "t"].into_iter().fold(world, kept).in_the_west(&["p", "q", "r"]);
    let world = world.group(|group| {
        group.zones.push("zenith".into());
        ["a", "b"].iter().for_each(|id| group.members.get_mut(*id).unwrap().zone = "zenith".into());
    });
    assert_eq!((world.plan().hosts_added, retired(&world).len()), (0, 1));
    let emptied = (0..4).fold(world, |world, _| world.stops("a")).retiring("a", 60, 0);
    let effects = emptied.plan().effects;
    assert_eq!((effects.terminate, effects.replace), (vec![], vec!["a".to_owned()]));
}

#[test]
fn a_host_of_a_version_that_was_given_up_is_only_outdated_once_it_has_run_a_task() {
    let has_failed = |seconds| {
        let world = has_run(launches(on_trial(2), "3").then_at(100), seconds).planned();
        world.memory.groups["hosts"].replacement.as_ref().unwrap().failed_hosts.contains("x")
    };
    assert_eq!([299, 300].map(has_failed), [true, false]);
}

#[test]
fn a_job_that_hangs_fails_the_new_host_although_it_runs_nowhere_else() {
    let world = on_trial(1).job("x", "report", 128, 400).starting("x", 400);
    let after = |seconds: i64| stage(&failures(world.clone(), &[]).at(400 + seconds)).unwrap();
    assert_eq!(after(1799), Stage::Proving);
    assert!(matches!(after(1800), Stage::Failed { why: Failure::NoTasks, .. }));
}

#[test]
fn a_long_cooldown_does_not_keep_a_host_that_has_failed() {
    let is_retired = |seconds: i64| {
        let world =
            on_trial(1).at(700).attributes("x", |it| it.rest_until = Some(at(700 + seconds)));
        let definition = world.cluster.hosts[0].known_tasks()[0].definition_arn.clone();
        retired(&failures(world, &[&definition])) == ["x"]
    };
    assert_eq!([120, 121].map(is_retired), [false, true]);
}

#[test]
fn above_its_minimum_a_managed_group_replaces_no_host_in_place() {
    let world =
        has_run(on_trial(3), 300).joins("y").member("y", |it| it.template_version = "2".into());
    let world = ["a", "b"].iter().fold(world, |world, id| (0..4).fold(world, |w, _| w.stops(id)));
    let world = world.service("web", |web| web.desired -= 8).set("DISRUPTION_BUDGET", 100);
    let world = consolidate::managed(world).strategy("web", &[]).set("SCALING_MODE", "direct");
    let retired_at = |min| retired(&world.clone().group(|it| it.min = min)).len();
    assert_eq!([5, 4, 3].map(retired_at), [1, 1, 2]);
}

#[test]
fn a_daemon_that_ecs_has_not_tried_on_the_new_host_gets_30_minutes() {
    let world =
        failures(new_host(outdated(1).stops("a").daemon(64).want("web", 3).then_at(90), "x"), &[]);
    assert_eq!(stage(&world.clone().at(1889)), Some(Stage::Proving));
    assert!(matches!(stage(&world.at(1890)), Some(Stage::Failed { why: Failure::NoDaemons, .. })));
}
