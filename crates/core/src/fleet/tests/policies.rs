//! What scaling policies are told: the spare hosts, and those that waiting tasks need.

use super::*;

/// Of each group.
fn advice(world: &World) -> Vec<Advice> {
    advice_with(world, &JobLengths::default())
}

fn advice_with(world: &World, jobs: &JobLengths) -> Vec<Advice> {
    advise(&world.fleet(), &world.memory, jobs, &world.settings(), at(world.second)).groups
}

#[track_caller]
fn check_held(world: World, expected: Hold, how: Concern) {
    let advice = advice(&world).remove(0);
    let NoMore::Held { hold, concern, hosts } = &advice.no_more else { panic!("{advice:?}") };
    assert_eq!((advice.spare_hosts, hold, *concern), (0, &expected, how));
    assert_eq!(advice.hosts_stuck(), if how == Concern::Stuck { *hosts } else { 0 });
    assert_eq!(advice.decision().level == crate::log::Level::Warn, how != Concern::Passing);
}

/// The thresholds are as low as they go.
fn alarms(tasks: &[u32]) -> World {
    let mut world = hosts(tasks).set("SCALING_MODE", "alarms").set("MAX_UTILIZATION", 0);
    // It is not the first run of its process.
    world.memory = world.memory.about(&world.settings());
    let world = world.service("web", |web| web.placement.spreads = false);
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
fn a_job_holds_every_host_unless_its_family_was_seen_to_end_soon() {
    let with_job = |began| alarms(&[1; 6]).job("a", "report", 128, began);
    for (began, concern) in
        [(0, Concern::Passing), (-3600, Concern::Lasting), (-86_400, Concern::Stuck)]
    {
        check_held(with_job(began), Hold::Job("report".into()), concern);
    }
    assert_eq!(advice(&with_job(-3600).member("a", |a| a.protected = true))[0].spare_hosts, 4);

    for (took, spare) in [(600, 4), (3600, 0)] {
        let mut jobs = JobLengths::default();
        jobs.watch(&with_job(-took).fleet(), at(-60));
        jobs.watch(&with_job(0).fleet(), at(0));
        assert_eq!(advice_with(&with_job(0), &jobs)[0].spare_hosts, spare);
    }
}

#[test]
fn a_service_that_is_short_holds_every_host() {
    let short = |percent| {
        alarms(&[1; 6]).want("web", 1).service("web", move |web| web.minimum_percent = percent)
    };
    let hold = || Hold::Short("web".into());
    check_held(short(50), hold(), Concern::Passing);
    check_spare(short(100), 4, NoMore::Slots);
    check_held(short(100).then_at(120), hold(), Concern::Passing);
    check_held(short(100).then_at(1800), hold(), Concern::Stuck);
    let mut new_process = short(100);
    new_process.memory = Memory::default();
    check_held(new_process, hold(), Concern::Stuck);
}

#[test]
fn a_service_whose_tasks_stop_first_loses_the_budgets_share_or_one_hosts() {
    let world = |tasks| alarms(tasks).service("web", |web| web.minimum_percent = 50);
    check_spare(world(&[1; 10]), 2, NoMore::Budget("web".into()));
    check_spare(world(&[3, 1, 0, 0, 0, 0]), 1, NoMore::Budget("web".into()));
}

#[test]
fn a_service_that_may_stop_all_its_tasks_keeps_one() {
    let world = |tasks| {
        let world = alarms(tasks).set("DISRUPTION_BUDGET", 100);
        world.service("web", |web| web.minimum_percent = 0)
    };
    check_held(world(&[2, 0, 0, 0, 0]), Hold::LastTask("web".into()), Concern::Stuck);
    check_spare(world(&[1, 1, 1, 0, 0]), 2, NoMore::Budget("web".into()));
}

#[test]
fn a_service_that_spreads_keeps_two_hosts_and_two_zones() {
    let world = |tasks| alarms(tasks).service("web", |web| web.placement.spreads = true);
    let spread = || NoMore::Spread("web".into());
    check_spare(world(&[1, 1]), 0, spread());
    check_spare(world(&[1, 1, 0, 0, 0]), 3, spread());
    let two_zones = world(&[1, 0, 0, 0, 0, 1]).in_the_west(&["d", "e", "f"]);
    check_spare(two_zones.clone(), 4, spread());
    check_spare(two_zones.member("b", |b| b.protected = true), 2, spread());
    // Auto Scaling takes its next host from the larger zone.
    assert_eq!(advice(&world(&[1, 0, 1]).in_the_west(&["c"]))[0].spare_hosts, 1);
}

#[test]
fn real_use_stays_under_the_limit_and_is_read_only_if_it_matters() {
    let world = |tasks| alarms(tasks).set("MAX_UTILIZATION", 80);
    let lacks = |world: World| {
        let world = world.edit(|cluster| cluster.utilization = None);
        advice(&world)[0].no_more == NoMore::UtilizationUnread
    };
    assert_eq!([lacks(world(&[1; 6])), lacks(world(&[4; 6]))], [true, false]);
    let used = Utilization { memory: [(at(-60), 50.0)].into(), ..Utilization::default() };
    let in_use = Stay::InUse { resource: Resource::Memory, percent: 100 };
    check_spare(world(&[1; 6]).edit(|it| it.utilization = Some(used)), 2, NoMore::InUse(in_use));
}

#[test]
fn a_task_of_over_half_a_host_keeps_no_more_idle_hosts_than_the_shortage_alarm_wants() {
    let world = alarms(&[0; 8]).define("large", shape(1100, 1)).run("a", "large", 1);
    let world = world.set("CONTAINER_SHORTAGE_THRESHOLD", 2).set("CONTAINER_EXCESS_THRESHOLD", 10);
    check_spare(world, 4, NoMore::Slots);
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
    check_held(immovable, Hold::Immovable("web".into()), Concern::Stuck);
    let unjudged = roomy().member_of("web", "runningTasksCount < 9");
    check_held(unjudged, Hold::Constrained("web".into()), Concern::Stuck);
    let never = roomy().service("web", |web| web.move_tag = Some("never".into()));
    check_held(never, Hold::Tag("web".into()), Concern::Lasting);
    let hour = at(7200).to_zoned(jiff::tz::TimeZone::UTC).hour();
    let later = roomy().set("MOVE_TASKS_DURING", format!("{hour:02}:00-{hour:02}:30"));
    check_held(later, Hold::Hours, Concern::Passing);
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
    check_needed(full().want("web", 1).member_of("web", "runningTasksCount < 9"), &[0]);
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
