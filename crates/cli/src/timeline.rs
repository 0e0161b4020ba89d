//! What the simulator did and what Ballast decided, as lines for a person to read.

use std::collections::BTreeMap;

use ballast_core::log::Decision;
use ballast_lab::Rig;
use ballast_sim::{Event, Topic};

use crate::holds::in_words;
use crate::output::{BOLD, GOOD, PLAIN, labelled};

const TEXT_COLUMN: usize = 15;

/// Tells each thing once: hosts that do the same share a line, and a repeat is left out.
pub(crate) struct Timeline {
    /// The last thing said, by each speaker about each subject.
    said: BTreeMap<(&'static str, String), String>,
    /// What the simulator says on these topics is left out.
    untold: &'static [Topic],
}

struct Line {
    at: u64,
    speaker: &'static str,
    subjects: Vec<String>,
    text: String,
}

impl Timeline {
    pub(crate) fn without(untold: &'static [Topic]) -> Self {
        // These are news only once they rise.
        let at_rest = |name: &str| (("metric", name.to_owned()), "is 0".to_owned());
        Self { said: ["LaunchesFailing", "SickHosts"].map(at_rest).into(), untold }
    }

    /// The lines for what has happened since the last call.
    pub(crate) fn take(&mut self, rig: &Rig) -> Vec<String> {
        let events = std::mem::take(&mut rig.world().record.events);
        let decisions = std::mem::take(&mut rig.log.borrow_mut().decisions);
        let decisions = decisions.into_iter().filter_map(|(at, decision)| decided(at, decision));
        let events = events.into_iter().filter(|event| !self.untold.contains(&event.topic));
        // Each host that comes or goes has a line already.
        let events = events.filter(|it| !(it.topic == Topic::Metric && it.subject == "Hosts"));
        let mut all: Vec<_> = events.map(happened).chain(decisions).collect();
        // A decision is logged at the end of its invocation, after its effects.
        all.sort_by_key(|line| (line.at, !line.is_cause(), line.speaker != "ballast"));

        let mut lines: Vec<Line> = Vec::new();
        for line in all {
            let key = (line.speaker, line.subjects.join(" "));
            if self.said.insert(key, line.text.clone()).is_some_and(|last| last == line.text) {
                continue;
            }
            let mut same_second = lines.iter_mut().rev().take_while(|other| other.at == line.at);
            match same_second.find(|other| other.speaker == line.speaker && other.text == line.text)
            {
                Some(other) => other.subjects.extend(line.subjects),
                None => lines.push(line),
            }
        }
        lines.iter().map(Line::render).collect()
    }
}

fn happened(event: Event) -> Line {
    let speaker = match event.topic {
        Topic::Task => "task",
        Topic::Metric => "metric",
        Topic::Service => "service",
        Topic::Group => "group",
        Topic::Host => "host",
        Topic::Queue => "queue",
    };
    Line { at: event.at, speaker, subjects: vec![event.subject], text: event.text }
}

fn decided(at: u64, decision: Decision) -> Option<Line> {
    // The metrics have their own lines, and the others come with every run.
    if ["publish", "waiting", "stay", "retiring"].contains(&decision.decision) {
        return None;
    }
    let holds = in_words(&decision.tasks).join("; ");
    let reason = if holds.is_empty() { &decision.reason } else { &holds };
    let text = format!("{}: {reason}", decision.decision);
    Some(Line { at, speaker: "ballast", subjects: decision.hosts, text })
}

impl Line {
    fn is_cause(&self) -> bool {
        ["service", "metric"].contains(&self.speaker)
    }

    fn render(&self) -> String {
        // The simulator numbers its instances, and i-00000000000000003 is hard on the eye.
        let short = |subject: &String| match subject.strip_prefix("i-00000") {
            Some(digits) => format!("#{}", digits.trim_start_matches('0')),
            None => subject.clone(),
        };
        let subjects = self.subjects.iter().map(short).collect::<Vec<_>>().join(" ");
        let label = format!("{:>2}:{:02}  {}", self.at / 60, self.at % 60, self.speaker);
        let style = match self.speaker {
            "ballast" => GOOD,
            "service" => BOLD,
            _ => PLAIN,
        };
        labelled(&label, style, TEXT_COLUMN, format!("{subjects} {}", self.text).trim())
    }
}
