//! Recent jobs that no new host of their group could run. A RunTask that finds no host is lost work, and
//! Ballast can't see it, so the old hosts that can run such a job are not replaced.

use std::collections::{BTreeMap, BTreeSet};

use crate::fleet::memory::RecentJob;
use crate::fleet::observed::Host;
use crate::fleet::placement::Site;
use crate::fleet::reasons::{Stay, WhyNot};
use crate::fleet::scene::{GroupView, Scene};
use crate::model::{Definition, Shape, family};

/// By the index of a host: the job that keeps it.
pub(super) fn pins(scene: &Scene<'_>) -> BTreeMap<usize, Stay> {
    let mut pins = BTreeMap::new();
    for (group, job) in at_stake(scene) {
        let family = family(&job.definition_arn).to_owned();
        let Some(definition) = scene.fleet.snapshot.job_definitions.get(&job.definition_arn) else {
            pins.extend(due(scene, group).map(|it| (it.index, Stay::JobUnread(family.clone()))));
            continue;
        };
        let answers = group.at_best().map(|site| why_not(&site, job, definition));
        let Some(why) = answers.reduce(Option::and).flatten() else { continue };
        let can_run_it = |host: &&Host<'_>| {
            host.registration().registered.covers(job.size)
                && scene.site(host).rules_out(definition).is_none()
        };
        let stay = Stay::NoHostForJob { family, why };
        pins.extend(due(scene, group).filter(can_run_it).map(|host| (host.index, stay.clone())));
    }
    pins
}

pub(crate) fn unread_definitions(scene: &Scene<'_>) -> Vec<String> {
    let arns = BTreeSet::from_iter(at_stake(scene).map(|(_, job)| &job.definition_arn));
    let known = &scene.fleet.snapshot.job_definitions;
    arns.into_iter().filter(|arn| !known.contains_key(*arn)).cloned().collect()
}

fn why_not(site: &Site<'_>, job: &RecentJob, definition: &Definition) -> Option<WhyNot> {
    let (slots, scarcest) = site.room.limit(&Shape { size: job.size, ..Shape::default() });
    site.rules_out(definition).or((slots == 0).then_some(WhyNot::Lacks(scarcest)))
}

/// The recent jobs of the groups that have hosts to replace.
fn at_stake<'s, 'a>(
    scene: &'s Scene<'a>,
) -> impl Iterator<Item = (&'s GroupView<'a>, &'a RecentJob)> {
    let groups = scene.groups.iter().filter(|group| due(scene, group).next().is_some());
    groups.flat_map(|group| {
        let jobs = scene.memory.recent_jobs.iter();
        jobs.filter(|job| job.group == group.name()).map(move |job| (group, job))
    })
}

fn due<'a>(scene: &Scene<'a>, group: &GroupView<'_>) -> impl Iterator<Item = &'a Host<'a>> {
    scene.members(group, |_| true).filter(|host| scene.due(host).is_some())
}
