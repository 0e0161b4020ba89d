//! ECS's calls on tasks.

use std::borrow::Cow;

use jiff::Timestamp;

use super::{Batch, Fault, Page, Paging, index_of, last_part};
use crate::ecs::{Owner, Phase};
use crate::{GpuUse, World};

const NO_IMAGE: &str = "CannotPullContainerError: the image could not be pulled.";

/// Which tasks ListTasks lists.
#[derive(Debug, Clone, Copy, Default)]
pub struct TaskFilter<'a> {
    pub container_instance: Option<&'a str>,
    /// With none, RUNNING.
    pub desired_status: Option<&'a str>,
    pub service: Option<&'a str>,
    pub family: Option<&'a str>,
    pub started_by: Option<&'a str>,
    pub launch_type: Option<&'a str>,
}

#[derive(Debug)]
pub struct TaskDescription<'a> {
    pub arn: &'a str,
    pub container_instance_arn: Option<&'a str>,
    pub definition_arn: &'a str,
    pub group: &'a str,
    pub started_by: Option<Cow<'a, str>>,
    pub launch_type: &'static str,
    pub capacity_provider: Option<&'a str>,
    /// By its index.
    pub zone: Option<usize>,
    pub cpu: u32,
    pub memory_mib: u32,
    pub last_status: &'static str,
    pub desired_status: &'static str,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub stopping_at: Option<Timestamp>,
    pub stop_code: Option<&'static str>,
    pub stopped_reason: Option<String>,
    /// Only a host can give it a network interface or a GPU.
    pub has_interface: bool,
    pub gpus: u32,
}

#[derive(Debug)]
pub struct TaskProtection<'a> {
    pub arn: &'a str,
    pub enabled: bool,
}

impl World {
    /// The task that an id names, and its phase, as of `at`.
    fn task_at(&self, id: &str, at: u64) -> Option<(usize, Phase)> {
        let index = index_of(id, self.cluster.tasks.len())?;
        let phase = self.cluster.tasks[index].phase_at(at)?;
        let hidden = self.faults.hide_stopping && phase > Phase::Running;
        Some((index, if hidden { Phase::Stopped } else { phase }))
    }

    /// Returns ARNs.
    pub fn list_tasks(
        &mut self,
        filter: TaskFilter<'_>,
        paging: Paging<'_>,
    ) -> Result<Page<&str>, Fault> {
        let (at, desired) = (self.read_ms(), filter.desired_status.unwrap_or("RUNNING"));
        let mut tasks: Vec<usize> = match filter.container_instance {
            Some(id) => {
                let registration = &self.cluster.registrations[self.host_to_list(id)?];
                registration.live.iter().chain(&registration.stopped).copied().collect()
            }
            // In a long run, most of the tasks that there have been are long gone.
            None if desired == "RUNNING" && at == self.now_ms => {
                let hosts = self.cluster.present.iter().map(|&r| &self.cluster.registrations[r]);
                let live = hosts.flat_map(|registration| &registration.live);
                live.chain(self.cluster.provisioning.keys())
                    .chain(&self.cluster.on_fargate)
                    .copied()
                    .collect()
            }
            None => (0..self.cluster.tasks.len()).collect(),
        };
        let service = filter.service.map(last_part);
        if service.is_some_and(|name| !self.cluster.service_names.contains_key(name)) {
            return Err(Fault::new("ServiceNotFoundException", "Service not found."));
        }
        tasks.retain(|&task| {
            let is_of = |name| self.cluster.service_of(task).is_some_and(|s| s.spec.name == name);
            self.cluster.tasks[task].phase_at(at).is_some_and(|p| p.desired() == desired)
                && service.is_none_or(is_of)
                && filter.family.is_none_or(|family| self.cluster.family_of(task) == family)
                && filter.launch_type.is_none_or(|wanted| self.launch_type(task) == wanted)
                && filter.started_by.is_none_or(|by| self.started_by(task).as_deref() == Some(by))
        });
        tasks.sort_unstable();
        Ok(self.page(paging, 100, tasks)?.map(|index| &*self.cluster.tasks[index].arn))
    }

    fn host_to_list(&self, id: &str) -> Result<usize, Fault> {
        let unknowns = &self.unknowns;
        let known =
            |index: &usize| self.cluster.present.contains(index) || !unknowns.lost_host_is_error;
        self.registration(id).filter(known).ok_or_else(|| {
            let message = format!("Referenced container instance {id:?} not found.");
            match unknowns.lost_host_is_client_error {
                true => Fault::new("ClientException", message),
                false => Fault::invalid(message),
            }
        })
    }

    pub fn describe_tasks(&mut self, ids: &[String]) -> Result<Batch<TaskDescription<'_>>, Fault> {
        let at = self.read_ms();
        Batch::of(("tasks", 100), ids, |id| {
            let (index, phase) = self.task_at(id, at).ok_or("MISSING")?;
            Ok(self.describe_task(index, phase))
        })
    }

    fn launch_type(&self, index: usize) -> &'static str {
        match self.cluster.tasks[index].host.map(|host| self.machine(host)) {
            Some(machine) if machine.external => "EXTERNAL",
            Some(machine) if machine.is_managed_instance() => "MANAGED_INSTANCES",
            None if self.cluster.service_of(index).is_some_and(|s| s.spec.fargate) => "FARGATE",
            _ => "EC2",
        }
    }

    pub(crate) fn describe_task(&self, index: usize, phase: Phase) -> TaskDescription<'_> {
        let (task, spec) = (&self.cluster.tasks[index], self.cluster.spec_of(index));
        let host = task.host.filter(|_| phase > Phase::Provisioning);
        let machine = host.map(|host| self.machine(host));
        let by_strategy =
            self.cluster.service_of(index).is_some_and(|s| !s.spec.providers.is_empty());
        let provider = machine.and_then(|host| host.provider.as_deref()).filter(|_| by_strategy);
        let failed = task.failed_to_start && phase == Phase::Stopped;
        let lost_host = host.filter(|_| task.lost_its_host && phase == Phase::Stopped);
        let reason =
            lost_host.map(|h| format!("Host EC2 (instance {}) terminated.", self.host_id(h)));
        let reason = reason.or_else(|| host.filter(|_| failed).map(|_| NO_IMAGE.to_owned()));
        let time = |at: u64| self.whole_second_at(at);
        // A service's task that is part of a scene took as long to start as its others do.
        let is_of_the_scene =
            task.started_at == Some(task.created_at) && self.cluster.service_of(index).is_some();
        let skipped = if is_of_the_scene { spec.start_seconds } else { 0 };
        TaskDescription {
            arn: &task.arn,
            container_instance_arn: host.map(|host| &*self.cluster.registrations[host].arn),
            definition_arn: &self.cluster.definitions[task.definition].arn,
            group: self.cluster.task_group(index),
            started_by: self.started_by(index),
            launch_type: self.launch_type(index),
            capacity_provider: task.provider.as_deref().or(provider),
            zone: machine.filter(|host| !host.external).map(|host| host.zone),
            cpu: spec.cpu,
            memory_mib: spec.memory_mib,
            last_status: phase.name(),
            desired_status: phase.desired(),
            created_at: time(task.created_at) - jiff::SignedDuration::from_secs(skipped.into()),
            started_at: task.started_at.filter(|_| phase > Phase::Pending).map(time),
            stopping_at: task.stopping_at.filter(|_| phase > Phase::Running).map(time),
            stop_code: failed.then_some("TaskFailedToStart"),
            stopped_reason: reason.or_else(|| task.stop_reason.clone()),
            has_interface: host.is_some() && spec.awsvpc,
            gpus: machine.map_or(0, |host| match spec.gpu_use {
                GpuUse::Whole => spec.gpus,
                GpuUse::All => host.host_type.gpus,
                GpuUse::Shared { .. } => 1,
            }),
        }
    }

    pub fn get_task_protection(&self, ids: &[String]) -> Result<Batch<TaskProtection<'_>>, Fault> {
        let most = if self.unknowns.protection_takes_ten { 10 } else { 100 };
        Batch::of(("tasks", most), ids, |id| {
            let task = &self.cluster.tasks[self.task_at(id, self.now_ms).ok_or("MISSING")?.0];
            match task.owner {
                Owner::Service { .. } => {
                    Ok(TaskProtection { arn: &task.arn, enabled: task.protected })
                }
                _ => Err("TASK_NOT_VALID"),
            }
        })
    }

    pub fn stop_task_call(&mut self, id: &str, reason: &str) -> Result<TaskDescription<'_>, Fault> {
        let task = self.task_at(id, self.now_ms);
        let (index, _) =
            task.ok_or_else(|| Fault::invalid("The referenced task was not found."))?;
        let was_running = self.stop_task(index);
        if was_running {
            self.cluster.tasks[index].stop_reason = Some(reason.to_owned());
        }
        if was_running
            && !self.cluster.is_daemon(index)
            && !self.cluster.is_hosts_own(index)
            && let Some(host) = self.cluster.tasks[index].host
        {
            self.record.stop_calls.push((self.now(), self.host_id(host)));
            self.record.tasks_stopped_early += 1;
        }
        Ok(self.describe_task(index, self.cluster.tasks[index].phase()))
    }
}
