//! What a seed picks in both sweeps.

use ballast_sim::Unknowns;
use serde_json::{Map, Value, json};

use super::dice::Dice;

/// `table` with the keys of `more` added.
pub(super) fn merged(mut table: Value, more: Value) -> Value {
    let more = more.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    more.for_each(|(key, value)| table[key] = value.clone());
    table
}

pub(super) fn drain_settings(dice: &mut Dice) -> Value {
    let mut settings = json!({
        "DRAINING_TIMEOUT": dice.pick(&[60, 300, 600, 900, 1800]),
        "STOP_TASKS_BEFORE_TIMEOUT": dice.pick(&[0, 120, 660, 660]),
    });
    if dice.one_in(2) {
        settings["DRAINING_TIMEOUT"] = "auto".into();
    }
    settings
}

/// An answer to all that AWS leaves open.
pub(super) fn aws(dice: &mut Dice) -> Value {
    let mut assume = Map::new();
    for (name, usual) in Unknowns::default().questions() {
        if dice.one_in(2) {
            assume.insert(name.to_owned(), (!*usual).into());
        }
    }
    let loop_detection = dice.rarely(4, true);
    json!({
        "assume": assume,
        "latency_ms": dice.number(5..=200),
        "loop_detection": loop_detection,
        // Lambda's documentation doesn't say how loop detection treats a batch of several chains.
        "batch_size": dice.rarely(2, 10).filter(|_| loop_detection.is_none()),
        "stale_registration_seconds": dice.pick(&[0, 3600, 86_400]),
        "health_check_seconds": dice.pick(&[0, 60, 300]),
        "stale_count_seconds": dice.pick(&[0, 2, 10]),
        "stale_connection_seconds": dice.pick(&[0, 15, 180]),
        "alarm_reach_back_seconds": dice.pick(&[0, 120, 600]),
        "queue_seconds": dice.pick(&[600, 900, 1800]),
        "alarm_lag_seconds": dice.pick(&[0, 60, 120]),
    })
}

/// Faults that strike by chance, with no times yet. Each is off in a third of the seeds, so that
/// none hides another.
pub(super) fn chance_faults(dice: &mut Dice) -> Vec<Value> {
    let kinds = [
        ("calls-throttled", 0.3),
        ("calls-fail", 0.2),
        ("calls-hang", 0.05),
        ("replies-lost", 0.04),
        ("stale-reads", 0.9),
        ("short-pages", 0.4),
        ("messages-duplicated", 0.04),
        ("messages-reordered", 0.5),
        ("crashes", 0.02),
    ];
    let fault = |(kind, most)| {
        (!dice.one_in(3)).then(|| json!({"kind": kind, "chance": dice.chance(most)}))
    };
    kinds.into_iter().filter_map(fault).collect()
}

pub(super) fn during(fault: &Value, at: f64, until: f64) -> Value {
    merged(fault.clone(), json!({"at": at, "until": until}))
}

pub(super) fn size(dice: &mut Dice) -> Value {
    json!({"cpu": dice.pick(&[128, 256, 512, 1024]), "memory": dice.pick(&[128, 512, 900])})
}

/// An ordinary replica service.
pub(super) fn service(dice: &mut Dice, name: &str, most_tasks: u32) -> Value {
    let percentages = [(100, 200), (100, 200), (100, 200), (50, 100), (0, 100), (100, 100)];
    let (minimum, maximum) = dice.pick(&percentages);
    let keys = json!({
        "name": name,
        "tasks": dice.number(1..=most_tasks),
        "minimum_percent": minimum,
        "maximum_percent": maximum,
        "placement": dice.rarely(3, "binpack"),
        "distinct_hosts": dice.rarely(10, true),
        "task_level": dice.rarely(2, true),
        "start_seconds": dice.number(1..=30),
        "deregister_seconds": dice.pick(&[0, 0, 5, 30, 120, 300]),
        "stop_seconds": dice.pick(&[1, 5, 30, 120]),
    });
    merged(keys, size(dice))
}

/// Changes of a desired count, at random minutes within the range, in order.
pub(super) fn steps(dice: &mut Dice, count: u32, minutes: (u32, u32), most: u32) -> Vec<Value> {
    let mut times = Vec::from_iter((0..count).map(|_| dice.number(minutes.0..=minutes.1)));
    times.sort_unstable();
    times.dedup();
    times.into_iter().map(|at| json!({"at": at, "tasks": dice.number(0..=most)})).collect()
}
