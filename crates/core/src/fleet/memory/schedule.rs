//! When a job may come again. ECS shows no schedule, so this goes by its last runs.

use jiff::{SignedDuration, Timestamp};

use super::record::RecentJob;

/// Time for moved tasks to land, and for a host to be launched and to join.
pub(crate) const MINUTES_AHEAD: i64 = 10;
const MINUTES_LATE: i64 = 2;
/// A job that comes more often may have no schedule, unless it keeps to a period.
const SELDOM: SignedDuration = SignedDuration::from_mins(28);
/// Such a job, or a half-hourly one, has come again by then.
const NEXT_RUN_WITHIN: SignedDuration = SignedDuration::from_mins(33);
/// A shorter period leaves no whole minute in which its job is not due.
const SHORTEST_PERIOD: u32 = 5;
/// The runs of a schedule are no further off it.
const ON_TIME: SignedDuration = SignedDuration::from_secs(20);

impl RecentJob {
    /// The minutes of its period, if the next run keeps to one by coming after this `gap`. A run between
    /// any two may have been refused, unseen.
    pub(super) fn period_with(&self, gap: SignedDuration) -> Option<u32> {
        let last = self.interval()?;
        let minutes = u32::try_from(nearest_minutes(last.min(gap))).ok()?;
        let period = SignedDuration::from_mins(minutes.into());
        let keeps_to_it =
            |time: SignedDuration| (1..=2).any(|runs| (time - period * runs).abs() <= ON_TIME);
        (minutes >= SHORTEST_PERIOD && keeps_to_it(last) && keeps_to_it(gap)).then_some(minutes)
    }

    /// Its period, or else the time from the run before it.
    fn interval(&self) -> Option<SignedDuration> {
        let period = self.period.map(|it| SignedDuration::from_mins(it.into()));
        period.or(self.previous_at.map(|at| self.began_at.duration_since(at)))
    }

    /// Whether, so many `minutes` from now, it is due within as many as are `ahead`: by its interval, or by the
    /// minutes of the hour of its last two runs.
    pub(crate) fn is_due(&self, now: Timestamp, minutes: i64, ahead: i64) -> bool {
        let comes = |at, period| comes_again(now.duration_since(at), period, minutes, ahead);
        // An interval says nothing once two of its runs have failed to come.
        let interval = self.interval().filter(|&it| now.duration_since(self.began_at) / 3 < it);
        let interval = interval.map(nearest_minutes).filter(|&it| it > MINUTES_LATE);
        interval.is_some_and(|it| comes(self.began_at, it))
            || [Some(self.began_at), self.previous_at].into_iter().flatten().any(|at| comes(at, 60))
    }

    /// Whether it is too new or too irregular for its last runs to tell.
    pub(crate) fn may_come_any_minute(&self, now: Timestamp) -> bool {
        now.duration_since(self.began_at) < NEXT_RUN_WITHIN
            && self.period.is_none()
            && self.interval().is_none_or(|it| it < SELDOM)
    }
}

/// Whether what began at this minute of an earlier hour is due now. Most schedules keep to their minutes.
pub(crate) fn is_due_by_the_hour(began_at: Timestamp, now: Timestamp) -> bool {
    comes_again(now.duration_since(began_at), 60, 0, MINUTES_AHEAD)
}

/// The same for what began so long `ago`, and comes each `period` minutes.
fn comes_again(ago: SignedDuration, period: i64, minutes: i64, ahead: i64) -> bool {
    let ago = ago.as_mins();
    // Later runs are taken to come on time, unless it has missed one.
    let may_be_late = (minutes == 0 && ago >= period) || ago > period + MINUTES_LATE;
    let minute = (ago + minutes) % period;
    minute >= period - ahead.min(period / 2) || (may_be_late && minute <= MINUTES_LATE)
}

pub(super) fn nearest_minutes(time: SignedDuration) -> i64 {
    (time.as_secs() + 30) / 60
}
