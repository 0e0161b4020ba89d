//! The steep rises and the batches of jobs that are expected, and the room to have ready for them.
//!
//! | It came at this time | Unless |
//! |---|---|
//! | In each of the last two hours | |
//! | On each of the last two days | A week ago it came the day before, and then missed, as on a Saturday |
//! | A week ago; and two weeks ago, or six days ago | |
//!
//! None is expected once it has missed twice in a row. Nothing else is predicted.

use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};

use super::patterns::Patterns;
use super::pool;
use super::rises::{DAY, HOUR, SAME_TIME, WEEK};
use crate::fleet::memory::{Level, Load, SteepRise, SteepRises};
use crate::fleet::reasons::{Expected, Period};
use crate::fleet::scene::Scene;
use crate::model::{Resources, Shape};

/// Until a host has been seen to boot, and at most.
pub(super) const USUAL_BOOT: SignedDuration = SignedDuration::from_mins(2);
const LONGEST_BOOT: SignedDuration = SignedDuration::from_mins(20);
/// A rise and a launch are each seen up to a run late, and the launch is made up to a run late.
const THREE_RUNS: SignedDuration = SignedDuration::from_mins(3);

/// With the boot and the scale-in, a rise that doesn't come costs its hosts for under half an hour.
/// A slow boot shortens this.
const AWAITED_FOR: SignedDuration = SignedDuration::from_mins(15);
/// Tasks of several sizes leave gaps, so one slot is added for each so many.
const TASKS_PER_GAP: u64 = 16;

/// A rise that is expected.
pub(crate) struct Ahead {
    pub(crate) expected: Expected,
    /// The indices of its pool's groups.
    pub(crate) groups: Vec<usize>,
    /// So many slots of a shape. Each set counts on the same room.
    pub(super) slots: Vec<(Shape, u32)>,
    /// When it should have reached its top.
    pub(super) until: Timestamp,
}

/// Those to have room for now: from one boot before each, until it has come or would have.
pub(crate) fn due(scene: &Scene<'_>, patterns: &Patterns) -> Vec<Ahead> {
    find(scene, patterns, |boot| scene.now + boot + THREE_RUNS)
}

/// The next of each pool, within a week.
pub(crate) fn next(scene: &Scene<'_>) -> Vec<Expected> {
    let mut all = find(scene, &scene.memory.patterns, |_| scene.now + WEEK);
    all.dedup_by(|a, b| a.groups == b.groups);
    all.into_iter().map(|it| it.expected).collect()
}

/// By pool and then by time. `until` is told how long the pool's hosts take to boot.
fn find(
    scene: &Scene<'_>,
    patterns: &Patterns,
    until: impl Fn(SignedDuration) -> Timestamp,
) -> Vec<Ahead> {
    let mut all = Vec::new();
    for (key, pattern) in patterns.iter().filter(|_| scene.settings.launch_ahead) {
        let groups = pool::groups_of(scene, key);
        let boot = groups.clone().filter_map(|group| group.memory.health.boot_seconds).max();
        let boot = boot.map_or(USUAL_BOOT, |it| SignedDuration::from_secs(it.into()));
        let awaited_for = (AWAITED_FOR + USUAL_BOOT - boot).clamp(SAME_TIME, AWAITED_FOR);
        let times = scene.now - awaited_for..=until(boot.min(LONGEST_BOOT));
        let (mut its, host) = (Vec::new(), pool::host_of(scene, key));
        // What has come of a rise is not expected again, although the load may have fallen since.
        let rises =
            pattern.rises.recurring(&times, host, scene.now).into_iter().map(|(period, rise)| {
                let come = pattern.rises.at(rise.at).map(|it| it.to).unwrap_or_default();
                (period, rise, std::cmp::max_by_key(come, pattern.level(), |it| it.load))
            });
        let batches = pattern.batches.recurring(&times, host, scene.now).into_iter();
        let batches = batches.map(|(period, batch)| {
            (period, batch, pattern.batches.at(batch.at).map(|it| it.to).unwrap_or_default())
        });
        for (period, rise, present) in rises.chain(batches) {
            let tasks = tasks_to_come(&rise, *times.end(), present, host);
            let slots = [
                Some(for_all(scene, rise.size(), tasks, host)),
                for_largest(&rise, pattern.batches.at(rise.at), host),
            ];
            its.extend((tasks > 0).then(|| Ahead {
                expected: Expected { at: rise.at, tasks, period },
                groups: groups.clone().map(|group| group.index).collect(),
                until: rise.until,
                slots: slots.into_iter().flatten().collect(),
            }));
        }
        its.sort_by_key(|it| (it.expected.at, std::cmp::Reverse(it.expected.tasks)));
        all.extend(its);
    }
    all
}

impl SteepRises {
    /// Each rise that is expected to begin at one of these times. It is as early as the earlier of
    /// its last two, and as small and as low as the lesser.
    fn recurring(
        &self,
        times: &RangeInclusive<Timestamp>,
        host: Load,
        now: Timestamp,
    ) -> Vec<(Period, SteepRise)> {
        let mut all = Vec::new();
        for (period, length) in [(Period::Hour, HOUR), (Period::Day, DAY), (Period::Week, WEEK)] {
            for last in &self.0 {
                let Ok(at) = last.at.checked_add(length) else { continue };
                if at < *times.start() || at > *times.end() + SAME_TIME {
                    continue;
                }
                let came = |ago: SignedDuration| Some((self.at(at - ago)?, ago));
                let a_day_later = || came(WEEK - DAY).filter(|_| period == Period::Week);
                let Some((other, ago)) = came(2 * length).or_else(a_day_later) else { continue };
                let is_a_day_off = period == Period::Day && self.is_a_day_off(at);
                let at = at.min(other.at + ago);
                if times.contains(&at) && !is_a_day_off && !self.has_stopped(at, length, now) {
                    let rise = lesser(last, other);
                    // The lesser may have had its large jobs refused.
                    let largest = last.largest.or_larger(other.largest, host);
                    let until = at + rise.until.duration_since(rise.at).min(AWAITED_FOR);
                    all.push((period, SteepRise { at, until, largest, ..rise }));
                }
            }
        }
        all
    }

    fn is_a_day_off(&self, at: Timestamp) -> bool {
        self.at(at - WEEK).is_none() && self.at(at - WEEK - DAY).is_some()
    }

    /// Whether the last two that were due before it have missed: at this minute of the hour, at this
    /// time of day, or at any time in the last hours. A long period would otherwise outlast a short one.
    fn has_stopped(&self, at: Timestamp, period: SignedDuration, now: Timestamp) -> bool {
        let came = |time: Timestamp| self.at(time).is_some();
        let both_missed = |due: &mut dyn Iterator<Item = Timestamp>| {
            due.filter(|&time| time < now).take(2).filter(|&time| !came(time)).count() == 2
        };
        let every = |step: SignedDuration| {
            (1..period.as_hours() / step.as_hours()).map(move |nth| at - step * nth as i32)
        };
        let is_daily = |time| came(time - DAY) && came(time - 2 * DAY) && !self.is_a_day_off(time);
        let lately = self.0.iter().rev().filter_map(|rise| rise.at.checked_add(period).ok());
        let lately = lately.filter(|time| (at - 3 * HOUR..at - SAME_TIME).contains(time));
        both_missed(&mut every(HOUR).filter(|&time| came(time - period)))
            || both_missed(&mut every(DAY).filter(|&time| came(time - period) || is_daily(time)))
            || both_missed(&mut lately.filter(|&time| came(time - 2 * period)))
    }
}

fn lesser(a: &SteepRise, b: &SteepRise) -> SteepRise {
    let smaller = std::cmp::min_by_key(a, b, |it| it.size().load);
    let too_high = smaller.to.above(a.to.min_each(b.to));
    SteepRise { from: smaller.from.above(too_high), to: smaller.to.above(too_high), ..*smaller }
}

/// As many of the rise's tasks as it takes to lift the `present` load to where it will be by then.
/// Both are weighed in hosts, so that a resource of which it takes little decides nothing.
fn tasks_to_come(rise: &SteepRise, by: Timestamp, present: Level, host: Load) -> u32 {
    let size = rise.size();
    let (left, length) = (rise.until.duration_since(by), rise.until.duration_since(rise.at));
    let later = if left.is_positive() { left.div_duration_f64(length) } else { 0.0 };
    let gap = rise.to.above(present).min_each(size);
    let share = gap.in_hosts(host) / size.in_hosts(host).max(f64::MIN_POSITIVE) - later;
    (size.tasks as f64 * share).ceil() as u32
}

/// The slots for so many tasks of a rise of this `size`: those of its average task, or of an equal part of that.
fn for_all(scene: &Scene<'_>, size: Level, tasks: u32, host: Load) -> (Shape, u32) {
    let parts = parts_of_a_task(scene, size, host);
    let slots = tasks.saturating_add((size.tasks / TASKS_PER_GAP) as u32);
    let shape = average_task(Level { tasks: size.tasks * u64::from(parts), ..size });
    (shape, slots.saturating_mul(parts))
}

/// The same for a batch's largest jobs, which are lost if they find only gaps of the average size.
fn for_largest(batch: &SteepRise, come: Option<&SteepRise>, host: Load) -> Option<(Shape, u32)> {
    let (largest, share) = (batch.largest, batch.largest.share_of_one(host));
    let come = come.map(|it| it.largest).filter(|it| 2.0 * it.share_of_one(host) > share);
    // They may have come only once, so there are no more than the batch could hold.
    let most = (batch.size().in_hosts(host) / share.min(0.5)).ceil() as u64;
    let slots = largest.tasks.min(most).saturating_sub(come.map_or(0, |it| it.tasks));
    let slots = u32::try_from(slots).unwrap_or(u32::MAX);
    // Refused tasks can't be seen, so only room for one more shows a batch's true size. A lone job of over
    // half a host would get an idle one at each run.
    let one_more = largest.tasks > 1 || share <= 0.5;
    (slots > 0).then(|| (average_task(largest), slots.saturating_add(one_more.into())))
}

/// Small tasks fill the gaps that large ones leave, which slots of a large average would each waste. So
/// unless the tasks are all alike, a slot is a quarter of a host at most, or else the smallest task.
fn parts_of_a_task(scene: &Scene<'_>, size: Level, host: Load) -> u32 {
    let average = average_task(size);
    let jobs = scene.memory.recent_jobs.iter().filter(|job| !job.is_suspected).map(|job| job.size);
    let sizes = Vec::from_iter(
        scene
            .fleet
            .workloads
            .iter()
            .filter(|it| !it.service.daemon)
            .filter_map(|it| Some(it.shape()?.size))
            .chain(jobs),
    );
    // Parts take no interface, so an `awsvpc` average stays whole if a real task is as large.
    let is_real =
        |size: &Resources| *size == average.size || (average.awsvpc && size.covers(average.size));
    if sizes.iter().any(is_real) || average.size.gpus > 0 {
        return 1;
    }
    let in_hosts = |size| {
        Level { tasks: 1, load: pool::of_tasks(&Shape { size, ..Shape::default() }, 1) }
            .in_hosts(host)
    };
    let smallest = sizes.into_iter().map(in_hosts).fold(1.0, f64::min);
    let share = in_hosts(average.size);
    // Each of its tasks fits a host. The average may not, as small tasks that end meanwhile lower the count.
    (4.0 * share).ceil().min(share / smallest).max(share.ceil()).max(1.0) as u32
}

pub(super) fn average_task(level: Level) -> Shape {
    let [cpu, memory_mib, gpus, interfaces] =
        level.of_one().map(|it| u32::try_from(it).unwrap_or(u32::MAX));
    Shape { size: Resources { cpu, memory_mib, gpus }, awsvpc: interfaces > 0, ..Shape::default() }
}
