//! Answers for an operator, from the planner's own packing and its plans. No run needs them.

mod deployments;
mod pinned;
mod shortages;
mod types;

use super::demand::ahead;
use super::observed::Fleet;
use super::plan::Planned;
use super::reasons::Expected;
use super::scene::Scene;
use crate::settings::CapacitySettings;
pub use deployments::{Cramped, cramped_deployments};
pub use pinned::Pinned;
pub use shortages::{Shortage, Step};
pub use types::unsuitable_types;

/// Why tasks wait, and why hosts stay.
#[derive(Debug, Clone)]
pub struct Explanation {
    /// The service that lacks the most tasks comes first.
    pub shortages: Vec<Shortage>,
    pub pinned: Pinned,
    /// The next steep rise of each load that has one.
    pub expected: Vec<Expected>,
}

/// Explains the plans that a mode which acts would make.
/// The `settings` have the mode that is really deployed.
pub fn explain(
    fleet: &Fleet<'_>,
    Planned { plans, memory, at, .. }: &Planned,
    settings: &CapacitySettings,
) -> Explanation {
    let as_planned = CapacitySettings { mode: settings.mode.or_direct(), ..settings.clone() };
    let scene = Scene::new(fleet, memory, &as_planned, *at);
    Explanation {
        shortages: shortages::find(&scene, plans, settings.mode.acts()),
        pinned: pinned::find(&scene, plans),
        expected: ahead::next(&scene),
    }
}
