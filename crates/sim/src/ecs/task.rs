//! A task's way from PROVISIONING to STOPPED.

use crate::faults::MOST_STALE_MS;
use crate::history::History;
use crate::record::{Dip, Topic};
use crate::{CLUSTER, Start, World, arn};

/// A task's `lastStatus`. From `Deactivating` on, its desired status is STOPPED.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    /// It waits in its capacity provider's queue.
    Provisioning,
    Pending,
    Running,
    Deactivating,
    Stopping,
    Stopped,
}

impl Phase {
    pub(crate) fn name(self) -> &'static str {
        ["PROVISIONING", "PENDING", "RUNNING", "DEACTIVATING", "STOPPING", "STOPPED"][self as usize]
    }

    pub(crate) fn desired(self) -> &'static str {
        if self <= Self::Running { "RUNNING" } else { "STOPPED" }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    /// With the id of its deployment.
    Service { service: usize, deployment: usize },
    /// With the seconds that it runs for, if it ends by itself.
    Job { seconds: Option<u64> },
    /// Its host started it at boot.
    Host,
}

#[derive(Debug)]
pub(crate) struct Task {
    pub(crate) arn: String,
    /// Its registration, unless it has never left the queue or is on Fargate.
    pub(crate) host: Option<usize>,
    /// The capacity provider that it was queued for, or that RunTask was given.
    pub(crate) provider: Option<String>,
    /// It stopped without having run: in the queue if it has no host.
    pub(crate) failed_to_start: bool,
    /// It stopped because its host ended.
    pub(crate) lost_its_host: bool,
    /// The reason that StopTask was given.
    pub(crate) stop_reason: Option<String>,
    pub(crate) definition: usize,
    pub(crate) owner: Owner,
    pub(crate) protected: bool,
    pub(crate) created_at: u64,
    pub(crate) started_at: Option<u64>,
    /// When it was told to stop.
    pub(crate) stopping_at: Option<u64>,
    history: History<Phase>,
    due_at: Option<u64>,
    /// The agent has given it its room.
    admitted: bool,
}

impl Task {
    /// For a task in the set of a host, or of a service that runs on hosts.
    pub(crate) fn registration(&self) -> usize {
        self.host.expect("a task that has been placed")
    }

    pub(crate) fn phase(&self) -> Phase {
        *self.history.now()
    }

    /// ECS forgets a stopped task after an hour.
    pub(crate) fn phase_at(&self, ms: u64) -> Option<Phase> {
        let forgotten = self.phase() == Phase::Stopped && ms > self.history.since_ms() + 3_600_000;
        self.history.at(ms).copied().filter(|_| !forgotten)
    }
}

impl World {
    pub(crate) fn start_task(
        &mut self,
        registration: usize,
        definition: usize,
        owner: Owner,
    ) -> usize {
        let index = self.create_task(definition, owner);
        self.place_task(index, registration);
        index
    }

    /// A task on no host. The caller places it or queues it.
    pub(super) fn create_task(&mut self, definition: usize, owner: Owner) -> usize {
        let index = self.cluster.tasks.len();
        self.cluster.tasks.push(Task {
            arn: arn("ecs", format_args!("task/{CLUSTER}/{index:032x}")),
            host: None,
            provider: None,
            failed_to_start: false,
            lost_its_host: false,
            stop_reason: None,
            definition,
            owner,
            protected: false,
            created_at: self.now(),
            started_at: None,
            stopping_at: None,
            history: History::new(self.now_ms, Phase::Provisioning),
            due_at: None,
            admitted: false,
        });
        index
    }

    pub(super) fn place_task(&mut self, index: usize, registration: usize) {
        let task = &mut self.cluster.tasks[index];
        task.host = Some(registration);
        let host = &mut self.cluster.registrations[registration];
        host.reserved.add(&self.cluster.definitions[task.definition].task);
        host.live.insert(index);
        host.held_back.push(index);
        if self.cluster.service_of(index).is_none() {
            self.cluster.standalone.insert(index);
        }
        self.set_phase_off_host(index, Phase::Pending);
        self.admit_tasks(registration);
    }

    /// For a task that is in the queue, or on Fargate.
    pub(super) fn set_phase_off_host(&mut self, index: usize, phase: Phase) {
        let before = self.cluster.tasks[index].phase();
        self.cluster.provisioning.remove(&index);
        self.cluster.tasks[index].history.set(self.now_ms, phase, MOST_STALE_MS);
        self.count_task(index, Some(before));
    }

    /// Skips the start-up of a task that is part of a scene.
    pub(crate) fn run_at_once(&mut self, task: usize) {
        if self.cluster.tasks[task].admitted {
            self.set_phase(task, Phase::Running);
        }
    }

    /// Sets a task's desired status to STOPPED. False if it was already.
    pub(crate) fn stop_task(&mut self, task: usize) -> bool {
        match self.cluster.tasks[task].phase() {
            _ if self.cluster.on_fargate.remove(&task) => {
                self.set_phase_off_host(task, Phase::Stopped)
            }
            Phase::Provisioning => self.set_phase_off_host(task, Phase::Stopped),
            Phase::Running if self.cluster.spec_of(task).deregister_seconds > 0 => {
                self.set_phase(task, Phase::Deactivating);
            }
            Phase::Pending | Phase::Running => self.set_phase(task, Phase::Stopping),
            _ => return false,
        }
        self.cluster.tasks[task].stopping_at = Some(self.now());
        true
    }

    pub(super) fn set_phase(&mut self, index: usize, phase: Phase) {
        let (now, definition) = (self.now(), self.cluster.tasks[index].definition);
        let spec = &self.cluster.definitions[definition].task;
        let task = &mut self.cluster.tasks[index];
        let (before, registration) = (task.phase(), task.registration());
        task.history.set(self.now_ms, phase, MOST_STALE_MS);
        if phase == Phase::Running {
            task.started_at = Some(now);
            self.cluster.used += spec.uses;
        } else if phase == Phase::Stopped && task.started_at.is_some() {
            self.cluster.used -= spec.uses;
        }
        let lasts = match (phase, task.owner) {
            (Phase::Running, Owner::Job { seconds }) => seconds,
            (Phase::Deactivating, _) => Some(spec.deregister_seconds.into()),
            (Phase::Stopping, _) => Some(spec.stop_seconds.into()),
            _ => None,
        };
        self.set_due(index, lasts);
        if before <= Phase::Running && phase > Phase::Running {
            let host = &mut self.cluster.registrations[registration];
            host.reserved.remove(&self.cluster.definitions[definition].task);
            host.held_back.retain(|&other| other != index);
        }
        if phase == Phase::Stopped {
            self.vacate(index);
        }
        self.count_task(index, Some(before));
        if before == Phase::Running {
            self.record_serving(index);
            self.record_dip(index);
        }
        if self.now_ms > 0 {
            let text = match self.cluster.service_of(index) {
                Some(service) => format!("a task of {} is {}", service.spec.name, phase.name()),
                None => format!("a standalone task is {}", phase.name()),
            };
            self.note(Topic::Task, self.host_id(registration), text);
        }
    }

    pub(crate) fn tasks_due(&self) -> Option<u64> {
        let can_move = |&&(_, task): &&(u64, usize)| self.next_phase(task).is_some();
        self.cluster.due.iter().find(can_move).map(|&(at, _)| at)
    }

    pub(crate) fn advance_tasks(&mut self) {
        let due = self.cluster.due.range(..=(self.now(), usize::MAX));
        for index in due.map(|&(_, task)| task).collect::<Vec<_>>() {
            match (self.cluster.tasks[index].phase(), self.next_phase(index)) {
                (Phase::Pending, Some(phase)) => self.finish_start(index, phase),
                (_, Some(phase)) => self.set_phase(index, phase),
                (_, None) => {}
            }
        }
    }

    /// What a task goes on to when its phase has lasted its time, unless it can't move now.
    fn next_phase(&self, index: usize) -> Option<Phase> {
        let task = &self.cluster.tasks[index];
        // ECS deregisters a target itself; every other change is reported by the agent.
        let reports = self.cluster.registrations[task.registration()].connected
            && !self.cluster.silent.contains_key(&task.registration());
        match (task.phase(), reports) {
            (Phase::Deactivating, _) => Some(Phase::Stopping),
            (_, false) => None,
            (Phase::Pending, true) => match self.start_of(index) {
                Start::Succeed => Some(Phase::Running),
                Start::Fail => Some(Phase::Stopped),
                Start::Hang => None,
            },
            (_, true) => Some(Phase::Stopped),
        }
    }

    fn set_due(&mut self, index: usize, in_seconds: Option<u64>) {
        let at = in_seconds.map(|seconds| self.now().saturating_add(seconds));
        if let Some(before) = std::mem::replace(&mut self.cluster.tasks[index].due_at, at) {
            self.cluster.due.remove(&(before, index));
        }
        self.cluster.due.extend(at.map(|at| (at, index)));
    }

    /// The agent starts each task whose room is really free.
    fn admit_tasks(&mut self, registration: usize) {
        let instance = self.cluster.registrations[registration].instance;
        for index in std::mem::take(&mut self.cluster.registrations[registration].held_back) {
            let spec = &self.cluster.definitions[self.cluster.tasks[index].definition].task;
            let start_seconds = spec.start_seconds.into();
            let found = &mut self.cluster.registrations[registration];
            if found.occupied.leaves_room(&self.instances[instance].machine.host_type, spec) {
                found.occupied.add(spec);
                self.cluster.tasks[index].admitted = true;
                self.set_due(index, Some(start_seconds));
            } else {
                found.held_back.push(index);
            }
        }
    }

    fn vacate(&mut self, index: usize) {
        let (now, is_daemon) = (self.now(), self.cluster.is_daemon(index));
        let task @ &Task { definition, admitted, .. } = &self.cluster.tasks[index];
        let registration = task.registration();
        let host = &mut self.cluster.registrations[registration];
        if admitted {
            host.occupied.remove(&self.cluster.definitions[definition].task);
        }
        host.live.remove(&index);
        host.stopped.push(index);
        if !is_daemon {
            self.instances[host.instance].emptied_at = Some(now);
        }
        self.cluster.standalone.remove(&index);
        self.admit_tasks(registration);
    }

    /// Brings its service's sets and counts up to date with a task's new phase.
    pub(super) fn count_task(&mut self, index: usize, before: Option<Phase>) {
        self.cluster.changes += 1;
        let task = &self.cluster.tasks[index];
        let Owner::Service { service, deployment } = task.owner else { return };
        let most_lag_ms = MOST_STALE_MS + 1000 * self.unknowns.service_counts_lag_seconds;
        let phase = task.phase();
        self.cluster.services[service].tasks.update(index, before, phase);
        if phase == Phase::Running {
            let (serving, now) =
                (self.cluster.serving(&self.cluster.services[service]), self.now());
            let its = &mut self.cluster.services[service];
            its.filled_at = (serving >= its.spec.desired).then_some(now).or(its.filled_at);
            its.most_tasks = its.most_tasks.max(serving + its.tasks.counts().pending);
        }
        let service = &mut self.cluster.services[service];
        service.follow_moves(index, before, phase);
        if let Some(deployment) = service.deployments.iter_mut().find(|d| d.id == deployment) {
            deployment.tasks.update(index, before, phase);
            deployment.queued.remove(&index);
            deployment.queued.extend((phase == Phase::Provisioning).then_some(index));
            let mut counts = deployment.tasks.counts();
            if self.unknowns.queued_tasks_count_as_pending {
                counts.pending += deployment.queued.len() as u32;
            }
            deployment.counts.set(self.now_ms, counts, most_lag_ms);
        }
    }

    pub(super) fn record_serving(&mut self, task: usize) {
        if let Some(service) = self.cluster.service_of(task)
            && let Some(record) = self.record.services.get_mut(&service.spec.name)
        {
            record.fewest_serving = record.fewest_serving.min(self.cluster.serving(service));
        }
    }

    /// Records the harm, if any, of a task that has just ceased to run.
    fn record_dip(&mut self, index: usize) {
        let Some(service) = self.cluster.service_of(index).filter(|s| !s.spec.daemon) else {
            return;
        };
        let registration = &self.cluster.registrations[self.cluster.tasks[index].registration()];
        let (at, instance) = (self.now(), &self.instances[registration.instance]);
        // A version that ran beside another is stopped whole, wherever its tasks are.
        let is_replaced = service.runs_side_by_side()
            && service
                .deployments
                .iter()
                .any(|d| d.superseded && d.has(&self.cluster.tasks[index]));
        let dip = || Dip {
            at,
            service: service.spec.name.clone(),
            host: instance.id.clone(),
            retired_by: instance.retired_by.clone().filter(|_| !is_replaced),
        };
        if service.tasks.running < service.least_running() {
            self.record.dips.push(dip());
        }
        if service.tasks.running == 0 && service.spec.desired > 0 {
            self.record.blackouts.push(dip());
        }
    }
}
