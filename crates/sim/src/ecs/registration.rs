//! Container instances.

use std::collections::{BTreeMap, BTreeSet};

use super::{Cluster, Used};
use crate::World;
use crate::faults::MOST_STALE_MS;
use crate::history::History;
use crate::host_type::Machine;
use crate::record::Topic;

#[derive(Debug, Clone)]
pub(crate) struct Facts {
    pub(crate) status: &'static str,
    /// The custom ones.
    pub(crate) attributes: BTreeMap<String, String>,
}

#[derive(Debug)]
pub(crate) struct Registration {
    pub(crate) arn: String,
    pub(crate) instance: usize,
    pub(crate) history: History<Facts>,
    pub(crate) connected: bool,
    pub(crate) registered_at: u64,
    /// As the scheduler counts: a task's room is free once the task begins to stop.
    pub(crate) reserved: Used,
    /// As the agent counts: the room is free once the task has stopped.
    pub(super) occupied: Used,
    /// The PENDING tasks that the agent holds back until their room is really free.
    pub(super) held_back: Vec<usize>,
    pub(crate) live: BTreeSet<usize>,
    pub(crate) stopped: Vec<usize>,
}

impl Registration {
    pub(crate) fn facts(&self) -> &Facts {
        self.history.now()
    }
}

impl World {
    pub(crate) fn register(&mut self, instance: usize) -> usize {
        let index = self.cluster.registrations.len();
        let attributes = self.instances[instance].machine.host_type.attributes.clone();
        self.cluster.registrations.push(Registration {
            arn: Cluster::registration_arn(index),
            instance,
            history: History::new(self.now_ms, Facts { status: "ACTIVE", attributes }),
            connected: true,
            registered_at: self.now(),
            reserved: Used::default(),
            occupied: Used::default(),
            held_back: Vec::new(),
            live: BTreeSet::new(),
            stopped: Vec::new(),
        });
        self.cluster.present.insert(index);
        self.cluster.changes += 1;
        self.instances[instance].registrations.push(index);
        self.note(Topic::Host, self.host_id(index), "registered with ECS");
        if self.unknowns.new_host_ends_pause {
            self.cluster.services.iter_mut().for_each(|service| service.pause = None);
        }
        index
    }

    /// Its instance has gone without a word. ECS takes it for connected, with its tasks as they
    /// were, until it misses the agent.
    pub(crate) fn fall_silent(&mut self, index: usize) {
        let lag = self.unknowns.lost_agent_connected_seconds;
        if lag == 0 || !self.cluster.registrations[index].connected {
            return self.deregister(index);
        }
        self.cluster.silent.insert(index, self.now().saturating_add(lag));
        for task in self.cluster.registrations[index].live.clone() {
            self.record_serving(task);
        }
    }

    /// Its instance has ended. ECS learns of that from the agent, so if the agent was
    /// disconnected, the registration stays as it was.
    pub(crate) fn deregister(&mut self, index: usize) {
        for task in self.cluster.registrations[index].live.clone() {
            self.cluster.tasks[task].lost_its_host = true;
            self.set_phase(task, super::Phase::Stopped);
        }
        if std::mem::take(&mut self.cluster.registrations[index].connected) {
            self.change_status(index, "INACTIVE", None);
        } else {
            let until = self.now().saturating_add(self.unknowns.orphan_listed_seconds);
            self.cluster.orphans.insert((until, index));
        }
    }

    pub(crate) fn orphans_due(&self) -> Option<u64> {
        let orphan = self.cluster.orphans.first().map(|(at, _)| at);
        self.cluster.silent.values().chain(orphan).min().copied()
    }

    pub(crate) fn forget_orphans(&mut self) {
        let now = self.now();
        for (index, _) in self.cluster.silent.clone().into_iter().filter(|&(_, at)| at <= now) {
            self.deregister(index);
            self.cluster.silent.remove(&index);
        }
        while let Some(&(_, index)) = self.cluster.orphans.first().filter(|o| o.0 <= self.now()) {
            self.cluster.orphans.pop_first();
            self.change_status(index, "INACTIVE", None);
        }
    }

    pub(crate) fn host_id(&self, registration: usize) -> String {
        self.instances[self.cluster.registrations[registration].instance].id.clone()
    }

    pub(crate) fn machine(&self, registration: usize) -> &Machine {
        &self.instances[self.cluster.registrations[registration].instance].machine
    }

    pub(crate) fn change(&mut self, registration: usize, edit: impl FnOnce(&mut Facts)) {
        let registration = &mut self.cluster.registrations[registration];
        let mut facts = registration.facts().clone();
        edit(&mut facts);
        registration.history.set(self.now_ms, facts, MOST_STALE_MS);
        self.cluster.changes += 1;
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
        if status == "INACTIVE" {
            self.cluster.present.remove(&registration);
            return;
        }
        let instance = &mut self.instances[self.cluster.registrations[registration].instance];
        if instance.counts() {
            instance.retired_by = by.filter(|_| status == "DRAINING").map(str::to_owned);
        }
        self.note(Topic::Host, self.host_id(registration), format!("set to {status}"));
    }

    /// An instance's tasks that have not stopped, daemons aside.
    pub(crate) fn work_on(&self, instance: usize) -> impl Iterator<Item = usize> {
        let registrations = self.instances[instance].registrations.iter();
        let tasks = registrations.flat_map(|&r| &self.cluster.registrations[r].live);
        tasks.copied().filter(|&task| !self.cluster.is_daemon(task))
    }

    pub(crate) fn is_busy(&self, instance: usize) -> bool {
        self.work_on(instance).next().is_some()
    }
}
