//! The hosts with their tasks, and where ECS would put those if some hosts went.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::fleet::observed::{Host, Role, Workload};
use crate::fleet::placement::{Need, Packing, Site};
use crate::fleet::scene::{GroupView, Scene};

/// The hosts whose room a group may count on, the fullest first.
pub(super) struct Layout<'a> {
    pub(super) places: Vec<Place<'a>>,
    /// The capacity provider of the group's hosts.
    provider: Option<&'a str>,
}

pub(super) struct Place<'a> {
    pub(super) host: &'a Host<'a>,
    pub(super) site: Site<'a>,
    /// Auto Scaling may pick it.
    pub(super) may_go: bool,
    /// One for each task that would then need other room, as far as they were read.
    pub(super) tasks: Vec<Need<'a>>,
}

impl<'a> Layout<'a> {
    /// As it will be once the missing tasks of the `demand` have taken what room there is.
    pub(super) fn new(scene: &Scene<'a>, group: &GroupView<'a>, demand: &Packing<'a>) -> Self {
        // Several groups' policies act at once, so none may count on room that another can.
        let counts = |host: &&Host<'_>| scene.is_in(host, group) || scene.settings.groups.len() < 2;
        let hosts = Vec::from_iter(scene.open_hosts().filter(counts));
        let mut members = hosts.iter().filter(|host| scene.is_in(host, group));
        let provider = members.find_map(|host| host.labels().capacity_provider.as_deref());
        let mut layout = Self { places: Vec::new(), provider };
        for host in hosts {
            let tasks = host.work.iter().filter_map(|work| match work.role {
                Role::Replica(index) => layout.moving(&scene.fleet.workloads[index]),
                Role::Standalone | Role::Unknown => {
                    Some(Need::standalone(scene.fleet, work.task, true))
                }
                Role::Daemon(_) | Role::Boot => None,
            });
            let may_go = scene.is_in(host, group) && !scene.is_protected(host);
            let tasks = if may_go { tasks.collect() } else { Vec::new() };
            layout.places.push(Place { host, site: scene.site(host).clone(), may_go, tasks });
        }

        let mut sites = Vec::from_iter(layout.places.iter().map(|place| place.site.clone()));
        for need in &demand.waiting {
            for index in spread(&mut sites, need, need.tasks as usize) {
                layout.places[index].tasks.push(Need { tasks: 1, ..need.clone() });
            }
        }
        layout.places.iter_mut().zip(sites).for_each(|(place, site)| place.site = site);
        layout
    }

    /// A task of the workload that has lost its host. It counts only on room that is sure.
    pub(super) fn moving(&self, workload: &'a Workload<'a>) -> Option<Need<'a>> {
        let need = Need::of(workload, self.provider.filter(|_| !workload.shares.is_empty()))?;
        // Where none of its tasks was seen, nothing speaks for one zone more than another.
        Some(Need { by_choice: !(need.shape.awsvpc && workload.zones.is_empty()), ..need })
    }

    /// The indices of the places that may go, the one with the most tasks first.
    pub(super) fn fullest(&self) -> Vec<usize> {
        let mut indices = Vec::from_iter(0..self.places.len());
        indices.retain(|&index| self.places[index].may_go);
        indices.sort_by_key(|&index| Reverse(self.places[index].tasks.len()));
        indices
    }

    /// The other sites once they have the tasks of the places that are `going`; or else a task that
    /// finds no room. ECS follows no order, so the smallest go first, which breaks up the most room.
    pub(super) fn without(&self, going: &[usize]) -> Result<Vec<Site<'a>>, &Need<'a>> {
        let mut sites = Vec::from_iter(self.places.iter().map(|place| Some(&place.site)));
        going.iter().for_each(|&index| sites[index] = None);
        let mut sites = Vec::from_iter(sites.into_iter().flatten().cloned());
        let mut tasks = Vec::from_iter(going.iter().flat_map(|&index| &self.places[index].tasks));
        let kind = |task: &Need<'a>| {
            let version = task.workload.map(|it| (it.name(), &it.version.id));
            (task.shape, version, task.provider, task.by_choice)
        };
        tasks.sort_by_key(|task| kind(task));
        for alike in tasks.chunk_by(|a, b| kind(a) == kind(b)) {
            if spread(&mut sites, alike[0], alike.len()).len() < alike.len() {
                return Err(alike[0]);
            }
        }
        Ok(sites)
    }
}

/// Gives each of so many tasks to the site with the most room for it, and returns the indices of
/// those sites. A policy can't take a host back, so it must not count on a tight packing.
fn spread<'a>(sites: &mut [Site<'a>], task: &Need<'a>, count: usize) -> Vec<usize> {
    let offer = |(index, site): (usize, &Site<'a>)| {
        (site.takes_tasks && site.fit(task).is_ok()).then(|| (site.room.slots(task.shape), index))
    };
    let mut offers = BinaryHeap::from_iter(sites.iter().enumerate().filter_map(offer));
    let mut taken = Vec::new();
    while let Some((_, index)) = offers.pop().filter(|_| taken.len() < count) {
        sites[index].reserve(task, 1);
        offers.extend(offer((index, &sites[index])));
        taken.push(index);
    }
    taken
}
