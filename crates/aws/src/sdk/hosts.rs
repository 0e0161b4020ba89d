//! Reads ECS's description of container instances.

use std::collections::BTreeSet;
use std::sync::Arc;

use aws_sdk_ecs::types::{self, ContainerInstance, InstanceHealthCheckState};
use ballast_core::model::{Attributes, Labels, Port, Registration, Resources, Status};

use super::{timestamp, unsigned};

pub(super) fn convert(instances: &[ContainerInstance]) -> Vec<Registration> {
    let mut shared = Shared::default();
    instances.iter().map(|instance| shared.convert(instance)).collect()
}

/// Values that many hosts have in common, kept once.
#[derive(Default)]
struct Shared {
    names: BTreeSet<Arc<str>>,
    ports: BTreeSet<Arc<[Port]>>,
    labels: BTreeSet<Arc<Labels>>,
    capabilities: Vec<Arc<BTreeSet<String>>>,
}

impl Shared {
    fn convert(&mut self, instance: &ContainerInstance) -> Registration {
        let arn = instance.container_instance_arn().unwrap_or_default();
        let attributes =
            || instance.attributes().iter().map(|a| (a.name(), a.value().unwrap_or("")));
        let labels = Arc::new(Labels::read(attributes(), instance.capacity_provider_name()));
        let labels = self.labels.get(&labels).cloned().unwrap_or(labels);
        self.labels.insert(labels.clone());
        let capabilities = self.capabilities(attributes().map(|(name, _)| name));
        let health = instance.health_status().and_then(|health| health.overall_status());
        let mut named = |wanted: &str| {
            let value = attributes().find(|&(name, _)| name == wanted).map_or("", |(_, v)| v);
            intern(&mut self.names, value)
        };
        // A pending task may be in both counts. Too many is the safe side.
        let task_count =
            unsigned(instance.running_tasks_count()) + unsigned(instance.pending_tasks_count());
        // Replies have been seen without the remaining resources.
        let remaining = match instance.remaining_resources() {
            [] if task_count == 0 => instance.registered_resources(),
            remaining => remaining,
        };
        Registration {
            arn: arn.to_owned(),
            host_id: instance.ec2_instance_id().filter(|id| !id.is_empty()).unwrap_or(arn).into(),
            status: Status::read(instance.status().unwrap_or_default()),
            connected: instance.agent_connected(),
            registered_at: instance.registered_at().map(timestamp).unwrap_or_default(),
            registered: amounts(instance.registered_resources()),
            remaining: amounts(remaining),
            task_count,
            zone: named("ecs.availability-zone"),
            instance_type: named("ecs.instance-type"),
            labels,
            capabilities,
            impaired: health == Some(&InstanceHealthCheckState::Impaired),
            attributes: Attributes::read(attributes()),
            taken_ports: intern(&mut self.ports, &taken_ports(remaining)),
        }
    }

    /// Picks them out of a host's attributes, and copies none that another host has shown.
    fn capabilities<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> Arc<BTreeSet<String>> {
        let names = BTreeSet::from_iter(names.filter(|name| Labels::is_capability(name)));
        let known = self.capabilities.iter().find(|known| known.iter().eq(&names)).cloned();
        known.unwrap_or_else(|| {
            let new = Arc::new(BTreeSet::from_iter(names.into_iter().map(str::to_owned)));
            self.capabilities.push(new.clone());
            new
        })
    }
}

fn intern<T: Ord + ?Sized>(known: &mut BTreeSet<Arc<T>>, value: &T) -> Arc<T>
where
    for<'a> &'a T: Into<Arc<T>>,
{
    known.get(value).cloned().unwrap_or_else(|| {
        let value: Arc<T> = value.into();
        known.insert(value.clone());
        value
    })
}

fn find<'a>(resources: &'a [types::Resource], name: &str) -> Option<&'a types::Resource> {
    resources.iter().find(|resource| resource.name() == Some(name))
}

fn amounts(resources: &[types::Resource]) -> Resources {
    let amount = |name| unsigned(find(resources, name).map(types::Resource::integer_value));
    let gpus = find(resources, "GPU").map_or(0, |gpus| gpus.string_set_value().len() as u32);
    Resources { gpus, cpu: amount("CPU"), memory_mib: amount("MEMORY") }
}

/// Though listed under the remaining resources, these are the ports in use.
fn taken_ports(remaining: &[types::Resource]) -> Vec<Port> {
    let numbers = |name| {
        let texts = find(remaining, name).into_iter().flat_map(types::Resource::string_set_value);
        texts.filter_map(|port| port.parse().ok())
    };
    numbers("PORTS").map(Port::Tcp).chain(numbers("PORTS_UDP").map(Port::Udp)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_with_the_same_capabilities_share_them() {
        let host = |names: [&str; 3]| {
            let named = |name| types::Attribute::builder().name(name).build().unwrap();
            ContainerInstance::builder().set_attributes(Some(names.map(named).into())).build()
        };
        let (efs, awslogs) = ("ecs.capability.efs", "com.amazonaws.ecs.capability.awslogs");
        let all = [[efs, "team", awslogs], [awslogs, efs, "ecs.os-type"], [efs, "a", "b"]];
        let all = convert(&all.map(host));
        assert!(
            all[0].capabilities.iter().eq([awslogs, efs]) && all[2].capabilities.iter().eq([efs])
        );
        assert!(Arc::ptr_eq(&all[0].capabilities, &all[1].capabilities));
    }

    #[test]
    fn without_remaining_resources_only_an_idle_host_has_room() {
        for (tasks, free) in [(0, 2048), (1, 0)] {
            let cpu = types::Resource::builder().name("CPU").integer_value(2048).build();
            let instance = ContainerInstance::builder().registered_resources(cpu);
            let instance = instance.running_tasks_count(tasks).build();
            assert_eq!(Shared::default().convert(&instance).remaining.cpu, free);
        }
    }
}
