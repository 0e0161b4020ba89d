//! The scaler's run: observe, publish the metric, then plan and apply. It holds no policy.

mod alarms;
mod apply;
mod facts;
mod hooks;
mod observe;
mod publish;
mod record;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use aws_types::SdkConfig;
use ballast_core::fleet::{self, Count, Fleet, JobLengths, Memory, Planned, Scope, Watch};
use ballast_core::log::{Decision, Level};
use ballast_core::model::Snapshot;
use ballast_core::settings::{CapacitySettings, ScalingMode};
use futures_util::future::join;
use serde_json::Value;
use tokio::time::Instant;

use crate::api::Aws;
use crate::ecs::{Definitions, Ecs};
use crate::error::within;
use crate::log::Log;
use crate::{Error, Report, Sdk};
use observe::Observer;
use publish::Values;
use record::Record;
#[cfg(feature = "operator")]
pub(crate) use record::read_item;

const USUAL_TIMEOUT: Duration = Duration::from_secs(120);
/// An operator can wait for every task definition to be read.
const SURVEY_TIME: Duration = Duration::from_secs(3600);

/// The event that starts a run. Any JSON does.
#[derive(Debug, Clone, serde::Deserialize)]
pub struct Trigger(pub Value);

impl Trigger {
    fn scope(&self) -> Scope {
        let failure = self.0["detail"]["eventName"] == "SERVICE_TASK_PLACEMENT_FAILURE";
        let queued = self.0["detail-type"] == "ECS Task State Change";
        if failure || queued { Scope::OutOnly } else { Scope::Whole }
    }
}

/// What a scheduled run would see, remember and plan.
#[derive(Debug)]
pub struct Survey {
    pub snapshot: Snapshot,
    /// With no group, it has no plan, and the memory as it was stored.
    pub planned: Planned,
}

/// The handler of `schedulable-containers`.
#[derive(Debug)]
pub struct Scaler<A = Sdk> {
    settings: CapacitySettings,
    aws: Rc<A>,
    ecs: Ecs<A>,
    definitions: Definitions,
    record: Record,
    denied_roles: hooks::DeniedRoles,
    facts: facts::KnownFacts,
    watch: RefCell<Watch>,
    jobs: RefCell<JobLengths>,
}

impl Scaler {
    /// Of each call. One lost page loses the whole run, and a mass drain competes for the same calls.
    pub const ATTEMPTS: u32 = 10;

    /// On AWS. Makes no call.
    pub fn new(config: &SdkConfig, settings: CapacitySettings) -> Self {
        let sdk = Sdk::new(config, &settings.cluster, Self::ATTEMPTS);
        // Lambda gives a process more CPU while it starts.
        let _ = (sdk.ecs(), sdk.autoscaling(), sdk.cloudwatch());
        let _ = settings.state_table.is_some().then(|| sdk.dynamodb());
        Self::on(sdk, settings)
    }
}

impl<A: Aws> Scaler<A> {
    pub fn on(aws: A, settings: CapacitySettings) -> Self {
        let (aws, record) = (Rc::new(aws), Record::new(&settings));
        let (definitions, watch, jobs) = Default::default();
        Self {
            settings,
            denied_roles: hooks::DeniedRoles::default(),
            facts: facts::KnownFacts::default(),
            ecs: Ecs::new(&aws),
            aws,
            definitions,
            record,
            watch,
            jobs,
        }
    }

    /// Runs once, before Lambda's deadline (in milliseconds since 1970). The reply is the count.
    pub async fn handle(&self, trigger: &Trigger, deadline_ms: u64) -> Report<Count> {
        // Lambda discards a process that it times out, and the task definitions read so far with it.
        let time = self.aws.time_until(deadline_ms, USUAL_TIMEOUT) * 98 / 100;
        let mut log = Log::default();
        let deadline = Instant::now() + time;
        let run = within(deadline, "the run", self.run(trigger.scope(), time, &mut log));
        let run = self.without_silence(run, deadline);
        let result = if trigger.scope() == Scope::Whole {
            let hooks = self.check_hooks(Instant::now() + time / 4);
            let (result, reports) = join(run, hooks).await;
            log.append(reports);
            result
        } else {
            run.await
        };
        let result =
            result.inspect_err(|error| log.say(Decision::new(Level::Error, "fail", error)));
        log.into_report(result.map_err(|error| error.to_string()))
    }

    /// Observes and plans as a scheduled run would, and changes nothing.
    pub async fn survey(&self) -> Result<Survey, Error> {
        let mut observer = Observer::new(self, SURVEY_TIME);
        observer.read_services(true).await?;
        observer.all_definitions_were_read()?;
        observer.read_hosts().await?;
        // An operator who may not read the record is shown the plan that a new one would give.
        let (memory, _) = self.record.load(&*self.aws).await;
        observer.count(&memory).await?;
        let planned = if self.settings.groups.is_empty() {
            Planned { memory, at: self.aws.now(), ..Planned::default() }
        } else {
            observer.read_for_plan(&memory, Scope::Explained).await?;
            let plan =
                |snapshot: &Snapshot| self.plan(&Fleet::new(snapshot), &memory, Scope::Explained);
            let mut planned = plan(&observer.snapshot);
            if !planned.lacks.is_empty() {
                observer.read_lacking(&planned.lacks).await;
                planned = plan(&observer.snapshot);
            }
            planned
        };
        observer.failures.drain(..).next().map_or(Ok(()), Err)?;
        Ok(Survey { snapshot: observer.snapshot, planned })
    }

    fn plan(&self, fleet: &Fleet<'_>, memory: &Memory, scope: Scope) -> Planned {
        fleet::plan(fleet, memory, &self.settings, scope, self.aws.now())
    }

    async fn run(&self, scope: Scope, time: Duration, log: &mut Log) -> Result<Count, Error> {
        let mut observer = Observer::new(self, time);
        if self.settings.mode == ScalingMode::Alarms {
            return self.run_for_policies(&mut observer, log).await;
        }
        let services = observer.read_services(true).await;
        observer.read_hosts().await?;
        let (memory, record_was_read) = self.record.load(&*self.aws).await;
        // Neither the metric nor the plan waits for the other to succeed.
        let pauses = self.read_pauses(&observer, log).await;
        let mut count = self.publish_count(&mut observer, &memory, &pauses, log).await;
        services?;
        observer.read_for_plan(&memory, scope).await?;
        observer.optional(record_was_read.clone());
        let advised = match self.settings.mode.acts() {
            true => None,
            false => Some(self.advise(&mut observer, &memory).await),
        };
        let mut fleet = Fleet::new(&observer.snapshot);
        let mut planned = self.plan(&fleet, &memory, scope);
        if !planned.lacks.is_empty() {
            drop(fleet);
            observer.read_lacking(&planned.lacks).await;
            fleet = Fleet::new(&observer.snapshot);
            planned = self.plan(&fleet, &memory, scope);
        }
        let mut values = Values::of_plans(&planned.plans, &self.settings);
        self.add_failed_reads(&mut values, &observer.failures, log);
        let waiting = planned.plans.first().map_or(&[][..], |plan| &plan.waiting);
        self.add_shortfall(&mut values, &fleet, waiting, log);
        advised.iter().for_each(|advised| self.add_advice(&mut values, &advised.groups, log));

        // A change that AWS throttles can take the rest of the run, and must not silence the metrics.
        let applied = self.apply(&observer.snapshot, &planned.plans, log);
        let (applied, mut published) = join(applied, self.publish_values(values, &fleet)).await;
        let saved = self.record.save(&*self.aws, planned.memory, record_was_read.is_ok()).await;
        if let Err(error) = &saved {
            let reason = format!("{error}; what the scaler has learned will end with its process");
            log.say(Decision::new(Level::Warn, "report", reason));
        }
        if applied.is_err() || saved.is_err() {
            published = published.and(self.publish_blocked().await);
        }
        if count.is_ok() {
            count = self.publish_counts(&fleet, &memory, log).await.and(count);
        }
        observer.read_more_definitions().await;
        applied.and(published).and(count)
    }
}
