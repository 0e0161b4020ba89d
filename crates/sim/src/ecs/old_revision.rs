//! The old revision in a rolling update. It replaces the tasks that it loses and takes part in a
//! scale-out, whatever becomes of the new revision.

use super::scheduler::Version;
use super::{Rollout, Service};
use crate::World;

impl Service {
    /// How many tasks a deployment keeps up. An old one wants only what the newer ones don't run.
    pub(crate) fn wanted(&self, deployment: usize) -> u32 {
        let own = &self.deployments[deployment];
        if own.rollout == Rollout::Failed {
            return 0;
        }
        if !own.superseded {
            return self.spec.desired;
        }
        let newer: u32 = self.deployments[deployment + 1..].iter().map(|d| d.tasks.running).sum();
        own.keeps.min(self.spec.desired.saturating_sub(newer))
    }

    /// Gives more tasks to the last revision that was deployed in full, during a rolling update.
    pub(crate) fn grow_old_revision(&mut self, tasks: u32) {
        let is_rolling = !self.runs_side_by_side();
        let mut old = self.deployments.iter_mut().filter(|old| is_rolling && old.superseded);
        if let Some(old) = old.rfind(|old| old.rollout == Rollout::Completed) {
            old.keeps = old.keeps.saturating_add(tasks);
        }
    }
}

impl World {
    /// The tasks of an old revision that it needn't replace.
    pub(super) fn old_staying(&self, Version { service, deployment }: Version) -> Vec<usize> {
        let tasks = self.cluster.services[service].deployments[deployment].tasks.all.iter();
        let drains_count = self.newest_replaces_drained(service);
        tasks.copied().filter(|&task| drains_count || !self.cluster.is_draining(task)).collect()
    }

    /// Whether the task is one of those that an old revision still wants.
    pub(super) fn old_revision_wants(&self, service: usize, task: usize) -> bool {
        let found = &self.cluster.services[service];
        let own = found.deployments.iter().position(|d| d.tasks.all.contains(&task));
        own.is_some_and(|deployment| {
            self.old_staying(Version { service, deployment }).len() as u32
                <= found.wanted(deployment)
        })
    }

    /// For a task that ECS is about to stop by choice, so that its revision doesn't replace it.
    pub(super) fn hand_over(&mut self, service: usize, task: usize) {
        if self.cluster.is_draining(task) && !self.newest_replaces_drained(service) {
            return;
        }
        let mut deployments = self.cluster.services[service].deployments.iter_mut();
        if let Some(own) = deployments.find(|own| own.tasks.all.contains(&task)) {
            own.keeps = own.keeps.saturating_sub(1);
        }
    }

    fn newest_replaces_drained(&self, service: usize) -> bool {
        self.unknowns.drain_moves_to_new_revision
            && self.cluster.services[service].newest().rollout != Rollout::Failed
    }
}
