//! The groups that can stand in for each other, and the load that they share.

use std::collections::BTreeMap;

use crate::fleet::observed::Workload;
use crate::fleet::placement::Need;
use crate::fleet::scene::{GroupView, Scene};
use crate::model::{Resources, Room, Shape};

/// CPU units, MiB, GPUs and network interfaces.
pub(crate) type Load = [u64; 4];

/// The services that can run in the same groups. Each capacity provider of a strategy has its own.
#[derive(Default)]
pub(crate) struct Pool<'a> {
    /// The groups' indices.
    pub(crate) groups: Vec<usize>,
    pub(crate) workloads: Vec<&'a Workload<'a>>,
    /// What those services want, and the standalone tasks reserve. Moving a task doesn't change it.
    pub(crate) load: Load,
}

impl Pool<'_> {
    /// Its name in the record. No group's name has a colon.
    pub(crate) fn key(&self, scene: &Scene<'_>) -> String {
        Vec::from_iter(self.groups.iter().map(|&index| scene.groups[index].name())).join(":")
    }

    fn add(&mut self, shape: &Shape, tasks: u32) {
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
    for workload in scene.fleet.replicas() {
        let shares = workload.shares.iter().map(|&(name, tasks)| (Some(name), tasks));
        let whole = workload.shares.is_empty().then_some((None, workload.wanted));
        for (provider, tasks) in shares.chain(whole).filter(|&(_, tasks)| tasks > 0) {
            let Some(need) = Need::of(workload, provider) else { continue };
            let pool = pools.entry(groups_for(&need)).or_default();
            pool.workloads.push(workload);
            pool.add(need.shape, tasks);
        }
    }
    for host in &scene.fleet.hosts {
        for job in host.jobs().filter(|_| scene.group_of(host).is_some()) {
            let need = Need::standalone(job.task, false);
            pools.entry(groups_for(&need)).or_default().add(need.shape, 1);
        }
    }
    pools.remove(&Vec::new());
    pools.into_iter().map(|(groups, pool)| Pool { groups, ..pool }).collect()
}

/// Whether a new host of the group could take such a task. If none was ever seen, it might.
pub(crate) fn may_hold(scene: &Scene<'_>, group: &GroupView<'_>, need: &Need<'_>) -> bool {
    let holds = group.prospects.iter().any(|site| site.fit(need).is_ok());
    holds || (group.prospects.is_empty() && !scene.is_foreign(need.provider, group))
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
