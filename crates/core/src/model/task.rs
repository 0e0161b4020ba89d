//! Tasks that have not stopped.

use std::borrow::Cow;

use jiff::{SignedDuration, Timestamp};

use super::Shape;

/// A task whose `lastStatus` is not yet STOPPED.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Task {
    /// The last part of its ARN.
    pub id: String,
    /// The service that runs it; `None` for a standalone task.
    pub service: Option<String>,
    /// Empty for the usual one, to save memory. See [`Task::group`].
    pub group: String,
    pub definition_arn: String,
    pub started_by: Option<String>,
    /// What it reserves, as far as the task itself says: not its ports.
    pub shape: Shape,
    /// The ARN of the registration that it is on.
    pub registration: Option<String>,
    pub on_fargate: bool,
    pub capacity_provider: Option<String>,
    pub created_at: Option<Timestamp>,
    /// When it reached RUNNING.
    pub started_at: Option<Timestamp>,
    /// It has yet to reach RUNNING.
    pub starting: bool,
    /// It was told to stop, and is leaving its load balancer or handling the signal.
    pub stopping: bool,
    /// ECS may give no time while it leaves its load balancer.
    pub stopping_at: Option<Timestamp>,
    pub protected: bool,
    /// It has been found to be one of its host's [`BootTasks`](super::BootTasks), or the drainer
    /// has stopped it as one.
    pub boot_time: bool,
}

/// A task that has failed, or that was stopped before it ran.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FailedTask {
    pub definition_arn: String,
    /// If nothing else was wrong with it: how long it had been starting.
    pub only_pending_for: Option<SignedDuration>,
}

impl Task {
    /// A task of which only the id is known. It may be anything, so it holds its host.
    pub fn unknown(id: &str) -> Self {
        Self { id: id.to_owned(), service: Some(String::new()), ..Self::default() }
    }

    /// The service that runs a task with this `group` and `startedBy`. Whoever runs a standalone
    /// task can choose its group, so the group alone proves nothing.
    pub fn service_of(group: &str, started_by: Option<&str>) -> Option<String> {
        let by_scheduler = started_by.is_none_or(|by| by.starts_with("ecs-svc"));
        group.strip_prefix("service:").filter(|_| by_scheduler).map(str::to_owned)
    }

    /// Its task group, which is what `distinctInstance` and `task:group` go by.
    pub fn group(&self) -> Cow<'_, str> {
        match &self.service {
            _ if !self.group.is_empty() => Cow::Borrowed(&self.group),
            Some(service) => format!("service:{service}").into(),
            None => format!("family:{}", self.family()).into(),
        }
    }

    /// The same task in this group, which is stored only if it is not the usual one.
    pub fn in_group(self, group: &str) -> Self {
        let is_usual = match &self.service {
            Some(service) => group.strip_prefix("service:") == Some(service),
            None => group.strip_prefix("family:") == Some(self.family()),
        };
        Self { group: if is_usual { String::new() } else { group.to_owned() }, ..self }
    }

    /// The family of its task definition.
    pub fn family(&self) -> &str {
        family(&self.definition_arn)
    }
}

pub fn family(definition_arn: &str) -> &str {
    let id = short_id(definition_arn);
    id.split_once(':').map_or(id, |(family, _revision)| family)
}

/// The last part of an ARN, in the old format or the new.
pub fn short_id(arn: &str) -> &str {
    arn.rsplit_once('/').map_or(arn, |(_, id)| id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unusual_group_is_stored() {
        for (service, group, stored) in [
            (Some("web"), "service:web", false),
            (None, "family:job", false),
            (None, "service:web", true),
            (None, "nightly", true),
        ] {
            let (service, definition_arn) = (service.map(Into::into), "arn/job:7".into());
            let task = Task { service, definition_arn, ..Task::default() }.in_group(group);
            assert_eq!((&*task.group(), !task.group.is_empty()), (group, stored));
        }
    }

    #[test]
    fn an_id_is_the_end_of_an_arn_in_either_format() {
        for text in
            ["arn:aws:ecs:eu-west-1:1:task/t1", "arn:aws:ecs:eu-west-1:1:task/shop/t1", "t1"]
        {
            assert_eq!(short_id(text), "t1");
        }
    }
}
