//! The hosts that recent jobs need. A RunTask that finds no host is lost work, and Ballast can't see it.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use super::remainder::Remainder;
use crate::fleet::demand::headroom;
use crate::fleet::memory::RecentJob;
use crate::fleet::observed::Host;
use crate::fleet::placement::{Site, Sites};
use crate::fleet::reasons::{RoomFor, Stay, WhyNot};
use crate::fleet::scene::{GroupView, Scene};
use crate::model::{Shape, family};

/// By index, the hosts that are to be replaced, and can run a job of their group that no new host could.
pub(super) fn outgrown(scene: &Scene<'_>) -> BTreeMap<usize, Stay> {
    let mut pins = BTreeMap::new();
    for (group, job) in recent(scene) {
        let answers = new_sites(group).map(|site| why_not(scene, &site, job));
        let Some(why) = answers.reduce(Option::and).flatten() else { continue };
        let stay = Stay::NoHostForJob { family: family(&job.definition_arn).into(), why };
        let old = scene.members(group, |_| true).filter(|host| scene.due(host).is_some());
        pins.extend(old.filter(|it| can_run(scene, it, job)).map(|it| (it.index, stay.clone())));
    }
    pins
}

/// The jobs that the headroom may not suit, and that no queue would hold until a host comes.
pub(super) fn choosy<'a>(scene: &Scene<'a>) -> Vec<&'a RecentJob> {
    let is_choosy = |(group, job): &(&GroupView<'a>, &RecentJob)| {
        let is_queued = job.provider.is_some() && group.is_managed();
        // The headroom has slots for only the few largest, and where every new host would give one.
        let mut largest = scene.memory.patterns.values().flat_map(|it| &it.jobs);
        !is_queued
            && headroom::keeps_any(scene, &[group.index])
            && (!largest.any(|it| it.size.covers(job.size))
                || group.at_best().any(|site| why_not(scene, &site, job).is_some())
                || scene.open_hosts().any(|it| rules_out(scene, scene.site(it), job).is_some()))
    };
    recent(scene).filter(is_choosy).map(|(_, job)| job).collect()
}

/// Why the host may not go too: one of those `jobs` would have no slot, and it could give it one.
pub(super) fn holds<'a>(
    remainder: &Remainder<'_, 'a>,
    jobs: &[&RecentJob],
    host: &'a Host<'a>,
) -> Option<Stay> {
    let scene = remainder.scene;
    let with = LazyCell::new(|| remainder.landing(&[]).0);
    let without = LazyCell::new(|| remainder.landing(&[host]).0);
    let has_a_slot = |sites: &Sites<'_, 'a>, job| {
        sites.iter().any(|(_, site)| why_not(scene, site, job).is_none())
    };
    let job = jobs.iter().find(|job| {
        let is_its_own = scene.group_of(host).is_some_and(|group| group.name() == job.group);
        let could_run_it = can_run(scene, host, job);
        // Its successor need not suit another group's job, and would be launched in vain.
        (is_its_own || !could_run_it || scene.due(host).is_none())
            && !has_a_slot(&without, job)
            && ((is_its_own && could_run_it) || has_a_slot(&with, job))
    })?;
    Some(Stay::Room(RoomFor::Job(family(&job.definition_arn).into())))
}

fn recent<'s, 'a>(
    scene: &'s Scene<'a>,
) -> impl Iterator<Item = (&'s GroupView<'a>, &'a RecentJob)> {
    let group = |job: &RecentJob| scene.groups.iter().find(|group| group.name() == job.group);
    scene.memory.recent_jobs.iter().filter_map(move |job| Some((group(job)?, job)))
}

/// The hosts that the group will probably launch, with all the room that they may have.
fn new_sites<'a>(group: &GroupView<'a>) -> impl Iterator<Item = Site<'a>> {
    let kinds = group.likely_kinds();
    kinds.flat_map(|(kind, sites)| sites.iter().map(|it| it.with_more(kind.unsure_room())))
}

/// Whether it could if it were empty.
fn can_run(scene: &Scene<'_>, host: &Host<'_>, job: &RecentJob) -> bool {
    host.registration().registered.covers(job.size)
        && rules_out(scene, scene.site(host), job).is_none()
}

fn why_not(scene: &Scene<'_>, site: &Site<'_>, job: &RecentJob) -> Option<WhyNot> {
    let (slots, scarcest) = site.room.limit(&Shape { size: job.size, ..Shape::default() });
    rules_out(scene, site, job).or((slots == 0).then_some(WhyNot::Lacks(scarcest)))
}

fn rules_out(scene: &Scene<'_>, site: &Site<'_>, job: &RecentJob) -> Option<WhyNot> {
    let definition = scene.fleet.snapshot.job_definitions.get(&job.definition_arn);
    site.rules_out(job.provider.as_deref(), definition.map(|it| &**it))
}
