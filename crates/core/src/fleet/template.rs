//! What a new host of the group would bring. It is what the newest hosts really brought.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::index::{Fleet, Host, Role, Work};
use super::memory::{Kind, Template};
use crate::model::{Group, Labels, LaunchTemplate, Port, Resources};

/// A standalone task that starts this soon after its host registers may have come with the host.
const BOOT_TIME: SignedDuration = SignedDuration::from_secs(120);
/// So many hosts with the same early task are no coincidence.
const HOSTS_TO_PROVE: usize = 3;

/// The template, brought up to date with the group's hosts.
pub(super) fn learn(
    known: &Template,
    fleet: &Fleet<'_>,
    group: &Group,
    now: Timestamp,
) -> Template {
    let members = fleet.hosts.iter().filter(|host| group.members.contains_key(host.id()));
    let members: Vec<_> = members.collect();
    let launches_from = resolve(known, &members, group);
    let is_current = |host: &&Host<'_>| launches_from.gave(host, group);
    let current: Vec<_> = members.iter().copied().filter(is_current).collect();
    let outdated = known.outdated || known.kinds.is_empty() || known.launches_from != launches_from;
    if current.is_empty() {
        let guess = if known.kinds.is_empty() {
            kinds_of(fleet, &members, now)
        } else {
            known.kinds.clone()
        };
        return Template { launches_from, outdated, kinds: guess };
    }

    let mut kinds = if outdated { Vec::new() } else { known.kinds.clone() };
    for mut seen in kinds_of(fleet, &current, now) {
        let Some(kind) = kinds.iter_mut().find(|kind| kind.is_like(&seen.instance_type, seen.size))
        else {
            kinds.push(seen);
            continue;
        };
        // Retiring the newest host must not bring back what older ones show.
        if seen.registered_at >= kind.registered_at {
            let proven_before = !kind.boot_tasks_unproven && kind.boot_tasks == seen.boot_tasks;
            let came_with_a_launch =
                seen.registered_at > kind.registered_at && kind.boot_tasks_unproven;
            seen.boot_tasks_unproven &= !proven_before && !came_with_a_launch;
            *kind = seen;
        }
    }
    kinds.sort_by_key(|kind| kind.size);
    Template { launches_from, outdated: false, kinds }
}

/// The group's launch template, with `$Latest` or `$Default` as the newest host has had it.
fn resolve(known: &Template, members: &[&Host<'_>], group: &Group) -> LaunchTemplate {
    let given = &group.launch_template;
    if !given.floats() {
        return given.clone();
    }
    let same_template = known.launches_from.name == given.name;
    let known_at =
        known.kinds.iter().map(|kind| kind.registered_at).max().filter(|_| same_template);
    let launched = members.iter().filter_map(|host| {
        let instance = group.members.get(host.id()).filter(|i| i.template_name == given.name)?;
        Some((host.registration().registered_at, &instance.template_version))
    });
    // Of hosts that registered together, the one with the highest number.
    let newest = launched.chain(known_at.map(|at| (at, &known.launches_from.version)));
    let newest = newest.max_by_key(|(at, version)| (*at, version.parse::<u64>().ok()));
    LaunchTemplate { version: newest.map_or(&given.version, |(_, v)| v).clone(), ..given.clone() }
}

impl LaunchTemplate {
    /// Whether the host was launched from this, as far as its group says.
    pub(super) fn gave(&self, host: &Host<'_>, group: &Group) -> bool {
        let Self { name, version, instance_types } = self;
        group.members.get(host.id()).is_none_or(|instance| {
            (&instance.template_name, &instance.template_version) == (name, version)
                && (instance_types.is_empty() || instance_types.contains(&instance.instance_type))
        })
    }
}

impl Kind {
    pub(super) fn is_like(&self, instance_type: &str, size: Resources) -> bool {
        self.instance_type == instance_type && self.size == size
    }
}

/// One kind for each instance type and size among these hosts, the smallest first.
pub(super) fn kinds_of(fleet: &Fleet<'_>, hosts: &[&Host<'_>], now: Timestamp) -> Vec<Kind> {
    let mut alike = BTreeMap::<_, Vec<&Host<'_>>>::new();
    for host in hosts {
        let registration = host.registration();
        alike.entry((registration.registered, &registration.instance_type)).or_default().push(host);
    }
    let boot = StartsWith::of(hosts, now);
    let kind = |hosts: Vec<&Host<'_>>| {
        let newest = hosts.iter().max_by_key(|host| host.registration().registered_at)?;
        let mut labels = newest.labels().clone();
        labels.attributes.retain(|name, _| name != Labels::ZONE && name != Labels::SUBNET);
        // The very newest may not have started its own yet.
        let booted = hosts.iter().filter(|host| boot.on(host).next().is_some());
        let booted = booted.max_by_key(|host| host.registration().registered_at);
        let boot_tasks = booted.into_iter().flat_map(|host| boot.on(host));
        let add =
            |sum: Resources, work: &Work<'_>| sum.zip(work.task.shape.size, u32::saturating_add);
        Some(Kind {
            instance_type: newest.registration().instance_type.to_string(),
            registered_at: newest.registration().registered_at,
            size: newest.registration().registered,
            labels,
            reserved_ports: reserved_ports(fleet, &hosts),
            boot_tasks: boot_tasks.fold(Resources::default(), add),
            boot_tasks_unproven: booted.is_some_and(|host| boot.guessed_on(host).next().is_some())
                && boot.witnesses < HOSTS_TO_PROVE,
        })
    };
    alike.into_values().filter_map(kind).collect()
}

/// The ports that a new host will have taken too, such as 22: those that every host has taken, and
/// no service's task explains.
fn reserved_ports(fleet: &Fleet<'_>, hosts: &[&Host<'_>]) -> Vec<Port> {
    let explains = |host: &Host<'_>, port: &Port| {
        let takes =
            |shape: Option<&crate::model::Shape>| shape.is_some_and(|s| s.ports.contains(port));
        match host.is_unread() {
            true => fleet.workloads.iter().any(|w| w.version.live > 0 && takes(w.shape())),
            false => host.work.iter().any(|work| takes(fleet.shape(work))),
        }
    };
    let on_every_host =
        |port: &&Port| hosts.iter().all(|h| h.registration().taken_ports.contains(port));
    let ports = hosts.iter().take(1).flat_map(|host| host.registration().taken_ports.iter());
    let unexplained =
        |port: &&Port| hosts.iter().take(HOSTS_TO_PROVE).all(|host| !explains(host, port));
    ports.filter(on_every_host).filter(unexplained).copied().collect()
}

/// The standalone tasks that a new host will probably start with, and needs room for: boot-time
/// tasks, and any family that came early on every host. Some hosts' may have been restarted since,
/// so two thirds will do, with the newest, if each has one.
pub(super) struct StartsWith<'a> {
    families: BTreeSet<&'a str>,
    witnesses: usize,
}

impl<'a> StartsWith<'a> {
    pub(super) fn of(hosts: &[&Host<'a>], now: Timestamp) -> Self {
        let shows = |host: &&&Host<'a>| {
            !host.is_unread() && (host.age(now) >= BOOT_TIME || early_jobs(host).next().is_some())
        };
        let witnesses = hosts.iter().filter(shows);
        let mut tasks_by_host = BTreeMap::<&str, Vec<usize>>::new();
        for host in witnesses.clone() {
            for family in BTreeSet::from_iter(early_jobs(host).map(|job| job.task.family())) {
                let tasks = host.jobs().filter(|job| job.task.family() == family).count();
                tasks_by_host.entry(family).or_default().push(tasks);
            }
        }
        let newest = witnesses.clone().map(|host| host.registration().registered_at).max();
        let newest = witnesses.clone().filter(|h| Some(h.registration().registered_at) == newest);
        let on_newest =
            BTreeSet::from_iter(newest.flat_map(|h| early_jobs(h)).map(|job| job.task.family()));
        let witnesses = witnesses.count();
        tasks_by_host.retain(|family, tasks| {
            let alone = tasks.iter().filter(|&&tasks| tasks == 1).count();
            tasks.len() == witnesses || (on_newest.contains(family) && alone * 3 >= witnesses * 2)
        });
        Self { families: tasks_by_host.into_keys().collect(), witnesses }
    }

    pub(super) fn on<'h>(&self, host: &'h Host<'h>) -> impl Iterator<Item = &'h Work<'h>> {
        host.work.iter().filter(|work| work.role == Role::Boot).chain(self.guessed_on(host))
    }

    fn guessed_on<'h>(&self, host: &'h Host<'h>) -> impl Iterator<Item = &'h Work<'h>> {
        early_jobs(host).filter(|work| self.families.contains(work.task.family()))
    }
}

fn early_jobs<'h, 'a>(host: &'h Host<'a>) -> impl Iterator<Item = &'h Work<'a>> {
    let booted_at = host.registration().registered_at + BOOT_TIME;
    host.jobs().filter(move |work| work.task.created_at.is_some_and(|at| at <= booted_at))
}
