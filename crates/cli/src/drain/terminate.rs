//! `drain --terminate`: check the wiring, ask, and then replace each host in turn.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use ballast_aws::operator::{Membership, Operator};
use ballast_core::log::counted;
use ballast_core::model::InstanceId;
use tokio::time::Instant;

use super::Args;
use super::follow::{Ending, follow};
use super::replacement::why_still_short;
use super::work::Work;
use crate::change::declined;
use crate::doctor::{self, Wiring};
use crate::live::{Overrides, Target};
use crate::output::{self, PLAIN, labelled, paragraph, some_of};

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let (operator, cluster) = (args.change.open().await?, &args.change.cluster);
    let (mut hosts, mut remarks, mut wirings) = (Vec::new(), Vec::new(), BTreeMap::new());
    for id in args.ids() {
        let host = args.change.host(&operator, id).await?;
        let group = group_in_service(&operator, id).await?;
        let is_kept = host.registration.attributes.keep;
        remarks.push(Work::on(&operator, host).await?.describe(id));
        remarks.extend(is_kept.then(|| "It has the attribute ballast.keep.".to_owned()));
        if !wirings.contains_key(&group) {
            let Some(wiring) = check_wiring(args, &group).await? else {
                return Ok(ExitCode::FAILURE);
            };
            wirings.insert(group.clone(), wiring);
        }
        hosts.push((id, group));
    }

    let in_turn = if hosts.len() > 1 { ", one at a time" } else { "" };
    let change = format!(
        "This has Auto Scaling terminate and replace {} of {cluster}{in_turn}. {} {}",
        counted(hosts.len(), "host"),
        remarks.join(" "),
        what_follows(wirings.values()),
    );
    if !args.change.agrees_to(&change)? {
        return declined();
    }
    output::note("Ctrl-C does not stop the termination, so wait until the host is DRAINING.");
    let deadline = args.limit().map(|limit| Instant::now() + limit);
    for (nth, (id, group)) in hosts.iter().enumerate() {
        let rest = Vec::from_iter(hosts[nth + 1..].iter().map(|(id, _)| id.as_str()));
        let wiring = &wirings[group];
        let went_well = replace(&operator, id, (group, wiring), deadline, rest.is_empty()).await;
        if !matches!(went_well, Ok(true)) {
            if !rest.is_empty() {
                output::note(paragraph(&format!("Left alone: {}.", some_of(&rest, usize::MAX))));
            }
            return went_well.map(|_| ExitCode::FAILURE);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn what_follows<'a>(wirings: impl Iterator<Item = &'a Wiring>) -> String {
    let longest = wirings.filter_map(|wiring| wiring.longest_drain).min();
    let at_latest = longest.map(|it| format!(", at most {it:#} away,")).unwrap_or_default();
    format!(
        "A termination can't be undone, and scale-in protection doesn't stop it. Tasks that are \
         still there near the drain's deadline{at_latest} are stopped. If the drainer doesn't \
         answer, this command drains the host itself."
    )
}

/// Whether all went well. Unless it is the last host, that includes the cluster's recovery.
async fn replace(
    operator: &Operator,
    id: &InstanceId,
    (group, wiring): (&str, &Wiring),
    deadline: Option<Instant>,
    is_last: bool,
) -> Result<bool> {
    // The hosts before it may have taken hours.
    ensure!(group_in_service(operator, id).await? == group, "{id} has left {group}");
    let work = Work::look(operator, id).await?;
    let work = work.with_context(|| format!("{id} has left the cluster"))?;
    let start = Instant::now();
    let mut say = |text: &str| {
        output::note(labelled(&format!("{:>5} s", start.elapsed().as_secs()), PLAIN, 9, text));
    };
    let ending = follow(operator, (id, &work), wiring, deadline, &mut say).await?;
    output::print(paragraph(&verdict(id, &ending)))?;
    if is_last || !ending.is_clean() {
        return Ok(ending.is_clean());
    }
    say("group: waiting for its new host, and for the services to recover");
    let obstacle = why_still_short(operator, group, &work.services, deadline).await?;
    let is_late = deadline.is_some_and(|at| Instant::now() >= at);
    let obstacle = obstacle.or(is_late.then(|| "The time is up.".into()));
    obstacle.iter().for_each(|why| output::note(paragraph(why)));
    Ok(obstacle.is_none())
}

async fn group_in_service(operator: &Operator, id: &InstanceId) -> Result<String> {
    let Membership { group, state } = operator
        .membership(id)
        .await?
        .with_context(|| format!("{id} is in no Auto Scaling group, so no hook would hold it"))?;
    ensure!(state == "InService", "{id} is {state} in {group}; choose a host that is InService");
    Ok(group)
}

/// `None` if a link is already known to be broken, so that it would cost a host's tasks to try.
async fn check_wiring(args: &Args, group: &str) -> Result<Option<Wiring>> {
    let overrides = Overrides::of_groups(vec![group.to_owned()]);
    let target = Target::find(&args.change.connection, &args.change.cluster, &overrides).await?;
    let wiring = doctor::wiring(&target).await;
    wiring.doubts.iter().for_each(|doubt| output::warn(doubt));
    if wiring.faults.is_empty() {
        return Ok(Some(wiring));
    }
    let refusal = format!("Nothing was terminated, as {group} might not replace a host safely.");
    output::print(format_args!("{}\n{}", wiring.faults, paragraph(&refusal)))?;
    Ok(None)
}

fn verdict(id: &InstanceId, ending: &Ending) -> String {
    let mut fate = match &ending.cut {
        Some(cut) if cut.is_empty() => format!("{id} was terminated, and no task was cut."),
        Some(cut) => {
            let (tasks, ids) = (counted(cut.len(), "task"), some_of(cut, 10));
            format!("{id} was terminated with {tasks} cut: {ids}.")
        }
        None => format!("{id} has not been terminated yet, and no task has been cut."),
    };
    if !ending.stopped.is_empty() {
        let (tasks, ids) = (counted(ending.stopped.len(), "task"), some_of(&ending.stopped, 10));
        fate += &format!(" But the drainer had to stop {tasks} as its deadline came near: {ids}.");
    }
    match &ending.broken {
        Some((link, why)) => format!("The link that failed is the {link}: {why}. {fate}"),
        None if ending.cut.is_none() => format!("The time is up. {fate}"),
        None => fate,
    }
}
