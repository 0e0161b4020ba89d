//! How the deployed functions fare: their recent runs, and the scaler's table.

use aws_sdk_cloudwatch::types::{Dimension, Metric, MetricDataQuery, MetricStat};
use aws_smithy_types::DateTime;
use ballast_core::model::short_id;
use ballast_core::settings::CapacitySettings;

use super::Operator;
use crate::Error;
use crate::error::Kind;
use crate::scaler::read_item;

const HOUR_SECONDS: i32 = 3600;

/// A function's last hour.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Invocations {
    pub all: u64,
    pub failed: u64,
    /// These did not run, and are not among `all`.
    pub throttled: u64,
}

impl Operator {
    /// How often the function ran in the last hour, by Lambda's metrics.
    pub async fn invocations(&self, function: &str) -> Result<Invocations, Error> {
        let query = |id: &str, name: &str| {
            let dimension = Dimension::builder().name("FunctionName").value(function).build();
            let metric = Metric::builder().namespace("AWS/Lambda").metric_name(name);
            let stat = MetricStat::builder().metric(metric.dimensions(dimension).build());
            let stat = stat.period(HOUR_SECONDS).stat("Sum").build();
            MetricDataQuery::builder().id(id).metric_stat(stat).build()
        };
        let now = self.now().as_second();
        let request = self
            .sdk
            .cloudwatch()
            .get_metric_data()
            .start_time(DateTime::from_secs(now - i64::from(HOUR_SECONDS)))
            .end_time(DateTime::from_secs(now))
            .metric_data_queries(query("all", "Invocations"))
            .metric_data_queries(query("failed", "Errors"))
            .metric_data_queries(query("throttled", "Throttles"));
        let reply = request.send().await.map_err(Error::of("cloudwatch:GetMetricData"))?;
        let sum = |id| {
            let results = reply.metric_data_results().iter().filter(|r| r.id() == Some(id));
            results.flat_map(|result| result.values()).sum::<f64>() as u64
        };
        Ok(Invocations { all: sum("all"), failed: sum("failed"), throttled: sum("throttled") })
    }

    /// Whether `STATE_TABLE` names a table that does not exist, or that is out of reach for want of
    /// its tag. It reads the record as a run does.
    pub async fn lacks_table(&self, settings: &CapacitySettings) -> Result<bool, Error> {
        let Some(table) = &settings.state_table else { return Ok(false) };
        match read_item(&*self.sdk, table, settings.cluster.name()).await {
            Err(error) if error.kind == Kind::NotFound => Ok(true),
            // A policy that asks for the tag denies a table that is gone.
            Err(error) if error.kind == Kind::Denied => match self.tagged("dynamodb:table").await {
                Ok(tagged) if tagged.iter().all(|name| name != short_id(table)) => Ok(true),
                _ => Err(error),
            },
            read => read.map(|_| false),
        }
    }
}
