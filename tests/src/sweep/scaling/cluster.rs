//! A seed's groups and hosts.

use ballast_sim::zone_name;
use serde_json::{Value, json};

use super::Outline;
use crate::sweep::common::merged;
use crate::sweep::dice::Dice;

/// Some hosts have it, and some tasks need it.
pub(super) const CAPABILITY: &str = "efs";
/// Three of these are within a cluster's quota.
const LARGEST_GROUP: u32 = 1600;
/// A group that the scaler is not told about.
pub(super) const UNLISTED: &str = "unlisted";

#[derive(Default)]
pub(super) struct Cluster {
    pub(super) groups: Vec<Value>,
    pub(super) hosts: Vec<Value>,
    /// The first group's zones.
    pub(super) zones: u32,
    pub(super) providers: Vec<&'static str>,
    /// How many of the starting hosts are in the listed groups. They are numbered first.
    pub(super) listed_hosts: u32,
    pub(super) has_unlisted_group: bool,
    pub(super) has_external_host: bool,
}

pub(super) fn generate(dice: &mut Dice, outline: &Outline) -> Cluster {
    let mut cluster = Cluster::default();
    // By AWS's recipe, or with nothing to tell it from somebody's work.
    let boot_task = json!({
        "cpu": dice.pick(&[128, 512]),
        "memory": 256,
        "started_by": dice.rarely(2, "user-data"),
    });
    let shared = json!({"boot_tasks": dice.rarely(8, [boot_task])});
    for (index, &name) in outline.groups.iter().enumerate() {
        let hosts = match index {
            0 => outline.hosts,
            _ if dice.one_in(2) => 0,
            _ => dice.number(1..=3 * outline.scale),
        };
        cluster.add_group(dice, outline, name, hosts, &shared);
        cluster.listed_hosts += hosts;
    }
    // The simulated alarms of several groups watch metrics that a scaler with one doesn't publish.
    cluster.has_unlisted_group = dice.one_in(6) && outline.mode != "alarms";
    if cluster.has_unlisted_group {
        let hosts = dice.number(1..=2);
        cluster.groups.push(json!({"name": UNLISTED, "capacity_provider": UNLISTED}));
        cluster.providers.push(UNLISTED);
        cluster.add_hosts(dice, hosts, &merged(shared.clone(), json!({"group": UNLISTED})));
    }
    for outside in ["ec2", "anywhere"] {
        if dice.one_in(10) {
            cluster.add_hosts(dice, 1, &json!({"outside": outside}));
            cluster.has_external_host |= outside == "anywhere";
        }
    }
    cluster
}

impl Cluster {
    fn add_group(
        &mut self,
        dice: &mut Dice,
        outline: &Outline,
        name: &'static str,
        hosts: u32,
        shared: &Value,
    ) {
        let zones = dice.number(1..=3);
        if self.groups.is_empty() {
            self.zones = zones;
        }
        let is_managed = outline.is_managed;
        let provider = (is_managed || !dice.one_in(3)).then_some(name);
        self.providers.extend(provider);
        let tight = dice.number(hosts.max(2)..=8 * outline.scale);
        let in_storm = |dice: &mut Dice| dice.number(0..=outline.storm_ends - 1);
        let (refresh_at, scheduled_at) = (in_storm(dice), in_storm(dice));
        self.groups.push(json!({
            "name": name,
            "min": dice.number(0..=hosts.min(2)),
            "max": dice.rarely(4, tight).unwrap_or(LARGEST_GROUP.min(30 * outline.scale)),
            "zones": zones,
            "capacity_provider": provider,
            "template_version": dice.pick(&[None, None, Some("$Latest"), Some("$Default")]),
            "new_image_at": dice.rarely(10, [scheduled_at]),
            "az_rebalance": dice.rarely(6, false),
            "managed_target": is_managed.then_some(dice.rarely(8, 80).unwrap_or(100)),
            "managed_protection": dice.rarely(4, false).filter(|_| is_managed),
            // One host at a time, a large group's refresh would take days.
            "refresh_at": dice.rarely(20, [refresh_at]).filter(|_| outline.scale == 1),
            "schedule": dice.rarely(20, [json!({"at": scheduled_at, "min": 2})]),
        }));
        let keys = merged(shared.clone(), json!({"group": name}));
        self.add_hosts(dice, hosts, &keys);
        if dice.one_in(4) {
            let keys = merged(keys, json!({"at": in_storm(dice)}));
            self.hosts.extend(template(dice).into_iter().map(|kind| merged(kind, keys.clone())));
        }
    }

    fn add_hosts(&mut self, dice: &mut Dice, count: u32, keys: &Value) {
        let kinds = template(dice);
        let (last, mut left) = (kinds.len() - 1, count);
        for (index, kind) in kinds.into_iter().enumerate() {
            let count = if index == last { left } else { dice.number(0..=left) };
            left -= count;
            self.hosts.push(merged(merged(kind, keys.clone()), json!({"count": count})));
        }
    }
}

/// Puts each listed group in a zone of its own, and starts it with the first one's instance type.
pub(super) fn give_each_group_a_zone(outline: &Outline, scenario: &mut Value) {
    let first = scenario["hosts"][0].clone();
    for (index, &name) in outline.groups.iter().enumerate() {
        let zone = json!(zone_name(index));
        let group = &mut scenario["group"][index];
        (group["zones"], group["first_zone"]) = (json!(1), zone.clone());
        let faults = scenario["fault"].as_array_mut().into_iter().flatten();
        for fault in faults.filter(|it| it["group"] == name && !it["zone"].is_null()) {
            fault["zone"] = zone.clone();
        }
        let mut kinds = scenario["hosts"].as_array_mut().into_iter().flatten();
        if let Some(kind) = kinds.find(|it| it["group"] == name) {
            for key in ["instance_type", "cpu", "memory", "awsvpc_tasks"] {
                kind[key] = first[key].clone();
            }
        }
    }
}

/// The kinds of host of one version of a launch template.
fn template(dice: &mut Dice) -> Vec<Value> {
    let types: &[&str] = dice.pick(&[
        &["c5.large"][..],
        &["c5.large"],
        &["m5.large"],
        &["t3.medium"],
        &["m5.xlarge"],
        &["m6g.large"],
        &["g4dn.xlarge"],
        &["unheard.of"],
        &["c5.large", "c5.xlarge"],
        &["m5.large", "m5.2xlarge"],
    ]);
    let (quick, slow) = (dice.number(40..=150), dice.number(600..=1200));
    let keys = json!({
        "trunking": dice.rarely(3, true),
        "attributes": {"tier": (!dice.one_in(4)).then_some("gold")},
        "capabilities": dice.rarely(2, [CAPABILITY]),
        "boot_seconds": dice.rarely(40, slow).unwrap_or(quick),
    });
    let kind = |&name: &&str| match name {
        "unheard.of" => {
            json!({"instance_type": name, "cpu": 2048, "memory": 3840, "awsvpc_tasks": 3})
        }
        _ => json!({"instance_type": name}),
    };
    types.iter().map(|name| merged(kind(name), keys.clone())).collect()
}
