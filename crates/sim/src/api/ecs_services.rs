//! ECS's calls on services.

use std::collections::{BTreeSet, VecDeque};

use jiff::Timestamp;

use super::{Batch, Fault, Page, Paging, last_part};
use crate::ecs::{Counts, Rollout, Service};
use crate::host_type::subnet_id;
use crate::{Deployer, ServiceSpec, World};

#[derive(Debug)]
pub struct ServiceDescription<'a> {
    pub arn: &'a str,
    /// Its settings. Its task is in its definition, and its tags need `include`.
    pub spec: &'a ServiceSpec,
    /// `None` if it has a capacity provider strategy.
    pub launch_type: Option<&'static str>,
    /// Those of its awsvpc configuration.
    pub subnets: Vec<String>,
    pub desired: u32,
    pub running: u32,
    pub pending: u32,
    pub definition_arn: &'a str,
    /// Its deployments or, under CodeDeploy, its task sets. The newest is first.
    pub versions: Vec<Version<'a>>,
    /// Each event's time and message. The newest is first.
    pub events: &'a VecDeque<(Timestamp, String)>,
}

/// A deployment, or a task set.
#[derive(Debug)]
pub struct Version<'a> {
    pub id: &'a str,
    pub status: &'static str,
    pub definition_arn: &'a str,
    pub desired: u32,
    pub running: u32,
    pub pending: u32,
    pub created_at: Timestamp,
    pub failed_tasks: u32,
    /// `None` for a task set.
    pub rollout_state: Option<&'static str>,
}

impl ServiceSpec {
    pub(super) fn scheduling_strategy(&self) -> &'static str {
        if self.daemon { "DAEMON" } else { "REPLICA" }
    }

    /// Whether its versions show as task sets, and not as deployments.
    pub fn has_task_sets(&self) -> bool {
        matches!(self.deployer, Deployer::CodeDeploy { .. })
    }
}

impl World {
    /// Returns ARNs.
    pub fn list_services(
        &mut self,
        scheduling_strategy: Option<&str>,
        paging: Paging<'_>,
    ) -> Result<Page<&str>, Fault> {
        let listed = self.cluster.services.iter().enumerate().filter(|(_, service)| {
            scheduling_strategy.is_none_or(|wanted| service.spec.scheduling_strategy() == wanted)
        });
        let page = self.page(paging, 10, listed.map(|(index, _)| index).collect())?;
        Ok(page.map(|index| &*self.cluster.services[index].arn))
    }

    pub fn describe_services(
        &mut self,
        names: &[String],
    ) -> Result<Batch<ServiceDescription<'_>>, Fault> {
        let at = self.read_ms().saturating_sub(1000 * self.unknowns.service_counts_lag_seconds);
        if names.iter().map(|name| last_part(name)).collect::<BTreeSet<_>>().len() < names.len() {
            return Err(Fault::invalid("The list of services has duplicates."));
        }
        Batch::of(("services", 10), names, |name| {
            let index = self.cluster.service_names.get(last_part(name)).ok_or("MISSING")?;
            Ok(self.describe_service(&self.cluster.services[*index], at))
        })
    }

    /// Its running and pending counts are those of `at`.
    fn describe_service<'a>(&'a self, service: &'a Service, at: u64) -> ServiceDescription<'a> {
        let spec = &service.spec;
        let primary = if spec.has_task_sets() { service.serving() } else { service.newest() };
        let versions = (0..service.deployments.len()).rev();
        let versions = Vec::from_iter(versions.map(|i| self.version(service, i, primary.id, at)));
        let on_hosts = if spec.external { "EXTERNAL" } else { "EC2" };
        let launch_type = if spec.fargate { "FARGATE" } else { on_hosts };
        let every_zone = || {
            let zones = self.groups.iter().map(|group| group.zone_indices().end).max();
            Vec::from_iter(0..zones.filter(|_| spec.task.awsvpc).unwrap_or(0))
        };
        let subnets =
            spec.subnet_zones.clone().unwrap_or_else(every_zone).into_iter().map(subnet_id);
        ServiceDescription {
            subnets: subnets.collect(),
            arn: &service.arn,
            spec,
            launch_type: spec.providers.is_empty().then_some(launch_type),
            desired: desired_count(service),
            running: versions.iter().map(|version| version.running).sum(),
            pending: versions.iter().map(|version| version.pending).sum(),
            definition_arn: &self.cluster.definitions[primary.definition].arn,
            versions,
            events: &service.events.recent,
        }
    }

    fn version(&self, service: &Service, index: usize, primary_id: usize, at: u64) -> Version<'_> {
        let (deployment, unknowns) = (&service.deployments[index], &self.unknowns);
        let shows_what_it_has = service.spec.daemon
            || (service.newest().rollout == Rollout::Failed
                && (unknowns.failed_deployment_replaces_nothing
                    || unknowns.failed_deployment_hides_old_count));
        let Counts { running, pending } = deployment.counts.at(at).copied().unwrap_or_default();
        let is_task_set = service.spec.has_task_sets();
        Version {
            id: &self.cluster.deployment_names[deployment.id],
            status: match deployment.id == primary_id {
                _ if is_task_set && deployment.superseded => "DRAINING",
                true => "PRIMARY",
                false => "ACTIVE",
            },
            definition_arn: &self.cluster.definitions[deployment.definition].arn,
            desired: match deployment.superseded {
                false => desired_count(service),
                true if service.runs_side_by_side() => 0,
                true if shows_what_it_has => deployment.tasks.len(),
                true => service.wanted(index),
            },
            running,
            pending,
            // The services that it starts with are not new.
            created_at: self.whole_second_at(deployment.created_at)
                - jiff::SignedDuration::from_hours((deployment.created_at == 0).into()),
            failed_tasks: deployment.failed_tasks(),
            rollout_state: (!is_task_set).then_some(match deployment.rollout {
                Rollout::InProgress => "IN_PROGRESS",
                Rollout::Completed => "COMPLETED",
                Rollout::Failed => "FAILED",
            }),
        }
    }
}

fn desired_count(service: &Service) -> u32 {
    if service.spec.daemon { service.tasks.len() } else { service.spec.desired }
}
