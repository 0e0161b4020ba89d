//! What concerns a group, or the whole cluster.

use super::hosts::Stay;
use super::replacement::Progress;
use super::tasks::{Expected, NoLaunch, WhyNot};
use crate::hours::Hours;
use crate::log::{Level, counted};
use crate::model::{HEADROOM_TAG, MOVE_TAG, Shape};
use crate::settings::Headroom;

/// Something about the whole cluster that an operator should know.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Finding {
    #[error("Ballast leaves the group's size alone while the group has the scaling policy {0}")]
    Steered(String),
    #[error("Ballast leaves the group's size alone, as its capacity is weighted")]
    Weighted,
    #[error("Ballast leaves the group's size alone, as only {0} may change it")]
    Operated(String),
    #[error("a task of {service} ({shape}) fits no new host, so none is launched for it")]
    TooLarge { service: String, shape: Shape },
    #[error("the shape fits no host of the group, so no headroom is kept")]
    ShapeTooLarge,
    #[error("the group is {} short, but its maximum size is {max}", counted(hosts, "host"))]
    AtMaximum { hosts: u32, max: u32 },
    #[error("the group is {} short, but MAX_SCALE_OUT_STEP waits for those that are launching", counted(.0, "host"))]
    StepCapped(u32),
    #[error("the group was resized a moment ago, so its launch is left to the next run")]
    JustResized,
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
        "managed scaling would replace each removed host to keep its target of {0}%, so Ballast leaves the group's size alone: set the target capacity to 100, and HEADROOM to {percent}%",
        percent = headroom_like(*.0)
    )]
    KeepsSpareHosts(u32),
    #[error(
        "the target of the group's managed scaling is not known, so Ballast leaves its size alone: attach its capacity provider to the cluster, and allow ecs:DescribeCapacityProviders"
    )]
    UnknownTarget,
    #[error(
        "managed scaling may end the hosts of {0}, which has a launch type, so Ballast leaves the group's size alone: turn on managed termination protection"
    )]
    Unprotected(String),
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
    #[error(
        "other tasks keep taking the room for a task of {shape}, so {}: keep them off this group with a constraint or a capacity provider strategy",
        if *is_given_up { "none is kept until they have moved back" } else { "the group grows with them" }
    )]
    Overrun { shape: Shape, is_given_up: bool },
    #[error("Ballast keeps room for {0}")]
    Expects(Expected),
    #[error("the tag {HEADROOM_TAG}={0:?} is ignored: expected {format}", format = Headroom::FORMAT)]
    BadHeadroomTag(String),
    #[error("{0}")]
    Replacing(Progress),
    #[error("to replace its hosts, the group needs one more than its maximum size of {0}")]
    NeedsOneMore(u32),
    #[error(
        "what the group launches can't be read, so outdated hosts are not found: allow ec2:DescribeLaunchTemplateVersions, and ssm:GetParameters for its image"
    )]
    VersionUnread,
    #[error("{} been outdated for three days: `ballast status` says what each waits for", if *.0 == 1 { "1 host has".into() } else { format!("{} hosts have", .0) })]
    StaysOutdated(u32),
}

/// The `HEADROOM`, in percent, that keeps as much free as this target capacity does.
pub fn headroom_like(target_percent: u32) -> u32 {
    (100_u32.saturating_sub(target_percent) * 100).div_ceil(target_percent.max(1)).min(100)
}

impl Finding {
    pub(crate) fn level(&self) -> Level {
        match self {
            Self::Asleep
            | Self::JustResized
            | Self::Expects(_)
            | Self::NoLaunch {
                why: NoLaunch::Unjudged | NoLaunch::SameLoad | NoLaunch::Unprotected,
                ..
            } => Level::Info,
            Self::Replacing(progress) if !progress.stage.is_a_fault() => Level::Info,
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
                | Self::Operated(_)
                | Self::NotManaged
                | Self::KeepsSpareHosts(_)
                | Self::UnknownTarget
                | Self::Unprotected(_)
                | Self::NoProvider(_)
                | Self::TooLargeForEcs(_)
                | Self::LaunchSuspended
        )
    }
}
