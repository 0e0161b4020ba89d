//! An idle host that is the only slot for a large job or a circuit breaker.
//!
//! ECS would spread moved tasks onto it, so no round would ever save a host, while each deployment
//! adds one. ECS has no cordon, so it is retired with the round, and the next run takes it back.

use super::freeze::pause;
use super::gate::Passed;
use super::transition::{Transition, Transitions};
use super::{pins, take_back};
use crate::fleet::observed::{Host, State};
use crate::fleet::placement::{Packing, Purpose};
use crate::fleet::reasons::Stay;
use crate::fleet::scene::{GroupView, Scene};

/// A smaller slot is seldom lost, and leaves room that the moves should use.
const MOST_SLOTS_ON_A_HOST: u32 = 2;

/// The cluster with such hosts set aside, if it has any.
pub(crate) fn set_aside<'a>(scene: &Scene<'a>) -> Option<Scene<'a>> {
    let mut slots = Packing::of_headroom(scene.headroom);
    slots.headroom.retain(|(it, _)| it.purpose == Purpose::TaskThatCannotWait);
    // Where ECS has just lacked room, a run of this same moment would take it back.
    if slots.headroom.is_empty() || take_back::has_lacked_room(scene, scene.now) {
        return None;
    }
    let (mut idle, others): (Vec<_>, Vec<_>) = scene.open_hosts().partition(|it| can_be(scene, it));
    let mut lacking = slots.onto(others.iter().map(|it| scene.site(it)));
    idle.sort_by_key(|it| {
        (scene.due(it).is_some(), it.registration().attributes.spare_since.is_some())
    });
    idle.retain(|host| {
        let site = scene.site(host);
        let mut slots = lacking.headroom.iter().map(|(it, _)| site.room.slots(&it.shape));
        let is_large = slots.any(|it| (1..=MOST_SLOTS_ON_A_HOST).contains(&it));
        lacking.fill(site) && is_large
    });
    (!idle.is_empty()).then(|| scene.with_set_aside(&idle))
}

/// Until a group's version is proven, its new hosts need the moved tasks, and its old ones must stay.
fn can_be(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    let is_open = |group: &GroupView<'_>| {
        !group.declined
            && pause(scene, group).is_none()
            && (group.memory.replacement.is_none() || group.is_proven())
    };
    scene.state(host) == State::Serving
        && !scene.fleet.has_work(host)
        && !host.is_unread()
        && host.registration().attributes.retiring.is_none()
        && pins::of_host(scene, host).is_none()
        && scene.group_of(host).is_some_and(is_open)
}

/// Those that ECS could give a task of a host that is `going`.
pub(super) fn to_drain<'a>(scene: &Scene<'a>, going: &[&Host<'_>]) -> Vec<&'a Host<'a>> {
    let may_get_a_task = |host: &&Host<'_>| {
        let mut moved = going.iter().flat_map(|it| it.replicas());
        going.iter().all(|it| it.index != host.index)
            && moved.any(|index| scene.site(host).suits(&scene.fleet.workloads[index]))
    };
    scene.open_hosts().filter(|it| scene.site(it).is_set_aside).filter(may_get_a_task).collect()
}

/// They drain with the hosts that have passed the gate, which has counted on that.
pub(super) fn transitions<'a>(
    scene: &Scene<'a>,
    answers: &[(&'a Host<'a>, Result<Passed, Stay>)],
) -> Transitions<'a> {
    let round = || answers.iter().filter_map(|(host, it)| Some((*host, it.as_ref().ok()?)));
    let Some((_, passed)) = round().next() else { return Vec::new() };
    let hosts = to_drain(scene, &Vec::from_iter(round().map(|(host, _)| host)));
    hosts.into_iter().map(|host| (host, Transition::SetAside(passed.clone()))).collect()
}
