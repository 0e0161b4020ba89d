//! The capacity pass: observe, publish the metric, then plan and apply.

use std::time::Duration;

use aws_sdk_cloudwatch::types::{Dimension, MetricDatum, StandardUnit};
use aws_sdk_ecs::types::ContainerInstanceStatus;
use aws_types::SdkConfig;
use ballast_core::capacity::{self, Cluster, Count, Effects, Plan, Scope};
use ballast_core::log::{Decision, Level, counted};
use ballast_core::model::{Group, Host};
use ballast_core::settings::{CapacitySettings, ScalingMode};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::autoscaling::AutoScaling;
use crate::config::{Clock, client, with_limits};
use crate::ecs::{Definitions, Ecs, tasks_of};
use crate::log::Log;
use crate::{Error, Report};

/// One lost page loses the whole pass, and a mass drain competes for the same calls.
const ATTEMPTS: u32 = 10;
const USUAL_TIMEOUT: Duration = Duration::from_secs(120);
/// No plan is made on hosts read longer ago. Only a first pass over hundreds of task definitions,
/// or heavy throttling, takes so long.
const STALE_AFTER: Duration = Duration::from_secs(45);

/// The event that starts a pass. Any JSON does.
#[derive(Debug, Clone, serde::Deserialize)]
pub struct Trigger(pub Value);

impl Trigger {
    fn scope(&self) -> Scope {
        let failure = self.0["detail"]["eventName"] == "SERVICE_TASK_PLACEMENT_FAILURE";
        if failure { Scope::OutOnly } else { Scope::Whole }
    }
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
            settings,
        }
    }

    /// Runs one pass before Lambda's deadline (in milliseconds since 1970). The reply is the count.
    pub async fn handle(&self, trigger: &Trigger, deadline_ms: u64) -> Report<Count> {
        // Lambda discards a process that it times out, and the task definitions read so far with it.
        let time = self.clock.until(deadline_ms, USUAL_TIMEOUT) * 98 / 100;
        let mut log = Log::default();
        // Boxed, as the SDK's nested futures are large and too deep for the compiler's limit.
        let pass = Box::pin(self.pass(trigger.scope(), &mut log));
        let result = timeout(time, pass).await;
        let result = result.unwrap_or_else(|_| Err(Error::out_of_time("the pass")));
        let result =
            result.inspect_err(|error| log.say(Decision::new(Level::Error, "fail", error)));
        log.into_report(result.map_err(|error| error.to_string()))
    }

    /// Observes and plans as a scheduled pass would, and changes nothing.
    pub async fn survey(&self, group_name: &str) -> Result<(Cluster, Group, Plan), Error> {
        let ecs = self.ecs.paced();
        let mut cluster = self.observe(&ecs).await?;
        self.add_services(&ecs, &mut cluster).await?;
        let (group, plan) = self.plan(&ecs, &mut cluster, group_name, Scope::Whole).await?;
        Ok((cluster, group, plan))
    }

    /// The observation alone, for a cluster that has no group to plan for.
    #[cfg(feature = "operator")]
    pub(crate) async fn survey_cluster(&self) -> Result<Cluster, Error> {
        let ecs = self.ecs.paced();
        let mut cluster = self.observe(&ecs).await?;
        self.add_services(&ecs, &mut cluster).await?;
        Ok(cluster)
    }

    async fn pass(&self, scope: Scope, log: &mut Log) -> Result<Count, Error> {
        let (ecs, start) = (self.ecs.paced(), Instant::now());
        let mut cluster = self.observe(&ecs).await?;
        let count = capacity::count(&cluster, &self.settings);
        let published = self.publish_count(&count, log).await;

        // Scaling doesn't depend on CloudWatch, so it goes on when that fails.
        let marked = cluster.hosts.iter().any(is_marked);
        let noted = cluster.hosts.iter().any(|h| h.registration.notes.are_of_a_retirement());
        match (self.settings.mode, self.settings.group.as_deref()) {
            (ScalingMode::Alarms, Some(_)) if !noted => {}
            (_, None) if !marked => {}
            (_, None) => {
                let reason =
                    "hosts carry the retirement mark: set AUTO_SCALING_GROUP to take them back";
                log.say(Decision::new(Level::Warn, "report", reason));
            }
            (ScalingMode::Alarms, Some(name)) => {
                let group = self.autoscaling.group(name).await?;
                let plan = capacity::take_back(&cluster, &group, &self.settings, self.clock.now());
                self.apply(name, &group, &plan, log).await?;
            }
            (_, Some(name)) => {
                self.add_services(&ecs, &mut cluster).await?;
                if start.elapsed() > STALE_AFTER {
                    let reason = "reading the cluster took too long to plan on; the next pass will";
                    log.say(Decision::new(Level::Warn, "report", reason));
                } else {
                    let (group, plan) = self.plan(&ecs, &mut cluster, name, scope).await?;
                    let applied = self.apply(name, &group, &plan, log).await;
                    let waiting = plan.tasks_without_room.into();
                    applied.and(self.publish("TasksWithoutRoom", waiting).await)?;
                }
            }
        }
        published.map(|()| count)
    }

    /// Hosts first, then services: a task placed in between is then counted too seldom, not twice,
    /// and buys no host.
    async fn observe(&self, ecs: &Ecs) -> Result<Cluster, Error> {
        let mut cluster = Cluster { hosts: ecs.hosts().await?, services: Vec::new() };
        if self.settings.shape_is_auto() {
            cluster.services = ecs.services(&self.definitions).await?;
        }
        let wanted = capacity::hosts_to_count(&cluster, &self.settings);
        ecs.read_tasks(&mut cluster.hosts, &wanted, is_marked).await?;
        Ok(cluster)
    }

    /// With a numeric shape the metric needs no services, so only a plan waits for them.
    async fn add_services(&self, ecs: &Ecs, cluster: &mut Cluster) -> Result<(), Error> {
        if !self.settings.shape_is_auto() {
            cluster.services = ecs.services(&self.definitions).await?;
        }
        Ok(())
    }

    async fn plan(
        &self,
        ecs: &Ecs,
        cluster: &mut Cluster,
        name: &str,
        scope: Scope,
    ) -> Result<(Group, Plan), Error> {
        // The group comes after the hosts, so that it has every member that has registered.
        let mut group = self.autoscaling.group(name).await?;
        self.autoscaling.read_steering(name, &mut group).await?;
        let now = self.clock.now();
        if group.size() < group.desired || cluster.unregistered(&group).next().is_some() {
            self.autoscaling.read_launches(name, &mut group, now).await?;
        }
        let wanted = capacity::hosts_to_plan(cluster, &group, &self.settings, scope, now);
        ecs.read_tasks(&mut cluster.hosts, &wanted, is_marked).await?;
        if scope == Scope::Whole {
            ecs.read_protection(tasks_of(&mut cluster.hosts)).await?;
        }
        let plan = capacity::plan(cluster, &group, &self.settings, scope, now);
        Ok((group, plan))
    }

    async fn apply(
        &self,
        name: &str,
        planned: &Group,
        plan: &Plan,
        log: &mut Log,
    ) -> Result<(), Error> {
        let effects = &plan.effects;
        if effects.change_capacity()
            && !effects.still_hold(planned, &self.autoscaling.group(name).await?)
        {
            let reason = "the group changed during the pass, so the plan is dropped";
            log.say(Decision::new(Level::Info, "report", reason));
            return Ok(());
        }
        plan.decisions().into_iter().for_each(|decision| log.say(decision));
        self.make(name, effects).await
    }

    /// A failure stops what depends on it, and nothing else.
    async fn make(&self, name: &str, effects: &Effects) -> Result<(), Error> {
        // The group's own changes come first, while its second reading is fresh.
        let resized = async {
            if let Some(desired) = effects.raise_to {
                self.autoscaling.raise(name, desired).await?;
            }
            for host in &effects.terminate {
                self.autoscaling.terminate(host).await?;
            }
            Ok(())
        };
        let resized = resized.await;
        let hosts = async {
            self.ecs.set_status(&effects.activate, ContainerInstanceStatus::Active).await?;
            self.ecs.write_notes(&effects.write).await?;
            self.ecs.set_status(&effects.drain, ContainerInstanceStatus::Draining).await?;
            self.ecs.erase_notes(&effects.erase).await
        };
        resized.and(hosts.await)
    }

    async fn publish_count(&self, count: &Count, log: &mut Log) -> Result<(), Error> {
        self.publish("SchedulableContainers", count.slots).await?;
        let (slots, shape) = (counted(count.slots, "free slot"), &count.shape);
        let reason = format!("{slots} of {shape} ({})", count.origin);
        log.say(Decision::new(Level::Info, "publish", reason));
        Ok(())
    }

    async fn publish(&self, metric: &str, value: u64) -> Result<(), Error> {
        let cluster = Dimension::builder().name("ClusterName").value(self.settings.cluster.name());
        let datum = MetricDatum::builder().metric_name(metric).dimensions(cluster.build());
        let datum = datum.unit(StandardUnit::Count).value(value as f64).build();
        let request = self.cloudwatch.put_metric_data().namespace(&self.settings.namespace);
        let reply = request.metric_data(datum).send().await;
        reply.map(drop).map_err(Error::of("cloudwatch:PutMetricData"))
    }
}

/// Only a retirement waits for tasks that are stopping.
fn is_marked(host: &Host) -> bool {
    host.registration.notes.retiring.is_some()
}
