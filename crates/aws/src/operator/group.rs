//! A group's hooks and scaling policies.

use aws_sdk_autoscaling::types::AutoScalingGroup;
use aws_sdk_cloudwatch::types::{ComparisonOperator as Comparison, MetricAlarm};
use ballast_core::model::{Group, TerminationHook};

use super::Operator;
use crate::Error;
use crate::api::AutoScalingApi;
use crate::autoscaling::{read_launches, read_policies};
use crate::sdk::{convert_group, steers};

/// What is attached to a group.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Attachments {
    /// The ARNs of its target groups.
    pub target_groups: Vec<String>,
    /// Its warm pool takes instances back on scale-in.
    pub reuses_instances: bool,
}

/// An enabled scaling policy, and what sets it off.
#[derive(Debug, Clone, PartialEq)]
pub struct ScalingPolicy {
    pub name: String,
    /// The alarms on `SchedulableContainers` alone, or on `HostsNeeded`.
    pub alarms: Vec<Alarm>,
    /// An alarm watches `SpareHosts`, or works them out with `SlotsPerHost`.
    pub on_spare_hosts: bool,
}

/// When an alarm fires: at so many free slots, or when waiting tasks need hosts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Alarm {
    AtMost(i64),
    AtLeast(i64),
    HostsNeeded,
}

impl Operator {
    /// The group and what is attached to it, if it exists.
    pub async fn find_group(&self, name: &str) -> Result<Option<(Group, Attachments)>, Error> {
        let mut groups = self.sdk.groups(&[name.to_owned()], true).await?.into_iter();
        let group = groups.find(|group| group.auto_scaling_group_name() == Some(name));
        Ok(group.map(|group| (convert_group(&group, self.now()), attachments(&group))))
    }

    /// Adds which of the group's members have just launched, and how its latest launch went.
    pub async fn read_launches(&self, group: &mut Group) -> Result<(), Error> {
        read_launches(&*self.sdk, group, self.now()).await
    }

    /// Adds the policies that steer the group, and the pause that a policy keeps.
    pub async fn read_policies(&self, group: &mut Group) -> Result<(), Error> {
        read_policies(&*self.sdk, group).await
    }

    pub async fn termination_hooks(&self, group: &str) -> Result<Vec<TerminationHook>, Error> {
        self.sdk.describe_lifecycle_hooks(group).await
    }

    /// The group's enabled scaling policies.
    pub async fn scaling_policies(&self, group: &str) -> Result<Vec<ScalingPolicy>, Error> {
        let cloudwatch = self.sdk.cloudwatch();
        let request = self.sdk.autoscaling().describe_policies().auto_scaling_group_name(group);
        let all = request.into_paginator().items().send().try_collect().await;
        let all = all.map_err(Error::of("autoscaling:DescribePolicies"))?;
        let mut policies = Vec::new();
        for policy in all.into_iter().filter(steers) {
            let arn = policy.policy_arn.unwrap_or_default();
            let request = cloudwatch.describe_alarms().action_prefix(&arn);
            let pages = request.into_paginator().send().try_collect().await;
            let pages = pages.map_err(Error::of("cloudwatch:DescribeAlarms"))?;
            let alarms = pages.iter().flat_map(|page| page.metric_alarms());
            let alarms = alarms.filter(|alarm| {
                alarm.actions_enabled() != Some(false) && alarm.alarm_actions().contains(&arn)
            });
            policies.push(ScalingPolicy {
                name: policy.policy_name.unwrap_or_default(),
                alarms: alarms.clone().filter_map(on_slots).collect(),
                on_spare_hosts: alarms.clone().any(is_on_spare_hosts),
            });
        }
        Ok(policies)
    }
}

fn attachments(group: &AutoScalingGroup) -> Attachments {
    let reuse = group.warm_pool_configuration().and_then(|pool| pool.instance_reuse_policy());
    Attachments {
        target_groups: group.target_group_arns().to_vec(),
        reuses_instances: reuse.and_then(|policy| policy.reuse_on_scale_in()) == Some(true),
    }
}

fn watches(alarm: &MetricAlarm, metric: &str) -> bool {
    let inputs = alarm.metrics().iter().filter_map(|q| q.metric_stat()?.metric()?.metric_name());
    inputs.chain(alarm.metric_name()).any(|name| name == metric)
}

fn is_on_spare_hosts(alarm: &MetricAlarm) -> bool {
    watches(alarm, "SpareHosts")
        || (watches(alarm, "SchedulableContainers") && watches(alarm, "SlotsPerHost"))
}

fn on_slots(alarm: &MetricAlarm) -> Option<Alarm> {
    if watches(alarm, "HostsNeeded") {
        return Some(Alarm::HostsNeeded);
    }
    let on_metric = alarm.metric_name() == Some("SchedulableContainers");
    let threshold = alarm.threshold().filter(|_| on_metric)?;
    // Slots are whole, so every comparison has an inclusive form.
    Some(match alarm.comparison_operator()? {
        Comparison::LessThanOrEqualToThreshold => Alarm::AtMost(threshold.floor() as i64),
        Comparison::LessThanThreshold => Alarm::AtMost((threshold.ceil() - 1.0) as i64),
        Comparison::GreaterThanOrEqualToThreshold => Alarm::AtLeast(threshold.ceil() as i64),
        Comparison::GreaterThanThreshold => Alarm::AtLeast((threshold.floor() + 1.0) as i64),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use aws_sdk_autoscaling::types::{InstanceReusePolicy, WarmPoolConfiguration};

    use super::*;

    #[test]
    fn a_warm_pool_reuses_instances_only_if_its_policy_says_so() {
        for (reuse, expected) in [(None, false), (Some(false), false), (Some(true), true)] {
            let policy = InstanceReusePolicy::builder().set_reuse_on_scale_in(reuse).build();
            let pool = WarmPoolConfiguration::builder().instance_reuse_policy(policy).build();
            let group = AutoScalingGroup::builder().warm_pool_configuration(pool).build();
            assert_eq!(attachments(&group).reuses_instances, expected);
        }
    }

    #[test]
    fn an_alarm_is_read_as_an_inclusive_bound() {
        for (metric, comparison, threshold, expected) in [
            ("SchedulableContainers", "LessThanOrEqualToThreshold", 2.0, Some(Alarm::AtMost(2))),
            ("SchedulableContainers", "LessThanThreshold", 2.0, Some(Alarm::AtMost(1))),
            ("SchedulableContainers", "GreaterThanThreshold", 9.0, Some(Alarm::AtLeast(10))),
            (
                "SchedulableContainers",
                "GreaterThanOrEqualToThreshold",
                9.5,
                Some(Alarm::AtLeast(10)),
            ),
            ("CPUReservation", "GreaterThanThreshold", 80.0, None),
        ] {
            let alarm = MetricAlarm::builder().metric_name(metric).threshold(threshold);
            let alarm = alarm.comparison_operator(comparison.into()).build();
            assert_eq!(on_slots(&alarm), expected, "{comparison} {threshold}");
        }
    }
}
