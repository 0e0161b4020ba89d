//! A scenario's groups, their launch templates, and the hosts that it starts with.

use ballast_core::model::Attribute;
use ballast_sim::{Home, HostType, ManagedScaling, World};

use crate::scenario::{HostNumber, Hosts, Outside, Scenario};
use crate::{InputError, Mode};

/// Adds the groups, with no hosts. Managed scaling needs each to have a capacity provider.
pub(super) fn add_groups(scenario: &Scenario, mode: Mode, world: &mut World) {
    world.groups[0].rename(scenario.groups[0].name());
    for (index, group) in scenario.groups.iter().enumerate() {
        let made = world.group_named(group.name());
        (made.min, made.max, made.zones) = (group.min.0, group.max.0, group.zones.0 as usize);
        made.first_zone = group.first_zone.0;
        made.types = scenario.templates(index).remove(&None).unwrap_or_default();
        // No name in a scenario has a dot.
        let made_up = mode.manages(group).then(|| format!("{}.provider", group.name()));
        made.capacity_provider = group.capacity_provider.clone().map(|name| name.0).or(made_up);
        made.template.named_as = group.version_name();
        made.template.parameter_images = (!group.new_image_at.is_empty()).then_some(1);
        made.tags.clone_from(&group.tags.0);
        made.suspended.extend((!group.az_rebalance).then(|| "AZRebalance".to_owned()));
    }
}

/// Turns on managed scaling, for the groups that have it in this mode.
pub(super) fn add_managed_scaling(scenario: &Scenario, mode: Mode, world: &mut World) {
    for (index, group) in scenario.groups.iter().enumerate().filter(|(_, it)| mode.manages(it)) {
        let types = scenario.templates(index).into_values().flatten();
        let boot_seconds = types.filter_map(|kind| kind.boot_seconds).max().unwrap_or(0);
        // ECS's default of 300 s would be unfair to it: this is just enough for a host to boot.
        let mut managed = ManagedScaling::new(u64::from(boot_seconds) + 30);
        managed.target_percent = group.managed_target.map_or(100, |target| target.0);
        managed.protects_hosts = group.managed_protection;
        managed.by_scaling_plan = group.managed_by_scaling_plan;
        world.groups[index].managed = Some(managed);
    }
}

/// Adds the hosts, and returns their ids in the order that numbers them. `least` is how many each
/// group would need for its tasks.
pub(super) fn add(scenario: &Scenario, least: &[u32], world: &mut World) -> Vec<String> {
    let mut hosts = Vec::new();
    for kind in &scenario.hosts {
        hosts.extend((0..kind.count()).map(|_| add_one(kind, scenario, world)));
    }
    for (index, group) in scenario.groups.iter().enumerate() {
        if is_sized(scenario, index) {
            let count = least[index].max(group.min.0).min(group.max.0);
            hosts.extend(world.add_hosts_to(group.name(), count));
        }
        let made = world.group_named(group.name());
        made.resize(made.desired);
    }
    hosts
}

/// Whether the scenario leaves it open how many hosts the group starts with.
pub(super) fn is_sized(scenario: &Scenario, group: usize) -> bool {
    let mut own = scenario.hosts.iter().filter(|kind| kind.group_index(scenario) == Some(group));
    own.all(|kind| kind.count.is_none())
}

/// The ids of the starting `hosts` that have these numbers. `what` asks for them.
pub(super) fn numbered(
    numbers: &[HostNumber],
    hosts: &[String],
    what: &str,
) -> Result<Vec<String>, InputError> {
    let id = |number: &HostNumber| {
        let (number, count) = (number.0, hosts.len());
        let missing = || format!("{what} needs host {number}, but it starts with {count}");
        hosts.get(number as usize - 1).cloned().ok_or_else(|| InputError(missing()))
    };
    numbers.iter().map(id).collect()
}

fn add_one(kind: &Hosts, scenario: &Scenario, world: &mut World) -> String {
    let group = scenario.groups[kind.group_index(scenario).unwrap_or(0)].name();
    let home = match kind.outside {
        None => Home::Group(group),
        Some(Outside::Ec2) => Home::NoGroup,
        Some(Outside::Anywhere) => Home::Anywhere,
        Some(Outside::Managed) => Home::ManagedInstances,
    };
    let host = world.add_host(home, kind.host_type(), kind.zone.map(|zone| zone.0));
    if kind.keep {
        world.protect_host(&host);
        world.set_attribute(&host, Attribute::Keep.name(), "true");
    }
    host
}

/// The largest of these, less its boot tasks and the daemons that every host runs.
pub(super) fn room_on_largest(types: &[HostType], scenario: &Scenario) -> HostType {
    let Some(largest) = types.iter().max_by_key(|kind| (kind.cpu, kind.memory_mib)) else {
        return HostType::default();
    };
    let daemons = scenario.services.iter().filter(|s| s.daemon && s.runs_on_any_host());
    let mut room = largest.clone();
    let at_boot = largest.boot_tasks.iter().map(|boot| boot.task.clone());
    for task in daemons.map(|daemon| daemon.task()).chain(at_boot) {
        room.cpu = room.cpu.saturating_sub(task.cpu);
        room.memory_mib = room.memory_mib.saturating_sub(task.memory_mib);
    }
    room
}
