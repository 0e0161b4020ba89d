//! The plan of one run: its steps, in order.

use jiff::Timestamp;

use super::demand::{Demand, headroom_shapes};
use super::disruption::{self, Transitions, empty, take_back, underused};
use super::index::Fleet;
use super::lifecycle::{State, Transition};
use super::scene::Scene;
use super::{Finding, GroupSnapshot, Memory, Plan, Snapshot, Stay, Undo, Verdict};
use super::{health, launch, report, template, waiting};
use crate::settings::{CapacitySettings, ScalingMode};

/// How much of the plan a run makes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// All of it, on the schedule.
    Whole,
    /// Only scaling out, on a placement failure. Those can come many times a minute.
    OutOnly,
}

/// Plans the group's size, and returns what to remember. Outside `direct` mode, or when a finding
/// blocks it, that is a dry run.
pub fn plan(
    snapshot: &Snapshot,
    group: &GroupSnapshot,
    known: &Memory,
    settings: &CapacitySettings,
    scope: Scope,
    now: Timestamp,
) -> (Plan, Memory) {
    let fleet = Fleet::new(snapshot);
    let memory = learn(&fleet, group, known, settings, now);
    let scene = Scene::new(&fleet, group, &memory, settings, now);
    let headroom = headroom_shapes(&scene);

    // Sick hosts go and retiring ones come back first, as both change what needs room.
    let sick = disruption::sick(&scene, scope == Scope::Whole);
    let scene = scene.with_headroom(&headroom).with_ending(sick.ending);
    let undone = take_back::find(&scene);
    let scene = scene.with(undone.iter().map(|(host, _)| *host), State::TakenBack);
    let learned_minimum = take_back::learned_minimum(&scene, &undone);

    let left = Demand::of(&scene).packing().onto(scene.open_sites());
    let request = launch::request(&scene, &left);

    let mut transitions =
        Vec::from_iter(undone.into_iter().map(|(h, why)| (h, Transition::TakeBack(why))));
    if scope == Scope::Whole {
        let freeze = disruption::freeze(&scene, request.desired);
        transitions.extend(empty::finish(&scene, freeze.as_ref()));
        transitions.extend(underused::consolidate(&scene, learned_minimum, freeze.as_ref()));
        transitions
            .extend(fleet.hosts.iter().filter_map(|h| Some((h, scene.state(h).left_alone()?))));
    }

    // The record is of the cluster as the plan leaves it, so that the next run has nothing to add.
    let retired = transitions.iter().filter(|(_, transition)| *transition == Transition::Retire);
    let after = waiting::check(&scene.with(retired.map(|(host, _)| *host), State::Retiring));
    let findings = [report::findings(&scene), sick.findings, request.findings].concat();
    let mut plan =
        Plan::new(group.group.desired, findings, report::waiting(&scene, &left), sick.count);
    plan.resize(request.desired);
    carry_out(&scene, transitions, &mut plan);
    if settings.mode != ScalingMode::Direct || plan.findings.iter().any(Finding::blocks) {
        plan.only_apply(take_back(snapshot, group, now));
    }
    (plan, Memory { learned_minimum, ..after })
}

/// Turns the hosts' transitions into effects and verdicts.
fn carry_out(scene: &Scene<'_>, transitions: Transitions<'_>, plan: &mut Plan) {
    for (host, transition) in transitions {
        let verdict = transition.make(host, scene.state(host), scene.now, &mut plan.effects);
        plan.verdicts.insert(host.id().to_owned(), verdict);
    }
    for ending in &scene.ending {
        plan.effects.terminate(ending.id, ending.decrement);
        plan.verdicts.insert(ending.id.to_owned(), Verdict::Replace(ending.sickness));
    }
}

/// Brings the memory up to date with what was observed.
fn learn(
    fleet: &Fleet<'_>,
    group: &GroupSnapshot,
    known: &Memory,
    settings: &CapacitySettings,
    now: Timestamp,
) -> Memory {
    let mut memory = known.about(settings.group_name());
    let template = template::learn(&memory, fleet, group, now);
    if template.launches_from != memory.template.launches_from {
        memory.forget_what_the_old_hosts_showed();
    }
    if !group.policies_unread {
        memory.steered_by = group.group.policies.first().cloned();
    }
    memory.template = template;
    memory.health = health::watch(&memory.health, fleet, group, settings, now);
    waiting::check(&Scene::new(fleet, group, &memory, settings, now))
}

/// The plan of a run that doesn't scale: take back the hosts that an earlier one was retiring, and
/// forget which were spare, or a later run would retire them without the wait.
pub fn take_back(snapshot: &Snapshot, group: &GroupSnapshot, now: Timestamp) -> Plan {
    let mut plan = Plan::new(group.group.desired, Vec::new(), Vec::new(), 0);
    for host in &Fleet::new(snapshot).hosts {
        let state = State::of(host, &group.group, now);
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
