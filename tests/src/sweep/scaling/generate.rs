//! A seed's hosts, groups and settings. All that it picks is written to the timeline.

use std::collections::BTreeSet;

use ballast_lab::Rig;
use ballast_sim::{
    BackOff, Function, GROUP, Home, HostType, HostView, ManagedScaling, STATE_TABLE, ServiceSpec,
    TaskSpec, World,
};
use fastrand::Rng;

use super::settling::Watch;
use super::workload::{self, CAPABILITY};
use super::{Checker, tell};
use crate::sweep::weather::{self, one_in, pick};

/// Ballast is given the first few of these. Each group's capacity provider has the group's name.
pub(super) const GROUPS: [&str; 3] = [GROUP, "second-hosts", "third-hosts"];
/// A group that Ballast is not told about.
const OTHER_GROUP: &str = "other-hosts";

/// What a seed picked, as far as the storm and the checks need it.
#[derive(Debug, Default)]
pub(super) struct Setup {
    /// Ballast's groups, the most preferred first.
    pub(super) groups: &'static [&'static str],
    /// The mode is `consolidate`, and the model of managed scaling runs on each of them.
    pub(super) consolidates: bool,
    /// Task counts are multiplied by this.
    pub(super) scale: u32,
    pub(super) watch: Watch,
    /// In slots, or else as a percentage.
    pub(super) headroom: usize,
    pub(super) headroom_percent: usize,
    pub(super) registration_timeout: u64,
    pub(super) replace_disconnected_after: u64,
    pub(super) services: Vec<ServiceSpec>,
    /// The hosts that an operator has marked to keep.
    pub(super) kept: BTreeSet<String>,
    /// The groups whose launch template has changed.
    pub(super) changed_templates: BTreeSet<&'static str>,
    variables: Vec<(&'static str, String)>,
    boot_tasks: Vec<TaskSpec>,
    has_capability: bool,
}

impl Setup {
    /// Deploys the scaler, which forgets all that its process knew.
    pub(super) fn deploy_scaler(&self, rig: &mut Rig) -> Function {
        let variables = self.variables.iter().map(|(name, value)| (*name, value.as_str()));
        crate::scene::scaler(rig, &Vec::from_iter(variables))
    }

    pub(super) fn has_table(&self) -> bool {
        self.variables.iter().any(|(name, value)| *name == "STATE_TABLE" && !value.is_empty())
    }

    pub(super) fn is_in_a_group(&self, host: &HostView) -> bool {
        host.group.as_deref().is_some_and(|name| self.groups.contains(&name))
    }

    pub(super) fn is_large(&self) -> bool {
        self.scale > 1
    }

    /// The types of one version of a launch template.
    pub(super) fn host_types(&self, rng: &mut Rng) -> Vec<HostType> {
        let mixes: [&[&str]; 10] = [
            &["c5.large"],
            &["c5.large"],
            &["m5.large"],
            &["t3.medium"],
            &["m5.xlarge"],
            &["m6g.large"],
            &["g4dn.xlarge"],
            &["a type that no table has"],
            &["c5.large", "c5.xlarge"],
            &["m5.large", "m5.2xlarge"],
        ];
        let (trunking, gold, boot_seconds) = (one_in(rng, 3), !one_in(rng, 4), rng.u32(40..150));
        let host_type = |name: &&str| {
            let unknown = || HostType { interfaces: 3, ..HostType::default() };
            let mut host_type = HostType::named(name).unwrap_or_else(unknown);
            host_type.boot_seconds = Some(boot_seconds);
            host_type.boot_tasks = self.boot_tasks.iter().cloned().map(Into::into).collect();
            host_type.capabilities.extend(self.has_capability.then(|| CAPABILITY.to_owned()));
            host_type.attributes.extend(gold.then(|| ("tier".to_owned(), "gold".to_owned())));
            if trunking { host_type.with_trunking() } else { host_type }
        };
        pick(rng, &mixes).iter().map(host_type).collect()
    }

    pub(super) fn change_template(&mut self, world: &mut World, rng: &mut Rng, name: &'static str) {
        let types = self.host_types(rng);
        tell(world, format!("the launch template of {name} changes to {types:?}"));
        world.group_named(name).change_template(types);
        self.changed_templates.insert(name);
    }
}

pub(super) fn cluster(
    world: &mut World,
    rng: &mut Rng,
    checker: &Checker,
    groups: &'static [&'static str],
) -> Setup {
    let hosts = match rng.u32(..400) {
        0 => rng.u32(100..=300),
        1..4 => rng.u32(20..60),
        _ => rng.u32(0..=6),
    };
    let mut setup = settings(rng, groups);
    setup.scale = (hosts / 4).max(1);
    setup.watch = match rng.u32(..100) {
        0 | 1 if !setup.is_large() => Watch::PastTheCooldown,
        0..30 => Watch::UntilSettled,
        _ => Watch::Briefly,
    };
    if one_in(rng, 8) {
        setup.boot_tasks = vec![TaskSpec::sized(pick(rng, &[128, 512]), 256)];
    }
    // A host's own standalone task pins it, so hosts launched for tasks that ECS then refuses for
    // an unseen reason could never go again.
    setup.has_capability = !setup.boot_tasks.is_empty() || rng.bool();

    world.unknowns.draw_for_scaling(rng);
    world.scheduler.back_off =
        pick(rng, &[None, None, Some(BackOff::GRADUAL), Some(BackOff::REPORTED)]);
    world.scheduler.tasks_per_minute = pick(rng, &[500, 500, 60]);
    world.scheduler.events_kept = if one_in(rng, 10) { 100 } else { 8 };
    let Checker { timeout, stop_before, calm_at, .. } = checker;
    tell(world, format!("faults until {calm_at} s: {:?}", world.faults));
    tell(
        world,
        format!("the drainer's timeout is {timeout} s, with StopTask {stop_before} s before"),
    );
    tell(world, format!("the scaler has {:?}", setup.variables));
    tell(world, format!("{:?} {:?}", world.unknowns, world.scheduler));

    let mut hosts = add_group(world, rng, &mut setup, GROUP, hosts);
    for name in &groups[1..] {
        let count = if rng.bool() { 0 } else { rng.u32(1..=3 * setup.scale) };
        hosts.extend(add_group(world, rng, &mut setup, name, count));
    }
    add_outside_hosts(world, rng, &setup);
    setup.services = workload::add(world, rng, setup.scale, checker.calm_at);
    for host in hosts.iter().take(12) {
        single_out(world, rng, &mut setup, host);
    }
    for host in world.hosts() {
        let tasks = host.service_tasks + host.jobs;
        let (id, host_type, zone, group) = (host.id, host.instance_type, host.zone, host.group);
        tell(
            world,
            format!("{id} is a {host_type} of {group:?} in zone {zone}, with {tasks} tasks"),
        );
    }
    setup
}

fn settings(rng: &mut Rng, groups: &'static [&'static str]) -> Setup {
    let (headroom, headroom_percent) =
        pick(rng, &[(0, 0), (0, 0), (1, 0), (2, 0), (2, 0), (0, 10)]);
    let headroom_text =
        if headroom_percent > 0 { format!("{headroom_percent}%") } else { headroom.to_string() };
    let registration_timeout = pick(rng, &[900, 900, 300, 0]);
    let replace_disconnected_after = pick(rng, &[0, 0, 0, 600]);
    let size = pick(rng, &["auto", "auto", "auto", "256"]);
    let consolidates = one_in(rng, 5);
    let variables = vec![
        ("SCALING_MODE", if consolidates { "consolidate" } else { "direct" }.to_owned()),
        ("AUTO_SCALING_GROUPS", groups.join(",")),
        ("CONTAINER_MAX_CPU", size.to_owned()),
        ("CONTAINER_MAX_MEMORY", size.to_owned()),
        ("HEADROOM", headroom_text),
        ("SCALE_IN_AFTER", pick(rng, &[0, 60, 300]).to_string()),
        ("AWSVPC_TASKS_PER_HOST", pick(rng, &["", "", "", "2", "10"]).to_owned()),
        ("DISRUPTION_BUDGET", pick(rng, &[20, 20, 100]).to_string()),
        ("REGISTRATION_TIMEOUT", registration_timeout.to_string()),
        ("REPLACE_DISCONNECTED_AFTER", replace_disconnected_after.to_string()),
        ("STATE_TABLE", if one_in(rng, 6) { "" } else { STATE_TABLE }.to_owned()),
    ];
    Setup {
        groups,
        consolidates,
        headroom,
        headroom_percent,
        registration_timeout,
        replace_disconnected_after,
        variables,
        ..Setup::default()
    }
}

fn add_group(
    world: &mut World,
    rng: &mut Rng,
    setup: &mut Setup,
    name: &'static str,
    hosts: u32,
) -> Vec<String> {
    let group = world.group_named(name);
    group.types = setup.host_types(rng);
    group.zones = rng.usize(1..=3);
    if one_in(rng, 3) {
        group.template.named_as = ballast_sim::VersionName::Latest;
    }
    group.capacity_provider = (setup.consolidates || !one_in(rng, 3)).then(|| name.to_owned());
    group.managed = setup.consolidates.then(|| managed_scaling(rng));
    group.suspended.extend(one_in(rng, 6).then(|| "AZRebalance".to_owned()));
    let ids = world.add_hosts_to(name, hosts);
    let group = world.group_named(name);
    group.min = rng.u32(..=hosts.min(2));
    group.max =
        if one_in(rng, 4) { rng.u32(hosts.max(1)..=8 * setup.scale) } else { 30 * setup.scale };
    let text = format!(
        "{name} has {} to {} hosts in {} zones, $Latest {}, provider {:?}, suspended {:?}: {:?} {:?}",
        group.min,
        group.max,
        group.zones,
        group.template.named_as == ballast_sim::VersionName::Latest,
        group.capacity_provider,
        group.suspended,
        group.managed,
        group.types,
    );
    tell(world, text);
    if one_in(rng, 10) {
        setup.change_template(world, rng, name);
    }
    ids
}

fn managed_scaling(rng: &mut Rng) -> ManagedScaling {
    let mut managed = ManagedScaling::new(pick(rng, &[180, 300]));
    managed.target_percent = if one_in(rng, 8) { 80 } else { 100 };
    // The drainer's promises are about the hosts that wait for its own hook.
    (managed.protects_hosts, managed.drains) = (!one_in(rng, 4), false);
    managed
}

fn add_outside_hosts(world: &mut World, rng: &mut Rng, setup: &Setup) {
    if one_in(rng, 6) {
        let other = world.group_named(OTHER_GROUP);
        (other.types, other.hook) = (setup.host_types(rng), None);
        other.capacity_provider = Some(OTHER_GROUP.to_owned());
        world.add_hosts_to(OTHER_GROUP, rng.u32(1..=2));
    }
    for home in [Home::NoGroup, Home::Anywhere] {
        if one_in(rng, 10) {
            world.add_host(home, setup.host_types(rng).remove(0), None);
        }
    }
}

/// Gives some hosts a reason to stay.
fn single_out(world: &mut World, rng: &mut Rng, setup: &mut Setup, host: &str) {
    let what = match rng.u32(..30) {
        0..3 => {
            let seconds = Some(rng.u64(60..5000)).filter(|_| !one_in(rng, 3));
            let runs = world.run_job(host, weather::task(rng), seconds);
            format!("runs a job for {seconds:?} s: {runs}")
        }
        3 => {
            world.protect_tasks(host, true);
            "has protected tasks".to_owned()
        }
        // Beside managed scaling, protection is ECS's to set and to clear.
        4 if !setup.consolidates => {
            world.protect_host(host);
            "is protected from scale-in".to_owned()
        }
        5 => {
            world.set_attribute(host, "ballast.keep", "true");
            setup.kept.insert(host.to_owned());
            "is marked keep".to_owned()
        }
        _ => return,
    };
    tell(world, format!("{host} {what}"));
}
