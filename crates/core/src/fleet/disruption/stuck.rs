//! `HostsStuck`: hosts that should have gone, and that nothing but an operator will free.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::pins::{self, Pins};
use super::underused::spare_but_for_pins;
use crate::fleet::index::Host;
use crate::fleet::lifecycle::State;
use crate::fleet::{Finding, Stay};

/// A deployment, a slow start or a job that came with its host has mostly ended by then.
const STUCK_AFTER: SignedDuration = SignedDuration::from_mins(30);

/// A finding for each cause.
pub(in crate::fleet) fn find(pins: &Pins<'_, '_>) -> Vec<Finding> {
    let scene = pins.scene;
    let has_lasted = |host: &Host<'_>, pin: &Stay| {
        let since = match pin {
            Stay::Deploying(name) | Stay::Short(name) => scene.memory.moves.short_since.get(name),
            _ => Some(&host.registration().registered_at),
        };
        since.is_some_and(|&since| scene.now.duration_since(since) >= STUCK_AFTER)
    };
    // A host that is pinned for a good reason too would not have gone.
    let cause = |host: &Host<'_>| {
        let all =
            Vec::from_iter(pins::of_host(scene, host).into_iter().chain(pins.all_of_tasks(host)));
        let is_a_fault = |pin: &Stay| {
            matches!(pin, Stay::Deploying(_) | Stay::Short(_) | Stay::SuspectedBootTask(_))
        };
        all.iter().all(is_a_fault).then(|| all.into_iter().find(|pin| has_lasted(host, pin)))?
    };
    let acts = |host: &&Host<'_>| {
        scene.group_of(host).is_some_and(|group| !group.declined && !group.paused)
    };
    let held = scene.hosts(|state| state == State::Serving).filter(acts);
    let held = Vec::from_iter(held.filter(|host| cause(host).is_some()));
    if held.is_empty() {
        return Vec::new();
    }
    let mut hosts = BTreeMap::<Stay, u32>::new();
    for why in spare_but_for_pins(pins, held).into_iter().filter_map(cause) {
        *hosts.entry(why).or_default() += 1;
    }
    hosts.into_iter().map(|(why, hosts)| Finding::Stuck { hosts, why }).collect()
}
