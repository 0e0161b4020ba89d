//! Checks that the functions can run, and do.

use ballast_aws::operator::{CLUSTER_TAG, Invocations};
use ballast_core::log::counted;
use ballast_core::settings::{CapacitySettings, DrainSettings, ScalingMode};

use super::facts::{Facts, Known, Unknown, drainer, parse};
use super::hooks::is_drained_by_ecs;
use super::{Outcome, finding, ok, warning};
use crate::output::some_of;

fn none_found() -> Unknown {
    Unknown("no function was found".into())
}

pub(super) fn can_start(facts: &Facts) -> Known<Outcome> {
    let functions = facts.functions.as_ref()?;
    for function in functions {
        let error = match function.drains {
            true => parse(function, DrainSettings::read).err(),
            false => parse(function, CapacitySettings::read).err(),
        };
        if let Some(error) = error {
            let problem = format!("{} can't start: {error}", function.name);
            return finding(problem, "Correct the variable in the function's environment.");
        }
    }
    let ecs_drains_all = || {
        let mut ours = facts.groups.as_ref()?.iter().filter(|group| group.is_ours);
        ours.try_fold(true, |all, group| Known::Ok(all && is_drained_by_ecs(group)?))
    };
    if drainer(&facts.functions).is_ok() {
        let names: Vec<_> = functions.iter().map(|function| &function.name).collect();
        ok(format!("{} can start", some_of(&names, 3)))
    } else if ecs_drains_all()? {
        ok("there is no drain function, but ECS's managed draining is on")
    } else {
        finding(
            "no drain function names this cluster and group in its environment",
            format!(
                "Deploy drain-instance with this version's attach template or module. If it is \
                 deployed, give both functions the tag {CLUSTER_TAG}, with the cluster's name."
            ),
        )
    }
}

pub(super) fn permissions(facts: &Facts) -> Known<Outcome> {
    const FIX: &str = "Deploy the template or module again. For a role of your own, allow those \
                       actions in its policy and its permissions boundary.";
    let roles = facts.roles.as_ref()?;
    let problems = Vec::from_iter(roles.iter().filter_map(|(role, verdict)| {
        let denied = some_of(&Vec::from_iter(&verdict.denied), usize::MAX);
        let losses: String = verdict.losses.iter().map(|loss| format!(" ({loss})")).collect();
        let lacks = (!denied.is_empty()).then(|| format!("the role {role} lacks {denied}{losses}"));
        lacks.or(verdict.role_is_missing.then(|| format!("the role {role} does not exist")))
    }));
    if !problems.is_empty() {
        return finding(
            format!("IAM's policy simulator says that {}", problems.join(", and that ")),
            FIX,
        );
    }
    let missed = Vec::from_iter(roles.iter().flat_map(|(role, verdict)| {
        verdict.missed.iter().map(move |(action, loss)| format!("{role} lacks {action}, so {loss}"))
    }));
    if !missed.is_empty() {
        return warning(format!("the role {}", missed.join("; the role ")), FIX);
    }
    if let Some((role, verdict)) = roles.iter().find(|(_, verdict)| !verdict.undecided.is_empty()) {
        let actions = some_of(&Vec::from_iter(&verdict.undecided), 3);
        return Err(Unknown(format!(
            "IAM can't simulate the conditions or organization policies of {role} on {actions}"
        )));
    }
    match roles.len() {
        0 => Err(none_found()),
        roles => {
            ok(format!("IAM's policy simulator allows the calls of {}", counted(roles, "role")))
        }
    }
}

pub(super) fn errors(facts: &Facts) -> Known<Outcome> {
    let functions = facts.functions.as_ref()?;
    functions.first().ok_or_else(none_found)?;
    let all = || functions.iter().zip(facts.invocations.iter().flatten());
    facts.invocations.as_ref()?;
    let failing = all().filter(|(_, runs)| runs.failed > 0).map(|(function, runs)| {
        let Invocations { all, failed, .. } = runs;
        format!("{} failed in {failed} of {}", function.name, counted(all, "invocation"))
    });
    let failing = Vec::from_iter(failing);
    if !failing.is_empty() {
        return finding(
            format!("in the last hour, {}", failing.join(", and ")),
            "Look for lines with the level ERROR in the function's log.",
        );
    }
    // Some throttles are by design: the scaler runs one at a time.
    if let Some((function, _)) = all().find(|(_, runs)| runs.all == 0 && runs.throttled > 0) {
        return finding(
            format!("in the last hour, Lambda throttled every invocation of {}", function.name),
            "Raise the function's reserved concurrency, or the account's quota.",
        );
    }
    match all().find(|(function, runs)| !function.drains && runs.all == 0) {
        Some((scaler, _)) => finding(
            format!("{} has not run in the last hour", scaler.name),
            "If you have just deployed it, wait three minutes. Otherwise, check that its \
             EventBridge rule is enabled.",
        ),
        None => ok("no invocation failed in the last hour"),
    }
}

pub(super) fn table(facts: &Facts) -> Known<Outcome> {
    facts.functions.as_ref()?.iter().find(|function| !function.drains).ok_or_else(no_scaler)?;
    let settings = facts.settings.as_ref()?;
    let mode = settings.mode.to_string();
    let fix = "Deploy the template or module of this version, which creates the table and sets \
               STATE_TABLE.";
    match &settings.state_table {
        _ if settings.mode == ScalingMode::Alarms => ok("alarms mode needs none"),
        None => finding(
            format!(
                "{mode} mode has no STATE_TABLE, so each cold start forgets what it has learned"
            ),
            fix,
        ),
        Some(table) if *facts.lacks_table.as_ref()? => finding(
            format!(
                "the table {table} does not exist, so no host is retired; or it lacks the tag {CLUSTER_TAG}"
            ),
            fix,
        ),
        Some(table) => ok(format!("the scaler keeps its record in {table}")),
    }
}

pub(super) fn no_scaler() -> Unknown {
    Unknown("no scaler function was found".into())
}
