//! `ballast pause` and `ballast resume`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use ballast_aws::operator::{Alarm, Function, ScalingPolicy};
use ballast_core::fleet::Freeze;
use ballast_core::model::{Group, Pause};
use clap::builder::NonEmptyStringValueParser;
use jiff::{SignedDuration, Span, SpanRelativeTo};

use crate::change::done;
use crate::live::{Connection, Overrides, Target, groups_of};
use crate::output::{failed_call, warn};

pub(crate) const EXAMPLES: &str = "\
Examples:
  ballast pause --cluster shop
  ballast pause --cluster shop --for 2h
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

#[derive(clap::Args)]
pub(crate) struct PauseArgs {
    /// End the pause after this long, such as 90m, 2h or 3d
    #[arg(long = "for", value_name = "DURATION", value_parser = length, allow_hyphen_values = true)]
    length: Option<SignedDuration>,
    #[command(flatten)]
    groups: Args,
}

fn length(text: &str) -> Result<SignedDuration, &'static str> {
    // The scaler runs once a minute, and might miss a shorter pause.
    let allowed = SignedDuration::from_mins(1)..=SignedDuration::from_hours(365 * 24);
    let length =
        text.parse().and_then(|it: Span| it.to_duration(SpanRelativeTo::days_are_24_hours()));
    let length = length.ok().filter(|length| allowed.contains(length));
    length.ok_or("expected a duration from 1m to 365d, such as 90m, 2h or 1d12h")
}

pub(crate) async fn pause(PauseArgs { length, groups: args }: &PauseArgs) -> Result<ExitCode> {
    let overrides = Overrides::of_groups(args.group.clone());
    let target = Target::find(&args.connection, &args.cluster, &overrides).await?;
    let (operator, names) = (&target.operator, names(&find_groups(args, &target).await?));
    let end = length.map(|length| operator.now().checked_add(length)).transpose()?;
    let pause = end.map_or(Pause::UntilResumed, Pause::Until);

    operator.put_pause_tag(&names, pause).await?;
    for name in &names {
        match operator.put_pause_policy(name, pause).await {
            Ok(()) => operator.delete_pause_policies(name, Some(pause)).await?,
            // The tag is enough until something removes it.
            Err(error) if error.denied_action().is_some() => warn(&format!(
                "a Terraform apply may end the pause of {name}: {}",
                failed_call(&error)
            )),
            Err(error) => return Err(error.into()),
        }
    }

    if let Some(doubt) = doubt_about_the_scaler(&target) {
        warn(&format!("{doubt}, so the pause may not be obeyed"));
    }
    for name in &names {
        match operator.scaling_policies(name).await {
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
    let until = end.map_or("`ballast resume`".to_owned(), |end| format!("{end:.0}"));
    done(&format!(
        "Scale-in is paused for {}, until {until}. Scale-out and draining go on, but Ballast \
         replaces no sick host.",
        names.join(", ")
    ))
}

pub(crate) async fn resume(args: &Args) -> Result<ExitCode> {
    let overrides = Overrides::of_groups(args.group.clone());
    let target = Target::find(&args.connection, &args.cluster, &overrides).await?;
    let groups = find_groups(args, &target).await?;
    let names = names(&groups);
    target.operator.delete_pause_tag(&names).await?;
    for group in groups {
        target.operator.delete_pause_policies(&group.name, None).await?;
        let group = Group { paused: false, paused_until: None, ..group };
        if let Some(other) = Freeze::by_operator(&group) {
            warn(&format!("{} still can't scale in: {other}", group.name));
        }
    }
    done(&format!("Scale-in is not paused for {}.", names.join(", ")))
}

async fn find_groups(args: &Args, target: &Target<'_>) -> Result<Vec<Group>> {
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

fn names(groups: &[Group]) -> Vec<String> {
    groups.iter().map(|group| group.name.clone()).collect()
}
