//! The groups that can stand in for each other, and the load that they share.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::fleet::memory::{Level, Load};
use crate::fleet::observed::Workload;
use crate::fleet::placement::{Allowed, Need, Site};
use crate::fleet::scene::{GroupView, Scene};
use crate::model::{Resources, Room, Shape, Task};

/// A brief deployment may begin and end between two runs.
const BETWEEN_RUNS: SignedDuration = SignedDuration::from_secs(70);

/// The services that can run in the same groups. Each capacity provider of a strategy has its own.
#[derive(Clone, Default)]
pub(crate) struct Pool<'a> {
    /// The groups' indices.
    pub(crate) groups: Vec<usize>,
    pub(crate) workloads: Vec<&'a Workload<'a>>,
    /// What those services want, and the standalone tasks reserve. Moving a task doesn't change it.
    pub(crate) level: Level,
    /// The extra tasks that its rolling updates may start.
    pub(crate) deploying: Level,
    /// Those that they still want.
    pub(crate) extra: Level,
    /// The part of `level` that every kind of new host would hold. A launch for the rest is a guess,
    /// which only a task that waits can judge, so none is made ahead.
    pub(crate) sure_level: Level,
    /// The same part of its standalone tasks, without those that ECS would queue.
    pub(crate) sure_jobs: Vec<&'a Task>,
}

impl Pool<'_> {
    /// Its name in the record. No group's name has a colon.
    pub(crate) fn key(&self, scene: &Scene<'_>) -> String {
        Vec::from_iter(self.groups.iter().map(|&index| scene.groups[index].name())).join(":")
    }
}

/// The groups that a pool's key names.
pub(crate) fn groups_of<'s, 'a>(
    scene: &'s Scene<'a>,
    key: &'s str,
) -> impl Iterator<Item = &'s GroupView<'a>> + Clone {
    scene.groups.iter().filter(move |group| key.split(':').any(|name| name == group.name()))
}

/// The load that would fill a new host of theirs. It is nothing if none is known.
pub(super) fn host_of(scene: &Scene<'_>, key: &str) -> Load {
    let site = groups_of(scene, key).flat_map(|group| &group.prospects).next();
    site.map(|site| filling(&site.room)).unwrap_or_default()
}

impl Level {
    pub(super) fn add(&mut self, shape: &Shape, tasks: u32) {
        self.tasks += u64::from(tasks);
        for (sum, more) in self.load.iter_mut().zip(of_tasks(shape, tasks)) {
            *sum = sum.saturating_add(more);
        }
    }
}

pub(crate) fn find<'a>(scene: &Scene<'a>) -> Vec<Pool<'a>> {
    let mut pools = BTreeMap::<Vec<usize>, Pool<'a>>::new();
    let groups_for = |need: &Need<'_>| {
        let groups = scene.groups.iter().filter(|group| may_hold(scene, group, need));
        Vec::from_iter(groups.map(|group| group.index))
    };
    let is_sure = |need: &Need<'_>| {
        let mut groups = scene.groups.iter().filter(|it| may_hold(scene, it, need)).peekable();
        let first = groups.peek().map(|it| it.preference);
        let groups = groups.take_while(|it| Some(it.preference) == first);
        let mut kinds = groups.flat_map(GroupView::kinds);
        // Where its constraints can't be judged, a task that has a host speaks for the others.
        let is_allowed = |site: &Site<'_>| {
            need.workload.is_none_or(|it| it.version.running > 0 || site.allows(it) == Allowed::Yes)
        };
        let has_unread_subnets = need
            .workload
            .is_some_and(|it| it.subnet_zones.is_none() && !it.service.subnets.is_empty());
        !has_unread_subnets
            && kinds.all(|(_, sites)| {
                sites.iter().any(|site| site.fit(need).is_ok() && is_allowed(site))
            })
    };
    for workload in scene.fleet.replicas() {
        let shares = workload.shares.iter().map(|&(name, tasks)| (Some(name), tasks));
        let whole = workload.shares.is_empty().then_some((None, workload.wanted));
        for (provider, tasks) in shares.chain(whole).filter(|&(_, tasks)| tasks > 0) {
            let Some(need) = Need::of(workload, provider) else { continue };
            let pool = pools.entry(groups_for(&need)).or_default();
            pool.workloads.push(workload);
            pool.level.add(need.shape, tasks);
            pool.sure_level.add(need.shape, if is_sure(&need) { tasks } else { 0 });
            let share =
                |all| (u64::from(all) * u64::from(tasks) / u64::from(workload.wanted)) as u32;
            let (deploying, extra) = extra_tasks(workload, scene.now);
            pool.deploying.add(need.shape, share(deploying));
            pool.extra.add(need.shape, share(extra));
        }
    }
    for host in &scene.fleet.hosts {
        for job in host.jobs().filter(|_| scene.group_of(host).is_some()) {
            let need = Need::standalone(scene.fleet, job.task, false);
            let pool = pools.entry(groups_for(&need)).or_default();
            pool.level.add(need.shape, 1);
            pool.sure_level.add(need.shape, is_sure(&need).into());
            let is_queued = scene.group_of(host).is_some_and(|it| it.queues(need.provider));
            pool.sure_jobs.extend((is_sure(&need) && !is_queued).then_some(job.task));
        }
    }
    pools.remove(&Vec::new());
    pools.into_iter().map(|(groups, pool)| Pool { groups, ..pool }).collect()
}

/// The tasks beyond its desired count that a rolling update to this version may start, and those that
/// it still wants. Versions that run side by side are each in the load already.
fn extra_tasks(workload: &Workload<'_>, now: Timestamp) -> (u32, u32) {
    let Workload { service, version, .. } = *workload;
    let is_new = version.created_at.is_some_and(|at| now.duration_since(at) < BETWEEN_RUNS);
    if !version.primary || service.runs_side_by_side() || !(is_new || service.is_deploying()) {
        return (0, 0);
    }
    let most = service.extra_tasks();
    let old = service.versions.iter().filter(|it| !it.primary).map(|it| it.live);
    (most, most.min(old.fold(0, u32::saturating_add)))
}

/// Whether a new host of the group could take such a task.
pub(crate) fn may_hold(scene: &Scene<'_>, group: &GroupView<'_>, need: &Need<'_>) -> bool {
    may_launch_one(scene, group, need.provider, |site| site.fit(need).is_ok())
}

/// If none of its hosts was ever seen, it might.
fn may_launch_one(
    scene: &Scene<'_>,
    group: &GroupView<'_>,
    provider: Option<&str>,
    that_holds: impl Fn(&Site<'_>) -> bool,
) -> bool {
    group.prospects.iter().any(that_holds)
        || (group.prospects.is_empty() && !scene.is_foreign(provider, group))
}

/// The indices of the groups whose new hosts could take a standalone task of this task definition.
pub(super) fn groups_for_job(
    scene: &Scene<'_>,
    shape: &Shape,
    provider: Option<&str>,
    definition_arn: &str,
) -> Vec<usize> {
    let holds = |site: &Site<'_>| {
        site.room.slots(shape) > 0
            && site.rules_out(scene.fleet.snapshot, provider, definition_arn).is_none()
    };
    let groups = scene.groups.iter().filter(|group| may_launch_one(scene, group, provider, holds));
    groups.map(|group| group.index).collect()
}

pub(crate) fn of_tasks(shape: &Shape, tasks: u32) -> Load {
    amounts(shape.size, shape.awsvpc.into()).map(|each| each * u64::from(tasks))
}

/// The load that would fill this room.
pub(crate) fn filling(room: &Room) -> Load {
    amounts(room.free, room.interfaces.unwrap_or(u32::MAX))
}

fn amounts(size: Resources, interfaces: u32) -> Load {
    [size.cpu, size.memory_mib, size.gpus, interfaces].map(u64::from)
}
