//! A scenario's groups, their launch templates, and the hosts that it starts with.

use std::collections::BTreeMap;

use ballast_core::model::Attribute;
use ballast_sim::{GROUP, Home, HostSpec, HostType, World};

use crate::scenario::{Hosts, Outside, Scenario};

/// A group's name in the simulator, where the first must have the one that the functions are given.
pub(super) fn group_name(scenario: &Scenario, index: usize) -> String {
    let name = scenario.groups[index].name.as_ref().filter(|_| index > 0);
    name.map_or_else(|| GROUP.to_owned(), |name| format!("{GROUP}-{}", name.0))
}

/// The versions of a group's launch template, by the minute that each comes. The first has none.
pub(super) fn templates(scenario: &Scenario, group: usize) -> BTreeMap<Option<u32>, Vec<HostType>> {
    let mut versions = BTreeMap::<_, Vec<_>>::new();
    for kind in scenario.hosts.iter().filter(|kind| kind.group_index(scenario) == Some(group)) {
        versions.entry(kind.at.map(|at| at.0)).or_default().push(kind.host_type());
    }
    versions.entry(None).or_insert_with(|| vec![Hosts::default().host_type()]);
    versions
}

/// Adds the groups and their hosts, and returns the hosts' ids in the order that numbers them.
/// `least` is how many the first group would need for all the tasks.
pub(super) fn add(scenario: &Scenario, least: u32, world: &mut World) -> Vec<String> {
    for (index, group) in scenario.groups.iter().enumerate() {
        let made = world.group_named(&group_name(scenario, index));
        (made.min, made.max, made.zones) = (group.min.0, group.max.0, group.zones.0 as usize);
        made.types = templates(scenario, index).remove(&None).unwrap_or_default();
        made.capacity_provider = group.capacity_provider.clone().map(|name| name.0);
        made.follows_latest = group.latest_template;
    }
    let mut hosts = Vec::new();
    for kind in &scenario.hosts {
        hosts.extend((0..kind.count()).map(|_| add_one(kind, scenario, world)));
    }
    for (index, group) in scenario.groups.iter().enumerate() {
        let name = group_name(scenario, index);
        let mut own =
            scenario.hosts.iter().filter(|kind| kind.group_index(scenario) == Some(index));
        if own.all(|kind| kind.count.is_none()) {
            let wanted = if index == 0 { least } else { 0 };
            hosts.extend(world.add_hosts_to(&name, wanted.max(group.min.0).min(group.max.0)));
        }
        let made = world.group_named(&name);
        made.resize(made.desired);
    }
    hosts
}

fn add_one(kind: &Hosts, scenario: &Scenario, world: &mut World) -> String {
    let group = group_name(scenario, kind.group_index(scenario).unwrap_or(0));
    let home = match kind.outside {
        None => Home::Group(&group),
        Some(Outside::Ec2) => Home::NoGroup,
        Some(Outside::Anywhere) => Home::Anywhere,
    };
    let host = world.add_host_to(home, kind.host_type(), kind.zone.map(|zone| zone.0));
    if kind.kept {
        world.protect_host(&host);
        world.set_attribute(&host, Attribute::Keep.name(), "true");
    }
    host
}

/// The largest of these, less its boot tasks and the daemons that every host runs.
pub(super) fn room_on_largest(types: &[HostType], scenario: &Scenario) -> HostSpec {
    let Some(largest) = types.iter().max_by_key(|kind| (kind.spec.cpu, kind.spec.memory_mib))
    else {
        return HostSpec::default();
    };
    let daemons = scenario.services.iter().filter(|s| s.daemon && s.runs_on_any_host());
    let mut room = largest.spec.clone();
    for task in daemons.map(|daemon| daemon.task()).chain(largest.boot_tasks.iter().cloned()) {
        room.cpu = room.cpu.saturating_sub(task.cpu);
        room.memory_mib = room.memory_mib.saturating_sub(task.memory_mib);
    }
    room
}
