//! Which hosts one round replaces, and how many it launches for them.
//!
//! A launch is tried out first, against the move gate's rules on room. The types and zones that come may
//! differ from those of the trial, so the launch gate still judges it.

use std::collections::{BTreeMap, BTreeSet};

use super::gate::{LAST_FEW, lacks_room, stops_too_many};
use super::pins::Pins;
use super::remainder::Remainder;
use super::{budget, unproven, utilization};
use crate::fleet::launch::most_at_once;
use crate::fleet::observed::Host;
use crate::fleet::reasons::Stay;
use crate::fleet::scene::GroupView;

/// A group's next round.
#[derive(Default)]
pub(crate) struct Round<'a> {
    /// The hosts to launch for it.
    pub(crate) launches: u32,
    /// The hosts whose tasks have room now, for the move gate.
    pub(crate) ready: Vec<&'a Host<'a>>,
    /// Hosts are being replaced, so the new ones' free room is about to be used.
    pub(crate) is_moving: bool,
    /// By index, what each of the others waits for.
    pub(crate) waits: BTreeMap<usize, Stay>,
}

/// The hosts that a round may choose from.
struct Choice<'s, 'a> {
    pins: &'s Pins<'s, 'a>,
    group: &'s GroupView<'a>,
    hosts: &'s [&'a Host<'a>],
    /// How many of them it may take.
    size: usize,
    /// The cluster as ECS sees it.
    whole: Remainder<'s, 'a>,
    /// The same, without the room of the hosts that are to be replaced.
    lasting: Remainder<'s, 'a>,
}

/// Which hosts could go, and with how many launches.
struct Outcome<'a> {
    going: Vec<&'a Host<'a>>,
    launches: usize,
    /// By index, why not the others.
    answers: BTreeMap<usize, Stay>,
}

impl<'a> Round<'a> {
    /// Finds which of the `hosts` are ready, and what the next ones need launched.
    pub(super) fn take(
        &mut self,
        pins: &Pins<'_, 'a>,
        group: &GroupView<'a>,
        hosts: &[&'a Host<'a>],
    ) {
        if hosts.is_empty() {
            return;
        }
        let scene = pins.scene;
        let size = if group.is_proven() { budget::for_a_round(scene, group) } else { 1 };
        let (size, closed) = (size.min(hosts.len()), scene.with_room_to_replace_in(group));
        let [whole, lasting] = [scene, &closed].map(Remainder::new);
        let choice = Choice { pins, group, hosts, size, whole, lasting };

        let is_in_place = group.may_not_keep_one_more();
        // Room on a kept host or outside the group would let old hosts end with no new one tried.
        let lacks_a_new_host = !is_in_place && !group.is_proven() && !scene.is_proving(group);
        if !lacks_a_new_host {
            self.ready = choice.outcome(&choice.lasting, &choice.whole).going;
        }
        if is_in_place && self.ready.is_empty() {
            self.ready = choice.outcome(&choice.whole, &choice.whole).going;
        }
        let is_ready = !self.ready.is_empty();
        if group.size() >= group.max && !is_ready {
            self.waits.extend(hosts.iter().map(|host| (host.index, Stay::NeedsOneMore)));
        } else if group.can_launch && !(is_in_place && is_ready) && self.ready.len() < size {
            match group.prospects.is_empty() {
                true => self.launches = (!is_ready).into(),
                false => self.launch(&choice, lacks_a_new_host.into()),
            }
        }
    }

    /// Finds the smallest launch that lets some hosts go, of `least` hosts or more.
    fn launch(&mut self, choice: &Choice<'_, 'a>, least: usize) {
        let &Choice { pins: Pins { scene, .. }, group, hosts, size, .. } = choice;
        let most = group.below_maximum().min(most_at_once(scene, group)) as usize;
        let with = |least| choice.with_launches(least, most);
        let zones = group.zones.len();
        let to_each_zone = scene.zones_without(group, |_| false).to_reach_each(&group.zones);
        // The minimum size and the gate may take more hosts than the tasks do, and more still if a smaller
        // type comes. A service that spreads may need one that stays empty, in the fullest zone.
        let alike = hosts[..size].iter().map(|it| group.hosts_to_match(it) as usize).sum::<usize>();
        let (in_each_zone, for_types) =
            (alike + zones - 1, if group.kinds().count() > 1 { 2 } else { 0 });
        let mut sizes = BTreeSet::from([least, size, to_each_zone.max(in_each_zone)]);
        sizes.extend(alike..alike + zones.max(2) + for_types);
        // A large service may take all the new hosts of a zone that a small one needs too.
        sizes.extend([2, 4].map(|times| times * in_each_zone).into_iter().filter(|_| alike > size));
        let largest = sizes.last().copied().unwrap_or(least);
        let mut why_not = BTreeMap::new();
        for Outcome { going, launches, answers } in sizes.into_iter().map(with) {
            if going.is_empty() {
                why_not.extend(answers);
                continue;
            }
            // Fewer may do: the sizes have gaps, and the host that it tried first may need the fullest zone.
            let (mut too_few, mut enough) = (going.len() - 1, launches);
            while launches >= going.len() + zones && too_few + 1 < enough {
                let size = too_few.midpoint(enough);
                match with(size) {
                    it if it.going.len() >= going.len() && it.launches < enough => {
                        enough = it.launches
                    }
                    _ => too_few = size,
                }
            }
            self.launches = enough as u32;
            return;
        }
        // While hosts come one at a time, that may let none go. But only one that joins ends the limit.
        self.launches = if group.memory.health.hosts_fail_to_join() { most as u32 } else { 0 };
        if most == group.below_maximum() as usize && most < in_each_zone {
            self.waits.extend(hosts.iter().map(|host| (host.index, Stay::NeedsOneMore)));
        }
        self.waits.extend(why_not);
        if most == group.below_maximum() as usize {
            let more = (most_at_once(scene, group) as usize).max(to_each_zone);
            let beyond =
                [least, to_each_zone, largest].map(|least| choice.with_launches(least, more).going);
            self.waits.extend(beyond.iter().flatten().map(|host| (host.index, Stay::NeedsOneMore)));
        }
    }
}

impl<'s, 'a> Choice<'s, 'a> {
    /// If the group launches from `least` to `most` of its next hosts.
    fn with_launches(&self, least: usize, most: usize) -> Outcome<'a> {
        let [lasting, whole] =
            [&self.lasting, &self.whole].map(|it| it.with_offer(self.group, least, most));
        self.outcome(&lasting, &whole)
    }

    /// The tasks must fit in what is `counted_on`. The gate's rules are about where ECS puts them in the `whole`.
    fn outcome(&self, counted_on: &Remainder<'s, 'a>, whole: &Remainder<'s, 'a>) -> Outcome<'a> {
        let of_size = |size| {
            let (mut round, mut whole) = (counted_on.of_a_round(size), whole.clone());
            let answers = round.admit_each_if(&mut self.hosts.to_vec(), |host, launches| {
                whole.launches = launches;
                self.holds(&whole, host, size).map_or(Ok(()), Err)?;
                whole.assume_gone(host);
                Ok(())
            });
            Outcome { going: round.going, launches: round.launches, answers }
        };
        // The gate asks more of a round's last few hosts. A round of only those is tried again as such.
        let outcome = of_size(self.size);
        let has_shrunk = self.size > LAST_FEW && (1..=LAST_FEW).contains(&outcome.going.len());
        if has_shrunk { of_size(LAST_FEW) } else { outcome }
    }

    /// What the gate would hold the host for, of what a launch can change.
    fn holds(&self, round: &Remainder<'s, 'a>, host: &'a Host<'a>, size: usize) -> Option<Stay> {
        let (scene, going) = (self.pins.scene, round.going.len());
        let needs_a_try = round.launches == 0 && unproven::is_irreplaceable(scene, host, going);
        let is_use_known =
            scene.fleet.is_busy(host) && !utilization::may_be_overstated(scene, self.group);
        // Managed scaling would remove the new hosts that wait for the rest of the round.
        let too_many = || self.group.is_managed().then(|| stops_too_many(round, host))?;
        (needs_a_try.then_some(Stay::Irreplaceable))
            .or_else(too_many)
            .or_else(|| is_use_known.then(|| utilization::holds(round, host))?)
            .or_else(|| lacks_room(self.pins, round, host, size - going))
    }
}
