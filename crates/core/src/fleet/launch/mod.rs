//! How many hosts to ask each group for.

mod arrivals;
mod route;
mod trials;

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::Finding;
use super::effects::Purpose;
use super::group::GroupView;
use super::placement::Packing;
use super::scene::Scene;
use crate::model::Lifecycle;
use crate::settings::ScalingMode;
pub(super) use arrivals::{arrivals, hosts_for};
pub(super) use route::fit_nowhere;

/// While new hosts lose their connection too, one more is tried this often.
const TRIAL_IN_AN_OUTAGE_EVERY: SignedDuration = SignedDuration::from_hours(1);

/// What a group is asked for.
pub(super) struct Request {
    /// Its desired capacity. The same as before, if nothing is asked.
    pub(super) desired: u32,
    pub(super) purpose: Purpose,
    /// The services that have tasks in its share; `None` for standalone tasks.
    pub(super) services: BTreeSet<Option<String>>,
    /// Hosts are wanted for the work of a later group, whether or not they are on their way.
    pub(super) moves_work_back: bool,
    pub(super) findings: Vec<Finding>,
}

/// A request for each group. `left` found no room on the hosts that are there. A group that gets
/// none of it is asked for the hosts that would let `work_back` come to it.
pub(super) fn requests<'a>(
    scene: &Scene<'a>,
    left: &Packing<'a>,
    work_back: impl Fn(&GroupView<'a>) -> u32,
) -> Vec<Request> {
    if scene.settings.mode == ScalingMode::Consolidate {
        let unchanged = |group: &GroupView<'_>| Request {
            desired: group.desired,
            purpose: Purpose::Headroom,
            services: BTreeSet::new(),
            moves_work_back: false,
            findings: Vec::new(),
        };
        return scene.groups.iter().map(unchanged).collect();
    }
    let shares = scene.groups.iter().zip(route::shares(scene, left));
    let mut requests = Vec::from_iter(shares.map(|(group, share)| {
        let mut request = request(scene, group, &share, || work_back(group));
        request.findings.splice(..0, trials::back_offs(scene, group, &share));
        request
    }));
    let asleep = requests.iter().all(|request| request.desired == 0);
    if let Some(first) = requests.first_mut() {
        first.findings.splice(..0, fit_nowhere(scene, left));
        first.findings.extend(asleep.then_some(Finding::Asleep));
    }
    requests
}

fn request<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'a>,
    share: &Packing<'a>,
    work_back: impl Fn() -> u32,
) -> Request {
    let (coming, below_maximum) = (group.coming(), below_maximum(scene, group));
    let (wanted, purpose) = match trials::hosts_wanted(scene, group, share, u32::MAX) {
        0 => (work_back(), Purpose::WorkBack),
        hosts if share.waiting.is_empty() => (hosts, Purpose::Headroom),
        hosts => (hosts, Purpose::Tasks),
    };
    let wanted = wanted.saturating_sub(coming);
    let mut hosts =
        wanted.min(below_maximum).min(most_at_once(scene, group).saturating_sub(coming));
    let mut findings = Vec::new();
    if wanted > below_maximum {
        // Hosts that only lead to a zone that is out of reach would be retired, and launched again.
        let useful = trials::hosts_wanted(scene, group, share, coming + below_maximum);
        hosts = hosts.min(useful.saturating_sub(coming));
        findings.push(Finding::AtMaximum { hosts: wanted - below_maximum, max: group.max });
    } else if wanted > scene.settings.max_scale_out_step.saturating_sub(group.booting.len() as u32)
    {
        findings.push(Finding::StepCapped(wanted - hosts));
    }

    // The members plus the need, so that nothing is ever added to a request that is unfilled.
    let enough = (group.size() + hosts).max(group.min);
    let must_raise = hosts > 0 && enough > group.desired;
    let can_withdraw = enough < group.desired && may_withdraw(scene, group);
    let desired = if must_raise || can_withdraw { enough } else { group.desired };
    Request {
        desired,
        purpose,
        services: share.waiting.iter().map(|need| Some(need.workload?.name().to_owned())).collect(),
        moves_work_back: purpose == Purpose::WorkBack && wanted > 0,
        findings,
    }
}

/// Lowering the desired capacity must not end a host, so no launch may be about to succeed.
fn may_withdraw(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    let launching = group.auto_scaling.launches.running
        || group.members.values().any(|m| m.lifecycle == Lifecycle::Pending);
    group.launches_fail(scene.now)
        && !launching
        && !group.refreshing
        && scene.fleet.snapshot.unread.is_empty()
}

/// How many more hosts the group's maximum allows. One that is ending empty still counts for its
/// few seconds, or the run after a termination would launch what the maximum had just forbidden.
pub(super) fn below_maximum(scene: &Scene<'_>, group: &GroupView<'_>) -> u32 {
    let has_work = |id: &str| {
        let host = scene.fleet.snapshot.host(id).map(|host| &host.registration);
        host.is_some_and(|host| host.connected && host.task_count > 0)
    };
    let ending_soon = group.auto_scaling.terminating().filter(|id| !has_work(id)).count() as u32;
    group.max.saturating_sub(group.size() + ending_soon)
}

/// The most hosts that may be on their way.
pub(super) fn most_at_once(scene: &Scene<'_>, group: &GroupView<'_>) -> u32 {
    let health = &group.memory.health;
    let lost_since = |since| {
        scene.fleet.hosts.iter().any(|host| {
            let is_new = host.registration().registered_at > since
                && host.age(scene.now) < TRIAL_IN_AN_OUTAGE_EVERY;
            is_new && health.disconnected_since.contains_key(host.id())
        })
    };
    if health.outage_since(group).is_some_and(lost_since) {
        0
    } else if health.hosts_fail_to_join() {
        1
    } else {
        scene.settings.max_scale_out_step
    }
}
