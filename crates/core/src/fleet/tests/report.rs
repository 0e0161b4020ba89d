//! Dry runs, findings and the lines of the log.

use super::*;

#[track_caller]
fn check_log(world: World, expected: &[&str]) {
    let lines = world.plan().decisions().into_iter().map(|line| {
        format!("{:?} {} [{}] {}", line.level, line.decision, line.hosts.join(" "), line.reason)
    });
    let lines = Vec::from_iter(lines);
    let right = lines.iter().zip(expected).all(|(line, start)| line.starts_with(start));
    assert!(right && lines.len() == expected.len(), "{lines:#?}");
}

#[test]
fn a_dry_run_changes_nothing_but_to_take_marked_hosts_back() {
    let dry = |world: World| world.set("SCALING_MODE", "dry-run");
    check(dry(hosts(&[4]).want("web", 1)), &["dry run", "1 without room"]);
    check(dry(hosts(&[4, 0]).spare_for("b", 600)), &["dry run", "b: Retire, erase spare-since"]);
    check(
        dry(hosts(&[4, 0]).retiring("b", 60, 0)),
        &["dry run", "b: TakeBack(NotScaling), activate, erase retiring"],
    );
}

#[test]
fn direct_mode_only_publishes_when_the_group_is_not_its_to_size() {
    let short = || hosts(&[4, 4, 4]).want("web", 1).out_only();
    for (world, finding) in [
        (short().group(|g| g.policies = vec!["up".into(), "down".into()]), r#"Steered("up")"#),
        (short().group(|group| group.weighted = true), "Weighted"),
        (
            short().group(|group| group.operator = Some("eks.amazonaws.com".into())),
            r#"Operated("eks.amazonaws.com")"#,
        ),
    ] {
        check(world, &["dry run", "1 without room", finding]);
    }
}

#[test]
fn a_policy_is_remembered_while_the_policies_cannot_be_read() {
    let steered = hosts(&[4]).want("web", 1).out_only().group(|g| g.policies = vec!["up".into()]);
    let removed = steered.then_at(60).group(|group| group.policies.clear());
    check(removed.clone(), &["raise to 2", "1 without room"]);
    check(
        removed.group(|group| group.policies_unread = true),
        &["dry run", "1 without room", r#"Steered("up")"#],
    );
}

#[test]
fn a_failed_launch_is_reported_and_blocks_nothing() {
    let world = hosts(&[4]).want("web", 5).fails_to_launch(1);
    check(world, &["raise to 3", "5 without room", r#"LaunchFailed("sold out")"#]);
}

#[test]
fn a_failure_from_before_a_new_request_is_reported_for_ten_minutes() {
    let findings = |second| {
        let mut world = hosts(&[4]).want("web", 1).fails_to_launch(1).then_at(second);
        world.memory.groups.get_mut("hosts").unwrap().asked_at = at(second);
        world.plan().findings
    };
    assert_eq!(findings(599), [Finding::LaunchFailed("sold out".into())]);
    assert_eq!(findings(600), []);
}

#[test]
fn a_launch_says_how_many_and_for_what() {
    let full = || hosts(&[4, 4, 4]).out_only();
    check_log(full(), &[]);
    check_log(full().want("web", 5), &["Info scale-out [] from 3 to 5 hosts, for 5 tasks without"]);
    check_log(full().want("web", 1), &["Info scale-out [] from 3 to 4 hosts, for 1 task without"]);
    check_log(
        full().set("HEADROOM", 1),
        &["Info scale-out [] from 3 to 4 hosts, for the headroom"],
    );
}

#[test]
fn hosts_with_the_same_verdict_share_a_line() {
    let world = hosts(&[4, 4, 0, 0, 0, 0, 0]).retiring("c", 60, 0).spare_for("d", 600);
    check_log(
        world.retiring("e", 60, 0).attributes("e", |e| e.keep = true).retiring("f", 5, 0),
        &[
            "Info terminate [c] it has been drained, and is empty",
            "Info retire [d] it has not been needed",
            "Info take-back [e] it has been kept",
            "Info retiring [f] it is draining",
            "Info spare [a g] it isn't needed",
            "Info stay [b] without it a task of web would wait: the hosts lack CPU",
        ],
    );
}

#[test]
fn a_dry_run_says_which_lines_are_not_applied() {
    let dry = |world: World| world.set("SCALING_MODE", "dry-run");
    check_log(
        dry(hosts(&[4]).want("web", 1)),
        &["Info scale-out [] not applied: ", "Info stay [a] its"],
    );
    check_log(
        dry(hosts(&[4, 0, 0]).retiring("c", 60, 0)),
        &[
            "Info take-back [c] Ballast no longer",
            "Info spare [b] not applied: ",
            "Info stay [a] without it",
        ],
    );
}

#[test]
fn findings_are_warnings_but_for_a_group_asleep() {
    check_log(hosts(&[]), &["Info report [] the group has no hosts"]);
    check_log(hosts(&[4]).disconnected("a").out_only(), &["Warn report [] the agent of a"]);
}
