//! AWS's calls. Each is a method of [`World`] that validates, pages and answers in the types here.
//!
//! A call reaches its method through [`Sim::call`](crate::Sim::call), which adds the latency, the
//! faults and the rate limits. `wire` decodes requests into these methods and encodes their replies.
//! The calls that only the `ballast` command makes are in `wire` alone.

mod admission;
mod autoscaling;
mod dynamodb;
mod ec2;
mod ecs_definitions;
mod ecs_hosts;
mod ecs_providers;
mod ecs_services;
mod ecs_tasks;
mod groups;
mod metrics;
mod telemetry;
pub(crate) mod wire;

use serde::Serialize;

use crate::faults::MOST_STALE_MS;
use crate::{Act, CLUSTER, QUEUE_URL, Removal, World, arn};
pub(crate) use admission::Buckets;
pub use autoscaling::LifecycleAction;
pub use dynamodb::{Condition, Table};
pub use ec2::{Subnet, TemplateVersion};
pub use ecs_definitions::TaskDefinition;
pub use ecs_hosts::{Attribute, ContainerInstance, GpuDevice, Resources};
pub use ecs_providers::CapacityProvider;
pub use ecs_services::{ServiceDescription, Version};
pub use ecs_tasks::{TaskDescription, TaskFilter, TaskProtection};
pub use groups::{
    ActivityDescription, ActivityFilter, GroupDescription, InstanceDescription, LifecycleHook,
    ScalingPolicy,
};
pub use metrics::EcsMetric;
pub use telemetry::Datum;
pub use wire::iam::role_arn;

/// An error reply.
#[derive(Debug)]
pub struct Fault {
    pub status: u16,
    pub code: &'static str,
    pub message: String,
}

impl Fault {
    fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { status: 400, code, message: message.into() }
    }

    fn invalid(message: impl Into<String>) -> Self {
        Self::new("InvalidParameterException", message)
    }

    /// Auto Scaling's one code for every bad request.
    fn validation(message: impl Into<String>) -> Self {
        Self::new("ValidationError", message)
    }
}

/// Which page a call asks for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Paging<'a> {
    pub size: Option<usize>,
    pub token: Option<&'a str>,
}

impl Paging<'_> {
    /// A token is the number at which its page starts.
    fn start(self) -> usize {
        self.token.and_then(|token| token.parse().ok()).unwrap_or(0)
    }

    /// Auto Scaling's checks. Returns the size of the page.
    fn records(self, default_size: usize) -> Result<usize, Fault> {
        if self.token.is_some_and(|token| token.parse::<u32>().is_err()) {
            return Err(Fault::new("InvalidNextToken", "The token is invalid."));
        }
        let size = Some(self.size.unwrap_or(default_size)).filter(|size| (1..=100).contains(size));
        size.ok_or_else(|| Fault::validation("MaxRecords must be between 1 and 100."))
    }
}

#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next_token: Option<String>,
}

impl Page<usize> {
    /// The first so many of these ascending indices.
    fn of(mut items: Vec<usize>, size: usize) -> Self {
        let next_token = items.get(size).map(usize::to_string);
        items.truncate(size);
        Self { items, next_token }
    }
}

impl<T> Page<T> {
    fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next_token: self.next_token }
    }
}

/// ECS's reply about several things.
#[derive(Debug)]
pub struct Batch<T> {
    pub found: Vec<T>,
    pub failures: Vec<Failure>,
}

#[derive(Debug, Serialize)]
pub struct Failure {
    pub arn: String,
    pub reason: &'static str,
}

impl<T> Batch<T> {
    /// Looks up each id, and gives a failure's reason for one that can't be.
    fn of(
        (name, most): (&str, usize),
        ids: &[String],
        find: impl Fn(&str) -> Result<T, &'static str>,
    ) -> Result<Self, Fault> {
        check_length(name, ids.len(), most)?;
        let mut batch = Self { found: Vec::with_capacity(ids.len()), failures: Vec::new() };
        for id in ids {
            match find(id) {
                Ok(found) => batch.found.push(found),
                Err(reason) => batch.failures.push(Failure { arn: id.clone(), reason }),
            }
        }
        Ok(batch)
    }
}

/// A list parameter may be neither empty nor longer than `most`.
fn check_length(name: &str, length: usize, most: usize) -> Result<(), Fault> {
    match length {
        0 => Err(Fault::invalid(format!("{name} cannot be empty."))),
        _ if length > most => Err(Fault::invalid(format!("{name} can have at most {most} items."))),
        _ => Ok(()),
    }
}

/// What every call to ECS checks first. It may give a name, an ARN or neither.
pub fn check_cluster(cluster: &str) -> Result<(), Fault> {
    let is_ours = cluster.is_empty() || cluster == CLUSTER || cluster == cluster_arn();
    is_ours
        .then_some(())
        .ok_or_else(|| Fault::new("ClusterNotFoundException", "Cluster not found."))
}

impl World {
    fn record_removal(&mut self, caller: &str, act: Act) {
        self.record.removals.push(Removal { at: self.now(), caller: caller.to_owned(), act });
    }

    /// The instant that an ECS read shows.
    fn read_ms(&mut self) -> u64 {
        let lag =
            if self.chance(self.faults.stale_read) { self.rng.u64(..=MOST_STALE_MS) } else { 0 };
        self.now_ms.saturating_sub(lag)
    }

    /// One page of ascending indices.
    fn page(
        &mut self,
        paging: Paging<'_>,
        default_size: usize,
        mut items: Vec<usize>,
    ) -> Result<Page<usize>, Fault> {
        let (mut size, start) = (paging.size.unwrap_or(default_size), paging.start());
        if !(1..=100).contains(&size) {
            return Err(Fault::invalid("maxResults must be between 1 and 100."));
        }
        items.retain(|&item| item >= start);
        if self.chance(self.faults.short_page) {
            size = self.rng.usize(..=size.min(items.len()));
        }
        Ok(Page::of(items, size))
    }
}

fn cluster_arn() -> String {
    arn("ecs", format_args!("cluster/{CLUSTER}"))
}

pub(crate) fn queue_arn() -> String {
    arn("sqs", last_part(QUEUE_URL))
}

/// The name or the id that an ARN or a URL ends in.
fn last_part(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, last)| last)
}

/// The index that an ARN or an id stands for, if it is below `count`.
fn index_of(id: &str, count: usize) -> Option<usize> {
    // Most of an id's 32 digits are zeros, which are quicker to compare than to parse.
    let id = id.strip_prefix("000000000000000000000000").unwrap_or(id);
    usize::from_str_radix(last_part(id), 16).ok().filter(|&index| index < count)
}
