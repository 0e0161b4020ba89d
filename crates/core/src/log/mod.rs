//! Decisions, as the log, the CLI and the simulator's timeline all show them.

mod reason;

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

pub use reason::{Ignored, Leftover, Reason, Remaining, Stuck};

/// How much attention a line needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Level {
    Info,
    /// Worth an operator's look.
    Warn,
    Error,
}

/// One decision and its reason: a line of the log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Decision {
    pub level: Level,
    /// What was decided, in a word to filter on.
    pub decision: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    pub reason: String,
    /// The ids of the tasks that it concerns, under what holds them there.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tasks: BTreeMap<String, Vec<String>>,
    /// The drainer's reason, as a value.
    #[serde(skip)]
    pub why: Option<Reason>,
}

impl Decision {
    /// A decision that names no host or task.
    pub fn new(level: Level, decision: &'static str, reason: impl fmt::Display) -> Self {
        let reason = reason.to_string();
        Self { level, decision, hosts: Vec::new(), reason, tasks: BTreeMap::new(), why: None }
    }

    /// The same decision, about this host too.
    pub fn about(mut self, host: impl fmt::Display) -> Self {
        self.hosts.push(host.to_string());
        self
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

/// "1 task", "2 tasks".
pub fn counted(count: impl fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
