//! What an invocation hands back to its binary.

use std::io::Write;

use ballast_core::log::Decision;

/// The outcome of one invocation, with its log.
#[derive(Debug)]
pub struct Report<T> {
    /// What was decided, and why.
    pub decisions: Vec<Decision>,
    /// Log lines in CloudWatch's embedded metric format.
    pub metric_lines: Vec<String>,
    /// The reply to Lambda, or why the invocation fails.
    pub result: Result<T, String>,
}

impl<T> Report<T> {
    /// Writes the log to standard output, and returns the result. It is for a program with no
    /// `tracing` subscriber: one that has has already been given each line.
    pub fn log(self) -> Result<T, String> {
        let mut out = std::io::stdout().lock();
        for line in self.decisions.iter().map(Decision::to_json).chain(self.metric_lines) {
            // A lost log line must not fail work that is done.
            let _ = writeln!(out, "{line}");
        }
        self.result
    }
}
