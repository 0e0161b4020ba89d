//! Whether a group keeps growing under a load that repeats, for guarantee 4.
//!
//! It does if its peak sets three hourly records, and gains over three hosts and over a quarter with no more
//! tasks. The first two hours of a long run don't count.
//!
//! A peak can wander upward for some hours and then stay, so such a seed is played for 16 more hours. It has
//! levelled off if it gains no more than that again, and an hour's peak is below the group's maximum and has
//! no more hosts or no more CPU than the highest until 12 hours before.

use ballast_sim::Group;

use crate::check::Look;

/// A group has risen if its peak sets a new record in so many hours, or longer periods.
const RECORDS: usize = 3;
/// Guarantee 8 allows so many hosts that nothing needs.
const GUESSES: usize = 3;
/// A rise has ended if a peak is no higher than the highest until so many hours before, and is below the group's maximum.
pub(crate) const HOURS_TO_LEVEL_OFF: u32 = 12;

#[derive(Default)]
pub(super) struct Growth {
    minutes: Vec<Extent>,
    rise: Option<Rise>,
}

struct Rise {
    minute: usize,
    /// The minutes that each peak is of.
    window: usize,
    top: Extent,
    detail: String,
    has_ended: bool,
    /// A later peak was higher by more than peaks wander, or came back to the maximum.
    went_on: bool,
}

#[derive(Clone, Copy, Default)]
struct Extent {
    hosts: usize,
    cpu: usize,
    tasks: usize,
}

impl Extent {
    fn of(look: &Look<'_>, group: &Group) -> Self {
        look.members(group.name()).fold(Self::default(), |sum, host| Self {
            hosts: sum.hosts + 1,
            cpu: sum.cpu + host.cpu as usize,
            tasks: sum.tasks + host.service_tasks + host.jobs,
        })
    }

    /// Tasks that used to wait, or ran in another group, may each take a host. And ECS places by
    /// chance, so a large group's peak wanders.
    fn is_beyond(&self, earlier: &Self, zones: usize) -> bool {
        let wander = GUESSES.max(zones).max(earlier.hosts / 4);
        self.hosts > earlier.hosts + wander + self.tasks.saturating_sub(earlier.tasks)
    }

    fn max(self, other: &Self) -> Self {
        let (hosts, cpu) = (self.hosts.max(other.hosts), self.cpu.max(other.cpu));
        Self { hosts, cpu, tasks: self.tasks.max(other.tasks) }
    }
}

impl Growth {
    /// Each minute.
    pub(super) fn observe(&mut self, look: &Look<'_>, group: &Group) {
        self.minutes.push(Extent::of(look, group));
        let Some(rise) = &mut self.rise else { return };
        let peak = self.minutes.iter().rev().take(rise.window).fold(Extent::default(), Extent::max);
        let long_ago = self.minutes.len().saturating_sub(HOURS_TO_LEVEL_OFF as usize * 60);
        if let Some(since_it_was_seen) = self.minutes.get(rise.minute..long_ago) {
            let top = since_it_was_seen.iter().fold(rise.top, Extent::max);
            // As for a record, more hosts of a smaller type are no more room.
            let is_no_higher = peak.hosts <= top.hosts || peak.cpu <= top.cpu;
            rise.has_ended |= is_no_higher && peak.hosts < group.max as usize;
        }
        rise.went_on |= peak.is_beyond(&rise.top, group.zones)
            || (rise.has_ended && peak.hosts >= group.max as usize);
    }

    /// Looks for a rise in the last `minutes`, in which the load has had this period.
    pub(super) fn judge(&mut self, period: usize, minutes: usize, zones: usize) {
        self.rise = self.rise.take().or_else(|| self.rise(period, minutes, zones));
    }

    /// A rise that has not been seen to end.
    pub(super) fn found(&self) -> Option<&str> {
        self.rise.as_ref().filter(|it| it.went_on || !it.has_ended).map(|it| it.detail.as_str())
    }

    fn rise(&self, period: usize, minutes: usize, zones: usize) -> Option<Rise> {
        let window = period * 60_usize.div_ceil(period);
        let windows = self.minutes[self.minutes.len() - minutes..].chunks_exact(window);
        let peaks = Vec::from_iter(windows.map(|w| w.iter().fold(Extent::default(), Extent::max)));
        // Launching ahead begins with the third time. A long run has enough to judge without the first two.
        let learning = if peaks.len() > 8 { 2 } else { 0 };
        let (lowest, first) =
            peaks.iter().enumerate().skip(learning).min_by_key(|(_, peak)| peak.hosts)?;
        let (mut highest, mut records) = (*first, 0);
        for peak in &peaks[lowest..] {
            // Where types differ, more hosts can be less room.
            records += usize::from(peak.hosts > highest.hosts && peak.cpu > highest.cpu);
            highest = highest.max(peak);
        }
        (records >= RECORDS && highest.is_beyond(first, zones)).then(|| {
            let peaks = Vec::from_iter(peaks[lowest..].iter().map(|peak| peak.hosts));
            let minute = self.minutes.len();
            let detail = format!(
                "peaked at {peaks:?} hosts by minute {minute}, in spans of {window} minutes with the same load"
            );
            Rise { minute, window, top: highest, detail, has_ended: false, went_on: false }
        })
    }
}
