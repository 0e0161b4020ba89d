//! When a drain looks again.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::{SignedDuration, Timestamp};

use super::Chain;
use crate::log::{Decision, Reason};
use crate::model::TerminationHook;
use crate::settings::DrainSettings;

/// Long enough for ECS's reads to show a change.
pub(super) const SETTLE: SignedDuration = SignedDuration::from_secs(5);
const QUICK_POLL_SECONDS: i64 = 10;
const SLOW_POLL_SECONDS: i64 = 60;
/// Lambda's loop detection drops a chain's 16th message. The notice is the first; one is spare.
const MOST_HOPS: u32 = 14;
/// The heartbeat timeout of the reference stack's hook.
const REFERENCE_HEARTBEAT_SECONDS: i64 = 600;
/// Keeps heartbeats within that, with time for one redelivery.
const LONGEST_HOP_SECONDS: i64 = REFERENCE_HEARTBEAT_SECONDS - 70;

/// How soon the next look is wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    /// Something is about to happen: tasks are stopping, or the host may register.
    Quick,
    /// Tasks are running, and the longer they have, the longer they may.
    Patient,
    /// A call failed. Drains that were throttled together must not return together.
    BackOff,
}

/// The longest that the hops can make a drain.
const COVERED_SECONDS: i64 = MOST_HOPS as i64 * LONGEST_HOP_SECONDS;

/// `DRAINING_TIMEOUT`, or the most that `auto` allows.
pub fn longest_drain(settings: &DrainSettings) -> SignedDuration {
    settings.timeout.unwrap_or_else(|| {
        if settings.loop_allowed {
            return TerminationHook::LONGEST_WAIT;
        }
        // One hop must end when StopTask is due, which leaves a part of a later one unused.
        let unused = (-settings.stop_tasks_before.as_secs()).rem_euclid(LONGEST_HOP_SECONDS);
        SignedDuration::from_secs(COVERED_SECONDS - unused)
    })
}

/// Warns of a timeout that the hops can't cover.
pub fn start_warning(settings: &DrainSettings) -> Option<Decision> {
    let too_long = settings.timeout.is_none_or(|timeout| timeout.as_secs() > COVERED_SECONDS);
    (too_long && !settings.loop_allowed)
        .then(|| Reason::LoopDetection { seconds: COVERED_SECONDS }.into())
}

/// The longest that a drain can go without a heartbeat, if one of its steps fails.
pub fn longest_silence(settings: &DrainSettings) -> SignedDuration {
    let seconds =
        if settings.loop_allowed { 2 * SLOW_POLL_SECONDS } else { REFERENCE_HEARTBEAT_SECONDS };
    SignedDuration::from_secs(seconds).min(longest_drain(settings))
}

impl Chain {
    /// How many more messages may be sent, if loop detection limits them.
    pub(super) fn hops_left(&self, settings: &DrainSettings) -> Option<i64> {
        (!settings.loop_allowed).then(|| MOST_HOPS.saturating_sub(self.progress.hops).into())
    }

    /// The latest time that the hops left can reach.
    pub(super) fn reach(&self, settings: &DrainSettings, now: Timestamp) -> Timestamp {
        let reach = |hops| now + SignedDuration::from_secs(hops * LONGEST_HOP_SECONDS);
        self.hops_left(settings).map_or(Timestamp::MAX, reach)
    }

    /// Seconds until the next look: a poll at `pace`, or sooner for `due` or a deadline.
    pub(super) fn delay_seconds(
        &self,
        pace: Pace,
        due: Option<Timestamp>,
        settings: &DrainSettings,
        now: Timestamp,
    ) -> i64 {
        // Rounded up, or the look would come just too early and cost a hop.
        let until = |time: Timestamp| (time.duration_since(now).as_millis() as i64 + 999) / 1000;
        let remaining = until(self.expected_deadline(settings));
        let next_due = [due, self.stop_at(settings), Some(self.deadline(settings))]
            .into_iter()
            .flatten()
            .map(until)
            .filter(|&seconds| seconds > 0)
            .min()
            .unwrap_or(i64::MAX);
        let poll = self.poll_seconds(pace, now);
        match self.hops_left(settings) {
            None => poll.min(next_due),
            Some(hops) => {
                let spread = remaining / hops.max(1);
                // Any less, and the hops left could not reach the deadline, or would have to pass
                // over the stop time to reach it.
                let least_for =
                    |seconds: i64, hops: i64| seconds - (hops - 1).max(0) * LONGEST_HOP_SECONDS;
                let after_stop = self.time_to_stop(settings).as_secs();
                let hops_to_stop =
                    hops - (after_stop + LONGEST_HOP_SECONDS - 1) / LONGEST_HOP_SECONDS;
                let to_stop =
                    (hops_to_stop > 0).then(|| least_for(remaining - after_stop, hops_to_stop));
                let least = least_for(remaining, hops).max(to_stop.unwrap_or(0));
                poll.max(spread).min(next_due).max(least).min(LONGEST_HOP_SECONDS)
            }
        }
    }

    fn poll_seconds(&self, pace: Pace, now: Timestamp) -> i64 {
        let age =
            now.duration_since(self.progress.began_late_at.unwrap_or(self.started_at)).as_secs();
        let patient = (age / 6).clamp(QUICK_POLL_SECONDS, SLOW_POLL_SECONDS);
        match pace {
            Pace::Quick => QUICK_POLL_SECONDS,
            Pace::Patient => patient,
            Pace::BackOff => {
                let mut hasher = DefaultHasher::new();
                (self.label(), self.progress.hops).hash(&mut hasher);
                let longest = (2 * patient).min(SLOW_POLL_SECONDS);
                longest - (hasher.finish() % (longest as u64 / 2)) as i64
            }
        }
    }
}
