//! Keeps each pool's pattern up to date: its steep rises, its batches of jobs and its deployments.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::pool::{self, Pool};
use super::rises::{self, LONGEST_BREAK, STEEP_WITHIN, is_within};
use crate::fleet::memory::{Level, Load, Pattern, Rises};
use crate::fleet::scene::Scene;
use crate::model::Task;

const DEPLOYMENTS_KEPT_FOR: SignedDuration = SignedDuration::from_hours(3);
/// These keep the record small. The pools share the rises.
pub(super) const MOST_POOLS: usize = 20;
const MOST_RISES: usize = 100;
const MOST_BATCHES: usize = 60;

/// By the key of a pool.
pub(crate) type Patterns = BTreeMap<String, Pattern>;

/// The record's patterns, with the load as it is now.
pub(crate) fn record(scene: &Scene<'_>, pools: &[Pool<'_>]) -> Patterns {
    let (mut patterns, now) = (scene.memory.patterns.clone(), scene.now);
    // A load that was read in part would seem to fall, and then to rise.
    if !scene.fleet.snapshot.unread.is_empty() {
        return patterns;
    }
    let pools = BTreeMap::from_iter(pools.iter().map(|pool| (pool.key(scene), pool)));
    patterns.retain(|key, pattern| {
        let is_recent = |(at, _): &(_, _)| is_within(*at, rises::KEPT_FOR, now);
        let is_listed = pool::groups_of(scene, key).count() == key.split(':').count();
        pools.contains_key(key) || (is_listed && pattern.recent.iter().any(is_recent))
    });
    for (key, pool) in &pools {
        if patterns.len() < MOST_POOLS {
            let deployments = pool.deploying.load.map(|last| Rises { last, ..Rises::default() });
            patterns.entry(key.clone()).or_insert(Pattern { deployments, ..Pattern::default() });
        }
    }
    let (sharing, no_load) = (patterns.len().max(1), Pool::default());
    for (key, pattern) in &mut patterns {
        let pool = pools.get(key).copied().unwrap_or(&no_load);
        let host = pool::host_of(scene, key);
        pattern.add_level(pool.sure_level, host, now);
        pattern.add_batch(pool, host, now);
        pattern.rises.forget(MOST_RISES / sharing, host, now);
        pattern.batches.forget(MOST_BATCHES / sharing, host, now);
        pattern.extra = pool.extra.load;
        for (of_resource, amount) in pattern.deployments.iter_mut().zip(pool.deploying.load) {
            of_resource.add(amount, DEPLOYMENTS_KEPT_FOR, now);
        }
    }
    patterns
}

impl Pattern {
    pub(super) fn level(&self) -> Level {
        self.recent.last().map(|&(_, level)| level).unwrap_or_default()
    }

    fn add_level(&mut self, level: Level, host: Load, now: Timestamp) {
        self.recent.retain(|(at, _)| is_within(*at, SignedDuration::MAX, now));
        let older = self.recent.partition_point(|(at, _)| now.duration_since(*at) >= STEEP_WITHIN);
        self.recent.drain(..older.saturating_sub(1));
        if self.recent.last().is_none_or(|(_, last)| *last != level) {
            self.recent.push((now, level));
            self.rises.add(&self.recent, host);
        }
    }

    /// Jobs that land on hosts which were launched ahead of them look like boot-time tasks.
    fn add_batch(&mut self, pool: &Pool<'_>, host: Load, now: Timestamp) {
        let is_new =
            |task: &&&Task| task.created_at.is_some_and(|at| is_within(at, LONGEST_BREAK, now));
        let new = pool.sure_jobs.iter().filter(is_new);
        if let Some(at) = new.clone().filter_map(|task| task.created_at).min() {
            let mut jobs = Level::default();
            new.clone().for_each(|task| jobs.add(&task.shape, 1));
            let each = new.map(|it| Level { tasks: 1, load: pool::of_tasks(&it.shape, 1) });
            let most = each.clone().map(|it| it.in_hosts(host)).fold(0.0, f64::max);
            let large = each.filter(|it| 2.0 * it.in_hosts(host) > most);
            let load = std::array::from_fn(|nth| large.clone().map(|it| it.load[nth]).max());
            let slot = Level { tasks: 1, load: load.map(Option::unwrap_or_default) };
            // Some are smaller than the slot, so no more are needed than the batch would fill, unless
            // they can't share a host.
            let filled = (jobs.in_hosts(host) / slot.in_hosts(host)).ceil() as usize;
            let alone = hosts_for(large.clone().filter(|it| it.in_hosts(host) > 0.5), host);
            let tasks = large.count().min(filled).max(alone) as u64;
            let largest = Level { tasks, load: slot.load.map(|each| each * tasks) };
            self.batches.add_batch(at, jobs, largest, host);
        }
    }
}

/// How many such hosts the jobs take, if each goes on the first that has room.
fn hosts_for(jobs: impl Iterator<Item = Level>, host: Load) -> usize {
    let mut hosts = Vec::<Level>::new();
    for job in jobs {
        let with_it = |on: &Level| Level {
            load: std::array::from_fn(|nth| on.load[nth] + job.load[nth]),
            ..job
        };
        match hosts.iter_mut().find(|on| with_it(on).in_hosts(host) <= 1.0) {
            Some(on) => *on = with_it(on),
            None => hosts.push(job),
        }
    }
    hosts.len()
}
