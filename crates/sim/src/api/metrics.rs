//! The points that CloudWatch has of ECS's metrics.

use std::ops::Range;

use crate::World;

/// Older minutes are kept only as longer periods.
const KEPT_SECONDS: i64 = 15 * 86_400;
const MOST_POINTS: usize = 100_800;

/// A metric of the namespace `AWS/ECS`.
#[derive(Debug, Clone, Copy)]
pub enum EcsMetric<'a> {
    /// Of the service of this name.
    LiveTaskCount(&'a str),
    /// Of the cluster.
    CpuUtilization,
    MemoryUtilization,
}

impl World {
    /// Which of all a request's points the page with this token holds.
    pub fn metric_page(&mut self, token: &str) -> Range<usize> {
        let is_short = self.chance(self.faults.short_page);
        let size = if is_short { self.rng.usize(1..=20) } else { MOST_POINTS };
        let from = token.parse::<u32>().unwrap_or(0) as usize;
        from..from + size
    }

    /// The start and the value of each minute that has ended, the newest first. Times are seconds
    /// since 1970. A service with no task has no point, and nor has a cluster with no host.
    pub fn metric_points(&self, metric: EcsMetric<'_>, period: Range<i64>) -> Vec<(i64, f64)> {
        let (now, cluster) = (self.time_at(self.now()).as_second(), &self.cluster);
        let minutes = period.start.max(now - KEPT_SECONDS) / 60..period.end.min(now) / 60;
        let value = |second: u64| match metric {
            EcsMetric::LiveTaskCount(service) => {
                let service = &cluster.services[*cluster.service_names.get(service)?];
                latest(&service.published, second).filter(|&tasks| tasks > 0).map(f64::from)
            }
            EcsMetric::CpuUtilization => Some(latest(&cluster.published, second)??.cpu),
            EcsMetric::MemoryUtilization => Some(latest(&cluster.published, second)??.memory),
        };
        let point = |minute: i64| {
            let last_second = u64::try_from(minute * 60 + 59 - self.epoch.as_second()).ok()?;
            Some((minute * 60, value(last_second)?))
        };
        minutes.rev().filter_map(point).collect()
    }
}

/// What was last published by this second.
fn latest<T: Copy>(series: &[(u64, T)], second: u64) -> Option<T> {
    let later = series.partition_point(|&(at, _)| at <= second);
    Some(series[later.checked_sub(1)?].1)
}
