//! Turns what a run has decided into a plan for each group.

use jiff::Timestamp;

use super::{Plan, findings, replacement};
use crate::fleet::launch::Request;
use crate::fleet::observed::{Fleet, State};
use crate::fleet::placement::Packing;
use crate::fleet::reasons::{Due, Stay, Undo, Verdict};
use crate::fleet::retire::sick::Sick;
use crate::fleet::retire::{Pins, Transition, Transitions, pins, stuck};
use crate::fleet::scene::{GroupView, Scene};

/// `sick` and `requests` have one for each group.
pub(crate) fn plans(
    scene: &Scene<'_>,
    left: &Packing<'_>,
    pins: Option<&Pins<'_, '_>>,
    sick: Vec<Sick<'_>>,
    requests: Vec<Request>,
    transitions: &Transitions<'_>,
) -> Vec<Plan> {
    let (fleet, waiting) = (scene.fleet, findings::waiting(scene, left));
    let mut plans = Vec::new();
    for ((group, sick), request) in scene.groups.iter().zip(sick).zip(requests) {
        let mut plan = Plan::new(group.auto_scaling, scene.groups.len());
        plan.tasks_without_room = waiting.iter().map(|w| w.tasks).fold(0, u32::saturating_add);
        plan.findings = findings::of_group(scene, group);
        if group.index == 0 {
            plan.findings.extend(findings::of_cluster(scene));
            plan.findings
                .extend(pins::bad_tags(fleet).chain(pins.into_iter().flat_map(stuck::find)));
            plan.waiting.clone_from(&waiting);
        }
        plan.findings.extend(replacement::findings(scene, group, transitions));
        let members = scene.members(group, |_| true);
        plan.due = members.filter_map(|it| Some((it.id().to_owned(), scene.due(it)?))).collect();
        plan.findings.extend(sick.findings);
        plan.sick_hosts = sick.count;
        plan.resize(request);
        carry_out(scene, group, transitions, &mut plan);
        if !scene.settings.mode.acts() || group.declined {
            plan.only_apply(take_back_in(fleet, group.index, scene.now));
        }
        plans.push(plan);
    }
    plans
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
            let mut verdict =
                transition.clone().make(host, scene.state(host), scene.now, &mut plan.effects);
            if verdict == Verdict::Retire && scene.fleet.is_busy(host) {
                plan.moves.insert(host.id().to_owned(), scene.fleet.replicas_on(host));
            }
            let due = scene.has_failed(host).then_some(Due::Failed).or(scene.due(host));
            if let Some(due) = due.filter(|_| verdict == Verdict::Retire) {
                verdict = Verdict::RetireFor(due);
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
    // These modes have no permission to write a cooldown, and no retirement to hold back.
    plan.effects.write.clear();
    plan
}
