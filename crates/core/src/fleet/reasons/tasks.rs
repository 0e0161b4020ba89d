//! Why tasks wait, and which are expected.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use crate::log::counted;
use crate::model::Resource;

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
    #[error(
        "the last ones went unused, so the next is tried at {0:.0}, or once the launch template changes"
    )]
    BackOff(Timestamp),
    #[error("what the group launches has failed, and is next tried at {0:.0}")]
    VersionFailed(Timestamp),
    #[error("they may not help, and the last ones have yet to show whether they do")]
    Unjudged,
    #[error("they may not help, and the group has {} already", counted(.0, "idle host"))]
    Idle(u32),
    #[error("ECS has run none of them on {} already", counted(.0, "new host"))]
    PassedOver(u32),
    #[error("new hosts are disconnected or IMPAIRED too, so the next are tried within an hour")]
    Outage,
    #[error("managed scaling removes empty hosts, so they are launched only as the load rises")]
    SameLoad,
    #[error(
        "without managed termination protection, ECS could remove a busy host for an empty one"
    )]
    Unprotected,
}

/// A steep rise in the load that has come at this time before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Expected {
    pub at: Timestamp,
    /// Beyond those that are wanted now.
    pub tasks: u32,
    pub period: Period,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Period {
    Hour,
    Day,
    Week,
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let before = match self.period {
            Period::Hour => "in the last two hours",
            Period::Day => "on the last two days",
            Period::Week => "a week ago",
        };
        write!(f, "{} at {:.0}, as {before}", counted(self.tasks, "more task"), self.at)
    }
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
