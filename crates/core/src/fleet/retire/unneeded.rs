//! Hosts that are not needed. They are spare at first, and retired after `SCALE_IN_AFTER`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::gate::Gate;
use super::pins::Pins;
use super::remainder::Remainder;
use super::round::Round;
use super::transition::{Transition, Transitions};
use super::{idle_slot, jobs, margin, pins, room, timing, unproven};
use crate::fleet::demand::history;
use crate::fleet::launch::ledger;
use crate::fleet::observed::{Fleet, Host, State};
use crate::fleet::reasons::{Freeze, Stay};
use crate::fleet::scene::{GroupView, Scene};
use crate::model::{Resources, Task};

/// The most hosts that one run considers retiring. Each costs a read and a packing.
pub(crate) const MOST_CANDIDATES: usize = 200;

/// A transition for each serving host. `rounds` and `freezes` have one for each group.
pub(crate) fn consolidate<'a>(
    pins: &Pins<'_, 'a>,
    rounds: Vec<Round<'a>>,
    freezes: &[Option<Freeze>],
) -> Transitions<'a> {
    let scene = pins.scene;
    let (mut spare, mut why_not) = find_spare(&Remainder::new(scene), pins);
    let needed_again = history::keep(scene, &mut spare, &ledger::not_used(scene));
    why_not.extend(needed_again.iter().map(|it| (it.index, Stay::NeededAgain)));
    why_not.extend(margin::keep(scene, &mut spare));
    why_not.extend(room::keep(scene, &mut spare));
    why_not.extend(jobs::keep(scene, &pins.choosy_jobs, &mut spare));

    let serving = scene.hosts(|state| state == State::Serving);
    let mut replaced = Vec::from_iter(serving.filter(|host| unproven::must_go(scene, host)));
    for (group, round) in scene.groups.iter().zip(rounds) {
        // The last launch counted on the room of the new hosts that were there.
        let takes_over = |host: &Host<'_>| {
            (round.is_moving && scene.fleet.is_busy(host)) || ledger::replacements(group).is_some()
        };
        let is_new = |host: &Host<'_>| scene.is_in(host, group) && scene.due(host).is_none();
        let kept = spare.extract_if(.., |host| is_new(host) && takes_over(host));
        why_not.extend(kept.map(|host| (host.index, Stay::TakesOver)));
        why_not.extend(round.waits);
        replaced.extend(round.ready);
    }
    let is_replaced = |host: &Host<'_>| replaced.iter().any(|it| it.index == host.index);
    spare.retain(|host| !is_replaced(host));
    let mut transitions = timing::too_early(scene, &mut spare);
    // Those with no task to move go first, so that their room is not counted on for the others.
    spare.sort_by_key(|host| scene.fleet.is_busy(host));
    let answers = Gate::new(pins, freezes).pass_each([&replaced[..], &spare].concat());
    let set_aside = idle_slot::transitions(scene, &answers);
    for (host, answer) in answers {
        let waits = |why| {
            if is_replaced(host) { Transition::Stay(why) } else { Transition::Spare(Some(why)) }
        };
        transitions.push((host, answer.map_or_else(waits, Transition::Retire)));
    }
    transitions.retain(|(host, _)| set_aside.iter().all(|(other, _)| other.index != host.index));
    transitions.splice(..0, set_aside);
    transitions.iter().for_each(|(host, _)| drop(why_not.remove(&host.index)));
    let staying = scene.hosts(|state| state == State::Serving);
    transitions.extend(
        staying.filter_map(|host| Some((host, Transition::Stay(why_not.remove(&host.index)?)))),
    );
    transitions
}

/// Those of the `pinned` hosts that would be spare too, were it not for their pins.
pub(crate) fn spare_but_for_pins<'a>(
    pins: &Pins<'_, 'a>,
    pinned: Vec<&'a Host<'a>>,
) -> Vec<&'a Host<'a>> {
    spare_but_for_each(pins, [pinned]).concat()
}

/// The same for each of several sets of hosts, while the others stay.
pub(crate) fn spare_but_for_each<'a>(
    pins: &Pins<'_, 'a>,
    sets: impl IntoIterator<Item = Vec<&'a Host<'a>>>,
) -> Vec<Vec<&'a Host<'a>>> {
    let scene = pins.scene;
    let mut remainder = Remainder::new(scene);
    let (mut spare, _) = find_spare(&remainder, pins);
    remainder.admit_each(&mut spare);
    let spare = remainder.going.len();
    // The packing keeps no room for the tasks of a service that ECS has given up on.
    let is_wanted = |index: usize| {
        let workload = &scene.fleet.workloads[index];
        scene.fleet.workloads[workload.siblings.clone()].iter().any(|version| version.wanted > 0)
    };
    let of_set = |mut pinned: Vec<&'a Host<'a>>| {
        pinned.retain(|host| !host.is_unread() && host.replicas().all(is_wanted));
        pinned.sort_by_key(|host| moves_for_its_size(scene.fleet, host));
        pinned.truncate(MOST_CANDIDATES);
        let mut remainder = remainder.clone();
        remainder.admit_each(&mut pinned);
        remainder.going.split_off(spare)
    };
    sets.into_iter().map(of_set).collect()
}

/// The spare hosts; and by index, why each other serving host is not.
fn find_spare<'a>(
    start: &Remainder<'_, 'a>,
    pins: &Pins<'_, 'a>,
) -> (Vec<&'a Host<'a>>, BTreeMap<usize, Stay>) {
    let scene = start.scene;
    let mut candidates = candidates(scene, |_| false);
    let examined = BTreeSet::from_iter(candidates.iter().map(|host| host.index));
    candidates.retain(|host| pins.of_tasks(host).is_none());

    // The hosts of an unused launch go first, or their room would be kept for other hosts' work.
    let not_used = ledger::not_used(scene);
    let is_unused = |host: &mut &Host<'a>| {
        let took_no_work_back = scene.group_of(host).is_some_and(ledger::took_no_work_back);
        not_used.contains(&host.index) || (took_no_work_back && !scene.fleet.has_work(host))
    };
    let mut waiting = Vec::from_iter(candidates.extract_if(.., is_unused));
    let (mut remainder, mut answers) = (start.clone(), BTreeMap::new());
    remainder.admit_each(&mut waiting);

    // The least preferred group gives up hosts first. One that is left alone must take no room.
    let mut groups = Vec::from_iter(&scene.groups);
    let turn = |group: &&GroupView<'_>| (group.declined, Reverse(group.preference));
    groups.sort_by_key(turn);
    for groups in groups.chunk_by(|a, b| turn(a) == turn(b)) {
        waiting.extend(from_the_largest(scene, groups, &candidates));
        groups.iter().for_each(|group| keep_last_choice(&mut remainder, group, &mut waiting));
        answers = remainder.admit_each(&mut waiting);
    }

    let free = free_in_all(scene);
    let why = |host: &'a Host<'a>| {
        let examined = examined.contains(&host.index);
        // A service is mostly short because every host is needed.
        let says_little = |stay: &Stay| matches!(stay, Stay::NotExamined | Stay::Short(_));
        let by_tasks = || pins.of_tasks(host).filter(|stay| examined || !says_little(stay));
        if let Some(pin) = pins::of_host(scene, host).or_else(by_tasks) {
            pin
        } else if !might_go(host, free) {
            Stay::Needed
        } else if remainder.group_needs(host) == Some(Stay::MinimumSize) {
            Stay::MinimumSize
        } else if !examined {
            Stay::NotExamined
        } else {
            answers
                .get(&host.index)
                .cloned()
                .or_else(|| remainder.clone().admit(&[host]).err())
                .unwrap_or(Stay::Zone)
        }
    };
    let going = BTreeSet::from_iter(remainder.going.iter().map(|host| host.index));
    let staying =
        scene.hosts(|state| state == State::Serving).filter(|h| !going.contains(&h.index));
    (remainder.going.clone(), staying.map(|host| (host.index, why(host))).collect())
}

/// The `candidates` of these groups, each from the one that would then be the largest.
fn from_the_largest<'a>(
    scene: &Scene<'a>,
    groups: &[&GroupView<'a>],
    candidates: &[&'a Host<'a>],
) -> impl Iterator<Item = &'a Host<'a>> + use<'a> {
    let mut hosts = Vec::new();
    for group in groups {
        let sizes = (0..scene.serving_in_zones_of(group)).rev();
        hosts.extend(sizes.zip(candidates.iter().copied().filter(|it| scene.is_in(it, group))));
    }
    hosts.sort_by_key(|&(size, _)| Reverse(size));
    hosts.into_iter().map(|(_, host)| host)
}

/// A set can fit where a part of it doesn't. Trying the last run's choice as a whole keeps it.
fn keep_last_choice<'a>(
    remainder: &mut Remainder<'_, 'a>,
    group: &GroupView<'_>,
    waiting: &mut Vec<&'a Host<'a>>,
) {
    let chosen = waiting
        .iter()
        .copied()
        .filter(|h| is_still_chosen(remainder.scene, h) && remainder.scene.is_in(h, group))
        .filter(|h| !group.is_proven() || remainder.scene.due(h).is_some());
    let chosen = remainder.clone().take_out(&mut chosen.collect(), |remainder, host| {
        remainder.leave_zone(host);
        true
    });
    if !chosen.is_empty() && remainder.admit(&chosen).is_ok() {
        waiting.retain(|host| chosen.iter().all(|other| other.index != host.index));
    }
}

fn was_spare(host: &Host<'_>) -> bool {
    host.registration().attributes.spare_since.is_some()
}

/// Whether it keeps its place among the spare hosts. ECS has no cordon, so moved tasks land on spare
/// hosts too, and would move again if another host could not then go in its place.
fn is_still_chosen(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    let has_landed = |since, task: &Task| {
        let moved = task.service.as_deref().zip(task.created_at.filter(|&at| at > since));
        moved.is_some_and(|(service, at)| scene.memory.moves.may_have_moved(service, at))
    };
    let since = host.registration().attributes.spare_since;
    since.is_some_and(|since| !host.work.iter().any(|work| has_landed(since, work.task)))
}

/// The free room of all the hosts that serve or could be taken back, and that of one host's
/// daemons, which need no room elsewhere.
fn free_in_all(scene: &Scene<'_>) -> Resources {
    let hosts = scene.hosts(|state| state != State::Leaving).filter(|h| h.is_sound());
    let daemons = scene.fleet.daemons().filter_map(|daemon| Some(daemon.shape()?.size));
    let amounts = hosts.map(|host| host.registration().remaining).chain(daemons);
    amounts.sum()
}

/// Whether totals alone leave it possible. They must not overrule an earlier packing.
fn might_go(host: &Host<'_>, free_in_all: Resources) -> bool {
    free_in_all.covers(host.registration().registered) || was_spare(host)
}

/// The tasks that would be moved, for each CPU unit that is saved. Only the order has a meaning.
pub(super) fn moves_for_its_size(fleet: &Fleet<'_>, host: &Host<'_>) -> u64 {
    let registration = host.registration();
    let tasks = u64::from(registration.task_count.saturating_sub(fleet.daemons));
    (tasks << 24) / u64::from(registration.registered.cpu.max(1))
}

/// The hosts to consider, best first: those to be replaced anyway, then those already found spare, then those with no standalone
/// task, then those that save the most for each task moved. They are those that the free room
/// might allow, and `also` these.
pub(crate) fn candidates<'a>(
    scene: &Scene<'a>,
    also: impl Fn(&Host<'a>) -> bool,
) -> Vec<&'a Host<'a>> {
    let free = free_in_all(scene);
    let above_minimum = scene.groups.iter().filter(|group| group.size() > group.min);
    let serving = above_minimum.flat_map(|group| scene.members(group, |s| s == State::Serving));
    let unpinned = serving.filter(|host| pins::of_host(scene, host).is_none());
    let mut hosts = Vec::from_iter(unpinned.filter(|host| might_go(host, free) || also(host)));
    hosts.sort_by_cached_key(|host| {
        let registration = host.registration();
        let used = registration.registered.zip(registration.remaining, u32::saturating_sub);
        (!is_still_chosen(scene, host), moves_for_its_size(scene.fleet, host), used)
    });
    // The emptiest may all be pinned by their tasks, so the second half takes turns by the minute.
    let fixed = hosts.iter().filter(|host| was_spare(host)).count().max(MOST_CANDIDATES / 2);
    if hosts.len() > MOST_CANDIDATES.max(fixed) {
        let rest = &mut hosts[fixed..];
        let minute = (scene.now.as_second() / 60).unsigned_abs() as usize;
        rest.rotate_left(minute * (MOST_CANDIDATES / 2) % rest.len());
    }
    hosts.truncate(MOST_CANDIDATES);
    let goes_anyway = |host| {
        scene.has_failed(host)
            || (scene.due(host).is_some() && scene.group_of(host).is_some_and(GroupView::is_proven))
    };
    hosts.sort_by_cached_key(|&host| {
        (!goes_anyway(host), !is_still_chosen(scene, host), host.jobs().next().is_some())
    });
    hosts
}
