//! Standalone tasks: those that RunTask places, and those that a host starts on itself.

use std::borrow::Cow;

use super::{Definition, Owner, Phase, Rules};
use crate::record::Topic;
use crate::{BootTask, Job, Placement, World};

/// What stands for a host's ids in a `startedBy`. AWS's recipe for boot-time tasks uses the first.
const CONTAINER_INSTANCE: &str = "{container_instance}";
const INSTANCE: &str = "{instance}";

impl World {
    pub(crate) fn plan_job(&mut self, job: Job) {
        let definition = self.cluster.define(&job.family, job.task.clone());
        self.cluster.jobs.push((job, definition));
    }

    pub(crate) fn jobs_due(&self) -> Option<u64> {
        self.cluster.jobs.iter().map(|(job, _)| job.at).min()
    }

    pub(crate) fn run_jobs(&mut self) {
        let (now, mut jobs) = (self.now(), std::mem::take(&mut self.cluster.jobs));
        jobs.retain_mut(|(job, definition)| {
            if (job.at..=job.until).contains(&now) {
                (0..job.count).for_each(|_| self.run_task(job, *definition));
                job.at = job.every.map_or(u64::MAX, |every| now + every);
            }
            job.at < u64::MAX && now < job.until
        });
        self.cluster.jobs = jobs;
    }

    /// Only the caller of RunTask learns that a task was refused.
    fn run_task(&mut self, job: &Job, definition: usize) {
        let wish = (job.provider.as_deref(), job.placement);
        let host = self.host_for_job(definition, wish);
        let may_run = host.is_some() || job.provider.is_some();
        let seconds = job.seconds.clone().filter(|_| may_run).map(|range| self.rng.u64(range));
        if let Some(host) = host {
            let task = self.start_task(host, definition, Owner::Job { seconds });
            self.cluster.tasks[task].provider.clone_from(&job.provider);
            self.record.jobs_started += 1;
        } else if self.queue_task(definition, Owner::Job { seconds }, wish).is_none() {
            self.record.jobs_refused += 1;
            self.note(Topic::Service, &job.family, "is refused by RunTask");
        }
    }

    pub(super) fn host_for_job(
        &mut self,
        definition: usize,
        (provider, placement): (Option<&str>, Placement),
    ) -> Option<usize> {
        let salt = self.rng.u64(..);
        let in_family = |&task: &usize| {
            let task = &self.cluster.tasks[task];
            task.definition == definition && task.phase() <= Phase::Running
        };
        let spread = self.spread_of(self.cluster.standalone.iter().copied().filter(in_family));
        let rules = Rules { provider, ..self.standalone_rules(definition) };
        let hosts = self.cluster.present.iter().copied();
        self.choose_host(hosts, rules, (placement, &spread), salt).ok()
    }

    pub(crate) fn started_by(&self, index: usize) -> Option<Cow<'_, str>> {
        let task = &self.cluster.tasks[index];
        let text = match (task.owner, self.cluster.spec_of(index).started_by.as_deref()) {
            (Owner::Service { deployment, .. }, _) => {
                return Some((&self.cluster.deployment_names[deployment]).into());
            }
            (_, Some(text)) => text,
            (Owner::Job { .. }, None) => "nightly",
            (Owner::Host, None) => CONTAINER_INSTANCE,
        };
        let Some(host) = task.host.filter(|_| text.contains('{')) else {
            return (!text.is_empty()).then_some(text.into());
        };
        let text = text.replace(CONTAINER_INSTANCE, &format!("{host:032x}"));
        Some(text.replace(INSTANCE, &self.host_id(host)).into())
    }

    /// As user data does with StartTask, before the scheduler has seen the host.
    pub(crate) fn start_boot_tasks(&mut self, host: usize) -> Vec<usize> {
        let mut started = Vec::new();
        for BootTask { family, task } in self.machine(host).host_type.boot_tasks.clone() {
            let same = |known: &Definition| known.family == family && known.task == task;
            let known = self.cluster.definitions.iter().position(same);
            let definition = known.unwrap_or_else(|| self.cluster.define(&family, task));
            if self.refusal(self.standalone_rules(definition), host).is_none() {
                started.push(self.start_task(host, definition, Owner::Host));
            }
        }
        started
    }
}
