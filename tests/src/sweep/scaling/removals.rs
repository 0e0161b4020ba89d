//! Promise 5: retiring a host never takes a service below its minimum healthy percent, or to no
//! task. Nor does the scaler take away a host that isn't its to take.

use std::collections::BTreeMap;
use std::mem::take;

use ballast_lab::SCALER;
use ballast_sim::{Act, Dip, HostView, World};

use super::generate::Setup;
use super::sample::keeps_spare_hosts;
use super::storm::{Storm, UNSEEN_SECONDS};
use super::{Checker, HOUR, MINUTE};

/// From the end of a sick host to the launch of its replacement.
const REPLACEMENT_SECONDS: u64 = 5 * MINUTE;

#[derive(Default)]
pub(super) struct Removals {
    /// When the scaler terminated each host that had not registered, or was disconnected.
    sick: BTreeMap<String, u64>,
    /// When it last drained a host that had tasks.
    moved_tasks_at: Option<u64>,
}

impl Removals {
    pub(super) fn just_ended_a_sick_host(&self, now: u64) -> bool {
        self.sick.values().any(|at| now < at + REPLACEMENT_SECONDS)
    }

    pub(super) fn lately_moved_tasks(&self, now: u64) -> bool {
        self.moved_tasks_at.is_some_and(|at| now < at + HOUR)
    }

    /// Takes what the world has recorded since the last check, and returns the violations.
    pub(super) fn check(
        &mut self,
        world: &mut World,
        setup: &Setup,
        storm: &Storm,
        checker: &Checker,
    ) -> Vec<String> {
        let mut violations = Vec::new();
        if setup.consolidates && world.record.calls_to("autoscaling:SetDesiredCapacity") > 0 {
            violations.push("promise 4: consolidate mode set a desired capacity".to_owned());
        }
        for removal in take(&mut world.record.removals).into_iter().filter(|r| r.caller == SCALER) {
            // Auto Scaling has no compare-and-set, so runs that overlap or read the past can err.
            let (at, is_calm) = (removal.at, removal.at > checker.calm_at + UNSEEN_SECONDS);
            let (verb, host, objection) = match &removal.act {
                Act::Drained(host) => {
                    self.moved_tasks_at =
                        self.moved_tasks_at.max((host.service_tasks > 0).then_some(at));
                    ("drained", host, not_its_own(world, host, setup))
                }
                Act::Terminated(host) => {
                    self.sick.extend((!host.connected).then(|| (host.id.clone(), at)));
                    let premature = || premature(host, at, is_calm, setup, storm);
                    ("terminated", host, not_its_own(world, host, setup).or_else(premature))
                }
                Act::Raised { .. } => continue,
                Act::Shrank => {
                    let text =
                        "promise 4: the scaler set the desired capacity below the group's size";
                    violations.extend(is_calm.then(|| text.to_owned()));
                    continue;
                }
            };
            violations.extend(
                objection
                    .map(|why| format!("promise 5: the scaler {verb} {}, which {why}", host.id)),
            );
        }

        // A sick host's tasks, and those of a Spot host that is reclaimed, are lost either way.
        let by_retirement = |dip: &Dip| {
            dip.retired_by.as_deref() == Some(SCALER)
                && !self.sick.contains_key(&dip.host)
                && !checker.warnings.contains_key(&dip.host)
        };
        for Dip { host, service, .. } in
            take(&mut world.record.dips).into_iter().filter(by_retirement)
        {
            violations.push(format!("promise 5: retiring {host} left {service} short"));
        }
        let blackouts = take(&mut world.record.blackouts).into_iter().filter(by_retirement);
        for Dip { host, service, .. } in
            blackouts.filter(|dip| !storm.surprised(&dip.service, dip.at))
        {
            violations.push(format!("promise 5: retiring {host} left {service} with no task"));
        }
        violations
    }
}

fn not_its_own(world: &World, host: &HostView, setup: &Setup) -> Option<&'static str> {
    let group = world.groups.iter().find(|group| host.group.as_deref() == Some(group.name()));
    if !setup.is_in_a_group(host) {
        Some("is outside its groups")
    } else if group.is_some_and(keeps_spare_hosts) {
        Some("managed scaling would launch again")
    } else if host.protected {
        Some("is protected from scale-in")
    } else {
        setup.kept.contains(&host.id).then_some("is marked keep")
    }
}

/// Why it was too early to terminate the host, if it was.
fn premature(
    host: &HostView,
    at: u64,
    is_calm: bool,
    setup: &Setup,
    storm: &Storm,
) -> Option<&'static str> {
    let has_lasted =
        |since: Option<u64>, seconds: u64| seconds > 0 && since.is_some_and(|s| at >= s + seconds);
    let (drained_at, disconnected_at) =
        (storm.drained_at.get(&host.id), storm.disconnected_at.get(&host.id));
    let is_replaceable = has_lasted(disconnected_at.copied(), setup.replace_disconnected_after);
    let has_work = host.service_tasks + host.jobs > 0;
    match host.status() {
        None | Some("ACTIVE") if setup.consolidates => Some("consolidate mode had not retired"),
        None if !has_lasted(host.launched_at, setup.registration_timeout) => {
            Some("still had time to register")
        }
        Some("DRAINING") if has_lasted(drained_at.copied(), UNSEEN_SECONDS) => {
            Some("an operator is draining")
        }
        _ if has_work && is_calm && (host.connected || !is_replaceable) => Some("has tasks"),
        _ => None,
    }
}
