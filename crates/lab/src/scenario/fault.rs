//! `[[fault]]`: what befalls hosts, groups, calls and the functions.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde::Deserialize;

use super::check::first;
use super::values::{Count, HostNumber, Name, Within, Zone};
use super::{MOST_MINUTES, Scenario};
use crate::input::seconds;

/// Those that the functions call.
const ACTIONS: [&str; 33] = [
    "autoscaling:CompleteLifecycleAction",
    "autoscaling:DescribeAutoScalingGroups",
    "autoscaling:DescribeInstanceRefreshes",
    "autoscaling:DescribeLifecycleHooks",
    "autoscaling:DescribePolicies",
    "autoscaling:DescribeScalingActivities",
    "autoscaling:PutLifecycleHook",
    "autoscaling:RecordLifecycleActionHeartbeat",
    "autoscaling:SetDesiredCapacity",
    "autoscaling:TerminateInstanceInAutoScalingGroup",
    "cloudwatch:GetMetricData",
    "cloudwatch:PutMetricData",
    "dynamodb:GetItem",
    "dynamodb:PutItem",
    "ec2:DescribeInstanceTypes",
    "ec2:DescribeLaunchTemplateVersions",
    "ec2:DescribeSubnets",
    "ecs:DeleteAttributes",
    "ecs:DescribeCapacityProviders",
    "ecs:DescribeContainerInstances",
    "ecs:DescribeServices",
    "ecs:DescribeTaskDefinition",
    "ecs:DescribeTasks",
    "ecs:GetTaskProtection",
    "ecs:ListContainerInstances",
    "ecs:ListServices",
    "ecs:ListTasks",
    "ecs:PutAttributes",
    "ecs:StopTask",
    "ecs:UpdateContainerInstancesState",
    "iam:SimulatePrincipalPolicy",
    "sqs:GetQueueAttributes",
    "sqs:SendMessage",
];

/// One `[[fault]]` table.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub kind: FaultKind,
    pub(crate) at: Moment,
    pub(crate) until: Option<Moment>,
    every: Option<Within<1, MOST_MINUTES>>,
    pub(crate) hosts: Option<Vec<HostNumber>>,
    pub(crate) group: Option<Name>,
    pub(crate) count: Option<Count>,
    pub(crate) zone: Option<Zone>,
    pub(crate) service: Option<Name>,
    pub(crate) process: Option<Process>,
    actions: Option<Vec<Actions>>,
    chance: Option<Chance>,
}

/// `docs/scenarios.md` says what each does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    Disconnect,
    Lose,
    SpotInterruption,
    ReservationInterruption,
    Impaired,
    Detach,
    Standby,
    Terminate,
    ScaleIn,
    CompleteLifecycleAction,
    RegisterAgain,
    Drain,
    Keep,
    Replace,
    Protect,
    ProtectTasks,
    TasksFailToStart,
    TasksStayPending,
    LaunchesFail,
    LaunchesNeverJoin,
    SetDesired,
    Refresh,
    Suspend,
    Pause,
    Unlist,
    CallsFail,
    CallsThrottled,
    CallsDenied,
    CallsHang,
    RepliesLost,
    StaleReads,
    ShortPages,
    MessagesDuplicated,
    MessagesReordered,
    Crashes,
    DrainerThrottled,
    DrainerFails,
    QueueDeleted,
    HookRoleDenied,
    HookDeleted,
    Redrive,
    ScalerRestarts,
    RecordLost,
    RunsOverlap,
}

/// What a kind of fault strikes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Struck {
    Hosts,
    /// The starts of tasks.
    Starts,
    Group,
    Calls,
    Functions,
}

impl FaultKind {
    /// What it strikes, whether it lasts, and the keys that it takes beyond its times.
    fn row(self) -> (Struck, bool, &'static [&'static str]) {
        use {FaultKind::*, Struck::*};
        const HOSTS: &[&str] = &["hosts", "group", "count"];
        match self {
            Disconnect | Impaired | Drain | Keep | Replace | ProtectTasks => (Hosts, true, HOSTS),
            Lose | SpotInterruption | Terminate | ScaleIn => (Hosts, false, HOSTS),
            CompleteLifecycleAction | RegisterAgain | Protect => (Hosts, false, HOSTS),
            ReservationInterruption | Detach | Standby => (Hosts, false, HOSTS),
            TasksFailToStart | TasksStayPending => {
                (Starts, true, &["service", "hosts", "group", "count"])
            }
            LaunchesFail | Pause | Unlist => (Group, true, &["group"]),
            LaunchesNeverJoin => (Group, true, &["group", "count", "zone"]),
            Suspend => (Group, true, &["group", "process"]),
            SetDesired => (Group, false, &["group", "count"]),
            Refresh | HookDeleted => (Group, false, &["group"]),
            CallsFail | CallsThrottled | CallsHang | RepliesLost => {
                (Calls, true, &["actions", "chance"])
            }
            CallsDenied => (Calls, true, &["actions"]),
            StaleReads | ShortPages | MessagesDuplicated | MessagesReordered | Crashes => {
                (Calls, true, &["chance"])
            }
            DrainerThrottled | DrainerFails | QueueDeleted | HookRoleDenied => {
                (Functions, true, &[])
            }
            Redrive | ScalerRestarts | RecordLost | RunsOverlap => (Functions, false, &[]),
        }
    }

    pub fn strikes(self) -> Struck {
        self.row().0
    }

    /// Whether it is in force until its `until`. The others happen in an instant.
    pub fn lasts(self) -> bool {
        self.row().1
    }
}

/// Minutes in the file, where they may have a fraction, and seconds here.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "f64")]
pub(crate) struct Moment(pub(crate) u64);

impl TryFrom<f64> for Moment {
    type Error = String;

    fn try_from(minutes: f64) -> Result<Self, String> {
        let moment = Self((minutes * 60.0).round() as u64);
        let is_within = (0.0..=f64::from(MOST_MINUTES)).contains(&minutes);
        is_within.then_some(moment).ok_or(format!("expected a number from 0 to {MOST_MINUTES}"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
struct Chance(f64);

impl TryFrom<f64> for Chance {
    type Error = &'static str;

    fn try_from(chance: f64) -> Result<Self, Self::Error> {
        // A listing whose every page is cut short might never end.
        let is_within = (0.0..=0.99).contains(&chance);
        is_within.then_some(Self(chance)).ok_or("expected a chance from 0 to 0.99")
    }
}

/// An action, or as in IAM, those that begin with what comes before a `*`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct Actions(Vec<&'static str>);

impl TryFrom<String> for Actions {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let matches = |action: &&str| match text.strip_suffix('*') {
            Some(prefix) => action.starts_with(prefix),
            None => *action == text,
        };
        Some(Self(ACTIONS.into_iter().filter(matches).collect()))
            .filter(|actions| !actions.0.is_empty())
            .ok_or("expected an action that Ballast calls, such as ecs:ListTasks or ecs:*")
    }
}

/// Auto Scaling's processes that the simulator has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub(crate) enum Process {
    Launch,
    Terminate,
    AlarmNotification,
    AZRebalance,
}

impl Fault {
    /// The seconds at which it is in force, in a scenario that ends at this one.
    pub fn spans(&self, end: u64) -> Vec<RangeInclusive<u64>> {
        if self.kind.lasts() {
            return vec![self.at.0..=self.until.map_or(end, |until| until.0)];
        }
        let times = std::iter::successors(Some(self.at.0), |&at| self.next_after(at));
        times.take_while(|&at| at <= end).map(|at| at..=at).collect()
    }

    /// When it happens again, if it does, after happening at this second.
    pub(crate) fn next_after(&self, second: u64) -> Option<u64> {
        let next = second + seconds(self.every?.0);
        self.until.is_none_or(|until| next < until.0).then_some(next)
    }

    /// How often it begins in a run of so many minutes.
    pub(super) fn times(&self, minutes: u32) -> u64 {
        let end = self.until.map_or(seconds(minutes), |until| until.0.min(seconds(minutes)));
        self.every.map_or(1, |every| end.saturating_sub(self.at.0).div_ceil(seconds(every.0)))
    }

    /// The actions whose every call it strikes.
    pub fn actions(&self) -> impl Iterator<Item = &'static str> {
        self.actions.iter().flatten().flat_map(|actions| actions.0.iter().copied())
    }

    /// The share of all calls or messages that it strikes.
    pub fn chance(&self) -> Option<f64> {
        self.chance.map(|chance| chance.0)
    }

    /// The group that it names, or else the first.
    pub fn group<'a>(&self, scenario: &'a Scenario) -> &'a str {
        scenario.groups[scenario.group_index(self.group.as_ref()).unwrap_or(0)].name()
    }

    pub(super) fn problem(&self, scenario: &Scenario) -> Option<String> {
        let (struck, lasts, keys) = self.kind.row();
        let given = [
            ("hosts", self.hosts.is_some()),
            ("group", self.group.is_some()),
            ("count", self.count.is_some()),
            ("zone", self.zone.is_some()),
            ("service", self.service.is_some()),
            ("process", self.process.is_some()),
            ("actions", self.actions.is_some()),
            ("chance", self.chance.is_some()),
        ];
        let stray = given.into_iter().find(|(key, is_given)| *is_given && !keys.contains(key));
        if let Some((key, _)) = stray {
            let keys = [&["at", "until"], keys].concat().join(", ");
            return Some(format!("can have no {key}: its kind takes {keys}"));
        }
        let (names_hosts, is_counted) = (self.hosts.is_some(), self.count.is_some());
        let is_empty = self.hosts.as_ref().is_some_and(Vec::is_empty)
            || self.actions.as_ref().is_some_and(Vec::is_empty);
        let sets_desired = self.kind == FaultKind::SetDesired;
        let is_vague = struck == Struck::Calls && self.actions.is_some() == self.chance.is_some();
        let unlisted = scenario.faults.iter().filter(|fault| fault.kind == FaultKind::Unlist);
        let unlists_all = self.kind == FaultKind::Unlist
            && BTreeSet::from_iter(unlisted.map(|f| f.group(scenario))).len()
                == scenario.groups.len();
        let group = scenario.group_index(self.group.as_ref()).map(|index| &scenario.groups[index]);
        let is_elsewhere = group.zip(self.zone).is_some_and(|(group, zone)| !group.spans(zone));
        let is_unknown = |name: &Name| scenario.services.iter().all(|known| known.name != name.0);
        first([
            (is_elsewhere, "is in a zone that its group doesn't span"),
            (self.zone.is_some() && is_counted, "has both a zone and a count"),
            (self.service.as_ref().is_some_and(is_unknown), "names a service that is not defined"),
            (unlists_all, "leaves the scaler no group"),
            (names_hosts && self.group.is_some(), "has both hosts and a group"),
            (names_hosts && is_counted, "has both hosts and a count"),
            (is_empty, "has an empty list"),
            (is_vague, &format!("needs exactly one key of these: {}", keys.join(", "))),
            (sets_desired && !is_counted, "needs a count"),
            (!sets_desired && self.count == Some(Within(0)), "needs a count above 0"),
            (self.kind == FaultKind::Suspend && self.process.is_none(), "needs a process"),
            (lasts && self.every.is_some(), "lasts, so it can have no every"),
            (
                !lasts && self.until.is_some() && self.every.is_none(),
                "happens in an instant, so it can have no until unless it has every",
            ),
            (
                self.until.is_some_and(|until| until <= self.at),
                "needs an until that is later than its at",
            ),
        ])
        .or_else(|| scenario.unknown_group(self.group.as_ref()))
    }
}
