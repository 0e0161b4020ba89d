//! The guard between a plan and its effects.

use super::*;

/// A run that terminates `b`, retires `c` and takes `d` back.
fn busy_run() -> World {
    let world = hosts(&[4, 0, 0, 0]).retiring("b", 60, 0).spare_for("c", 600);
    world.retiring("d", 60, 0).attributes("d", |d| d.keep = true)
}

#[test]
fn only_more_than_a_note_needs_the_group_to_be_read_again() {
    for (world, is_empty, change_capacity) in [
        (hosts(&[4]), true, false),
        (hosts(&[4, 0]), false, false),
        (hosts(&[4]).want("web", 1), false, true),
        (hosts(&[4, 0]).spare_for("b", 600), false, true),
        (hosts(&[4, 0]).retiring("b", 60, 0), false, true),
        (hosts(&[4, 1]).retiring("b", 60, 2), false, true),
    ] {
        let effects = world.plan().effects;
        let actual = (effects.is_empty(), effects.change_capacity());
        assert_eq!(actual, (is_empty, change_capacity), "{effects:?}");
    }
}

#[test]
fn effects_hold_while_the_bounds_and_the_hosts_they_touch_are_unchanged() {
    let (planned, effects) = (busy_run().cluster.groups.remove(0), busy_run().plan().effects);
    let protect = |id| busy_run().member(id, |member| member.protected = true);
    for (now, holds) in [
        (busy_run(), true),
        (protect("a"), true),
        (protect("b"), false),
        (protect("c"), false),
        (protect("d"), false),
        (busy_run().terminating("b").group(|group| group.desired = 4), false),
        (busy_run().group(|group| drop(group.members.remove("c"))), false),
        (busy_run().group(|group| group.desired += 1), false),
        (busy_run().group(|group| group.min += 1), false),
        (busy_run().group(|group| group.max -= 1), false),
        (busy_run().group(|group| group.suspended.push("Terminate".into())), false),
    ] {
        let now = &now.cluster.groups[0];
        assert_eq!(effects.still_hold(&planned, now), holds, "{now:?}");
    }
}

#[test]
fn every_registration_of_a_host_changes_state_together() {
    let twice = |world: World, id| world.host(id, |host| host.older = vec![format!("old/{id}")]);
    let effects = twice(twice(busy_run(), "c"), "d").plan().effects;
    assert_eq!(effects.terminate, ["b"]);
    assert_eq!(effects.drain, ["arn/c", "old/c"]);
    assert_eq!(effects.activate, ["arn/d", "old/d"]);
}

#[test]
fn a_host_is_terminated_only_if_nothing_has_made_it_useful_since() {
    let world = || hosts(&[4, 0]).retiring("b", 60, 0);
    let host = |world: World| world.cluster.hosts[1].registration.clone();
    let (planned, dead) = (host(world()), host(world().disconnected("b")));
    assert!(Effects::may_still_end(&planned, &planned));
    assert!(!Effects::may_still_end(&dead, &planned));
    assert!(!Effects::may_still_end(&Registration { impaired: true, ..planned.clone() }, &planned));
    for now in [hosts(&[4, 0]), world().attributes("b", |b| b.keep = true), world().standalone("b")]
    {
        assert!(!Effects::may_still_end(&planned, &host(now)));
    }
}
