//! Why a task is still on a draining host.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Service, Task};

/// What keeps a task on a draining host. A DRAIN_WAIT stores these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    #[error("standalone")]
    Standalone,
    #[error("daemon")]
    Daemon,
    #[error("boot-time task")]
    Boot,
    #[error("being replaced")]
    Replacing,
    #[error("no room for a replacement")]
    NoRoom,
    #[error("the service's percentages allow no move")]
    Percentages,
    /// Whether protection holds a drain is unconfirmed, so it is named while the task runs.
    #[error("protected from scale-in")]
    Protected,
    #[error("the host's agent is disconnected")]
    Disconnected,
    #[error("stopping")]
    Stopping,
    /// Its service could not be read, or it could not be.
    #[serde(other)]
    #[error("running")]
    Unknown,
}

impl Cause {
    /// What keeps this task from beginning to stop, as far as `services` tell.
    pub fn of(task: &Task, services: &[Service], now: Timestamp) -> Self {
        let Some(name) = &task.service else {
            return if task.boot_time { Self::Boot } else { Self::Standalone };
        };
        let Some(service) = services.iter().find(|service| &service.name == name) else {
            return Self::Unknown;
        };
        let replacement_started = service.pending > 0 || service.running > service.desired;
        if service.daemon {
            Self::Daemon
        } else if !service.can_move() {
            Self::Percentages
        } else if task.protected {
            Self::Protected
        } else if service.fails_to_place(now) && !replacement_started {
            Self::NoRoom
        } else {
            Self::Replacing
        }
    }

    /// Whether the task is somebody's work. Any other only serves its host, and goes with it.
    pub fn is_work(self) -> bool {
        !matches!(self, Self::Daemon | Self::Boot)
    }

    /// The cause to tell an operator. Only the agent can stop a task, or report that it stopped.
    pub fn foremost(self, task: &Task, agent_connected: bool) -> Self {
        let cause = if task.stopping { Self::Stopping } else { self };
        if agent_connected || cause == Self::Standalone { cause } else { Self::Disconnected }
    }

    /// In words, after the name of the task's service.
    pub fn explain(self, task: &Task) -> String {
        match task.service.as_deref() {
            None | Some("") => self.to_string(),
            Some(service) => format!("{service}: {self}"),
        }
    }
}
