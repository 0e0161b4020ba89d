//! What a cluster ran in the past: its tasks from CloudWatch, and its hosts from Auto Scaling.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use aws_sdk_autoscaling::types::{Activity, ScalingActivityStatusCode as Status};
use aws_sdk_cloudwatch::types::{Dimension, Metric, MetricDataQuery, MetricDataResult, MetricStat};
use aws_smithy_types::DateTime;
use aws_smithy_types::timeout::TimeoutConfig;
use ballast_core::model::{Group, TerminationHook};
use jiff::Timestamp;

use super::Operator;
use crate::Error;
use crate::sdk::{check_result, timestamp};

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
        let minutes = minute(period.start, period.end).unwrap_or(0);
        let mut counts = vec![vec![0; minutes]; services.len()];

        let queries = services.iter().enumerate().map(|(index, name)| self.query(index, name));
        for batch in Vec::from_iter(queries).chunks(MOST_QUERIES) {
            let request = request.clone().set_metric_data_queries(Some(batch.to_vec()));
            let mut pages = request.into_paginator().send();
            while let Some(page) = pages.next().await {
                let page = page.map_err(Error::of("cloudwatch:GetMetricData"))?;
                for result in page.metric_data_results() {
                    add_points(&mut counts, result, period.start)?;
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
        let request = self.sdk.autoscaling().describe_scaling_activities();
        let mut activities =
            request.auto_scaling_group_name(&group.name).into_paginator().items().send();
        let mut changes = Vec::new();
        while let Some(activity) = activities.next().await {
            let activity = activity.map_err(Error::of("autoscaling:DescribeScalingActivities"))?;
            if is_past(&activity, period) {
                break;
            }
            changes.extend(Change::of(&activity, period));
        }
        // An instance on standby, or one that is retained, still runs.
        Ok(lives(group.members.keys(), changes, period))
    }
}

fn minute(start: Timestamp, at: Timestamp) -> Option<usize> {
    usize::try_from(at.duration_since(start).as_mins()).ok()
}

/// A result that failed has no points either, which must not read as no tasks.
fn add_points(
    counts: &mut [Vec<u16>],
    result: &MetricDataResult,
    start: Timestamp,
) -> Result<(), Error> {
    check_result(result)?;
    let index = result.id().and_then(|id| id.strip_prefix('s')?.parse().ok());
    let Some(counts) = index.and_then(|i: usize| counts.get_mut(i)) else { return Ok(()) };
    for (at, tasks) in result.timestamps().iter().zip(result.values()) {
        if let Some(count) = minute(start, timestamp(at)).and_then(|m| counts.get_mut(m)) {
            *count = tasks.ceil() as u16;
        }
    }
    Ok(())
}

/// Whether neither it nor any later in the listing can reach into the period. Unfinished activities
/// come first, then the rest from the last to start, and a hook can hold one for 48 hours.
fn is_past(activity: &Activity, period: &Range<Timestamp>) -> bool {
    let start = activity.start_time().map(timestamp).filter(|_| activity.end_time().is_some());
    start.is_some_and(|start| period.start.duration_since(start) > TerminationHook::LONGEST_WAIT)
}

/// An instance began or ceased to be the group's.
struct Change {
    at: Timestamp,
    id: String,
    joins: bool,
}

impl Change {
    /// `None` if the activity took no effect, as when a termination ends with the instance retained.
    fn of(activity: &Activity, period: &Range<Timestamp>) -> Option<Self> {
        let (what, id) = activity.description()?.split_once(": ")?;
        let joins = match what {
            "Launching a new EC2 instance"
            | "Launching a new EC2 instance from warm pool"
            | "Attaching an existing EC2 instance" => true,
            "Terminating EC2 instance" | "Detaching EC2 instance" => false,
            _ => return None,
        };
        let at = match joins {
            true => timestamp(activity.start_time()?),
            false => activity.end_time().map_or(period.end, timestamp),
        };
        let took_effect =
            !matches!(activity.status_code(), Some(Status::Failed | Status::Cancelled));
        let id = id.split([' ', '.']).next()?.to_owned();
        took_effect.then_some(Self { at, id, joins })
    }
}

/// Works back from today's members. An instance that was detached and attached again has two lives.
fn lives<'a>(
    members: impl Iterator<Item = &'a String>,
    mut changes: Vec<Change>,
    period: &Range<Timestamp>,
) -> Vec<Range<Timestamp>> {
    let mut ends = BTreeMap::from_iter(members.map(|id| (id.clone(), period.end)));
    let mut lives = Vec::new();
    changes.sort_by_key(|change| Reverse(change.at));
    for Change { at, id, joins } in changes {
        if joins {
            lives.extend(ends.remove(&id).map(|end| at..end));
        } else {
            ends.insert(id, at);
        }
    }
    lives.extend(ends.into_values().map(|end| period.start..end));
    let within = |life: Range<Timestamp>| life.start.max(period.start)..life.end.min(period.end);
    lives.into_iter().map(within).filter(|life| !life.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use aws_sdk_cloudwatch::types::StatusCode;

    use super::*;

    const HOUR: i64 = 3600;
    const LAUNCH: &str = "Launching a new EC2 instance: i-1";
    const TERMINATION: &str = "Terminating EC2 instance: i-1";
    const ATTACHMENT: &str = "Attaching an existing EC2 instance: i-1";
    const DETACHMENT: &str = "Detaching EC2 instance: i-1";

    fn hour(hour: i64) -> Timestamp {
        Timestamp::from_second(hour * HOUR).unwrap()
    }

    fn period() -> Range<Timestamp> {
        hour(100)..hour(110)
    }

    fn activity(description: &str, hours: Range<i64>, status: Status) -> Activity {
        let [start, end] = [hours.start, hours.end].map(|it| DateTime::from_secs(it * HOUR));
        let activity = Activity::builder().description(description).status_code(status);
        activity.start_time(start).end_time(end).build()
    }

    fn done(description: &str, hours: Range<i64>) -> Activity {
        activity(description, hours, Status::Successful)
    }

    #[test]
    fn an_instance_ran_while_it_was_in_the_group_and_in_no_warm_pool() {
        let failed = "Terminating EC2 instance: i-1.  Status Reason: Denied";
        for (is_member, activities, expected) in [
            (true, vec![], "100..110"),
            (true, vec![done(LAUNCH, 102..103)], "102..110"),
            (false, vec![done(TERMINATION, 104..105), done(LAUNCH, 102..103)], "102..105"),
            (false, vec![done(TERMINATION, 98..99)], ""),
            (
                true,
                vec![done("Launching a new EC2 instance from warm pool: i-1", 102..103)],
                "102..110",
            ),
            (false, vec![done("Launching a new EC2 instance into warm pool: i-1", 102..103)], ""),
            (false, vec![done("Terminating EC2 instance from warm pool: i-1", 102..103)], ""),
            (true, vec![done("Moving EC2 instance to Standby: i-1", 102..103)], "100..110"),
            (true, vec![activity(failed, 102..103, Status::Failed)], "100..110"),
            (true, vec![activity(TERMINATION, 102..103, Status::Cancelled)], "100..110"),
            (false, vec![done(DETACHMENT, 103..104)], "100..104"),
            (
                true,
                vec![done(ATTACHMENT, 106..107), done(DETACHMENT, 103..104)],
                "106..110 100..104",
            ),
        ] {
            let changes = activities.iter().filter_map(|it| Change::of(it, &period())).collect();
            let members = Vec::from_iter(is_member.then(|| "i-1".to_owned()));
            let in_hours = |life: Range<Timestamp>| {
                format!("{}..{}", life.start.as_second() / HOUR, life.end.as_second() / HOUR)
            };
            let found = lives(members.iter(), changes, &period()).into_iter().map(in_hours);
            assert_eq!(Vec::from_iter(found).join(" "), expected, "{activities:?}");
        }
    }

    #[test]
    fn the_activities_are_read_as_far_back_as_a_drain_can_reach() {
        let ends_the_reading = |hours| is_past(&done(LAUNCH, hours), &period());
        assert_eq!([98..99, 52..53, 51..52].map(ends_the_reading), [false, false, true]);
        let unfinished = Activity::builder().start_time(DateTime::from_secs(0)).build();
        assert!(!is_past(&unfinished, &period()));
    }

    #[test]
    fn a_result_that_failed_is_not_taken_for_no_tasks() {
        for (status, expected) in [
            (StatusCode::Complete, Some([0, 3])),
            (StatusCode::PartialData, Some([0, 3])),
            (StatusCode::Forbidden, None),
            (StatusCode::InternalError, None),
        ] {
            let result = MetricDataResult::builder().id("s0").status_code(status);
            let result = result.timestamps(DateTime::from_secs(60)).values(3.0).build();
            let mut counts = [vec![0; 2]];
            let added = add_points(&mut counts, &result, hour(0));
            assert_eq!(added.ok().map(|()| &counts[0][..]), expected.as_ref().map(|it| &it[..]));
        }
    }
}
