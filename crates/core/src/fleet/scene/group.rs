//! One group, as a plan sees it: what it would launch, and whether it can.

use std::collections::BTreeSet;
use std::ops::Deref;

use jiff::{SignedDuration, Timestamp};

use crate::fleet::memory::{Cause, GroupMemory, Kind};
use crate::fleet::observed::{Fleet, Host, Workload};
use crate::fleet::placement::{Interfaces, Site};
use crate::fleet::reasons::{Finding, Freeze, Sickness, Stage};
use crate::model::{Group, Member, Shape};
use crate::settings::{CapacitySettings, Headroom, ScalingMode};

/// After a failed launch, a group is not counted on for this long.
const FAILURE_STANDS_FOR: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone)]
pub(crate) struct GroupView<'a> {
    /// Its place in the list.
    pub(crate) index: usize,
    /// Its place in the order of preference. Peers have that of the first of them.
    pub(crate) preference: usize,
    /// The hosts of its size that more preferred groups have in its zones.
    pub(crate) earlier_hosts: u32,
    /// How many hosts it lacks of an even share among its peers, if it has under two-thirds of that.
    pub(crate) behind_by: u32,
    pub(crate) auto_scaling: &'a Group,
    pub(crate) memory: &'a GroupMemory,
    /// A new host of each kind, in each zone: the zones of the first kind, then those of the next.
    pub(crate) prospects: Vec<Site<'a>>,
    /// The zones that it launches in.
    pub(crate) zones: Vec<&'a str>,
    /// The ids of the members that have been launched, and are expected to register.
    pub(crate) booting: Vec<&'a String>,
    /// Those of the others that have not registered.
    pub(crate) overdue: Vec<&'a String>,
    /// The families of the standalone tasks on its hosts. No more is known of a queued task's constraints.
    pub(crate) families: BTreeSet<&'a str>,
    /// The sick members that this run terminates.
    pub(crate) ending: Vec<Ending<'a>>,
    /// Why its size must be left alone.
    pub(crate) objections: Vec<Finding>,
    /// The mode is one that acts, and the plan for this group is only reported.
    pub(crate) declined: bool,
    /// A request would bring instances, whether or not they then join.
    pub(crate) can_launch: bool,
}

/// A sick member that is terminated.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Ending<'a> {
    pub(crate) id: &'a str,
    pub(crate) sickness: Sickness,
    /// The group's minimum allows a decrement. Without one, the group replaces the instance itself.
    pub(crate) decrement: bool,
}

impl Deref for GroupView<'_> {
    type Target = Group;

    fn deref(&self) -> &Group {
        self.auto_scaling
    }
}

impl<'a> GroupView<'a> {
    pub(crate) fn new(
        fleet: &Fleet<'a>,
        (index, auto_scaling): (usize, &'a Group),
        memory: &'a GroupMemory,
        interfaces: &Interfaces,
        settings: &CapacitySettings,
        now: Timestamp,
    ) -> Self {
        let mut zones = Vec::from_iter(auto_scaling.zones.iter().map(String::as_str));
        if zones.is_empty() {
            zones.push("");
        }
        // If all its zones fail, the fault is not a zone's.
        let fails = |zone: &str| memory.health.zone_fails(zone, now);
        let has_a_sound_zone = !zones.iter().all(|zone| fails(zone));
        let mut prospects = Vec::new();
        for kind in &memory.template.next.kinds {
            let capabilities = memory.template.capabilities_of(kind, fleet, auto_scaling);
            prospects.extend(zones.iter().map(|zone| {
                let mut site = Site::of_kind(fleet, kind, (zone, capabilities), interfaces);
                site.takes_tasks = !(has_a_sound_zone && fails(zone));
                site.keeps_headroom_of = site.takes_tasks.then_some(index);
                site
            }));
        }
        let (booting, overdue): (_, Vec<_>) =
            fleet.snapshot.unregistered(auto_scaling).partition(|id| memory.health.expects(id));

        let members = auto_scaling.members.keys().filter(|_| !fleet.queued.is_empty());
        let jobs = members.filter_map(|id| fleet.host(id)).flat_map(Host::jobs);
        let families = jobs.map(|job| job.task.family()).collect();

        let consolidates = settings.mode == ScalingMode::Consolidate;
        let is_alone = fleet.snapshot.providers.is_some() && memory.managed_target.is_none();
        let objections = [
            memory.steered_by.clone().map(|policy| {
                match auto_scaling.is_managed_scaling(&policy) {
                    true => Finding::UnknownTarget,
                    false => Finding::Steered(policy),
                }
            }),
            auto_scaling.weighted.then_some(Finding::Weighted),
            auto_scaling.operator.clone().map(Finding::Operated),
            // Below 100%, managed scaling keeps hosts empty on purpose.
            memory.managed_target.filter(|&target| target < 100).map(Finding::KeepsSpareHosts),
            (consolidates && is_alone).then_some(Finding::NotManaged),
            consolidates.then(|| ignored_by_ecs(fleet, &prospects)).flatten(),
            (!consolidates && memory.managed_target.is_some() && !memory.protected_by_ecs)
                .then(|| exposed_to_ecs(fleet, &prospects))
                .flatten(),
        ];
        let objections = Vec::from_iter(objections.into_iter().flatten());
        let declined = settings.mode.acts() && !objections.is_empty();
        let is_recent = |at| now.duration_since(at) < FAILURE_STANDS_FOR;
        Self {
            index,
            preference: index,
            earlier_hosts: 0,
            behind_by: 0,
            auto_scaling,
            memory,
            prospects,
            zones,
            booting,
            overdue,
            families,
            ending: Vec::new(),
            can_launch: !declined
                && !auto_scaling.suspends("Launch")
                && !memory.launch_failed_at.is_some_and(is_recent),
            declined,
            objections,
        }
    }

    pub(crate) fn name(&self) -> &'a str {
        &self.auto_scaling.name
    }

    /// Its own, if it has a tag that can be read.
    pub(crate) fn headroom(&self) -> Option<Headroom> {
        self.headroom_tag.as_deref().and_then(Headroom::parse)
    }

    /// Whether ECS managed scaling sizes it too.
    pub(crate) fn is_managed(&self) -> bool {
        self.memory.managed_target.is_some()
    }

    /// Whether a task that names this capacity provider, or none, would wait for its next host.
    pub(crate) fn queues(&self, provider: Option<&str>) -> bool {
        provider.is_some() && self.is_managed()
    }

    /// Whether someone has protected the member from scale-in, and means it.
    pub(crate) fn protects(&self, member: &Member) -> bool {
        member.protected && !self.memory.protected_by_ecs
    }

    /// How many hosts it will launch itself, in the place of those that are ending.
    pub(crate) fn replacements(&self) -> u32 {
        self.ending.iter().map(|ending| u32::from(!ending.decrement)).sum()
    }

    /// How many hosts it has launched, or is about to in the place of others.
    pub(crate) fn coming(&self) -> u32 {
        self.booting.len() as u32 + self.replacements()
    }

    /// How many it has been asked for, and has yet to launch.
    pub(crate) fn unlaunched(&self) -> u32 {
        self.desired.saturating_sub(self.size())
    }

    /// How many more hosts its maximum allows.
    pub(crate) fn below_maximum(&self) -> u32 {
        self.max.saturating_sub(self.size())
    }

    /// Whether it can't be relied on to launch a host before an old one goes. Managed scaling
    /// that is held at the minimum removes any further host at once.
    pub(crate) fn may_not_keep_one_more(&self) -> bool {
        self.size() >= self.max || (self.is_managed() && self.size() == self.min)
    }

    /// How many of its next hosts can be counted on, with no further request.
    pub(crate) fn on_the_way(&self) -> u32 {
        if self.delivers() {
            self.coming() + self.unlaunched()
        } else if self.memory.health.hosts_fail_to_join() {
            0
        } else {
            self.booting.len() as u32
        }
    }

    /// The same, if it is asked for all that it can launch.
    pub(crate) fn most_to_come(&self) -> u32 {
        if self.delivers() { self.coming() + self.below_maximum() } else { self.on_the_way() }
    }

    /// Each kind of new host, with its sites.
    pub(crate) fn kinds(&self) -> impl Iterator<Item = (&'a Kind, &[Site<'a>])> + Clone {
        self.memory.template.next.kinds.iter().zip(self.prospects.chunks(self.zones.len()))
    }

    /// The same, without those that will probably not come.
    pub(crate) fn likely_kinds(&self) -> impl Iterator<Item = (&'a Kind, &[Site<'a>])> {
        self.kinds().filter(|(kind, _)| self.memory.template.next.is_likely(kind))
    }

    /// About how many of its largest new hosts have this one's CPU and memory: one at least.
    pub(crate) fn hosts_to_match(&self, host: &Host<'_>) -> u32 {
        let old = host.registration().registered;
        let ratio = |old: u32, new: u32| (f64::from(old) / f64::from(new.max(1))).round() as u32;
        let of_kind = |(Kind { size, .. }, _): (&Kind, _)| {
            ratio(old.cpu, size.cpu).max(ratio(old.memory_mib, size.memory_mib))
        };
        self.likely_kinds().map(of_kind).min().unwrap_or(1).max(1)
    }

    /// Its prospects, with all the room that they may turn out to have.
    pub(crate) fn at_best(&self) -> impl Iterator<Item = Site<'a>> {
        self.kinds()
            .flat_map(|(kind, sites)| sites.iter().map(|it| it.with_more(kind.unsure_room())))
    }

    /// Whether its new hosts may have GPUs, which such a task would not use.
    pub(crate) fn has_gpus_beyond(&self, shape: &Shape) -> bool {
        shape.size.gpus == 0 && !shape.all_gpus && self.prospects.iter().any(|it| it.size.gpus > 0)
    }

    /// Whether the host was launched from what the group launches now.
    pub(crate) fn is_current(&self, host: &Host<'_>) -> bool {
        self.memory.template.launches_from.gave(host, self)
    }

    /// Whether the host stays however long it is idle: for a pause, a suspended process, its protection
    /// from scale-in, or a suspected boot-time task.
    pub(crate) fn keeps_idle(&self, fleet: &Fleet<'_>, host: &Host<'_>) -> bool {
        Freeze::by_operator(self).is_some()
            || self.members.get(host.id()).is_some_and(|member| self.protects(member))
            || host.jobs().any(|job| fleet.came_with(host, job))
    }

    /// Whether some hosts are to be replaced, and a new one has proven what the group launches.
    pub(crate) fn is_proven(&self) -> bool {
        self.memory.replacement.as_ref().is_some_and(|it| it.stage() == Stage::Proven)
    }

    /// Whether its new hosts have joined and kept no task running.
    pub(crate) fn runs_no_task(&self) -> bool {
        self.memory.replacement.as_ref().is_some_and(|it| it.runs_no_task)
    }

    /// Whether the host was new, and failed to prove itself.
    pub(crate) fn has_failed(&self, host: &Host<'_>) -> bool {
        self.memory.replacement.as_ref().is_some_and(|it| it.failed_hosts.contains(host.id()))
    }

    pub(crate) fn launches_fail(&self, now: Timestamp) -> bool {
        self.memory.sees_launches_fail(self.auto_scaling, now)
    }

    pub(crate) fn suspends_launches(&self) -> bool {
        self.auto_scaling.suspends("Launch")
    }

    /// Whether it has launched to take work back, and that is yet to be judged.
    pub(crate) fn awaits_work_back(&self) -> bool {
        self.memory.ledger.iter().any(|it| it.cause == Cause::WorkBack && it.open.is_some())
    }

    /// Whether it would deliver one more.
    pub(crate) fn can_grow(&self) -> bool {
        self.delivers() && self.below_maximum() > 0
    }

    /// Whether the hosts that it is asked for can be expected to come, and to take tasks.
    pub(crate) fn delivers(&self) -> bool {
        self.can_launch && !self.memory.health.hosts_fail_to_join()
    }
}

/// Managed scaling would never launch the room again for a service that has a launch type, or
/// that doesn't fit the group's smallest type.
fn ignored_by_ecs(fleet: &Fleet<'_>, prospects: &[Site<'_>]) -> Option<Finding> {
    fleet.replicas().find_map(|workload| {
        let (name, shape) = (workload.name().to_owned(), workload.shape());
        prospects.iter().find(|site| site.suits(workload))?;
        let is_too_small = |site: &Site<'_>| shape.is_some_and(|it| site.room.slots(it) == 0);
        match workload.shares.is_empty() {
            true => Some(Finding::NoProvider(name)),
            false => prospects.iter().any(is_too_small).then_some(Finding::TooLargeForEcs(name)),
        }
    })
}

/// It is unconfirmed that managed scaling counts a task with a launch type. If it doesn't, only
/// termination protection keeps it from ending the task's host as often as Ballast launches one.
fn exposed_to_ecs(fleet: &Fleet<'_>, prospects: &[Site<'_>]) -> Option<Finding> {
    let may_run =
        |it: &&Workload<'_>| prospects.is_empty() || prospects.iter().any(|site| site.suits(it));
    let exposed = fleet.replicas().filter(|it| it.shares.is_empty()).find(may_run);
    exposed.map(|workload| Finding::Unprotected(workload.name().into()))
}
