//! The launch gate. No group is raised but through [`Gate::pass`], whatever asks for that.

mod by_choice;
mod request;

use std::cell::OnceCell;

use super::arrivals::{fill_next, to_reach_its_zone};
use super::fit::{Fit, kinds_that_hold, may_be_too_small};
use super::idle::Idle;
use super::limits::{loses_new_hosts, may_withdraw, most_at_once, was_just_resized};
use super::refusals::may_be_placed_already;
use super::{ledger, verdict};
use crate::fleet::memory::{Cause, Entry, Replacement};
use crate::fleet::placement::{Need, Packing, Purpose};
use crate::fleet::reasons::{Finding, NoLaunch};
use crate::fleet::scene::{GroupView, Scene};
pub(crate) use request::Request;

/// A group with so many idle hosts makes no guess.
pub(crate) const MOST_IDLE: u32 = 3;

/// What one cause may have.
pub(super) enum Grant {
    All,
    /// At most so many hosts.
    Guess(u32),
    Nothing(NoLaunch),
}

impl Grant {
    /// Whether another group should be asked. A launch that is yet to be judged has not failed.
    pub(super) fn holds_back(&self) -> bool {
        matches!(self, Self::Nothing(why) if *why != NoLaunch::Unjudged)
    }
}

pub(super) struct Gate<'s, 'a> {
    scene: &'s Scene<'a>,
    pub(super) group: &'s GroupView<'a>,
    idle: OnceCell<Idle<'s, 'a>>,
}

impl<'s, 'a> Gate<'s, 'a> {
    pub(super) fn new(scene: &'s Scene<'a>, group: &'s GroupView<'a>) -> Self {
        Self { scene, group, idle: OnceCell::new() }
    }

    /// The request for the group's `share` of the demand. Where that takes no host, a move by choice may.
    pub(super) fn pass(
        &self,
        share: &Packing<'a>,
        replacements: u32,
        work_back: impl Fn(u32, u32) -> u32,
    ) -> Request {
        let (scene, group) = (self.scene, self.group);
        let mut request = Request::unchanged(group);
        let mut sure = Packing::default();
        for need in &share.waiting {
            let grant = self.grant_to(need);
            // A guess that the maximum ends short of its zone shows nothing. `limit` only reports that.
            let is_futile = matches!(grant, Grant::Guess(_))
                && to_reach_its_zone(scene, group, need) > group.coming() + group.below_maximum();
            if is_futile || request.admit(Cause::of(need), grant, |most| self.to_try(need, most)) {
                sure.waiting.push(need.clone());
            }
        }
        let is_protected = group.memory.protected_by_ecs;
        let (headroom, left_to_ecs): (Vec<_>, Vec<_>) =
            share.headroom.iter().partition(|(it, _)| {
                !group.is_managed() || (is_protected && it.rose_at > Some(group.memory.asked_at))
            });
        if !headroom.is_empty() && request.admit(Cause::Headroom, self.for_headroom(), |_| 1) {
            sure.headroom = headroom;
        }
        if !left_to_ecs.is_empty() && group.on_the_way() == 0 {
            let why = if is_protected { NoLaunch::SameLoad } else { NoLaunch::Unprotected };
            request.admit(Cause::Headroom, Grant::Nothing(why), |_| 0);
        }
        // The hosts of a guess for tasks may turn out to be the headroom, so they share with it.
        let (guess, tasks) = (request.guess(), Packing::new(sure.waiting.clone(), Vec::new()));
        let hosts = |of: &Packing<'a>, most| fill_next(scene, group, of.clone(), most).0;
        let wanted = |most| match guess {
            0 => hosts(&sure, most),
            _ => hosts(&sure, most).max(hosts(&tasks, most) + guess),
        };
        if wanted(u32::MAX) > 0 {
            return self.limit(request, wanted);
        }
        let moving = match replacements {
            // Its hosts would go to the headroom first, which the gate is holding.
            0 if !share.headroom.is_empty() && sure.headroom.is_empty() => 0,
            0 => self.for_work_back(&mut request, work_back),
            hosts => self.for_replacements(&mut request, hosts),
        };
        self.limit(request, |_| moving)
    }

    fn idle(&self) -> &Idle<'s, 'a> {
        self.idle.get_or_init(|| Idle::of(self.scene, self.group))
    }

    /// Whether the last guess for the cause was used.
    fn is_proven(&self, cause: &Cause) -> bool {
        ledger::entry(self.group, cause).is_some_and(|entry| entry.is_proven)
    }

    pub(super) fn for_headroom(&self) -> Grant {
        let (index, sites) = (self.group.index, &self.group.prospects);
        let its = || self.scene.headroom.iter().filter(|it| it.groups.contains(&index));
        // A version that has failed would give no room. That may be a mistake, so a slot that can't wait is still tried.
        if let Some(until) =
            self.group.memory.replacement.as_ref().and_then(|it| it.fails_until(self.scene.now))
            && its().all(|it| it.purpose != Purpose::TaskThatCannotWait)
        {
            return Grant::Nothing(NoLaunch::VersionFailed(until));
        }
        let is_sure = |_| {
            !sites.is_empty() && its().all(|it| sites.iter().all(|s| s.room.slots(&it.shape) > 0))
        };
        self.grant(&Cause::Headroom, || self.idle().all, is_sure)
    }

    pub(super) fn grant_to(&self, need: &Need<'_>) -> Grant {
        let group = self.group;
        let every_kind_holds = || kinds_that_hold(group, need) == group.kinds().count().max(1);
        let is_sure = |is_proven| {
            (Fit::of(self.scene, group, need) == Fit::Yes || (is_proven && every_kind_holds()))
                && !may_be_too_small(group, need)
                && !may_be_placed_already(self.scene, need)
        };
        match self.grant(&Cause::of(need), || self.idle().against(need), is_sure) {
            Grant::Guess(most) => match ledger::passed_over(self.scene, group, need) {
                hosts if hosts >= self.most_unused() => Grant::Nothing(NoLaunch::PassedOver(hosts)),
                _ => Grant::Guess(most),
            },
            grant => grant,
        }
    }

    pub(super) fn grants_all(&self, need: &Need<'_>) -> bool {
        matches!(self.grant_to(need), Grant::All)
    }

    /// `is_sure` is told whether the last guess for the cause was used.
    fn grant(
        &self,
        cause: &Cause,
        idle: impl Fn() -> u32,
        is_sure: impl Fn(bool) -> bool,
    ) -> Grant {
        let none = Entry::default();
        let entry = ledger::entry(self.group, cause).unwrap_or(&none);
        let has_failed = |it: &Replacement| it.proof.is_none() && it.has_failed_hosts();
        let is_doubted =
            !entry.is_proven && self.group.memory.replacement.as_ref().is_some_and(has_failed);
        // A request that EC2 has yet to fill is only made again.
        let has_hosts = |launch| {
            self.group.coming() > 0 || !verdict::hosts(self.scene, self.group, launch).is_empty()
        };
        match entry.back_off {
            _ if loses_new_hosts(self.scene, self.group) => Grant::Nothing(NoLaunch::Outage),
            Some(it) if self.scene.now < it.until => Grant::Nothing(NoLaunch::BackOff(it.until)),
            // Idle hosts say that the proof no longer holds.
            None if !is_doubted && is_sure(entry.is_proven && idle() < MOST_IDLE) => Grant::All,
            _ if entry.open.is_some_and(has_hosts) => Grant::Nothing(NoLaunch::Unjudged),
            _ if idle() >= MOST_IDLE => Grant::Nothing(NoLaunch::Idle(idle())),
            _ => Grant::Guess(self.most_unused() - idle()),
        }
    }

    /// Enough to try each zone.
    fn most_unused(&self) -> u32 {
        MOST_IDLE.max(self.group.zones.len() as u32)
    }

    /// One host, or as many as it takes to reach a type or a zone.
    fn to_try(&self, need: &Need<'a>, most: u32) -> u32 {
        let (group, kinds) = (self.group, self.group.kinds().count());
        let for_a_type = match kinds_that_hold(group, need) {
            _ if may_be_placed_already(self.scene, need) => 1,
            _ if self.is_proven(&Cause::of(need)) => need.tasks.max(2),
            0 => 1,
            holding => (kinds - holding + 1) as u32,
        };
        let was_refused = need.refused_until.is_some();
        let has_unknown_zones = need.workload.is_some_and(|it| it.has_unknown_zones());
        let for_any_zone = if was_refused && has_unknown_zones { group.zones.len() } else { 1 };
        for_a_type
            .max(for_any_zone as u32)
            .min(most)
            .max(to_reach_its_zone(self.scene, group, need))
    }

    /// Sizes the request. `wanted` gives the hosts that should be on their way, if so many can be.
    fn limit(&self, mut request: Request, wanted: impl Fn(u32) -> u32) -> Request {
        let (scene, group) = (self.scene, self.group);
        let (coming, below_maximum) = (group.coming(), group.below_maximum());
        let more = wanted(u32::MAX).saturating_sub(coming);
        let mut hosts =
            more.min(below_maximum).min(most_at_once(scene, group).saturating_sub(coming));
        let step = scene.settings.max_scale_out_step.saturating_sub(group.booting.len() as u32);
        if more > below_maximum {
            // Hosts that only lead to a zone that is out of reach would be retired, and launched again.
            hosts = hosts.min(wanted(coming + below_maximum).saturating_sub(coming));
            request
                .findings
                .push(Finding::AtMaximum { hosts: more - below_maximum, max: group.max });
        } else if more > step {
            request.findings.push(Finding::StepCapped(more - hosts));
        }
        // The members plus the need, so that nothing is ever added to a request that is unfilled.
        let enough = (group.size() + hosts).max(group.min);
        let must_raise = hosts > 0 && enough > group.desired;
        if was_just_resized(scene, group) {
            request.findings.extend(must_raise.then_some(Finding::JustResized));
        } else if must_raise || (enough < group.desired && may_withdraw(scene, group)) {
            request.desired = enough;
        }
        request
    }
}
