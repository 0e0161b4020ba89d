//! Retired hosts, which are terminated once they are seen empty and their tasks run elsewhere.

use jiff::SignedDuration;

use super::Transitions;
use crate::fleet::group::GroupView;
use crate::fleet::index::{Host, Role};
use crate::fleet::lifecycle::State;
use crate::fleet::scene::Scene;
use crate::fleet::transition::Transition;
use crate::fleet::{Freeze, Stay};

/// ECS's reads can miss a task that was placed just before the drain.
const EMPTY_TRUSTED_AFTER: SignedDuration = SignedDuration::from_secs(10);

/// It has no task left that a drain would stop, daemons and stopping tasks included. No drain stops
/// a boot-time task, and it is unconfirmed that ECS stops the daemons while one runs.
pub(super) fn is_empty(host: &Host<'_>) -> bool {
    let has_boot_task = host.work.iter().any(|work| work.role == Role::Boot);
    let stay = if has_boot_task { host.own_tasks() } else { 0 };
    host.ecs.tasks.as_ref().is_some_and(|tasks| tasks.len() == stay)
        && host.registration().task_count as usize <= stay
}

/// A transition for each of the group's retiring hosts.
pub(in crate::fleet) fn finish<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'a>,
    freeze: Option<&Freeze>,
) -> Transitions<'a> {
    let settled = |host: &Host<'_>| {
        let last_progress = host.registration().attributes.retiring;
        last_progress
            .is_some_and(|last| scene.now.duration_since(last.since) >= EMPTY_TRUSTED_AFTER)
    };
    let retiring = scene.members(group, |state| state == State::Retiring);
    let (mut empty, draining): (Vec<_>, Vec<_>) =
        retiring.partition(|host| is_empty(host) && settled(host));
    let mut transitions =
        Vec::from_iter(draining.into_iter().map(|h| (h, Transition::KeepRetiring(None))));
    empty.retain(|&host| {
        let awaited = scene.memory.moves.awaited(scene.fleet, host).next();
        transitions.extend(awaited.map(|service| (host, Transition::AwaitTasks(service.clone()))));
        awaited.is_none()
    });

    // Above its desired capacity, the group ends an empty host itself.
    let freeze = freeze.or((group.size() > group.desired).then_some(&Freeze::Resizing));
    let mut zones = scene.zones_without(group, |_| false);
    while freeze.is_none() && zones.total() > group.min {
        let Some(next) = empty.iter().position(|host| zones.may_lose(scene.zone(host))) else {
            break;
        };
        let host = empty.remove(next);
        zones.remove(scene.zone(host));
        transitions.push((host, Transition::Terminate));
    }
    let obstacle = freeze.cloned().map_or(Stay::Zone, Stay::Frozen);
    transitions
        .extend(empty.into_iter().map(|h| (h, Transition::KeepRetiring(Some(obstacle.clone())))));
    transitions
}
