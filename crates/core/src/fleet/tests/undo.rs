//! When a retirement is undone.

use super::*;

/// The line of a host that is needed back.
fn back(hosts: &str) -> String {
    format!("{hosts}: TakeBack(Needed), activate, rest-until=50, erase retiring")
}

#[test]
fn a_retiring_host_is_taken_back_before_one_is_launched() {
    let world = || hosts(&[2, 1]).retiring("b", 60, 2);
    check(world().want("web", 1), &["b: Retiring"]);
    check(world().want("web", 2), &[&back("b")]);
    check(world().want("web", 6), &["raise to 3", "1 without room", &back("b")]);
    check(world().want("web", 2).out_only(), &[&back("b")]);
    check(world().want("web", 2).booting("x"), &["1 without room", "b: Retiring"]);
    // A full host has no free room, but its own tasks needn't move.
    check(hosts(&[1, 4]).retiring("b", 60, 8), &[&back("b")]);
}

#[test]
fn a_second_run_of_the_same_moment_takes_no_host_back_unless_ecs_has_since_lacked_room() {
    let world = |seconds| hosts(&[2, 1]).retiring("b", seconds, 2).want("web", 2);
    check(world(9), &["b: Retiring"]);
    check(world(10), &[&back("b")]);
    check(world(9).complains("web", -54), &["b: Retiring"]);
    check(world(9).complains("web", -53), &[&back("b")]);
}

#[test]
fn only_as_many_are_taken_back_as_are_needed_the_busiest_first() {
    let world = || hosts(&[4, 1, 2]).retiring("b", 60, 2).retiring("c", 60, 4);
    check(world(), &["b: Retiring", &back("c")]);
    check(world().want("web", 2).out_only(), &[&back("b c")]);
}

#[test]
fn a_host_whose_room_would_not_help_is_not_taken_back() {
    let world = hosts(&[3, 0]).job("b", "report", 128, 0).retiring("b", 60, 2).out_only();
    check(world.set("CONTAINER_MAX_CPU", 2048).set("HEADROOM", 1), &["raise to 3"]);
}

#[test]
fn a_host_that_never_registered_is_no_reason_to_go_on_retiring() {
    check(hosts(&[4, 1]).retiring("b", 60, 2).overdue("x"), &[r#"Unregistered("x")"#, &back("b")]);
}

#[test]
fn after_15_minutes_without_progress_the_host_is_taken_back() {
    let world = |seconds| hosts(&[3, 1]).retiring("b", seconds, 2).out_only();
    check(world(899), &[]);
    check(world(900), &["b: TakeBack(NotBack(web)), activate, rest-until=3600, erase retiring"]);
}

#[test]
fn an_empty_host_that_cannot_be_terminated_is_taken_back_after_12_minutes() {
    let paused =
        |seconds, work| hosts(&[4, 0]).retiring("b", seconds, work).group(|g| g.refreshing = true);
    check(paused(719, 0), &["b: Stay(Frozen(Refresh))"]);
    check(
        paused(720, 0).out_only(),
        &["b: TakeBack(CannotEnd), activate, rest-until=50, erase retiring"],
    );
    // The time runs from when it was first seen empty.
    check(paused(800, 2), &["b: Retiring, retiring=0:0"]);
}

#[test]
fn hosts_that_fail_to_launch_are_no_reason_to_go_on_retiring() {
    let world = || hosts(&[4, 0]).want("web", 2).retiring("b", 10, 0).out_only();
    check(world().group(|group| group.desired += 1), &["2 without room"]);
    check(
        world().fails_to_launch(1),
        &["withdraw to 2", r#"LaunchFailed("sold out")"#, &back("b")],
    );
}

#[test]
fn keeping_or_protecting_a_host_takes_it_back() {
    let world = || hosts(&[4, 0]).retiring("b", 60, 0).out_only();
    for world in
        [world().attributes("b", |b| b.keep = true), world().member("b", |b| b.protected = true)]
    {
        check(world, &["b: TakeBack(Kept), activate, erase retiring"]);
    }
}

#[test]
fn a_raised_minimum_takes_back_as_many_as_it_needs() {
    let world = |min| {
        hosts(&[4, 0, 0])
            .retiring("b", 60, 0)
            .retiring("c", 60, 0)
            .group(|g| g.min = min)
            .out_only()
    };
    check(world(1), &[]);
    check(world(2), &["b: TakeBack(MinimumSize), activate, erase retiring"]);
    check(world(3), &["b c: TakeBack(MinimumSize), activate, erase retiring"]);
    check(
        world(2).attributes("c", |c| c.keep = true),
        &["c: TakeBack(Kept), activate, erase retiring"],
    );
}

#[test]
fn only_ballasts_own_drains_of_hosts_in_service_are_undone() {
    let short = || hosts(&[4, 0]).want("web", 1).out_only();
    check(short().drained("b"), &["raise to 3", "1 without room"]);
    check(short().retiring("b", 9000, 0).terminating("b"), &["raise to 2", "1 without room"]);
}

#[test]
fn leaving_direct_mode_takes_the_marked_hosts_back() {
    let world = hosts(&[4, 0, 0, 0]).retiring("b", 60, 0).marked("c", 600, 0).drained("d");
    let plan = take_back(&world.fleet(), at(0)).remove(0);
    assert_eq!(
        Vec::from_iter(world.cluster.hosts.iter().map(|host| fate(host, &plan))),
        ["", "TakeBack(NotScaling), activate, erase retiring", "erase retiring", ""]
    );
    assert_eq!((plan.desired, plan.hosts_added, plan.dry_run), (4, 0, false));
}

#[test]
fn a_host_is_not_taken_back_for_the_room_of_its_stopped_daemons() {
    let world = |size| {
        let world = hosts(&[2]).daemon(256).joins("b").retiring("b", 60, 0).out_only();
        world.define("large", shape(size, 128)).want("large", 1)
    };
    check(world(1792), &[&back("b")]);
    check(world(1793), &["1 without room", "TooLarge(large)"]);
    // ECS may have left the daemon's room out of the remaining resources already.
    check(world(1792).host("b", |b| b.registration.remaining.cpu -= 256), &[&back("b")]);
}

#[test]
fn a_run_does_not_undo_the_retirement_of_one_that_overlaps_it() {
    let world = |seconds| hosts(&[3, 0]).job("b", "report", 128, -7200).retiring("b", seconds, 2);
    let verdicts = [44, 45].map(|seconds| world(seconds).plan().verdicts["b"].clone());
    assert_eq!(verdicts, [Verdict::Retiring, Verdict::TakeBack(Undo::LongJob)]);
}
