//! When a retirement is undone.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};

use super::{empty, pins, unproven};
use crate::fleet::demand::Demand;
use crate::fleet::launch::arrivals;
use crate::fleet::memory::{LONGEST_START, PATIENCE, jobs};
use crate::fleet::observed::{Host, RUNS_OVERLAP_FOR, Role, SAME_MOMENT, State, Work, Workload};
use crate::fleet::placement::Purpose;
use crate::fleet::reasons::Undo;
use crate::fleet::scene::Scene;
use crate::model::{Retirement, Task};
use crate::settings::ScalingMode;

/// The longest that a task can take to leave its load balancer, which shows as no progress.
const DEREGISTRATION: SignedDuration = SignedDuration::from_hours(1);
/// With a run's delay at each end, no host stays empty and DRAINING for 15 minutes without a reason.
const EMPTY_PATIENCE: SignedDuration = SignedDuration::from_mins(12);

pub(crate) type Undone<'a> = Vec<(&'a Host<'a>, Undo)>;

/// The retirements to undo.
pub(crate) fn find<'a>(scene: &Scene<'a>) -> Undone<'a> {
    let retiring = || scene.hosts(|state| state == State::Retiring);
    let mut undone =
        Vec::from_iter(retiring().filter_map(|host| Some((host, gone_wrong(scene, host)?))));
    let after = |undone: &Undone<'a>| after(scene, undone);

    let refused = Vec::from_iter(after(&undone).hosts(|state| state == State::Retiring));
    let refused = refused
        .into_iter()
        .filter(|host| !scene.has_failed(host) && has_tasks_in_the_queue(scene, host));
    undone.extend(refused.map(|host| (host, Undo::Needed)));

    let rest = after(&undone);
    for group in &rest.groups {
        let all = rest.zones_without(group, |_| false);
        let in_place =
            rest.members(group, State::is_retiring).any(|it| rest.is_replaced_in_place(it, &all));
        let is_going = |host: &Host<'_>| rest.state(host).is_retiring() && !group.has_failed(host);
        let staying = rest.zones_without(group, is_going).total();
        let short = group.min.saturating_sub(staying + u32::from(in_place));
        let hosts = rest
            .members(group, |state| state == State::Retiring)
            .filter(|it| is_going(it))
            .take(short as usize);
        undone.extend(hosts.map(|host| (host, Undo::MinimumSize)));
    }
    loop {
        let needed = needed(&after(&undone));
        if needed.is_empty() {
            return undone;
        }
        undone.extend(needed.into_iter().map(|host| (host, Undo::Needed)));
    }
}

/// The cluster, once these are undone.
pub(crate) fn after<'a>(scene: &Scene<'a>, undone: &[(&'a Host<'a>, Undo)]) -> Scene<'a> {
    scene.with(undone.iter().map(|(host, _)| *host), State::TakenBack)
}

/// Whether the next run should decide that the host is needed. One of this moment has retired it or seen
/// its progress, and two runs may judge the same cluster otherwise. ECS's lack of room can't wait.
pub(crate) fn can_wait(scene: &Scene<'_>, (host, why): &(&Host<'_>, Undo)) -> bool {
    let Some(Retirement { since, .. }) = host.registration().attributes.retiring else {
        return false;
    };
    matches!(why, Undo::Needed | Undo::SetAside)
        && scene.now.duration_since(since) < SAME_MOMENT
        && !has_lacked_room(scene, since)
}

/// Whether ECS has lacked room since a run of that time began its reads.
pub(super) fn has_lacked_room(scene: &Scene<'_>, run_at: Timestamp) -> bool {
    let services = scene.fleet.workloads.iter().map(|it| it.service);
    let complaints = services.filter_map(|it| Some(it.events.complaint()?.0));
    let queued = scene.fleet.queued.iter().filter_map(|it| it.task.created_at);
    complaints.chain(queued).any(|at| run_at.duration_since(at) < RUNS_OVERLAP_FOR)
}

fn gone_wrong(scene: &Scene<'_>, host: &Host<'_>) -> Option<Undo> {
    let last_progress = host.registration().attributes.retiring?;
    let since_progress = scene.now.duration_since(last_progress.since);
    let no_progress_for = |time| host.work_left >= last_progress.work && since_progress >= time;
    let is_replica =
        |name: &String| scene.fleet.workloads.iter().any(|w| w.name() == name && !w.service.daemon);
    let mut stopping = host.ecs.known_tasks().iter().filter(|task| task.stopping);
    // ECS stops the daemons last, which can leave as much work as before.
    let has_just_begun =
        |task: &Task| task.stopping_at.is_some_and(|at| scene.now.duration_since(at) < PATIENCE);
    let moves = &scene.memory.moves;
    let workloads = || host.replicas().map(|index| &scene.fleet.workloads[index]);
    // A round that is under way when the hours end is finished, or its new tasks would start in vain.
    let may_never_move = |workload: &&Workload<'_>| pins::may_never_move(scene, workload);
    // A host that is to be replaced waits for a job, but not for what may be its own agent.
    let may_never_end = |job: &Work<'_>| {
        scene.fleet.came_with(host, job)
            || (jobs::is_long(job, scene.now) && scene.due(host).is_none())
    };
    if scene.is_kept(host) {
        Some(Undo::Kept)
    } else if scene.group_of(host).is_some_and(|group| group.auto_scaling.paused) {
        Some(Undo::Paused)
    } else if moves.set_aside.contains(host.id()) {
        Some(Undo::SetAside)
    } else if scene.has_failed(host) || since_progress < RUNS_OVERLAP_FOR {
        None
    } else if scene.group_of(host).is_some_and(|group| unproven::has_just_failed(scene, group)) {
        Some(Undo::Unproven)
    } else if let Some(service) = moves.failed(host) {
        Some(Undo::NotBack(service.clone()))
    } else if let Some(workload) = workloads().find(may_never_move) {
        Some(Undo::MayNotMove(workload.name().into()))
    } else if host.jobs().any(may_never_end) {
        Some(Undo::LongJob)
    } else if empty::is_empty(host) {
        let has_one_wait = scene.group_of(host).is_some_and(empty::has_one_wait);
        let patience = if has_one_wait { LONGEST_START } else { EMPTY_PATIENCE };
        let awaits_tasks = moves.awaited(scene.fleet, host).next().is_some();
        (!awaits_tasks && no_progress_for(patience)).then_some(Undo::CannotEnd)
    } else if host.ecs.tasks.is_none() {
        // No progress can be seen, and the run must not wait for ever to see some.
        (since_progress >= PATIENCE).then_some(Undo::Stalled)
    } else if scene.fleet.is_busy(host) && moves.is_under_way(host) {
        // If it stalls, the fault is a service's, and the next host would fare no better.
        None
    } else if scene.fleet.is_busy(host) {
        // The old task runs until its replacement is healthy, which Ballast can't see.
        let is_replaced = |it: &Workload<'_>| it.service.pending > 0 || it.version.live > it.wanted;
        // ECS stops no task of a service that keeps growing faster than its tasks start, on any host.
        let short = workloads().find(|it| moves.short_since.contains_key(it.name()));
        no_progress_for(if workloads().any(is_replaced) { LONGEST_START } else { PATIENCE })
            .then(|| short.map_or(Undo::Stalled, |it| Undo::Short(it.name().into())))
    } else if host.jobs().next().is_some() || stopping.clone().any(has_just_begun) {
        None
    } else {
        let deregistering = stopping.any(|task| task.service.as_ref().is_some_and(is_replica));
        no_progress_for(if deregistering { PATIENCE + DEREGISTRATION } else { PATIENCE })
            .then_some(Undo::Stalled)
    }
}

/// ECS found no room for a task of one of its services, whatever room there seems to be, and
/// managed scaling would launch a host in this one's place.
fn has_tasks_in_the_queue(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    let came_from_it = |queued: &Work<'_>| {
        let Role::Replica(index) = queued.role else { return false };
        // ECS may have stopped the task before it has placed the replacement.
        let mut awaited = scene.memory.moves.awaited(scene.fleet, host);
        host.replicas().any(|own| own == index)
            || awaited.any(|name| name == scene.fleet.workloads[index].name())
    };
    scene.group_of(host).is_some_and(|group| group.is_managed())
        && scene.fleet.queued.iter().any(came_from_it)
}

/// The retiring hosts whose room is needed, even after the hosts that are on their way.
fn needed<'a>(scene: &Scene<'a>) -> Vec<&'a Host<'a>> {
    let mut retiring = Vec::from_iter(scene.hosts(|state| state == State::Retiring));
    if retiring.is_empty() {
        return retiring;
    }
    // Tasks that queue for managed scaling's hosts would wait longer than for one that is taken back.
    let awaited = scene.groups.iter().filter(|_| scene.settings.mode != ScalingMode::Consolidate);
    let coming =
        awaited.flat_map(|it| arrivals(scene, it).flatten().take(it.on_the_way() as usize));
    let mut left = Demand::of(scene).packing().onto(scene.open_sites()).onto(coming);
    // The most preferred first, and then the busiest: its tasks then needn't move.
    let group = |host| scene.group_of(host).map(|group| group.preference);
    retiring.sort_by_key(|host| (group(host), Reverse(host.replicas().count())));
    retiring.retain(|host| {
        let site = scene.vacated(host);
        // ECS's own order of placing can take a slot, and would do so in each try. The next launch gives it back.
        let can_launch = scene.group_of(host).is_some_and(|group| group.below_maximum() > 0);
        let is_urgent = || {
            let mut urgent = left.clone();
            urgent.headroom.retain(|(it, _)| it.purpose != Purpose::AnyTask);
            urgent.fill(&site)
        };
        (!(can_launch && scene.has_a_sure_successor(host)) || is_urgent()) && left.fill(&site)
    });
    retiring
}
