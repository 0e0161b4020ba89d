//! Calls to CloudWatch.

use std::ops::Range;

use aws_sdk_cloudwatch::types::{
    Dimension, Metric, MetricDataQuery, MetricDataResult, MetricDatum, MetricStat, StandardUnit,
    StatusCode,
};
use aws_smithy_types::DateTime;
use ballast_core::model::Resource;
use jiff::Timestamp;

use super::{Sdk, timestamp};
use crate::Error;
use crate::api::{CloudWatchApi, Datum, Page};

const GET: &str = "cloudwatch:GetMetricData";
/// Each with the id of its query.
const UTILIZATION: [(&str, &str, Resource); 2] =
    [("cpu", "CPUUtilization", Resource::Cpu), ("memory", "MemoryUtilization", Resource::Memory)];

impl CloudWatchApi for Sdk {
    async fn put_metric_data(
        &self,
        namespace: &str,
        cluster: &str,
        data: &[Datum<'_>],
    ) -> Result<(), Error> {
        let dimension = |name, value| Dimension::builder().name(name).value(value).build();
        let data = data.iter().map(|datum| {
            let group = datum.group.map(|group| dimension("AutoScalingGroupName", group));
            let dimensions = [dimension("ClusterName", cluster)].into_iter().chain(group);
            let metric = MetricDatum::builder().metric_name(datum.name).unit(StandardUnit::Count);
            metric.set_dimensions(Some(dimensions.collect())).value(datum.value as f64).build()
        });
        let request = self.cloudwatch().put_metric_data().namespace(namespace);
        let reply = request.set_metric_data(Some(data.collect())).send().await;
        reply.map(drop).map_err(Error::of("cloudwatch:PutMetricData"))
    }

    async fn get_metric_data(
        &self,
        cluster: &str,
        period: Range<Timestamp>,
        token: Option<String>,
    ) -> Result<Page<(Resource, Timestamp, f64)>, Error> {
        let queries = UTILIZATION.map(|(id, name, _)| {
            let cluster = Dimension::builder().name("ClusterName").value(cluster).build();
            let metric =
                Metric::builder().namespace("AWS/ECS").metric_name(name).dimensions(cluster);
            let stat = MetricStat::builder().metric(metric.build()).period(60).stat("Average");
            MetricDataQuery::builder().id(id).metric_stat(stat.build()).build()
        });
        let request = (self.cloudwatch().get_metric_data())
            .set_metric_data_queries(Some(queries.into()))
            .start_time(DateTime::from_secs(period.start.as_second()))
            .end_time(DateTime::from_secs(period.end.as_second()));
        let reply = request.set_next_token(token).send().await.map_err(Error::of(GET))?;
        let mut points = Vec::new();
        for result in reply.metric_data_results() {
            check_result(result)?;
            for (_, _, resource) in UTILIZATION.iter().filter(|(id, ..)| result.id() == Some(id)) {
                let values = result.timestamps().iter().zip(result.values());
                points.extend(values.map(|(at, &percent)| (*resource, timestamp(at), percent)));
            }
        }
        Ok(Page::new(points, reply.next_token))
    }
}

/// One query can fail in a call that succeeds.
pub(crate) fn check_result(result: &MetricDataResult) -> Result<(), Error> {
    match result.status_code() {
        None | Some(StatusCode::Complete | StatusCode::PartialData) => Ok(()),
        Some(status) => Err(Error::refused(GET, status.as_str(), "a metric could not be read")),
    }
}
