//! What needs room: tasks, the headroom, and what the history says will come.

pub(crate) mod ahead;
pub(crate) mod breakers;
pub(crate) mod frequent_jobs;
pub(crate) mod headroom;
pub(crate) mod history;
pub(crate) mod overrun;
pub(crate) mod patterns;
pub(crate) mod pool;
mod rises;
mod shapes;
mod tasks;

pub(crate) use pool::{Pool, may_hold};
pub use shapes::Origin;
pub(crate) use shapes::{fallback_shape, shapes};
pub(crate) use tasks::Demand;
