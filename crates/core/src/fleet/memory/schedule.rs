//! When a job may come again. ECS shows no schedule, so this goes by its last runs.

use jiff::{SignedDuration, Timestamp};

use super::record::RecentJob;

/// Time for moved tasks to land, and for a host to be launched and to join.
const MINUTES_AHEAD: i64 = 10;
const MINUTES_LATE: i64 = 2;
/// A job that comes more often may have no schedule.
const SELDOM: SignedDuration = SignedDuration::from_mins(28);
/// Such a job, or a half-hourly one, has come again by then.
const NEXT_RUN_WITHIN: SignedDuration = SignedDuration::from_mins(33);

impl RecentJob {
    /// The time from the run before it.
    fn interval(&self) -> Option<SignedDuration> {
        self.previous_at.map(|at| self.began_at.duration_since(at))
    }

    /// Whether it is due so many `minutes` from now: by its last interval, or by the minutes of the hour of its last two runs.
    pub(crate) fn is_due(&self, now: Timestamp, minutes: i64) -> bool {
        // An interval says nothing once two of its runs have failed to come.
        let interval = self.interval().filter(|&it| now.duration_since(self.began_at) / 3 < it);
        let interval = interval.map(|it| (it.as_secs() + 30) / 60).filter(|&it| it > MINUTES_LATE);
        let mut runs = [Some(self.began_at), self.previous_at].into_iter().flatten();
        interval.is_some_and(|it| comes_again(self.began_at, it, now, minutes))
            || runs.any(|at| comes_again(at, 60, now, minutes))
    }

    /// Whether it is too new or too frequent for its last runs to tell.
    pub(crate) fn may_come_any_minute(&self, now: Timestamp) -> bool {
        now.duration_since(self.began_at) < NEXT_RUN_WITHIN
            && self.interval().is_none_or(|it| it < SELDOM)
    }
}

/// Whether what began at this minute of an earlier hour is due now. Most schedules keep to their minutes.
pub(crate) fn is_due_by_the_hour(began_at: Timestamp, now: Timestamp) -> bool {
    comes_again(began_at, 60, now, 0)
}

/// Whether what comes each `period` minutes is due so many `minutes` from now.
fn comes_again(began_at: Timestamp, period: i64, now: Timestamp, minutes: i64) -> bool {
    let ago = now.duration_since(began_at).as_mins();
    // Later runs are taken to come on time, unless it has missed one.
    let may_be_late = (minutes == 0 && ago >= period) || ago > period + MINUTES_LATE;
    let minute = (ago + minutes) % period;
    minute >= period - MINUTES_AHEAD.min(period / 2) || (may_be_late && minute <= MINUTES_LATE)
}
