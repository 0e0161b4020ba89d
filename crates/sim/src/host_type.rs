//! What a launch template decides about a host.

use std::collections::{BTreeMap, BTreeSet};

use crate::{LaunchTemplate, MANAGED_INSTANCES, Start, TaskSpec};

pub(crate) const VPC: &str = "vpc-00000000000000001";
/// One for each letter.
pub(crate) const ZONES: usize = 26;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Architecture {
    #[default]
    X86_64,
    Arm64,
}

impl Architecture {
    /// As in the attribute `ecs.cpu-architecture`. A task definition has it in capitals.
    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Arm64 => "arm64",
        }
    }
}

/// All that a launch brings.
#[derive(Debug, Clone, PartialEq)]
pub struct HostType {
    /// The instance type.
    pub name: String,
    /// CPU units.
    pub cpu: u32,
    pub memory_mib: u32,
    pub gpus: u32,
    /// Of each GPU.
    pub gpu_memory_mib: u32,
    /// How many awsvpc tasks it has network interfaces for.
    pub interfaces: u32,
    /// From launch to registration; `None` never registers.
    pub boot_seconds: Option<u32>,
    pub architecture: Architecture,
    /// It has the attribute `ecs.awsvpc-trunk-id`.
    pub trunk: bool,
    /// The custom attributes that its agent registers.
    pub attributes: BTreeMap<String, String>,
    /// What its agent can do, beyond what every task needs, by the names of its attributes.
    pub capabilities: BTreeSet<String>,
    /// The standalone tasks that it starts on itself as it registers. They never end.
    pub boot_tasks: Vec<BootTask>,
    /// The id of its AMI. With none, its launch template's version decides.
    pub image: Option<String>,
    /// What comes of every task that is placed on it.
    pub task_starts: Start,
}

#[derive(Debug, Clone, PartialEq)]
pub struct BootTask {
    pub family: String,
    pub task: TaskSpec,
}

impl From<TaskSpec> for BootTask {
    fn from(task: TaskSpec) -> Self {
        Self { family: "host-agent".to_owned(), task }
    }
}

impl Default for HostType {
    fn default() -> Self {
        Self::sized(2048, 3840)
    }
}

impl HostType {
    /// A made-up type, which no table of instance types has, that joins in 90 s.
    pub fn sized(cpu: u32, memory_mib: u32) -> Self {
        Self {
            name: format!("sim.{cpu}x{memory_mib}"),
            cpu,
            memory_mib,
            gpus: 0,
            gpu_memory_mib: 16_384,
            interfaces: 1000,
            boot_seconds: Some(90),
            architecture: Architecture::default(),
            trunk: false,
            attributes: BTreeMap::new(),
            capabilities: BTreeSet::new(),
            boot_tasks: Vec::new(),
            image: None,
            task_starts: Start::Succeed,
        }
    }

    pub fn with_attribute(mut self, name: &str, value: &str) -> Self {
        self.attributes.insert(name.to_owned(), value.to_owned());
        self
    }
}

/// The name of the zone with this index.
pub fn zone_name(zone: usize) -> String {
    format!("us-east-1{}", char::from(b'a' + (zone % ZONES) as u8))
}

/// The account has one subnet in each zone.
pub(crate) fn subnet_id(zone: usize) -> String {
    format!("subnet-{:017x}", zone + 1)
}

/// A host's type and where it is: what never changes about it.
#[derive(Debug, Clone)]
pub(crate) struct Machine {
    pub(crate) host_type: HostType,
    pub(crate) zone: usize,
    pub(crate) provider: Option<String>,
    /// It is an ECS Anywhere host.
    pub(crate) external: bool,
    pub(crate) template_version: u32,
    /// An empty value is no value.
    pub(crate) built_in: Vec<(&'static str, String)>,
}

impl Machine {
    pub(crate) fn on_ec2(
        host_type: HostType,
        zone: usize,
        provider: Option<String>,
        template: &LaunchTemplate,
    ) -> Self {
        let (template_version, image) =
            (template.in_use, template.image(template.in_use, &host_type));
        let mut built_in = platform(&host_type);
        built_in.extend([
            ("ecs.availability-zone", zone_name(zone)),
            ("ecs.instance-type", host_type.name.clone()),
            ("ecs.ami-id", image),
            ("ecs.vpc-id", VPC.to_owned()),
            ("ecs.subnet-id", subnet_id(zone)),
        ]);
        Self { host_type, zone, provider, external: false, template_version, built_in }
    }

    pub(crate) fn external(host_type: HostType) -> Self {
        let mut built_in = platform(&host_type);
        built_in.push(("ecs.capability.external", String::new()));
        Self { host_type, zone: 0, provider: None, external: true, template_version: 0, built_in }
    }

    pub(crate) fn is_managed_instance(&self) -> bool {
        self.provider.as_deref() == Some(MANAGED_INSTANCES)
    }

    pub(crate) fn image(&self) -> Option<&str> {
        self.built_in.iter().find(|(name, _)| *name == "ecs.ami-id").map(|(_, id)| id.as_str())
    }

    /// Gives it a trunk's id, which is different on every host, if its type has a trunk.
    pub(crate) fn attach_trunk(&mut self, number: usize) {
        let id = self.host_type.trunk.then(|| format!("00000000-0000-4000-9000-{number:012x}"));
        self.built_in.extend(id.map(|id| ("ecs.awsvpc-trunk-id", id)));
    }
}

fn platform(host_type: &HostType) -> Vec<(&'static str, String)> {
    vec![
        ("ecs.os-type", "linux".to_owned()),
        ("ecs.os-family", "LINUX".to_owned()),
        ("ecs.cpu-architecture", host_type.architecture.name().to_owned()),
    ]
}
