//! Headroom that other work keeps taking, such as a GPU job's slot beside a service that can run anywhere.
//!
//! ECS spreads new tasks onto the emptiest host, which is the one that gives the slot. To launch another each
//! time would put all of that service's growth in the slot's group, so the slot is given up until the work
//! has moved back.

use super::pool::may_hold;
use crate::fleet::observed::{Host, State};
use crate::fleet::placement::{Headroom, Need};
use crate::fleet::scene::{GroupView, Scene};

/// One host may have been taken by chance.
const TAKEN_HOSTS: usize = 2;

/// Whether some hosts of its first group have lost their slots to tasks that belong in an earlier group.
pub(super) fn is_overrun(scene: &Scene<'_>, headroom: &Headroom) -> bool {
    let Some(&first) = headroom.groups.first() else { return false };
    let can_grow = |group: &&GroupView<'_>| {
        group.delivers() && !group.runs_no_task() && group.below_maximum() > 0
    };
    let earlier = Vec::from_iter(scene.groups[..first].iter().filter(can_grow));
    let belongs_earlier = |index: usize| {
        let workload = &scene.fleet.workloads[index];
        let need = Need::of(workload, None).filter(|_| workload.shares.is_empty());
        need.is_some_and(|need| {
            let holds = |group: &&GroupView<'_>| may_hold(scene, group, &need);
            earlier.iter().filter(|it| !headroom.pool.contains(&it.index)).any(holds)
        })
    };
    let is_taken = |host: &&Host<'_>| {
        host.replicas().next().is_some()
            && host.jobs().next().is_none()
            && scene.site(host).room.slots(&headroom.shape) == 0
            && host.replicas().all(belongs_earlier)
    };
    // Retiring ones count, or they would be taken back for the slot before their tasks have moved.
    let hosts = scene.members(&scene.groups[first], |it| it != State::Leaving);
    !earlier.is_empty() && hosts.filter(is_taken).count() >= TAKEN_HOSTS
}
