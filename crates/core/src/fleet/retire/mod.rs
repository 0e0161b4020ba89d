//! Why a host goes, and why it comes back: a file for each cause, and the gate that they pass.

mod budget;
mod disconnected;
mod due_jobs;
mod empty;
pub(crate) mod fallback;
mod freeze;
mod gate;
pub(crate) mod idle_slot;
mod jobs;
mod margin;
mod never_registered;
mod outgrown;
pub(crate) mod pins;
mod remainder;
pub(crate) mod replace;
pub(crate) mod room;
mod round;
pub(crate) mod sick;
pub(crate) mod stuck;
pub(crate) mod take_back;
mod timing;
mod transition;
mod unneeded;
mod unproven;
pub(crate) mod utilization;

use super::launch::Request;
use super::reasons::{Finding, Sickness};
pub(crate) use fallback::{belongs_in, open_groups};
pub(crate) use pins::Pins;
pub(crate) use transition::{Transition, Transitions};
pub(crate) use unneeded::{MOST_CANDIDATES, candidates, spare_but_for_each};

/// What is done with each host. A run that only scales out has no `pins`, and only takes hosts back.
pub(crate) fn transitions<'a>(
    undone: take_back::Undone<'a>,
    pins: Option<&Pins<'_, 'a>>,
    rounds: Vec<round::Round<'a>>,
    requests: &[Request],
) -> Transitions<'a> {
    let mut all = Vec::from_iter(undone.into_iter().map(|(h, why)| (h, Transition::TakeBack(why))));
    if let Some(pins @ Pins { scene, .. }) = pins {
        let freezes = freeze::freezes(scene, requests);
        for (group, freeze) in scene.groups.iter().zip(&freezes) {
            all.extend(empty::finish(scene, group, freeze.as_ref()));
        }
        all.extend(unneeded::consolidate(pins, rounds, &freezes));
        let hosts = scene.fleet.hosts.iter();
        all.extend(hosts.filter_map(|it| Some((it, Transition::left_alone(scene.state(it))?))));
    }
    all
}

/// What one kind of sickness finds.
struct Found<'a> {
    sick: u32,
    /// The ids of those whose time is up.
    due: Vec<(&'a str, Sickness)>,
    findings: Vec<Finding>,
}
