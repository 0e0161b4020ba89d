//! What the tests share: the checker, the fault sweeps, ways to set a scene, and servers on loopback.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

pub mod check;
pub mod expected;
pub mod moto;
pub mod port;
pub mod runtime;
pub mod scene;
pub mod sweep;
