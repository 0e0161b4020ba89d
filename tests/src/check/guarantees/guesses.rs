//! Guarantee 8: whatever the demand does, guesses leave at most three unused hosts in a group, or
//! one round of its zones.
//!
//! The simulator knows what a new host holds. So a host that the scaler asks for is a guess, and a
//! wrong one, if its type holds nothing that lacks room: no task, no headroom, nothing of the highest load so
//! far, no task of a host that is to be replaced, and no second host of a constrained service that spreads.
//! It stays one until it runs a task, or one of those needs its room. Those that a rise in the load or a batch
//! of jobs uses within five minutes don't count.
//!
//! Guarantee 7 comes first where the two conflict: a host doesn't count if Auto Scaling had to launch
//! it on the way to another zone, or needs it to keep the zones even.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use ballast_sim::{Act, Group, HostView, ServiceView, TaskSpec};

use super::Check;
use crate::check::look::{UNSEEN_SECONDS, is_open, is_retiring};
use crate::check::{Breach, LOOK_SECONDS, Look, MINUTE, Terms, Violations};

const MOST_UNUSED: usize = 3;
/// A host that is launched ahead of a rise is idle until that comes. One that ends sooner is unused.
const USED_WITHIN_SECONDS: u64 = 5 * MINUTE;
/// A slot's CPU units and MiB when no setting and no service gives them.
const SMALLEST_SLOT: u64 = 128;

/// An instance type, and the index of a zone.
type Kind = (String, usize);

pub(super) struct Guesses<'a> {
    terms: &'a Terms<'a>,
    /// The most tasks that each service has wanted, a deployment's extra ones included.
    peaks: BTreeMap<String, u32>,
    groups: Vec<Launches>,
}

#[derive(Default)]
struct Launches {
    /// When each set was last seen to be those that hold something that lacked room.
    useful_at: BTreeMap<BTreeSet<Kind>, u64>,
    /// For each host that the scaler has asked for and not yet got, the kinds that would have
    /// been wrong then. A new launch template may bring another, which nobody asked for.
    asked: Vec<BTreeSet<Kind>>,
    /// Since when the group has had each instance type. A run may not have read of a new one.
    types: BTreeMap<String, u64>,
    newest: Option<String>,
    guesses: Vec<String>,
    too_many: Vec<Excess>,
}

/// Wrong guesses that were too many at once.
struct Excess {
    since: u64,
    hosts: Vec<String>,
    /// The fewest tasks that the services have wanted, with the jobs that ran, while there were too many.
    desired: u32,
}

impl<'a> Guesses<'a> {
    pub(super) fn new(terms: &'a Terms<'a>) -> Self {
        Self { terms, peaks: BTreeMap::new(), groups: Vec::new() }
    }

    /// In slots of this size. A percentage is of those that the highest load would take.
    fn headroom(&self, look: &Look<'_>, group: &Group, size: [u32; 2]) -> u32 {
        let percent =
            self.terms.scenario.setting("HEADROOM").and_then(|t| t.trim().strip_suffix('%'));
        match percent.and_then(|percent| percent.trim().parse::<u32>().ok()) {
            Some(percent) => {
                let load = |nth: usize| {
                    f64::from(
                        look.services
                            .iter()
                            .map(|it| self.peaks[&it.name] * it.size[nth])
                            .sum::<u32>(),
                    )
                };
                let slots = group.types.iter().map(|kind| {
                    let host = [kind.cpu, kind.memory_mib];
                    let hosts = (load(0) / f64::from(host[0])).max(load(1) / f64::from(host[1]));
                    let each = (0..2).filter_map(|nth| host[nth].checked_div(size[nth])).min();
                    (hosts * f64::from(each.unwrap_or(0) * percent) / 100.0).ceil() as u32
                });
                slots.max().unwrap_or(0)
            }
            None => self.terms.setting("HEADROOM", 2) as u32,
        }
    }

    /// For each thing that would lack room `without` these hosts, the kinds that hold it.
    fn useful_types(
        &self,
        look: &Look<'_>,
        group: &Group,
        without: &[String],
    ) -> BTreeSet<BTreeSet<Kind>> {
        let size = |name| self.terms.setting(name, SMALLEST_SLOT) as u32;
        let slot = TaskSpec::sized(size("CONTAINER_MAX_CPU"), size("CONTAINER_MAX_MEMORY"));
        let headroom = self.headroom(look, group, [slot.cpu, slot.memory_mib]);
        // Work is brought back from the less preferred groups that share a zone, so their hosts are no room.
        // Nor are those that are to be replaced.
        let later = look.world.groups.iter().skip_while(|it| it.name() != group.name()).skip(1);
        let shares_a_zone =
            |it: &&Group| it.zone_indices().any(|zone| group.zone_indices().contains(&zone));
        let later = Vec::from_iter(later.filter(shares_a_zone).map(Group::name));
        let replaced = look.hosts.iter().filter(|host| {
            self.terms.replaces(host, look.now) && !host.attributes.contains_key("ballast.keep")
        });
        let replaced = BTreeSet::from_iter(replaced.map(|host| host.id.as_str()));
        let is_room = |host: &str| {
            let past = look.past(host);
            !replaced.contains(host)
                && without.iter().all(|id| id != host)
                && past.closed_at.is_none_or(|at| at + UNSEEN_SECONDS < look.now)
                && past.group.as_deref().is_none_or(|name| !later.contains(&name))
        };
        let wanted = |name: &str| {
            let service = look.services.iter().find(|it| it.name == name);
            service.map_or(0, |it| self.peaks[name] + self.headroom(look, group, it.size))
        };
        // The operator's shape is kept free for each service, in the groups that are large enough for it.
        let is_shape_set = ["CONTAINER_MAX_CPU", "CONTAINER_MAX_MEMORY"]
            .iter()
            .all(|it| self.terms.setting(it, 0) > 0);
        let holds = |group: &Group, [cpu, memory]: [u32; 2]| {
            group.types.iter().any(|it| it.cpu >= cpu && it.memory_mib >= memory)
        };
        let runs_here = |it: &&ServiceView| {
            it.hosts.iter().any(|host| look.past(host).group.as_deref() == Some(group.name()))
        };
        let too_small = look.world.groups.iter().filter(|other| {
            is_shape_set
                && other.name() != group.name()
                && look.services.iter().filter(runs_here).any(|it| !holds(other, it.size))
        });
        let too_small = Vec::from_iter(too_small.map(Group::name));
        let gives_slots =
            |host: &str| too_small.iter().all(|&it| look.past(host).group.as_deref() != Some(it));
        // To take the operator's word is no guess.
        let interfaces = self.terms.setting("AWSVPC_TASKS_PER_HOST", u32::MAX.into()) as u32;
        look.world.types_in_demand(
            group,
            is_room,
            wanted,
            (slot, headroom, gives_slots),
            interfaces,
        )
    }

    /// The first of the wrong `guesses` that would be no wrong one now: it gives room that would otherwise lack.
    fn come_to_be_needed(
        &self,
        look: &Look<'_>,
        group: &Group,
        guesses: &[String],
        useful_anyway: &BTreeSet<BTreeSet<Kind>>,
    ) -> Option<usize> {
        let useful = LazyCell::new(|| &self.useful_types(look, group, guesses) - useful_anyway);
        let is_useful = |host: &HostView| {
            useful.iter().any(|kinds| kinds.contains(&(host.instance_type.clone(), host.zone)))
        };
        guesses.iter().position(|id| {
            look.members(group.name()).any(|it| it.id == *id && is_open(it) && is_useful(it))
        })
    }
}

impl Launches {
    fn follow(&mut self, look: &Look<'_>, group: &Group) {
        let recent = self
            .useful_at
            .iter()
            .filter(|(_, at)| **at + UNSEEN_SECONDS + LOOK_SECONDS >= look.now);
        let useful = Vec::from_iter(recent.map(|(kinds, _)| kinds));
        let since = |name: &String| (name.clone(), *self.types.get(name).unwrap_or(&look.now));
        self.types = group.types.iter().map(|kind| since(&kind.name)).collect();
        let was_read = |at: u64| at == 0 || at + UNSEEN_SECONDS < look.now;
        for hosts in raises(look, group) {
            let zones = group.zone_indices();
            let kinds = (group.types.iter())
                .filter(|kind| was_read(self.types[&kind.name]))
                .flat_map(|kind| zones.clone().map(|zone| (kind.name.clone(), zone)));
            let wrong = BTreeSet::from_iter(kinds.filter(|(name, zone)| {
                let is_on_the_way = useful.iter().any(|kinds| kinds.iter().all(|it| it.1 != *zone));
                useful.iter().copied().flatten().all(|it| it.0 != *name) && !is_on_the_way
            }));
            self.asked.extend((0..hosts).map(|_| wrong.clone()));
        }
        for host in look.members(group.name()) {
            if host.launched_at.is_none() || Some(&host.id) <= self.newest.as_ref() {
                continue;
            }
            self.newest = Some(host.id.clone());
            if self
                .asked
                .pop()
                .is_some_and(|wrong| wrong.contains(&(host.instance_type.clone(), host.zone)))
            {
                self.guesses.push(host.id.clone());
            }
        }
        let members = look.members(group.name()).count();
        self.asked.truncate((group.desired as usize).saturating_sub(members));
    }

    /// The ids of the wrong guesses that the group could do without. It needs its minimum size in hosts that stay, and
    /// with `AZRebalance` as many hosts in each zone as in the fullest, less one.
    fn unused<'l>(&self, terms: &Terms<'_>, look: &'l Look<'_>, group: &Group) -> Vec<&'l str> {
        let mut hosts = Vec::from_iter(look.members(group.name()));
        let staying = hosts.iter().filter(|host| !terms.replaces(host, look.now)).count();
        let beyond_minimum = staying.saturating_sub(group.min as usize);
        hosts.retain(|host| !is_retiring(host));
        let mut unused = Vec::new();
        loop {
            let size = |zone| hosts.iter().filter(|host| host.zone == zone).count();
            let can_go = |host: &&HostView| {
                let is_guess =
                    host.status().is_some() && host.up_to_date && self.guesses.contains(&host.id);
                let is_in_fullest =
                    || group.zone_indices().all(|zone| size(zone) <= size(host.zone));
                is_guess && (group.suspended.contains("AZRebalance") || is_in_fullest())
            };
            match hosts.iter().position(can_go).filter(|_| unused.len() < beyond_minimum) {
                Some(next) => unused.push(hosts.swap_remove(next).id.as_str()),
                None => return unused,
            }
        }
    }
}

pub(super) fn raises<'a>(look: &'a Look<'_>, of: &'a Group) -> impl Iterator<Item = u32> + 'a {
    look.acts_of_the_scaler().filter_map(|(_, act)| match act {
        Act::Raised { group, hosts } if group == of.name() => Some(*hosts),
        _ => None,
    })
}

impl Check for Guesses<'_> {
    fn check(&mut self, look: &Look<'_>, violations: &mut Violations) {
        for service in &look.services {
            let peak = self.peaks.entry(service.name.clone()).or_default();
            let now = service.desired.max(service.running + service.pending + service.unplaced);
            // A quick deployment can begin and end between two looks.
            *peak = now.max(service.most_tasks).max(*peak);
        }
        self.groups.resize_with(look.world.groups.len(), Launches::default);
        for (index, group) in look.world.groups.iter().enumerate() {
            // Just before each scheduled run, and after any run that launched.
            if look.is_on_the_minute() || raises(look, group).next().is_some() {
                let useful = self.useful_types(look, group, &[]);
                let needed =
                    self.come_to_be_needed(look, group, &self.groups[index].guesses, &useful);
                let Launches { useful_at, guesses, too_many, .. } = &mut self.groups[index];
                useful_at.extend(useful.into_iter().map(|name| (name, look.now)));
                if let Some(nth) = needed {
                    let needed = guesses.remove(nth);
                    too_many.iter_mut().for_each(|excess| excess.hosts.retain(|id| *id != needed));
                }
            }
            let launches = &mut self.groups[index];
            launches.follow(look, group);
            launches.guesses.retain(|host| look.past(host).worked_at.is_none());

            let most = MOST_UNUSED.max(group.zones);
            let unused = launches.unused(self.terms, look, group);
            let hosts = unused.into_iter().map(str::to_owned).collect();
            let jobs = look.hosts.iter().map(|it| it.jobs as u32);
            let desired = look.services.iter().map(|it| it.desired).chain(jobs).sum();
            let before = launches.too_many.iter().map(|it| it.desired).fold(desired, u32::min);
            launches.too_many.push(Excess { since: look.now, hosts, desired: before });
            launches.too_many.retain_mut(|excess| {
                let mut deployed = look.services.iter().filter(|it| it.deployed_at >= excess.since);
                let is_deployed =
                    deployed.any(|it| it.running + it.pending + it.unplaced > it.desired);
                let has_risen = desired > excess.desired || is_deployed;
                excess.hosts.retain(|host| !has_risen || look.past(host).worked_at.is_none());
                excess.hosts.len() > most
            });
            let is_due =
                |it: &&Excess| look.now >= (it.since + USED_WITHIN_SECONDS).min(self.terms.end());
            if let Some(Excess { hosts: unused, .. }) = launches.too_many.first().filter(is_due) {
                let detail =
                    format!("{} has hosts that nothing needed or used: {unused:?}", group.name());
                violations.add(Breach::UnusedHosts, detail);
            }
        }
    }
}
