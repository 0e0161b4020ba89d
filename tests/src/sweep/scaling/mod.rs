//! One seed against both functions, on a cluster with all that the simulator can model.
//!
//! For a while calls fail, hosts break, the load changes at random and the scaler loses its record.
//! After that the load repeats for hours, with deployments and jobs, or else stays steady.

mod cluster;
mod rollout;
mod storm;
mod workload;

use serde_json::{Value, json};

use super::Draft;
use super::common::{self, merged};
use super::dice::Dice;

/// What the parts of a seed must agree on. Times are minutes.
struct Outline {
    mode: &'static str,
    /// The listed groups have ECS managed scaling.
    is_managed: bool,
    groups: Vec<&'static str>,
    /// The first group's hosts at the start.
    hosts: u32,
    /// Task counts are multiplied by this.
    scale: u32,
    storm_ends: u32,
    /// How often the load repeats after the storm. With none, it is steady.
    period: Option<u32>,
    minutes: u32,
}

pub(super) fn draft(dice: &mut Dice, has_rollouts: bool, more_hours: u32) -> Draft {
    let mut outline = outline(dice, has_rollouts);
    outline.minutes += more_hours * 60;
    let cluster = cluster::generate(dice, &outline);
    let (services, jobs) = workload::generate(dice, &outline, &cluster);
    let has_table = !dice.one_in(6);
    let faults = storm::generate(dice, &outline, &cluster, &services, has_table);
    let aws = json!({
        "state_table": (!has_table).then_some(false),
        "scheduler_back_off": dice.pick(&[None, None, Some("gradual"), Some("abrupt")]),
        "new_host_ends_back_off": dice.rarely(2, true),
        "tasks_per_minute": dice.rarely(3, 60),
        "service_events": (!dice.one_in(10)).then_some(8),
    });
    let mut scenario = json!({
        "minutes": outline.minutes,
        "starts_at": format!("{:02}:{:02}", dice.number(0..=23), dice.number(0..=59)),
        "settings": merged(common::drain_settings(dice), settings(dice)),
        "aws": merged(common::aws(dice), aws),
        "group": cluster.groups,
        "hosts": cluster.hosts,
        "service": services,
        "job": jobs,
        "fault": faults,
    });
    limit_crashes(&mut scenario);
    if has_rollouts {
        rollout::add(dice, &outline, &mut scenario);
    }
    let header = json!({"mode": outline.mode, "twice_every": dice.pick(&[1, 7, 7, 7])});
    if outline.groups.len() > 1 && dice.one_in(4) {
        cluster::give_each_group_a_zone(&outline, &mut scenario);
    }
    Draft { header, scenario }
}

/// The chance is for each call, and a crash fails the whole batch. With ten drains in each, most
/// invocations crash: an outage of Lambda, which the queue's retries cover for under half an hour.
fn limit_crashes(scenario: &mut Value) {
    let has_batches = !scenario["aws"]["batch_size"].is_null();
    let faults = scenario["fault"].as_array_mut().into_iter().flatten();
    for fault in faults.filter(|fault| has_batches && fault["kind"] == "crashes") {
        fault["until"] = json!(fault["until"].as_f64().map(|until| until.min(25.0)));
    }
}

fn outline(dice: &mut Dice, has_rollouts: bool) -> Outline {
    let hosts = match dice.number(0..=399) {
        0 => dice.number(100..=300),
        1..4 => dice.number(20..=60),
        _ => dice.number(0..=6),
    };
    let storm_ends = dice.pick(&[10, 20, 20, 40]);
    // Five hours show growth and churn. Eight pass the longest wait that a guarantee allows, and
    // twenty show what comes back after each long back-off.
    let hours = match dice.number(0..=49) {
        0 if hosts < 20 => 20,
        0..15 if hosts < 20 => 8,
        _ => 5,
    };
    let mode = dice.pick(&["direct", "direct", "direct", "direct", "consolidate", "alarms"]);
    let mode = if has_rollouts { "direct" } else { mode };
    Outline {
        mode,
        is_managed: mode == "consolidate" || (mode == "direct" && dice.one_in(4)),
        groups: ["first", "second", "third"][..dice.pick(&[1, 1, 1, 2, 2, 3])].to_vec(),
        hosts,
        scale: (hosts / 4).max(1),
        storm_ends,
        period: dice.pick(&[None, None, Some(10), Some(20), Some(30), Some(60)]),
        minutes: storm_ends + hours * 60 + 20,
    }
}

fn settings(dice: &mut Dice) -> Value {
    let shape = dice.rarely(4, 256);
    json!({
        "CONTAINER_MAX_CPU": shape,
        "CONTAINER_MAX_MEMORY": shape,
        "HEADROOM": dice.pick(&[json!(0), json!(0), json!(1), json!(2), json!(2), json!("10%")]),
        "SCALE_IN_AFTER": dice.pick(&[0, 60, 300]),
        "AWSVPC_TASKS_PER_HOST": dice.pick(&[None, None, None, Some(2), Some(10)]),
        "DISRUPTION_BUDGET": dice.rarely(3, 100),
        "REGISTRATION_TIMEOUT": dice.pick(&[900, 900, 300, 0]),
        "REPLACE_DISCONNECTED_AFTER": dice.rarely(4, 600),
    })
}
