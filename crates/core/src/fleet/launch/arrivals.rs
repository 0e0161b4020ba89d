//! The hosts that a group would launch, in their order.

use crate::fleet::memory::Kind;
use crate::fleet::observed::Host;
use crate::fleet::placement::{Need, Packing, Site};
use crate::fleet::scene::{GroupView, Scene};

/// ECS's quota of hosts in a cluster: no need is counted beyond it.
const MOST_HOSTS: usize = 5000;
/// After so many new hosts in a row that take nothing, no later one would.
const MOST_USELESS: u32 = 200;

/// Puts all of `left` that it can on the next `most` hosts. Returns how many that takes, and the rest.
pub(crate) fn fill_next<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'a>,
    mut left: Packing<'a>,
    most: u32,
) -> (u32, Packing<'a>) {
    let (mut hosts, mut offered, mut out_of_reach) = (0, 0, Vec::new());
    let depends_on_zone = |need: &Need<'_>| depends_on_zone(group, need);
    let bound = |left: &Packing<'_>| {
        let bound = left.waiting.iter().filter(|need| depends_on_zone(need));
        bound.map(|need| u64::from(need.tasks)).sum::<u64>()
    };
    for mut round in arrivals(scene, group) {
        if left.is_done() || offered == most || offered - hosts > MOST_USELESS {
            break;
        }
        // Which zone of a round comes first can't be known, so a part of one helps only if it has more
        // hosts than there are zones that won't do.
        if round.len() as u32 > most - offered {
            let may_miss = |need: &Need<'_>| {
                round.iter().filter(|site| site.fit(need).is_err()).count() as u32 >= most - offered
            };
            let lost = left.waiting.extract_if(.., |it| depends_on_zone(it) && may_miss(it));
            out_of_reach.extend(lost);
            round.truncate((most - offered) as usize);
        }
        let bound_before = bound(&left);
        for site in round {
            offered += 1;
            hosts = if left.fill(site) { offered } else { hosts };
        }
        hosts = if bound(&left) < bound_before { offered } else { hosts };
    }
    (hosts, left.and(Packing::new(out_of_reach, Vec::new())))
}

/// How many hosts it takes to get one, of whatever kind, in a zone that the task depends on. That zone
/// may be the fullest, so that the first few all go elsewhere.
pub(super) fn to_reach_its_zone<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'a>,
    need: &Need<'_>,
) -> u32 {
    if !depends_on_zone(group, need) {
        return 0;
    }
    let holding = group.prospects.iter().filter(|site| site.takes_tasks && site.fit(need).is_ok());
    let zones = Vec::from_iter(holding.map(Site::zone));
    let mut hosts = 0;
    for round in arrivals(scene, group).take_while(|_| !zones.is_empty()) {
        let misses = round.iter().filter(|site| !zones.contains(&site.zone())).count();
        hosts += misses as u32;
        if misses < round.len() {
            return hosts + 1;
        }
    }
    hosts
}

/// Whether a new host would hold the task in some of the group's zones, and not in others.
pub(crate) fn depends_on_zone(group: &GroupView<'_>, need: &Need<'_>) -> bool {
    group.kinds().any(|(_, zones)| {
        zones.iter().any(|site| site.fit(need).is_ok() != zones[0].fit(need).is_ok())
    })
}

/// The hosts that would come, in rounds: each that is booting, then one for each emptiest zone.
/// Their kinds follow the mix that the group has now, with the smallest first.
pub(crate) fn arrivals<'s, 'a>(
    scene: &'s Scene<'a>,
    group: &'s GroupView<'a>,
) -> impl Iterator<Item = Vec<&'s Site<'a>>> {
    let kinds = &group.memory.template.next.kinds;
    let site = |kind: usize, zone: &str| {
        let zones = &group.prospects[kind * group.zones.len()..][..group.zones.len()];
        zones.iter().find(|site| site.zone() == zone).unwrap_or(&zones[0])
    };
    let booting = group.booting.iter().copied().filter(|_| !kinds.is_empty()).map(move |id| {
        let member = &group.members[id];
        let kind = kinds.iter().position(|kind| kind.instance_type == member.instance_type);
        vec![site(kind.unwrap_or(0), &member.zone)]
    });

    let share = |kind: &Kind| {
        let alike = |host: &&Host<'_>| {
            kind.is_like(&host.registration().instance_type, host.registration().registered)
        };
        let is_likely = group.memory.template.next.is_likely(kind);
        scene.members(group, |_| true).filter(alike).count().max(is_likely.into())
    };
    let mut mix: Vec<_> = kinds.iter().map(|kind| (share(kind), 0_usize)).collect();
    let mut zones = scene.zones_without(group, |_| false);
    let launched = std::iter::from_fn(move || {
        let round = zones.next_round(&group.zones).into_iter().map(|zone| {
            // The kind that is furthest behind its share.
            let kind = (0..mix.len()).filter(|&kind| mix[kind].0 > 0);
            let kind = kind.min_by_key(|&kind| (mix[kind].1 + 1) * MOST_HOSTS / mix[kind].0)?;
            mix[kind].1 += 1;
            Some(site(kind, zone))
        });
        let mut round: Vec<_> = round.collect::<Option<_>>()?;
        // A zone whose hosts don't join may be the first.
        round.sort_by_key(|site| site.takes_tasks);
        Some(round)
    });
    booting.chain(launched).take(MOST_HOSTS)
}
