//! Tasks that have a host and never run: they fail to start, or stay PENDING.

use super::{Deployment, Owner, Phase};
use crate::World;

/// AWS documents only that the delay grows. This is the first, and each is twice the last.
const FIRST_DELAY_SECONDS: u64 = 15;
/// After so many delays in a row, an event says that the service is throttled.
const DELAYS_BEFORE_EVENT: u32 = 3;

/// What comes of a task's start, from the best to the worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Start {
    #[default]
    Succeed,
    /// It goes from PENDING to STOPPED, as when its image can't be pulled.
    Fail,
    /// It stays PENDING.
    Hang,
}

/// It strikes the tasks that match all that it names, for as long as it is in force.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StartFault {
    pub start: Start,
    pub service: Option<String>,
    pub group: Option<String>,
    /// By instance id.
    pub hosts: Option<Vec<String>>,
}

/// The failures of one deployment's tasks since the last that reached RUNNING.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct FailedStarts {
    pub(crate) tasks: u32,
    delays: u32,
    retry_at: u64,
}

impl Deployment {
    pub(super) fn is_throttled(&self, now: u64) -> bool {
        now < self.failed_starts.retry_at
    }
}

impl World {
    /// What would come of starting a task of this service, or a standalone one, on an instance.
    pub(crate) fn start_on(&self, instance: usize, service: Option<&str>) -> Start {
        let (found, group) = (&self.instances[instance], self.group_of(instance));
        let faults = self.start_faults.iter().filter(|fault| {
            fault.service.as_deref().is_none_or(|name| Some(name) == service)
                && fault.group.as_ref().is_none_or(|name| group.is_some_and(|g| g.name == *name))
                && fault.hosts.as_ref().is_none_or(|hosts| hosts.contains(&found.id))
        });
        let own = if found.impaired { Start::Hang } else { found.machine.host_type.task_starts };
        faults.map(|fault| fault.start).fold(own, Start::max)
    }

    pub(crate) fn start_of(&self, task: usize) -> Start {
        let host = &self.cluster.registrations[self.cluster.tasks[task].registration()];
        let service = self.cluster.service_of(task).map(|service| service.spec.name.as_str());
        self.start_on(host.instance, service).max(self.cluster.spec_of(task).start)
    }

    /// Ends a task's time in PENDING.
    pub(super) fn finish_start(&mut self, task: usize, phase: Phase) {
        let (now, failed) = (self.now(), phase != Phase::Running);
        self.cluster.tasks[task].failed_to_start = failed;
        self.record.starts_failed += u32::from(failed);
        self.set_phase(task, phase);

        let Owner::Service { service, deployment } = self.cluster.tasks[task].owner else { return };
        let mut deployments = self.cluster.services[service].deployments.iter_mut();
        let Some(deployment) = deployments.find(|found| found.id == deployment) else { return };
        let failures = &mut deployment.failed_starts;
        if !failed {
            *failures = FailedStarts::default();
            return;
        }
        failures.tasks += 1;
        if now >= failures.retry_at {
            let delay = FIRST_DELAY_SECONDS << failures.delays.min(10);
            failures.retry_at = now + delay.min(super::back_off::LONGEST_PAUSE_SECONDS);
            failures.delays += 1;
            if failures.delays == DELAYS_BEFORE_EVENT {
                self.tell(service, "is unable to consistently start tasks successfully.");
                self.note_service(service, "is unable to start its tasks");
            }
        }
        self.trip_circuit_breaker(service);
    }
}
