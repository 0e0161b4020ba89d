//! When a drain's tasks are stopped and when it ends, and how the drainer's own lateness moves that.
//!
//! Lateness moves the deadline once at most. So the move is kept until the stop time, when tasks would
//! first lose by the lateness: a notice that is two minutes late must not use up what a later
//! outage needs.

use jiff::{SignedDuration, Timestamp};

use super::pace::longest_drain;
use super::{Chain, Seen};
use crate::model::{Status, TerminationHook};
use crate::settings::DrainSettings;

/// EC2 takes a Spot instance this long after its warning, whatever a hook says.
pub(super) const SPOT_WARNING: SignedDuration = SignedDuration::from_secs(120);
/// The margin that `STOP_TASKS_BEFORE_TIMEOUT` is meant to have for a slow step.
const MOST_TOLERANCE: SignedDuration = SignedDuration::from_secs(60);

/// With `auto`, the deadline of a host on which nothing can leave by itself, from when that began.
const STUCK_TIMEOUT: SignedDuration = SignedDuration::from_mins(30);
/// A message fails for this long before it is a dead letter, which may be moved back at any time.
const STALE_MESSAGE: SignedDuration = SignedDuration::from_mins(30);

/// A step that is overdue by no more than this is on time.
pub(super) fn tolerance(settings: &DrainSettings) -> SignedDuration {
    MOST_TOLERANCE.min(longest_drain(settings) / 10)
}

impl Chain {
    fn timeout(&self, settings: &DrainSettings) -> SignedDuration {
        match self.progress.heartbeat_seconds {
            _ if self.action.is_none() => SPOT_WARNING,
            Some(seconds) if settings.deadline_follows_tasks() => TerminationHook::limit(seconds),
            _ => longest_drain(settings),
        }
    }

    /// The deadline of a stuck host, if that is the sooner one.
    fn stuck_deadline(&self, settings: &DrainSettings) -> Option<Timestamp> {
        let deadline = self.progress.stuck_since? + STUCK_TIMEOUT;
        (deadline < self.started_at + self.timeout(settings)).then_some(deadline)
    }

    /// From StopTask to the deadline. Zero if tasks are never stopped.
    pub(super) fn time_to_stop(&self, settings: &DrainSettings) -> SignedDuration {
        let is_stuck = self.stuck_deadline(settings).is_some();
        let timeout = if is_stuck { STUCK_TIMEOUT } else { self.timeout(settings) };
        settings.stop_tasks_before.min(timeout / 2)
    }

    pub fn deadline(&self, settings: &DrainSettings) -> Timestamp {
        let ordinary = self.started_at + self.timeout(settings);
        if settings.deadline_follows_tasks() {
            return self.stuck_deadline(settings).unwrap_or(ordinary);
        }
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
        if settings.deadline_follows_tasks() {
            return self.deadline(settings);
        }
        let to_come = self.progress.moved_deadline.unwrap_or(self.end_of_whole_drain(settings));
        to_come.max(self.deadline(settings))
    }

    /// Whether its action may be long over: the drain is older than an ordinary one can be. With
    /// `auto` any age is ordinary, but only for a drain that was under way at a recent step.
    pub fn is_overdue(&self, settings: &DrainSettings, now: Timestamp) -> bool {
        let last_under_way = self.progress.due_at.filter(|_| self.progress.listed);
        now >= self.started_at + self.timeout(settings)
            || (settings.timeout.is_none()
                && now >= last_under_way.unwrap_or(self.started_at) + STALE_MESSAGE)
    }

    /// How long after this step was due `at` is.
    pub(super) fn lateness(&self, at: Timestamp) -> SignedDuration {
        at.duration_since(self.progress.due_at.unwrap_or(self.started_at))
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
        // A number that has just replaced `auto` may put the deadline in the past.
        let was_auto = std::mem::replace(&mut self.progress.auto, settings.timeout.is_none());
        let shortened = was_auto && !self.progress.auto;
        if settings.deadline_follows_tasks() {
            self.progress.moved_deadline = None;
        }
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
        // No hook waits longer than `auto` does, and a late step starts a stuck host's time again.
        if now < deadline - time_to_stop || settings.deadline_follows_tasks() {
            return None;
        }

        let stopped_by = last_stop.filter(|_| late || shortened).map(|at| at + time_to_stop);
        let wanted = self.end_of_whole_drain(settings).max(stopped_by.unwrap_or(deadline));
        // Past either limit the host would end, or the chain would, before StopTask had its time.
        let hook_ends = self.started_at + TerminationHook::LONGEST_WAIT;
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
