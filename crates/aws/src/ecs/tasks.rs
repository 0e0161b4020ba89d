//! Tasks.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ecs::types::{self, DesiredStatus};
use ballast_core::model::{Host, Task, TaskDetails, short_id};

use super::{Bucket, Ecs, PAGE, SMALL_BATCH, check, next_page};
use crate::Error;
use crate::config::timestamp;
use crate::error::Kind;

/// Tasks by id, with `None` for one that has stopped.
pub(crate) type Described = BTreeMap<String, Option<(Task, TaskDetails)>>;

/// The tasks that have been read on these hosts.
pub(crate) fn tasks_of(hosts: &mut [Host]) -> impl Iterator<Item = &mut Task> {
    hosts.iter_mut().filter_map(|host| host.tasks.as_mut()).flatten()
}

/// A task that ECS lists but that could not be described. It may be anything, so it holds its host.
pub(crate) fn unknown_task(id: &str) -> Task {
    Task { id: id.to_owned(), service: Some(String::new()), ..Task::default() }
}

impl Ecs {
    /// The ids of a registration's tasks with this desired status.
    ///
    /// A task that is leaving its load balancer is listed only under STOPPED. List RUNNING first:
    /// in the other order, a task that changes between the two calls is in neither.
    pub(crate) async fn list_tasks(
        &self,
        arn: &str,
        desired: DesiredStatus,
    ) -> Result<Vec<String>, Error> {
        let request = self.client.list_tasks().cluster(&self.cluster).container_instance(arn);
        let request = request.desired_status(desired).max_results(PAGE as i32);
        let (mut ids, mut token) = (Vec::new(), None);
        loop {
            self.pace(Bucket::HostsAndTasks).await;
            let page = request.clone().set_next_token(token).send().await;
            let page = match page.map_err(Error::of("ecs:ListTasks")) {
                Err(error) if error.kind == Kind::Gone => return Ok(ids),
                page => page?,
            };
            ids.extend(page.task_arns().iter().map(|arn| short_id(arn).to_owned()));
            token = next_page(page.next_token);
            if token.is_none() {
                return Ok(ids);
            }
        }
    }

    /// Leaves out those that ECS doesn't know.
    pub(crate) async fn describe_tasks(&self, ids: &[String]) -> Result<Described, Error> {
        const ACTION: &str = "ecs:DescribeTasks";
        let mut tasks = BTreeMap::new();
        for batch in ids.chunks(PAGE) {
            self.pace(Bucket::HostsAndTasks).await;
            let request = self.client.describe_tasks().cluster(&self.cluster);
            let reply = request.set_tasks(Some(batch.to_vec())).send().await;
            let reply = reply.map_err(Error::of(ACTION))?;
            check(ACTION, reply.failures(), &["MISSING"])?;
            tasks.extend(reply.tasks().iter().map(convert));
        }
        Ok(tasks)
    }

    /// Reads the tasks of the hosts named in `wanted`, unless they have been read. Where
    /// `with_stopping` says so, that includes the tasks that are stopping.
    pub(crate) async fn read_tasks(
        &self,
        hosts: &mut [Host],
        wanted: &[String],
        with_stopping: impl Fn(&Host) -> bool,
    ) -> Result<(), Error> {
        let wanted: BTreeSet<_> = wanted.iter().map(String::as_str).collect();
        let mut listed = Vec::new();
        for host in hosts.iter_mut().filter(|h| h.tasks.is_none() && wanted.contains(h.id())) {
            let mut ids = BTreeSet::new();
            for arn in host.arns() {
                ids.extend(self.list_tasks(arn, DesiredStatus::Running).await?);
                if with_stopping(host) {
                    ids.extend(self.list_tasks(arn, DesiredStatus::Stopped).await?);
                }
            }
            listed.push((host, ids));
        }
        let ids: Vec<_> = listed.iter().flat_map(|(_, ids)| ids).cloned().collect();
        let mut described = self.describe_tasks(&ids).await?;
        for (host, ids) in listed {
            let task = |id: &String| match described.remove(id) {
                Some(live) => live.map(|(task, _)| task),
                None => Some(unknown_task(id)),
            };
            host.tasks = Some(ids.iter().filter_map(task).collect());
        }
        Ok(())
    }

    /// Finds out which of these tasks have scale-in protection.
    pub(crate) async fn read_protection(
        &self,
        tasks: impl Iterator<Item = &mut Task>,
    ) -> Result<(), Error> {
        const ACTION: &str = "ecs:GetTaskProtection";
        let mut tasks: Vec<_> = tasks.filter(|t| t.service.is_some() && !t.stopping).collect();
        // The documentation allows 100, but public clients send 10.
        for batch in tasks.chunks_mut(SMALL_BATCH) {
            let ids = batch.iter().map(|task| task.id.clone()).collect();
            let request = self.client.get_task_protection().cluster(&self.cluster);
            let reply = request.set_tasks(Some(ids)).send().await.map_err(Error::of(ACTION))?;
            check(ACTION, reply.failures(), &["MISSING", "TASK_NOT_VALID"])?;
            let protected = reply.protected_tasks().iter().filter(|task| task.protection_enabled());
            let protected: Vec<_> = protected.filter_map(|t| t.task_arn()).map(short_id).collect();
            batch.iter_mut().for_each(|task| task.protected = protected.contains(&&*task.id));
        }
        Ok(())
    }

    /// False if the task had already stopped.
    pub(crate) async fn stop_task(&self, id: &str, reason: &str) -> Result<bool, Error> {
        let request = self.client.stop_task().cluster(&self.cluster).task(id).reason(reason);
        let reply = request.send().await.map_err(Error::of("ecs:StopTask"))?;
        Ok(!reply.task().is_some_and(has_stopped))
    }
}

fn has_stopped(task: &types::Task) -> bool {
    matches!(task.last_status(), Some("STOPPED" | "DELETED"))
}

fn convert(task: &types::Task) -> (String, Option<(Task, TaskDetails)>) {
    let id = short_id(task.task_arn().unwrap_or_default()).to_owned();
    if has_stopped(task) {
        return (id, None);
    }
    // Whoever runs a standalone task can choose its group, so the group alone proves nothing.
    let by_scheduler = task.started_by().is_none_or(|by| by.starts_with("ecs-svc"));
    let service = task.group().and_then(|group| group.strip_prefix("service:"));
    let live = Task {
        id: id.clone(),
        service: service.filter(|_| by_scheduler).map(str::to_owned),
        stopping: task.desired_status() == Some("STOPPED"),
        protected: false,
        awsvpc: task.attachments().iter().any(|a| a.r#type() == Some("ElasticNetworkInterface")),
        gpus: task.containers().iter().map(|container| container.gpu_ids().len() as u32).sum(),
    };
    let details = TaskDetails {
        definition_arn: task.task_definition_arn().unwrap_or_default().to_owned(),
        started_by: task.started_by().map(str::to_owned),
        stopping_at: task.stopping_at().map(timestamp),
    };
    (id, Some((live, details)))
}
