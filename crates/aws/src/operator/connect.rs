//! Finds the Region and the credentials as the AWS CLI does.

use aws_config::{BehaviorVersion, Region};
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_types::SdkConfig;

use crate::http::http_client;

/// Why no call can be made.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error(
        "no AWS credentials were found: give --profile, set AWS_PROFILE, or set AWS_ACCESS_KEY_ID \
         and AWS_SECRET_ACCESS_KEY"
    )]
    NoCredentials,
    #[error("the AWS profile {0:?} does not exist, or has no credentials")]
    NoProfile(String),
    /// A source has credentials but can't give them, as when an SSO session has expired.
    #[error("the AWS credentials can't be loaded: {0}")]
    Credentials(String),
    #[error("no AWS Region is set: give --region, set AWS_REGION, or put one in the profile")]
    NoRegion,
}

/// Loads the configuration. Each argument overrides the environment and the shared files.
pub async fn connect(
    profile: Option<&str>,
    region: Option<&str>,
    endpoint_url: Option<&str>,
) -> Result<SdkConfig, ConnectError> {
    let mut loader = aws_config::defaults(BehaviorVersion::latest()).http_client(http_client());
    if let Some(region) = region {
        loader = loader.region(Region::new(region.to_owned()));
    }
    if let Some(url) = endpoint_url {
        loader = loader.endpoint_url(url);
    }
    if let Some(profile) = profile {
        // The default chain lets keys in the environment win over a named profile, which could
        // drain a host in the wrong account.
        let context = aws_config::provider_config::ProviderConfig::without_region()
            .with_http_client(http_client())
            .with_region(profile_region(profile, region).await);
        let provider = aws_config::profile::ProfileFileCredentialsProvider::builder();
        let provider = provider.configure(&context).profile_name(profile).build();
        loader = loader.profile_name(profile).credentials_provider(provider);
    }
    let config = loader.load().await;

    // Asked now, as the first call would bury the cause under the SDK's own errors.
    let provider = config.credentials_provider().ok_or(ConnectError::NoCredentials)?;
    provider.provide_credentials().await.map_err(|error| explain(&error, profile))?;
    config.region().ok_or(ConnectError::NoRegion)?;
    Ok(config)
}

/// The Region in which a profile assumes its role.
async fn profile_region(profile: &str, given: Option<&str>) -> Option<Region> {
    if let Some(region) = given {
        return Some(Region::new(region.to_owned()));
    }
    let loader = aws_config::defaults(BehaviorVersion::latest()).http_client(http_client());
    loader.profile_name(profile).no_credentials().load().await.region().cloned()
}

fn explain(error: &CredentialsError, profile: Option<&str>) -> ConnectError {
    match (error, profile) {
        (CredentialsError::CredentialsNotLoaded(_), None) => ConnectError::NoCredentials,
        (CredentialsError::CredentialsNotLoaded(_), Some(name)) => {
            ConnectError::NoProfile(name.to_owned())
        }
        _ => {
            let first = std::error::Error::source(error);
            let causes = std::iter::successors(first, |&cause| cause.source());
            let causes: Vec<_> = causes.map(ToString::to_string).collect();
            let text = if causes.is_empty() { error.to_string() } else { causes.join(": ") };
            ConnectError::Credentials(text)
        }
    }
}
