//! One look at the cluster in the calm: which tasks wait, whether a group could serve them, and
//! which hosts each could do without.

use std::collections::BTreeMap;

use ballast_lab::SCALER;
use ballast_sim::{Group, HostView, ServiceView, Shortfall, World};

use super::generate::Setup;
use super::removals::Removals;
use super::workload::is_choosy;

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

/// One of Ballast's groups.
#[derive(Default)]
pub(super) struct Hosts {
    /// The instances that count toward its size.
    pub(super) members: Vec<HostView>,
    /// How many hosts the headroom and the room for standalone or displaced tasks can take, at the most.
    pub(super) reserve: usize,
    /// Hosts with no task that could go, beyond the reserve.
    pub(super) surplus: usize,
}

#[derive(Default)]
pub(super) struct Sample {
    pub(super) now: u64,
    pub(super) groups: Vec<Hosts>,
    pub(super) services: Vec<ServiceView>,
    /// For each service with tasks that ECS has found no host for, the best of any group.
    pub(super) waiting: BTreeMap<String, Outlook>,
    /// An instance refresh is running, or a sick host was just replaced: launches are to be expected.
    pub(super) is_replacing: bool,
    /// Managed scaling, or the AZRebalance that follows it, is ending a host, though the scaler has
    /// moved no task for an hour.
    pub(super) ecs_scales_in: bool,
    pub(super) scheduler_pauses: bool,
    pub(super) launches: u32,
    /// Changes whenever a group does, or a task is moved.
    pub(super) activity: (u32, u32, usize, u32),
    pub(super) is_draining: bool,
}

impl Sample {
    pub(super) fn take(world: &World, setup: &Setup, removals: &Removals) -> Self {
        let (record, hosts) = (&world.record, world.hosts());
        let standalone: usize = hosts.iter().map(|host| host.jobs + host.boot_tasks).sum();
        // ECS may be unable to move them yet, but they need the room when their host ends.
        let drained =
            hosts.iter().filter(|host| host.status() == Some("DRAINING") && !is_retired(host));
        let displaced: usize = drained.map(|host| host.service_tasks).sum();
        let tasks = world.demand().iter().map(|&(_, count)| count as usize).sum::<usize>();
        let headroom =
            setup.headroom + ((tasks + standalone) * setup.headroom_percent).div_ceil(100);
        let ours = || world.groups.iter().filter(|group| setup.groups.contains(&group.name()));
        let (mut groups, mut waiting) = (Vec::new(), BTreeMap::new());
        for group in ours() {
            let counts = |host: &&HostView| {
                host.group.as_deref() == Some(group.name()) && !host.state.starts_with("Term")
            };
            let members = Vec::from_iter(hosts.iter().filter(counts).cloned());
            let reserve = reserve(group, setup, &members, headroom, standalone + displaced);
            let all = world.zone_sizes(group.name());
            let sizes = sizes_without_surplus(group, setup, &members, all.clone(), reserve);
            for shortfall in world.shortfalls(group.name()) {
                let outlook = outlook(group, setup, &members, &sizes, &shortfall);
                let best = waiting.entry(shortfall.service).or_insert(outlook);
                *best = outlook.max(*best);
            }
            let surplus = all.iter().sum::<usize>() - sizes.iter().sum::<usize>();
            groups.push(Hosts { members, reserve, surplus });
        }
        // A group that is sold out is asked for a host now and then, to see whether it still is.
        let desired = ours().filter(|group| !group.launches_fail).map(|group| group.desired).sum();
        Self {
            now: world.now(),
            groups,
            services: world.services(),
            waiting,
            is_replacing: ours().any(|group| group.is_refreshing() && !group.launches_fail)
                || removals.just_ended_a_sick_host(world.now()),
            ecs_scales_in: setup.consolidates
                && hosts.iter().any(is_ended_by_another)
                && !removals.lately_moved_tasks(world.now()),
            scheduler_pauses: world.scheduler.back_off.is_some(),
            launches: record.launches,
            activity: (desired, record.launches, record.endings.len(), record.tasks_moved),
            is_draining: !world.queue.is_empty(),
        }
    }

    /// The best outlook of any task that waits.
    pub(super) fn outlook(&self) -> Option<Outlook> {
        self.waiting.values().copied().max()
    }
}

pub(super) fn is_empty(host: &HostView) -> bool {
    host.service_tasks + host.jobs + host.boot_tasks == 0
}

pub(super) fn is_retired(host: &HostView) -> bool {
    host.status() == Some("DRAINING") && host.retired_by.as_deref() == Some(SCALER)
}

pub(super) fn is_ended_by_another(host: &HostView) -> bool {
    host.state.starts_with("Terminating") && host.retired_by.as_deref() != Some(SCALER)
}

/// Managed scaling with a target below 100% does, on purpose.
pub(super) fn keeps_spare_hosts(group: &Group) -> bool {
    group.managed.as_ref().is_some_and(|managed| managed.target_percent < 100)
}

fn runs_azrebalance(group: &Group) -> bool {
    !group.suspended.contains("AZRebalance")
}

/// Each slot can take a whole host. Where hosts differ, a service may need slots of its own, and a
/// host that is kept for them holds one in each other zone too.
fn reserve(
    group: &Group,
    setup: &Setup,
    members: &[HostView],
    headroom: usize,
    other_tasks: usize,
) -> usize {
    let mixed = setup.groups.len() > 1
        || members.iter().any(|h| h.instance_type != members[0].instance_type || !h.up_to_date);
    let choosy = setup.services.iter().filter(|service| mixed || is_choosy(service)).count();
    let zones = if choosy > 0 && runs_azrebalance(group) { group.zones } else { 1 };
    (headroom * (1 + choosy) + other_tasks) * zones
}

/// The size of each zone, were the empty hosts to go that nothing keeps.
fn sizes_without_surplus(
    group: &Group,
    setup: &Setup,
    members: &[HostView],
    mut sizes: Vec<usize>,
    reserve: usize,
) -> Vec<usize> {
    let may_go = |host: &&HostView| {
        let ours = host.status() == Some("ACTIVE") || is_retired(host);
        ours && host.connected
            && is_empty(host)
            && !host.protected
            && !setup.kept.contains(&host.id)
    };
    let mut empty = Vec::from_iter(members.iter().filter(may_go).map(|host| host.zone));
    let mut gone = Vec::new();
    while sizes.iter().sum::<usize>() > group.min as usize
        && !group.is_refreshing()
        && !keeps_spare_hosts(group)
    {
        let stays_even =
            |&zone: &usize| !runs_azrebalance(group) || sizes.iter().all(|&s| s <= sizes[zone]);
        let Some(position) = empty.iter().position(stays_even) else { break };
        let zone = empty.swap_remove(position);
        sizes[zone] -= 1;
        gone.push(zone);
    }
    gone.into_iter().rev().take(reserve).for_each(|zone| sizes[zone] += 1);
    sizes
}

fn outlook(
    group: &Group,
    setup: &Setup,
    members: &[HostView],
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
    let within_maximum = sizes.iter().sum::<usize>() + launches <= group.max as usize;

    let service = setup.services.iter().find(|service| service.name == shortfall.service);
    let zone_is_hidden = service.is_some_and(|service| service.subnet_zones.is_some());
    let beyond_trials = zone_is_hidden && launches > TRIAL_HOSTS;

    // The scaler believes the hosts that it sees, until a group shows it a new template.
    let mut samples = members.iter().filter(|host| host.up_to_date && host.connected);
    let change_is_hidden = group.template.named_as == ballast_sim::VersionName::Latest
        && setup.changed_templates.contains(group.name())
        && samples.clone().next().is_none();
    let types = group.types.iter().zip(by_type);
    let fitting =
        Vec::from_iter(types.filter(|(_, slots)| good_zones.iter().all(|&z| slots[z] > 0)));
    let a_fitting_type_is_seen =
        samples.any(|host| fitting.iter().any(|(t, _)| t.name == host.instance_type));

    // Managed scaling launches only for a capacity provider's tasks, and makes no trials.
    let is_plain = fitting.len() == by_type.len() && !zone_is_hidden;
    let is_queued = service.is_some_and(|service| !service.providers.is_empty());
    let nothing_launches = setup.consolidates && !(is_plain && is_queued);

    match fitting.len() == by_type.len() {
        _ if nothing_launches => Outlook::OutOfReach,
        _ if group.launches_fail || !within_maximum || beyond_trials || change_is_hidden => {
            Outlook::OutOfReach
        }
        true if zone_is_hidden => Outlook::ByTrial,
        true => Outlook::Plain,
        false if a_fitting_type_is_seen => Outlook::ByChance,
        false => Outlook::OutOfReach,
    }
}
