//! How a group's hosts are spread over its zones, which decides where one comes and which may go.

use std::collections::BTreeMap;

use crate::model::Group;

#[derive(Clone)]
pub(crate) struct Zones<'a> {
    counts: BTreeMap<&'a str, u32>,
    rebalances: bool,
}

impl<'a> Zones<'a> {
    /// Counts the members of the desired capacity, but for those that are `going`.
    pub(crate) fn of(group: &'a Group, going: impl Fn(&str) -> bool) -> Self {
        let mut counts: BTreeMap<_, _> =
            group.zones.iter().map(|zone| (zone.as_str(), 0)).collect();
        for (id, member) in group.members.iter().filter(|(_, member)| member.counts()) {
            *counts.entry(member.zone.as_str()).or_default() += u32::from(!going(id));
        }
        Self { counts, rebalances: !group.suspends("AZRebalance") }
    }

    pub(crate) fn total(&self) -> u32 {
        self.counts.values().sum()
    }

    /// AZRebalance ends a host of its own choice when zones differ by more than one. So while it
    /// runs, hosts go only from a largest zone.
    pub(crate) fn may_lose(&self, zone: &str) -> bool {
        !self.rebalances || self.counts.get(zone) == self.counts.values().max()
    }

    pub(crate) fn add(&mut self, zone: &'a str) {
        *self.counts.entry(zone).or_default() += 1;
    }

    pub(crate) fn remove(&mut self, zone: &str) {
        self.counts.get_mut(zone).into_iter().for_each(|count| *count = count.saturating_sub(1));
    }

    /// Whether they differ by one host at most.
    pub(crate) fn are_even(&self) -> bool {
        let counts = || self.counts.values();
        counts().max().zip(counts().min()).is_none_or(|(most, fewest)| most - fewest <= 1)
    }

    /// Without a host of the fullest zone, as after a policy's scale-in.
    pub(crate) fn less_one(mut self) -> Self {
        self.counts.values_mut().max().into_iter().for_each(|it| *it = it.saturating_sub(1));
        self
    }

    /// Adds a host to each of the emptiest of `open`, and returns those zones. Auto Scaling fills
    /// them first, in an order that can't be known.
    pub(crate) fn next_round(&mut self, open: &[&'a str]) -> Vec<&'a str> {
        let size = |zone: &&str| self.counts.get(zone).copied().unwrap_or(0);
        let least = open.iter().map(size).min();
        let round: Vec<_> = open.iter().copied().filter(|zone| Some(size(zone)) == least).collect();
        round.iter().for_each(|zone| self.add(zone));
        round
    }

    /// How many launches it takes until each of `open` surely has got one.
    pub(crate) fn to_reach_each(&self, open: &[&str]) -> usize {
        let sizes = || open.iter().map(|zone| self.counts.get(zone).copied().unwrap_or(0));
        let most = sizes().max().unwrap_or(0);
        sizes().map(|size| (most + 1 - size) as usize).sum()
    }

    /// Those of `open` that surely get a host within `max`.
    pub(crate) fn within_reach(mut self, open: &[&'a str], max: u32) -> Vec<&'a str> {
        let mut reached = Vec::new();
        while reached.len() < open.len() {
            let round = self.next_round(open);
            // No launch is made for a zone that only a part of a round might reach.
            if self.total() > max {
                break;
            }
            // Each round has the zones of the one before.
            reached = round;
        }
        reached
    }
}
