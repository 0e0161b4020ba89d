//! What scaling policies are told: the spare hosts, and those that waiting tasks need.

use super::*;

/// Of each group.
fn advice(world: &World) -> Vec<Advice> {
    advise(&world.fleet(), &world.memory, &world.settings(), at(world.second)).groups
}

/// The thresholds are as low as they go.
fn alarms(tasks: &[u32]) -> World {
    let world = hosts(tasks).set("SCALING_MODE", "alarms");
    world.set("CONTAINER_SHORTAGE_THRESHOLD", 0).set("CONTAINER_EXCESS_THRESHOLD", 0)
}

/// With a slot so small that free slots say nothing of room for tasks.
fn small_slots(tasks: &[u32]) -> World {
    alarms(tasks).set("CONTAINER_MAX_CPU", 16).set("CONTAINER_MAX_MEMORY", 16)
}

#[track_caller]
fn check_spare(world: World, hosts: u32, why: NoMore) {
    let advice = advice(&world).remove(0);
    assert_eq!((advice.spare_hosts, advice.no_more), (hosts, why));
}

#[track_caller]
fn check_needed(world: World, hosts: &[u32]) {
    assert_eq!(Vec::from_iter(advice(&world).iter().map(|it| it.hosts_needed)), hosts);
}

fn no_room_for(service: &str) -> NoMore {
    NoMore::NoRoomFor(Some(service.into()))
}

#[test]
fn the_thresholds_keep_their_free_slots() {
    // 20 slots are free, and a host is worth 4.
    for (shortage, excess, spare) in
        [("2", "10", 3), ("2", "2", 4), ("3.9", "2", 4), ("4", "2", 3), ("2", "20.1", 0)]
    {
        let world = alarms(&[2; 10]).set("CONTAINER_SHORTAGE_THRESHOLD", shortage);
        check_spare(world.set("CONTAINER_EXCESS_THRESHOLD", excess), spare, NoMore::Slots);
    }
}

#[test]
fn free_slots_that_no_task_fits_make_no_host_spare() {
    let world = small_slots(&[0; 5]).define("api", shape(768, 768));
    let full = ["a", "b", "c", "d", "e"].iter().fold(world, |world, id| world.run(id, "api", 2));
    check_spare(full.clone(), 0, no_room_for("api"));
    check_spare(full.joins("f"), 1, no_room_for("api"));
}

#[test]
fn a_service_that_needs_a_host_for_each_task_keeps_so_many() {
    let on_a_port = Shape { ports: vec![Port::Tcp(80)], ..shape(16, 16) };
    let port = alarms(&[0; 5]).define("own", on_a_port);
    let distinct = alarms(&[0; 5]).define("own", shape(16, 16));
    for world in [port, distinct.service("own", |own| own.distinct_instance = true)] {
        let world = world.run("a", "own", 1).run("b", "own", 1).run("c", "own", 1);
        check_spare(world.clone(), 2, no_room_for("own"));
        // It is never more for not knowing where the tasks are.
        assert!(advice(&world.unread("a").unread("b"))[0].spare_hosts <= 2);
    }
}

#[test]
fn the_only_host_that_suits_a_task_may_be_the_one_that_is_picked() {
    let world = alarms(&[1, 0, 0, 0]).member_of("web", "attribute:disk exists");
    let world = world.attribute("a", "disk", "ssd");
    check_spare(world.clone(), 0, no_room_for("web"));
    check_spare(world.clone().attribute("b", "disk", "ssd"), 1, no_room_for("web"));
    check_spare(world.member("a", |a| a.protected = true), 3, NoMore::MinimumSize);
}

#[test]
fn small_tasks_may_take_the_room_that_a_large_one_needs() {
    let world = small_slots(&[1, 1, 2, 2]).define("large", shape(1536, 1536));
    check_spare(world.run("a", "large", 1), 0, no_room_for("large"));
}

#[test]
fn moved_tasks_must_leave_the_shortage_alarm_off() {
    // The small tasks would break up every slot of the large shape.
    let world = alarms(&[4, 2, 2, 2, 2]).define("large", shape(1024, 1024));
    check_spare(world.joins("f").run("f", "large", 2), 0, NoMore::Slots);
}

#[test]
fn a_job_counts_as_a_task_that_needs_room() {
    check_spare(
        small_slots(&[1, 1, 1]).joins("d").job("d", "batch", 2048, 0).job("a", "x", 1, 0),
        0,
        NoMore::NoRoomFor(None),
    );
}

#[test]
fn nothing_is_spare_on_a_doubt_or_against_the_operator() {
    let roomy = || alarms(&[1; 6]);
    let frozen = |world, freeze| check_spare(world, 0, NoMore::Frozen(freeze));
    check_spare(roomy(), 4, NoMore::Slots);
    check_spare(roomy().group(|group| group.min = 5), 1, NoMore::MinimumSize);
    frozen(roomy().paused(), Freeze::by_operator(&roomy().paused().cluster.groups[0]).unwrap());
    frozen(roomy().edit(|it| it.unread.push("denied".into())), Freeze::CannotRead("denied".into()));
    frozen(roomy().terminating("a").unread("a"), Freeze::Unread);
    frozen(roomy().group(|group| group.desired -= 1), Freeze::Resizing);
    let immovable =
        roomy().service("web", |it| (it.minimum_percent, it.maximum_percent) = (100, 100));
    check_spare(immovable, 0, NoMore::Immovable("web".into()));
    check_spare(roomy().member_of("web", "task:group == x"), 0, no_room_for("web"));
    let hour = at(7200).to_zoned(jiff::tz::TimeZone::UTC).hour();
    let later = roomy().set("MOVE_TASKS_DURING", format!("{hour:02}:00-{hour:02}:30"));
    check_spare(later, 0, NoMore::Hours("MOVE_TASKS_DURING".into()));
}

#[test]
fn missing_tasks_and_those_of_a_terminating_host_have_first_call_on_the_room() {
    check_spare(alarms(&[1; 6]).want("web", 8), 2, NoMore::Slots);
    check_spare(alarms(&[4, 1, 1, 1, 1, 1]).terminating("a"), 2, NoMore::Slots);
    let too_large = alarms(&[1; 6]).define("huge", shape(9000, 1)).want("huge", 1);
    check_spare(too_large, 4, NoMore::Slots);
}

#[test]
fn a_cluster_too_large_to_list_still_has_spare_hosts() {
    let world = ["a", "b", "c", "d", "e", "f"].iter().fold(alarms(&[1; 6]), |it, id| it.unread(id));
    check_spare(world, 4, NoMore::Slots);
}

#[test]
fn each_of_several_groups_counts_on_its_own_room_only() {
    let world = alarms(&[4, 4, 0, 0, 0]).then_group("empty", &["c", "d", "e"]);
    assert_eq!(Vec::from_iter(advice(&world).iter().map(|it| it.spare_hosts)), [0, 2]);
}

#[test]
fn hosts_are_needed_only_for_tasks_that_a_new_one_would_hold() {
    let full = || alarms(&[4, 4]);
    check_needed(full(), &[0]);
    check_needed(full().want("web", 9), &[3]);
    check_needed(full().want("web", 9).booting("x"), &[2]);
    check_needed(full().want("web", 9).group(|group| group.desired += 3), &[0]);
    check_needed(full().want("web", 9).group(|group| group.max = 3), &[1]);
    check_needed(full().define("huge", shape(9000, 1)).want("huge", 1), &[0]);
    check_needed(full().want("web", 1).member_of("web", "attribute:gpu exists"), &[0]);
    check_needed(full().want("web", 1).member_of("web", "task:group == x"), &[0]);
    check_spare(full().want("web", 1), 0, NoMore::TasksWait);

    let two = full().want("web", 1).then_group("second", &["b"]);
    check_needed(two.clone(), &[1, 0]);
    check_needed(two.group(|group| group.max = 1), &[0, 1]);
}

#[test]
fn idle_hosts_show_that_more_would_not_help() {
    let in_the_west = |tasks: &[u32]| {
        let world = alarms(tasks).in_the_west(&[]).want("web", 1);
        world.member_of("web", "attribute:ecs.availability-zone == west")
    };
    check_needed(in_the_west(&[0, 0]), &[1]);
    check_needed(in_the_west(&[0, 0, 0]), &[0]);
}

#[test]
fn a_shape_that_fits_only_a_host_outside_the_group_is_not_counted() {
    let world = alarms(&[1, 0]).larger("b", shape(4096, 4096)).define("large", shape(6000, 6000));
    let world = world.run("b", "large", 1);
    let slots = |world: &World| count(&world.fleet(), &world.memory, &world.settings()).slots;
    assert_eq!(slots(&world), 0);
    assert_eq!(slots(&world.clone().group(|group| drop(group.members.remove("b")))), 3);
    // The same while it isn't known which hosts are the group's.
    assert_eq!(slots(&world.edit(|cluster| cluster.groups.clear())), 3);
}
