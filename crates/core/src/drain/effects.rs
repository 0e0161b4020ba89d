//! What one step of a drain does.

use jiff::{SignedDuration, Timestamp};

use super::{Cause, Chain, Tally};
use crate::log::Decision;
use crate::settings::DrainSettings;

/// One step: the effects in order, then the end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Plan {
    /// None of these may block the drain: a later step sees what failed, and plans it again.
    pub effects: Vec<Effect>,
    /// What is done last.
    pub end: End,
    /// The reasons, for the log.
    pub decisions: Vec<Decision>,
}

/// A change to make.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    /// Extends the lifecycle action. It comes first: if the action is gone, the step ends there,
    /// and a replayed notice can't drain a host that has returned to service.
    Heartbeat,
    /// Removes `ballast.retiring` from these registrations, so that the scaler never undoes the drain.
    EraseRetiring(Vec<String>),
    /// Gives these registrations `ballast.interrupted`, with the time of EC2's warning.
    MarkInterrupted(Vec<String>, Timestamp),
    /// Sets these registrations to DRAINING.
    Drain(Vec<String>),
    /// Stops these tasks, and gives ECS this reason.
    Stop(Vec<String>, &'static str),
}

/// How a step ends.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum End {
    /// Enqueues the next step.
    Wait(Wait),
    /// Completes the lifecycle action, if there is one.
    Release {
        /// Logged once that is done.
        decision: Decision,
        /// Counted once that is done.
        tally: Tally,
        /// Enqueued if it fails for now. With none, the message fails.
        retry: Option<Wait>,
    },
    Done,
}

/// A DRAIN_WAIT to send.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wait {
    pub chain: Chain,
    pub delay_seconds: i64,
}

impl Wait {
    /// The message, if it is sent at `now`. A step that ECS slowed must not make the next seem late.
    pub fn body(&self, now: Timestamp) -> String {
        let mut chain = self.chain.clone();
        chain.progress.due_at = Some(now + SignedDuration::from_secs(self.delay_seconds));
        chain.to_body()
    }

    /// ECS has accepted StopTask for this task. True if that lost work: if the task was still
    /// `live`, and neither a daemon nor a boot-time task.
    pub fn task_was_stopped(&mut self, id: &str, live: bool) -> bool {
        let tasks = &mut self.chain.progress.tasks;
        if !live {
            tasks.remove(id);
        }
        let work = tasks.get_mut(id).filter(|cause| cause.is_work());
        work.map(|cause| *cause = Cause::Stopping).is_some()
    }

    /// The role lacks StopTask, so the deadline gives back the time that it gained for that.
    pub fn stop_was_denied(&mut self, settings: &DrainSettings, now: Timestamp) {
        let end = self.chain.end_of_whole_drain(settings);
        let progress = &mut self.chain.progress;
        progress.moved_deadline = progress.moved_deadline.map(|at| at.min(end));
        if self.chain.deadline(settings) <= now {
            self.delay_seconds = 1;
        }
    }
}
