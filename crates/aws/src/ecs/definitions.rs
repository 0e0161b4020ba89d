//! Task definitions.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use aws_sdk_ecs::types::{
    self, ContainerDefinition, CpuArchitecture, NetworkMode, OsFamily, ResourceType,
    TransportProtocol,
};
use ballast_core::fleet::{Requirements, Snapshot};
use ballast_core::model::{ContainerSize, Definition, Port, Shape};
use tokio::time::Instant;

use super::{Bucket, Ecs};
use crate::Error;
use crate::config::unsigned;
use crate::error::{Kind, within};

const ACTION: &str = "ecs:DescribeTaskDefinition";

/// By ARN. A revision never changes, so they are kept between runs.
pub(crate) type Definitions = RefCell<BTreeMap<String, Arc<Requirements>>>;

impl Ecs {
    /// Gives the snapshot the definition of each version that has tasks or wants some. One that
    /// can't be read is an error, but doesn't keep the others from being read.
    pub(crate) async fn read_definitions(
        &self,
        snapshot: &mut Snapshot,
        known: &Definitions,
        deadline: Option<Instant>,
    ) -> Result<(), Error> {
        let mut versions = Vec::new();
        for service in &snapshot.cluster.services {
            let all = snapshot.scheduling.get(&service.name).into_iter().flat_map(|s| &s.versions);
            let in_use = all.filter(|v| {
                (service.daemon || v.wanted > 0 || v.live > 0) && !v.definition_arn.is_empty()
            });
            // Scale-out needs the daemons' and the short services', so they come first.
            versions
                .extend(in_use.map(|v| (!service.daemon && v.live >= v.wanted, &v.definition_arn)));
        }
        versions.sort();
        let in_use = BTreeSet::from_iter(versions.iter().map(|(_, arn)| *arn));
        known.borrow_mut().retain(|arn, _| in_use.contains(arn));

        let mut outcome = Ok(());
        for (_, arn) in versions.iter().filter(|(_, arn)| !known.borrow().contains_key(*arn)) {
            let read = match deadline {
                Some(deadline) => {
                    within(deadline, "reading the task definitions", self.definition(arn)).await
                }
                None => self.definition(arn).await,
            };
            match read {
                Ok(requirements) => {
                    drop(known.borrow_mut().insert((*arn).clone(), requirements.into()))
                }
                Err(error) if error.kind == Kind::Other => outcome = outcome.and(Err(error)),
                Err(error) => {
                    outcome = Err(error);
                    break;
                }
            }
        }
        snapshot.requirements = known.borrow().clone();
        for service in &mut snapshot.cluster.services {
            if let Some(found) = snapshot.requirements.get(&service.definition_arn) {
                service.definition = Definition {
                    shape: found.shape.clone(),
                    constrained: !found.member_of.is_empty(),
                };
            }
        }
        outcome
    }

    async fn definition(&self, arn: &str) -> Result<Requirements, Error> {
        self.pace(Bucket::Definitions).await;
        let reply = self.client.describe_task_definition().task_definition(arn).send().await;
        let definition = reply.map_err(Error::of(ACTION))?.task_definition;
        definition.as_ref().map(convert).ok_or_else(|| Error::new(ACTION, "the reply is empty"))
    }
}

fn convert(definition: &types::TaskDefinition) -> Requirements {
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
    Requirements {
        shape: Shape::of_task(definition.cpu(), definition.memory(), awsvpc, &containers),
        member_of: expressions.map(str::to_owned).collect(),
        platform: architecture.into_iter().chain(system).collect(),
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
    let requirements = container.resource_requirements().iter();
    let gpus = requirements.filter(|requirement| *requirement.r#type() == ResourceType::Gpu);
    ContainerSize {
        cpu: unsigned(container.cpu()),
        memory_mib: container.memory().map(unsigned),
        memory_reservation_mib: container.memory_reservation().map(unsigned),
        // "ALL", or a share of one, needs a host with a GPU at least.
        gpus: gpus.map(|gpus| gpus.value().parse().unwrap_or(1)).fold(0, u32::saturating_add),
        ports: container.port_mappings().iter().filter_map(port).collect(),
    }
}
