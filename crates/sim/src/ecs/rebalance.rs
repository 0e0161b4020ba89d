//! ECS's Availability Zone rebalancing, which moves a steady service's tasks one at a time.

use std::collections::BTreeSet;

use super::scheduler::Version;
use crate::{Placement, World};

impl World {
    /// Starts an extra task in the thinnest zone. Once that runs, the scheduler stops the surplus,
    /// which it takes from the fullest. True if it has nothing more to do.
    pub(super) fn rebalance_zones(&mut self, index: usize) -> bool {
        let service = &self.cluster.services[index];
        let rules = self.rules(index, service.newest().definition);
        let mut constraints =
            service.spec.member_of.iter().chain(&rules.definition.task.requires.member_of);
        let applies = service.spec.rebalances_zones
            && service.is_replica()
            && service.spec.placement == Placement::Spread
            && service.most_tasks() > service.spec.desired
            && !constraints.any(|c| c.to_string().contains("ecs.availability-zone"));
        if !applies {
            return true;
        }

        if service.newest().is_throttled(self.now()) {
            return false;
        }

        let version = Version { service: index, deployment: 0 };
        let tasks = Vec::from_iter(service.tasks.all.iter().copied());
        let mut spread = self.version_spread(version, &tasks);
        let usable = |&&host: &&usize| {
            self.cluster.registrations[host].facts().status == "ACTIVE"
                && self.permits(rules, self.candidate(host))
        };
        let hosts = self.cluster.present.iter().filter(usable);
        let zones: BTreeSet<_> = hosts.map(|&host| self.machine(host).zone).collect();
        let size = |zone: &usize| spread.zones.get(zone).copied().unwrap_or(0);
        let fullest = spread.zones.keys().copied().max_by_key(size);
        let thinnest = zones.into_iter().min_by_key(size);
        let Some((from, to)) = fullest.zip(thinnest).filter(|(a, b)| size(a) > size(b) + 1) else {
            return true;
        };

        // The move keeps the shares of a capacity provider strategy.
        let machines =
            tasks.iter().map(|&task| self.machine(self.cluster.tasks[task].registration()));
        let leaving = machines.into_iter().find(|machine| machine.zone == from);
        let provider = leaving.and_then(|machine| machine.provider.clone());
        let provider = provider.filter(|_| !service.spec.providers.is_empty());
        match self.start_one(version, provider.as_deref(), Some(to), &mut spread) {
            Ok(task) => {
                self.cluster.services[index].rebalancer = Some(task);
                self.note_service(index, "rebalances its zones");
                false
            }
            Err(failure) => {
                self.report_failed_rebalance(index, to, failure);
                true
            }
        }
    }
}
