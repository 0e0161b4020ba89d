//! What IAM checks a call against, for the test of the shipped policies.

use serde_json::Value;

use super::Request;
use crate::api::{cluster_arn, last_part};
use crate::{CLUSTER, GROUP, Group, World, arn};

impl World {
    /// The group that a call names, or that has the instance that it names.
    pub(super) fn addressed_group<'a>(&'a self, request: &'a Request) -> &'a str {
        request.optional("AutoScalingGroupName").unwrap_or_else(|| {
            let group = self.find(request.text("InstanceId")).and_then(|i| self.group_of(i));
            group.map_or(GROUP, Group::name)
        })
    }

    /// The resource and the condition key that IAM checks a call against.
    pub(super) fn resource(&self, request: &Request) -> (String, Option<(&'static str, String)>) {
        let in_cluster = |kind: &str, id: &Value| {
            let id = id.as_str().map(last_part);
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
            ("ecs", "DescribeTasks" | "GetTaskProtection") => {
                in_cluster("task", &input["tasks"][0])
            }
            ("ecs", "StopTask") => in_cluster("task", &input["task"]),
            ("ecs", "DescribeServices" | "ListServices") => {
                in_cluster("service", &input["services"][0])
            }
            ("autoscaling", operation) if !operation.starts_with("Describe") => {
                (Group::arn(self.addressed_group(request)), None)
            }
            ("dynamodb", _) => (
                arn("dynamodb", format_args!("table/{}", last_part(request.text("TableName")))),
                None,
            ),
            ("iam", _) => (request.text("PolicySourceArn").to_owned(), None),
            ("sqs", _) => (arn("sqs", last_part(request.text("QueueUrl"))), None),
            ("cloudwatch", "PutMetricData") => {
                ("*".into(), Some(("cloudwatch:namespace", request.text("Namespace").to_owned())))
            }
            _ => ("*".into(), None),
        }
    }
}
