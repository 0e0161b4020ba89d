//! A scenario's limits, and the rules that span several tables.

use std::collections::BTreeSet;

use ballast_sim::MANAGED_INSTANCES;

use super::group::Group;
use super::service::Deployment;
use super::values::{Name, Within};
use super::{Fault, FaultKind, QUOTA, Scenario};
use crate::input::{InputError, quoted};

pub(crate) const MOST_SERVICES: u64 = 1000;
const MOST_DAEMONS: u64 = 100;
const MOST_TASKS: u64 = 100_000;
/// Of faults, of deployments, and of jobs that RunTask places.
const MOST_TABLES: u64 = 1000;
/// Each stays as long as its host does, and every run reads them all.
const MOST_REGISTRATIONS: u64 = 100;

/// The first problem that applies.
pub(super) fn first<const N: usize>(problems: [(bool, &str); N]) -> Option<String> {
    problems.into_iter().find_map(|(applies, problem)| applies.then(|| problem.to_owned()))
}

/// The first problem in tables that have no name, and so go by their place in the file.
fn in_tables<T>(key: &str, tables: &[T], problem: impl Fn(&T) -> Option<String>) -> Option<String> {
    let numbered = |(table, number)| Some(format!("[[{key}]] number {number} {}", problem(table)?));
    tables.iter().zip(1_usize..).find_map(numbered)
}

impl Scenario {
    pub(crate) fn check(&self) -> Result<(), InputError> {
        let problem = (self.excess())
            .or_else(|| (0..self.groups.len()).find_map(|index| self.group_problem(index)))
            .or_else(|| in_tables("hosts", &self.hosts, |hosts| hosts.problem(self)))
            .or_else(|| self.service_problem())
            .or_else(|| in_tables("job", &self.jobs, |job| job.problem(self)))
            .or_else(|| in_tables("fault", &self.faults, |fault| fault.problem(self)));
        problem.map_or(Ok(()), |problem| Err(InputError(problem)))
    }

    /// Only for a file as it was written: a load file may shorten the run.
    pub(super) fn check_times(&self) -> Result<(), InputError> {
        let (services, end) = (self.services.iter(), self.minutes());
        let starts = (services.clone().flat_map(|s| s.steps.iter().map(|step| step.at)))
            .chain(services.clone().flat_map(|service| service.deploy_at.iter().copied()))
            .chain(self.groups.iter().flat_map(Group::times))
            .chain(self.hosts.iter().filter_map(|hosts| hosts.at))
            .chain(self.jobs.iter().filter_map(|job| job.at))
            .chain(self.faults.iter().map(|fault| Within((fault.at.0 / 60) as u32)));
        let deployments = services.flat_map(|s| &s.deployments).flat_map(Deployment::times);
        match starts.map(|at| at.0).chain(deployments).find(|&at| at >= end) {
            Some(late) => {
                Err(InputError(format!("it ends at minute {end}, so minute {late} never comes")))
            }
            None => Ok(()),
        }
    }

    pub(super) fn unknown_group(&self, name: Option<&Name>) -> Option<String> {
        let name = name.filter(|_| self.group_index(name).is_none())?;
        Some(format!("names the group {}, but no group has that name", quoted(&name.0)))
    }

    /// The first limit that it passes.
    fn excess(&self) -> Option<String> {
        let services = self.services.iter();
        let jobs = self.jobs.iter().filter(|job| job.host.is_none());
        let job_totals = jobs.clone().map(|job| job.totals(self.minutes()));
        let outside = self.hosts.iter().filter(|hosts| hosts.outside.is_some());
        let hosts = self.groups.iter().map(|group| group.max.0).chain(outside.map(|h| h.count()));
        let schedule = self.groups.iter().flat_map(|group| &group.schedule);
        let scheduled = schedule.map(|action| action.minutes(self.minutes()).count() as u64);
        let times = |fault: &Fault| fault.times(self.minutes());
        let again = self.faults.iter().filter(|fault| fault.kind == FaultKind::RegisterAgain);
        let limits: [(&str, u64, u64); 12] = [
            ("services", services.len() as u64, MOST_SERVICES),
            ("daemons", services.clone().filter(|s| s.daemon).count() as u64, MOST_DAEMONS),
            ("tasks", services.clone().map(|s| u64::from(s.peak())).sum(), MOST_TASKS),
            ("hosts", hosts.map(u64::from).sum(), QUOTA.into()),
            ("deployments", services.map(|s| s.deployments.len() as u64).sum(), MOST_TABLES),
            ("scheduled changes", scheduled.sum(), MOST_TASKS),
            ("faults", self.faults.len() as u64, MOST_TABLES),
            ("repeats of faults", self.faults.iter().map(times).sum(), MOST_TASKS),
            ("repeats of register-again", again.map(times).sum(), MOST_REGISTRATIONS),
            ("jobs without a host", jobs.count() as u64, MOST_TABLES),
            ("tasks of jobs", job_totals.clone().map(|(all, _)| all).sum(), MOST_TASKS),
            ("tasks of jobs at once", job_totals.map(|(_, at_once)| at_once).sum(), QUOTA.into()),
        ];
        let (what, count, most) = limits.into_iter().find(|(_, count, most)| count > most)?;
        Some(format!("it can reach {count} {what}; the limit is {most}"))
    }

    fn group_problem(&self, index: usize) -> Option<String> {
        let Group { name, min: Within(min), max: Within(max), capacity_provider, .. } =
            &self.groups[index];
        let own = self.hosts.iter().filter(|hosts| hosts.group_index(self) == Some(index));
        let hosts: u64 = own.map(|hosts| u64::from(hosts.count())).sum();
        let earlier = &self.groups[..index];
        let shares_provider = capacity_provider.is_some()
            && earlier.iter().any(|other| other.capacity_provider == *capacity_provider);
        let problem = first([
            (min > max, &format!("the group's min, {min}, is above its max, {max}")),
            (
                hosts > u64::from(*max),
                &format!("it starts with {hosts} hosts; the group's max is {max}"),
            ),
            (index > 0 && name.is_none(), "each group after the first needs a name"),
            (
                earlier.iter().any(|other| other.name() == self.groups[index].name()),
                "an earlier group has its name",
            ),
            (shares_provider, "an earlier group has its capacity provider"),
            (
                capacity_provider.as_ref().is_some_and(|name| name.0 == MANAGED_INSTANCES),
                &format!("{MANAGED_INSTANCES} is the capacity provider of ECS Managed Instances"),
            ),
        ]);
        let versions = Vec::from_iter(self.templates(index).into_keys());
        let problem = problem.or_else(|| self.groups[index].change_problem(&versions))?;
        let several = self.groups.len() > 1;
        Some(if several { format!("[[group]] number {}: {problem}", index + 1) } else { problem })
    }

    fn service_problem(&self) -> Option<String> {
        let mut names = BTreeSet::new();
        self.services.iter().find_map(|service| {
            let repeated = || first([(!names.insert(&service.name), "is defined twice")]);
            let problem = service.problem(self).or_else(repeated)?;
            Some(format!("the service {} {problem}", quoted(&service.name)))
        })
    }
}
