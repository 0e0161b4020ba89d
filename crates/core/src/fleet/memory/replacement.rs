//! What is remembered of a group while some of its hosts are to be replaced.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::back_off::BackOff;
use crate::fleet::reasons::{Failure, Stage};
use crate::model::LaunchTemplate;

/// The runs that take a round back, and retire no other host meanwhile.
const JUST_NOW: SignedDuration = SignedDuration::from_secs(110);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Replacement {
    /// What the group launches, with its image. The next seven fields are about this alone.
    pub(crate) launches: (LaunchTemplate, Option<String>),
    /// When hosts were last launched as replacements, and how many were then outdated.
    pub(crate) launched: Option<(Timestamp, usize)>,
    pub(crate) proof: Option<Proof>,
    pub(crate) failure: Option<(Failure, BackOff)>,
    /// A new host has joined and kept no task running, so only a running task is proof.
    pub(crate) runs_no_task: bool,
    /// The same, while other groups' versions of this image are listed on which tasks have failed or hung.
    pub(crate) failed_elsewhere: BTreeSet<String>,
    /// The task definition that has hung on a new host, until an old host shows which was at fault.
    pub(crate) hung_revision: Option<String>,
    /// A replacement is itself outdated.
    pub(crate) is_stopped: bool,
    /// The ids of the new hosts that have failed, and when the last did.
    pub(crate) failed_hosts: BTreeSet<String>,
    pub(crate) failed_at: Option<Timestamp>,
    /// Since when hosts have been outdated or requested, by what they were launched from.
    pub(crate) due_since: BTreeMap<String, Timestamp>,
}

/// What a new host has been seen to run. The weaker comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Proof {
    /// ECS tried no other task there, so a later failure ends this proof.
    Daemons,
    Task,
}

impl Replacement {
    pub(crate) fn stage(&self) -> Stage {
        match self.failure {
            _ if self.is_stopped => Stage::Stopped,
            _ if self.proof.is_some() => Stage::Proven,
            Some((why, BackOff { until, .. })) => Stage::Failed { why, until },
            None => Stage::Proving,
        }
    }

    pub(crate) fn may_launch(&self, now: Timestamp) -> bool {
        !self.is_stopped && self.failure.is_none_or(|(_, back_off)| back_off.until <= now)
    }

    /// Whether new hosts have joined and failed, rather than never come.
    pub(crate) fn has_failed_hosts(&self) -> bool {
        self.failure.is_some() && self.failed_at.is_some()
    }

    /// The time of the next try, if they have.
    pub(crate) fn fails_until(&self, now: Timestamp) -> Option<Timestamp> {
        let (_, BackOff { until, .. }) = self.failure.filter(|_| self.has_failed_hosts())?;
        (now < until).then_some(until)
    }

    pub(crate) fn has_just_failed(&self, now: Timestamp) -> bool {
        self.failed_at.is_some_and(|at| now.duration_since(at) < JUST_NOW)
    }

    /// Whether this is after its last launch.
    pub(crate) fn is_after_launch(&self, time: Timestamp) -> bool {
        self.launched.is_some_and(|(at, _)| time >= at)
    }

    /// What the group launches, in words.
    pub(crate) fn version(&self) -> String {
        let (LaunchTemplate { name, version, .. }, image) = &self.launches;
        let template = match version.is_empty() {
            true => format!("the launch configuration {name}"),
            false => format!("version {version} of {name}"),
        };
        image.as_ref().map_or(template.clone(), |image| format!("{template} ({image})"))
    }
}
