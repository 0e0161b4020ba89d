//! Calls to CloudWatch.

use aws_sdk_cloudwatch::types::{Dimension, MetricDatum, StandardUnit};

use super::Sdk;
use crate::Error;
use crate::api::{CloudWatchApi, Datum};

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
}
