//! How `doctor` ends on a cluster without Ballast: the mode that suits it, what to change, and the
//! deployment to paste.

mod deployment;
mod quote;

use ballast_core::fleet::{self, Finding, Fleet};
use ballast_core::model::{Group, Snapshot, TerminationHook};
use ballast_core::settings::{CapacitySettings, Headroom, ScalingMode};
use jiff::Timestamp;
use serde::Serialize;

use super::facts::{Facts, GroupFacts, Known, Unknown};
use super::scaling::{fix_for, has_member_of};
use super::{Checked, Outcome};
use crate::output::{BOLD, labelled, some_of};
use deployment::Deployment;
pub(super) use deployment::Tool;

/// The checks whose findings the deployment itself ends.
const ENDED_BY_DEPLOYING: [&str; 2] = ["hook", "functions"];

/// What the user asked for.
pub(super) struct Request<'a> {
    pub(super) tool: Tool,
    pub(super) profile: Option<&'a str>,
    /// The variables that flags gave.
    pub(super) given: Vec<&'static str>,
}

#[derive(Debug, Serialize)]
pub(super) struct Start {
    pub(super) mode: String,
    pub(super) reason: String,
    /// What to change before deploying.
    pub(super) first: Vec<String>,
    /// What to do once the dry run looks right.
    pub(super) then: Vec<String>,
    pub(super) deployment: String,
    #[serde(skip)]
    how: String,
}

impl Start {
    /// `None` if a function is deployed.
    pub(super) fn of(
        facts: &Facts,
        checks: &[Checked],
        request: &Request<'_>,
    ) -> Known<Option<Self>> {
        if !facts.functions.as_ref()?.is_empty() {
            return Ok(None);
        }
        if facts.may_hide_functions {
            facts.groups.as_ref()?.iter().try_for_each(lacks_deployment)?;
        }
        facts.snapshot()?;
        let ours = facts.groups.as_ref()?.iter().filter(|group| group.is_ours);
        let groups = ours.map(with_policies).collect::<Known<Vec<_>>>()?;
        if groups.iter().any(|group| group.policies.iter().any(|it| group.is_managed_scaling(it))) {
            facts.providers()?;
        }
        let cluster = Snapshot { groups, ..facts.seen.clone() };
        let mut settings = facts.settings.clone()?;
        let (mode, reason) = choose(&cluster, &settings);
        settings.mode = mode;

        // The headroom takes the place of the hosts that a target under 100% keeps empty.
        let mut given = request.given.clone();
        let lowest = cluster.groups.iter().filter_map(|group| target(&cluster, group)).min();
        if let Some(target @ ..100) = lowest.filter(|_| mode.acts() && !given.contains(&"HEADROOM"))
        {
            settings.headroom = Headroom::Percent(fleet::headroom_like(target));
            given.push("HEADROOM");
        }

        let deployment = Deployment::new(&cluster.groups, &settings, &given, request)?;
        let mut first = deployment.refusals();
        first.extend(findings_to_fix(checks));
        let mut then = Vec::new();
        if mode.acts() {
            first
                .extend(cluster.groups.iter().flat_map(|it| change_first(&cluster, it, &settings)));
            first
                .push("Remove any desired capacity from the code that deploys your groups.".into());
            then.push(format!("When the dry run looks right, deploy {mode} in its place."));
            then.extend(cluster.groups.iter().flat_map(|group| hand_over(&cluster, group)));
        }
        Ok(Some(Self {
            mode: mode.to_string(),
            reason,
            first,
            then,
            how: deployment.how(),
            deployment: deployment.text(),
        }))
    }

    /// The deployment comes last, and is not wrapped.
    pub(super) fn text(&self) -> String {
        let Self { mode, reason, first, then, deployment, how } = self;
        let line = |label: &str, text: &str| labelled(label, BOLD, 8, text) + "\n";
        let list = |label: &str, items: &[String]| -> String {
            let labels = [label].into_iter().chain(std::iter::repeat(""));
            let item = |(label, text): (&str, &String)| {
                labelled(&format!("{label:8}-"), BOLD, 10, text) + "\n"
            };
            labels.zip(items).map(item).collect()
        };
        let (mode, how) = (line("Mode", &format!("{mode}: {reason}")), line("Deploy", how));
        format!("{mode}{}{how}{}\n{deployment}", list("First", first), list("Then", then))
    }
}

/// Fails if the group has a hook and a queue that are named as the templates name them.
fn lacks_deployment(group: &GroupFacts) -> Known<()> {
    let deployment = group.hooks.as_ref()?.iter().find_map(|hook| {
        let name = hook.target.as_ref()?.rsplit(':').next()?.strip_suffix("-lifecycle-hook")?;
        TerminationHook::is_called(&hook.name, &format!("{name}-drain")).then_some(name)
    });
    let Some(name) = deployment else { return Ok(()) };
    Err(Unknown(format!(
        "{} has the hook of a deployment named {name}, so upgrade that stack or module instead. \
         Until then, only lambda:ListFunctions finds its functions",
        group.name
    )))
}

fn with_policies(group: &GroupFacts) -> Known<Group> {
    let of_group = |why: &Unknown| Unknown(format!("{}: {}", group.name, why.0));
    let seen = group.seen.as_ref().map_err(of_group)?.clone();
    let policies = group.policies.as_ref()?.iter().map(|policy| policy.name.clone()).collect();
    Ok(Group { policies, ..seen })
}

/// The target of the group's managed scaling, if it has that.
fn target(cluster: &Snapshot, group: &Group) -> Option<u32> {
    group.provider(cluster.providers.as_ref()?)?.target_percent
}

/// What the scaler would say against sizing the group.
fn objections(cluster: &Snapshot, group: &Group, settings: &CapacitySettings) -> Vec<Finding> {
    let alone = Snapshot { groups: vec![group.clone()], ..cluster.clone() };
    fleet::objections(&Fleet::new(&alone), settings, Timestamp::now())
}

fn choose(cluster: &Snapshot, settings: &CapacitySettings) -> (ScalingMode, String) {
    let groups = &cluster.groups;
    if groups.iter().all(|group| group.weighted || group.operator.is_some()) {
        let why = "Ballast can't size a group whose capacity is weighted, or that another service \
                   operates. It drains the hosts, and publishes metrics for your scaling policies.";
        return (ScalingMode::Alarms, why.into());
    }
    let direct =
        |why: &str| (ScalingMode::Direct, format!("Ballast adds and removes hosts, {why}."));
    if let Some(group) = groups.iter().find(|group| target(cluster, group).is_none()) {
        return direct(&format!("as {} has no ECS managed scaling", group.name));
    }

    let consolidating = CapacitySettings { mode: ScalingMode::Consolidate, ..settings.clone() };
    let mut objections = groups.iter().flat_map(|group| objections(cluster, group, &consolidating));
    let mut replicas = cluster.services.iter().filter(|service| !service.daemon);
    let unserved = replicas.find_map(|service| match service {
        _ if service.strategy.is_empty() => Some((service.name.clone(), "has a launch type")),
        _ if has_member_of(service) => Some((service.name.clone(), "has a memberOf constraint")),
        _ => None,
    });
    let too_large = || {
        objections.find_map(|objection| match objection {
            Finding::TooLargeForEcs(name) => Some((name, "doesn't fit the smallest instance type")),
            _ => None,
        })
    };
    match unserved.or_else(too_large) {
        Some((service, fault)) => direct(&format!(
            "beside ECS managed scaling, which may add none for {service}: that service {fault}"
        )),
        None => {
            let why = "ECS managed scaling goes on adding hosts, and Ballast removes those that \
                       aren't needed. If tasks then wait too long for room, use direct.";
            (ScalingMode::Consolidate, why.into())
        }
    }
}

fn findings_to_fix(checks: &[Checked]) -> Option<String> {
    let found = checks.iter().filter(|it| matches!(it.outcome, Outcome::Finding { .. }));
    let mut names = Vec::from_iter(found.map(|it| it.check));
    names.retain(|name| !ENDED_BY_DEPLOYING.contains(name));
    names.dedup();
    (!names.is_empty())
        .then(|| format!("Fix what is found above: {}.", some_of(&names, usize::MAX)))
}

/// What would keep the mode from acting, and is safe to change before it does.
fn change_first(cluster: &Snapshot, group: &Group, settings: &CapacitySettings) -> Vec<String> {
    let mut changes = Vec::new();
    if group.min >= group.max {
        changes
            .push(format!("Its minimum and maximum size are both {}. Set them apart.", group.max));
    }
    let needed = ["Launch", "Terminate", "AlarmNotification"].into_iter();
    let suspended = needed.filter(|process| group.suspends(process));
    changes.extend(suspended.map(|process| format!("Resume its {process} process.")));
    for objection in objections(cluster, group, settings) {
        match objection {
            // The first two are for `hand_over`.
            Finding::Steered(_) | Finding::KeepsSpareHosts(_) | Finding::LaunchSuspended => {}
            _ => changes.push(fix_for(&objection).into()),
        }
    }
    changes.iter().map(|change| format!("{}: {change}", group.name)).collect()
}

/// What sizes the group today, and so must stay until Ballast acts.
fn hand_over(cluster: &Snapshot, group: &Group) -> Vec<String> {
    let (name, mut steps) = (&group.name, Vec::new());
    let own = Vec::from_iter(group.policies.iter().filter(|it| !group.is_managed_scaling(it)));
    if !own.is_empty() {
        let own = some_of(&own, usize::MAX);
        steps.push(format!("{name}: After that, remove its scaling policies: {own}."));
    }
    if let Some(target @ ..100) = target(cluster, group) {
        steps.push(format!(
            "{name}: After that, raise its capacity provider's target from {target} to 100. The \
             headroom takes its place."
        ));
    }
    steps
}
