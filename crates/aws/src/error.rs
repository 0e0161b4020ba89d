//! Failed calls, sorted by what the caller can do about them.

use aws_sdk_ecs::error::{ProvideErrorMetadata, SdkError};
use tokio::time::{Instant, timeout_at};

/// A step that failed, and why.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{action} failed: {message}")]
pub struct Error {
    /// The IAM name of the call, or the name of the step.
    pub(crate) action: &'static str,
    pub(crate) kind: Kind,
    pub(crate) message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The role lacks the action.
    Denied,
    /// The lifecycle action, the registration or the task definition no longer exists.
    Gone,
    NoCluster,
    /// No such table, queue, role, function, topic, launch template or instance type.
    NotFound,
    /// The condition of a write no longer holds.
    Conflict,
    /// The step has used its share of the invocation.
    OutOfTime,
    /// Throttling, a fault or a time-out, and whatever else may pass.
    Other,
}

impl Error {
    /// A failure that may pass.
    pub fn new(action: &'static str, message: impl Into<String>) -> Self {
        Self { action, kind: Kind::Other, message: message.into() }
    }

    pub(crate) fn out_of_time(step: &'static str) -> Self {
        Self { kind: Kind::OutOfTime, ..Self::new(step, "it ran out of time") }
    }

    /// What the call names does not exist.
    pub fn is_not_found(&self) -> bool {
        self.kind == Kind::NotFound
    }

    pub(crate) fn is_out_of_time(&self) -> bool {
        self.kind == Kind::OutOfTime
    }

    /// For `map_err` on a call to the SDK.
    pub(crate) fn of<E>(action: &'static str) -> impl Fn(SdkError<E>) -> Self
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        move |error| match error.code() {
            Some(code) => Self::refused(action, code, error.message().unwrap_or_default()),
            None => Self::caused_by(action, &error),
        }
    }

    /// A failure that may pass, in the words of `error` and of all its sources.
    pub(crate) fn caused_by(action: &'static str, error: &dyn std::error::Error) -> Self {
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        Self::new(action, causes.fold(error.to_string(), |all, c| format!("{all}: {c}")))
    }

    /// AWS's answer with this error code.
    pub fn refused(action: &'static str, code: &str, message: &str) -> Self {
        // The codes for what is gone are generic, so the message has to tell.
        let kind = match code {
            "AccessDenied" | "AccessDeniedException" | "Forbidden" | "AuthorizationError" => {
                Kind::Denied
            }
            "UnauthorizedOperation" | "SsmAccessDenied" => Kind::Denied,
            "InvalidInstanceType" => Kind::NotFound,
            _ if code.starts_with("InvalidLaunchTemplate") => Kind::NotFound,
            "TargetNotFoundException" => Kind::Gone,
            "ConditionalCheckFailedException" => Kind::Conflict,
            "ResourceNotFoundException" | "NoSuchEntity" | "NotFound" => Kind::NotFound,
            "QueueDoesNotExist" | "AWS.SimpleQueueService.NonExistentQueue" => Kind::NotFound,
            "ClusterNotFoundException" => Kind::NoCluster,
            "ValidationError" if message.starts_with("No active Lifecycle Action") => Kind::Gone,
            "InvalidParameterException" | "ClientException" if names_lost_host(message) => {
                Kind::Gone
            }
            "ClientException" if message.starts_with("Unable to describe task def") => Kind::Gone,
            _ => Kind::Other,
        };
        Self { action, kind, message: format!("{code}: {message}") }
    }
}

/// Gives `work` until `deadline`.
pub(crate) fn within<T>(
    deadline: Instant,
    step: &'static str,
    work: impl Future<Output = Result<T, Error>>,
) -> impl Future<Output = Result<T, Error>> {
    // Boxed, as the SDK's nested futures are large and too deep for the compiler's limit.
    let work = timeout_at(deadline, Box::pin(work));
    async move { work.await.unwrap_or_else(|_| Err(Error::out_of_time(step))) }
}

fn names_lost_host(message: &str) -> bool {
    let message = message.to_ascii_lowercase();
    message.contains("container instance") && message.contains("not found")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_generic_code_is_sorted_by_its_message() {
        for (code, message, kind) in [
            ("ValidationError", "No active Lifecycle Action found with token t", Kind::Gone),
            ("ValidationError", "No active Lifecycle Action found with instance ID i", Kind::Gone),
            ("ValidationError", "AutoScalingGroup name not found", Kind::Other),
            ("ClientException", "Referenced container instance x not found.", Kind::Gone),
            ("ClientException", "Unable to describe task definition.", Kind::Gone),
            ("ClientException", "Cluster not found.", Kind::Other),
            ("InvalidParameterException", "Container instance cannot be empty.", Kind::Other),
            ("AccessDenied", "", Kind::Denied),
            ("TargetNotFoundException", "", Kind::Gone),
            ("InvalidLaunchTemplateId.VersionNotFound", "", Kind::NotFound),
            ("RateExceeded", "", Kind::Other),
        ] {
            assert_eq!(Error::refused("a", code, message).kind, kind, "{code}: {message}");
        }
    }
}
