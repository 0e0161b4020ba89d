//! What a step must look at, and what it saw.
//!
//! An account's ECS reads share 20 calls a second, so most steps only describe the tasks that the
//! message carries. The questions here are asked in order, each with what has been seen so far.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{Cause, Chain};
use crate::model::{Registration, Service, Status, Task};
use crate::settings::DrainSettings;

/// While tasks fail to go, this often: is the host still DRAINING and connected, and what holds them?
const REVIEW_EVERY: SignedDuration = SignedDuration::from_secs(120);

/// What one step saw. A failure leaves the later fields as they began.
#[derive(Debug, Clone, Default)]
pub struct Seen {
    /// The host's registrations, if they were read.
    pub registrations: Option<Vec<Registration>>,
    /// The tasks that have not stopped. One known only by its id has the service "".
    pub tasks: Vec<Task>,
    /// `tasks` includes a whole listing of the host.
    pub listed: bool,
    /// The role can't describe tasks, so `tasks` lacks those that are stopping.
    pub blind: bool,
    /// The services of the tasks, if they were read.
    pub services: Vec<Service>,
    /// Optional actions that the role lacks.
    pub denied: BTreeSet<&'static str>,
    /// Why the look is incomplete.
    pub failure: Option<String>,
}

impl Chain {
    /// The ids of the tasks to describe first.
    pub fn task_ids(&self) -> Vec<String> {
        self.progress.tasks.keys().cloned().collect()
    }

    /// Whether this step may stop a task or release the host, and so must list the host afresh.
    pub fn needs_listing(&self, seen: &Seen, settings: &DrainSettings, now: Timestamp) -> bool {
        let work: Vec<_> =
            seen.tasks.iter().filter(|task| self.cause(task, seen, now) != Cause::Daemon).collect();
        !self.progress.listed
            || work.is_empty()
            || now >= self.deadline(settings)
            || (self.stop_is_due(settings, now) && work.iter().any(|task| !task.stopping))
    }

    /// Whether to read the registrations though no listing is needed.
    pub fn needs_review(&self, seen: &Seen, now: Timestamp) -> bool {
        let due = self.progress.reviewed_at.is_none_or(|at| now.duration_since(at) >= REVIEW_EVERY);
        let should_go =
            |task| !matches!(self.cause(task, seen, now), Cause::Standalone | Cause::Daemon);
        due && (self.progress.disconnected || seen.tasks.iter().any(should_go))
    }

    /// The ARNs of the registrations to list, or `None` if there are none or it is too early: ECS may
    /// not show a task that it placed just before the host became DRAINING.
    pub fn to_list(
        &self,
        seen: &Seen,
        settings: &DrainSettings,
        now: Timestamp,
    ) -> Option<Vec<String>> {
        let registrations = seen.registrations.as_deref()?;
        let settled = self.had_a_step()
            && registrations.iter().all(|registration| registration.status != Status::Active);
        let arns: Vec<_> =
            registrations.iter().filter(|r| r.can_hold_tasks()).map(|r| r.arn.clone()).collect();
        (!arns.is_empty() && (settled || now >= self.deadline(settings))).then_some(arns)
    }

    /// The names of the services to describe.
    pub fn services_to_read(&self, seen: &Seen, now: Timestamp) -> Vec<String> {
        let review = self.needs_review(seen, now);
        let tasks = seen.tasks.iter().filter(|task| match self.cause(task, seen, now) {
            Cause::Unknown => true,
            Cause::Daemon => false,
            _ => review,
        });
        let names: BTreeSet<_> = tasks.filter_map(|task| task.service.clone()).collect();
        names.into_iter().filter(|name| !name.is_empty()).collect()
    }

    /// What holds a task: by this look if it tells, else by the last that did.
    pub(super) fn cause(&self, task: &Task, seen: &Seen, now: Timestamp) -> Cause {
        let before = self.progress.tasks.get(&task.id).copied().unwrap_or(Cause::Unknown);
        // A stale read can show a stopping task as running, but no task goes back.
        let stopping = task.stopping || before == Cause::Stopping;
        let current = Cause::of(task, &seen.services, now);
        match if current == Cause::Unknown { before } else { current } {
            // An unknown task may yet turn out to be a daemon's.
            cause @ (Cause::Daemon | Cause::Unknown) => cause,
            _ if stopping => Cause::Stopping,
            cause => cause,
        }
    }
}
