//! Capacity: how many more tasks fit, and what size the group should be.
//!
//! This is the scaler's public face. Its functions take one observation and remember nothing;
//! `schedulable-containers` also keeps a memory, and reads placement constraints.

pub use crate::compat::capacity::{count, hosts_to_count, hosts_to_plan, plan, take_back};
pub use crate::compat::running_count::RunningCount;
pub use crate::fleet::{
    Cluster, Count, Effects, Finding, Freeze, Note, Origin, Plan, Scope, Stay, Undo, Verdict,
};
