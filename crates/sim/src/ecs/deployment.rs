//! A service's versions: how one begins, takes over, fails or is rolled back.

use std::collections::BTreeSet;

use super::service::Tasks;
use super::start::FailedStarts;
use super::{Owner, Service, Task};
use crate::history::History;
use crate::record::Topic;
use crate::{Deployer, TaskSpec, World};

/// The scheduler tries every few seconds, but a real one's failures come about this far apart.
const SECONDS_BETWEEN_FAILURES: u64 = 60;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Counts {
    pub(crate) running: u32,
    pub(crate) pending: u32,
}

/// A deployment's `rolloutState`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rollout {
    InProgress,
    Completed,
    Failed,
}

/// One version of a service. Under CodeDeploy it shows as a task set.
#[derive(Debug)]
pub(crate) struct Deployment {
    pub(crate) id: usize,
    pub(crate) definition: usize,
    pub(crate) created_at: u64,
    pub(crate) rollout: Rollout,
    /// Another version is taking its place.
    pub(crate) superseded: bool,
    /// The most tasks that it then keeps up, in a rolling update.
    pub(super) keeps: u32,
    /// When it first ran in full beside the version before it, and so took the traffic.
    pub(crate) ready_at: Option<u64>,
    pub(crate) tasks: Tasks,
    /// Its tasks that wait in PROVISIONING.
    pub(crate) queued: BTreeSet<usize>,
    pub(crate) counts: History<Counts>,
    /// The tasks that it may start, and has found no host for. That includes the queued.
    pub(crate) unplaced: u32,
    /// When each failure to place a task came that the circuit breaker has counted.
    failures: Vec<u64>,
    pub(crate) failed_starts: FailedStarts,
}

impl Deployment {
    pub(crate) fn failed_tasks(&self) -> u32 {
        self.failures.len() as u32 + self.failed_starts.tasks
    }

    pub(crate) fn launches_tasks(&self) -> bool {
        !self.superseded && self.rollout != Rollout::Failed
    }

    pub(super) fn has(&self, task: &Task) -> bool {
        matches!(task.owner, Owner::Service { deployment, .. } if deployment == self.id)
    }

    pub(crate) fn owner(&self, service: usize) -> Owner {
        Owner::Service { service, deployment: self.id }
    }
}

impl Service {
    fn newest_mut(&mut self) -> &mut Deployment {
        let last = self.deployments.len() - 1;
        &mut self.deployments[last]
    }

    /// A new version ends the scheduler's pause.
    fn make_newest(&mut self, deployment: Deployment, task: TaskSpec) {
        self.deployments.push(deployment);
        (self.spec.task, self.pause, self.failing_since) = (task, None, None);
    }

    /// The deployment that takes the traffic, when the versions run side by side.
    pub(crate) fn serving(&self) -> &Deployment {
        let serves = |d: &&Deployment| {
            d.launches_tasks() && (d.ready_at.is_some() || d.rollout == Rollout::Completed)
        };
        self.deployments.iter().rfind(serves).unwrap_or(self.newest())
    }
}

impl World {
    pub(super) fn new_deployment(&mut self, task: TaskSpec) -> Deployment {
        let id = self.cluster.deployment_names.len();
        self.cluster.deployment_names.push(format!("ecs-svc/{:019}", id + 1));
        Deployment {
            id,
            definition: self.cluster.define("app", task),
            created_at: self.now(),
            rollout: Rollout::InProgress,
            superseded: false,
            keeps: 0,
            ready_at: None,
            tasks: Tasks::default(),
            queued: BTreeSet::new(),
            counts: History::new(self.now_ms, Counts::default()),
            unplaced: 0,
            failures: Vec::new(),
            failed_starts: FailedStarts::default(),
        }
    }

    pub(crate) fn begin_deployment(&mut self, index: usize, task: TaskSpec) {
        let deployment = self.new_deployment(task.clone());
        let service = &mut self.cluster.services[index];
        let stays = service.runs_side_by_side().then(|| service.serving().id);
        for old in &mut service.deployments {
            if stays.is_none() {
                let keeps = if old.superseded { old.keeps } else { old.tasks.running };
                old.keeps = keeps.min(service.spec.desired);
            }
            old.superseded = Some(old.id) != stays;
        }
        service.make_newest(deployment, task);
        self.note_service(index, "starts a deployment");
    }

    pub(crate) fn fail_newest_deployment(&mut self, index: usize) {
        let service = &mut self.cluster.services[index];
        if service.newest().rollout != Rollout::InProgress {
            return;
        }
        service.newest_mut().rollout = Rollout::Failed;
        match self.unknowns.failed_deployment_replaces_nothing {
            true => service.deployments.iter_mut().for_each(|old| old.keeps = 0),
            false => service.grow_old_revision(u32::MAX),
        }
        let (name, deployer) =
            (&self.cluster.deployment_names[service.newest().id], service.spec.deployer);
        self.tell(index, &format!("(deployment {name}) deployment failed: tasks failed to start."));
        self.note_service(index, "has a failed deployment");
        // A task set has no failed state: CodeDeploy deletes it.
        if matches!(deployer, Deployer::CodeDeploy { .. }) {
            self.restore_previous_deployment(index);
        }
    }

    pub(crate) fn restore_previous_deployment(&mut self, index: usize) {
        let service = &mut self.cluster.services[index];
        let older = &service.deployments[..service.deployments.len() - 1];
        let completed = older.iter().rposition(|d| d.rollout == Rollout::Completed);
        // The version that has the traffic may never have had all its tasks.
        let Some(position) = completed.or(older.iter().rposition(Deployment::launches_tasks))
        else {
            return;
        };
        let previous = Deployment { superseded: false, ..service.deployments.remove(position) };
        service
            .deployments
            .iter_mut()
            .for_each(|other| (other.superseded, other.keeps) = (true, 0));
        let task = self.cluster.definitions[previous.definition].task.clone();
        service.make_newest(previous, task);
        self.note_service(index, "is rolled back");
    }

    /// Ends the old version's bake time, drops the versions that are gone, and completes the new.
    pub(super) fn advance_deployments(&mut self, index: usize) {
        let now = self.now();
        let service = &mut self.cluster.services[index];
        let newest = service.newest();
        let in_progress = newest.rollout == Rollout::InProgress;
        let in_full = service.spec.daemon || newest.tasks.running >= service.spec.desired;
        if let Some(bake) = service.spec.deployer.bake_seconds().filter(|_| in_progress) {
            let ready_at = newest.ready_at.or(in_full.then_some(now));
            service.newest_mut().ready_at = ready_at;
            if ready_at.is_some_and(|at| now >= at + bake) {
                service.deployments.iter_mut().rev().skip(1).for_each(|old| old.superseded = true);
            }
        }
        for index in (0..service.deployments.len() - 1).rev() {
            let old = &service.deployments[index];
            let is_empty = old.tasks.len() == 0 && old.queued.is_empty();
            if old.superseded && is_empty && service.wanted(index) == 0 {
                service.deployments.remove(index);
            }
        }
        if in_progress && in_full && service.deployments.len() == 1 {
            service.newest_mut().rollout = Rollout::Completed;
            let name = &self.cluster.deployment_names[service.newest().id];
            self.tell(index, &format!("(deployment {name}) deployment completed."));
        }
    }

    /// A task that can't be placed counts toward the circuit breaker, like one that won't start.
    pub(super) fn count_failure(&mut self, index: usize) {
        let now = self.now();
        let service = &mut self.cluster.services[index];
        let is_calm =
            self.unknowns.running_task_calms_breaker && service.newest().tasks.running > 0;
        let guarded = service.spec.circuit_breaker && !is_calm;
        let newest = service.newest_mut();
        let is_failing = guarded && newest.rollout == Rollout::InProgress && newest.unplaced > 0;
        let is_new = newest.failures.last().is_none_or(|at| now >= at + SECONDS_BETWEEN_FAILURES);
        if is_failing && is_new {
            newest.failures.push(now);
            self.trip_circuit_breaker(index);
        }
    }

    pub(super) fn trip_circuit_breaker(&mut self, index: usize) {
        let service = &self.cluster.services[index];
        let threshold = service.spec.desired.div_ceil(2).clamp(3, 200);
        if service.spec.circuit_breaker && service.newest().failed_tasks() >= threshold {
            self.fail_newest_deployment(index);
        }
    }

    pub(crate) fn note_service(&mut self, index: usize, text: impl Into<String>) {
        self.note(Topic::Service, self.cluster.services[index].spec.name.clone(), text);
    }
}
