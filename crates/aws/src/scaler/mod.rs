//! The scaler's run: observe, publish the metric, then plan and apply. It holds no policy.

mod apply;
mod observe;
mod record;

use std::time::Duration;

use aws_sdk_cloudwatch::types::{Dimension, MetricDatum, StandardUnit};
use aws_types::SdkConfig;
use ballast_core::fleet::{self, Cluster, Count, GroupSnapshot, Memory, Plan, Scope, Snapshot};
use ballast_core::log::{Decision, Level, counted};
use ballast_core::model::Group;
use ballast_core::settings::{CapacitySettings, ScalingMode};
use serde_json::Value;
use tokio::time::Instant;

use crate::autoscaling::AutoScaling;
use crate::config::{Clock, client, with_limits};
use crate::ecs::{Definitions, Ecs};
use crate::error::within;
use crate::log::Log;
use crate::{Error, Report};
use observe::Observer;
use record::Record;

/// One lost page loses the whole run, and a mass drain competes for the same calls.
const ATTEMPTS: u32 = 10;
const USUAL_TIMEOUT: Duration = Duration::from_secs(120);
/// An operator can wait for every task definition to be read.
const SURVEY_TIME: Duration = Duration::from_secs(3600);

/// The event that starts a run. Any JSON does.
#[derive(Debug, Clone, serde::Deserialize)]
pub struct Trigger(pub Value);

impl Trigger {
    fn scope(&self) -> Scope {
        let failure = self.0["detail"]["eventName"] == "SERVICE_TASK_PLACEMENT_FAILURE";
        if failure { Scope::OutOnly } else { Scope::Whole }
    }
}

/// What a scheduled run would see, remember and plan.
#[derive(Debug)]
#[doc(hidden)]
pub struct Survey {
    pub snapshot: Snapshot,
    pub memory: Memory,
    /// `None` without a group.
    pub planned: Option<(GroupSnapshot, Plan)>,
}

/// The handler of `schedulable-containers`.
#[derive(Debug)]
pub struct Scaler {
    settings: CapacitySettings,
    clock: Clock,
    ecs: Ecs,
    autoscaling: AutoScaling,
    cloudwatch: aws_sdk_cloudwatch::Client,
    definitions: Definitions,
    record: Record,
}

impl Scaler {
    /// Makes no call.
    pub fn new(config: &SdkConfig, settings: CapacitySettings) -> Self {
        let config = with_limits(config, ATTEMPTS);
        Self {
            clock: Clock::of(&config),
            ecs: Ecs::new(&config, &settings.cluster),
            autoscaling: AutoScaling::new(&config),
            cloudwatch: client!(aws_sdk_cloudwatch, &config),
            definitions: Definitions::default(),
            record: Record::new(&config, &settings),
            settings,
        }
    }

    /// Runs once, before Lambda's deadline (in milliseconds since 1970). The reply is the count.
    pub async fn handle(&self, trigger: &Trigger, deadline_ms: u64) -> Report<Count> {
        // Lambda discards a process that it times out, and the task definitions read so far with it.
        let time = self.clock.until(deadline_ms, USUAL_TIMEOUT) * 98 / 100;
        let mut log = Log::default();
        // Boxed, as the SDK's nested futures are large and too deep for the compiler's limit.
        let run = Box::pin(self.run(trigger.scope(), time, &mut log));
        let result = within(Instant::now() + time, "the run", run).await;
        let result =
            result.inspect_err(|error| log.say(Decision::new(Level::Error, "fail", error)));
        log.into_report(result.map_err(|error| error.to_string()))
    }

    /// Observes and plans as a scheduled run would, and changes nothing.
    pub async fn survey(&self, group_name: &str) -> Result<(Cluster, Group, Plan), Error> {
        let survey = Box::pin(self.survey_with(Some(group_name))).await?;
        let (group, plan) = survey.planned.unwrap_or_default();
        Ok((survey.snapshot.cluster, group.group, plan))
    }

    /// The same, with all that the plan was made from. Without a group there is no plan.
    #[doc(hidden)]
    pub async fn survey_with(&self, group_name: Option<&str>) -> Result<Survey, Error> {
        let mut observer = Observer::new(self, SURVEY_TIME);
        observer.read_services(true).await?;
        observer.all_definitions_were_read()?;
        observer.read_hosts().await?;
        // An operator who may not read the record is shown the plan that a new one would give.
        let (memory, _) = self.record.load().await;
        observer.read_tasks_to_count(&memory).await?;
        let Some(name) = group_name else {
            return Ok(Survey { snapshot: observer.snapshot, memory, planned: None });
        };
        let group = observer.read_for_plan(name, Scope::Whole).await?;
        observer.failures.drain(..).next().map_or(Ok(()), Err)?;
        let mut settings = self.settings.clone();
        settings.group = Some(name.to_owned());
        let (plan, memory) = fleet::plan(
            &observer.snapshot,
            &group,
            &memory,
            &settings,
            Scope::Whole,
            self.clock.now(),
        );
        Ok(Survey { snapshot: observer.snapshot, memory, planned: Some((group, plan)) })
    }

    async fn run(&self, scope: Scope, time: Duration, log: &mut Log) -> Result<Count, Error> {
        let mut observer = Observer::new(self, time);
        let name = self.settings.group.as_deref();
        let Some(name) = name.filter(|_| self.settings.mode != ScalingMode::Alarms) else {
            if self.settings.shape_is_auto() {
                observer.read_services(false).await?;
            }
            observer.read_hosts().await?;
            let count = self.publish_count(&mut observer, &Memory::default(), log).await;
            return self.take_back(&observer.snapshot, log).await.and(count);
        };

        let services = observer.read_services(true).await;
        observer.read_hosts().await?;
        let (memory, record_was_read) = self.record.load().await;
        // Neither the metric nor the plan waits for the other to succeed.
        let count = self.publish_count(&mut observer, &memory, log).await;
        services?;
        let group = observer.read_for_plan(name, scope).await?;
        observer.failures.extend(record_was_read.clone().err());
        for failure in observer.failures.drain(..) {
            log.say(Decision::new(Level::Warn, "report", format!("{failure}; scale-in waits")));
            observer.snapshot.unread.push(failure.to_string());
        }

        let (plan, memory) = fleet::plan(
            &observer.snapshot,
            &group,
            &memory,
            &self.settings,
            scope,
            self.clock.now(),
        );
        let applied = self.apply(name, &group.group, &plan, log).await;
        if let Err(error) = self.record.save(memory, record_was_read.is_ok()).await {
            log.say(Decision::new(Level::Warn, "report", error));
        }
        let metrics = [
            ("TasksWithoutRoom", plan.tasks_without_room.into()),
            ("LaunchesFailing", plan.launches_fail().into()),
            ("SickHosts", plan.sick_hosts.into()),
        ];
        let published = self.publish(&metrics).await;
        observer.read_more_definitions().await;
        applied.and(published).and(count)
    }

    /// Outside `direct` mode, undoes what a run in that mode left unfinished.
    async fn take_back(&self, snapshot: &Snapshot, log: &mut Log) -> Result<(), Error> {
        let mut notes = snapshot.cluster.hosts.iter().map(|host| &host.registration.notes);
        match &self.settings.group {
            Some(name) if notes.any(|notes| notes.are_of_a_retirement()) => {
                let group = GroupSnapshot {
                    group: self.autoscaling.group(name).await?,
                    ..Default::default()
                };
                self.apply(
                    name,
                    &group.group,
                    &fleet::take_back(snapshot, &group, self.clock.now()),
                    log,
                )
                .await
            }
            None if notes.any(|notes| notes.retiring.is_some()) => {
                let reason = "hosts are still retiring: set AUTO_SCALING_GROUP to take them back";
                log.say(Decision::new(Level::Warn, "report", reason));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Publishes nothing unless all that the count depends on was read.
    async fn publish_count(
        &self,
        observer: &mut Observer<'_>,
        memory: &Memory,
        log: &mut Log,
    ) -> Result<Count, Error> {
        if self.settings.shape_is_auto() {
            observer.all_definitions_were_read()?;
        }
        observer.read_tasks_to_count(memory).await?;
        let count = fleet::count(&observer.snapshot, memory, &self.settings);
        self.publish(&[("SchedulableContainers", count.slots)]).await?;
        let (slots, shape) = (counted(count.slots, "free slot"), &count.shape);
        log.say(Decision::new(
            Level::Info,
            "publish",
            format!("{slots} of {shape} ({})", count.origin),
        ));
        Ok(count)
    }

    async fn publish(&self, metrics: &[(&str, u64)]) -> Result<(), Error> {
        let datum = |&(name, value): &(&str, u64)| {
            let cluster =
                Dimension::builder().name("ClusterName").value(self.settings.cluster.name());
            let datum = MetricDatum::builder().metric_name(name).dimensions(cluster.build());
            datum.unit(StandardUnit::Count).value(value as f64).build()
        };
        let request = self.cloudwatch.put_metric_data().namespace(&self.settings.namespace);
        let reply = request.set_metric_data(Some(metrics.iter().map(datum).collect())).send().await;
        reply.map(drop).map_err(Error::of("cloudwatch:PutMetricData"))
    }
}
