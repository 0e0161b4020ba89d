//! What both Lambda binaries do at start.

use std::process::ExitCode;

use ballast_core::log::{Decision, Level};
use ballast_core::settings::{SettingError, Variables};

use crate::log::stamped;

/// A variable of this process. One that isn't Unicode is then refused by name, not taken as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

/// Checks for the variables whose absence makes `lambda_runtime` panic.
pub fn require_lambda(vars: Variables<'_>) -> Result<(), SettingError> {
    let accepted = "the value that Lambda gives it; elsewhere, run under `cargo lambda watch`";
    for name in
        ["AWS_LAMBDA_RUNTIME_API", "AWS_LAMBDA_FUNCTION_NAME", "AWS_LAMBDA_FUNCTION_VERSION"]
    {
        vars.required(name, accepted, |_| Some(()))?;
    }
    vars.required("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", accepted, |t| t.parse::<i32>().ok()).map(drop)
}

/// Logs why a function can't start, and gives its exit code.
pub fn refuse_to_start(why: impl std::fmt::Display) -> ExitCode {
    eprintln!("{}", stamped(None, Decision::new(Level::Error, "refuse", why)));
    ExitCode::FAILURE
}
