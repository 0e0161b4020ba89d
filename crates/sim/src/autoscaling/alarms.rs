//! CloudWatch alarms on the free slots, and the scaling policies that they run.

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

/// An alarm on the spare hosts, which metric math works out from `SchedulableContainers` and
/// `SlotsPerHost`, and the policy that removes some.
#[derive(Debug, Clone, PartialEq)]
pub struct SparePolicy {
    pub name: &'static str,
    /// The shortage threshold, in slots.
    pub shortage: f64,
    /// The excess threshold, in slots.
    pub excess: f64,
    /// For how many minutes in a row the first step must be reached.
    pub minutes: u64,
    /// From so many spare hosts it removes so many, in rising order.
    pub steps: Vec<(u32, u32)>,
    /// How long it waits after a launch or a termination. Only a simple scaling policy has one.
    pub cooldown_seconds: u64,
}

impl SparePolicy {
    /// The alarm's metric math.
    pub fn expression(&self) -> String {
        let Self { shortage, excess, .. } = self;
        format!(
            "IF(host < {excess} - {shortage}, free - {excess} + host, free - {shortage} - 1) / host"
        )
    }

    /// The value of [`Self::expression`].
    fn spare_hosts(&self, free: f64, host: f64) -> f64 {
        (free - self.excess + host).min(free - self.shortage - 1.0) / host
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
        let on_hosts = found.spare_policies.iter().filter_map(|p| self.on_spare_hosts(group, p));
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

    fn on_spare_hosts(&self, group: usize, policy: &SparePolicy) -> Option<u32> {
        let per_host = BTreeMap::from_iter(self.recent(group, "SlotsPerHost", policy.minutes));
        // Division by 0 gives no data point.
        let spare = |(at, free)| {
            let host = per_host.get(&at).filter(|&&host| host > 0.0)?;
            Some((at, policy.spare_hosts(free, *host)))
        };
        let free = self.recent(group, "SchedulableContainers", policy.minutes);
        let values = self.evaluated(free.into_iter().filter_map(spare).collect(), policy.minutes);
        // The policy's aggregation type is Minimum.
        let least = values.iter().map(|&(_, spare)| spare).reduce(f64::min)?;
        let &(_, hosts) = policy.steps.iter().rfind(|&&(from, _)| least >= f64::from(from))?;
        if (values.len() as u64) < policy.minutes || self.is_cooling(group, policy.cooldown_seconds)
        {
            return None;
        }
        let warm_up = self.groups[group].policies.iter().map(|p| p.warm_up_seconds).max();
        self.adjusted(group, warm_up.unwrap_or(0), |_| -(hosts as i32))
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
