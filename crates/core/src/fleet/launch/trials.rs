//! How many hosts one group's demand takes. Where a new host may not serve, only a few are tried.

use std::ops::RangeInclusive;

use jiff::Timestamp;

use super::arrivals::{depends_on_zone, hosts_for};
use crate::fleet::Finding;
use crate::fleet::group::GroupView;
use crate::fleet::index::Host;
use crate::fleet::lifecycle::State;
use crate::fleet::outlook::Outlook;
use crate::fleet::placement::{Need, Packing};
use crate::fleet::scene::Scene;
use crate::fleet::waiting::may_be_untried;

/// The most hosts that trials may leave behind since the service last placed a task.
const MOST_LEFT_OVER: u32 = 3;

/// The hosts that should be on their way, those that are booting included, if `most` can come.
pub(super) fn hosts_wanted<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'a>,
    share: &Packing<'a>,
    most: u32,
) -> u32 {
    if group.prospects.is_empty() {
        return u32::from(!share.is_done());
    }
    let headroom = Packing { waiting: Vec::new(), headroom: share.headroom.clone() };
    let (mut sure, mut all, mut trial) = (headroom.clone(), headroom, 0..=0);
    for need in &share.waiting {
        let bounds = trial_size(scene, group, need)
            .map(|bounds| if is_unanswered(scene, group, need) { 0..=0 } else { bounds });
        if bounds.as_ref().is_none_or(|bounds| *bounds.end() > 0) {
            all.waiting.push(need.clone());
        }
        match bounds {
            None => sure.waiting.push(need.clone()),
            Some(bounds) => {
                trial = *trial.start().max(bounds.start())..=*trial.end().max(bounds.end())
            }
        }
    }
    let sure = hosts_for(scene, group, sure, most);
    if *trial.end() == 0 {
        return sure;
    }
    hosts_for(scene, group, all, most).clamp(sure, sure + trial.end()).max(*trial.start())
}

/// Whether the group has had its tries for these tasks, for now.
pub(super) fn are_on_hold<'a>(scene: &Scene<'a>, group: &GroupView<'a>, need: &Need<'a>) -> bool {
    trial_size(scene, group, need).is_some_and(|bounds| *bounds.end() == 0)
}

/// Whether ECS has yet to use or refuse the group's first trial hosts. More would prove nothing, but
/// the group has not failed, so the tasks stay its own.
fn is_unanswered<'a>(scene: &Scene<'a>, group: &GroupView<'a>, need: &Need<'a>) -> bool {
    let wait = scene.wait(need.workload).filter(|wait| wait.room_since.is_some());
    let Some(since) = wait.and_then(|wait| wait.short_since) else { return false };
    let is_on_trial =
        |host: &Host<'_>| host.registration().registered_at > since && may_be_untried(scene, host);
    scene.trials(group, need.workload).launches_that_worked == 0
        && scene.members(group, State::serves).any(is_on_trial)
}

/// The least and the most hosts to try for these tasks, or `None` if they get all that they need.
fn trial_size<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'a>,
    need: &Need<'a>,
) -> Option<RangeInclusive<u32>> {
    let (wait, trials) = (scene.wait(need.workload), scene.trials(group, need.workload));
    let outlook = Outlook::of(scene, group, need);
    let has_failed = trials.hosts_in_vain > 0 || trials.back_offs > 0;
    if outlook == Outlook::Sure && !has_failed {
        return None;
    }
    let awaits_ecs = has_failed && wait.is_some_and(|wait| wait.room_since.is_some());
    let most = if scene.now < trials.back_off_until || awaits_ecs {
        0
    } else if has_failed || trials.launches_that_worked == 0 || !outlook.is_seen() {
        let since = wait.and_then(|wait| wait.placed_at.or(wait.short_since));
        let left_over = since.map_or(0, |since| left_over(scene, group, since));
        let tries = outlook.tries().saturating_sub(trials.hosts_in_vain);
        tries.min(MOST_LEFT_OVER.saturating_sub(left_over))
    } else {
        outlook.tries() << trials.launches_that_worked.min(8)
    };
    // A refused awsvpc task may be bound to its subnets' zone, which one host may not reach.
    let zone_unknown = need.refused_until.is_some() && need.shape.awsvpc;
    let begins = most > 0 && trials.hosts_in_vain == 0 && group.booting.is_empty();
    if begins && has_failed && depends_on_zone(group, need) {
        // Its zone may be the fullest, so that the first few hosts all go elsewhere.
        let one = Packing::new(vec![Need { tasks: 1, ..need.clone() }], Vec::new());
        let hosts = hosts_for(scene, group, one, u32::MAX);
        return Some(hosts.min(1)..=hosts.max(most));
    }
    if zone_unknown && begins && wait.is_some_and(|wait| wait.placed > 0) {
        // Its tasks do run somewhere, and that zone is by now the fullest, so the last to get a host.
        let hosts = scene.zones_without(group, |_| false).to_reach_all(&group.zones);
        return Some(hosts..=hosts.max(most));
    }
    let least = if zone_unknown { group.zones.len() as u32 } else { 1 };
    Some(least.min(most)..=most)
}

/// The hosts of the present template that came since `since`, are of no use, and have not gone yet.
fn left_over(scene: &Scene<'_>, group: &GroupView<'_>, since: Timestamp) -> u32 {
    let members =
        Vec::from_iter(scene.members(group, |state| state.serves() || state.is_retiring()));
    let boot_tasks = scene.boot_tasks(group);
    let lingers = |host: &&&Host<'_>| {
        let unwanted = host.registration().attributes.are_of_a_retirement()
            || boot_tasks.on(host).next().is_some();
        host.registration().registered_at > since
            && group.memory.template.launches_from.gave(host, group.auto_scaling)
            && !scene.fleet.is_busy(host)
            && unwanted
            && scene.state(host) != State::TakenBack
    };
    // One that is ending still counts, or the run after a termination would try one more.
    let ending = Vec::from_iter(scene.members(group, |state| state == State::Leaving));
    members.iter().chain(&ending).filter(lingers).count() as u32
}

/// A finding for each service that the group is backing off from.
pub(super) fn back_offs(
    scene: &Scene<'_>,
    group: &GroupView<'_>,
    share: &Packing<'_>,
) -> Vec<Finding> {
    let finding = |need: &Need<'_>| {
        let service = need.workload?.name().to_owned();
        let until = scene.trials(group, need.workload).back_off_until;
        (scene.now < until).then_some(Finding::BackingOff { service, until })
    };
    share.waiting.iter().filter_map(finding).collect()
}
