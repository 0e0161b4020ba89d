//! What tasks really use, and the metrics that ECS publishes each minute.

use std::ops::{AddAssign, SubAssign};

use crate::World;

/// When in each minute ECS takes its measurements.
const PUBLISHED_AT_SECOND: u64 = 1;

/// CPU units and memory that are really used, whatever is reserved.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub cpu: u64,
    pub memory_mib: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.cpu += other.cpu;
        self.memory_mib += other.memory_mib;
    }
}

impl SubAssign for Usage {
    fn sub_assign(&mut self, other: Self) {
        self.cpu -= other.cpu;
        self.memory_mib -= other.memory_mib;
    }
}

/// Percentages of what the ACTIVE and DRAINING hosts have registered.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Utilization {
    pub(crate) cpu: f64,
    pub(crate) memory: f64,
}

impl World {
    pub(crate) fn metrics_due(&self) -> Option<u64> {
        Some(self.next_in_period(60, PUBLISHED_AT_SECOND))
    }

    pub(crate) fn publish_metrics(&mut self) {
        let now = self.now();
        if now % 60 != PUBLISHED_AT_SECOND {
            return;
        }
        for service in &mut self.cluster.services {
            publish(&mut service.published, now, service.tasks.running);
        }
        let utilization = self.utilization();
        publish(&mut self.cluster.published, now, utilization);
    }

    /// Over 100 where the tasks would use more than there is: none is slowed or killed for that.
    fn utilization(&self) -> Option<Utilization> {
        let (mut registered, used) = (Usage::default(), self.cluster.used);
        for &host in &self.cluster.present {
            if matches!(self.cluster.registrations[host].facts().status, "ACTIVE" | "DRAINING") {
                let size = &self.machine(host).host_type;
                registered += Usage { cpu: size.cpu.into(), memory_mib: size.memory_mib.into() };
            }
        }
        let percent = |used: u64, all: u64| (all > 0).then(|| 100.0 * used as f64 / all as f64);
        Some(Utilization {
            cpu: percent(used.cpu, registered.cpu)?,
            memory: percent(used.memory_mib, registered.memory_mib)?,
        })
    }

    pub(crate) fn usage_on(&self, instance: usize) -> Usage {
        let mut used = Usage::default();
        for &host in &self.instances[instance].registrations {
            for &task in &self.cluster.registrations[host].live {
                if self.cluster.tasks[task].started_at.is_some() {
                    used += self.cluster.spec_of(task).uses;
                }
            }
        }
        used
    }
}

/// Keeps only the changes.
fn publish<T: PartialEq>(series: &mut Vec<(u64, T)>, now: u64, value: T) {
    if series.last().is_none_or(|(_, last)| *last != value) {
        series.push((now, value));
    }
}
