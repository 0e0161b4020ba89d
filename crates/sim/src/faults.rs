//! What can go wrong with a call or a message.

use std::collections::{BTreeMap, BTreeSet};

/// A stale read shows ECS as it was up to this long ago.
pub(crate) const MOST_STALE_MS: u64 = 4000;

/// The faults in force. Each number is a chance, per call or per message. An action goes by its
/// name in IAM.
#[derive(Debug, Clone, Default)]
pub struct Faults {
    /// Throttled, whatever the rate.
    pub throttle: f64,
    /// HTTP 500, with no effect.
    pub server_error: f64,
    /// No reply, and no effect.
    pub timeout: f64,
    /// The call takes effect, and its reply is lost.
    pub lost_reply: f64,
    /// An ECS read shows the past.
    pub stale_read: f64,
    /// A page is short, perhaps empty.
    pub short_page: f64,
    /// A message is delivered twice.
    pub duplicate: f64,
    /// A message is held back for up to 30 s, so that others pass it.
    pub reorder: f64,
    /// The invocation dies just before or just after the call.
    pub crash: f64,
    /// A task shows as STOPPED once it is told to stop. AWS never does this: it takes the wait for
    /// STOPPED out of a drainer, to show that a checker notices.
    pub hide_stopping: bool,
    /// Every ECS call fails.
    pub ecs_down: bool,
    /// The hook's queue no longer exists, though the hook still names it.
    pub queue_deleted: bool,
    /// GetMetricData succeeds, but each result has this `StatusCode` and no points.
    pub metric_status: Option<&'static str>,
    /// The zones, by index, whose subnet EC2 no longer knows, though a group or a service names it.
    pub deleted_subnets: BTreeSet<usize>,
    /// Actions that fail for good, each after this many more calls.
    pub failing: BTreeMap<String, u32>,
    /// Actions that every caller is denied.
    pub denied: BTreeSet<String>,
    /// Actions whose every call is throttled.
    pub throttled: BTreeSet<&'static str>,
    /// Actions whose every call has no effect, and no reply.
    pub hanging: BTreeSet<&'static str>,
    /// Actions whose every call takes effect, and loses its reply.
    pub replies_lost: BTreeSet<&'static str>,
}
