//! ECS's service scheduler, for replica services.

use std::cmp::Reverse;

use super::placement::{Failure, Spread};
use super::{BackOff, Phase, Rollout, Rules};
use crate::World;

/// The scheduler is not instant.
const EVERY_SECONDS: u64 = 3;

#[derive(Debug, Clone)]
pub struct Scheduler {
    /// How it pauses after failed placements, if it does.
    pub back_off: Option<BackOff>,
    /// The most tasks that one service launches in a minute. ECS's quota is 500.
    pub tasks_per_minute: u32,
    /// How many of its events a service keeps. ECS keeps 100; fewer make a long run faster.
    pub events_kept: usize,
}

impl Default for Scheduler {
    fn default() -> Self {
        Self { back_off: None, tasks_per_minute: 500, events_kept: 100 }
    }
}

/// One deployment of one service, each by its index.
#[derive(Clone, Copy)]
pub(super) struct Version {
    pub(super) service: usize,
    pub(super) deployment: usize,
}

impl World {
    /// It has every turn, unless each service is idle and no task waits.
    pub(crate) fn scheduler_due(&self) -> Option<u64> {
        let cluster = &self.cluster;
        let is_idle = cluster.without_room == 0
            && cluster.provisioning.is_empty()
            && cluster.services.iter().all(|service| service.idle_at == Some(cluster.changes));
        (!is_idle).then(|| self.next_in_period(EVERY_SECONDS, 0))
    }

    pub(crate) fn run_scheduler(&mut self) {
        if !self.now().is_multiple_of(EVERY_SECONDS) {
            return;
        }
        self.cluster.without_room = 0;
        self.expire_queue();
        // Daemons have first call on a new host.
        for daemons in [true, false] {
            for index in 0..self.cluster.services.len() {
                let (service, changes) = (&self.cluster.services[index], self.cluster.changes);
                if service.spec.daemon == daemons && service.idle_at != Some(changes) {
                    let idle = self.schedule(index, self.scheduler.tasks_per_minute);
                    let service = &mut self.cluster.services[index];
                    service.idle_at = idle.then_some(changes);
                    self.cluster.without_room += service.without_room();
                }
            }
        }
        self.serve_queued_jobs();
    }

    /// Takes a service one step on. True if it has nothing to do until the cluster changes.
    pub(crate) fn schedule(&mut self, index: usize, tasks_per_minute: u32) -> bool {
        let service = &self.cluster.services[index];
        if service.spec.fargate {
            self.schedule_on_fargate(index);
            return true;
        }
        let in_place = match service.spec.daemon {
            true => self.schedule_daemon(index),
            false => self.schedule_replica(index, tasks_per_minute),
        };
        self.advance_deployments(index);
        let service = &self.cluster.services[index];
        let steady = in_place
            && service.deployments.len() == 1
            && service.newest().rollout == Rollout::Completed
            && service.tasks.counts().pending == 0;
        self.tell_if_steady(index, steady);
        steady && self.rebalance_zones(index)
    }

    /// True if all its tasks are where they can stay.
    fn schedule_replica(&mut self, service: usize, tasks_per_minute: u32) -> bool {
        let (mut in_place, mut failure) = (true, None);
        for deployment in 0..self.cluster.services[service].deployments.len() {
            let (version, found) =
                (Version { service, deployment }, &mut self.cluster.services[service]);
            found.deployments[deployment].unplaced = 0;
            if found.deployments[deployment].superseded {
                let mut staying = self.old_staying(version);
                self.serve_queued_replicas(version, &mut staying);
                self.stop_version(version);
                failure = failure.or(self.start_missing(version, staying, tasks_per_minute));
                continue;
            }
            let mut staying = self.stop_outgoing(version);
            self.stop_surplus(version, &mut staying);
            self.serve_queued_replicas(version, &mut staying);
            let found = &self.cluster.services[service];
            let (desired, tasks) = (found.spec.desired, found.counted(deployment).len());
            in_place &= staying.len() as u32 == desired && tasks == desired;
            failure = failure.or(self.start_missing(version, staying, tasks_per_minute));
        }
        let found = &mut self.cluster.services[service];
        if let Some(failure) = failure {
            self.report_failure(service, failure);
            self.count_failure(service);
        } else if found.deployments.iter().all(|deployment| deployment.unplaced == 0) {
            (found.failing_since, found.pause) = (None, None);
            found.events.end_failure();
        }
        in_place
    }

    /// A version that ran beside another goes all at once. In a rolling update it is outgoing.
    fn stop_version(&mut self, version: Version) {
        let service = &self.cluster.services[version.service];
        if service.runs_side_by_side() {
            for task in service.deployments[version.deployment].tasks.all.clone() {
                if !self.cluster.tasks[task].protected {
                    self.stop_task(task);
                }
            }
        }
    }

    /// Stops the tasks that are to be replaced, as far as the minimum allows. Returns the others.
    fn stop_outgoing(&mut self, Version { service, deployment }: Version) -> Vec<usize> {
        let found = &self.cluster.services[service];
        let own = &found.deployments[deployment];
        let stays = |task: &usize| own.tasks.all.contains(task) && !self.cluster.is_draining(*task);
        let (staying, mut outgoing): (Vec<_>, Vec<_>) =
            found.counted(deployment).all.iter().copied().partition(stays);
        outgoing.sort_by_key(|&task| !self.cluster.is_draining(task));
        let failed = own.rollout == Rollout::Failed;
        for task in outgoing {
            let (draining, found) =
                (self.cluster.is_draining(task), &self.cluster.services[service]);
            let held = self.cluster.tasks[task].protected
                && (self.unknowns.protection_holds_drain || !draining);
            // A failed deployment replaces no more of the old version.
            let floor =
                if failed && !draining { found.spec.desired } else { found.least_running() };
            let pending = self.cluster.tasks[task].phase() == Phase::Pending;
            let goes = match pending {
                true => draining || !self.old_revision_wants(service, task),
                false => !held && found.counted(deployment).running > floor,
            };
            if goes {
                if !pending {
                    self.hand_over(service, task);
                }
                if draining {
                    self.record_move(service, task);
                }
                self.stop_task(task);
            }
        }
        staying
    }

    fn stop_surplus(&mut self, version: Version, staying: &mut Vec<usize>) {
        let service = &self.cluster.services[version.service];
        let starting = |task: usize| self.cluster.tasks[task].phase() == Phase::Pending;
        let keep =
            service.spec.desired as usize + usize::from(service.rebalancer.is_some_and(starting));
        if staying.len() <= keep {
            return;
        }
        let (placement, mut spread) =
            (service.spec.placement, self.spread_of(staying.iter().copied()));
        while staying.len() > keep {
            let (salt, lacking) = (self.rng.u64(..), self.lacking(version.service, staying));
            let open = staying.iter().copied().filter(|&task| !self.cluster.tasks[task].protected);
            let Some(task) = open.min_by_key(|&task| {
                let task = &self.cluster.tasks[task];
                let provider = &self.machine(task.registration()).provider;
                let within_share = lacking.iter().any(|(p, tasks)| p == provider && *tasks >= 0);
                let rank = self.rank(placement, task.registration(), &spread, salt);
                (within_share, task.phase(), Reverse(rank))
            }) else {
                return;
            };
            staying.retain(|&other| other != task);
            self.tally(&mut spread, self.cluster.tasks[task].registration(), -1);
            self.stop_task(task);
        }
    }

    /// How many tasks each capacity provider lacks of its share; below zero if it has too many.
    pub(super) fn lacking(&self, service: usize, tasks: &[usize]) -> Vec<(Option<String>, i64)> {
        let lacks = |(provider, share): (Option<&str>, u32)| {
            let on_it = |&&task: &&usize| {
                let machine = self.machine(self.cluster.tasks[task].registration());
                provider.is_none() || machine.provider.as_deref() == provider
            };
            (
                provider.map(str::to_owned),
                i64::from(share) - tasks.iter().filter(on_it).count() as i64,
            )
        };
        self.cluster.services[service].spec.shares().into_iter().map(lacks).collect()
    }

    /// Starts what the maximum and the launch rate allow. A full provider passes on none of its share.
    fn start_missing(
        &mut self,
        version: Version,
        staying: Vec<usize>,
        tasks_per_minute: u32,
    ) -> Option<Failure> {
        let (now, Version { service, deployment }) = (self.now(), version);
        let found = &mut self.cluster.services[service];
        let missing = found.missing(deployment, &staying);
        let mut wanted = missing.saturating_sub(found.deployments[deployment].queued.len() as u32);
        // A throttled deployment doesn't look for room, so it lacks none.
        if found.deployments[deployment].is_throttled(now) {
            found.deployments[deployment].unplaced = missing - wanted;
            return None;
        }
        if wanted == 0 || found.is_paused(now) {
            found.deployments[deployment].unplaced = missing;
            return None;
        }
        if now >= found.launched.0 + 60 {
            found.launched = (now, 0);
        }
        let mut allowance = tasks_per_minute.saturating_sub(found.launched.1);
        let mut spread = self.version_spread(version, &staying);
        let (mut started, mut failure) = (Vec::new(), None);
        for (provider, lacking) in self.lacking(service, &staying) {
            let lacking = lacking - self.queued_for(version, provider.as_deref()).len() as i64;
            for _ in 0..lacking.min(wanted.min(allowance).into()) {
                match self.start_or_queue(version, provider.as_deref(), &mut spread) {
                    Ok(task) => started.push(task),
                    Err(why) => {
                        failure = Some(why);
                        break;
                    }
                }
                (wanted, allowance) = (wanted - 1, allowance - 1);
            }
        }
        let found = &mut self.cluster.services[service];
        let own = &mut found.deployments[deployment];
        own.unplaced = own.queued.len() as u32 + if failure.is_some() { wanted } else { 0 };
        if !started.is_empty() {
            found.launched.1 += started.len() as u32;
            (found.failing_since, found.pause) = (None, None);
            self.tell_started(service, &started);
        }
        failure
    }

    pub(super) fn version_spread(&self, version: Version, staying: &[usize]) -> Spread {
        let service = &self.cluster.services[version.service];
        let rivals = match self.unknowns.distinct_per_deployment {
            true => &service.deployments[version.deployment].tasks,
            false => &service.tasks,
        };
        let hosts = rivals.all.iter().map(|&task| self.cluster.tasks[task].registration());
        let mut spread = self.spread_of(staying.iter().copied());
        spread.taken = service.spec.distinct_hosts.then(|| hosts.collect());
        spread
    }

    fn start_or_queue(
        &mut self,
        version: Version,
        provider: Option<&str>,
        spread: &mut Spread,
    ) -> Result<usize, Failure> {
        self.start_one(version, provider, None, spread).or_else(|failure| {
            let service = &self.cluster.services[version.service];
            let deployment = &service.deployments[version.deployment];
            let (owner, wish) =
                (deployment.owner(version.service), (provider, service.spec.placement));
            self.queue_task(deployment.definition, owner, wish).ok_or(failure)
        })
    }

    pub(super) fn start_one(
        &mut self,
        version: Version,
        provider: Option<&str>,
        zone: Option<usize>,
        spread: &mut Spread,
    ) -> Result<usize, Failure> {
        let host = self.claim_host(version, provider, zone, spread)?;
        let deployment = &self.cluster.services[version.service].deployments[version.deployment];
        Ok(self.start_task(host, deployment.definition, deployment.owner(version.service)))
    }

    /// The best host of that capacity provider and that zone, where given. It is added to `spread`.
    pub(super) fn claim_host(
        &mut self,
        Version { service, deployment }: Version,
        provider: Option<&str>,
        zone: Option<usize>,
        spread: &mut Spread,
    ) -> Result<usize, Failure> {
        let (salt, found) = (self.rng.u64(..), &self.cluster.services[service]);
        let deployment = &found.deployments[deployment];
        let rules = Rules { provider, ..self.rules(service, deployment.definition) };
        let in_zone = |&host: &usize| zone.is_none_or(|zone| self.machine(host).zone == zone);
        let hosts = self.cluster.present.iter().copied().filter(in_zone);
        let host = self.choose_host(hosts, rules, (found.spec.placement, spread), salt)?;
        self.tally(spread, host, 1);
        Ok(host)
    }
}
