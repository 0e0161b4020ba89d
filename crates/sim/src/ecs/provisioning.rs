//! The queue that ECS keeps under managed scaling: tasks that wait in PROVISIONING, on no host.

use std::collections::BTreeMap;

use serde_json::json;

use super::scheduler::Version;
use super::waiting::Waiting;
use super::{Owner, Phase, Rules};
use crate::api::wire;
use crate::{CLUSTER, Placement, World, arn};

/// ECS's quota, for the whole cluster.
const MOST_TASKS: usize = 500;

impl World {
    /// Queues a task that fits nowhere, if its capacity provider has managed scaling and the queue
    /// is not full.
    pub(super) fn queue_task(
        &mut self,
        definition: usize,
        owner: Owner,
        (provider, placement): (Option<&str>, Placement),
    ) -> Option<usize> {
        let group = self.groups.iter().find(|group| group.capacity_provider.as_deref() == provider);
        let is_managed = provider.is_some() && group.is_some_and(|group| group.managed.is_some());
        if !is_managed || self.cluster.provisioning.len() >= MOST_TASKS {
            return None;
        }
        let task = self.create_task(definition, owner);
        self.cluster.tasks[task].provider = provider.map(str::to_owned);
        self.cluster.provisioning.insert(task, placement);
        self.count_task(task, None);

        let mut detail = wire::task(self.describe_task(task, Phase::Provisioning));
        detail["clusterArn"] = arn("ecs", format_args!("cluster/{CLUSTER}")).into();
        detail["createdAt"] = json!(self.time_at(self.now()));
        let mut event = self.bridge_event("aws.ecs", "ECS Task State Change", detail);
        event["resources"] = json!([self.cluster.tasks[task].arn]);
        // Lambda drops events that wait too long; a few are as good as many.
        self.queued_task_events.truncate(9);
        self.queued_task_events.push_back(event);
        Some(task)
    }

    /// Stops the tasks that have waited too long. A service starts others in their place.
    pub(super) fn expire_queue(&mut self) {
        while let Some((&task, _)) = self.cluster.provisioning.first_key_value()
            && self.now() - self.cluster.tasks[task].created_at >= self.unknowns.queue_seconds
        {
            self.stop_task(task);
            self.cluster.tasks[task].failed_to_start = true;
            match self.cluster.tasks[task].owner {
                Owner::Service { service, .. } => self.count_failure(service),
                Owner::Job { .. } | Owner::Host => self.record.jobs_refused += 1,
            }
        }
    }

    /// Stops the version's queued tasks that it no longer wants, and places the others where it
    /// can. The scheduler's pauses don't hold them: they have been started already.
    pub(super) fn serve_queued_replicas(&mut self, version: Version, staying: &mut Vec<usize>) {
        let Version { service, deployment } = version;
        if self.cluster.services[service].deployments[deployment].queued.is_empty() {
            return;
        }
        let mut missing = self.cluster.services[service].missing(deployment, staying);
        let mut spread = self.version_spread(version, staying);
        for (provider, lacking) in self.lacking(service, staying) {
            let mut queued = self.queued_for(version, provider.as_deref());
            let wanted = queued.len().min(lacking.clamp(0, missing.into()) as usize);
            missing -= wanted as u32;
            for surplus in queued.split_off(wanted) {
                self.stop_task(surplus);
            }
            for task in queued {
                let Ok(host) = self.claim_host(version, provider.as_deref(), None, &mut spread)
                else {
                    break;
                };
                self.place_task(task, host);
                staying.push(task);
            }
        }
    }

    /// A version's tasks that wait for this capacity provider, the oldest first.
    pub(super) fn queued_for(&self, version: Version, provider: Option<&str>) -> Vec<usize> {
        let queued = &self.cluster.services[version.service].deployments[version.deployment].queued;
        let waits_for_it = |&task: &usize| self.cluster.tasks[task].provider.as_deref() == provider;
        queued.iter().copied().filter(waits_for_it).collect()
    }

    pub(super) fn serve_queued_jobs(&mut self) {
        // Where one task of a job doesn't fit, the next won't.
        let mut unplaced = Vec::new();
        for (task, placement) in self.cluster.provisioning.clone() {
            let found = &self.cluster.tasks[task];
            if matches!(found.owner, Owner::Service { .. }) || unplaced.contains(&found.definition)
            {
                continue;
            }
            let (definition, provider) = (found.definition, found.provider.clone());
            match self.host_for_job(definition, (provider.as_deref(), placement)) {
                Some(host) => {
                    self.place_task(task, host);
                    self.record.jobs_started += 1;
                }
                None => unplaced.push(definition),
            }
        }
    }

    /// The tasks that wait for a capacity provider, by task definition.
    pub(crate) fn queue_of<'a>(&'a self, provider: &'a str) -> Vec<Waiting<'a>> {
        let mut all = BTreeMap::new();
        for &index in self.cluster.provisioning.keys() {
            let (task, service) = (&self.cluster.tasks[index], self.cluster.service_of(index));
            if task.provider.as_deref() == Some(provider) {
                let rules = Rules {
                    definition: &self.cluster.definitions[task.definition],
                    service: service.map(|service| &service.spec),
                    provider: Some(provider),
                };
                all.entry(task.definition).or_insert(Waiting { service, rules, count: 0 }).count +=
                    1;
            }
        }
        all.into_values().collect()
    }
}
