//! Which group gets which demand: the most preferred that can hold it, and can launch now.

use super::arrivals::fill_next;
use super::evenly;
use super::fit::{Fit, is_a_matter_of_type, kinds_that_hold, no_group_holds};
use super::gate::{Gate, MOST_IDLE};
use crate::fleet::demand::may_hold;
use crate::fleet::placement::{Need, Packing};
use crate::fleet::reasons::{Finding, WhyNot};
use crate::fleet::scene::{GroupView, Scene};

/// Each group's part of what is `left`. A group whose launches fail keeps its part, as only a
/// request shows when it has recovered, and the next group gets the same tasks.
pub(super) fn shares<'a>(
    scene: &Scene<'a>,
    gates: &[Gate<'_, 'a>],
    left: &Packing<'a>,
) -> Vec<Packing<'a>> {
    let mut left = left.clone();
    // Tasks that move by choice get their host back instead.
    left.waiting.retain(|need| !need.by_choice);
    let mut shares = vec![Packing::default(); scene.groups.len()];
    // A group that is unlikely to hold a task, or to run it, is tried only when no other one takes it.
    for is_last_resort in [false, true] {
        for (nth, gate @ Gate { group, .. }) in gates.iter().enumerate() {
            let is_its = |need: &Need<'a>| match Fit::of(scene, group, need) {
                Fit::No(_) => false,
                fit => (fit == Fit::Unlikely || group.runs_no_task()) == is_last_resort,
            };
            let mut share = left.take(is_its, |headroom| {
                group.runs_no_task() == is_last_resort && headroom.groups.contains(&group.index)
            });
            let beside =
                gates[nth + 1..].iter().filter(|it| it.group.preference == group.preference);
            left = left.and(evenly::for_other_zones(scene, gate, beside, &mut share));
            left = left.and(beyond(scene, gate, share.clone()));
            shares[group.index] = share.and(std::mem::take(&mut shares[group.index]));
        }
    }
    shares
}

/// What the group can't serve of its share.
fn beyond<'a>(scene: &Scene<'a>, gate: &Gate<'_, 'a>, mut share: Packing<'a>) -> Packing<'a> {
    let group = gate.group;
    let hosts = group.most_to_come();
    let mut held_back =
        share.take(|it| gate.grant_to(it).holds_back(), |_| gate.for_headroom().holds_back());
    held_back
        .waiting
        .extend(share.waiting.iter_mut().filter_map(|it| beyond_a_guess(scene, group, it)));
    if hosts > 0 {
        // Only the next host can show whether the group serves these.
        share.waiting.retain(|need| kinds_that_hold(group, need) > 0);
        share.headroom.retain(|_| !group.prospects.is_empty());
    }
    fill_next(scene, group, share, hosts).1.and(held_back)
}

/// Takes out the tasks that one guess can't serve, where only some of the group's types hold them. At a
/// few hosts for each boot, a large rise would take hours. Speed alone doesn't pay for unused GPUs.
fn beyond_a_guess<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'_>,
    need: &mut Need<'a>,
) -> Option<Need<'a>> {
    if !is_a_matter_of_type(group, need) {
        return None;
    }
    let on_hosts = |group: &GroupView<'_>, hosts: u32| {
        let for_each = group.prospects.iter().filter_map(|site| site.fit(need).ok()).max()?;
        Some(for_each.saturating_mul(hosts))
    };
    let rest = need.tasks.checked_sub(on_hosts(group, MOST_IDLE)?)?;
    let mut later = scene.fallbacks_of(group);
    let next = later.find(|it| it.can_grow() && may_hold(scene, it, need))?;
    let tasks = rest.min(on_hosts(next, next.below_maximum())?);
    (tasks > 0 && !next.has_gpus_beyond(need.shape)).then(|| {
        need.tasks -= tasks;
        Need { tasks, ..need.clone() }
    })
}

/// A finding for each service whose waiting tasks no group's new host could hold.
pub(crate) fn fit_nowhere(scene: &Scene<'_>, left: &Packing<'_>) -> Vec<Finding> {
    let finding = |need: &Need<'_>| {
        let service = need.workload.filter(|_| !need.by_choice)?.name().to_owned();
        Some(match no_group_holds(scene, need)? {
            WhyNot::Lacks(_) => Finding::TooLarge { service, shape: need.shape.clone() },
            why => Finding::NoHostMatches { service, why },
        })
    };
    left.waiting.iter().filter_map(finding).collect()
}
