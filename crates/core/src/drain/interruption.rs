//! A host that EC2 is taking back while its group terminates it, and which so has two drains.
//!
//! The warning's drain stops the tasks and counts those that are cut. The notice's only holds the
//! host until it is empty or gone.

use jiff::Timestamp;

use super::deadline::SPOT_WARNING;
use super::{Chain, Seen};
use crate::model::STALE_WARNING;

impl Chain {
    /// Notes the warning that another drain has left on the host.
    pub(super) fn notice_interruption(&mut self, seen: &Seen, now: Timestamp) {
        let marks = seen.registrations.iter().flatten().filter_map(|r| r.attributes.interrupted_at);
        let at =
            marks.max().filter(|&at| self.action.is_some() && at > self.started_at - STALE_WARNING);
        self.progress.interrupted_at = at.map(|at| at.min(now)).or(self.progress.interrupted_at);
    }

    /// Whether the host's tasks are lost to EC2, and not to this drain's deadline.
    pub(super) fn is_interrupted(&self) -> bool {
        self.action.is_none() || self.progress.interrupted_at.is_some()
    }

    /// Whether the two minutes of another drain's warning are up.
    pub(super) fn outlives_warning(&self, now: Timestamp) -> bool {
        self.progress.interrupted_at.is_some_and(|at| now.duration_since(at) >= SPOT_WARNING)
    }
}
