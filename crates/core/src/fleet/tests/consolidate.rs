//! `SCALING_MODE=consolidate`.

use super::*;
use crate::fleet::memory::Resized;

/// The group is under managed scaling, with this target and termination protection.
pub(super) fn beside(world: World, target_percent: Option<u32>, protects_hosts: bool) -> World {
    let ids =
        Vec::from_iter(["a", "b", "c"].into_iter().filter(|id| world.cluster.host(id).is_some()));
    let world = world.provider("hosts", &ids).strategy("web", &[("hosts", 0, 1)]);
    let world = world.group(|g| g.policies.insert(0, "ECSManagedAutoScalingPolicy-5f0c".into()));
    world.set("SCALING_MODE", "consolidate").edit(|snapshot| {
        let provider = Provider { group: "hosts".into(), target_percent, protects_hosts };
        snapshot.providers = Some([("hosts".to_owned(), provider)].into());
    })
}

pub(super) fn managed(world: World) -> World {
    beside(world, Some(100), true)
}

#[test]
fn it_retires_and_terminates_but_never_launches() {
    check(
        managed(hosts(&[3, 1]).spare_for("b", 300)),
        &["b: Retire, retiring=0:2, drain, erase spare-since"],
    );
    check(managed(hosts(&[4, 0]).retiring("b", 60, 0)), &["b: Terminate, terminate"]);
    check(managed(hosts(&[4]).want("web", 8)), &["8 without room"]);
    check(managed(hosts(&[4]).fails_to_launch(2)), &["LaunchFailed(\"sold out\")"]);
}

#[test]
fn the_headroom_is_kept_but_not_launched() {
    check(managed(hosts(&[4]).set("HEADROOM", 2)), &[]);
    check(managed(hosts(&[3, 1]).set("HEADROOM", 2)), &[]);
}

#[test]
fn protection_is_no_keep_when_ecs_sets_it() {
    let protected =
        || hosts(&[3, 1]).member("a", |a| a.protected = true).member("b", |b| b.protected = true);
    check(managed(protected()), &["b: Spare, spare-since=0"]);
    check(managed(protected().retiring("b", 60, 2)), &["b: Retiring"]);
    check(beside(protected(), Some(100), false), &["a b: Stay(Protected)"]);
    check(
        managed(protected().attributes("b", |b| b.keep = true)),
        &["a: Spare, spare-since=0", "b: Stay(Kept)"],
    );
}

#[test]
fn a_host_is_taken_back_though_managed_scaling_has_launched_another() {
    let world = || hosts(&[4, 0]).retiring("b", 60, 0).want("web", 1).booting("c").out_only();
    check(world(), &["1 without room"]);
    check(managed(world()), &["b: TakeBack(Needed), activate, rest-until=50, erase retiring"]);
}

#[test]
fn it_declines_a_group_where_it_would_fight_or_be_alone() {
    let spare = || hosts(&[3, 1]).set("SCALE_IN_AFTER", 0);
    let with_a_policy = spare().group(|group| group.policies = vec!["cpu".into()]);
    for (world, finding) in [
        (beside(spare(), Some(80), true), Finding::KeepsSpareHosts(80)),
        (beside(spare(), None, false), Finding::NotManaged),
        (managed(with_a_policy), Finding::Steered("cpu".into())),
    ] {
        assert!(finding.blocks() && world.plan().effects.is_empty());
        assert_eq!(world.plan().findings, [finding]);
    }
}

#[test]
fn it_ends_no_sick_host() {
    let dead = hosts(&[4, 0]).disconnected("b");
    assert_eq!(dead.clone().then_at(900).plan().effects.terminate, ["b"]);
    assert!(managed(dead).then_at(900).plan().effects.is_empty());
}

#[test]
fn a_service_that_managed_scaling_ignores_keeps_the_groups_that_it_can_run_in_whole() {
    let world = managed(hosts(&[3])).define("api", shape(1, 1)).run("a", "api", 1);
    check(world.clone(), &["dry run", "NoProvider(\"api\")"]);
    check(world.member_of("api", "attribute:tier == gold"), &[]);
}

pub(super) fn with_a_queued_task(world: World) -> World {
    world.edit(|snapshot| snapshot.queued.push(task("queued", Some("web"))))
}

#[test]
fn while_a_task_is_queued_no_host_goes_and_its_services_hosts_come_back() {
    let spare = managed(hosts(&[3, 1]).spare_for("b", 300));
    check(with_a_queued_task(spare), &["b: Stay(Frozen(Queue))"]);
    let retiring = with_a_queued_task(managed(hosts(&[3, 1]).retiring("b", 60, 2)));
    assert_eq!(retiring.plan().verdicts["b"], Verdict::TakeBack(Undo::Needed));
}

#[test]
fn a_queued_task_that_no_host_holds_stops_scale_in_only_while_ecs_may_launch_for_it() {
    let is_frozen = |(joined_ago, max, set_to): (i64, u32, Option<u32>)| {
        let mut world = managed(hosts(&[3, 1]).joins("c")).then_at(joined_ago);
        let resized = set_to.map(|desired| Resized { at: at(-600), wanted: 0, desired });
        world.memory.groups.get_mut("hosts").unwrap().resized = resized;
        let world = world.spare_for("b", 300);
        let huge = Task { shape: shape(4096, 128), ..task("huge", None) };
        let world = world.group(|it| it.max = max).edit(|snapshot| snapshot.queued.push(huge));
        world.plan().verdicts["b"] == Verdict::Stay(Stay::Frozen(Freeze::Queue))
    };
    assert_eq!([(899, 9, None), (899, 9, Some(2)), (900, 3, Some(2))].map(is_frozen), [true; 3]);
    assert_eq!([(899, 9, Some(3)), (900, 9, Some(2)), (900, 3, None)].map(is_frozen), [false; 3]);
}

#[test]
fn a_run_that_cannot_read_the_providers_still_knows_whose_the_protection_is() {
    let world = managed(hosts(&[3, 1]).member("b", |b| b.protected = true).retiring("b", 60, 2));
    check(world.then_at(60).edit(|snapshot| snapshot.providers = None), &["b: Retiring"]);
}

#[test]
fn above_its_desired_capacity_a_group_is_emptied_and_left_to_end_the_host() {
    let lowered = |world: World| managed(world.group(|group| group.desired = 1));
    assert_eq!(lowered(hosts(&[3, 1]).spare_for("b", 300)).plan().verdicts["b"], Verdict::Retire);
    check(lowered(hosts(&[4, 0]).retiring("b", 60, 0)), &["b: Stay(Frozen(Resizing))"]);
}

#[test]
fn a_host_comes_back_when_the_replacement_of_a_task_that_stopped_first_is_queued() {
    let verdict = |minimum_percent| {
        let world = hosts(&[3, 0]).stopping("b", Some("web")).retiring("b", 60, 2);
        let world =
            world.want("web", 1).service("web", |web| web.minimum_percent = minimum_percent);
        with_a_queued_task(managed(world)).plan().verdicts["b"].clone()
    };
    assert_eq!((verdict(50), verdict(100)), (Verdict::TakeBack(Undo::Needed), Verdict::Retiring));
}

#[test]
fn it_removes_no_host_while_a_task_does_not_fit_the_smallest_type() {
    let mixed = hosts(&[0, 0, 0]).larger("a", shape(2048, 0)).define("large", shape(3000, 128));
    let mixed = managed(mixed.run("a", "large", 1)).strategy("large", &[("hosts", 0, 1)]);
    assert_eq!(mixed.plan().findings, [Finding::TooLargeForEcs("large".into())]);
    assert!(mixed.plan().effects.is_empty());
    let listed =
        managed(hosts(&[1])).group(|it| it.launch_template.instance_types = vec!["x".into()]);
    assert_eq!(listed.plan().findings, [Finding::UnknownType("x".into())]);
}

#[test]
fn an_empty_host_that_ecs_leaves_protected_is_ended_without_a_decrement() {
    let world = |seconds| {
        let empty = hosts(&[4, 0, 0]).retiring("b", seconds, 0).retiring("c", seconds, 0);
        managed(empty).group(|group| group.desired = 2)
    };
    check(world(179), &["b c: Stay(Frozen(Resizing))"]);
    check(world(180), &["b: Terminate, replace", "c: Stay(Frozen(Resizing))"]);
}
