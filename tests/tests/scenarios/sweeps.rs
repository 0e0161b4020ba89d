//! The first seeds of each fault sweep. `docs/benchmarks.md` has the command for 10,000.

use std::ops::Range;

use ballast_tests::sweep::{Summary, Target, sweep};

fn clean(target: Target, seeds: Range<u64>) -> Summary {
    let summary = sweep(target, seeds);
    if let Some(failure) = summary.failures.first() {
        panic!("{failure}");
    }
    summary
}

#[test]
fn draining_keeps_its_promises() {
    assert!(clean(Target::Draining, 0..300).releases > 300);
}

#[test]
fn scaling_keeps_its_promises() {
    assert!(clean(Target::Scaling, 0..50).releases > 50);
}

#[test]
fn without_the_wait_for_stopped_the_checker_fails() {
    let failures = sweep(Target::DrainingWithoutTheWait, 0..20).failures;
    assert!(failures.iter().any(|failure| failure.violation.starts_with("promise 1")));
    let printed = failures[0].to_string();
    assert!(
        printed.contains("DRAINING") && printed.contains(&format!("seed {}", failures[0].seed))
    );
}

#[test]
fn a_seed_replays_alone() {
    let alone: u64 = (0..3).map(|seed| sweep(Target::Scaling, seed..seed + 1).calls).sum();
    assert_eq!(sweep(Target::Scaling, 0..3).calls, alone);
}
