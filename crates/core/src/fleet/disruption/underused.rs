//! Hosts that are not needed. They are spare at first, and retired after `SCALE_IN_AFTER`.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;

use super::{Transitions, budget, pins, take_back};
use crate::fleet::demand::Demand;
use crate::fleet::index::Host;
use crate::fleet::lifecycle::{State, Transition};
use crate::fleet::memory::LearnedMinimum;
use crate::fleet::placement::zones::Zones;
use crate::fleet::placement::{Need, Packing};
use crate::fleet::scene::Scene;
use crate::fleet::template::BootTasks;
use crate::fleet::{Freeze, Stay};
use crate::model::Resources;

/// The most hosts that one run considers retiring. Each costs a read and a trial packing.
pub(in crate::fleet) const MOST_CANDIDATES: usize = 200;
/// Runs drift by seconds, and one that comes that much early must not cost a whole minute.
const SCHEDULE_DRIFT: SignedDuration = SignedDuration::from_secs(5);

/// A transition for each serving host.
pub(in crate::fleet) fn consolidate<'a>(
    scene: &Scene<'a>,
    minimum: Option<LearnedMinimum>,
    freeze: Option<&Freeze>,
) -> Transitions<'a> {
    let start = Trial::new(scene, minimum);
    let (spare, mut why_not) = find_spare(&start);

    let is_ripe = |host: &&Host<'_>| {
        let since = host.registration().notes.spare_since.unwrap_or(scene.now);
        scene.now.duration_since(since) + SCHEDULE_DRIFT >= scene.settings.scale_in_after
    };
    let (mut ripe, unripe): (Vec<_>, Vec<_>) = spare.into_iter().partition(is_ripe);
    // Packing is not monotonic, so the hosts that go now must fit as a set of their own.
    let (mut retired, mut budget) = (start, budget::for_retirements(scene));
    retired.take_out(&mut ripe, |trial, host| {
        let cost = usize::from(scene.fleet.is_busy(host));
        let goes = freeze.is_none() && cost <= budget && trial.admit(&[host]).is_ok();
        budget -= if goes { cost } else { 0 };
        goes
    });

    let mut transitions =
        Vec::from_iter(retired.going.iter().map(|&host| (host, Transition::Retire)));
    transitions.extend(unripe.into_iter().map(|host| (host, Transition::Spare(None))));
    transitions.extend(ripe.into_iter().map(|host| {
        let obstacle =
            if retired.zones.may_lose(scene.zone(host)) { Stay::Budget } else { Stay::Zone };
        (host, Transition::Spare(Some(freeze.cloned().map_or(obstacle, Stay::Frozen))))
    }));
    let staying = scene.hosts(|state| state == State::Serving);
    transitions.extend(
        staying.filter_map(|host| Some((host, Transition::Stay(why_not.remove(&host.index)?)))),
    );
    transitions
}

/// The spare hosts; and by index, why each other serving host is not.
fn find_spare<'a>(start: &Trial<'_, 'a>) -> (Vec<&'a Host<'a>>, BTreeMap<usize, Stay>) {
    let scene = start.scene;
    let members = Vec::from_iter(scene.hosts(|state| state.serves() || state.is_retiring()));
    let boot_tasks = BootTasks::of(&members, scene.now);
    let mut waiting = candidates(scene);
    let examined = BTreeSet::from_iter(waiting.iter().map(|host| host.index));
    waiting.retain(|host| pins::of_tasks(scene, host, &boot_tasks).is_none());

    // A set can fit where a part of it doesn't. Trying last run's choice as a whole keeps it.
    let mut trial = start.clone();
    let mut chosen = Vec::from_iter(waiting.iter().copied().filter(|host| was_spare(host)));
    let chosen = start.clone().take_out(&mut chosen, |trial, host| {
        trial.zones.remove(scene.zone(host));
        true
    });
    if !chosen.is_empty() && trial.admit(&chosen).is_ok() {
        waiting.retain(|host| chosen.iter().all(|other| other.index != host.index));
    }
    // Each round tries a host once. They end when one adds none, so its answers are the last word.
    let mut answers = BTreeMap::new();
    while !trial
        .take_out(&mut waiting, |trial, host| {
            !answers.contains_key(&host.index)
                && trial.admit(&[host]).map_err(|why| answers.insert(host.index, why)).is_ok()
        })
        .is_empty()
    {
        answers.clear();
    }

    let free = free_in_all(scene);
    let why = |host: &'a Host<'a>| {
        let examined = examined.contains(&host.index);
        let by_tasks = || {
            pins::of_tasks(scene, host, &boot_tasks)
                .filter(|stay| examined || *stay != Stay::NotExamined)
        };
        if let Some(pin) = pins::of_host(scene, host).or_else(by_tasks) {
            pin
        } else if !might_go(host, free) {
            Stay::Needed
        } else if trial.zones.total() <= scene.group().min {
            Stay::MinimumSize
        } else if !examined {
            Stay::NotExamined
        } else {
            answers
                .get(&host.index)
                .cloned()
                .or_else(|| trial.clone().admit(&[host]).err())
                .unwrap_or(Stay::Zone)
        }
    };
    let going = BTreeSet::from_iter(trial.going.iter().map(|host| host.index));
    let staying =
        scene.hosts(|state| state == State::Serving).filter(|h| !going.contains(&h.index));
    (trial.going.clone(), staying.map(|host| (host.index, why(host))).collect())
}

fn was_spare(host: &Host<'_>) -> bool {
    host.registration().notes.spare_since.is_some()
}

/// The free room of all the hosts that serve or could be taken back, and that of one host's
/// daemons, which need no room elsewhere.
fn free_in_all(scene: &Scene<'_>) -> Resources {
    let hosts = scene.hosts(|state| state != State::Leaving).filter(|h| h.registration().connected);
    let daemons = scene.fleet.daemons().filter_map(|daemon| Some(daemon.shape()?.size));
    let amounts = hosts.map(|host| host.registration().remaining).chain(daemons);
    amounts.fold(Resources::default(), |sum, more| sum.zip(more, u32::saturating_add))
}

/// Whether totals alone leave it possible. They must not overrule an earlier packing.
fn might_go(host: &Host<'_>, free_in_all: Resources) -> bool {
    free_in_all.covers(host.registration().registered) || was_spare(host)
}

/// The hosts to consider, best first: those already found spare, then those with no standalone
/// task, then the emptiest.
pub(in crate::fleet) fn candidates<'a>(scene: &Scene<'a>) -> Vec<&'a Host<'a>> {
    if scene.group().size() <= scene.group().min {
        return Vec::new();
    }
    let free = free_in_all(scene);
    let serving = scene.hosts(|state| state == State::Serving);
    let mut hosts =
        Vec::from_iter(serving.filter(|h| might_go(h, free) && pins::of_host(scene, h).is_none()));
    hosts.sort_by_key(|host| {
        let registration = host.registration();
        let used = registration.registered.zip(registration.remaining, u32::saturating_sub);
        (!was_spare(host), used, registration.task_count)
    });
    // The emptiest may all be pinned by their tasks, so the second half takes turns by the minute.
    let fixed = hosts.iter().filter(|host| was_spare(host)).count().max(MOST_CANDIDATES / 2);
    if hosts.len() > MOST_CANDIDATES.max(fixed) {
        let rest = &mut hosts[fixed..];
        let minute = (scene.now.as_second() / 60).unsigned_abs() as usize;
        rest.rotate_left(minute * (MOST_CANDIDATES / 2) % rest.len());
    }
    hosts.truncate(MOST_CANDIDATES);
    hosts.sort_by_key(|host| (!was_spare(host), host.jobs().next().is_some()));
    hosts
}

/// The cluster without the hosts admitted so far.
#[derive(Clone)]
struct Trial<'s, 'a> {
    scene: &'s Scene<'a>,
    demand: Demand<'a>,
    /// What finds no room even with every host.
    left_anyway: Packing<'a>,
    /// How many hosts may go before the learned minimum is reached.
    above_minimum: usize,
    zones: Zones<'a>,
    going: Vec<&'a Host<'a>>,
}

impl<'s, 'a> Trial<'s, 'a> {
    fn new(scene: &'s Scene<'a>, minimum: Option<LearnedMinimum>) -> Self {
        let demand = Demand::of(scene);
        // The last release kept the learned minimum on a host.
        let on_hosts = scene.fleet.hosts.iter().filter_map(|host| host.registration().notes.tight);
        let minimums = on_hosts.map(|old| LearnedMinimum {
            hosts: old.hosts,
            load: old.load,
            until: old.until,
        });
        let load = take_back::load(scene.fleet);
        let minimums = minimums.chain(minimum).filter(|m| scene.now < m.until && load >= m.load);
        let serving =
            scene.hosts(State::serves).filter(|host| host.registration().connected).count();
        Self {
            scene,
            left_anyway: demand.packing().onto(scene.open_sites()),
            demand,
            above_minimum: serving
                .saturating_sub(minimums.map(|m| m.hosts as usize).max().unwrap_or(0)),
            zones: scene.zones_without(State::is_retiring),
            going: Vec::new(),
        }
    }

    /// Takes hosts out of `waiting`, each time the first that its zone can lose and that `accept`s,
    /// while more than the group's minimum remain.
    fn take_out(
        &mut self,
        waiting: &mut Vec<&'a Host<'a>>,
        mut accept: impl FnMut(&mut Self, &'a Host<'a>) -> bool,
    ) -> Vec<&'a Host<'a>> {
        let (scene, mut taken) = (self.scene, Vec::new());
        while self.zones.total() > scene.group().min {
            let next = waiting
                .iter()
                .position(|host| self.zones.may_lose(scene.zone(host)) && accept(self, host));
            let Some(index) = next else { break };
            taken.push(waiting.remove(index));
        }
        taken
    }

    /// Takes these hosts out too, or says why they are needed. It packs from scratch, so the answer
    /// depends on which hosts are out and not on their order.
    fn admit(&mut self, hosts: &[&'a Host<'a>]) -> Result<(), Stay> {
        let scene = self.scene;
        let going = [&self.going, hosts].concat();
        let mut demand = self.demand.clone();
        hosts.iter().for_each(|host| demand.retire(host));
        for index in hosts.iter().flat_map(|host| host.replicas()) {
            let service = scene.fleet.workloads[index].service;
            if service.may_stop_all_tasks() && demand.staying(index) <= service.pending {
                return Err(Stay::LastTask(service.name.clone()));
            }
        }

        let mut stays = vec![true; scene.fleet.hosts.len()];
        going.iter().for_each(|host| stays[host.index] = false);
        let sites =
            scene.open_hosts().filter(|host| stays[host.index]).map(|host| scene.site(host));
        let left = demand.packing_with_jobs().onto(sites);
        if let Some(need) = left.waiting.iter().find(|need| self.is_worse_off(need)) {
            let service = need.workload.map(|workload| workload.name().to_owned());
            return Err(
                service.map_or(Stay::Needed, |service| Stay::NoRoomFor { service, why: need.why })
            );
        }
        // It is needed for the headroom, or the next run would take it back for what waits anyway.
        let would_help = |host: &&Host<'a>| left.clone().fill(&scene.vacated(host));
        if !left.is_done() && going.iter().any(would_help) {
            return Err(Stay::Needed);
        }
        if going.len() > self.above_minimum {
            return Err(Stay::Tight);
        }
        hosts.iter().for_each(|host| self.zones.remove(scene.zone(host)));
        (self.demand, self.going) = (demand, going);
        Ok(())
    }

    /// Whether more of these tasks wait than would with every host.
    fn is_worse_off(&self, need: &Need<'_>) -> bool {
        let same =
            |other: &&Need<'_>| need.workload.map_or(other.workload.is_none(), |w| other.is_of(w));
        let before = self.left_anyway.waiting.iter().filter(|other| !other.by_choice).find(same);
        need.by_choice || need.tasks > before.map_or(0, |other| other.tasks)
    }
}
