//! What a new host of the group would bring: what the newest hosts really brought, and for a type
//! that has yet to be seen, what EC2 says of it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::record::{Kind, Known, Next, Template};
use crate::fleet::observed::{Fleet, Host, Role, Workload};
use crate::model::{
    BOOT_TIME, Group, InstanceType, Labels, LaunchTemplate, Port, Resources, Status,
};

/// ECS's agent takes these on every host.
const RESERVED_PORTS: [u16; 5] = [22, 2375, 2376, 51678, 51679];
/// An image from an SSM parameter can gain a capability, with no new version of the template.
const LACK_STANDS_FOR: SignedDuration = SignedDuration::from_hours(24);
/// So many hosts with the same port taken are no coincidence.
const HOSTS_TO_PROVE: usize = 3;

/// The template, brought up to date with the group's hosts.
pub(crate) fn learn(
    known: &Template,
    fleet: &Fleet<'_>,
    group: &Group,
    now: Timestamp,
) -> Template {
    let members = fleet.hosts.iter().filter(|host| group.members.contains_key(host.id()));
    let members = Vec::from_iter(members);
    let launches_from = resolve(known, fleet, &members, group);
    let current = Vec::from_iter(members.iter().copied().filter(|h| launches_from.gave(h, group)));
    let was_outdated =
        known.outdated || known.kinds.is_empty() || known.launches_from != launches_from;
    let outdated = was_outdated && current.is_empty();
    let mut kinds = if was_outdated && !outdated { Vec::new() } else { known.kinds.clone() };
    let witnesses = if outdated && kinds.is_empty() { &members } else { &current };
    for seen in kinds_of(fleet, witnesses, now) {
        match kinds.iter_mut().find(|kind| kind.is_like(&seen.instance_type, seen.size)) {
            // Retiring the newest host must not bring back what older ones show.
            Some(kind) if seen.registered_at < kind.registered_at => {}
            Some(kind) if seen.boot_tasks_unknown => {
                let Kind { boot_tasks, boot_tasks_unproven, boot_tasks_unknown, .. } = *kind;
                *kind = Kind { boot_tasks, boot_tasks_unproven, boot_tasks_unknown, ..seen };
            }
            Some(kind) => *kind = seen,
            None => kinds.push(seen),
        }
    }
    kinds.sort_by_key(|kind| kind.size);
    Template { next: next(fleet, group, &kinds, outdated, now), launches_from, outdated, kinds }
}

/// The `seen` kinds that the group still launches, and an estimate for each other type.
fn next(fleet: &Fleet<'_>, group: &Group, seen: &[Kind], outdated: bool, now: Timestamp) -> Next {
    let (facts, given) = (&fleet.snapshot.facts, &group.launch_template);
    let version = facts.versions.get(&group.name);
    let types = match &given.instance_types[..] {
        [] => version.map_or(&[][..], |version| version.instance_type.as_slice()),
        listed => listed,
    };
    let mut kinds = seen.to_vec();
    // A type that is no longer launched is never seen again, so newer hosts speak for it.
    let is_fresh = |kind: &Kind| now.duration_since(kind.registered_at) < LACK_STANDS_FOR;
    for kind in kinds.iter_mut().filter(|it| !is_fresh(it)) {
        kind.lacks.retain(|name| seen.iter().any(|it| is_fresh(it) && it.lacks.contains(name)));
    }
    for kind in kinds.iter_mut().filter(|_| outdated) {
        // A new template can change the image, and whatever the user data sets.
        kind.labels.attributes.retain(|name, _| name.starts_with("ecs.") && name != "ecs.ami-id");
        (kind.is_estimate, kind.lacks) = (true, BTreeSet::new());
    }
    let unseen = types.iter().filter(|name| seen.iter().all(|kind| kind.instance_type != **name));
    let estimates = unseen.map(|name| Some(estimate(fleet, name, facts.types.get(name)?, &kinds)));
    let estimates = Vec::from_iter(estimates);
    let may_differ =
        estimates.contains(&None) || version.map_or(given.floats(), |_| types.is_empty());
    kinds.retain(|kind| types.is_empty() || types.contains(&kind.instance_type));
    kinds.extend(estimates.into_iter().flatten());
    kinds.sort_by_key(|kind| kind.size);

    // A host that registered before its group got a capacity provider doesn't have it.
    let mut providers = fleet.snapshot.providers.iter().flatten();
    if let Some((name, _)) = providers.find(|(_, provider)| provider.group == group.name) {
        kinds.iter_mut().for_each(|kind| kind.labels.capacity_provider = Some(name.clone()));
    }
    let known = if kinds.is_empty() || (outdated && (types.is_empty() || may_differ)) {
        Known::None
    } else if may_differ {
        Known::Some
    } else {
        Known::All
    };
    Next { kinds, known }
}

/// A host of this type, which is otherwise like the newest of the other `kinds` of its architecture.
fn estimate(fleet: &Fleet<'_>, name: &str, facts: &InstanceType, kinds: &[Kind]) -> Kind {
    let is_akin = |kind: &Kind| kind.labels.architecture() == Some(&facts.architecture);
    let like = kinds.iter().max_by_key(|kind| (is_akin(kind), kind.registered_at));
    let like = like.cloned().unwrap_or(Kind { boot_tasks_unknown: true, ..Kind::default() });
    // Trunking is a setting of the account. With no host to show it, too few are better than too many.
    let has_trunk = fleet.hosts.is_empty() || fleet.hosts.iter().any(|h| h.labels().has_trunk());
    let shared = like.labels.attributes.iter().filter(|_| is_akin(&like));
    let attributes = (shared.map(|(name, value)| (name.as_str(), value.as_str())))
        .chain([("ecs.instance-type", name), (Labels::ARCHITECTURE, &facts.architecture)])
        .chain(has_trunk.then_some((Labels::TRUNK, "")));
    // The kernel keeps up to a tenth of the memory, and more on the smallest types.
    let unsure_mib = (facts.size.memory_mib / 10).max(128).min(facts.size.memory_mib);
    Kind {
        instance_type: name.into(),
        size: Resources { memory_mib: facts.size.memory_mib - unsure_mib, ..facts.size },
        labels: Labels::read(attributes, like.labels.capacity_provider.as_deref()),
        reserved_ports: RESERVED_PORTS.map(Port::Tcp).into(),
        boot_tasks_unproven: true,
        is_estimate: true,
        has_a_twin: is_akin(&like) && !like.is_estimate,
        lacks: BTreeSet::new(),
        unsure_mib,
        ..like
    }
}

/// The group's launch template, with `$Latest` or `$Default` as EC2 has it, or else the newest host.
fn resolve(
    known: &Template,
    fleet: &Fleet<'_>,
    members: &[&Host<'_>],
    group: &Group,
) -> LaunchTemplate {
    let given = &group.launch_template;
    if !given.floats() {
        return given.clone();
    }
    if let Some(version) = fleet.snapshot.facts.versions.get(&group.name) {
        return LaunchTemplate { version: version.number.clone(), ..given.clone() };
    }
    // What was known stands until a newer host shows otherwise, so a read that fails changes nothing.
    let last =
        Some(&known.launches_from).filter(|it| it.name == given.name && !it.version.is_empty());
    let known_at = last.and(known.kinds.iter().map(|kind| kind.registered_at).max());
    let launched = members.iter().filter_map(|host| {
        let instance = group.members.get(host.id()).filter(|i| i.template_name == given.name)?;
        Some((host.registration().registered_at, &instance.template_version))
    });
    // Of hosts that registered together, the one with the highest number.
    let newer = launched.filter(|(at, version)| Some(*at) > known_at && **version != given.version);
    let newest = newer.max_by_key(|(at, version)| (*at, version.parse::<u64>().ok()));
    let version = newest.map(|(_, it)| it).or(last.map(|it| &it.version)).unwrap_or(&given.version);
    LaunchTemplate { version: version.clone(), ..given.clone() }
}

impl Template {
    /// Those of the newest host that is like this kind. They are too many to keep in the record.
    pub(crate) fn capabilities_of<'a>(
        &self,
        kind: &Kind,
        fleet: &Fleet<'a>,
        group: &Group,
    ) -> Option<&'a BTreeSet<String>> {
        // A host from an override's own template says nothing of other types.
        let members = (group.members.iter())
            .filter(|(_, it)| {
                !kind.is_estimate || it.template_version == self.launches_from.version
            })
            .filter_map(|(id, _)| fleet.host(id));
        let alike = members.filter(|it| self.launches_from.gave(it, group)).map(Host::registration);
        let alike = alike.filter(|host| match kind.is_estimate {
            true => host.labels.architecture() == kind.labels.architecture(),
            false => kind.is_like(&host.instance_type, host.registered),
        });
        alike.max_by_key(|host| host.registered_at).map(|host| &*host.capabilities)
    }
}

impl Next {
    /// A type that the group lists, and has never launched, will probably not be next.
    pub(crate) fn is_likely(&self, kind: &Kind) -> bool {
        !kind.is_estimate || self.kinds.iter().all(|it| it.is_estimate)
    }
}

impl LaunchTemplate {
    /// Whether the host was launched from this, as far as its group says.
    pub(crate) fn gave(&self, host: &Host<'_>, group: &Group) -> bool {
        let Self { name, version, instance_types } = self;
        group.members.get(host.id()).is_none_or(|instance| {
            // One from an override's own template has the group's word for its version, and no number.
            let versions = [version, &group.launch_template.version];
            instance.template_name == *name
                && versions.contains(&&instance.template_version)
                && (instance_types.is_empty() || instance_types.contains(&instance.instance_type))
        })
    }
}

impl Kind {
    pub(crate) fn is_like(&self, instance_type: &str, size: Resources) -> bool {
        self.instance_type == instance_type && self.size == size
    }

    /// The room that a host of it may have, beyond what is sure.
    pub(crate) fn unsure_room(&self) -> Resources {
        let room = if self.boot_tasks_unproven { self.boot_tasks } else { Resources::default() };
        Resources { memory_mib: room.memory_mib.saturating_add(self.unsure_mib), ..room }
    }
}

/// One kind for each instance type and size among these hosts, the smallest first.
pub(crate) fn kinds_of(fleet: &Fleet<'_>, hosts: &[&Host<'_>], now: Timestamp) -> Vec<Kind> {
    let mut alike = BTreeMap::<_, Vec<&Host<'_>>>::new();
    for host in hosts {
        let registration = host.registration();
        alike.entry((registration.registered, &registration.instance_type)).or_default().push(host);
    }
    let is_alone = hosts.iter().filter(|host| host.age(now) >= BOOT_TIME).count() < 2;
    let kind = |hosts: Vec<&Host<'_>>| {
        let newest = hosts.iter().max_by_key(|host| host.registration().registered_at)?;
        let mut labels = newest.labels().clone();
        labels.attributes.retain(|name, _| name != Labels::ZONE && name != Labels::SUBNET);
        let of_jobs = fleet.snapshot.job_definitions.values().flat_map(|it| &it.capabilities);
        let needed = fleet.workloads.iter().flat_map(|workload| &workload.capabilities).copied();
        let needed = needed.chain(of_jobs.map(String::as_str));
        let lacks = needed.filter(|&name| !newest.registration().capabilities.contains(name));
        // The very newest may not have started its own yet.
        // Those of a draining host may have been stopped.
        let booted =
            hosts.iter().filter(|it| !it.is_unread() && it.registration().status == Status::Active);
        let booted = booted
            .filter(|h| h.age(now) >= BOOT_TIME || fleet.agents_on(h, is_alone).next().is_some());
        let booted = booted.max_by_key(|host| host.registration().registered_at);
        let boot_tasks = || booted.into_iter().flat_map(|host| fleet.agents_on(host, is_alone));
        Some(Kind {
            instance_type: newest.registration().instance_type.to_string(),
            registered_at: newest.registration().registered_at,
            size: newest.registration().registered,
            labels,
            reserved_ports: reserved_ports(fleet, &hosts),
            lacks: lacks.map(str::to_owned).collect(),
            boot_tasks: boot_tasks().map(|work| work.task.shape.size).sum(),
            boot_tasks_unproven: boot_tasks().any(|work| work.role != Role::Boot),
            boot_tasks_unknown: booted.is_none(),
            ..Kind::default()
        })
    };
    alike.into_values().filter_map(kind).collect()
}

/// The ports that a new host will have taken too, such as 22: those that every host has taken, and
/// no service's task explains.
fn reserved_ports(fleet: &Fleet<'_>, hosts: &[&Host<'_>]) -> Vec<Port> {
    // Tasks in a capacity provider's queue count as pending, but take no port.
    let is_on_a_host = |it: &Workload<'_>| {
        it.version.running > 0 || (it.version.live > 0 && it.service.strategy.is_empty())
    };
    let explains = |host: &Host<'_>, port: &Port| {
        let takes =
            |shape: Option<&crate::model::Shape>| shape.is_some_and(|s| s.ports.contains(port));
        match host.is_unread() {
            true => fleet.workloads.iter().any(|w| is_on_a_host(w) && takes(w.shape())),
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
