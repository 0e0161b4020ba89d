//! The standalone tasks that come every half hour or more often. To remove a host between two of their
//! runs saves little, and it would be launched again at each.

use jiff::SignedDuration;

use super::ahead::average_task;
use super::headroom::keeps_any;
use super::pool;
use super::rises::is_within;
use crate::fleet::memory::Pattern;
use crate::fleet::observed::Host;
use crate::fleet::scene::{GroupView, Scene};
use crate::model::Shape;

/// Those of each half hour have come twice in this time, at any moment.
const TWICE_WITHIN: SignedDuration = SignedDuration::from_mins(65);
/// Managed scaling keeps an empty host for 15 minutes.
const QUEUED_WITHIN: SignedDuration = SignedDuration::from_mins(15);
/// Each is placed in turn.
const MOST_TASKS: u64 = 5000;

/// The next run of one pool's jobs, without those of the last that are still there.
pub(crate) struct NextJobs {
    /// That of their average.
    pub(crate) shape: Shape,
    pub(crate) tasks: usize,
    /// It is one task, and no other of that size may come while it runs.
    pub(crate) is_lone: bool,
    /// The indices of the pool's groups.
    pub(crate) groups: Vec<usize>,
}

pub(crate) fn find(scene: &Scene<'_>) -> Vec<NextJobs> {
    let batches = scene.memory.patterns.iter().filter_map(|(key, it)| next_batch(scene, key, it));
    let all = batches.chain(scene.groups.iter().filter_map(|group| next_queued(scene, group)));
    all.filter(|it| keeps_any(scene, &it.groups)).collect()
}

fn next_batch(scene: &Scene<'_>, key: &str, pattern: &Pattern) -> Option<NextJobs> {
    let recent = pattern.batches.0.iter().filter(|it| is_within(it.at, TWICE_WITHIN, scene.now));
    let mut sizes = Vec::from_iter(recent.clone().map(|it| it.to));
    sizes.sort_by_key(|it| it.load);
    let [.., second, largest] = sizes[..] else { return None };
    // The second may have been refused in part, which can't be seen.
    let size = if largest.in_hosts(second.load) <= 2.0 { largest } else { second };
    let (groups, last_at) = (pool::groups_of(scene, key), recent.map(|it| it.at).max());
    let jobs = groups.clone().flat_map(|it| scene.members(it, |_| true)).flat_map(Host::jobs);
    let running = jobs.filter(|it| it.task.created_at >= last_at).count();
    let tasks = (size.tasks.min(MOST_TASKS) as usize).checked_sub(running).filter(|&it| it > 0)?;
    let shape = average_task(size);
    let alike = scene.recent_jobs().map(|(_, job)| job).filter(|it| it.size == shape.size);
    let alike = Vec::from_iter(alike);
    let is_one_family =
        alike.iter().all(|it| it.family() == alike[0].family() && it.overlaps_after.is_none());
    let is_lone = tasks == 1 && second.load == size.load && is_one_family;
    Some(NextJobs { shape, tasks, is_lone, groups: groups.map(|it| it.index).collect() })
}

/// No batches are noted of jobs that ECS would queue. But alone, it would still have the last one's host.
fn next_queued(scene: &Scene<'_>, group: &GroupView<'_>) -> Option<NextJobs> {
    let its = scene.memory.recent_jobs.iter().filter(|job| {
        job.group == group.name()
            && group.queues(job.provider.as_deref())
            && is_within(job.began_at, QUEUED_WITHIN, scene.now)
    });
    let largest = its.max_by_key(|job| job.size)?;
    let mut running = scene.members(group, |_| true).flat_map(Host::jobs);
    (running.all(|it| it.task.shape.size != largest.size)).then(|| NextJobs {
        shape: largest.shape(),
        tasks: 1,
        is_lone: true,
        groups: vec![group.index],
    })
}
