//! ECS's call on capacity providers.

use serde_json::{Value, json};

use super::{Answer, Fault, Request};
use crate::{Group, World, arn};

/// The most that one page holds.
const PAGE: u64 = 10;

impl World {
    pub(super) fn describe_providers(&mut self, request: &Request) -> Result<Answer, Fault> {
        let asked = request.input["capacityProviders"].as_array();
        let is_asked = |name: &String| asked.is_none_or(|asked| asked.iter().any(|n| n == name));
        let groups = self.groups.iter().enumerate();
        let groups = groups.filter(|(_, g)| g.capacity_provider.as_ref().is_some_and(is_asked));
        let (page, token) = self.page(request, PAGE, groups.map(|(index, _)| index).collect())?;
        let providers: Value =
            page.into_iter().map(|index| provider(&self.groups[index])).collect();
        Ok(json!({"capacityProviders": providers, "nextToken": token}))
    }
}

fn provider(group: &Group) -> Value {
    let name = group.capacity_provider.as_deref().unwrap_or_default();
    let (managed, status) = (group.managed.as_ref(), |on| if on { "ENABLED" } else { "DISABLED" });
    json!({
        "capacityProviderArn": arn("ecs", format_args!("capacity-provider/{name}")),
        "name": name,
        "status": "ACTIVE",
        "type": "EC2_AUTOSCALING",
        "autoScalingGroupProvider": {
            "autoScalingGroupArn": Group::arn(&group.name),
            "managedScaling": {
                "status": status(managed.is_some()),
                "targetCapacity": managed.map_or(100, |managed| managed.target_percent),
            },
            "managedTerminationProtection": status(managed.is_some_and(|m| m.protects_hosts)),
            "managedDraining": status(group.is_drained_by_ecs()),
        },
    })
}
