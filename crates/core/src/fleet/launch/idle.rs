//! The idle hosts that count against a guess. They are counted even if the record is lost.

use super::fit::kinds_that_hold;
use super::ledger;
use super::refusals::UNTRIED_FOR;
use crate::fleet::demand::{breakers, history};
use crate::fleet::observed::{Fleet, Host};
use crate::fleet::placement::{Need, Packing};
use crate::fleet::scene::{GroupView, Scene};

/// The hosts of a group's present launch template that have no work, beyond its minimum, the room
/// to keep, those that keep its zones even, and the operator's pins.
pub(super) struct Idle<'s, 'a> {
    scene: &'s Scene<'a>,
    group: &'s GroupView<'a>,
    /// With those that the minimum and the zones need.
    serving: Vec<&'a Host<'a>>,
    /// One that is ending still counts, or the run after a termination would guess again.
    going: u32,
    pub(super) all: u32,
}

impl<'s, 'a> Idle<'s, 'a> {
    pub(super) fn of(scene: &'s Scene<'a>, group: &'s GroupView<'a>) -> Self {
        let fleet = scene.fleet;
        let tasks_if_idle = if fleet.snapshot.tasks_are_hidden { most_own_tasks(fleet) } else { 0 };
        let is_idle = |host: &&'a Host<'a>| {
            let may_be_idle = host.is_unread() && host.registration().task_count <= tasks_if_idle;
            scene.is_in(host, group)
                && group.is_current(host)
                && host.is_sound()
                && !scene.is_kept(host)
                && (may_be_idle || !fleet.has_work(host))
        };
        let (mut idle, mut others): (Vec<_>, Vec<_>) = scene.open_hosts().partition(is_idle);
        // The room of the hosts that are being replaced won't last.
        others.retain(|it| {
            !(group.is_proven() && scene.is_in(it, group) && scene.will_be_replaced(it))
        });
        let deployments = breakers::at_risk(scene, group, 1).into_iter();
        let to_keep = deployments.map(|(_, tasks)| Packing::new(tasks, Vec::new()));
        let to_keep = to_keep.chain([Packing::of_headroom(scene.headroom)]);
        let mut to_keep =
            Vec::from_iter(to_keep.map(|it| it.onto(others.iter().map(|h| scene.site(h)))));
        // Each of those counts on the same free room.
        idle.retain(|host| {
            to_keep.iter_mut().map(|it| u32::from(it.fill(scene.site(host)))).sum::<u32>() == 0
        });
        history::keep(scene, &mut idle, &ledger::not_used(scene));

        let is_going = |host: &&Host<'_>| host.registration().attributes.retiring.is_some();
        let going = scene.members(group, |state| !state.serves()).filter(is_going).filter(is_idle);
        let idle = Self { scene, group, serving: idle, going: going.count() as u32, all: 0 };
        Self { all: idle.count(|_| true), ..idle }
    }

    /// Those that count against a guess for these tasks. If some new hosts would hold them, they must not
    /// wait for ever for idle ones that can't go and are of no guess.
    pub(super) fn against(&self, need: &Need<'_>) -> u32 {
        let is_a_long_shot =
            || need.refused_until.is_some() || kinds_that_hold(self.group, need) == 0;
        match self.all == 0 || is_a_long_shot() {
            true => self.all,
            false => self.count(|it| {
                !self.group.keeps_idle(self.scene.fleet, it) || self.may_be_a_guess(it, need)
            }),
        }
    }

    /// The record can be lost or unread. So any host may be that is new, or has joined since ECS
    /// complained of the shortage.
    fn may_be_a_guess(&self, host: &Host<'_>, need: &Need<'_>) -> bool {
        let joined_at = host.registration().registered_at;
        let complaint = need.workload.and_then(|it| it.service.events.complaint());
        host.age(self.scene.now) < UNTRIED_FOR
            || complaint.is_some_and(|(at, _)| *at < joined_at)
            || self.group.memory.ledger.iter().any(|entry| entry.may_have_guessed(joined_at))
    }

    fn count(&self, counts: impl Fn(&Host<'_>) -> bool) -> u32 {
        let (scene, group, mut count) = (self.scene, self.group, self.going);
        let mut idle = Vec::from_iter(self.serving.iter().copied().filter(|it| counts(it)));
        if idle.is_empty() {
            return count;
        }
        let mut zones = scene.zones_without(group, |host| scene.state(host).is_retiring());
        while let Some(next) = idle.iter().position(|host| zones.may_lose(scene.zone(host)))
            && zones.total() > group.min
        {
            zones.remove(scene.zone(idle.swap_remove(next)));
            count += 1;
        }
        count
    }
}

/// By the counts alone, the most tasks that a host may have for itself: the daemons, and its share
/// of the standalone tasks.
fn most_own_tasks(fleet: &Fleet<'_>) -> u32 {
    let all = fleet.hosts.iter().map(|host| u64::from(host.registration().task_count)).sum::<u64>();
    let of_services = fleet.workloads.iter().map(|it| u64::from(it.version.live)).sum();
    let standalone = all.saturating_sub(of_services).div_ceil(fleet.hosts.len().max(1) as u64);
    fleet.daemons.saturating_add(standalone as u32)
}
