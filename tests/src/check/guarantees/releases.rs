//! Guarantee 2: once faults stop, every host is released by its deadline plus one step.

use std::collections::BTreeMap;

use ballast_sim::Fate;

use super::{CLOCK_SLACK_SECONDS, Check, RECOVERY_SECONDS, lateness_tolerated};
use crate::check::terms::Spans;
use crate::check::{Breach, Look, Terms, Violations};

/// A step with no faults is the wait for a message, and these calls.
const STEP_SECONDS: u64 = 5;
const CALLS_IN_A_STEP: u64 = 10;

pub(super) struct Releases<'a> {
    terms: &'a Terms<'a>,
    faults: Spans,
    /// When a message about each host last came late, which alone may move its deadline.
    late_at: BTreeMap<String, u64>,
}

impl<'a> Releases<'a> {
    pub(super) fn new(terms: &'a Terms<'a>) -> Self {
        Self { terms, faults: terms.drainer_faults(), late_at: BTreeMap::new() }
    }
}

impl Check for Releases<'_> {
    fn check(&mut self, look: &Look<'_>, violations: &mut Violations) {
        let waiting =
            look.hosts.iter().filter_map(|host| Some((&host.id, host.notice_at?, look.now)));
        let ended = look.endings.iter().filter_map(|e| Some((&e.host, e.notice_at?, e.at)));
        let step = STEP_SECONDS + CALLS_IN_A_STEP * look.world.latency_ms / 1000;
        let recovered = |at| self.faults.last(at).map_or(0, |last| last + RECOVERY_SECONDS);
        for (host, notice_at, until) in waiting.chain(ended) {
            let tolerated = lateness_tolerated(self.terms);
            let mut late =
                look.overdue.iter().filter(|m| m.seconds + CLOCK_SLACK_SECONDS > tolerated);
            if let Some(message) = late.rfind(|message| message.body.contains(host)) {
                self.late_at.insert(host.clone(), message.at + CLOCK_SLACK_SECONDS);
            }
            let deadline = self.late_at.get(host).unwrap_or(&notice_at) + self.terms.drain_seconds;
            if until > (deadline + step).max(recovered(until)) {
                let detail =
                    format!("{host} was still held {} s after its deadline", until - deadline);
                violations.add(Breach::ReleasedLate, detail);
            }
        }
        for ending in look.endings {
            if ending.fate == Fate::TimedOut && ending.at > recovered(ending.at) {
                violations
                    .add(Breach::ReleasedLate, format!("the hook of {} timed out", ending.host));
            }
        }
    }
}
