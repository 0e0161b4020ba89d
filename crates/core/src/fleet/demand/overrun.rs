//! Room that other work keeps taking, such as a GPU job's slot beside a service that can run anywhere.
//!
//! ECS spreads new tasks onto the emptiest host, which is the one that gives the slot. To launch another each
//! time would put all of that service's growth in the slot's group. Nor can the work move back while the slot
//! is kept, as it would land there.
//!
//! | The room is for | It is given up |
//! |---|---|
//! | Tasks that can wait for a launch | While two hosts are taken |
//! | A job or a circuit breaker | While three are beyond the minimum size, and an earlier group has launched to take their work; but not when a job may be due |

use super::pool::{Pool, groups_for_job, may_hold};
use crate::fleet::memory::{MINUTES_AHEAD, RecentJob, is_due_by_the_hour, jobs::RECENT_FOR};
use crate::fleet::observed::{Host, State};
use crate::fleet::placement::{Headroom, Need, Purpose};
use crate::fleet::scene::{GroupView, Scene};

/// Whether none of it is kept for now.
pub(super) fn is_given_up(scene: &Scene<'_>, headroom: &Headroom) -> bool {
    let is_work_moving = || earlier(scene, headroom).any(GroupView::awaits_work_back);
    (headroom.purpose == Purpose::AnyTask || is_work_moving()) && can_make_way(scene, headroom)
}

/// Whether it is in a group whose room is given up.
pub(crate) fn has_taken_a_slot(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    let given_up = scene.headroom.iter().filter(|it| it.purpose == Purpose::GivenUp);
    given_up.flat_map(|it| &it.groups).any(|&index| scene.is_in(host, &scene.groups[index]))
}

/// Whether it would be given up, if the work that has taken it were moving back.
pub(crate) fn can_make_way(scene: &Scene<'_>, headroom: &Headroom) -> bool {
    is_overrun(scene, headroom)
        && (headroom.purpose != Purpose::TaskThatCannotWait || !may_be_needed_soon(scene, headroom))
}

/// Whether a job that needs its groups is due. The batches show the runs before its last two.
fn may_be_needed_soon(scene: &Scene<'_>, headroom: &Headroom) -> bool {
    let needs_it = |(group, job): &(&GroupView<'_>, &RecentJob)| {
        let (shape, provider) = (job.shape(), job.provider.as_deref());
        let groups = || groups_for_job(scene, &shape, provider, &job.definition_arn);
        headroom.pool.contains(&group.index)
            && !job.is_suspected
            && groups().first().is_some_and(|first| headroom.pool.contains(first))
    };
    let mut jobs = scene.recent_jobs().filter(needs_it);
    let pool = Pool { groups: headroom.pool.clone(), ..Pool::default() };
    let batches =
        scene.memory.patterns.get(&pool.key(scene)).into_iter().flat_map(|it| &it.batches.0);
    let mut recent = batches.filter(|it| scene.now.duration_since(it.at) < RECENT_FOR);
    jobs.any(|(_, job)| job.is_due(scene.now, 0, MINUTES_AHEAD))
        || recent.any(|it| is_due_by_the_hour(it.at, scene.now))
}

/// Whether some hosts of its most preferred groups have lost their slots to tasks that belong in an earlier group.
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
    let taken = |of| scene.members(of, |it| it != State::Leaving).filter(is_taken).count();
    let groups = headroom.groups.iter().map(|&index| &scene.groups[index]);
    let groups = groups.filter(|it| it.preference == group.preference);
    match headroom.purpose {
        Purpose::TaskThatCannotWait => {
            let beyond_minimum = |it: &GroupView<'_>| it.size().saturating_sub(it.min) as usize;
            groups.map(|it| taken(it).min(beyond_minimum(it))).sum::<usize>() >= 3
        }
        _ => groups.map(taken).sum::<usize>() >= 2,
    }
}

/// The more preferred groups that can grow. Where one of them can run the job too, its slot is on an ordinary fallback.
fn earlier<'s, 'a>(
    scene: &'s Scene<'a>,
    headroom: &'s Headroom,
) -> impl Iterator<Item = &'s GroupView<'a>> {
    let preference = headroom.groups.first().map_or(0, |&index| scene.groups[index].preference);
    let groups = scene.groups.iter().filter(move |it| it.preference < preference);
    let shares_it =
        |index| headroom.purpose == Purpose::TaskThatCannotWait && headroom.pool.contains(index);
    groups.filter(move |it| it.can_grow() && !shares_it(&it.index))
}
