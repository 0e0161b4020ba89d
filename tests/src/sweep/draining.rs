//! One seed against the drainer alone: hosts are terminated during ten minutes of brief faults. Half
//! of the seeds have a long outage too, and half of those have no other, so that more can be asked.

use serde_json::{Value, json};

use super::Draft;
use super::common::{self, during, merged};
use super::dice::{Dice, hundredths};
use crate::scene::{READS, SEND};

const STORM_MINUTES: f64 = 10.0;
/// The brief faults return for this long after an outage, to hit the steps that come late.
const AFTERSHOCK_MINUTES: f64 = 5.0;
/// For the last drain, and for the queue to empty after it.
const CALM_MINUTES: f64 = 60.0;

pub(super) fn draft(dice: &mut Dice) -> Draft {
    let hosts = dice.number(1..=5);
    let mut faults = Vec::new();
    let mut jobs = Vec::new();
    for host in 1..=hosts {
        for (kind, times) in [("register-again", 8), ("protect-tasks", 10)] {
            faults.extend(dice.rarely(times, json!({"kind": kind, "at": 0, "hosts": [host]})));
        }
        let minutes = Some(dice.number(1..=20)).filter(|_| !dice.one_in(3));
        let stop_seconds = dice.pick(&[1, 5, 30, 120]);
        let job = json!({"host": host, "minutes": minutes, "stop_seconds": stop_seconds});
        let job = merged(job, common::size(dice));
        jobs.extend(dice.rarely(3, job));
    }
    faults.extend(dice.rarely(6, json!({"kind": "launches-never-join", "at": 0})));
    for _ in 0..dice.number(1..=3) {
        let kind = dice.pick(&["terminate", "scale-in"]);
        faults.push(json!({"kind": kind, "at": dice.moment(0.0..=5.0), "count": 1}));
    }

    let outage = dice.one_in(2).then(|| outage(dice));
    let outage_ends = outage.as_ref().and_then(|fault| fault["until"].as_f64());
    let mut storms = vec![(0.0, STORM_MINUTES)];
    match outage_ends {
        Some(_) if dice.one_in(2) => storms.clear(),
        Some(end) if end > STORM_MINUTES => {
            storms.push((end, hundredths(end + AFTERSHOCK_MINUTES)))
        }
        Some(end) => storms[0].1 = hundredths(end + AFTERSHOCK_MINUTES).max(STORM_MINUTES),
        None => {}
    }
    let (brief, mut steps) = (common::chance_faults(dice), Vec::new());
    for &(from, until) in &storms {
        faults.extend(brief.iter().map(|fault| during(fault, from, until)));
        faults.extend((0..dice.number(0..=6)).map(|_| mishap(dice, from, until)));
        steps.extend(common::steps(dice, 4, (from as u32 + 1, until as u32), 8));
    }
    faults.extend(outage);
    faults.extend(outage_ends.map(|at| json!({"kind": "redrive", "at": at, "every": 1})));

    let mut services = Vec::from_iter(
        (0..dice.number(1..=3)).map(|n| common::service(dice, &format!("service-{n}"), 6)),
    );
    services[0]["steps"] = steps.into();
    let stop_seconds = dice.pick(&[1, 30, 30, 86_400]);
    let daemon = json!({"name": "agent", "daemon": true, "cpu": 64, "memory": 64});
    services.extend(dice.rarely(2, merged(daemon, json!({"stop_seconds": stop_seconds}))));

    let calm = outage_ends.map_or(0.0, |end| end + AFTERSHOCK_MINUTES).max(STORM_MINUTES);
    let settings = common::drain_settings(dice);
    let boot_tasks = dice.rarely(5, [json!({"cpu": 64, "memory": 64})]);
    // Started as boot-time tasks are, but on hosts that have been up for a while.
    let first_hosts = Vec::from_iter((1..=hosts).map(|host| format!("'i-{host:017x}'")));
    let lookalikes = json!({
        "name": "export",
        "at": 3,
        "count": dice.number(1..=hosts),
        "cpu": 128,
        "memory": 128,
        "minutes": dice.number(5..=40),
        "started_by": "{instance}",
        "member_of": format!("ec2InstanceId in [{}]", first_hosts.join(", ")),
    });
    jobs.extend(dice.rarely(4, lookalikes));
    let scenario = json!({
        "minutes": (calm + CALM_MINUTES) as u32,
        "settings": settings,
        "aws": common::aws(dice),
        "group": [{"min": 0}],
        "hosts": [{"count": hosts, "boot_seconds": dice.number(20..=120), "boot_tasks": boot_tasks}],
        "service": services,
        "job": jobs,
        "fault": faults,
    });
    Draft { header: json!({"drainer_only": true}), scenario }
}

/// It ends within the hook's heartbeat timeout, past which no drainer could help.
fn outage(dice: &mut Dice) -> Value {
    let fault = dice.pick(&[
        json!({"kind": "drainer-throttled"}),
        json!({"kind": "drainer-throttled"}),
        json!({"kind": "drainer-fails"}),
        json!({"kind": "calls-throttled", "actions": READS}),
        json!({"kind": "calls-fail", "actions": ["ecs:*"]}),
        json!({"kind": "calls-denied", "actions": [SEND]}),
        json!({"kind": "replies-lost", "actions": [SEND]}),
    ]);
    let at = dice.moment(0.0..=STORM_MINUTES);
    let lasts = if fault["kind"] == "replies-lost" { 0.2..=1.0 } else { 0.7..=43.0 };
    during(&fault, at, hundredths(at + dice.moment(lasts)))
}

fn mishap(dice: &mut Dice, from: f64, end: f64) -> Value {
    let at = dice.moment(from..=end - 0.1);
    let until = dice.moment(at + 0.05..=end);
    match dice.number(0..=5) {
        0 => json!({"kind": "lose", "at": at, "count": 1}),
        1 => json!({"kind": "complete-lifecycle-action", "at": at, "count": 1}),
        2 => json!({"kind": "spot-interruption", "at": at, "count": 1}),
        3 | 4 => {
            json!({"kind": "disconnect", "at": at, "until": dice.rarely(2, until), "count": 1})
        }
        _ => json!({"kind": "calls-fail", "at": at, "until": until, "actions": ["ecs:*"]}),
    }
}
