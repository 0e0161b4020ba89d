//! Checks for what makes a group the wrong size.

use std::collections::BTreeMap;

use ballast_aws::operator::{Alarm, Function, ScalingPolicy};
use ballast_core::fleet::{self, Cramped, Finding, Fleet, Freeze, Memory};
use ballast_core::log::counted;
use ballast_core::model::{Service, Snapshot};
use ballast_core::settings::{CapacitySettings, ScalingMode};
use jiff::Timestamp;

use super::facts::{Facts, GroupFacts, Known, Unknown, parse};
use super::functions::no_scaler;
use super::{Outcome, finding, ok, warning};
use crate::output::some_of;

const MANAGED_SCALING: &str = "ECS managed scaling";

/// The deployed scalers that serve the group, with their settings.
fn scalers<'f>(facts: &'f Facts, group: &GroupFacts) -> Vec<(&'f Function, CapacitySettings)> {
    let scalers = facts.functions.iter().flatten().filter(|function| !function.drains);
    let scalers = scalers.filter_map(|it| Some((it, parse(it, CapacitySettings::read).ok()?)));
    let serves = |it: &CapacitySettings| it.groups.is_empty() || it.groups.contains(&group.name);
    scalers.filter(|(_, settings)| serves(settings)).collect()
}

pub(super) fn mode(facts: &Facts, group: &GroupFacts) -> Known<Outcome> {
    facts.functions.as_ref()?;
    let scalers = scalers(facts, group);
    let acting = scalers.iter().find(|(_, settings)| settings.mode.acts());
    let (_, settings) = acting.or(scalers.first()).ok_or_else(no_scaler)?;
    let (mode, mut seen) = (settings.mode, group.seen.clone()?);
    seen.policies = group.policies.as_ref()?.iter().map(|it| it.name.clone()).collect();
    let cannot_act =
        |why: &dyn std::fmt::Display, fix| finding(format!("{mode} mode can't act: {why}"), fix);

    let provider = facts.providers().ok().and_then(|all| seen.provider(all));
    if let Some(target @ ..100) = provider.and_then(|provider| provider.target_percent) {
        let what = format!(
            "managed scaling would replace each removed host to keep its target of {target}%, so \
             neither direct nor consolidate mode can act"
        );
        let fix = format!(
            "Set the capacity provider's target capacity to 100, and HEADROOM to {}%.",
            fleet::headroom_like(target)
        );
        return if mode.acts() { finding(what, fix) } else { warning(what, fix) };
    }
    let only_removes_hosts = |policy: &ScalingPolicy| {
        let on_excess = |alarm: &Alarm| matches!(alarm, Alarm::AtLeast(_));
        policy.alarms.iter().all(on_excess) && (policy.on_spare_hosts || !policy.alarms.is_empty())
    };
    if !settings.mode.acts() && group.policies.as_ref()?.iter().all(only_removes_hosts) {
        return finding(
            format!(
                "{mode} mode adds no hosts itself, and the group has no scaling policy that does"
            ),
            "Deploy with the scaling mode direct, or add policies on SchedulableContainers.",
        );
    }
    if settings.mode.acts() {
        if settings.mode == ScalingMode::Consolidate || !seen.managed_policies.is_empty() {
            facts.snapshot()?;
            facts.providers()?;
        }
        let alone = Snapshot { groups: vec![seen.clone()], ..facts.seen.clone() };
        let objections = fleet::objections(&Fleet::new(&alone), settings, Timestamp::now());
        if let Some(objection) = objections.first() {
            return cannot_act(objection, fix_for(objection));
        }
    }
    let works = match settings.mode {
        ScalingMode::Alarms => "the group has scaling policies for alarms mode".to_owned(),
        ScalingMode::DryRun => "dry-run mode only logs its plan".to_owned(),
        ScalingMode::Direct | ScalingMode::Consolidate => format!("{mode} mode can act"),
    };
    // Only where no policy has to add hosts is a suspended AlarmNotification just a pause.
    let needs_no_policy = settings.mode == ScalingMode::Direct;
    let constrained = facts.seen.services.iter().filter(|service| has_member_of(service));
    let constrained = Vec::from_iter(constrained.map(|service| &service.name));
    match Freeze::by_operator(&seen) {
        None if mode == ScalingMode::Consolidate && !constrained.is_empty() => warning(
            format!(
                "ECS managed scaling may launch no host for a task with a memberOf constraint, so \
                 the room that consolidate mode removes may not come back for {}",
                some_of(&constrained, 3)
            ),
            "Check that the group grows when such a task waits. If it doesn't, give that service \
             a capacity provider of its own in place of the constraint.",
        ),
        None => ok(works),
        Some(Freeze::Suspended(name)) if name != "AlarmNotification" || !needs_no_policy => {
            cannot_act(&Freeze::Suspended(name), "Resume that process.")
        }
        Some(pause) => ok(format!("{works}; {pause}")),
    }
}

/// A daemon's tasks never wait for a host.
pub(super) fn has_member_of(service: &Service) -> bool {
    let in_definition = service.definition().is_some_and(|it| !it.member_of.is_empty());
    !service.daemon && (in_definition || !service.member_of.is_empty())
}

pub(super) fn fix_for(objection: &Finding) -> &'static str {
    match objection {
        Finding::Steered(_) => "Remove that policy.",
        Finding::UnknownTarget => "Attach the group's capacity provider to the cluster.",
        Finding::Unprotected(_) => {
            "Turn on the capacity provider's managed termination protection."
        }
        Finding::Operated(_) => "Take the group off Ballast's list.",
        Finding::Weighted => "Remove the weights of the group's instance types.",
        Finding::LaunchSuspended => "Resume that process.",
        Finding::NoProvider(_) => {
            "Give the service a capacity provider strategy, or use SCALING_MODE=direct."
        }
        _ => "Turn on the capacity provider's managed scaling, or use SCALING_MODE=direct.",
    }
}

pub(super) fn thresholds(facts: &Facts, group: &GroupFacts) -> Known<Outcome> {
    let (mut out_at, mut in_at) = (None, None::<i64>);
    let policies = group.policies.as_ref()?;
    for alarm in policies.iter().flat_map(|policy| &policy.alarms) {
        match *alarm {
            Alarm::AtMost(slots) => out_at = out_at.max(Some(slots)),
            Alarm::AtLeast(slots) => in_at = Some(in_at.map_or(slots, |other| other.min(slots))),
            Alarm::HostsNeeded => {}
        }
    }
    if in_at.is_none() && policies.iter().any(|policy| policy.on_spare_hosts) {
        return ok("scale-in counts spare hosts, so it suits any instance type");
    }
    let Some((out_at, in_at)) = out_at.zip(in_at) else {
        return ok("no pair of alarms on free slots sizes the group");
    };

    let settings = facts.settings.as_ref()?;
    if settings.shape_is_auto() && facts.functions.as_ref()?.iter().all(|f| f.drains) {
        let why = "the shape behind the metric is not known; give --cpu and --memory";
        return Err(Unknown(why.into()));
    }
    let mut snapshot = facts.snapshot()?.clone();
    if settings.groups.len() > 1 {
        let members = &group.seen.as_ref()?.members;
        snapshot.hosts.retain(|host| members.contains_key(host.id()));
    }
    let fleet = Fleet::new(&snapshot);
    let shape = fleet::count(&fleet, &Memory::default(), settings).shape;
    let slots = fleet::slots_when_new(&fleet, settings, &shape);
    let slots = slots.ok_or_else(|| Unknown("there is no host to measure".into()))?;

    let needed = out_at.saturating_add(i64::from(slots) + 1);
    let host = counted(slots, "slot");
    if in_at >= needed {
        return ok(format!("{out_at} and {in_at} are further apart than one host's {host}"));
    }
    finding(
        format!(
            "the group grows at {out_at} free slots and shrinks at {in_at}, but one host brings \
             {host}, so it can do both in turn without end"
        ),
        format!("Raise the scale-in threshold to {needed} or more, or use SCALING_MODE=direct."),
    )
}

pub(super) fn steering(facts: &Facts, group: &GroupFacts) -> Known<Outcome> {
    let seen = group.seen.clone().unwrap_or_default();
    // Policies of one kind are a pair, out and in, and count as one.
    let kind = |policy: &ScalingPolicy| match policy {
        _ if seen.is_managed_scaling(&policy.name) => MANAGED_SCALING,
        _ if policy.alarms.is_empty() && !policy.on_spare_hosts => "policies on other metrics",
        _ => "alarms on free slots",
    };
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for policy in group.policies.as_ref()? {
        kinds.entry(kind(policy)).or_default().push(&policy.name);
    }
    let mut sizers: Vec<_> =
        kinds.iter().map(|(kind, names)| format!("{kind} ({})", some_of(names, 2))).collect();
    let direct = scalers(facts, group).into_iter();
    // It works beside managed scaling, and beside no other policy.
    let is_welcome = kinds.keys().eq([&MANAGED_SCALING]);
    let direct = direct.filter(|(_, it)| it.mode == ScalingMode::Direct && !is_welcome);
    sizers.extend(direct.map(|(function, _)| format!("direct mode ({})", function.name)));
    if sizers.len() > 1 {
        return finding(
            format!("the group is sized by {}", sizers.join(", and by ")),
            "Keep only one of them.",
        );
    }
    facts.functions.as_ref()?;
    match sizers.first() {
        Some(sizer) => ok(format!("nothing competes with {sizer}")),
        None => ok("no two policies compete for the group"),
    }
}

pub(super) fn instance_types(facts: &Facts, group: &GroupFacts) -> Known<Outcome> {
    let alone = Snapshot { groups: vec![group.seen.clone()?], ..facts.snapshot()?.clone() };
    let Some((service, types)) = fleet::unsuitable_types(&alone, facts.settings.as_ref()?) else {
        return ok("no service fits only some of the types that the group runs now");
    };
    warning(
        format!(
            "a task of {service} can't run on {}, so the group grows for it by about three hosts \
             at a time",
            some_of(&types, 3)
        ),
        "Keep only the instance types that hold it, or give it a group of its own.",
    )
}

pub(super) fn circuit_breaker(facts: &Facts) -> Known<Outcome> {
    let snapshot = facts.snapshot()?;
    let cramped = fleet::cramped_deployments(snapshot, facts.settings.as_ref()?);
    if cramped.is_empty() {
        return ok("no circuit breaker is likely to trip for lack of room");
    }
    // A capacity provider's queue would hold the tasks until the host comes.
    let mut with_providers = snapshot.services.iter().filter(|it| !it.strategy.is_empty());
    if with_providers.any(|service| cramped.iter().any(|it| it.service == service.name)) {
        facts.providers()?;
    }
    let describe = |Cramped { service, tasks, fit }: &Cramped| {
        format!("{service} (room for {fit} of {})", counted(tasks, "new task"))
    };
    finding(
        format!(
            "ECS counts a task without room as a failure, so a deployment of {} may fail before \
             a new host has booted",
            some_of(&Vec::from_iter(cramped.iter().map(describe)), 3)
        ),
        "Raise HEADROOM, or lower the service's maximumPercent so that it starts fewer tasks at \
         once.",
    )
}
