//! Today's code on what the releases took, printed and stored. `tests/fixtures` holds the files.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod released_attributes;
mod released_command;
mod released_messages;
mod released_record;
mod released_scenarios;
mod released_telemetry;
mod released_variables;

fn fixture(path: &str) -> String {
    let path = format!("{}/fixtures/{path}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"))
}

fn json_fixture(path: &str) -> serde_json::Value {
    fixture(path).parse().unwrap()
}
