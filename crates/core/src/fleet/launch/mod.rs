//! How many hosts to ask each group for.

mod arrivals;
pub(crate) mod blame;
mod cause;
mod elsewhere;
mod evenly;
mod fit;
mod gate;
mod idle;
pub(crate) mod ledger;
mod limits;
pub(crate) mod proof;
pub(crate) mod refusals;
mod route;
mod verdict;
pub(crate) mod witness;

use super::demand::Demand;
use super::observed::{Role, Work};
use super::placement::{Need, Packing};
use super::reasons::Finding;
use super::scene::{GroupView, Scene};
use crate::settings::ScalingMode;
pub(crate) use arrivals::{arrivals, depends_on_zone, fill_next};
pub(crate) use fit::{Fit, kinds_that_miss, no_group_holds};
use gate::Gate;
pub(crate) use gate::{MOST_IDLE, Request};
pub(crate) use limits::most_at_once;
pub(crate) use refusals::{ROOM_BELIEVED_FOR, room_believed_until};
pub(crate) use route::fit_nowhere;

/// A request for each group. `left` found no room on the hosts that are there. A group that gets
/// none of it is asked for its `replacements`, or else for the hosts that would let `work_back` come to it.
pub(crate) fn requests<'a>(
    scene: &Scene<'a>,
    left: &Packing<'a>,
    replacements: &[u32],
    work_back: impl Fn(&GroupView<'a>, u32, u32) -> u32,
) -> Vec<Request> {
    if scene.settings.mode == ScalingMode::Consolidate {
        return scene.groups.iter().map(Request::unchanged).collect();
    }
    let gates = Vec::from_iter(scene.groups.iter().map(|group| Gate::new(scene, group)));
    let shares = gates.iter().zip(route::shares(scene, &gates, &asked(scene, &gates, left)));
    let mut requests = Vec::from_iter(shares.map(|(gate, share)| {
        gate.pass(&share, replacements[gate.group.index], |enough, most| {
            work_back(gate.group, enough, most)
        })
    }));
    let asleep = requests.iter().all(|request| request.desired() == 0);
    if let Some(first) = requests.first_mut() {
        first.findings.splice(..0, fit_nowhere(scene, left));
        first.findings.extend(asleep.then_some(Finding::Asleep));
    }
    requests
}

/// What is `left`, with only the headroom that lacks for other reasons than tasks that the gate
/// doubts. They would take each new slot, and so get their hosts after all.
fn asked<'a>(scene: &Scene<'a>, gates: &[Gate<'_, 'a>], left: &Packing<'a>) -> Packing<'a> {
    if left.headroom.is_empty() {
        return left.clone();
    }
    let mut demand = Demand::of(scene).packing();
    demand.waiting.retain(|need| need.by_choice || gates.iter().any(|it| it.grants_all(need)));
    let has_failed = |work: &Work<'a>| {
        let Role::Replica(index) = work.role else { return false };
        let need = Need::of(&scene.fleet.workloads[index], None).filter(|_| work.task.starting);
        need.is_some_and(|need| scene.groups.iter().any(|it| ledger::has_gone_unused(it, &need)))
    };
    for host in scene.open_hosts() {
        demand.fill(&scene.site(host).without(scene.fleet, host, has_failed));
    }
    Packing { waiting: left.waiting.clone(), headroom: demand.headroom }
}
