//! Old hosts that can run what no new host could. No launch would bring their room back.

use std::collections::{BTreeMap, BTreeSet};

use super::jobs;
use crate::fleet::launch::no_group_holds;
use crate::fleet::observed::Host;
use crate::fleet::placement::Need;
use crate::fleet::reasons::Stay;
use crate::fleet::scene::Scene;

/// By the index of a host.
pub(super) fn find(scene: &Scene<'_>) -> BTreeMap<usize, Stay> {
    let is_old = |host: &&Host<'_>| {
        let outdated = scene.group_of(host).and_then(|group| scene.fleet.outdated(group, host));
        scene.due(host).is_some() || outdated.is_some()
    };
    let old = Vec::from_iter(scene.fleet.hosts.iter().filter(is_old));
    if old.is_empty() {
        return BTreeMap::new();
    }
    for_jobs(scene).into_iter().chain(for_services(scene, &old)).collect()
}

/// Only the hosts that are to be replaced. Scale-in needs to keep no more than a job's slot.
fn for_jobs(scene: &Scene<'_>) -> Vec<(usize, Stay)> {
    let mut pins = Vec::new();
    for (group, job) in scene.recent_jobs() {
        let answers = jobs::new_sites(group).map(|site| jobs::why_not(scene, &site, job));
        let Some(why) = answers.reduce(Option::and).flatten() else { continue };
        let stay = Stay::NoHostForJob { family: job.family().into(), why };
        let due = scene.members(group, |_| true).filter(|host| scene.due(host).is_some());
        let able = due.filter(|host| jobs::can_run(scene, host, job));
        pins.extend(able.map(|host| (host.index, stay.clone())));
    }
    pins
}

/// A service needs free room too, to be deployed and to grow, and nothing says how much.
fn for_services<'a>(scene: &Scene<'a>, old: &[&'a Host<'a>]) -> Vec<(usize, Stay)> {
    let old = Vec::from_iter(old.iter().filter(|host| !is_in_the_way(scene, host)));
    let mut pins = Vec::new();
    let on_old_hosts = BTreeSet::from_iter(old.iter().flat_map(|host| host.replicas()));
    let workloads = on_old_hosts.into_iter().map(|index| &scene.fleet.workloads[index]);
    for workload in workloads.filter(|it| it.wanted > 0) {
        let shares = workload.shares.iter().map(|&(provider, _)| Some(provider));
        let providers = shares.chain(workload.shares.is_empty().then_some(None));
        for need in providers.filter_map(|it| Need::of(workload, it)) {
            let Some(why) = no_group_holds(scene, &need) else { continue };
            let stay = Stay::NoHostForService { service: workload.name().into(), why };
            let emptied =
                |host| scene.site(host).without(scene.fleet, host, |it| it.role.is_work());
            let able = old.iter().filter(|host| emptied(host).fit(&need).is_ok());
            pins.extend(able.map(|host| (host.index, stay.clone())));
        }
    }
    pins
}

/// Whether it is idle, and has a place under its group's maximum that tasks may be waiting for.
fn is_in_the_way(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    scene.group_of(host).is_some_and(|group| group.below_maximum() == 0)
        && scene.memory.waits.values().any(|wait| wait.short_since.is_some())
        && !scene.fleet.is_busy(host)
}
