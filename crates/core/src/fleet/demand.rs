//! What needs room: missing tasks, the tasks of hosts that are going, and the headroom.

use super::WhyNot;
use super::index::{Host, Role, Workload};
use super::lifecycle::State;
use super::metric::shapes;
use super::placement::{Allowed, Need, Packing};
use super::scene::Scene;
use crate::model::Shape;

/// Where one workload's tasks are.
#[derive(Debug, Clone, Copy, Default)]
struct Tally {
    /// On hosts that stay, or that Ballast could take back.
    placed: u32,
    /// Of those, on hosts that Ballast is retiring.
    retiring: u32,
    /// On hosts that go whatever Ballast does.
    leaving: u32,
    /// Of the placed, on hosts whose tasks were not read.
    unseen: u32,
}

#[derive(Clone)]
pub(super) struct Demand<'a> {
    workloads: &'a [Workload<'a>],
    /// By the index of a workload.
    tallies: Vec<Tally>,
    /// The same: how far ECS's refusal of its tasks reaches.
    refusals: Vec<Option<jiff::Timestamp>>,
    queued_jobs: Vec<&'a Shape>,
    /// Standalone tasks on retiring hosts. They stay there, but the next ones need room.
    retiring_jobs: Vec<&'a Shape>,
    headroom: Vec<(&'a Shape, u32)>,
}

/// The shapes that each get the headroom.
///
/// A shape that some new host can't hold gets none, as hosts would be launched for it without end.
/// Nor does a service that takes a host for each task.
pub(super) fn headroom_shapes(scene: &Scene<'_>) -> Vec<Shape> {
    let new_hosts = || scene.prospects.iter();
    let can_run = |workload: &Workload<'_>| {
        scene.prospects.is_empty()
            || new_hosts().any(|site| !matches!(site.allows(workload), Allowed::No(_)))
    };
    let fits = |shape: &Shape| new_hosts().all(|site| site.room.slots(shape) > 0);
    let replicas =
        || scene.fleet.workloads.iter().filter(|w| !w.service.daemon && w.version.wanted > 0);
    let all_one_per_host = replicas().next().is_some() && replicas().all(Workload::one_per_host);
    if all_one_per_host && scene.settings.shape_is_auto() {
        return Vec::new();
    }
    let eligible = replicas().filter(|workload| !workload.one_per_host() && can_run(workload));
    shapes(eligible, scene.settings, fits)
        .into_iter()
        .map(|(shape, _)| shape)
        .filter(fits)
        .collect()
}

impl<'a> Demand<'a> {
    pub(super) fn of(scene: &Scene<'a>) -> Self {
        let fleet = scene.fleet;
        let mut tallies = vec![Tally::default(); fleet.workloads.len()];
        for host in &fleet.hosts {
            for index in host.replicas() {
                let tally = &mut tallies[index];
                tally.leaving += u32::from(scene.state(host) == State::Leaving);
                tally.placed += u32::from(scene.state(host) != State::Leaving);
                tally.retiring += u32::from(scene.state(host).is_retiring());
            }
        }
        let any_unread = fleet.hosts.iter().any(Host::is_unread);
        for (index, (tally, workload)) in tallies.iter_mut().zip(&fleet.workloads).enumerate() {
            let queued =
                fleet.queued.iter().filter(|work| work.role == Role::Replica(index)).count();
            // A service's counts can lag behind its tasks, and a listing behind its counts.
            let counted = workload.version.live.saturating_sub(tally.leaving + queued as u32);
            tally.unseen = if any_unread { counted.saturating_sub(tally.placed) } else { 0 };
            tally.placed = tally.placed.max(counted);
        }

        let refusal = |workload: &Workload<'_>| {
            Some(scene.memory.waits.get(&workload.key())?.refusal?.hosts_until)
        };
        let queued_jobs = fleet.queued.iter().filter(|work| work.role == Role::Standalone);
        let retiring_jobs = scene.hosts(State::is_retiring).flat_map(Host::jobs);
        let slots = scene.settings.headroom;
        Self {
            workloads: &fleet.workloads,
            tallies,
            refusals: fleet.workloads.iter().map(refusal).collect(),
            queued_jobs: queued_jobs.map(|work| &work.details.shape).collect(),
            retiring_jobs: retiring_jobs.map(|work| &work.details.shape).collect(),
            headroom: scene
                .headroom
                .iter()
                .filter(|_| slots > 0)
                .map(|shape| (shape, slots))
                .collect(),
        }
    }

    /// The demand if this host is retired too.
    pub(super) fn retire(&mut self, host: &Host<'a>) {
        host.replicas().for_each(|index| self.tallies[index].retiring += 1);
        self.retiring_jobs.extend(host.jobs().map(|work| &work.details.shape));
    }

    /// All that must find room.
    pub(super) fn packing(&self) -> Packing<'a> {
        Packing::new(self.needs().collect(), self.headroom.clone())
    }

    /// The same, with room for as many standalone tasks as now run on the retiring hosts.
    pub(super) fn packing_with_jobs(&self) -> Packing<'a> {
        let jobs = self.retiring_jobs.iter().map(|shape| Need::standalone(shape, true));
        Packing::new(self.needs().chain(jobs).collect(), self.headroom.clone())
    }

    fn needs(&self) -> impl Iterator<Item = Need<'a>> {
        let of_services = (0..self.workloads.len()).flat_map(|index| {
            let missing = self.missing(index, |tally| tally.placed);
            let moving = self.missing(index, |tally| tally.placed - tally.retiring) - missing;
            [self.need(index, missing, false), self.need(index, moving, true)]
        });
        of_services
            .flatten()
            .chain(self.queued_jobs.iter().map(|shape| Need::standalone(shape, false)))
    }

    fn need(&self, index: usize, tasks: u32, by_choice: bool) -> Option<Need<'a>> {
        let workload = &self.workloads[index];
        let shape = workload.shape().filter(|_| tasks > 0)?;
        let unseen = if workload.scheduling.distinct_instance {
            self.of_service(index, |t| t.unseen)
        } else {
            0
        };
        let (refused_until, why) = (self.refusals[index], WhyNot::NoHost);
        Some(Need { workload: Some(workload), shape, tasks, by_choice, refused_until, unseen, why })
    }

    /// The tasks that ECS wants to start, if of each workload's tasks only `counted` are there.
    fn missing(&self, index: usize, counted: impl Fn(&Tally) -> u32) -> u32 {
        let workload = &self.workloads[index];
        let lacking = workload.version.wanted.saturating_sub(counted(&self.tallies[index]));
        if workload.service.daemon {
            0
        } else if lacking == 0 || workload.scheduling.side_by_side {
            lacking
        } else {
            lacking
                .min(workload.service.most_tasks().saturating_sub(self.of_service(index, counted)))
        }
    }

    /// The missing tasks that ECS can be trying to place now.
    pub(super) fn startable(&self, index: usize) -> Option<Need<'a>> {
        let missing = self.missing(index, |tally| tally.placed);
        self.need(index, missing.min(self.may_start(index)), false)
    }

    /// How many there are of those, and of replacements for the tasks on retiring hosts.
    pub(super) fn unplaced(&self, index: usize) -> u32 {
        self.missing(index, |tally| tally.placed - tally.retiring).min(self.may_start(index))
    }

    /// Under `maximumPercent`, a draining task may have to stop before another starts.
    fn may_start(&self, index: usize) -> u32 {
        let workload = &self.workloads[index];
        let live = self.of_service(index, |tally| tally.placed + tally.leaving);
        if workload.scheduling.side_by_side {
            u32::MAX
        } else {
            workload.service.most_tasks().saturating_sub(live)
        }
    }

    pub(super) fn placed(&self, index: usize) -> u32 {
        self.tallies[index].placed
    }

    /// The service's tasks on the hosts that stay.
    pub(super) fn staying(&self, index: usize) -> u32 {
        self.of_service(index, |tally| tally.placed - tally.retiring)
    }

    fn of_service(&self, index: usize, counted: impl Fn(&Tally) -> u32) -> u32 {
        self.tallies[self.workloads[index].siblings.clone()]
            .iter()
            .map(counted)
            .fold(0, u32::saturating_add)
    }
}
