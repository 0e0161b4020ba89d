//! An Auto Scaling group's settings and members.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::{Activity, LaunchTemplate};
use crate::api::queue_arn;
use crate::host_type::Machine;
use crate::{GROUP, HostPolicy, HostType, ManagedScaling, StepPolicy, World, arn};

/// The termination hook.
#[derive(Debug, Clone)]
pub struct Hook {
    pub heartbeat_seconds: u64,
    /// Someone else plays its notices, and a host in service begins to terminate at the first
    /// heartbeat for it. Only TerminateInstanceInAutoScalingGroup sends one. AWS has no such thing;
    /// sample events need it.
    pub played_by_hand: bool,
}

#[derive(Debug)]
pub struct Group {
    pub min: u32,
    pub max: u32,
    pub desired: u32,
    /// How many zones it spans, from the index of the first.
    pub zones: usize,
    pub first_zone: usize,
    /// Each launch is one of these, by chance.
    pub types: Vec<HostType>,
    pub hook: Option<Hook>,
    pub suspended: BTreeSet<String>,
    pub policies: Vec<StepPolicy>,
    /// ECS managed scaling, with managed draining.
    pub managed: Option<ManagedScaling>,
    pub launches_fail: bool,
    /// The capacity provider of the hosts that it launches from now on.
    pub capacity_provider: Option<String>,
    pub template: LaunchTemplate,
    /// So many of its next launches come into service, and never register.
    pub launches_that_never_join: u32,
    /// The hosts that it launches into these zones, by index, do the same.
    pub zones_that_never_join: BTreeSet<usize>,
    pub host_policies: Vec<HostPolicy>,
    /// A new host comes into service only once it has registered, as in the `cluster` templates.
    pub has_launch_hook: bool,
    pub tags: BTreeMap<String, String>,
    /// The names of the scaling policies that were put there disabled.
    pub disabled_policies: BTreeSet<String>,
    pub hook_name: String,
    /// The ARN that its hook notifies. Only the simulated queue's leads anywhere.
    pub hook_target: Option<String>,
    pub(crate) name: String,
    /// The instances that it lists.
    pub(crate) listed: BTreeSet<usize>,
    /// Those that count toward the desired capacity, and how many of them each zone has.
    pub(crate) members: BTreeSet<usize>,
    pub(super) members_by_zone: BTreeMap<usize, usize>,
    pub(crate) refresh: Option<Refresh>,
    /// While it is below its desired capacity, when it begins to launch.
    pub(super) launch_at: Option<u64>,
    /// The desired capacity that protected instances keep it above.
    pub(super) blocked_above: Option<u32>,
    /// After a failed launch it tries no other until then.
    pub(super) retry_at: u64,
    /// A replacement launched ahead, and the instance that it replaces.
    pub(super) swap: Option<(usize, usize)>,
    /// The oldest is first.
    pub(crate) activities: Vec<Activity>,
}

impl Default for Group {
    fn default() -> Self {
        Self {
            min: 0,
            max: 100,
            desired: 0,
            zones: 3,
            first_zone: 0,
            types: vec![HostType::default()],
            hook: Some(Hook { heartbeat_seconds: 3600, played_by_hand: false }),
            suspended: BTreeSet::new(),
            policies: Vec::new(),
            managed: None,
            launches_fail: false,
            capacity_provider: None,
            template: LaunchTemplate::default(),
            launches_that_never_join: 0,
            zones_that_never_join: BTreeSet::new(),
            host_policies: Vec::new(),
            has_launch_hook: false,
            tags: BTreeMap::new(),
            disabled_policies: BTreeSet::new(),
            hook_name: crate::HOOK.to_owned(),
            hook_target: Some(queue_arn()),
            name: GROUP.to_owned(),
            listed: BTreeSet::new(),
            members: BTreeSet::new(),
            members_by_zone: BTreeMap::new(),
            refresh: None,
            launch_at: None,
            blocked_above: None,
            retry_at: 0,
            swap: None,
            activities: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Refresh {
    /// Instances below this index are to be replaced.
    pub(super) below: usize,
    pub(super) launch_first: bool,
}

impl Group {
    /// Moves the desired capacity, within the bounds.
    pub fn resize(&mut self, desired: u32) {
        self.desired = desired.min(self.max).max(self.min);
    }

    /// As a scheduled action does: the desired capacity rises to it, and doesn't fall with it.
    pub fn set_minimum(&mut self, min: u32) {
        self.min = min;
        self.resize(self.desired);
    }

    /// Starts an instance refresh, one host at a time.
    pub fn start_refresh(&mut self, launch_first: bool) {
        let below = self.listed.last().map_or(0, |newest| newest + 1);
        self.refresh = Some(Refresh { below, launch_first });
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many instances it lists, those that are terminating included.
    pub fn hosts(&self) -> u32 {
        self.listed.len() as u32
    }

    /// Gives it another name, before anything has used the old one.
    pub fn rename(&mut self, name: &str) {
        name.clone_into(&mut self.name);
    }

    pub fn is_refreshing(&self) -> bool {
        self.refresh.is_some()
    }

    pub(crate) fn arn(name: &str) -> String {
        let id = "00000000-0000-4000-8000-000000000000";
        arn("autoscaling", format_args!("autoScalingGroup:{id}:autoScalingGroupName/{name}"))
    }

    /// What a launch of this type would bring, in the given zone or else in the emptiest.
    pub(crate) fn machine(&self, host_type: HostType, zone: Option<usize>) -> Machine {
        let emptiest = || self.zone_indices().min_by_key(|&zone| self.members_in(zone));
        let zone = zone.or_else(emptiest).unwrap_or(0);
        Machine::on_ec2(host_type, zone, self.capacity_provider.clone(), &self.template)
    }

    pub(crate) fn count_member(&mut self, instance: usize, zone: usize) {
        self.listed.insert(instance);
        self.members.insert(instance);
        *self.members_by_zone.entry(zone).or_default() += 1;
    }

    /// It stays listed.
    pub(crate) fn discount_member(&mut self, instance: usize, zone: usize) {
        if self.members.remove(&instance) {
            self.members_by_zone.entry(zone).and_modify(|members| *members -= 1);
        }
    }

    pub fn zone_indices(&self) -> Range<usize> {
        self.first_zone..self.first_zone + self.zones.max(1)
    }

    /// How many instances it counts in the zone, those that it has lost unawares included.
    pub fn members_in(&self, zone: usize) -> usize {
        self.members_by_zone.get(&zone).copied().unwrap_or(0)
    }

    /// The same for each of its zones.
    pub fn zone_sizes(&self) -> Vec<usize> {
        self.zone_indices().map(|zone| self.members_in(zone)).collect()
    }

    pub(crate) fn is_drained_by_ecs(&self) -> bool {
        self.managed.as_ref().is_some_and(|managed| managed.drains)
    }

    pub(super) fn runs(&self, process: &str) -> bool {
        !self.suspended.contains(process)
    }
}

impl World {
    pub(crate) fn group_index(&self, name: &str) -> Option<usize> {
        self.groups.iter().position(|group| group.name == name)
    }

    pub(crate) fn group_of(&self, instance: usize) -> Option<&Group> {
        self.instances[instance].group.map(|group| &self.groups[group])
    }

    pub(crate) fn note_group(&mut self, group: usize, text: impl Into<String>) {
        // With one group, a timeline has no need to say which.
        let name = if self.groups.len() == 1 { "" } else { &self.groups[group].name };
        self.note(crate::Topic::Group, name.to_owned(), text);
    }
}
