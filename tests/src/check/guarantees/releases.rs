//! Guarantee 2: once faults stop, every host is released by its deadline plus one step.
//!
//! A step is 5 s and ten calls. Hosts that are due or empty together wait their turn for the five processes,
//! and for ECS's rate limit.

use std::collections::BTreeMap;

use ballast_lab::DRAINER;
use ballast_sim::{Fate, HostView};

use super::stuck::{REVIEW_SECONDS, STUCK_SECONDS, StuckHosts, has_unknown_boot_tasks};
use super::{CLOCK_SLACK_SECONDS, Check, RECOVERY_SECONDS, lateness_tolerated};
use crate::check::look::Spells;
use crate::check::terms::Spans;
use crate::check::{Breach, HOUR, Look, Terms, Violations};

/// A step with no faults is the wait for a message, and these calls.
const STEP_SECONDS: u64 = 5;
/// A review to know its boot-time tasks, a check to see that a host is empty, one to confirm it, and
/// the time that daemons get. Its last step comes on top.
const EMPTIED_SECONDS: u64 = REVIEW_SECONDS + 60 + 5 + 60 + 2 * STEP_SECONDS;
const CALLS_IN_A_STEP: u64 = 10;
/// The templates run so many processes, so hosts that are due together wait their turn.
const STEPS_AT_ONCE: u64 = 5;
/// They also share the account's reads of hosts and tasks, of which a last step makes up to so many.
const READS_IN_A_STEP: u64 = 6;
const READS_A_SECOND: u64 = 20;

pub(super) struct Releases<'a> {
    terms: &'a Terms<'a>,
    faults: Spans,
    /// When a message about each host last came late, which alone may move its deadline.
    late_at: BTreeMap<String, u64>,
    stuck: StuckHosts,
    /// Any of these may break a stuck host's 30 minutes.
    all_faults: Spans,
    /// The terminating hosts that have only daemons and boot-time tasks left.
    emptied: Spells,
}

impl<'a> Releases<'a> {
    pub(super) fn new(terms: &'a Terms<'a>) -> Self {
        Self {
            terms,
            faults: terms.drainer_faults(),
            late_at: BTreeMap::new(),
            stuck: StuckHosts::default(),
            all_faults: terms.all_faults(),
            emptied: Spells::default(),
        }
    }
}

impl Check for Releases<'_> {
    fn check(&mut self, look: &Look<'_>, violations: &mut Violations) {
        self.stuck.update(self.terms, look);
        let waiting =
            look.hosts.iter().filter_map(|host| Some((&host.id, host.notice_at?, look.now)));
        let ended = look.endings.iter().filter_map(|e| Some((&e.host, e.notice_at?, e.at)));
        let recovered = |at| self.faults.last(at).map_or(0, |last| last + RECOVERY_SECONDS);
        let refused_at = look.world.record.rate_limited_at.get(DRAINER).copied();
        for (host, notice_at, until) in waiting.chain(ended) {
            let tolerated = lateness_tolerated(self.terms);
            let mut late =
                look.overdue.iter().filter(|m| m.seconds + CLOCK_SLACK_SECONDS > tolerated);
            if let Some(message) = late.rfind(|message| message.body.contains(host)) {
                self.late_at.insert(host.clone(), message.at + CLOCK_SLACK_SECONDS);
            }
            let deadline = self.late_at.get(host).unwrap_or(&notice_at) + self.terms.drain_seconds;
            let deadline = self.stuck.latest(host).map_or(deadline, |since| {
                // A read that ECS's rate limit refuses breaks the 30 minutes like any that fails.
                let failed_at = self.all_faults.last(until).max(refused_at);
                let broken_at = failed_at.unwrap_or(0).max(recovered(until));
                deadline.min(since.max(broken_at) + REVIEW_SECONDS + STUCK_SECONDS)
            });
            if until > recovered(until) && is_past_its_turn(look, host, deadline, until) {
                let detail =
                    format!("{host} was still held {} s after its deadline", until - deadline);
                violations.add(Breach::ReleasedLate, detail);
            }
        }
        // With `auto`, such a host has no other deadline.
        let is_emptied = |host: &&HostView| {
            self.terms.follows_tasks
                && host.state == "Terminating:Wait"
                && host.service_tasks + host.jobs == 0
                && !has_unknown_boot_tasks(look, host)
        };
        self.emptied.update(look.now, look.hosts.iter().filter(is_emptied).map(|host| &host.id));
        let since = look.now.checked_sub(EMPTIED_SECONDS).filter(|&at| at >= recovered(look.now));
        for host in self.emptied.since(since) {
            let due = self.emptied.began(host).max(recovered(look.now)) + EMPTIED_SECONDS;
            if is_past_its_turn(look, host, due, look.now) {
                violations.add(Breach::ReleasedLate, format!("{host} is held with no work on it"));
            }
        }
        for ending in look.endings {
            // A drain of 48 hours ends when its hook does.
            let is_due = ending.notice_at.is_some_and(|at| ending.at >= at + 48 * HOUR);
            if ending.fate == Fate::TimedOut && ending.at > recovered(ending.at) && !is_due {
                violations
                    .add(Breach::ReleasedLate, format!("the hook of {} timed out", ending.host));
            }
        }
    }
}

fn calls_of_a_step(look: &Look<'_>) -> u64 {
    CALLS_IN_A_STEP * look.world.latency_ms / 1000
}

/// Whether a host that was `due`, and held `until` then, has had a step and its turn among the others.
fn is_past_its_turn(look: &Look<'_>, host: &str, due: u64, until: u64) -> bool {
    // A step that ECS's rate limit refuses fails like any other, but the drainer must pace its next.
    let refused_at = look.world.record.rate_limited_at.get(DRAINER);
    let was_refused = refused_at.is_some_and(|at| at + RECOVERY_SECONDS >= until);
    let step = STEP_SECONDS + calls_of_a_step(look) + u64::from(was_refused) * RECOVERY_SECONDS;
    let turn = || {
        let endings = look.world.record.endings.iter();
        let ahead = endings.filter(|e| e.fate == Fate::Released && (due..until).contains(&e.at));
        // Each of the others that are held may have its notice and its next check in the queue.
        let held = look.hosts.iter().filter(|it| it.id != host && it.state == "Terminating:Wait");
        let ahead = (ahead.count() + 2 * held.count()) as u64;
        (ahead / STEPS_AT_ONCE * calls_of_a_step(look))
            .max(ahead * READS_IN_A_STEP / READS_A_SECOND)
    };
    until > due + step && until > due + step + turn()
}
