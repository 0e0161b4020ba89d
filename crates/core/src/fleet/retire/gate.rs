//! The move gate. No host is retired but through [`Gate::pass`], whatever asks for that.

use std::collections::BTreeSet;

use super::pins::Pins;
use super::remainder::Remainder;
use super::{budget, due_jobs, jobs, replace, room, unproven, utilization};
use crate::fleet::launch::ledger;
use crate::fleet::observed::Host;
use crate::fleet::reasons::{Freeze, Stay};
use crate::fleet::scene::Scene;

/// Keeps the record well within DynamoDB's 400 kB.
const MOST_SERVICES_MOVING: usize = 200;
/// While more hosts than this are spare, their room makes up for the gaps that ECS leaves.
pub(super) const LAST_FEW: usize = 3;

/// Shows that a host has passed the gate.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Passed(());

/// One round: the hosts that one run retires.
pub(crate) struct Gate<'s, 'a> {
    pins: &'s Pins<'s, 'a>,
    /// By the index of a group.
    freezes: &'s [Option<Freeze>],
    /// The cluster without the round's hosts.
    round: Remainder<'s, 'a>,
    /// How many more hosts with service tasks the round may have.
    budget: usize,
    /// The services whose tasks the round moves.
    moved: BTreeSet<&'a str>,
    /// All was read that could hold one of the round's hosts.
    is_examined: bool,
}

impl<'s, 'a> Gate<'s, 'a> {
    pub(crate) fn new(pins: &'s Pins<'s, 'a>, freezes: &'s [Option<Freeze>]) -> Self {
        let (round, budget) = (Remainder::new(pins.scene), budget::for_retirements(pins.scene));
        Self { pins, freezes, round, budget, moved: BTreeSet::new(), is_examined: true }
    }

    /// Each host with its pass, or with what holds it. The first ones get theirs first.
    pub(crate) fn pass_each(
        mut self,
        mut hosts: Vec<&'a Host<'a>>,
    ) -> Vec<(&'a Host<'a>, Result<Passed, Stay>)> {
        let mut retired = Vec::new();
        // A host that goes can let an earlier one go, from the zone that is then the largest.
        'again: loop {
            let mut held = Vec::new();
            for (nth, &host) in hosts.iter().enumerate() {
                match self.pass(host, hosts.len()) {
                    Ok(()) => {
                        retired.push((hosts.remove(nth), self.examine(host)));
                        continue 'again;
                    }
                    Err(why) => held.push((host, Err(why))),
                }
            }
            return [retired, held].concat();
        }
    }

    /// A host that lacks a read keeps its place in the round, so that the plan asks only for the
    /// round's. The later ones count on its going, and wait with it.
    fn examine(&mut self, host: &Host<'_>) -> Result<Passed, Stay> {
        let scene = self.pins.scene;
        let is_read = host.ecs.protection_read && !utilization::is_unread(scene);
        self.is_examined &= is_read || !scene.fleet.is_busy(host) || unproven::must_go(scene, host);
        self.is_examined.then_some(Passed(())).ok_or(Stay::NotExamined)
    }

    /// Adds the host to the round, or says what holds it. So many are `left` to ask, with this one.
    fn pass(&mut self, host: &'a Host<'a>, left: usize) -> Result<(), Stay> {
        let scene = self.pins.scene;
        // A run that overlaps may be erasing what a crash left, and would erase this run's too.
        if host.registration().attributes.retiring.is_some() {
            return Err(Stay::Changing);
        }
        let freeze = scene.group_of(host).and_then(|group| self.freezes[group.index].clone());
        if unproven::must_go(scene, host) {
            return unproven::holds(scene, host).map_or(Ok(()), Err);
        }
        let is_busy = scene.fleet.is_busy(host);
        let going = scene.group_of(host).map_or(0, |group| self.round.going_from(group).count());
        let hold = (freeze.map(Stay::Frozen))
            .or_else(|| self.awaits_proof(host).then_some(Stay::Proving))
            .or_else(|| {
                unproven::is_irreplaceable(scene, host, going).then_some(Stay::Irreplaceable)
            })
            .or_else(|| self.round.group_needs_until_replaced(host))
            .or_else(|| self.pins.of(host))
            .or_else(|| is_busy.then(|| self.holds_its_tasks(scene, host))?)
            .or_else(|| is_busy.then(|| utilization::holds(&self.round, host))?)
            .or_else(|| lacks_room(self.pins, &self.round, host, left))
            .or_else(|| is_busy.then(|| due_jobs::holds(&self.round, host))?);
        hold.map_or(Ok(()), Err)?;
        // Packing is not monotonic, so the round must fit as a set of its own.
        self.round.admit(&[host])?;
        self.budget -= usize::from(is_busy);
        self.moved.extend(host.replicas().map(|index| scene.fleet.workloads[index].name()));
        Ok(())
    }

    /// The room of a host that has yet to prove itself is trusted with the tasks of one old host only.
    fn awaits_proof(&self, host: &Host<'_>) -> bool {
        let scene = self.pins.scene;
        let Some(group) = scene.group_of(host) else { return false };
        let is_the_one = || {
            scene.due(host).is_some()
                && replace::may_try_new_host(scene, group)
                && self.round.going_from(group).count() == 0
        };
        unproven::has_just_failed(scene, group) || (scene.is_proving(group) && !is_the_one())
    }

    /// Why the host's service tasks may not move in this round.
    fn holds_its_tasks(&self, scene: &Scene<'a>, host: &'a Host<'a>) -> Option<Stay> {
        let services = scene.memory.moves.services.len() + self.moved.len();
        if self.budget == 0 || services >= MOST_SERVICES_MOVING {
            return Some(Stay::Budget);
        }
        (host.replicas().find_map(|index| self.holds_service(scene, index)))
            .or_else(|| stops_too_many(&self.round, host))
            .or_else(|| undone(scene, host))
    }

    fn holds_service(&self, scene: &Scene<'a>, index: usize) -> Option<Stay> {
        let service = scene.fleet.workloads[index].service;
        let name = service.name.as_str();
        let is_moving = scene.memory.moves.services.contains_key(name);
        if !self.pins.is_whole(index) {
            let lacking = if service.is_deploying() { Stay::Deploying } else { Stay::Short };
            Some(if is_moving { Stay::Moving } else { lacking }(name.into()))
        } else if !service.can_stop_first() {
            // ECS stops none of its tasks until a replacement is healthy.
            None
        } else if is_moving {
            Some(Stay::Moving(name.into()))
        } else {
            // What keeps those tasks from starting, such as a registry, may be this service's too.
            scene.memory.moves.still_lost().map(|other| Stay::NotBack(other.into()))
        }
    }
}

/// Where ECS may stop a task before its replacement runs, a round takes `DISRUPTION_BUDGET` of the service's, or one host's.
pub(super) fn stops_too_many(round: &Remainder<'_, '_>, host: &Host<'_>) -> Option<Stay> {
    let (workloads, budget) =
        (&round.scene.fleet.workloads, round.scene.settings.disruption_budget_percent);
    let mut its =
        host.replicas().map(|index| &workloads[index]).filter(|it| it.service.can_stop_first());
    let workload = its.find(|workload| {
        let on = |host: &Host<'_>| {
            host.replicas().filter(|it| workload.siblings.contains(it)).count() as u64
        };
        let others = round.going.iter().map(|it| on(it)).sum::<u64>();
        others > 0
            && (others + on(host)) * 100 > u64::from(workload.service.desired) * u64::from(budget)
    });
    workload.map(|it| Stay::Moving(it.name().into()))
}

/// The room that the cluster must have beyond the packing's, and would lack without this host too.
pub(super) fn lacks_room<'a>(
    pins: &Pins<'_, 'a>,
    round: &Remainder<'_, 'a>,
    host: &'a Host<'a>,
    left: usize,
) -> Option<Stay> {
    let is_tight = left <= LAST_FEW && pins.scene.fleet.is_busy(host);
    ((!has_successors(round, host)).then(|| room::holds(round, host)).flatten())
        .or_else(|| jobs::holds(round, &pins.choosy_jobs, host))
        .or_else(|| is_tight.then(|| round.as_ecs_places(host))?)
}

/// A host that is replaced needs only as much in new ones, and in a full group the first goes without.
fn has_successors<'a>(round: &Remainder<'_, 'a>, host: &'a Host<'a>) -> bool {
    round.scene.due(host).and(round.scene.group_of(host)).is_some_and(|group| {
        let going = round.going_from(group);
        match ledger::replacements(group).unwrap_or(0) + round.launches as u32 {
            0 => group.may_not_keep_one_more() && going.count() == 0,
            new => going.chain([host]).map(|it| group.hosts_to_match(it)).sum::<u32>() <= new,
        }
    })
}

/// The hold of a service whose last moves had to be undone. It is long, so no host is launched meanwhile.
pub(super) fn undone(scene: &Scene<'_>, host: &Host<'_>) -> Option<Stay> {
    host.replicas().find_map(|index| {
        let name = scene.fleet.workloads[index].name();
        let until = scene.memory.moves.undone_until(name, scene.now)?;
        Some(Stay::Undone { service: name.into(), until })
    })
}
