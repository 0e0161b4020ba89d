//! ECS: its registrations, tasks and services, and the scheduler that moves them.
//!
//! Each is known by its index, which is also its id. None is ever removed.

mod back_off;
mod daemons;
mod deployment;
mod events;
mod fargate;
mod gpus;
mod jobs;
mod metrics;
mod moves;
mod needs;
mod old_revision;
mod placement;
mod provisioning;
mod rebalance;
mod registration;
mod room;
mod scheduler;
mod service;
mod start;
mod task;
mod waiting;

use std::collections::{BTreeMap, BTreeSet};

use crate::{CLUSTER, Placement, TaskSpec, arn};
pub use back_off::BackOff;
pub(crate) use deployment::{Counts, Deployment, Rollout};
pub use gpus::GpuUse;
pub use metrics::Usage;
pub(crate) use metrics::Utilization;
pub use needs::{Wait, Waiter};
pub(crate) use placement::{Candidate, Rules};
pub(crate) use registration::{Facts, Registration};
pub(crate) use room::{RESERVED_PORTS, Used};
pub use scheduler::Scheduler;
pub(crate) use service::Service;
pub use start::{Start, StartFault};
pub(crate) use task::{Owner, Phase, Task};
pub(crate) use waiting::Waiting;

/// A revision of a task definition.
#[derive(Debug, PartialEq)]
pub(crate) struct Definition {
    pub(crate) arn: String,
    pub(crate) family: String,
    /// The `group` of its standalone tasks.
    task_group: String,
    pub(crate) task: TaskSpec,
}

#[derive(Debug, Default)]
pub(crate) struct Cluster {
    pub(crate) registrations: Vec<Registration>,
    /// The registrations that are not INACTIVE.
    pub(crate) present: BTreeSet<usize>,
    pub(crate) tasks: Vec<Task>,
    pub(crate) services: Vec<Service>,
    pub(crate) service_names: BTreeMap<String, usize>,
    pub(crate) definitions: Vec<Definition>,
    /// The standalone tasks that have not stopped.
    pub(crate) standalone: BTreeSet<usize>,
    /// The families that the operator has declared to be boot-time tasks.
    pub(crate) named_boot_tasks: Vec<String>,
    /// The tasks that run on Fargate.
    pub(crate) on_fargate: BTreeSet<usize>,
    /// The tasks that wait in PROVISIONING, the oldest first, and how each picks its host.
    pub(crate) provisioning: BTreeMap<usize, Placement>,
    /// Counts the changes, so that the scheduler can skip a service that has seen them all.
    pub(crate) changes: u64,
    /// Service tasks missing for lack of room, when the scheduler last ran.
    pub(crate) without_room: u32,
    /// Each second at which CloudWatch was given a new utilization, which needs a host.
    pub(crate) published: Vec<(u64, Option<Utilization>)>,
    /// What the tasks that have started and not stopped really use.
    used: Usage,
    /// When each task that is in a passing phase leaves it, and the task.
    due: BTreeSet<(u64, usize)>,
    /// The registrations whose instance is lost, and when ECS will notice.
    silent: BTreeMap<usize, u64>,
    /// When each registration that has outlived its instance goes, and the registration.
    orphans: BTreeSet<(u64, usize)>,
    /// The jobs that will start again, each with its definition.
    jobs: Vec<(crate::Job, usize)>,
    /// Each deployment's id in the API, which is also its tasks' `startedBy`.
    pub(crate) deployment_names: Vec<String>,
}

impl Cluster {
    pub(crate) fn registration_arn(index: usize) -> String {
        arn("ecs", format_args!("container-instance/{CLUSTER}/{index:032x}"))
    }

    pub(crate) fn define(&mut self, family: &str, task: TaskSpec) -> usize {
        let revision = self.definitions.len() + 1;
        let arn = arn("ecs", format_args!("task-definition/{family}:{revision}"));
        let task_group = format!("family:{family}");
        self.definitions.push(Definition { arn, family: family.to_owned(), task_group, task });
        self.definitions.len() - 1
    }

    /// The index of a service that is about to be changed.
    pub(crate) fn service_to_change(&mut self, name: &str) -> Option<usize> {
        self.changes += 1;
        self.service_names.get(name).copied()
    }

    pub(crate) fn spec_of(&self, task: usize) -> &TaskSpec {
        &self.definitions[self.tasks[task].definition].task
    }

    pub(crate) fn service_of(&self, task: usize) -> Option<&Service> {
        match self.tasks[task].owner {
            Owner::Service { service, .. } => Some(&self.services[service]),
            Owner::Job { .. } | Owner::Host => None,
        }
    }

    /// Its RUNNING tasks, but for those on a host that ECS doesn't yet know to be lost.
    pub(crate) fn serving(&self, service: &Service) -> u32 {
        let on_lost_hosts = self.silent.keys().flat_map(|&host| &self.registrations[host].live);
        let dead = on_lost_hosts.filter(|&&task| {
            self.tasks[task].phase() == Phase::Running && service.tasks.all.contains(&task)
        });
        service.tasks.running - dead.count() as u32
    }

    pub(crate) fn family_of(&self, task: usize) -> &str {
        &self.definitions[self.tasks[task].definition].family
    }

    /// A task that a host started at boot, with a `startedBy` that names the host or of a family
    /// that the operator has named.
    pub(crate) fn is_hosts_own(&self, task: usize) -> bool {
        let started_by = self.spec_of(task).started_by.as_ref();
        self.tasks[task].owner == Owner::Host
            && (started_by.is_none_or(|text| text.contains('{'))
                || self.named_boot_tasks.iter().any(|name| name == self.family_of(task)))
    }

    pub(crate) fn is_daemon(&self, task: usize) -> bool {
        self.service_of(task).is_some_and(|service| service.spec.daemon)
    }

    pub(crate) fn is_draining(&self, task: usize) -> bool {
        self.registrations[self.tasks[task].registration()].facts().status == "DRAINING"
    }

    pub(crate) fn task_group(&self, task: usize) -> &str {
        match self.service_of(task) {
            Some(service) => &service.task_group,
            None => &self.definitions[self.tasks[task].definition].task_group,
        }
    }
}
