//! Spare hosts that the last hours say will be needed again.
//!
//! This is no forecast, and launches nothing. It only keeps room for a level that the load has
//! risen through twice lately, and for deployments that keep coming, as giving it up would move tasks
//! now and leave others waiting soon.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::patterns::MOST_POOLS;
use super::pool;
use super::pool::Pool;
use super::rises::is_within;
use crate::fleet::memory::{History, Load, Rise, Rises};
use crate::fleet::observed::{Host, Role, State, Work};
use crate::fleet::placement::Purpose::ExpectedRise;
use crate::fleet::placement::{Need, Site};
use crate::fleet::scene::{GroupView, Scene};
use crate::settings::ScalingMode;

/// Long enough for an hourly peak to be seen twice at any moment.
const REMEMBERED_FOR: SignedDuration = SignedDuration::from_hours(3);
/// Managed scaling launches only once tasks queue, so a host that is missed costs more waiting.
const REMEMBERED_BESIDE_ECS: SignedDuration = SignedDuration::from_hours(12);
/// The top of a peak is brief, and in `direct` launching for it costs less than keeping it.
const KEPT_PERCENT: u64 = 70;
/// Room is kept for deployments until this long after the last.
const DEPLOYMENTS_GO_ON_FOR: SignedDuration = SignedDuration::from_hours(1);
/// Keeps the record small.
const MOST_RISES: usize = 16;

/// By the key of a pool.
type Histories = BTreeMap<String, History>;

/// The record's histories, with the load as it is now.
pub(crate) fn record(scene: &Scene<'_>, pools: &[Pool<'_>]) -> Histories {
    let mut histories = scene.memory.histories.clone();
    // A load that was read in part would seem to fall, and then to rise.
    if !scene.fleet.snapshot.unread.is_empty() {
        return histories;
    }
    let loads = BTreeMap::from_iter(pools.iter().map(|pool| (pool.key(scene), pool.level.load)));
    for (key, load) in &loads {
        if histories.len() < MOST_POOLS {
            histories
                .entry(key.clone())
                .or_insert(load.map(|last| Rises { last, ..Rises::default() }));
        }
    }
    let span = if scene.settings.mode == ScalingMode::Consolidate {
        REMEMBERED_BESIDE_ECS
    } else {
        REMEMBERED_FOR
    };
    for (key, history) in &mut histories {
        let load = loads.get(key).copied().unwrap_or_default();
        for (of_resource, amount) in history.iter_mut().zip(load) {
            of_resource.add(amount, span, scene.now);
        }
    }
    histories.retain(|_, history| *history != History::default());
    histories
}

/// Takes the hosts that are needed again out of `spare`, which has the best to retire first. Those whose
/// indexes are `not_used` were launched for the load that came, and didn't serve it.
pub(crate) fn keep<'a>(
    scene: &Scene<'a>,
    spare: &mut Vec<&'a Host<'a>>,
    not_used: &BTreeSet<usize>,
) -> Vec<&'a Host<'a>> {
    let mut kept = Vec::new();
    for (key, history) in &scene.memory.histories {
        let (to_come, grain) = (room_to_keep(scene, key, history), grain(scene, key, history));
        let usable = |site: &Site<'_>| -> Load {
            let room = pool::filling(&site.room);
            std::array::from_fn(|nth| room[nth] - room[nth] % grain[nth])
        };
        let is_its = |host: &&Host<'_>| is_in(scene, key, host);
        let there = scene.hosts(|state| state.serves() || state.is_retiring()).filter(is_its);
        let there = there.filter(|host| host.is_sound());
        let mut free = there.fold(Load::default(), |sum, host| {
            let room = usable(scene.site(host));
            std::array::from_fn(|nth| sum[nth] + room[nth])
        });
        // A host takes its free room with it, and its tasks take the others'.
        let mut leaves_enough = |host: &Host<'a>| {
            let room = usable(&scene.vacated(host));
            free = std::array::from_fn(|nth| free[nth].saturating_sub(room[nth]));
            free.iter().zip(to_come).all(|(&free, to_come)| free >= to_come)
        };
        scene.hosts(State::is_retiring).filter(is_its).for_each(|host| _ = leaves_enough(host));
        kept.extend(spare.extract_if(.., |host| {
            is_its(host)
                && !leaves_enough(host)
                && !not_used.contains(&host.index)
                && is_of_use(scene, host)
        }));
    }
    kept
}

/// Whether it could hold a task of some service, and is not too small for any that its group holds.
/// The history doesn't say whose tasks will come.
fn is_of_use<'a>(scene: &Scene<'a>, host: &Host<'a>) -> bool {
    let tasks = Vec::from_iter(scene.fleet.replicas().filter_map(|it| Need::of(it, None)));
    let (site, group) = (scene.vacated(host), scene.group_of(host));
    let is_a_job = |it: &Work<'_>| it.role == Role::Standalone && !scene.fleet.came_with(host, it);
    let when_new = site.without(scene.fleet, host, is_a_job);
    let is_too_large = |need: &Need<'_>| {
        !when_new.room.free.covers(need.shape.size)
            && group.is_some_and(|group| pool::may_hold(scene, group, need))
    };
    let holds_one = tasks.is_empty() || tasks.iter().any(|need| site.fit(need).is_ok());
    holds_one && !tasks.iter().any(is_too_large)
}

/// Without room for the headroom too, a host would be launched for that at each small rise.
fn room_to_keep(scene: &Scene<'_>, key: &str, history: &History) -> Load {
    let percent = if scene.settings.mode == ScalingMode::Consolidate { 100 } else { KEPT_PERCENT };
    let is_its = |group: &usize| names(key, &scene.groups[*group]);
    let headroom = scene
        .headroom
        .iter()
        .filter(|it| it.purpose != ExpectedRise && it.groups.iter().any(is_its));
    let headroom = Vec::from_iter(headroom.map(|h| pool::of_tasks(&h.shape, h.slots)));
    std::array::from_fn(|nth| {
        let again = history[nth].to_come().saturating_mul(percent) / 100;
        let to_come = again.max(for_deployments(scene, key, nth));
        to_come
            .saturating_add(headroom.iter().map(|load| load[nth]).max().unwrap_or(0).min(to_come))
    })
}

/// How much of one resource the deployments that keep coming will take.
fn for_deployments(scene: &Scene<'_>, key: &str, nth: usize) -> u64 {
    scene.memory.patterns.get(key).map_or(0, |pattern| {
        pattern.deployments[nth].reached_three_times(scene.now).saturating_sub(pattern.extra[nth])
    })
}

/// Where the room is for deployments, the smallest of their tasks: a host's gap below that is no room.
fn grain(scene: &Scene<'_>, key: &str, history: &History) -> Load {
    let deployed = scene.fleet.replicas().filter(|workload| {
        workload
            .version
            .created_at
            .is_some_and(|at| is_within(at, DEPLOYMENTS_GO_ON_FOR, scene.now))
    });
    let tasks = Vec::from_iter(deployed.filter_map(|it| Some(pool::of_tasks(it.shape()?, 1))));
    let host = pool::host_of(scene, key);
    std::array::from_fn(|nth| {
        let smallest =
            tasks.iter().map(|task| task[nth]).filter(|&it| it > 0 && it <= host[nth]).min();
        smallest.filter(|_| for_deployments(scene, key, nth) > history[nth].to_come()).unwrap_or(1)
    })
}

/// When the `load` last rose by more than a ripple, if it has not fallen since: in some resource, by
/// this `large` an amount, or above the top of each other rise of the last hours.
pub(super) fn rose_at(scene: &Scene<'_>, key: &str, load: Load, large: Load) -> Option<Timestamp> {
    let of_resource = |((known, amount), large): ((&Rises, u64), u64)| {
        let mut known = known.clone();
        known.add(amount, REMEMBERED_BESIDE_ECS, scene.now);
        let present = known.rises.pop_if(|last| last.to == amount)?;
        let is_highest = known.rises.iter().all(|other| other.to < amount);
        (present.size() >= large || is_highest).then_some(present.at)
    };
    // While a read fails the history stands still, and each run would see the same rise as new.
    let history =
        scene.memory.histories.get(key).filter(|_| scene.fleet.snapshot.unread.is_empty());
    history?.iter().zip(load).zip(large).filter_map(of_resource).max()
}

/// Whether a load that the group shares has lately risen more than once.
pub(crate) fn is_restless(scene: &Scene<'_>, group: &GroupView<'_>) -> bool {
    let its = scene.memory.histories.iter().filter(|(key, _)| names(key, group));
    its.flat_map(|(_, history)| history).any(|of_resource| of_resource.rises.len() > 1)
}

fn is_in(scene: &Scene<'_>, key: &str, host: &Host<'_>) -> bool {
    scene.group_of(host).is_some_and(|group| names(key, group))
}

fn names(key: &str, group: &GroupView<'_>) -> bool {
    key.split(':').any(|name| name == group.name())
}

impl Rises {
    pub(super) fn add(&mut self, amount: u64, kept_for: SignedDuration, now: Timestamp) {
        self.rises.retain(|rise| is_within(rise.at, kept_for, now));
        let from = std::mem::replace(&mut self.last, amount);
        if amount <= from {
            return;
        }
        // With no fall since the last rise, this is more of the same.
        let from = self.rises.pop_if(|rise| rise.to == from).map_or(from, |rise| rise.from);
        let smallest = (0..self.rises.len()).min_by_key(|&nth| self.rises[nth].size());
        if let Some(nth) = smallest.filter(|_| self.rises.len() >= MOST_RISES) {
            self.rises.remove(nth);
        }
        self.rises.push(Rise { from, to: amount, at: now });
    }

    /// The highest amount that it has risen to three times, unless the last rise was long ago.
    fn reached_three_times(&self, now: Timestamp) -> u64 {
        let goes_on = |last: &Rise| now.duration_since(last.at) < DEPLOYMENTS_GO_ON_FOR;
        let mut tops = Vec::from_iter(self.rises.iter().map(|rise| rise.to));
        tops.sort_unstable();
        tops.iter()
            .rev()
            .nth(2)
            .filter(|_| self.rises.last().is_some_and(goes_on))
            .map_or(0, |it| *it)
    }

    /// How far the load is below the highest level that it has risen through twice.
    fn to_come(&self) -> u64 {
        let through = |level| self.rises.iter().filter(move |r| r.from < level && level <= r.to);
        let levels = self.rises.iter().map(|rise| rise.to);
        let level = levels.filter(|&level| through(level).count() >= 2).max().unwrap_or(0);
        // A ripple on top of one spike says that the ripple comes again, and not the spike.
        let mut sizes = Vec::from_iter(self.rises.iter().map(Rise::size));
        sizes.sort_unstable();
        let second_largest = sizes.iter().rev().nth(1).copied().unwrap_or(0);
        level.saturating_sub(self.last).min(second_largest.saturating_mul(2))
    }
}

impl Rise {
    fn size(&self) -> u64 {
        self.to.saturating_sub(self.from)
    }
}
