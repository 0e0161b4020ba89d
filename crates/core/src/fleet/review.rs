//! What a plan adds to the memory, before it decides and after.

use super::demand::patterns::Patterns;
use super::demand::{Pool, history, overrun};
use super::launch::{Request, ledger, proof, refusals};
use super::memory::{Cause, GroupMemory, Memory, Resized};
use super::retire::{Transition, Transitions};
use super::scene::{GroupView, Scene};

/// Adds what takes the placement to see: the room that ECS refuses, how launches went, and the load.
/// Runs that only scale out come many times a minute, so they bring no `patterns`.
pub(super) fn review(scene: Scene<'_>, pools: &[Pool<'_>], patterns: Option<Patterns>) -> Memory {
    let (waits, interface_limits) = refusals::watch(&scene);
    let refused = Memory { waits, interface_limits, ..scene.memory.clone() };
    let (mut memory, mut scene) = (refused.clone(), scene);
    scene.memory = &refused;
    for group in &scene.groups {
        let memory = memory.groups.entry(group.name().into()).or_default();
        memory.replacement = proof::judge(&scene, group);
        // A new image in an SSM parameter is no new template, but may have fixed as much.
        let launches = |it: &GroupMemory| it.replacement.as_ref().map(|it| it.launches.clone());
        if launches(memory) != launches(group.memory) {
            memory.ledger.retain(|entry| entry.cause != Cause::Replacement);
        }
        let judged = GroupView { memory, ..group.clone() };
        memory.ledger = ledger::judge(&scene, &judged);
    }
    if let Some(patterns) = patterns {
        (memory.histories, memory.patterns) = (history::record(&scene, pools), patterns);
    }
    memory
}

/// The memory, with the launches and the moves that the plan begins.
pub(super) fn remember(
    scene: &Scene<'_>,
    transitions: &Transitions<'_>,
    requests: &[Request],
) -> Memory {
    let retired = transitions.iter().filter(|(_, it)| matches!(it, Transition::Retire(_)));
    let mut retired = Vec::from_iter(retired.map(|(host, _)| *host));
    let mut memory = scene.memory.clone();
    let acts = |group: &GroupView<'_>| scene.settings.mode.acts() && !group.declined;
    retired.retain(|host| scene.group_of(host).is_some_and(acts));
    memory.moves.begin(scene.fleet, &retired, scene.now);
    let frees_a_slot = retired.iter().any(|host| overrun::has_taken_a_slot(scene, host));
    let round = memory.moves.services.values_mut().filter(|it| it.at == scene.now);
    round.for_each(|it| it.frees_a_slot |= frees_a_slot);
    let set_aside = transitions.iter().filter(|(_, it)| matches!(it, Transition::SetAside(_)));
    memory.moves.set_aside.extend(set_aside.map(|(host, _)| host.id().to_owned()));
    for (group, request) in scene.groups.iter().zip(requests) {
        let Some(memory) = memory.groups.get_mut(group.name()).filter(|_| acts(group)) else {
            continue;
        };
        let lost = hosts_lost(scene, group, transitions);
        if request.desired() != group.desired || lost > 0 {
            let (wanted, desired) =
                (scene.fleet.wanted_tasks(), request.desired().saturating_sub(lost));
            memory.resized = Some(Resized { at: scene.now, wanted, desired });
        }
        if request.desired() <= group.desired {
            continue;
        }
        if group.size() >= group.desired {
            memory.asked_at = scene.now;
        }
        memory.ledger = request.ledger(scene, group);
        let replaces = request.causes().any(|cause| *cause == Cause::Replacement);
        memory.replacement.iter_mut().filter(|_| replaces).for_each(|it| {
            it.launched = Some((scene.now, proof::outdated_hosts(scene, group).len()))
        });
    }
    memory
}

/// How many of its hosts are terminated, with none in their place.
fn hosts_lost(scene: &Scene<'_>, group: &GroupView<'_>, transitions: &Transitions<'_>) -> u32 {
    let its = transitions.iter().filter(|(host, _)| scene.is_in(host, group));
    let empty = its.filter(|(_, it)| *it == Transition::Terminate { decrement: true });
    (empty.count() + group.ending.iter().filter(|sick| sick.decrement).count()) as u32
}
