//! ECS's calls on tasks.

use serde_json::{Value, json};

use super::ecs_hosts::failure;
use super::{Answer, Fault, Request, index_of};
use crate::ecs::{Cluster, Deployment, Owner, Phase};
use crate::{World, zone_name};

impl World {
    /// The task that an id names, and its phase, as of `at`.
    fn task_at(&self, id: &Value, at: u64) -> Option<(usize, Phase)> {
        let index = index_of(id.as_str()?, self.cluster.tasks.len())?;
        let phase = self.cluster.tasks[index].phase_at(at)?;
        let hidden = self.faults.hide_stopping && phase > Phase::Running;
        Some((index, if hidden { Phase::Stopped } else { phase }))
    }

    pub(super) fn list_tasks(&mut self, request: &Request) -> Result<Answer, Fault> {
        let at = self.read_ms();
        let id = &request.input["containerInstance"];
        let known = |index: &usize| {
            self.cluster.present.contains(index) || !self.unknowns.lost_host_is_error
        };
        let desired = request.input["desiredStatus"].as_str().unwrap_or("RUNNING");
        let mut tasks: Vec<usize> = match self.registration(id).filter(known) {
            Some(index) => {
                let registration = &self.cluster.registrations[index];
                registration.live.iter().chain(&registration.stopped).copied().collect()
            }
            // In a long run, most of the tasks that there have been are long gone.
            None if id.is_null() && desired == "RUNNING" && at == self.now_ms => {
                let hosts = self.cluster.present.iter().map(|&r| &self.cluster.registrations[r]);
                let live = hosts.flat_map(|registration| &registration.live);
                live.chain(self.cluster.provisioning.keys()).copied().collect()
            }
            None if id.is_null() => (0..self.cluster.tasks.len()).collect(),
            None => {
                let fault =
                    Fault::invalid(format!("Referenced container instance {id} not found."));
                let client = self.unknowns.lost_host_is_client_error;
                return Err(if client {
                    Fault { code: "ClientException", ..fault }
                } else {
                    fault
                });
            }
        };
        let service = request.input["serviceName"].as_str().and_then(|id| id.rsplit('/').next());
        let started_by = request.input["startedBy"].as_str();
        tasks.retain(|&task| {
            let is_of = |name| self.cluster.service_of(task).is_some_and(|s| s.spec.name == name);
            self.cluster.tasks[task].phase_at(at).is_some_and(|p| p.desired() == desired)
                && service.is_none_or(is_of)
                && started_by.is_none_or(|starter| self.started_by(task) == starter)
        });
        tasks.sort_unstable();
        let (page, token) = self.page(request, 100, tasks)?;
        let arns: Value = page.into_iter().map(Cluster::task_arn).collect();
        Ok(json!({"taskArns": arns, "nextToken": token}))
    }

    pub(super) fn describe_tasks(&mut self, request: &Request) -> Result<Answer, Fault> {
        let at = self.read_ms();
        let (mut found, mut failures) = (Vec::new(), Vec::new());
        for id in request.batch("tasks", 100)? {
            match self.task_at(id, at) {
                Some((index, phase)) => found.push(self.describe_task(index, phase)),
                None => failures.push(failure(id, "MISSING")),
            }
        }
        Ok(Value::from_iter([("tasks", found), ("failures", failures)]))
    }

    fn started_by(&self, index: usize) -> String {
        let task = &self.cluster.tasks[index];
        match task.owner {
            Owner::Service { deployment, .. } => Deployment::name(deployment),
            Owner::Job { .. } => "nightly".to_owned(),
            Owner::Host => Cluster::registration_arn(task.registration()),
        }
    }

    pub(crate) fn describe_task(&self, index: usize, phase: Phase) -> Value {
        let (task, spec) = (&self.cluster.tasks[index], self.cluster.spec_of(index));
        let host = task.host.filter(|_| phase > Phase::Provisioning);
        let machine = host.map(|host| self.machine(host));
        let by_strategy =
            self.cluster.service_of(index).is_some_and(|s| !s.spec.providers.is_empty());
        let provider = machine.and_then(|host| host.provider.as_ref()).filter(|_| by_strategy);
        // Only a host can give it an interface or a GPU.
        let interface =
            host.filter(|_| spec.awsvpc).map(|_| json!({"type": "ElasticNetworkInterface"}));
        let gpus = 0..host.map_or(0, |_| spec.gpus);
        let gpus: Value = gpus.map(|gpu| format!("GPU-{index}-{gpu}")).collect();
        let failed = task.failed_to_start && phase == Phase::Stopped;
        let lost_host = host.filter(|_| task.lost_its_host && phase == Phase::Stopped);
        let reason =
            lost_host.map(|h| format!("Host EC2 (instance {}) terminated.", self.host_id(h)));
        let time = |at: u64| self.time_at(at).as_second();
        json!({
            "taskArn": Cluster::task_arn(index),
            "containerInstanceArn": host.map(Cluster::registration_arn),
            "taskDefinitionArn": self.cluster.definition_arn(task.definition),
            "group": self.cluster.task_group(index),
            "startedBy": self.started_by(index),
            "launchType": if machine.is_some_and(|host| host.external) { "EXTERNAL" } else { "EC2" },
            "capacityProviderName": task.provider.as_ref().or(provider),
            "availabilityZone": machine.filter(|host| !host.external).map(|host| zone_name(host.zone)),
            "cpu": spec.cpu.to_string(),
            "memory": spec.memory_mib.to_string(),
            "lastStatus": phase.name(),
            "desiredStatus": phase.desired(),
            "createdAt": time(task.created_at),
            "startedAt": task.started_at.filter(|_| phase > Phase::Pending).map(time),
            "stoppingAt": task.stopping_at.filter(|_| phase > Phase::Running).map(time),
            "stopCode": failed.then_some("TaskFailedToStart"),
            "stoppedReason": reason.as_ref().or(task.stop_reason.as_ref()),
            "attachments": interface.as_slice(),
            "containers": [{"name": "app", "gpuIds": gpus}],
        })
    }

    pub(super) fn get_task_protection(&mut self, request: &Request) -> Result<Answer, Fault> {
        let (mut found, mut failures) = (Vec::new(), Vec::new());
        let most = if self.unknowns.protection_takes_ten { 10 } else { 100 };
        for id in request.batch("tasks", most)? {
            match self
                .task_at(id, self.now_ms)
                .map(|(index, _)| (index, &self.cluster.tasks[index]))
            {
                Some((index, task)) if matches!(task.owner, Owner::Service { .. }) => {
                    found.push(json!({"taskArn": Cluster::task_arn(index), "protectionEnabled": task.protected}));
                }
                Some(_) => failures.push(failure(id, "TASK_NOT_VALID")),
                None => failures.push(failure(id, "MISSING")),
            }
        }
        Ok(Value::from_iter([("protectedTasks", found), ("failures", failures)]))
    }

    pub(super) fn stop_task_call(&mut self, request: &Request) -> Result<Answer, Fault> {
        let task = self.task_at(&request.input["task"], self.now_ms);
        let (index, _) =
            task.ok_or_else(|| Fault::invalid("The referenced task was not found."))?;
        let was_running = self.stop_task(index);
        if was_running {
            self.cluster.tasks[index].stop_reason = Some(request.text("reason").to_owned());
        }
        if was_running
            && !self.cluster.is_daemon(index)
            && let Some(host) = self.cluster.tasks[index].host
        {
            self.record.stop_calls.push((self.now(), self.host_id(host)));
            let is_work = self.cluster.tasks[index].owner != Owner::Host;
            self.record.tasks_stopped_early += u32::from(is_work);
        }
        Ok(json!({"task": self.describe_task(index, self.cluster.tasks[index].phase())}))
    }
}
