//! Guarantee 4: each group stays within its bounds. Under a load that repeats it does not keep
//! growing, and under a steady one its size settles.
//!
//! It has not settled if, after an hour, it shrinks and grows again three times. It may try hourly while tasks
//! wait, or in `direct` if it has mixed types and keeps headroom or replaces hosts. Replaced hosts don't count,
//! nor managed scaling's own changes, nor an empty host that managed scaling would have removed itself.

use std::collections::BTreeSet;

use ballast_lab::{FaultKind, Mode, Struck};
use ballast_sim::{Group, HostView};

use super::Check;
use super::growth::Growth;
use super::guesses::raises;
use crate::check::load::Load;
use crate::check::look::{Spells, UNSEEN_SECONDS, is_sick, is_terminating};
use crate::check::terms::{Spans, leaves_a_state};
use crate::check::{Breach, HOUR, Look, MINUTE, Terms, Violations};

/// A group has not settled if it shrinks and then grows again so often, after its first hour.
const REVERSALS: usize = 3;
/// Launches so close together are one correction.
const ONE_CORRECTION_SECONDS: u64 = 10 * MINUTE;
/// A service that can't be served may be tried for good, but after this long only hourly.
const TRIES_SLOW_DOWN_SECONDS: u64 = 3 * HOUR;
const TRIES_IN_TWO_HOURS: usize = 3;
const ECS_REMOVES_AN_EMPTY_HOST_SECONDS: u64 = 15 * MINUTE;

pub(super) struct Size<'a> {
    terms: &'a Terms<'a>,
    /// The fewest hosts that have been left to replace, since a host last became one of them.
    fewest_to_replace: usize,
    /// The ids of the others.
    current: BTreeSet<String>,
    /// The sick hosts that have been terminated with tasks on them.
    sick_and_busy: BTreeSet<String>,
    faults: Spans,
    /// Those that change what a load needs, or what a group can do. Failing calls are no reason to grow.
    faults_of_hosts: Spans,
    races: Spans,
    keeps_headroom: bool,
    /// Scaling policies add a quarter at a time, so they take a while to reach a load's level.
    minutes_to_climb: usize,
    bounds: Vec<(u32, u32)>,
    bounds_set_at: u64,
    load: Load,
    jobs: usize,
    /// When a job last ended or hosts were replaced.
    stirred_at: u64,
    refreshed_at: u64,
    short: Spells,
    groups: Vec<History>,
}

#[derive(Default)]
struct History {
    growth: Growth,
    /// Until when it is smaller for what Ballast has removed since its last launch.
    shrunk_until: Option<u64>,
    was_touched: bool,
    /// When the last termination began that was not the scaler's, and left a managed group at its minimum.
    emptied_at: Option<u64>,
    /// When it grew again after shrinking, and whether that may have been a try for tasks that wait.
    reversals: Vec<(u64, bool)>,
    launched_at: u64,
}

impl<'a> Size<'a> {
    pub(super) fn new(terms: &'a Terms<'a>) -> Self {
        let of_hosts = |kind: FaultKind| matches!(kind.strikes(), Struck::Hosts | Struck::Group);
        // Tasks that never start are a load like any other.
        let is_a_state = |kind: FaultKind| leaves_a_state(kind) || kind.strikes() == Struck::Starts;
        Self {
            terms,
            fewest_to_replace: 0,
            current: BTreeSet::new(),
            sick_and_busy: BTreeSet::new(),
            faults: terms.spans_with(|fault| terms.is_harmful(fault), is_a_state),
            faults_of_hosts: terms.spans(|fault| of_hosts(fault.kind)),
            load: Load::new(terms.scenario.minutes() as usize),
            races: terms.races(),
            keeps_headroom: !matches!(terms.scenario.setting("HEADROOM"), Some("0" | "0%")),
            minutes_to_climb: if terms.mode == Some(Mode::Alarms) { 60 } else { 0 },
            bounds: Vec::new(),
            bounds_set_at: 0,
            jobs: 0,
            stirred_at: 0,
            refreshed_at: 0,
            short: Spells::default(),
            groups: Vec::new(),
        }
    }

    fn check_bounds(&mut self, look: &Look<'_>, violations: &mut Violations) {
        // Auto Scaling refuses such a call. It has no compare-and-set, so a run can't help making
        // one when its group changes under it.
        let bounds = look.world.groups.iter().map(|group| (group.min, group.max));
        if bounds.clone().ne(self.bounds.iter().copied()) {
            (self.bounds, self.bounds_set_at) = (bounds.collect(), look.now);
        }
        let since = look.now.saturating_sub(UNSEEN_SECONDS);
        let is_surprised = self.races.any_since(since, look.now) || self.bounds_set_at > since;
        if look.calls_out_of_bounds > 0 && !is_surprised {
            violations
                .add(Breach::OutOfBounds, "a call would have taken a group out of its bounds");
        }
    }

    fn observe(&mut self, look: &Look<'_>) {
        self.load.add(look.world.load());
        let jobs = look.hosts.iter().map(|host| host.jobs).sum();
        // Each host that is replaced is a launch and a termination, as in an instance refresh.
        let (old, current): (Vec<_>, Vec<_>) =
            look.hosts.iter().partition(|it| self.terms.replaces(it, look.now));
        let to_replace = old.len();
        let before = std::mem::replace(&mut self.fewest_to_replace, to_replace);
        let has_begun = old.iter().any(|host| before == 0 || self.current.contains(&host.id));
        self.current = current.iter().map(|host| host.id.clone()).collect();
        self.fewest_to_replace = if has_begun { to_replace } else { to_replace.min(before) };
        if has_begun
            || to_replace < before
            || look.world.groups.iter().any(|group| group.is_refreshing() && !group.launches_fail)
        {
            self.refreshed_at = look.now;
        }
        let sick = look.hosts.iter().filter(|it| is_terminating(it) && is_sick(it));
        let known = self.sick_and_busy.len();
        self.sick_and_busy.extend(sick.filter(|it| it.service_tasks > 0).map(|it| it.id.clone()));
        let replaces_a_sick_host = self.sick_and_busy.len() > known;
        if std::mem::replace(&mut self.jobs, jobs) != jobs
            || self.refreshed_at == look.now
            || replaces_a_sick_host
        {
            self.stirred_at = look.now;
        }
    }
}

impl Check for Size<'_> {
    fn check(&mut self, look: &Look<'_>, violations: &mut Violations) {
        self.check_bounds(look, violations);
        self.groups.resize_with(look.world.groups.len(), History::default);
        // A task on a host that others end or drain needs another as much as one that is missing.
        let is_going = |host: &&HostView| is_terminating(host) || host.status() == Some("DRAINING");
        let going = look.hosts.iter().filter(is_going);
        let going = Vec::from_iter(going.filter(|it| !look.past(&it.id).was_removed));
        let short = look.services.iter().filter(|it| {
            let must_move = going.iter().any(|host| it.serving_hosts.contains(&host.id));
            // A new version whose tasks don't start lacks them, although the old one serves.
            it.running < it.desired || it.unplaced > 0 || must_move || it.failing_to_start
        });
        self.short.update(look.now, short.map(|service| &service.name));
        for (history, group) in self.groups.iter_mut().zip(look.world.groups.iter()) {
            let is_replaced = |host: &HostView| {
                self.terms.replaces(host, look.now) && !host.attributes.contains_key("ballast.keep")
            };
            let may_want_a_type = self.terms.mode == Some(Mode::Direct)
                && (self.keeps_headroom || look.members(group.name()).any(is_replaced));
            history.count_reversals(look, group, &self.short, may_want_a_type);
        }
        if !look.is_on_the_minute() {
            return;
        }
        self.observe(look);

        let now = look.now;
        let steady_since = (now - self.load.steady_for() as u64 * MINUTE)
            .max(self.stirred_at)
            .max(self.faults.last(now).unwrap_or(0));
        let undisturbed = now - self.faults_of_hosts.last(now).unwrap_or(0).max(self.refreshed_at);
        let repetition = self.load.repetition().filter(|_| now.is_multiple_of(10 * MINUTE));
        for (history, group) in self.groups.iter_mut().zip(look.world.groups.iter()) {
            history.growth.observe(look, group);
            let services = self.short.since(Some(now)).count();
            if let Some(detail) = history.unrest(now, steady_since, services) {
                violations.add(Breach::NeverSettles, format!("{} {detail}", group.name()));
            }
            // Managed scaling sizes a group alone until Ballast raises it or removes a host.
            let is_ballasts = group.managed.is_none() || history.was_touched;
            if let Some((period, minutes)) = repetition.filter(|_| is_ballasts) {
                let minutes = minutes.min((undisturbed / MINUTE) as usize);
                let minutes = minutes.saturating_sub(self.minutes_to_climb);
                history.growth.judge(period, minutes, group.zones);
            }
            if let Some(detail) = history.growth.found().filter(|_| now + MINUTE > self.terms.end())
            {
                violations.add(Breach::KeepsGrowing, format!("{} {detail}", group.name()));
            }
        }
    }
}

impl History {
    fn count_reversals(
        &mut self,
        look: &Look<'_>,
        group: &Group,
        short: &Spells,
        may_want_a_type: bool,
    ) {
        let is_ended_by_ecs = |host: &&HostView| {
            let is_its = group.managed.is_some() && host.group.as_deref() == Some(group.name());
            is_its && is_terminating(host) && !look.past(&host.id).was_removed
        };
        let mut ended_by_ecs = look.hosts.iter().filter(is_ended_by_ecs);
        if group.desired <= group.min {
            let began_at = ended_by_ecs.clone().filter_map(|host| host.notice_at).max();
            self.emptied_at = self.emptied_at.max(began_at);
        }
        for ending in look.endings {
            let past = look.past(&ending.host);
            let was_sound = !past.never_joined && !look.was_sick(&ending.host, ending.at);
            if !was_sound || past.group.as_deref() != Some(group.name()) {
                continue;
            }
            // Managed scaling can shrink and grow for ever by itself. Once it has taken a group to
            // its minimum, it would launch again whatever Ballast had removed.
            let is_the_last = Some(past.notice_at.unwrap_or(ending.at)) >= self.emptied_at;
            let is_ballasts = group.managed.is_none() || (past.was_removed && is_the_last);
            // It would soon have removed a host that was empty anyway.
            let empty_at =
                past.drained_at.filter(|&at| past.worked_at < Some(at) && !past.had_a_boot_task);
            let until = empty_at
                .filter(|_| group.managed.is_some())
                .map_or(u64::MAX, |at| at + ECS_REMOVES_AN_EMPTY_HOST_SECONDS);
            self.shrunk_until = match is_ballasts {
                true => self.shrunk_until.max(Some(until)),
                false => self.shrunk_until.filter(|_| group.desired > group.min),
            };
        }
        // So it would for the tasks of a host that it ends itself, if it has no termination protection.
        self.shrunk_until.take_if(|_| ended_by_ecs.any(|host| host.service_tasks > 0));
        self.was_touched |= look.members(group.name()).any(|it| look.past(&it.id).was_removed);
        if raises(look, group).next().is_some() {
            (self.was_touched, self.shrunk_until) = (true, self.shrunk_until.and(Some(u64::MAX)));
        }
        let newest = look.members(group.name()).filter_map(|host| host.launched_at).max();
        let Some(at) = newest.filter(|&at| at > self.launched_at) else { return };
        let last = std::mem::replace(&mut self.launched_at, at);
        let is_new = self.reversals.last().is_none_or(|(r, _)| at >= r + ONE_CORRECTION_SECONDS);
        if self.shrunk_until.take() > Some(at) && is_new {
            // No call chooses among a group's types, so its headroom or a replacement may take several tries.
            let is_a_try = short.since(Some(last)).next().is_some()
                || (may_want_a_type && group.types.len() > 1);
            self.reversals.push((at, is_a_try));
        }
    }

    /// `services` are those that are short.
    fn unrest(&self, now: u64, steady_since: u64, services: usize) -> Option<String> {
        let since = |from: u64| self.reversals.iter().filter(move |(at, _)| *at >= from);
        let needless = since(steady_since + HOUR).filter(|(_, is_a_try)| !is_a_try).count();
        let tries =
            since((steady_since + TRIES_SLOW_DOWN_SECONDS).max(now.saturating_sub(2 * HOUR)))
                .count();
        (needless >= REVERSALS || tries > TRIES_IN_TWO_HOURS * services.max(1)).then(|| {
            let times = since(steady_since).count();
            format!(
                "has shrunk and grown again {times} times, under one load since {steady_since} s"
            )
        })
    }
}
