//! One seed of a rollout on an ordinary cluster, with no fault in AWS.
//!
//! To do nothing keeps most guarantees, so this one has bounds too: the rollout ends with no task stopped;
//! and, unless its load is a wave, with few launches and every service whole. One image in six is bad. The
//! load then falls and comes back, and every service must be whole at the end.

use serde_json::{Value, json};

use super::Draft;
use super::common::{self, merged};
use super::dice::Dice;

const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];
const PROVIDER: &str = "main";
const NEW_IMAGE_AT: u32 = 40;

pub(super) fn draft(dice: &mut Dice, more_hours: u32) -> Draft {
    let (zones, size) =
        (dice.pick(&[1, 2, 2, 3, 3, 3]), dice.pick(&[2, 3, 4, 5, 6, 8, 12, 20, 32]));
    let provider = dice.rarely(3, PROVIDER);
    let strategy = provider.map(|name| json!([{"name": name, "weight": 1}]));
    let mut services = Vec::from_iter([web(dice, size)].into_iter().chain(others(dice, zones)));
    services.iter_mut().for_each(|it| it["capacity_providers"] = json!(strategy));
    services.extend(dice.rarely(2, json!({"name": "logs", "daemon": true, "cpu": 128})));
    let another_type = dice.pick(&["m5.xlarge", "c5.large", "m5a.large"]);
    let another_type = dice.rarely(5, json!({"instance_type": another_type, "count": 1}));
    let hosts = json!({"instance_type": "m5.large", "boot_seconds": dice.number(40..=240)});
    let kept = dice.rarely(4, json!({"kind": "keep", "at": 0, "hosts": [1]}));
    let scenario = json!({
        "minutes": 360 + more_hours * 60,
        "settings": {"REPLACE_OUTDATED_HOSTS": true, "HEADROOM": dice.pick(&[None, None, Some(0)])},
        "aws": common::aws(dice),
        "group": {
            "zones": zones,
            "min": dice.pick(&[0, 1, 2]),
            "new_image_at": [NEW_IMAGE_AT],
            "capacity_provider": provider,
            "managed_target": provider.map(|_| 100),
        },
        "hosts": Vec::from_iter([hosts].into_iter().chain(another_type)),
        "service": services,
        "job": Vec::from_iter(job(dice, provider)),
        "fault": Vec::from_iter(kept.clone()),
    });
    // With a second type the group starts with one host, and has to grow first.
    let to_grow = if scenario["hosts"][1].is_null() { 0 } else { size };
    // A wave launches hosts of its own, and may have just risen.
    let is_level = services[0]["wave"].is_null();
    let at_most = json!({
        "last_outdated": u32::from(kept.is_some()),
        "last_tasks_short": is_level.then_some(0),
        // Two deployments may each double the group, and a zone may take five launches to reach.
        "launches": is_level.then_some(to_grow + 3 * size + 20),
        "tasks_stopped": 0,
    });
    let header = json!({"mode": "direct", "twice_every": 7, "at_most": at_most});
    let mut draft = Draft { header, scenario };
    // Managed scaling ends the empty hosts itself, whatever would come in their place.
    if provider.is_none() && dice.one_in(4) {
        spoil(dice, to_grow + size + 20, &mut draft);
    }
    draft
}

/// Makes the new image a bad one. The load then falls and comes back, so it needs all the old hosts.
fn spoil(dice: &mut Dice, launches: u32, Draft { header, scenario }: &mut Draft) {
    let defects =
        [json!({"task_starts": "fail"}), json!({"task_starts": "hang"}), json!({"joins": false})];
    let image = json!({"instance_type": "m5.large", "at": NEW_IMAGE_AT});
    let image = merged(image, dice.pick(&defects));
    scenario["hosts"].as_array_mut().into_iter().for_each(|all| all.push(image.clone()));
    scenario["group"]["new_image_at"].take();
    let web = &mut scenario["service"][0];
    let tasks = web["tasks"].as_u64().unwrap_or(0);
    // Hosts that were just enough are not if ECS packs them otherwise, or a job has taken the room meanwhile.
    web["steps"] = json!([{"at": 90, "tasks": tasks / 3 + 1}, {"at": 200, "tasks": tasks - 1}]);
    (web["wave"], web["deploy_at"]) = (Value::Null, Value::Null);
    scenario["job"].as_array_mut().into_iter().flatten().for_each(|job| job["until"] = json!(170));
    header["at_most"] = json!({"last_tasks_short": 0, "launches": launches});
}

/// Most of the load, for about so many hosts.
fn web(dice: &mut Dice, hosts: u32) -> Value {
    let cpu = dice.pick(&[256, 512, 512]);
    let tasks = hosts * 1536 / cpu;
    let load = dice.pick(&[
        json!({}),
        json!({}),
        json!({"steps": [{"at": 15, "tasks": tasks / 2 + 1}]}),
        json!({"wave": {"low": tasks / 2 + 1, "high": tasks, "minutes": 120}}),
    ]);
    let service = json!({
        "name": "web",
        "tasks": tasks,
        "cpu": cpu,
        "memory": dice.pick(&[512, 1024]),
        "minimum_percent": dice.rarely(4, 50),
        "placement": dice.rarely(6, "binpack"),
        "zone_rebalancing": dice.rarely(3, true),
        "circuit_breaker": dice.rarely(4, true),
        "deploy_at": dice.rarely(4, [NEW_IMAGE_AT + 15, NEW_IMAGE_AT + 70]),
        "start_seconds": dice.pick(&[10, 45, 120]),
        "deregister_seconds": dice.pick(&[30, 120, 300]),
    });
    merged(service, load)
}

/// Small services that each need something of a host.
fn others(dice: &mut Dice, zones: usize) -> Vec<Value> {
    let zone = dice.pick(&ZONES[..zones]);
    let kinds = [
        json!({"name": "single", "cpu": dice.pick(&[256, 512, 1024]), "tasks": 1}),
        json!({"name": "distinct", "distinct_hosts": true}),
        json!({"name": "port", "port": 80}),
        json!({"name": "awsvpc", "awsvpc": true}),
        json!({"name": "one-zone", "subnet_zones": [zone]}),
        json!({"name": "two-zones", "subnet_zones": ZONES[..zones.min(2)]}),
    ];
    let service = |kind| {
        let tasks = json!({"tasks": dice.number(2..=3), "minimum_percent": dice.rarely(4, 50)});
        dice.rarely(4, merged(tasks, kind))
    };
    kinds.into_iter().filter_map(service).collect()
}

fn job(dice: &mut Dice, provider: Option<&str>) -> Option<Value> {
    let job = json!({
        "cpu": dice.pick(&[256, 512]),
        "memory": 512,
        "at": 7,
        "every": dice.pick(&[10, 30, 60]),
        "minutes": dice.pick(&[2, 5, 20]),
        "capacity_provider": provider,
    });
    dice.rarely(4, job)
}
