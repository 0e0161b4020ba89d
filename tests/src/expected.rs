//! The list of expected failures: the cases and the first seeds that today's functions fail.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fs, io};

use crate::check::{Case, Verdict, judge};
use crate::sweep::{Target, on_all_cores, sweep};

const PREAMBLE: &str = "\
# What today's functions fail: each case of tests/cases with the guarantees and bounds that it
# breaks, and each breach with those of a sweep's first seeds that have it. `cargo test` fails if
# the truth differs. `cargo run --profile test --bin sweep -- expect` writes this file.
";

/// A part of the list. Each of its lines begins with its name.
#[derive(Debug, Clone, Copy)]
pub enum Part {
    Cases,
    Sweep(Target),
}

impl Part {
    fn name(self) -> &'static str {
        match self {
            Self::Cases => "case",
            Self::Sweep(target) => target.name(),
        }
    }

    /// Its lines in the file.
    pub fn listed(self) -> io::Result<Vec<String>> {
        let text = fs::read_to_string(path("expected-failures.txt"))?;
        let own = text.lines().filter(|line| line.split(' ').next() == Some(self.name()));
        Ok(own.map(str::to_owned).collect())
    }

    /// Runs it, and gives the lines that it should have.
    pub fn found(self) -> io::Result<Vec<String>> {
        let failures = match self {
            Self::Cases => failing_cases()?,
            Self::Sweep(target) => failing_seeds(target),
        };
        let line = |(key, words): (String, Vec<String>)| {
            format!("{} {key}: {}", self.name(), words.join(", "))
        };
        Ok(failures.into_iter().map(line).collect())
    }
}

/// Runs everything, writes the list, and returns its path.
pub fn renew() -> io::Result<PathBuf> {
    let mut text = PREAMBLE.to_owned();
    for part in [Part::Cases].into_iter().chain(Target::ALL.map(Part::Sweep)) {
        text +=
            &format!("\n{}", String::from_iter(part.found()?.into_iter().map(|line| line + "\n")));
    }
    let path = path("expected-failures.txt");
    fs::write(&path, text.trim_end().to_owned() + "\n").map(|()| path)
}

fn path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), name].iter().collect()
}

fn failing_cases() -> io::Result<Vec<(String, Vec<String>)>> {
    let files = fs::read_dir(path("cases"))?.map(|entry| Ok(entry?.path()));
    let mut files = files.collect::<io::Result<Vec<_>>>()?;
    files.sort();
    let failures = on_all_cores(&files, |file| {
        let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let verdict = Case::read(&fs::read_to_string(file)?).and_then(|case| judge(&case));
        let verdict = verdict.map_err(|error| io::Error::other(format!("{name}: {error}")))?;
        Ok((name, names_of_failures(verdict)))
    });
    let failures = failures.into_iter().collect::<io::Result<Vec<_>>>()?;
    Ok(failures.into_iter().filter(|(_, failures)| !failures.is_empty()).collect())
}

fn failing_seeds(target: Target) -> Vec<(String, Vec<String>)> {
    let seeds = match target {
        Target::Draining => 0..300,
        Target::Scaling => 0..40,
        Target::Rollouts => 0..10,
        Target::Everyday => 0..20,
    };
    let mut failures = BTreeMap::<_, Vec<_>>::new();
    for (seed, verdict) in sweep(target, seeds) {
        for name in names_of_failures(verdict) {
            failures.entry(name).or_default().push(seed.to_string());
        }
    }
    failures.into_iter().collect()
}

fn names_of_failures(mut verdict: Verdict) -> Vec<String> {
    verdict.violations.sort_by_key(|violation| violation.breach);
    let breaches = verdict.violations.iter().map(|violation| violation.breach.to_string());
    breaches.chain(verdict.misses.into_iter().map(|miss| miss.figure)).collect()
}
