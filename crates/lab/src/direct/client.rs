//! What one of the SDK's clients does around a call: time-outs, retries, back-off and its quota.

use std::cell::Cell;
use std::time::Duration;

use ballast_aws::api::{ATTEMPT_TIMEOUT, BACK_OFF};
use ballast_aws::{Error, Sdk};
use ballast_sim::api::Fault;
use ballast_sim::{Sim, World};
use tokio::time::{sleep, timeout};

/// The tokens in a full quota, and what a retry takes after each kind of failure.
const QUOTA: u32 = 500;
const TRANSIENT_COST: u32 = 10;
const THROTTLED_COST: u32 = 5;
/// The SDK applies the first back-off that it is given only to throttling.
const TRANSIENT_BACK_OFF: Duration = Duration::from_millis(50);

/// Which failures of a call are tried again.
#[derive(Clone, Copy)]
pub(super) enum Retry {
    AsUsual,
    OnlyIfThrottled,
    NotWithoutAReply,
}

enum Failure {
    Refused(Fault),
    ReplyLost,
    TimedOut,
}

enum Cause {
    Throttled,
    Transient,
}

pub(super) struct Client {
    sim: Sim,
    caller: &'static str,
    attempts: u32,
    transient_back_off: Duration,
    has_quota: bool,
    tokens: Cell<u32>,
    /// What the last retry took. The next success gives it back.
    lent: Cell<Option<u32>>,
}

impl Client {
    pub(super) fn new(sim: &Sim, caller: &'static str, attempts: u32) -> Self {
        let (sim, tokens, lent) = (sim.clone(), Cell::new(QUOTA), Cell::new(None));
        let (transient_back_off, has_quota) = (TRANSIENT_BACK_OFF, Sdk::has_retry_quota(attempts));
        Self { sim, caller, attempts, transient_back_off, has_quota, tokens, lent }
    }

    /// The SDK's DynamoDB client puts these in the place of what it is given.
    pub(super) fn for_dynamodb(self) -> Self {
        Self { attempts: 4, transient_back_off: Duration::from_millis(25), ..self }
    }

    pub(super) async fn call<T>(
        &self,
        action: &'static str,
        answer: impl Fn(&mut World) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        self.call_with(Retry::AsUsual, action, answer).await
    }

    pub(super) async fn call_with<T>(
        &self,
        retry: Retry,
        action: &'static str,
        answer: impl Fn(&mut World) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        let mut attempts = 0;
        loop {
            let attempt = timeout(ATTEMPT_TIMEOUT, self.sim.call(self.caller, action, &answer));
            let failure = match attempt.await {
                Ok(Some(Ok(reply))) => {
                    self.tokens.set(QUOTA.min(self.tokens.get() + self.lent.take().unwrap_or(1)));
                    return Ok(reply);
                }
                Ok(Some(Err(fault))) => Failure::Refused(fault),
                Ok(None) => Failure::ReplyLost,
                Err(_) => Failure::TimedOut,
            };
            attempts += 1;
            match failure.cause(retry).and_then(|cause| self.back_off(cause, attempts)) {
                Some(wait) => sleep(wait).await,
                None => return Err(failure.into_error(action)),
            }
        }
    }

    /// Pays for a retry, unless the attempts or the quota have run out.
    fn back_off(&self, cause: Cause, attempts: u32) -> Option<Duration> {
        let (cost, first) = match cause {
            _ if attempts >= self.attempts => return None,
            Cause::Throttled => (THROTTLED_COST, BACK_OFF.0),
            Cause::Transient => (TRANSIENT_COST, self.transient_back_off),
        };
        if self.has_quota {
            self.tokens.set(self.tokens.get().checked_sub(cost)?);
            self.lent.set(Some(cost));
        }
        let longest = first.saturating_mul(2_u32.saturating_pow(attempts - 1)).min(BACK_OFF.1);
        // The simulator seeds this generator as each attempt ends.
        Some(longest.mul_f64(fastrand::f64()))
    }
}

impl Failure {
    /// `None` if it is not tried again.
    fn cause(&self, retry: Retry) -> Option<Cause> {
        match (self, retry) {
            (Self::Refused(Fault { code: "Throttling" | "ThrottlingException", .. }), _)
            | (Self::Refused(Fault { code: "RateExceeded", .. }), _) => Some(Cause::Throttled),
            (_, Retry::OnlyIfThrottled) => None,
            (Self::Refused(fault), _) => (fault.status >= 500).then_some(Cause::Transient),
            (_, Retry::NotWithoutAReply) => None,
            (_, Retry::AsUsual) => Some(Cause::Transient),
        }
    }

    /// In the SDK's words.
    fn into_error(self, action: &'static str) -> Error {
        match self {
            Self::Refused(fault) => Error::refused(action, fault.code, &fault.message),
            Self::ReplyLost => {
                Error::new(action, "dispatch failure: io error: the connection was reset")
            }
            Self::TimedOut => {
                let what = "request has timed out: operation attempt timeout (single attempt)";
                Error::new(action, format!("{what} occurred after {ATTEMPT_TIMEOUT:?}"))
            }
        }
    }
}
