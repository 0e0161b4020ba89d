//! Checks for hosts that don't come, don't serve, or can't go.

use std::collections::BTreeSet;

use ballast_core::fleet;
use ballast_core::log::counted;
use ballast_core::model::{Group, Host, Service};

use super::facts::{Facts, GroupFacts, Known};
use super::{Outcome, finding, ok};
use crate::output::some_of;

pub(super) fn other_hosts(facts: &Facts) -> Known<Outcome> {
    let ungrouped = facts.ungrouped.as_ref()?;
    if !ungrouped.is_empty() {
        return finding(
            format!("in no Auto Scaling group, so no hook drains them: {}", some_of(ungrouped, 3)),
            "Run `ballast drain` on such a host before you stop it, or attach it to a group.",
        );
    }
    // A group without hosts is known only through its capacity provider.
    facts.providers()?;
    let others = facts.groups.iter().flatten().filter(|group| !group.is_ours);
    match &Vec::from_iter(others.map(|group| &group.name))[..] {
        [] => ok("the cluster has no other group, and no EC2 host outside a group"),
        others => ok(format!("Ballast leaves the size of {} alone", some_of(others, 3))),
    }
}

pub(super) fn launches(_: &Facts, group: &GroupFacts) -> Known<Outcome> {
    let seen = group.with_launches()?;
    match seen.launch_failure() {
        None => ok("no launch is failing"),
        Some(why) => finding(
            format!(
                "the group has {} of {}, and its latest launch failed: {why}",
                seen.size(),
                counted(seen.desired, "host")
            ),
            "Fix what that message names. If EC2 lacks capacity, add instance types or zones, or \
             a fallback group.",
        ),
    }
}

pub(super) fn registration(facts: &Facts, group: &GroupFacts) -> Known<Outcome> {
    facts.hosts()?;
    let overdue = Vec::from_iter(facts.seen.overdue(group.with_launches()?));
    if overdue.is_empty() {
        return ok("no instance of the group is late to register");
    }
    finding(
        format!(
            "not in the cluster {} minutes after launch: {}",
            Group::REGISTERS_WITHIN.as_mins(),
            some_of(&overdue, 3)
        ),
        "Check ECS_CLUSTER in /etc/ecs/ecs.config, the instance role and the route to ECS, then \
         terminate the instance.",
    )
}

pub(super) fn protection(facts: &Facts, group: &GroupFacts) -> Known<Outcome> {
    let seen = group.seen.as_ref()?;
    let protected = seen.members.iter().filter(|(_, member)| member.protected);
    let protected = Vec::from_iter(protected.map(|(id, _)| id));
    if protected.is_empty() && !seen.protects_new_hosts {
        return ok("no host is protected from scale-in");
    }
    if seen.provider(facts.providers()?).is_some_and(|provider| provider.protects_hosts) {
        return ok("ECS manages the hosts' scale-in protection");
    }
    let new_ones = seen.protects_new_hosts.then(|| "each new instance".to_owned());
    let present = (!protected.is_empty()).then(|| some_of(&protected, 3));
    let hosts = Vec::from_iter(new_ones.into_iter().chain(present)).join(", and ");
    finding(
        format!("protected from scale-in, with no capacity provider to lift that again: {hosts}"),
        "Turn NewInstancesProtectedFromScaleIn off, and remove the instances' protection. Use \
         `ballast keep` for a host that must stay.",
    )
}

pub(super) fn agents(facts: &Facts) -> Known<Outcome> {
    let lost = facts.hosts()?.iter().filter(|host| !host.registration.connected);
    let lost: Vec<_> = lost.map(Host::id).collect();
    if lost.is_empty() {
        return ok("every host's agent is connected");
    }
    finding(
        format!("disconnected, so taking no tasks: {}", some_of(&lost, 3)),
        "Look again, as agents reconnect several times an hour. If it lasts, restart the agent \
         or replace the host.",
    )
}

pub(super) fn awsvpc(facts: &Facts) -> Known<Outcome> {
    let uses = |service: &&Service| service.definition().is_some_and(|it| it.shape.awsvpc);
    let names: Vec<_> = facts.services()?.iter().filter(uses).map(|s| &s.name).collect();
    if names.is_empty() {
        return ok("no service uses awsvpc networking");
    }
    if let Some(tasks) = facts.settings.as_ref()?.awsvpc_tasks_per_host {
        return ok(format!("a host is taken to hold {}", counted(tasks, "awsvpc task")));
    }
    let types = facts.hosts()?.iter().map(|host| &*host.registration.instance_type);
    let unknown = BTreeSet::from_iter(types.filter(|name| !fleet::knows_interfaces_of(name)));
    if unknown.is_empty() {
        return ok("the network interfaces of every host's instance type are known");
    }
    // Unread, the function may well have the variable.
    facts.functions.as_ref()?;
    finding(
        format!(
            "each task of {} takes a network interface, but Ballast doesn't know how many a host \
             of type {} has, so a full one can show free slots",
            some_of(&names, 3),
            some_of(&Vec::from_iter(unknown), 3)
        ),
        "Set AWSVPC_TASKS_PER_HOST to the instance type's interfaces less one, or to its \
         trunking limit.",
    )
}
