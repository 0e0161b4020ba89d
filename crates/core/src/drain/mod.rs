//! The drain: from a termination notice, through a chain of DRAIN_WAIT messages, to the release.
//!
//! **Flow.** [`Delivery::read`] turns a message into a [`Chain`]. The chain says what to look at
//! ([`Chain::needs_listing`] and its neighbours), and [`plan_step`] turns what was [`Seen`] into a
//! [`Plan`], which sends at most one message.
//!
//! **Guarantees.** Before its deadline a host is released only when every task that was ever
//! seen on it, daemons and boot-time tasks aside, has stopped, and a fresh listing shows no other.
//! That listing is at least the second since the host was DRAINING. At the deadline it is released
//! whatever is seen. A number of seconds gives a deadline that only the drainer's own lateness
//! moves, and only once. With `auto` it depends on what holds the host: see `stuck`.
//!
//! **Assumptions.** An ECS read is less than 5 s stale. A host registers within a minute of its
//! notice, or never.

mod cause;
mod chain;
mod deadline;
mod effects;
mod interruption;
mod look;
mod message;
mod pace;
mod plan;
mod stuck;
mod tally;

pub use cause::Cause;
pub use chain::{Action, Chain};
pub use effects::{Effect, End, Plan, Wait};
pub use look::Seen;
pub use message::{Delivery, Refusal, Request};
pub use pace::{longest_drain, longest_silence, start_warning};
pub use plan::{STOPPED_AS_DAEMON, STOPPED_FOR_DEADLINE, plan_step};
pub use tally::{Tally, long_drain_line, tasks_stopped_line};

#[cfg(test)]
mod tests;
