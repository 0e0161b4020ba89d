//! ECS's state: registrations, tasks and services, and a task's way from PENDING to STOPPED.
//!
//! Each is known by its index, which is also its id. Nothing is ever removed.

use std::collections::{BTreeMap, BTreeSet};

use crate::faults::MOST_STALE_MS;
use crate::record::{Dip, Topic};
use crate::{CLUSTER, ServiceSpec, TaskSpec, World, arn};

/// Taken on every host.
pub(crate) const RESERVED_PORTS: [u16; 5] = [22, 2375, 2376, 51678, 51679];

/// A value, with enough of its past for stale reads.
#[derive(Debug)]
pub(crate) struct History<T> {
    past: Vec<(u64, T)>,
    since_ms: u64,
    value: T,
}

impl<T> History<T> {
    fn new(now_ms: u64, value: T) -> Self {
        Self { past: Vec::new(), since_ms: now_ms, value }
    }

    fn set(&mut self, now_ms: u64, value: T) {
        while self.past.get(1).is_some_and(|(since, _)| since + MOST_STALE_MS < now_ms) {
            self.past.remove(0);
        }
        self.past.push((self.since_ms, std::mem::replace(&mut self.value, value)));
        self.since_ms = now_ms;
    }

    /// `None` if it didn't exist yet.
    pub(crate) fn at(&self, ms: u64) -> Option<&T> {
        if ms >= self.since_ms {
            return Some(&self.value);
        }
        self.past.iter().rev().find(|(since, _)| ms >= *since).map(|(_, value)| value)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Facts {
    pub(crate) status: &'static str,
    pub(crate) attributes: BTreeMap<String, String>,
}

/// Amounts in use on a registration.
#[derive(Debug, Clone, Default)]
pub(crate) struct Used {
    pub(crate) cpu: u32,
    pub(crate) memory_mib: u32,
    pub(crate) gpus: u32,
    pub(crate) interfaces: u32,
    pub(crate) ports: BTreeSet<u16>,
}

impl Used {
    pub(crate) fn add(&mut self, task: &TaskSpec) {
        self.cpu += task.cpu;
        self.memory_mib += task.memory_mib;
        self.gpus += task.gpus;
        self.interfaces += u32::from(task.awsvpc);
        self.ports.extend(task.port);
    }

    fn remove(&mut self, task: &TaskSpec) {
        self.cpu -= task.cpu;
        self.memory_mib -= task.memory_mib;
        self.gpus -= task.gpus;
        self.interfaces -= u32::from(task.awsvpc);
        self.ports.retain(|&port| Some(port) != task.port);
    }

    pub(crate) fn leaves_room(&self, host: &crate::HostSpec, task: &TaskSpec) -> bool {
        self.cpu + task.cpu <= host.cpu
            && self.memory_mib + task.memory_mib <= host.memory_mib
            && self.gpus + task.gpus <= host.gpus
            && self.interfaces + u32::from(task.awsvpc) <= host.interfaces
            && task
                .port
                .is_none_or(|port| !self.ports.contains(&port) && !RESERVED_PORTS.contains(&port))
    }
}

#[derive(Debug)]
pub(crate) struct Registration {
    pub(crate) instance: usize,
    pub(crate) history: History<Facts>,
    pub(crate) connected: bool,
    pub(crate) registered_at: u64,
    pub(crate) used: Used,
    pub(crate) live: BTreeSet<usize>,
    pub(crate) stopped: Vec<usize>,
}

impl Registration {
    pub(crate) fn facts(&self) -> &Facts {
        &self.history.value
    }

    pub(crate) fn takes_tasks(&self) -> bool {
        self.connected && self.facts().status == "ACTIVE"
    }
}

/// A task's `lastStatus`. From `Deactivating` on, its desired status is STOPPED.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Pending,
    Running,
    Deactivating,
    Stopping,
    Stopped,
}

impl Phase {
    pub(crate) fn name(self) -> &'static str {
        ["PENDING", "RUNNING", "DEACTIVATING", "STOPPING", "STOPPED"][self as usize]
    }

    pub(crate) fn desired(self) -> &'static str {
        if self <= Self::Running { "RUNNING" } else { "STOPPED" }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    Service(usize),
    /// With the seconds that it runs for, if it ends by itself.
    Standalone(Option<u64>),
}

#[derive(Debug)]
pub(crate) struct Task {
    pub(crate) registration: usize,
    pub(crate) definition: usize,
    pub(crate) owner: Owner,
    pub(crate) history: History<Phase>,
    pub(crate) protected: bool,
    /// When it was told to stop.
    pub(crate) stopping_at: Option<u64>,
}

impl Task {
    pub(crate) fn phase(&self) -> Phase {
        self.history.value
    }

    /// ECS forgets a stopped task after an hour.
    pub(crate) fn phase_at(&self, ms: u64) -> Option<Phase> {
        let forgotten = self.phase() == Phase::Stopped && ms > self.history.since_ms + 3_600_000;
        self.history.at(ms).copied().filter(|_| !forgotten)
    }
}

#[derive(Debug)]
pub(crate) struct Service {
    pub(crate) spec: ServiceSpec,
    pub(crate) definition: usize,
    /// Its tasks whose desired status is RUNNING.
    pub(crate) tasks: BTreeSet<usize>,
    pub(crate) running: u32,
    /// Since when placement has failed, and when an event last said so.
    pub(crate) failing_since: Option<u64>,
    pub(crate) failure_reported_at: Option<u64>,
}

impl Service {
    pub(crate) fn is_replica(&self) -> bool {
        !self.spec.daemon && !self.spec.fargate
    }

    /// How many tasks it wants to start and may, when `staying` of its tasks need no replacement.
    pub(crate) fn startable(&self, staying: usize) -> usize {
        let desired = self.spec.desired as usize;
        let most = (desired * self.spec.maximum_percent as usize / 100).max(desired);
        desired.saturating_sub(staying).min(most.saturating_sub(self.tasks.len()))
    }

    pub(crate) fn least_running(&self) -> u32 {
        (self.spec.desired * self.spec.minimum_percent).div_ceil(100)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Cluster {
    pub(crate) registrations: Vec<Registration>,
    /// The registrations that are not INACTIVE.
    pub(crate) present: BTreeSet<usize>,
    pub(crate) tasks: Vec<Task>,
    pub(crate) services: Vec<Service>,
    pub(crate) definitions: Vec<TaskSpec>,
    /// The standalone tasks that have not stopped.
    pub(crate) jobs: BTreeSet<usize>,
    /// When each task that is in a passing phase leaves it.
    due: BTreeMap<usize, u64>,
}

impl Cluster {
    pub(crate) fn registration_arn(index: usize) -> String {
        arn("ecs", format_args!("container-instance/{CLUSTER}/{index:032x}"))
    }

    pub(crate) fn task_arn(index: usize) -> String {
        arn("ecs", format_args!("task/{CLUSTER}/{index:032x}"))
    }

    pub(crate) fn service_mut(&mut self, name: &str) -> Option<&mut Service> {
        self.services.iter_mut().find(|service| service.spec.name == name)
    }

    pub(crate) fn spec_of(&self, task: usize) -> &TaskSpec {
        &self.definitions[self.tasks[task].definition]
    }

    pub(crate) fn is_deploying(&self, service: &Service) -> bool {
        service.tasks.iter().any(|&task| self.tasks[task].definition != service.definition)
    }
}

impl World {
    pub(crate) fn register(&mut self, instance: usize) {
        let index = self.cluster.registrations.len();
        let facts = Facts { status: "ACTIVE", attributes: BTreeMap::new() };
        self.cluster.registrations.push(Registration {
            instance,
            history: History::new(self.now_ms, facts),
            connected: true,
            registered_at: self.now(),
            used: Used::default(),
            live: BTreeSet::new(),
            stopped: Vec::new(),
        });
        self.cluster.present.insert(index);
        self.group.instances[instance].registrations.push(index);
        self.note(Topic::Host, self.host_id(index), "registered with ECS");
    }

    pub(crate) fn host_id(&self, registration: usize) -> String {
        self.group.instances[self.cluster.registrations[registration].instance].id.clone()
    }

    pub(crate) fn change(&mut self, registration: usize, edit: impl FnOnce(&mut Facts)) {
        let registration = &mut self.cluster.registrations[registration];
        let mut facts = registration.facts().clone();
        edit(&mut facts);
        registration.history.set(self.now_ms, facts);
    }

    pub(crate) fn change_status(
        &mut self,
        registration: usize,
        status: &'static str,
        by: Option<&str>,
    ) {
        if self.cluster.registrations[registration].facts().status == status {
            return;
        }
        self.change(registration, |facts| facts.status = status);
        let instance = &mut self.group.instances[self.cluster.registrations[registration].instance];
        if status == "INACTIVE" {
            self.cluster.present.remove(&registration);
            return;
        }
        if instance.counts() {
            instance.retired_by = by.filter(|_| status == "DRAINING").map(str::to_owned);
        }
        self.note(Topic::Host, self.host_id(registration), format!("set to {status}"));
    }

    pub(crate) fn create_service(&mut self, spec: ServiceSpec) -> usize {
        self.cluster.definitions.push(spec.task.clone());
        self.cluster.services.push(Service {
            spec,
            definition: self.cluster.definitions.len() - 1,
            tasks: BTreeSet::new(),
            running: 0,
            failing_since: None,
            failure_reported_at: None,
        });
        self.cluster.services.len() - 1
    }

    pub(crate) fn fits(&self, registration: usize, definition: usize) -> bool {
        let registration = &self.cluster.registrations[registration];
        let host = &self.group.instances[registration.instance].spec;
        registration.takes_tasks()
            && registration.used.leaves_room(host, &self.cluster.definitions[definition])
    }

    pub(crate) fn is_daemon(&self, task: usize) -> bool {
        matches!(self.cluster.tasks[task].owner, Owner::Service(s) if self.cluster.services[s].spec.daemon)
    }

    /// An instance's tasks that have not stopped, daemons aside.
    pub(crate) fn work_on(&self, instance: usize) -> Vec<usize> {
        let registrations = self.group.instances[instance].registrations.iter();
        let tasks = registrations.flat_map(|&r| &self.cluster.registrations[r].live);
        tasks.copied().filter(|&task| !self.is_daemon(task)).collect()
    }

    pub(crate) fn start_task(
        &mut self,
        registration: usize,
        definition: usize,
        owner: Owner,
    ) -> usize {
        let (index, now) = (self.cluster.tasks.len(), self.now());
        let history = History::new(self.now_ms, Phase::Pending);
        let cluster = &mut self.cluster;
        let (protected, stopping_at) = (false, None);
        cluster.tasks.push(Task {
            registration,
            definition,
            owner,
            history,
            protected,
            stopping_at,
        });
        cluster.registrations[registration].used.add(&cluster.definitions[definition]);
        cluster.registrations[registration].live.insert(index);
        cluster.due.insert(index, now + u64::from(cluster.definitions[definition].start_seconds));
        match owner {
            Owner::Service(service) => cluster.services[service].tasks.insert(index),
            Owner::Standalone(_) => cluster.jobs.insert(index),
        };
        index
    }

    /// Sets a task's desired status to STOPPED. False if it was already.
    pub(crate) fn stop_task(&mut self, task: usize) -> bool {
        match self.cluster.tasks[task].phase() {
            Phase::Running if self.cluster.spec_of(task).deregister_seconds > 0 => {
                self.set_phase(task, Phase::Deactivating);
            }
            Phase::Pending | Phase::Running => self.set_phase(task, Phase::Stopping),
            _ => return false,
        }
        self.cluster.tasks[task].stopping_at = Some(self.now());
        true
    }

    pub(crate) fn set_phase(&mut self, index: usize, phase: Phase) {
        let (now, spec) = (self.now(), self.cluster.spec_of(index).clone());
        let task = &mut self.cluster.tasks[index];
        let (before, owner, registration) = (task.phase(), task.owner, task.registration);
        task.history.set(self.now_ms, phase);
        let lasts = match (phase, owner) {
            (Phase::Running, Owner::Standalone(seconds)) => seconds,
            (Phase::Deactivating, _) => Some(spec.deregister_seconds.into()),
            (Phase::Stopping, _) => Some(spec.stop_seconds.into()),
            _ => None,
        };
        match lasts {
            Some(seconds) => self.cluster.due.insert(index, now + seconds),
            None => self.cluster.due.remove(&index),
        };

        let (host_id, is_daemon) = (self.host_id(registration), self.is_daemon(index));
        let host = &mut self.cluster.registrations[registration];
        let instance = &mut self.group.instances[host.instance];
        if phase == Phase::Stopped {
            host.used.remove(&spec);
            host.live.remove(&index);
            host.stopped.push(index);
            self.cluster.jobs.remove(&index);
            instance.emptied_at = if is_daemon { instance.emptied_at } else { Some(now) };
        }
        let mut name = "a standalone task".to_owned();
        if let Owner::Service(service) = owner {
            let service = &mut self.cluster.services[service];
            name = format!("a task of {}", service.spec.name);
            service.running += u32::from(phase == Phase::Running);
            service.running -= u32::from(before == Phase::Running);
            if phase > Phase::Running {
                service.tasks.remove(&index);
            }
            if before == Phase::Running && !is_daemon && service.running < service.least_running() {
                let (service, retired_by) =
                    (service.spec.name.clone(), instance.retired_by.clone());
                self.record.dips.push(Dip { at: now, service, host: host_id.clone(), retired_by });
            }
        }
        if self.now_ms > 0 {
            self.note(Topic::Task, host_id, format!("{name} is {}", phase.name()));
        }
    }

    pub(crate) fn advance_tasks(&mut self) {
        let now = self.now();
        let due = self.cluster.due.iter().filter(|&(_, &at)| at <= now);
        for index in due.map(|(&task, _)| task).collect::<Vec<_>>() {
            let task = &self.cluster.tasks[index];
            // ECS deregisters a target itself; every other change is reported by the agent.
            match (task.phase(), self.cluster.registrations[task.registration].connected) {
                (Phase::Deactivating, _) => self.set_phase(index, Phase::Stopping),
                (_, false) => {}
                (Phase::Pending, true) => self.set_phase(index, Phase::Running),
                (_, true) => self.set_phase(index, Phase::Stopped),
            }
        }
    }
}
