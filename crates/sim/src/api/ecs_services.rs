//! ECS's calls on services.

use serde_json::{Value, json};

use super::ecs_definitions::member_of;
use super::ecs_hosts::failure;
use super::{Answer, Fault, Request};
use crate::ecs::{Counts, Deployment, Rollout, Service};
use crate::{Deployer, Placement, World};

impl World {
    pub(super) fn list_services(&mut self, request: &Request) -> Result<Answer, Fault> {
        let strategy = request.input["schedulingStrategy"].as_str();
        let services = self.cluster.services.iter().enumerate();
        let listed =
            services.filter(|(_, s)| strategy.is_none_or(|wanted| scheduling(s) == wanted));
        let (page, token) = self.page(request, 10, listed.map(|(index, _)| index).collect())?;
        let arns: Value = page.into_iter().map(|i| self.cluster.services[i].arn()).collect();
        Ok(json!({"serviceArns": arns, "nextToken": token}))
    }

    pub(super) fn describe_services(&mut self, request: &Request) -> Result<Answer, Fault> {
        let at = self.read_ms().saturating_sub(1000 * self.unknowns.service_counts_lag_seconds);
        let (mut found, mut failures) = (Vec::new(), Vec::new());
        for id in request.batch("services", 10)? {
            let name = id.as_str().and_then(|id| id.rsplit('/').next());
            match name.and_then(|name| self.cluster.service_names.get(name)) {
                Some(&index) => {
                    found.push(self.describe_service(&self.cluster.services[index], at))
                }
                None => failures.push(failure(id, "MISSING")),
            }
        }
        Ok(Value::from_iter([("services", found), ("failures", failures)]))
    }

    /// Its running and pending counts are those of `at`.
    fn describe_service(&self, service: &Service, at: u64) -> Value {
        let spec = &service.spec;
        let counts = service.deployments.iter().map(|deployment| counts_at(deployment, at));
        let by_task_sets = matches!(spec.deployer, Deployer::CodeDeploy { .. });
        let primary = if by_task_sets { service.serving() } else { service.newest() };
        let distinct = spec.distinct_hosts.then(|| json!({"type": "distinctInstance"}));
        let binpack = spec.placement == Placement::Binpack;
        let mut described = json!({
            "serviceArn": service.arn(),
            "serviceName": spec.name,
            "status": "ACTIVE",
            "schedulingStrategy": scheduling(service),
            "desiredCount": desired_count(service),
            "runningCount": counts.clone().map(|counts| counts.running).sum::<u32>(),
            "pendingCount": counts.map(|counts| counts.pending).sum::<u32>(),
            "taskDefinition": self.cluster.definition_arn(primary.definition),
            "deploymentController": {"type": if by_task_sets { "CODE_DEPLOY" } else { "ECS" }},
            "placementStrategy": binpack.then(|| json!({"type": "binpack", "field": "cpu"})).as_slice(),
            "availabilityZoneRebalancing": if spec.rebalances_zones { "ENABLED" } else { "DISABLED" },
        });
        // Moved in, as `json!` would copy them.
        add_capacity(service, &mut described);
        described["deploymentConfiguration"] = configuration(service);
        described["placementConstraints"] =
            distinct.into_iter().chain(spec.member_of.iter().map(member_of)).collect();
        let versions = service.deployments.iter().rev();
        let versions = versions.map(|d| self.version(service, d, d.id == primary.id, at));
        described[if by_task_sets { "taskSets" } else { "deployments" }] = versions.collect();
        let event = |(at, message): &(u64, String)| json!({"createdAt": self.time_at(*at).as_second(), "message": message});
        described["events"] = service.events.recent.iter().map(event).collect();
        described
    }

    /// A deployment, or a task set.
    fn version(&self, service: &Service, deployment: &Deployment, primary: bool, at: u64) -> Value {
        let counts = counts_at(deployment, at);
        let mut described = json!({
            "id": Deployment::name(deployment.id),
            "status": if primary { "PRIMARY" } else { "ACTIVE" },
            "taskDefinition": self.cluster.definition_arn(deployment.definition),
            "runningCount": counts.running,
            "pendingCount": counts.pending,
            "createdAt": self.time_at(deployment.created_at).as_second(),
        });
        add_capacity(service, &mut described);
        let desired = match deployment.superseded {
            false => desired_count(service),
            true if service.runs_side_by_side() => 0,
            true => deployment.tasks.len(),
        };
        if matches!(service.spec.deployer, Deployer::CodeDeploy { .. }) {
            let stable = counts.running == desired && counts.pending == 0;
            described["computedDesiredCount"] = desired.into();
            described["stabilityStatus"] =
                if stable { "STEADY_STATE" } else { "STABILIZING" }.into();
            if deployment.superseded {
                described["status"] = "DRAINING".into();
            }
        } else {
            described["desiredCount"] = desired.into();
            described["failedTasks"] = deployment.failures.len().into();
            described["rolloutState"] = Value::from(match deployment.rollout {
                Rollout::InProgress => "IN_PROGRESS",
                Rollout::Completed => "COMPLETED",
                Rollout::Failed => "FAILED",
            });
        }
        described
    }
}

fn counts_at(deployment: &Deployment, at: u64) -> Counts {
    deployment.counts.at(at).copied().unwrap_or_default()
}

fn scheduling(service: &Service) -> &'static str {
    if service.spec.daemon { "DAEMON" } else { "REPLICA" }
}

fn desired_count(service: &Service) -> u32 {
    if service.spec.daemon { service.tasks.len() } else { service.spec.desired }
}

/// ECS shows a launch type or a capacity provider strategy, never both.
fn add_capacity(service: &Service, described: &mut Value) {
    let spec = &service.spec;
    if spec.providers.is_empty() {
        let on_hosts = if spec.external { "EXTERNAL" } else { "EC2" };
        described["launchType"] = if service.spec.fargate { "FARGATE" } else { on_hosts }.into();
    } else {
        let items = spec.providers.iter().map(|share| {
            json!({"capacityProvider": share.provider, "base": share.base, "weight": share.weight})
        });
        described["capacityProviderStrategy"] = items.collect();
    }
}

fn configuration(service: &Service) -> Value {
    let (strategy, bake_minutes) = match service.spec.deployer {
        Deployer::Rolling => (Some("ROLLING"), None),
        Deployer::BlueGreen { bake_seconds } => {
            (Some("BLUE_GREEN"), Some(bake_seconds.div_ceil(60)))
        }
        Deployer::CodeDeploy { .. } => (None, None),
    };
    json!({
        "minimumHealthyPercent": service.spec.minimum_percent,
        "maximumPercent": service.spec.maximum_percent,
        "strategy": strategy,
        "bakeTimeInMinutes": bake_minutes,
        "deploymentCircuitBreaker": {"enable": service.spec.circuit_breaker, "rollback": false},
    })
}
