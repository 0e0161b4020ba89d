//! One type for each thing in AWS, as far as the planners need to know it.

mod attributes;
mod boot;
mod definition;
mod facts;
mod group;
mod hook;
mod host;
mod labels;
mod outdated;
mod pause;
mod service;
mod shape;
mod snapshot;
mod task;
mod utilization;

pub(crate) use attributes::STALE_WARNING;
pub use attributes::{Attribute, AttributeChange, Attributes, Retirement};
pub(crate) use boot::BOOT_TIME;
pub use boot::BootTasks;
pub use definition::{ContainerSize, Definition, Gpus};
pub use facts::{Facts, InstanceType, TemplateVersion};
pub use group::{Group, HEADROOM_TAG, LaunchTemplate, Launches, Lifecycle, Member, Provider};
pub use hook::TerminationHook;
pub use host::{Host, InstanceId, Registration, Status};
pub use labels::Labels;
pub use outdated::Outdated;
pub use pause::{PAUSE_TAG, Pause};
pub use service::{Events, MOVE_TAG, Placement, ProviderShare, Rollout, Service, Version};
pub use shape::{Port, Resource, Resources, Room, Shape};
pub use snapshot::Snapshot;
pub use task::{FailedTask, Task, family, short_id};
pub use utilization::Utilization;
