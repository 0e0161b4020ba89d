//! The state of one drain, and its form in the queue: the DRAIN_WAIT message.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Cause;
use super::message::Fault;
use super::pace::longest_drain;
use crate::model::{InstanceId, Task};
use crate::settings::DrainSettings;

pub(super) const SERVICE: &str = "DrainInstance";
pub(super) const EVENT: &str = "custom:DRAIN_WAIT";

/// A lifecycle action that holds a host back from termination.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Action {
    pub group: String,
    pub hook: String,
    /// The action's token; empty if the notice had none that Auto Scaling would accept.
    pub token: String,
}

/// All that is remembered of one drain.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Chain {
    /// The instance. The reference stack's messages name only a registration.
    pub host: Option<InstanceId>,
    /// The ARN of a registration of the host, once one is found.
    pub registration: Option<String>,
    /// What to release. A Spot warning has nothing.
    pub action: Option<Action>,
    pub(super) started_at: Timestamp,
    pub(super) progress: Progress,
    /// When SQS first delivered this message, if this is a later delivery.
    pub(super) first_delivered_at: Option<Timestamp>,
}

/// Ballast's additions to the message. Each is optional, in this release and in every later one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(super) struct Progress {
    /// How many DRAIN_WAIT messages the chain has sent.
    pub(super) hops: u32,
    /// The tasks were listed once with every registration DRAINING.
    pub(super) listed: bool,
    /// The tasks that had not stopped at the last look.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) tasks: BTreeMap<String, Cause>,
    /// When the registrations were last read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reviewed_at: Option<Timestamp>,
    /// When the host came down to daemons, or to tasks that the role can't describe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) grace_since: Option<Timestamp>,
    /// No agent of the host was connected when the registrations were last read.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) disconnected: bool,
    /// When this message's delay ends. A redrive resets SQS's own times, so they can't tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) due_at: Option<Timestamp>,
    /// When a late step found that the drain had not begun.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) began_late_at: Option<Timestamp>,
    /// The deadline, once lateness has moved it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) moved_deadline: Option<Timestamp>,
    /// The last step had `DRAINING_TIMEOUT=auto`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) auto: bool,
    /// Since when nothing on the host can leave by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stuck_since: Option<Timestamp>,
    /// The hook's heartbeat timeout, once it has been read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) heartbeat_seconds: Option<u32>,
    /// Its standalone tasks were compared with those of the group's other hosts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) compared: bool,
    /// When EC2 warned that it will take back this host, which its group is terminating too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) interrupted_at: Option<Timestamp>,
}

/// The reference stack's seven strings, then the optional fields.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Body {
    service: String,
    event: String,
    #[serde(default)]
    container_instance_arn: String,
    auto_scaling_group_name: String,
    lifecycle_hook_name: String,
    #[serde(default)]
    lifecycle_action_token: String,
    #[serde(default)]
    terminate_time: String,
    #[serde(rename = "EC2InstanceId", default, skip_serializing_if = "Option::is_none")]
    host: Option<InstanceId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    spot: bool,
    #[serde(flatten)]
    progress: Progress,
}

impl Chain {
    pub(super) fn start(host: InstanceId, action: Option<Action>, started_at: Timestamp) -> Self {
        let progress = Progress::default();
        Self {
            host: Some(host),
            registration: None,
            action,
            started_at,
            progress,
            first_delivered_at: None,
        }
    }

    /// `sent_at` stands in for a `TerminateTime` that can't be read.
    pub(super) fn resume(
        body: Body,
        sent_at: Timestamp,
        settings: &DrainSettings,
        now: Timestamp,
    ) -> Result<Self, Fault> {
        let registration = Some(body.container_instance_arn).filter(|arn| !arn.is_empty());
        let action = Action {
            group: body.auto_scaling_group_name,
            hook: body.lifecycle_hook_name,
            token: body.lifecycle_action_token,
        };
        if body.host.is_none() && (registration.is_none() || action.token.is_empty()) {
            return Err(Fault::WaitNamesNoHost);
        }
        if !body.spot && (action.group.is_empty() || action.hook.is_empty()) {
            return Err(Fault::NoGroupOrHook);
        }
        let started_at = body.terminate_time.parse().unwrap_or(sent_at).min(now);
        let mut progress = body.progress;
        if progress.hops == 0 {
            // The reference stack doesn't count its hops, but makes one a minute.
            let due_at = now.min(sent_at + SignedDuration::from_mins(1));
            let minutes = due_at.duration_since(started_at).as_mins().max(0);
            progress.hops = u32::try_from(minutes).unwrap_or(u32::MAX).max(1);
        }
        progress.reviewed_at = progress.reviewed_at.map(|at| at.min(now));
        progress.grace_since = progress.grace_since.map(|at| at.min(now));
        // No message can give a Spot host more time, or any host more than the timeout from now.
        let at_most =
            |at: Option<Timestamp>, most| at.filter(|_| !body.spot).map(|at| at.min(most));
        progress.began_late_at = at_most(progress.began_late_at, now);
        progress.moved_deadline = at_most(progress.moved_deadline, now + longest_drain(settings));
        progress.interrupted_at = at_most(progress.interrupted_at, now);
        let stuck_since = progress.stuck_since.filter(|_| settings.deadline_follows_tasks());
        progress.stuck_since = at_most(stuck_since, now).map(|at| at.max(started_at));
        let action = (!body.spot).then_some(action);
        Ok(Self {
            host: body.host,
            registration,
            action,
            started_at,
            progress,
            first_delivered_at: None,
        })
    }

    /// The chain in the next message, which is due at `due_at`.
    pub(super) fn hop(&self, due_at: Timestamp) -> Self {
        let mut next = Self { first_delivered_at: None, ..self.clone() };
        next.progress.hops = next.progress.hops.saturating_add(1);
        next.progress.due_at = Some(due_at);
        next
    }

    /// Whether an earlier step may have set the host to DRAINING.
    pub(super) fn had_a_step(&self) -> bool {
        self.progress.hops > 0 || self.first_delivered_at.is_some()
    }

    /// The tasks that the message carries. Their services are not known.
    pub(super) fn carried_tasks(&self) -> Vec<Task> {
        self.progress.tasks.keys().map(|id| Task::unknown(id)).collect()
    }

    /// The DRAIN_WAIT message that carries this chain.
    pub fn to_body(&self) -> String {
        let of_action = |field: fn(&Action) -> &String| self.action.as_ref().map(field).cloned();
        serde_json::json!(Body {
            service: SERVICE.into(),
            event: EVENT.into(),
            container_instance_arn: self.registration.clone().unwrap_or_default(),
            auto_scaling_group_name: of_action(|a| &a.group).unwrap_or_default(),
            lifecycle_hook_name: of_action(|a| &a.hook).unwrap_or_default(),
            lifecycle_action_token: of_action(|a| &a.token).unwrap_or_default(),
            terminate_time: self.started_at.to_string(),
            host: self.host.clone(),
            spot: self.action.is_none(),
            progress: self.progress.clone(),
        })
        .to_string()
    }

    /// The host's name in the log.
    pub fn label(&self) -> &str {
        self.host.as_ref().map(InstanceId::as_str).or(self.registration.as_deref()).unwrap_or("")
    }
}
