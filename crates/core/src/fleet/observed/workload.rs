//! A version of a service, with its rules and its tasks.

use std::collections::BTreeSet;

use super::query::Query;
use crate::model::{self, Definition, Service, Shape, Snapshot, Task, Version};

/// One version of one service.
pub(crate) struct Workload<'a> {
    pub(crate) service: &'a Service,
    pub(crate) version: &'a Version,
    /// The tasks that ECS is trying to give it.
    pub(crate) wanted: u32,
    /// The service's `memberOf` expressions, and the definition's.
    pub(crate) queries: Vec<Query<'a>>,
    /// The indices of all its service's versions.
    pub(crate) siblings: std::ops::Range<usize>,
    /// How many of its wanted tasks belong on each capacity provider; empty for a launch type.
    pub(crate) shares: Vec<(&'a str, u32)>,
    /// Its constraints keep its tasks off each other's hosts.
    pub(crate) is_distinct: bool,
    /// Some constraint may depend on which hosts have its tasks.
    pub(crate) is_tracked: bool,
    /// Those of the capabilities that it needs which a host may lack.
    pub(crate) capabilities: Vec<&'a str>,
    /// The zones of its subnets, if it has any and all were read.
    pub(crate) subnet_zones: Option<BTreeSet<&'a str>>,
    /// The zones in which its tasks are seen to run.
    pub(crate) zones: BTreeSet<&'a str>,
    /// Its tasks that are seen on hosts and are not stopping, each with the index of its host.
    pub(crate) tasks: Vec<(usize, &'a Task)>,
}

impl<'a> Workload<'a> {
    pub(crate) fn name(&self) -> &'a str {
        &self.service.name
    }

    /// `None` until it has been read.
    pub(crate) fn definition(&self) -> Option<&'a Definition> {
        self.version.definition.as_deref()
    }

    pub(crate) fn shape(&self) -> Option<&'a Shape> {
        self.definition().map(|definition| &definition.shape)
    }

    /// The tasks that ECS replaces if it loses them.
    pub(crate) fn keeps_up(&self) -> u32 {
        self.service.keeps_up(self.version)
    }

    /// Its name in the record.
    pub(crate) fn key(&self) -> String {
        format!("{} {}", self.name(), model::short_id(&self.version.definition_arn))
    }

    /// Whether a lack of room counts toward its circuit breaker. A task that waits in a capacity
    /// provider's queue has not failed.
    pub(crate) fn may_trip(&self, snapshot: &Snapshot) -> bool {
        let providers = snapshot.providers.as_ref();
        let has_a_queue = |name| providers.and_then(|all| all.get(name)?.target_percent).is_some();
        let queues = !self.shares.is_empty() && self.shares.iter().all(|it| has_a_queue(it.0));
        self.service.has_circuit_breaker && !queues
    }

    /// The capacity provider of all its tasks, if its strategy has just one.
    pub(crate) fn only_provider(&self) -> Option<&'a str> {
        match self.shares[..] {
            [(only, _)] => Some(only),
            _ => None,
        }
    }

    /// It needs a subnet, and not all of its subnets' zones were read.
    pub(crate) fn has_unknown_zones(&self) -> bool {
        self.subnet_zones.is_none() && self.shape().is_some_and(|shape| shape.awsvpc)
    }

    /// Whether room alone is not enough for its tasks.
    pub(crate) fn is_constrained(&self) -> bool {
        self.one_per_host() || !self.queries.is_empty()
    }

    /// Whether a host holds one of its tasks at most.
    pub(crate) fn one_per_host(&self) -> bool {
        self.is_distinct || self.shape().is_some_and(|s| !s.ports.is_empty())
    }
}
