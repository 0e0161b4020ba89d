//! The cluster as one step of a plan sees it: each host with its state and its room.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::index::{Fleet, Host};
use super::lifecycle::State;
use super::placement::Site;
use super::placement::interfaces::Interfaces;
use super::placement::zones::Zones;
use super::{GroupSnapshot, Memory, Sickness};
use crate::model::{Group, Member, Shape};
use crate::settings::CapacitySettings;

/// Healthy agents reconnect several times an hour, which must not launch a host for the headroom.
pub(super) const BRIEF_DISCONNECTION: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone)]
pub(super) struct Scene<'a> {
    pub(super) fleet: &'a Fleet<'a>,
    pub(super) auto_scaling: &'a GroupSnapshot,
    pub(super) memory: &'a Memory,
    pub(super) settings: &'a CapacitySettings,
    pub(super) now: Timestamp,
    /// By the index of a host.
    states: Vec<State>,
    sites: Vec<Site<'a>>,
    /// The hosts, fullest first. Filling them in that order leaves the largest room for last.
    by_fullness: Vec<usize>,
    /// A new host of each kind, in each zone: the zones of the first kind, then those of the next.
    pub(super) prospects: Vec<Site<'a>>,
    /// The zones that the group launches in.
    pub(super) zones: Vec<&'a str>,
    /// The shapes that each get the headroom.
    pub(super) headroom: &'a [Shape],
    /// The sick members that this run terminates.
    pub(super) ending: Vec<Ending<'a>>,
}

/// A sick member that is terminated.
#[derive(Debug, Clone, Copy)]
pub(super) struct Ending<'a> {
    pub(super) id: &'a str,
    pub(super) sickness: Sickness,
    /// The group's minimum allows a decrement. Without one, the group replaces the instance itself.
    pub(super) decrement: bool,
}

impl<'a> Scene<'a> {
    pub(super) fn new(
        fleet: &'a Fleet<'a>,
        auto_scaling: &'a GroupSnapshot,
        memory: &'a Memory,
        settings: &'a CapacitySettings,
        now: Timestamp,
    ) -> Self {
        let interfaces = Interfaces::new(fleet, settings, &memory.interface_limits);
        let states =
            Vec::from_iter(fleet.hosts.iter().map(|h| State::of(h, &auto_scaling.group, now)));
        let sites = Vec::from_iter(fleet.hosts.iter().map(|host| {
            let away = memory.health.disconnected_for(host.id(), now);
            let mut site = Site::of_host(fleet, host, &interfaces);
            site.keeps_headroom = states[host.index] != State::Outside
                && away.is_none_or(|time| time < BRIEF_DISCONNECTION);
            site
        }));
        let mut by_fullness = Vec::from_iter(0..sites.len());
        by_fullness.sort_by_key(|&index| sites[index].room.free);

        let mut zones = Vec::from_iter(auto_scaling.zones.iter().map(String::as_str));
        if zones.is_empty() {
            zones.push("");
        }
        let kinds = memory.template.kinds.iter();
        let prospects = kinds.flat_map(|kind| zones.iter().map(move |zone| (kind, *zone)));
        let prospects =
            prospects.map(|(kind, zone)| Site::of_kind(fleet, kind, zone, &interfaces)).collect();
        Self {
            fleet,
            auto_scaling,
            memory,
            settings,
            now,
            states,
            sites,
            by_fullness,
            prospects,
            zones,
            headroom: &[],
            ending: Vec::new(),
        }
    }

    /// The same, with these hosts in another state.
    pub(super) fn with<'h>(
        &self,
        hosts: impl IntoIterator<Item = &'h Host<'h>>,
        state: State,
    ) -> Self {
        let mut scene = self.clone();
        hosts.into_iter().for_each(|host| scene.states[host.index] = state);
        scene
    }

    pub(super) fn with_headroom(&self, headroom: &'a [Shape]) -> Self {
        Self { headroom, ..self.clone() }
    }

    pub(super) fn with_ending(&self, ending: Vec<Ending<'a>>) -> Self {
        let hosts = self.fleet.hosts.iter().filter(|host| ending.iter().any(|e| e.id == host.id()));
        let scene = self.with(hosts, State::Leaving);
        Self { ending, ..scene }
    }

    /// How many hosts the group will launch itself, in the place of those that are ending.
    pub(super) fn replacements(&self) -> u32 {
        self.ending.iter().map(|ending| u32::from(!ending.decrement)).sum()
    }

    pub(super) fn group(&self) -> &'a Group {
        &self.auto_scaling.group
    }

    pub(super) fn member(&self, host: &Host<'_>) -> Option<&'a Member> {
        self.group().members.get(host.id())
    }

    /// Auto Scaling's word for it, as an old agent may not give one.
    pub(super) fn zone(&self, host: &Host<'_>) -> &'a str {
        self.member(host).map_or("", |member| &member.zone)
    }

    pub(super) fn state(&self, host: &Host<'_>) -> State {
        self.states[host.index]
    }

    pub(super) fn hosts(
        &self,
        wanted: impl Fn(State) -> bool,
    ) -> impl Iterator<Item = &'a Host<'a>> {
        self.fleet.hosts.iter().filter(move |host| wanted(self.state(host)))
    }

    pub(super) fn site(&self, host: &Host<'_>) -> &Site<'a> {
        &self.sites[host.index]
    }

    /// The host's site, if its replica tasks were not on it.
    pub(super) fn vacated(&self, host: &Host<'a>) -> Site<'a> {
        self.site(host).vacated(self.fleet, host)
    }

    /// The hosts that ECS may place tasks on, fullest first.
    pub(super) fn open_hosts(&self) -> impl Iterator<Item = &'a Host<'a>> {
        let open = |state: State| state.serves() || state == State::Outside;
        self.by_fullness
            .iter()
            .filter(move |&&index| open(self.states[index]))
            .map(|&index| &self.fleet.hosts[index])
    }

    pub(super) fn open_sites(&self) -> impl Iterator<Item = &Site<'a>> {
        self.open_hosts().map(|host| self.site(host))
    }

    /// The ids of the members that have been launched, and are expected to register.
    pub(super) fn booting(&self) -> impl Iterator<Item = &'a String> {
        let unregistered = self.fleet.snapshot.cluster.unregistered(self.group());
        let is_ending = |id: &str| self.ending.iter().any(|ending| ending.id == id);
        unregistered.filter(move |id| self.memory.health.expects(id) && !is_ending(id))
    }

    /// The group's zones without the hosts in these states, or the sick ones that it is losing.
    pub(super) fn zones_without(&self, going: impl Fn(State) -> bool) -> Zones<'a> {
        let sick = self.ending.iter().filter(|ending| ending.decrement).map(|ending| ending.id);
        let going = BTreeSet::from_iter(self.hosts(going).map(Host::id).chain(sick));
        Zones::of(self.auto_scaling, |id| going.contains(id))
    }
}
