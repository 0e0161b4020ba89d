//! `ballast pause` and `ballast resume`: they set and remove a tag on each group.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use ballast_aws::operator::{Alarm, Function, ScalingPolicy};
use ballast_core::fleet::Freeze;
use ballast_core::model::Group;
use clap::builder::NonEmptyStringValueParser;

use crate::change::done;
use crate::live::{Connection, Overrides, Target, groups_of};
use crate::output::{failed_call, some_of, warn};

pub(crate) const EXAMPLES: &str = "\
Examples:
  ballast pause --cluster shop
  ballast pause --cluster shop --group shop-spot
  ballast resume --cluster shop";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The ECS cluster's name or ARN
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// Only this Auto Scaling group. Repeat it for several
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    group: Vec<String>,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) async fn pause(args: &Args) -> Result<ExitCode> {
    let overrides = Overrides::of_groups(args.group.clone());
    let target = Target::find(&args.connection, &args.cluster, &overrides).await?;
    let groups = set_paused(args, &target, true).await?;

    if let Some(doubt) = doubt_about_the_scaler(&target) {
        warn(&format!("{doubt}, so the pause may not be obeyed"));
    }
    for Group { name, .. } in &groups {
        match target.operator.scaling_policies(name).await {
            Ok(policies) => policies.iter().filter(|p| ignores_a_pause(p)).for_each(|policy| {
                warn(&format!(
                    "the scaling policy {} may still remove hosts of {name}",
                    policy.name
                ));
            }),
            Err(error) => warn(&format!(
                "scaling policies may still remove hosts of {name}: {}",
                failed_call(&error)
            )),
        }
    }
    done(&format!(
        "Scale-in is paused for {}, until `ballast resume`. Scale-out and draining go on, but \
         Ballast replaces no sick host.",
        names(&groups)
    ))
}

pub(crate) async fn resume(args: &Args) -> Result<ExitCode> {
    let overrides = Overrides::of_groups(args.group.clone());
    let target = Target::find(&args.connection, &args.cluster, &overrides).await?;
    let groups = set_paused(args, &target, false).await?;
    for group in &groups {
        if let Some(other) = Freeze::by_operator(group) {
            warn(&format!("{} still can't scale in: {other}", group.name));
        }
    }
    done(&format!("Scale-in is not paused for {}.", names(&groups)))
}

/// Returns the groups, as they are afterwards.
async fn set_paused(args: &Args, target: &Target<'_>, paused: bool) -> Result<Vec<Group>> {
    if let (Err(error), []) = (&target.functions, &args.group[..]) {
        let why = failed_call(error);
        warn(&format!("a group without hosts may be missed, unless --group names it: {why}"));
    }
    let mut groups = Vec::new();
    for name in target.groups.clone()? {
        match target.operator.find_group(&name).await? {
            Some((group, _)) => groups.push(group),
            None => {
                // A deleted group that the functions still name must not keep the others unpaused.
                let problem = format!("there is no group named {name:?}");
                ensure!(args.group.is_empty(), problem);
                warn(&problem);
            }
        }
    }
    ensure!(!groups.is_empty(), "no Auto Scaling group was found: give --group");
    let to_change = groups.iter().filter(|group| group.paused != paused);
    let to_change = Vec::from_iter(to_change.map(|group| group.name.clone()));
    if !to_change.is_empty() {
        target.operator.set_paused(&to_change, paused).await?;
    }
    groups.iter_mut().for_each(|group| group.paused = paused);
    Ok(groups)
}

fn doubt_about_the_scaler(target: &Target<'_>) -> Option<String> {
    let Some(scaler @ Function { name, variables, .. }) = target.scaler() else {
        return Some("no scaler function was found".into());
    };
    if groups_of(scaler).is_empty() {
        return Some(format!("{name} names no group in its environment"));
    }
    (!variables.contains_key("BALLAST_VERSION")).then(|| format!("{name} may be an older release"))
}

/// A pause withholds `SlotsPerHost`, which silences only the alarms on spare hosts.
fn ignores_a_pause(policy: &ScalingPolicy) -> bool {
    let has_known_alarms = policy.on_spare_hosts || !policy.alarms.is_empty();
    !has_known_alarms || policy.alarms.iter().any(|alarm| matches!(alarm, Alarm::AtLeast(_)))
}

fn names(groups: &[Group]) -> String {
    some_of(&Vec::from_iter(groups.iter().map(|group| &group.name)), usize::MAX)
}
