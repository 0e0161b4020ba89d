//! The drainer's metrics.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Chain;
use crate::settings::DrainSettings;

/// A drain that lasts longer than this alarms.
pub(super) const LONG_DRAIN: SignedDuration = SignedDuration::from_hours(3);

/// How a drain ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tally {
    /// From the notice to the end.
    pub seconds: i64,
    /// The deadline came before the host was known to be empty.
    pub deadline_hit: bool,
    /// Tasks, daemons and boot-time tasks aside, that were not seen to stop in time.
    pub tasks_cut: usize,
}

impl Tally {
    /// A log line in CloudWatch's embedded metric format; none without a namespace.
    pub fn to_metric_line(self, settings: &DrainSettings, now: Timestamp) -> Option<String> {
        let mut metrics = vec![
            ("DrainSeconds", "Seconds", self.seconds),
            ("DeadlinesHit", "Count", self.deadline_hit.into()),
        ];
        // A host that could not be seen at its deadline may have had any number of tasks.
        let count_is_known = !self.deadline_hit || self.tasks_cut > 0;
        metrics.extend(count_is_known.then_some(("TasksCut", "Count", self.tasks_cut as i64)));
        metric_line(&metrics, settings, now)
    }
}

/// The metric line for the work that a step of this drain has given StopTask. A Spot host ends
/// whatever is done, so only the others count as `TasksForced`, which has an alarm.
pub fn tasks_stopped_line(
    chain: &Chain,
    tasks: u32,
    settings: &DrainSettings,
    now: Timestamp,
) -> Option<String> {
    let mut metrics = vec![("TasksStopped", "Count", tasks.into())];
    metrics.extend((!chain.is_interrupted()).then(|| ("TasksForced", "Count", tasks.into())));
    metric_line(&metrics, settings, now).filter(|_| tasks > 0)
}

/// The metric line for a drain that goes on, if it is a long one.
pub fn long_drain_line(chain: &Chain, settings: &DrainSettings, now: Timestamp) -> Option<String> {
    chain.is_long(now).then(|| metric_line(&[("LongDrains", "Count", 1)], settings, now))?
}

impl Chain {
    pub(super) fn is_long(&self, now: Timestamp) -> bool {
        now.duration_since(self.started_at) > LONG_DRAIN
    }
}

/// Each metric is a name, a unit and a value.
fn metric_line(
    metrics: &[(&str, &str, i64)],
    settings: &DrainSettings,
    now: Timestamp,
) -> Option<String> {
    let declared = metrics.iter().map(|(name, unit, _)| json!({"Name": name, "Unit": unit}));
    let mut line = json!({
        "_aws": {
            "Timestamp": now.as_millisecond(),
            "CloudWatchMetrics": [{
                "Namespace": settings.namespace.as_ref()?,
                "Dimensions": [["ClusterName"]],
                "Metrics": Value::from_iter(declared),
            }],
        },
        "ClusterName": settings.cluster.name(),
    });
    metrics.iter().for_each(|&(name, _, value)| line[name] = value.into());
    Some(line.to_string())
}
