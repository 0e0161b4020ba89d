//! `DRAINING_TIMEOUT=auto`. Each case follows a drain from step to step.

use super::*;
use crate::model::Events;

const TWO_DAYS: i64 = 172_800;

fn auto(tasks: &[Task]) -> Step {
    let step = step_at(100).set("DRAINING_TIMEOUT", "auto").tasks(tasks);
    step.with(|step| step.seen.protection_read = true)
}

fn protected() -> Task {
    Task { protected: true, ..web() }
}

fn cannot_move(step: &mut Step) {
    step.seen.services[0].maximum_percent = 100;
}

fn no_room(step: &mut Step) {
    let no_room = Some((at(step.second), "was unable to place a task".to_owned()));
    step.seen.services[0].events = Events { no_room, ..Events::default() };
}

fn queued(step: &mut Step) {
    step.seen.queued.insert(step.seen.services[0].name.clone());
}

fn closing(step: &mut Step) {
    step.seen.group_is_closing = true;
}

fn disconnected(step: &mut Step) {
    step.seen.registrations.iter_mut().flatten().for_each(|it| it.connected = false);
}

/// The seconds of StopTask and of the release, if every step sees the same and no task stops.
fn times(mut step: Step) -> (Option<i64>, i64) {
    let mut stopped_at = None;
    loop {
        let plan = step.plan();
        if plan.effects.iter().any(|effect| matches!(effect, Effect::Stop(..))) {
            stopped_at = stopped_at.or(Some(step.second));
        }
        let End::Wait(wait) = plan.end else { return (stopped_at, step.second) };
        assert_eq!(plan.effects[0], Effect::Heartbeat);
        let second = step.second + wait.delay_seconds;
        step = step.then_at(second);
        step.seen.tasks.iter_mut().for_each(|task| task.stopping |= stopped_at.is_some());
    }
}

fn deadline(step: &Step) -> i64 {
    step.wait().chain.deadline(&step.settings()).duration_since(at(0)).as_secs()
}

#[test]
fn what_could_leave_by_itself_has_48_hours() {
    for step in [
        auto(&[job()]),
        auto(&[web()]),
        auto(&[web()]).with(no_room),
        auto(&[web()]).with(closing),
        auto(&[web()]).with(queued),
        auto(&[protected()]).with(no_room).with(closing),
        auto(&[protected()]).with(cannot_move),
        auto(&[web(), job()]).with(cannot_move),
        auto(&[stopping(web())]).with(cannot_move),
        // What can't be read.
        auto(&[Task::unknown("x")]),
        auto(&[web()]).with(cannot_move).with(|step| step.seen.protection_read = false),
    ] {
        assert_eq!(deadline(&step), TWO_DAYS, "{step:?}");
    }
    assert_eq!(times(auto(&[job()])), (Some(TWO_DAYS - 660), TWO_DAYS));
}

#[test]
fn the_hooks_own_limit_counts_if_it_is_less() {
    let hook = |seconds| auto(&[job()]).with(|step| step.seen.heartbeat_seconds = Some(seconds));
    assert_eq!(times(hook(120)), (Some(11_340), 12_000));
    assert_eq!(deadline(&hook(7200)), TWO_DAYS);
    let unread = |step: &mut Step| step.seen.heartbeat_seconds = None;
    assert_eq!(deadline(&hook(600).then_at(160).with(unread)), 60_000);
    assert_eq!(deadline(&hook(120).set("DRAINING_TIMEOUT", 20_000)), 20_000);
}

#[test]
fn a_stuck_host_has_30_minutes_from_when_that_began() {
    for step in [
        auto(&[web(), daemon()]).with(cannot_move),
        auto(&[job(), protected()]).with(disconnected),
        auto(&[web()]).with(no_room).with(closing),
        auto(&[web()]).with(queued).with(closing),
    ] {
        assert_eq!(times(step.clone().at(9000)), (Some(10_140), 10_800), "{step:?}");
        assert_eq!(times(step.clone().set("STOP_TASKS_BEFORE_TIMEOUT", 5000)), (Some(1000), 1900));
        assert_eq!(times(step.set("STOP_TASKS_BEFORE_TIMEOUT", 0)), (None, 1900));
    }
}

#[test]
fn a_break_starts_the_30_minutes_again() {
    let stuck = || auto(&[web()]).with(cannot_move);
    let again = |step: Step| deadline(&step.then_at(1300).with(|it| it.seen = stuck().seen));
    let at_stop_time = || stuck().then_at(1240);
    check(at_stop_time(), "heartbeat, stop web-1, wait 10");
    assert_eq!(again(at_stop_time()), 1900);
    for broken in [
        at_stop_time().failing(),
        at_stop_time().tasks(&[protected()]),
        at_stop_time().with(|step| step.seen.services[0].maximum_percent = 200),
        at_stop_time().with(|step| step.seen.services.clear()),
    ] {
        assert_eq!(broken.plan().effects, [Effect::Heartbeat], "{broken:?}");
        assert_eq!(again(broken), 3100);
    }
    assert_eq!(deadline(&stuck().then_at(160).polled()), 1900);
}

#[test]
fn a_task_that_leaves_by_itself_is_a_break_whichever_step_sees_it() {
    let surplus = || task("web-2", Some("web"));
    let stuck = || auto(&[web(), surplus()]).with(cannot_move);
    let reviewed =
        |step: Step| deadline(&step.then_at(300).with(|it| it.seen = stuck().tasks(&[web()]).seen));
    assert_eq!(
        deadline(&stuck().then_at(160).polled().tasks(&[web(), stopping(surplus())])),
        TWO_DAYS
    );
    assert_eq!(reviewed(stuck().then_at(160).polled().tasks(&[web()])), 2100);
    assert_eq!(reviewed(stuck()), 2100);
    assert_eq!(deadline(&stuck().with(disconnected).then_at(160).polled().tasks(&[web()])), 1900);
}

#[test]
fn a_late_step_starts_the_30_minutes_again() {
    // The next step is due at 116.
    let late = |second| {
        deadline(&auto(&[web()]).with(cannot_move).then_at(second).with(|step| step.late = true))
    };
    assert_eq!([176, 177, 5000].map(late), [1900, 1977, 6800]);
}

#[test]
fn daemons_are_stopped_at_once_and_a_spot_host_keeps_its_two_minutes() {
    check(auto(&[daemon()]), "heartbeat, stop logs-1, wait 10");
    check(auto(&[job()]).spot().at(60), "stop job, wait 10");
    check(auto(&[job()]).with(disconnected).spot().at(120), "release by force, 1 cut");
}

#[test]
fn under_loop_detection_it_is_the_longest_drain_that_the_hops_cover() {
    let step = auto(&[job()]).under_loop_detection().hops(1).at(530);
    assert_eq!(times(step.clone()), (Some(6360), 7020));
    assert_eq!(times(step.set("STOP_TASKS_BEFORE_TIMEOUT", 0)), (None, 7420));
}

#[test]
fn a_change_of_the_setting_never_passes_over_stop_task() {
    let to_a_number = auto(&[job()]).at(9000).then_at(9060).set("DRAINING_TIMEOUT", 1800);
    assert_eq!(times(to_a_number), (Some(9060), 9720));
    let to_auto = step_at(1000).tasks(&[job()]).then_at(1060).set("DRAINING_TIMEOUT", "auto");
    assert_eq!(deadline(&to_auto), TWO_DAYS);

    let was_stuck = auto(&[web()]).with(cannot_move).wait().chain.to_body();
    let settings = drain_settings(&[("DRAINING_TIMEOUT", "7000"), ("RECURSIVE_LOOP", "allow")]);
    let Ok(Request::Drain(chain, _)) = read(&was_stuck, &settings, at(160)) else { panic!() };
    assert_eq!((chain.deadline(&settings), chain.progress.stuck_since), (at(7000), None));
}

#[test]
fn a_drain_of_over_three_hours_is_reported_while_it_lasts() {
    for (second, is_long) in [(10_800, false), (10_801, true)] {
        let step = auto(&[job()]).at(second);
        assert_eq!(step.reasons().contains(&Reason::LongDrain { hours: 3 }), is_long);
        let line = long_drain_line(&step.chain, &step.settings(), at(second));
        assert_eq!(line.is_some_and(|line| line.contains(r#""LongDrains":1"#)), is_long);
    }
}

#[test]
fn a_host_that_was_found_stuck_is_listed_once_more() {
    let lists =
        |step: &Step| step.chain.needs_listing(&step.seen, &step.settings(), at(step.second));
    let next = auto(&[web()]).with(cannot_move).then_at(110);
    assert!(lists(&next));
    assert!(!lists(&next.clone().then_at(120)));
    assert_eq!(deadline(&next.tasks(&[web(), stopping(job())])), TWO_DAYS);
}

#[test]
fn only_a_listing_finds_that_the_tasks_cannot_leave() {
    let review = auto(&[web()]).with(cannot_move).with(|step| step.seen.listed = false);
    assert_eq!(deadline(&review), TWO_DAYS);
    assert_eq!(review.wait().delay_seconds, 5);
    let next = review.then_at(130);
    assert!(next.chain.needs_listing(&next.seen, &next.settings(), at(130)));
    assert_eq!(deadline(&next.with(|step| step.seen.listed = true)), 1930);
}
