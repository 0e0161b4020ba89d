//! The calls that the two functions make: a method for each, in Ballast's own types.
//!
//! [`Sdk`](crate::Sdk) makes them on AWS, and a simulator can answer them directly. A method makes
//! one call, with its retries. Paging, batching, pacing and the order of calls are the caller's, so
//! they are the same code either way.
#![allow(async_fn_in_trait, reason = "each function runs on one thread")]

use std::ops::Range;
use std::time::Duration;

use ballast_core::model::{
    AttributeChange, Definition, FailedTask, Group, InstanceId, InstanceType, Provider,
    Registration, Resource, Service, Task, TemplateVersion, TerminationHook,
};
use jiff::Timestamp;

use crate::Error;

/// The largest page, and the most hosts or tasks that one call describes.
pub const PAGE: usize = 100;
/// The most services, states, attributes or tasks' protections in one call.
pub const SMALL_BATCH: usize = 10;

/// One attempt at a call gets this long. The SDK's own limit is longer than either function lives.
pub const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(4);
/// The wait after a throttled call doubles from the first to the second, less a random part. After
/// another failure, the SDK starts from a shorter one.
pub const BACK_OFF: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(2));

/// All of AWS, as one function sees it.
pub trait Aws:
    EcsApi + AutoScalingApi + Ec2Api + DynamoDbApi + CloudWatchApi + SqsApi + IamApi
{
    fn now(&self) -> Timestamp;

    /// The time until Lambda's deadline, given in milliseconds since 1970. An emulator may give
    /// none, or one on another clock; then `usual` stands in.
    fn time_until(&self, deadline_ms: u64, usual: Duration) -> Duration {
        let now_ms = self.now().as_millisecond().unsigned_abs();
        let left = Duration::from_millis(deadline_ms.saturating_sub(now_ms));
        if left.is_zero() || left > Duration::from_secs(900) { usual } else { left }
    }
}

/// ECS, for one cluster. What ECS doesn't know is left out of a reply; any other entry of
/// `failures[]` is an error. Listings ask for pages of [`PAGE`].
pub trait EcsApi {
    /// The ARNs of the registrations of one instance or of all, in one state or in any but INACTIVE.
    async fn list_container_instances(
        &self,
        host: Option<&InstanceId>,
        status: Option<HostState>,
        token: Option<String>,
    ) -> Result<Page<String>, Error>;

    async fn describe_container_instances(
        &self,
        arns: &[String],
    ) -> Result<Vec<Registration>, Error>;

    async fn update_container_instances_state(
        &self,
        arns: &[String],
        state: HostState,
    ) -> Result<(), Error>;

    async fn put_attributes(&self, changes: &[AttributeChange]) -> Result<(), Error>;

    async fn delete_attributes(&self, changes: &[AttributeChange]) -> Result<(), Error>;

    /// The ids of a registration's tasks, or without one the cluster's.
    async fn list_tasks(
        &self,
        registration: Option<&str>,
        desired: DesiredStatus,
        token: Option<String>,
    ) -> Result<Page<String>, Error>;

    /// The ids of the cluster's tasks of one family.
    async fn list_tasks_of_family(
        &self,
        family: &str,
        desired: DesiredStatus,
        token: Option<String>,
    ) -> Result<Page<String>, Error>;

    /// How those of the tasks that have stopped came to.
    async fn describe_stops(&self, ids: &[String]) -> Result<Vec<Stop>, Error>;

    /// Each task with its id, or `None` in its place if it has stopped.
    async fn describe_tasks(&self, ids: &[String]) -> Result<Vec<(String, Option<Task>)>, Error>;

    /// The ids of those that are protected.
    async fn get_task_protection(&self, ids: &[String]) -> Result<Vec<String>, Error>;

    /// False if the task had already stopped.
    async fn stop_task(&self, id: &str, reason: &str) -> Result<bool, Error>;

    /// Their ARNs.
    async fn list_services(&self, token: Option<String>) -> Result<Page<String>, Error>;

    /// Those that are active and run on EC2, without their definitions.
    async fn describe_services(&self, names: &[String]) -> Result<Vec<Service>, Error>;

    async fn describe_task_definition(&self, arn: &str) -> Result<Definition, Error>;

    /// Each with its name.
    async fn describe_capacity_providers(
        &self,
        token: Option<String>,
    ) -> Result<Page<(String, Provider)>, Error>;
}

pub trait AutoScalingApi {
    /// Without what other calls tell: policies, refreshes and launches.
    async fn describe_auto_scaling_groups(
        &self,
        names: &[String],
        with_members: bool,
    ) -> Result<Vec<Group>, Error>;

    async fn describe_policies(
        &self,
        group: &str,
        token: Option<String>,
    ) -> Result<Page<Policy>, Error>;

    /// Without its launch hooks.
    async fn describe_lifecycle_hooks(&self, group: &str) -> Result<Vec<TerminationHook>, Error>;

    /// Its default result is CONTINUE. Fails unless the role can send the target a test message.
    async fn put_lifecycle_hook(&self, group: &str, hook: &TerminationHook) -> Result<(), Error>;

    /// Whether one is under way.
    async fn describe_instance_refreshes(&self, group: &str) -> Result<bool, Error>;

    /// Unfinished activities come first, then the rest from the newest.
    async fn describe_scaling_activities(
        &self,
        group: &str,
        token: Option<String>,
    ) -> Result<Page<Activity>, Error>;

    /// Tried again only if it was throttled, and so took no effect. A repeat of a call whose reply
    /// was lost could undo someone else's change.
    async fn set_desired_capacity(&self, group: &str, desired: u32) -> Result<(), Error>;

    /// Tried again only if it was throttled, or it could decrement twice.
    async fn terminate_instance(&self, id: &str, decrement: bool) -> Result<(), Error>;

    async fn record_lifecycle_action_heartbeat(
        &self,
        action: LifecycleAction<'_>,
    ) -> Result<(), Error>;

    /// Always with CONTINUE: ABANDON would skip the other hooks, ECS's own among them.
    async fn complete_lifecycle_action(&self, action: LifecycleAction<'_>) -> Result<(), Error>;
}

/// Each call is tried once, and takes up to [`PAGE`] names.
pub trait Ec2Api {
    /// The id and the zone of each that exists.
    async fn describe_subnets(&self, ids: &[String]) -> Result<Vec<(String, String)>, Error>;

    /// `template` is an id or a name, and `version` a number, `$Latest` or `$Default`. To
    /// `resolve` an SSM parameter that names the image takes the permission to read it.
    async fn describe_launch_template_version(
        &self,
        template: &str,
        version: &str,
        resolve: bool,
    ) -> Result<TemplateVersion, Error>;

    /// Each with its name. One that doesn't exist fails the call, whose error names it.
    async fn describe_instance_types(
        &self,
        names: &[String],
    ) -> Result<Vec<(String, InstanceType)>, Error>;
}

pub trait DynamoDbApi {
    /// A consistent read.
    async fn get_item(&self, table: &str, id: &str) -> Result<Option<Item>, Error>;

    /// Writes only if the stored item has that revision or, with none given, if there is no item.
    async fn put_item(
        &self,
        table: &str,
        id: &str,
        item: &Item,
        last_revision: Option<u64>,
    ) -> Result<(), Error>;
}

pub trait CloudWatchApi {
    /// Each value is a count, with the dimension `ClusterName`.
    async fn put_metric_data(
        &self,
        namespace: &str,
        cluster: &str,
        data: &[Datum<'_>],
    ) -> Result<(), Error>;

    /// The points of the cluster's `CPUUtilization` and `MemoryUtilization`: each minute's start,
    /// and its average in percent. A result that says it has failed is an error.
    async fn get_metric_data(
        &self,
        cluster: &str,
        period: Range<Timestamp>,
        token: Option<String>,
    ) -> Result<Page<(Resource, Timestamp, f64)>, Error>;
}

pub trait SqsApi {
    /// A call that gets no reply is tried again only if the message `may_double`.
    async fn send_message(
        &self,
        queue_url: &str,
        body: String,
        delay_seconds: u32,
        may_double: bool,
    ) -> Result<(), Error>;

    async fn queue_exists(&self, queue_url: &str) -> Result<bool, Error>;
}

pub trait IamApi {
    /// Whether IAM's policy simulator is sure that the role may not make this call, or is gone.
    async fn role_is_denied(&self, role: &str, action: &str, resource: &str)
    -> Result<bool, Error>;
}

/// A short or empty page is not the end; only a missing token is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

impl<T> Page<T> {
    pub fn new(items: impl IntoIterator<Item = T>, next: Option<String>) -> Self {
        Self { items: items.into_iter().collect(), next: next.filter(|token| !token.is_empty()) }
    }
}

/// Reads every page.
pub async fn all_pages<T>(
    read: impl AsyncFn(Option<String>) -> Result<Page<T>, Error>,
) -> Result<Vec<T>, Error> {
    pages_up_to(usize::MAX, read).await
}

/// Reads pages until there is no more, or they have `enough` items.
pub(crate) async fn pages_up_to<T>(
    enough: usize,
    read: impl AsyncFn(Option<String>) -> Result<Page<T>, Error>,
) -> Result<Vec<T>, Error> {
    let (mut all, mut token) = (Vec::new(), None);
    loop {
        let Page { items, next } = read(token).await?;
        all.extend(items);
        token = next;
        if token.is_none() || all.len() >= enough {
            return Ok(all);
        }
    }
}

/// The two states that a registration can be set to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HostState {
    Active,
    Draining,
}

impl HostState {
    /// As ECS writes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Active => "ACTIVE",
            Self::Draining => "DRAINING",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DesiredStatus {
    Running,
    Stopped,
}

impl DesiredStatus {
    /// As ECS writes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "RUNNING",
            Self::Stopped => "STOPPED",
        }
    }
}

/// How a task stopped.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stop {
    pub task: String,
    pub definition_arn: String,
    /// Its `stoppedReason`.
    pub reason: String,
    /// It failed to start; or it was a service's, and exited or failed its health checks.
    pub has_failed: bool,
    /// If it never ran: when it was created, and when it was told to stop.
    pub pending: Option<(Timestamp, Timestamp)>,
    /// When its last container exited, if the agent lived to report that.
    pub exited_at: Option<Timestamp>,
    pub stopped_at: Option<Timestamp>,
}

impl Stop {
    /// What it may say against its host. One from a capacity provider's queue can be older than that.
    pub(crate) fn into_failure(self, host_joined_at: Timestamp) -> Option<FailedTask> {
        let pending = self.pending.filter(|_| !self.has_failed);
        let only_pending_for =
            pending.map(|(from, to)| to.duration_since(from.max(host_joined_at)));
        (self.has_failed || only_pending_for.is_some())
            .then_some(FailedTask { definition_arn: self.definition_arn, only_pending_for })
    }

    /// Whether the end of its host cut it, where that was due at `host_ends`.
    pub(crate) fn was_cut(&self, host_ends: Timestamp) -> bool {
        // ECS's words are "Host EC2 (instance i-…) terminated.", but a task that had already been
        // told to stop may keep the first reason.
        self.reason.starts_with("Host EC2")
            || self.exited_at.or(self.stopped_at).is_some_and(|at| at > host_ends)
    }
}

/// One of a group's scaling policies.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Policy {
    pub name: String,
    /// It changes the group's size: it is neither disabled nor only a forecast.
    pub steers: bool,
    /// The name of the custom metric that it tracks.
    pub metric: Option<String>,
}

/// One of a group's scaling activities.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Activity {
    pub description: String,
    pub started_at: Timestamp,
    pub has_ended: bool,
    /// Its `StatusCode`.
    pub status: String,
    pub message: Option<String>,
}

/// A lifecycle action, named by its token or else by its instance.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LifecycleAction<'a> {
    pub group: &'a str,
    pub hook: &'a str,
    pub token: Option<&'a str>,
    pub instance: Option<&'a str>,
}

/// The scaler's record, as it is stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    pub revision: u64,
    pub body: String,
}

/// One value of a metric.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Datum<'a> {
    pub name: &'static str,
    pub value: u64,
    /// The dimension `AutoScalingGroupName`.
    pub group: Option<&'a str>,
}
