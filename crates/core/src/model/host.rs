//! Hosts: EC2 instances, each with all its ECS registrations.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Attributes, FailedTask, Labels, Port, Resources, Task};

/// An EC2 instance id that is safe in a cluster query, a language with no way to escape text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct InstanceId(String);

impl InstanceId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for InstanceId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.strip_prefix("i-").unwrap_or_default();
        if (1..=32).contains(&digits.len()) && digits.bytes().all(|b| b.is_ascii_alphanumeric()) {
            return Ok(Self(text.to_owned()));
        }
        let start: String = text.chars().take(64).collect();
        Err(format!("{start:?} is not an EC2 instance id such as i-0123456789abcdef0"))
    }
}

impl TryFrom<String> for InstanceId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for InstanceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The state of a registration.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It takes tasks.
    Active,
    /// It takes no tasks, and services move theirs off it.
    Draining,
    /// It will soon take tasks. ECS refuses to drain it until then.
    Registering,
    /// It has no tasks and will get none: it failed to register, or is deregistering or gone.
    #[default]
    Defunct,
}

impl Status {
    /// Reads a container instance's `status`.
    pub fn read(status: &str) -> Self {
        match status {
            "ACTIVE" => Self::Active,
            "DRAINING" => Self::Draining,
            "INACTIVE" | "DEREGISTERING" | "REGISTRATION_FAILED" => Self::Defunct,
            // REGISTERING, or a state new to Ballast: no room, and no early release.
            _ => Self::Registering,
        }
    }
}

/// One ECS container instance.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Registration {
    pub arn: String,
    /// The EC2 instance id; the ARN where ECS gives none.
    pub host_id: String,
    pub status: Status,
    /// Its agent is connected.
    pub connected: bool,
    /// Its health checks fail, so ECS places nothing on it.
    pub impaired: bool,
    pub registered_at: Timestamp,
    /// What it has in all.
    pub registered: Resources,
    /// What it has free.
    pub remaining: Resources,
    /// The fixed ports in use.
    pub taken_ports: Arc<[Port]>,
    /// Running and pending tasks. ECS leaves out those that are stopping.
    pub task_count: u32,
    pub zone: Arc<str>,
    pub instance_type: Arc<str>,
    pub labels: Arc<Labels>,
    /// The names of its agent's capabilities. Like hosts share one set.
    pub capabilities: Arc<BTreeSet<String>>,
    pub attributes: Attributes,
}

impl Registration {
    /// Its agent is connected, and ECS doesn't call it IMPAIRED.
    pub(crate) fn is_sound(&self) -> bool {
        self.connected && !self.impaired
    }

    pub fn can_hold_tasks(&self) -> bool {
        matches!(self.status, Status::Active | Status::Draining)
    }

    /// Of one instance's registrations, the highest speaks for it.
    fn rank(&self) -> (bool, i64) {
        (self.connected, self.registered_at.as_second())
    }
}

/// One EC2 instance.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Host {
    /// The registration that speaks for it: the newest whose agent is connected.
    pub registration: Registration,
    /// The ARNs of its other registrations. Old agents registered afresh after a reboot.
    pub older: Vec<String>,
    /// Its tasks that have not stopped, if they were read. Those that are stopping are read only
    /// on a host with `ballast.retiring`.
    pub tasks: Option<Vec<Task>>,
    /// It is known which of them are protected.
    pub protection_read: bool,
    /// Those that have lately failed on it, if they were read.
    pub failed_tasks: Option<Vec<FailedTask>>,
}

impl From<Registration> for Host {
    fn from(registration: Registration) -> Self {
        Self {
            registration,
            older: Vec::new(),
            tasks: None,
            protection_read: false,
            failed_tasks: None,
        }
    }
}

impl Host {
    /// Groups the registrations that can hold tasks by instance, in order of instance id.
    pub fn gather(registrations: Vec<Registration>) -> Vec<Self> {
        let mut hosts: Vec<_> = registrations.into_iter().map(Self::from).collect();
        hosts.retain(|host| host.registration.can_hold_tasks());
        hosts.sort_unstable_by(|a, b| {
            let (a, b) = (&a.registration, &b.registration);
            a.host_id.cmp(&b.host_id).then(b.rank().cmp(&a.rank())).then(a.arn.cmp(&b.arn))
        });
        // A listing that shifts between pages can name a registration twice.
        hosts.dedup_by(|a, b| a.registration.arn == b.registration.arn);
        hosts.dedup_by(|older, host| {
            let same = older.id() == host.id();
            if same {
                host.registration.task_count += older.registration.task_count;
                host.registration.attributes.keep |= older.registration.attributes.keep;
                host.registration.attributes.interrupted |=
                    older.registration.attributes.interrupted;
                host.registration.attributes.replace |= older.registration.attributes.replace;
                host.older.push(older.registration.arn.clone());
            }
            same
        });
        hosts
    }

    /// The EC2 instance id.
    pub fn id(&self) -> &str {
        &self.registration.host_id
    }

    /// The ARNs of all its registrations.
    pub fn arns(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.registration.arn).chain(&self.older)
    }

    pub fn takes_tasks(&self) -> bool {
        self.registration.status == Status::Active && self.registration.is_sound()
    }

    /// Its tasks, as far as they were read.
    pub(crate) fn known_tasks(&self) -> &[Task] {
        self.tasks.as_deref().unwrap_or_default()
    }

    /// It has tasks, and they were not read.
    pub(crate) fn is_unread(&self) -> bool {
        self.tasks.is_none() && self.registration.task_count > 0
    }

    pub(crate) fn gpus_in_use(&self) -> u32 {
        self.registration.registered.gpus.saturating_sub(self.free().gpus)
    }

    /// What it has free, whether or not it takes tasks.
    pub(crate) fn free(&self) -> Resources {
        let Registration { registered, remaining, .. } = self.registration;
        // It is unconfirmed that ECS leaves the GPUs in use out of the remaining ones.
        let gpus_in_use = self.known_tasks().iter().map(|task| task.shape.size.gpus).sum();
        Resources {
            gpus: remaining.gpus.min(registered.gpus.saturating_sub(gpus_in_use)),
            ..remaining
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{HOST, at, registration};

    #[test]
    fn the_newest_connected_registration_speaks_for_its_host() {
        let of_b = |arn: &str, second, connected| Registration {
            arn: arn.into(),
            registered_at: at(second),
            connected,
            task_count: 2,
            ..registration("b", Status::Active)
        };
        let kept = Attributes { keep: true, ..Attributes::default() };
        let hosts = Host::gather(vec![
            Registration { attributes: kept.clone(), ..of_b("old", 0, true) },
            of_b("new", 10, true),
            Registration { attributes: kept, ..of_b("lost", 20, false) },
            of_b("new", 10, true),
            registration("c", Status::Defunct),
            registration("d", Status::Registering),
            registration("a", Status::Draining),
        ]);
        let [a, b] = &hosts[..] else { panic!("{hosts:?}") };
        assert_eq!((a.id(), b.id()), ("a", "b"));
        assert_eq!(Vec::from_iter(b.arns()), ["new", "old", "lost"]);
        assert_eq!((b.registration.task_count, b.registration.attributes.keep), (6, true));
    }

    #[test]
    fn instance_ids_come_in_both_lengths() {
        for text in ["i-1a2b3c4d", HOST] {
            assert_eq!(text.parse::<InstanceId>().unwrap().as_str(), text);
        }
    }
}
