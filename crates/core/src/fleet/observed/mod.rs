//! The snapshot, joined up.

mod capabilities;
pub(super) mod due;
mod host;
mod index;
mod lifecycle;
pub(super) mod query;
pub(super) mod strategy;
mod workload;

pub(crate) use host::{Host, Role, Work};
pub use index::Fleet;
pub(crate) use lifecycle::{COOLDOWN, RETIREMENT_SETTLES_IN, RUNS_OVERLAP_FOR, SAME_MOMENT, State};
pub(crate) use query::{Fact, Query, TASK_GROUP};
pub(crate) use workload::Workload;
