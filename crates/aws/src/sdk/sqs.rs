//! Calls to SQS.

use aws_sdk_sqs::config::interceptors::InterceptorContext;
use aws_sdk_sqs::config::retry::{ClassifyRetry, RetryAction};
use aws_sdk_sqs::types::QueueAttributeName;

use super::Sdk;
use crate::Error;
use crate::api::SqsApi;
use crate::error::Kind;

impl SqsApi for Sdk {
    async fn send_message(
        &self,
        queue_url: &str,
        body: String,
        delay_seconds: u32,
        may_double: bool,
    ) -> Result<(), Error> {
        let request = self.sqs().send_message().queue_url(queue_url).message_body(body);
        let request = request.delay_seconds(delay_seconds as i32).customize();
        let mut retries = aws_sdk_sqs::Config::builder();
        if !may_double {
            retries = retries.retry_classifier(NotWithoutAReply);
        }
        let reply = request.config_override(retries).send().await;
        reply.map(drop).map_err(Error::of("sqs:SendMessage"))
    }

    async fn queue_exists(&self, queue_url: &str) -> Result<bool, Error> {
        let request = self.sqs().get_queue_attributes().queue_url(queue_url);
        let reply = request.attribute_names(QueueAttributeName::QueueArn).send().await;
        match reply.map_err(Error::of("sqs:GetQueueAttributes")) {
            Err(error) if error.kind == Kind::NotFound => Ok(false),
            reply => reply.map(|_| true),
        }
    }
}

#[derive(Debug)]
struct NotWithoutAReply;

impl ClassifyRetry for NotWithoutAReply {
    fn classify_retry(&self, context: &InterceptorContext) -> RetryAction {
        match context.response() {
            Some(_) => RetryAction::NoActionIndicated,
            None => RetryAction::RetryForbidden,
        }
    }

    fn name(&self) -> &'static str {
        "NotWithoutAReply"
    }
}
