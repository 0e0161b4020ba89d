//! Reads ECS's description of a task definition.

use aws_sdk_ecs::types::{
    self, ContainerDefinition, CpuArchitecture, NetworkMode, OsFamily, ResourceType,
    TransportProtocol,
};
use ballast_core::model::{ContainerSize, Definition, Gpus, Labels, Port, Shape};

use super::unsigned;

pub(super) fn convert(definition: &types::TaskDefinition) -> Definition {
    let mode = definition.network_mode();
    let containers = definition.container_definitions().iter();
    let containers: Vec<_> = containers.map(|container| size(container, mode)).collect();
    let awsvpc = mode == Some(&NetworkMode::Awsvpc);
    let platform = definition.runtime_platform();
    let architecture = platform.and_then(|p| p.cpu_architecture()).and_then(|name| match name {
        CpuArchitecture::Arm64 => Some(("ecs.cpu-architecture", "arm64")),
        CpuArchitecture::X8664 => Some(("ecs.cpu-architecture", "x86_64")),
        _ => None,
    });
    let system = platform.and_then(|p| p.operating_system_family());
    let system = system.map(|family| {
        ("ecs.os-type", if *family == OsFamily::Linux { "linux" } else { "windows" })
    });
    let expressions = definition.placement_constraints().iter().filter_map(|c| c.expression());
    let required = definition.requires_attributes().iter().map(types::Attribute::name);
    Definition {
        shape: Shape::of_task(definition.cpu(), definition.memory(), awsvpc, &containers),
        member_of: expressions.map(str::to_owned).collect(),
        platform: architecture.into_iter().chain(system).collect(),
        capabilities: required.filter(|name| Labels::is_capability(name)).map(Into::into).collect(),
    }
}

fn size(container: &ContainerDefinition, mode: Option<&NetworkMode>) -> ContainerSize {
    let port = |mapping: &types::PortMapping| {
        // In host mode the container's port is the host's. In bridge mode 0 asks for any free one.
        let on_host = mode == Some(&NetworkMode::Host);
        let number = if on_host { mapping.container_port() } else { mapping.host_port() };
        let number = u16::try_from(number?).ok().filter(|&number| number > 0)?;
        let udp = mapping.protocol() == Some(&TransportProtocol::Udp);
        Some(if udp { Port::Udp(number) } else { Port::Tcp(number) })
    };
    let mut requirements = container.resource_requirements().iter();
    let gpus = requirements.find(|requirement| *requirement.r#type() == ResourceType::Gpu);
    ContainerSize {
        cpu: unsigned(container.cpu()),
        memory_mib: container.memory().map(unsigned),
        memory_reservation_mib: container.memory_reservation().map(unsigned),
        gpus: gpus.map_or(Gpus::None, |gpus| Gpus::read(gpus.value())),
        ports: container.port_mappings().iter().filter_map(port).collect(),
    }
}
