//! `[[job]]`: standalone tasks.

use ballast_sim::{Placement, TaskSpec};
use serde::Deserialize;

use super::check::first;
use super::task::{Requires, StartedBy, TaskGpus, Uses};
use super::values::{HostNumber, MemberOf, Minute, Name, Seconds, Size, Within};
use super::{MOST_MINUTES, QUOTA, Scenario};
use crate::input::seconds;

/// With a `host`, one task that runs there from the start. Without, tasks that RunTask places.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Job {
    pub(crate) host: Option<HostNumber>,
    cpu: Size,
    memory: Size,
    pub(crate) minutes: Option<Minute>,
    #[serde(default)]
    gpus: TaskGpus,
    #[serde(default)]
    awsvpc: bool,
    #[serde(default)]
    uses: Uses,
    stop_seconds: Option<Seconds>,
    started_by: Option<StartedBy>,
    name: Option<Name>,
    count: Option<Within<1, QUOTA>>,
    max_minutes: Option<Minute>,
    pub(super) at: Option<Minute>,
    every: Option<Within<1, MOST_MINUTES>>,
    until: Option<Minute>,
    placement: Option<Placement>,
    member_of: Option<MemberOf>,
    capacity_provider: Option<Name>,
    #[serde(default)]
    requires: Requires,
}

impl Job {
    pub(crate) fn task(&self) -> TaskSpec {
        let usual = self.gpus.give_to(TaskSpec::sized(self.cpu.0, self.memory.0));
        TaskSpec {
            awsvpc: self.awsvpc,
            uses: self.uses.usage(),
            started_by: self.started_by.clone().map(|text| text.0),
            stop_seconds: self.stop_seconds.map_or(usual.stop_seconds, |seconds| seconds.0),
            ..usual
        }
    }

    pub(crate) fn for_run_task(&self) -> ballast_sim::Job {
        let mut requires = self.requires.requirements();
        requires.member_of.extend(self.member_of.clone().map(|constraint| constraint.0));
        let task = TaskSpec { requires, ..self.task() };
        let family = self.name.as_ref().map_or("job", |name| &name.0);
        let lengths = self.minutes.zip(self.longest());
        ballast_sim::Job {
            provider: self.capacity_provider.clone().map(|name| name.0),
            placement: self.placement.unwrap_or_default(),
            count: self.count(),
            seconds: lengths.map(|(least, most)| seconds(least.0)..=seconds(most.max(least.0))),
            every: self.every.map(|every| seconds(every.0)),
            until: self.until.map_or(u64::MAX, |until| seconds(until.0).saturating_sub(1)),
            ..ballast_sim::Job::new(family, task, seconds(self.first_minute()))
        }
    }

    /// How many tasks it starts in a scenario of this length, and the most that run at once.
    pub(super) fn totals(&self, minutes: u32) -> (u64, u64) {
        let end = self.until.map_or(minutes, |until| until.0.min(minutes));
        let span = end.saturating_sub(self.first_minute());
        let tasks_in = |span: u32| {
            let starts = self.every.map_or(1, |every| span.div_ceil(every.0).max(1));
            u64::from(starts) * u64::from(self.count())
        };
        (tasks_in(span), tasks_in(span.min(self.longest().unwrap_or(span))))
    }

    pub(super) fn problem(&self, scenario: &Scenario) -> Option<String> {
        let Self { host, minutes, .. } = *self;
        let for_run_task = [
            ("name", self.name.is_some()),
            ("count", self.count.is_some()),
            ("max_minutes", self.max_minutes.is_some()),
            ("at", self.at.is_some()),
            ("every", self.every.is_some()),
            ("placement", self.placement.is_some()),
            ("member_of", self.member_of.is_some()),
            ("capacity_provider", self.capacity_provider.is_some()),
            ("requires", self.requires != Requires::default()),
        ];
        if let Some(key) = first(for_run_task.map(|(key, given)| (given && host.is_some(), key))) {
            return Some(format!("has a host, so it can have no {key}"));
        }
        let bad_range =
            self.max_minutes.is_some_and(|most| minutes.is_none_or(|least| least.0 > most.0));
        let ends_first = self.until.is_some_and(|until| until.0 <= self.first_minute());
        let lacks_provider =
            self.capacity_provider.as_ref().is_some_and(|name| !scenario.has_provider(name));
        first([
            (bad_range, "has max_minutes, so it needs minutes that are no more than that"),
            (self.until.is_some() && self.every.is_none(), "has until, so it needs every"),
            (ends_first, "needs an until that is later than its at"),
            (lacks_provider, "names a capacity provider that no group has"),
        ])
    }

    fn count(&self) -> u32 {
        self.count.map_or(1, |count| count.0)
    }

    fn first_minute(&self) -> u32 {
        self.at.unwrap_or_default().0
    }

    fn longest(&self) -> Option<u32> {
        self.max_minutes.or(self.minutes).map(|minutes| minutes.0)
    }
}
