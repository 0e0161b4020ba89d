//! A run in words, for a person who reads a failure.

use std::collections::BTreeMap;

use ballast_lab::Logged;
use ballast_sim::{Event, Topic};

use super::Violation;

/// Two runs of the scaler.
const REPEAT_SECONDS: u64 = 130;

/// Hours of runs say the same every minute, so it keeps a value or a log line only when it is new.
#[derive(Default)]
pub(super) struct Timeline {
    lines: Vec<(u64, String)>,
    last_said: BTreeMap<String, u64>,
}

impl Timeline {
    pub(super) fn add(&mut self, events: &[Event], log: &Logged) {
        for Event { at, topic, subject, text } in events {
            let line = format!("{subject} {text}").trim_start().to_owned();
            match topic {
                Topic::Metric | Topic::Queue => self.add_if_new(*at, line),
                _ => self.lines.push((*at, line)),
            }
        }
        for (at, line) in &log.decisions {
            let hosts = line.hosts.join(" ");
            self.add_if_new(*at, format!("> {} {hosts}: {}", line.decision, line.reason));
        }
    }

    fn add_if_new(&mut self, at: u64, line: String) {
        if self.last_said.insert(line.clone(), at).is_none_or(|last| at > last + REPEAT_SECONDS) {
            self.lines.push((at, line));
        }
    }

    pub(super) fn add_violations(&mut self, violations: &[Violation]) {
        self.lines.extend(violations.iter().map(|found| (found.at, format!("!!! {found}"))));
    }

    pub(super) fn into_text(mut self) -> String {
        self.lines.sort_by_key(|&(at, _)| at);
        self.lines.iter().map(|(at, line)| format!("{at:>6} {line}\n")).collect()
    }
}
