//! The plan of one run: its steps, in order.

use jiff::Timestamp;

use super::demand::Demand;
use super::disruption::pins::{self, Pins};
use super::disruption::{self, Transitions, empty, fallback, history, jobs, sick, stuck};
use super::disruption::{take_back, underused, utilization};
use super::group::GroupView;
use super::index::Fleet;
use super::launch::{Request, ledger, refusals};
use super::lifecycle::State;
use super::memory::Cause;
use super::pool::Pool;
use super::scene::Scene;
use super::transition::Transition;
use super::{Finding, Lacks, Memory, Plan, Stay, Undo, Verdict};
use super::{headroom, health, launch, pool, report, template};
use crate::settings::CapacitySettings;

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

/// What a run decides.
#[derive(Debug, Clone, Default)]
pub struct Planned {
    /// One for each group. In a mode that doesn't act, or where a finding blocks it, it is a dry run.
    pub plans: Vec<Plan>,
    pub memory: Memory,
    /// When the plans were made.
    pub at: Timestamp,
    /// What to read before planning once more. Mostly nothing.
    pub lacks: Lacks,
}

/// Plans the size of each group.
pub fn plan(
    fleet: &Fleet<'_>,
    known: &Memory,
    settings: &CapacitySettings,
    scope: Scope,
    now: Timestamp,
) -> Planned {
    let (groups, is_whole) = (&fleet.snapshot.groups, scope != Scope::OutOnly);
    let learned = learn(fleet, known, settings, now);
    let first = Scene::new(fleet, &learned, settings, now);
    let pools = pool::find(&first);
    let headroom = headroom::find(&first, &pools);
    let memory = review(first.with_headroom(&headroom), &pools, is_whole);
    let scene = if memory == learned { first } else { Scene::new(fleet, &memory, settings, now) };

    // Sick hosts go and retiring ones come back first, as both change what needs room.
    let sick = Vec::from_iter(scene.groups.iter().map(|g| sick::find(&scene, g, is_whole)));
    let endings = sick.iter().map(|sick| sick.ending.clone()).collect();
    let scene = scene.with_headroom(&headroom).with_ending(endings);
    let undone = take_back::find(&scene);
    let scene = scene.with(undone.iter().map(|(host, _)| *host), State::TakenBack);

    let left = Demand::of(&scene).packing().onto(scene.open_sites());
    let pins = is_whole.then(|| Pins::new(&scene));
    let requests = launch::requests(&scene, &left, |group| {
        pins.as_ref().map_or(0, |pins| fallback::hosts_wanted(pins, group))
    });

    let mut transitions =
        Vec::from_iter(undone.into_iter().map(|(h, why)| (h, Transition::TakeBack(why))));
    if let Some(pins) = &pins {
        let freezes = disruption::freezes(&scene, &requests);
        for (group, freeze) in scene.groups.iter().zip(&freezes) {
            transitions.extend(empty::finish(&scene, group, freeze.as_ref()));
        }
        transitions.extend(underused::consolidate(pins, &freezes));
        transitions.extend(
            fleet.hosts.iter().filter_map(|h| Some((h, Transition::left_alone(scene.state(h))?))),
        );
    }

    let memory = remember(&scene, &transitions, &requests);
    let waiting = report::waiting(&scene, &left);
    let moves_work_back = requests.iter().any(|it| it.causes().any(|it| *it == Cause::WorkBack));
    let lacks = Lacks::of(&scene, &transitions, moves_work_back || scope == Scope::Explained);
    let mut plans = Vec::new();
    for ((group, sick), request) in scene.groups.iter().zip(sick).zip(requests) {
        let mut plan = Plan::new(group.auto_scaling, groups.len());
        plan.tasks_without_room = waiting.iter().map(|w| w.tasks).fold(0, u32::saturating_add);
        plan.findings = report::of_group(&scene, group);
        if group.index == 0 {
            plan.findings.extend(report::of_cluster(&scene));
            plan.findings.extend(pins::bad_tags(fleet).chain(pins.iter().flat_map(stuck::find)));
            plan.waiting.clone_from(&waiting);
        }
        plan.findings.extend(sick.findings);
        plan.sick_hosts = sick.count;
        plan.resize(request);
        carry_out(&scene, group, &transitions, &mut plan);
        if !settings.mode.acts() || group.declined {
            plan.only_apply(take_back_in(fleet, group.index, now));
        }
        plans.push(plan);
    }
    Planned { plans, memory, at: now, lacks }
}

/// What would keep a mode that acts from sizing the groups.
pub fn objections(fleet: &Fleet<'_>, settings: &CapacitySettings, now: Timestamp) -> Vec<Finding> {
    let memory = learn(fleet, &Memory::default(), settings, now);
    let scene = Scene::new(fleet, &memory, settings, now);
    scene
        .groups
        .iter()
        .flat_map(|group| report::of_group(&scene, group))
        .filter(Finding::blocks)
        .collect()
}

/// Brings the memory up to date with what was observed.
pub(super) fn learn(
    fleet: &Fleet<'_>,
    known: &Memory,
    settings: &CapacitySettings,
    now: Timestamp,
) -> Memory {
    let mut memory = known.about(settings);
    for group in &fleet.snapshot.groups {
        let known = &memory.groups.entry(group.name.clone()).or_default().template;
        let template = template::learn(known, fleet, group, now);
        if template.launches_from != known.launches_from {
            memory.forget_what_the_old_hosts_showed(&group.name);
        }
        let memory = memory.groups.entry(group.name.clone()).or_default();
        memory.template = template;
        memory.health = health::watch(&memory.health, fleet, group, settings, now);
        memory.watch(group, fleet.snapshot.providers.as_ref(), settings, now);
    }
    memory.moves.watch(fleet, known.sizes.is_empty(), now);
    jobs::watch(&mut memory.jobs, fleet, now);
    utilization::watch(&mut memory.sizes, fleet, now);
    memory
}

/// Adds what takes the placement to see: the room that ECS refuses, how launches went, and the load.
fn review(scene: Scene<'_>, pools: &[Pool<'_>], is_whole: bool) -> Memory {
    let (waits, interface_limits) = refusals::watch(&scene);
    let refused = Memory { waits, interface_limits, ..scene.memory.clone() };
    let (mut memory, mut scene) = (refused.clone(), scene);
    scene.memory = &refused;
    for group in &scene.groups {
        memory.groups.entry(group.name().into()).or_default().ledger = ledger::judge(&scene, group);
    }
    if is_whole {
        memory.histories = history::record(&scene, pools);
    }
    memory
}

/// The memory, with the launches and the moves that the plan begins.
fn remember(scene: &Scene<'_>, transitions: &Transitions<'_>, requests: &[Request]) -> Memory {
    let retired = transitions.iter().filter(|(_, it)| matches!(it, Transition::Retire(_)));
    let mut retired = Vec::from_iter(retired.map(|(host, _)| *host));
    let mut memory = scene.memory.clone();
    let acts = |group: &GroupView<'_>| scene.settings.mode.acts() && !group.declined;
    retired.retain(|host| scene.group_of(host).is_some_and(acts));
    memory.moves.begin(scene.fleet, &retired, scene.now);
    for (group, request) in scene.groups.iter().zip(requests) {
        let memory = memory.groups.get_mut(group.name());
        let Some(memory) = memory.filter(|_| acts(group) && request.desired() > group.desired)
        else {
            continue;
        };
        if group.size() >= group.desired {
            memory.asked_at = scene.now;
        }
        memory.ledger = request.ledger(scene, group);
    }
    memory
}

/// Turns the transitions of the group's hosts into effects and verdicts. The first group's plan
/// speaks for the hosts that are in none.
fn carry_out(
    scene: &Scene<'_>,
    group: &GroupView<'_>,
    transitions: &Transitions<'_>,
    plan: &mut Plan,
) {
    for (host, transition) in transitions {
        if scene.group_of(host).map_or(0, |own| own.index) == group.index {
            let verdict =
                transition.clone().make(host, scene.state(host), scene.now, &mut plan.effects);
            if verdict == Verdict::Retire && scene.fleet.is_busy(host) {
                plan.moves.insert(host.id().to_owned(), scene.fleet.replicas_on(host));
            }
            plan.verdicts.insert(host.id().to_owned(), verdict);
        }
    }
    for ending in &group.ending {
        plan.effects.terminate(ending.id, ending.decrement);
        plan.verdicts.insert(ending.id.to_owned(), Verdict::Replace(ending.sickness));
    }
}

/// The plans of a run that doesn't scale: take back the hosts that an earlier one was retiring, and
/// forget which were spare, or a later run would retire them without the wait.
pub fn take_back(fleet: &Fleet<'_>, now: Timestamp) -> Vec<Plan> {
    (0..fleet.snapshot.groups.len()).map(|index| take_back_in(fleet, index, now)).collect()
}

fn take_back_in(fleet: &Fleet<'_>, index: usize, now: Timestamp) -> Plan {
    let groups = &fleet.snapshot.groups;
    let mut plan = Plan::new(&groups[index], groups.len());
    for host in &fleet.hosts {
        let own = groups.iter().position(|group| group.members.contains_key(host.id()));
        if own.unwrap_or(0) != index {
            continue;
        }
        let state = State::of(host.registration(), groups[index].members.get(host.id()), now);
        if state == State::Retiring {
            let verdict =
                Transition::TakeBack(Undo::NotScaling).make(host, state, now, &mut plan.effects);
            plan.verdicts.insert(host.id().to_owned(), verdict);
        } else {
            Transition::Stay(Stay::Needed).make(host, state, now, &mut plan.effects);
        }
    }
    plan
}
