//! `HostsStuck`: hosts that should have gone, and that nothing but an operator will free.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::pins;
use super::pins::Pins;
use super::unneeded::spare_but_for_pins;
use crate::fleet::launch::proof;
use crate::fleet::observed::{Host, State};
use crate::fleet::reasons::{Due, Finding, Stay};
use crate::fleet::scene::Scene;

/// A deployment, a slow start or a job that came with its host has mostly ended by then.
const STUCK_AFTER: SignedDuration = SignedDuration::from_mins(30);
const REPLACED_WITHIN: SignedDuration = SignedDuration::from_hours(72);

/// Whether it should have been replaced by now, whatever holds it.
pub(crate) fn stays_outdated(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    let due_since = || {
        let group = scene.group_of(host)?;
        group.memory.replacement.as_ref()?.due_since.get(&proof::origin(group, host))
    };
    match scene.due(host) {
        Some(Due::Outdated(_) | Due::Requested) => {
            due_since().is_some_and(|&since| scene.now.duration_since(since) >= REPLACED_WITHIN)
        }
        Some(Due::Old) => host.age(scene.now) >= scene.settings.max_host_age + REPLACED_WITHIN,
        _ => false,
    }
}

/// A finding for each cause. It leaves out the hosts that [`stays_outdated`] counts.
pub(crate) fn find(pins: &Pins<'_, '_>) -> Vec<Finding> {
    let scene = pins.scene;
    let has_lasted = |since: &Timestamp| scene.now.duration_since(*since) >= STUCK_AFTER;
    let is_a_fault = |host: &Host<'_>, pin: &Stay| match pin {
        Stay::Deploying(name) | Stay::Short(name) => {
            scene.memory.moves.short_since.get(name).is_some_and(has_lasted)
        }
        Stay::SuspectedBootTask(_) => has_lasted(&host.registration().registered_at),
        pin => matches!(
            pin,
            Stay::MoveFailed { .. } | Stay::MayLandOn(_) | Stay::NoHostForService { .. }
        ),
    };
    let will_pass = |pin: &Stay| {
        matches!(
            pin,
            Stay::Deploying(_) | Stay::Short(_) | Stay::Hours { next: Some(_), .. } | Stay::Resting
        )
    };
    // A host that is pinned for a good reason too would not have gone.
    let cause = |host: &Host<'_>| {
        let all = pins::of_host(scene, host).into_iter().chain(pins.all_of_tasks(host));
        let (faults, others): (Vec<_>, Vec<_>) = all.partition(|pin| is_a_fault(host, pin));
        faults.into_iter().next().filter(|_| others.iter().all(will_pass))
    };
    let acts = |host: &&Host<'_>| {
        scene.group_of(host).is_some_and(|group| !group.declined && !group.paused)
    };
    let held = scene.hosts(|state| state == State::Serving).filter(acts);
    let held = Vec::from_iter(held.filter(|host| cause(host).is_some()));
    let spare = if held.is_empty() { held } else { spare_but_for_pins(pins, held) };
    let spare = spare.into_iter().filter(|it| !stays_outdated(scene, it)).filter_map(cause);
    // One that has failed its proof is never taken back, and stays DRAINING for a suspected agent.
    let failed = scene
        .hosts(State::is_retiring)
        .filter(|it| scene.has_failed(it) && !stays_outdated(scene, it));
    let failed =
        failed.filter(acts).filter_map(cause).filter(|it| matches!(it, Stay::SuspectedBootTask(_)));
    let mut hosts = BTreeMap::<Stay, u32>::new();
    for why in spare.chain(failed) {
        *hosts.entry(why).or_default() += 1;
    }
    hosts.into_iter().map(|(why, hosts)| Finding::Stuck { hosts, why }).collect()
}
