//! Notes the steep rises in a load, and the batches of jobs.

use jiff::{SignedDuration, Timestamp};

use crate::fleet::memory::{Level, Load, SteepRise, SteepRises};

pub(super) const HOUR: SignedDuration = SignedDuration::from_hours(1);
pub(super) const DAY: SignedDuration = SignedDuration::from_hours(24);
pub(super) const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Rises that begin so close together come at the same time.
pub(super) const SAME_TIME: SignedDuration = SignedDuration::from_mins(5);
/// A rise is steep if the load gains a host and this share of itself, within so long.
const STEEP_SHARE: f64 = 0.2;
pub(super) const STEEP_WITHIN: SignedDuration = SignedDuration::from_mins(10);
/// A rise has ended after such a break, or this long after it began.
pub(super) const LONGEST_BREAK: SignedDuration = SignedDuration::from_secs(200);
const LONGEST_RISE: SignedDuration = SignedDuration::from_mins(25);
/// Two weeks, and the hour by which the clocks change.
pub(super) const KEPT_FOR: SignedDuration = SignedDuration::from_hours(14 * 24 + 1);

impl SteepRises {
    /// The largest that began at about this time.
    pub(super) fn at(&self, time: Timestamp) -> Option<&SteepRise> {
        let near = self.0.iter().filter(|it| it.at.duration_since(time).abs() <= SAME_TIME);
        near.max_by_key(|it| it.size().load)
    }

    /// Takes in the last of the `recent` levels, which is new. `host` is the load that fills one.
    pub(super) fn add(&mut self, recent: &[(Timestamp, Level)], host: Load) {
        let Some(&(now, level)) = recent.last() else { return };
        let goes_on = |rise: &&mut SteepRise| {
            now.duration_since(rise.until) <= LONGEST_BREAK
                && now.duration_since(rise.at) <= LONGEST_RISE
        };
        let last_end = self.0.last().map(|rise| rise.until);
        match self.0.last_mut().filter(goes_on) {
            Some(rise) if level.in_hosts(host) > rise.to.in_hosts(host) => {
                (rise.to, rise.until) = (level, now);
            }
            Some(_) => {}
            None => {
                let since_then = &recent[recent.partition_point(|it| Some(it.0) < last_end)..];
                self.0.extend(steep_rise(since_then, host));
            }
        }
    }

    /// Takes in the jobs that have begun together since this time, with those of the `largest` size.
    pub(super) fn add_batch(&mut self, at: Timestamp, jobs: Level, largest: Level, host: Load) {
        let known = self.0.pop_if(|last| at.duration_since(last.at) <= LONGEST_BREAK);
        let at = known.map_or(at, |it| it.at);
        // No room is made for a batch's second time, and the tasks that ECS refuses can't be seen.
        let firsts = [HOUR, DAY, WEEK].into_iter().filter(|&ago| self.at(at - 2 * ago).is_none());
        let one = largest.of_one();
        let is_alike =
            |it: &&SteepRise| (0.5..=2.0).contains(&(it.to.in_hosts(one) / it.to.tasks as f64));
        let firsts = firsts.filter_map(|ago| self.at(at - ago)).filter(is_alike);
        let sizes = firsts.chain(&known).map(|it| it.to);
        let to = sizes.fold(jobs, |a, b| std::cmp::max_by_key(a, b, |it| it.load));
        let largest = known.map_or(largest, |it| it.largest.or_larger(largest, host));
        self.0.push(SteepRise { at, until: at, from: Level::default(), to, largest });
    }

    /// Beyond `most`, it forgets those that say the least: the small ones, and those that came again
    /// an hour later. The last hours' are kept.
    pub(super) fn forget(&mut self, most: usize, host: Load, now: Timestamp) {
        self.0.retain(|rise| {
            is_within(rise.at, KEPT_FOR, now) && is_within(rise.until, KEPT_FOR, now)
        });
        while self.0.len() > most {
            let worth = |rise: &SteepRise| {
                let size = |it: &SteepRise| (it.size().in_hosts(host) * 100.0) as i64;
                let is_new = now.duration_since(rise.at) <= 2 * HOUR + LONGEST_RISE;
                (is_new, size(rise) - self.at(rise.at + HOUR).map_or(0, size))
            };
            let least = (0..self.0.len()).min_by_key(|&nth| worth(&self.0[nth]));
            self.0.remove(least.unwrap_or(0));
        }
    }
}

/// Whether the time is in the `span` before now. A run that overlaps may be a little ahead.
pub(super) fn is_within(time: Timestamp, span: SignedDuration, now: Timestamp) -> bool {
    (-SAME_TIME..span).contains(&now.duration_since(time))
}

/// From the lowest of the levels to the last, if that is steep.
fn steep_rise(levels: &[(Timestamp, Level)], host: Load) -> Option<SteepRise> {
    let hosts = |nth: usize| levels[nth].1.in_hosts(host);
    let lowest = (0..levels.len()).rev().min_by(|&a, &b| hosts(a).total_cmp(&hosts(b)))?;
    let (from, (until, to)) = (levels[lowest].1, *levels.last()?);
    let gain = to.in_hosts(host) - hosts(lowest);
    // A task or two that came just before it are not its start.
    let start = (lowest..levels.len()).find(|&nth| hosts(nth) - hosts(lowest) >= gain / 10.0)?;
    let is_steep = gain >= (hosts(lowest) * STEEP_SHARE).max(1.0);
    is_steep.then_some(SteepRise {
        at: levels[start].0,
        until,
        from,
        to,
        largest: Level::default(),
    })
}
