//! A live cluster as a scenario.

use std::collections::{BTreeMap, BTreeSet};

use ballast_core::capacity::Cluster;
use ballast_core::model::{self, Group, Host, Port};
use ballast_core::settings::CapacitySettings;

use crate::InputError;
use crate::scenario::{Hosts, Job, Scenario, Service, Within, Zone};

impl Scenario {
    /// The group's hosts with their tasks where they are, under the cluster's present demand.
    /// Hosts that are terminating are left out, and the others are ACTIVE.
    pub fn of_cluster(
        cluster: &Cluster,
        group: &Group,
        settings: &CapacitySettings,
    ) -> Result<Self, InputError> {
        let stays = |host: &&Host| group.members.get(host.id()).is_some_and(|m| m.counts());
        let hosts: Vec<_> = cluster.hosts.iter().filter(stays).collect();
        if hosts.is_empty() {
            return Err(InputError("the group has no registered host to copy".into()));
        }
        let zones = BTreeSet::from_iter(group.members.values().map(|member| &member.zone));

        let mut scenario = Self::blank("a copy of the cluster");
        scenario.groups[0].min = Within::clamped(group.min);
        scenario.groups[0].max = Within::clamped(group.max.max(hosts.len() as u32));
        scenario.groups[0].zones = Within::clamped(zones.len() as u32);
        let mut services: BTreeMap<_, _> =
            cluster.services.iter().map(|service| (&service.name, copy(service))).collect();
        for (index, host) in hosts.into_iter().enumerate() {
            let (member, size) = (&group.members[host.id()], host.registration.registered);
            scenario.hosts.push(Hosts {
                count: Some(Within(1)),
                cpu: Some(Within::clamped(size.cpu)),
                memory: Some(Within::clamped(size.memory_mib)),
                gpus: Some(Within::clamped(size.gpus)),
                awsvpc_tasks: settings.awsvpc_tasks_per_host.map(Within),
                zone: zones.iter().position(|&zone| *zone == member.zone).map(Zone),
                kept: member.protected || host.registration.notes.keep,
                ..Hosts::default()
            });
            scenario.jobs.extend(place_tasks(host, index, &mut services));
        }
        scenario.services = services.into_values().collect();

        let number = |value: Option<u32>| value.map(|n| n.to_string()).unwrap_or_default();
        for (name, value) in [
            ("CONTAINER_MAX_CPU", number(settings.cpu)),
            ("CONTAINER_MAX_MEMORY", number(settings.memory_mib)),
            ("AWSVPC_TASKS_PER_HOST", number(settings.awsvpc_tasks_per_host)),
            ("HEADROOM", settings.headroom.to_string()),
            ("SCALE_IN_AFTER", settings.scale_in_after.as_secs().to_string()),
            ("MAX_SCALE_OUT_STEP", settings.max_scale_out_step.to_string()),
            ("DISRUPTION_BUDGET", settings.disruption_budget_percent.to_string()),
            ("REGISTRATION_TIMEOUT", settings.registration_timeout.as_secs().to_string()),
            (
                "REPLACE_DISCONNECTED_AFTER",
                settings.replace_disconnected_after.as_secs().to_string(),
            ),
        ] {
            scenario.set(name, &value)?;
        }
        scenario.check().map(|()| scenario)
    }
}

fn copy(service: &model::Service) -> Service {
    let shape = &service.definition.shape;
    let port = shape.ports.first().map(|&(Port::Tcp(port) | Port::Udp(port))| Within(port.into()));
    Service {
        name: service.name.clone(),
        cpu: Within::clamped(shape.size.cpu),
        memory: Within::clamped(shape.size.memory_mib),
        gpus: Within::clamped(shape.size.gpus),
        awsvpc: shape.awsvpc,
        port,
        daemon: service.daemon,
        // The simulator's only constraint. Whatever the real one is, Ballast moves no such task.
        distinct_hosts: service.constrained || service.definition.constrained,
        minimum_percent: Within::clamped(service.minimum_percent),
        maximum_percent: Within::clamped(service.maximum_percent),
        tasks: Within::clamped(service.desired),
        ..Service::default()
    }
}

/// Puts the host's service tasks on it. Its standalone tasks become one job that never ends, of
/// the size that the services don't account for.
fn place_tasks(
    host: &Host,
    index: usize,
    services: &mut BTreeMap<&String, Service>,
) -> Option<Job> {
    let (all, free) = (host.registration.registered, host.registration.remaining);
    let mut cpu = all.cpu.saturating_sub(free.cpu);
    let mut memory = all.memory_mib.saturating_sub(free.memory_mib);
    let mut standalone = false;
    for task in host.tasks.iter().flatten().filter(|task| !task.stopping) {
        let Some(service) = task.service.as_ref().and_then(|name| services.get_mut(name)) else {
            standalone = true;
            continue;
        };
        cpu = cpu.saturating_sub(service.cpu.0);
        memory = memory.saturating_sub(service.memory.0);
        service.placed.push(index);
        service.protected |= task.protected;
    }
    let (cpu, memory) = (Within::clamped(cpu), Within::clamped(memory));
    standalone.then_some(Job::endless(Within(index as u32 + 1), cpu, memory))
}
