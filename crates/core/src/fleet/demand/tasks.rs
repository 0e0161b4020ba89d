//! What needs room: missing tasks, the tasks of hosts that are going, and the headroom.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::fleet::observed::{Host, Role, State, Workload};
use crate::fleet::placement::{Headroom, Need, Packing};
use crate::fleet::scene::Scene;

/// A launch has mostly brought its hosts by then.
const STALLED_AFTER: SignedDuration = SignedDuration::from_mins(10);

/// Where one workload's tasks are.
#[derive(Debug, Clone, Copy, Default)]
struct Tally {
    /// On hosts that stay, or that Ballast could take back.
    placed: u32,
    /// Of those, on hosts that Ballast is retiring.
    retiring: u32,
    /// The preference of the least preferred group that has such a host.
    retiring_from: usize,
    /// On hosts that go whatever Ballast does.
    leaving: u32,
    /// Of the placed, on hosts whose tasks were not read.
    unseen: u32,
    /// Of the placed, those that are starting, or that the service counts but no host shows.
    doubtful: u32,
}

#[derive(Clone)]
pub(crate) struct Demand<'a> {
    workloads: &'a [Workload<'a>],
    /// By the index of a workload.
    tallies: Vec<Tally>,
    /// The same for each capacity provider, where a strategy has several.
    by_provider: BTreeMap<(usize, &'a str), Tally>,
    /// By the index of a workload: how far ECS's refusal of its tasks reaches.
    refusals: Vec<Option<Timestamp>>,
    /// The same: whether ECS has complained, queues none, and they have been short for longer than a launch takes.
    stalled: Vec<bool>,
    queued_jobs: Vec<Need<'a>>,
    /// Standalone tasks on retiring hosts. They stay there, but the next ones need room.
    retiring_jobs: Vec<Need<'a>>,
    headroom: Vec<(&'a Headroom, u32)>,
}

impl<'a> Demand<'a> {
    pub(crate) fn of(scene: &Scene<'a>) -> Self {
        let fleet = scene.fleet;
        let queued = |index| fleet.queued.iter().filter(move |it| it.role == Role::Replica(index));
        let of_wait = |(index, workload): (usize, &Workload<'_>)| {
            let wait = scene.wait(Some(workload));
            let since = wait.and_then(|it| it.complained_at.and(it.short_since));
            let is_stalled = since.is_some_and(|at| scene.now.duration_since(at) >= STALLED_AFTER)
                && queued(index).next().is_none();
            let refusal = wait.and_then(|it| it.refusal);
            let refusal = refusal.filter(|it| !scene.memory.moves.answers(workload, it, scene.now));
            (refusal.map(|it| it.hosts_until), is_stalled)
        };
        let (refusals, stalled) = fleet.workloads.iter().enumerate().map(of_wait).unzip();
        let mut demand = Self {
            workloads: &fleet.workloads,
            tallies: vec![Tally::default(); fleet.workloads.len()],
            by_provider: BTreeMap::new(),
            refusals,
            stalled,
            queued_jobs: Vec::from_iter(
                fleet
                    .queued
                    .iter()
                    .filter(|w| w.role == Role::Standalone)
                    .map(|w| Need::standalone(fleet, w.task, false)),
            ),
            retiring_jobs: Vec::new(),
            headroom: Packing::of_headroom(scene.headroom).headroom,
        };
        for host in &fleet.hosts {
            match scene.state(host) {
                State::Leaving => demand.leave(scene, host),
                _ => demand.place(host),
            }
            if scene.state(host).is_retiring() {
                demand.retire(scene, host);
            }
        }
        let any_unread = fleet.hosts.iter().any(Host::is_unread);
        for (index, (tally, workload)) in
            demand.tallies.iter_mut().zip(&fleet.workloads).enumerate()
        {
            let queued = queued(index).count();
            // A service's counts can lag behind its tasks, and a listing behind its counts.
            let counted = workload.version.live.saturating_sub(tally.leaving + queued as u32);
            tally.unseen = if any_unread { counted.saturating_sub(tally.placed) } else { 0 };
            tally.doubtful += counted.saturating_sub(tally.placed + tally.unseen);
            tally.placed = tally.placed.max(counted);
        }
        demand
    }

    /// Counts one of the host's replica tasks.
    fn count(&mut self, host: &Host<'a>, index: usize, add: impl Fn(&mut Tally)) {
        add(&mut self.tallies[index]);
        let provider = host.labels().capacity_provider.as_deref();
        if let Some(provider) = provider.filter(|_| self.workloads[index].shares.len() > 1) {
            add(self.by_provider.entry((index, provider)).or_default());
        }
    }

    /// Counts a host that goes whatever Ballast does. A task that ECS can't move needs no other room,
    /// unless the host will end under it.
    fn leave(&mut self, scene: &Scene<'_>, host: &Host<'a>) {
        let will_end = scene.will_end(host);
        for index in host.replicas() {
            match will_end || self.workloads[index].service.can_move() {
                true => self.count(host, index, |tally| tally.leaving += 1),
                false => self.count(host, index, |tally| tally.placed += 1),
            }
        }
    }

    /// Counts a host that stays, or that Ballast could take back.
    fn place(&mut self, host: &Host<'a>) {
        host.replicas().for_each(|index| self.count(host, index, |tally| tally.placed += 1));
        for work in host.work.iter().filter(|work| work.task.starting) {
            if let Role::Replica(index) = work.role {
                self.tallies[index].doubtful += 1;
            }
        }
    }

    /// The demand if this host is retired too.
    pub(crate) fn retire(&mut self, scene: &Scene<'a>, host: &Host<'a>) {
        let group = scene.group_of(host).map_or(0, |group| group.preference);
        for index in host.replicas() {
            self.count(host, index, |tally| {
                tally.retiring += 1;
                tally.retiring_from = tally.retiring_from.max(group);
            });
        }
        self.retiring_jobs
            .extend(host.jobs().map(|it| Need::standalone(scene.fleet, it.task, true)));
    }

    /// All that must find room.
    pub(crate) fn packing(&self) -> Packing<'a> {
        Packing::new(self.needs().collect(), self.headroom.clone())
    }

    /// The same, with room for as many standalone tasks as now run on the retiring hosts.
    pub(crate) fn packing_with_jobs(&self) -> Packing<'a> {
        let jobs = self.retiring_jobs.iter().cloned();
        Packing::new(self.needs().chain(jobs).collect(), self.headroom.clone())
    }

    fn needs(&self) -> impl Iterator<Item = Need<'a>> {
        let of_services = (0..self.workloads.len()).flat_map(|index| {
            let missing = self.missing(index, |tally| tally.placed);
            let moving = self.missing(index, |tally| tally.placed - tally.retiring) - missing;
            self.split(index, missing, moving, self.stalled[index])
        });
        of_services.chain(self.queued_jobs.iter().cloned())
    }

    /// The needs of so many missing and moving tasks. Each is for a capacity provider that lacks its
    /// share, whether or not another has room.
    fn split(
        &self,
        index: usize,
        mut missing: u32,
        mut moving: u32,
        is_stalled: bool,
    ) -> Vec<Need<'a>> {
        let workload = &self.workloads[index];
        let Some(task) = Need::of(workload, None).filter(|_| missing + moving > 0) else {
            return Vec::new();
        };
        let unseen =
            if workload.is_distinct { self.of_service(index, |tally| tally.unseen) } else { 0 };
        let task = Need { refused_until: self.refusals[index], unseen, ..task };
        // ECS may round the shares otherwise, so a last task that it refuses may be any provider's.
        let may_be_rounding =
            missing == 1 && task.refused_until.is_some() && workload.shares.len() > 1;
        let shares = if may_be_rounding { &[] } else { &workload.shares[..] };

        let mut needs = Vec::new();
        let mut add = |provider, missing, moving| {
            for (tasks, by_choice) in [(missing, false), (moving, true)] {
                needs.extend((tasks > 0).then(|| Need {
                    provider,
                    tasks,
                    by_choice,
                    moves_from: by_choice.then_some(self.tallies[index].retiring_from),
                    ..task.clone()
                }));
            }
        };
        let seen = |provider| self.by_provider.get(&(index, provider)).copied().unwrap_or_default();
        // Of the few that `maximumPercent` allows, any provider may get all while another has no room.
        let for_each = if is_stalled { missing } else { 0 };
        let mut lacking = workload.keeps_up().saturating_sub(self.tallies[index].placed);
        for &(provider, share) in shares {
            // The tasks that were not read are taken to be where they belong.
            let unread = u64::from(self.tallies[index].unseen) * u64::from(share)
                / u64::from(workload.wanted.max(1));
            let lacks = |tasks: u32| share.saturating_sub(tasks.saturating_add(unread as u32));
            let Tally { placed, retiring, .. } = seen(provider);
            let its_missing = lacks(placed).min(missing.max(for_each)).min(lacking);
            let its_moving = (lacks(placed - retiring) - its_missing).min(moving);
            add(Some(provider), its_missing, its_moving);
            (lacking, moving) = (lacking - its_missing, moving - its_moving);
            missing = missing.saturating_sub(its_missing);
        }
        add(None, missing, moving);
        needs
    }

    /// The tasks that ECS wants to start, if of each workload's tasks only `counted` are there.
    fn missing(&self, index: usize, counted: impl Fn(&Tally) -> u32) -> u32 {
        let workload = &self.workloads[index];
        let lacking = workload.keeps_up().saturating_sub(counted(&self.tallies[index]));
        if workload.service.daemon {
            0
        } else if lacking == 0 || workload.service.runs_side_by_side() {
            lacking
        } else {
            lacking
                .min(workload.service.most_tasks().saturating_sub(self.of_service(index, counted)))
        }
    }

    /// The missing tasks that ECS can be trying to place now.
    pub(crate) fn startable(&self, index: usize) -> Vec<Need<'a>> {
        let missing = self.missing(index, |tally| tally.placed);
        self.split(index, missing.min(self.may_start(index)), 0, false)
    }

    /// How many there are of those, and of replacements for the tasks on retiring hosts.
    pub(crate) fn unplaced(&self, index: usize) -> u32 {
        self.missing(index, |tally| tally.placed - tally.retiring).min(self.may_start(index))
    }

    /// Under `maximumPercent`, a draining task may have to stop before another starts.
    fn may_start(&self, index: usize) -> u32 {
        let workload = &self.workloads[index];
        let live = self.of_service(index, |tally| tally.placed + tally.leaving);
        if workload.service.runs_side_by_side() {
            u32::MAX
        } else {
            workload.service.most_tasks().saturating_sub(live)
        }
    }

    pub(crate) fn placed(&self, index: usize) -> u32 {
        self.tallies[index].placed
    }

    /// Whether a task of the service surely runs on a host that stays.
    pub(crate) fn keeps_a_running_task(&self, index: usize) -> bool {
        let staying = self.of_service(index, |tally| tally.placed - tally.retiring);
        let doubtful = self.of_service(index, |tally| tally.doubtful);
        staying > doubtful.max(self.workloads[index].service.pending)
    }

    fn of_service(&self, index: usize, counted: impl Fn(&Tally) -> u32) -> u32 {
        self.tallies[self.workloads[index].siblings.clone()]
            .iter()
            .map(counted)
            .fold(0, u32::saturating_add)
    }
}
