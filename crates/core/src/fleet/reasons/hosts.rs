//! What happens to a host, and why.

use std::fmt;

use jiff::Timestamp;

use super::replacement::Due;
use super::tasks::WhyNot;
use crate::model::{Group, MOVE_TAG, Resource};

/// What happens to one host.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Terminate,
    /// It is retired: set to DRAINING, in a way that can be undone.
    Retire,
    /// The same, as a new host takes its place.
    RetireFor(Due),
    /// The same, only to be taken back at the next run.
    SetAside,
    TakeBack(Undo),
    Retiring,
    /// It is spare, and waits out `SCALE_IN_AFTER`.
    Spare,
    Stay(Stay),
    /// It is sick, and is terminated.
    Replace(Sickness),
}

impl Verdict {
    /// A word for it, to filter on.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Terminate => "terminate",
            Self::Retire | Self::RetireFor(_) | Self::SetAside => "retire",
            Self::TakeBack(_) => "take-back",
            Self::Retiring => "retiring",
            Self::Spare => "spare",
            Self::Stay(_) => "stay",
            Self::Replace(_) => "replace",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Terminate => f.write_str("it has been drained, and is empty"),
            Self::Retire => f.write_str("it has not been needed for SCALE_IN_AFTER"),
            Self::RetireFor(due) => due.fmt(f),
            Self::SetAside => {
                f.write_str("it drains until the next run, so that moved tasks don't take its slot")
            }
            Self::TakeBack(undo) => undo.fmt(f),
            Self::Retiring => f.write_str("it is draining, and is terminated once it is empty"),
            Self::Spare => f.write_str("it isn't needed, and may be retired after SCALE_IN_AFTER"),
            Self::Stay(stay) => stay.fmt(f),
            Self::Replace(sickness) => sickness.fmt(f),
        }
    }
}

/// Why a host is replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Sickness {
    #[error("it has not joined the cluster within REGISTRATION_TIMEOUT")]
    NeverRegistered,
    #[error("its agent stays disconnected")]
    Disconnected,
    #[error("ECS has called it IMPAIRED for too long")]
    Impaired,
    #[error("EC2 is about to interrupt it, so its group replaces it now, while the hook holds it")]
    Interrupted,
}

/// Why a retirement is undone.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Undo {
    #[error("its room is needed")]
    Needed,
    #[error("its retirement stopped making progress")]
    Stalled,
    #[error("its retirement stopped making progress while {0} lacked tasks")]
    Short(String),
    #[error("it has been kept with `ballast keep`, or protected from scale-in")]
    Kept,
    #[error("the group's minimum size needs it")]
    MinimumSize,
    #[error("Ballast no longer scales this group")]
    NotScaling,
    #[error("a standalone task on it may never end")]
    LongJob,
    #[error("it is empty, but can't be terminated now")]
    CannotEnd,
    #[error("scale-in is paused")]
    Paused,
    #[error("the tasks of {0} that were moved did not come back")]
    NotBack(String),
    #[error("the tasks of {0} may no longer be moved")]
    MayNotMove(String),
    #[error("the new host that was to take its place has failed")]
    Unproven,
    #[error("it drained only to keep its slot free of moved tasks")]
    SetAside,
}

/// Why a host stays.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Stay {
    #[error("its tasks and the headroom don't fit on the other hosts")]
    Needed,
    #[error("the group is at its minimum size")]
    MinimumSize,
    #[error("another zone has more hosts, and must lose one first")]
    Zone,
    #[error("it waits its turn, as only a few hosts are retired in any five minutes")]
    Budget,
    #[error("no host is removed for now: {0}")]
    Frozen(Freeze),
    #[error("it runs a standalone task")]
    Standalone,
    #[error("a task of {0} is protected from scale-in")]
    ProtectedTask(String),
    #[error("{0} is deploying")]
    Deploying(String),
    #[error("Ballast can't evaluate a memberOf constraint of {0}")]
    Constrained(String),
    #[error("ECS might move its tasks to {0}, which it calls IMPAIRED")]
    MayLandOn(String),
    #[error("the minimum and maximum percent of {0} let ECS move no task")]
    Immovable(String),
    #[error("it is protected from scale-in")]
    Protected,
    #[error("it is kept with `ballast keep`")]
    Kept,
    #[error("its last retirement was undone or cut short, so it is left alone for a while")]
    Resting,
    #[error("its agent is disconnected")]
    Disconnected,
    #[error("ECS calls it IMPAIRED")]
    Impaired,
    #[error("it is not in service in the group")]
    NotInService,
    #[error("it is terminating, or someone else drained it")]
    Leaving,
    #[error("its retirement is just starting, or being undone")]
    Changing,
    #[error("it has too many custom attributes for Ballast to add its own")]
    Crowded,
    #[error("a later run will look at it, as this one looked at other hosts")]
    NotExamined,
    #[error("without it a task of {service} would wait: {why}")]
    NoRoomFor { service: String, why: WhyNot },
    #[error("{0} would have no task, as its minimum healthy percent lets ECS stop them all")]
    LastTask(String),
    #[error("the load has lately risen more than once, so its room will probably be needed again")]
    NeededAgain,
    #[error("standalone tasks begin often, so its room will probably be needed for the next")]
    FrequentJobs,
    #[error("only {0} has room without it, and managed scaling may end any host there")]
    RoomMayGo(String),
    #[error("without its room, {0}")]
    Room(RoomFor),
    #[error("it isn't needed, but the load goes up and down, so moving its tasks can wait")]
    CostOfMoving,
    #[error("it was launched for {0}, and ECS has yet to use it or to refuse it")]
    Unjudged(String),
    #[error("{0} lacks running tasks, so its others are not moved")]
    Short(String),
    #[error("it waits its turn, as other tasks of {0} have just been moved")]
    Moving(String),
    #[error("it is empty, and is kept until the moved tasks of {0} run")]
    AwaitsTasks(String),
    #[error("moved tasks of {service} did not come back, so none is moved until {until:.0}")]
    MoveFailed { service: String, until: Timestamp },
    #[error(
        "its tasks would fit elsewhere if packed tightly, but not the way that ECS places them"
    )]
    Gaps,
    #[error("its tasks could take the last room for a task of {0} that ECS has yet to place")]
    LastRoom(String),
    #[error("the last moves of {service} had to be undone, so none is moved until {until:.0}")]
    Undone { service: String, until: Timestamp },
    #[error("moved tasks of {0} are still not back, so no task is moved that ECS would stop first")]
    NotBack(String),
    #[error("without it {0} would run on only one host, or in only one zone")]
    Spread(String),
    #[error(
        "without it the cluster's {} use would be {percent}%, which is over MAX_UTILIZATION",
        if *resource == Resource::Cpu { "CPU" } else { "memory" }
    )]
    InUse { resource: Resource, percent: u32 },
    #[error(
        "tasks use more memory than they reserve, and ECS would put more on {0} than it can hold"
    )]
    Overflows(String),
    /// `service` is the one whose tag has hours of its own.
    #[error("{}", outside_the_hours(service.as_deref(), *next))]
    Hours { service: Option<String>, next: Option<Timestamp> },
    #[error("a standalone task of {family} will probably run until {until:.0}, by its last run")]
    JobRuns { family: String, until: Timestamp },
    #[error("a standalone task of {0} may be due, and moved tasks could take its room")]
    JobIsDue(String),
    #[error(
        "it runs a standalone task of {0}: if each host starts that for itself, add it to BOOT_TASKS"
    )]
    SuspectedBootTask(String),
    #[error("a new host must first prove what the group launches")]
    Proving,
    #[error("it waits its turn to be replaced, and for a new host to take its tasks")]
    AwaitsRoom,
    #[error("replacing it takes one more host than the group's maximum size allows")]
    NeedsOneMore,
    #[error("its room is for the tasks of the hosts that are being replaced")]
    TakesOver,
    #[error("what its group launches has failed, so it is not replaced for now")]
    NoReplacement,
    #[error(
        "it is not replaced without managed termination protection, as ECS could remove busy hosts for the empty ones"
    )]
    Unprotected,
    #[error("what its group launches has failed, so its room could not be launched again")]
    Irreplaceable,
    #[error(
        "tasks have failed on what its group launches, and ECS would stop those of {0} first, so it waits for a new version of the launch template"
    )]
    NoTry(String),
    #[error(
        "a standalone task of {family} began within 25 hours, and no new host could run it: {why}"
    )]
    NoHostForJob { family: String, why: WhyNot },
    #[error("it can run the tasks of {service}, and no new host could: {why}")]
    NoHostForService { service: String, why: WhyNot },
}

fn outside_the_hours(service: Option<&str>, next: Option<Timestamp>) -> String {
    let what = match service {
        Some(service) => format!("the tag {MOVE_TAG} lets no task of {service} move"),
        None => "MOVE_TASKS_DURING lets no task move".to_owned(),
    };
    next.map_or(what.clone(), |next| format!("{what} until {next:.0}"))
}

/// Why no host is retired or terminated.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Freeze {
    #[error("an instance refresh is under way")]
    Refresh,
    #[error("the group has not reached its desired capacity")]
    Resizing,
    #[error("the group's {0} process is suspended")]
    Suspended(String),
    #[error("more hosts are draining than one run can read")]
    Unread,
    #[error("{0}")]
    CannotRead(String),
    #[error("another group is launching hosts")]
    AnotherGrows,
    #[error("tasks wait in the capacity provider's queue")]
    Queue,
    #[error("scale-in is paused until `ballast resume`")]
    Paused,
    #[error("scale-in is paused until {0:.0}")]
    PausedUntil(Timestamp),
}

impl Freeze {
    /// How an operator has stopped the group's scale-in, if one has.
    pub fn by_operator(group: &Group) -> Option<Self> {
        let mut processes = ["Launch", "Terminate", "AlarmNotification"].into_iter();
        let suspended = processes.find(|name| group.suspends(name));
        suspended.map(|name| Self::Suspended(name.into())).or(Self::by_pause(group))
    }

    pub fn by_pause(group: &Group) -> Option<Self> {
        group.paused.then(|| group.paused_until.map_or(Self::Paused, Self::PausedUntil))
    }
}

/// What free room is left for, as a launch could not bring it back. Each names a service or a family.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum RoomFor {
    #[error("a deployment of {0} could trip its circuit breaker before a new host joins")]
    CircuitBreaker(String),
    #[error(
        "{0} could not grow in its zone, as the group's maximum would keep a new host from there"
    )]
    Zone(String),
    #[error("no host that can run a standalone task of {0} would have room for the next one")]
    Job(String),
}
