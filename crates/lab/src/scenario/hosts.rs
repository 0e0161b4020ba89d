//! `[[hosts]]`.

use std::collections::BTreeMap;

use ballast_sim::{Architecture, HostType, Start, TaskSpec};
use serde::Deserialize;

use super::check::first;
use super::task::{StartedBy, Uses};
use super::values::{
    Capability, Count, Gpus, Image, InstanceType, Minute, Name, Seconds, Size, Within, Zone,
};
use super::{QUOTA, Scenario};
use crate::input::quoted;

/// ECS's limit of custom attributes, which serves for the other lists too.
const MOST_ITEMS: usize = 10;
const MOST_ATTRIBUTE_BYTES: usize = 128;

/// Hosts of one kind. A size that isn't given is the instance type's.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Hosts {
    /// How many there are at the start.
    pub(crate) count: Option<Count>,
    pub(crate) cpu: Option<Size>,
    pub(crate) memory: Option<Size>,
    pub(crate) gpus: Option<Gpus>,
    gpu_memory: Option<Size>,
    pub(crate) awsvpc_tasks: Option<Count>,
    pub(crate) boot_seconds: Option<Seconds>,
    pub(crate) instance_type: Option<InstanceType>,
    pub(crate) trunking: bool,
    pub(crate) architecture: Option<Architecture>,
    pub(crate) attributes: BTreeMap<String, String>,
    pub(crate) capabilities: Vec<Capability>,
    pub(crate) boot_tasks: Vec<BootTask>,
    image: Option<Image>,
    joins: Option<bool>,
    task_starts: Start,
    pub(crate) zone: Option<Zone>,
    pub(crate) group: Option<Name>,
    pub(crate) outside: Option<Outside>,
    /// When they become a new version of their group's launch template.
    pub(crate) at: Option<Minute>,
    /// It has `ballast.keep`, or is protected from scale-in.
    pub(crate) keep: bool,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct BootTask {
    cpu: Size,
    memory: Size,
    #[serde(default)]
    uses: Uses,
    family: Option<Name>,
    started_by: Option<StartedBy>,
}

impl BootTask {
    fn task(&self) -> ballast_sim::BootTask {
        let usual = ballast_sim::BootTask::from(TaskSpec {
            uses: self.uses.usage(),
            started_by: self.started_by.clone().map(|text| text.0),
            ..TaskSpec::sized(self.cpu.0, self.memory.0)
        });
        let family = self.family.clone().map_or(usual.family, |name| name.0);
        ballast_sim::BootTask { family, ..usual }
    }
}

/// Where hosts of no group run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outside {
    Ec2,
    Anywhere,
    /// ECS Managed Instances.
    Managed,
}

impl Hosts {
    pub(crate) fn group_index(&self, scenario: &Scenario) -> Option<usize> {
        scenario.group_index(self.group.as_ref()).filter(|_| self.outside.is_none())
    }

    pub(crate) fn count(&self) -> u32 {
        self.count.map_or(0, |count| count.0)
    }

    pub(crate) fn host_type(&self) -> HostType {
        let named = self.known_type();
        let named = if self.trunking { named.map(HostType::with_trunking) } else { named };
        let unnamed = HostType { interfaces: QUOTA, ..HostType::default() };
        let usual = named.as_ref().unwrap_or(&unnamed);
        let cpu = self.cpu.map_or(usual.cpu, |cpu| cpu.0);
        let sized = HostType::sized(cpu, self.memory.map_or(usual.memory_mib, |memory| memory.0));
        let boot_seconds = self.boot_seconds.map(|seconds| seconds.0).or(usual.boot_seconds);
        HostType {
            name: self.instance_type.clone().map_or(sized.name, |name| name.0),
            gpus: self.gpus.map_or(usual.gpus, |gpus| gpus.0),
            gpu_memory_mib: self.gpu_memory.map_or(usual.gpu_memory_mib, |memory| memory.0),
            interfaces: self.awsvpc_tasks.map_or(usual.interfaces, |tasks| tasks.0),
            boot_seconds: boot_seconds.filter(|_| self.joins != Some(false)),
            architecture: self.architecture.unwrap_or(usual.architecture),
            // A file that gives the limit knows better than the table whether there is a trunk.
            trunk: self.trunking
                && (self.awsvpc_tasks.is_some() || named.as_ref().is_none_or(|named| named.trunk)),
            attributes: self.attributes.clone(),
            capabilities: self.capabilities.iter().map(|name| name.0.clone()).collect(),
            boot_tasks: self.boot_tasks.iter().map(BootTask::task).collect(),
            image: self.image.clone().map(|id| id.0),
            task_starts: self.task_starts,
            ..sized
        }
    }

    fn known_type(&self) -> Option<HostType> {
        HostType::named(&self.instance_type.as_ref()?.0)
    }

    pub(super) fn problem(&self, scenario: &Scenario) -> Option<String> {
        let has_size = self.known_type().is_some() || (self.cpu.is_some() && self.memory.is_some());
        if let Some(name) = self.instance_type.as_ref().filter(|_| !has_size) {
            let name = quoted(&name.0);
            return Some(format!("needs cpu and memory for the type {name}, which is not known"));
        }
        let lists = [self.attributes.len(), self.capabilities.len(), self.boot_tasks.len()];
        if lists.iter().any(|&items| items > MOST_ITEMS) {
            return Some(format!("has over {MOST_ITEMS} attributes, capabilities or boot_tasks"));
        }
        let mut texts = self.attributes.iter().flat_map(|(name, value)| [name, value]);
        if texts.any(|text| text.len() > MOST_ATTRIBUTE_BYTES) {
            return Some(format!("has an attribute of over {MOST_ATTRIBUTE_BYTES} characters"));
        }
        let group = self.group_index(scenario).map(|index| &scenario.groups[index]);
        let zone_is_missing = group.zip(self.zone).is_some_and(|(group, zone)| !group.spans(zone));
        let is_launched = self.group.is_some() || self.at.is_some();
        let sets_built_in = self.attributes.keys().any(|name| name.starts_with("ecs."));
        first([
            (
                [self.cpu, self.memory].contains(&Some(Within(0))),
                "needs a cpu and a memory above 0",
            ),
            (self.trunking && self.instance_type.is_none(), "needs an instance_type for trunking"),
            (sets_built_in, "sets an attribute that begins with \"ecs.\", which only ECS can"),
            (
                self.outside.is_some() && is_launched,
                "is outside, so it can have no group and no at",
            ),
            (self.outside.is_some() && self.count.is_none(), "is outside, so it needs a count"),
            (self.at.is_some() && self.count.is_some(), "has at, so it can have no starting count"),
            (self.zone.is_some() && self.count.is_none(), "needs a count of hosts for its zone"),
            (self.joins == Some(false) && self.at.is_none(), "never joins, so it needs an at"),
            (zone_is_missing, "is in a zone that its group doesn't span"),
        ])
        .or_else(|| scenario.unknown_group(self.group.as_ref()))
    }
}

impl Scenario {
    /// The versions of a group's launch template, by the minute that each comes. The first has none.
    pub(crate) fn templates(&self, group: usize) -> BTreeMap<Option<u32>, Vec<HostType>> {
        let mut versions = BTreeMap::<_, Vec<_>>::new();
        for kind in self.hosts.iter().filter(|kind| kind.group_index(self) == Some(group)) {
            versions.entry(kind.at.map(|at| at.0)).or_default().push(kind.host_type());
        }
        versions.entry(None).or_insert_with(|| vec![Hosts::default().host_type()]);
        versions
    }
}
