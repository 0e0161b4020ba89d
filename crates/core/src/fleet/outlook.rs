//! Whether a new host of the group would hold a task.

use super::WhyNot;
use super::memory::Kind;
use super::placement::{Allowed, Need, Site};
use super::scene::Scene;
use crate::model::Resources;

/// The most hosts that are tried for a task before a back-off.
const MOST_TRIES: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Outlook {
    /// Every kind of host would, in some zone.
    Sure,
    /// Only some kinds would, or a constraint can't be judged, or ECS has refused the task.
    Perhaps,
    /// No kind that has been seen would, but the group may now launch another.
    Untried,
    Never(WhyNot),
}

impl Outlook {
    pub(super) fn of(scene: &Scene<'_>, need: &Need<'_>) -> Self {
        let holds = |site: &Site<'_>| site.fit(need).is_ok();
        let surely_holds = |site: &Site<'_>| {
            holds(site) && need.workload.is_none_or(|w| site.allows(w) == Allowed::Yes)
        };
        if !scene.prospects.iter().any(holds) {
            let why = scene.prospects.iter().filter_map(|site| site.fit(need).err()).max();
            return why
                .filter(|why| !may_launch_otherwise(scene, need, *why))
                .map_or(Self::Untried, Self::Never);
        }
        let mut kinds = scene.prospects.chunks(scene.zones.len());
        let sure =
            kinds.all(|zones| zones.iter().any(surely_holds)) && need.refused_until.is_none();
        if sure { Self::Sure } else { Self::Perhaps }
    }

    /// How many hosts in vain bring a back-off.
    pub(super) fn tries(self) -> u32 {
        match self {
            Self::Sure | Self::Perhaps => MOST_TRIES,
            Self::Untried => 1,
            Self::Never(_) => u32::MAX,
        }
    }
}

/// Whether the next host may differ from all that were seen, in a way that could matter.
fn may_launch_otherwise(scene: &Scene<'_>, need: &Need<'_>, why: WhyNot) -> bool {
    let (template, given) = (&scene.memory.template, &scene.auto_scaling.launch_template);
    let is_seen = |name: &String| template.kinds.iter().any(|kind| &kind.instance_type == name);
    let wait = need.workload.and_then(|workload| scene.memory.waits.get(&workload.key()));
    let short_since = wait.and_then(|wait| wait.short_since).unwrap_or(scene.now);
    let predates_the_wait = |kind: &Kind| kind.registered_at < short_since;
    // Jobs that came early look like boot tasks. A trial host with real ones never goes again, so
    // only a record that outlives the process can allow one for each wait.
    let is_in_doubt = |kind: &&Kind| {
        let may_be_jobs = kind.boot_tasks != Resources::default() && predates_the_wait(kind);
        kind.boot_tasks_unproven || (may_be_jobs && scene.settings.state_table.is_some())
    };
    let fits_without_boot_tasks = matches!(why, WhyNot::Lacks(_))
        && template.kinds.iter().filter(is_in_doubt).any(|kind| kind.size.covers(need.shape.size));
    // A host that registered before its group got a capacity provider doesn't have it.
    let predates = |kind: &Kind| kind.labels.capacity_provider.is_none() && predates_the_wait(kind);
    template.outdated
        || (why == WhyNot::CapacityProvider && template.kinds.iter().all(predates))
        || given.floats()
        || !given.instance_types.iter().all(is_seen)
        || fits_without_boot_tasks
}
