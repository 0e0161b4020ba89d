//! A model of ECS managed scaling, built from its documentation and never compared with the real one.
//!
//! Each minute ECS works out the hosts needed: those with a task other than a daemon, plus enough
//! for the tasks that wait. Target tracking, at a target of 100%, scales out at once unless a new
//! host is warming up, and in after 15 minutes, by half the group at most. Only empty hosts go.

use crate::World;
use crate::ecs::Used;

const SCALE_IN_AFTER_MINUTES: u32 = 15;
/// ECS launches two hosts when it scales out from none.
const FROM_ZERO: u32 = 2;

/// The capacity provider's settings.
#[derive(Debug, Clone)]
pub struct ManagedScaling {
    /// How long the group must be too large before it shrinks. ECS has no such setting.
    #[doc(hidden)]
    pub scale_in_minutes: u32,
    warm_up_seconds: u64,
    minutes_over: u32,
}

impl ManagedScaling {
    /// With this `instanceWarmupPeriod`.
    pub fn new(warm_up_seconds: u64) -> Self {
        Self { scale_in_minutes: SCALE_IN_AFTER_MINUTES, warm_up_seconds, minutes_over: 0 }
    }
}

impl World {
    pub(crate) fn run_managed_scaling(&mut self, group: usize) {
        let found = self.group_at(group);
        let Some(managed) = found.managed.clone().filter(|_| self.now() % 60 == 30) else { return };
        let (size, before) = (found.members.len() as u32, found.desired);
        let warming = self.warming(group, managed.warm_up_seconds) > 0;
        let needed = match self.hosts_for_waiting_tasks(group) {
            0 => found.members.iter().filter(|&&index| self.is_busy(index)).count() as u32,
            _ if size == 0 => FROM_ZERO,
            more => size + more,
        };

        let minutes_over = if needed < size { managed.minutes_over + 1 } else { 0 };
        let found = self.group_at_mut(group);
        found.managed = Some(ManagedScaling { minutes_over, ..managed });
        if needed > size && !warming {
            found.resize(needed);
        } else if minutes_over >= managed.scale_in_minutes && !warming {
            found.resize(needed.max(size / 2));
        }
        if found.desired != before {
            let text = format!("managed scaling takes it from {before} to {} hosts", found.desired);
            self.note_group(group, text);
        }
    }

    /// Packs the waiting tasks onto new hosts of the largest type, and leaves out those that no
    /// such host could take. A service with a launch type counts too, though ECS would ignore it.
    fn hosts_for_waiting_tasks(&self, group: usize) -> u32 {
        let found = self.group_at(group);
        let Some(largest) = found.launch_types().into_iter().max_by_key(|t| t.spec.cpu) else {
            return 0;
        };
        let zones = 0..found.zones.max(1);
        let machines: Vec<_> = zones.map(|z| found.machine(largest.clone(), Some(z))).collect();
        let empty = self.overhead(&machines[0]);
        let mut hosts: Vec<Used> = Vec::new();
        for waiting in self.waiting_tasks() {
            if machines.iter().all(|machine| self.slots(&waiting, machine) == 0) {
                continue;
            }
            let (task, mut first_open) = (&waiting.rules.definition.task, 0);
            for _ in 0..waiting.count {
                let fits = |&index: &usize| hosts[index].leaves_room(&largest.spec, task);
                let index = (first_open..hosts.len()).find(fits).unwrap_or_else(|| {
                    hosts.push(empty.clone());
                    hosts.len() - 1
                });
                hosts[index].add(task);
                first_open = index + usize::from(waiting.service.spec.distinct_hosts);
            }
        }
        hosts.len() as u32
    }
}
