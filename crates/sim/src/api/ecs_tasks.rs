//! ECS's calls on tasks.

use serde_json::{Value, json};

use super::ecs_hosts::failure;
use super::ecs_services::definition_arn;
use super::{Answer, Fault, Request, index_of};
use crate::World;
use crate::cluster::{Cluster, Owner, Phase};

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
        let known =
            |index: &usize| self.cluster.present.contains(index) || !self.quirks.lost_host_is_error;
        let mut tasks: Vec<usize> = match self.registration(id).filter(known) {
            Some(index) => {
                let registration = &self.cluster.registrations[index];
                registration.live.iter().chain(&registration.stopped).copied().collect()
            }
            None if id.is_null() => (0..self.cluster.tasks.len()).collect(),
            None => {
                let fault =
                    Fault::invalid(format!("Referenced container instance {id} not found."));
                let client = self.quirks.lost_host_is_client_error;
                return Err(if client {
                    Fault { code: "ClientException", ..fault }
                } else {
                    fault
                });
            }
        };
        let desired = request.input["desiredStatus"].as_str().unwrap_or("RUNNING");
        tasks.retain(|&task| {
            self.cluster.tasks[task].phase_at(at).is_some_and(|p| p.desired() == desired)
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
                Some((index, phase)) => found.push(self.task(index, phase)),
                None => failures.push(failure(id, "MISSING")),
            }
        }
        Ok(Value::from_iter([("tasks", found), ("failures", failures)]))
    }

    fn task(&self, index: usize, phase: Phase) -> Value {
        let (task, spec) = (&self.cluster.tasks[index], self.cluster.spec_of(index));
        let (group, started_by) = match task.owner {
            Owner::Service(s) => {
                (format!("service:{}", self.cluster.services[s].spec.name), Some("ecs-svc/1"))
            }
            Owner::Standalone(_) => ("family:app".to_owned(), Some("nightly")),
        };
        let interface = spec.awsvpc.then(|| json!({"type": "ElasticNetworkInterface"}));
        let gpus: Value = (0..spec.gpus).map(|gpu| format!("GPU-{index}-{gpu}")).collect();
        let stopping_at = task.stopping_at.filter(|_| phase > Phase::Running);
        json!({
            "taskArn": Cluster::task_arn(index),
            "containerInstanceArn": Cluster::registration_arn(task.registration),
            "taskDefinitionArn": definition_arn(task.definition),
            "group": group,
            "startedBy": started_by,
            "lastStatus": phase.name(),
            "desiredStatus": phase.desired(),
            "stoppingAt": stopping_at.map(|at| self.time_at(at).as_second()),
            "attachments": interface.as_slice(),
            "containers": [{"name": "app", "gpuIds": gpus}],
        })
    }

    pub(super) fn get_task_protection(&mut self, request: &Request) -> Result<Answer, Fault> {
        let (mut found, mut failures) = (Vec::new(), Vec::new());
        for id in request.batch("tasks", 100)? {
            match self
                .task_at(id, self.now_ms)
                .map(|(index, _)| (index, &self.cluster.tasks[index]))
            {
                Some((index, task)) if matches!(task.owner, Owner::Service(_)) => {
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
        if self.stop_task(index) && !self.is_daemon(index) {
            let host = self.host_id(self.cluster.tasks[index].registration);
            self.record.stop_calls.push((self.now(), host));
        }
        Ok(json!({"task": self.task(index, self.cluster.tasks[index].phase())}))
    }
}
