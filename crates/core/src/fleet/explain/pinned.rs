//! The hosts that Ballast may not retire, and what that costs.

use std::collections::BTreeMap;

use crate::fleet::demand::{headroom, pool};
use crate::fleet::observed::Host;
use crate::fleet::reasons::{Stay, Verdict};
use crate::fleet::report::Plan;
use crate::fleet::retire::{Pins, spare_but_for_each};
use crate::fleet::scene::Scene;
use crate::model::Resources;

/// The pinned hosts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Pinned {
    /// Their ids, under what pins them.
    pub by: BTreeMap<Stay, Vec<String>>,
    /// Those that the cluster could do without. Only hosts whose tasks were read can be among them.
    pub not_needed: Vec<String>,
    /// The size of those together.
    pub cost: Resources,
    /// How many of each pin's hosts the cluster could do without, if the other pins' hosts stay.
    pub could_go: BTreeMap<Stay, usize>,
}

pub(super) fn find(scene: &Scene<'_>, plans: &[Plan]) -> Pinned {
    let pin = |host: &Host<'_>| match plans.iter().find_map(|plan| plan.verdicts.get(host.id())) {
        Some(Verdict::Stay(stay)) if is_a_pin(stay) => Some(stay),
        _ => None,
    };
    let (mut pinned, mut hosts) = (Pinned::default(), BTreeMap::<_, Vec<_>>::new());
    for (host, stay) in scene.fleet.hosts.iter().filter_map(|host| Some((host, pin(host)?))) {
        pinned.by.entry(stay.clone()).or_default().push(host.id().to_owned());
        hosts.entry(stay).or_default().push(host);
    }
    if hosts.is_empty() {
        return pinned;
    }
    let headroom = headroom::find(scene, &pool::find(scene), &scene.memory.patterns);
    let scene = scene.with_headroom(&headroom);
    let all = Vec::from_iter(hosts.values().flatten().copied());
    let sets = [all].into_iter().chain(hosts.into_values());
    let mut spare = spare_but_for_each(&Pins::new(&scene), sets).into_iter();
    for host in spare.next().unwrap_or_default() {
        pinned.not_needed.push(host.id().to_owned());
        pinned.cost = pinned.cost.zip(host.registration().registered, u32::saturating_add);
    }
    pinned.could_go = pinned.by.keys().cloned().zip(spare.map(|hosts| hosts.len())).collect();
    pinned
}

/// Whether it holds a host however much room the others have, until someone or some task acts.
fn is_a_pin(stay: &Stay) -> bool {
    use Stay::*;
    let of_a_task = matches!(
        stay,
        Standalone | JobRuns { .. } | SuspectedBootTask(_) | ProtectedTask(_) | Constrained(_)
    );
    let of_a_service =
        matches!(stay, Deploying(_) | Immovable(_) | Short(_) | MoveFailed { .. } | Hours { .. });
    of_a_task
        || of_a_service
        || matches!(
            stay,
            Kept | Protected
                | Crowded
                | MayLandOn(_)
                | NoHostForJob { .. }
                | NoHostForService { .. }
        )
}
