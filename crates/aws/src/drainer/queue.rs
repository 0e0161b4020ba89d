//! Sends the next DRAIN_WAIT.

use aws_sdk_sqs::config::interceptors::InterceptorContext;
use aws_sdk_sqs::config::retry::{ClassifyRetry, RetryAction};
use ballast_core::drain::Wait;
use tokio::time::Instant;

use super::Drainer;
use crate::Error;
use crate::error::within;

/// SQS may have taken a message whose reply was lost, and then each retry would fork the chain.
/// The step fails instead, and its own message comes again: one fork at most.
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

impl Drainer {
    pub(super) async fn enqueue(&self, wait: &Wait, deadline: Instant) -> Result<(), Error> {
        const ACTION: &str = "sqs:SendMessage";
        let request = self.sqs.send_message().queue_url(&self.settings.queue_url);
        let request = request.message_body(wait.body(self.clock.now()));
        let request = request.delay_seconds(wait.delay_seconds as i32).customize();
        let mut retries = aws_sdk_sqs::Config::builder();
        // A Spot host is gone before its message would come again, and its forks end with it.
        if wait.chain.action.is_some() {
            retries = retries.retry_classifier(NotWithoutAReply);
        }
        let send = async {
            request.config_override(retries).send().await.map(drop).map_err(Error::of(ACTION))
        };
        within(deadline, ACTION, send).await
    }
}
