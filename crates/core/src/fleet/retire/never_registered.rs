//! Instances that don't join the cluster.

use super::Found;
use crate::fleet::observed::COOLDOWN;
use crate::fleet::reasons::{Finding, Sickness};
use crate::fleet::scene::{GroupView, Scene};

pub(crate) fn find<'a>(scene: &Scene<'a>, group: &GroupView<'a>) -> Found<'a> {
    let (health, snapshot) = (&group.memory.health, scene.fleet.snapshot);
    let overdue =
        Vec::from_iter(snapshot.unregistered(group.auto_scaling).filter(|id| !health.expects(id)));
    let mut findings = Vec::from_iter(overdue.iter().map(|&id| Finding::Unregistered(id.clone())));
    findings.extend(
        health.hosts_fail_to_join().then_some(Finding::HostsFailToJoin(health.failed_joins)),
    );

    // With a wrong `CLUSTER`, every serving host looks unregistered.
    let group_is_of_this_cluster = !group.memory.template.kinds.is_empty();
    let timed_out = |id: &&String| {
        health
            .awaited
            .get(*id)
            .is_some_and(|awaited| awaited.has_timed_out(scene.settings, scene.now))
    };
    let due = snapshot
        .unregistered(group.auto_scaling)
        .filter(|id| group_is_of_this_cluster && timed_out(id));
    Found {
        sick: overdue.len() as u32,
        due: due.map(|id| (id.as_str(), Sickness::NeverRegistered)).collect(),
        findings,
    }
}

/// Whether another instance in the member's zone would probably not join either: several there have
/// not, and no host has since. One is tried all the same after six hours.
pub(crate) fn would_fail_again(scene: &Scene<'_>, group: &GroupView<'_>, zone: &str) -> bool {
    let health = &group.memory.health;
    let there =
        scene.fleet.snapshot.unregistered(group).filter(|id| group.members[*id].zone == zone);
    let since = Vec::from_iter(there.filter_map(|id| Some(health.awaited.get(id)?.since)));
    let is_recent = since.iter().any(|&at| scene.now.duration_since(at) < COOLDOWN);
    health.zones.contains_key(zone) && since.len() > 1 && is_recent
}
