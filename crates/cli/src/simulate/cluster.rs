//! Reads a live cluster for the simulator. It changes nothing.

use std::time::Duration;

use anyhow::{Result, bail};
use ballast_aws::operator::Operator;
use ballast_core::settings::MOST_GROUPS;
use ballast_lab::{History, Original};
use indicatif::ProgressBar;
use jiff::{RoundMode, SignedDuration, Span, SpanRelativeTo, TimestampRound, Unit};

use super::Args;
use super::comparison::Subject;
use crate::live::Target;

/// Reads `--history`. CloudWatch keeps each minute's point for 15 days.
pub(super) fn minutes(text: &str) -> Result<u32, &'static str> {
    let in_minutes =
        |span: Span| span.total((Unit::Minute, SpanRelativeTo::days_are_24_hours())).ok();
    let minutes = text.parse().ok().and_then(in_minutes);
    let minutes = minutes.filter(|minutes| (10.0..=14.0 * 1440.0).contains(minutes));
    minutes
        .map(|minutes| minutes as u32)
        .ok_or("expected a time from 10m to 14d, such as 7d or 36h")
}

/// The cluster's copy, as a scenario file.
pub(super) async fn file(args: &Args, cluster: &str) -> Result<String> {
    Ok(read(args, cluster).await?.1.copy()?.text)
}

/// The cluster's copy, with the flags applied and any history replayed.
pub(super) async fn subject(args: &Args, cluster: &str) -> Result<Subject> {
    let (operator, original) = read(args, cluster).await?;
    let (mut copy, mut actual) = (original.copy()?, None);
    // A mistyped price is reported before CloudWatch charges for a read.
    args.adjust(&mut copy.scenario)?;
    if let Some(minutes) = args.history {
        let history = history(&operator, &original, minutes).await?;
        history.replay_in(&mut copy)?;
        actual = Some(history.actual(&copy.scenario));
    }
    let name = original.settings.cluster.name().to_owned();
    Ok(Subject { name, scenario: copy.scenario, guesses: copy.guesses, actual })
}

async fn history(operator: &Operator, original: &Original, minutes: u32) -> Result<History> {
    // It shows only on a terminal, and dropping it clears it.
    let spinner = ProgressBar::new_spinner().with_message("Reading the history");
    spinner.enable_steady_tick(Duration::from_millis(100));

    let end = operator
        .now()
        .round(TimestampRound::new().smallest(Unit::Minute).mode(RoundMode::Floor))?;
    let period = end - SignedDuration::from_mins(minutes.into())..end;
    let replicas = original.snapshot.services.iter().filter(|service| !service.daemon);
    let names = Vec::from_iter(replicas.map(|service| service.name.clone()));
    let (tasks, mut hosts) = (operator.task_history(&names, &period).await?, Vec::new());
    for group in &original.snapshot.groups {
        hosts.push(operator.host_history(group, &period).await?);
    }
    Ok(History { period, tasks, hosts })
}

/// The groups that `--group` names or else all that the cluster has, the deployed ones first.
async fn read(args: &Args, cluster: &str) -> Result<(Operator, Original)> {
    let mut target = Target::find(&args.connection, cluster, &args.overrides).await?;
    let are_chosen = args.overrides.given().any(|(flag, ..)| flag == "--group");
    if let Ok(groups) = &mut target.groups
        && !are_chosen
    {
        let mut others = target.operator.groups().await?;
        others.retain(|name| !groups.contains(name));
        groups.extend(others);
        groups.truncate(MOST_GROUPS);
    }
    let settings = target.settings_to_plan()?;
    let operator = target.operator;
    let survey = operator.survey(&settings).await?;
    if survey.snapshot.groups.is_empty() {
        bail!("no Auto Scaling group was found: give --group");
    }

    let mut snapshot = survey.snapshot;
    operator.read_all_tasks(&mut snapshot.hosts).await?;
    operator.read_idle_definitions(&mut snapshot).await?;
    if snapshot.providers.is_none() {
        // If this is denied, the hosts name their providers too.
        snapshot.providers = operator.providers().await.ok();
    }
    Ok((operator, Original { snapshot, memory: survey.planned.memory, settings }))
}
