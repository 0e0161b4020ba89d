//! The tasks that ECS has found no host for, and what a new host would do for them.

use super::{Candidate, Definition, Rules, Service, Used};
use crate::host_type::Machine;
use crate::{ServiceSpec, World};

/// Tasks of one task definition, and of one capacity provider's share.
pub(crate) struct Waiting<'a> {
    /// `None` for standalone tasks.
    pub(crate) service: Option<&'a Service>,
    pub(crate) rules: Rules<'a>,
    pub(crate) count: u32,
}

impl Waiting<'_> {
    pub(crate) fn needs_distinct_hosts(&self) -> bool {
        self.service.is_some_and(|service| service.spec.distinct_hosts)
    }
}

impl World {
    /// Those of services, whether or not they are queued.
    pub(crate) fn waiting_tasks(&self) -> Vec<Waiting<'_>> {
        let mut all = Vec::new();
        for (index, service) in self.cluster.services.iter().enumerate() {
            for deployment in service.deployments.iter().filter(|d| d.unplaced > 0) {
                let mut staying = Vec::from_iter(deployment.tasks.all.iter().copied());
                staying.retain(|&task| !self.cluster.is_draining(task));
                let lacking = self.lacking(index, &staying);
                for ((provider, _), (_, lacks)) in service.spec.shares().into_iter().zip(lacking) {
                    let rules = Rules { provider, ..self.rules(index, deployment.definition) };
                    // A task that is queued has its provider.
                    let has_another =
                        |task: &&usize| self.cluster.tasks[**task].provider.as_deref() != provider;
                    let elsewhere = deployment.queued.iter().filter(has_another).count() as u32;
                    let most = deployment.unplaced.saturating_sub(elsewhere);
                    let count = lacks.clamp(0, most.into()) as u32;
                    all.extend((count > 0).then_some(Waiting {
                        service: Some(service),
                        rules,
                        count,
                    }));
                }
            }
        }
        all
    }

    /// How many of these tasks a new host would take.
    pub(crate) fn slots(&self, waiting: &Waiting<'_>, machine: &Machine) -> u32 {
        if !self.permits(waiting.rules, Candidate { machine, registration: None }) {
            return 0;
        }
        let (task, mut used) = (&waiting.rules.definition.task, self.overhead(machine));
        let most = if waiting.needs_distinct_hosts() { 1 } else { waiting.count };
        let mut slots = 0;
        while slots < most && used.leaves_room(&machine.host_type, task) {
            used.add(task);
            slots += 1;
        }
        slots
    }

    /// Whether some new host of the group could run a task of the service, its capacity provider aside.
    pub fn could_run(&self, group: &str, service: &ServiceSpec) -> bool {
        let Some(group) = self.groups.iter().find(|found| found.name == group) else {
            return false;
        };
        let definition = &Definition {
            arn: String::new(),
            family: String::new(),
            task_group: String::new(),
            task: service.task.clone(),
        };
        let rules = Rules { definition, service: Some(service), provider: None };
        let waiting = Waiting { service: None, rules, count: 1 };
        group.types.iter().any(|host_type| {
            let machine = |zone| group.machine(host_type.clone(), Some(zone));
            group.zone_indices().any(|zone| self.slots(&waiting, &machine(zone)) > 0)
        })
    }

    /// What its boot-time tasks and its daemons would take on a new host.
    pub(crate) fn overhead(&self, machine: &Machine) -> Used {
        let host = Candidate { machine, registration: None };
        let daemons = self.cluster.services.iter().enumerate().filter(|(_, s)| s.spec.daemon);
        let daemons =
            daemons.filter(|&(i, s)| self.permits(self.rules(i, s.newest().definition), host));
        let mut used = Used::default();
        let at_boot = machine.host_type.boot_tasks.iter().map(|boot| &boot.task);
        for task in at_boot.chain(daemons.map(|(_, s)| &s.spec.task)) {
            if used.leaves_room(&machine.host_type, task) {
                used.add(task);
            }
        }
        used
    }
}
