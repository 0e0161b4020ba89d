//! Capacity: how many more tasks fit, and what size the group should be.
//!
//! **Flow.** [`count`] gives the metric. [`plan`] works in phases, each on the cluster as the last
//! one leaves it: end the retirements that went wrong, scale out, then scale in.
//!
//! **Guarantees.** The desired capacity is only ever raised, and stays within the group's bounds.
//! A host is terminated only when it carries Ballast's mark, is DRAINING, in service and empty. No
//! task is stopped. Only marked drains are undone.
//!
//! **Caveat.** ECS does the real placing, so packing is an estimate; hence the undo.

mod count;
mod effects;
mod need;
mod obstacle;
mod plan;
mod reading;
mod reasons;
mod scale_in;
mod scale_out;
mod spare;
mod undo;
mod unplaced;
mod view;

pub use crate::compat::running_count::RunningCount;
pub use count::{Count, Origin, count};
pub use effects::{Effects, Note};
pub use plan::{Plan, Scope, plan, take_back};
pub use reading::{hosts_to_count, hosts_to_plan};
pub use reasons::{Finding, Freeze, Stay, Undo, Verdict};

use crate::model::{Host, Service};

/// What was observed of a cluster.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Cluster {
    /// Its hosts, in order of instance id.
    pub hosts: Vec<Host>,
    /// Its EC2 services; none if the pass needs none.
    pub services: Vec<Service>,
}

#[cfg(test)]
mod tests;
