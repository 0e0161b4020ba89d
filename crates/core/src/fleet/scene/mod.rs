//! The cluster as one step of a plan sees it: each host with its group, its state and its room.

mod group;
mod preference;
mod replacing;

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::memory::{BRIEF_DISCONNECTION, Memory, RecentJob, Wait};
use super::observed::{Fleet, Host, State, Workload, due};
use super::placement::{Headroom, Interfaces, Site, Zones};
use super::reasons::Due;
use crate::model::{Lifecycle, Member};
use crate::settings::CapacitySettings;
pub(crate) use group::{Ending, GroupView};

#[derive(Clone)]
pub(crate) struct Scene<'a> {
    pub(crate) fleet: &'a Fleet<'a>,
    /// In the order of the list.
    pub(crate) groups: Vec<GroupView<'a>>,
    pub(crate) memory: &'a Memory,
    pub(crate) settings: &'a CapacitySettings,
    pub(crate) now: Timestamp,
    /// By the index of a host: the index of its group, and its place there.
    memberships: Vec<Option<(usize, &'a Member)>>,
    states: Vec<State>,
    dues: Vec<Option<Due>>,
    sites: Vec<Site<'a>>,
    /// The hosts, fullest first. Filling them in that order leaves the largest room for last. Those that
    /// will be replaced follow the others, so that what fits without their room also fits with it.
    by_fullness: Vec<usize>,
    /// The hosts that are connected, and that ECS calls IMPAIRED.
    pub(crate) impaired: Vec<&'a Host<'a>>,
    pub(crate) headroom: &'a [Headroom],
}

impl<'a> Scene<'a> {
    /// The memory must know each of the groups.
    pub(crate) fn new(
        fleet: &'a Fleet<'a>,
        memory: &'a Memory,
        settings: &'a CapacitySettings,
        now: Timestamp,
    ) -> Self {
        let groups = &fleet.snapshot.groups;
        let interfaces = Interfaces::new(fleet, settings, &memory.interface_limits);
        let memberships = Vec::from_iter(fleet.hosts.iter().map(|host| {
            let mut groups = groups.iter().enumerate();
            groups.find_map(|(index, seen)| Some((index, seen.members.get(host.id())?)))
        }));
        let mut groups = Vec::from_iter(groups.iter().enumerate().map(|(index, seen)| {
            GroupView::new(
                fleet,
                (index, seen),
                &memory.groups[&seen.name],
                &interfaces,
                settings,
                now,
            )
        }));
        preference::find_peers(&mut groups);
        let state = |host: &Host<'_>| {
            State::of(host.registration(), memberships[host.index].unzip().1, now)
        };
        let states = Vec::from_iter(fleet.hosts.iter().map(state));
        let dues = Vec::from_iter(fleet.hosts.iter().map(|host| {
            let (group, _) = memberships[host.index].filter(|(_, member)| member.counts())?;
            due::of(fleet, (&groups[group], host), settings, now)
        }));
        let sites = Vec::from_iter(fleet.hosts.iter().map(|host| {
            let mut site = Site::of_host(fleet, host, &interfaces).with_daemons(fleet, host);
            let group = memberships[host.index].unzip().0;
            let can_go_to_zero = |&group: &usize| groups[group].min == 0 && !groups[group].declined;
            site.preference = group.filter(can_go_to_zero).map_or(0, |it| groups[it].preference);
            site.keeps_headroom_of = group.filter(|&group| {
                let away = groups[group].memory.health.disconnected_for(host.id(), now);
                !host.registration().impaired && away.is_none_or(|time| time < BRIEF_DISCONNECTION)
            });
            if group.is_some_and(|group| groups[group].has_failed(host)) {
                (site.takes_tasks, site.keeps_headroom_of) = (false, None);
            }
            site
        }));
        let is_impaired =
            |it: &&Host<'_>| it.registration().connected && it.registration().impaired;
        let (impaired, headroom) = (fleet.hosts.iter().filter(is_impaired).collect(), &[]);
        let mut scene = Self {
            fleet,
            groups,
            memory,
            settings,
            now,
            memberships,
            states,
            dues,
            sites,
            by_fullness: Vec::new(),
            impaired,
            headroom,
        };
        let mut hosts = Vec::from_iter(&fleet.hosts);
        hosts.sort_by_cached_key(|it| (scene.will_be_replaced(it), scene.site(it).room.free));
        scene.by_fullness = hosts.iter().map(|host| host.index).collect();
        scene
    }

    /// The same, with these hosts in another state.
    pub(crate) fn with<'h>(
        &self,
        hosts: impl IntoIterator<Item = &'h Host<'h>>,
        state: State,
    ) -> Self {
        let mut scene = self.clone();
        hosts.into_iter().for_each(|host| scene.states[host.index] = state);
        scene
    }

    /// The same, with only the room that the group's replacements may count on. That of the hosts that are
    /// to be replaced won't last, and to use its peers' would leave the zones uneven.
    pub(crate) fn with_room_to_replace_in(&self, group: &GroupView<'_>) -> Self {
        let mut scene = self.clone();
        for (site, host) in scene.sites.iter_mut().zip(&self.fleet.hosts) {
            site.takes_tasks &= !self.will_be_replaced(host) && !self.is_a_peers(host, group);
        }
        scene
    }

    /// The same, where this group's room is no headroom, and takes only the moved tasks that are bound to it.
    pub(crate) fn without_room_in(&self, group: &GroupView<'_>) -> Self {
        let mut scene = self.clone();
        for host in self.members(group, |_| true) {
            let site = &mut scene.sites[host.index];
            (site.preference, site.keeps_headroom_of) = (usize::MAX, None);
        }
        scene
    }

    /// The same, where these hosts get no moved task.
    pub(crate) fn with_set_aside(&self, hosts: &[&Host<'_>]) -> Self {
        let mut scene = self.clone();
        hosts.iter().for_each(|host| scene.sites[host.index].is_set_aside = true);
        scene
    }

    pub(crate) fn with_headroom(&self, headroom: &'a [Headroom]) -> Self {
        Self { headroom, ..self.clone() }
    }

    /// The same, with these members of each group terminated.
    pub(crate) fn with_ending(&self, endings: Vec<Vec<Ending<'a>>>) -> Self {
        let ids = BTreeSet::from_iter(endings.iter().flatten().map(|ending| ending.id));
        let hosts = self.fleet.hosts.iter().filter(|host| ids.contains(host.id()));
        let mut scene = self.with(hosts, State::Leaving);
        for (group, ending) in scene.groups.iter_mut().zip(endings) {
            group.booting.retain(|id| !ids.contains(id.as_str()));
            group.overdue.retain(|id| !ids.contains(id.as_str()));
            group.ending = ending;
        }
        scene
    }

    pub(crate) fn group_of(&self, host: &Host<'_>) -> Option<&GroupView<'a>> {
        self.memberships[host.index].map(|(group, _)| &self.groups[group])
    }

    pub(crate) fn is_in(&self, host: &Host<'_>, group: &GroupView<'_>) -> bool {
        self.memberships[host.index].is_some_and(|(index, _)| index == group.index)
    }

    /// Whether someone has protected it from scale-in.
    pub(crate) fn is_protected(&self, host: &Host<'_>) -> bool {
        self.memberships[host.index]
            .is_some_and(|(group, member)| self.groups[group].protects(member))
    }

    /// Whether an operator has pinned it, in either way.
    pub(crate) fn is_kept(&self, host: &Host<'_>) -> bool {
        host.registration().attributes.keep || self.is_protected(host)
    }

    /// Whether it is terminating, is sick and ends in this run, or has had a Spot interruption warning.
    pub(crate) fn will_end(&self, host: &Host<'_>) -> bool {
        let is_ended = |(group, member): (usize, &Member)| {
            member.lifecycle == Lifecycle::Terminating
                || self.groups[group].ending.iter().any(|it| it.id == host.id())
        };
        self.memberships[host.index].is_some_and(is_ended)
            || host.registration().attributes.is_interrupted(self.now)
    }

    /// Auto Scaling's word for it, as an old agent may not give one.
    pub(crate) fn zone(&self, host: &Host<'_>) -> &'a str {
        self.memberships[host.index].map_or("", |(_, member)| &member.zone)
    }

    pub(crate) fn state(&self, host: &Host<'_>) -> State {
        self.states[host.index]
    }

    pub(crate) fn hosts(
        &self,
        wanted: impl Fn(State) -> bool,
    ) -> impl Iterator<Item = &'a Host<'a>> {
        self.fleet.hosts.iter().filter(move |host| wanted(self.state(host)))
    }

    /// The same, of one group.
    pub(crate) fn members(
        &self,
        group: &GroupView<'_>,
        wanted: impl Fn(State) -> bool,
    ) -> impl Iterator<Item = &'a Host<'a>> {
        self.hosts(wanted).filter(move |host| self.is_in(host, group))
    }

    pub(crate) fn site(&self, host: &Host<'_>) -> &Site<'a> {
        &self.sites[host.index]
    }

    /// The host's site, if its replica tasks were not on it.
    pub(crate) fn vacated(&self, host: &Host<'a>) -> Site<'a> {
        self.site(host).vacated(self.fleet, host)
    }

    /// The hosts that ECS may place tasks on, fullest first.
    pub(crate) fn open_hosts(&self) -> impl Iterator<Item = &'a Host<'a>> {
        self.by_fullness
            .iter()
            .filter(move |&&index| self.states[index].keeps_its_tasks())
            .map(|&index| &self.fleet.hosts[index])
    }

    pub(crate) fn open_sites(&self) -> impl Iterator<Item = &Site<'a>> {
        self.open_hosts().map(|host| self.site(host))
    }

    /// The group's zones without these hosts, or the sick ones that it is losing.
    pub(crate) fn zones_without(
        &self,
        group: &GroupView<'a>,
        going: impl Fn(&Host<'_>) -> bool,
    ) -> Zones<'a> {
        let sick = group.ending.iter().map(|ending| ending.id);
        let going = BTreeSet::from_iter(
            self.members(group, |_| true).filter(|host| going(host)).map(Host::id).chain(sick),
        );
        Zones::of(group.auto_scaling, |id| going.contains(id))
    }

    /// Whether this capacity provider is known to be another group's.
    pub(crate) fn is_foreign(&self, provider: Option<&str>, group: &GroupView<'_>) -> bool {
        let provider = provider.and_then(|name| self.fleet.snapshot.providers.as_ref()?.get(name));
        provider.is_some_and(|provider| provider.group != group.name())
    }

    /// The standalone tasks of the last day, each with the group that ran it.
    pub(crate) fn recent_jobs(&self) -> impl Iterator<Item = (&GroupView<'a>, &'a RecentJob)> {
        let group = |job: &RecentJob| self.groups.iter().find(|group| group.name() == job.group);
        self.memory.recent_jobs.iter().filter_map(move |job| Some((group(job)?, job)))
    }

    pub(crate) fn wait(&self, workload: Option<&Workload<'_>>) -> Option<&'a Wait> {
        // Mostly nothing waits, and a key is slow to make.
        let waits = &self.memory.waits;
        waits.get(&workload.filter(|_| !waits.is_empty())?.key())
    }
}
