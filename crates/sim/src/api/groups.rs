//! Auto Scaling's calls that describe a group.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Fault, Page, Paging};
use crate::autoscaling::{Activity, Work};
use crate::host_type::subnet_id;
use crate::{Group, VersionName, World, zone_name};

/// Made up: only the plan's name is documented.
const PLAN_POLICY: &str =
    "AutoScaling-ECSManagedAutoScalingPlan-00000000-0000-4000-b000-000000000000";
const MANAGED_POLICY: &str = "ECSManagedAutoScalingPolicy-00000000-0000-4000-b000-000000000000";
const ALL_PROTECTED: &str = "Could not scale to desired capacity because all remaining instances are protected from scale-in.";
const NO_CAPACITY: &str = "There is no capacity for this instance type.";

#[derive(Debug)]
pub struct GroupDescription<'a> {
    pub name: &'a str,
    pub arn: String,
    pub min: u32,
    pub max: u32,
    pub desired: u32,
    pub zones: Vec<String>,
    pub subnets: Vec<String>,
    pub suspended: &'a BTreeSet<String>,
    pub tags: &'a BTreeMap<String, String>,
    /// Its launch template has the group's name.
    pub template_id: String,
    pub template_version: String,
    /// The types of its mixed instances policy. A single type is in the launch template, which only
    /// EC2's API shows.
    pub overrides: Vec<&'a str>,
    pub instances: Vec<InstanceDescription<'a>>,
}

#[derive(Debug)]
pub struct InstanceDescription<'a> {
    pub id: &'a str,
    pub instance_type: &'a str,
    pub zone: String,
    pub lifecycle_state: &'static str,
    pub protected: bool,
    pub template_version: u32,
}

#[derive(Debug)]
pub struct ScalingPolicy {
    pub name: String,
    pub enabled: bool,
    pub policy_type: &'static str,
    /// The metric that it tracks.
    pub metric: Option<&'static str>,
}

#[derive(Debug)]
pub struct LifecycleHook<'a> {
    pub name: &'a str,
    pub heartbeat_seconds: u64,
    pub target_arn: Option<&'a str>,
}

/// Which activities DescribeScalingActivities lists.
#[derive(Debug, Default)]
pub struct ActivityFilter<'a> {
    pub statuses: Option<Vec<&'a str>>,
    pub started_from: Option<Timestamp>,
    pub started_until: Option<Timestamp>,
}

#[derive(Debug)]
pub struct ActivityDescription {
    /// Its place among its group's.
    pub number: usize,
    pub description: String,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub status: &'static str,
    /// In percent.
    pub progress: u32,
    pub message: Option<&'static str>,
}

impl World {
    fn named_group(&self, name: &str) -> Result<&Group, Fault> {
        let group = self.groups.iter().find(|group| group.name == name);
        group.ok_or_else(|| Fault::validation(format!("Group {name} not found")))
    }

    /// With no names, all of them.
    pub fn describe_groups(
        &mut self,
        names: &[&str],
        with_instances: bool,
        paging: Paging<'_>,
    ) -> Result<Page<GroupDescription<'_>>, Fault> {
        let is_asked =
            |&index: &usize| names.is_empty() || names.contains(&self.groups[index].name());
        let asked = (paging.start()..self.groups.len()).filter(is_asked).collect();
        let (size, may_be_short) = (paging.records(50)?, self.unknowns.group_pages_can_be_short);
        let page = match may_be_short {
            true => self.page(paging, size, asked)?,
            false => Page::of(asked, size),
        };
        Ok(page.map(|index| self.describe_group(&self.groups[index], with_instances)))
    }

    fn describe_group<'a>(
        &'a self,
        group: &'a Group,
        with_instances: bool,
    ) -> GroupDescription<'a> {
        let instances = group.listed.iter().filter(|_| with_instances).map(|&index| {
            let instance = &self.instances[index];
            InstanceDescription {
                id: &instance.id,
                instance_type: &instance.machine.host_type.name,
                zone: zone_name(instance.machine.zone),
                lifecycle_state: instance.state.name(),
                protected: self.is_protected(index),
                template_version: instance.machine.template_version,
            }
        });
        let types = BTreeSet::from_iter(group.types.iter().map(|kind| kind.name.as_str()));
        GroupDescription {
            name: &group.name,
            arn: Group::arn(&group.name),
            min: group.min,
            max: group.max,
            desired: group.desired,
            zones: group.zone_indices().map(zone_name).collect(),
            subnets: group.zone_indices().map(subnet_id).collect(),
            suspended: &group.suspended,
            tags: &group.tags,
            template_id: group.template_id(),
            template_version: match group.template.named_as {
                VersionName::Number => group.template.in_use.to_string(),
                VersionName::Latest => "$Latest".to_owned(),
                VersionName::Default => "$Default".to_owned(),
            },
            overrides: if types.len() > 1 { Vec::from_iter(types) } else { Vec::new() },
            instances: instances.collect(),
        }
    }

    pub fn describe_policies(&self, group: &str) -> Result<Vec<ScalingPolicy>, Fault> {
        let group = self.named_group(group)?;
        let policy = |name: &str, policy_type| ScalingPolicy {
            name: name.to_owned(),
            enabled: true,
            policy_type,
            metric: None,
        };
        let steps = group.policies.iter().map(|step| {
            policy(if step.scales_out() { "scale-out" } else { "scale-in" }, "StepScaling")
        });
        let steps = steps.chain(group.host_policies.iter().map(|on_hosts| {
            let is_simple = on_hosts.cooldown_seconds > 0;
            policy(on_hosts.name, if is_simple { "SimpleScaling" } else { "StepScaling" })
        }));
        let managed = group.managed.iter().map(|managed| ScalingPolicy {
            name: if managed.by_scaling_plan { PLAN_POLICY } else { MANAGED_POLICY }.to_owned(),
            enabled: true,
            policy_type: "TargetTrackingScaling",
            metric: Some("CapacityProviderReservation"),
        });
        let disabled = group
            .disabled_policies
            .iter()
            .map(|name| ScalingPolicy { enabled: false, ..policy(name, "SimpleScaling") });
        Ok(steps.chain(managed).chain(disabled).collect())
    }

    /// Only the termination hooks are shown.
    pub fn describe_lifecycle_hooks(&self, group: &str) -> Result<Vec<LifecycleHook<'_>>, Fault> {
        let group = self.named_group(group)?;
        let ours = group.hook.iter().map(|hook| LifecycleHook {
            name: &group.hook_name,
            heartbeat_seconds: hook.heartbeat_seconds,
            target_arn: group.hook_target.as_deref(),
        });
        let managed = group.is_drained_by_ecs().then_some(LifecycleHook {
            name: "ecs-managed-draining-termination-hook",
            heartbeat_seconds: 3600,
            target_arn: None,
        });
        Ok(ours.chain(managed).collect())
    }

    /// Returns the status of each. One that has ended is not shown.
    pub fn describe_instance_refreshes(&self, group: &str) -> Result<Vec<&'static str>, Fault> {
        Ok(Vec::from_iter(self.named_group(group)?.refresh.map(|_| "InProgress")))
    }

    /// Those in progress come first, and then the rest from the newest.
    pub fn describe_scaling_activities(
        &self,
        group: &str,
        filter: &ActivityFilter<'_>,
        paging: Paging<'_>,
    ) -> Result<Page<ActivityDescription>, Fault> {
        let (group, size) = (self.named_group(group)?, paging.records(100)?);
        let all = group.activities.iter().enumerate().rev().filter(|(_, activity)| {
            let started_at = || self.time_at(activity.started_at);
            filter.statuses.as_ref().is_none_or(|wanted| wanted.contains(&activity.status()))
                && filter.started_from.is_none_or(|bound| started_at() >= bound)
                && filter.started_until.is_none_or(|bound| started_at() <= bound)
        });
        let in_progress = all.clone().filter(|(_, activity)| activity.ended_at.is_none());
        let ended = all.filter(|(_, activity)| activity.ended_at.is_some());
        let mut rest = in_progress.chain(ended).skip(paging.start());
        let page = rest.by_ref().take(size).map(|(number, found)| self.activity(number, found));
        let items = page.collect();
        Ok(Page { items, next_token: rest.next().map(|_| (paging.start() + size).to_string()) })
    }

    pub(super) fn activity(&self, number: usize, activity: &Activity) -> ActivityDescription {
        let id = |index: usize| &self.instances[index].id;
        ActivityDescription {
            number,
            description: match activity.work {
                Work::Launch(index) => format!("Launching a new EC2 instance: {}", id(index)),
                Work::FailedLaunch => {
                    format!("Launching a new EC2 instance.  Status Reason: {NO_CAPACITY}")
                }
                Work::Termination(index) => format!("Terminating EC2 instance: {}", id(index)),
                Work::BlockedScaleIn => ALL_PROTECTED.to_owned(),
                Work::WarmPoolLaunch => {
                    format!("Launching a new EC2 instance into warm pool: i-1{number:016x}")
                }
                Work::Attachment(index) => {
                    format!("Attaching an existing EC2 instance: {}", id(index))
                }
                Work::Detachment(index) => format!("Detaching EC2 instance: {}", id(index)),
                Work::Standby(index) => format!("Moving EC2 instance to Standby: {}", id(index)),
            },
            started_at: self.time_at(activity.started_at),
            ended_at: activity.ended_at.map(|at| self.time_at(at)),
            status: activity.status(),
            progress: match activity.status() {
                "PreInService" => 30,
                "MidLifecycleAction" => 40,
                "MidTerminatingLifecycleAction" => 60,
                _ if activity.ended_at.is_none() => 0,
                _ => 100,
            },
            message: match (activity.work, activity.status()) {
                (_, "Failed") => Some(NO_CAPACITY),
                (Work::Launch(_), "Cancelled") => {
                    Some("Instance became unhealthy while waiting for it to be in service.")
                }
                _ => None,
            },
        }
    }
}
