//! Why a plan does what it does, in types and in words.

use std::fmt;

use jiff::Timestamp;

use crate::hours::Hours;
use crate::log::{Level, counted};
use crate::model::{Group, MOVE_TAG, Resource, Shape};

/// What happens to one host.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Terminate,
    /// It is retired: set to DRAINING, in a way that can be undone.
    Retire,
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
            Self::Retire => "retire",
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

/// Why a task can't go on a host. Of several hosts' answers, the last in this order came closest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum WhyNot {
    #[error("there is no host for it")]
    NoHost,
    #[error("no host belongs to its capacity provider")]
    CapacityProvider,
    #[error("only a less preferred group has other hosts")]
    LessPreferred,
    #[error("no host has its architecture and operating system")]
    Platform,
    #[error("its subnets are not known to be in the hosts' zones")]
    Subnets,
    #[error("no host has the capabilities that its task definition requires")]
    Capability,
    #[error("no host matches its memberOf constraint")]
    MemberOf,
    #[error("its distinctInstance constraint rules out the hosts")]
    DistinctInstance,
    #[error("ECS refuses the hosts that seem to have room")]
    Refused,
    #[error("the hosts lack {}", match .0 {
        Resource::Cpu => "CPU",
        Resource::Memory => "memory",
        Resource::Gpu => "a GPU",
        Resource::Interface => "a network interface",
        Resource::Port => "a free port",
    })]
    Lacks(Resource),
}

/// Why the launch gate holds a cause back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum NoLaunch {
    #[error("the last ones went unused, so the next is tried at {0:.0}")]
    BackOff(Timestamp),
    #[error("they may not help, and the last ones have yet to show whether they do")]
    Unjudged,
    #[error("they may not help, and the group has {} already", counted(.0, "idle host"))]
    Idle(u32),
}

/// Tasks that wait.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Waiting {
    /// `None` for standalone tasks.
    pub service: Option<String>,
    pub tasks: u32,
    /// `None` if there seems to be room.
    pub why: Option<WhyNot>,
    /// The service's latest event about a lack of room.
    pub ecs_says: Option<String>,
}

impl fmt::Display for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.service {
            Some(service) => write!(f, "{service} is {} short", counted(self.tasks, "task"))?,
            None => write!(f, "the queue has {}", counted(self.tasks, "standalone task"))?,
        }
        match self.why {
            Some(why) => write!(f, ": {why}")?,
            None => f.write_str(", though there seems to be room")?,
        }
        self.ecs_says.iter().try_for_each(|text| write!(f, ". ECS says: {text}"))
    }
}

/// Why a retirement is undone.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Undo {
    #[error("its room is needed")]
    Needed,
    #[error("its retirement stopped making progress")]
    Stalled,
    #[error("it has been kept with `ballast keep`, or protected from scale-in")]
    Kept,
    #[error("the group's minimum size needs it")]
    MinimumSize,
    #[error("Ballast no longer scales this group")]
    NotScaling,
    #[error("a standalone task on it has run too long to wait for")]
    LongJob,
    #[error("it is empty, but can't be terminated now")]
    CannotEnd,
    #[error("scale-in is paused")]
    Paused,
    #[error("the tasks of {0} that were moved did not come back")]
    NotBack(String),
    #[error("the tasks of {0} may no longer be moved")]
    MayNotMove(String),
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
    #[error("the minimum and maximum percent of {0} let ECS move no task")]
    Immovable(String),
    #[error("it is protected from scale-in")]
    Protected,
    #[error("it is kept with `ballast keep`")]
    Kept,
    #[error("its last retirement was undone, so it is left alone for a while")]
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
    #[error(
        "it runs a standalone task of {0}: if each host starts that for itself, add it to BOOT_TASKS"
    )]
    SuspectedBootTask(String),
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

/// Something about the whole cluster that an operator should know.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Finding {
    #[error("Ballast leaves the group's size alone while the group has the scaling policy {0}")]
    Steered(String),
    #[error("Ballast leaves the group's size alone, as its capacity is weighted")]
    Weighted,
    #[error("a task of {service} ({shape}) fits no new host, so none is launched for it")]
    TooLarge { service: String, shape: Shape },
    #[error("the shape fits no host of the group, so no headroom is kept")]
    ShapeTooLarge,
    #[error("the group is {} short, but its maximum size is {max}", counted(hosts, "host"))]
    AtMaximum { hosts: u32, max: u32 },
    #[error("the group is {} short, but MAX_SCALE_OUT_STEP waits for those that are launching", counted(.0, "host"))]
    StepCapped(u32),
    #[error(
        "{0} should have joined the cluster by now, so Ballast no longer expects it to take tasks"
    )]
    Unregistered(String),
    #[error("a launch failed: {0}")]
    LaunchFailed(String),
    #[error("the agent of {0} is disconnected, so the host takes no tasks")]
    Disconnected(String),
    #[error("ECS calls {0} IMPAIRED, so its room doesn't count")]
    Impaired(String),
    #[error(
        "the group has no hosts, and Ballast will add one only for a service, as it can't see a RunTask call that ECS rejects"
    )]
    Asleep,
    #[error("a task of {service} could not run on a new host, so none is launched for it: {why}")]
    NoHostMatches { service: String, why: WhyNot },
    #[error("no more hosts are launched for {cause}: {why}")]
    NoLaunch { service: Option<String>, cause: String, why: NoLaunch },
    #[error(
        "new instances in {0} don't join the cluster, so Ballast counts only on the other zones: check its subnet"
    )]
    ZoneFails(String),
    #[error(
        "Ballast can't evaluate the constraint {expression:?} of {service}, so it doesn't move those tasks"
    )]
    Unjudged { service: String, expression: String },
    #[error("{} in a row did not join the cluster, so one is launched at a time: check the image and its user data", counted(.0, "new instance"))]
    HostsFailToJoin(u32),
    #[error("{0} hosts are disconnected or IMPAIRED, so the fault may be ECS's or the network's")]
    ManyDisconnected(usize),
    #[error("the group has no ECS managed scaling to add hosts back, so Ballast removes none")]
    NotManaged,
    #[error(
        "managed scaling would replace each removed host to keep its target of {0}%, so Ballast removes none: set the target capacity to 100"
    )]
    KeepsSpareHosts(u32),
    #[error(
        "{0} has a launch type, for which managed scaling adds no host, so Ballast removes none: give the service a capacity provider strategy"
    )]
    NoProvider(String),
    #[error(
        "a task of {0} doesn't fit the group's smallest instance type, so managed scaling would add no host for it, and Ballast removes none"
    )]
    TooLargeForEcs(String),
    #[error(
        "the size of the group's instance type {0} is not known, and managed scaling adds no host for a task that it doesn't hold: allow ec2:DescribeInstanceTypes"
    )]
    UnknownType(String),
    #[error("the group's Launch process is suspended, so it adds no host")]
    LaunchSuspended,
    #[error(
        "the tag {MOVE_TAG}={value:?} of {service} counts as never: expected {}",
        Hours::FORMAT
    )]
    BadMoveTag { service: String, value: String },
    #[error("the cluster could do without {}, but for this: {why}", counted(hosts, "host"))]
    Stuck { hosts: u32, why: Stay },
}

impl Finding {
    pub(super) fn level(&self) -> Level {
        match self {
            Self::Asleep | Self::NoLaunch { why: NoLaunch::Unjudged, .. } => Level::Info,
            _ => Level::Warn,
        }
    }

    /// Whether it concerns one group, and not the whole cluster.
    pub fn is_about_a_group(&self) -> bool {
        !matches!(
            self,
            Self::TooLarge { .. }
                | Self::NoHostMatches { .. }
                | Self::ShapeTooLarge
                | Self::Asleep
                | Self::Unjudged { .. }
                | Self::BadMoveTag { .. }
                | Self::Stuck { .. }
        )
    }

    /// Whether it keeps Ballast from changing the group's size.
    pub fn blocks(&self) -> bool {
        matches!(
            self,
            Self::Steered(_)
                | Self::Weighted
                | Self::NotManaged
                | Self::KeepsSpareHosts(_)
                | Self::NoProvider(_)
                | Self::TooLargeForEcs(_)
                | Self::LaunchSuspended
        )
    }
}
