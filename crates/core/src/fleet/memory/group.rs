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
        let has_ecs_policy = group.policies.iter().any(|name| group.is_managed_scaling(name));
        if providers.is_some() || !(has_ecs_policy || group.policies_unread) {
            let provider = providers.and_then(|all| group.provider(all));
            self.managed_target = provider.and_then(|it| it.target_percent);
            self.protected_by_ecs =
                provider.is_some_and(|it| it.protects_hosts && it.target_percent.is_some());
        }
        if !group.policies_unread {
            // With a target that is not known, ECS may launch each removed host again.
            let may_work_beside =
                self.managed_target.is_some() || settings.mode == ScalingMode::Consolidate;
            let is_welcome = |name: &&String| may_work_beside && group.is_managed_scaling(name);
            self.steered_by = group.policies.iter().find(|name| !is_welcome(name)).cloned();
        }
        // The metrics for scaling policies never read the activities.
        let is_unread = group.launches.unread && settings.mode.acts();
        let not_grown = self.unfilled.filter(|&(_, size)| group.size() <= size);
        self.unfilled = (is_unread && group.size() < group.desired)
            .then(|| (not_grown.map_or(now, |(since, _)| since), group.size()));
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
        let is_overdue = |since| now.duration_since(since) >= REQUEST_TRIED_WITHIN;
        let was_tried = group.launches.latest_at > self.asked_at || is_overdue(self.asked_at);
        (group.launch_failure().is_some() && was_tried)
            || self.unfilled.is_some_and(|(since, _)| is_overdue(since))
    }
}
