//! The scaler's run: observe, then publish the metric while it plans and applies. It holds no policy.

mod alarms;
mod apply;
mod facts;
mod hooks;
mod observe;
mod publish;
mod record;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use aws_types::SdkConfig;
use ballast_core::fleet::{
    self, Count, Fleet, FormerGroups, JobLengths, Memory, Planned, Scope, Watch,
};
use ballast_core::log::{Decision, Level};
use ballast_core::model::Snapshot;
use ballast_core::settings::{CapacitySettings, ScalingMode};
use futures_util::future::join;
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;

use crate::api::Aws;
use crate::ecs::{Definitions, Ecs};
use crate::error::within;
use crate::log::Log;
use crate::{Error, Report, Sdk};
use observe::{NoCount, Observer};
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
    job_definitions: Definitions,
    record: Record,
    denied_roles: hooks::DeniedRoles,
    facts: facts::KnownFacts,
    watch: RefCell<Watch>,
    jobs: RefCell<JobLengths>,
    /// Until then the cluster is taken to have too many tasks to list.
    next_listing: Cell<Timestamp>,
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
        let (definitions, job_definitions, watch, jobs, next_listing) = Default::default();
        Self {
            settings,
            denied_roles: hooks::DeniedRoles::default(),
            facts: facts::KnownFacts::default(),
            ecs: Ecs::new(&aws),
            aws,
            definitions,
            job_definitions,
            record,
            watch,
            jobs,
            next_listing,
        }
    }

    /// Runs once, before Lambda's deadline (in milliseconds since 1970). The reply is the count, if
    /// there is a true one.
    pub async fn handle(&self, trigger: &Trigger, deadline_ms: u64) -> Report<Option<Count>> {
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
        // The command counts for itself, on the tasks that this reads.
        if let Err(NoCount::Failed(error)) = observer.count(&memory).await {
            return Err(error);
        }
        let planned = if self.settings.groups.is_empty() {
            Planned { memory, at: self.aws.now(), ..Planned::default() }
        } else {
            observer.read_for_plan(&memory, Scope::Explained).await?;
            self.plan(&mut observer, &memory, Scope::Explained).await
        };
        observer.failures.drain(..).next().map_or(Ok(()), Err)?;
        Ok(Survey { snapshot: observer.snapshot, planned })
    }

    async fn plan(&self, observer: &mut Observer<'_, A>, memory: &Memory, scope: Scope) -> Planned {
        let plan =
            |fleet: &Fleet<'_>| fleet::plan(fleet, memory, &self.settings, scope, self.aws.now());
        observer.decide(plan, |planned| planned.lacks.clone()).await
    }

    async fn run(
        &self,
        scope: Scope,
        time: Duration,
        log: &mut Log,
    ) -> Result<Option<Count>, Error> {
        let mut observer = Observer::new(self, time);
        if self.settings.mode == ScalingMode::Alarms {
            return self.run_for_policies(&mut observer, log).await;
        }
        let services = observer.read_services(true).await;
        observer.read_hosts().await?;
        let (memory, record_was_read) = self.record.load(&*self.aws).await;
        let pauses = self.read_pauses(&observer, log).await;
        let count = observer.count(&memory).await;

        // Neither the metric nor the plan waits for the other, or needs it to succeed.
        let mut of_the_count = Log::default();
        let count = self.publish_count(count, &pauses, &mut of_the_count);
        let scaled = async {
            services?;
            observer.read_for_plan(&memory, scope).await?;
            Ok(self.scale(&mut observer, (&memory, record_was_read), scope, log).await)
        };
        let (mut count, scaled): (_, Result<_, Error>) = join(count, Box::pin(scaled)).await;
        log.append(of_the_count);
        let scaled = scaled?;
        if matches!(count, Ok(Some(_))) {
            count = self.publish_counts(&observer.snapshot, &memory, log).await.and(count);
        }
        observer.read_more_definitions().await;
        scaled.and(count)
    }

    /// Plans and applies, then saves the record. The plan's metrics go out meanwhile.
    async fn scale(
        &self,
        observer: &mut Observer<'_, A>,
        (memory, record_was_read): (&Memory, Result<(), Error>),
        scope: Scope,
        log: &mut Log,
    ) -> Result<(), Error> {
        observer.optional(record_was_read.clone());
        let advised = match self.settings.mode.acts() {
            true => None,
            false => Some(self.advise(observer, memory).await),
        };
        let mut planned = self.plan(observer, memory, scope).await;
        let (snapshot, fleet) = (&observer.snapshot, Fleet::new(&observer.snapshot));
        let mut values = Values::of_plans(&planned.plans, &self.settings);
        self.add_failed_reads(&mut values, &observer.failures, log);
        let waiting = planned.plans.first().map_or(&[][..], |plan| &plan.waiting);
        self.add_shortfall(&mut values, &fleet, waiting, log);
        advised.iter().for_each(|advised| self.add_advice(&mut values, &advised.groups, log));

        let act = async {
            let plans = std::mem::take(&mut planned.plans);
            let applied = self.apply(snapshot, &plans, |it| planned.was_not_resized(it), log).await;
            let mut former = FormerGroups::of(memory, &self.settings, planned.at);
            let taken_back = self.take_back_from(&mut former, &snapshot.hosts, log).await;
            former.keep_in(&mut planned.memory);
            let saved = self.record.save(&*self.aws, planned.memory, record_was_read.is_ok()).await;
            (applied.and(taken_back), saved)
        };
        // A change that AWS throttles can take the rest of the run, and must not silence the metrics.
        let ((applied, saved), mut published) =
            join(act, self.publish_values(values, &fleet)).await;
        if let Err(error) = &saved {
            let reason = format!("{error}; what the scaler has learned will end with its process");
            log.say(Decision::new(Level::Warn, "report", reason));
        }
        if applied.is_err() || saved.is_err() {
            published = published.and(self.publish_blocked().await);
        }
        applied.and(published)
    }
}
