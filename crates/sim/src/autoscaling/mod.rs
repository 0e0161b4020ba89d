//! EC2 Auto Scaling: its groups and their instances, and what else can steer a group.

mod activity;
mod alarms;
mod group;
mod instance;
mod managed;
mod sizing;
mod template;
mod termination;

pub(crate) use activity::{Activity, Work};
pub use alarms::{HostPolicy, Hosts, StepPolicy};
pub use group::{Group, Hook};
pub(crate) use instance::{Instance, State, token};
pub use managed::ManagedScaling;
pub use template::{LaunchTemplate, VersionName};
