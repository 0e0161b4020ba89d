//! Why the drainer does what it does: each reason's type, its place in the log, and its words.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;

use super::{Decision, Level, counted};

/// The reason for one line of the drainer's log.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Reason {
    #[error(transparent)]
    Ignored(Ignored),
    #[error("message {id} fails: {why}")]
    MessageFails { id: String, why: String },

    #[error("its group is terminating it; the deadline is in {:#}", jiff::SignedDuration::from_secs(*seconds_left))]
    Terminating { seconds_left: i64 },
    #[error("EC2 is reclaiming this Spot instance; the deadline is in {seconds_left} s")]
    SpotInterruption { seconds_left: i64 },

    #[error("{0}")]
    TasksRemain(Remaining),
    #[error("{why}; unless that changes, the deadline is {deadline:.0}")]
    Stuck { why: Stuck, deadline: Timestamp },
    #[error("{failure}; the deadline stands")]
    CannotSee { failure: String },
    #[error("the host is not registered, but may be booting")]
    MayBeBooting,
    #[error("ECS can't drain the host until it has registered")]
    Registering,
    #[error("ECS's reads can lag, so the host gets another look")]
    SecondLook,
    #[error("{0}; they get {seconds} s", seconds = .0.seconds())]
    Grace(Leftover),
    #[error("{failure}")]
    ReleaseFailed { failure: String },

    #[error("the host is terminating and its deadline is near, so its tasks are stopped")]
    DeadlineNear,
    #[error("EC2 is about to reclaim this Spot instance, so its tasks are stopped")]
    InterruptionNear,
    #[error("the host is terminating and only daemons remain")]
    OnlyDaemons,

    #[error("the host is empty")]
    Empty,
    #[error("the host is not registered in the cluster")]
    NotRegistered,
    #[error("{0}, and they have had {seconds} s", seconds = .0.seconds())]
    GraceOver(Leftover),
    #[error("the deadline has come, and no work is left")]
    DeadlineWithNoWork,
    #[error("the deadline has come: {} cut", counted(tasks, "task"))]
    DeadlineCuts { tasks: usize },
    #[error("the deadline has come, and the host can't be seen: {failure}")]
    DeadlineUnseen { failure: String },
    #[error("the lifecycle action is already over")]
    ActionOver,

    #[error("the drainer came late, so the deadline moves to {deadline:.0}")]
    DeadlineMoved { deadline: Timestamp },
    #[error("the drain has lasted over {hours} hours")]
    LongDrain { hours: i64 },
    #[error("the role lacks {}", .0.join(", "))]
    PermissionsMissing(Vec<&'static str>),
    #[error("{failure}")]
    CallFailed { failure: String },
    #[error("the instance will be reused; if it comes back still DRAINING, run `ballast undrain`")]
    WillBeReused,
    #[error(
        "Lambda's loop detection ends a drain after about {seconds} s, before DRAINING_TIMEOUT: \
         set the function's RecursiveLoop to Allow, and RECURSIVE_LOOP=allow"
    )]
    LoopDetection { seconds: i64 },
}

impl From<Reason> for Decision {
    fn from(reason: Reason) -> Self {
        use Level::{Error, Info, Warn};
        use Reason::*;
        let (level, word) = match reason {
            Ignored(_) => (Info, "ignore"),
            MessageFails { .. } => (Error, "refuse"),
            Terminating { .. } | SpotInterruption { .. } => (Info, "drain"),
            TasksRemain(_)
            | Reason::Stuck { .. }
            | MayBeBooting
            | Registering
            | SecondLook
            | Grace(_) => (Info, "wait"),
            CannotSee { .. } | ReleaseFailed { .. } => (Warn, "wait"),
            DeadlineNear => (Warn, "stop"),
            InterruptionNear | OnlyDaemons => (Info, "stop"),
            Empty | NotRegistered | GraceOver(_) | DeadlineWithNoWork => (Info, "release"),
            DeadlineCuts { .. } | DeadlineUnseen { .. } => (Warn, "release"),
            ActionOver => (Info, "end"),
            DeadlineMoved { .. }
            | LongDrain { .. }
            | PermissionsMissing(_)
            | CallFailed { .. }
            | WillBeReused
            | LoopDetection { .. } => (Warn, "report"),
        };
        let line = Self::new(level, word, &reason);
        Self { why: Some(reason), ..line }
    }
}

/// Why a message asks for no drain.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Ignored {
    #[error("Auto Scaling's test notification")]
    TestNotification,
    #[error("a launch hook's notice")]
    LaunchNotice,
    #[error("{event} is not a lifecycle action")]
    NoLifecycleAction { event: String },
    #[error("the hook {hook} of the group {group} is not Ballast's")]
    OtherHook { group: String, hook: String },
    #[error(
        "EventBridge reports every hook: set AUTO_SCALING_GROUP and LIFECYCLE_HOOK to say which \
         is Ballast's"
    )]
    HookNotSet,
    #[error("the Spot warning for {host} has expired")]
    SpotWarningExpired { host: String },
    #[error("a Spot warning for an instance outside the cluster")]
    SpotWarningElsewhere,
    #[error("{kind}: the group acts on this itself, through the hook")]
    GroupActsItself { kind: String },
    #[error("{kind}, from {sender}, asks for no drain")]
    OtherEvent { kind: String, sender: String },
}

/// Why nothing on a host can leave by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Stuck {
    #[error("the host's agent is disconnected")]
    Disconnected,
    #[error("ECS can never move the tasks that are left")]
    CannotMove,
    #[error("the tasks that are left have no room to go to, and the group wants no host")]
    NowhereToGo,
}

/// What may be left on a host that is otherwise empty, and is waited for only so long.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Leftover {
    #[error("only daemons are left")]
    Daemons,
    #[error("tasks that the role can't see may be stopping")]
    Undescribed,
}

impl Leftover {
    /// How long it is waited for.
    pub(crate) fn seconds(self) -> i64 {
        match self {
            Self::Daemons => 60,
            // The reference stack's stop timeout. Its role is the one that can't describe tasks.
            Self::Undescribed => 300,
        }
    }
}

/// The work that a drain waits for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Remaining {
    pub tasks: usize,
    /// How many standalone tasks run, by family and `startedBy`.
    pub standalone: BTreeMap<(String, Option<String>), usize>,
    pub agent_disconnected: bool,
    pub stop_at: Option<Timestamp>,
    pub deadline: Timestamp,
}

impl fmt::Display for Remaining {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} not stopped yet", counted(self.tasks, "task"))?;
        if self.agent_disconnected {
            f.write_str("; the host's agent is disconnected")?;
        }
        for ((family, started_by), count) in &self.standalone {
            write!(f, "; {} of the family {family}", counted(count, "standalone task"))?;
            started_by.iter().try_for_each(|by| write!(f, ", started by {by}"))?;
        }
        self.stop_at.iter().try_for_each(|at| write!(f, "; StopTask is due at {at:.0}"))?;
        write!(f, "; the deadline is {:.0}", self.deadline)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::at;

    #[test]
    fn a_wait_names_its_standalone_tasks_and_the_deadline() {
        let job = |family: &str, by: Option<&str>| (family.to_owned(), by.map(str::to_owned));
        let remaining = Remaining {
            tasks: 4,
            standalone: [(job("backup", None), 1), (job("report", Some("events-rule/a")), 2)]
                .into(),
            agent_disconnected: true,
            stop_at: Some(at(1140)),
            deadline: at(1800) + jiff::SignedDuration::from_millis(250),
        };
        assert_eq!(
            Decision::from(Reason::TasksRemain(remaining)).to_json(),
            "{\"level\":\"INFO\",\"decision\":\"wait\",\"reason\":\"4 tasks not stopped yet; \
             the host's agent is disconnected; 1 standalone task of the family backup; \
             2 standalone tasks of the family report, started by events-rule/a; \
             StopTask is due at 2026-01-01T00:19:00Z; the deadline is 2026-01-01T00:30:00Z\"}"
        );
    }
}
