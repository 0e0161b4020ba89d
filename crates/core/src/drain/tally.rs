//! The drainer's metrics.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::settings::DrainSettings;

/// How a drain ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tally {
    /// From the notice to the end.
    pub seconds: i64,
    /// The deadline came before the host was known to be empty.
    pub deadline_hit: bool,
    /// Tasks, daemons aside, that were not seen to stop.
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

/// The metric line for tasks, daemons aside, that a step has given StopTask.
pub fn tasks_stopped_line(tasks: u32, settings: &DrainSettings, now: Timestamp) -> Option<String> {
    metric_line(&[("TasksStopped", "Count", tasks.into())], settings, now).filter(|_| tasks > 0)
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
