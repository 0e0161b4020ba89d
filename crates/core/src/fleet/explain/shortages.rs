//! The services that lack tasks: why, and what the plans do about it.

use std::cmp::Reverse;

use jiff::Timestamp;

use crate::fleet::demand::Demand;
use crate::fleet::launch::{fit_nowhere, room_believed_until};
use crate::fleet::memory::Cause;
use crate::fleet::observed::Workload;
use crate::fleet::placement::{Need, Packing};
use crate::fleet::reasons::{Finding, Undo, Verdict, WhyNot};
use crate::fleet::report::Plan;
use crate::fleet::scene::{GroupView, Scene};
use crate::log::counted;
use crate::settings::ScalingMode;

/// A service that lacks tasks, or the standalone tasks in a capacity provider's queue.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Shortage {
    /// `None` for standalone tasks.
    pub service: Option<String>,
    pub desired: u32,
    pub running: u32,
    pub pending: u32,
    /// Its tasks that fit on no host, a deployment's and a draining host's included.
    pub without_room: u32,
    /// Why they don't.
    pub why: Option<WhyNot>,
    /// It has been short since then, or longer.
    pub since: Option<Timestamp>,
    /// ECS's latest event, after its latest about a lack of room if that is another.
    pub events: Vec<(Timestamp, String)>,
    pub steps: Vec<Step>,
}

/// What Ballast does about a shortage. Each message follows the word "Ballast".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Step {
    #[error("adds {} to {group} at its next run, within a minute", counted(hosts, "host"))]
    Launch { group: String, hosts: u32 },
    #[error("takes back {} at its next run, within a minute", counted(.0, "retiring host"))]
    TakeBack(usize),
    #[error("waits for {} that {group} is launching", counted(hosts, "host"))]
    Await { group: String, hosts: u32 },
    #[error("is held up in {group}: {finding}")]
    HeldUp { group: String, finding: Finding },
    #[error("can't help: {0}")]
    NoHostWouldHelp(Finding),
    #[error("gives ECS until {0:.0} to use the room, and then looks again")]
    GivesTime(Timestamp),
    #[error("does nothing while there is room")]
    HasRoom,
    #[error("does nothing, as ECS is not waiting to place another task")]
    NothingToPlace,
    #[error("launches no host for a daemon, which needs its room on each host that is there")]
    Daemon,
    #[error("leaves the launch to ECS managed scaling, in consolidate mode")]
    ManagedScaling,
    #[error(
        "launches nothing in consolidate mode, and managed scaling ignores a service with a launch type"
    )]
    LaunchType,
    #[error("sees that {group} is full: its maximum size is {max}")]
    Full { group: String, max: u32 },
    #[error("adds hosts only in direct mode, so that is up to the group's scaling policies")]
    NotActing,
    #[error("knows of no Auto Scaling group to add a host to")]
    NoGroup,
}

/// `acts` is false in a mode that doesn't apply its plans.
pub(super) fn find(scene: &Scene<'_>, plans: &[Plan], acts: bool) -> Vec<Shortage> {
    let mut demand = Demand::of(scene).packing();
    demand.waiting.retain(|need| !need.by_choice);
    let left = demand.clone().onto(scene.open_sites());
    let reported = plans.first().map_or(&[][..], |plan| &plan.waiting);

    let services = scene.fleet.workloads.chunk_by(|a, b| a.siblings == b.siblings);
    let mut shortages = Vec::new();
    for versions in services.chain([&[][..]]) {
        let name = versions.first().map(Workload::name);
        let is_its = |need: &&Need<'_>| need.workload.map(Workload::name) == name;
        let without_room = || left.waiting.iter().filter(is_its);
        let mut shortage = Shortage {
            without_room: without_room().map(|need| need.tasks).fold(0, u32::saturating_add),
            why: without_room().map(|need| need.why).max(),
            ..as_ecs_shows_it(scene, versions)
        };
        let is_reported = reported.iter().any(|waiting| waiting.service.as_deref() == name);
        if shortage.running >= shortage.desired && shortage.why.is_none() && !is_reported {
            continue;
        }
        shortage.steps = if shortage.why.is_some() {
            let its = Packing::new(without_room().cloned().collect(), Vec::new());
            without_room_steps(scene, plans, (&shortage.service, &its), acts)
        } else if versions.iter().any(|workload| workload.service.daemon) {
            vec![Step::Daemon]
        } else if !is_reported && !demand.waiting.iter().any(|need| is_its(&need)) {
            vec![Step::NothingToPlace]
        } else {
            let until = versions.iter().filter_map(|w| room_believed_until(scene, w)).min();
            vec![until.filter(|_| acts).map_or(Step::HasRoom, Step::GivesTime)]
        };
        shortages.push(shortage);
    }
    shortages.sort_by_key(|s| Reverse(s.without_room.max(s.desired.saturating_sub(s.running))));
    shortages
}

/// The counts and the events of the service that has these versions. With none, there are none.
fn as_ecs_shows_it(scene: &Scene<'_>, versions: &[Workload<'_>]) -> Shortage {
    let Some(Workload { service, .. }) = versions.first() else {
        return Shortage::default();
    };
    // A wait that the plan has only just begun to remember says nothing of how long it has lasted.
    let remembered = versions.iter().filter_map(|w| scene.wait(Some(w))?.short_since);
    let remembered = remembered.filter(|&since| since < scene.now).min();
    let mut events = Vec::from_iter(service.events.complaint().cloned());
    let complained_at = events.first().map(|(at, _)| *at);
    events.extend(service.events.any.clone());
    events.dedup();
    Shortage {
        service: Some(service.name.clone()),
        desired: service.desired,
        running: service.running,
        pending: service.pending,
        since: remembered.or(complained_at),
        events,
        ..Shortage::default()
    }
}

fn without_room_steps(
    scene: &Scene<'_>,
    plans: &[Plan],
    (service, tasks): (&Option<String>, &Packing<'_>),
    acts: bool,
) -> Vec<Step> {
    let Some(first) = plans.first() else { return vec![Step::NoGroup] };
    if let Some(finding) = fit_nowhere(scene, tasks).pop() {
        return vec![Step::NoHostWouldHelp(finding)];
    }

    let verdicts = plans.iter().flat_map(|plan| plan.verdicts.values());
    let taken_back = verdicts.filter(|&v| *v == Verdict::TakeBack(Undo::Needed)).count();
    let mut steps = match (acts, taken_back) {
        (false, _) => vec![Step::NotActing],
        (true, 0) => Vec::new(),
        (true, hosts) => vec![Step::TakeBack(hosts)],
    };
    let consolidates = scene.settings.mode == ScalingMode::Consolidate;
    if consolidates && first.waiting.iter().any(|waiting| waiting.service == *service) {
        let has_a_launch_type =
            |need: &Need<'_>| need.workload.is_some_and(|w| w.shares.is_empty());
        steps.push(match tasks.waiting.iter().any(has_a_launch_type) {
            true => Step::LaunchType,
            false => Step::ManagedScaling,
        });
        let full = scene.groups.iter().filter(|group| group.below_maximum() == 0);
        steps.extend(full.map(|group| Step::Full { group: group.name().into(), max: group.max }));
    }
    for (group, plan) in scene.groups.iter().zip(plans) {
        let is_its =
            |cause: &Cause| matches!(cause, Cause::Tasks { service: its, .. } if its == service);
        let is_asked = consolidates || plan.causes.iter().any(is_its);
        if is_asked || plan.findings.iter().any(|finding| holds_back(finding, service)) {
            steps.extend(in_group(group, plan, service, acts && !consolidates));
        }
    }
    steps
}

fn holds_back(finding: &Finding, service: &Option<String>) -> bool {
    matches!(finding, Finding::NoLaunch { service: its, .. } if its.is_some() && its == service)
}

/// `launches` is false where something else than Ballast asks the group for hosts.
fn in_group(
    view: &GroupView<'_>,
    plan: &Plan,
    service: &Option<String>,
    launches: bool,
) -> Vec<Step> {
    let group = || view.name().to_owned();
    let is_in_the_way = |finding: &&Finding| match finding {
        Finding::LaunchFailed(_) | Finding::HostsFailToJoin(_) | Finding::ZoneFails(_) => true,
        Finding::AtMaximum { .. } | Finding::LaunchSuspended => true,
        Finding::ManyDisconnected(_) | Finding::StepCapped(_) | Finding::JustResized => launches,
        finding => launches && (finding.blocks() || holds_back(finding, service)),
    };
    let mut steps = Vec::new();
    if let hosts @ 1.. = view.on_the_way() {
        steps.push(Step::Await { group: group(), hosts });
    }
    if launches && plan.hosts_added > 0 && !plan.findings.iter().any(Finding::blocks) {
        steps.push(Step::Launch { group: group(), hosts: plan.hosts_added });
    }
    let obstacles = plan.findings.iter().filter(is_in_the_way).cloned();
    steps.extend(obstacles.map(|finding| Step::HeldUp { group: group(), finding }));
    steps
}
