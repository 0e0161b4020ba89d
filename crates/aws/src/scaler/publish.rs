//! The scaler's metrics.

use ballast_core::fleet::{self, Count, Finding, Fleet, Freeze, Memory, Plan};
use ballast_core::log::{Decision, Level, counted};
use ballast_core::model::Group;

use super::Scaler;
use super::observe::Observer;
use crate::Error;
use crate::api::{Aws, Datum};
use crate::log::Log;

impl<A: Aws> Scaler<A> {
    /// Publishes nothing unless all that the count depends on was read.
    pub(super) async fn publish_count(
        &self,
        observer: &mut Observer<'_, A>,
        memory: &Memory,
        log: &mut Log,
    ) -> Result<Count, Error> {
        if self.settings.shape_is_auto() {
            observer.all_definitions_were_read()?;
        }
        let count = observer.count(memory).await?;
        let may_scale_in = self.policies_may_scale_in(observer, log).await;
        self.publish(&data_of(&count, None, may_scale_in)).await?;
        log.say(Decision::new(Level::Info, "publish", in_words(&count)));
        Ok(count)
    }

    /// Whether scaling policies may remove hosts. A pause that can't be ruled out is obeyed.
    async fn policies_may_scale_in(&self, observer: &Observer<'_, A>, log: &mut Log) -> bool {
        if self.settings.mode.acts() {
            return false;
        }
        let (level, why) = match observer.any_group_is_paused().await {
            Ok(false) => return true,
            Ok(true) => (Level::Info, Freeze::Paused.to_string()),
            Err(error) => (Level::Warn, error.to_string()),
        };
        log.say(Decision::new(level, "report", format!("{why}; SlotsPerHost is not published")));
        false
    }

    /// With several groups, each has a count of its own too.
    pub(super) async fn publish_counts(
        &self,
        fleet: &Fleet<'_>,
        memory: &Memory,
        log: &mut Log,
    ) -> Result<(), Error> {
        if self.settings.groups.len() < 2 {
            return Ok(());
        }
        let (groups, counts) =
            (&fleet.snapshot.groups, &fleet::count_by_group(fleet, memory, &self.settings));
        let data = groups.iter().zip(counts).flat_map(|(group, count)| {
            data_of(count, Some(&group.name), !self.settings.mode.acts() && !group.paused)
        });
        self.publish(&Vec::from_iter(data)).await?;
        for (Group { name, .. }, count) in groups.iter().zip(counts) {
            log.say(Decision::new(Level::Info, "publish", format!("{name}: {}", in_words(count))));
        }
        Ok(())
    }

    pub(super) async fn publish_troubles(&self, plans: &[Plan]) -> Result<(), Error> {
        let mut metrics = vec![
            ("TasksWithoutRoom", plans.first().map_or(0, |plan| plan.tasks_without_room)),
            ("LaunchesFailing", plans.iter().any(Plan::launches_fail).into()),
            ("SickHosts", plans.iter().map(|plan| plan.sick_hosts).sum()),
        ];
        let blocked = plans.iter().filter(|plan| plan.findings.iter().any(Finding::blocks)).count();
        // A metric is billed only for the hours in which it is published.
        if blocked > 0 && self.settings.mode.acts() {
            metrics.push(("GroupsBlocked", blocked as u32));
        }
        let datum = |(name, value): (_, u32)| Datum { name, value: value.into(), group: None };
        self.publish(&Vec::from_iter(metrics.into_iter().map(datum))).await
    }

    pub(super) async fn publish(&self, data: &[Datum<'_>]) -> Result<(), Error> {
        self.aws.put_metric_data(&self.settings.namespace, self.settings.cluster.name(), data).await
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
