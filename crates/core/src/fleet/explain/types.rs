//! Services that only some of a group's instance types hold. No call chooses a launch's type, so each is a guess.

use jiff::Timestamp;

use crate::fleet::launch::kinds_that_miss;
use crate::fleet::memory::{Memory, learn};
use crate::fleet::observed::{Fleet, Workload};
use crate::fleet::placement::Need;
use crate::fleet::scene::Scene;
use crate::model::Snapshot;
use crate::settings::CapacitySettings;

/// One such service of the snapshot's first group, with the types that don't hold it.
pub fn unsuitable_types(
    snapshot: &Snapshot,
    settings: &CapacitySettings,
) -> Option<(String, Vec<String>)> {
    let (fleet, now) = (Fleet::new(snapshot), Timestamp::default());
    let memory = learn(&fleet, &Memory::default(), settings, now);
    let scene = Scene::new(&fleet, &memory, settings, now);
    let group = scene.groups.first()?;
    let of_service = |workload: &Workload<'_>| {
        let need = Need::of(workload, workload.only_provider())?;
        let types =
            Vec::from_iter(kinds_that_miss(group, &need).map(|it| it.instance_type.clone()));
        (1..group.kinds().count()).contains(&types.len()).then(|| (workload.name().into(), types))
    };
    fleet.replicas().find_map(of_service)
}
