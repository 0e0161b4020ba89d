//! The SDK's configuration inside Lambda.
//!
//! `aws-config` would double the binaries for profiles and SSO, which Lambda doesn't have, so the
//! few variables that matter are read here.

use std::collections::BTreeMap;
use std::time::Duration;

use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_smithy_async::time::SharedTimeSource;
use aws_smithy_runtime_api::client::behavior_version::BehaviorVersion;
use aws_smithy_types::retry::RetryConfig;
use aws_smithy_types::timeout::TimeoutConfig;
use aws_types::SdkConfig;
use aws_types::region::Region;
use aws_types::service_config::{LoadServiceConfig, ServiceConfigKey};
use ballast_core::settings::{SettingError, Variables, is_url};
use jiff::Timestamp;

use crate::http::{CONNECT_TIMEOUT, function_client};

/// Builds the SDK's configuration from the variables that Lambda sets and that users may add.
pub fn config_from(vars: Variables<'_>) -> Result<SdkConfig, SettingError> {
    let text = |text: &str| Some(text.to_owned());
    let url = |name| vars.optional(name, "an HTTP or HTTPS URL", |t| text(t).filter(|t| is_url(t)));
    let region = match vars.text("AWS_REGION").or_else(|| vars.text("AWS_DEFAULT_REGION")) {
        Some(region) => region,
        None => vars.required("AWS_REGION", "a Region's name", text)?,
    };
    let credentials = Credentials::new(
        vars.required("AWS_ACCESS_KEY_ID", "an access key, which Lambda sets", text)?,
        vars.required("AWS_SECRET_ACCESS_KEY", "a secret key, which Lambda sets", text)?,
        vars.text("AWS_SESSION_TOKEN"),
        None,
        "environment",
    );
    let mut endpoints = BTreeMap::new();
    for (service, name) in [
        ("ECS", "AWS_ENDPOINT_URL_ECS"),
        ("SQS", "AWS_ENDPOINT_URL_SQS"),
        ("Auto Scaling", "AWS_ENDPOINT_URL_AUTO_SCALING"),
        ("DynamoDB", "AWS_ENDPOINT_URL_DYNAMODB"),
        ("CloudWatch", "AWS_ENDPOINT_URL_CLOUDWATCH"),
    ] {
        endpoints.extend(url(name)?.map(|url| (service, url)));
    }
    let endpoint = url("AWS_ENDPOINT_URL")?;
    let plain = endpoint.is_some()
        && endpoint.iter().chain(endpoints.values()).all(|url| url.starts_with("http://"));
    let flag = |name| vars.optional(name, "true or false", |t| t.to_ascii_lowercase().parse().ok());
    let attempts = vars.number("AWS_MAX_ATTEMPTS", 1..=100)?;

    let mut config = SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(region))
        .credentials_provider(SharedCredentialsProvider::new(credentials))
        .service_config(Endpoints(endpoints))
        .http_client(function_client(vars, plain)?);
    config
        .set_endpoint_url(endpoint)
        .set_use_fips(flag("AWS_USE_FIPS_ENDPOINT")?)
        .set_use_dual_stack(flag("AWS_USE_DUALSTACK_ENDPOINT")?)
        .set_retry_config(attempts.map(|n| RetryConfig::standard().with_max_attempts(n)));
    Ok(config.build())
}

#[derive(Debug)]
struct Endpoints(BTreeMap<&'static str, String>);

impl LoadServiceConfig for Endpoints {
    fn load_config(&self, key: ServiceConfigKey<'_>) -> Option<String> {
        self.0.get(key.service_id()).filter(|_| key.env() == "AWS_ENDPOINT_URL").cloned()
    }
}

/// Adds retries, `attempts` in all unless the user chose a number, and time-outs. The SDK's own
/// read time-out is longer than either function lives.
pub(crate) fn with_limits(config: &SdkConfig, attempts: u32) -> SdkConfig {
    let attempts = config.retry_config().map_or(attempts, RetryConfig::max_attempts);
    let retries = RetryConfig::standard()
        .with_max_attempts(attempts)
        .with_initial_backoff(Duration::from_millis(250))
        .with_max_backoff(Duration::from_secs(2));
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .operation_attempt_timeout(Duration::from_secs(4));
    config.to_builder().retry_config(retries).timeout_config(timeouts.build()).build()
}

/// A client of this SDK crate with a retry quota of its own. The default quota belongs to the
/// process, which would let one simulated run change the next.
macro_rules! client {
    ($sdk:ident, $config:expr) => {{
        let quota = $sdk::config::retry::RetryPartition::custom("ballast").build();
        $sdk::Client::from_conf($sdk::config::Builder::from($config).retry_partition(quota).build())
    }};
}
pub(crate) use client;

/// The time of day: the system's, unless the configuration brings a simulator's.
#[derive(Debug, Clone)]
pub(crate) struct Clock(SharedTimeSource);

impl Clock {
    pub(crate) fn of(config: &SdkConfig) -> Self {
        Self(config.time_source().unwrap_or_default())
    }

    pub(crate) fn now(&self) -> Timestamp {
        Timestamp::try_from(self.0.now()).unwrap_or_default()
    }

    /// The time until Lambda's deadline, given in milliseconds since 1970. An emulator may give
    /// none, or one on another clock; then `usual` stands in.
    pub(crate) fn until(&self, deadline_ms: u64, usual: Duration) -> Duration {
        let now_ms = self.now().as_millisecond().unsigned_abs();
        let left = Duration::from_millis(deadline_ms.saturating_sub(now_ms));
        if left.is_zero() || left > Duration::from_secs(900) { usual } else { left }
    }
}

pub(crate) fn timestamp(time: &aws_smithy_types::DateTime) -> Timestamp {
    Timestamp::from_second(time.secs()).unwrap_or_default()
}

/// The SDK's counts are signed; none is negative.
pub(crate) fn unsigned(count: impl Into<Option<i32>>) -> u32 {
    count.into().and_then(|count| u32::try_from(count).ok()).unwrap_or(0)
}
