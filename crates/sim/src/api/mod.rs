//! Answers a call: records it, applies permissions, rate limits and faults, and hands it to its service.

mod autoscaling;
mod dynamodb;
mod ecs_definitions;
mod ecs_hosts;
mod ecs_providers;
mod ecs_services;
mod ecs_tasks;
mod groups;
mod iam;
mod metric_data;
mod operator;
mod telemetry;
mod wire;

use serde_json::Value;

use crate::faults::MOST_STALE_MS;
use crate::{Act, CLUSTER, GROUP, Group, Removal, World, arn};
pub use dynamodb::Table;
pub use iam::Roles;
pub use operator::Deployed;
pub(crate) use operator::queue_arn;
use wire::{Answer, Fault, Protocol};
pub(crate) use wire::{Reply, Request};

/// ECS's token buckets: the actions that share one, its burst, and its refill each second.
const LIMITS: [(&[&str], f64, f64); 7] = [
    (
        &["ListContainerInstances", "DescribeContainerInstances", "ListTasks", "DescribeTasks"],
        100.0,
        20.0,
    ),
    (
        &["UpdateContainerInstancesState", "StopTask", "PutAttributes", "DeleteAttributes"],
        100.0,
        40.0,
    ),
    (&["ListServices", "DescribeServices"], 100.0, 20.0),
    (&["ListClusters", "DescribeClusters"], 50.0, 20.0),
    (&["DescribeTaskDefinition"], 50.0, 20.0),
    (&["DescribeCapacityProviders"], 50.0, 20.0),
    (&["GetTaskProtection"], 200.0, 80.0),
];

/// For each bucket, the tokens spent and not yet refilled, and when that was.
#[derive(Debug, Default)]
pub(crate) struct Buckets([(f64, u64); LIMITS.len()]);

impl World {
    pub(crate) fn answer(&mut self, request: &Request) -> Reply {
        let action = request.action();
        let checked = resource(request, self.addressed_group(request));
        let call = self.record.calls.entry((request.caller.clone(), action.clone())).or_default();
        call.count += 1;
        (call.resource, call.context) = checked;
        let answer = self.admit(request, &action).and_then(|()| self.dispatch(request));
        request.reply(answer)
    }

    fn admit(&mut self, request: &Request, action: &str) -> Result<(), Fault> {
        let json = request.protocol == Protocol::Json;
        if self.faults.denied.contains(action) {
            let code = if json { "AccessDeniedException" } else { "AccessDenied" };
            let message =
                format!("User: {} is not authorized to perform: {action}", request.caller);
            return Err(Fault { status: if json { 400 } else { 403 }, code, message });
        }
        let broken = self.faults.failing.get_mut(action).is_some_and(|left| {
            let broken = *left == 0;
            *left = left.saturating_sub(1);
            broken
        });
        let down = self.faults.ecs_down && request.service == "ecs";
        if broken || down || self.chance(self.faults.server_error) {
            let code = if request.service == "ecs" { "ServerException" } else { "InternalFailure" };
            return Err(Fault { status: 500, code, message: "A simulated fault.".into() });
        }
        let throttled = self.faults.throttled.contains(action);
        if throttled || self.chance(self.faults.throttle) || !self.take_token(request) {
            let code = match request.service {
                "autoscaling" if self.unknowns.rate_exceeded => "RateExceeded",
                _ if json => "ThrottlingException",
                _ => "Throttling",
            };
            return Err(Fault::new(code, "Rate exceeded"));
        }
        Ok(())
    }

    fn take_token(&mut self, request: &Request) -> bool {
        let bucket = LIMITS.iter().position(|limit| limit.0.contains(&request.operation.as_str()));
        let Some(bucket) = bucket.filter(|_| self.rate_limits) else { return true };
        let ((_, burst, refill), (spent, at_ms)) = (LIMITS[bucket], &mut self.buckets.0[bucket]);
        *spent = (*spent - refill * (self.now_ms - *at_ms) as f64 / 1000.0).max(0.0);
        *at_ms = self.now_ms;
        let available = *spent + 1.0 <= burst;
        *spent += f64::from(u8::from(available));
        self.record.deepest_burst = self.record.deepest_burst.max(*spent / burst);
        available
    }

    fn dispatch(&mut self, request: &Request) -> Result<Answer, Fault> {
        let cluster = request.text("cluster");
        let ours = cluster == CLUSTER || cluster == cluster_arn();
        if request.service == "ecs" && !cluster.is_empty() && !ours {
            return Err(Fault::new("ClusterNotFoundException", "Cluster not found."));
        }
        match (request.service, request.operation.as_str()) {
            ("ecs", "ListContainerInstances") => self.list_container_instances(request),
            ("ecs", "DescribeContainerInstances") => self.describe_container_instances(request),
            ("ecs", "UpdateContainerInstancesState") => self.update_state(request),
            ("ecs", "PutAttributes") => self.change_attributes(request, true),
            ("ecs", "DeleteAttributes") => self.change_attributes(request, false),
            ("ecs", "ListTasks") => self.list_tasks(request),
            ("ecs", "DescribeTasks") => self.describe_tasks(request),
            ("ecs", "GetTaskProtection") => self.get_task_protection(request),
            ("ecs", "StopTask") => self.stop_task_call(request),
            ("ecs", "ListServices") => self.list_services(request),
            ("ecs", "DescribeServices") => self.describe_services(request),
            ("ecs", "DescribeTaskDefinition") => self.describe_task_definition(request),
            ("ecs", "DescribeCapacityProviders") => self.describe_providers(request),
            ("autoscaling", "RecordLifecycleActionHeartbeat") => self.heartbeat(request),
            ("autoscaling", "CompleteLifecycleAction") => self.complete(request),
            ("autoscaling", "SetDesiredCapacity") => self.set_desired_capacity(request),
            ("autoscaling", "TerminateInstanceInAutoScalingGroup") => self.terminate_call(request),
            ("autoscaling", "DescribeAutoScalingGroups") => Ok(self.describe_groups(request)),
            ("autoscaling", "DescribePolicies") => self.describe_policies(request),
            ("autoscaling", "DescribeInstanceRefreshes") => self.describe_refreshes(request),
            ("autoscaling", "DescribeScalingActivities") => self.describe_activities(request),
            ("dynamodb", "GetItem") => self.table.get_item(request),
            ("dynamodb", "PutItem") => self.table.put_item(request),
            ("sqs", "SendMessage") => self.send_message(request),
            ("cloudwatch", "PutMetricData") => self.put_metric_data(request),
            _ => self.answer_operator(request),
        }
    }

    /// The group that a call names, or that has the instance that it names.
    fn addressed_group<'a>(&'a self, request: &'a Request) -> &'a str {
        match request.text("AutoScalingGroupName") {
            "" => {
                let group = self.find(request.text("InstanceId")).and_then(|i| self.group_of(i));
                group.map_or(GROUP, Group::name)
            }
            name => name,
        }
    }

    fn record_removal(&mut self, request: &Request, act: Act) {
        self.record.removals.push(Removal { at: self.now(), caller: request.caller.clone(), act });
    }

    /// The instant that an ECS read shows.
    fn read_ms(&mut self) -> u64 {
        let lag =
            if self.chance(self.faults.stale_read) { self.rng.u64(..=MOST_STALE_MS) } else { 0 };
        self.now_ms.saturating_sub(lag)
    }

    /// One page of ascending indices, and the next page's token.
    fn page(
        &mut self,
        request: &Request,
        default_size: u64,
        mut items: Vec<usize>,
    ) -> Result<(Vec<usize>, Value), Fault> {
        let mut size = request.input["maxResults"].as_u64().unwrap_or(default_size) as usize;
        if !(1..=100).contains(&size) {
            return Err(Fault::invalid("maxResults must be between 1 and 100."));
        }
        let from = request.text("nextToken").parse().unwrap_or(0);
        items.retain(|&item| item >= from);
        if self.chance(self.faults.short_page) {
            size = self.rng.usize(..=size.min(items.len()));
        }
        let token = items.get(size).map_or(Value::Null, |next| next.to_string().into());
        items.truncate(size);
        Ok((items, token))
    }
}

fn cluster_arn() -> String {
    arn("ecs", format_args!("cluster/{CLUSTER}"))
}

/// The index that an ARN or an id stands for, if it is below `count`.
fn index_of(id: &str, count: usize) -> Option<usize> {
    usize::from_str_radix(id.rsplit('/').next()?, 16).ok().filter(|&index| index < count)
}

/// The resource and the condition key that IAM checks a call against.
fn resource(request: &Request, group: &str) -> (String, Option<(&'static str, String)>) {
    let in_cluster = |kind: &str, id: &Value| {
        let id = id.as_str().and_then(|id| id.rsplit('/').next());
        let resource =
            id.map_or("*".into(), |id| arn("ecs", format_args!("{kind}/{CLUSTER}/{id}")));
        (resource, Some(("ecs:cluster", cluster_arn())))
    };
    let input = &request.input;
    match (request.service, request.operation.as_str()) {
        ("ecs", "ListContainerInstances" | "DescribeClusters") => (cluster_arn(), None),
        ("ecs", "DescribeContainerInstances" | "UpdateContainerInstancesState") => {
            in_cluster("container-instance", &input["containerInstances"][0])
        }
        ("ecs", "PutAttributes" | "DeleteAttributes") => {
            in_cluster("container-instance", &input["attributes"][0]["targetId"])
        }
        ("ecs", "ListTasks") => in_cluster("container-instance", &input["containerInstance"]),
        ("ecs", "DescribeTasks" | "GetTaskProtection") => in_cluster("task", &input["tasks"][0]),
        ("ecs", "StopTask") => in_cluster("task", &input["task"]),
        ("ecs", "DescribeServices" | "ListServices") => {
            in_cluster("service", &input["services"][0])
        }
        ("autoscaling", operation) if !operation.starts_with("Describe") => {
            (Group::arn(group), None)
        }
        ("dynamodb", _) => {
            (arn("dynamodb", format_args!("table/{}", dynamodb::table_name(request))), None)
        }
        ("sqs", _) => (arn("sqs", request.text("QueueUrl").rsplit('/').next().unwrap_or("")), None),
        ("cloudwatch", "PutMetricData") => {
            ("*".into(), Some(("cloudwatch:namespace", request.text("Namespace").to_owned())))
        }
        _ => ("*".into(), None),
    }
}
