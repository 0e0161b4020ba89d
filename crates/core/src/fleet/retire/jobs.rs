//! The hosts that recent jobs need. A RunTask that finds no host is lost work, and Ballast can't see it.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeMap;

use super::remainder::Remainder;
use crate::fleet::demand::headroom;
use crate::fleet::memory::RecentJob;
use crate::fleet::observed::Host;
use crate::fleet::placement::Site;
use crate::fleet::reasons::{RoomFor, Stay, WhyNot};
use crate::fleet::scene::{GroupView, Scene};
use crate::model::Shape;

/// The jobs that the headroom may not suit, and that no queue would hold until a host comes.
pub(super) fn choosy<'a>(scene: &Scene<'a>) -> Vec<&'a RecentJob> {
    let is_choosy = |(group, job): &(&GroupView<'a>, &RecentJob)| {
        // Its slot is launched again if moved tasks take it, but not at the maximum.
        let may_mislead = |host: &Host<'_>| match group.size() < group.max {
            true => rules_out(scene, scene.site(host), job).is_some(),
            false => !can_run(scene, host, job),
        };
        !group.queues(job.provider.as_deref())
            && headroom::keeps_any(scene, &[group.index])
            && (job.is_suspected
                || group.prospects.iter().any(|site| why_not(scene, site, job).is_some())
                || scene.open_hosts().any(may_mislead))
    };
    scene.recent_jobs().filter(is_choosy).map(|(_, job)| job).collect()
}

/// Why the host may not go too: one of those `jobs` would have no slot, and it could give it one.
pub(super) fn holds<'a>(
    remainder: &Remainder<'_, 'a>,
    jobs: &[&RecentJob],
    host: &'a Host<'a>,
) -> Option<Stay> {
    let scene = remainder.scene;
    let with = LazyCell::new(|| remainder.landing(&[]));
    let without = LazyCell::new(|| remainder.landing(&[host]));
    let has_a_slot = |(index, site): &(usize, Cow<'_, Site<'a>>), job: &RecentJob| {
        let runs_there = || scene.fleet.hosts.get(*index).is_some_and(|it| job.runs_on(it));
        why_not(scene, site, job).is_none()
            || (job.ends_before_its_next_run() && !job.is_suspected && runs_there())
    };
    // No call chooses a launch's type, so it is enough that one type would hold the job where a host is launched.
    let new = scene
        .group_of(host)
        .filter(|_| remainder.launches > 0 && !jobs.is_empty())
        .into_iter()
        .flat_map(new_sites);
    let new =
        Vec::from_iter(new.filter(|it| remainder.launched().any(|site| site.zone() == it.zone())));
    let may_get_one = |job| {
        is_of_its_group(scene, host, job)
            && new.iter().any(|site| why_not(scene, site, job).is_none())
    };
    let job = jobs.iter().filter(|job| !may_get_one(job)).find(|job| {
        // The successor of a host need not suit another group's job, and would be launched in vain.
        let gives_it_up = scene.due(host).is_some() && !is_of_its_group(scene, host, job);
        let before = || with.iter().filter(|(index, _)| !(gives_it_up && *index == host.index));
        !without.iter().any(|it| has_a_slot(it, job))
            && (is_home_to(scene, host, job) || before().any(|it| has_a_slot(it, job)))
    })?;
    Some(stay_for(job))
}

/// Takes those out of `spare` that are the last place for one of those `jobs`. Their `SCALE_IN_AFTER`
/// must not run meanwhile, or a minute's dip in the load would end them.
pub(super) fn keep<'a>(
    scene: &Scene<'a>,
    jobs: &[&RecentJob],
    spare: &mut Vec<&'a Host<'a>>,
) -> BTreeMap<usize, Stay> {
    let mut kept = BTreeMap::new();
    for job in jobs {
        let with_a_slot = scene.open_hosts().filter(|it| has_room(scene, it, job));
        let with_a_slot = Vec::from_iter(with_a_slot.take(2));
        // With no slot it is probably running, and a frequent job would let no host be spare for long.
        let [last] = with_a_slot[..] else { continue };
        let is_the_last =
            |host: &mut &Host<'_>| host.index == last.index && is_home_to(scene, host, job);
        kept.extend(spare.extract_if(.., is_the_last).map(|host| (host.index, stay_for(job))));
    }
    kept
}

fn stay_for(job: &RecentJob) -> Stay {
    Stay::Room(RoomFor::Job(job.family().into()))
}

fn is_home_to(scene: &Scene<'_>, host: &Host<'_>, job: &RecentJob) -> bool {
    is_of_its_group(scene, host, job) && can_run(scene, host, job)
}

fn is_of_its_group(scene: &Scene<'_>, host: &Host<'_>, job: &RecentJob) -> bool {
    scene.group_of(host).is_some_and(|group| group.name() == job.group)
}

/// The hosts that the group will probably launch, with all the room that they may have.
pub(super) fn new_sites<'a>(group: &GroupView<'a>) -> impl Iterator<Item = Site<'a>> {
    let kinds = group.likely_kinds();
    kinds.flat_map(|(kind, sites)| sites.iter().map(|it| it.with_more(kind.unsure_room())))
}

/// Whether it could if it were empty.
pub(super) fn can_run(scene: &Scene<'_>, host: &Host<'_>, job: &RecentJob) -> bool {
    host.registration().registered.covers(job.size)
        && rules_out(scene, scene.site(host), job).is_none()
}

pub(super) fn has_room(scene: &Scene<'_>, host: &Host<'_>, job: &RecentJob) -> bool {
    why_not(scene, scene.site(host), job).is_none()
}

pub(super) fn why_not(scene: &Scene<'_>, site: &Site<'_>, job: &RecentJob) -> Option<WhyNot> {
    let (slots, scarcest) = site.room.limit(&Shape { size: job.size, ..Shape::default() });
    rules_out(scene, site, job).or((slots == 0).then_some(WhyNot::Lacks(scarcest)))
}

fn rules_out(scene: &Scene<'_>, site: &Site<'_>, job: &RecentJob) -> Option<WhyNot> {
    site.rules_out(scene.fleet.snapshot, job.provider.as_deref(), &job.definition_arn)
}
