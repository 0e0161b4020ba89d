//! What a cluster ran in the past: its tasks from CloudWatch, and its hosts from Auto Scaling.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use aws_sdk_autoscaling::types::{Activity, ScalingActivityStatusCode as Status};
use aws_sdk_cloudwatch::types::{Dimension, Metric, MetricDataQuery, MetricStat};
use aws_smithy_types::DateTime;
use aws_smithy_types::timeout::TimeoutConfig;
use ballast_core::model::{Group, Lifecycle};
use jiff::Timestamp;

use super::Operator;
use crate::Error;
use crate::sdk::timestamp;

/// The most that one GetMetricData takes.
const MOST_QUERIES: usize = 500;
/// A page of 100,800 points takes longer than the other calls are given.
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);

impl Operator {
    /// Each service's tasks in each minute of the period: 0 where CloudWatch has no point.
    pub async fn task_history(
        &self,
        services: &[String],
        period: &Range<Timestamp>,
    ) -> Result<BTreeMap<String, Vec<u16>>, Error> {
        let timeouts = TimeoutConfig::builder().operation_attempt_timeout(PAGE_TIMEOUT).build();
        let config = self.sdk.config.to_builder().timeout_config(timeouts).build();
        let request = aws_sdk_cloudwatch::Client::new(&config)
            .get_metric_data()
            .start_time(DateTime::from_secs(period.start.as_second()))
            .end_time(DateTime::from_secs(period.end.as_second()));
        let minute =
            |at: Timestamp| usize::try_from(at.duration_since(period.start).as_mins()).ok();
        let mut counts = vec![vec![0; minute(period.end).unwrap_or(0)]; services.len()];

        let queries = services.iter().enumerate().map(|(index, name)| self.query(index, name));
        for batch in Vec::from_iter(queries).chunks(MOST_QUERIES) {
            let request = request.clone().set_metric_data_queries(Some(batch.to_vec()));
            let mut pages = request.into_paginator().send();
            while let Some(page) = pages.next().await {
                let page = page.map_err(Error::of("cloudwatch:GetMetricData"))?;
                for result in page.metric_data_results() {
                    let index = result.id().and_then(|id| id.strip_prefix('s')?.parse().ok());
                    let Some(counts) = index.and_then(|i: usize| counts.get_mut(i)) else {
                        continue;
                    };
                    for (at, tasks) in result.timestamps().iter().zip(result.values()) {
                        if let Some(count) = minute(timestamp(at)).and_then(|m| counts.get_mut(m)) {
                            *count = tasks.ceil() as u16;
                        }
                    }
                }
            }
        }
        Ok(services.iter().cloned().zip(counts).collect())
    }

    fn query(&self, index: usize, service: &str) -> MetricDataQuery {
        let dimension = |name, value| Dimension::builder().name(name).value(value).build();
        let metric = Metric::builder()
            .namespace("AWS/ECS")
            .metric_name("LiveTaskCount")
            .dimensions(dimension("ClusterName", self.cluster.name()))
            .dimensions(dimension("ServiceName", service));
        let stat = MetricStat::builder().metric(metric.build()).period(60).stat("Maximum");
        MetricDataQuery::builder().id(format!("s{index}")).metric_stat(stat.build()).build()
    }

    /// The part of the period for which each of the group's instances ran. Auto Scaling keeps its
    /// activities for six weeks, whereas its metrics are off by default.
    pub async fn host_history(
        &self,
        group: &Group,
        period: &Range<Timestamp>,
    ) -> Result<Vec<Range<Timestamp>>, Error> {
        let members = group.members.iter().filter(|(_, m)| m.lifecycle != Lifecycle::Aside);
        let mut ended = BTreeMap::from_iter(members.map(|(id, _)| (id.clone(), period.end)));
        let mut launched = BTreeMap::new();

        let request = self.sdk.autoscaling().describe_scaling_activities();
        let mut activities =
            request.auto_scaling_group_name(&group.name).into_paginator().items().send();
        while let Some(activity) = activities.next().await {
            let activity = activity.map_err(Error::of("autoscaling:DescribeScalingActivities"))?;
            let start = activity.start_time().map(timestamp).unwrap_or_default();
            let end = activity.end_time().map(timestamp);
            // Unfinished activities come first, then the rest from the newest.
            if end.is_some_and(|end| end < period.start) {
                break;
            }
            launched
                .extend(instance(&activity, "Launching a new EC2 instance").map(|id| (id, start)));
            ended.extend(instance(&activity, "Terminating EC2 instance").zip(end));
        }
        let within = |time: Timestamp| time.clamp(period.start, period.end);
        let life = |(id, end)| launched.get(&id).copied().map_or(period.start, within)..within(end);
        Ok(ended.into_iter().map(life).collect())
    }
}

/// The instance that joins or leaves the group, if the activity is of this kind and took effect.
fn instance(activity: &Activity, kind: &str) -> Option<String> {
    let (what, id) = activity.description()?.split_once(": ")?;
    let is_of_kind = match what.strip_prefix(kind)? {
        " from warm pool" => kind.starts_with("Launching"),
        rest => rest.is_empty(),
    };
    let id = id.split([' ', '.']).next()?;
    (is_of_kind && activity.status_code() != Some(&Status::Failed)).then(|| id.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_instance_that_serves_counts_as_launched_or_terminated() {
        for (description, status, counts) in [
            ("Launching a new EC2 instance: i-1", Status::Successful, true),
            ("Launching a new EC2 instance from warm pool: i-1", Status::Successful, true),
            ("Launching a new EC2 instance into warm pool: i-1", Status::Successful, false),
            ("Launching a new EC2 instance.  Status Reason: None left", Status::Failed, false),
            ("Terminating EC2 instance: i-1", Status::Successful, true),
            ("Terminating EC2 instance: i-1.  Status Reason: Denied", Status::Failed, false),
            ("Terminating EC2 instance from warm pool: i-1", Status::Successful, false),
        ] {
            let activity = Activity::builder().description(description).status_code(status).build();
            let kinds = ["Launching a new EC2 instance", "Terminating EC2 instance"];
            let found = kinds.into_iter().find_map(|kind| instance(&activity, kind));
            assert_eq!(found.as_deref(), counts.then_some("i-1"), "{description}");
        }
    }
}
