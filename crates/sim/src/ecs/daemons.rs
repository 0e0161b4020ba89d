//! The scheduler, for daemon services.

use crate::World;

impl World {
    /// Gives each host that suits the daemon one task of its newest version. True unless a task
    /// waits to leave a draining host, or for ECS to try its start again.
    pub(super) fn schedule_daemon(&mut self, service: usize) -> bool {
        let newest = self.cluster.services[service].newest();
        let (definition, owner) = (newest.definition, newest.owner(service));
        let throttled = newest.is_throttled(self.now());
        let (mut lacking, mut in_place) = (self.cluster.present.clone(), !throttled);
        for task in self.cluster.services[service].tasks.all.clone() {
            let host = self.cluster.tasks[task].registration();
            lacking.remove(&host);
            let draining = self.cluster.is_draining(task);
            in_place &= !draining;
            let outdated = self.cluster.tasks[task].owner != owner;
            if outdated || (draining && !self.daemons_must_wait(host)) {
                self.stop_task(task);
            }
        }
        for host in lacking {
            if !throttled && self.refusal(self.rules(service, definition), host).is_none() {
                self.start_task(host, definition, owner);
            }
        }
        in_place
    }

    /// A daemon is the last to leave a draining host.
    fn daemons_must_wait(&self, registration: usize) -> bool {
        self.work_on(self.cluster.registrations[registration].instance).any(|task| {
            self.unknowns.daemons_wait_for_standalone || !self.cluster.standalone.contains(&task)
        })
    }
}
