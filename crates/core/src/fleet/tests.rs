//! A case is a [`World`]: a cluster, its group and the settings, at second 0 unless it has
//! had earlier runs. [`check`] compares its plan, in a few lines, with the expected one.

mod ahead;
mod breakers;
mod consolidate;
mod constraints;
mod count;
mod effects;
mod explain;
mod fallback;
mod gate;
mod groups;
mod headroom;
mod history;
mod jobs;
mod launches;
mod managed;
mod moves;
mod obstacles;
mod pause;
mod policies;
mod providers;
mod query;
mod reading;
mod refusals;
mod replace;
mod report;
mod runaways;
mod scale_in;
mod scale_out;
mod sick;
mod template;
mod undo;
mod watch;
mod world;

use std::collections::BTreeMap;

use self::world::*;
use super::*;
use crate::fixtures::*;
use crate::model::*;

/// The lines are: the raise, the tasks without room, the findings, then each host's verdict and
/// effects. Hosts that are alike share a line, and one that only stays because it is needed has none.
/// Those of a less preferred group come after, and begin with its name.
#[track_caller]
fn check(world: World, expected: &[&str]) {
    let plans = world.plans();
    let mut all = lines(&world, &plans[0]);
    for plan in &plans[1..] {
        let plan = Plan { tasks_without_room: 0, ..plan.clone() };
        let name = plan.group.as_ref().unwrap();
        all.extend(lines(&world, &plan).iter().map(|line| format!("{name}: {line}")));
    }
    assert_eq!(all, expected);

    let verdicts =
        |host: &Host| plans.iter().filter(|p| p.verdicts.contains_key(host.id())).count();
    assert!(world.scope == Scope::OutOnly || world.cluster.hosts.iter().all(|h| verdicts(h) == 1));
}

fn lines(world: &World, plan: &Plan) -> Vec<String> {
    let effects = &plan.effects;
    let mut lines = Vec::from_iter(plan.dry_run.then(|| "dry run".to_owned()));
    lines.extend(effects.raise_to.map(|size| format!("raise to {size}")));
    lines.extend(effects.withdraw_to.map(|size| format!("withdraw to {size}")));
    if plan.tasks_without_room > 0 {
        lines.push(format!("{} without room", plan.tasks_without_room));
    }
    lines.extend(plan.findings.iter().map(|finding| match finding {
        Finding::TooLarge { service, .. } => format!("TooLarge({service})"),
        Finding::NoLaunch { cause, why: NoLaunch::BackOff(until), .. } => {
            format!("BackOff({cause}, {})", until.as_second() - at(world.second).as_second())
        }
        Finding::NoLaunch { cause, why, .. } => format!("{why:?}({cause})"),
        Finding::NoHostMatches { service, why } => format!("NoHostMatches({service}, {why:?})"),
        Finding::Unjudged { service, .. } => format!("Unjudged({service})"),
        finding => format!("{finding:?}"),
    }));
    let mut alike = BTreeMap::<String, Vec<&str>>::new();
    for host in &world.cluster.hosts {
        alike.entry(fate(host, plan)).or_default().push(host.id());
    }
    alike.retain(|fate, _| !matches!(fate.as_str(), "" | "Stay(Needed)"));
    let unregistered = world
        .cluster
        .unregistered(&world.cluster.groups[0])
        .filter(|id| plan.verdicts.contains_key(*id));
    lines.extend(unregistered.map(|id| format!("{id}: {:?}", plan.verdicts[id])));
    let mut hosts = Vec::from_iter(alike.iter().map(|(f, ids)| format!("{}: {f}", ids.join(" "))));
    hosts.sort();

    if !plan.dry_run {
        assert_eq!(plan.desired + plan.hosts_added, effects.raise_to.unwrap_or(plan.desired));
    }
    let shrinks = plan.verdicts.values().any(|v| matches!(v, Verdict::Retire | Verdict::Terminate));
    assert!(effects.raise_to.is_none() || !shrinks, "the run scales both ways");
    [lines, hosts].concat()
}

/// The host's verdict, then its effects in their order.
fn fate(host: &Host, plan: &Plan) -> String {
    let (effects, arn) = (&plan.effects, &host.registration.arn);
    let listed = |list: &[String], item, word: &str| list.contains(item).then(|| word.to_owned());
    let attributes = |attributes: &[AttributeChange]| {
        Vec::from_iter(attributes.iter().filter(|n| &n.arn == arn).map(show))
    };
    let verdict = plan.verdicts.get(host.id()).map(|verdict| match verdict {
        Verdict::Stay(Stay::NoRoomFor { .. }) => "Stay(Needed)".to_owned(),
        verdict => format!("{verdict:?}").replace('"', ""),
    });
    let mut words = Vec::from_iter(verdict);
    words.extend(listed(&effects.terminate, &host.registration.host_id, "terminate"));
    words.extend(listed(&effects.replace, &host.registration.host_id, "replace"));
    words.extend(listed(&effects.activate, arn, "activate"));
    words.extend(attributes(&effects.write));
    words.extend(listed(&effects.drain, arn, "drain"));
    words.extend(attributes(&effects.erase));
    words.join(", ")
}

/// "erase retiring", or "retiring=0:2" with the time in seconds from second 0.
fn show(change: &AttributeChange) -> String {
    let name = change.attribute.name().trim_start_matches("ballast.");
    let Some(value) = &change.value else { return format!("erase {name}") };
    let (time, rest) = value.split_at(value.find(':').unwrap_or(value.len()));
    format!("{name}={}{rest}", time.parse::<i64>().unwrap() - at(0).as_second())
}
