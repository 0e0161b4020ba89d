//! `ballast doctor`: read the [`Facts`], then put each check to them. The checks are pure.

mod alarms;
mod draining;
mod facts;
mod functions;
mod hooks;
mod hosts;
mod scaling;
mod start;
mod wiring;

use std::process::ExitCode;

use anyhow::Result;
use ballast_core::log::counted;
use serde::Serialize;

use crate::live::{Connection, Overrides, Target};
use crate::output::{self, BAD, GOOD, NOTABLE, PLAIN, labelled};
use facts::{Facts, GroupFacts, Known};
use start::{Request, Start, Tool};
pub(crate) use wiring::{Wiring, wiring};

const EXAMPLES: &str = "\
Examples:
  ballast doctor --cluster shop
  ballast doctor --cluster shop --terraform
  ballast doctor --cluster shop --json | jq .findings

Where Ballast is not deployed, it ends with the mode that suits the cluster,
what to change first, and the CloudFormation commands that deploy it.

Exits with 1 if there is a finding.";

/// Check the deployment for known problems, and say how to fix each
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The ECS cluster's name or ARN
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print the first deployment as a Terraform block
    #[arg(long, conflicts_with = "cdk")]
    terraform: bool,
    /// Print the first deployment as CDK code, in TypeScript
    #[arg(long)]
    cdk: bool,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    connection: Connection,
}

/// A check fails with what it could not read, so a lack of facts can never pass as "ok".
enum Check {
    Cluster(fn(&Facts) -> Known<Outcome>),
    /// For every group that has a host in the cluster, or that is named.
    EachGroup(fn(&Facts, &GroupFacts) -> Known<Outcome>),
    /// Only for the groups that the functions or the flags name.
    OurGroups(fn(&Facts, &GroupFacts) -> Known<Outcome>),
}

const CHECKS: [(&str, Check); 26] = [
    ("hook", Check::EachGroup(hooks::hook)),
    ("notices", Check::OurGroups(hooks::notices)),
    ("heartbeat", Check::OurGroups(hooks::heartbeat)),
    ("other-hosts", Check::Cluster(hosts::other_hosts)),
    ("functions", Check::Cluster(functions::can_start)),
    ("permissions", Check::Cluster(functions::permissions)),
    ("errors", Check::Cluster(functions::errors)),
    ("table", Check::Cluster(functions::table)),
    ("alarms", Check::Cluster(alarms::notify)),
    ("loop-detection", Check::Cluster(draining::loop_detection)),
    ("mapping", Check::Cluster(draining::mapping)),
    ("dead-letters", Check::Cluster(draining::dead_letters)),
    ("target-groups", Check::EachGroup(draining::target_groups)),
    ("percentages", Check::Cluster(draining::percentages)),
    ("boot-tasks", Check::OurGroups(draining::boot_tasks)),
    ("warm-pool", Check::EachGroup(draining::warm_pool)),
    ("mode", Check::OurGroups(scaling::mode)),
    ("steering", Check::OurGroups(scaling::steering)),
    ("thresholds", Check::OurGroups(scaling::thresholds)),
    ("instance-types", Check::OurGroups(scaling::instance_types)),
    ("circuit-breaker", Check::Cluster(scaling::circuit_breaker)),
    ("launches", Check::EachGroup(hosts::launches)),
    ("registration", Check::EachGroup(hosts::registration)),
    ("protection", Check::EachGroup(hosts::protection)),
    ("agents", Check::Cluster(hosts::agents)),
    ("awsvpc", Check::Cluster(hosts::awsvpc)),
];

#[derive(Debug, Serialize)]
#[serde(tag = "result", rename_all = "kebab-case")]
enum Outcome {
    Ok {
        detail: String,
    },
    Finding {
        detail: String,
        remedy: String,
    },
    /// Ballast works, though not as well as it could.
    Warning {
        detail: String,
        remedy: String,
    },
    NotChecked {
        detail: String,
    },
}

fn ok(detail: impl Into<String>) -> Known<Outcome> {
    Ok(Outcome::Ok { detail: detail.into() })
}

fn finding(detail: impl Into<String>, remedy: impl Into<String>) -> Known<Outcome> {
    Ok(Outcome::Finding { detail: detail.into(), remedy: remedy.into() })
}

fn warning(detail: impl Into<String>, remedy: impl Into<String>) -> Known<Outcome> {
    Ok(Outcome::Warning { detail: detail.into(), remedy: remedy.into() })
}

#[derive(Serialize)]
struct Checked {
    check: &'static str,
    /// The group that it is about, if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<String>,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize)]
struct Report {
    findings: usize,
    warnings: usize,
    not_checked: usize,
    checks: Vec<Checked>,
    start: Option<Start>,
}

pub(crate) async fn run(args: &Args) -> Result<ExitCode> {
    let target = Target::find(&args.connection, &args.cluster, &args.overrides).await?;
    let facts = Facts::read(&target).await;
    let mut report = Report::of(&facts);
    let request = args.request();
    let is_asked_for = request.tool != Tool::CloudFormation;
    let is_new = facts.functions.as_ref().is_ok_and(Vec::is_empty);
    let lack = match Start::of(&facts, &report.checks, &request) {
        Ok(start) => {
            report.start = start;
            (is_asked_for && !is_new).then(|| "Ballast is already deployed".to_owned())
        }
        Err(why) => (is_asked_for || is_new).then_some(why.0),
    };
    if args.json {
        output::print_json(&report)?;
    } else {
        output::print(report.text())?;
    }
    if let Some(why) = lack {
        output::warn(&format!("there is no deployment to paste: {why}"));
    }
    Ok(if report.findings > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

impl Args {
    fn request(&self) -> Request<'_> {
        let tool = match (self.terraform, self.cdk) {
            (true, _) => Tool::Terraform,
            (_, true) => Tool::Cdk,
            _ => Tool::CloudFormation,
        };
        let given = self.overrides.given().map(|(_, variable, _)| variable).collect();
        Request { tool, profile: self.connection.profile.as_deref(), given }
    }
}

impl Report {
    fn of(facts: &Facts) -> Self {
        let mut checks = Vec::new();
        for (check, run) in CHECKS {
            let mut add = |group, outcome: Known<Outcome>| {
                let outcome = outcome.unwrap_or_else(|why| Outcome::NotChecked { detail: why.0 });
                checks.push(Checked { check, group, outcome });
            };
            match (&run, &facts.groups) {
                (Check::Cluster(run), _) => add(None, run(facts)),
                (_, Err(why)) => add(None, Err(why.clone())),
                (Check::EachGroup(of_group) | Check::OurGroups(of_group), Ok(groups)) => {
                    let is_for_all = matches!(run, Check::EachGroup(_));
                    for group in groups.iter().filter(|group| group.is_ours || is_for_all) {
                        add((groups.len() > 1).then(|| group.name.clone()), of_group(facts, group));
                    }
                }
            }
        }
        let outcomes = || checks.iter().map(|checked| &checked.outcome);
        Self {
            findings: outcomes().filter(|o| matches!(o, Outcome::Finding { .. })).count(),
            warnings: outcomes().filter(|o| matches!(o, Outcome::Warning { .. })).count(),
            not_checked: outcomes().filter(|o| matches!(o, Outcome::NotChecked { .. })).count(),
            checks,
            start: None,
        }
    }

    /// The findings come last, so that they are still on the screen.
    fn text(&self) -> String {
        let Self { findings, warnings, not_checked, checks, start } = self;
        let mut sorted = Vec::from_iter(checks);
        sorted.sort_by_key(|checked| match checked.outcome {
            Outcome::Ok { .. } => 0,
            Outcome::NotChecked { .. } => 1,
            Outcome::Warning { .. } => 2,
            Outcome::Finding { .. } => 3,
        });
        let lines: String = sorted.into_iter().map(Checked::text).collect();
        let fine = checks.len() - findings - warnings - not_checked;
        let mut found = counted(findings, "finding");
        if *warnings > 0 {
            found = format!("{found}, {}", counted(warnings, "warning"));
        }
        let start = start.as_ref().map(|it| format!("\n\n{}", it.text())).unwrap_or_default();
        format!("{lines}\n{found}, {fine} ok, {not_checked} not checked{start}")
    }
}

impl Checked {
    /// Whole lines.
    fn text(&self) -> String {
        const INDENT: usize = 13;
        let Self { check, group, outcome } = self;
        let (label, style, detail) = match outcome {
            Outcome::Ok { detail } => ("ok", GOOD, detail),
            Outcome::Finding { detail, .. } => ("FINDING", BAD, detail),
            Outcome::Warning { detail, .. } => ("warning", NOTABLE, detail),
            Outcome::NotChecked { detail } => ("not checked", NOTABLE, detail),
        };
        let of = group.as_ref().map(|group| format!(" of {group}")).unwrap_or_default();
        let line = labelled(label, style, INDENT, &format!("{check}{of}: {detail}"));
        match outcome {
            Outcome::Finding { remedy, .. } | Outcome::Warning { remedy, .. } => {
                format!("{line}\n{}\n", labelled("  fix", PLAIN, INDENT, remedy))
            }
            _ => line + "\n",
        }
    }
}

#[cfg(test)]
mod tests;
