//! Whether a new host of a group would hold a task.

use crate::fleet::memory::{Kind, Known};
use crate::fleet::placement::{Allowed, Need, Site};
use crate::fleet::reasons::WhyNot;
use crate::fleet::scene::{GroupView, Scene};
use crate::model::Resources;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fit {
    /// Every kind of host would, in some zone.
    Yes,
    /// Only some kinds would, or a fact is missing, or ECS has refused the task.
    Maybe,
    /// None of the kinds that are known would, but the group may launch another, or a daemon may leave its room.
    Unlikely,
    No(WhyNot),
}

impl Fit {
    pub(crate) fn of(scene: &Scene<'_>, group: &GroupView<'_>, need: &Need<'_>) -> Self {
        let known = group.memory.template.next.known;
        let surely_holds = |site: &Site<'_>| {
            site.fit(need).is_ok() && need.workload.is_none_or(|w| site.allows(w) == Allowed::Yes)
        };
        let answers = group.at_best().map(|site| site.fit(need).err());
        let closest = answers.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max());
        let may_get_a_provider = |(kind, _): (&Kind, _)| kind.labels.capacity_provider.is_none();
        let shares = need.workload.map_or(&[][..], |it| &it.shares);
        let is_for_others = scene.is_foreign(need.provider, group)
            || (!shares.is_empty() && shares.iter().all(|it| scene.is_foreign(Some(it.0), group)));
        // No agent takes over half of a host, so one that is unknown is in the way of a large task only.
        let may_be_in_the_way = |(kind, sites): (&Kind, &[Site<'_>])| {
            kind.boot_tasks_unknown && takes_over_half(need, sites)
        };
        // User data can set an attribute by the instance type.
        let may_differ_from_its_twin = |(kind, sites): (&Kind, &[Site<'_>])| {
            kind.has_a_twin && sites.iter().any(|it| it.with_unknown_attributes().fit(need).is_ok())
        };
        match closest {
            _ if is_for_others => Self::No(WhyNot::CapacityProvider),
            _ if known == Known::None => Self::Maybe,
            None if need.refused_until.is_some() => Self::Maybe,
            None if may_have_no_subnet(scene, group, need) => Self::Maybe,
            None if need.family.is_some_and(|it| !group.families.contains(it)) => Self::Maybe,
            None if may_have_agents(scene) && group.kinds().any(may_be_in_the_way) => Self::Maybe,
            None if group.kinds().all(|(_, sites)| sites.iter().any(surely_holds)) => Self::Yes,
            None => Self::Maybe,
            Some(_) if known == Known::Some => Self::Unlikely,
            Some(_) if group.at_best().any(|it| it.without_unsure_daemons().fit(need).is_ok()) => {
                Self::Unlikely
            }
            Some(_) if group.kinds().any(may_differ_from_its_twin) => Self::Unlikely,
            Some(WhyNot::CapacityProvider) if group.kinds().all(may_get_a_provider) => {
                Self::Unlikely
            }
            Some(why) => Self::No(why),
        }
    }
}

/// Why no group's new host would hold the task, if that is sure.
pub(crate) fn no_group_holds(scene: &Scene<'_>, need: &Need<'_>) -> Option<WhyNot> {
    scene.groups.iter().try_fold(WhyNot::NoHost, |closest, group| {
        let Fit::No(why) = Fit::of(scene, group, need) else { return None };
        Some(closest.max(why))
    })
}

/// Whether the zones of its subnets are unknown, and its service is not seen to run in any of the group's.
fn may_have_no_subnet(scene: &Scene<'_>, group: &GroupView<'_>, need: &Need<'_>) -> bool {
    need.workload.filter(|it| it.has_unknown_zones()).is_some_and(|workload| {
        let versions = &scene.fleet.workloads[workload.siblings.clone()];
        versions.iter().flat_map(|it| &it.zones).all(|zone| !group.zones.contains(zone))
    })
}

/// Whether some group's hosts start tasks for themselves, or a read lacks that could show it.
fn may_have_agents(scene: &Scene<'_>) -> bool {
    let mut kinds = scene.groups.iter().flat_map(GroupView::kinds);
    !scene.fleet.snapshot.unread.is_empty()
        || kinds.any(|(kind, _)| kind.boot_tasks != Resources::default())
}

/// The group's kinds of host that seem not to hold the task.
pub(crate) fn kinds_that_miss<'a>(
    group: &GroupView<'a>,
    need: &Need<'_>,
) -> impl Iterator<Item = &'a Kind> {
    let kinds = group.kinds().filter(|(_, sites)| sites.iter().all(|it| it.fit(need).is_err()));
    kinds.map(|(kind, _)| kind)
}

/// How many seem to.
pub(super) fn kinds_that_hold(group: &GroupView<'_>, need: &Need<'_>) -> usize {
    group.kinds().count() - kinds_that_miss(group, need).count()
}

/// Whether some don't, so that it depends on which type comes.
pub(super) fn is_a_matter_of_type(group: &GroupView<'_>, need: &Need<'_>) -> bool {
    kinds_that_miss(group, need).next().is_some()
}

/// Whether the group lists a type whose size is unknown. Its types are mostly of like sizes, so that
/// is in doubt for a large task only.
pub(super) fn may_be_too_small(group: &GroupView<'_>, need: &Need<'_>) -> bool {
    let is_unknown = |name: &String| group.kinds().all(|(kind, _)| kind.instance_type != *name);
    group.launch_template.instance_types.iter().any(is_unknown)
        && group.kinds().any(|(_, sites)| takes_over_half(need, sites))
}

fn takes_over_half(need: &Need<'_>, sites: &[Site<'_>]) -> bool {
    let twice = Resources { gpus: 0, ..need.shape.size.zip(need.shape.size, u32::saturating_add) };
    !sites.iter().any(|site| site.room.free.covers(twice))
}
