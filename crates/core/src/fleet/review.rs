//! What a plan adds to the memory, before it decides and after.

use super::demand::patterns::Patterns;
use super::demand::{Pool, history};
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
    for (group, request) in scene.groups.iter().zip(requests) {
        let Some(memory) = memory.groups.get_mut(group.name()).filter(|_| acts(group)) else {
            continue;
        };
        if request.desired() != group.desired || loses_a_host(scene, group, transitions) {
            memory.resized = Some(Resized { at: scene.now, wanted: scene.fleet.wanted_tasks() });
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

/// Whether one of its hosts is terminated, with none in its place.
fn loses_a_host(scene: &Scene<'_>, group: &GroupView<'_>, transitions: &Transitions<'_>) -> bool {
    let mut its = transitions.iter().filter(|(host, _)| scene.is_in(host, group));
    its.any(|(_, it)| *it == Transition::Terminate { decrement: true })
        || group.ending.iter().any(|sick| sick.decrement)
}
