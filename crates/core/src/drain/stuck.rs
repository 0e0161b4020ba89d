//! With `DRAINING_TIMEOUT=auto`: whether anything on a host could still leave by itself.
//!
//! While something could, the drain lasts as long as the hook allows. Only a host that is seen to be
//! stuck, without a break, gets a shorter deadline. What can't be read may leave.

use jiff::Timestamp;

use super::deadline::tolerance;
use super::{Cause, Chain, Seen};
use crate::log::Stuck;
use crate::model::Task;
use crate::settings::DrainSettings;

impl Chain {
    /// Brings the time since which the host is stuck up to date. Returns why, if that time is now.
    /// `before` is the drain as its message had it.
    pub(super) fn watch(
        &mut self,
        before: &Self,
        (seen, work): (&Seen, &[&Task]),
        settings: &DrainSettings,
        now: Timestamp,
    ) -> Option<Stuck> {
        let since = self.progress.stuck_since.take();
        if !settings.deadline_follows_tasks() || self.action.is_none() || seen.failure.is_some() {
            return None;
        }
        // A late step may have missed a break, or the time for StopTask.
        let since = since.filter(|_| before.lateness(now) <= tolerance(settings));
        let had_stop_task = since
            .and(before.progress.reviewed_at)
            .is_some_and(|at| before.stop_is_due(settings, at));
        let since = since.filter(|_| {
            had_stop_task || self.progress.disconnected || !before.is_emptying(seen, work)
        });
        if seen.registrations.is_none() {
            // A poll can see a break, but reads too little to tell more. No task is stopped on one.
            self.progress.stuck_since = since;
            return None;
        }
        let why = self.why_stuck(seen, work, had_stop_task, now)?;
        if since.is_none() && !seen.listed && why != Stuck::Disconnected {
            // The last listing may have missed a task that is still leaving, so the next step lists.
            self.progress.listed = false;
            return None;
        }
        self.progress.stuck_since = since.or(Some(now));
        since.is_none().then_some(why)
    }

    /// Whether some work is stopping, or has gone since the last look, as when its service scales in.
    fn is_emptying(&self, seen: &Seen, work: &[&Task]) -> bool {
        work.iter().any(|task| task.stopping) || self.has_lost_work(seen)
    }

    pub(super) fn has_lost_work(&self, seen: &Seen) -> bool {
        let mut carried = self.progress.tasks.iter().filter(|(_, cause)| cause.is_work());
        carried.any(|(id, _)| seen.tasks.iter().all(|task| task.id != *id))
    }

    fn why_stuck(
        &self,
        seen: &Seen,
        work: &[&Task],
        had_stop_task: bool,
        now: Timestamp,
    ) -> Option<Stuck> {
        if self.progress.disconnected {
            return Some(Stuck::Disconnected);
        }
        let mut why = Stuck::CannotMove;
        for task in work {
            let stopping = task.stopping || self.cause(task, seen, now) == Cause::Stopping;
            let is_queued = task.service.as_ref().is_some_and(|name| seen.queued.contains(name));
            match Cause::of(task, &seen.services, now) {
                // The drainer's own StopTask doesn't lift the deadline that it was sent for.
                _ if stopping && had_stop_task => {}
                _ if stopping || task.protected || !seen.protection_read => return None,
                Cause::Percentages => {}
                Cause::NoRoom if seen.group_is_closing => why = Stuck::NowhereToGo,
                Cause::Replacing if seen.group_is_closing && is_queued => why = Stuck::NowhereToGo,
                _ => return None,
            }
        }
        (!work.is_empty()).then_some(why)
    }
}
