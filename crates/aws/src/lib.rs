//! Ballast on AWS: it observes, calls a planner of `ballast_core`, and applies the plan.
//!
//! The Lambda binaries, the CLI and the tests all go through [`Drainer`] and [`Scaler`], which make
//! every call through [`api::Aws`].

pub mod api;
mod autoscaling;
mod boot;
mod config;
mod drainer;
mod ecs;
mod error;
mod http;
mod log;
#[cfg(feature = "operator")]
pub mod operator;
mod recent;
mod scaler;
mod sdk;
mod start;

pub use aws_types::SdkConfig;
pub use config::config_from;
pub use drainer::{Batch, Drainer};
pub use error::Error;
pub use log::{Report, log_decision, start_logging};
pub use scaler::{Scaler, Survey, Trigger};
pub use sdk::Sdk;
pub use start::{refuse_to_start, require_lambda, variable};
