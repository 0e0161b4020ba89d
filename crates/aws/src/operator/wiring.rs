//! Reads how the queue and the drainer are joined up.

use std::collections::HashMap;

use aws_sdk_lambda::types::{FunctionResponseType, RecursiveLoop};
use aws_sdk_sqs::types::QueueAttributeName as Attribute;

use super::Operator;
use crate::Error;
use crate::api::SqsApi;

const GET_ATTRIBUTES: &str = "sqs:GetQueueAttributes";

/// An event source mapping of the drainer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mapping {
    /// The name of its queue.
    pub queue: String,
    /// It is not disabled or being deleted.
    pub enabled: bool,
    /// It has `ReportBatchItemFailures`.
    pub partial_failures: bool,
}

/// A dead-letter queue.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeadLetters {
    pub queue: String,
    /// About how many messages wait in it.
    pub messages: u64,
}

impl Operator {
    /// Whether Lambda's loop detection is off for the function.
    pub async fn allows_loops(&self, function: &str) -> Result<bool, Error> {
        let request = aws_sdk_lambda::Client::new(&self.sdk.config).get_function_recursion_config();
        let reply = request.function_name(function).send().await;
        let reply = reply.map_err(Error::of("lambda:GetFunctionRecursionConfig"))?;
        Ok(reply.recursive_loop == Some(RecursiveLoop::Allow))
    }

    /// The function's event source mappings.
    pub async fn mappings(&self, function: &str) -> Result<Vec<Mapping>, Error> {
        let request = aws_sdk_lambda::Client::new(&self.sdk.config).list_event_source_mappings();
        let all = request.function_name(function).into_paginator().items().send();
        let all = all.try_collect().await.map_err(Error::of("lambda:ListEventSourceMappings"))?;
        let partial = FunctionResponseType::ReportBatchItemFailures;
        let mappings = all.iter().map(|mapping| Mapping {
            queue: queue_of(mapping.event_source_arn().unwrap_or_default()).0.to_owned(),
            enabled: !matches!(mapping.state(), Some("Disabled" | "Disabling" | "Deleting")),
            partial_failures: mapping.function_response_types().contains(&partial),
        });
        Ok(mappings.collect())
    }

    pub async fn queue_exists(&self, queue_url: &str) -> Result<bool, Error> {
        self.sdk.queue_exists(queue_url).await
    }

    /// The queue's dead-letter queue, if it has one.
    pub async fn dead_letters(&self, queue_url: &str) -> Result<Option<DeadLetters>, Error> {
        let redrive = self.queue_attributes(queue_url, &[Attribute::RedrivePolicy]).await?;
        let redrive = redrive.get(&Attribute::RedrivePolicy);
        let redrive: serde_json::Value =
            redrive.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let Some(arn) = redrive["deadLetterTargetArn"].as_str() else { return Ok(None) };

        let (name, account) = queue_of(arn);
        let request = self.sdk.sqs().get_queue_url();
        let reply = request.queue_name(name).queue_owner_aws_account_id(account).send().await;
        let url = reply.map_err(Error::of("sqs:GetQueueUrl"))?.queue_url.unwrap_or_default();
        Ok(Some(DeadLetters { queue: name.to_owned(), messages: self.messages_in(&url).await? }))
    }

    /// About how many messages the queue holds, with those that are delayed or being handled.
    pub async fn messages_in(&self, queue_url: &str) -> Result<u64, Error> {
        let names = [
            Attribute::ApproximateNumberOfMessages,
            Attribute::ApproximateNumberOfMessagesDelayed,
            Attribute::ApproximateNumberOfMessagesNotVisible,
        ];
        let attributes = self.queue_attributes(queue_url, &names).await?;
        let counts = names.iter().filter_map(|name| attributes.get(name)?.parse().ok());
        let sum = counts.reduce(u64::saturating_add);
        sum.ok_or_else(|| Error::new(GET_ATTRIBUTES, "the reply has no count"))
    }

    async fn queue_attributes(
        &self,
        url: &str,
        names: &[Attribute],
    ) -> Result<HashMap<Attribute, String>, Error> {
        let request = self.sdk.sqs().get_queue_attributes().queue_url(url);
        let reply = request.set_attribute_names(Some(names.to_vec())).send().await;
        Ok(reply.map_err(Error::of(GET_ATTRIBUTES))?.attributes.unwrap_or_default())
    }
}

/// The name and the account in a queue's ARN.
fn queue_of(arn: &str) -> (&str, &str) {
    let mut parts = arn.rsplit(':');
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}
