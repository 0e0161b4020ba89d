//! Whether the cluster could do without some hosts.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::fleet::demand::Demand;
use crate::fleet::launch::arrivals;
use crate::fleet::observed::{Host, State, Workload};
use crate::fleet::placement::{Landing, Need, Packing, Site, Sites, Zones};
use crate::fleet::reasons::Stay;
use crate::fleet::scene::{GroupView, Scene};

/// The cluster without the hosts admitted so far.
#[derive(Clone)]
pub(crate) struct Remainder<'s, 'a> {
    pub(crate) scene: &'s Scene<'a>,
    demand: Demand<'a>,
    /// What finds no room even with every host.
    left_anyway: Packing<'a>,
    /// By the index of a group.
    zones: Vec<Zones<'a>>,
    /// The same, with the hosts that go only once their standalone tasks have ended.
    zones_until_jobs_end: Vec<Zones<'a>>,
    pub(crate) going: Vec<&'a Host<'a>>,
    /// Hosts that could be launched to take their tasks, and how many of them that takes.
    on_offer: Vec<&'s Site<'a>>,
    pub(crate) launches: usize,
    /// So many of those are launched whatever the tasks need.
    least_launches: usize,
    /// With so many launches, or so many hosts out, it admits no more.
    pub(crate) enough: usize,
    /// The size of the round, if it is one of hosts that are being replaced.
    round: Option<usize>,
}

impl<'s, 'a> Remainder<'s, 'a> {
    pub(crate) fn new(scene: &'s Scene<'a>) -> Self {
        let demand = Demand::of(scene);
        let zones_without = |counts: &dyn Fn(&Host<'_>) -> bool| {
            let goes = |host: &Host<'_>| scene.state(host).is_retiring() && counts(host);
            scene.groups.iter().map(|group| scene.zones_without(group, goes)).collect()
        };
        Self {
            scene,
            left_anyway: demand.packing().onto(scene.open_sites()),
            demand,
            zones: zones_without(&|_| true),
            zones_until_jobs_end: zones_without(&|host| !has_job(host)),
            going: Vec::new(),
            on_offer: Vec::new(),
            launches: 0,
            least_launches: 0,
            enough: usize::MAX,
            round: None,
        }
    }

    /// The same, for a round that replaces so many hosts at most.
    pub(crate) fn of_a_round(&self, size: usize) -> Self {
        Self { round: Some(size), ..self.clone() }
    }

    /// The same, where the group launches from `least` to `most` of its next hosts.
    pub(crate) fn with_offer(&self, group: &'s GroupView<'a>, least: usize, most: usize) -> Self {
        let on_offer = Vec::from_iter(arrivals(self.scene, group).flatten().take(most));
        let (least_launches, mut remainder) = (least.min(on_offer.len()), self.clone());
        for site in &on_offer[..least_launches] {
            remainder.zones[group.index].add(site.zone());
            remainder.zones_until_jobs_end[group.index].add(site.zone());
        }
        Self { on_offer, least_launches, ..remainder }
    }

    /// The hosts on offer that it takes.
    pub(super) fn launched(&self) -> impl Iterator<Item = &'s Site<'a>> {
        self.on_offer[..self.launches].iter().copied()
    }

    /// Those that are out, of one group.
    pub(super) fn going_from(&self, group: &GroupView<'_>) -> impl Iterator<Item = &'a Host<'a>> {
        self.going.iter().copied().filter(|it| self.scene.is_in(it, group))
    }

    /// What keeps the host's group from losing it, with the others that are out.
    pub(crate) fn group_needs(&self, host: &Host<'_>) -> Option<Stay> {
        let Some(group) = self.scene.group_of(host) else { return Some(Stay::NotInService) };
        let zones = &self.zones[group.index];
        if self.scene.is_replaced_in_place(host, zones) && group.overdue.is_empty() {
            return None;
        }
        // An instance that has not joined may be replaced at any time, so it makes up no minimum.
        if zones.total().saturating_sub(group.overdue.len() as u32) <= group.min {
            Some(Stay::MinimumSize)
        } else {
            let (zone, meanwhile) =
                (self.scene.zone(host), &self.zones_until_jobs_end[group.index]);
            let may_go = zones.may_lose(zone) && (has_job(host) || meanwhile.may_lose(zone));
            (!may_go).then_some(Stay::Zone)
        }
    }

    /// The same for a host that is being replaced. Its zone doesn't hold the first of a round, as the group can
    /// launch another when this one is terminated. Until the proof, it is only drained.
    pub(crate) fn group_needs_until_replaced(&self, host: &Host<'_>) -> Option<Stay> {
        let scene = self.scene;
        let is_on_trial = |group| scene.is_proving(group) || self.least_launches > 0;
        let may_go = |group| {
            self.going_from(group).next().is_none()
                && (scene.has_a_sure_successor(host) || is_on_trial(group))
        };
        let is_exempt = || scene.due(host).and(scene.group_of(host)).is_some_and(may_go);
        self.group_needs(host).filter(|why| *why != Stay::Zone || !is_exempt())
    }

    pub(crate) fn leave_zone(&mut self, host: &Host<'_>) {
        if let Some(group) = self.scene.group_of(host) {
            self.zones[group.index].remove(self.scene.zone(host));
            if !has_job(host) {
                self.zones_until_jobs_end[group.index].remove(self.scene.zone(host));
            }
        }
    }

    /// Takes hosts out of `waiting`, each time the first that its group can lose and that `accept`s.
    pub(crate) fn take_out(
        &mut self,
        waiting: &mut Vec<&'a Host<'a>>,
        mut accept: impl FnMut(&mut Self, &'a Host<'a>) -> bool,
    ) -> Vec<&'a Host<'a>> {
        let mut taken = Vec::new();
        // One that its zone can't lose takes a further launch, so it goes only if no other can.
        let rules = [Self::group_needs, Self::group_needs_until_replaced];
        let rules = &rules[..=usize::from(self.round.is_some())];
        while let Some(index) = rules.iter().find_map(|needs| {
            waiting.iter().position(|host| needs(self, host).is_none() && accept(self, host))
        }) {
            taken.push(waiting.remove(index));
        }
        taken
    }

    /// Takes out all of `waiting` that can go, and returns why not the others, by their index.
    pub(crate) fn admit_each(&mut self, waiting: &mut Vec<&'a Host<'a>>) -> BTreeMap<usize, Stay> {
        self.admit_each_if(waiting, |_, _| Ok(()))
    }

    /// The same, where each that fits must also be `approved`, with the launches that it would then take.
    pub(super) fn admit_each_if(
        &mut self,
        waiting: &mut Vec<&'a Host<'a>>,
        mut approved: impl FnMut(&'a Host<'a>, usize) -> Result<(), Stay>,
    ) -> BTreeMap<usize, Stay> {
        // Each round tries a host once. They end when one adds none, so its answers are the last word.
        loop {
            let mut answers = BTreeMap::new();
            let taken = self.take_out(waiting, |remainder, host| {
                !answers.contains_key(&host.index)
                    && (remainder.admit_if(&[host], |launches| approved(host, launches)))
                        .map_err(|why| answers.insert(host.index, why))
                        .is_ok()
            });
            if taken.is_empty() {
                return answers;
            }
        }
    }

    /// Takes these hosts out too, or says why they are needed. It packs from scratch, so the answer
    /// depends on which hosts are out and not on their order.
    pub(crate) fn admit(&mut self, hosts: &[&'a Host<'a>]) -> Result<(), Stay> {
        self.admit_if(hosts, |_| Ok(()))
    }

    fn admit_if(
        &mut self,
        hosts: &[&'a Host<'a>],
        approved: impl FnOnce(usize) -> Result<(), Stay>,
    ) -> Result<(), Stay> {
        if self.launches >= self.enough || self.round.is_some_and(|size| self.going.len() >= size) {
            return Err(Stay::Budget);
        }
        let scene = self.scene;
        let going = [&self.going, hosts].concat();
        let mut demand = self.demand.clone();
        hosts.iter().for_each(|host| demand.retire(scene, host));
        for index in hosts.iter().flat_map(|host| host.replicas()) {
            let service = scene.fleet.workloads[index].service;
            if service.may_stop_all_tasks() && !demand.keeps_a_running_task(index) {
                return Err(Stay::LastTask(service.name.clone()));
            }
        }

        let stays = self.stays(&going);
        let staying = || scene.open_hosts().filter(|host| stays[host.index]);
        let packing = demand.packing_with_jobs();
        let needs = packing.waiting.clone();
        let (left, launches) = self.pack(packing, staying().collect(), &going);
        if let Some(need) = left.waiting.iter().find(|need| self.is_worse_off(need)) {
            let service = need.workload.map(|workload| workload.name().to_owned());
            return Err(
                service.map_or(Stay::Needed, |service| Stay::NoRoomFor { service, why: need.why })
            );
        }
        // The next run would take a host back for what waits anyway.
        let would_help = |host: &Host<'a>| left.clone().fill(&scene.vacated(host));
        let mut out = going.iter().copied().chain(scene.hosts(|state| state == State::Retiring));
        if !left.is_done() && (self.has_less_headroom(&left) || out.any(would_help)) {
            return Err(Stay::Needed);
        }
        let launched = (stays.len()..).zip(self.on_offer[..launches].iter().copied());
        let sites = staying().map(|host| (host.index, scene.site(host))).chain(launched);
        if let Some(service) =
            (Landing { fleet: scene.fleet, needs: &needs, stays: &stays }).narrows(sites)
        {
            return Err(Stay::Spread(service.into()));
        }
        approved(launches)?;
        hosts.iter().for_each(|host| self.leave_zone(host));
        (self.demand, self.going, self.launches) = (demand, going, launches);
        Ok(())
    }

    /// Takes the host out, whether or not it is needed.
    pub(super) fn assume_gone(&mut self, host: &'a Host<'a>) {
        self.demand.retire(self.scene, host);
        self.leave_zone(host);
        self.going.push(host);
    }

    /// Why not all would still fit without this host too, when ECS and not the packing places them.
    pub(crate) fn as_ecs_places(&self, host: &'a Host<'a>) -> Option<Stay> {
        let (sites, all_have_room) = self.play(&[host], is_choosy);
        // ECS's order is unknown, so try the largest last too, and the choosy ones the other way round.
        let by_size = |it: &Workload<'_>| it.shape().map(|it| it.size.weight());
        let other_turn =
            |it: &Workload<'_>| (is_choosy(it).then_some(Reverse(it.siblings.start)), by_size(it));
        // A small choosy task may as well be first, and take the empty host that a large one needs.
        let has_choosy = || self.scene.fleet.replicas().any(is_choosy);
        let all_have_room = all_have_room
            && self.play(&[host], other_turn).1
            && (!has_choosy() || self.play(&[host], by_size).1);
        let mut headroom = Packing::of_headroom(self.scene.headroom);
        // A replacement waits only for room that its own group's new hosts can give.
        if let Some(group) = self.scene.due(host).and(self.scene.group_of(host)) {
            headroom.headroom.retain(|(it, _)| it.groups.contains(&group.index));
        }
        if !all_have_room
            || self.has_less_headroom(&headroom.onto(sites.iter().map(|(_, it)| &**it)))
        {
            return Some(Stay::Gaps);
        }
        self.counts_on_last_room(&sites).map(|service| Stay::LastRoom(service.into()))
    }

    /// The group's zones, once this host has gone too.
    pub(super) fn zones_without(&self, group: &GroupView<'a>, host: &Host<'_>) -> Zones<'a> {
        let mut zones = self.zones[group.index].clone();
        zones.remove(self.scene.zone(host));
        zones
    }

    /// A service whose choosy tasks ECS has yet to place, and that count on the last free room. ECS may
    /// give that to a moved task first. `sites` have been given all of them.
    fn counts_on_last_room(&self, sites: &Sites<'_, 'a>) -> Option<&'a str> {
        let missing = self.demand.packing().waiting;
        let need = missing.iter().filter(|need| !need.by_choice).find(|need| {
            let never_starts = self.scene.wait(need.workload).is_some_and(|it| it.never_starts);
            need.workload.is_some_and(is_choosy)
                && !never_starts
                && self.is_worse_off(need)
                && sites.iter().all(|(_, site)| site.fit(need).is_err())
        });
        need?.workload.map(Workload::name)
    }

    /// The hosts that stay and then those that are launched, once ECS has given them the tasks of these and
    /// of the others that are out. Others may take the room that a constrained task needs.
    pub(super) fn landing(&self, without: &[&'a Host<'a>]) -> Sites<'s, 'a> {
        self.play(without, is_choosy).0
    }

    /// The same with the services in their `turn`, and whether each task found room.
    fn play<Turn: Ord>(
        &self,
        without: &[&'a Host<'a>],
        turn: impl Fn(&Workload<'_>) -> Turn,
    ) -> (Sites<'s, 'a>, bool) {
        let (scene, mut demand) = (self.scene, self.demand.clone());
        without.iter().for_each(|host| demand.retire(scene, host));
        let (needs, stays) =
            (demand.packing().waiting, self.stays(&[&self.going, without].concat()));
        let sites = scene.open_hosts().filter(|host| stays[host.index]);
        let sites = sites.map(|host| (host.index, scene.site(host)));
        let landing = Landing { fleet: scene.fleet, needs: &needs, stays: &stays };
        let (sites, spreads) =
            landing.play(sites.chain((stays.len()..).zip(self.launched())), turn);
        (sites, spreads.iter().all(|(_, spread)| !spread.is_short))
    }

    /// By the index of a host: whether it keeps its tasks, if these go.
    fn stays(&self, going: &[&Host<'_>]) -> Vec<bool> {
        let hosts = self.scene.fleet.hosts.iter();
        let mut stays = Vec::from_iter(hosts.map(|host| self.scene.state(host).keeps_its_tasks()));
        going.iter().for_each(|host| stays[host.index] = false);
        stays
    }

    /// What finds no room on the hosts that are `staying` or on offer, and how many of the latter it takes.
    ///
    /// A group whose `going` hosts are being replaced fills its own first. On another group's, its tasks could take a
    /// headroom that no launch of its own brings back.
    fn pack(
        &self,
        packing: Packing<'a>,
        mut staying: Vec<&'a Host<'a>>,
        going: &[&Host<'_>],
    ) -> (Packing<'a>, usize) {
        let (scene, mut own) = (self.scene, Vec::new());
        let is_replacing = |group: &&GroupView<'_>| {
            going.iter().any(|it| scene.is_in(it, group) && scene.due(it).is_some())
        };
        for group in scene.groups.iter().filter(is_replacing) {
            let is_its = |it: &mut &Host<'_>| scene.is_in(it, group) && !scene.will_be_replaced(it);
            own.extend(staying.extract_if(.., is_its));
            // Its round was planned without their room, and must fit at the gate in the same way.
            staying.sort_by_key(|it| scene.will_be_replaced(it) || scene.is_a_peers(it, group));
        }
        let (anyway, if_needed) = self.on_offer.split_at(self.least_launches);
        let mut left = packing.onto(own.iter().map(|it| scene.site(it)));
        if !anyway.is_empty() {
            (left, _) = launch_for(left, anyway);
        }
        let (left, more) =
            launch_for(left.onto(staying.iter().map(|it| scene.site(it))), if_needed);
        (left, anyway.len() + more)
    }

    pub(super) fn has_less_headroom(&self, left: &Packing<'_>) -> bool {
        left.headroom.iter().any(|&(headroom, short)| {
            let mut before = self.left_anyway.headroom.iter();
            !before.any(|&(other, before)| std::ptr::eq(other, headroom) && short <= before)
        })
    }

    /// Whether more of these tasks wait than would with every host.
    fn is_worse_off(&self, need: &Need<'_>) -> bool {
        let same = |other: &&Need<'_>| {
            need.workload.map_or(other.workload.is_none(), |w| other.is_of(w))
                && other.provider == need.provider
        };
        let before = self.left_anyway.waiting.iter().filter(|other| !other.by_choice).find(same);
        need.by_choice || need.tasks > before.map_or(0, |other| other.tasks)
    }
}

/// Puts the moving tasks and the headroom on new hosts, and counts those up to the last that it takes.
fn launch_for<'a>(mut left: Packing<'a>, new: &[&Site<'a>]) -> (Packing<'a>, usize) {
    let missing = left.waiting.extract_if(.., |need| !need.by_choice).collect();
    let mut launches = 0;
    for (nth, site) in new.iter().enumerate() {
        launches = if left.fill(site) { nth + 1 } else { launches };
    }
    (left.and(Packing::new(missing, Vec::new())), launches)
}

pub(super) fn has_job(host: &Host<'_>) -> bool {
    host.jobs().next().is_some()
}

/// Whether only some hosts' room will do for its tasks.
fn is_choosy(workload: &Workload<'_>) -> bool {
    workload.is_constrained() || workload.subnet_zones.is_some()
}
