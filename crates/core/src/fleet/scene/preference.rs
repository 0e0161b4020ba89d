//! The order in which groups are preferred. It is that of the list, but a group for each zone is like one group.
//!
//! Groups are *peers* if they are listed together, span as many zones but share none, and launch like hosts.
//! The one whose zones have the fewest hosts grows first, and shrinks last.

use super::{GroupView, Scene};
use crate::fleet::memory::Kind;
use crate::fleet::observed::{Host, State};

/// Gives peers one preference, and notes how uneven they are.
pub(super) fn find_peers(groups: &mut [GroupView<'_>]) {
    for index in 1..groups.len() {
        let (group, last) = (&groups[index], groups[index - 1].preference);
        let covers = |some: &[GroupView<'_>], of: &GroupView<'_>| {
            some.iter().any(|it| of.shares_a_zone(it) && of.is_like(it))
        };
        // A list may give each zone's Spot group and then its fallback, which is no peer of the next zone's Spot.
        let leads_its_zones =
            !covers(&groups[..last], group) && covers(&groups[index + 1..], group);
        let is_a_peer = |it: &GroupView<'_>| {
            !group.shares_a_zone(it)
                && group.zones.len() == it.zones.len()
                && group.is_like(it)
                && !(leads_its_zones && covers(&groups[..last], it))
        };
        if groups[last..index].iter().all(is_a_peer) {
            groups[index].preference = last;
        }
        let group = &groups[index];
        let earlier = groups[..group.preference].iter().filter(|it| group.is_like(it));
        let members = earlier.flat_map(|it| it.members.values()).filter(|it| it.counts());
        let there = members.filter(|it| group.zones.contains(&it.zone.as_str())).count();
        groups[index].earlier_hosts = there as u32;
    }
    for peers in groups.chunk_by_mut(|a, b| a.preference == b.preference) {
        let (all, count) =
            (peers.iter().map(GroupView::hosts_in_zones).sum::<u32>(), peers.len() as u32);
        for group in peers.iter_mut().filter(|it| !it.suspends("AZRebalance")) {
            // A smaller difference is not worth moving tasks for, and the next rise or fall evens it.
            if 3 * group.hosts_in_zones() * count < 2 * all {
                group.behind_by = all.div_ceil(count) - group.hosts_in_zones();
            }
        }
    }
}

impl GroupView<'_> {
    pub(crate) fn shares_a_zone(&self, other: &GroupView<'_>) -> bool {
        self.zones.iter().any(|zone| other.zones.contains(zone))
    }

    /// Whether they can launch hosts with as many CPUs and GPUs, and memory within a quarter.
    fn is_like(&self, other: &GroupView<'_>) -> bool {
        let are_alike = |Kind { size: a, .. }: &Kind, Kind { size: b, .. }: &Kind| {
            (a.cpu, a.gpus) == (b.cpu, b.gpus)
                && a.memory_mib.abs_diff(b.memory_mib) <= a.memory_mib.max(b.memory_mib) / 4
        };
        self.kinds().any(|(own, _)| other.kinds().any(|(it, _)| are_alike(own, it)))
    }

    pub(crate) fn is_a_peer_of(&self, other: &GroupView<'_>) -> bool {
        self.preference == other.preference && self.index != other.index
    }

    fn hosts_in_zones(&self) -> u32 {
        self.size() + self.earlier_hosts
    }

    /// Whether it should launch hosts to take the `other` group's work: as that is its fallback, or as the
    /// zones are far from even. To empty a fallback in other zones would undo the spread that it is there for.
    pub(crate) fn takes_work_from(&self, other: &GroupView<'_>) -> bool {
        match self.is_a_peer_of(other) {
            true => self.behind_by > 0 && other.hosts_in_zones() > self.hosts_in_zones() + 1,
            false => other.preference > self.preference && self.shares_a_zone(other),
        }
    }
}

impl<'a> Scene<'a> {
    /// Whether the host is in a peer of the group.
    pub(crate) fn is_a_peers(&self, host: &Host<'_>, group: &GroupView<'_>) -> bool {
        self.group_of(host).is_some_and(|it| it.is_a_peer_of(group))
    }

    /// The groups that are less preferred than this one.
    pub(crate) fn fallbacks_of(
        &self,
        group: &GroupView<'_>,
    ) -> impl Iterator<Item = &GroupView<'a>> + Clone + use<'_, 'a> {
        let preference = group.preference;
        self.groups.iter().filter(move |it| it.preference > preference)
    }

    /// Those that give up hosts before it does: its fallbacks, and its larger peers.
    pub(crate) fn shrinking_before(
        &self,
        group: &GroupView<'_>,
    ) -> impl Iterator<Item = &GroupView<'a>> + Clone + use<'_, 'a> {
        let rank = |it: &GroupView<'_>| (it.preference, it.hosts_in_zones());
        let own = rank(group);
        self.groups.iter().filter(move |it| rank(it) > own)
    }

    /// The hosts by which the group is compared with its peers: those that serve, and its `earlier_hosts`.
    pub(crate) fn serving_in_zones_of(&self, group: &GroupView<'_>) -> u32 {
        self.members(group, State::serves).count() as u32 + group.earlier_hosts
    }
}
