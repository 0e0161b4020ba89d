//! The simulator's replies in Ballast's types.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use ballast_aws::api::Activity;
use ballast_core::drain::STOPPED_AS_DAEMON;
use ballast_core::model::{
    Attributes, Definition, Events, Group, Labels, LaunchTemplate, Lifecycle, MOVE_TAG, Member,
    Pause, Placement, Port, Provider, ProviderShare, Registration, Resources, Rollout, Service,
    Shape, Status, Task, Version, short_id,
};
use ballast_sim::api::{
    self, ActivityDescription, CapacityProvider, ContainerInstance, GroupDescription,
    InstanceDescription, ServiceDescription, TaskDescription,
};
use ballast_sim::{Architecture, Deployer, GpuUse, TaskSpec};
use jiff::Timestamp;

pub(super) fn registrations(hosts: &[ContainerInstance<'_>]) -> Vec<Registration> {
    let amounts = |found: &api::Resources| Resources {
        cpu: found.cpu,
        memory_mib: found.memory_mib,
        gpus: found.gpus.len() as u32,
    };
    // Like hosts have the same attributes, which are slow to read.
    let mut read = BTreeMap::new();
    let registrations = hosts.iter().map(|host| {
        let like = read.entry((&host.attributes, host.capacity_provider));
        Registration {
            arn: host.arn.to_owned(),
            host_id: host.instance_id.to_owned(),
            status: Status::read(host.status),
            connected: host.agent_connected,
            impaired: host.is_impaired(),
            registered_at: host.registered_at,
            registered: amounts(&host.registered),
            remaining: amounts(&host.remaining),
            taken_ports: host.remaining.ports.iter().copied().map(Port::Tcp).collect(),
            task_count: host.running_tasks + host.pending_tasks,
            ..like.or_insert_with(|| read_attributes(host)).clone()
        }
    });
    registrations.collect()
}

fn read_attributes(host: &ContainerInstance<'_>) -> Registration {
    let attributes = || host.attributes.iter().copied();
    let named = |wanted| attributes().find(|&(name, _)| name == wanted).map_or("", |(_, v)| v);
    let capabilities = attributes().filter(|(name, _)| Labels::is_capability(name));
    Registration {
        zone: named(Labels::ZONE).into(),
        instance_type: named("ecs.instance-type").into(),
        labels: Arc::new(Labels::read(attributes(), host.capacity_provider)),
        capabilities: Arc::new(capabilities.map(|(name, _)| name.to_owned()).collect()),
        attributes: Attributes::read(attributes()),
        ..Registration::default()
    }
}

/// Its id, and the task unless it has stopped.
pub(super) fn task(task: TaskDescription<'_>) -> (String, Option<Task>) {
    let id = short_id(task.arn);
    let live = (task.last_status != "STOPPED").then(|| Task {
        id: id.to_owned(),
        service: Task::service_of(task.group, task.started_by.as_deref()),
        group: String::new(),
        definition_arn: task.definition_arn.to_owned(),
        started_by: task.started_by.map(Cow::into_owned),
        shape: Shape {
            size: Resources { cpu: task.cpu, memory_mib: task.memory_mib, gpus: task.gpus },
            awsvpc: task.has_interface,
            ..Shape::default()
        },
        registration: task.container_instance_arn.map(str::to_owned),
        on_fargate: task.launch_type == "FARGATE"
            || task.capacity_provider.is_some_and(|name| name.starts_with("FARGATE")),
        capacity_provider: task.capacity_provider.map(str::to_owned),
        created_at: Some(task.created_at),
        started_at: task.started_at,
        starting: matches!(task.last_status, "PROVISIONING" | "PENDING"),
        stopping: task.desired_status == "STOPPED",
        stopping_at: task.stopping_at,
        protected: false,
        boot_time: task.stopped_reason.as_deref() == Some(STOPPED_AS_DAEMON),
    });
    (id.to_owned(), live.map(|live| live.in_group(task.group)))
}

/// `None` unless it runs on EC2.
pub(super) fn service(service: ServiceDescription<'_>) -> Option<Service> {
    let spec = service.spec;
    let on_fargate =
        spec.providers.iter().any(|s| matches!(&*s.provider, "FARGATE" | "FARGATE_SPOT"));
    if on_fargate || service.launch_type.is_some_and(|launch_type| launch_type != "EC2") {
        return None;
    }
    let mut versions = Vec::from_iter(service.versions.into_iter().map(version));
    versions.sort_by_key(|version| !version.primary);
    let strategy = spec.providers.iter().map(|share| ProviderShare {
        provider: share.provider.clone(),
        base: share.base,
        weight: share.weight,
    });
    let binpacks = spec.placement == ballast_sim::Placement::Binpack;
    Some(Service {
        name: spec.name.clone(),
        daemon: spec.daemon,
        desired: service.desired,
        running: service.running,
        pending: service.pending,
        minimum_percent: spec.minimum_percent,
        maximum_percent: spec.maximum_percent,
        versions,
        rollout: match spec.deployer {
            Deployer::Rolling => Rollout::Rolling,
            Deployer::BlueGreen { .. } => Rollout::BlueGreen,
            Deployer::CodeDeploy { .. } => Rollout::TaskSets,
        },
        has_circuit_breaker: spec.circuit_breaker,
        distinct_instance: spec.distinct_hosts,
        member_of: spec.member_of.iter().map(ToString::to_string).collect(),
        subnets: service.subnets,
        strategy: strategy.collect(),
        placement: Placement { spreads: !binpacks, binpacks },
        health_check_grace: Default::default(),
        move_tag: spec.tags.get(MOVE_TAG).cloned(),
        target_groups: Vec::new(),
        events: Events::read(service.events.iter().map(|(at, message)| (*at, message.as_str()))),
    })
}

fn version(version: api::Version<'_>) -> Version {
    Version {
        id: version.id.to_owned(),
        definition_arn: version.definition_arn.to_owned(),
        definition: None,
        created_at: Some(version.created_at),
        primary: version.status == "PRIMARY",
        abandoned: version.status == "DRAINING" || version.rollout_state == Some("FAILED"),
        desired: version.desired,
        live: version.running + version.pending,
        running: version.running,
    }
}

pub(super) fn definition(task: &TaskSpec) -> Definition {
    let architecture = task.requires.architecture.map(Architecture::name);
    let platform = architecture.map(|it| [("ecs.cpu-architecture", it), ("ecs.os-type", "linux")]);
    let gpus = match task.gpu_use {
        GpuUse::Whole => task.gpus,
        GpuUse::All | GpuUse::Shared { .. } => 1,
    };
    let required = task.requires.capability.iter();
    Definition {
        shape: Shape {
            size: Resources { cpu: task.cpu, memory_mib: task.memory_mib, gpus },
            all_gpus: task.gpu_use == GpuUse::All,
            awsvpc: task.awsvpc,
            // A task with its own interface takes no port of the host's.
            ports: Vec::from_iter(task.port.filter(|_| !task.awsvpc).map(Port::Tcp)),
        },
        member_of: task.requires.member_of.iter().map(ToString::to_string).collect(),
        platform: platform.into_iter().flatten().collect(),
        capabilities: required.filter(|name| Labels::is_capability(name)).cloned().collect(),
    }
}

pub(super) fn provider(provider: CapacityProvider<'_>) -> (String, Provider) {
    let CapacityProvider { name, group, target_percent, protects_hosts, .. } = provider;
    let group = group.unwrap_or_default().to_owned();
    (name.to_owned(), Provider { group, target_percent, protects_hosts })
}

pub(super) fn group(group: GroupDescription<'_>, now: Timestamp) -> Group {
    let member = |instance: InstanceDescription<'_>| {
        let member = Member {
            has_own_image: false,
            lifecycle: Lifecycle::read(instance.lifecycle_state),
            zone: instance.zone,
            protected: instance.protected,
            just_launched: false,
            instance_type: instance.instance_type.to_owned(),
            template_name: group.template_id.clone(),
            template_version: instance.template_version.to_string(),
            retained: instance.lifecycle_state.ends_with(":Retained"),
        };
        (instance.id.to_owned(), member)
    };
    let pause = Pause::of_tags(group.tags.iter().map(|(key, value)| (&**key, &**value)));
    let mut converted = Group {
        name: group.name.to_owned(),
        arn: group.arn,
        min: group.min,
        max: group.max,
        desired: group.desired,
        members: group.instances.into_iter().map(member).collect(),
        zones: group.zones,
        launch_template: LaunchTemplate {
            name: group.template_id,
            version: group.template_version,
            instance_types: group.overrides.into_iter().map(str::to_owned).collect(),
        },
        headroom_tag: group.tags.get(ballast_core::model::HEADROOM_TAG).cloned(),
        suspended: group.suspended.iter().cloned().collect(),
        ..Group::default()
    };
    converted.add_pauses(pause, now);
    converted
}

pub(super) fn activity(activity: ActivityDescription) -> Activity {
    Activity {
        description: activity.description,
        started_at: activity.started_at,
        has_ended: activity.ended_at.is_some(),
        status: activity.status.to_owned(),
        message: activity.message.map(str::to_owned),
    }
}
