//! What `status` and `doctor` are told.

use super::consolidate::managed;
use super::*;

fn only_shortage(world: &World, mode: &str) -> Shortage {
    let mut shortages = world.explanation(mode).shortages;
    assert_eq!(shortages.len(), 1, "{shortages:?}");
    shortages.remove(0)
}

/// What Ballast does about the one service that is short.
#[track_caller]
fn check_steps(world: World, expected: &[&str]) {
    let steps = only_shortage(&world, "direct").steps;
    assert_eq!(Vec::from_iter(steps.iter().map(|s| format!("{s:?}").replace('"', ""))), expected);
}

#[test]
fn a_cluster_with_all_its_tasks_has_no_shortage() {
    assert_eq!(hosts(&[4, 4]).set("HEADROOM", 9).explanation("direct").shortages, []);
}

#[test]
fn a_shortage_has_the_placements_reason_and_ecss_words() {
    let world = hosts(&[4]).want("web", 5).complains("web", -120);
    let shortage = only_shortage(&world, "direct");
    assert_eq!((shortage.desired, shortage.running, shortage.without_room), (9, 4, 5));
    assert_eq!(
        (shortage.why, shortage.since),
        (Some(WhyNot::Lacks(Resource::Cpu)), Some(at(-120)))
    );
    assert_eq!(shortage.events, [(at(-120), "no room".to_owned())]);
}

#[test]
fn a_constraint_is_named_however_much_room_there_is() {
    let world = hosts(&[0, 0]).want("web", 4).member_of("web", "attribute:tier == pci");
    let Shortage { why, steps, .. } = only_shortage(&world, "direct");
    assert_eq!(why, Some(WhyNot::MemberOf));
    assert!(
        matches!(steps[..], [Step::NoHostWouldHelp(Finding::NoHostMatches { .. })]),
        "{steps:?}"
    );
}

#[test]
fn the_steps_are_those_of_the_plan() {
    let short =
        || hosts(&[4]).want("web", 5).set("AUTO_SCALING_GROUP", "g").group(|g| g.name = "g".into());
    check_steps(short(), &["Launch { group: g, hosts: 2 }"]);
    check_steps(
        short().booting("x"),
        &["Await { group: g, hosts: 1 }", "Launch { group: g, hosts: 1 }"],
    );
    check_steps(
        short().group(|group| group.max = 1),
        &["HeldUp { group: g, finding: AtMaximum { hosts: 2, max: 1 } }"],
    );
    check_steps(
        short().group(|group| group.policies = vec!["cpu".into()]),
        &["HeldUp { group: g, finding: Steered(cpu) }"],
    );
    check_steps(
        short().fails_to_launch(2),
        &["HeldUp { group: g, finding: LaunchFailed(sold out) }"],
    );
    check_steps(hosts(&[4, 0]).retiring("b", 10, 0).want("web", 1), &["TakeBack(1)"]);
    check_steps(hosts(&[1]).want("web", 1), &["HasRoom"]);
}

#[test]
fn a_mode_that_launches_nothing_promises_nothing() {
    for mode in ["alarms", "dry-run"] {
        assert_eq!(only_shortage(&hosts(&[4]).want("web", 1), mode).steps, [Step::NotActing]);
    }
}

#[test]
fn consolidate_mode_says_what_keeps_managed_scaling_from_launching() {
    let steps = |world| only_shortage(&managed(world), "consolidate").steps;
    let short = || hosts(&[4]).want("web", 1);
    assert_eq!(steps(short()), [Step::ManagedScaling]);
    let full = Step::Full { group: "hosts".into(), max: 1 };
    assert_eq!(steps(short().group(|group| group.max = 1)), [Step::ManagedScaling, full]);
    let huge = steps(
        hosts(&[0]).service("web", |web| definition(web).shape = shape(9999, 1)).want("web", 1),
    );
    assert!(matches!(huge[..], [Step::NoHostWouldHelp(Finding::TooLarge { .. })]), "{huge:?}");
    let launch_type = managed(short()).strategy("web", &[]);
    assert_eq!(only_shortage(&launch_type, "consolidate").steps, [Step::LaunchType]);
}

#[test]
fn the_tasks_that_a_deployment_would_replace_still_need_their_hosts() {
    let world = hosts(&[4, 4, 1]).attributes("a", |a| a.keep = true);
    let pinned =
        world.service("web", |web| web.versions[0].abandoned = true).explanation("direct").pinned;
    assert_eq!((pinned.by.values().flatten().count(), pinned.not_needed), (3, vec![]));
}

#[test]
fn the_service_that_lacks_the_most_comes_first() {
    let world = hosts(&[4]).want("web", 1).define("worker", shape(512, 512)).want("worker", 3);
    let shortages = world.explanation("direct").shortages;
    assert_eq!(Vec::from_iter(shortages.into_iter().filter_map(|s| s.service)), ["worker", "web"]);
}

#[test]
fn a_pin_costs_a_host_only_if_the_others_could_take_its_tasks() {
    let pinned = |tasks| {
        let world =
            hosts(tasks).attributes("b", |b| b.keep = true).attributes("c", |c| c.keep = true);
        world.explanation("direct").pinned
    };
    assert_eq!(pinned(&[4, 4, 4]).by, [(Stay::Kept, vec!["b".into(), "c".into()])].into());
    assert_eq!(pinned(&[4, 4, 4]).not_needed, [""; 0]);
    // `a` goes, and then both are needed.
    assert_eq!(pinned(&[1, 3, 3]).not_needed, [""; 0]);
    let Pinned { not_needed, cost, .. } = pinned(&[1, 2, 1]);
    assert_eq!((not_needed, cost.cpu), (vec!["c".to_owned()], 2048));
}

#[test]
fn a_circuit_breaker_is_at_risk_from_its_threshold_on() {
    let cramped = |world: World| {
        let world = world.service("web", |web| web.has_circuit_breaker = true);
        let all = cramped_deployments(&world.cluster, &world.settings());
        Vec::from_iter(all.into_iter().map(|Cramped { tasks, fit, .. }| (tasks, fit)))
    };
    // The threshold is half of the tasks, and at least 3.
    assert_eq!(cramped(hosts(&[3])), []);
    assert_eq!(cramped(hosts(&[4, 2])), [(6, 2)]);
    assert_eq!(cramped(hosts(&[4, 3, 0])), []);
    let gentle = |web: &mut Service| web.maximum_percent = 134;
    assert_eq!(cramped(hosts(&[4, 3]).service("web", gentle)), []);
    // With no room at all, every retry is one more failure.
    assert_eq!(cramped(hosts(&[4]).service("web", gentle)), [(1, 0)]);

    let plain = hosts(&[4, 2]);
    assert_eq!(cramped_deployments(&plain.cluster, &plain.settings()), []);
}
