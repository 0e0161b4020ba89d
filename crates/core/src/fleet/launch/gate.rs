//! The launch gate. No group is raised but through [`Gate::pass`], whatever asks for that.

use std::cell::OnceCell;

use super::arrivals::{depends_on_zone, hosts_for};
use super::fit::{Fit, kinds_that_hold};
use super::ledger;
use super::limits::{below_maximum, idle_hosts, may_withdraw, most_at_once};
use crate::fleet::memory::{Cause, Entry};
use crate::fleet::placement::{Need, Packing};
use crate::fleet::reasons::{Finding, NoLaunch};
use crate::fleet::scene::{GroupView, Scene};

/// A group with so many idle hosts makes no guess.
pub(crate) const MOST_IDLE: u32 = 3;

/// What a group is asked for. Only the gate can make one that changes its size.
pub(crate) struct Request {
    desired: u32,
    /// What the hosts that it wants are for, and whether each is a guess.
    causes: Vec<(Cause, bool)>,
    pub(crate) findings: Vec<Finding>,
}

/// What one cause may have.
pub(super) enum Grant {
    All,
    /// At most so many hosts.
    Guess(u32),
    Nothing(NoLaunch),
}

pub(super) struct Gate<'s, 'a> {
    scene: &'s Scene<'a>,
    pub(super) group: &'s GroupView<'a>,
    idle: OnceCell<u32>,
}

impl<'s, 'a> Gate<'s, 'a> {
    pub(super) fn new(scene: &'s Scene<'a>, group: &'s GroupView<'a>) -> Self {
        Self { scene, group, idle: OnceCell::new() }
    }

    /// The request for the group's `share` of the demand. Where that takes no host, `work_back` may.
    pub(super) fn pass(&self, share: &Packing<'a>, work_back: impl Fn() -> u32) -> Request {
        let (scene, group) = (self.scene, self.group);
        let mut request = Request::unchanged(group);
        let (mut sure, mut guess) = (Packing::default(), 0);
        for need in &share.waiting {
            match request.note(Cause::of(need), self.grant_to(need)) {
                Grant::All => sure.waiting.push(need.clone()),
                Grant::Guess(most) => guess = guess.max(self.to_try(need, most)),
                Grant::Nothing(_) => {}
            }
        }
        if !share.headroom.is_empty() {
            let is_sure = |_| !group.prospects.is_empty();
            match request.note(Cause::Headroom, self.grant(&Cause::Headroom, is_sure)) {
                Grant::All => sure.headroom.clone_from(&share.headroom),
                Grant::Guess(_) => guess = guess.max(1),
                Grant::Nothing(_) => {}
            }
        }
        // A guess that is on its way must not be withdrawn.
        let open = share
            .waiting
            .iter()
            .map(Cause::of)
            .chain(share.headroom.first().map(|_| Cause::Headroom));
        let awaited = open.map(|cause| self.awaited(&cause)).max().unwrap_or(0);
        let wanted = |most| (hosts_for(scene, group, sure.clone(), most) + guess).max(awaited);
        let moving = if wanted(u32::MAX) == 0 { work_back() } else { 0 };
        let moving = match (moving > 0).then(|| self.grant(&Cause::WorkBack, |_| true)) {
            None => 0,
            Some(grant) => match request.note(Cause::WorkBack, grant) {
                Grant::All => moving,
                Grant::Guess(most) => moving.min(most),
                Grant::Nothing(_) => self.awaited(&Cause::WorkBack),
            },
        };
        self.limit(request, |most| wanted(most).max(moving))
    }

    pub(super) fn grant_to(&self, need: &Need<'_>) -> Grant {
        let group = self.group;
        let every_kind_holds = || kinds_that_hold(group, need) == group.kinds().count().max(1);
        self.grant(&Cause::of(need), |is_proven| {
            Fit::of(self.scene, group, need) == Fit::Yes || (is_proven && every_kind_holds())
        })
    }

    pub(super) fn grants_all(&self, need: &Need<'_>) -> bool {
        matches!(self.grant_to(need), Grant::All)
    }

    pub(super) fn has_gone_unused(&self, need: &Need<'_>) -> bool {
        self.group.memory.ledger.iter().any(|it| it.back_off.is_some() && it.cause.is_for(need))
    }

    /// `is_sure` is told whether the last guess for the cause was used.
    fn grant(&self, cause: &Cause, is_sure: impl Fn(bool) -> bool) -> Grant {
        let none = Entry::default();
        let entry = ledger::entry(self.group, cause).unwrap_or(&none);
        let idle = || *self.idle.get_or_init(|| idle_hosts(self.scene, self.group));
        match entry.back_off {
            Some(it) if self.scene.now < it.until => Grant::Nothing(NoLaunch::BackOff(it.until)),
            None if is_sure(entry.is_proven) => Grant::All,
            _ if entry.open.is_some() => Grant::Nothing(NoLaunch::Unjudged),
            _ if idle() >= MOST_IDLE => Grant::Nothing(NoLaunch::Idle(idle())),
            _ => Grant::Guess(MOST_IDLE.max(self.group.zones.len() as u32) - idle()),
        }
    }

    /// One host, or as many as it takes to reach a type or a zone.
    fn to_try(&self, need: &Need<'a>, most: u32) -> u32 {
        let (group, kinds) = (self.group, self.group.kinds().count());
        let is_proven = ledger::entry(group, &Cause::of(need)).is_some_and(|entry| entry.is_proven);
        let for_a_type = match kinds_that_hold(group, need) {
            _ if is_proven => need.tasks.max(2),
            0 => 1,
            holding => (kinds - holding + 1) as u32,
        };
        let was_refused = need.refused_until.is_some();
        let has_unknown_zones = need.workload.is_some_and(|it| it.has_unknown_zones());
        let for_any_zone = if was_refused && has_unknown_zones { group.zones.len() } else { 1 };
        // Its zone may be the fullest, so that the first few hosts all go elsewhere.
        let one = Packing::new(vec![Need { tasks: 1, ..need.clone() }], Vec::new());
        let for_its_zone = if depends_on_zone(group, need) {
            hosts_for(self.scene, group, one, u32::MAX)
        } else {
            0
        };
        for_a_type.max(for_any_zone as u32).min(most).max(for_its_zone)
    }

    /// The hosts of the cause's last guess that have yet to join.
    fn awaited(&self, cause: &Cause) -> u32 {
        let (scene, group) = (self.scene, self.group);
        let guess = ledger::entry(group, cause).and_then(|it| it.open).filter(|it| it.is_guess);
        let asked = group.coming() + group.desired.saturating_sub(group.size());
        guess.map_or(0, |it| (it.hosts - ledger::hosts(scene, group, it).len() as u32).min(asked))
    }

    /// Sizes the request. `wanted` gives the hosts that should be on their way, if so many can be.
    fn limit(&self, mut request: Request, wanted: impl Fn(u32) -> u32) -> Request {
        let (scene, group) = (self.scene, self.group);
        let (coming, below_maximum) = (group.coming(), below_maximum(scene, group));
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
        if must_raise || (enough < group.desired && may_withdraw(scene, group)) {
            request.desired = enough;
        }
        request
    }
}

impl Request {
    pub(super) fn unchanged(group: &GroupView<'_>) -> Self {
        Self { desired: group.desired, causes: Vec::new(), findings: Vec::new() }
    }

    /// The group's desired capacity from now on.
    pub(crate) fn desired(&self) -> u32 {
        self.desired
    }

    pub(crate) fn causes(&self) -> impl Iterator<Item = &Cause> {
        self.causes.iter().map(|(cause, _)| cause)
    }

    /// The group's ledger, once this request has been made.
    pub(crate) fn ledger(&self, scene: &Scene<'_>, group: &GroupView<'_>) -> Vec<Entry> {
        ledger::record(scene, group, &self.causes, self.desired)
    }

    fn note(&mut self, cause: Cause, grant: Grant) -> Grant {
        if let Grant::Nothing(why) = grant {
            let (service, cause) = (cause.service().map(Into::into), cause.name());
            let finding = Finding::NoLaunch { service, cause, why };
            self.findings.extend(Some(finding).filter(|it| !self.findings.contains(it)));
        } else if self.causes().all(|other| *other != cause) {
            self.causes.push((cause, matches!(grant, Grant::Guess(_))));
        }
        grant
    }
}
