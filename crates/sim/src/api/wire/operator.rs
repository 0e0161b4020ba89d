//! The calls that only the `ballast` command makes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::iam::role_arn;
use super::{Answer, Request};
use crate::api::{Fault, last_part, queue_arn};
use crate::{CLUSTER, Group, Mapping, QUEUE_URL, STATE_TABLE, World, arn, zone_name};

const MOST_INSTANCE_IDS: usize = 50;
const FUNCTIONS_PER_PAGE: usize = 50;

/// What Lambda's API says is deployed. It doesn't change what [`crate::Lambda`] runs.
#[derive(Debug, Clone, Default)]
pub struct Deployed {
    /// Each function's environment, by its name.
    pub functions: BTreeMap<String, BTreeMap<String, String>>,
    /// The mapping of the function that has `QUEUE_URL`.
    pub mapping: Mapping,
    /// The functions and the table lack the templates' tag.
    pub untagged: bool,
    pub alert: Alert,
}

/// The alarm on the drainer's errors, which stands for all that are meant for a person.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Alert {
    #[default]
    Notifies,
    NoAction,
    Disabled,
    Unconfirmed,
    TopicDeleted,
}

/// The operation and the input of a call to Lambda, whose protocol puts both in the path.
pub(super) fn lambda_call(path: &str) -> (String, Value) {
    let (route, query) = path.split_once('?').unwrap_or((path, ""));
    let query = form_urlencoded::parse(query.as_bytes()).collect();
    let (operation, input) = match route.trim_matches('/').split('/').collect::<Vec<_>>()[..] {
        [_, "functions"] => ("ListFunctions", query),
        [_, "event-source-mappings"] => ("ListEventSourceMappings", query),
        [_, "functions", name, "recursion-config"] => {
            ("GetFunctionRecursionConfig", json!({"FunctionName": name}))
        }
        [_, "functions", name, "configuration"] => {
            ("GetFunctionConfiguration", json!({"FunctionName": name}))
        }
        _ => (route, query),
    };
    (operation.to_owned(), input)
}

pub(super) fn policy_arn(group: &str, name: &str) -> String {
    let policy = format!("autoScalingGroupName/{group}:policyName/{name}");
    arn("autoscaling", format_args!("scalingPolicy:00000000-0000-4000-8000-000000000000:{policy}"))
}

fn configuration((name, variables): (&String, &BTreeMap<String, String>)) -> Value {
    json!({
        "FunctionName": name,
        "FunctionArn": function_arn(name),
        "Role": role_arn(name),
        "Runtime": "provided.al2023",
        "Environment": {"Variables": variables},
    })
}

fn function_arn(name: &str) -> String {
    arn("lambda", format_args!("function:{name}"))
}

fn dead_letter_url() -> String {
    format!("{QUEUE_URL}-dlq")
}

fn no_queue() -> Fault {
    Fault::new("QueueDoesNotExist", "The specified queue does not exist.")
}

impl World {
    pub(super) fn answer_operator(&mut self, request: &Request) -> Result<Answer, Fault> {
        match (request.service, request.operation.as_str()) {
            ("autoscaling", "DescribeAutoScalingInstances") => self.describe_members(request),
            ("autoscaling", "CreateOrUpdateTags") => self.change_tags(request, true),
            ("autoscaling", "DeleteTags") => self.change_tags(request, false),
            ("autoscaling", "PutScalingPolicy") => self.change_policy(request, true),
            ("autoscaling", "DeletePolicy") => self.change_policy(request, false),
            ("iam", "SimulatePrincipalPolicy") => self.roles.simulate(request),
            ("lambda", "GetFunctionConfiguration") => {
                let function = self.deployed.functions.get_key_value(request.text("FunctionName"));
                let missing = Fault::new("ResourceNotFoundException", "Function not found.");
                function.map(configuration).ok_or(Fault { status: 404, ..missing })
            }
            ("tag", "GetResources") => Ok(self.tagged(request)),
            ("sns", "GetTopicAttributes") => self.topic_attributes(),
            ("cloudwatch", "DescribeAlarms") => Ok(self.describe_alarms(request)),
            ("cloudwatch", "GetMetricData") => self.get_metric_data(request),
            ("sqs", "GetQueueAttributes") => self.queue_attributes(request),
            ("sqs", "GetQueueUrl") => [QUEUE_URL.to_owned(), dead_letter_url()]
                .into_iter()
                .find(|url| last_part(url) == request.text("QueueName"))
                .map(|url| json!({"QueueUrl": url}))
                .ok_or_else(no_queue),
            ("lambda", "ListFunctions") => Ok(self.list_functions(request)),
            ("lambda", "ListEventSourceMappings") => Ok(self.list_mappings(request)),
            ("lambda", "GetFunctionRecursionConfig") => {
                let allows = self.is_consumer(request) && !self.deployed.mapping.loop_detection;
                Ok(json!({"RecursiveLoop": if allows { "Allow" } else { "Terminate" }}))
            }
            _ => self.answer_runbook(request),
        }
    }

    fn describe_members(&self, request: &Request) -> Result<Answer, Fault> {
        let ids = request.members("InstanceIds");
        if !(1..=MOST_INSTANCE_IDS).contains(&ids.len()) {
            return Err(Fault::validation("The simulator takes 1 to 50 instance ids."));
        }
        let members = ids.into_iter().filter_map(|id| {
            let index = self.find(id)?;
            let instance = &self.instances[index];
            Some(json!({
                "InstanceId": instance.id,
                "AutoScalingGroupName": self.group_of(index)?.name,
                "AvailabilityZone": zone_name(instance.machine.zone),
                "LifecycleState": instance.state.name(),
            }))
        });
        Ok(json!({"AutoScalingInstances": members.collect::<Value>()}))
    }

    fn change_tags(&mut self, request: &Request, put: bool) -> Result<Answer, Fault> {
        let field = |nth: usize, name| request.text(&format!("Tags.member.{nth}.{name}"));
        for nth in (1..).take_while(|&nth| !field(nth, "Key").is_empty()) {
            let group = self.group_index(field(nth, "ResourceId"));
            let group = group.filter(|_| field(nth, "ResourceType") == "auto-scaling-group");
            let group = group.ok_or_else(|| Fault::validation("The group does not exist."))?;
            let (tags, key) = (&mut self.groups[group].tags, field(nth, "Key"));
            match put {
                true => tags.insert(key.to_owned(), field(nth, "Value").to_owned()),
                false => tags.remove(key),
            };
        }
        Ok(json!({}))
    }

    fn change_policy(&mut self, request: &Request, put: bool) -> Result<Answer, Fault> {
        let group = self.group_index(request.text("AutoScalingGroupName"));
        let group = group.ok_or_else(|| Fault::validation("The group does not exist."))?;
        let (policies, name) =
            (&mut self.groups[group].disabled_policies, request.text("PolicyName"));
        if put && request.text("Enabled") == "false" {
            policies.insert(name.to_owned());
        } else if put || !policies.remove(name) {
            return Err(Fault::validation(
                "The simulator puts and deletes only disabled policies.",
            ));
        }
        Ok(json!({}))
    }

    fn describe_alarms(&self, request: &Request) -> Answer {
        let mut alarms = Vec::from_iter(self.groups.iter().flat_map(|group| self.alarms_of(group)));
        alarms.extend(self.alerts());
        alarms.retain(|alarm| {
            let action = alarm["AlarmActions"][0].as_str().unwrap_or_default();
            action.starts_with(request.text("ActionPrefix"))
        });
        json!({"MetricAlarms": alarms})
    }

    fn alarms_of(&self, group: &Group) -> Vec<Value> {
        let of_group = self.watched_group(group).map(|name| ("AutoScalingGroupName", name));
        let dimensions = [("ClusterName", CLUSTER)].into_iter().chain(of_group);
        let dimensions = Value::from_iter(dimensions.map(|(n, v)| json!({"Name": n, "Value": v})));
        let on_slots = group.policies.iter().map(|step| {
            let (policy, comparison) = match step.scales_out() {
                true => ("scale-out", "LessThanOrEqualToThreshold"),
                false => ("scale-in", "GreaterThanOrEqualToThreshold"),
            };
            json!({
                "AlarmActions": [policy_arn(&group.name, policy)],
                "MetricName": "SchedulableContainers",
                "Dimensions": dimensions,
                "ComparisonOperator": comparison,
                "Threshold": step.threshold,
            })
        });
        let input = |&(id, name): &(&str, &str)| {
            let metric = json!({"MetricName": name, "Dimensions": dimensions});
            let stat = json!({"Metric": metric, "Period": 60, "Stat": "Minimum"});
            json!({"Id": id, "MetricStat": stat, "ReturnData": false})
        };
        let on_hosts = group.host_policies.iter().map(|policy| {
            let expression = policy.watches.expression();
            let result = json!({"Id": "hosts", "Expression": expression, "ReturnData": true});
            let inputs = policy.watches.inputs().iter().map(input);
            json!({
                "AlarmActions": [policy_arn(&group.name, policy.name)],
                "Metrics": Value::from_iter([result].into_iter().chain(inputs)),
                "ComparisonOperator": "GreaterThanOrEqualToThreshold",
                "Threshold": policy.steps.first().map(|&(from, _)| f64::from(from)),
            })
        });
        on_slots.chain(on_hosts).collect()
    }

    fn alerts(&self) -> impl Iterator<Item = Value> {
        let Deployed { functions, alert, .. } = &self.deployed;
        let drainers =
            functions.iter().filter(|(_, variables)| variables.contains_key("QUEUE_URL"));
        drainers.map(move |(name, _)| {
            json!({
                "AlarmName": format!("{name}-errors"),
                "Namespace": "AWS/Lambda",
                "Dimensions": [{"Name": "FunctionName", "Value": name}],
                "ActionsEnabled": *alert != Alert::Disabled,
                "AlarmActions": Value::from_iter((*alert != Alert::NoAction).then(|| arn("sns", "alerts"))),
            })
        })
    }

    fn topic_attributes(&self) -> Result<Answer, Fault> {
        let confirmed = match self.deployed.alert {
            Alert::TopicDeleted => {
                return Err(Fault {
                    status: 404,
                    ..Fault::new("NotFound", "Topic does not exist")
                });
            }
            Alert::Unconfirmed => 0,
            _ => 1,
        };
        Ok(json!({"Attributes": {"entry": {"key": "SubscriptionsConfirmed", "value": confirmed}}}))
    }

    /// The templates tag each function, and the table, with the function's `CLUSTER`.
    fn tagged(&self, request: &Request) -> Answer {
        let (filter, types) =
            (&request.input["TagFilters"][0], request.texts("ResourceTypeFilters"));
        let has_tags = !self.deployed.untagged && filter["Key"] == "ballast.cluster";
        let functions = self.deployed.functions.iter().filter(|(_, variables)| {
            has_tags
                && variables.get("CLUSTER").is_some_and(|it| filter["Values"][0] == last_part(it))
        });
        let mut arns = Vec::from_iter(functions.map(|(name, _)| function_arn(name)));
        if types == ["dynamodb:table"] {
            arns = Vec::from_iter(
                arns.first().map(|_| arn("dynamodb", format_args!("table/{STATE_TABLE}"))),
            );
        }
        let resources = Value::from_iter(arns.into_iter().map(|arn| json!({"ResourceARN": arn})));
        json!({"ResourceTagMappingList": resources, "PaginationToken": ""})
    }

    fn queue_attributes(&self, request: &Request) -> Result<Answer, Fault> {
        let (name, dead) = (last_part(request.text("QueueUrl")), dead_letter_url());
        let (messages, redrive) = if name == last_part(QUEUE_URL) {
            let target = arn("sqs", last_part(&dead));
            let policy =
                json!({"deadLetterTargetArn": target, "maxReceiveCount": self.queue.max_receives});
            (self.queue.bodies().len(), Some(("RedrivePolicy", policy.to_string())))
        } else if name == last_part(&dead) {
            (self.queue.dead_letters.len(), None)
        } else {
            return Err(no_queue());
        };
        let count = ("ApproximateNumberOfMessages", messages.to_string());
        Ok(json!({"Attributes": Value::from_iter(redrive.into_iter().chain([count]))}))
    }

    fn list_functions(&self, request: &Request) -> Answer {
        let from = request.text("Marker");
        let mut rest = self.deployed.functions.iter().filter(|(name, _)| name.as_str() >= from);
        let page: Value = rest.by_ref().take(FUNCTIONS_PER_PAGE).map(configuration).collect();
        json!({"Functions": page, "NextMarker": rest.next().map(|(name, _)| name)})
    }

    fn is_consumer(&self, request: &Request) -> bool {
        let function = self.deployed.functions.get(request.text("FunctionName"));
        function.is_some_and(|variables| variables.contains_key("QUEUE_URL"))
    }

    fn list_mappings(&self, request: &Request) -> Answer {
        let partial = self.deployed.mapping.partial_failures.then_some("ReportBatchItemFailures");
        let mapping = json!({
            "EventSourceArn": queue_arn(),
            "State": "Enabled",
            "FunctionResponseTypes": Value::from_iter(partial),
        });
        json!({"EventSourceMappings": Value::from_iter(self.is_consumer(request).then_some(mapping))})
    }
}
