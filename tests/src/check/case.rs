//! A case: a scenario file, and how to run and judge it.
//!
//! That is said in lines of TOML that begin with `#!`, which `ballast simulate` takes for comments.

use std::collections::BTreeMap;

use ballast_lab::{Mode, Scenario};
use serde::Deserialize;

pub const HEADER_PREFIX: &str = "#!";

#[derive(Debug, Clone)]
pub struct Case {
    pub scenario: Scenario,
    pub header: Header,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Header {
    pub mode: Mode,
    pub seed: u64,
    /// No scaler runs.
    pub drainer_only: bool,
    /// The functions call the simulator through the SDK.
    pub sdk: bool,
    /// The minutes between two tries of guarantee 6, each of which adds runs of the scaler.
    pub twice_every: Option<u64>,
    /// Bounds on figures, which `figures.rs` names.
    pub at_most: BTreeMap<String, u64>,
    pub at_least: BTreeMap<String, u64>,
}

impl Default for Header {
    fn default() -> Self {
        Self {
            mode: Mode::Direct,
            seed: 1,
            drainer_only: false,
            sdk: false,
            twice_every: None,
            at_most: BTreeMap::new(),
            at_least: BTreeMap::new(),
        }
    }
}

impl Case {
    pub fn read(text: &str) -> Result<Self, String> {
        let header = toml::from_str(&header_of(text));
        Ok(Self {
            header: header.map_err(|error| format!("its {HEADER_PREFIX} lines: {error}"))?,
            scenario: Scenario::read(text.as_bytes()).map_err(|error| error.to_string())?,
        })
    }
}

pub fn header_of(text: &str) -> String {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_start);
    Vec::from_iter(lines.filter_map(|line| line.strip_prefix(HEADER_PREFIX))).join("\n")
}
