//! Room that other work keeps taking, such as a GPU job's slot beside a service that can run anywhere.
//!
//! ECS spreads new tasks onto the emptiest host, which is the one that gives the slot. To launch another each
//! time would put all of that service's growth in the slot's group. Nor can the work move back while the slot
//! is kept, as it would land there.
//!
//! | The room is for | It is given up |
//! |---|---|
//! | Tasks that can wait for a launch | While two hosts are taken |
//! | A job or a circuit breaker | While three are beyond the minimum size, and an earlier group has launched to take their work |

use super::pool::may_hold;
use crate::fleet::observed::{Host, State};
use crate::fleet::placement::{Headroom, Need, Purpose};
use crate::fleet::scene::{GroupView, Scene};

/// Whether none of it is kept for now.
pub(super) fn is_given_up(scene: &Scene<'_>, headroom: &Headroom) -> bool {
    (headroom.purpose == Purpose::AnyTask
        || earlier(scene, headroom).any(GroupView::awaits_work_back))
        && is_overrun(scene, headroom)
}

/// Whether some hosts of its first group have lost their slots to tasks that belong in an earlier group.
/// An operator's tag is kept all the same.
pub(crate) fn is_overrun(scene: &Scene<'_>, headroom: &Headroom) -> bool {
    let earlier = Vec::from_iter(earlier(scene, headroom));
    let Some(group) = headroom.groups.first().map(|&index| &scene.groups[index]) else {
        return false;
    };
    if earlier.is_empty() || group.headroom().is_some() || headroom.purpose == Purpose::ExpectedRise
    {
        return false;
    }
    let belongs_earlier = |index: usize| {
        let workload = &scene.fleet.workloads[index];
        let need = Need::of(workload, None).filter(|_| workload.shares.is_empty());
        need.is_some_and(|need| earlier.iter().any(|it| may_hold(scene, it, &need)))
    };
    let is_taken = |host: &&Host<'_>| {
        host.replicas().next().is_some()
            && host.jobs().next().is_none()
            && scene.site(host).room.slots(&headroom.shape) == 0
            && host.replicas().all(belongs_earlier)
    };
    // Retiring ones count, or they would be taken back for the slot before their tasks have moved.
    let taken = scene.members(group, |it| it != State::Leaving).filter(is_taken).count();
    match headroom.purpose {
        Purpose::TaskThatCannotWait => {
            taken.min(group.size().saturating_sub(group.min) as usize) >= 3
        }
        _ => taken >= 2,
    }
}

/// The more preferred groups that can grow. Where one of them can run the job too, its slot is on an ordinary fallback.
fn earlier<'s, 'a>(
    scene: &'s Scene<'a>,
    headroom: &'s Headroom,
) -> impl Iterator<Item = &'s GroupView<'a>> {
    let groups = scene.groups.iter().take(headroom.groups.first().map_or(0, |&index| index));
    let shares_it =
        |index| headroom.purpose == Purpose::TaskThatCannotWait && headroom.pool.contains(index);
    groups.filter(move |it| it.can_grow() && !shares_it(&it.index))
}
