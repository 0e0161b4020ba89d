//! Watches for instances that don't join the cluster, and agents that stay disconnected.

use jiff::{SignedDuration, Timestamp};

use super::index::Fleet;
use super::memory::{Awaited, Health};
use super::scene::BRIEF_DISCONNECTION;
use crate::model::{Group, Lifecycle};
use crate::settings::CapacitySettings;

/// Each failed round doubles the time that an instance gets, up to so many times the first: by
/// default, one trial an hour.
const MOST_STRETCH: i32 = 6;

/// What is known of the members' health, brought up to date.
pub(super) fn watch(
    known: &Health,
    fleet: &Fleet<'_>,
    group: &Group,
    settings: &CapacitySettings,
    now: Timestamp,
) -> Health {
    let mut health =
        Health { awaited: Default::default(), disconnected_since: Default::default(), ..*known };
    let members = || fleet.hosts.iter().filter(|host| group.members.contains_key(host.id()));
    for host in members().filter(|host| !host.registration().connected) {
        let since = known.disconnected_since.get(host.id()).map_or(now, |&since| since.min(now));
        health.disconnected_since.insert(host.id().to_owned(), since);
    }
    // Agents come back a few at a time, and the last of them are not sick for that.
    let has_lasted = |since| now.duration_since(since) >= BRIEF_DISCONNECTION;
    if known.outage_since(group).is_some_and(has_lasted) && health.outage_since(group).is_none() {
        health.disconnected_since.values_mut().for_each(|since| *since = now);
    }

    let last_join = members().map(|host| host.registration().registered_at).max();
    let joined = members().filter(|host| group.members[host.id()].counts());
    let joined = joined.filter_map(|host| Some((host, known.awaited.get(host.id())?)));
    // A host that needed the longer time shows that the next ones will too.
    let rounds_needed = joined.map(|(host, awaited)| {
        let took = host.registration().registered_at.duration_since(awaited.since);
        if took >= Awaited::default().expected_within(settings) { awaited.round.max(1) } else { 0 }
    });
    if let Some(rounds) = rounds_needed.max() {
        (health.failed_joins, health.failed_rounds) = (0, rounds);
    }
    for id in fleet.snapshot.unregistered(group) {
        let member = &group.members[id];
        let is_new = member.just_launched || member.lifecycle == Lifecycle::Pending;
        let mut awaited = known.awaited.get(id).copied().unwrap_or(Awaited {
            since: now,
            round: health.failed_rounds,
            seen_late: !is_new,
            ..Awaited::default()
        });
        if member.lifecycle == Lifecycle::InService {
            awaited.in_service_since.get_or_insert(now);
        }
        let is_known_old = awaited.seen_late && awaited.since == now && !group.launches.unread;
        let has_had_its_time =
            now.duration_since(awaited.since) >= awaited.expected_within(settings);
        if !awaited.overdue && (is_known_old || has_had_its_time) {
            awaited.overdue = true;
            if last_join.is_none_or(|at| at < awaited.since) {
                health.failed_joins = health.failed_joins.saturating_add(1);
                health.failed_rounds = health.failed_rounds.max(awaited.round.saturating_add(1));
            }
        }
        health.awaited.insert(id.clone(), awaited);
    }
    // Kept until the instance has gone, so that its termination is no reason to write the record.
    let is_ending =
        |id: &String| group.members.get(id).is_some_and(|m| m.lifecycle == Lifecycle::Terminating);
    health.awaited.extend(known.awaited.clone().into_iter().filter(|(id, _)| is_ending(id)));
    health
}

impl Awaited {
    fn stretched(&self, time: SignedDuration) -> SignedDuration {
        time * 2_i32.saturating_pow(self.round).min(MOST_STRETCH)
    }

    /// How long its room is counted on. A longer timeout says that hosts are slow.
    fn expected_within(&self, settings: &CapacitySettings) -> SignedDuration {
        self.stretched(Group::REGISTERS_WITHIN.max(settings.registration_timeout * 2 / 3))
    }

    pub(super) fn has_timed_out(&self, settings: &CapacitySettings, now: Timestamp) -> bool {
        let timeout = self.stretched(settings.registration_timeout);
        timeout.is_positive()
            && !self.seen_late
            && self.in_service_since.is_some_and(|at| now.duration_since(at) >= timeout)
    }
}

impl Health {
    /// Whether this unregistered member's room is counted on.
    pub(super) fn expects(&self, id: &str) -> bool {
        self.awaited.get(id).is_some_and(|awaited| !awaited.overdue)
    }

    /// One host that fails to join may be chance. A second is the image, or the network.
    pub(super) fn hosts_fail_to_join(&self) -> bool {
        self.failed_joins > 1
    }

    pub(super) fn disconnected_for(&self, id: &str, now: Timestamp) -> Option<SignedDuration> {
        self.disconnected_since.get(id).map(|&since| now.duration_since(since))
    }

    /// Since when so many agents have been disconnected that ECS or the network is suspect: more
    /// than one, and more than a fifth of the group.
    pub(super) fn outage_since(&self, group: &Group) -> Option<Timestamp> {
        let mut times: Vec<_> = self.disconnected_since.values().copied().collect();
        times.sort_unstable();
        times.get((group.members.len() / 5).max(1)).copied()
    }
}
