//! Tasks that don't run, whatever the placement believes.

use super::*;

/// `TasksWithoutRoom` and the lines, at this second.
fn look(watch: &mut Watch, world: &World, second: i64) -> (u32, Vec<String>) {
    let found = watch.look(&world.fleet(), &[], &world.settings(), at(second));
    let line = |line: &crate::log::Decision| format!("{} {:?}", line.reason, line.hosts);
    (found.tasks, found.lines.iter().map(line).collect())
}

fn tasks(world: World) -> u32 {
    look(&mut Watch::default(), &world, 0).0
}

#[test]
fn a_task_that_ecs_leaves_unplaced_counts_after_two_minutes_though_there_is_room() {
    let (whole, short) = (hosts(&[1]), hosts(&[1]).want("web", 2));
    let mut watch = Watch::default();
    look(&mut watch, &whole, -600);
    // A run each minute: whether the service is short, and the tasks that are counted.
    let runs = [(0, 0), (1, 0), (1, 0), (1, 2), (0, 0), (1, 2), (0, 0), (0, 0), (0, 0), (1, 0)];
    for (minute, (is_short, counted)) in (0..).zip(runs) {
        let world = if is_short == 1 { &short } else { &whole };
        assert_eq!(look(&mut watch, world, minute * 60).0, counted, "at minute {minute}");
    }

    let at_once = look(&mut Watch::default(), &short.complains("web", 0), 0);
    let line = "web is 2 tasks short, which ECS has not placed. ECS says: no room []";
    assert_eq!(at_once, (2, vec![line.into()]));
}

#[test]
fn what_the_placement_reported_is_counted_once() {
    let world = hosts(&[4]).want("web", 2);
    let found =
        Watch::default().look(&world.fleet(), &world.plan().waiting, &world.settings(), at(0));
    let reasons = Vec::from_iter(found.lines.iter().map(|line| line.reason.as_str()));
    assert_eq!((found.tasks, reasons), (2, vec!["web is 2 tasks short: the hosts lack CPU"]));
}

#[test]
fn a_draining_hosts_tasks_count_as_far_as_ecs_may_start_others() {
    let draining = |percent| {
        hosts(&[2, 2]).drained("a").service("web", move |it| it.maximum_percent = percent)
    };
    assert_eq!([100, 125, 200].map(|percent| tasks(draining(percent))), [0, 1, 2]);
}

#[test]
fn the_version_that_serves_keeps_its_demand_in_a_deployment_and_after_it_fails() {
    let lost_a_task = |failed| {
        hosts(&[4]).service("web", move |web| {
            (web.desired, web.versions[0].desired) = (5, 5);
            deploying(web);
            definition(web).shape = shape(9000, 1);
            web.versions[0].abandoned = failed;
        })
    };
    assert_eq!([false, true].map(|failed| tasks(lost_a_task(failed))), [6, 1]);
    for failed in [false, true] {
        assert_eq!(lost_a_task(failed).plan().effects.raise_to, Some(2));
    }
}

#[test]
fn an_old_version_lacks_its_lost_task_until_the_new_ones_run() {
    let with_new_tasks = |pending| {
        hosts(&[3]).service("web", move |web| {
            (web.desired, web.versions[0].desired, web.pending) = (4, 4, pending);
            deploying(web);
            (web.versions[0].live, web.versions[0].running) = (4, 4 - pending);
        })
    };
    assert_eq!([4, 0].map(|pending| tasks(with_new_tasks(pending))), [1, 0]);
}

#[test]
fn a_daemon_is_named_with_the_hosts_that_have_no_room_for_it() {
    let world = hosts(&[4, 3, 4, 4]).drained("c").disconnected("d").define("logs", shape(64, 64));
    let world =
        world.service("logs", |it| it.daemon = true).service("web", |it| it.maximum_percent = 100);
    let line = r#"logs is 1 task short: the daemon has no room on these hosts ["a"]"#;
    assert_eq!(look(&mut Watch::default(), &world, 0), (1, vec![line.into()]));
    assert_eq!(tasks(world.member_of("logs", "attribute:gpu exists")), 0);
}

#[test]
fn a_task_that_stays_pending_counts_after_15_minutes() {
    let world = hosts(&[1]).job("a", "report", 128, 0).host("a", |host| {
        for task in host.tasks.iter_mut().flatten() {
            (task.starting, task.created_at) = (true, Some(at(0)));
        }
    });
    assert_eq!(look(&mut Watch::default(), &world, 899).0, 0);
    let line = |name| format!(r#"{name} has had 1 task PENDING for over 15 minutes ["a"]"#);
    assert_eq!(look(&mut Watch::default(), &world, 900), (2, vec![line("report"), line("web")]));
}

#[test]
fn a_count_that_lags_hides_no_task_that_waits_to_leave_a_draining_host() {
    let world = hosts(&[2, 1]).drained("b");
    assert_eq!(tasks(world.clone()), 1);
    // Another has just left a draining host, and ECS still counts it.
    assert_eq!(tasks(world.service("web", |web| web.running += 1)), 1);
}

#[test]
fn a_new_process_takes_a_shortage_that_it_sees_after_a_break_for_an_old_one() {
    let counted = |second| {
        let mut watch = Watch::default();
        look(&mut watch, &hosts(&[1]), 0);
        look(&mut watch, &hosts(&[1]).want("web", 2), second).0
    };
    assert_eq!([60, 170].map(counted), [2, 0]);
}

#[test]
fn a_task_in_the_queue_counts_though_the_counts_still_have_one_that_was_stopped() {
    let lagging = hosts(&[1]).want("web", 1).service("web", |web| web.pending = 2);
    assert_eq!(tasks(lagging.clone()), 0);
    assert_eq!(tasks(lagging.edit(|it| it.queued.push(task("q", Some("web"))))), 1);
}
