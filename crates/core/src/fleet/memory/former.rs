//! Groups that were taken off `AUTO_SCALING_GROUPS` while some of their hosts were spare or retiring.
//!
//! A host outside the named groups may be another deployment's to retire. So only the record can say
//! which groups were this one's, and only what was begun while they were is undone.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::record::Memory;
use crate::model::{Group, Host, Lifecycle, Snapshot};
use crate::settings::CapacitySettings;

/// By name, each with when it was first seen to be off the list.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FormerGroups(BTreeMap<String, Timestamp>);

impl FormerGroups {
    /// Those that the record names and the settings don't.
    pub fn of(known: &Memory, settings: &CapacitySettings, now: Timestamp) -> Self {
        let mut groups = BTreeMap::from_iter(known.groups.keys().map(|name| (name.clone(), now)));
        groups.extend(known.former_groups.clone());
        groups.retain(|name, _| !settings.groups.contains(name));
        Self(groups)
    }

    pub fn names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    /// Those of the `groups` that have something to undo, with just the hosts concerned: a snapshot
    /// to [`take_back`](super::take_back). The other groups are forgotten.
    pub fn unfinished(&mut self, mut groups: Vec<Group>, hosts: &[Host]) -> Snapshot {
        let is_left_in = |group: &Group, host: &Host| {
            let attributes = &host.registration.attributes;
            let since = attributes.retiring.map(|it| it.since).or(attributes.spare_since);
            group.members.get(host.id()).is_some_and(|it| it.lifecycle != Lifecycle::Terminating)
                && since.zip(self.0.get(&group.name)).is_some_and(|(since, until)| since <= *until)
        };
        let hosts = hosts.iter().filter(|host| groups.iter().any(|it| is_left_in(it, host)));
        let hosts = Vec::from_iter(hosts.cloned());
        groups.retain(|group| hosts.iter().any(|host| is_left_in(group, host)));
        self.0.retain(|name, _| groups.iter().any(|group| group.name == *name));
        Snapshot { hosts, groups, ..Snapshot::default() }
    }

    /// Leaves them for the next run.
    pub fn keep_in(self, memory: &mut Memory) {
        memory.former_groups = self.0;
    }
}
