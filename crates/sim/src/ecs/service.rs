//! A service's state.

use std::collections::BTreeSet;

use super::back_off::Pause;
use super::events::Events;
use super::moves::Moves;
use super::{Counts, Deployment, Phase, Rollout};
use crate::{CLUSTER, ServiceSpec, World, arn};

/// Tasks that are on a host, and whose desired status is RUNNING.
#[derive(Debug, Default)]
pub(crate) struct Tasks {
    pub(crate) all: BTreeSet<usize>,
    pub(crate) running: u32,
}

impl Tasks {
    pub(super) fn update(&mut self, task: usize, before: Option<Phase>, phase: Phase) {
        self.running += u32::from(phase == Phase::Running);
        self.running -= u32::from(before == Some(Phase::Running));
        if matches!(phase, Phase::Pending | Phase::Running) {
            self.all.insert(task);
        } else {
            self.all.remove(&task);
        }
    }

    pub(crate) fn len(&self) -> u32 {
        self.all.len() as u32
    }

    pub(crate) fn counts(&self) -> Counts {
        Counts { running: self.running, pending: self.len() - self.running }
    }
}

#[derive(Debug)]
pub(crate) struct Service {
    pub(crate) arn: String,
    pub(super) task_group: String,
    /// Its `task` is that of the newest deployment.
    pub(crate) spec: ServiceSpec,
    /// The newest is last, and there is always one.
    pub(crate) deployments: Vec<Deployment>,
    pub(crate) tasks: Tasks,
    pub(crate) events: Events,
    pub(super) moves: Moves,
    /// When a task last began to run, and left it with all that it wants.
    pub(crate) filled_at: Option<u64>,
    /// The most tasks that it has had RUNNING and PENDING when one began to run.
    pub(crate) most_tasks: u32,
    /// Each second at which CloudWatch was given a new count of its tasks, and the count.
    pub(crate) published: Vec<(u64, u32)>,
    /// Since when every try to place a task has failed.
    pub(crate) failing_since: Option<u64>,
    pub(crate) pause: Option<Pause>,
    /// When its present minute of launches began, and the tasks launched in it.
    pub(super) launched: (u64, u32),
    /// The extra task that zone rebalancing started last.
    pub(super) rebalancer: Option<usize>,
    /// The count of the cluster's changes at which it last had nothing to do.
    pub(super) idle_at: Option<u64>,
}

impl Service {
    pub(crate) fn is_replica(&self) -> bool {
        !self.spec.daemon && !self.spec.fargate
    }

    pub(crate) fn newest(&self) -> &Deployment {
        &self.deployments[self.deployments.len() - 1]
    }

    pub(crate) fn runs_side_by_side(&self) -> bool {
        self.spec.deployer.bake_seconds().is_some()
    }

    /// The tasks that count toward a deployment's percentages: in a rolling update, all.
    pub(super) fn counted(&self, deployment: usize) -> &Tasks {
        if self.runs_side_by_side() { &self.deployments[deployment].tasks } else { &self.tasks }
    }

    pub(super) fn most_tasks(&self) -> u32 {
        (self.spec.desired * self.spec.maximum_percent / 100).max(self.spec.desired)
    }

    /// How many more tasks a deployment may have on hosts, beside those that are `staying`.
    pub(super) fn missing(&self, deployment: usize, staying: &[usize]) -> u32 {
        let below_maximum = self.most_tasks().saturating_sub(self.counted(deployment).len());
        self.wanted(deployment).saturating_sub(staying.len() as u32).min(below_maximum)
    }

    pub(crate) fn least_running(&self) -> u32 {
        (self.spec.desired * self.spec.minimum_percent).div_ceil(100)
    }

    /// Of the tasks that ECS found no host for, those that are no replacement for one that runs.
    pub(crate) fn without_room(&self) -> u32 {
        let missing = |(index, deployment): (usize, &Deployment)| {
            deployment.unplaced.min(self.spec.desired.saturating_sub(self.counted(index).len()))
        };
        let all = self.deployments.iter().enumerate().map(missing).sum();
        match self.runs_side_by_side() {
            true => all,
            // Two revisions may both want to fill the same place.
            false => self.spec.desired.saturating_sub(self.tasks.len()).min(all),
        }
    }
}

impl World {
    pub(crate) fn create_service(&mut self, spec: ServiceSpec) -> usize {
        let index = self.cluster.services.len();
        let mut deployment = self.new_deployment(spec.task.clone());
        deployment.rollout = Rollout::Completed;
        self.cluster.service_names.entry(spec.name.clone()).or_insert(index);
        self.cluster.services.push(Service {
            task_group: format!("service:{}", spec.name),
            arn: arn("ecs", format_args!("service/{CLUSTER}/{}", spec.name)),
            spec,
            deployments: vec![deployment],
            tasks: Tasks::default(),
            events: Events::default(),
            moves: Moves::default(),
            filled_at: None,
            most_tasks: 0,
            published: Vec::new(),
            failing_since: None,
            pause: None,
            launched: (0, 0),
            rebalancer: None,
            idle_at: None,
        });
        index
    }
}
