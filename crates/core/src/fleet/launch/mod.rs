//! How many hosts to ask each group for.

mod arrivals;
mod cause;
mod fit;
mod gate;
pub(super) mod ledger;
mod limits;
pub(super) mod refusals;
mod route;

use super::Finding;
use super::group::GroupView;
use super::placement::Packing;
use super::scene::Scene;
use crate::settings::ScalingMode;
pub(super) use arrivals::{arrivals, hosts_for};
pub(super) use fit::Fit;
use gate::Gate;
pub(super) use gate::{MOST_IDLE, Request};
pub(super) use limits::{below_maximum, most_at_once};
pub(super) use route::fit_nowhere;

/// A request for each group. `left` found no room on the hosts that are there. A group that gets
/// none of it is asked for the hosts that would let `work_back` come to it.
pub(super) fn requests<'a>(
    scene: &Scene<'a>,
    left: &Packing<'a>,
    work_back: impl Fn(&GroupView<'a>) -> u32,
) -> Vec<Request> {
    if scene.settings.mode == ScalingMode::Consolidate {
        return scene.groups.iter().map(Request::unchanged).collect();
    }
    let gates = Vec::from_iter(scene.groups.iter().map(|group| Gate::new(scene, group)));
    let shares = gates.iter().zip(route::shares(scene, &gates, left));
    let mut requests =
        Vec::from_iter(shares.map(|(gate, share)| gate.pass(&share, || work_back(gate.group))));
    let asleep = requests.iter().all(|request| request.desired() == 0);
    if let Some(first) = requests.first_mut() {
        first.findings.splice(..0, fit_nowhere(scene, left));
        first.findings.extend(asleep.then_some(Finding::Asleep));
    }
    requests
}
