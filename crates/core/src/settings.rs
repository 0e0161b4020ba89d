//! The functions' settings, read from variables and checked once, at start.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use jiff::SignedDuration;

/// Auto Scaling ends any lifecycle action after 48 hours.
pub(crate) const LONGEST_DRAIN_SECONDS: u32 = 172_800;
/// A cluster has 20 capacity providers at most.
pub const MOST_GROUPS: usize = 20;

/// A variable that is missing or holds a bad value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SettingError {
    /// It is required, and unset or empty.
    #[error("{name} is not set: expected {accepted}")]
    Missing { name: &'static str, accepted: String },
    #[error("{name}={value:?} is not valid: expected {accepted}")]
    Invalid { name: &'static str, value: String, accepted: String },
}

/// Named variables. Spaces around a value don't matter, and an empty value is unset.
#[derive(Clone, Copy)]
pub struct Variables<'a>(pub &'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    /// The variable's text, if it is set.
    pub fn text(self, name: &str) -> Option<String> {
        (self.0)(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// The variable's value, if it is set. `parse` returns `None` for a bad one.
    pub fn optional<T>(
        self,
        name: &'static str,
        accepted: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, SettingError> {
        let Some(value) = self.text(name) else { return Ok(None) };
        parse(&value).map(Some).ok_or_else(|| SettingError::Invalid {
            name,
            value,
            accepted: accepted.to_owned(),
        })
    }

    /// Like [`Self::optional`], but unset is an error.
    pub fn required<T>(
        self,
        name: &'static str,
        accepted: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, SettingError> {
        self.optional(name, accepted, parse)?
            .ok_or_else(|| SettingError::Missing { name, accepted: accepted.to_owned() })
    }

    /// A whole number within `range`, if the variable is set.
    pub fn number(
        self,
        name: &'static str,
        range: RangeInclusive<u32>,
    ) -> Result<Option<u32>, SettingError> {
        let accepted = format!("a whole number from {} to {}", range.start(), range.end());
        self.optional(name, &accepted, |text| text.parse().ok().filter(|n| range.contains(n)))
    }

    fn seconds(
        self,
        name: &'static str,
        range: RangeInclusive<u32>,
        default: u32,
    ) -> Result<SignedDuration, SettingError> {
        Ok(SignedDuration::from_secs(self.number(name, range)?.unwrap_or(default).into()))
    }

    /// Seconds until a host is ended. Any healthy host could be a minute or two late.
    fn patience(self, name: &'static str, default: u32) -> Result<SignedDuration, SettingError> {
        let seconds = self.optional(name, "0, or a whole number from 300 to 86400", |text| {
            text.parse().ok().filter(|seconds| matches!(seconds, 0 | 300..=86_400))
        })?;
        Ok(SignedDuration::from_secs(seconds.unwrap_or(default).into()))
    }

    fn size(self, name: &'static str) -> Result<Option<u32>, SettingError> {
        let size = self.optional(name, "a whole number above 0, or auto", |text| {
            if text.eq_ignore_ascii_case("auto") {
                return Some(None);
            }
            text.parse().ok().filter(|&size| size > 0).map(Some)
        })?;
        Ok(size.flatten())
    }

    fn headroom(self) -> Result<Headroom, SettingError> {
        let accepted = "a whole number from 0 to 10000, or a percentage from 0% to 100%";
        let headroom = self.optional("HEADROOM", accepted, |text| {
            let up_to =
                |text: &str, most| text.trim_end().parse().ok().filter(|&n: &u32| n <= most);
            match text.strip_suffix('%') {
                Some(percent) => up_to(percent, 100).map(Headroom::Percent),
                None => up_to(text, 10_000).map(Headroom::Slots),
            }
        })?;
        Ok(headroom.unwrap_or(Headroom::Slots(2)))
    }

    /// The groups' names, the most preferred first.
    pub fn groups(self) -> Result<Vec<String>, SettingError> {
        let accepted = format!("up to {MOST_GROUPS} different group names, separated by commas");
        let listed = self.optional("AUTO_SCALING_GROUPS", &accepted, |text| {
            let names = Vec::from_iter(text.split(',').map(|name| name.trim().to_owned()));
            let is_valid = |(nth, name): (usize, &String)| {
                (1..=255).contains(&name.len()) && !names[..nth].contains(name)
            };
            (names.len() <= MOST_GROUPS && names.iter().enumerate().all(is_valid)).then_some(names)
        })?;
        let listed = listed.unwrap_or_default();
        let unlisted = self.text("AUTO_SCALING_GROUP").filter(|name| !listed.contains(name));
        Ok(unlisted.into_iter().chain(listed).collect())
    }

    fn cluster(self) -> Result<ClusterId, SettingError> {
        self.required("CLUSTER", "an ECS cluster's name or ARN", ClusterId::parse)
    }
}

/// Whether `text` is an HTTP or HTTPS address.
pub fn is_url(text: &str) -> bool {
    let rest = text.strip_prefix("https://").or_else(|| text.strip_prefix("http://"));
    rest.is_some_and(|rest| !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_graphic()))
}

const NAMESPACES: &str = "a CloudWatch namespace: up to 255 ASCII characters, not under AWS/";

fn namespace(text: &str) -> Option<String> {
    let printable = text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    let reserved = text.starts_with("AWS/") || text.starts_with(':');
    (printable && !reserved && text.len() <= 255).then(|| text.to_owned())
}

/// An ECS cluster's name or ARN.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClusterId(String);

impl ClusterId {
    fn parse(text: &str) -> Option<Self> {
        let id = Self(text.to_owned());
        let name = id.name();
        let legal = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        (legal && (1..=255).contains(&name.len())).then_some(id)
    }

    /// As it was given, for ECS.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name alone, for a metric's dimension.
    pub fn name(&self) -> &str {
        match self.0.split_once(":cluster/") {
            Some((prefix, name)) if prefix.starts_with("arn:") => name,
            _ => &self.0,
        }
    }
}

/// The settings of `drain-instance`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DrainSettings {
    pub cluster: ClusterId,
    /// `NAMESPACE`. Without it there are no metrics.
    pub namespace: Option<String>,
    /// `AUTO_SCALING_GROUP` and `AUTO_SCALING_GROUPS`. With none, any group's notices are handled.
    pub groups: Vec<String>,
    /// `LIFECYCLE_HOOK`.
    pub hook: Option<String>,
    pub queue_url: String,
    /// `DRAINING_TIMEOUT`.
    pub timeout: SignedDuration,
    /// `STOP_TASKS_BEFORE_TIMEOUT`. Zero never stops a task.
    pub(crate) stop_tasks_before: SignedDuration,
    /// `RECURSIVE_LOOP` is `allow`.
    pub loop_allowed: bool,
}

impl DrainSettings {
    pub fn read(vars: Variables<'_>) -> Result<Self, SettingError> {
        let loop_allowed = vars.optional("RECURSIVE_LOOP", "allow or terminate", |text| {
            let allow = text.eq_ignore_ascii_case("allow");
            (allow || text.eq_ignore_ascii_case("terminate")).then_some(allow)
        })?;
        let groups = vars.groups()?;
        Ok(Self {
            cluster: vars.cluster()?,
            namespace: vars.optional("NAMESPACE", NAMESPACES, namespace)?,
            groups,
            hook: vars.text("LIFECYCLE_HOOK"),
            queue_url: vars.required("QUEUE_URL", "a standard SQS queue's URL", |text| {
                // A FIFO queue can't delay a single message.
                (is_url(text) && !text.ends_with(".fifo")).then(|| text.to_owned())
            })?,
            timeout: vars.seconds("DRAINING_TIMEOUT", 60..=LONGEST_DRAIN_SECONDS, 1800)?,
            stop_tasks_before: vars.seconds(
                "STOP_TASKS_BEFORE_TIMEOUT",
                0..=LONGEST_DRAIN_SECONDS,
                660,
            )?,
            loop_allowed: loop_allowed.unwrap_or(false),
        })
    }

    /// Whether this group's notices are handled.
    pub fn serves_group(&self, name: &str) -> bool {
        self.groups.is_empty() || self.groups.iter().any(|ours| ours == name)
    }

    /// Whether the notices of a hook of this name are handled.
    pub fn answers_hook(&self, name: &str) -> bool {
        self.hook.as_ref().is_none_or(|ours| ours == name)
    }

    /// EventBridge reports every hook of the account, so its notices count only once ours is named.
    pub fn takes_notices_from_eventbridge(&self) -> bool {
        !self.groups.is_empty() && self.hook.is_some()
    }
}

/// What the scaler does beyond publishing the metric.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScalingMode {
    /// Nothing: alarms on the metric size the group.
    Alarms,
    /// Logs the plan.
    DryRun,
    /// Applies the plan.
    Direct,
    /// Applies the plan, but leaves launches to ECS managed scaling.
    Consolidate,
}

impl ScalingMode {
    /// Whether it applies its plans.
    pub fn acts(self) -> bool {
        matches!(self, Self::Direct | Self::Consolidate)
    }

    /// The mode whose plan an operator is shown: this one if it acts, or else `direct`.
    pub fn or_direct(self) -> Self {
        if self.acts() { self } else { Self::Direct }
    }
}

impl FromStr for ScalingMode {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let modes = [Self::Alarms, Self::DryRun, Self::Direct, Self::Consolidate];
        modes.into_iter().find(|mode| mode.to_string().eq_ignore_ascii_case(text)).ok_or(())
    }
}

impl fmt::Display for ScalingMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Alarms => "alarms",
            Self::DryRun => "dry-run",
            Self::Direct => "direct",
            Self::Consolidate => "consolidate",
        })
    }
}

/// The room to keep free.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Headroom {
    Slots(u32),
    /// Of the reserved room.
    Percent(u32),
}

impl Headroom {
    /// 0 for a percentage.
    pub fn slots(self) -> u32 {
        if let Self::Slots(slots) = self { slots } else { 0 }
    }

    pub fn percent(self) -> Option<u32> {
        if let Self::Percent(percent) = self { Some(percent) } else { None }
    }
}

impl fmt::Display for Headroom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Slots(slots) => write!(f, "{slots}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

/// The settings of `schedulable-containers`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CapacitySettings {
    pub cluster: ClusterId,
    pub namespace: String,
    /// `AUTO_SCALING_GROUP` and `AUTO_SCALING_GROUPS`, the most preferred first. A mode that plans has
    /// at least one.
    pub groups: Vec<String>,
    /// `CONTAINER_MAX_CPU`; `None` is `auto`.
    pub cpu: Option<u32>,
    /// `CONTAINER_MAX_MEMORY`; `None` is `auto`.
    pub memory_mib: Option<u32>,
    pub awsvpc_tasks_per_host: Option<u32>,
    /// `SCALING_MODE`.
    pub mode: ScalingMode,
    pub headroom: Headroom,
    pub scale_in_after: SignedDuration,
    /// `MAX_SCALE_OUT_STEP`, in hosts.
    pub max_scale_out_step: u32,
    /// `DISRUPTION_BUDGET`.
    pub disruption_budget_percent: u32,
    /// `REGISTRATION_TIMEOUT`. Zero never replaces an instance that has not registered.
    pub registration_timeout: SignedDuration,
    /// `REPLACE_DISCONNECTED_AFTER`. Zero never replaces a disconnected host that has tasks.
    pub replace_disconnected_after: SignedDuration,
    pub state_table: Option<String>,
    /// `REQUIRED_HOOK`: a group that lacks this hook is reported.
    pub required_hook: Option<String>,
}

impl CapacitySettings {
    pub fn read(vars: Variables<'_>) -> Result<Self, SettingError> {
        let mode = vars
            .optional("SCALING_MODE", "alarms, dry-run, direct or consolidate", |text| {
                text.parse().ok()
            })?
            .unwrap_or(ScalingMode::Alarms);
        let groups = vars.groups()?;
        if groups.is_empty() && mode != ScalingMode::Alarms {
            return Err(SettingError::Missing {
                name: "AUTO_SCALING_GROUP",
                accepted: format!(
                    "the group's name, or several in AUTO_SCALING_GROUPS, which \
                     SCALING_MODE={mode} needs"
                ),
            });
        }
        let headroom = vars.headroom()?;
        Ok(Self {
            cluster: vars.cluster()?,
            namespace: vars.required("NAMESPACE", NAMESPACES, namespace)?,
            groups,
            cpu: vars.size("CONTAINER_MAX_CPU")?,
            memory_mib: vars.size("CONTAINER_MAX_MEMORY")?,
            awsvpc_tasks_per_host: vars.number("AWSVPC_TASKS_PER_HOST", 1..=1000)?,
            mode,
            headroom,
            scale_in_after: vars.seconds("SCALE_IN_AFTER", 0..=86_400, 300)?,
            max_scale_out_step: vars.number("MAX_SCALE_OUT_STEP", 1..=1000)?.unwrap_or(100),
            disruption_budget_percent: vars.number("DISRUPTION_BUDGET", 1..=100)?.unwrap_or(20),
            registration_timeout: vars.patience("REGISTRATION_TIMEOUT", 900)?,
            replace_disconnected_after: vars.patience("REPLACE_DISCONNECTED_AFTER", 0)?,
            required_hook: vars.text("REQUIRED_HOOK"),
            state_table: vars.optional(
                "STATE_TABLE",
                "a DynamoDB table's name or ARN",
                |text| {
                    let legal =
                        text.bytes().all(|b| b.is_ascii_alphanumeric() || b"_.-:/".contains(&b));
                    (legal && (3..=1024).contains(&text.len())).then(|| text.to_owned())
                },
            )?,
        })
    }

    /// Whether the shape comes, in whole or in part, from the cluster's services.
    pub fn shape_is_auto(&self) -> bool {
        self.cpu.is_none() || self.memory_mib.is_none()
    }
}

#[cfg(test)]
mod tests;
