//! What the scheduler tells: a service's events, in ECS's words, and those sent to EventBridge.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::Deployment;
use super::placement::{Failure, Refusal};
use crate::{CLUSTER, World, arn, zone_name};

/// ECS holds back a repeat of an event for this long, unless its cause ends first.
const REPEAT_SUPPRESSED_SECONDS: u64 = 6 * 3600;
const UNMET: &str = "because no container instance met all of its requirements.";
const SEE_GUIDE: &str =
    "For more information, see the Troubleshooting section of the Amazon ECS Developer Guide.";

#[derive(Debug, Default)]
pub(crate) struct Events {
    /// When each came, and its message. The newest is first.
    pub(crate) recent: VecDeque<(Timestamp, String)>,
    /// The cause of the failure that lasts, and when an event last gave it.
    failure: Option<(Refusal, u64)>,
    /// When an event last said that zone rebalancing failed.
    failed_rebalance_at: Option<u64>,
    steady: bool,
}

impl Events {
    pub(crate) fn backdate(&mut self, seconds: u64) {
        self.recent.iter_mut().for_each(|(at, _)| *at -= Duration::from_secs(seconds));
    }

    pub(super) fn end_failure(&mut self) {
        self.failure = None;
    }
}

impl Refusal {
    /// What a service event says of the closest match, and the reason in the EventBridge event.
    fn wording(self) -> (&'static str, &'static str) {
        match self {
            Self::NotACandidate => ("", "RESOURCE:INSTANCE"),
            Self::Disconnected => ("doesn't have the agent connected", "AGENT"),
            Self::Attribute => ("is missing an attribute required by your task", "ATTRIBUTE"),
            Self::Cpu => ("has insufficient CPU units available", "RESOURCE:CPU"),
            Self::Memory => ("has insufficient memory available", "RESOURCE:MEMORY"),
            Self::Gpu => ("has insufficient GPU resource available", "RESOURCE:GPU"),
            Self::Port => ("is already using a port required by your task", "RESOURCE:PORTS"),
            Self::Interface => ("encountered error \"RESOURCE:ENI\"", "RESOURCE:ENI"),
            Self::MemberOf => (
                "encountered error \"MemberOf placement constraint unsatisfied.\"",
                "MemberOf placement constraint unsatisfied.",
            ),
            Self::DistinctInstance => (
                "encountered error \"DistinctInstance placement constraint unsatisfied.\"",
                "DistinctInstance placement constraint unsatisfied.",
            ),
        }
    }
}

impl World {
    pub(super) fn tell(&mut self, index: usize, text: &str) {
        let now = self.whole_second_at(self.now());
        let service = &mut self.cluster.services[index];
        service.events.recent.push_front((now, format!("(service {}) {text}", service.spec.name)));
        service.events.recent.truncate(self.scheduler.events_kept);
    }

    pub(super) fn tell_started(&mut self, index: usize, tasks: &[usize]) {
        for batch in tasks.chunks(10) {
            let names: Vec<_> = batch.iter().map(|task| format!("(task {task:032x})")).collect();
            self.tell(index, &format!("has started {} tasks: {}.", batch.len(), names.join(" ")));
        }
    }

    pub(super) fn tell_if_steady(&mut self, index: usize, steady: bool) {
        let was = std::mem::replace(&mut self.cluster.services[index].events.steady, steady);
        if steady && !was {
            self.cluster.services[index].events.failed_rebalance_at = None;
            self.tell(index, "has reached a steady state.");
        }
    }

    pub(super) fn report_failure(&mut self, index: usize, failure: Failure) {
        let (now, refusal) = (self.now(), failure.0);
        let service = &mut self.cluster.services[index];
        let first = service.failing_since.is_none();
        let since = *service.failing_since.get_or_insert(now);
        let told = |&(cause, at): &(Refusal, u64)| {
            cause == refusal && now < at + REPEAT_SUPPRESSED_SECONDS
        };
        if !service.events.failure.as_ref().is_some_and(told) {
            service.events.failure = Some((refusal, now));
            self.tell(index, &self.failure_message(index, failure));
        }
        if first {
            self.note_service(index, "is unable to place a task");
        }
        if first || (self.unknowns.placement_events_repeat && (now - since).is_multiple_of(60)) {
            self.send_failure_event(index, refusal);
        }
        let service = &mut self.cluster.services[index];
        if let Some(seconds) = self.scheduler.back_off.and_then(|rule| service.back_off(rule, now))
        {
            self.note_service(index, format!("is not scheduled for {seconds} s"));
        }
    }

    /// It reads like a lack of room, though the service has all its tasks.
    pub(super) fn report_failed_rebalance(&mut self, index: usize, zone: usize, failure: Failure) {
        let now = self.now();
        let told_at = &mut self.cluster.services[index].events.failed_rebalance_at;
        if told_at.is_none_or(|at| now >= at + REPEAT_SUPPRESSED_SECONDS) {
            *told_at = Some(now);
            let (zone, why) = (zone_name(zone), closest_match(failure));
            self.tell(index, &format!("was unable to place a task in {zone} {UNMET} {why}"));
            self.send_failure_event(index, failure.0);
        }
    }

    fn failure_message(&self, index: usize, failure: Failure) -> String {
        let service = &self.cluster.services[index];
        let waiting = service.deployments.iter().find(|deployment| deployment.unplaced > 0);
        let Deployment { unplaced, id, .. } = waiting.unwrap_or(service.newest());
        if failure.1.is_none() && !service.spec.providers.is_empty() {
            let why = "No Container Instances were found in your capacity provider.";
            format!("was unable to reach steady state. Reason: {why}")
        } else if self.unknowns.says_could_not_launch {
            let name = &self.cluster.deployment_names[*id];
            format!("could not launch {unplaced} tasks for deployment {name}.")
        } else {
            format!("was unable to place a task {UNMET} {}", closest_match(failure))
        }
    }

    fn send_failure_event(&mut self, index: usize, refusal: Refusal) {
        let detail = json!({
            "eventType": "ERROR",
            "eventName": "SERVICE_TASK_PLACEMENT_FAILURE",
            "clusterArn": arn("ecs", format_args!("cluster/{CLUSTER}")),
            "reason": refusal.wording().1,
        });
        let mut event = self.bridge_event("aws.ecs", "ECS Service Action", detail);
        event["resources"] = json!([self.cluster.services[index].arn]);
        // Lambda drops events that wait too long; a few are as good as many.
        self.placement_events.truncate(9);
        self.placement_events.push_back(event);
    }
}

fn closest_match((refusal, host): Failure) -> String {
    match host {
        Some(host) => {
            let why = refusal.wording().0;
            format!("The closest matching (container-instance {host:032x}) {why}. {SEE_GUIDE}")
        }
        None => format!("Reason: No Container Instances were found in your cluster. {SEE_GUIDE}"),
    }
}
