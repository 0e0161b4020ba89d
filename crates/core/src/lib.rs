//! Ballast's rules, as pure functions.
//!
//! Each planner takes what was observed, the settings and the time, and returns effects with their
//! reasons. This crate has no I/O, clock or environment; `clippy.toml` keeps it so.

pub mod drain;
pub mod fleet;
pub mod hours;
pub mod log;
pub mod model;
pub mod settings;

#[cfg(test)]
mod fixtures;
