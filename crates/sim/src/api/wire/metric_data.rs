//! CloudWatch's GetMetricData, for ECS's metrics and Lambda's.

use std::ops::Range;

use serde_json::{Value, json};

use super::protocol::cbor_time;
use super::{Answer, Request};
use crate::api::{EcsMetric, Fault, check_length};
use crate::{CLUSTER, World};

const MOST_QUERIES: usize = 500;

impl World {
    /// The newest point comes first. A page may end in the middle of a query's points.
    pub(super) fn get_metric_data(&mut self, request: &Request) -> Result<Answer, Fault> {
        let time = |name: &str| request.input[name].as_f64().map(|seconds| seconds as i64);
        let Some((start, end)) = time("StartTime").zip(time("EndTime")).filter(|(a, b)| a < b)
        else {
            return Err(Fault::validation("StartTime must be less than EndTime."));
        };
        let Range { start: from, end: to } = self.metric_page(request.text("NextToken"));

        let (mut results, mut points_before) = (Vec::new(), 0);
        let queries = request.list("MetricDataQueries");
        check_length("MetricDataQueries", queries.len(), MOST_QUERIES)?;
        for query in queries {
            if let Some(status) = self.faults.metric_status {
                results.push(json!({"Id": query["Id"], "StatusCode": status}));
                continue;
            }
            if let Some(sum) = self.lambda_metric(&query["MetricStat"]["Metric"]) {
                results.push(
                    json!({"Id": query["Id"], "Timestamps": [cbor_time(start)], "Values": [sum]}),
                );
                continue;
            }
            let metric = ecs_metric(&query["MetricStat"])?;
            let points = metric.map(|m| self.metric_points(m, start..end)).unwrap_or_default();
            let within = |place: usize| place.saturating_sub(points_before).min(points.len());
            let (first, last) = (within(from), within(to));
            let page = points[first..last].iter();
            results.push(json!({
                "Id": query["Id"],
                "StatusCode": if last < points.len() { "PartialData" } else { "Complete" },
                "Timestamps": page.clone().map(|&(at, _)| cbor_time(at)).collect::<Value>(),
                "Values": page.map(|&(_, value)| value).collect::<Value>(),
            }));
            points_before += points.len();
        }
        let token = (to < points_before).then(|| to.to_string());
        Ok(Value::from_iter([("MetricDataResults", results.into()), ("NextToken", json!(token))]))
    }

    /// The sum of a function's `Invocations`, `Errors` or `Throttles`, whatever the period.
    fn lambda_metric(&self, metric: &Value) -> Option<f64> {
        let function = metric["Dimensions"][0]["Value"].as_str();
        let function = function.filter(|_| metric["Namespace"] == "AWS/Lambda")?;
        let sums = self.invocations.get(function).copied().unwrap_or([60, 0, 0]);
        let names = ["Invocations", "Errors", "Throttles"];
        names.iter().position(|name| metric["MetricName"] == *name).map(|nth| sums[nth].into())
    }
}

/// The metric that a query asks for, if it is one that has points.
fn ecs_metric(stat: &Value) -> Result<Option<EcsMetric<'_>>, Fault> {
    if stat["Period"] != 60 {
        return Err(Fault::validation("The simulator has only a period of 60 s."));
    }
    let metric = &stat["Metric"];
    let dimensions = metric["Dimensions"].as_array().map_or(&[][..], Vec::as_slice);
    let dimension = |name: &str| dimensions.iter().find(|d| d["Name"] == name)?["Value"].as_str();
    if metric["Namespace"] != "AWS/ECS" || dimension("ClusterName") != Some(CLUSTER) {
        return Ok(None);
    }
    Ok(match (metric["MetricName"].as_str(), dimensions.len()) {
        (Some("LiveTaskCount"), 2) => dimension("ServiceName").map(EcsMetric::LiveTaskCount),
        (Some("CPUUtilization"), 1) => Some(EcsMetric::CpuUtilization),
        (Some("MemoryUtilization"), 1) => Some(EcsMetric::MemoryUtilization),
        _ => None,
    })
}
