//! Scenario files that were written for the release.

use ballast_lab::{Mode, Scenario, Transport, run};

use crate::fixture;

const EVERY_KEY: &str = "format-1/scenarios/every-key.toml";
const EVERY_LATER_KEY: &str = "format-1/scenarios/every-later-key.toml";

#[test]
fn a_file_that_the_release_printed_is_read() {
    let shop = Scenario::read(fixture("format-1/scenarios/shop.toml").as_bytes()).unwrap();
    assert_eq!(shop.minutes(), 240);
    assert!(shop.about.starts_with("a shop's morning"));
    let mixed = Scenario::read(fixture("format-1/scenarios/mixed.toml").as_bytes()).unwrap();
    assert!(mixed.about.starts_with("two groups"));
}

/// No key in the files is at its default, so each must read otherwise without it.
#[test]
fn no_key_is_ignored() {
    for text in [EVERY_KEY, EVERY_LATER_KEY].map(fixture) {
        let whole = Scenario::read(text.as_bytes()).unwrap();
        let lines: Vec<_> = text.lines().collect();
        for (index, line) in lines.iter().enumerate().filter(|(_, line)| line.contains(" = ")) {
            let without = [&lines[..index], &lines[index + 1..]].concat().join("\n");
            assert_ne!(Scenario::read(without.as_bytes()).as_ref(), Ok(&whole), "{line}");
        }
    }
}

#[test]
fn a_file_with_every_key_is_played_as_it_says() {
    let scenario = Scenario::read(fixture(EVERY_KEY).as_bytes()).unwrap();
    let outcome = run(&scenario, Mode::Direct, 1, Transport::Sdk, || {}).unwrap();
    assert_eq!(outcome.first_hosts, 4);
    assert!(outcome.launches > 0, "the refresh launched nothing");
    // The wave is between 2 and 4 tasks. Beside it there are 3, and 12 from the fifth minute.
    for (seconds, wanted) in [(0..300, 5..=7), (360..1200, 14..=16)] {
        let points = outcome.points.iter().filter(|point| seconds.contains(&point.second));
        let counts = points.map(|point| point.wanted);
        assert_eq!(counts.clone().min().unwrap()..=counts.max().unwrap(), wanted);
    }
}

#[test]
fn a_file_with_every_later_key_is_played_as_it_says() {
    let scenario = Scenario::read(fixture(EVERY_LATER_KEY).as_bytes()).unwrap();
    let outcome = run(&scenario, Mode::Direct, 1, Transport::Sdk, || {}).unwrap();
    assert_eq!([outcome.groups["spot"].first_hosts, outcome.groups["arm"].first_hosts], [4, 1]);
    // No host has a GPU.
    assert_eq!(outcome.jobs_refused, 1);
    assert!(outcome.dollars_per_month > Some(300.0), "{outcome:?}");
}

#[test]
fn the_built_in_names_are_kept() {
    let names = "steady spike wave wave-binpack wave-odd zero fixed-port too-large pinned \
                 deployment refresh shop spike-binpack spike-pauses spike-equal mixed two-groups \
                 fallback gpu";
    for name in names.split(' ') {
        assert!(Scenario::built_in(name).is_some(), "{name}");
    }
}
