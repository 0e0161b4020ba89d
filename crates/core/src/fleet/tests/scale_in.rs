//! A host is found spare, retired, and terminated.

use super::*;

fn at_once(world: World) -> World {
    world.set("SCALE_IN_AFTER", 0)
}

#[test]
fn a_host_is_spare_when_its_tasks_and_the_headroom_fit_elsewhere() {
    check(hosts(&[3, 1]), &["b: Spare, spare-since=0"]);
    check(hosts(&[1, 3]), &["a: Spare, spare-since=0"]);
    check(hosts(&[3, 2]), &[]);
    check(hosts(&[2, 1]).set("HEADROOM", 1), &["b: Spare, spare-since=0"]);
    check(hosts(&[2, 1]).set("HEADROOM", 2), &[]);
    check(hosts(&[2, 1]).want("web", 2), &[]);
    check(hosts(&[0]), &["a: Spare, spare-since=0"]);
    check(hosts(&[0]).set("HEADROOM", 1), &[]);
}

#[test]
fn spare_hosts_must_fit_elsewhere_all_together() {
    check(hosts(&[2, 1, 1]), &["b c: Spare, spare-since=0"]);
    check(hosts(&[3, 1, 1]), &["b: Spare, spare-since=0"]);
    check(hosts(&[3, 1, 1]).retiring("c", 60, 2), &["c: Retiring"]);
}

#[test]
fn the_host_that_saves_most_for_each_task_moved_goes_first() {
    let world = hosts(&[1, 0]).define("tiny", shape(128, 128)).run("b", "tiny", 3);
    check(world, &["a: Spare, spare-since=0"]);
    check(hosts(&[1, 1]).larger("b", shape(2048, 2048)), &["b: Spare, spare-since=0"]);
}

#[test]
fn room_in_total_is_not_room_for_a_task() {
    let world = hosts(&[3, 3, 0]).define("large", shape(1024, 512)).run("c", "large", 1);
    let world = world.attributes("a", |a| a.keep = true).attributes("b", |b| b.keep = true);
    check(world.clone(), &["a b: Stay(Kept)"]);
    // Its zone is not the reason, as it would stay in any.
    check(world.in_the_west(&["c"]), &["a b: Stay(Kept)"]);
    let on_port_80 = Shape { ports: vec![Port::Tcp(80)], ..shape(128, 128) };
    check(
        hosts(&[0, 0]).define("proxy", on_port_80).run("a", "proxy", 1).run("b", "proxy", 1),
        &[],
    );
}

#[test]
fn daemons_go_with_their_host() {
    check(hosts(&[2, 1]).daemon(512), &["b: Spare, spare-since=0"]);
}

#[test]
fn a_disconnected_host_is_no_place_to_move_tasks_to() {
    let world = hosts(&[0, 1]).disconnected("a");
    check(world, &[r#"Disconnected("a")"#, "a: Stay(Disconnected)"]);
}

#[test]
fn a_host_is_trusted_with_as_many_awsvpc_tasks_as_one_of_its_type_has() {
    let world = |tasks: [u32; 3]| {
        let world = hosts(&[0, 0, 0]).define("api", awsvpc(128));
        world.run("a", "api", tasks[0]).run("b", "api", tasks[1]).run("c", "api", tasks[2])
    };
    check(world([2, 2, 1]), &[]);
    check(world([3, 2, 1]), &["c: Spare, spare-since=0"]);
    check(world([3, 2, 1]).host("a", |a| a.registration.instance_type = "other".into()), &[]);
    check(world([3, 2, 1]).unread("a"), &["a: Stay(NotExamined)"]);
    check(world([2, 2, 1]).set("AWSVPC_TASKS_PER_HOST", 3), &["c: Spare, spare-since=0"]);
}

#[test]
fn a_host_is_retired_once_it_has_been_spare_for_five_minutes() {
    // A run may be 5 s early.
    check(hosts(&[3, 1]).spare_for("b", 294), &["b: Spare"]);
    for seconds in [295, 300, 9000] {
        let world = hosts(&[3, 1]).spare_for("b", seconds);
        check(world, &["b: Retire, retiring=0:2, drain, erase spare-since"]);
    }
    check(at_once(hosts(&[3, 1])), &["b: Retire, retiring=0:2, drain"]);
}

#[test]
fn a_host_that_is_needed_again_starts_its_wait_afresh() {
    check(hosts(&[3, 2]).spare_for("b", 9000), &["b: Stay(Needed), erase spare-since"]);
}

#[test]
fn a_host_that_was_found_spare_stays_the_choice_over_an_emptier_one() {
    check(hosts(&[2, 1]).spare_for("a", 60), &["a: Spare"]);
    let one_too_many = hosts(&[3, 2, 1]).spare_for("b", 60).spare_for("c", 60);
    check(one_too_many, &["b: Stay(Needed), erase spare-since", "c: Spare"]);
}

#[test]
fn a_retired_host_is_terminated_only_when_it_is_seen_empty() {
    let retired = |seconds| hosts(&[4, 0]).retiring("b", seconds, 0);
    check(retired(45), &["b: Terminate, terminate"]);
    check(retired(44), &["b: Retiring"]);
    check(retired(60).stopping("b", Some("web")), &["b: Retiring, retiring=0:1"]);
    // A task that begins to stop between two reads is in neither.
    check(hosts(&[4, 0]).retiring("b", 60, 2), &["b: Retiring, retiring=0:0"]);
    check(retired(60).unread("b"), &["b: Retiring"]);
    check(retired(60).host("b", |b| b.registration.task_count = 1), &["b: Retiring"]);
}

#[test]
fn only_a_marked_host_in_service_is_terminated() {
    check(hosts(&[4, 0]).drained("b"), &["b: Stay(Leaving)"]);
    check(hosts(&[4, 0]).retiring("b", 60, 0).terminating("b"), &["b: Stay(Leaving)"]);
    let on_standby = hosts(&[4, 0]).retiring("b", 60, 0).group(|group| group.desired = 1);
    let on_standby = on_standby.member("b", |b| b.lifecycle = Lifecycle::Aside);
    check(on_standby, &["b: Stay(Leaving)"]);
}

#[test]
fn progress_renews_the_mark() {
    check(hosts(&[2, 1]).retiring("b", 600, 2), &["b: Retiring"]);
    check(hosts(&[2, 1]).retiring("b", 600, 4), &["b: Retiring, retiring=0:2"]);
    let stopping = hosts(&[4, 0]).stopping("b", Some("web"));
    check(stopping.retiring("b", 600, 2), &["b: Retiring, retiring=0:1"]);
    check(hosts(&[2, 1]).retiring("b", 600, 2).unread("b"), &["b: Retiring"]);
}

#[test]
fn a_mark_on_an_active_host_is_a_leftover_after_two_minutes() {
    check(hosts(&[4, 0]).marked("b", 119, 0), &["b: Stay(Changing)"]);
    let left = hosts(&[4, 1]).marked("b", 120, 2);
    check(left.clone(), &["b: Stay(Needed), rest-until=120, erase retiring"]);
    let crowded = left.clone().attributes("b", |it| it.crowded = true);
    check(crowded, &["b: Stay(Crowded), erase retiring"]);
    let resting = left.attributes("b", |it| it.rest_until = Some(at(900)));
    check(resting, &["b: Stay(Resting), rest-until=900, erase retiring"]);
}

#[test]
fn a_host_is_not_retired_while_a_slow_run_may_still_erase_its_leftover() {
    let spare = at_once(hosts(&[3, 1]).marked("b", 120, 2));
    check(spare, &["b: Stay(Changing), rest-until=120, spare-since=0, erase retiring"]);
}

#[test]
fn a_mode_that_does_not_scale_only_erases_a_leftover() {
    let world = hosts(&[4, 1]).marked("b", 120, 2);
    let effects = crate::fleet::take_back(&world.fleet(), at(0)).remove(0).effects;
    assert_eq!((effects.write.len(), effects.erase.len()), (0, 1));
}

#[test]
fn the_group_keeps_its_minimum_size() {
    let world = |min| hosts(&[0, 0, 0]).group(|group| group.min = min);
    check(world(3), &["a b c: Stay(MinimumSize)"]);
    check(world(2), &["a: Spare, spare-since=0", "b c: Stay(MinimumSize)"]);
    check(world(2).retiring("c", 60, 0), &["a b: Stay(MinimumSize)", "c: Terminate, terminate"]);
    check(world(2).marked("c", 60, 0), &["a b: Stay(MinimumSize)", "c: Stay(Changing)"]);
}

#[test]
fn hosts_go_only_from_a_largest_zone() {
    check(hosts(&[4, 4, 0]).in_the_west(&["b", "c"]), &["c: Spare, spare-since=0"]);
    check(hosts(&[3, 2, 1]).in_the_west(&["c"]), &["b: Spare, spare-since=0"]);
    check(hosts(&[4, 0, 4, 0]).in_the_west(&["c", "d"]), &["b d: Spare, spare-since=0"]);
    let held = hosts(&[3, 3, 0]).standalone("a").standalone("b").in_the_west(&["c"]);
    check(held, &["a b: Stay(Standalone)", "c: Stay(Zone)"]);
}

#[test]
fn a_host_waits_for_the_one_that_must_leave_a_larger_zone_first() {
    let world = || hosts(&[4, 0, 0]).in_the_west(&["c"]);
    check(world().spare_for("b", 60).spare_for("c", 600), &["b: Spare", "c: Stay(Zone)"]);
    check(world().retiring("b", 5, 0).retiring("c", 60, 0), &["b: Retiring", "c: Stay(Zone)"]);
    check(world().retiring("b", 60, 0).retiring("c", 60, 0), &["b c: Terminate, terminate"]);
}

#[test]
fn a_fifth_of_the_busy_hosts_drain_at_once_and_empty_ones_are_free() {
    const RETIRE: &str = "Retire, retiring=0:2, drain";
    const WAIT: &str = "Stay(Budget), spare-since=0";
    let six = || at_once(hosts(&[1; 6]));
    check(at_once(hosts(&[1; 5])), &[&format!("a: {RETIRE}"), &format!("b c: {WAIT}")]);
    check(six(), &[&format!("a b: {RETIRE}"), &format!("c d: {WAIT}")]);
    check(
        six().set("DISRUPTION_BUDGET", 50),
        &[&format!("a b c: {RETIRE}"), &format!("d: {WAIT}")],
    );
    check(
        six()
            .define("api", shape(512, 512))
            .stops("f")
            .service("web", |web| web.desired -= 1)
            .run("f", "api", 1)
            .drained("f"),
        &[&format!("a: {RETIRE}"), &format!("b c: {WAIT}"), "f: Stay(Leaving)"],
    );
    check(
        at_once(hosts(&[1, 1, 1, 0, 0]).daemon(64).retiring("c", 60, 2)),
        &[&format!("a: {WAIT}"), "c: Retiring", "d e: Retire, retiring=0:0, drain"],
    );
}

#[test]
fn an_unread_host_is_busy_if_it_has_more_tasks_than_there_are_daemons() {
    // The sixth busy host raises the budget to two.
    let retired = |tasks| {
        let world = at_once(hosts(&[1, 1, 1, 1, 1, tasks])).daemon(64).unread("f");
        world.plan().effects.drain.len()
    };
    assert_eq!([retired(0), retired(1), retired(2)], [1, 2, 2]);
}

#[test]
fn scale_in_is_frozen_while_the_group_is_changing_or_paused() {
    let world = |change: &dyn Fn(&mut Group)| {
        hosts(&[4, 0, 0]).spare_for("b", 600).retiring("c", 60, 0).group(change)
    };
    let suspend = |process: &str| world(&|group| group.suspended = vec![process.into()]);
    check(world(&|group| group.refreshing = true), &["b c: Stay(Frozen(Refresh))"]);
    check(world(&|group| group.desired = 4), &["b c: Stay(Frozen(Resizing))"]);
    check(world(&|group| group.desired = 2), &["b c: Stay(Frozen(Resizing))"]);
    check(suspend("Launch"), &["LaunchSuspended", "b c: Stay(Frozen(Suspended(Launch)))"]);
    for process in ["Terminate", "AlarmNotification"] {
        check(suspend(process), &[&format!("b c: Stay(Frozen(Suspended({process})))")]);
    }
    check(
        suspend("AZRebalance"),
        &["b: Retire, retiring=0:0, drain, erase spare-since", "c: Terminate, terminate"],
    );
}

#[test]
fn no_run_scales_both_ways() {
    let world = hosts(&[4, 0]).retiring("b", 60, 0).disconnected("b").want("web", 1);
    let disconnected = r#"Disconnected("b")"#;
    check(world, &["raise to 3", "1 without room", disconnected, "b: Stay(Frozen(Resizing))"]);
}

#[test]
fn room_is_not_spare_while_the_tasks_of_a_draining_host_are_unread() {
    let world = |tasks| hosts(&[4, 0, tasks]).spare_for("b", 600).drained("c").unread("c");
    check(world(1), &["b: Stay(Frozen(Unread))", "c: Stay(Leaving)"]);
    check(world(0), &["b: Retire, retiring=0:0, drain, erase spare-since", "c: Stay(Leaving)"]);
}

#[test]
fn a_task_that_waits_anyway_holds_no_host() {
    let world = hosts(&[0, 0, 0]).define("huge", shape(4096, 128)).want("huge", 1);
    check(world, &["1 without room", "TooLarge(huge)", "a b c: Spare, spare-since=0"]);
}

#[test]
fn the_zone_rule_applies_only_while_azrebalance_runs() {
    let held = hosts(&[3, 3, 0]).standalone("a").standalone("b").in_the_west(&["c"]);
    let suspended = held.group(|group| group.suspended = vec!["AZRebalance".into()]);
    check(suspended, &["a b: Stay(Standalone)", "c: Spare, spare-since=0"]);
}

#[test]
fn a_service_that_ecs_may_stop_entirely_keeps_a_running_task() {
    let fragile =
        |world: World| world.service("web", |w| (w.minimum_percent, w.maximum_percent) = (0, 100));
    let kept = |world: World| world.attributes("a", |a| a.keep = true);
    check(kept(fragile(hosts(&[0, 1]))), &["a: Stay(Kept)", "b: Stay(LastTask(web))"]);
    check(
        kept(fragile(hosts(&[0, 1, 1]))),
        &["a: Stay(Kept)", "b: Spare, spare-since=0", "c: Stay(LastTask(web))"],
    );
    let starting = fragile(hosts(&[1, 1])).service("web", |w| (w.running, w.pending) = (1, 1));
    check(starting, &["a b: Stay(LastTask(web))"]);

    // The service's counts lag: they still hold a task that has gone, or miss that one is pending.
    let gone = fragile(hosts(&[0, 1])).service("web", |w| (w.running, w.desired) = (2, 2));
    check(kept(gone), &["a: Stay(Kept)", "b: Stay(LastTask(web))"]);
    let pending =
        fragile(hosts(&[1, 1])).host("a", |a| a.tasks.as_mut().unwrap()[0].starting = true);
    check(kept(pending), &["a: Stay(Kept)", "b: Stay(LastTask(web))"]);
}

#[test]
fn nothing_is_retired_while_something_that_scale_in_needs_is_unread() {
    let world =
        hosts(&[4, 0]).spare_for("b", 600).edit(|snapshot| snapshot.unread = vec!["x".into()]);
    check(world.clone(), &["b: Stay(Frozen(CannotRead(x)))"]);
    check(
        world.want("web", 5),
        &["raise to 3", "1 without room", "b: Stay(Needed), erase spare-since"],
    );
}

#[test]
fn an_unread_host_that_had_no_work_does_not_keep_the_others_from_ending() {
    let world = |work| hosts(&[4, 0, 0]).standalone("c").unread("c").retiring("c", 60, work);
    let ended = |work| world(work).retiring("b", 60, 0).plan().effects.terminate.len();
    assert_eq!([0, 2].map(ended), [1, 0]);
}
