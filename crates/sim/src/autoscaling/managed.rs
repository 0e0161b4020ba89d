//! A model of ECS managed scaling, built from its documentation and never compared with the real one.
//!
//! Each minute ECS works out the hosts needed: those with a task other than a daemon or, while
//! tasks are queued, all that there are plus enough for those. Target tracking divides that by the
//! target. It scales out at once unless a new host is warming up, and in after 15 minutes, by half
//! the group at most. With termination protection, only empty hosts go.

use crate::ecs::{Used, Waiting};
use crate::{Group, World};

const SCALE_IN_AFTER_MINUTES: u32 = 15;
/// ECS launches two hosts when it scales out from none.
const FROM_ZERO: u32 = 2;

/// The capacity provider's settings.
#[derive(Debug, Clone)]
pub struct ManagedScaling {
    /// How long the group must be too large before it shrinks. ECS has no such setting.
    pub scale_in_minutes: u32,
    /// `targetCapacity`. Below 100, some hosts are kept empty.
    pub target_percent: u32,
    /// `managedTerminationProtection`.
    pub protects_hosts: bool,
    /// `managedDraining`, which takes the place of the group's own hook.
    pub drains: bool,
    /// The provider is from before June 2022, so its policy belongs to a scaling plan.
    pub by_scaling_plan: bool,
    warm_up_seconds: u64,
    minutes_over: u32,
}

impl ManagedScaling {
    /// With this `instanceWarmupPeriod`, a target of 100%, termination protection and draining.
    pub fn new(warm_up_seconds: u64) -> Self {
        Self {
            scale_in_minutes: SCALE_IN_AFTER_MINUTES,
            target_percent: 100,
            protects_hosts: true,
            drains: true,
            by_scaling_plan: false,
            warm_up_seconds,
            minutes_over: 0,
        }
    }

    /// The size at which so many hosts in use meet the target. An empty group reads as 100% used,
    /// so a lower target never leaves it empty.
    fn size_for(&self, in_use: u32) -> u32 {
        let target = self.target_percent.clamp(1, 100);
        (in_use * 100).div_ceil(target).max((target < 100).into())
    }
}

impl World {
    /// A host is launched with protection, and keeps it for as long as it has work.
    pub(super) fn is_protected_by_ecs(&self, index: usize) -> bool {
        let Some(group) = self.group_of(index) else { return false };
        let is_to_shrink = group.members.len() > group.desired as usize;
        group.managed.as_ref().is_some_and(|managed| managed.protects_hosts)
            && (self.is_busy(index)
                || self.instances[index].registers_at.is_some()
                || self.unknowns.protection_outlasts_scale_in
                || (self.unknowns.empty_hosts_stay_protected && !is_to_shrink))
    }

    pub(super) fn run_managed_scaling(&mut self, group: usize) {
        let found = &self.groups[group];
        let Some(managed) = found.managed.clone() else { return };
        let (size, before) = (found.members.len() as u32, found.desired);
        let warming = self.warming(group, managed.warm_up_seconds) > 0;
        let busy = found.members.iter().filter(|&&index| self.counts_as_used(index)).count() as u32;
        let needed = match self.hosts_for_waiting_tasks(group) {
            0 => managed.size_for(busy),
            _ if size == 0 => FROM_ZERO,
            more => managed.size_for(size + more),
        };

        let minutes_over = if needed < size { managed.minutes_over + 1 } else { 0 };
        let found = &mut self.groups[group];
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

    fn counts_as_used(&self, index: usize) -> bool {
        self.work_on(index).any(|task| {
            let service = self.cluster.service_of(task);
            let has_launch_type = service.is_some_and(|it| it.spec.providers.is_empty());
            !(has_launch_type && self.unknowns.launch_type_is_not_counted)
        })
    }

    /// Packs the waiting tasks onto new hosts of the largest type, and leaves out those that no
    /// such host could take.
    fn hosts_for_waiting_tasks(&self, group: usize) -> u32 {
        let found = &self.groups[group];
        let Some(largest) = found.types.iter().max_by_key(|t| t.cpu) else {
            return 0;
        };
        let zones = found.zone_indices();
        let machines: Vec<_> = zones.map(|z| found.machine(largest.clone(), Some(z))).collect();
        let empty = self.overhead(&machines[0]);
        let mut hosts: Vec<Used> = Vec::new();
        let all = match &found.capacity_provider {
            Some(provider) => self.queue_of(provider),
            // The short form names no capacity provider, and stands in for every launch type's.
            None => {
                self.waiting_tasks().into_iter().filter(|w| w.rules.provider.is_none()).collect()
            }
        };
        for waiting in all {
            if self.leaves_out(found, &waiting)
                || machines.iter().all(|machine| self.slots(&waiting, machine) == 0)
            {
                continue;
            }
            let (task, mut first_open) = (&waiting.rules.definition.task, 0);
            for _ in 0..waiting.count {
                let fits = |&index: &usize| hosts[index].leaves_room(largest, task);
                let index = (first_open..hosts.len()).find(fits).unwrap_or_else(|| {
                    hosts.push(empty.clone());
                    hosts.len() - 1
                });
                hosts[index].add(task);
                first_open = index + usize::from(waiting.needs_distinct_hosts());
            }
        }
        hosts.len() as u32
    }

    /// ECS can't choose a launch's type, so it ignores a task that the smallest wouldn't hold.
    fn leaves_out(&self, group: &Group, waiting: &Waiting<'_>) -> bool {
        let task = &waiting.rules.definition.task;
        let is_constrained = !task.requires.member_of.is_empty()
            || waiting.rules.service.is_some_and(|service| !service.member_of.is_empty());
        group.types.iter().any(|host_type| !Used::default().leaves_room(host_type, task))
            || (is_constrained && self.unknowns.constraints_stop_managed_scaling)
    }
}
