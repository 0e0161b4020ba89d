//! What an operator should know of the cluster, whatever the plan does about it.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::fleet::demand::{Demand, ahead, overrun};
use crate::fleet::launch::ROOM_BELIEVED_FOR;
use crate::fleet::memory::{Memory, learn};
use crate::fleet::observed::{Fleet, Workload};
use crate::fleet::placement::{Packing, Purpose};
use crate::fleet::reasons::{Finding, Waiting};
use crate::fleet::scene::{GroupView, Scene};
use crate::model::Group;
use crate::settings::{CapacitySettings, ScalingMode};

/// What concerns one group.
pub(crate) fn of_group(scene: &Scene<'_>, group: &GroupView<'_>) -> Vec<Finding> {
    let is_recent = scene.now.duration_since(group.launches.latest_at) < Group::REGISTERS_WITHIN;
    let failure = group.launch_failure().filter(|_| is_recent || group.launches_fail(scene.now));
    let mut findings = group.objections.clone();
    findings.extend(group.suspends_launches().then_some(Finding::LaunchSuspended));
    let failing = group.prospects.iter().take(group.zones.len()).filter(|site| !site.takes_tasks);
    findings.extend(failing.map(|site| Finding::ZoneFails(site.zone().into())));
    let is_unknown = |name: &&String| group.kinds().all(|(kind, _)| kind.instance_type != **name);
    let unknown = group.launch_template.instance_types.iter().find(is_unknown).cloned();
    let consolidates = scene.settings.mode == ScalingMode::Consolidate;
    findings.extend(unknown.filter(|_| consolidates).map(Finding::UnknownType));
    let is_unexplained = group.launches.unread && group.launches_fail(scene.now);
    let unexplained = is_unexplained.then(|| "its scaling activities could not be read".into());
    findings.extend(failure.cloned().or(unexplained).map(Finding::LaunchFailed));
    let bad_tag = group.headroom_tag.clone().filter(|_| group.headroom().is_none());
    findings.extend(bad_tag.map(Finding::BadHeadroomTag));
    let mut its = scene.headroom.iter().filter(|it| it.groups.first() == Some(&group.index));
    findings.extend(its.find(|it| overrun::is_overrun(scene, it)).map(|it| Finding::Overrun {
        shape: it.shape.clone(),
        is_given_up: it.purpose == Purpose::GivenUp,
    }));
    let due = ahead::due(scene, &scene.memory.patterns).into_iter();
    let its = due.filter(|it| it.groups.first() == Some(&group.index)).map(|it| it.expected);
    findings.extend(its.max_by_key(|it| it.tasks).map(Finding::Expects));
    findings
}

/// What concerns the whole cluster.
pub(crate) fn of_cluster(scene: &Scene<'_>) -> Vec<Finding> {
    let shape_is_set = scene.settings.cpu.is_some() || scene.settings.memory_mib.is_some();
    let mut findings = Vec::from_iter(
        (scene.headroom.is_empty() && shape_is_set).then_some(Finding::ShapeTooLarge),
    );

    let mut unjudged = BTreeSet::new();
    for host in &scene.fleet.hosts {
        for workload in host.replicas().map(|index| &scene.fleet.workloads[index]) {
            let queries = workload.queries.iter();
            let queries =
                queries.filter(|q| q.judge(&|subject| scene.site(host).fact(subject)).is_none());
            unjudged.extend(queries.map(|query| (workload.name(), query.text)));
        }
    }
    findings.extend(unjudged.into_iter().map(|(service, expression)| Finding::Unjudged {
        service: service.into(),
        expression: expression.into(),
    }));
    findings
}

/// The tasks that wait: those `left` without room, and those that ECS has left unplaced for two
/// minutes, by Ballast's memory or by the date of ECS's own complaint.
pub(crate) fn waiting(scene: &Scene<'_>, left: &Packing<'_>) -> Vec<Waiting> {
    let demand = Demand::of(scene);
    let complaint = |workload: &Workload<'_>| workload.service.events.complaint().cloned();
    let mut waiting = Vec::new();
    for (index, workload) in scene.fleet.workloads.iter().enumerate() {
        let without_room = left.waiting.iter().filter(|need| need.is_of(workload));
        let short_since = scene.wait(Some(workload)).and_then(|wait| wait.short_since);
        let is_old = |since| scene.now.duration_since(since) >= ROOM_BELIEVED_FOR;
        let unplaced = if complaint(workload).is_some_and(|(at, _)| is_old(at)) {
            demand.unplaced(index)
        } else {
            let startable = demand.startable(index).into_iter();
            startable.filter(|_| short_since.is_some_and(is_old)).map(|need| need.tasks).sum()
        };
        let tasks = without_room.clone().map(|need| need.tasks).sum::<u32>().max(unplaced);
        if tasks > 0 {
            let (service, why) =
                (Some(workload.name().to_owned()), without_room.map(|need| need.why).max());
            waiting.push(Waiting {
                service,
                tasks,
                why,
                ecs_says: complaint(workload).map(|(_, text)| text),
            });
        }
    }
    let jobs = || left.waiting.iter().filter(|need| need.workload.is_none());
    if let Some(why) = jobs().map(|need| need.why).max() {
        waiting.push(Waiting {
            service: None,
            tasks: jobs().count() as u32,
            why: Some(why),
            ecs_says: None,
        });
    }
    waiting
}

/// What would keep a mode that acts from sizing the groups.
pub fn objections(fleet: &Fleet<'_>, settings: &CapacitySettings, now: Timestamp) -> Vec<Finding> {
    let memory = learn(fleet, &Memory::default(), settings, now);
    let scene = Scene::new(fleet, &memory, settings, now);
    let findings = scene.groups.iter().flat_map(|group| of_group(&scene, group));
    findings.filter(Finding::blocks).collect()
}
