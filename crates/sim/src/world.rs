//! The simulated account and its clock.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::api::wire::{Deployed, Roles};
use crate::api::{Buckets, Table};
use crate::autoscaling::Instance;
use crate::ecs::Cluster;
use crate::record::{Event, Record, Topic};
use crate::{Faults, Group, Queue, Scheduler, StartFault, Unknowns};

/// The simulated account.
#[derive(Debug)]
pub struct World {
    /// The Auto Scaling groups. There is always one.
    pub groups: Vec<Group>,
    /// The hook's queue.
    pub queue: Queue,
    /// What Lambda's API shows.
    pub deployed: Deployed,
    pub faults: Faults,
    pub unknowns: Unknowns,
    pub record: Record,
    pub latency_ms: u64,
    /// How many capability attributes pad each host's description. A real host has about 70.
    pub capability_attributes: u32,
    /// ECS's rate limits apply.
    pub rate_limits: bool,
    /// A rule sends the queue the warnings of interruptible Capacity Reservations, as one does Spot's.
    pub routes_reservation_warnings: bool,
    /// No second is skipped. That is slower, and must change nothing.
    pub steps_every_second: bool,
    pub scheduler: Scheduler,
    pub table: Table,
    pub roles: Roles,
    /// A function's invocations, errors and throttles, in Lambda's metrics. By default, 60, 0 and 0.
    pub invocations: BTreeMap<String, [u32; 3]>,
    /// Every instance that there has been, in any group or none.
    pub(crate) instances: Vec<Instance>,
    /// Those that have not ended.
    pub(crate) running: BTreeSet<usize>,
    /// Those that time alone will change. A second's work is theirs only.
    pub(crate) changing: BTreeSet<usize>,
    /// The CPU units of the EC2 instances that run.
    pub(crate) paid_cpu: u64,
    pub(crate) cluster: Cluster,
    pub(crate) has_managed_instances: bool,
    pub(crate) start_faults: Vec<StartFault>,
    pub(crate) buckets: Buckets,
    /// Placement-failure events that no function has been given yet.
    pub(crate) placement_events: VecDeque<Value>,
    /// The same for the events of tasks that have been queued.
    pub(crate) queued_task_events: VecDeque<Value>,
    pub(crate) rng: fastrand::Rng,
    /// Seeds the callers' back-offs.
    pub(crate) jitter: fastrand::Rng,
    pub(crate) epoch: Timestamp,
    pub(crate) now_ms: u64,
    /// How much of its time passed before its clock started.
    pub(crate) past_ms: u64,
}

impl World {
    pub(crate) fn new(seed: u64, epoch: Timestamp) -> Self {
        Self {
            groups: vec![Group::default()],
            queue: Queue::default(),
            deployed: Deployed::default(),
            faults: Faults::default(),
            record: Record::default(),
            latency_ms: 30,
            capability_attributes: 0,
            rate_limits: true,
            routes_reservation_warnings: true,
            steps_every_second: false,
            unknowns: Unknowns::default(),
            scheduler: Scheduler::default(),
            table: Table::default(),
            roles: Roles::default(),
            invocations: BTreeMap::new(),
            instances: Vec::new(),
            running: BTreeSet::new(),
            changing: BTreeSet::new(),
            paid_cpu: 0,
            cluster: Cluster::default(),
            has_managed_instances: false,
            start_faults: Vec::new(),
            buckets: Buckets::default(),
            placement_events: VecDeque::new(),
            queued_task_events: VecDeque::new(),
            rng: fastrand::Rng::with_seed(seed),
            jitter: fastrand::Rng::with_seed(!seed),
            epoch,
            now_ms: 0,
            past_ms: 0,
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

    /// The same as ECS gives it, which is without the fraction that a real clock starts at.
    pub(crate) fn whole_second_at(&self, seconds: u64) -> Timestamp {
        Timestamp::from_second(self.epoch.as_second() + seconds as i64).unwrap_or_default()
    }

    /// Gives it a past: so many seconds go by at once, and end at the present time of day.
    pub fn live_through(&mut self, seconds: u64) {
        self.epoch -= SignedDuration::from_secs(seconds as i64);
        self.cluster.services.iter_mut().for_each(|service| service.events.backdate(seconds));
        self.past_ms += seconds * 1000;
        self.advance_to(self.now_ms + seconds * 1000);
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
}
