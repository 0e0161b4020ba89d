//! The hosts that waiting tasks need. A policy can't back off, so it is told of no guess.

use crate::fleet::launch::{Fit, MOST_IDLE, fill_next};
use crate::fleet::observed::State;
use crate::fleet::placement::{Need, Packing};
use crate::fleet::scene::{GroupView, Scene};

/// For each group, the hosts to add. A task goes to the first group that can launch for it.
pub(super) fn hosts<'a>(scene: &Scene<'a>, left: &Packing<'a>) -> Vec<u32> {
    let mut left = left.waiting.clone();
    let for_group = |group: &GroupView<'a>| {
        let most = group.coming() + group.below_maximum();
        if left.is_empty() || most == 0 || !group.delivers() || idles(scene, group) {
            return 0;
        }
        let share = left.extract_if(.., |need| would_hold(scene, group, need)).collect();
        fill_next(scene, group, Packing::new(share, Vec::new()), most)
            .0
            .saturating_sub(group.on_the_way())
    };
    scene.groups.iter().map(for_group).collect()
}

/// Whether a new host of the group would surely hold one of these tasks.
pub(super) fn would_hold(scene: &Scene<'_>, group: &GroupView<'_>, need: &Need<'_>) -> bool {
    !need.by_choice && Fit::of(scene, group, need) == Fit::Yes
}

/// So many idle hosts, or one for each zone, show that more would not take the tasks either.
fn idles(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    let idle = scene.members(group, State::serves).filter(|host| {
        group.is_current(host) && !scene.fleet.is_busy(host) && host.jobs().next().is_none()
    });
    idle.count() >= (MOST_IDLE as usize).max(group.zones.len())
}
