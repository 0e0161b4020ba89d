//! CloudWatch alarms on the scaler's metrics, and the scaling policies that they run.

use std::collections::BTreeMap;

use super::Work;
use crate::{Group, World};

/// An alarm and its one-step policy. One that adds hosts fires at or below its threshold; one
/// that removes them, at or above.
#[derive(Debug, Clone, PartialEq)]
pub struct StepPolicy {
    /// The alarm's threshold, in slots.
    pub threshold: f64,
    /// For how many minutes in a row it must be crossed.
    pub minutes: u64,
    /// It changes the size by this percentage, rounded toward zero but never to it.
    pub percent: i32,
    /// How long a host that has come into service is left out of the base of the next step, and
    /// blocks scale-in.
    pub warm_up_seconds: u64,
}

impl StepPolicy {
    /// The reference stack's two policies, at its default thresholds.
    pub fn reference() -> Vec<Self> {
        let policy = |threshold, minutes, percent| Self {
            threshold,
            minutes,
            percent,
            warm_up_seconds: 120,
        };
        vec![policy(2.0, 1, 25), policy(10.0, 15, -25)]
    }

    pub fn scales_out(&self) -> bool {
        self.percent > 0
    }

    fn step(&self, size: u32) -> i32 {
        match size as i32 * self.percent / 100 {
            0 => self.percent.signum(),
            hosts => hosts,
        }
    }
}

/// An alarm on a number of hosts that the scaler publishes, and the policy that it runs.
#[derive(Debug, Clone, PartialEq)]
pub struct HostPolicy {
    pub name: &'static str,
    pub watches: Hosts,
    /// For how many minutes in a row the first step must be reached.
    pub minutes: u64,
    /// From so many hosts in the metric it adds or removes so many, in rising order.
    pub steps: Vec<(u32, u32)>,
    /// How long it waits after a launch or a termination. Only a simple scaling policy has one.
    pub cooldown_seconds: u64,
}

/// What a [`HostPolicy`] watches.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Hosts {
    /// It removes hosts.
    Spare,
    /// It adds hosts, while more slots are free than the shortage threshold.
    Needed { shortage: f64 },
}

impl Hosts {
    /// The ids in the alarm's metric math, with their metrics.
    pub fn inputs(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Spare => &[("spare", "SpareHosts")],
            Self::Needed { .. } => &[("needed", "HostsNeeded"), ("free", "SchedulableContainers")],
        }
    }

    /// The alarm's metric math.
    pub fn expression(self) -> String {
        match self {
            Self::Spare => {
                let filled = "FILL(spare, -1)";
                format!("IF({filled} >= 0, {filled}, {filled} - DIFF({filled}))")
            }
            Self::Needed { shortage } => format!("IF(free > {shortage}, needed, 0)"),
        }
    }
}

impl World {
    /// An alarm repeats its Auto Scaling action every minute for as long as it holds. Of policies
    /// that act at once, the one that leaves the most capacity wins.
    pub(super) fn run_policies(&mut self, group: usize) {
        let found = &self.groups[group];
        if !found.runs("AlarmNotification") {
            return;
        }
        let on_slots = found.policies.iter().filter_map(|policy| self.on_slots(group, policy));
        let on_hosts = found.host_policies.iter().filter_map(|p| self.on_hosts(group, p));
        let Some(size) = on_slots.chain(on_hosts).max() else { return };
        let found = &mut self.groups[group];
        let before = found.desired;
        found.resize(size);
        if found.desired != before {
            let alarm = if found.desired > before { "shortage" } else { "excess" };
            let text =
                format!("the {alarm} alarm takes it from {before} to {} hosts", found.desired);
            self.note_group(group, text);
        }
    }

    /// The group in the dimensions of a group's alarms. A lone group's watch the whole cluster.
    pub(crate) fn watched_group<'a>(&self, group: &'a Group) -> Option<&'a str> {
        (self.groups.len() > 1).then_some(group.name())
    }

    /// The desired capacity that the policy asks for now, if it acts.
    fn on_slots(&self, group: usize, policy: &StepPolicy) -> Option<u32> {
        let values = self.recent(group, "SchedulableContainers", policy.minutes);
        let values = self.evaluated(values, policy.minutes);
        let crosses = |&(_, value): &(u64, f64)| {
            if policy.scales_out() { value <= policy.threshold } else { value >= policy.threshold }
        };
        let holds = values.len() as u64 >= policy.minutes && values.iter().all(crosses);
        if !holds {
            return None;
        }
        self.adjusted(group, policy.warm_up_seconds, |size| policy.step(size))
    }

    fn on_hosts(&self, group: usize, policy: &HostPolicy) -> Option<u32> {
        let (values, sign) = match policy.watches {
            Hosts::Spare => (self.spare_hosts(group, policy.minutes), -1),
            Hosts::Needed { shortage } => (self.hosts_needed(group, policy.minutes, shortage), 1),
        };
        // The policy's aggregation type is Minimum.
        let least = values.iter().copied().reduce(f64::min)?;
        let &(_, hosts) = policy.steps.iter().rfind(|&&(from, _)| least >= f64::from(from))?;
        if (values.len() as u64) < policy.minutes || self.is_cooling(group, policy.cooldown_seconds)
        {
            return None;
        }
        let warm_up = self.groups[group].policies.iter().map(|p| p.warm_up_seconds).max();
        self.adjusted(group, warm_up.unwrap_or(0), |_| sign * hosts as i32)
    }

    /// A minute with no value takes that of the minute before, or else -1. As no point is ever
    /// missing, the alarm never reaches back.
    fn spare_hosts(&self, group: usize, minutes: u64) -> Vec<f64> {
        let by_age = self.by_minute(group, "SpareHosts", minutes + 1);
        let value = |age| by_age.get(&age).or(by_age.get(&(age + 1))).copied().unwrap_or(-1.0);
        (0..minutes).map(value).collect()
    }

    fn hosts_needed(&self, group: usize, minutes: u64, shortage: f64) -> Vec<f64> {
        let needed = self.by_minute(group, "HostsNeeded", minutes);
        let value = |(age, free): (u64, f64)| {
            needed.get(&age).copied().filter(|_| free > shortage).unwrap_or(0.0)
        };
        let free = self.by_minute(group, "SchedulableContainers", minutes);
        free.into_iter().map(value).take(minutes as usize).collect()
    }

    /// The metric's minimum in each minute that has one, by how many minutes ago that was.
    fn by_minute(&self, group: usize, metric: &str, minutes: u64) -> BTreeMap<u64, f64> {
        let mut by_age = BTreeMap::<u64, f64>::new();
        for (at, value) in self.recent(group, metric, minutes) {
            let age = (self.now() - self.unknowns.alarm_lag_seconds - at) / 60;
            by_age.entry(age).and_modify(|least| *least = least.min(value)).or_insert(value);
        }
        by_age
    }

    /// A step starts from the current capacity: the hosts that have warmed up. So a request that
    /// failed launches leave unfilled is not added to.
    fn adjusted(
        &self,
        group: usize,
        warm_up_seconds: u64,
        step: impl Fn(u32) -> i32,
    ) -> Option<u32> {
        let found = &self.groups[group];
        let is_warm = |&&index: &&usize| {
            let instance = &self.instances[index];
            !instance.state.is_launching()
                && instance.in_service_at.is_none_or(|at| self.now() >= at + warm_up_seconds)
        };
        let current = found.members.iter().filter(is_warm).count();
        let step = step(current as u32);
        let size = (current as u32).saturating_add_signed(step);
        if step > 0 {
            Some(size.max(found.desired))
        } else {
            (current == found.members.len()).then_some(size.min(found.desired))
        }
    }

    /// A cooldown starts once the last launch or termination has ended, with its lifecycle action.
    fn is_cooling(&self, group: usize, seconds: u64) -> bool {
        let activities = self.groups[group].activities.iter();
        let mut ends = activities.filter(|a| a.work != Work::BlockedScaleIn).map(|a| a.ended_at);
        seconds > 0 && ends.any(|end| end.is_none_or(|at| self.now() < at + seconds))
    }

    /// The points of an alarm's own minutes and, if those are too few, the newest before them. So
    /// it goes on firing for a while after its metric stops, however it treats missing data.
    fn evaluated(&self, mut points: Vec<(u64, f64)>, minutes: u64) -> Vec<(u64, f64)> {
        let since = self.now().saturating_sub(self.unknowns.alarm_lag_seconds + minutes * 60);
        points.truncate(points.partition_point(|&(at, _)| at >= since).max(minutes as usize));
        points
    }

    /// The samples that an alarm of so many minutes can reach, each with its second, the newest first.
    fn recent(&self, group: usize, metric: &str, minutes: u64) -> Vec<(u64, f64)> {
        let (now, lag) = (self.now(), self.unknowns.alarm_lag_seconds);
        let since = now.saturating_sub(lag + minutes * 60 + self.unknowns.alarm_reach_back_seconds);
        let recent = self.record.metrics.iter().rev().take_while(|sample| sample.at >= since);
        let group = self.watched_group(&self.groups[group]);
        let watched =
            recent.filter(|s| s.at + lag <= now && s.name == metric && s.group() == group);
        watched.map(|sample| (sample.at, sample.value)).collect()
    }
}
