//! CloudWatch's GetMetricData, for ECS's count of tasks and Lambda's of invocations.

use serde_json::{Value, json};

use super::protocol::cbor_time;
use super::{Answer, Request};
use crate::api::{Fault, check_length};
use crate::ecs::Service;
use crate::{CLUSTER, World};

const MOST_QUERIES: usize = 500;
const MOST_POINTS: usize = 100_800;
/// Older minutes are kept only as longer periods.
const KEPT_SECONDS: i64 = 15 * 86_400;

impl World {
    pub(crate) fn task_counts_due(&self) -> Option<u64> {
        Some(self.next_in_period(60, 1))
    }

    /// ECS publishes each service's count once a minute.
    pub(crate) fn publish_task_counts(&mut self) {
        let now = self.now();
        for service in self.cluster.services.iter_mut().filter(|_| now % 60 == 1) {
            if service.published.last().is_none_or(|&(_, tasks)| tasks != service.tasks.running) {
                service.published.push((now, service.tasks.running));
            }
        }
    }

    /// The newest point comes first. A page may end in the middle of a query's points.
    pub(super) fn get_metric_data(&mut self, request: &Request) -> Result<Answer, Fault> {
        let time = |name: &str| request.input[name].as_f64().map(|seconds| seconds as i64);
        let Some((start, end)) = time("StartTime").zip(time("EndTime")).filter(|(a, b)| a < b)
        else {
            return Err(Fault::validation("StartTime must be less than EndTime."));
        };
        let now = self.time_at(self.now()).as_second();
        let minutes = start.max(now - KEPT_SECONDS) / 60..end.min(now) / 60;
        let is_short = self.chance(self.faults.short_page);
        let size = if is_short { self.rng.usize(1..=20) } else { MOST_POINTS };
        let from: usize = request.text("NextToken").parse().unwrap_or(0);

        let (mut results, mut points_before) = (Vec::new(), 0);
        let queries = request.list("MetricDataQueries");
        check_length("MetricDataQueries", queries.len(), MOST_QUERIES)?;
        for query in queries {
            if let Some(sum) = self.lambda_metric(&query["MetricStat"]["Metric"]) {
                results.push(
                    json!({"Id": query["Id"], "Timestamps": [cbor_time(start)], "Values": [sum]}),
                );
                continue;
            }
            let service = self.measured_service(&query["MetricStat"])?;
            let point =
                |minute: i64| Some((minute * 60, self.live_tasks(service?, minute * 60 + 59)?));
            let points = Vec::from_iter(minutes.clone().rev().filter_map(point));
            let within = |place: usize| place.saturating_sub(points_before).min(points.len());
            let (first, last) = (within(from), within(from + size));
            let page = points[first..last].iter();
            results.push(json!({
                "Id": query["Id"],
                "StatusCode": if last < points.len() { "PartialData" } else { "Complete" },
                "Timestamps": page.clone().map(|&(at, _)| cbor_time(at)).collect::<Value>(),
                "Values": page.map(|&(_, tasks)| f64::from(tasks)).collect::<Value>(),
            }));
            points_before += points.len();
        }
        let token = (from + size < points_before).then(|| (from + size).to_string());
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

    /// The service whose `LiveTaskCount` a query asks for. Any other metric has no points.
    fn measured_service(&self, stat: &Value) -> Result<Option<&Service>, Fault> {
        if stat["Period"] != 60 {
            return Err(Fault::validation("The simulator has only a period of 60 s."));
        }
        let metric = &stat["Metric"];
        let dimensions = metric["Dimensions"].as_array().map_or(&[][..], Vec::as_slice);
        let dimension =
            |name: &str| dimensions.iter().find(|d| d["Name"] == name)?["Value"].as_str();
        let is_ours = metric["Namespace"] == "AWS/ECS"
            && metric["MetricName"] == "LiveTaskCount"
            && (dimensions.len(), dimension("ClusterName")) == (2, Some(CLUSTER));
        let index = dimension("ServiceName").and_then(|name| self.cluster.service_names.get(name));
        Ok(index.filter(|_| is_ours).map(|&index| &self.cluster.services[index]))
    }

    /// What was last published by this second since 1970. A service with no task has no point.
    fn live_tasks(&self, service: &Service, time: i64) -> Option<u32> {
        let second = u64::try_from(time - self.epoch.as_second()).ok()?;
        let later = service.published.partition_point(|&(at, _)| at <= second);
        Some(service.published[later.checked_sub(1)?].1).filter(|&tasks| tasks > 0)
    }
}
