//! One type for each thing in AWS, as far as the planners need to know it.

mod attributes;
mod definition;
mod group;
mod host;
mod labels;
mod service;
mod shape;
mod snapshot;
mod task;

pub use attributes::{Attribute, AttributeChange, Attributes, Retirement};
pub use definition::{ContainerSize, Definition};
pub use group::{Group, LaunchTemplate, Launches, Lifecycle, Member, PAUSE_TAG, Provider};
pub use host::{Host, InstanceId, Registration, Status};
pub use labels::Labels;
pub use service::{Events, ProviderShare, Rollout, Service, Version};
pub use shape::{Port, Resource, Resources, Room, Shape};
pub use snapshot::Snapshot;
pub use task::{Task, short_id};
