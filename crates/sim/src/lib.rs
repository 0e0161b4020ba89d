//! A simulated ECS, Auto Scaling, SQS, CloudWatch and Lambda.
//!
//! It speaks AWS's wire protocols, in process ([`Sim::config`]) or on a port ([`Sim::serve`]), so
//! all that runs above it is production code. Its clock is tokio's: paused by [`virtual_time`], it
//! jumps to the next timer; otherwise it is real time.
//!
//! It shares no code with Ballast's planners. It enforces AWS's limits on pages, batches and rates,
//! and [`Quirks`] picks the answer where AWS's behaviour is unconfirmed.
//!
//! It does not model images, networks, health checks, warm pools or weighted capacity.

mod alarms;
mod api;
mod cluster;
mod faults;
mod group;
mod lambda;
mod managed;
mod queue;
mod record;
mod scheduler;
mod spec;
mod transport;
mod world;

pub use alarms::{Adjustment, StepPolicy};
pub use api::Deployed;
pub use faults::{Faults, Outages, Quirks};
pub use group::{Group, Hook};
pub use lambda::{Function, Lambda, Mapping};
pub use managed::ManagedScaling;
pub use queue::{Overdue, Queue};
pub use record::{Call, Dip, Ending, Event, Fate, Gauge, Record, Sample, Topic};
pub use spec::{HostSpec, HostView, Placement, ServiceSpec, TaskSpec};
pub use transport::{Sim, virtual_time};
pub use world::World;

/// The cluster's name.
pub const CLUSTER: &str = "demo";
/// The Auto Scaling group's name.
pub const GROUP: &str = "demo-hosts";
/// The termination hook's name.
pub const HOOK: &str = "demo-drain";
/// The URL of the hook's queue. The SDK sends it as a parameter, and doesn't connect to it.
pub const QUEUE_URL: &str = "http://127.0.0.1/123456789012/demo-lifecycle-hook";

/// The ARN of a resource in the simulated account.
pub fn arn(service: &str, resource: impl std::fmt::Display) -> String {
    format!("arn:aws:{service}:us-east-1:123456789012:{resource}")
}
