//! What a `[[hosts]]` table says of a real host.

use std::collections::BTreeMap;
use std::sync::Arc;

use ballast_core::fleet::{Fleet, Memory, slots_when_new};
use ballast_core::model::{Host, Labels, Registration, Resources, Shape, Snapshot, Status};
use ballast_core::settings::CapacitySettings;
use ballast_sim::{Architecture, HostType};
use serde::Deserialize;

use super::file::File;
use crate::scenario::QUOTA;

pub(super) const ARCHITECTURE: &str = "ecs.cpu-architecture";
const TRUNK: &str = "ecs.awsvpc-trunk-id";

/// It has the field names of a template's kind in the scaler's record, whose format is kept.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub(super) struct Kind {
    instance_type: String,
    size: Resources,
    labels: Labels,
}

impl Kind {
    pub(super) fn of_host(host: &Host) -> Self {
        let registration = &host.registration;
        let mut labels = Labels::clone(&registration.labels);
        labels
            .attributes
            .retain(|name, _| is_custom(name) || [ARCHITECTURE, TRUNK].contains(&&**name));
        let instance_type = registration.instance_type.to_string();
        Self { instance_type, size: registration.registered, labels }
    }

    /// What the scaler last saw a new host of the group bring.
    pub(super) fn remembered(memory: &Memory, group: &str) -> Vec<Self> {
        let record = serde_json::json!(memory);
        Vec::deserialize(&record["groups"][group]["template"]["kinds"]).unwrap_or_default()
    }

    /// An instance type that the simulator knows.
    pub(super) fn named(instance_type: &str) -> Option<Self> {
        let HostType { name, cpu, memory_mib, gpus, architecture, .. } =
            HostType::named(instance_type)?;
        let arm = (architecture == Architecture::Arm64).then_some((ARCHITECTURE, "arm64"));
        let size = Resources { cpu, memory_mib, gpus };
        Some(Self { instance_type: name, size, labels: Labels::read(arm, None) })
    }

    pub(super) fn without_attributes(mut self) -> Self {
        self.labels.attributes.retain(|name, _| !is_custom(name));
        self
    }

    pub(super) fn provider(&self) -> Option<&str> {
        self.labels.capacity_provider.as_deref()
    }

    /// `awsvpc_tasks` is the most that such a host has been seen to hold.
    pub(super) fn write(&self, awsvpc_tasks: u32, settings: &CapacitySettings, file: &mut File) {
        let attributes = &self.labels.attributes;
        let custom = attributes.iter().filter(|(name, _)| is_custom(name));
        let custom = BTreeMap::from_iter(custom.map(|(name, value)| (name.clone(), value.clone())));
        // A host whose image has no driver registers none of its type's GPUs.
        let has_gpus = HostType::named(&self.instance_type).is_some_and(|known| known.gpus > 0);
        file.if_any("instance_type", self.instance_type.as_str())
            .key("cpu", self.size.cpu)
            .key("memory", self.size.memory_mib)
            .optional("gpus", Some(self.size.gpus).filter(|&gpus| gpus > 0 || has_gpus))
            .optional(
                "architecture",
                attributes.get(ARCHITECTURE).filter(|a| *a == "arm64").cloned(),
            )
            .if_any("trunking", attributes.contains_key(TRUNK) && !self.instance_type.is_empty())
            .optional("awsvpc_tasks", self.interfaces(settings).map(|n| n.max(awsvpc_tasks)))
            .if_any("attributes", custom);
    }

    /// How many awsvpc tasks the scaler expects such a host to hold, if it knows a limit.
    fn interfaces(&self, settings: &CapacitySettings) -> Option<u32> {
        // So much memory that only the interfaces limit the slots.
        let size = Resources { cpu: QUOTA, memory_mib: QUOTA, gpus: 0 };
        let registration = Registration {
            status: Status::Active,
            connected: true,
            registered: size,
            remaining: size,
            instance_type: self.instance_type.as_str().into(),
            labels: Arc::new(self.labels.clone()),
            ..Registration::default()
        };
        let empty = Snapshot { hosts: vec![registration.into()], ..Snapshot::default() };
        let size = Resources { cpu: 1, memory_mib: 1, gpus: 0 };
        let slots = slots_when_new(
            &Fleet::new(&empty),
            settings,
            &Shape { size, awsvpc: true, ..Shape::default() },
        );
        slots.filter(|&slots| slots < QUOTA)
    }
}

fn is_custom(attribute: &str) -> bool {
    !attribute.starts_with("ecs.") && !attribute.starts_with("com.amazonaws.")
}
