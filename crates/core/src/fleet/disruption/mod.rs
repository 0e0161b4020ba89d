//! Why a host goes, and why it comes back: a file for each cause, and the gate that they pass.

mod budget;
mod disconnected;
pub(super) mod empty;
pub(super) mod fallback;
pub(super) mod gate;
pub(super) mod history;
pub(super) mod jobs;
mod moves;
mod never_registered;
pub(super) mod pins;
pub(super) mod sick;
pub(super) mod stuck;
pub(super) mod take_back;
mod timing;
mod trial;
pub(super) mod underused;
pub(super) mod utilization;

use super::group::GroupView;
use super::index::Host;
use super::launch::Request;
use super::lifecycle::State;
use super::scene::Scene;
use super::transition::Transition;
use super::{Finding, Freeze, Sickness};
use crate::settings::ScalingMode;

/// What is done with some hosts.
pub(super) type Transitions<'a> = Vec<(&'a Host<'a>, Transition)>;

/// Why none of the group's hosts may be ended now, whatever its size.
pub(super) fn pause(scene: &Scene<'_>, group: &GroupView<'_>) -> Option<Freeze> {
    Freeze::by_operator(group).or(group.refreshing.then_some(Freeze::Refresh)).or(scene
        .fleet
        .snapshot
        .unread
        .first()
        .cloned()
        .map(Freeze::CannotRead))
}

/// For each group, why none of its hosts may be retired or terminated now.
pub(super) fn freezes(scene: &Scene<'_>, requests: &[Request]) -> Vec<Option<Freeze>> {
    let asked = || scene.groups.iter().zip(requests.iter().map(Request::desired));
    // No group shrinks while one grows. One whose launches fail would freeze the others for good.
    let one_grows = asked().any(|(g, desired)| g.size() < desired && g.delivers());
    // The demand lacks an unread host's tasks, so room would seem spare that is not.
    let mut going = scene.hosts(|state| state.is_retiring() || state == State::Leaving);
    let is_unread = going.any(Host::is_unread);
    let freeze = |(group, desired): (&GroupView<'_>, u32)| {
        // ECS's protection can hold a group above its desired capacity until a host is emptied.
        let is_shrinking =
            group.size() > desired && scene.settings.mode != ScalingMode::Consolidate;
        let is_resizing = group.size() < desired || is_shrinking || group.replacements() > 0;
        pause(scene, group)
            .or(is_resizing.then_some(Freeze::Resizing))
            .or(one_grows.then_some(Freeze::AnotherGrows))
            .or(has_a_queue(scene, group).then_some(Freeze::Queue))
            .or(is_unread.then_some(Freeze::Unread))
    };
    asked().map(freeze).collect()
}

/// While tasks queue for it, managed scaling would launch a host for each that is removed.
fn has_a_queue(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    let mut providers = scene.fleet.queued.iter().map(|work| &work.task.capacity_provider);
    scene.settings.mode == ScalingMode::Consolidate
        && providers.any(|name| !scene.is_foreign(name.as_deref(), group))
}

/// What one kind of sickness finds.
struct Found<'a> {
    sick: u32,
    /// The ids of those whose time is up.
    due: Vec<(&'a str, Sickness)>,
    findings: Vec<Finding>,
}
