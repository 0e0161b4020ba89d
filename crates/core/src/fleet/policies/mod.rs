//! What the placement tells scaling policies, in the modes in which they size the groups.

mod layout;
mod needed;
mod spare;

use jiff::Timestamp;

use super::demand::Demand;
use super::index::Fleet;
use super::plan::learn;
use super::scene::Scene;
use super::{Memory, Waiting, report};
use crate::log::{Decision, Level, counted};
use crate::settings::CapacitySettings;
pub use spare::NoMore;

/// The values of one group's metrics.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Advice {
    pub group: String,
    /// `HostsNeeded`: the hosts that waiting tasks need, beyond those that are on their way.
    pub hosts_needed: u32,
    /// `SpareHosts`: so many could go, whichever ones Auto Scaling picks.
    pub spare_hosts: u32,
    pub no_more: NoMore,
}

/// What one run tells the policies.
#[derive(Debug, Clone)]
pub struct Advised {
    /// One for each group that was read.
    pub groups: Vec<Advice>,
    /// The tasks that wait, by service.
    pub waiting: Vec<Waiting>,
    pub memory: Memory,
}

pub fn advise(
    fleet: &Fleet<'_>,
    known: &Memory,
    settings: &CapacitySettings,
    now: Timestamp,
) -> Advised {
    let memory = learn(fleet, known, settings, now);
    let scene = Scene::new(fleet, &memory, settings, now);
    let demand = Demand::of(&scene).packing();
    let left = demand.clone().onto(scene.open_sites());
    let groups = scene.groups.iter().zip(needed::hosts(&scene, &left));
    let groups = Vec::from_iter(groups.map(|(group, hosts_needed)| {
        let (spare_hosts, no_more) =
            match left.waiting.iter().any(|need| needed::would_hold(&scene, group, need)) {
                true => (0, NoMore::TasksWait),
                false => spare::hosts(&scene, group, &demand),
            };
        Advice { group: group.name().to_owned(), hosts_needed, spare_hosts, no_more }
    }));
    let waiting = report::waiting(&scene, &left);
    Advised { groups, waiting, memory }
}

impl Advice {
    /// As a line of the log.
    pub fn decision(&self) -> Decision {
        let Self { group, hosts_needed, spare_hosts, no_more } = self;
        let reason = match (hosts_needed, spare_hosts) {
            (0, 0) => format!("{group} has no spare host: {no_more}"),
            (0, _) => format!("{group} has {}; {no_more}", counted(spare_hosts, "spare host")),
            _ => format!("{group} needs {} for waiting tasks", counted(hosts_needed, "more host")),
        };
        Decision::new(Level::Info, "publish", reason)
    }
}
