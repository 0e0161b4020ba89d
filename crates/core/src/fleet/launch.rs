//! How many hosts to ask the group for.

use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};

use super::index::Host;
use super::lifecycle::State;
use super::memory::Kind;
use super::outlook::Outlook;
use super::placement::{Need, Packing, Site};
use super::scene::Scene;
use super::template::BootTasks;
use super::{Finding, WhyNot};
use crate::model::Lifecycle;

/// ECS's quota of hosts in a cluster: no need is counted beyond it.
const MOST_HOSTS: usize = 5000;
/// After so many new hosts in a row that take nothing, no later one would.
const MOST_USELESS: u32 = 200;
/// The most hosts that trials may leave behind at a time.
const MOST_LEFT_OVER: u32 = 3;
/// While new hosts lose their connection too, one more is tried this often.
const TRIAL_IN_AN_OUTAGE_EVERY: SignedDuration = SignedDuration::from_hours(1);

/// What the group is asked for.
pub(super) struct Request {
    /// Its desired capacity. The same as before, if nothing is asked.
    pub(super) desired: u32,
    pub(super) findings: Vec<Finding>,
}

/// `left` found no room on the hosts that are there.
pub(super) fn request<'a>(scene: &Scene<'a>, left: &Packing<'a>) -> Request {
    let group = scene.group();
    let booting = scene.booting().count() as u32;
    let replaced = scene.replacements();
    let mut findings = Vec::new();
    let coming = booting + replaced;
    let wanted = hosts_wanted(scene, left, u32::MAX, &mut findings).saturating_sub(coming);

    // One that is ending empty still counts for its few seconds, or the run after a termination
    // would launch what the maximum had just forbidden.
    let below_maximum = group.max.saturating_sub(group.size() + ending_soon(scene));
    let within_step = most_at_once(scene).saturating_sub(coming);
    let mut hosts = wanted.min(below_maximum).min(within_step);
    if wanted > below_maximum {
        // Hosts that only lead to a zone that is out of reach would be retired, and launched again.
        let useful = hosts_wanted(scene, left, coming + below_maximum, &mut Vec::new());
        hosts = hosts.min(useful.saturating_sub(coming));
        findings.push(Finding::AtMaximum { hosts: wanted - below_maximum, max: group.max });
    } else if wanted > scene.settings.max_scale_out_step.saturating_sub(booting) {
        findings.push(Finding::StepCapped(wanted - hosts));
    }

    // The members plus the need, so that nothing is ever added to a request that is unfilled.
    let enough = (group.size() + hosts).max(group.min);
    let must_raise = hosts > 0 && enough > group.desired;
    let can_withdraw = enough < group.desired && may_withdraw(scene);
    let desired = if must_raise || can_withdraw { enough } else { group.desired };
    findings.extend((desired == 0).then_some(Finding::Asleep));
    Request { desired, findings }
}

/// Lowering the desired capacity must not end a host, so no launch may be about to succeed.
fn may_withdraw(scene: &Scene<'_>) -> bool {
    let (auto_scaling, group) = (scene.auto_scaling, scene.group());
    let launching = auto_scaling.launch_running
        || group.members.values().any(|m| m.lifecycle == Lifecycle::Pending);
    auto_scaling.launches_fail()
        && !launching
        && !group.refreshing
        && scene.fleet.snapshot.unread.is_empty()
}

fn ending_soon(scene: &Scene<'_>) -> u32 {
    let hosts = &scene.fleet.snapshot.cluster.hosts;
    let has_work = |id: &str| {
        hosts
            .binary_search_by(|host| host.id().cmp(id))
            .is_ok_and(|i| hosts[i].registration.connected && hosts[i].registration.task_count > 0)
    };
    scene.auto_scaling.terminating().filter(|id| !has_work(id)).count() as u32
}

/// The most hosts that may be on their way.
fn most_at_once(scene: &Scene<'_>) -> u32 {
    let health = &scene.memory.health;
    let lost_since = |since| {
        scene.fleet.hosts.iter().any(|host| {
            let is_new = host.registration().registered_at > since
                && host.age(scene.now) < TRIAL_IN_AN_OUTAGE_EVERY;
            is_new && health.disconnected_since.contains_key(host.id())
        })
    };
    if health.outage_since(scene.group()).is_some_and(lost_since) {
        0
    } else if health.hosts_fail_to_join() {
        1
    } else {
        scene.settings.max_scale_out_step
    }
}

/// The hosts that should be on their way, those that are booting included, if `most` can come.
fn hosts_wanted<'a>(
    scene: &Scene<'a>,
    left: &Packing<'a>,
    most: u32,
    findings: &mut Vec<Finding>,
) -> u32 {
    if scene.prospects.is_empty() {
        let untried = left.waiting.iter().any(|need| !need.by_choice);
        return u32::from(untried || !left.headroom.is_empty());
    }
    let headroom = Packing { waiting: Vec::new(), headroom: left.headroom.clone() };
    let (mut sure, mut all, mut trial) = (headroom.clone(), headroom, 0..=0);
    // Tasks that move by choice get their host back instead.
    for need in left.waiting.iter().filter(|need| !need.by_choice) {
        let outlook = Outlook::of(scene, need);
        findings.extend(finding(scene, need, outlook));
        let bounds = trial_size(scene, need, outlook);
        if bounds.as_ref().is_none_or(|bounds| *bounds.end() > 0) {
            all.waiting.push(need.clone());
        }
        match bounds {
            None => sure.waiting.push(need.clone()),
            Some(bounds) => {
                trial = *trial.start().max(bounds.start())..=*trial.end().max(bounds.end())
            }
        }
    }
    let sure = hosts_for(scene, sure, most);
    if *trial.end() == 0 {
        return sure;
    }
    hosts_for(scene, all, most).clamp(sure, sure + trial.end()).max(*trial.start())
}

/// The least and the most hosts to try for these tasks, or `None` if they get all that they need.
fn trial_size(scene: &Scene<'_>, need: &Need<'_>, outlook: Outlook) -> Option<RangeInclusive<u32>> {
    let wait = need.workload.and_then(|workload| scene.memory.waits.get(&workload.key()));
    let wait = wait.cloned().unwrap_or_default();
    let has_failed = wait.hosts_in_vain > 0 || wait.back_offs > 0;
    if outlook == Outlook::Sure && !has_failed {
        return None;
    }
    let most = if matches!(outlook, Outlook::Never(_)) || scene.now < wait.back_off_until {
        0
    } else if has_failed || wait.launches_that_worked == 0 || outlook == Outlook::Untried {
        let left_over = wait.short_since.map_or(0, |since| left_over_from_trials(scene, since));
        outlook
            .tries()
            .saturating_sub(wait.hosts_in_vain)
            .min(MOST_LEFT_OVER.saturating_sub(left_over))
    } else {
        outlook.tries() << wait.launches_that_worked.min(8)
    };
    // A refused awsvpc task may be bound to its subnets' zone, which one host may not reach.
    let zone_unknown = need.refused_until.is_some() && need.shape.awsvpc;
    let begins = most > 0 && wait.hosts_in_vain == 0 && scene.booting().next().is_none();
    if zone_unknown && begins && wait.placed > 0 {
        // Its tasks do run somewhere, and that zone is by now the fullest, so the last to get a host.
        let hosts = scene.zones_without(|_| false).to_reach_all(&scene.zones);
        return Some(hosts..=hosts.max(most));
    }
    let least = if zone_unknown { scene.zones.len() as u32 } else { 1 };
    Some(least.min(most)..=most)
}

/// The hosts of the present template that came since `since`, are of no use, and have not gone yet.
fn left_over_from_trials(scene: &Scene<'_>, since: Timestamp) -> u32 {
    let members = Vec::from_iter(scene.hosts(|state| state.serves() || state.is_retiring()));
    let boot_tasks = BootTasks::of(&members, scene.now);
    let lingers = |host: &&&Host<'_>| {
        let unwanted =
            host.registration().notes.are_of_a_retirement() || boot_tasks.on(host).next().is_some();
        host.registration().registered_at > since
            && scene.memory.template.launches_from.gave(host, scene.auto_scaling)
            && !scene.fleet.is_busy(host)
            && unwanted
            && scene.state(host) != State::TakenBack
    };
    members.iter().filter(lingers).count() as u32
}

fn finding(scene: &Scene<'_>, need: &Need<'_>, outlook: Outlook) -> Option<Finding> {
    let workload = need.workload?;
    let service = workload.name().to_owned();
    match outlook {
        Outlook::Never(WhyNot::Lacks(_)) => {
            Some(Finding::TooLarge { service, shape: need.shape.clone() })
        }
        Outlook::Never(why) => Some(Finding::NoHostMatches { service, why }),
        _ => {
            let until = scene.memory.waits.get(&workload.key())?.back_off_until;
            (scene.now < until).then_some(Finding::BackingOff { service, until })
        }
    }
}

/// How many of the next `most` hosts it takes to hold all of `left` that they can.
fn hosts_for<'a>(scene: &Scene<'a>, mut left: Packing<'a>, most: u32) -> u32 {
    let (mut hosts, mut offered) = (0, 0);
    for mut round in arrivals(scene) {
        if left.is_done() || offered == most || offered - hosts > MOST_USELESS {
            break;
        }
        // Which zone of a round comes first can't be known, so a task bound to one needs them all.
        let depends_on_zone = |need: &Need<'_>| {
            let mut kinds = scene.prospects.chunks(scene.zones.len());
            kinds.any(|zones| {
                zones.iter().any(|site| site.fit(need).is_ok() != zones[0].fit(need).is_ok())
            })
        };
        let bound = |left: &Packing<'_>| {
            left.waiting
                .iter()
                .filter(|need| depends_on_zone(need))
                .map(|need| u64::from(need.tasks))
                .sum::<u64>()
        };
        if round.len() as u32 > most - offered {
            round.truncate((most - offered) as usize);
            left.waiting.retain(|need| !depends_on_zone(need));
        }
        let bound_before = bound(&left);
        for site in round {
            offered += 1;
            hosts = if left.fill(site) { offered } else { hosts };
        }
        hosts = if bound(&left) < bound_before { offered } else { hosts };
    }
    hosts
}

/// The hosts that would come, in rounds: each that is booting, then one for each emptiest zone.
/// Their kinds follow the mix that the group has now, with the smallest first.
pub(super) fn arrivals<'s, 'a>(scene: &'s Scene<'a>) -> impl Iterator<Item = Vec<&'s Site<'a>>> {
    let kinds = &scene.memory.template.kinds;
    let site = |kind: usize, zone: &str| {
        let zones = &scene.prospects[kind * scene.zones.len()..][..scene.zones.len()];
        zones.iter().find(|site| site.zone() == zone).unwrap_or(&zones[0])
    };
    let booting = scene.booting().filter(|_| !kinds.is_empty()).map(move |id| {
        let instance_type = scene.auto_scaling.instances.get(id).map(|i| &i.instance_type);
        let kind = kinds.iter().position(|kind| Some(&kind.instance_type) == instance_type);
        vec![site(kind.unwrap_or(0), &scene.group().members[id].zone)]
    });

    let share = |kind: &Kind| {
        let alike = |host: &&Host<'_>| {
            kind.is_like(&host.registration().instance_type, host.registration().registered)
        };
        scene
            .hosts(|state| state != State::Outside && state != State::Gone)
            .filter(alike)
            .count()
            .max(1)
    };
    let mut mix: Vec<_> = kinds.iter().map(|kind| (share(kind), 0_usize)).collect();
    let mut zones = scene.zones_without(|_| false);
    let launched = std::iter::from_fn(move || {
        let round = zones.next_round(&scene.zones).into_iter().map(|zone| {
            // The kind that is furthest behind its share.
            let kind =
                (0..mix.len()).min_by_key(|&kind| (mix[kind].1 + 1) * MOST_HOSTS / mix[kind].0)?;
            mix[kind].1 += 1;
            Some(site(kind, zone))
        });
        round.collect()
    });
    booting.chain(launched).take(MOST_HOSTS)
}
