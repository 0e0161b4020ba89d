//! One group, as a plan sees it: what it would launch, and whether it can.

use std::collections::BTreeMap;
use std::ops::Deref;

use jiff::{SignedDuration, Timestamp};

use super::index::{Fleet, Host};
use super::memory::{GroupMemory, Kind};
use super::placement::interfaces::Interfaces;
use super::placement::{Allowed, Site};
use super::{Finding, Sickness};
use crate::model::{Group, Member, Provider};
use crate::settings::{CapacitySettings, ScalingMode};

/// After a failed launch, a group is not counted on for this long.
const FAILURE_STANDS_FOR: SignedDuration = SignedDuration::from_mins(10);
/// Auto Scaling has tried to fill a request by this time.
const REQUEST_TRIED_WITHIN: SignedDuration = SignedDuration::from_secs(110);

#[derive(Clone)]
pub(super) struct GroupView<'a> {
    /// Its place in the order of preference.
    pub(super) index: usize,
    pub(super) auto_scaling: &'a Group,
    pub(super) memory: &'a GroupMemory,
    /// A new host of each kind, in each zone: the zones of the first kind, then those of the next.
    pub(super) prospects: Vec<Site<'a>>,
    /// The zones that it launches in.
    pub(super) zones: Vec<&'a str>,
    /// The ids of the members that have been launched, and are expected to register.
    pub(super) booting: Vec<&'a String>,
    /// The sick members that this run terminates.
    pub(super) ending: Vec<Ending<'a>>,
    /// Why its size must be left alone.
    pub(super) objections: Vec<Finding>,
    /// The mode is one that acts, and the plan for this group is only reported.
    pub(super) declined: bool,
    /// A request would bring instances, whether or not they then join.
    pub(super) can_launch: bool,
}

/// A sick member that is terminated.
#[derive(Debug, Clone, Copy)]
pub(super) struct Ending<'a> {
    pub(super) id: &'a str,
    pub(super) sickness: Sickness,
    /// The group's minimum allows a decrement. Without one, the group replaces the instance itself.
    pub(super) decrement: bool,
}

impl Deref for GroupView<'_> {
    type Target = Group;

    fn deref(&self) -> &Group {
        self.auto_scaling
    }
}

impl<'a> GroupView<'a> {
    pub(super) fn new(
        fleet: &Fleet<'a>,
        (index, auto_scaling): (usize, &'a Group),
        memory: &'a GroupMemory,
        interfaces: &Interfaces,
        settings: &CapacitySettings,
        now: Timestamp,
    ) -> Self {
        let mut zones = Vec::from_iter(auto_scaling.zones.iter().map(String::as_str));
        if zones.is_empty() {
            zones.push("");
        }
        // If all its zones fail, the fault is not a zone's.
        let fails = |zone: &str| memory.health.zone_fails(zone, now);
        let has_a_sound_zone = !zones.iter().all(|zone| fails(zone));
        let mut prospects = Vec::new();
        for kind in &memory.template.next.kinds {
            let capabilities = memory.template.capabilities_of(kind, fleet, auto_scaling);
            prospects.extend(zones.iter().map(|zone| {
                let mut site = Site::of_kind(fleet, kind, (zone, capabilities), interfaces);
                site.takes_tasks = !(has_a_sound_zone && fails(zone));
                site.keeps_headroom_of = site.takes_tasks.then_some(index);
                site
            }));
        }
        let unregistered = fleet.snapshot.unregistered(auto_scaling);

        let consolidates = settings.mode == ScalingMode::Consolidate;
        let providers = fleet.snapshot.providers.as_ref().filter(|_| consolidates);
        let provider = providers.map(|all| auto_scaling.provider(all));
        let objections = [
            memory.steered_by.clone().map(Finding::Steered),
            auto_scaling.weighted.then_some(Finding::Weighted),
            provider.and_then(objection_to_consolidating),
            consolidates.then(|| ignored_by_ecs(fleet, &prospects)).flatten(),
        ];
        let objections = Vec::from_iter(objections.into_iter().flatten());
        let declined = settings.mode.acts() && !objections.is_empty();
        let is_recent = |at| now.duration_since(at) < FAILURE_STANDS_FOR;
        Self {
            index,
            auto_scaling,
            memory,
            prospects,
            zones,
            booting: unregistered.filter(|id| memory.health.expects(id)).collect(),
            ending: Vec::new(),
            can_launch: !declined
                && !auto_scaling.suspends("Launch")
                && !memory.launch_failed_at.is_some_and(is_recent),
            declined,
            objections,
        }
    }

    pub(super) fn name(&self) -> &'a str {
        &self.auto_scaling.name
    }

    /// Whether someone has protected the member from scale-in, and means it.
    pub(super) fn protects(&self, member: &Member) -> bool {
        member.protected && !self.memory.protected_by_ecs
    }

    /// How many hosts it will launch itself, in the place of those that are ending.
    pub(super) fn replacements(&self) -> u32 {
        self.ending.iter().map(|ending| u32::from(!ending.decrement)).sum()
    }

    /// How many hosts it has launched, or is about to in the place of others.
    pub(super) fn coming(&self) -> u32 {
        self.booting.len() as u32 + self.replacements()
    }

    /// How many of its next hosts can be counted on, with no further request.
    pub(super) fn on_the_way(&self) -> u32 {
        if self.delivers() {
            self.coming() + self.desired.saturating_sub(self.size())
        } else if self.memory.health.hosts_fail_to_join() {
            0
        } else {
            self.booting.len() as u32
        }
    }

    /// Each kind of new host, with its sites.
    pub(super) fn kinds(&self) -> impl Iterator<Item = (&'a Kind, &[Site<'a>])> + Clone {
        self.memory.template.next.kinds.iter().zip(self.prospects.chunks(self.zones.len()))
    }

    /// Whether the host was launched from what the group launches now.
    pub(super) fn is_current(&self, host: &Host<'_>) -> bool {
        self.memory.template.launches_from.gave(host, self)
    }

    pub(super) fn launches_fail(&self, now: Timestamp) -> bool {
        self.memory.sees_launches_fail(self.auto_scaling, now)
    }

    pub(super) fn suspends_launches(&self) -> bool {
        self.auto_scaling.suspends("Launch")
    }

    /// Whether the hosts that it is asked for can be expected to come, and to take tasks.
    pub(super) fn delivers(&self) -> bool {
        self.can_launch && !self.memory.health.hosts_fail_to_join()
    }
}

/// Managed scaling would never launch the room again for a service that has a launch type, or
/// that doesn't fit the group's smallest type.
fn ignored_by_ecs(fleet: &Fleet<'_>, prospects: &[Site<'_>]) -> Option<Finding> {
    fleet.replicas().find_map(|workload| {
        let (name, shape) = (workload.name().to_owned(), workload.shape());
        prospects.iter().find(|site| !matches!(site.allows(workload), Allowed::No(_)))?;
        let is_too_small = |site: &Site<'_>| shape.is_some_and(|it| site.room.slots(it) == 0);
        match workload.shares.is_empty() {
            true => Some(Finding::NoProvider(name)),
            false => prospects.iter().any(is_too_small).then_some(Finding::TooLargeForEcs(name)),
        }
    })
}

fn steered_by<'g>(group: &'g Group, settings: &CapacitySettings) -> Option<&'g String> {
    let is_welcome =
        |name: &String| settings.mode == ScalingMode::Consolidate && group.is_managed_scaling(name);
    group.policies.iter().find(|name| !is_welcome(name))
}

/// Ballast only removes hosts in `consolidate`, so managed scaling must be there to add them. Below
/// a target of 100% it keeps hosts empty on purpose, and would launch each removed one again.
fn objection_to_consolidating(provider: Option<&Provider>) -> Option<Finding> {
    match provider.and_then(|provider| provider.target_percent) {
        None => Some(Finding::NotManaged),
        Some(target) => (target < 100).then_some(Finding::KeepsSpareHosts(target)),
    }
}

impl GroupMemory {
    /// Takes in what steers the group, and how its launches go.
    pub(super) fn watch(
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
    fn sees_launches_fail(&self, group: &Group, now: Timestamp) -> bool {
        let was_tried = group.launches.latest_at > self.asked_at
            || now.duration_since(self.asked_at) >= REQUEST_TRIED_WITHIN;
        group.launch_failure().is_some() && was_tried
    }
}
