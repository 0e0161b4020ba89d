//! The launches for moves by choice: to replace hosts, and to take work back from a fallback group.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::{Gate, Grant, MOST_IDLE, Request};
use crate::fleet::launch::arrivals::{depends_on_zone, to_reach_its_zone};
use crate::fleet::launch::fit::{Fit, may_be_too_small};
use crate::fleet::launch::{ledger, verdict, witness};
use crate::fleet::memory::Cause;
use crate::fleet::observed::{Host, State};
use crate::fleet::placement::Need;
use crate::fleet::reasons::NoLaunch;

/// A brief job may hold the one old host that could go. Before the proof, no host is added sooner.
const BRIEF_HOLD: SignedDuration = SignedDuration::from_mins(5);
/// Two zones that differ by two hosts take four launches, and get as many as three even ones.
const TO_REACH_A_THIRD_ZONE: u32 = 5;

impl<'a> Gate<'_, 'a> {
    /// They are a guess until one new host has proven what the group launches, or if only some of its
    /// types would do.
    pub(super) fn for_replacements(&self, request: &mut Request, hosts: u32) -> u32 {
        let memory = self.group.memory.replacement.as_ref();
        if !memory.is_some_and(|it| it.may_launch(self.scene.now)) {
            return 0;
        }
        let (scene, group) = (self.scene, self.group);
        let old = || scene.members(group, State::serves).filter(|it| scene.will_be_replaced(it));
        let is_type_sure = || group.kinds().count() <= 1 || self.knows_what_holds(old());
        let is_sure = |_| {
            // Idle hosts may be what makes the next launch reach a task's zone. Retired, they'd be launched again.
            let last = ledger::entry(group, &Cause::Replacement);
            let was_used = last.is_none_or(|it| it.open.is_none() && it.back_off.is_none());
            group.is_proven() && (was_used || self.idle().all < MOST_IDLE) && is_type_sure()
        };
        // Managed scaling leaves the zones uneven, and a service that spreads may need a host in the fullest.
        let to_each_zone =
            || scene.zones_without(group, |_| false).to_reach_each(&group.zones) as u32;
        // A part of the launch may let no host go, as where the new type is smaller or tasks are bound to a zone.
        // But while some zone's hosts don't join, that may be why the last launch went unused.
        let is_tried_whole =
            || (hosts <= to_each_zone() || group.memory.health.zones.is_empty()) && is_sure(false);
        let grant = self.grant(&Cause::Replacement, || self.idle().all, is_sure);
        let wait = if group.is_proven() { SignedDuration::ZERO } else { BRIEF_HOLD };
        let grant = match self.or_more(&Cause::Replacement, grant, wait) {
            Grant::Nothing(NoLaunch::Unjudged) if self.is_cut_short(old()) && is_type_sure() => {
                Grant::Guess(hosts)
            }
            grant => grant,
        };
        let to_a_zone = match self.most_to_a_zone() {
            0 => 0,
            most => self.to_reach_their_zones(old()).min(most),
        };
        let to_try = |most| if is_tried_whole() { hosts } else { hosts.min(most) };
        let gets_all = request.admit(Cause::Replacement, grant, |most| to_try(most).max(to_a_zone));
        if gets_all { hosts.max(to_a_zone) } else { request.guess() }
    }

    /// Whether the guess got all that one may, of a type so small that an `old` host needs more. No task
    /// would then come to prove it, so it gets the rest once one of its hosts runs the daemons.
    fn is_cut_short(&self, mut old: impl Iterator<Item = &'a Host<'a>>) -> bool {
        let (scene, group) = (self.scene, self.group);
        let open = ledger::entry(group, &Cause::Replacement).and_then(|it| it.open);
        open.is_some_and(|it| it.is_guess && it.hosts == self.most_unused())
            && old.any(|it| group.hosts_to_match(it) > 1)
            && scene.new_hosts(group).any(|it| witness::is_ready(scene, it))
    }

    /// Adds to a guess whose hosts have let no other go after this `wait`, as no task then comes to use them.
    /// Managed scaling would remove them before they are judged.
    fn or_more(&self, cause: &Cause, grant: Grant, wait: SignedDuration) -> Grant {
        let (scene, group) = (self.scene, self.group);
        let open = ledger::entry(group, cause).and_then(|it| it.open);
        let (Grant::Nothing(NoLaunch::Unjudged), Some(launch)) = (&grant, open) else {
            return grant;
        };
        let hosts = verdict::hosts(scene, group, launch);
        let has_waited = hosts.first().is_some_and(|it| it.age(scene.now) >= wait);
        let more = self.most_unused().saturating_sub(launch.hosts.max(self.idle().all));
        if has_waited && more > 0 { Grant::Guess(more) } else { grant }
    }

    /// The most hosts to launch on the way to a task's zone. Before the proof, that is none until a guess
    /// has gone unused with no new host failing, and then what reaches any zone where the zones are even.
    fn most_to_a_zone(&self) -> u32 {
        let memory = self.group.memory.replacement.as_ref();
        let has_failed = memory.is_some_and(|it| it.has_failed_hosts());
        if self.group.is_proven() {
            u32::MAX
        } else if self.has_gone_unused() && !has_failed {
            (2 * self.group.zones.len() as u32 - 1).max(TO_REACH_A_THIRD_ZONE)
        } else {
            0
        }
    }

    fn has_gone_unused(&self) -> bool {
        ledger::entry(self.group, &Cause::Replacement).is_some_and(|it| it.back_off.is_some())
    }

    /// A task of each of the hosts' services that only some of the group's zones suit.
    fn bound_to_zones(
        &self,
        hosts: impl Iterator<Item = &'a Host<'a>>,
    ) -> impl Iterator<Item = Need<'a>> {
        let workloads = BTreeSet::from_iter(hosts.flat_map(Host::replicas)).into_iter();
        let needs = workloads.filter_map(|it| Need::of(&self.scene.fleet.workloads[it], None));
        needs.filter(|need| depends_on_zone(self.group, need))
    }

    /// The hosts that it takes to reach the zone of one of their tasks for which no other has room.
    fn to_reach_their_zones(&self, old: impl Iterator<Item = &'a Host<'a>>) -> u32 {
        let scene = self.scene;
        let has_room = |need: &Need<'_>| {
            scene
                .open_hosts()
                .any(|it| !scene.will_be_replaced(it) && scene.site(it).fit(need).is_ok())
        };
        let (roomy, lacking): (Vec<_>, Vec<_>) = self.bound_to_zones(old).partition(has_room);
        // After an unused launch that room is doubted, as other moved tasks may take it first.
        let is_doubted = lacking.is_empty() && self.has_gone_unused();
        let needs = if is_doubted { roomy } else { lacking };
        needs.iter().map(|need| to_reach_its_zone(scene, self.group, need)).min().unwrap_or(0)
    }

    /// Moving work back is never urgent, and only the move gate can say whether it happens. So a launch
    /// grows to three hosts at most before it is judged. `work_back` is told how many hosts are enough, and the most.
    pub(super) fn for_work_back(
        &self,
        request: &mut Request,
        work_back: impl Fn(u32, u32) -> u32,
    ) -> u32 {
        let round = work_back(u32::MAX, u32::MAX);
        if round == 0 {
            return 0;
        }
        let later = self.scene.shrinking_before(self.group);
        let later = || later.clone().flat_map(|it| self.scene.members(it, |_| true));
        let to_try = |most| match self.knows_what_holds(later()) {
            true if self.is_proven(&Cause::WorkBack) => round,
            true => work_back(most, u32::MAX),
            false => work_back(most, most),
        };
        let grant = self.grant(&Cause::WorkBack, || self.idle().all, |_| false);
        let grant = self.or_more(&Cause::WorkBack, grant, SignedDuration::ZERO);
        request.admit(Cause::WorkBack, grant, to_try);
        request.guess()
    }

    /// Whether it is known which of these hosts' tasks each new host would hold.
    fn knows_what_holds(&self, hosts: impl Iterator<Item = &'a Host<'a>>) -> bool {
        let (scene, group) = (self.scene, self.group);
        let mut work = hosts.flat_map(Host::replicas);
        work.all(|index| {
            Need::of(&scene.fleet.workloads[index], None).is_some_and(|need| {
                matches!(Fit::of(scene, group, &need), Fit::Yes | Fit::No(_))
                    && !may_be_too_small(group, &need)
            })
        })
    }
}
