//! The values that describe a task, which services, jobs and boot-time tasks share.

use ballast_sim::{Architecture, GpuUse, Requirements, TaskSpec, Usage};
use serde::Deserialize;

use super::values::{Capability, Gpus, MemberOf, Size, Within};

/// ECS's limit, less what the longest id adds.
const MOST_STARTED_BY_BYTES: usize = 100;

/// What a task definition asks of a host, besides room.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Requires {
    member_of: Option<MemberOf>,
    architecture: Option<Architecture>,
    capability: Option<Capability>,
}

impl Requires {
    pub(super) fn requirements(&self) -> Requirements {
        Requirements {
            member_of: Vec::from_iter(self.member_of.clone().map(|constraint| constraint.0)),
            architecture: self.architecture,
            capability: self.capability.clone().map(|name| name.0),
        }
    }
}

/// A number of GPUs, `"all"`, or a share of one: `{ memory = 4096 }`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(crate) struct TaskGpus(u32, GpuUse);

impl TaskGpus {
    pub(super) fn give_to(self, task: TaskSpec) -> TaskSpec {
        TaskSpec { gpus: self.0, gpu_use: self.1, ..task }
    }
}

impl TryFrom<toml::Value> for TaskGpus {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let share = value.as_table().filter(|table| table.len() == 1);
        match (&value, share.and_then(|table| table.get("memory")?.as_integer())) {
            (&toml::Value::Integer(count), _) => Ok(Self(Gpus::try_from(count)?.0, GpuUse::Whole)),
            (toml::Value::String(all), _) if all.eq_ignore_ascii_case("all") => {
                Ok(Self(1, GpuUse::All))
            }
            (_, Some(memory)) => {
                let Within::<1, { 1 << 20 }>(memory_mib) = memory.try_into()?;
                Ok(Self(0, GpuUse::Shared { memory_mib }))
            }
            _ => Err("expected a number, \"all\", or a share such as { memory = 4096 }".into()),
        }
    }
}

/// What a task really uses.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Uses {
    cpu: Size,
    memory: Size,
}

impl Uses {
    pub(super) fn usage(self) -> Usage {
        Usage { cpu: self.cpu.0.into(), memory_mib: self.memory.0.into() }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct StartedBy(pub(super) String);

impl TryFrom<String> for StartedBy {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let plain = text.replace("{container_instance}", "").replace("{instance}", "");
        let legal = |c: char| c.is_ascii_alphanumeric() || "-_/:".contains(c);
        if text.len() <= MOST_STARTED_BY_BYTES && plain.chars().all(legal) {
            return Ok(Self(text));
        }
        Err(format!(
            "expected up to {MOST_STARTED_BY_BYTES} letters, digits and -_/: with \
             {{container_instance}} or {{instance}} for the host's id"
        ))
    }
}
