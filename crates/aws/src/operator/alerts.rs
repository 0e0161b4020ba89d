//! Reads the alarms on Ballast, and whom each would tell.

use std::collections::BTreeMap;

use aws_sdk_cloudwatch::types::{AlarmType, CompositeAlarm, MetricAlarm};

use super::Operator;
use crate::Error;
use crate::error::Kind;

/// What an alarm must watch to count as Ballast's.
#[derive(Debug, Default)]
pub struct Watched<'a> {
    /// The namespaces of Ballast's own metrics.
    pub namespaces: Vec<&'a str>,
    pub functions: Vec<&'a str>,
    pub queues: Vec<&'a str>,
}

/// An alarm that is meant for a person.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Alert {
    pub name: String,
    /// Why it would notify nobody, if it would.
    pub silence: Option<Silence>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Silence {
    NoAction,
    Disabled,
    /// The ARN of a topic that has no confirmed subscription.
    NoSubscription(String),
    /// The ARN of a topic that does not exist.
    NoTopic(String),
}

impl Operator {
    /// The alarms on these things, but for those that run a scaling policy.
    pub async fn alerts(&self, watched: &Watched<'_>) -> Result<Vec<Alert>, Error> {
        let request = self.sdk.cloudwatch().describe_alarms().max_records(100);
        let request =
            request.alarm_types(AlarmType::MetricAlarm).alarm_types(AlarmType::CompositeAlarm);
        let pages = request.into_paginator().send().try_collect().await;
        let pages = pages.map_err(Error::of("cloudwatch:DescribeAlarms"))?;
        let composites = Vec::from_iter(pages.iter().flat_map(|page| page.composite_alarms()));
        let scales = |alarm: &MetricAlarm| {
            alarm.alarm_actions().iter().any(|arn| service(arn) == "autoscaling")
        };
        let alarms = pages.iter().flat_map(|page| page.metric_alarms());

        let (mut alerts, mut of_actions) = (Vec::new(), BTreeMap::new());
        for alarm in alarms.filter(|it| watched.has(self.cluster.name(), it) && !scales(it)) {
            let unused = if alarm.alarm_actions().is_empty() {
                Silence::NoAction
            } else {
                Silence::Disabled
            };
            let mut silence = Some(unused);
            for action in actions(alarm, &composites) {
                if !of_actions.contains_key(action) {
                    of_actions.insert(action, self.silence_of(action).await?);
                }
                // One action that reaches somebody is enough.
                silence = silence.and(of_actions[action].clone());
            }
            alerts.push(Alert { name: alarm.alarm_name().unwrap_or_default().to_owned(), silence });
        }
        Ok(alerts)
    }

    /// An action other than a topic, such as a function, is taken to tell somebody.
    async fn silence_of(&self, action: &str) -> Result<Option<Silence>, Error> {
        if service(action) != "sns" {
            return Ok(None);
        }
        let request = aws_sdk_sns::Client::new(&self.sdk.config).get_topic_attributes();
        let reply = request.topic_arn(action).send().await;
        match reply.map_err(Error::of("sns:GetTopicAttributes")) {
            Ok(topic) => {
                let confirmed =
                    topic.attributes().and_then(|all| all.get("SubscriptionsConfirmed"));
                let has_none = confirmed.is_some_and(|count| count == "0");
                Ok(has_none.then(|| Silence::NoSubscription(action.to_owned())))
            }
            Err(error) if error.kind == Kind::NotFound => {
                Ok(Some(Silence::NoTopic(action.to_owned())))
            }
            Err(error) => Err(error),
        }
    }
}

impl Watched<'_> {
    fn has(&self, cluster: &str, alarm: &MetricAlarm) -> bool {
        let inputs = alarm.metrics().iter().filter_map(|query| query.metric_stat()?.metric());
        let inputs = inputs.map(|metric| (metric.namespace(), metric.dimensions()));
        inputs.chain([(alarm.namespace(), alarm.dimensions())]).any(|(namespace, dimensions)| {
            let mut dimensions = dimensions.iter().filter_map(|it| it.name().zip(it.value()));
            dimensions.any(|(name, value)| match name {
                "ClusterName" => {
                    value == cluster && namespace.is_some_and(|it| self.namespaces.contains(&it))
                }
                "FunctionName" => self.functions.contains(&value),
                "QueueName" => self.queues.contains(&value),
                _ => false,
            })
        })
    }
}

/// The enabled actions of the alarm, and of the composite alarms whose rules name it.
fn actions<'a>(alarm: &'a MetricAlarm, composites: &[&'a CompositeAlarm]) -> Vec<&'a String> {
    let names_it = |rule: &str| {
        let mut operands = rule.split(['(', ')', '"', ',']).map(str::trim);
        operands.any(|it| [alarm.alarm_name(), alarm.alarm_arn()].contains(&Some(it)))
    };
    let parents = composites.iter().filter(|it| it.alarm_rule().is_some_and(names_it));
    let all = parents.map(|it| (it.actions_enabled(), it.alarm_actions()));
    let all = all.chain([(alarm.actions_enabled(), alarm.alarm_actions())]);
    all.filter(|&(enabled, _)| enabled != Some(false)).flat_map(|(_, actions)| actions).collect()
}

fn service(arn: &str) -> &str {
    arn.split(':').nth(2).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use aws_sdk_cloudwatch::types::Dimension;

    use super::*;

    #[test]
    fn only_an_alarm_on_this_deployment_counts() {
        let watched = Watched {
            namespaces: vec!["ballast"],
            functions: vec!["drainer"],
            queues: vec!["notices"],
        };
        for (namespace, name, value, counts) in [
            ("ballast", "ClusterName", "shop", true),
            ("ballast", "ClusterName", "shop-2", false),
            ("AWS/ECS", "ClusterName", "shop", false),
            ("AWS/Lambda", "FunctionName", "drainer", true),
            ("AWS/Lambda", "FunctionName", "drainer-2", false),
            ("AWS/SQS", "QueueName", "notices", true),
        ] {
            let dimension = Dimension::builder().name(name).value(value).build();
            let alarm = MetricAlarm::builder().namespace(namespace).dimensions(dimension).build();
            assert_eq!(watched.has("shop", &alarm), counts, "{namespace} {value}");
        }
    }

    #[test]
    fn a_composite_alarm_notifies_for_those_in_its_rule() {
        let alarm = MetricAlarm::builder().alarm_name("cut").build();
        for (rule, enabled, notifies) in [
            (r#"ALARM("cut") OR ALARM(late)"#, true, true),
            ("ALARM(cut)", false, false),
            ("ALARM(cut-2)", true, false),
        ] {
            let parent = CompositeAlarm::builder().alarm_rule(rule).actions_enabled(enabled);
            let parent = parent.alarm_actions("topic").build();
            assert_eq!(!actions(&alarm, &[&parent]).is_empty(), notifies, "{rule}");
        }
    }
}
