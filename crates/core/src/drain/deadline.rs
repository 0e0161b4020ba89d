//! When a drain's tasks are stopped and when it ends, and how the drainer's own lateness moves that.
//!
//! The deadline moves once at most. So the move is kept until the stop time, when tasks would
//! first lose by the lateness: a notice that is two minutes late must not use up what a later
//! outage needs.

use jiff::{SignedDuration, Timestamp};

use super::{Chain, Seen};
use crate::model::Status;
use crate::settings::{DrainSettings, LONGEST_DRAIN_SECONDS};

/// EC2 takes a Spot instance this long after its warning, whatever a hook says.
const SPOT_WARNING: SignedDuration = SignedDuration::from_secs(120);
/// The margin that `STOP_TASKS_BEFORE_TIMEOUT` is meant to have for a slow step.
const MOST_TOLERANCE: SignedDuration = SignedDuration::from_secs(60);

/// A step that is overdue by no more than this is on time.
fn tolerance(settings: &DrainSettings) -> SignedDuration {
    MOST_TOLERANCE.min(settings.timeout / 10)
}

impl Chain {
    fn timeout(&self, settings: &DrainSettings) -> SignedDuration {
        if self.action.is_some() { settings.timeout } else { SPOT_WARNING }
    }

    /// From StopTask to the deadline. Zero if tasks are never stopped.
    pub(super) fn time_to_stop(&self, settings: &DrainSettings) -> SignedDuration {
        settings.stop_tasks_before.min(self.timeout(settings) / 2)
    }

    pub(super) fn deadline(&self, settings: &DrainSettings) -> Timestamp {
        let ordinary = self.started_at + self.timeout(settings);
        self.progress.moved_deadline.map_or(ordinary, |moved| moved.max(ordinary))
    }

    /// When the remaining tasks get StopTask, if ever.
    pub(super) fn stop_at(&self, settings: &DrainSettings) -> Option<Timestamp> {
        let before = self.time_to_stop(settings);
        before.is_positive().then(|| self.deadline(settings) - before)
    }

    pub(super) fn stop_is_due(&self, settings: &DrainSettings, now: Timestamp) -> bool {
        self.stop_at(settings).is_some_and(|at| now >= at)
    }

    /// The deadline of a whole drain from when this one really began.
    pub(super) fn end_of_whole_drain(&self, settings: &DrainSettings) -> Timestamp {
        self.progress.began_late_at.unwrap_or(self.started_at) + self.timeout(settings)
    }

    /// The deadline, with the move that a late start still has to come.
    pub(super) fn expected_deadline(&self, settings: &DrainSettings) -> Timestamp {
        let to_come = self.progress.moved_deadline.unwrap_or(self.end_of_whole_drain(settings));
        to_come.max(self.deadline(settings))
    }

    /// Whether the drain is older than an ordinary one can be, so that its action may be long over.
    pub fn is_overdue(&self, settings: &DrainSettings, now: Timestamp) -> bool {
        now >= self.started_at + self.timeout(settings)
    }

    /// Makes up for a late step, and returns the deadline if that moves it. `last_stop` is when the
    /// last of the host's work was told to stop, or `now` while some has not been.
    pub(super) fn allow_for_lateness(
        &mut self,
        seen: &Seen,
        last_stop: Option<Timestamp>,
        settings: &DrainSettings,
        now: Timestamp,
    ) -> Option<Timestamp> {
        if self.action.is_none() || self.progress.moved_deadline.is_some() {
            return None;
        }
        let due_at = self.progress.due_at.unwrap_or(self.started_at);
        let is_late = |at: Timestamp| at.duration_since(due_at) > tolerance(settings);
        let late = is_late(now);
        if late && !self.has_begun(seen) {
            self.progress.began_late_at = Some(now);
        } else if self.progress.hops == 0 {
            // The drain began at the notice's first delivery, or later. SQS remembers when that was.
            self.progress.began_late_at = self.first_delivered_at.filter(|&at| is_late(at));
        }
        let (deadline, time_to_stop) = (self.deadline(settings), self.time_to_stop(settings));
        if now < deadline - time_to_stop {
            return None;
        }

        let stopped_by = last_stop.filter(|_| late).map(|at| at + time_to_stop);
        let wanted = self.end_of_whole_drain(settings).max(stopped_by.unwrap_or(deadline));
        // Past either limit the host would end, or the chain would, before StopTask had its time.
        let hook_ends = self.started_at + SignedDuration::from_secs(LONGEST_DRAIN_SECONDS.into());
        let moved = wanted.min(hook_ends).min(self.reach(settings, now));
        let worth_it = moved > now && moved > deadline + tolerance(settings);
        self.progress.moved_deadline = worth_it.then_some(moved);
        self.progress.moved_deadline
    }

    /// Whether the host is known to have been DRAINING since an earlier step. A notice that comes
    /// again, because its step could not send the next message, has had that step.
    fn has_begun(&self, seen: &Seen) -> bool {
        let has = |status| seen.registrations.iter().flatten().any(|r| r.status == status);
        // Other drainers' messages don't say when they are due, so they may not be late at all.
        let undated_wait = self.progress.hops > 0 && self.progress.due_at.is_none();
        let was_draining =
            undated_wait || self.progress.listed || (self.had_a_step() && has(Status::Draining));
        was_draining && !has(Status::Active)
    }
}
