//! Reads ECS's description of a capacity provider.

use aws_sdk_ecs::types::{CapacityProvider, ManagedScalingStatus, ManagedTerminationProtection};
use ballast_core::model::Provider;

use super::unsigned;

pub(super) fn convert(provider: &CapacityProvider) -> (String, Provider) {
    let name = provider.name().unwrap_or_default().to_owned();
    let Some(of_group) = provider.auto_scaling_group_provider() else {
        return (name, Provider::default());
    };
    // A provider can be created with the group's name in the place of its ARN.
    let arn = of_group.auto_scaling_group_arn();
    let group = arn.split_once(":autoScalingGroupName/").map_or(arn, |(_, group)| group);
    let scaling = of_group.managed_scaling();
    let scaling =
        scaling.filter(|scaling| scaling.status() == Some(&ManagedScalingStatus::Enabled));
    let provider = Provider {
        group: group.to_owned(),
        target_percent: scaling.map(|scaling| scaling.target_capacity().map_or(100, unsigned)),
        protects_hosts: of_group.managed_termination_protection()
            == Some(&ManagedTerminationProtection::Enabled),
    };
    (name, provider)
}
