//! Standalone tasks: those that RunTask places, and those that a host starts on itself.

use super::{Definition, Owner, Phase};
use crate::record::Topic;
use crate::{Job, Requirements, World};

/// The family of the tasks that hosts start at boot.
const BOOT_FAMILY: &str = "host-agent";

impl World {
    pub(crate) fn plan_job(&mut self, job: Job) {
        let definition = self.cluster.define(&job.family, job.task.clone(), job.requires.clone());
        self.cluster.jobs.push((job, definition));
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

    /// Nothing queues: only the caller of RunTask learns that a task was refused.
    fn run_task(&mut self, job: &Job, definition: usize) {
        let salt = self.rng.u64(..);
        let in_family = |&task: &usize| {
            let task = &self.cluster.tasks[task];
            task.definition == definition && task.phase() <= Phase::Running
        };
        let spread = self.spread_of(self.cluster.standalone.iter().copied().filter(in_family));
        let (hosts, rules) =
            (self.cluster.present.iter().copied(), self.standalone_rules(definition));
        if let Ok(host) = self.choose_host(hosts, rules, (job.placement, &spread), salt) {
            let seconds = job.seconds.clone().map(|range| self.rng.u64(range));
            self.start_task(host, definition, Owner::Job { seconds });
            self.ledger.jobs_started += 1;
        } else {
            self.ledger.jobs_refused += 1;
            self.note(Topic::Service, &job.family, "is refused by RunTask");
        }
    }

    /// As user data does with StartTask, before the scheduler has seen the host.
    pub(crate) fn start_boot_tasks(&mut self, host: usize) -> Vec<usize> {
        let mut started = Vec::new();
        for task in self.machine(host).host_type.boot_tasks.clone() {
            let same = |known: &Definition| known.family == BOOT_FAMILY && known.task == task;
            let known = self.cluster.definitions.iter().position(same);
            let definition = known
                .unwrap_or_else(|| self.cluster.define(BOOT_FAMILY, task, Requirements::default()));
            if self.refusal(self.standalone_rules(definition), host).is_none() {
                started.push(self.start_task(host, definition, Owner::Host));
            }
        }
        started
    }
}
