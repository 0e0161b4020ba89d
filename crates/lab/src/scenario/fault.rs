//! `[[fault]]`: what befalls hosts and launches.

use serde::Deserialize;

use super::check::first;
use super::values::{HostNumber, Minute, Name, Within};
use super::{QUOTA, Scenario};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fault {
    pub(crate) kind: FaultKind,
    pub(crate) at: Minute,
    pub(crate) until: Option<Minute>,
    /// With none given, it strikes the whole group.
    pub(crate) hosts: Option<Vec<HostNumber>>,
    pub(crate) group: Option<Name>,
    /// How many launches never join. With none given, all.
    pub(crate) count: Option<Within<1, QUOTA>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FaultKind {
    Disconnect,
    Lose,
    SpotInterruption,
    LaunchesFail,
    LaunchesNeverJoin,
}

impl Fault {
    pub(super) fn problem(&self, scenario: &Scenario) -> Option<String> {
        use FaultKind::{LaunchesFail, LaunchesNeverJoin, Lose, SpotInterruption};
        let of_launches = matches!(self.kind, LaunchesFail | LaunchesNeverJoin);
        let is_final = matches!(self.kind, Lose | SpotInterruption);
        let (names_hosts, counts) = (self.hosts.is_some(), self.count.is_some());
        let ends_first = self.until.is_some_and(|until| until.0 <= self.at.0);
        first([
            (names_hosts && of_launches, "strikes launches, so it can have no hosts"),
            (names_hosts && self.group.is_some(), "has both hosts and a group"),
            (self.hosts.as_ref().is_some_and(Vec::is_empty), "has an empty list of hosts"),
            (is_final && self.until.is_some(), "ends hosts for good, so it can have no until"),
            (
                counts && self.kind != LaunchesNeverJoin,
                "has a count, which is for launches-never-join",
            ),
            (ends_first, "needs an until that is later than its at"),
        ])
        .or_else(|| scenario.unknown_group(self.group.as_ref()))
    }
}
