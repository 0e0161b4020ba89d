//! Watches for instances that don't join the cluster, and agents that stay disconnected.

use jiff::{SignedDuration, Timestamp};

use super::back_off::BackOff;
use super::record::{Awaited, FailedZone, Health};
use crate::fleet::observed::Fleet;
use crate::model::{Group, Lifecycle};
use crate::settings::CapacitySettings;

/// Healthy agents reconnect several times an hour, which must not launch a host for the headroom.
pub(crate) const BRIEF_DISCONNECTION: SignedDuration = SignedDuration::from_mins(5);
/// Each failed round doubles the time that an instance gets, up to so many times the first: by
/// default, one try an hour.
const MOST_STRETCH: i32 = 6;
const ZONE_BACK_OFF: (SignedDuration, SignedDuration) =
    (SignedDuration::from_mins(10), SignedDuration::from_hours(1));
const DAY: SignedDuration = SignedDuration::from_hours(24);

/// What is known of the members' health, brought up to date.
pub(crate) fn watch(
    known: &Health,
    fleet: &Fleet<'_>,
    group: &Group,
    settings: &CapacitySettings,
    now: Timestamp,
) -> Health {
    let (failed_joins, failed_rounds) = (known.failed_joins, known.failed_rounds);
    let zones = known.zones.clone();
    let mut health = Health { failed_joins, failed_rounds, zones, ..Health::default() };
    let members = || fleet.hosts.iter().filter(|host| group.members.contains_key(host.id()));
    for host in members().filter(|host| !host.is_sound()) {
        let since = known.disconnected_since.get(host.id()).map_or(now, |&since| since.min(now));
        health.disconnected_since.insert(host.id().to_owned(), since);
    }
    // Agents come back a few at a time, and the last of them are not sick for that.
    let has_lasted = |since| now.duration_since(since) >= BRIEF_DISCONNECTION;
    if known.outage_since(group).is_some_and(has_lasted) && health.outage_since(group).is_none() {
        health.disconnected_since.values_mut().for_each(|since| *since = now);
    }

    // One that joins while it is terminating was given too little time, and says nothing for the others.
    let in_time = members().filter(|host| group.members[host.id()].counts());
    let last_join = in_time.clone().map(|host| host.registration().registered_at).max();
    let has_joined = |zone: &str, since| {
        let mut there = members().filter(|host| group.members[host.id()].zone == zone);
        there.any(|host| host.registration().registered_at >= since)
    };
    health.zones.retain(|zone, failed| {
        !has_joined(zone, failed.launched_at) && now.duration_since(failed.back_off.until) < DAY
    });
    // One zone that recovers from a failure of the whole group speaks for the others.
    if known.hosts_fail_to_join() && health.zones.len() < known.zones.len() {
        health.zones.clear();
    }
    let joined = in_time.filter_map(|host| Some((host, known.awaited.get(host.id())?)));
    let took = joined.clone().map(|(host, awaited)| {
        host.registration().registered_at.duration_since(awaited.since).as_secs().max(0) as u32
    });
    health.boot_seconds = took.max().or(known.boot_seconds);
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
        if !awaited.overdue
            && (is_known_old || has_had_its_time || awaited.has_timed_out(settings, now))
        {
            awaited.overdue = true;
            // One alone may be chance.
            let is_there =
                |id: &String| group.members.get(id).is_some_and(|it| it.zone == member.zone);
            let mut others = health.awaited.iter().chain(&known.awaited);
            let is_second =
                health.failed_joins > 0 || others.any(|(id, it)| it.overdue && is_there(id));
            if is_second
                && !has_joined(&member.zone, awaited.since)
                && !health.zone_fails(&member.zone, now)
            {
                let last = health.zones.get(&member.zone).map(|failed| failed.back_off);
                let back_off = BackOff::after(last, ZONE_BACK_OFF, now);
                let failed = FailedZone { launched_at: awaited.since, back_off };
                health.zones.insert(member.zone.clone(), failed);
            }
            if last_join.is_none_or(|at| at < awaited.since) {
                let next_round = awaited.round.saturating_add(1);
                // The hosts may only be slow, so of one round all but the first get the next one's time.
                awaited.round = awaited.round.max(health.failed_rounds);
                health.failed_joins = health.failed_joins.saturating_add(1);
                health.failed_rounds = health.failed_rounds.max(next_round);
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

    pub(crate) fn has_timed_out(&self, settings: &CapacitySettings, now: Timestamp) -> bool {
        let timeout = self.stretched(settings.registration_timeout);
        timeout.is_positive()
            && !self.seen_late
            && self.in_service_since.is_some_and(|at| now.duration_since(at) >= timeout)
    }
}

impl Health {
    /// Whether this unregistered member's room is counted on.
    pub(crate) fn expects(&self, id: &str) -> bool {
        self.awaited.get(id).is_some_and(|awaited| !awaited.overdue)
    }

    /// One host that fails to join may be chance. A second is the image, or the network.
    pub(crate) fn hosts_fail_to_join(&self) -> bool {
        self.failed_joins > 1
    }

    /// Whether the next instances in the zone are expected not to join.
    pub(crate) fn zone_fails(&self, zone: &str, now: Timestamp) -> bool {
        self.zones.get(zone).is_some_and(|failed| now < failed.back_off.until)
    }

    /// An IMPAIRED host counts as disconnected.
    pub(crate) fn disconnected_for(&self, id: &str, now: Timestamp) -> Option<SignedDuration> {
        self.disconnected_since.get(id).map(|&since| now.duration_since(since))
    }

    /// Since when so many agents have been disconnected that ECS or the network is suspect: more
    /// than one, and more than a fifth of the group.
    pub(crate) fn outage_since(&self, group: &Group) -> Option<Timestamp> {
        let mut times: Vec<_> = self.disconnected_since.values().copied().collect();
        times.sort_unstable();
        times.get((group.members.len() / 5).max(1)).copied()
    }
}
