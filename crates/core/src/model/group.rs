//! Auto Scaling groups, and their capacity providers.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Pause;

/// The tag that gives a group a `HEADROOM` of its own.
pub const HEADROOM_TAG: &str = "ballast.headroom";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Group {
    pub name: String,
    pub arn: String,
    pub min: u32,
    pub max: u32,
    pub desired: u32,
    /// By instance id.
    pub members: BTreeMap<String, Member>,
    pub zones: Vec<String>,
    pub launch_template: LaunchTemplate,
    /// Its mixed instances policy has instance requirements, which win over the template's type.
    pub picks_types_by_attributes: bool,
    /// It is being deleted.
    pub deleting: bool,
    /// The names of its suspended processes.
    pub suspended: Vec<String>,
    /// Its capacity is not a count of instances.
    pub weighted: bool,
    /// The AWS service that runs it, if one does. Nobody else may then change it.
    pub operator: Option<String>,
    /// A [`Pause`] holds now, by its tags and, once they are read, its policies.
    pub paused: bool,
    /// When that pause ends, if it does by itself.
    pub paused_until: Option<Timestamp>,
    /// The value of its tag [`HEADROOM_TAG`].
    pub headroom_tag: Option<String>,
    /// It protects each new instance from scale-in.
    pub protects_new_hosts: bool,
    /// The names of its enabled scaling policies. ECS managed scaling shows as one.
    pub policies: Vec<String>,
    /// Those of them that track `CapacityProviderReservation`.
    pub managed_policies: Vec<String>,
    pub policies_unread: bool,
    /// Ballast's termination hook is known to hold its instances while they drain. Read only while
    /// some member is interrupted.
    pub has_hook: bool,
    /// An instance refresh is under way.
    pub refreshing: bool,
    /// Read only while some host is awaited.
    pub launches: Launches,
}

/// One instance of a group.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Member {
    pub lifecycle: Lifecycle,
    pub zone: String,
    /// It is protected from scale-in.
    pub protected: bool,
    /// It was launched within [`Group::REGISTERS_WITHIN`]. Read with the group's launches.
    pub just_launched: bool,
    pub instance_type: String,
    /// As in [`LaunchTemplate`], but the version is always a number.
    pub template_name: String,
    pub template_version: String,
    /// An override of the mixed instances policy may have given it another image than the template's.
    pub has_own_image: bool,
    /// It stays in `Terminating:Retained` until an operator ends it.
    pub retained: bool,
}

/// Where an instance stands in its group.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Lifecycle {
    /// It is launching, or getting a new root volume.
    Pending,
    InService,
    /// It can't come back.
    Terminating,
    /// It is outside the desired capacity: on standby, detaching, or in a state new to Ballast.
    #[default]
    Aside,
}

/// What a group launches from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchTemplate {
    /// The template's id, or a launch configuration's name.
    pub name: String,
    /// A number, `$Latest` or `$Default`.
    pub version: String,
    /// The types that a mixed instances policy lists.
    pub instance_types: Vec<String>,
}

/// How a group's launches go, by its activities.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Launches {
    /// When the latest began.
    pub latest_at: Timestamp,
    /// Why that one failed, if it did.
    pub latest_failure: Option<String>,
    /// One has neither succeeded nor failed yet.
    pub running: bool,
    /// The activities could not be read, so any member may be new.
    pub unread: bool,
}

/// A capacity provider.
#[derive(Debug, Clone, Default)]
pub struct Provider {
    /// The name of its Auto Scaling group; empty for Fargate and for ECS Managed Instances.
    pub group: String,
    /// `targetCapacity`, if managed scaling is on.
    pub target_percent: Option<u32>,
    /// Managed termination protection is on.
    pub protects_hosts: bool,
}

impl Group {
    /// How long a new host may take to register before it counts as broken.
    pub const REGISTERS_WITHIN: SignedDuration = SignedDuration::from_mins(10);

    /// Takes the longest of these pauses and its own, unless that has ended.
    pub fn add_pauses(&mut self, pauses: impl IntoIterator<Item = Pause>, now: Timestamp) {
        let own = self.paused.then(|| self.paused_until.map_or(Pause::UntilResumed, Pause::Until));
        let holding = pauses.into_iter().chain(own).max().filter(|&it| it > Pause::Until(now));
        (self.paused, self.paused_until) = (holding.is_some(), holding.and_then(Pause::end));
    }

    /// How many members count toward the desired capacity.
    pub fn size(&self) -> u32 {
        self.members.values().map(|member| u32::from(member.counts())).sum()
    }

    pub(crate) fn in_service(&self, host_id: &str) -> bool {
        self.members.get(host_id).is_some_and(|member| member.lifecycle == Lifecycle::InService)
    }

    /// The ids of the members that will soon have gone.
    pub(crate) fn terminating(&self) -> impl Iterator<Item = &String> {
        let is_going =
            |member: &Member| member.lifecycle == Lifecycle::Terminating && !member.retained;
        self.members.iter().filter(move |(_, member)| is_going(member)).map(|(id, _)| id)
    }

    /// Whether the policy of this name is ECS managed scaling. A provider from before June 2022
    /// scales through a plan, whose policy only its metric tells.
    pub fn is_managed_scaling(&self, policy: &str) -> bool {
        policy.starts_with("ECSManagedAutoScalingPolicy")
            || self.managed_policies.iter().any(|name| name == policy)
    }

    pub fn suspends(&self, process: &str) -> bool {
        self.suspended.iter().any(|name| name == process)
    }

    pub fn provider<'p>(&self, all: &'p BTreeMap<String, Provider>) -> Option<&'p Provider> {
        all.values().find(|provider| provider.group == self.name)
    }

    /// Why its latest launch failed, if it did and the group still lacks hosts.
    pub fn launch_failure(&self) -> Option<&String> {
        self.launches.latest_failure.as_ref().filter(|_| self.size() < self.desired)
    }
}

impl Member {
    /// Whether it counts toward the desired capacity.
    pub fn counts(&self) -> bool {
        matches!(self.lifecycle, Lifecycle::Pending | Lifecycle::InService)
    }
}

impl Lifecycle {
    /// Reads one of Auto Scaling's lifecycle states, which are an open set.
    pub fn read(state: &str) -> Self {
        match state {
            "InService" => Self::InService,
            _ if state.starts_with("Pending") => Self::Pending,
            // The same instance comes back, so it still counts and no other is on its way.
            _ if state.contains("RootVolume") => Self::Pending,
            _ if state.starts_with("Terminat") => Self::Terminating,
            _ => Self::Aside,
        }
    }
}

impl LaunchTemplate {
    /// Its version can move unseen: only EC2's API could tell.
    pub fn floats(&self) -> bool {
        self.version.starts_with('$')
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lifecycle_states_are_an_open_set() {
        for (state, expected) in [
            ("InService", Lifecycle::InService),
            ("Pending:Wait", Lifecycle::Pending),
            ("ReplacingRootVolume:Wait", Lifecycle::Pending),
            ("RootVolumeReplaced", Lifecycle::Pending),
            ("Terminating:Retained", Lifecycle::Terminating),
            ("Standby", Lifecycle::Aside),
            ("Hovering", Lifecycle::Aside),
        ] {
            assert_eq!(Lifecycle::read(state), expected, "{state}");
        }
    }
}
