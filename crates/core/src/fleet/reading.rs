//! What a run must read beyond the hosts and the services. Reading every task of a large cluster
//! would take minutes.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::demand::Demand;
use super::launch::{Request, witness};
use super::memory::{Cause, Memory, learn};
use super::observed::{Fleet, State};
use super::placement::{Interfaces, Site};
use super::reasons::Stay;
use super::report::{counted_hosts, shapes_to_count};
use super::retire::{
    MOST_CANDIDATES, Transition, Transitions, belongs_in, candidates, open_groups, replace,
    utilization,
};
use super::scene::Scene;
use crate::model::{Group, Host, Room, Shape, Snapshot};
use crate::settings::{CapacitySettings, ScalingMode};

/// The most hosts whose tasks are read for one purpose in one run.
const MOST_HOSTS: usize = MOST_CANDIDATES;
const MOST_SERVICES: usize = 200;

/// How much of the plan a run makes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// All of it, on the schedule.
    Whole,
    /// The same, for an operator: it also asks for the reads that only explain why a host stays.
    Explained,
    /// Only scaling out, when a task finds no room. That can happen many times a minute.
    OutOnly,
}

/// The ids of all the unread hosts whose slots depend on their tasks: on which take an interface or a
/// GPU. No count is true without them.
pub fn hosts_to_count(
    fleet: &Fleet<'_>,
    memory: &Memory,
    settings: &CapacitySettings,
) -> Vec<String> {
    let interfaces = Interfaces::new(fleet, settings, &memory.interface_limits);
    let shapes = shapes_to_count(fleet, &interfaces, settings);
    let unsure = counted_hosts(fleet).filter(|host| host.is_unread()).filter(|host| {
        let registration = host.registration();
        let (limit, _) = interfaces.of(&registration.instance_type, host.labels());
        let most = Room { interfaces: limit, ..Site::of_host(fleet, host, &interfaces).room };
        let if_all_take_one = limit.map(|all| all.saturating_sub(registration.task_count));
        let least = Room { interfaces: if_all_take_one, ..most.clone() };
        let depends = |shape: &Shape| {
            least.slots(shape) < most.slots(shape) || (shape.size.gpus > 0 && most.slots(shape) > 0)
        };
        shapes.iter().any(depends)
    });
    unsure.map(|host| host.id().to_owned()).collect()
}

/// The ids of the hosts whose tasks the plan needs, and that no listing has given yet.
pub fn hosts_to_read(
    snapshot: &Snapshot,
    known: &Memory,
    settings: &CapacitySettings,
    scope: Scope,
    now: Timestamp,
) -> Vec<String> {
    let unread = || states(snapshot, now).filter(|(host, _)| host.tasks.is_none());
    if scope == Scope::OutOnly {
        return ids(going(unread()));
    }
    // Only a cluster that is too large to list whole leaves a choice of hosts to make.
    if unread().any(|(host, state)| state.serves() && !is_sick(host) && host.is_unread()) {
        let fleet = Fleet::new(snapshot);
        let memory = learn(&fleet, known, settings, now);
        return hosts_concerned(&Scene::new(&fleet, &memory, settings, now));
    }
    ids(going(unread()).chain(sick(unread())))
}

/// What a plan was made without, and must not be applied without.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lacks {
    /// The ids of the hosts on which it matters whether tasks are protected, the most pressing first.
    /// That takes a call for each ten tasks, and most runs would move none even if none were.
    pub protection: Vec<String>,
    /// The names of the services that seem short. They were read before the hosts, so a task that
    /// was placed in between would count twice: as missing, and as room that is gone.
    pub services: Vec<String>,
    /// The cluster's utilization. Each read of it is billed, so only a host that is due, or
    /// a round that wants new hosts, asks for it.
    pub utilization: bool,
    /// The ids of the new hosts on which it matters whether tasks have failed.
    pub failures: Vec<String>,
    /// The ARNs of the task definitions of all recent jobs, if one of them was not read.
    pub job_definitions: Vec<String>,
}

impl Lacks {
    pub(crate) fn of(
        scene: &Scene<'_>,
        transitions: &Transitions<'_>,
        requests: &[Request],
        replacements: &[u32],
        scope: Scope,
    ) -> Self {
        // Such a plan rests on hosts that it neither retires nor finds spare.
        let is_by_choice = |cause: &Cause| matches!(cause, Cause::WorkBack | Cause::Replacement);
        let every_pin_matters = scope == Scope::Explained
            || requests.iter().flat_map(Request::causes).any(is_by_choice);
        let replaces = replacements.iter().any(|&launches| launches > 0);
        let busy = || transitions.iter().filter(|(host, _)| scene.fleet.is_busy(host));
        let due = busy().filter(|(host, it)| match it {
            Transition::Stay(Stay::NotExamined) => scene.due(host).is_some(),
            it => *it == Transition::Spare(Some(Stay::NotExamined)),
        });
        // A protected host must not begin to wait in the place of one that could go.
        let newly_spare = busy().filter(|(host, it)| {
            matches!(it, Transition::Spare(_))
                && host.registration().attributes.spare_since.is_none()
        });
        let chosen = due.clone().chain(newly_spare).map(|(host, _)| host.ecs);
        let mut protection = ids(chosen.filter(|host| !host.protection_read));
        // Where one host had to make way the next may too, and each turn would take another plan.
        let one_is_protected =
            || scene.fleet.hosts.iter().flat_map(|host| &host.work).any(|it| it.task.protected);
        if every_pin_matters || (!protection.is_empty() && one_is_protected()) {
            protection.extend(hosts_concerned(scene));
        }
        let mut asked = BTreeSet::new();
        protection.retain(|id| {
            scene.fleet.snapshot.host(id).is_some_and(|host| !host.protection_read)
                && asked.insert(id.clone())
        });

        let witnesses =
            witness::to_read(scene).into_iter().filter(|it| witness::lacks_failures(scene, it));
        let waiting = Demand::of(scene).packing().waiting;
        let short =
            BTreeSet::from_iter(waiting.iter().filter_map(|need| Some(need.workload?.name())));
        let arns =
            BTreeSet::from_iter(scene.memory.recent_jobs.iter().map(|it| &it.definition_arn));
        let is_known =
            arns.iter().all(|arn| scene.fleet.snapshot.job_definitions.contains_key(*arn));
        let is_needed = !is_known && scope != Scope::OutOnly;
        let job_definitions = arns.into_iter().filter(|_| is_needed).cloned().collect();
        Self {
            protection,
            services: short.into_iter().take(MOST_SERVICES).map(Into::into).collect(),
            utilization: (replaces || due.count() > 0) && utilization::is_unread(scene),
            failures: ids(witnesses.map(|host| host.ecs)),
            job_definitions,
        }
    }
}

/// Whether the plan depends on what the capacity providers are set to, or on which group has which.
pub fn needs_providers(snapshot: &Snapshot, settings: &CapacitySettings) -> bool {
    let has_strategies = snapshot.services.iter().any(|service| !service.strategy.is_empty());
    let no_host_shows_its_provider = |group: &Group| {
        let mut hosts = group.members.keys().filter_map(|id| snapshot.host(id));
        hosts.all(|host| host.registration.labels.capacity_provider.is_none())
    };
    let is_unclear =
        settings.groups.len() > 1 || snapshot.groups.iter().any(no_host_shows_its_provider);
    let is_managed = |group: &Group| group.policies.iter().any(|it| group.is_managed_scaling(it));
    settings.mode == ScalingMode::Consolidate
        || snapshot.groups.iter().any(is_managed)
        || (has_strategies && is_unclear)
}

/// The ids of the hosts that are going, are to be replaced or to prove that, might be spare, belong in a more preferred group, or are sick.
fn hosts_concerned(scene: &Scene<'_>) -> Vec<String> {
    let all = || scene.fleet.hosts.iter().map(|host| (host.ecs, scene.state(host)));
    let open = open_groups(scene);
    let candidates = candidates(scene, |host| open.iter().any(|g| belongs_in(scene, host, g)));
    let due = scene.groups.iter().flat_map(|it| replace::due_hosts(scene, it).take(MOST_HOSTS / 2));
    let candidates = witness::to_read(scene)
        .into_iter()
        .chain(due)
        .chain(candidates)
        .map(|host| host.ecs)
        .filter(|host| has_tasks(host));
    ids(going(all()).chain(candidates).chain(sick(all())))
}

fn states(snapshot: &Snapshot, now: Timestamp) -> impl Iterator<Item = (&Host, State)> {
    snapshot.hosts.iter().map(move |host| (host, State::in_snapshot(snapshot, host, now)))
}

/// Those that may have work come first, as the demand depends on them.
fn going<'h>(hosts: impl Iterator<Item = (&'h Host, State)>) -> impl Iterator<Item = &'h Host> {
    let going = hosts.filter(|(host, state)| {
        state.is_retiring() || (*state == State::Leaving && has_tasks(host))
    });
    let mut going = Vec::from_iter(going);
    going.sort_by_key(|(host, state)| {
        let work = host.registration.attributes.retiring.map(|it| it.work);
        (state.is_retiring(), work == Some(0))
    });
    going.into_iter().map(|(host, _)| host)
}

/// They are read even if they seem empty: ECS's count leaves out the tasks that it has told to stop.
fn sick<'h>(hosts: impl Iterator<Item = (&'h Host, State)>) -> impl Iterator<Item = &'h Host> {
    hosts.filter(|(host, state)| state.serves() && is_sick(host)).map(|(host, _)| host)
}

fn is_sick(host: &Host) -> bool {
    !host.registration.is_sound()
}

/// Whether the host may be terminated for being empty. It is listed alone, with its stopping tasks.
pub fn may_be_ended(host: &Host) -> bool {
    host.registration.attributes.retiring.is_some() || is_sick(host)
}

fn has_tasks(host: &Host) -> bool {
    host.registration.task_count > 0
}

fn ids<'h>(hosts: impl Iterator<Item = &'h Host>) -> Vec<String> {
    hosts.take(MOST_HOSTS).map(|host| host.id().to_owned()).collect()
}
