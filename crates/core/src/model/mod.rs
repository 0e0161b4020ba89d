//! The cluster and its group, as far as the planners need to know them.

mod group;
mod host;
mod notes;
mod service;
mod shape;
mod task;

pub use group::{Group, Lifecycle, Member};
pub use host::{Host, InstanceId, Registration, Status};
pub use notes::{Attribute, Mark, Notes};
pub use service::{ContainerSize, Definition, Rollout, Service};
pub use shape::{Port, Resource, Resources, Room, Shape};
pub use task::{Task, TaskDetails, short_id};
