//! Scenario files that were written for the release.

use ballast_lab::{Mode, Scenario, run};

use crate::fixture;

const EVERY_KEY: &str = "format-1/scenarios/every-key.toml";

#[test]
fn a_file_that_the_release_printed_is_read() {
    let shop = Scenario::read(fixture("format-1/scenarios/shop.toml").as_bytes()).unwrap();
    assert_eq!(shop.minutes(), 240);
    assert!(shop.about.starts_with("a shop's morning"));
}

/// No key in the file is at its default, so the file must read otherwise without it.
#[test]
fn no_key_is_ignored() {
    let text = fixture(EVERY_KEY);
    let whole = Scenario::read(text.as_bytes()).unwrap();
    let lines: Vec<_> = text.lines().collect();
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| line.contains(" = ")) {
        let without = [&lines[..index], &lines[index + 1..]].concat().join("\n");
        assert_ne!(Scenario::read(without.as_bytes()).as_ref(), Ok(&whole), "{line}");
    }
}

#[test]
fn a_file_with_every_key_is_played_as_it_says() {
    let scenario = Scenario::read(fixture(EVERY_KEY).as_bytes()).unwrap();
    let outcome = run(&scenario, Mode::Direct, 1, || {}).unwrap();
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
fn the_built_in_names_are_kept() {
    let names = "steady spike wave wave-binpack wave-odd zero fixed-port too-large pinned \
                 deployment refresh shop";
    for name in names.split(' ') {
        assert!(Scenario::built_in(name).is_some(), "{name}");
    }
}
