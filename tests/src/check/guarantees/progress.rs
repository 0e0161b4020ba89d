//! Guarantee 7: once faults stop, a service's or queued task that a new host would hold, within its
//! group's maximum, runs within 90 minutes; or within seven hours, if a launch for it went unused.
//!
//! Every type of the group must hold the task. `MAX_SCALE_OUT_STEP` comes first: a minute doesn't count if so
//! many hosts are booting for the wait.

use std::collections::BTreeMap;

use ballast_lab::FaultKind::{LaunchesFail, Unlist};
use ballast_sim::{Group, Wait, Waiter};

use super::Check;
use super::forbidden::keeps_spare_hosts;
use crate::check::terms::Spans;
use crate::check::{Breach, HOUR, Look, MINUTE, Terms, Violations};

const LIMIT_SECONDS: u64 = 90 * MINUTE;
const LIMIT_AFTER_AN_UNUSED_LAUNCH_SECONDS: u64 = 7 * HOUR;
/// ECS's scheduler may pause for 27 minutes, so only then is it known to have passed a host over.
const UNUSED_AFTER_SECONDS: u64 = 30 * MINUTE;
/// A host that is launched so soon after a task waited may have been asked for on its account.
const LAUNCH_LAG_SECONDS: u64 = 5 * MINUTE;

pub(super) struct Progress<'a> {
    terms: &'a Terms<'a>,
    faults: Spans,
    /// For each group, when it could launch no host for the scaler. The other groups must serve.
    closed: BTreeMap<String, Spans>,
    services: BTreeMap<String, Queue>,
}

/// The waiting tasks of one service or family.
#[derive(Default)]
struct Queue {
    /// When the oldest began to wait for a host that could be launched, and how many of those still do.
    oldest: Option<(u64, u32)>,
    waited_at: u64,
    /// The seconds of that wait in which `MAX_SCALE_OUT_STEP` allowed no more launches.
    held_for: u64,
    /// The hosts that were launched while it waited and have joined, and when they were launched.
    unused: BTreeMap<String, u64>,
    /// When the last host that it has used was launched.
    used_until: u64,
    /// When a launch for it was last seen to have gone unused.
    unused_launch_at: Option<u64>,
    /// The same as `unused`, whether or not they have joined.
    asked: Vec<String>,
}

impl<'a> Progress<'a> {
    pub(super) fn new(terms: &'a Terms<'a>) -> Self {
        Self {
            terms,
            faults: terms.all_faults(),
            closed: BTreeMap::new(),
            services: BTreeMap::new(),
        }
    }

    /// The groups that could launch a host for it.
    fn could_serve<'l>(&mut self, look: &'l Look<'_>, wait: &Wait) -> Vec<&'l Group> {
        Vec::from_iter(look.world.groups.iter().filter(|group| {
            let spans = || self.terms.group_spans(group.name(), &[LaunchesFail, Unlist]);
            let closed = self.closed.entry(group.name().to_owned()).or_insert_with(spans);
            !closed.any_since(look.now, look.now)
                && !is_left_to_ecs(look, group)
                && is_within_reach(look, group, &wait.name)
        }))
    }
}

/// The group's hosts that were launched since that time, and are still within the time to boot.
fn booting(look: &Look<'_>, group: &Group, since: u64) -> usize {
    let boot = group.types.iter().filter_map(|kind| kind.boot_seconds).max().unwrap_or(0);
    let is_in_time = |at: u64| at >= since && look.now <= at + u64::from(boot);
    let new = look.members(group.name()).filter(|host| host.status().is_none());
    new.filter(|host| host.launched_at.is_some_and(is_in_time)).count()
}

/// Whether the manual says that Ballast leaves the group to managed scaling.
fn is_left_to_ecs(look: &Look<'_>, group: &Group) -> bool {
    let is_unprotected = group.managed.as_ref().is_some_and(|managed| !managed.protects_hosts);
    let has_a_launch_type = look.services.iter().any(|it| it.has_launch_type && it.desired > 0);
    keeps_spare_hosts(group) || (is_unprotected && has_a_launch_type)
}

/// Whether launches are sure to bring a host that holds the task before the group is at its maximum.
fn is_within_reach(look: &Look<'_>, group: &Group, name: &str) -> bool {
    let (good, size) = (look.world.zones_that_hold(name, group), |zone| group.members_in(zone));
    let Some(emptiest_good) = good.iter().copied().map(size).min() else { return false };
    // Auto Scaling fills the emptiest zone, and at worst settles each tie the wrong way.
    let others = group.zone_indices().filter(|zone| !good.contains(zone));
    let detour: usize = others.map(|zone| (emptiest_good + 1).saturating_sub(size(zone))).sum();
    group.zone_sizes().iter().sum::<usize>() + detour < group.max as usize
}

impl Queue {
    fn follow_launches(&mut self, look: &Look<'_>, name: &str) {
        let service = look.services.iter().find(|service| service.name == name);
        for host in &look.hosts {
            let Some(at) = host.launched_at.filter(|&at| at > self.used_until) else { continue };
            let is_recent = at + 2 * MINUTE > look.now && self.waited_at + LAUNCH_LAG_SECONDS >= at;
            if is_recent && !self.asked.contains(&host.id) {
                self.asked.push(host.id.clone());
            }
            if host.status().is_some() && self.asked.contains(&host.id) {
                self.unused.insert(host.id.clone(), at);
                let is_used = match service {
                    Some(service) => service.serving_hosts.contains(&host.id),
                    None => look.world.has_job_of(name, &host.id),
                };
                if is_used {
                    self.used_until = at + MINUTE;
                }
            }
        }
        self.unused.retain(|_, at| *at > self.used_until);
    }
}

impl Check for Progress<'_> {
    fn check(&mut self, look: &Look<'_>, violations: &mut Violations) {
        if !look.is_on_the_minute() {
            return;
        }
        let (now, is_calm) =
            (look.now, !self.faults.any_since(look.now.saturating_sub(MINUTE), look.now));
        let step = self.terms.setting("MAX_SCALE_OUT_STEP", 100) as usize;
        let waits = || look.waits.iter().filter(|wait| wait.of != Waiter::Daemon);
        for wait in waits() {
            let groups = if is_calm { self.could_serve(look, wait) } else { Vec::new() };
            let queue = self.services.entry(wait.name.clone()).or_default();
            let left = queue
                .oldest
                .map(|(at, tasks)| (at, tasks.saturating_sub(wait.just_placed).min(wait.tasks)));
            let left = left.filter(|&(_, tasks)| tasks > 0);
            let oldest @ (since, _) = left.unwrap_or((now, wait.tasks));
            let is_held = groups.iter().all(|group| booting(look, group, since) >= step);
            queue.held_for = left.map_or(0, |_| queue.held_for + u64::from(is_held) * MINUTE);
            (queue.oldest, queue.waited_at) = ((!groups.is_empty()).then_some(oldest), now);
        }
        for (name, queue) in &mut self.services {
            queue.follow_launches(look, name);
            queue.oldest.take_if(|_| queue.waited_at < now);
            let oldest_since = queue.oldest.map(|(since, _)| since);
            if queue.unused.values().any(|at| now >= at + UNUSED_AFTER_SECONDS) {
                queue.unused_launch_at = Some(now);
            }
            let limit = match queue.unused_launch_at >= oldest_since {
                true => LIMIT_AFTER_AN_UNUSED_LAUNCH_SECONDS,
                false => LIMIT_SECONDS,
            };
            let limit = limit + queue.held_for;
            if let Some((since, tasks)) = queue.oldest.filter(|(since, _)| now > since + limit) {
                let minutes = (now - since) / MINUTE;
                let detail =
                    format!("{tasks} tasks of {name} have waited {minutes} minutes for a launch");
                violations.add(Breach::TaskWaits, detail);
            }
        }
    }
}
