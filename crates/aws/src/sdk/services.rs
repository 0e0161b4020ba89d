//! Reads ECS's description of a service.

use aws_sdk_ecs::types::{
    self, CapacityProviderStrategyItem, DeploymentRolloutState, DeploymentStrategy, LaunchType,
    PlacementConstraintType, PlacementStrategyType, SchedulingStrategy,
};
use ballast_core::model::{Events, MOVE_TAG, Placement, ProviderShare, Rollout, Service, Version};
use jiff::SignedDuration;

use super::{timestamp, unsigned};

/// With task sets, each has its own strategy, and the first that has one speaks for them all.
fn strategy(service: &types::Service) -> &[CapacityProviderStrategyItem] {
    let of_sets = service.task_sets().iter().map(types::TaskSet::capacity_provider_strategy);
    let mut all = of_sets.chain([service.capacity_provider_strategy()]);
    all.find(|items| !items.is_empty()).unwrap_or_default()
}

pub(super) fn runs_on_ec2(service: &types::Service) -> bool {
    let of_sets = service.task_sets().iter().filter_map(|set| set.launch_type());
    service.status() == Some("ACTIVE")
        && service.launch_type().into_iter().chain(of_sets).all(|kind| *kind == LaunchType::Ec2)
        && !strategy(service)
            .iter()
            .any(|item| matches!(item.capacity_provider(), "FARGATE" | "FARGATE_SPOT"))
}

pub(super) fn convert(service: &types::Service) -> Service {
    let configuration = service.deployment_configuration();
    let share = |item: &CapacityProviderStrategyItem| ProviderShare {
        provider: item.capacity_provider().to_owned(),
        base: unsigned(item.base()),
        weight: unsigned(item.weight()),
    };
    let constraints = || service.placement_constraints().iter();
    let target_groups = service.load_balancers().iter().filter_map(|lb| lb.target_group_arn());
    let events = service.events().iter();
    let move_tag = service.tags().iter().find(|tag| tag.key() == Some(MOVE_TAG));
    Service {
        name: service.service_name().unwrap_or_default().to_owned(),
        daemon: service.scheduling_strategy() == Some(&SchedulingStrategy::Daemon),
        desired: unsigned(service.desired_count()),
        running: unsigned(service.running_count()),
        pending: unsigned(service.pending_count()),
        minimum_percent: configuration
            .and_then(|c| c.minimum_healthy_percent())
            .map_or(100, unsigned),
        maximum_percent: configuration.and_then(|c| c.maximum_percent()).map_or(200, unsigned),
        versions: versions(service),
        rollout: match configuration.and_then(|c| c.strategy()) {
            _ if !service.task_sets().is_empty() => Rollout::TaskSets,
            None | Some(DeploymentStrategy::Rolling) => Rollout::Rolling,
            Some(_) => Rollout::BlueGreen,
        },
        has_circuit_breaker: configuration
            .and_then(|c| c.deployment_circuit_breaker())
            .is_some_and(|breaker| breaker.enable()),
        distinct_instance: constraints()
            .any(|c| c.r#type() == Some(&PlacementConstraintType::DistinctInstance)),
        member_of: constraints().filter_map(|c| c.expression()).map(str::to_owned).collect(),
        subnets: subnets(service).to_vec(),
        strategy: strategy(service).iter().map(share).collect(),
        placement: placement(service),
        health_check_grace: SignedDuration::from_secs(
            unsigned(service.health_check_grace_period_seconds()).into(),
        ),
        move_tag: move_tag.map(|tag| tag.value().unwrap_or_default().to_owned()),
        target_groups: target_groups.map(str::to_owned).collect(),
        events: Events::read(
            events.filter_map(|e| Some((timestamp(e.created_at()?), e.message()?))),
        ),
    }
}

/// Those of its PRIMARY task set or deployment, or else its own.
fn subnets(service: &types::Service) -> &[String] {
    let sets = service.task_sets().iter().map(|it| (it.status(), it.network_configuration()));
    let deployments =
        service.deployments().iter().map(|it| (it.status(), it.network_configuration()));
    let primary = sets.chain(deployments).filter(|(status, _)| *status == Some("PRIMARY"));
    let mut networks = primary.map(|(_, network)| network).chain([service.network_configuration()]);
    networks.find_map(|it| Some(it?.awsvpc_configuration()?.subnets())).unwrap_or_default()
}

/// With no strategy, ECS spreads a service's tasks over zones, and then over hosts.
fn placement(service: &types::Service) -> Placement {
    let mut steps = service.placement_strategy().iter().filter_map(|step| step.r#type());
    Placement {
        spreads: steps.clone().next().is_none_or(|first| *first == PlacementStrategyType::Spread),
        binpacks: steps.any(|step| *step == PlacementStrategyType::Binpack),
    }
}

/// At least one.
fn versions(service: &types::Service) -> Vec<Version> {
    let version =
        |id: Option<&str>, arn: Option<&str>, [desired, running, pending]: [i32; 3]| Version {
            id: id.unwrap_or_default().to_owned(),
            definition_arn: arn.or(service.task_definition()).unwrap_or_default().to_owned(),
            desired: unsigned(desired),
            live: unsigned(running).saturating_add(unsigned(pending)),
            running: unsigned(running),
            ..Version::default()
        };
    let mut versions = Vec::from_iter(service.task_sets().iter().map(|set| {
        let counts = [set.computed_desired_count(), set.running_count(), set.pending_count()];
        Version {
            primary: set.status() == Some("PRIMARY"),
            created_at: set.created_at().map(timestamp),
            abandoned: set.status() == Some("DRAINING"),
            ..version(set.id(), set.task_definition(), counts)
        }
    }));
    if versions.is_empty() {
        versions.extend(service.deployments().iter().map(|it| {
            let counts = [it.desired_count(), it.running_count(), it.pending_count()];
            Version {
                primary: it.status() == Some("PRIMARY"),
                created_at: it.created_at().map(timestamp),
                abandoned: it.rollout_state() == Some(&DeploymentRolloutState::Failed),
                ..version(it.id(), it.task_definition(), counts)
            }
        }));
    }
    if versions.is_empty() {
        let counts = [service.desired_count(), service.running_count(), service.pending_count()];
        versions.push(Version { primary: true, ..version(None, None, counts) });
    }
    versions.sort_by_key(|version| !version.primary);
    versions
}

#[cfg(test)]
mod tests {
    use aws_sdk_ecs::types::{Deployment, DeploymentConfiguration, TaskSet};

    use super::*;

    /// What each version wants, and what it has.
    fn counts(service: types::builders::ServiceBuilder) -> Vec<(u32, u32)> {
        let service = convert(&service.desired_count(30).build());
        service.versions.iter().map(|version| (service.wanted(version), version.live)).collect()
    }

    #[test]
    fn a_service_spreads_unless_its_strategy_begins_otherwise() {
        let of = |steps: &[&str]| {
            let step =
                |kind: &&str| types::PlacementStrategy::builder().r#type((*kind).into()).build();
            let steps = Some(steps.iter().map(step).collect());
            let found = placement(&types::Service::builder().set_placement_strategy(steps).build());
            (found.spreads, found.binpacks)
        };
        assert_eq!(of(&[]), (true, false));
        assert_eq!(of(&["spread", "binpack"]), (true, true));
        assert_eq!(of(&["binpack", "spread"]), (false, true));
        assert_eq!(of(&["random"]), (false, false));
    }

    #[test]
    fn a_blue_green_deployment_wants_each_version_whole() {
        let set = |status, running| {
            let set = TaskSet::builder().status(status).computed_desired_count(20);
            set.running_count(running).pending_count(1).build()
        };
        let by_sets = types::Service::builder().task_sets(set("ACTIVE", 4));
        let by_sets = by_sets.task_sets(set("PRIMARY", 19)).task_sets(set("DRAINING", 0));
        assert_eq!(counts(by_sets), [(20, 20), (20, 5), (0, 1)]);

        for (strategy, new, old) in [("BLUE_GREEN", 20, 20), ("CANARY", 20, 20), ("ROLLING", 30, 0)]
        {
            let version = |status| Deployment::builder().status(status).desired_count(20);
            let configuration = DeploymentConfiguration::builder().strategy(strategy.into());
            let service = types::Service::builder()
                .deployment_configuration(configuration.build())
                .deployments(version("PRIMARY").running_count(3).build())
                .deployments(version("ACTIVE").running_count(20).build());
            assert_eq!(counts(service), [(new, 3), (old, 20)], "{strategy}");
        }
    }
}
