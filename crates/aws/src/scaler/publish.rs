//! The scaler's metrics.

use std::pin::pin;
use std::time::Duration;

use ballast_core::fleet::{self, Advice, Count, Fleet, Memory, Plan, Waiting};
use ballast_core::log::{Decision, Level, counted};
use ballast_core::model::{Group, Snapshot};
use ballast_core::settings::CapacitySettings;
use futures_util::future::join;
use tokio::time::{Instant, timeout};

use super::Scaler;
use super::observe::{NoCount, Observer};
use crate::Error;
use crate::api::{Aws, Datum};
use crate::error::within;
use crate::log::Log;

/// A run that takes longer may not publish within its minute.
const SLOW_RUN: Duration = Duration::from_secs(30);

/// Enough for every attempt at a call that is throttled. The next run may be waiting for this one.
const PUBLISHING_TIME: Duration = Duration::from_secs(15);

/// The names of the groups whose scale-in is paused.
pub(super) type Pauses = Result<Vec<String>, Error>;

/// What a run publishes after the count, in one call.
#[derive(Default)]
pub(super) struct Values<'a> {
    data: Vec<Datum<'a>>,
    groups_blocked: usize,
}

impl<'a> Values<'a> {
    pub(super) fn of_plans(plans: &[Plan], settings: &CapacitySettings) -> Self {
        let mut values = Self::default();
        values.add("LaunchesFailing", plans.iter().any(Plan::launches_fail).into(), None);
        values.add("SickHosts", plans.iter().map(|plan| plan.sick_hosts).sum(), None);
        if settings.mode.acts() {
            let blocked = plans.iter().filter(|plan| plan.is_blocked());
            values.groups_blocked = blocked.count();
            values.add("HostsStuck", plans.iter().map(Plan::hosts_stuck).sum(), None);
            values.add("TasksMoved", plans.iter().map(Plan::tasks_moved).sum(), None);
        }
        values
    }

    fn add(&mut self, name: &'static str, value: u32, group: Option<&'a str>) {
        self.data.push(Datum { name, value: value.into(), group });
    }
}

impl<A: Aws> Scaler<A> {
    /// Publishes nothing unless all that the count depends on was read.
    pub(super) async fn publish_count(
        &self,
        count: Result<Count, NoCount>,
        pauses: &Pauses,
        log: &mut Log,
    ) -> Result<Option<Count>, Error> {
        let count = match count {
            Ok(count) => count,
            Err(NoCount::Failed(error)) => return Err(error),
            Err(why) => {
                let reason = format!("{why}; SchedulableContainers is not published");
                log.say(Decision::new(Level::Warn, "report", reason));
                return Ok(None);
            }
        };
        // A pause that can't be ruled out is obeyed.
        let may_scale_in = !self.settings.mode.acts() && pauses.as_ref().is_ok_and(Vec::is_empty);
        self.publish(&data_of(&count, None, may_scale_in)).await?;
        log.say(Decision::new(Level::Info, "publish", in_words(&count)));
        Ok(Some(count))
    }

    /// Only scaling policies need to know this before the groups are read in full.
    pub(super) async fn read_pauses(&self, observer: &Observer<'_, A>, log: &mut Log) -> Pauses {
        if self.settings.mode.acts() {
            return Ok(Vec::new());
        }
        let pauses = observer.paused_groups().await;
        let (level, why) = match &pauses {
            Ok(paused) if paused.is_empty() => return pauses,
            Ok(_) => (Level::Info, "scale-in is paused".to_owned()),
            Err(error) => (Level::Warn, error.to_string()),
        };
        log.say(Decision::new(level, "report", format!("{why}; SlotsPerHost is not published")));
        pauses
    }

    /// With several groups, each has a count of its own too.
    pub(super) async fn publish_counts(
        &self,
        snapshot: &Snapshot,
        memory: &Memory,
        log: &mut Log,
    ) -> Result<(), Error> {
        if self.settings.groups.len() < 2 {
            return Ok(());
        }
        let (groups, counts) = (
            &snapshot.groups,
            &fleet::count_by_group(&Fleet::new(snapshot), memory, &self.settings),
        );
        let data = groups.iter().zip(counts).flat_map(|(group, count)| {
            data_of(count, Some(&group.name), !self.settings.mode.acts() && !group.paused)
        });
        self.publish(&Vec::from_iter(data)).await?;
        for (Group { name, .. }, count) in groups.iter().zip(counts) {
            log.say(Decision::new(Level::Info, "publish", format!("{name}: {}", in_words(count))));
        }
        Ok(())
    }

    /// `reported` are the tasks that the placement says wait.
    pub(super) fn add_shortfall(
        &self,
        values: &mut Values<'_>,
        fleet: &Fleet<'_>,
        reported: &[Waiting],
        log: &mut Log,
    ) {
        let found = self.watch.borrow_mut().look(fleet, reported, &self.settings, self.aws.now());
        values.add("TasksWithoutRoom", found.tasks, None);
        found.lines.into_iter().for_each(|line| log.say(line));
    }

    /// A group that was not read gets 0 too: only a value clears an alarm at once.
    pub(super) fn add_advice<'a>(&'a self, values: &mut Values<'a>, all: &[Advice], log: &mut Log) {
        let groups = Vec::from_iter(self.settings.groups.iter().map(|name| {
            let advice = all.iter().find(|advice| advice.group == *name);
            (name, advice.map_or(0, |it| it.spare_hosts), advice.map_or(0, |it| it.hosts_needed))
        }));
        let Some(least_spare) = groups.iter().map(|&(_, spare, _)| spare).min() else { return };
        values.add("SpareHosts", least_spare, None);
        values.add("HostsNeeded", groups.iter().map(|&(.., needed)| needed).sum(), None);
        // It is billed only while it is published.
        if let stuck @ 1.. = all.iter().map(Advice::hosts_stuck).sum() {
            values.add("HostsStuck", stuck, None);
        }
        for &(name, spare, needed) in groups.iter().filter(|_| groups.len() > 1) {
            values.add("SpareHosts", spare, Some(name));
            values.add("HostsNeeded", needed, Some(name));
        }
        all.iter().for_each(|advice| log.say(advice.decision()));
    }

    /// Each of them stops scale-in, in every group.
    pub(super) fn add_failed_reads(&self, values: &mut Values<'_>, all: &[Error], log: &mut Log) {
        let effect = match self.settings.groups.is_empty() {
            true => "tasks without room may go unreported",
            false => "scale-in waits",
        };
        for failure in all {
            values.groups_blocked = self.settings.groups.len();
            log.say(Decision::new(Level::Warn, "report", format!("{failure}; {effect}")));
        }
    }

    pub(super) async fn publish_values(
        &self,
        mut values: Values<'_>,
        fleet: &Fleet<'_>,
    ) -> Result<(), Error> {
        // A metric is billed only for the hours in which it is published.
        if values.groups_blocked > 0 {
            values.add("GroupsBlocked", values.groups_blocked as u32, None);
        }
        values.add("Hosts", fleet::host_count(fleet), None);
        self.publish(&values.data).await
    }

    /// A minute without `TasksWithoutRoom` sets its alarm back, and throttling often comes with a
    /// shortage. So a run that is slow, or fails, repeats the last value that was above 0.
    pub(super) async fn without_silence<T>(
        &self,
        run: impl Future<Output = Result<T, Error>>,
        deadline: Instant,
    ) -> Result<T, Error> {
        let repeat = async || {
            let Some(tasks) = self.watch.borrow().standing(self.aws.now()) else { return };
            let data = [Datum { name: "TasksWithoutRoom", value: tasks.into(), group: None }];
            // The run's own calls report a failure to publish.
            drop(within(deadline, "publishing", self.publish(&data)).await);
        };
        let mut run = pin!(run);
        let result = match timeout(SLOW_RUN, &mut run).await {
            Ok(result) => result,
            Err(_) => join(run, repeat()).await.0,
        };
        if result.is_err() {
            repeat().await;
        }
        result
    }

    /// For a failure that comes after the run's other values have gone out.
    pub(super) async fn publish_blocked(&self) -> Result<(), Error> {
        let value = self.settings.groups.len() as u64;
        self.publish(&[Datum { name: "GroupsBlocked", value, group: None }]).await
    }

    pub(super) async fn publish(&self, data: &[Datum<'_>]) -> Result<(), Error> {
        let put =
            self.aws.put_metric_data(&self.settings.namespace, self.settings.cluster.name(), data);
        within(Instant::now() + PUBLISHING_TIME, "cloudwatch:PutMetricData", put).await
    }
}

/// `SlotsPerHost` is only for the alarms on spare hosts. Without it, they remove no host.
fn data_of<'a>(count: &Count, group: Option<&'a str>, may_scale_in: bool) -> Vec<Datum<'a>> {
    let per_host = count.slots_per_host.filter(|_| may_scale_in);
    let per_host = per_host.map(|value| Datum { name: "SlotsPerHost", value, group });
    let free = Datum { name: "SchedulableContainers", value: count.slots, group };
    [free].into_iter().chain(per_host).collect()
}

fn in_words(count: &Count) -> String {
    format!("{} of {} ({})", counted(count.slots, "free slot"), count.shape, count.origin)
}
