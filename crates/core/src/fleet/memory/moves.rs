//! Follows the tasks of retired hosts, until they run elsewhere or have failed to.
//!
//! | What is seen of a service after a round | Then |
//! |---|---|
//! | It is whole on the hosts that stay, or runs as many tasks there as it had | Its tasks have arrived. It is watched for five minutes |
//! | A replacement is starting | That is progress, for 45 minutes |
//! | A replacement has died, ECS refuses it the room that it was to have, or nothing has happened for 15 minutes | The round's hosts are taken back, and the service gets a back-off |

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::back_off::BackOff;
use super::record::{Move, Moves, Refusal, Wait};
use crate::fleet::observed::{Fleet, Host, RUNS_OVERLAP_FOR, Role, State, Workload};
use crate::model::Service;

/// A retired host counts against the budget this long at least, and its services are watched.
const LEAST_ROUND: SignedDuration = SignedDuration::from_mins(5);
/// Runs drift by seconds, and one that comes that much early must not cost a whole minute.
pub(crate) const SCHEDULE_DRIFT: SignedDuration = SignedDuration::from_secs(5);
/// A retirement that makes no progress for this long is undone.
pub(crate) const PATIENCE: SignedDuration = SignedDuration::from_mins(15);
/// The same while a replacement starts, or waits to pass its health checks.
pub(crate) const LONGEST_START: SignedDuration = SignedDuration::from_mins(45);
/// The run after a refusal takes the round's hosts back, and the next may not yet see their new tasks.
const TAKEN_BACK_WITHIN: SignedDuration = SignedDuration::from_secs(170);
const FIRST_BACK_OFF: SignedDuration = SignedDuration::from_hours(1);
const LONGEST_BACK_OFF: SignedDuration = SignedDuration::from_hours(24);
/// These two keep the record well within DynamoDB's 400 kB.
const MOST_SERVICES: usize = 200;
const MOST_REPLACEMENTS: usize = 3;

/// By the index of a workload: how many of the tasks that it wants surely run on hosts that stay.
pub(crate) struct Running(Vec<u32>);

impl Running {
    /// A service's counts can lag behind its tasks, and a listing behind its counts, so both must agree.
    pub(crate) fn of(fleet: &Fleet<'_>, stays: impl Fn(&Host<'_>) -> bool) -> Self {
        let (mut seen, mut going) =
            (vec![0; fleet.workloads.len()], vec![0; fleet.workloads.len()]);
        for host in &fleet.hosts {
            let counts = if stays(host) { &mut seen } else { &mut going };
            for work in host.work.iter().filter(|work| !work.task.starting) {
                if let Role::Replica(index) = work.role {
                    counts[index] += 1;
                }
            }
        }
        let any_unread = fleet.hosts.iter().any(Host::is_unread);
        let running = fleet.workloads.iter().enumerate().map(|(index, workload)| {
            let counted = workload.version.live.saturating_sub(workload.service.pending);
            let seen = if any_unread { u32::MAX } else { seen[index] };
            counted.saturating_sub(going[index]).min(seen).min(workload.wanted)
        });
        Self(running.collect())
    }

    /// Of all the versions of the workload's service.
    fn of_service(&self, workload: &Workload<'_>) -> u32 {
        self.0[workload.siblings.clone()].iter().fold(0, |sum, &more| sum.saturating_add(more))
    }

    /// Whether each version of the workload's service has all its tasks.
    pub(crate) fn is_whole(&self, fleet: &Fleet<'_>, workload: &Workload<'_>) -> bool {
        workload.siblings.clone().all(|index| self.0[index] == fleet.workloads[index].wanted)
            && self.of_service(workload) >= workload.service.desired
    }
}

impl Moves {
    /// Takes in what has become of the moved tasks.
    pub(crate) fn watch(
        &mut self,
        fleet: &Fleet<'_>,
        waits: &BTreeMap<String, Wait>,
        is_first: bool,
        now: Timestamp,
    ) {
        let state = |host: &Host<'_>| State::in_snapshot(fleet.snapshot, host.ecs, now);
        let retiring = Vec::from_iter(fleet.hosts.iter().filter(|h| state(h).is_retiring()));
        // The record may have been lost, or written by a run that overlapped.
        let unknown = retiring
            .iter()
            .filter(|host| !self.hosts.contains_key(host.id()) && !self.idle.contains(host.id()));
        let unknown = Vec::from_iter(unknown.copied());
        let progress = unknown.iter().filter_map(|host| host.registration().attributes.retiring);
        if let Some(at) = progress.map(|it| it.since).max() {
            self.begin(fleet, &unknown, at.min(now));
        }
        let serves_again = |id: &str| fleet.host(id).is_some_and(|host| state(host).serves());
        let undone = self.hosts.iter().filter(|(id, _)| serves_again(id));
        let undone_rounds = BTreeSet::from_iter(undone.map(|(_, at)| *at));
        let deployed_at = fleet.replicas().filter_map(|it| it.version.created_at).max();
        let retiring = BTreeSet::from_iter(retiring.iter().map(|host| host.id()));
        let rounds_of = self.hosts.clone();
        self.hosts
            .retain(|id, at| retiring.contains(&**id) || now.duration_since(*at) < LEAST_ROUND);
        let rounds = self.hosts.iter().filter(|(id, _)| retiring.contains(id.as_str()));
        let open_rounds = BTreeSet::from_iter(rounds.map(|(_, at)| *at));

        let stays = Vec::from_iter(fleet.hosts.iter().map(|host| state(host).keeps_its_tasks()));
        let running = Running::of(fleet, |host| stays[host.index]);
        let still_retiring = |ids: &BTreeSet<String>| {
            ids.iter().filter(|id| retiring.contains(id.as_str())).cloned().collect()
        };
        let (idle, set_aside) = (still_retiring(&self.idle), still_retiring(&self.set_aside));
        let hosts = self.hosts.clone();
        let known = std::mem::replace(self, Self { hosts, idle, set_aside, ..Self::default() });
        let outside = fleet.hosts.iter().filter(|host| state(host) == State::Outside);
        for id in outside.map(Host::id).take(MOST_SERVICES) {
            let if_new = if is_first { Timestamp::default() } else { now };
            self.outside.insert(id.into(), *known.outside.get(id).unwrap_or(&if_new));
        }
        for workload in fleet.replica_services() {
            let (name, is_whole) = (workload.name(), running.is_whole(fleet, workload));
            let mut back_off = known.back_offs.get(name).copied();
            let mut undone = known.undone.get(name).copied();
            if let Some(last) = known.services.get(name) {
                let is_open = open_rounds.contains(&last.at);
                let mut seen = last.clone();
                seen.undone |= undone_rounds.contains(&last.at);
                let came_back = |(host, _): &(usize, _)| {
                    stays[*host] && rounds_of.get(fleet.hosts[*host].id()) == Some(&last.at)
                };
                seen.has_old_tasks_back |= seen.undone && workload.tasks.iter().any(came_back);
                seen.follow_replacements(fleet, workload, &stays);
                // A launch would bring the tasks back, and the next round would repeat it all.
                let refusal = waits.get(&workload.key()).and_then(|wait| wait.refusal);
                seen.failed |=
                    is_open && !seen.arrived && refusal.is_some_and(|it| it.at > seen.at);
                seen.follow_progress(
                    workload.service,
                    running.of_service(workload),
                    is_whole,
                    is_open,
                    now,
                );
                let is_watched = now.duration_since(seen.at) < watched_for(workload.service);
                if seen.failed && !last.failed {
                    back_off =
                        Some(BackOff::after(back_off, (FIRST_BACK_OFF, LONGEST_BACK_OFF), now));
                }
                // A deployment that began meanwhile may be what needed the room.
                let is_excused = seen.frees_a_slot || deployed_at > Some(seen.at);
                if seen.undone && !last.undone && !is_excused {
                    undone =
                        Some(BackOff::after(undone, (FIRST_BACK_OFF / 2, LONGEST_BACK_OFF), now));
                }
                if is_watched || (is_open && (seen.failed || !seen.arrived)) {
                    self.services.insert(name.into(), seen);
                } else if seen.arrived && !seen.failed {
                    (back_off, undone) = (None, undone.filter(|_| seen.undone));
                }
            }
            for (back_off, all) in [(back_off, &mut self.back_offs), (undone, &mut self.undone)] {
                let back_off =
                    back_off.filter(|it| now.duration_since(it.until) < LONGEST_BACK_OFF);
                let back_off = back_off.filter(|_| all.len() < MOST_SERVICES);
                all.extend(back_off.map(|it| (name.into(), it)));
            }
            if (!is_whole || workload.service.has_failed())
                && self.short_since.len() < MOST_SERVICES
            {
                self.short_since.insert(name.into(), *known.short_since.get(name).unwrap_or(&now));
            }
        }
    }

    /// Until when the service's tasks stay, as ECS keeps placing them otherwise than the plan did. One
    /// round that is undone says nothing: other work may have needed the room.
    pub(crate) fn undone_until(&self, service: &str, now: Timestamp) -> Option<Timestamp> {
        self.undone.get(service).filter(|it| it.failures > 1 && now < it.until).map(|it| it.until)
    }

    /// Whether the refusal is a new one of moved tasks. The next run takes their hosts back, and ECS
    /// could not try those while they drained, so a launch waits for that.
    pub(crate) fn answers(
        &self,
        workload: &Workload<'_>,
        refusal: &Refusal,
        now: Timestamp,
    ) -> bool {
        let is_its = |it: &Move| !it.arrived && it.at < refusal.at;
        now.duration_since(refusal.at) < TAKEN_BACK_WITHIN
            && self.services.get(workload.name()).is_some_and(is_its)
    }

    /// Whether the host may have died: ECS shows it with its tasks for minutes after its group has let it go.
    pub(crate) fn has_just_left(&self, host: &Host<'_>, now: Timestamp) -> bool {
        self.outside.get(host.id()).is_some_and(|&at| now.duration_since(at) < LEAST_ROUND)
    }

    /// Notes a round. A host that has no service's task is not part of it.
    pub(crate) fn begin(&mut self, fleet: &Fleet<'_>, hosts: &[&Host<'_>], at: Timestamp) {
        if hosts.is_empty() {
            return;
        }
        let replicas = BTreeMap::from_iter(fleet.replica_services().map(|w| (w.name(), w)));
        for host in hosts {
            // It may have been in an earlier round, and taken back.
            self.hosts.remove(host.id());
            let tasks = host.ecs.known_tasks().iter();
            for newest in tasks.filter_map(|task| replicas.get(task.service.as_deref()?)) {
                self.hosts.insert(host.id().into(), at);
                let versions = fleet.workloads[newest.siblings.clone()].iter();
                let wanted = versions.map(|it| it.wanted).fold(0, u32::saturating_add);
                let had = Some(wanted.max(newest.service.desired));
                let desired = newest.service.desired;
                let begun = Move { at, progress_at: at, had, desired, ..Move::default() };
                self.services.insert(newest.name().into(), begun);
            }
            let is_idle = !host.is_unread() && self.hosts.get(host.id()) != Some(&at);
            self.idle.extend(is_idle.then(|| host.id().into()));
        }
    }

    /// The services whose tasks were moved in the host's round.
    fn of_round<'s>(
        &'s self,
        host: &Host<'_>,
    ) -> impl Iterator<Item = (&'s String, &'s Move)> + use<'s> {
        let at = self.hosts.get(host.id()).copied();
        self.services.iter().filter(move |(_, it)| Some(it.at) == at)
    }

    /// A service whose tasks failed to come back, after the host's round.
    pub(crate) fn failed(&self, host: &Host<'_>) -> Option<&String> {
        self.of_round(host).find(|(_, it)| it.failed).map(|(name, _)| name)
    }

    /// A service whose moved tasks failed to come back, and that is still short.
    pub(crate) fn still_lost(&self) -> Option<&str> {
        self.back_offs.keys().find(|name| self.short_since.contains_key(*name)).map(String::as_str)
    }

    /// Whether some tasks of the host's round have yet to run elsewhere.
    pub(crate) fn is_under_way(&self, host: &Host<'_>) -> bool {
        self.of_round(host).any(|(_, it)| !it.arrived)
    }

    /// The services for which the host is kept even when it is empty: ECS stops their tasks first,
    /// and the replacements don't run yet.
    pub(crate) fn awaited<'s>(
        &'s self,
        fleet: &Fleet<'s>,
        host: &Host<'_>,
    ) -> impl Iterator<Item = &'s String> + use<'s> {
        let services = &fleet.snapshot.services;
        let stops_first =
            |name: &&String| services.iter().any(|it| it.name == **name && it.can_stop_first());
        self.of_round(host).filter(|(_, it)| !it.arrived).map(|(name, _)| name).filter(stops_first)
    }

    /// The ids of the hosts that were retired with service tasks in the last five minutes.
    pub(crate) fn recent(&self, now: Timestamp) -> impl Iterator<Item = &str> {
        self.hosts
            .iter()
            .filter(move |(_, at)| now.duration_since(**at) + SCHEDULE_DRIFT < LEAST_ROUND)
            .map(|(id, _)| id.as_str())
    }

    /// Whether a task that was created at this time may have been moved by a round still remembered.
    pub(crate) fn may_have_moved(&self, service: &str, created_at: Timestamp) -> bool {
        self.services.get(service).is_some_and(|it| it.at <= created_at)
    }
}

/// ECS calls a task RUNNING before it is healthy, and ends an unhealthy one after the grace period.
fn watched_for(service: &Service) -> SignedDuration {
    LEAST_ROUND + service.health_check_grace.min(LONGEST_START)
}

impl Move {
    /// A replacement that goes from a host that stays has died, even if another runs by now.
    fn follow_replacements(&mut self, fleet: &Fleet<'_>, newest: &Workload<'_>, stays: &[bool]) {
        let service = newest.service;
        let is_sound = |host: &&Host<'_>| stays[host.index] && host.is_sound() && !host.is_unread();
        let has_died = |(task, host): (&String, &String)| {
            let host = fleet.host(host).filter(is_sound);
            host.is_some_and(|host| host.work.iter().all(|work| work.task.id != *task))
        };
        // ECS stops tasks by itself when a service scales in, deploys or gets its old tasks back.
        if self.has_old_tasks_back
            || service.desired < self.desired
            || service.is_deploying()
            || newest.version.id != self.version
        {
            self.replacements.clear();
        }
        self.failed |= self.replacements.iter().any(has_died);

        self.replacements.retain(|_, host| fleet.host(host).is_some_and(|host| is_sound(&host)));
        (self.desired, self.version) =
            (service.desired.max(self.desired), newest.version.id.clone());
        for &(host, task) in &newest.tasks {
            let host = &fleet.hosts[host];
            let is_new = task.created_at.is_some_and(|at| at >= self.at);
            if is_new && is_sound(&host) && self.replacements.len() < MOST_REPLACEMENTS {
                self.replacements.insert(task.id.clone(), host.id().into());
            }
        }
    }

    /// The move `is_open` while a host of its round is retiring.
    fn follow_progress(
        &mut self,
        service: &Service,
        running: u32,
        is_whole: bool,
        is_open: bool,
        now: Timestamp,
    ) {
        // The counts may still include the tasks that ECS has just stopped, and failed to replace.
        let changed_at = service.events.complaint().map_or(self.at, |(at, _)| self.at.max(*at));
        let is_settled = now.duration_since(changed_at) >= RUNS_OVERLAP_FOR;
        if self.running.is_some_and(|most| running > most) {
            self.progress_at = now;
        }
        self.running = self.running.max(Some(running));
        self.arrived |= is_settled && (is_whole || self.had.is_some_and(|had| running >= had));
        let patience = if service.pending > 0 { LONGEST_START } else { PATIENCE };
        self.failed |= is_open && !self.arrived && now.duration_since(self.progress_at) >= patience;
    }
}
