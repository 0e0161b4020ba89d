//! How a group comes to its desired capacity, keeps its zones even, and refreshes its instances.

use super::Work;
use crate::record::Topic;
use crate::{Group, HostType, World};

/// How long a replacement serves before the host that it replaces is terminated.
const WARM_UP_SECONDS: u64 = 120;
/// From a rise of the desired capacity to the launch, as recorded on a real account.
const LAUNCH_DELAY_SECONDS: u64 = 10;
/// From a failed launch to the next try.
const RETRY_SECONDS: u64 = 60;
/// When in each minute the alarms and managed scaling act.
const STEERED_AT_SECOND: u64 = 30;

impl Group {
    fn wants_rebalancing(&self) -> bool {
        let sizes = self.zone_sizes();
        let (least, most) = (sizes.iter().min(), sizes.iter().max());
        let uneven = least.zip(most).is_some_and(|(least, most)| most - least > 1);
        uneven && self.refresh.is_none() && self.runs("AZRebalance")
    }
}

impl World {
    pub(crate) fn groups_due(&self) -> Option<u64> {
        let due = |group: &Group| {
            let is_steered = group.managed.is_some()
                || !(group.policies.is_empty() && group.host_policies.is_empty());
            let is_settled = group.members.len() == group.desired as usize
                && group.launch_at.is_none()
                && group.blocked_above.is_none()
                && group.swap.is_none()
                && group.refresh.is_none()
                && !group.wants_rebalancing();
            match is_settled {
                true => is_steered.then(|| self.next_in_period(60, STEERED_AT_SECOND)),
                false => Some(self.now()),
            }
        };
        self.groups.iter().filter_map(due).min()
    }

    pub(crate) fn advance_groups(&mut self) {
        for group in 0..self.groups.len() {
            if self.now() % 60 == STEERED_AT_SECOND {
                self.run_policies(group);
                self.run_managed_scaling(group);
            }
            self.advance_group(group);
        }
    }

    fn advance_group(&mut self, group: usize) {
        self.finish_swap(group);
        let found = &self.groups[group];
        let (size, swapping) = (found.members.len(), found.swap.is_some());
        let wanted = found.desired as usize + usize::from(swapping);
        self.scale_out(group, wanted);
        self.scale_in(group, wanted);
        if size == wanted && !swapping {
            self.advance_refresh(group);
            self.rebalance(group);
        }
    }

    fn scale_out(&mut self, group: usize, wanted: usize) {
        let (now, found) = (self.now(), &mut self.groups[group]);
        let size = found.members.len();
        if size < wanted && now >= *found.launch_at.get_or_insert(now + LAUNCH_DELAY_SECONDS) {
            for _ in size..wanted {
                self.launch(group, None);
            }
        }
        let found = &mut self.groups[group];
        found.launch_at.take_if(|_| found.members.len() >= wanted);
    }

    fn scale_in(&mut self, group: usize, wanted: usize) {
        while self.groups[group].members.len() > wanted && self.groups[group].runs("Terminate") {
            let Some(victim) = self.victim(group) else {
                let found = &mut self.groups[group];
                if found.blocked_above.replace(found.desired) != Some(found.desired) {
                    self.add_activity(group, Work::BlockedScaleIn);
                }
                return;
            };
            self.begin_termination(victim);
        }
        self.groups[group].blocked_above = None;
    }

    pub(crate) fn next_host_type(&mut self, group: usize) -> HostType {
        self.rng.choice(&self.groups[group].types).cloned().unwrap_or_default()
    }

    fn launch(&mut self, group: usize, zone: Option<usize>) -> Option<usize> {
        let (now, found) = (self.now(), &mut self.groups[group]);
        if !found.runs("Launch") || now < found.retry_at {
            return None;
        }
        if found.launches_fail {
            found.retry_at = now + RETRY_SECONDS;
            self.add_activity(group, Work::FailedLaunch);
            self.note_group(group, "a launch fails");
            return None;
        }
        let mut host_type = self.next_host_type(group);
        let found = &mut self.groups[group];
        if found.launches_that_never_join > 0 {
            found.launches_that_never_join -= 1;
            host_type.boot_seconds = None;
        }
        let mut machine = found.machine(host_type, zone);
        if found.zones_that_never_join.contains(&machine.zone) {
            machine.host_type.boot_seconds = None;
        }
        let index = self.create_instance(machine, Some(group), true);
        self.record.launches += 1;
        self.note(Topic::Host, self.instances[index].id.clone(), "launched");
        Some(index)
    }

    pub(crate) fn is_protected(&self, index: usize) -> bool {
        self.instances[index].protected || self.is_protected_by_ecs(index)
    }

    /// The default termination policy: a largest zone, the oldest outdated version of the launch
    /// template, then chance. It is blind to tasks.
    fn victim(&mut self, group: usize) -> Option<usize> {
        let found = &self.groups[group];
        let rank = |index: usize| {
            let machine = &self.instances[index].machine;
            let version = machine.template_version;
            let is_outdated = version != found.template.in_use;
            (found.members_in(machine.zone), is_outdated, std::cmp::Reverse(version))
        };
        let mut open = Vec::from_iter(found.members.iter().copied());
        open.retain(|&index| !self.is_protected(index));
        let first = open.iter().map(|&index| rank(index)).max()?;
        open.retain(|&index| rank(index) == first);
        self.rng.choice(open)
    }

    /// How many of a group's members were launched less than so many seconds ago.
    pub(super) fn warming(&self, group: usize, seconds: u64) -> u32 {
        let members = self.groups[group].members.iter();
        members.filter(|&&i| self.instances[i].is_younger_than(seconds, self.now())).count() as u32
    }

    fn finish_swap(&mut self, group: usize) {
        let Some((new, old)) = self.groups[group].swap else { return };
        if !self.instances[new].counts() || !self.instances[old].counts() {
            self.groups[group].swap = None;
        } else if !self.instances[new].is_younger_than(WARM_UP_SECONDS, self.now()) {
            self.groups[group].swap = None;
            self.begin_termination(old);
        }
    }

    /// Launches a replacement ahead. False if the launch fails.
    fn swap(&mut self, group: usize, old: usize, zone: Option<usize>) -> bool {
        let swap = self.launch(group, zone).map(|new| (new, old));
        self.groups[group].swap = swap;
        swap.is_some()
    }

    fn advance_refresh(&mut self, group: usize) {
        let found = &self.groups[group];
        let Some(refresh) = found.refresh else { return };
        let draining =
            self.unknowns.refresh_waits_for_drain && found.members.len() < found.listed.len();
        if draining || self.warming(group, WARM_UP_SECONDS) > 0 {
            return;
        }
        let mut old = found.members.range(..refresh.below).copied();
        match old.find(|&index| !self.instances[index].protected) {
            Some(old) if refresh.launch_first => {
                self.swap(group, old, Some(self.instances[old].machine.zone));
            }
            Some(old) => self.begin_termination(old),
            None => {
                self.groups[group].refresh = None;
                self.note_group(group, "the instance refresh is done");
            }
        }
    }

    /// AZRebalance: launches in the smallest zone, then terminates in the largest.
    fn rebalance(&mut self, group: usize) {
        if !self.groups[group].wants_rebalancing() {
            return;
        }
        let (victim, found) = (self.victim(group), &self.groups[group]);
        let most = found.zone_sizes().into_iter().max();
        let in_largest =
            |&old: &usize| Some(found.members_in(self.instances[old].machine.zone)) == most;
        if victim.filter(in_largest).is_some_and(|old| self.swap(group, old, None)) {
            self.record.rebalances += 1;
            self.note_group(group, "AZRebalance replaces a host");
        }
    }
}
