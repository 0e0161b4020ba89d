//! The room that tasks take on a host.

use std::collections::BTreeSet;

use super::gpus::Gpus;
use super::placement::Refusal;
use crate::{HostType, TaskSpec};

/// Taken on every host.
pub(crate) const RESERVED_PORTS: [u16; 5] = [22, 2375, 2376, 51678, 51679];

/// Amounts in use on a registration.
#[derive(Debug, Clone, Default)]
pub(crate) struct Used {
    pub(crate) cpu: u32,
    pub(crate) memory_mib: u32,
    pub(crate) gpus: Gpus,
    pub(crate) interfaces: u32,
    pub(crate) ports: BTreeSet<u16>,
}

impl Used {
    pub(crate) fn add(&mut self, task: &TaskSpec) {
        self.cpu += task.cpu;
        self.memory_mib += task.memory_mib;
        self.gpus.add(task);
        self.interfaces += u32::from(task.awsvpc);
        self.ports.extend(task.port);
    }

    pub(super) fn remove(&mut self, task: &TaskSpec) {
        self.cpu -= task.cpu;
        self.memory_mib -= task.memory_mib;
        self.gpus.remove(task);
        self.interfaces -= u32::from(task.awsvpc);
        self.ports.retain(|&port| Some(port) != task.port);
    }

    pub(crate) fn leaves_room(&self, host: &HostType, task: &TaskSpec) -> bool {
        self.shortage(host, task).is_none()
    }

    /// The first thing that the host has too little of for the task.
    pub(super) fn shortage(&self, host: &HostType, task: &TaskSpec) -> Option<Refusal> {
        let taken = |port| self.ports.contains(&port) || RESERVED_PORTS.contains(&port);
        if self.cpu + task.cpu > host.cpu {
            Some(Refusal::Cpu)
        } else if self.memory_mib + task.memory_mib > host.memory_mib {
            Some(Refusal::Memory)
        } else if !self.gpus.hold(host, task) {
            Some(Refusal::Gpu)
        } else if task.port.is_some_and(taken) {
            Some(Refusal::Port)
        } else {
            (task.awsvpc && self.interfaces >= host.interfaces).then_some(Refusal::Interface)
        }
    }
}
