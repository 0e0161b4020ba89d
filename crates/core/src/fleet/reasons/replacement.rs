//! Why sound hosts are replaced, and how far that is.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::log::counted;
use crate::model::Outdated;

/// Why a sound host is to be replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Due {
    #[error("its {0} is not what its group would launch now")]
    Outdated(Outdated),
    #[error("it is older than MAX_HOST_AGE")]
    Old,
    #[error("it has the attribute ballast.replace")]
    Requested,
    #[error("it has failed to prove what its group launches")]
    Failed,
}

/// How what a group launches has failed to prove itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    #[error("EC2 launched no instance")]
    NoLaunch,
    #[error("a new instance did not join the cluster")]
    NeverJoined,
    #[error("a new host is disconnected or IMPAIRED")]
    Sick,
    #[error("a new host did not run its daemons")]
    NoDaemons,
    #[error("no task stayed running on a new host")]
    NoTasks,
    #[error("a deployment's task stayed PENDING on a new host")]
    RevisionHangs,
    #[error("tasks failed on its image in another group, and ECS has tried none here")]
    Elsewhere,
}

/// How far a group's replacements are.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{} of {hosts} still to be replaced from {version}: {stage}", counted(due, "host"))]
pub struct Progress {
    pub due: u32,
    pub hosts: u32,
    /// What the group launches, in words.
    pub version: String,
    pub stage: Stage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Stage {
    #[error("one new host must first prove it")]
    Proving,
    #[error("it is proven")]
    Proven,
    #[error(
        "it has failed, as {why}; there is no other try before {until:.0}, unless the group launches something else"
    )]
    Failed { why: Failure, until: Timestamp },
    #[error(
        "a replacement is itself outdated, so no more follow until the group launches something else"
    )]
    Stopped,
}

impl Stage {
    pub fn is_a_fault(self) -> bool {
        matches!(self, Self::Failed { .. } | Self::Stopped)
    }
}
