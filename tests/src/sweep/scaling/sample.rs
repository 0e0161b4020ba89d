//! One look at the cluster in the calm: which tasks wait, whether the group could serve them, and
//! which hosts it could do without.

use std::collections::BTreeMap;

use ballast_lab::SCALER;
use ballast_sim::{GROUP, InstanceView, ServiceView, Shortfall, World};

use super::generate::Setup;
use super::removals::Removals;

/// How many hosts the scaler tries for tasks that ECS refuses, before it backs off.
pub(super) const TRIAL_HOSTS: usize = 3;

/// What launches would do for tasks that wait, from the least to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Outlook {
    /// No host that the group launches could take one.
    NeverFits,
    /// Some could, but not within the group's maximum or the trials, or nothing shows that it could.
    OutOfReach,
    /// Only some of the group's types could, and no call chooses the type.
    ByChance,
    /// A few launches would reach the zone of the tasks' subnet, which no call shows.
    ByTrial,
    /// Launches would serve them, and the scaler can see that.
    Plain,
}

impl Outlook {
    pub(super) fn must_be_served(self) -> bool {
        self >= Self::ByChance
    }
}

#[derive(Default)]
pub(super) struct Sample {
    pub(super) now: u64,
    /// The group's instances that count toward its size.
    pub(super) members: Vec<InstanceView>,
    pub(super) services: Vec<ServiceView>,
    /// For each service with tasks that ECS has found no host for.
    pub(super) waiting: BTreeMap<String, Outlook>,
    /// How many hosts the headroom and the room for standalone tasks can take, at the most.
    pub(super) reserve: usize,
    /// Hosts with no task that could go, beyond the reserve.
    pub(super) surplus: usize,
    /// An instance refresh is running, or a sick host was just replaced: launches are to be expected.
    pub(super) is_replacing: bool,
    pub(super) scheduler_pauses: bool,
    pub(super) launches: u32,
    /// Changes whenever the group does, or a task is moved.
    pub(super) activity: (u32, u32, usize, u32),
    pub(super) is_draining: bool,
}

impl Sample {
    pub(super) fn take(world: &World, setup: &Setup, removals: &Removals) -> Self {
        let (record, mut members) = (&world.record, world.instances());
        let standalone: usize = members.iter().map(|host| host.jobs + host.boot_tasks).sum();
        members
            .retain(|host| host.group.as_deref() == Some(GROUP) && !host.state.starts_with("Term"));
        let reserve = reserve(world, setup, &members, standalone);
        let sizes = sizes_without_surplus(world, setup, &members, reserve);
        let mut waiting = BTreeMap::new();
        for shortfall in world.shortfalls(GROUP) {
            let outlook = outlook(world, setup, &members, &sizes, &shortfall);
            let best = waiting.entry(shortfall.service).or_insert(outlook);
            *best = outlook.max(*best);
        }
        let size: usize = world.zone_sizes(GROUP).iter().sum();
        Self {
            now: world.now(),
            members,
            services: world.services(),
            waiting,
            reserve,
            surplus: size - sizes.iter().sum::<usize>(),
            is_replacing: world.group.is_refreshing()
                || removals.just_ended_a_sick_host(world.now()),
            scheduler_pauses: world.scheduler.back_off.is_some(),
            launches: record.launches,
            activity: (
                world.group.desired,
                record.launches,
                record.endings.len(),
                record.tasks_moved,
            ),
            is_draining: !world.queue.is_empty(),
        }
    }

    /// The best outlook of any task that waits.
    pub(super) fn outlook(&self) -> Option<Outlook> {
        self.waiting.values().copied().max()
    }
}

pub(super) fn is_empty(host: &InstanceView) -> bool {
    host.service_tasks + host.jobs + host.boot_tasks == 0
}

pub(super) fn is_retired(host: &InstanceView) -> bool {
    host.status == Some("DRAINING") && host.retired_by.as_deref() == Some(SCALER)
}

fn runs_azrebalance(world: &World) -> bool {
    !world.group.suspended.contains("AZRebalance")
}

/// Each slot can take a whole host. Where hosts differ, a service may need slots of its own, and a
/// host that is kept for them holds one in each other zone too.
fn reserve(world: &World, setup: &Setup, members: &[InstanceView], standalone: usize) -> usize {
    let mixed =
        members.iter().any(|h| h.instance_type != members[0].instance_type || !h.up_to_date);
    let choosy = setup.services.iter().filter(|service| mixed || service.is_choosy()).count();
    let zones = if choosy > 0 && runs_azrebalance(world) { world.group.zones } else { 1 };
    (setup.headroom * (1 + choosy) + standalone) * zones
}

/// The size of each zone, were the empty hosts to go that nothing keeps.
fn sizes_without_surplus(
    world: &World,
    setup: &Setup,
    members: &[InstanceView],
    reserve: usize,
) -> Vec<usize> {
    let may_go = |host: &&InstanceView| {
        let ours = host.status == Some("ACTIVE") || is_retired(host);
        ours && host.connected
            && is_empty(host)
            && !host.protected
            && !setup.kept.contains(&host.id)
    };
    let mut empty = Vec::from_iter(members.iter().filter(may_go).map(|host| host.zone));
    let (mut sizes, mut gone) = (world.zone_sizes(GROUP), Vec::new());
    while sizes.iter().sum::<usize>() > world.group.min as usize && !world.group.is_refreshing() {
        let stays_even =
            |&zone: &usize| !runs_azrebalance(world) || sizes.iter().all(|&s| s <= sizes[zone]);
        let Some(position) = empty.iter().position(stays_even) else { break };
        let zone = empty.swap_remove(position);
        sizes[zone] -= 1;
        gone.push(zone);
    }
    gone.into_iter().rev().take(reserve).for_each(|zone| sizes[zone] += 1);
    sizes
}

fn outlook(
    world: &World,
    setup: &Setup,
    members: &[InstanceView],
    sizes: &[usize],
    shortfall: &Shortfall,
) -> Outlook {
    let by_type = &shortfall.slots;
    let good_zones =
        Vec::from_iter((0..sizes.len()).filter(|&z| by_type.iter().any(|slots| slots[z] > 0)));
    let Some(lowest_good) = good_zones.iter().map(|&zone| sizes[zone]).min() else {
        return Outlook::NeverFits;
    };
    // Auto Scaling fills the emptiest zone, and at worst settles each tie the wrong way.
    let bad_zones = (0..sizes.len()).filter(|zone| !good_zones.contains(zone));
    let launches =
        1 + bad_zones.map(|zone| (lowest_good + 1).saturating_sub(sizes[zone])).sum::<usize>();
    let within_maximum = sizes.iter().sum::<usize>() + launches <= world.group.max as usize;

    let service = setup.services.iter().find(|service| service.spec.name == shortfall.service);
    let zone_is_hidden = service.is_some_and(|service| service.options.subnet_zones.is_some());
    let beyond_trials = zone_is_hidden && launches > TRIAL_HOSTS;

    // The scaler believes the hosts that it sees, until a group shows it a new template.
    let mut samples = members.iter().filter(|host| host.up_to_date && host.connected);
    let change_is_hidden = world.group.follows_latest
        && setup.template_has_changed
        && samples.clone().next().is_none();
    let types = world.group.types.iter().zip(by_type);
    let fitting =
        Vec::from_iter(types.filter(|(_, slots)| good_zones.iter().all(|&z| slots[z] > 0)));
    let a_fitting_type_is_seen =
        samples.any(|host| fitting.iter().any(|(t, _)| t.name == host.instance_type));

    match fitting.len() == by_type.len() {
        _ if !within_maximum || beyond_trials || change_is_hidden => Outlook::OutOfReach,
        true if zone_is_hidden => Outlook::ByTrial,
        true => Outlook::Plain,
        false if a_fitting_type_is_seen => Outlook::ByChance,
        false => Outlook::OutOfReach,
    }
}
