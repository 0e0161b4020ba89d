//! The simulated account, its clock, and what a test can do to it.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::api::{Buckets, Deployed};
use crate::cluster::{Cluster, Owner, Phase};
use crate::group::{Group, State};
use crate::record::{Event, Fate, Gauge, Record, Topic};
use crate::{Faults, HostSpec, HostView, Outages, Queue, Quirks, ServiceSpec, TaskSpec};

/// The simulated account.
#[derive(Debug)]
pub struct World {
    /// The Auto Scaling group.
    pub group: Group,
    /// The hook's queue.
    pub queue: Queue,
    /// What Lambda's API shows.
    pub deployed: Deployed,
    /// The faults in force.
    pub faults: Faults,
    #[doc(hidden)]
    pub outages: Outages,
    /// The answers to what is unconfirmed.
    pub quirks: Quirks,
    /// What has happened.
    pub record: Record,
    /// How long each call takes.
    pub latency_ms: u64,
    /// How many capability attributes pad each host's description. A real host has about 70.
    pub capability_attributes: u32,
    /// ECS's rate limits apply.
    pub rate_limits: bool,
    pub(crate) cluster: Cluster,
    pub(crate) buckets: Buckets,
    /// Placement-failure events that no function has been given yet.
    pub(crate) placement_events: VecDeque<Value>,
    pub(crate) rng: fastrand::Rng,
    pub(crate) epoch: Timestamp,
    pub(crate) now_ms: u64,
}

impl World {
    pub(crate) fn new(seed: u64, epoch: Timestamp) -> Self {
        Self {
            group: Group::default(),
            queue: Queue::default(),
            deployed: Deployed::default(),
            faults: Faults::default(),
            outages: Outages::default(),
            quirks: Quirks::default(),
            record: Record::default(),
            latency_ms: 30,
            capability_attributes: 0,
            rate_limits: true,
            cluster: Cluster::default(),
            buckets: Buckets::default(),
            placement_events: VecDeque::new(),
            rng: fastrand::Rng::with_seed(seed),
            epoch,
            now_ms: 0,
        }
    }

    /// Seconds since the start.
    pub fn now(&self) -> u64 {
        self.now_ms / 1000
    }

    /// The time of day at so many seconds since the start.
    pub fn time_at(&self, seconds: u64) -> Timestamp {
        self.epoch + SignedDuration::from_secs(seconds as i64)
    }

    /// The world moves once a second.
    pub(crate) fn advance_to(&mut self, ms: u64) {
        while (self.now() + 1) * 1000 <= ms {
            self.now_ms = (self.now() + 1) * 1000;
            self.advance_tasks();
            self.run_policies();
            self.run_managed_scaling();
            self.advance_group();
            self.run_scheduler();
        }
        self.now_ms = self.now_ms.max(ms);
    }

    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.rng.f64() < probability
    }

    pub(crate) fn note(
        &mut self,
        topic: Topic,
        subject: impl Into<String>,
        text: impl Into<String>,
    ) {
        let (subject, text) = (subject.into(), text.into());
        self.record.events.push(Event { at: self.now(), topic, subject, text });
    }

    pub(crate) fn bridge_event(&self, source: &str, kind: &str, detail: Value) -> Value {
        let time = self.time_at(self.now());
        json!({"version": "0", "source": source, "detail-type": kind, "time": time, "detail": detail})
    }

    /// Adds hosts of the group's kinds that are in service and registered, and returns their ids.
    pub fn add_hosts(&mut self, count: u32) -> Vec<String> {
        let add = |_| {
            let spec = self.next_host_spec();
            self.add_host(HostSpec { boot_seconds: Some(0), ..spec }, None)
        };
        (0..count).map(add).collect()
    }

    /// Adds a host that is in service, in the zone of this index or else in the smallest. It
    /// registers after its boot time.
    pub fn add_host(&mut self, spec: HostSpec, zone: Option<usize>) -> String {
        let registered = spec.boot_seconds == Some(0);
        let index = self.create_instance(spec, zone);
        self.group.instances[index].state = State::InService;
        self.group.instances[index].launched_at = None;
        self.group.desired += 1;
        self.group.max = self.group.max.max(self.group.desired);
        if registered {
            self.register(index);
        }
        self.group.instances[index].id.clone()
    }

    /// Adds a service. As many of its tasks as fit are running at once.
    pub fn add_service(&mut self, spec: ServiceSpec) {
        let service = self.create_service(spec);
        self.schedule(service);
        for task in self.cluster.services[service].tasks.clone() {
            self.set_phase(task, Phase::Running);
        }
    }

    /// Adds a service with one task running on each of these hosts that has room for it.
    pub fn add_service_on(&mut self, spec: ServiceSpec, hosts: &[String]) {
        let service = self.create_service(spec);
        let definition = self.cluster.services[service].definition;
        for host in hosts {
            self.run_at_once(host, definition, Owner::Service(service));
        }
    }

    /// Runs a standalone task on a host, for so many seconds or until it is stopped. False if it
    /// doesn't fit.
    pub fn run_job(&mut self, host: &str, spec: TaskSpec, seconds: Option<u64>) -> bool {
        self.cluster.definitions.push(spec);
        self.run_at_once(host, self.cluster.definitions.len() - 1, Owner::Standalone(seconds))
    }

    fn run_at_once(&mut self, host: &str, definition: usize, owner: Owner) -> bool {
        let registration = self.newest_registration(host).filter(|&r| self.fits(r, definition));
        registration.is_some_and(|registration| {
            let task = self.start_task(registration, definition, owner);
            self.set_phase(task, Phase::Running);
            true
        })
    }

    /// Changes a service's desired count.
    pub fn set_desired(&mut self, service: &str, desired: u32) {
        let Some(found) = self.cluster.service_mut(service) else { return };
        let before = std::mem::replace(&mut found.spec.desired, desired);
        if before != desired {
            found.failing_since = None;
            self.note(Topic::Service, service, format!("wants {desired} tasks, from {before}"));
        }
    }

    /// Starts a rolling deployment of a new revision of a service's task definition.
    pub fn deploy(&mut self, service: &str) {
        let definition = self.cluster.definitions.len();
        let Some(found) = self.cluster.service_mut(service) else { return };
        found.definition = definition;
        let task = found.spec.task.clone();
        self.cluster.definitions.push(task);
        self.note(Topic::Service, service, "starts a deployment");
    }

    /// Gives the service tasks on a host scale-in protection, or takes it away.
    pub fn protect_tasks(&mut self, host: &str, protected: bool) {
        for task in self.tasks_on(host) {
            self.cluster.tasks[task].protected = protected && !self.is_daemon(task);
        }
    }

    /// Gives the present tasks of a service scale-in protection.
    pub fn protect_service(&mut self, service: &str) {
        let tasks = self.cluster.service_mut(service).map(|found| found.tasks.clone());
        tasks.into_iter().flatten().for_each(|task| self.cluster.tasks[task].protected = true);
    }

    /// Protects a host from scale-in.
    pub fn protect_host(&mut self, host: &str) {
        self.group.find(host).into_iter().for_each(|i| self.group.instances[i].protected = true);
    }

    /// Connects or disconnects a host's agent.
    pub fn set_connected(&mut self, host: &str, connected: bool) {
        let Some(registration) = self.newest_registration(host) else { return };
        self.cluster.registrations[registration].connected = connected;
        self.note(Topic::Host, host, if connected { "reconnects" } else { "disconnects" });
    }

    /// Sets the status of a host's newest registration, as an operator or ECS would.
    pub fn set_status(&mut self, host: &str, status: &'static str) {
        self.newest_registration(host)
            .into_iter()
            .for_each(|r| self.change_status(r, status, None));
    }

    /// Sets a custom attribute of a host's newest registration.
    pub fn set_attribute(&mut self, host: &str, name: &str, value: &str) {
        let Some(registration) = self.newest_registration(host) else { return };
        self.change(registration, |facts| drop(facts.attributes.insert(name.into(), value.into())));
    }

    /// Registers a host a second time, as old agents did after a reboot.
    pub fn register_again(&mut self, host: &str) {
        self.group.find(host).into_iter().for_each(|index| self.register(index));
    }

    /// Has the group terminate a host, with or without a replacement.
    pub fn terminate(&mut self, host: &str, decrement: bool) {
        if let Some(index) = self.group.find(host).filter(|&i| self.group.instances[i].counts()) {
            self.group.desired -= u32::from(decrement && self.group.desired > self.group.min);
            self.begin_termination(index);
        }
    }

    /// Completes a host's lifecycle action behind the drainer's back.
    pub fn complete_action(&mut self, host: &str) {
        let waiting = |&i: &usize| matches!(self.group.instances[i].state, State::Wait { .. });
        if let Some(index) = self.group.find(host).filter(waiting) {
            self.group.instances[index].state = State::Proceed(Fate::ReleasedByOther);
        }
    }

    /// Ends a host without warning.
    pub fn lose(&mut self, host: &str) {
        self.group.find(host).into_iter().for_each(|index| self.end(index, Fate::Lost));
    }

    /// Warns the queue that a Spot host ends in two minutes, which it then does.
    pub fn interrupt(&mut self, host: &str) {
        let Some(index) = self.group.find(host) else { return };
        self.group.instances[index].reclaimed_at = Some(self.now() + 120);
        let detail = json!({"instance-id": host, "instance-action": "terminate"});
        let event = self.bridge_event("aws.ec2", "EC2 Spot Instance Interruption Warning", detail);
        self.send(event.to_string(), 0);
        self.note(Topic::Host, host, "gets a Spot warning");
    }

    /// The hosts that have not ended.
    pub fn hosts(&self) -> Vec<HostView> {
        let view = |&index: &usize| {
            let instance = &self.group.instances[index];
            let registrations =
                instance.registrations.iter().map(|&r| &self.cluster.registrations[r]);
            let newest = registrations.clone().next_back();
            HostView {
                id: instance.id.clone(),
                state: instance.state.name(),
                statuses: registrations.map(|registration| registration.facts().status).collect(),
                arns: instance
                    .registrations
                    .iter()
                    .map(|&r| Cluster::registration_arn(r))
                    .collect(),
                tasks: self.work_on(index).len(),
                attributes: newest.map(|r| r.facts().attributes.clone()).unwrap_or_default(),
                notice_at: instance.notice_at,
            }
        };
        self.group.live.iter().map(view).collect()
    }

    /// When a task, named as in [`Ending::cut`](crate::Ending::cut), was told to stop, if it was.
    #[doc(hidden)]
    pub fn told_to_stop_at(&self, task: &str) -> Option<u64> {
        self.cluster.tasks.get(usize::from_str_radix(task, 16).ok()?)?.stopping_at
    }

    /// Hosts, and service tasks wanted and missing, now.
    pub fn gauge(&self) -> Gauge {
        let mut gauge = Gauge { hosts: self.group.live.len() as u32, ..Gauge::default() };
        for service in self.cluster.services.iter().filter(|service| service.is_replica()) {
            gauge.wanted += service.spec.desired;
            gauge.short += service.spec.desired.saturating_sub(service.running);
        }
        gauge
    }

    /// What the replica services and the running standalone tasks ask for: each size, and how many.
    pub fn demand(&self) -> Vec<(&TaskSpec, u32)> {
        let services = self.cluster.services.iter().filter(|service| service.is_replica());
        let jobs = self.cluster.jobs.iter().map(|&task| (self.cluster.spec_of(task), 1));
        services.map(|service| (&service.spec.task, service.spec.desired)).chain(jobs).collect()
    }

    /// Whether a deployment or an instance refresh is under way.
    pub fn is_rolling(&self) -> bool {
        self.group.refresh.is_some()
            || self.cluster.services.iter().any(|s| self.cluster.is_deploying(s))
    }

    fn newest_registration(&self, host: &str) -> Option<usize> {
        self.group.instances[self.group.find(host)?].registrations.last().copied()
    }

    fn tasks_on(&self, host: &str) -> Vec<usize> {
        self.group.find(host).map(|index| self.work_on(index)).unwrap_or_default()
    }
}
