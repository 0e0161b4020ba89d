//! Old hosts that can run what no new host could. No launch would bring their room back.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::jobs;
use super::pins::may_never_move;
use super::remainder::has_job;
use crate::fleet::demand::Demand;
use crate::fleet::launch::{Fit, no_group_holds};
use crate::fleet::observed::{Host, State, Workload};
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
fn for_services<'a>(scene: &Scene<'a>, old: &[&'a Host<'a>]) -> BTreeMap<usize, Stay> {
    let (fleet, mut pins) = (scene.fleet, BTreeMap::new());
    let is_read = old.iter().all(|host| !host.is_unread());
    let on_old_hosts = BTreeSet::from_iter(old.iter().flat_map(|host| host.replicas()));
    let runs_elsewhere = |workload: &Workload<'_>| {
        let versions = || workload.siblings.clone();
        is_read
            && versions().any(|index| !fleet.workloads[index].tasks.is_empty())
            && versions().all(|index| !on_old_hosts.contains(&index))
    };
    for workload in fleet.replicas().filter(|it| !runs_elsewhere(it)) {
        // A capacity provider's share never falls back to another.
        let shares = workload.service.strategy.iter().filter(|it| it.weight > 0 || it.base > 0);
        let providers = shares.map(|share| Some(share.provider.as_str()));
        let providers = providers.chain(workload.shares.is_empty().then_some(None));
        for need in providers.filter_map(|provider| Need::of(workload, provider)) {
            let Some(why) = no_group_holds(scene, &need) else { continue };
            let stay = Stay::NoHostForService { service: workload.name().into(), why };
            let emptied = |host| scene.site(host).without(fleet, host, |it| it.role.is_work());
            let able = old.iter().filter(|host| emptied(host).fit(&need).is_ok());
            pins.extend(able.map(|host| (host.index, stay.clone())));
        }
    }
    for index in in_the_way(scene, &pins) {
        pins.remove(&index);
    }
    pins
}

/// Where tasks wait for a place under a group's maximum: in each zone, the one of these hosts that can go soonest.
fn in_the_way(scene: &Scene<'_>, pinned: &BTreeMap<usize, Stay>) -> Vec<usize> {
    let waiting = LazyCell::new(|| Demand::of(scene).packing().onto(scene.open_sites()).waiting);
    let rank = |host: &&Host<'_>| {
        let never_moves = |index: usize| {
            let workload = &scene.fleet.workloads[index];
            !workload.service.can_move() || may_never_move(scene, workload)
        };
        let is_held = scene.is_kept(host)
            || host.work.iter().any(|work| work.task.protected)
            || host.replicas().any(never_moves);
        (!scene.state(host).is_retiring(), is_held, has_job(host), host.registration().task_count)
    };
    let mut indices = Vec::new();
    for group in scene.groups.iter().filter(|it| it.below_maximum() == 0 && !pinned.is_empty()) {
        let would_run = |need: &Need<'_>| {
            !need.by_choice && matches!(Fit::of(scene, group, need), Fit::Yes | Fit::Maybe)
        };
        if !waiting.iter().any(would_run) {
            continue;
        }
        for zone in &group.zones {
            let hosts = scene.members(group, |state| state != State::Leaving);
            let hosts =
                hosts.filter(|it| pinned.contains_key(&it.index) && scene.zone(it) == *zone);
            indices.extend(hosts.min_by_key(rank).map(|it| it.index));
        }
    }
    indices
}
