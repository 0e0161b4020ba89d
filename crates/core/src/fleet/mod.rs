//! The scaler's rules: how many more tasks fit, and what size each group should be.
//!
//! **Flow.** [`plan`] takes a [`Fleet`] and the [`Memory`] through these steps, each a function
//! of the values before it:
//!
//! ```text
//! snapshot → demand → placement → launches → move gate → host transitions → effects
//! ```
//!
//! Launching, retiring and taking back all ask one `Packing` the same question: where would these
//! tasks go?
//!
//! **Guarantees.** A host is terminated only when Ballast retired it and it is empty, or when it is
//! sick. No task is stopped. Only Ballast's own drains are undone. A desired capacity stays
//! within its group's bounds, and is lowered only by a termination or to withdraw a failing request.
//!
//! **Assumptions.** ECS does the real placing, so the packing is an estimate. Hence every launch is
//! checked, and every retirement can be undone.

mod capabilities;
mod demand;
mod disruption;
mod effects;
mod event;
mod explain;
mod former;
mod group;
mod headroom;
mod health;
mod index;
mod launch;
mod lifecycle;
mod memory;
mod metric;
mod placement;
mod plan;
mod policies;
mod pool;
mod query;
mod reading;
mod released;
mod report;
mod scene;
mod template;
mod transition;
mod watch;

pub use effects::{Effects, Plan};
pub use event::{Finding, Freeze, NoLaunch, Sickness, Stay, Undo, Verdict, Waiting, WhyNot};
pub use explain::{Cramped, Explanation, Pinned, Shortage, Step, cramped_deployments, explain};
pub use former::FormerGroups;
pub use index::Fleet;
pub use memory::Memory;
pub use metric::{
    Count, Origin, count, count_by_group, count_needs_groups, host_count, slots_by_host,
    slots_when_new,
};
pub use placement::interfaces::knows_interfaces_of;
pub use plan::{Planned, Scope, objections, plan, take_back};
pub use policies::{Advice, Advised, Concern, Hold, JobLengths, NoMore, advise};
pub use reading::{Lacks, hosts_to_count, hosts_to_read, may_be_ended, needs_providers};
pub use watch::{Shortfall, Watch};

#[cfg(test)]
mod tests;
