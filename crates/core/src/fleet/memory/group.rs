//! Watches what steers a group, and whether its launches fail.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::record::GroupMemory;
use crate::model::{Group, Provider};
use crate::settings::{CapacitySettings, ScalingMode};

/// Auto Scaling has tried to fill a request by this time.
const REQUEST_TRIED_WITHIN: SignedDuration = SignedDuration::from_secs(110);

impl GroupMemory {
    /// Takes in what steers the group, and how its launches go.
    pub(crate) fn watch(
        &mut self,
        group: &Group,
        providers: Option<&BTreeMap<String, Provider>>,
        settings: &CapacitySettings,
        now: Timestamp,
    ) {
        if !group.policies_unread {
            self.steered_by = steered_by(group, settings).cloned();
        }
        if let Some(providers) = providers {
            self.protected_by_ecs = group.provider(providers).is_some_and(|p| p.protects_hosts);
        }
        self.protected_by_ecs &= settings.mode == ScalingMode::Consolidate;
        if self.sees_launches_fail(group, now) {
            self.launch_failed_at = Some(now);
        } else if self.launch_failed_at.is_some_and(|at| self.has_had_a_host_since(at)) {
            self.launch_failed_at = None;
        }
    }

    fn has_had_a_host_since(&self, time: Timestamp) -> bool {
        self.template.kinds.iter().any(|kind| kind.registered_at > time)
    }

    /// Just after a new request, the latest launch is still that of an older one.
    pub(crate) fn sees_launches_fail(&self, group: &Group, now: Timestamp) -> bool {
        let was_tried = group.launches.latest_at > self.asked_at
            || now.duration_since(self.asked_at) >= REQUEST_TRIED_WITHIN;
        group.launch_failure().is_some() && was_tried
    }
}

fn steered_by<'g>(group: &'g Group, settings: &CapacitySettings) -> Option<&'g String> {
    let is_welcome =
        |name: &String| settings.mode == ScalingMode::Consolidate && group.is_managed_scaling(name);
    group.policies.iter().find(|name| !is_welcome(name))
}
