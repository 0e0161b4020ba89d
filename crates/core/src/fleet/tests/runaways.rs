//! What would otherwise launch hosts, or move tasks, without end.

use super::*;

#[test]
fn one_round_that_is_undone_holds_nothing_and_a_second_in_a_row_holds_its_services() {
    // At the run after the round `b` serves, as if it had been taken back. A pause holds the next.
    let round = |world: World| {
        assert_eq!(world.plan().verdicts["b"], Verdict::Retire);
        let second = world.second;
        let undone = world.then_at(second + 60).paused().then_at(second + 660);
        undone.then_at(second + 660).group(|group| group.paused = false)
    };
    let world = hosts(&[2, 1]).set("SCALE_IN_AFTER", 0).spare_for("b", 0);
    let twice = round(round(world));
    let held = Stay::Undone { service: "web".into(), until: at(720 + 3600) };
    assert_eq!(twice.plan().verdicts["b"], Verdict::Stay(held));
}

#[test]
fn tasks_that_are_leaving_their_load_balancer_get_another_hour() {
    let leaving = |seconds| hosts(&[4, 0]).stopping("b", Some("web")).retiring("b", seconds, 1);
    const STALLED: &str = "b: TakeBack(Stalled), activate, rest-until=21600, erase retiring";
    check(leaving(4499), &["b: Retiring"]);
    check(leaving(4500).out_only(), &[STALLED]);
    let stuck = hosts(&[3, 1]).stopping("b", Some("web")).retiring("b", 900, 3);
    check(
        stuck.out_only(),
        &["b: TakeBack(NotBack(web)), activate, rest-until=3600, erase retiring"],
    );
    let daemon = hosts(&[4, 0]).define("agent", shape(1, 1)).stopping("b", Some("agent"));
    let daemon = daemon.service("agent", |agent| agent.daemon = true);
    check(daemon.retiring("b", 900, 1).out_only(), &[STALLED]);
}

#[test]
fn a_port_taken_on_every_host_launches_hosts_only_if_tasks_take_it() {
    let on_port = Shape { ports: vec![Port::Tcp(22)], ..shape(1, 1) };
    let world = || hosts(&[0, 0]).define("ssh", on_port.clone()).want("ssh", 1).out_only();
    let taken = |world: World, id| {
        world.host(id, |host| host.registration.taken_ports = [Port::Tcp(22)].into())
    };
    check(taken(taken(world(), "a"), "b"), &["1 without room", "TooLarge(ssh)"]);
    check(taken(world(), "a"), &[]);
    let by_tasks = taken(taken(world().run("a", "ssh", 1).run("b", "ssh", 1), "a"), "b");
    check(by_tasks.clone(), &["raise to 3", "1 without room"]);
    let one_starting = by_tasks.service("ssh", |ssh| (ssh.running, ssh.pending) = (1, 1));
    check(one_starting, &["raise to 3", "1 without room"]);
}

/// A full group whose only room is in the wrong zone. Its empty host is terminated at second 0.
fn just_lowered(end: impl Fn(World) -> World, next_run: i64) -> World {
    let world = hosts(&[4, 0]).in_the_west(&["b"]).group(|group| group.max = 2);
    let world = world.group(|group| {
        (group.zones, group.suspended) = (vec!["east".into()], ["AZRebalance".into()].into())
    });
    let world =
        end(world.want("web", 1).member_of("web", "attribute:ecs.availability-zone == east"));
    assert_eq!(world.plan().effects.terminate, ["b"]);
    world.then_at(next_run).terminating("b")
}

#[test]
fn a_group_that_was_just_resized_is_raised_by_the_next_scheduled_run() {
    let retired = |world: World| world.retiring("b", 60, 0);
    let sick = |world: World| world.disconnected("b").at(-900).then_at(0);
    for end in [retired, sick] {
        check(just_lowered(end, 9).out_only(), &["1 without room", "JustResized"]);
        assert_eq!(just_lowered(end, 10).plan().effects.raise_to, Some(2));
    }
}

#[test]
fn a_group_that_was_just_raised_is_raised_again_only_for_something_new() {
    // The second run finds a shortage that the first did not: a host's room has gone.
    let world = hosts(&[4, 0]).define("api", shape(1, 1)).run("b", "api", 1);
    let world = world.want("web", 7).out_only().then_at(3).booting("c").disconnected("b");
    let added = |world: World| world.plan().hosts_added;
    assert_eq!(added(world.clone()), 0);
    assert_eq!(added(world.clone().want("web", 1)), 1);
    assert_eq!(added(world.clone().complains("web", 2)), 1);
    assert_eq!(added(world.stops("b")), 1);
}

/// Else the next run, which sees the demand alone, would judge otherwise.
#[test]
fn tasks_beyond_the_desired_count_need_no_room() {
    let world = |desired| hosts(&[3, 3]).spare_for("b", 60).service("web", |w| w.desired = desired);
    check(world(4), &["b: Spare"]);
    check(world(5), &["b: Stay(Needed), erase spare-since"]);
}

#[test]
fn only_awsvpc_tasks_show_how_many_interfaces_a_host_has() {
    check(hosts(&[1, 1]).define("api", awsvpc(128)).run("a", "api", 1).run("b", "api", 1), &[]);
}

#[test]
fn a_run_leaves_the_choice_of_one_that_overlaps_it_alone() {
    check(hosts(&[3, 3]).spare_for("b", 44), &[]);
    check(hosts(&[3, 3]).spare_for("b", 45), &["b: Stay(Needed), erase spare-since"]);
}

#[test]
fn a_daemon_that_begins_to_stop_after_a_long_drain_is_no_stall() {
    let world = hosts(&[4, 0]).define("agent", shape(1, 1)).stopping("b", Some("agent"));
    let world = world.service("agent", |agent| agent.daemon = true).retiring("b", 1200, 1);
    let world = world.host("b", |b| b.tasks.as_mut().unwrap()[0].stopping_at = Some(at(-30)));
    check(world, &["b: Retiring"]);
}

#[test]
fn an_instance_that_has_not_joined_makes_up_no_minimum_size() {
    let world = hosts(&[1, 0]).overdue("c").group(|group| group.min = 2);
    assert_eq!(world.plan().verdicts["b"], Verdict::Stay(Stay::MinimumSize));
}

#[test]
fn no_host_goes_while_a_launch_is_left_to_the_next_run() {
    let world = just_lowered(|world| world.retiring("b", 60, 0), 5).joins("c");
    let world = world.member("c", |c| c.zone = "west".into()).group(|group| group.max = 3);
    let plan = world.host("c", |c| c.registration.zone = "west".into()).retiring("c", 60, 0).plan();
    assert_eq!((plan.hosts_added, plan.effects.terminate.len()), (0, 0));
}
