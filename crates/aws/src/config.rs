//! The SDK's configuration inside Lambda.
//!
//! `aws-config` would double the binaries for profiles and SSO, which Lambda doesn't have, so the
//! few variables that matter are read here.

use std::collections::BTreeMap;

use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_smithy_runtime_api::client::behavior_version::BehaviorVersion;
use aws_smithy_types::retry::RetryConfig;
use aws_types::SdkConfig;
use aws_types::region::Region;
use aws_types::service_config::{LoadServiceConfig, ServiceConfigKey};
use ballast_core::settings::{SettingError, Variables, is_url};

use crate::http::function_client;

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
        ("EC2", "AWS_ENDPOINT_URL_EC2"),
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
