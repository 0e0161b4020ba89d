//! The scaler's rules: how many more tasks fit, and what size each group should be.
//!
//! **Flow.** [`plan`] takes a [`Fleet`] and the [`Memory`] through these steps, each a function
//! of the values before it:
//!
//! ```text
//! snapshot → learn → demand → placement → launch gate → move gate → transitions → effects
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
//! judged, and every retirement can be undone.

mod demand;
mod effects;
mod explain;
mod launch;
mod memory;
mod observed;
mod placement;
mod plan;
mod policies;
mod reading;
mod reasons;
mod report;
mod retire;
mod review;
mod scene;

pub use demand::Origin;
pub use effects::Effects;
pub use explain::{
    Cramped, Explanation, Pinned, Shortage, Step, cramped_deployments, explain, unsuitable_types,
};
pub use memory::{FormerGroups, Memory};
pub use observed::Fleet;
pub use placement::knows_interfaces_of;
pub use plan::{Planned, plan};
pub use policies::{Advice, Advised, Concern, Hold, JobLengths, NoMore, advise};
pub use reading::{Lacks, Scope, hosts_to_count, hosts_to_read, may_be_ended, needs_providers};
pub use reasons::{
    Due, Expected, Failure, Finding, Freeze, NoLaunch, Period, Progress, RoomFor, Sickness, Stage,
    Stay, Undo, Verdict, Waiting, WhyNot, headroom_like,
};
pub use report::{
    Count, Plan, Shortfall, Watch, count, count_by_group, count_needs_groups, host_count,
    slots_by_host, slots_when_new,
};
pub use report::{objections, take_back};

#[cfg(test)]
mod tests;
