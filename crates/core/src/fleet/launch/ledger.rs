//! Each group's ledger of launches. Each is judged once, and an unused one brings a back-off.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;

use super::arrivals::depends_on_zone;
use super::fit::{is_a_matter_of_type, kinds_that_hold};
use super::refusals::UNTRIED_FOR;
use super::verdict::{Case, Verdict, hosts, lasting_load};
use crate::fleet::demand::Demand;
use crate::fleet::memory::{BackOff, Cause, Entry, Known, Launch, Unused};
use crate::fleet::observed::{Host, State};
use crate::fleet::placement::{Need, interfaces};
use crate::fleet::scene::{GroupView, Scene};

const FIRST_BACK_OFF: SignedDuration = SignedDuration::from_mins(10);
const LONGEST_BACK_OFF: SignedDuration = SignedDuration::from_hours(1);
/// The same, where the next host would be as useless as the last. Moving work back is never
/// urgent, so its back-off begins there.
const LONGEST_FOR_THE_SAME_HOST: SignedDuration = SignedDuration::from_hours(6);
const FORGOTTEN_AFTER: SignedDuration = SignedDuration::from_hours(24);
/// Keeps the record well within DynamoDB's 400 kB.
const MOST_ENTRIES: usize = 60;

pub(super) fn entry<'a>(group: &GroupView<'a>, cause: &Cause) -> Option<&'a Entry> {
    group.memory.ledger.iter().find(|entry| entry.cause.includes(cause))
}

/// Whether the group's last launch for these tasks went unused, and none has run there since.
pub(crate) fn has_gone_unused(group: &GroupView<'_>, need: &Need<'_>) -> bool {
    group.memory.ledger.iter().any(|entry| entry.back_off.is_some() && entry.cause.is_for(need))
}

/// The same for its last launch to take work back.
pub(crate) fn took_no_work_back(group: &GroupView<'_>) -> bool {
    entry(group, &Cause::WorkBack).is_some_and(|it| it.back_off.is_some() && it.open.is_none())
}

/// The hosts that have joined since the first unused launch for these tasks, and count against another guess,
/// whatever other work ECS has spread over them. After six hours, one is tried all the same.
pub(super) fn passed_over(scene: &Scene<'_>, group: &GroupView<'_>, need: &Need<'_>) -> u32 {
    let mut its =
        group.memory.ledger.iter().filter(|it| it.unused.is_some() && it.cause.is_for(need));
    let is_recent =
        |it: &Unused| scene.now.duration_since(it.judged_at) < LONGEST_FOR_THE_SAME_HOST;
    let Some(Unused { since, .. }) = its.find_map(|it| it.unused).filter(is_recent) else {
        return 0;
    };
    let need = Need { refused_until: None, ..need.clone() };
    let is_new = |host: &&Host<'_>| host.is_sound() && host.registration().registered_at > since;
    // Other tasks may have taken the last network interface, as the limit is only an estimate.
    let has_room = |host: &&Host<'_>| {
        scene.site(host).fit(&need).is_ok() && !(need.shape.awsvpc && interfaces::in_use(host) > 0)
    };
    // These tasks run on no known host, and hosts that can't be retired would pile up with each guess.
    let is_a_long_shot = kinds_that_hold(group, &need) == 0
        || scene.wait(need.workload).is_some_and(|it| it.never_starts);
    // So would those of a group that protects each new instance, which never count as idle. Where it
    // is a matter of type, the next try may well succeed.
    let may_be_luck = is_a_matter_of_type(group, &need);
    let piles_up = |host: &Host<'_>| match is_a_long_shot {
        true => group.keeps_idle(scene.fleet, host),
        false => !may_be_luck && scene.is_protected(host) && !scene.fleet.has_work(host),
    };
    let counts = |host: &&Host<'_>| has_room(host) || piles_up(host);
    scene.members(group, State::serves).filter(is_new).filter(counts).count() as u32
}

/// The size of its last launch to replace hosts, if that is yet to be judged.
pub(crate) fn replacements(group: &GroupView<'_>) -> Option<u32> {
    Some(entry(group, &Cause::Replacement)?.open?.hosts)
}

/// The group's ledger, with each launch judged that can be.
pub(crate) fn judge<'a>(scene: &Scene<'a>, group: &GroupView<'a>) -> Vec<Entry> {
    let (mut ledger, now) = (group.memory.ledger.clone(), scene.now);
    if ledger.is_empty() {
        return ledger;
    }
    let waiting = Demand::of(scene).packing().waiting;
    for entry in &mut ledger {
        let case = Case::new(scene, group, &entry.cause, &waiting);
        let verdict = entry.open.and_then(|launch| case.verdict(launch));
        let mut alike = scene.members(group, State::serves).filter(|host| group.is_current(host));
        let runs_again =
            entry.back_off.is_some() && alike.any(|it| case.runs_on(it, Some(entry.changed_at)));
        let next = &group.memory.template.next;
        let would_repeat = matches!(verdict, Some(Verdict::Useless))
            && next.known != Known::None
            && next.kinds.len() == 1
            && !case.tasks.is_empty()
            && !case.tasks.iter().any(|need| depends_on_zone(group, need));
        let lengths = match entry.cause {
            Cause::WorkBack => (LONGEST_FOR_THE_SAME_HOST, FORGOTTEN_AFTER),
            Cause::Replacement => (2 * FIRST_BACK_OFF, LONGEST_FOR_THE_SAME_HOST),
            _ if would_repeat => (FIRST_BACK_OFF, LONGEST_FOR_THE_SAME_HOST),
            _ => (FIRST_BACK_OFF, LONGEST_BACK_OFF),
        };
        match verdict {
            Some(Verdict::Used) => {
                entry.is_proven |= entry.open.is_some_and(|launch| launch.is_guess);
                (entry.back_off, entry.unused) = (None, None);
            }
            _ if runs_again => (entry.back_off, entry.unused) = (None, None),
            Some(Verdict::Unused | Verdict::Useless) => {
                let since = |last: Launch| entry.unused.map_or(last.at, |it| it.since);
                let unused =
                    entry.open.map(|last| Unused { since: since(last), last, judged_at: now });
                (entry.is_proven, entry.unused) = (false, unused);
                entry.back_off = Some(BackOff::after(entry.back_off, lengths, now));
            }
            Some(Verdict::Neither) | None => {}
        }
        if verdict.is_some() {
            if entry.open.is_some_and(|launch| launch.is_guess) {
                entry.guessed = entry.guessed.map(|(since, _)| (since, now));
            }
            (entry.open, entry.changed_at) = (None, now);
        }
    }
    ledger.retain(|entry| {
        let says_something = entry.open.is_some() || entry.is_proven || entry.back_off.is_some();
        // Forgotten, its idle hosts would seem to have been there anyway.
        let has_hosts = || {
            let is_idle = |host: &&Host<'_>| {
                group.keeps_idle(scene.fleet, host) && !scene.fleet.has_work(host)
            };
            let mut idle = scene.members(group, State::serves).filter(is_idle);
            idle.any(|it| entry.may_have_guessed(it.registration().registered_at))
        };
        let is_recent = now.duration_since(entry.changed_at) < FORGOTTEN_AFTER;
        (says_something && is_recent) || has_hosts()
    });
    ledger
}

/// The group's ledger, once it has been raised to `desired` for these causes. Each has the size of its guess.
pub(super) fn record(
    scene: &Scene<'_>,
    group: &GroupView<'_>,
    causes: &[(Cause, u32)],
    desired: u32,
) -> Vec<Entry> {
    let (mut ledger, now) = (group.memory.ledger.clone(), scene.now);
    let to_come = group.coming() + desired.saturating_sub(group.size());
    let load = (!causes.is_empty()).then(|| lasting_load(scene));
    for (cause, guess) in causes {
        let known = ledger.iter().position(|entry| entry.cause.includes(cause));
        let mut entry = known.map_or_else(Entry::default, |index| ledger.remove(index));
        let (at, joined) = entry.open.map_or((now, 0), |it| (it.at, hosts(scene, group, it).len()));
        // A guess that grows before its verdict must still get its proof.
        let is_guess = *guess > 0 || entry.open.is_some_and(|it| it.is_guess);
        entry.open = Some(Launch { at, hosts: joined as u32 + to_come, is_guess, load });
        entry.guessed = entry.guessed.or((*guess > 0).then_some((now, now)));
        ledger.push(Entry { cause: cause.clone(), changed_at: now, ..entry });
    }
    // Those that hold a launch back matter most, and then the newest. Families of jobs can be countless.
    ledger.sort_by_key(|it| {
        let is_guess = it.open.is_some_and(|open| open.is_guess);
        let is_for_jobs = matches!(it.cause, Cause::Tasks { service: None, .. });
        Reverse((is_guess && !is_for_jobs, it.back_off.is_some(), is_guess, it.changed_at))
    });
    ledger.truncate(MOST_ENTRIES);
    ledger
}

/// By the index of a host: what it was launched for, if that launch is yet to be judged.
pub(crate) fn unjudged(scene: &Scene<'_>) -> BTreeMap<usize, String> {
    let mut unjudged = BTreeMap::new();
    for group in &scene.groups {
        for entry in group.memory.ledger.iter().filter(|entry| entry.cause != Cause::Headroom) {
            let hosts = entry.open.into_iter().flat_map(|launch| hosts(scene, group, launch));
            unjudged.extend(hosts.map(|host| (host.index, entry.cause.name())));
        }
        unjudged.extend(launched_by_ecs(scene, group));
    }
    unjudged
}

/// Managed scaling launches for each try of a revision that never starts. Left idle, such a host serves the next try too.
fn launched_by_ecs(scene: &Scene<'_>, group: &GroupView<'_>) -> Vec<(usize, String)> {
    let queues_here =
        |provider| group.queues(Some(provider)) && !scene.is_foreign(Some(provider), group);
    let mut failing =
        scene.fleet.replicas().filter(|it| scene.wait(Some(it)).is_some_and(|it| it.never_starts));
    let tried = failing.find(|it| it.shares.iter().any(|&(provider, _)| queues_here(provider)));
    let Some(need) = tried.and_then(|it| Need::of(it, None)) else { return Vec::new() };
    let hosts = scene
        .members(group, State::serves)
        .filter(|it| it.age(scene.now) < UNTRIED_FOR && !scene.fleet.has_work(it));
    let cause = Cause::of(&need).name();
    hosts.map(|host| (host.index, cause.clone())).collect()
}

/// The indexes of the hosts that were launched for tasks, and have no work: so far, or in the end.
pub(crate) fn not_used(scene: &Scene<'_>) -> BTreeSet<usize> {
    let mut launched = Vec::new();
    for group in &scene.groups {
        let for_tasks = |entry: &&Entry| matches!(entry.cause, Cause::Tasks { .. });
        for entry in group.memory.ledger.iter().filter(for_tasks) {
            let unused = entry.unused.map(|it| (it.last, it.judged_at));
            for (launch, until) in entry.open.zip(Some(scene.now)).into_iter().chain(unused) {
                // Once its own hosts have gone, later ones would be taken for them.
                let its = hosts(scene, group, launch).into_iter();
                launched.extend(its.filter(|host| host.registration().registered_at <= until));
            }
        }
    }
    launched.into_iter().filter(|host| !scene.fleet.has_work(host)).map(|it| it.index).collect()
}
