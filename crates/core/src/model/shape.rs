//! What a task reserves, what a host has free, and how many of the one fit in the other.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Amounts of what ECS reserves by quantity.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Resources {
    /// Whole GPUs.
    pub gpus: u32,
    /// CPU units: 1024 to a vCPU.
    pub cpu: u32,
    pub memory_mib: u32,
}

impl Resources {
    /// CPU and memory as one number, to sort by.
    pub(crate) fn weight(self) -> u64 {
        u64::from(self.cpu) * 2 + u64::from(self.memory_mib)
    }

    /// Combines each amount with its like.
    pub(crate) fn zip(self, other: Self, combine: impl Fn(u32, u32) -> u32) -> Self {
        Self {
            gpus: combine(self.gpus, other.gpus),
            cpu: combine(self.cpu, other.cpu),
            memory_mib: combine(self.memory_mib, other.memory_mib),
        }
    }

    /// Whether each amount is at least `other`'s.
    pub(crate) fn covers(self, other: Self) -> bool {
        self.cpu >= other.cpu && self.memory_mib >= other.memory_mib && self.gpus >= other.gpus
    }
}

impl std::iter::Sum for Resources {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), |sum, more| sum.zip(more, u32::saturating_add))
    }
}

/// A fixed port on a host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Port {
    Tcp(u16),
    Udp(u16),
}

/// What one task reserves.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Shape {
    #[serde(flatten)]
    pub size: Resources,
    /// It takes every GPU of its host. `size` counts one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub all_gpus: bool,
    /// It takes one of the host's network interfaces.
    pub awsvpc: bool,
    /// It takes these ports, so a host holds one such task at most.
    pub ports: Vec<Port>,
}

impl Shape {
    /// Its size, where all GPUs are so many.
    fn size_with(&self, all: u32) -> Resources {
        Resources { gpus: if self.all_gpus { all } else { self.size.gpus }, ..self.size }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} CPU and {} MiB", self.size.cpu, self.size.memory_mib)?;
        if self.all_gpus {
            f.write_str(", all GPUs")?;
        } else if self.size.gpus > 0 {
            write!(f, ", {} GPU", self.size.gpus)?;
        }
        if self.awsvpc {
            f.write_str(", awsvpc")?;
        }
        self.ports.iter().try_for_each(|(Port::Tcp(n) | Port::Udp(n))| write!(f, ", port {n}"))
    }
}

/// A thing that a host can run out of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Resource {
    Cpu,
    Memory,
    Gpu,
    /// Network interfaces.
    Interface,
    Port,
}

/// What a host has free.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Room {
    pub(crate) free: Resources,
    pub(crate) gpus_in_use: u32,
    /// `None` when no limit is known.
    pub(crate) interfaces: Option<u32>,
    pub(crate) taken_ports: Arc<[Port]>,
}

impl Room {
    /// How many tasks of this shape fit, and what keeps more from fitting.
    pub fn limit(&self, shape: &Shape) -> (u32, Resource) {
        let port_is_free = || !shape.ports.iter().any(|port| self.taken_ports.contains(port));
        [
            (self.free.cpu.checked_div(shape.size.cpu), Resource::Cpu),
            (self.free.memory_mib.checked_div(shape.size.memory_mib), Resource::Memory),
            (self.free.gpus.checked_div(shape.size.gpus), Resource::Gpu),
            (shape.all_gpus.then(|| (self.gpus_in_use == 0).into()), Resource::Gpu),
            (self.interfaces.filter(|_| shape.awsvpc), Resource::Interface),
            ((!shape.ports.is_empty()).then(|| port_is_free().into()), Resource::Port),
        ]
        .into_iter()
        .filter_map(|(slots, resource)| Some((slots?, resource)))
        .min_by_key(|&(slots, _)| slots)
        .unwrap_or((u32::MAX, Resource::Cpu))
    }

    pub(crate) fn slots(&self, shape: &Shape) -> u32 {
        // Packing asks millions of times, and the answer is mostly no: skip the divisions.
        if self.free.covers(shape.size) { self.limit(shape).0 } else { 0 }
    }

    /// Takes the room for `count` tasks.
    pub(crate) fn reserve(&mut self, shape: &Shape, count: u32) {
        let less = |free: u32, each: u32| free.saturating_sub(each.saturating_mul(count));
        let size = shape.size_with(self.free.gpus);
        self.gpus_in_use += self.free.gpus - less(self.free.gpus, size.gpus);
        self.free = self.free.zip(size, less);
        self.interfaces = self.interfaces.map(|free| less(free, shape.awsvpc.into()));
        if !shape.ports.is_empty() {
            self.taken_ports = self.taken_ports.iter().chain(&shape.ports).copied().collect();
        }
    }

    /// Gives back the room of one task.
    pub(crate) fn vacate(&mut self, shape: &Shape) {
        let size = shape.size_with(self.gpus_in_use);
        self.gpus_in_use = self.gpus_in_use.saturating_sub(size.gpus);
        self.free = self.free.zip(size, u32::saturating_add);
        self.interfaces = self.interfaces.map(|free| free + u32::from(shape.awsvpc));
        let others = self.taken_ports.iter().filter(|port| !shape.ports.contains(port));
        self.taken_ports = others.copied().collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::shape;

    fn room() -> Room {
        let free = Resources { cpu: 1024, memory_mib: 2000, gpus: 1 };
        Room { free, gpus_in_use: 0, interfaces: Some(3), taken_ports: [Port::Tcp(22)].into() }
    }

    #[test]
    fn the_scarcest_resource_sets_the_slots() {
        let gpu = Resources { gpus: 1, ..shape(1, 1).size };
        let on = |port| Shape { ports: vec![port], ..shape(1, 1) };
        for (shape, expected) in [
            (shape(256, 100), (4, Resource::Cpu)),
            (shape(256, 900), (2, Resource::Memory)),
            (shape(0, 100), (20, Resource::Memory)),
            (shape(1025, 1), (0, Resource::Cpu)),
            (Shape { size: gpu, ..Shape::default() }, (1, Resource::Gpu)),
            (Shape { awsvpc: true, ..shape(1, 1) }, (3, Resource::Interface)),
            (on(Port::Tcp(22)), (0, Resource::Port)),
            (on(Port::Udp(22)), (1, Resource::Port)),
        ] {
            assert_eq!(room().limit(&shape), expected, "{shape:?}");
            assert_eq!(room().slots(&shape), expected.0, "{shape:?}");
        }
    }

    #[test]
    fn a_task_that_asks_for_all_gpus_needs_and_takes_each() {
        let one = Shape { size: Resources { gpus: 1, ..Resources::default() }, ..Shape::default() };
        let all = Shape { all_gpus: true, ..one.clone() };
        let idle = Room { free: Resources { gpus: 4, ..room().free }, ..room() };
        assert_eq!([idle.slots(&one), idle.slots(&all), Room::default().slots(&all)], [4, 1, 0]);
        for (taken, left) in [(&one, [3, 0]), (&all, [0, 0])] {
            let mut used = idle.clone();
            used.reserve(taken, 1);
            assert_eq!([used.slots(&one), used.slots(&all)], left);
            used.vacate(taken);
            assert_eq!(used, idle);
        }
    }

    #[test]
    fn vacating_undoes_reserving() {
        let task = Shape { awsvpc: true, ports: vec![Port::Tcp(80)], ..shape(24, 500) };
        let mut used = room();
        used.reserve(&task, 1);
        assert_eq!((used.free.cpu, used.free.memory_mib, used.interfaces), (1000, 1500, Some(2)));
        assert_eq!(used.slots(&task), 0);
        used.vacate(&task);
        assert_eq!(used, room());
    }
}
