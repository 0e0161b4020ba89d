//! The functions' log. Each line goes to `tracing` as it happens, so a crash or a time-out loses
//! none; the lines are also kept, for callers in the same process.

mod lines;
mod report;

use ballast_core::log::{Decision, Level};

pub(crate) use lines::stamped;
pub use lines::start_logging;
pub use report::Report;

/// The target of Ballast's own events. Each has one field, [`JSON_FIELD`].
const TARGET: &str = "ballast";
/// A line as a JSON object, as `tracing` has no nested fields.
const JSON_FIELD: &str = "json";

/// Writes one decision.
pub fn log_decision(decision: &Decision) {
    match decision.level {
        Level::Info => tracing::info!(target: TARGET, json = decision.to_json()),
        Level::Warn => tracing::warn!(target: TARGET, json = decision.to_json()),
        Level::Error => tracing::error!(target: TARGET, json = decision.to_json()),
    }
}

/// What an invocation, or one record of it, has written.
#[derive(Debug, Default)]
pub(crate) struct Log {
    decisions: Vec<Decision>,
    metric_lines: Vec<String>,
}

impl Log {
    pub(crate) fn say(&mut self, decision: impl Into<Decision>) {
        let decision = decision.into();
        log_decision(&decision);
        self.decisions.push(decision);
    }

    /// Writes a line in CloudWatch's embedded metric format, if there is one.
    pub(crate) fn metric(&mut self, line: Option<String>) {
        line.iter().for_each(|json| tracing::info!(target: TARGET, json));
        self.metric_lines.extend(line);
    }

    pub(crate) fn append(&mut self, other: Self) {
        self.decisions.extend(other.decisions);
        self.metric_lines.extend(other.metric_lines);
    }

    pub(crate) fn into_report<T>(self, result: Result<T, String>) -> Report<T> {
        Report { decisions: self.decisions, metric_lines: self.metric_lines, result }
    }
}
