//! The functions' calls, made with the AWS SDK.

mod autoscaling;
mod cloudwatch;
mod definitions;
mod dynamodb;
mod ec2;
mod ecs;
mod groups;
mod hosts;
mod iam;
mod providers;
mod services;
mod sqs;
mod tasks;

use std::cell::OnceCell;

use aws_smithy_async::time::SharedTimeSource;
use aws_smithy_types::retry::RetryConfig;
use aws_smithy_types::timeout::TimeoutConfig;
use aws_types::SdkConfig;
use ballast_core::settings::ClusterId;
use jiff::Timestamp;

use crate::api::{ATTEMPT_TIMEOUT, Aws, BACK_OFF};
use crate::http::CONNECT_TIMEOUT;
#[cfg(feature = "operator")]
pub(crate) use {
    autoscaling::steers, cloudwatch::check_result, groups::convert as convert_group,
    iam::is_sure_denial, tasks::has_stopped,
};

/// AWS itself. Each client is made when it is first asked for, so that a binary carries only the
/// services that it calls.
#[derive(Debug)]
pub struct Sdk {
    pub(crate) config: SdkConfig,
    clock: SharedTimeSource,
    cluster: String,
    has_quota: bool,
    ecs: OnceCell<aws_sdk_ecs::Client>,
    autoscaling: OnceCell<aws_sdk_autoscaling::Client>,
    cloudwatch: OnceCell<aws_sdk_cloudwatch::Client>,
    dynamodb: OnceCell<aws_sdk_dynamodb::Client>,
    iam: OnceCell<aws_sdk_iam::Client>,
    sqs: OnceCell<aws_sdk_sqs::Client>,
}

/// A method for each client. Each has a retry quota of its own: the default quota belongs to the
/// process, which would let one simulated run change the next.
macro_rules! clients {
    ($($name:ident: $sdk:ident $(with $classifier:expr)?),*) => {$(
        pub(crate) fn $name(&self) -> &$sdk::Client {
            self.$name.get_or_init(|| {
                use $sdk::config::retry::{RetryPartition, TokenBucket};
                let tokens =
                    if self.has_quota { TokenBucket::default() } else { TokenBucket::unlimited() };
                let quota = RetryPartition::custom("ballast").token_bucket(tokens).build();
                let config = $sdk::config::Builder::from(&self.config).retry_partition(quota);
                $sdk::Client::from_conf(config$(.retry_classifier($classifier))?.build())
            })
        }
    )*};
}

impl Sdk {
    /// A call gets so many `attempts`, unless the user chose a number.
    pub fn new(config: &SdkConfig, cluster: &ClusterId, attempts: u32) -> Self {
        let retries = RetryConfig::standard()
            .with_max_attempts(config.retry_config().map_or(attempts, RetryConfig::max_attempts))
            .with_initial_backoff(BACK_OFF.0)
            .with_max_backoff(BACK_OFF.1);
        let timeouts = TimeoutConfig::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .operation_attempt_timeout(ATTEMPT_TIMEOUT);
        Self {
            config: config
                .to_builder()
                .retry_config(retries)
                .timeout_config(timeouts.build())
                .build(),
            clock: config.time_source().unwrap_or_default(),
            cluster: cluster.as_str().to_owned(),
            has_quota: Self::has_retry_quota(attempts),
            ecs: OnceCell::new(),
            autoscaling: OnceCell::new(),
            cloudwatch: OnceCell::new(),
            dynamodb: OnceCell::new(),
            iam: OnceCell::new(),
            sqs: OnceCell::new(),
        }
    }

    /// A caller that wants this many attempts means to outlast throttling. The SDK's quota would run
    /// out first, and from then on fail run after run on its first refusal.
    pub fn has_retry_quota(attempts: u32) -> bool {
        attempts < 10
    }

    clients!(
        ecs: aws_sdk_ecs,
        autoscaling: aws_sdk_autoscaling with autoscaling::AlsoIfThrottled,
        cloudwatch: aws_sdk_cloudwatch,
        dynamodb: aws_sdk_dynamodb,
        iam: aws_sdk_iam,
        sqs: aws_sdk_sqs
    );
}

impl Aws for Sdk {
    /// The system's time, unless the configuration brings a simulator's.
    fn now(&self) -> Timestamp {
        Timestamp::try_from(self.clock.now()).unwrap_or_default()
    }
}

pub(crate) fn timestamp(time: &aws_smithy_types::DateTime) -> Timestamp {
    Timestamp::from_second(time.secs()).unwrap_or_default()
}

/// The SDK's counts are signed; none is negative.
pub(crate) fn unsigned(count: impl Into<Option<i32>>) -> u32 {
    count.into().and_then(|count| u32::try_from(count).ok()).unwrap_or(0)
}
