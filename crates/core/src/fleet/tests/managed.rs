//! `direct` and `dry-run` beside ECS managed scaling.

use super::consolidate::{beside, managed, with_a_queued_task};
use super::*;

fn direct(world: World) -> World {
    managed(world).set("SCALING_MODE", "direct")
}

#[test]
fn it_launches_and_retires() {
    check(direct(hosts(&[4]).want("web", 8)), &["raise to 3", "8 without room"]);
    assert_eq!(direct(hosts(&[3, 1]).spare_for("b", 300)).plan().verdicts["b"], Verdict::Retire);
}

#[test]
fn a_service_with_a_launch_type_gets_its_hosts_if_ecs_protects_them() {
    let world = direct(hosts(&[4]).want("web", 4)).strategy("web", &[]);
    check(world, &["raise to 2", "4 without room"]);
    let exposed = beside(hosts(&[4]).want("web", 4), Some(100), false).strategy("web", &[]);
    let plan = exposed.set("SCALING_MODE", "direct").plan();
    assert!(plan.effects.is_empty());
    assert_eq!(plan.findings, [Finding::Unprotected("web".into())]);
}

#[test]
fn ecss_protection_is_no_pin_in_any_mode() {
    for mode in ["direct", "dry-run", "alarms"] {
        let world = managed(hosts(&[3, 1]).member("b", |b| b.protected = true));
        assert_eq!(world.set("SCALING_MODE", mode).plan().verdicts["b"], Verdict::Spare, "{mode}");
    }
    let dead = direct(hosts(&[4, 0]).disconnected("b").member("b", |b| b.protected = true));
    assert_eq!(dead.then_at(900).plan().effects.terminate, ["b"]);
}

#[test]
fn it_declines_a_target_that_is_under_100_or_not_known() {
    let short = || hosts(&[4]).want("web", 4);
    let low = beside(short(), Some(80), true).set("SCALING_MODE", "direct").plan();
    assert!(low.effects.is_empty());
    assert!(low.findings[0].to_string().ends_with("to 100, and HEADROOM to 25%"));

    let unread = |world: World| world.edit(|snapshot| snapshot.providers = None).plan();
    assert!(unread(direct(short())).effects.is_empty());
    assert_eq!(unread(direct(short())).findings, [Finding::UnknownTarget]);
    assert_eq!(unread(direct(hosts(&[4])).then_at(60).want("web", 4)).effects.raise_to, Some(2));
}

#[test]
fn once_managed_scaling_is_off_protection_is_the_operators_again() {
    let world = direct(hosts(&[3, 1]).member("b", |b| b.protected = true)).then_at(60);
    let world = world.edit(|it| it.providers = None).group(|group| group.policies.clear());
    assert_eq!(world.plan().verdicts["b"], Verdict::Stay(Stay::Protected));
}

#[test]
fn the_headroom_is_launched_only_for_a_rise_that_is_no_ripple() {
    let steady = direct(hosts(&[3]).set("HEADROOM", 2));
    check(steady.clone(), &["SameLoad(the headroom)"]);
    let risen = steady.then_at(60).run("a", "web", 1);
    check(risen.clone().out_only(), &["raise to 2"]);
    let ripple = risen.clone().then_at(120).stops("a");
    let ripple = ripple.service("web", |web| web.desired = 3).then_at(3000).run("a", "web", 1);
    check(ripple.clone(), &["SameLoad(the headroom)"]);
    let fallen = ripple.service("web", |web| web.desired = 0).then_at(3600);
    assert_eq!(fallen.want("web", 4).plan().hosts_added, 1);
    check(risen.then_at(120), &["SameLoad(the headroom)"]);
}

#[test]
fn an_old_rise_in_another_resource_makes_no_ripple_count() {
    let world = direct(hosts(&[1]).set("HEADROOM", 3)).define("api", awsvpc(1)).then_at(60);
    let world =
        world.run("a", "api", 1).want("web", 1).then_at(120).service("web", |it| it.desired = 1);
    assert_eq!(world.then_at(3000).want("web", 1).plan().hosts_added, 0);
}

#[test]
fn it_removes_no_host_and_withdraws_no_request_that_ecs_wants() {
    let queue = with_a_queued_task(direct(hosts(&[3, 1]).spare_for("b", 300)));
    check(queue, &["b: Stay(Frozen(Queue))"]);
    check(direct(hosts(&[4]).fails_to_launch(2)), &["LaunchFailed(\"sold out\")"]);
}

#[test]
fn no_headroom_is_launched_where_ecs_could_then_remove_a_busy_host() {
    let world = beside(hosts(&[3]).set("HEADROOM", 2), Some(100), false);
    let risen = world.set("SCALING_MODE", "direct").then_at(60).run("a", "web", 1);
    check(risen.out_only(), &["Unprotected(the headroom)"]);
}

/// A standalone task that takes a whole host is in the queue.
fn queue(world: World, family: &str) -> World {
    let job = Task { definition_arn: format!("{family}:1"), ..task(family, None) };
    world.edit(|snapshot| snapshot.queued.push(Task { shape: shape(2048, 128), ..job }))
}

#[test]
fn queued_jobs_are_a_guess_unless_one_of_their_family_runs_in_the_group() {
    let added = |running| {
        let world = direct(hosts(&[3]).job("a", running, 128, 0)).out_only();
        (0..5).fold(world, |world, _| queue(world, "report")).plan().hosts_added
    };
    assert_eq!(["other", "report"].map(added), [1, 5]);
}

#[test]
fn jobs_that_stay_queued_beside_their_new_host_bring_a_back_off_for_their_family() {
    let world = direct(hosts(&[3]).job("a", "arm", 128, 0)).out_only();
    let joined = queue(world, "arm").then_at(90).joins("b");
    let more = |second, family| queue(joined.clone().then_at(second), family).plan().hosts_added;
    assert_eq!([more(389, "arm"), more(390, "arm"), more(390, "report")], [1, 0, 1]);
}

#[test]
fn a_job_that_is_slow_to_start_on_its_new_host_brings_no_back_off() {
    let world = direct(hosts(&[3]).job("a", "arm", 128, 0)).out_only();
    let joined = queue(queue(world, "arm"), "arm").then_at(90).joins("b").joins("c");
    let joined = joined.edit(|snapshot| drop(snapshot.queued.pop()));
    let joined = joined.job("b", "arm", 2048, 0).host("b", |b| {
        let job = &mut b.tasks.as_mut().unwrap()[0];
        (job.starting, job.shape) = (true, shape(2048, 128));
    });
    assert_eq!(joined.then_at(600).planned().memory.groups["hosts"].ledger[0].back_off, None);
}

#[test]
fn a_raise_that_managed_scaling_undoes_brings_a_back_off_and_one_that_failed_is_made_again() {
    let short = direct(hosts(&[4]).want("web", 8)).out_only();
    let mut world = short.clone().then_at(180);
    assert_eq!(world.plan().hosts_added, 0);
    let mut failed = short.planned();
    failed.was_not_resized("hosts");
    world.memory = failed.memory;
    assert_eq!(world.plan().hosts_added, 2);
}
