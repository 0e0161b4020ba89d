//! Peers grow evenly, as the zones of one group do.

use super::arrivals::fill_next;
use super::fit::Fit;
use super::gate::Gate;
use crate::fleet::placement::{Headroom, Need, Packing};
use crate::fleet::scene::{GroupView, Scene};

/// Takes out of the group's `share` what the others `beside` it should launch for.
pub(super) fn for_other_zones<'g, 's: 'g, 'a: 's>(
    scene: &Scene<'a>,
    Gate { group, .. }: &Gate<'_, 'a>,
    beside: impl Iterator<Item = &'g Gate<'s, 'a>>,
    share: &mut Packing<'a>,
) -> Packing<'a> {
    let takes = |it: &Gate<'_, 'a>, need: &Need<'a>| {
        matches!(Fit::of(scene, it.group, need), Fit::Yes | Fit::Maybe)
            && !it.grant_to(need).holds_back()
    };
    let keeps = |it: &Gate<'_, 'a>, headroom: &Headroom| {
        headroom.groups.contains(&it.group.index) && !it.for_headroom().holds_back()
    };
    let takes_some = |it: &Gate<'_, 'a>| match share.waiting.is_empty() {
        true => share.headroom.iter().any(|(headroom, _)| keeps(it, headroom)),
        false => share.waiting.iter().any(|need| takes(it, need)),
    };
    let can_launch = |it: &GroupView<'_>| it.most_to_come() > 0 && !it.runs_no_task();
    let others = Vec::from_iter(beside.filter(|it| can_launch(it.group) && takes_some(it)));
    if others.is_empty() {
        return Packing::default();
    }
    let take_common = |of: &mut Packing<'a>| {
        of.take(
            |need| others.iter().all(|it| takes(it, need)),
            |headroom| others.iter().all(|it| keeps(it, headroom)),
        )
    };
    let whole = share.clone();
    take_common(share);
    // The tasks that only it can take may leave room for the others, and they make it larger.
    let (own, _) = fill_next(scene, group, share.clone(), u32::MAX);
    let (all, _) = fill_next(scene, group, whole.clone(), u32::MAX);
    let groups = Vec::from_iter([*group].into_iter().chain(others.iter().map(|it| it.group)));
    let (_, mut rest) =
        fill_next(scene, group, whole.clone(), for_the_first(scene, &groups, own, all));
    let theirs = take_common(&mut rest);
    *share = whole.without(&theirs);
    theirs
}

/// How many of `all` new hosts the first group gets, if it has its `own` and each other goes to the smallest.
fn for_the_first(scene: &Scene<'_>, groups: &[&GroupView<'_>], own: u32, all: u32) -> u32 {
    let serving = Vec::from_iter(groups.iter().map(|it| scene.serving_in_zones_of(it)));
    let mut hosts = Vec::from_iter(groups.iter().map(|it| it.on_the_way()));
    hosts[0] = hosts[0].max(own);
    for _ in hosts.iter().sum::<u32>()..all {
        let open = (0..groups.len()).filter(|&nth| hosts[nth] < groups[nth].most_to_come());
        // The first keeps what none can launch, so that its request shows when it has recovered.
        let smallest = open.min_by_key(|&nth| serving[nth] + hosts[nth]).unwrap_or(0);
        hosts[smallest] += 1;
    }
    hosts[0]
}
