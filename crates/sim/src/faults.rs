//! What can go wrong, and what AWS leaves unconfirmed.

use std::collections::{BTreeMap, BTreeSet};

/// A stale read shows ECS as it was up to this long ago.
pub(crate) const MOST_STALE_MS: u64 = 4000;

/// The faults in force. Each number is a chance, per call or per message.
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
    /// Actions that fail for good, each after this many more calls.
    pub failing: BTreeMap<String, u32>,
    /// Actions that every caller is denied.
    pub denied: BTreeSet<String>,
}

/// Faults that hit every call of some actions, each given by its IAM name.
#[derive(Debug, Clone, Default)]
#[doc(hidden)]
pub struct Outages {
    /// Throttled, whatever the rate.
    pub throttled: BTreeSet<&'static str>,
    /// The call takes effect, and its reply is lost.
    pub replies_lost: BTreeSet<&'static str>,
}

/// An answer to each thing that AWS's documentation leaves open.
#[derive(Debug, Clone, Default)]
pub struct Quirks {
    /// UpdateContainerInstancesState refuses with an exception, not in `failures[]`.
    pub refusal_is_exception: bool,
    /// Setting a DRAINING host to DRAINING is refused.
    pub redrain_is_refused: bool,
    /// ListTasks on a host that is gone fails, rather than lists its stopped tasks.
    pub lost_host_is_error: bool,
    /// That failure is a `ClientException`, not an `InvalidParameterException`.
    pub lost_host_is_client_error: bool,
    /// A draining host's daemons also wait for standalone tasks.
    pub daemons_wait_for_standalone: bool,
    /// Task protection keeps a task on a draining host.
    pub protection_holds_drain: bool,
    /// The remaining resources list the GPUs in use too.
    pub used_gpus_are_listed: bool,
    /// The placement-failure event repeats each minute, rather than comes once.
    pub placement_events_repeat: bool,
    /// Auto Scaling's throttling code is `RateExceeded`, not `Throttling`.
    pub rate_exceeded: bool,
    /// An instance refresh waits for each drain before the next.
    pub refresh_waits_for_drain: bool,
}

impl Quirks {
    /// Tosses a coin for each.
    pub fn random(rng: &mut fastrand::Rng) -> Self {
        Self {
            refusal_is_exception: rng.bool(),
            redrain_is_refused: rng.bool(),
            lost_host_is_error: rng.bool(),
            lost_host_is_client_error: rng.bool(),
            daemons_wait_for_standalone: rng.bool(),
            protection_holds_drain: rng.bool(),
            used_gpus_are_listed: rng.bool(),
            placement_events_repeat: rng.bool(),
            rate_exceeded: rng.bool(),
            refresh_waits_for_drain: rng.bool(),
        }
    }
}
