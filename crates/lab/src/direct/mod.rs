//! The functions' calls, answered by the simulated world with no SDK and no wire format.
//!
//! Each method must do what `ballast_aws::Sdk`'s does on the simulator. `tests` holds the two equal.

mod autoscaling;
mod client;
mod convert;
mod ec2;
mod ecs;
#[cfg(test)]
mod tests;

use std::ops::Range;

use ballast_aws::Error;
use ballast_aws::api::{Aws, CloudWatchApi, Datum, DynamoDbApi, IamApi, Item, Page, SqsApi};
use ballast_core::model::Resource;
use ballast_core::settings::ClusterId;
use ballast_sim::{QUEUE_URL, Sim, World, api};
use jiff::Timestamp;
use serde_json::{Map, json};

use client::{Client, Retry};

/// The simulated account, as one process of a function sees it.
pub(crate) struct Direct {
    sim: Sim,
    caller: &'static str,
    cluster: String,
    ecs: Client,
    ec2: Client,
    autoscaling: Client,
    cloudwatch: Client,
    dynamodb: Client,
    iam: Client,
    sqs: Client,
}

impl Direct {
    /// Its calls are recorded under `caller`, and each gets so many `attempts`.
    pub(crate) fn new(sim: &Sim, caller: &'static str, cluster: &ClusterId, attempts: u32) -> Self {
        let client = || Client::new(sim, caller, attempts);
        Self {
            sim: sim.clone(),
            caller,
            cluster: cluster.as_str().to_owned(),
            ecs: client(),
            ec2: Client::new(sim, caller, 1),
            autoscaling: client(),
            cloudwatch: client(),
            dynamodb: client().for_dynamodb(),
            iam: client(),
            sqs: client(),
        }
    }
}

impl Aws for Direct {
    fn now(&self) -> Timestamp {
        self.sim.time()
    }
}

impl DynamoDbApi for Direct {
    async fn get_item(&self, table: &str, id: &str) -> Result<Option<Item>, Error> {
        let get = |world: &mut World| {
            Ok(world.table.get_item(table, id)?.and_then(|item| {
                let body = item["body"]["S"].as_str().unwrap_or_default().to_owned();
                Some(Item { revision: item["revision"]["N"].as_str()?.parse().ok()?, body })
            }))
        };
        self.dynamodb.call("dynamodb:GetItem", get).await
    }

    async fn put_item(
        &self,
        table: &str,
        id: &str,
        item: &Item,
        last_revision: Option<u64>,
    ) -> Result<(), Error> {
        let number = |revision: u64| json!({"N": revision.to_string()});
        let item =
            json!({"id": {"S": id}, "revision": number(item.revision), "body": {"S": item.body}});
        let expression = match last_revision {
            Some(_) => "revision = :revision",
            None => "attribute_not_exists(id)",
        };
        let values = Map::from_iter(last_revision.map(|last| (":revision".into(), number(last))));
        let only_if = api::Condition { expression: expression.into(), names: Map::new(), values };
        let put = |world: &mut World| world.table.put_item(table, &item, &only_if);
        self.dynamodb.call("dynamodb:PutItem", put).await
    }
}

impl CloudWatchApi for Direct {
    async fn put_metric_data(
        &self,
        namespace: &str,
        cluster: &str,
        data: &[Datum<'_>],
    ) -> Result<(), Error> {
        let data = Vec::from_iter(data.iter().map(|datum| {
            let group = datum.group.map(|group| ("AutoScalingGroupName", group));
            api::Datum {
                name: datum.name,
                dimensions: [("ClusterName", cluster)].into_iter().chain(group).collect(),
                unit: "Count",
                value: Some(datum.value as f64),
            }
        }));
        let put = |world: &mut World| world.put_metric_data(namespace, &data);
        self.cloudwatch.call("cloudwatch:PutMetricData", put).await
    }

    async fn get_metric_data(
        &self,
        _: &str,
        period: Range<Timestamp>,
        token: Option<String>,
    ) -> Result<Page<(Resource, Timestamp, f64)>, Error> {
        const ACTION: &str = "cloudwatch:GetMetricData";
        let get = |world: &mut World| {
            let page = world.metric_page(token.as_deref().unwrap_or_default());
            let mut points = Vec::new();
            for (resource, metric) in [
                (Resource::Cpu, api::EcsMetric::CpuUtilization),
                (Resource::Memory, api::EcsMetric::MemoryUtilization),
            ] {
                let seconds = period.start.as_second()..period.end.as_second();
                for (at, percent) in world.metric_points(metric, seconds) {
                    points.push((
                        resource,
                        Timestamp::from_second(at).unwrap_or_default(),
                        percent,
                    ));
                }
            }
            let next = (page.end < points.len()).then(|| page.end.to_string());
            let page = Page::new(points.into_iter().skip(page.start).take(page.len()), next);
            Ok(world.faults.metric_status.map_or(Ok(page), Err))
        };
        let reply = self.cloudwatch.call(ACTION, get).await?;
        reply.map_err(|status| Error::refused(ACTION, status, "a metric could not be read"))
    }
}

impl SqsApi for Direct {
    async fn send_message(
        &self,
        queue_url: &str,
        body: String,
        delay_seconds: u32,
        may_double: bool,
    ) -> Result<(), Error> {
        let retry = if may_double { Retry::AsUsual } else { Retry::NotWithoutAReply };
        let send = |world: &mut World| world.send_message(queue_url, &body, delay_seconds.into());
        self.sqs.call_with(retry, "sqs:SendMessage", send).await.map(drop)
    }

    async fn queue_exists(&self, queue_url: &str) -> Result<bool, Error> {
        // A deleted queue refuses every call.
        match self.sqs.call("sqs:GetQueueAttributes", |_| Ok(queue_url == QUEUE_URL)).await {
            Err(error) if error.is_not_found() => Ok(false),
            exists => exists,
        }
    }
}

impl IamApi for Direct {
    async fn role_is_denied(&self, role: &str, action: &str, _: &str) -> Result<bool, Error> {
        let simulate = |world: &mut World| Ok(world.roles.decide(role, action) != Some(true));
        self.iam.call("iam:SimulatePrincipalPolicy", simulate).await
    }
}
