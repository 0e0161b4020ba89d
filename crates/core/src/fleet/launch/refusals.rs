//! Room that ECS doesn't use. The packing is an estimate, so ECS has the last word.
//!
//! When a service has been short for two minutes beside room that it seems to fit, and ECS has
//! complained, that room stops counting for the service. If ECS names network interfaces, the limit
//! of those is learned instead.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::fleet::demand::Demand;
use crate::fleet::memory::{Limit, Refusal, Wait};
use crate::fleet::observed::{COOLDOWN, Host, RUNS_OVERLAP_FOR, Role, Workload};
use crate::fleet::placement::{Need, interfaces};
use crate::fleet::scene::Scene;
use crate::model::{Registration, Room, Task};

/// How long ECS gets to use the room that there seems to be. Runs drift, so it is under two minutes.
pub(crate) const ROOM_BELIEVED_FOR: SignedDuration = SignedDuration::from_secs(110);
/// The same for room that came after ECS's last complaint, as ECS's scheduler pauses for up to 27 minutes after a lack of room.
pub(super) const UNTRIED_FOR: SignedDuration = SignedDuration::from_mins(30);
/// ECS shows only a service's last 100 events, and won't repeat a complaint for this long.
const COMPLAINT_LASTS: SignedDuration = SignedDuration::from_hours(6);
/// Managed scaling has mostly found a queued task its host by then, and ECS may stop the task at ten.
const LEFT_IN_THE_QUEUE: SignedDuration = SignedDuration::from_mins(8);
const RUNS_AFTER: SignedDuration = SignedDuration::from_secs(50);
const INTERFACE_LIMIT_LASTS: SignedDuration = SignedDuration::from_hours(24);
/// Keeps the record well within DynamoDB's 400 kB.
const MOST_WAITS: usize = 500;

type Limits = BTreeMap<String, Limit>;

/// The record's waits and its limits on network interfaces, brought up to date.
pub(crate) fn watch(scene: &Scene<'_>) -> (BTreeMap<String, Wait>, Limits) {
    let demand = Demand::of(scene);
    let (mut waits, mut limits) = (BTreeMap::new(), scene.memory.interface_limits.clone());
    limits.retain(|class, limit| {
        let holds_more = |host| interfaces::in_use(host) > limit.tasks && class_of(host) == *class;
        scene.now.duration_since(limit.learned_at) < INTERFACE_LIMIT_LASTS
            && !scene.fleet.hosts.iter().any(holds_more)
    });
    for (index, workload) in scene.fleet.workloads.iter().enumerate() {
        let known = scene.wait(Some(workload));
        let refusal = known.and_then(|wait| wait.refusal).filter(|r| stands(r, index, scene));
        let mut needs = demand.startable(index);
        needs.iter_mut().for_each(|need| need.refused_until = refusal.map(|r| r.hosts_until));
        let short_since = known.and_then(|it| it.short_since);
        let fails = fails_to_start(workload, short_since);
        let never_starts = (fails || known.is_some_and(|it| it.never_starts))
            && !workload.tasks.iter().any(|(_, task)| has_run(task, scene.now));
        let mut wait = Wait { refusal, never_starts, ..Wait::default() };
        if !needs.is_empty() {
            let placed = demand.placed(index);
            let since_last_placed = known.filter(|it| placed <= it.placed);
            wait = Wait {
                never_starts,
                short_since: short_since.or(Some(scene.now)),
                placed,
                room_since: since_last_placed.and_then(|it| it.room_since),
                complained_at: complained_at(scene, index, known),
                complaint_when_full: since_last_placed.and_then(|it| it.complaint_when_full),
                refusal,
            };
            doubt_the_room(scene, workload, &needs, &mut wait, &mut limits);
        }
        if wait != Wait::default() && waits.len() < MOST_WAITS {
            waits.entry(workload.key()).or_insert(wait);
        }
    }
    (waits, limits)
}

/// Whether ECS's event about failed starts is of this revision. It is the service's, so it must have come
/// while the revision was short; or during its deployment, as it isn't short while a task is PENDING.
fn fails_to_start(workload: &Workload<'_>, short_since: Option<Timestamp>) -> bool {
    let Workload { service, version, .. } = workload;
    let deployed_at = version.created_at.filter(|_| version.primary && service.is_deploying());
    deployed_at.or(short_since).is_some_and(|at| service.events.fails_to_start_at >= Some(at))
}

/// A capacity provider's queue takes a task with no event, so a task that stays there is a complaint too.
fn complained_at(scene: &Scene<'_>, workload: usize, known: Option<&Wait>) -> Option<Timestamp> {
    let events = &scene.fleet.workloads[workload].service.events;
    let queued = scene.fleet.queued.iter().filter(|it| it.role == Role::Replica(workload));
    let queued_at = queued.filter_map(|it| it.task.created_at);
    let queued_at = queued_at.filter(|&at| scene.now.duration_since(at) >= LEFT_IN_THE_QUEUE).max();
    let remembered = known.and_then(|wait| wait.complained_at).filter(|&at| {
        scene.now.duration_since(at) < COMPLAINT_LASTS && events.steady_at <= Some(at)
    });
    events.complaint().map(|(at, _)| *at).or(remembered).max(queued_at)
}

fn doubt_the_room(
    scene: &Scene<'_>,
    workload: &Workload<'_>,
    needs: &[Need<'_>],
    wait: &mut Wait,
    limits: &mut Limits,
) {
    let has_room = |host: &&Host<'_>| {
        scene.site(host).takes_tasks && needs.iter().any(|need| scene.site(host).fit(need).is_ok())
    };
    let roomy = Vec::from_iter(scene.open_hosts().filter(has_room));
    wait.room_since = (!roomy.is_empty()).then(|| wait.room_since.unwrap_or(scene.now));
    if roomy.is_empty() {
        wait.complaint_when_full = wait.complained_at;
    }
    let is_unused = |time| wait.room_since.is_some_and(|at| scene.now.duration_since(at) >= time);
    if wait.complained_at.is_none() || !is_unused(ROOM_BELIEVED_FOR) {
        return;
    }
    // ECS has tried the hosts that joined before its complaint, or before one that it has used.
    let used = workload.tasks.iter().map(|(index, _)| &scene.fleet.hosts[*index]);
    let tried_until = used.map(|host| host.registration().registered_at).max();
    let tried_until = tried_until.max(wait.complained_at).max(Some(scene.now - UNTRIED_FOR));
    let hosts_until = tried_until.unwrap_or_default().min(last_join(scene));
    let is_of_this_room = wait.complained_at > wait.complaint_when_full || is_unused(UNTRIED_FOR);
    let has_tried = is_of_this_room
        && roomy.iter().any(|host| host.registration().registered_at <= hosts_until);
    // Tasks that die as they start may have held the interfaces when ECS complained.
    let is_named = is_of_this_room
        && workload.service.events.lacks_interfaces()
        && (!wait.never_starts || wait.complained_at >= wait.room_since);
    if let Some(learned) = is_named.then(|| interface_limits(scene, &roomy)).flatten() {
        limits.extend(learned);
        wait.room_since = None;
    } else if has_tried && !wait.never_starts {
        // A revision that starts nowhere leaves its room unused too, and no other host would help it.
        wait.refusal = Some(Refusal { at: scene.now, hosts_until });
        wait.room_since = None;
    }
}

/// The limit of each type, if all its hosts with room hold as many awsvpc tasks as its fullest. One
/// with fewer shows that the complaint is an old one.
fn interface_limits(scene: &Scene<'_>, roomy: &[&Host<'_>]) -> Option<Limits> {
    let mut most = BTreeMap::new();
    for host in &scene.fleet.hosts {
        let tasks = most.entry(class_of(host)).or_insert(1);
        *tasks = interfaces::in_use(host).max(*tasks);
    }
    let limit = |host: &&Host<'_>| {
        let (class, tasks) = (class_of(host), interfaces::in_use(host));
        (tasks == most[&class]).then_some((class, Limit { tasks, learned_at: scene.now }))
    };
    roomy.iter().map(limit).collect()
}

fn class_of(host: &Host<'_>) -> String {
    interfaces::class(&host.registration().instance_type, host.labels()).into_owned()
}

/// When the room that ECS leaves unused, and complains of lacking, is next doubted.
pub(crate) fn room_believed_until(scene: &Scene<'_>, workload: &Workload<'_>) -> Option<Timestamp> {
    let wait =
        scene.wait(Some(workload)).filter(|it| it.complained_at.is_some() && !it.never_starts)?;
    let is_untried = wait.complained_at <= wait.complaint_when_full;
    let on_any_host = wait.room_since? + if is_untried { UNTRIED_FOR } else { ROOM_BELIEVED_FOR };
    let on_new_hosts = last_join(scene).checked_add(UNTRIED_FOR).ok();
    [Some(on_any_host), on_new_hosts].into_iter().flatten().find(|&until| scene.now < until)
}

/// A service's counts lag behind the hosts' room. With no listing to check them by, or one that lags
/// too, a task that was just placed would count twice: as missing, and as room that is gone.
pub(super) fn may_be_placed_already(scene: &Scene<'_>, need: &Need<'_>) -> bool {
    let is_new = |since| scene.now.duration_since(since) < RUNS_OVERLAP_FOR;
    let Some(wait) = scene.wait(need.workload).filter(|it| it.short_since.is_some_and(is_new))
    else {
        return false;
    };
    match scene.fleet.snapshot.tasks_are_hidden {
        true => wait.complained_at.is_none(),
        false => {
            scene.fleet.hosts.iter().map(|it| unlisted(scene, it, need)).sum::<u32>() >= need.tasks
        }
    }
}

/// How many of these tasks the host may count and have reserved room for, beyond those that were listed.
fn unlisted(scene: &Scene<'_>, host: &Host<'_>, need: &Need<'_>) -> u32 {
    let Registration { registered, remaining, task_count, .. } = *host.registration();
    let tasks = host.ecs.tasks.as_ref().map_or(0, |it| task_count.saturating_sub(it.len() as u32));
    if tasks == 0 {
        return 0;
    }
    let listed = host.work.iter().filter_map(|it| scene.fleet.shape(it)).map(|it| it.size);
    let free = registered.zip(listed.chain([remaining]).sum(), u32::saturating_sub);
    Room { free, ..Room::default() }.slots(need.shape).min(tasks)
}

/// A refusal ends with time, or when a new task runs on a host that it covers.
fn stands(refusal: &Refusal, workload: usize, scene: &Scene<'_>) -> bool {
    let hosts = scene.fleet.hosts.iter();
    let covered = hosts.filter(|host| host.registration().registered_at <= refusal.hosts_until);
    let mut tasks =
        covered.flat_map(|host| &host.work).filter(|w| w.role == Role::Replica(workload));
    // A task from a queue is older than its placement.
    let may_queue = !scene.fleet.workloads[workload].service.strategy.is_empty();
    let placed_at = |task: &Task| task.started_at.filter(|_| may_queue).or(task.created_at);
    let disproved =
        tasks.any(|it| has_run(it.task, scene.now) && placed_at(it.task) > Some(refusal.at));
    !disproved && scene.now.duration_since(refusal.at) < COOLDOWN
}

/// A task that starts and dies shows nothing.
pub(super) fn has_run(task: &Task, now: Timestamp) -> bool {
    !task.starting && task.created_at.is_none_or(|at| now.duration_since(at) >= RUNS_AFTER)
}

fn last_join(scene: &Scene<'_>) -> Timestamp {
    scene.fleet.hosts.iter().map(|host| host.registration().registered_at).max().unwrap_or_default()
}
