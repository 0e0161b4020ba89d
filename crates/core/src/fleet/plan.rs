//! The plan of one run: its steps, in order.

use jiff::Timestamp;

use super::demand::{Demand, headroom, patterns, pool};
use super::launch;
use super::memory::{Memory, learn};
use super::observed::Fleet;
use super::reading::{Lacks, Scope};
use super::report::{self, Plan};
use super::retire::{self, Pins, fallback, idle_slot, replace, sick, take_back};
use super::review::{remember, review};
use super::scene::Scene;
use crate::settings::CapacitySettings;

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

impl Planned {
    /// Notes that the group's desired capacity was not set. A raise that was never made would seem to have been undone.
    pub fn was_not_resized(&mut self, group: &str) {
        let resized = self.memory.groups.get_mut(group).and_then(|it| it.resized.as_mut());
        resized.into_iter().filter(|it| it.at == self.at).for_each(|it| it.desired = 0);
    }
}

/// Plans the size of each group.
pub fn plan(
    fleet: &Fleet<'_>,
    known: &Memory,
    settings: &CapacitySettings,
    scope: Scope,
    now: Timestamp,
) -> Planned {
    let is_whole = scope != Scope::OutOnly;
    let learned = learn(fleet, known, settings, now);
    let first = Scene::new(fleet, &learned, settings, now);
    let pools = pool::find(&first);
    let patterns = patterns::record(&first, &pools);
    let headroom = headroom::find(&first, &pools, &patterns);
    let memory = review(first.with_headroom(&headroom), &pools, is_whole.then_some(patterns));
    let scene = if memory == learned { first } else { Scene::new(fleet, &memory, settings, now) };

    // Sick hosts go and retiring ones come back first, as both change what needs room.
    let sick = Vec::from_iter(scene.groups.iter().map(|g| sick::find(&scene, g, is_whole)));
    let endings = sick.iter().map(|sick| sick.ending.clone()).collect();
    let scene = scene.with_headroom(&headroom).with_ending(endings);
    let mut undone = take_back::find(&scene);
    let taken_back = |undone: &[_]| take_back::after(&scene, undone);
    // No host is launched in place of one that the next run takes back.
    let soon = taken_back(&undone);
    let left = Demand::of(&soon).packing().onto(soon.open_sites());
    let found = undone.len();
    undone.retain(|it| scope == Scope::Explained || !take_back::can_wait(&scene, it));
    let meanwhile = (undone.len() < found).then(|| taken_back(&undone));
    let scene = meanwhile.as_ref().unwrap_or(&soon);

    let for_moves = is_whole.then(|| idle_slot::set_aside(scene)).flatten();
    let scene = for_moves.as_ref().unwrap_or(scene);
    let pins = is_whole.then(|| Pins::new(scene));
    let round = |group| pins.as_ref().map(|pins| replace::next_round(pins, group));
    let rounds = Vec::from_iter(scene.groups.iter().map(|it| round(it).unwrap_or_default()));
    let replacements = Vec::from_iter(rounds.iter().map(|round| round.launches));
    let requests = launch::requests(&soon, &left, &replacements, |group, enough, most| {
        pins.as_ref().map_or(0, |pins| fallback::hosts_wanted(pins, group, enough, most))
    });

    let transitions = retire::transitions(undone, pins.as_ref(), rounds, &requests);

    let memory = remember(scene, &transitions, &requests);
    let lacks = Lacks::of(scene, &transitions, &requests, &replacements, scope);
    let plans = report::plans(scene, &left, pins.as_ref(), sick, requests, &transitions);
    Planned { plans, memory, at: now, lacks }
}
