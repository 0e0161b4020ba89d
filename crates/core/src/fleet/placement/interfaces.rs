//! How many awsvpc tasks a host has network interfaces for. ECS doesn't tell.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::fleet::memory::Limit;
use crate::fleet::observed::{Fleet, Host};
use crate::model::Labels;
use crate::settings::CapacitySettings;

/// Each instance type's tasks without a trunk and with one. `scripts/interfaces.py` writes it.
static TABLE: LazyLock<BTreeMap<&str, [u32; 2]>> = LazyLock::new(|| {
    let row = |line: &'static str| {
        let mut cells = line.split(' ');
        Some((cells.next()?, [cells.next()?.parse().ok()?, cells.next()?.parse().ok()?]))
    };
    include_str!("interfaces.txt").lines().filter_map(row).collect()
});

/// Whether the table has this instance type.
pub fn knows_interfaces_of(instance_type: &str) -> bool {
    TABLE.contains_key(instance_type)
}

/// The name under which hosts share a limit.
pub(crate) fn class<'a>(instance_type: &'a str, labels: &Labels) -> Cow<'a, str> {
    if labels.has_trunk() {
        format!("{instance_type} with a trunk").into()
    } else {
        instance_type.into()
    }
}

/// The awsvpc tasks that run on it, as far as they were read.
pub(crate) fn in_use(host: &Host<'_>) -> u32 {
    host.work.iter().map(|work| u32::from(work.task.shape.awsvpc)).sum()
}

/// All that is known of the hosts' limits.
pub(crate) struct Interfaces {
    setting: Option<u32>,
    learned: BTreeMap<String, Limit>,
    /// EC2's word on each type, which says nothing of a trunk.
    described: BTreeMap<String, u32>,
    /// The most that a host of each class holds now.
    seen: BTreeMap<String, u32>,
}

impl Interfaces {
    pub(crate) fn new(
        fleet: &Fleet<'_>,
        settings: &CapacitySettings,
        learned: &BTreeMap<String, Limit>,
    ) -> Self {
        let mut seen = BTreeMap::new();
        for host in fleet.hosts.iter().filter(|host| in_use(host) > 0) {
            let most = seen
                .entry(class(&host.registration().instance_type, host.labels()).into())
                .or_default();
            *most = in_use(host).max(*most);
        }
        let types = fleet.snapshot.facts.types.iter();
        let described = types.map(|(name, it)| (name.clone(), it.interfaces)).collect();
        Self { setting: settings.awsvpc_tasks_per_host, learned: learned.clone(), described, seen }
    }

    /// The limit, if one is known; then the limit to trust before a task is moved by choice.
    pub(crate) fn of(&self, instance_type: &str, labels: &Labels) -> (Option<u32>, u32) {
        let class = class(instance_type, labels);
        let listed = TABLE.get(instance_type).map(|row| row[usize::from(labels.has_trunk())]);
        let described = self.described.get(instance_type).filter(|_| !labels.has_trunk());
        let listed = described.copied().or(listed);
        // Every host has an interface for one task.
        let seen = self.seen.get(&*class).copied().unwrap_or(1);
        let learned = self.learned.get(&*class).map(|limit| limit.tasks.max(seen));
        let limit = learned.or(self.setting).or(listed.map(|tasks| tasks.max(seen)));
        // The setting may count on a trunk that the host doesn't have.
        let doubted = [limit, listed].into_iter().flatten().min();
        (limit, doubted.unwrap_or(0).max(seen))
    }
}
