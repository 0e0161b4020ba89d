//! Which hosts are to be replaced, which are new, and how far their group is with them.

use super::{GroupView, Scene};
use crate::fleet::memory::LONGEST_START;
use crate::fleet::observed::{Host, State};
use crate::fleet::placement::Zones;
use crate::fleet::reasons::Due;
use crate::model::{Task, TemplateVersion};
use crate::settings::ScalingMode;

impl<'a> Scene<'a> {
    /// Why it is to be replaced, if it is.
    pub(crate) fn due(&self, host: &Host<'_>) -> Option<Due> {
        self.dues[host.index]
    }

    /// Whether it is to be replaced, and no operator keeps it. Such a host's room won't last.
    pub(crate) fn will_be_replaced(&self, host: &Host<'_>) -> bool {
        self.due(host).is_some() && !self.is_kept(host)
    }

    /// Whether it was new, and failed to prove what its group launches.
    pub(crate) fn has_failed(&self, host: &Host<'_>) -> bool {
        self.group_of(host).is_some_and(|group| group.has_failed(host))
    }

    /// Whether a read lacks that could show some of the group's hosts to be outdated.
    fn is_version_unread(&self, group: &GroupView<'_>) -> bool {
        let had_an_image =
            group.memory.replacement.as_ref().is_some_and(|it| it.launches.1.is_some());
        let version = self.fleet.version(group);
        version.map_or(
            group.launch_template.floats() || had_an_image,
            TemplateVersion::names_a_parameter,
        )
    }

    /// The same, where such hosts should be replaced.
    pub(crate) fn is_blind_to_outdated(&self, group: &GroupView<'_>) -> bool {
        self.settings.replace_outdated_hosts
            && self.settings.mode != ScalingMode::Consolidate
            && self.is_version_unread(group)
    }

    /// The group's hosts that could show whether what it launches is sound.
    pub(crate) fn new_hosts(&self, group: &GroupView<'_>) -> impl Iterator<Item = &'a Host<'a>> {
        let (memory, is_unread) =
            (group.memory.replacement.as_ref(), self.is_version_unread(group));
        self.members(group, State::serves).filter(move |host| {
            let is_new =
                || memory.is_some_and(|it| it.is_after_launch(host.registration().registered_at));
            self.due(host).is_none()
                && self.fleet.outdated(group, host).is_none()
                && (!is_unread || is_new())
        })
    }

    /// Whether the group has new hosts, and none has yet proven itself. One that is given no task may
    /// never do so, and then counts only while an old host is retiring.
    pub(crate) fn is_proving(&self, group: &GroupView<'_>) -> bool {
        let is_on_trial = |host: &Host<'_>| {
            !group.has_failed(host)
                && (host.age(self.now) < LONGEST_START || self.is_replacing(group))
        };
        group.memory.replacement.as_ref().is_some_and(|it| it.proof.is_none())
            && (!group.booting.is_empty() || self.new_hosts(group).any(is_on_trial))
    }

    /// Whether one of its hosts that are to be replaced is retiring.
    pub(crate) fn is_replacing(&self, group: &GroupView<'_>) -> bool {
        self.old_and_retiring(group).next().is_some()
    }

    pub(crate) fn old_and_retiring(
        &self,
        group: &GroupView<'_>,
    ) -> impl Iterator<Item = &'a Host<'a>> {
        self.members(group, State::is_retiring)
            .filter(|host| self.due(host).is_some() && !group.has_failed(host))
    }

    /// The tasks that ECS has placed on a new host, and that can show whether it is sound.
    pub(crate) fn given_to<'h>(&self, host: &'h Host<'h>) -> impl Iterator<Item = &'h Task> {
        let work = host.work.iter().filter(|it| it.role.is_work());
        work.filter(|it| !self.fleet.came_with(host, it)).map(|it| it.task)
    }

    /// Whether it is to be replaced, and its group can be relied on for a successor.
    pub(crate) fn has_a_sure_successor(&self, host: &Host<'_>) -> bool {
        self.due(host).and(self.group_of(host)).is_some_and(|it| it.is_proven() && it.delivers())
    }

    /// Once what its group launches is proven, one host at a time may go whatever the minimum and the
    /// zones say, as the group itself launches another in that zone.
    pub(crate) fn is_replaced_in_place(&self, host: &Host<'_>, zones: &Zones<'_>) -> bool {
        let in_place = |group: &GroupView<'_>| {
            // No other host may be going.
            group.is_proven()
                && group.may_not_keep_one_more()
                && zones.total() >= group.size().min(group.max)
        };
        self.due(host).is_some() && self.group_of(host).is_some_and(in_place)
    }
}
