//! What comes out of the launch gate.

use super::Grant;
use crate::fleet::launch::ledger;
use crate::fleet::memory::{Cause, Entry};
use crate::fleet::reasons::Finding;
use crate::fleet::scene::{GroupView, Scene};

/// What a group is asked for. Only the gate can make one that changes its size.
pub(crate) struct Request {
    pub(super) desired: u32,
    /// What the hosts that it wants are for, and the size of each one's guess.
    causes: Vec<(Cause, u32)>,
    pub(crate) findings: Vec<Finding>,
}

impl Request {
    pub(in crate::fleet::launch) fn unchanged(group: &GroupView<'_>) -> Self {
        Self { desired: group.desired, causes: Vec::new(), findings: Vec::new() }
    }

    /// The group's desired capacity from now on.
    pub(crate) fn desired(&self) -> u32 {
        self.desired
    }

    /// The same, or one more if a raise is left to the next run.
    pub(crate) fn heads_for(&self) -> u32 {
        self.desired.saturating_add(self.findings.contains(&Finding::JustResized).into())
    }

    pub(crate) fn causes(&self) -> impl Iterator<Item = &Cause> {
        self.causes.iter().map(|(cause, _)| cause)
    }

    /// The group's ledger, once this request has been made.
    pub(crate) fn ledger(&self, scene: &Scene<'_>, group: &GroupView<'_>) -> Vec<Entry> {
        ledger::record(scene, group, &self.causes, self.desired)
    }

    /// The guesses share their hosts.
    pub(super) fn guess(&self) -> u32 {
        self.causes.iter().map(|(_, hosts)| *hosts).max().unwrap_or(0)
    }

    /// Notes the grant, and says whether the cause gets all that it needs. `to_try` sizes a guess.
    pub(super) fn admit(
        &mut self,
        cause: Cause,
        grant: Grant,
        to_try: impl Fn(u32) -> u32,
    ) -> bool {
        match grant {
            Grant::Nothing(why) => {
                let (service, cause) = (cause.service().map(Into::into), cause.name());
                let finding = Finding::NoLaunch { service, cause, why };
                self.findings.extend(Some(finding).filter(|it| !self.findings.contains(it)));
            }
            _ if self.causes().any(|other| *other == cause) => {}
            Grant::Guess(most) => self.causes.push((cause, to_try(most))),
            Grant::All => self.causes.push((cause, 0)),
        }
        matches!(grant, Grant::All)
    }
}
