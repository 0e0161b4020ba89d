//! The cases and each sweep's first seeds, against the list of expected failures.

use ballast_tests::expected::Part;
use ballast_tests::sweep::{Target, sweep};

#[track_caller]
fn fails_as_listed(part: Part) {
    let (listed, found) = (part.listed().unwrap(), part.found().unwrap());
    let only = |sign: &str, these: &[String], those: &[String]| {
        let lines = these.iter().filter(|line| !those.contains(line));
        String::from_iter(lines.map(|line| format!("{sign} {line}\n")))
    };
    let difference = only("listed:", &listed, &found) + &only("found: ", &found, &listed);
    assert!(difference.is_empty(), "tests/expected-failures.txt is wrong:\n{difference}");
}

#[test]
fn the_cases_fail_only_as_listed() {
    fails_as_listed(Part::Cases);
}

#[test]
fn the_draining_sweep_fails_only_as_listed() {
    fails_as_listed(Part::Sweep(Target::Draining));
}

#[test]
fn the_scaling_sweep_fails_only_as_listed() {
    fails_as_listed(Part::Sweep(Target::Scaling));
}

#[test]
fn the_rollouts_sweep_fails_only_as_listed() {
    fails_as_listed(Part::Sweep(Target::Rollouts));
}

#[test]
fn the_everyday_sweep_fails_only_as_listed() {
    fails_as_listed(Part::Sweep(Target::Everyday));
}

#[test]
fn a_seed_replays_alone() {
    for target in Target::ALL {
        let alone = Vec::from_iter((1..4).map(|seed| (seed, target.judge(seed))));
        assert!(alone.iter().any(|(_, verdict)| verdict.releases > 0));
        assert_eq!(sweep(target, 1..4), alone);
    }
}
