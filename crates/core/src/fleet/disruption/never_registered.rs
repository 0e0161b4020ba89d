//! Instances that don't join the cluster.

use super::Found;
use crate::fleet::Finding;
use crate::fleet::group::GroupView;
use crate::fleet::scene::Scene;

pub(super) fn find<'a>(scene: &Scene<'a>, group: &GroupView<'a>) -> Found<'a> {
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
    Found { sick: overdue.len() as u32, due: due.map(String::as_str).collect(), findings }
}
