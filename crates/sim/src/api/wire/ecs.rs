//! ECS's requests and replies.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Answer, Request};
use crate::api::{
    Attribute, Batch, CapacityProvider, ContainerInstance, Fault, Page, Paging, Resources,
    ServiceDescription, TaskDefinition, TaskDescription, TaskFilter, Version, check_cluster,
    cluster_arn, last_part,
};
use crate::{Deployer, Expression, GpuUse, Group, Placement, World, arn, zone_name};

impl World {
    pub(super) fn answer_ecs(&mut self, request: &Request) -> Result<Answer, Fault> {
        check_cluster(request.text("cluster"))?;
        let (text, list) = (|name| request.optional(name), |name| request.texts(name));
        let size = request.input["maxResults"].as_u64().map(|size| size as usize);
        let paging = Paging { size, token: text("nextToken") };
        let padding = self.capability_attributes;
        let includes = |field: &str| request.list("include").iter().any(|item| item == field);
        let health = includes("CONTAINER_INSTANCE_HEALTH");
        let hosts =
            |found| batch("containerInstances", found, |host| instance(host, padding, health));
        Ok(match request.operation.as_str() {
            "ListClusters" => json!({"clusterArns": [cluster_arn()]}),
            "ListContainerInstances" => {
                let arns = self.list_container_instances(text("filter"), text("status"), paging)?;
                page("containerInstanceArns", arns, Value::from)
            }
            "DescribeContainerInstances" => {
                hosts(self.describe_container_instances(&list("containerInstances"))?)
            }
            "UpdateContainerInstancesState" => {
                let (ids, status) = (list("containerInstances"), request.text("status"));
                hosts(self.update_container_instances_state(&request.caller, &ids, status)?)
            }
            "PutAttributes" => {
                self.put_attributes(&attributes(request))?;
                json!({"attributes": request.input["attributes"]})
            }
            "DeleteAttributes" => {
                self.delete_attributes(&attributes(request))?;
                json!({"attributes": request.input["attributes"]})
            }
            "ListTasks" => {
                let filter = TaskFilter {
                    container_instance: text("containerInstance"),
                    desired_status: text("desiredStatus"),
                    service: text("serviceName"),
                    family: text("family"),
                    started_by: text("startedBy"),
                    launch_type: text("launchType"),
                };
                page("taskArns", self.list_tasks(filter, paging)?, Value::from)
            }
            "DescribeTasks" => batch("tasks", self.describe_tasks(&list("tasks"))?, task),
            "GetTaskProtection" => batch(
                "protectedTasks",
                self.get_task_protection(&list("tasks"))?,
                |task| json!({"taskArn": task.arn, "protectionEnabled": task.enabled}),
            ),
            "StopTask" => {
                let stopped = self.stop_task_call(request.text("task"), request.text("reason"))?;
                json!({"task": task(stopped)})
            }
            "ListServices" => {
                let arns = self.list_services(text("schedulingStrategy"), paging)?;
                page("serviceArns", arns, Value::from)
            }
            "DescribeServices" => {
                let found = self.describe_services(&list("services"))?;
                batch("services", found, |found| service(found, includes("TAGS")))
            }
            "DescribeTaskDefinition" => {
                let found = self.describe_task_definition(request.text("taskDefinition"))?;
                json!({"taskDefinition": definition(found)})
            }
            "DescribeCapacityProviders" => {
                let is_given = request.input["capacityProviders"].is_array();
                let names = is_given.then(|| list("capacityProviders"));
                let found = self.describe_capacity_providers(names.as_deref(), paging)?;
                page("capacityProviders", found, provider)
            }
            _ => return Err(request.unknown()),
        })
    }
}

fn attributes(request: &Request) -> Vec<Attribute<'_>> {
    let items = request.list("attributes").iter().map(|item| {
        let text = |field| item[field].as_str().unwrap_or_default();
        Attribute { target: text("targetId"), name: text("name"), value: item["value"].as_str() }
    });
    items.collect()
}

// Large values are moved into their place, as `json!` would copy them.

fn page<T>(name: &str, page: Page<T>, encode: impl Fn(T) -> Value) -> Value {
    let items = page.items.into_iter().map(encode).collect();
    Value::from_iter([(name, items), ("nextToken", json!(page.next_token))])
}

fn batch<T>(name: &str, batch: Batch<T>, encode: impl Fn(T) -> Value) -> Value {
    let found = batch.found.into_iter().map(encode).collect();
    Value::from_iter([(name, found), ("failures", json!(batch.failures))])
}

fn instance(host: ContainerInstance<'_>, padding: u32, with_health: bool) -> Value {
    let (has_gpus, is_impaired) = (!host.registered.gpus.is_empty(), host.is_impaired());
    let resources = |amounts: Resources| {
        let number = |name, value| json!({"name": name, "type": "INTEGER", "integerValue": value});
        let set = |name, values: Value| json!({"name": name, "type": "STRINGSET", "stringSetValue": values});
        let usual = [
            number("CPU", amounts.cpu),
            number("MEMORY", amounts.memory_mib),
            set("PORTS", amounts.ports.iter().map(u16::to_string).collect()),
            set("PORTS_UDP", json!([])),
        ];
        let gpus = amounts.gpus.map(|gpu| format!("GPU-{gpu}"));
        usual.into_iter().chain(has_gpus.then(|| set("GPU", gpus.collect()))).collect()
    };
    let attributes = host.attributes.into_iter().map(|(name, value)| match value {
        "" => json!({"name": name}),
        value => json!({"name": name, "value": value}),
    });
    let capability = |n| json!({"name": format!("com.amazonaws.ecs.capability.simulated-{n}")});
    let mut encoded = json!({
        "containerInstanceArn": host.arn,
        "ec2InstanceId": host.instance_id,
        "capacityProviderName": host.capacity_provider,
        "status": host.status,
        "agentConnected": host.agent_connected,
        "registeredAt": host.registered_at.as_second(),
        "runningTasksCount": host.running_tasks,
        "pendingTasksCount": host.pending_tasks,
    });
    if has_gpus {
        let devices = host.gpu_devices.iter().enumerate().map(|(number, device)| {
            json!({
                "gpuId": format!("GPU-{number}"),
                "sharingMode": device.sharing_mode,
                "totalMemoryInMiB": device.total_memory_mib,
                "remainingMemoryInMiB": device.remaining_memory_mib,
            })
        });
        encoded["gpuDevices"] = devices.collect();
    }
    if with_health {
        let status = |impaired| if impaired { "IMPAIRED" } else { "OK" };
        encoded["healthStatus"] = json!({
            "overallStatus": status(is_impaired),
            "details": [
                {"type": "CONTAINER_RUNTIME", "status": status(host.runtime_impaired)},
                {"type": "AGENT_CONNECTIVITY", "status": status(!host.agent_connected)},
            ],
        });
    }
    encoded["registeredResources"] = resources(host.registered);
    encoded["remainingResources"] = resources(host.remaining);
    encoded["attributes"] = attributes.chain((0..padding).map(capability)).collect();
    encoded
}

pub(crate) fn task(task: TaskDescription<'_>) -> Value {
    let interface = task.has_interface.then(|| json!({"type": "ElasticNetworkInterface"}));
    let gpus = (0..task.gpus).map(|gpu| format!("GPU-{}-{gpu}", last_part(task.arn)));
    json!({
        "taskArn": task.arn,
        "containerInstanceArn": task.container_instance_arn,
        "taskDefinitionArn": task.definition_arn,
        "group": task.group,
        "startedBy": task.started_by,
        "launchType": task.launch_type,
        "capacityProviderName": task.capacity_provider,
        "availabilityZone": task.zone.map(zone_name),
        "cpu": task.cpu.to_string(),
        "memory": task.memory_mib.to_string(),
        "lastStatus": task.last_status,
        "desiredStatus": task.desired_status,
        "createdAt": task.created_at.as_second(),
        "startedAt": task.started_at.map(Timestamp::as_second),
        "stoppingAt": task.stopping_at.map(Timestamp::as_second),
        "stopCode": task.stop_code,
        "stoppedReason": task.stopped_reason,
        "attachments": interface.as_slice(),
        "containers": [{"name": "app", "gpuIds": gpus.collect::<Value>()}],
    })
}

fn service(service: ServiceDescription<'_>, with_tags: bool) -> Value {
    let spec = service.spec;
    let (strategy, bake_minutes) = match spec.deployer {
        Deployer::Rolling => (Some("ROLLING"), None),
        Deployer::BlueGreen { bake_seconds } => {
            (Some("BLUE_GREEN"), Some(bake_seconds.div_ceil(60)))
        }
        Deployer::CodeDeploy { .. } => (None, None),
    };
    let binpack = spec.placement == Placement::Binpack;
    let mut encoded = json!({
        "serviceArn": service.arn,
        "serviceName": spec.name,
        "status": "ACTIVE",
        "schedulingStrategy": spec.scheduling_strategy(),
        "desiredCount": service.desired,
        "runningCount": service.running,
        "pendingCount": service.pending,
        "taskDefinition": service.definition_arn,
        "deploymentController": {"type": if spec.has_task_sets() { "CODE_DEPLOY" } else { "ECS" }},
        "deploymentConfiguration": {
            "minimumHealthyPercent": spec.minimum_percent,
            "maximumPercent": spec.maximum_percent,
            "strategy": strategy,
            "bakeTimeInMinutes": bake_minutes,
            "deploymentCircuitBreaker": {"enable": spec.circuit_breaker, "rollback": false},
        },
        "placementStrategy": binpack.then(|| json!({"type": "binpack", "field": "cpu"})).as_slice(),
        "availabilityZoneRebalancing": enabled(spec.rebalances_zones),
    });
    add_capacity(&service, &mut encoded);
    if !service.subnets.is_empty() {
        encoded["networkConfiguration"] =
            json!({"awsvpcConfiguration": {"subnets": service.subnets}});
    }
    if with_tags {
        encoded["tags"] = spec.tags.iter().map(|(k, v)| json!({"key": k, "value": v})).collect();
    }
    let distinct = spec.distinct_hosts.then(|| json!({"type": "distinctInstance"}));
    encoded["placementConstraints"] =
        distinct.into_iter().chain(spec.member_of.iter().map(member_of)).collect();
    encoded[if spec.has_task_sets() { "taskSets" } else { "deployments" }] =
        service.versions.iter().map(|found| version(&service, found)).collect();
    let events = service.events.iter();
    encoded["events"] =
        events.map(|(at, text)| json!({"createdAt": at.as_second(), "message": text})).collect();
    encoded
}

fn version(service: &ServiceDescription<'_>, version: &Version<'_>) -> Value {
    let mut encoded = json!({
        "id": version.id,
        "status": version.status,
        "taskDefinition": version.definition_arn,
        "runningCount": version.running,
        "pendingCount": version.pending,
        "createdAt": version.created_at.as_second(),
    });
    add_capacity(service, &mut encoded);
    if let Some(state) = version.rollout_state {
        encoded["desiredCount"] = version.desired.into();
        encoded["failedTasks"] = version.failed_tasks.into();
        encoded["rolloutState"] = state.into();
    } else {
        let stable = version.running == version.desired && version.pending == 0;
        encoded["computedDesiredCount"] = version.desired.into();
        encoded["stabilityStatus"] = if stable { "STEADY_STATE" } else { "STABILIZING" }.into();
    }
    encoded
}

/// ECS shows a launch type or a capacity provider strategy, never both.
fn add_capacity(service: &ServiceDescription<'_>, encoded: &mut Value) {
    let items = service.spec.providers.iter().map(|share| {
        json!({"capacityProvider": share.provider, "base": share.base, "weight": share.weight})
    });
    match service.launch_type {
        Some(launch_type) => encoded["launchType"] = launch_type.into(),
        None => encoded["capacityProviderStrategy"] = items.collect(),
    }
}

fn definition(definition: TaskDefinition<'_>) -> Value {
    let spec = definition.task;
    // Two containers share the size, as a task is placed whole.
    let share = |total: u32, first: bool| if first { total - total / 4 } else { total / 4 };
    let gpus = spec.gpu_requirements();
    let container = |first: bool| {
        let size = |total| (!spec.task_level).then(|| share(total, first));
        let port =
            json!({"containerPort": 8080, "hostPort": spec.port.unwrap_or(0), "protocol": "tcp"});
        let gpus = gpus.get(usize::from(!first)).map(|value| match spec.gpu_use {
            GpuUse::Shared { memory_mib } => {
                let strategy = json!({"nvidiaMps": {"memory": share(memory_mib, first)}});
                json!({"type": "GPU", "sharingStrategy": strategy})
            }
            _ => json!({"type": "GPU", "value": value}),
        });
        json!({
            "name": if first { "app" } else { "sidecar" },
            "cpu": size(spec.cpu).unwrap_or(0),
            "memory": size(spec.memory_mib),
            "portMappings": first.then_some(port).as_slice(),
            "resourceRequirements": gpus.as_slice(),
        })
    };
    let platform = spec.requires.architecture.map(|architecture| {
        let architecture = architecture.name().to_uppercase();
        json!({"cpuArchitecture": architecture, "operatingSystemFamily": "LINUX"})
    });
    json!({
        "taskDefinitionArn": definition.arn,
        "family": definition.family,
        "revision": definition.revision,
        "runtimePlatform": platform,
        "requiresAttributes": spec.requires.capability.as_ref().map(|name| json!({"name": name})).as_slice(),
        "placementConstraints": spec.requires.member_of.iter().map(member_of).collect::<Value>(),
        "networkMode": if spec.awsvpc { "awsvpc" } else { "bridge" },
        "cpu": spec.task_level.then(|| spec.cpu.to_string()),
        "memory": spec.task_level.then(|| spec.memory_mib.to_string()),
        "containerDefinitions": [container(true), container(false)],
    })
}

fn provider(provider: CapacityProvider<'_>) -> Value {
    let of_group = provider.group.map(|group| {
        json!({
            "autoScalingGroupArn": Group::arn(group),
            "managedScaling": {
                "status": enabled(provider.target_percent.is_some()),
                "targetCapacity": provider.target_percent.unwrap_or(100),
            },
            "managedTerminationProtection": enabled(provider.protects_hosts),
            "managedDraining": enabled(provider.drains),
        })
    });
    json!({
        "capacityProviderArn": arn("ecs", format_args!("capacity-provider/{}", provider.name)),
        "name": provider.name,
        "status": "ACTIVE",
        "type": if of_group.is_some() { "EC2_AUTOSCALING" } else { "MANAGED_INSTANCES" },
        "autoScalingGroupProvider": of_group,
    })
}

fn member_of(expression: &Expression) -> Value {
    json!({"type": "memberOf", "expression": expression.to_string()})
}

fn enabled(on: bool) -> &'static str {
    if on { "ENABLED" } else { "DISABLED" }
}
