//! Why a plan does what it does, in types and in words.

mod findings;
mod hosts;
mod replacement;
mod tasks;

pub use findings::{Finding, headroom_like};
pub use hosts::{Freeze, RoomFor, Sickness, Stay, Undo, Verdict};
pub use replacement::{Due, Failure, Progress, Stage};
pub use tasks::{Expected, NoLaunch, Period, Waiting, WhyNot};
