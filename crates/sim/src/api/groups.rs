//! Auto Scaling's calls that describe a group.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Answer, Fault, Request};
use crate::autoscaling::{Activity, Work};
use crate::{Group, World, zone_name};

const MOST_RECORDS: usize = 100;
const MANAGED_POLICY: &str = "ECSManagedAutoScalingPolicy-00000000-0000-4000-b000-000000000000";
const NO_CAPACITY: &str = "There is no capacity for this instance type.";

fn launch_template(group: &Group, version: impl ToString) -> Value {
    let id =
        group.name.bytes().fold(1, |id: u64, byte| id.wrapping_mul(31).wrapping_add(byte.into()));
    json!({
        "LaunchTemplateId": format!("lt-{id:017x}"),
        "LaunchTemplateName": group.name,
        "Version": version.to_string(),
    })
}

impl World {
    pub(super) fn named_group(&self, request: &Request) -> Result<&Group, Fault> {
        let name = request.text("AutoScalingGroupName");
        let group = self.groups.iter().find(|group| group.name == name);
        group.ok_or_else(|| Fault::validation(format!("Group {name} not found")))
    }

    pub(super) fn describe_groups(&self, request: &Request) -> Answer {
        let names = request.members("AutoScalingGroupNames");
        let groups = self.groups.iter().filter(|g| names.is_empty() || names.contains(&g.name()));
        let with_instances = request.text("IncludeInstances") != "false";
        Value::from_iter([(
            "AutoScalingGroups",
            Value::from_iter(groups.map(|g| self.describe_group(g, with_instances))),
        )])
    }

    fn describe_group(&self, group: &Group, with_instances: bool) -> Value {
        let instances = group.listed.iter().filter(|_| with_instances).map(|&index| {
            let (instance, machine) = (&self.instances[index], &self.instances[index].machine);
            let mut described = json!({
                "InstanceId": instance.id,
                "InstanceType": machine.host_type.name,
                "AvailabilityZone": zone_name(machine.zone),
                "LifecycleState": instance.state.name(),
                "HealthStatus": "Healthy",
                "ProtectedFromScaleIn": self.is_protected(index),
            });
            described["LaunchTemplate"] = launch_template(group, machine.template_version);
            described
        });
        let suspended = group.suspended.iter().map(|process| json!({"ProcessName": process}));
        let mut described = json!({
            "AutoScalingGroupName": group.name,
            "AutoScalingGroupARN": Group::arn(&group.name),
            "MinSize": group.min,
            "MaxSize": group.max,
            "DesiredCapacity": group.desired,
            "AvailabilityZones": (0..group.zones.max(1)).map(zone_name).collect::<Value>(),
            "SuspendedProcesses": suspended.collect::<Value>(),
        });
        described["Instances"] = instances.collect();
        described["Tags"] = group.tags.iter().map(|(k, v)| json!({"Key": k, "Value": v})).collect();

        let template = match group.follows_latest {
            true => launch_template(group, "$Latest"),
            false => launch_template(group, group.template_version),
        };
        let mut types = Vec::from_iter(group.types.iter().map(|t| &t.name));
        types.sort_unstable();
        types.dedup();
        // A single type is in the launch template, which only EC2's API shows.
        if types.len() > 1 {
            let overrides: Value = types.iter().map(|name| json!({"InstanceType": name})).collect();
            let template = json!({"LaunchTemplateSpecification": template, "Overrides": overrides});
            described["MixedInstancesPolicy"] = json!({"LaunchTemplate": template});
        } else {
            described["LaunchTemplate"] = template;
        }
        described
    }

    pub(super) fn describe_policies(&self, request: &Request) -> Result<Answer, Fault> {
        let group = self.named_group(request)?;
        let policy = |name, kind| {
            let arn = super::operator::policy_arn(&group.name, name);
            json!({"PolicyName": name, "PolicyARN": arn, "PolicyType": kind, "Enabled": true})
        };
        let steps = group.policies.iter().map(|step| {
            policy(if step.scales_out() { "scale-out" } else { "scale-in" }, "StepScaling")
        });
        let steps = steps.chain(group.spare_policies.iter().map(|spare| {
            let is_simple = spare.cooldown_seconds > 0;
            policy(spare.name, if is_simple { "SimpleScaling" } else { "StepScaling" })
        }));
        let managed = group.managed.iter();
        let managed = managed.map(|_| policy(MANAGED_POLICY, "TargetTrackingScaling"));
        Ok(json!({"ScalingPolicies": steps.chain(managed).collect::<Value>()}))
    }

    pub(super) fn describe_refreshes(&self, request: &Request) -> Result<Answer, Fault> {
        let refresh = self.named_group(request)?.refresh.map(|_| json!({"Status": "InProgress"}));
        Ok(json!({"InstanceRefreshes": refresh.as_slice()}))
    }

    /// Those in progress come first, and then the rest from the newest.
    pub(super) fn describe_activities(&self, request: &Request) -> Result<Answer, Fault> {
        let group = self.named_group(request)?;
        let size = request.text("MaxRecords").parse().unwrap_or(MOST_RECORDS);
        if !(1..=MOST_RECORDS).contains(&size) {
            return Err(Fault::validation("MaxRecords must be between 1 and 100."));
        }
        let mut all = Vec::from_iter(group.activities.iter().enumerate().rev());
        for filter in (1..).map(|n| format!("Filters.member.{n}")) {
            let values = request.members(&format!("{filter}.Values"));
            let bound = values.first().and_then(|value| value.parse::<Timestamp>().ok());
            let started = |activity: &Activity| self.time_at(activity.started_at);
            match (request.text(&format!("{filter}.Name")), bound) {
                ("", _) => break,
                ("Status", _) => all.retain(|(_, activity)| values.contains(&activity.status())),
                ("StartTimeLowerBound", Some(bound)) => all.retain(|(_, a)| started(a) >= bound),
                ("StartTimeUpperBound", Some(bound)) => all.retain(|(_, a)| started(a) <= bound),
                (name, _) => {
                    return Err(Fault::validation(format!("The filter {name} is invalid.")));
                }
            }
        }
        all.sort_by_key(|(_, activity)| activity.ended_at.is_some());
        let from: usize = request.text("NextToken").parse().unwrap_or(0);
        let token = Some(from.saturating_add(size)).filter(|&next| next < all.len());
        let page = all.into_iter().skip(from).take(size);
        let page = page.map(|(number, activity)| self.activity(group, number, activity));
        Ok(Value::from_iter([("Activities", page.collect::<Value>()), ("NextToken", token.into())]))
    }

    fn activity(&self, group: &Group, number: usize, activity: &Activity) -> Value {
        let id = |index: usize| &self.instances[index].id;
        let description = match activity.work {
            Work::Launch(index) => format!("Launching a new EC2 instance: {}", id(index)),
            Work::FailedLaunch => {
                format!("Launching a new EC2 instance.  Status Reason: {NO_CAPACITY}")
            }
            Work::Termination(index) => format!("Terminating EC2 instance: {}", id(index)),
        };
        let message = match activity.status() {
            "Failed" => Some(NO_CAPACITY),
            "Cancelled" => Some("Instance became unhealthy while waiting for it to be in service."),
            _ => None,
        };
        json!({
            "ActivityId": format!("00000000-0000-4000-a000-{number:012x}"),
            "AutoScalingGroupName": group.name,
            "Description": description,
            "StartTime": self.time_at(activity.started_at),
            "EndTime": activity.ended_at.map(|at| self.time_at(at)),
            "Progress": if activity.ended_at.is_some() { 100 } else { 30 },
            "StatusCode": activity.status(),
            "StatusMessage": message,
        })
    }
}
