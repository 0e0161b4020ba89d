//! The pauses that ECS's scheduler makes when it keeps failing to place a service's tasks.

use super::Service;

pub(super) const LONGEST_PAUSE_SECONDS: u64 = 27 * 60;

/// When the scheduler pauses. Each pause is twice the last, up to 27 minutes. AWS documents only
/// that limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BackOff {
    /// How long placement fails before the first pause.
    pub after_seconds: u64,
    pub first_pause_seconds: u64,
}

impl BackOff {
    /// What users have measured: a pause of five minutes, after about 50 s of failures.
    pub const REPORTED: Self = Self { after_seconds: 50, first_pause_seconds: 300 };
    /// The mildest reading of the documentation: pauses that grow from a few seconds.
    pub const GRADUAL: Self = Self { after_seconds: 0, first_pause_seconds: 6 };
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Pause {
    pub(crate) until: u64,
    seconds: u64,
}

impl Service {
    pub(super) fn is_paused(&self, now: u64) -> bool {
        self.pause.is_some_and(|pause| now < pause.until)
    }

    /// Begins the next pause, if placement has failed for long enough, and returns its length.
    pub(super) fn back_off(&mut self, rule: BackOff, now: u64) -> Option<u64> {
        let seconds = match self.pause {
            Some(last) => last.seconds * 2,
            None if now >= self.failing_since? + rule.after_seconds => rule.first_pause_seconds,
            None => return None,
        };
        let seconds = seconds.min(LONGEST_PAUSE_SECONDS);
        self.pause = Some(Pause { until: now + seconds, seconds });
        Some(seconds)
    }
}
