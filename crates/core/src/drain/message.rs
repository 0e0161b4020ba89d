//! Reads whatever arrives in the queue.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::chain::{self, Action, Chain};
use crate::log::{Ignored, Reason};
use crate::model::InstanceId;
use crate::settings::{DrainSettings, LONGEST_DRAIN_SECONDS};

/// The most SNS and EventBridge layers around a notice.
const MOST_LAYERS: usize = 3;
/// The only length of token that Auto Scaling accepts.
const TOKEN_LENGTH: usize = 36;
const TEST: &str = "autoscaling:TEST_NOTIFICATION";

/// A message, as SQS delivers it.
#[derive(Debug, Clone, Copy)]
pub struct Delivery<'a> {
    pub body: &'a str,
    /// When SQS took it, if that is known.
    pub sent_at: Option<Timestamp>,
    /// When SQS first delivered it, if this is a later delivery.
    pub first_delivered_at: Option<Timestamp>,
}

/// What a message asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Request {
    /// A step of this drain, with a warning if the host will come back.
    Drain(Box<Chain>, Option<Reason>),
    Ignore(Ignored),
}

/// Why a message can't be understood. It fails, and ends in the dead-letter queue.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(Fault);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(super) enum Fault {
    #[error("{part} is not JSON: {error}")]
    NotJson { part: &'static str, error: String },
    #[error("the notice is under more than {MOST_LAYERS} layers")]
    TooManyLayers,
    #[error("the body is not a lifecycle notice, an event or a DRAIN_WAIT")]
    UnknownKind,
    #[error("unknown LifecycleTransition {0:?}")]
    UnknownTransition(String),
    #[error("the message lacks AutoScalingGroupName or LifecycleHookName")]
    NoGroupOrHook,
    #[error("{field}: {error}")]
    BadInstanceId { field: &'static str, error: String },
    #[error("a DRAIN_WAIT that can't be read: {0}")]
    WaitUnreadable(String),
    #[error("the DRAIN_WAIT has no EC2InstanceId, nor a ContainerInstanceArn and a token")]
    WaitNamesNoHost,
}

impl Delivery<'_> {
    /// What it asks for.
    pub fn read(self, settings: &DrainSettings, now: Timestamp) -> Result<Request, Refusal> {
        let sent_at =
            self.sent_at.filter(|&at| is_plausible(at, now)).map_or(now, |at| at.min(now));
        let json = parse(self.body, "the body").map_err(Refusal)?;
        let reader = Reader { settings, sent_at, now };
        let mut request = reader.unwrap(&json, MOST_LAYERS).map_err(Refusal)?;
        if let Request::Drain(chain, _) = &mut request {
            chain.first_delivered_at = self.first_delivered_at.map(|at| at.min(now));
        }
        Ok(request)
    }
}

/// No action lasts over 48 hours, so an older time is a placeholder or its action is long gone.
/// Believing a placeholder would release a busy host at once.
fn is_plausible(time: Timestamp, now: Timestamp) -> bool {
    now.duration_since(time) <= SignedDuration::from_secs(LONGEST_DRAIN_SECONDS.into())
}

fn parse(text: &str, part: &'static str) -> Result<Value, Fault> {
    serde_json::from_str(text).map_err(|error| Fault::NotJson { part, error: error.to_string() })
}

/// A field's text; empty if it has none.
fn text<'a>(json: &'a Value, field: &str) -> &'a str {
    json[field].as_str().unwrap_or_default()
}

fn instance(json: &Value, field: &'static str) -> Result<InstanceId, Fault> {
    text(json, field).parse().map_err(|error| Fault::BadInstanceId { field, error })
}

fn ignore(reason: Ignored) -> Result<Request, Fault> {
    Ok(Request::Ignore(reason))
}

struct Reader<'a> {
    settings: &'a DrainSettings,
    sent_at: Timestamp,
    now: Timestamp,
}

impl Reader<'_> {
    fn unwrap(&self, json: &Value, layers_left: usize) -> Result<Request, Fault> {
        let from_sns = text(json, "Type") == "Notification" && json["Message"].is_string();
        let from_eventbridge = json["source"].is_string() && json["detail-type"].is_string();
        if !from_sns && !from_eventbridge {
            return self.bare(json);
        }
        let Some(layers_left) = layers_left.checked_sub(1) else {
            return Err(Fault::TooManyLayers);
        };
        if from_sns {
            self.unwrap(&parse(text(json, "Message"), "the SNS message")?, layers_left)
        } else {
            self.event(json)
        }
    }

    fn bare(&self, json: &Value) -> Result<Request, Fault> {
        let event = text(json, "Event");
        if text(json, "Service") == chain::SERVICE && event == chain::EVENT {
            let body = serde::Deserialize::deserialize(json);
            let body = body.map_err(|error| Fault::WaitUnreadable(error.to_string()))?;
            let chain = Chain::resume(body, self.sent_at, self.settings, self.now)?;
            Ok(Request::Drain(chain.into(), None))
        } else if event == TEST || text(json, "LifecycleTransition") == TEST {
            ignore(Ignored::TestNotification)
        } else if json["LifecycleTransition"].is_string() {
            self.lifecycle(json, text(json, "Time"))
        } else if event.starts_with("autoscaling:") {
            ignore(Ignored::NoLifecycleAction { event: event.into() })
        } else {
            Err(Fault::UnknownKind)
        }
    }

    fn event(&self, json: &Value) -> Result<Request, Fault> {
        let (detail, time) = (&json["detail"], text(json, "time"));
        match (text(json, "source"), text(json, "detail-type")) {
            ("aws.autoscaling", "EC2 Instance-terminate Lifecycle Action") => {
                if !self.settings.takes_notices_from_eventbridge() {
                    return ignore(Ignored::HookNotSet);
                }
                self.lifecycle(detail, time)
            }
            (
                "aws.ec2",
                "EC2 Spot Instance Interruption Warning"
                | "EC2 Capacity Reservation Instance Interruption Warning",
            ) => {
                let chain = Chain::start(instance(detail, "instance-id")?, None, self.start(time));
                if self.now >= chain.deadline(self.settings) {
                    // If the host is still there it was restarted, and a drain would strand it.
                    return ignore(Ignored::SpotWarningExpired { host: chain.label().into() });
                }
                Ok(Request::Drain(chain.into(), None))
            }
            ("aws.ec2", kind @ "EC2 Instance Rebalance Recommendation") | ("aws.health", kind) => {
                ignore(Ignored::GroupActsItself { kind: kind.into() })
            }
            (source, kind) => {
                ignore(Ignored::OtherEvent { kind: kind.into(), sender: source.into() })
            }
        }
    }

    fn lifecycle(&self, json: &Value, time: &str) -> Result<Request, Fault> {
        let (group, hook) = (text(json, "AutoScalingGroupName"), text(json, "LifecycleHookName"));
        match text(json, "LifecycleTransition") {
            "autoscaling:EC2_INSTANCE_TERMINATING" => {}
            "autoscaling:EC2_INSTANCE_LAUNCHING" => return ignore(Ignored::LaunchNotice),
            other => return Err(Fault::UnknownTransition(other.into())),
        }
        if group.is_empty() || hook.is_empty() {
            return Err(Fault::NoGroupOrHook);
        }
        if !self.settings.serves_group(group) || !self.settings.answers_hook(hook) {
            return ignore(Ignored::OtherHook { group: group.into(), hook: hook.into() });
        }
        let host = instance(json, "EC2InstanceId")?;
        let returns = matches!(text(json, "Destination"), "WarmPool" | "AutoScalingGroup");
        let warning = returns.then_some(Reason::WillBeReused);
        let token = Some(text(json, "LifecycleActionToken")).filter(|t| t.len() == TOKEN_LENGTH);
        let token = token.unwrap_or_default().to_owned();
        let action = Action { group: group.to_owned(), hook: hook.to_owned(), token };
        Ok(Request::Drain(Chain::start(host, Some(action), self.start(time)).into(), warning))
    }

    /// When the drain began. A time in the future is a clock's error, and must not move the deadline.
    fn start(&self, time: &str) -> Timestamp {
        let time = time.parse().ok().filter(|&time| is_plausible(time, self.now));
        time.filter(|&time| time <= self.now).unwrap_or(self.sent_at)
    }
}

#[cfg(test)]
mod tests;
