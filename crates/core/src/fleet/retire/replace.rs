//! Sound hosts that are to be replaced, a round at a time: new hosts first, then the drain.
//!
//! ECS has no cordon, so a task may move to a host that goes next. Hence a round counts only on the
//! room of hosts that stay, and takes the emptiest first, whose room would draw the most tasks.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::freeze::{has_a_queue, pause};
use super::gate::{Gate, undone};
use super::pins::Pins;
use super::remainder::{Remainder, has_job};
use super::unneeded::{MOST_CANDIDATES, moves_for_its_size};
use super::{budget, jobs, unproven, utilization};
use crate::fleet::launch::{most_at_once, witness};
use crate::fleet::memory::Proof;
use crate::fleet::observed::{Host, State};
use crate::fleet::reasons::{Freeze, Stay};
use crate::fleet::scene::{GroupView, Scene};

/// A group's next round.
#[derive(Default)]
pub(crate) struct Round<'a> {
    /// The hosts to launch for it.
    pub(crate) launches: u32,
    /// The hosts whose tasks have room now, for the move gate.
    pub(crate) ready: Vec<&'a Host<'a>>,
    /// Hosts are being replaced, so the new ones' free room is about to be used.
    pub(crate) is_moving: bool,
    /// By index, what each of the others waits for.
    pub(crate) waits: BTreeMap<usize, Stay>,
}

pub(crate) fn next_round<'s, 'a>(pins: &Pins<'s, 'a>, group: &'s GroupView<'a>) -> Round<'a> {
    let (scene, mut round) = (pins.scene, Round::default());
    let mut hosts = Vec::from_iter(due_hosts(scene, group));
    if hosts.is_empty() {
        return round;
    }
    round.is_moving = scene.is_replacing(group);
    let obstacle = obstacle(scene, group);
    hosts.retain(|host| {
        let at_risk = unproven::at_risk(scene, host).map(|it| Stay::NoTry(it.into()));
        let hold =
            pins.of(host).or_else(|| undone(scene, host)).or_else(|| obstacle.clone()).or(at_risk);
        round.waits.insert(host.index, hold.clone().unwrap_or(Stay::AwaitsRoom));
        hold.is_none()
    });
    // A job can't be moved, so its host goes last.
    hosts.sort_by_key(|host| has_job(host));
    hosts.truncate(MOST_CANDIDATES);
    if scene.fleet.snapshot.utilization.is_some() && !group.prospects.is_empty() {
        // No launch helps where ECS would pass new hosts over, so those must not take the others' turn.
        let new = Vec::from_iter(group.likely_kinds().flat_map(|(_, sites)| sites).cloned());
        let alone = Remainder::new(scene);
        hosts.retain(|host| {
            let hold = utilization::of_hosts(&alone, host, &new);
            round.waits.extend(hold.clone().map(|why| (host.index, why)));
            hold.is_none()
        });
    }
    if scene.is_proving(group) {
        let cluster = Remainder::new(scene);
        let new = Vec::from_iter(scene.new_hosts(group).map(|it| it.index));
        hosts.sort_by_cached_key(|host| {
            (has_job(host), as_first(scene, host), !gives_a_task(&cluster, &new, host))
        });
    }
    let (without_jobs, with_jobs) = hosts.split_at(hosts.partition_point(|it| !has_job(it)));
    round.take(pins, group, without_jobs);
    if round.launches > 0 || !round.ready.is_empty() {
        round.waits.extend(with_jobs.iter().map(|host| (host.index, Stay::Standalone)));
    } else if !with_jobs.is_empty() {
        // The others may be waiting for these, as when one of these is in the fullest zone.
        round.take(pins, group, &hosts);
    }
    round.is_moving |= !round.ready.is_empty();
    round
}

impl<'a> Round<'a> {
    /// Finds which of the `hosts` are ready, and what the next ones need launched.
    fn take<'s>(&mut self, pins: &Pins<'s, 'a>, group: &'s GroupView<'a>, hosts: &[&'a Host<'a>]) {
        if hosts.is_empty() {
            return;
        }
        let scene = pins.scene;
        let size = if group.is_proven() { budget::for_a_round(scene, group) } else { 1 };
        let size = size.min(hosts.len());
        let closed = scene.without_room_on_due_hosts();
        let start = Remainder::of_a_round(&closed, size);
        self.ready = Outcome::of(start.clone(), hosts).going;
        let is_in_place = group.may_not_keep_one_more();
        if is_in_place && self.ready.is_empty() {
            self.ready = Outcome::of(Remainder::of_a_round(scene, size), hosts).going;
        }
        // Room on a kept host or outside the group would let old hosts end with no new one tried.
        let lacks_a_new_host = !is_in_place && !group.is_proven() && !scene.is_proving(group);
        let held = match lacks_a_new_host {
            true => std::mem::take(&mut self.ready).len(),
            false => held_for_room(pins, group, &self.ready),
        };
        let may_go = !self.ready.is_empty() && held == 0;
        if group.size() >= group.max || (is_in_place && may_go) {
            if self.ready.is_empty() {
                self.waits.extend(hosts.iter().map(|host| (host.index, Stay::NeedsOneMore)));
            }
        } else if group.can_launch && group.prospects.is_empty() {
            self.launches = self.ready.is_empty().into();
        } else if group.can_launch {
            self.launch(&start, group, hosts, size, held);
        }
    }

    /// Finds the launch that lets a round of this `size` go. `held` hosts are ready, but lack room at the gate.
    fn launch<'s>(
        &mut self,
        start: &Remainder<'s, 'a>,
        group: &'s GroupView<'a>,
        hosts: &[&'a Host<'a>],
        size: usize,
        held: usize,
    ) {
        let (scene, zones) = (start.scene, group.zones.len());
        let most = group.below_maximum().min(most_at_once(scene, group)) as usize;
        let with = |least| Outcome::of(start.with_offer(group, least, most), hosts);
        // The minimum size and the zones may take more hosts than the tasks do. A service that spreads may
        // need one in the fullest zone.
        let largest = size + zones - 1;
        let to_each_zone = scene.zones_without(group, |_| false).to_reach_each(&group.zones);
        let sizes = (held..held + if held > 0 { zones } else { 1 })
            .chain((1..=size).rev().take(zones))
            .chain(size + 1..=largest)
            .chain(Some(to_each_zone).filter(|&it| it > largest));
        let mut why_not = BTreeMap::new();
        for Outcome { going, launches, answers } in sizes.map(with) {
            if going.is_empty() {
                why_not.extend(answers);
                continue;
            }
            // Where the zones let only a few go, the hosts for a whole round would stay idle.
            let fewer =
                (going.len()..going.len() + zones).filter(|_| launches >= going.len() + zones);
            let fewer = fewer.map(with).find(|it| it.going.len() >= going.len());
            self.launches = fewer.map_or(launches, |it| it.launches).max(held) as u32;
            return;
        }
        // While hosts come one at a time, that may let none go. But only one that joins ends the limit.
        self.launches = if group.memory.health.hosts_fail_to_join() { most } else { held } as u32;
        // Its zones can't be evened within the maximum. Once there, it replaces hosts in place.
        if most == group.below_maximum() as usize && most < largest {
            let at_most = start.with_offer(group, most, most);
            let fits = |&host: &_| at_most.clone().admit(&[host]).is_ok();
            if group.is_proven() && hosts.iter().any(fits) {
                self.launches = most as u32;
                return;
            }
            self.waits.extend(hosts.iter().map(|host| (host.index, Stay::NeedsOneMore)));
        }
        self.waits.extend(why_not);
        if to_each_zone > group.below_maximum() as usize {
            let beyond = Outcome::of(start.with_offer(group, to_each_zone, to_each_zone), hosts);
            self.waits.extend(beyond.going.iter().map(|host| (host.index, Stay::NeedsOneMore)));
        }
    }
}

/// Which of some hosts could go, and with how many launches.
struct Outcome<'a> {
    going: Vec<&'a Host<'a>>,
    launches: usize,
    /// By index, why not the others.
    answers: BTreeMap<usize, Stay>,
}

impl<'a> Outcome<'a> {
    fn of(mut remainder: Remainder<'_, 'a>, hosts: &[&'a Host<'a>]) -> Self {
        let answers = remainder.admit_each(&mut hosts.to_vec());
        Self { going: remainder.going, launches: remainder.launches, answers }
    }
}

/// The group's hosts that are to be replaced, in their order.
pub(crate) fn due_hosts<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'_>,
) -> impl Iterator<Item = &'a Host<'a>> + use<'a> {
    let serving = scene.members(group, |state| state == State::Serving);
    let mut hosts = Vec::from_iter(
        serving.filter(|host| scene.due(host).is_some() && !unproven::must_go(scene, host)),
    );
    hosts.sort_by_cached_key(|host| {
        let is_tried =
            group.memory.replacement.as_ref().is_some_and(|it| it.proof == Some(Proof::Task));
        ((!is_tried).then(|| as_first(scene, host)), moves_for_its_size(scene.fleet, host))
    });
    hosts.into_iter()
}

/// Until a task has run on a new host, the first to go must give it one, and do no harm if that fails.
fn as_first(scene: &Scene<'_>, host: &Host<'_>) -> (bool, bool) {
    (!scene.fleet.is_busy(host), unproven::stops_first(scene, host).is_some())
}

/// Whether ECS would put one of its tasks on a host with one of the `new` indexes. If not, to drain it proves nothing.
fn gives_a_task<'a>(cluster: &Remainder<'_, 'a>, new: &[usize], host: &'a Host<'a>) -> bool {
    let sites = cluster.landing(&[host]);
    let mut given = sites.iter().filter(|(_, site)| matches!(site, Cow::Owned(_)));
    given.any(|(index, _)| new.contains(index))
}

/// What holds all of the group's hosts that are to be replaced.
fn obstacle(scene: &Scene<'_>, group: &GroupView<'_>) -> Option<Stay> {
    // At the minimum, managed scaling answers each launch by removing an empty host.
    let may_lose_an_old_host = group.is_managed() && group.size() == group.min;
    if let Some(freeze) = pause(scene, group).or(has_a_queue(scene, group).then_some(Freeze::Queue))
    {
        Some(Stay::Frozen(freeze))
    } else if group.is_managed() && !group.memory.protected_by_ecs {
        Some(Stay::Unprotected)
    } else if group.memory.replacement.as_ref().is_none_or(|it| !it.may_launch(scene.now)) {
        Some(Stay::NoReplacement)
    } else if !group.is_proven() && group.size() >= group.max && scene.is_replacing(group) {
        // One old host makes way for the first new one, even if it must wait for a job.
        Some(Stay::Proving)
    } else if scene.is_proving(group) && (may_lose_an_old_host || !may_try_new_host(scene, group)) {
        Some(Stay::Proving)
    } else {
        (group.coming() + group.unlaunched() > 0 || has_a_round_under_way(scene, group))
            .then_some(Stay::AwaitsRoom)
    }
}

/// Whether a new host is ready for its first tasks, and no old one is giving it some yet.
pub(super) fn may_try_new_host(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    let is_ready = |host: &Host<'_>| {
        host.is_sound() && !group.has_failed(host) && witness::runs_its_daemons(scene, host)
    };
    !has_a_round_under_way(scene, group) && scene.new_hosts(group).any(is_ready)
}

/// A round ends before the next begins, so that the group never has more than one of extra hosts.
fn has_a_round_under_way(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    scene.members(group, |state| !state.serves()).any(|host| is_being_removed(scene, host))
}

/// Whether Ballast has retired it, and it doesn't just wait for its jobs to end.
pub(super) fn is_being_removed(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    let only_waits_for_jobs = host.jobs().next().is_some() && !scene.fleet.is_busy(host);
    let is_ours = host.registration().attributes.retiring.is_some();
    // One that has failed may stay drained for long.
    let is_set_aside = scene.has_failed(host) && scene.state(host).is_retiring();
    is_ours && scene.group_of(host).is_some() && !is_set_aside && !only_waits_for_jobs
}

/// How many of them the gate would hold for want of room. It asks for more than the packing does.
fn held_for_room<'a>(pins: &Pins<'_, 'a>, group: &GroupView<'_>, ready: &[&'a Host<'a>]) -> usize {
    let (scene, freezes) = (pins.scene, vec![None; pins.scene.groups.len()]);
    let answers = Gate::new(pins, &freezes).pass_each(ready.to_vec());
    let lacks_room = |host: &'a Host<'a>, why: &Stay| match why {
        Stay::InUse { .. } | Stay::Overflows(_) => !utilization::may_be_overstated(scene, group),
        Stay::Gaps | Stay::Irreplaceable => true,
        Stay::Room(_) => !jobs::is_held_from_outside(scene, host, why),
        _ => false,
    };
    let held =
        answers.iter().filter(|(host, it)| it.as_ref().is_err_and(|why| lacks_room(host, why)));
    held.count()
}
