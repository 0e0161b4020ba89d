//! Tasks on Fargate. They need no host, but are listed with the cluster's other tasks.

use super::Phase;
use crate::World;

impl World {
    /// Brings the service to its desired count of its newest version, at once.
    pub(super) fn schedule_on_fargate(&mut self, index: usize) {
        let service = &self.cluster.services[index];
        let (newest, desired) = (service.newest(), service.spec.desired as usize);
        let (definition, owner) = (newest.definition, newest.owner(index));
        let staying = Vec::from_iter(newest.tasks.all.iter().copied().take(desired));
        for task in service.tasks.all.clone() {
            if staying.binary_search(&task).is_err() {
                self.stop_task(task);
            }
        }
        for _ in staying.len()..desired {
            let task = self.create_task(definition, owner);
            self.cluster.on_fargate.insert(task);
            self.cluster.tasks[task].started_at = Some(self.now());
            self.set_phase_off_host(task, Phase::Running);
        }
        self.advance_deployments(index);
    }
}
