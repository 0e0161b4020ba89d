//! A place where tasks might go: a host that is there, or one that might be launched.

use std::collections::BTreeSet;

use super::constraints::Allowed;
use super::interfaces::Interfaces;
use super::{Need, interfaces};
use crate::fleet::memory::Kind;
use crate::fleet::observed::{Fleet, Host, Role, Work, Workload};
use crate::fleet::reasons::WhyNot;
use crate::model::{self, Labels, Resource, Resources, Room, Shape};

#[derive(Clone)]
pub(crate) struct Site<'a> {
    /// `None` for a host that is not there yet.
    pub(super) host: Option<&'a model::Host>,
    pub(super) labels: &'a Labels,
    /// A host like it has been seen, so its labels are all that it has.
    pub(super) is_seen: bool,
    /// `None` if they are not known.
    pub(crate) capabilities: Option<&'a BTreeSet<String>>,
    /// Some that it is known to lack, even so.
    pub(super) lacks: Option<&'a BTreeSet<String>>,
    pub(super) zone: &'a str,
    /// All that it registers with ECS.
    pub(crate) size: Resources,
    pub(crate) room: Room,
    /// The free network interfaces that a task which is moved by choice may count on.
    pub(super) trusted_interfaces: u32,
    /// The services that have a task here, of those that a constraint may depend on.
    pub(super) holds: Vec<&'a str>,
    pub(super) has_unknown_tasks: bool,
    /// The daemons whose room is taken, though they may not run here.
    unsure_daemons: Vec<&'a Shape>,
    pub(crate) takes_tasks: bool,
    /// It is drained while tasks move by choice, so it gets none of them.
    pub(crate) is_set_aside: bool,
    /// The index of its group, if its free room counts as headroom.
    pub(crate) keeps_headroom_of: Option<usize>,
    /// The preference of its group, if that can go to zero; else 0.
    pub(crate) preference: usize,
}

impl<'a> Site<'a> {
    pub(crate) fn of_host(fleet: &Fleet<'a>, host: &Host<'a>, interfaces: &Interfaces) -> Self {
        let registration = host.registration();
        let (limit, trusted) = interfaces.of(&registration.instance_type, host.labels());
        // Tasks that were not read are no reason to launch a host, nor to count on this one's room.
        let in_use = interfaces::in_use(host);
        let most_in_use = if host.is_unread() { registration.task_count } else { in_use };
        // A stopping task's room is free already, so it is not counted against the interfaces.
        let room = Room {
            free: host.ecs.free(),
            gpus_in_use: host.ecs.gpus_in_use(),
            interfaces: limit.map(|all| all.saturating_sub(in_use)),
            taken_ports: registration.taken_ports.clone(),
        };
        let workloads = host.work.iter().filter_map(|work| match work.role {
            Role::Replica(index) | Role::Daemon(index) => Some(&fleet.workloads[index]),
            _ => None,
        });
        Self {
            host: Some(host.ecs),
            labels: host.labels(),
            is_seen: true,
            capabilities: Some(&registration.capabilities),
            lacks: None,
            zone: &registration.zone,
            size: registration.registered,
            room,
            trusted_interfaces: trusted.saturating_sub(most_in_use),
            holds: workloads.filter(|w| w.is_tracked).map(|w| w.name()).collect(),
            has_unknown_tasks: host.is_unread(),
            unsure_daemons: Vec::new(),
            takes_tasks: host.is_sound() && !host.labels().is_external(),
            is_set_aside: false,
            keeps_headroom_of: None,
            preference: 0,
        }
    }

    /// A new host of this kind, once its boot-time tasks and its daemons run.
    pub(crate) fn of_kind(
        fleet: &Fleet<'a>,
        kind: &'a Kind,
        (zone, capabilities): (&'a str, Option<&'a BTreeSet<String>>),
        interfaces: &Interfaces,
    ) -> Self {
        let (limit, trusted_interfaces) = interfaces.of(&kind.instance_type, &kind.labels);
        let free = kind.size.zip(kind.boot_tasks, u32::saturating_sub);
        let mut site = Self {
            host: None,
            labels: &kind.labels,
            is_seen: !kind.is_estimate || kind.has_a_twin,
            capabilities,
            lacks: Some(&kind.lacks),
            zone,
            size: kind.size,
            room: Room {
                free,
                gpus_in_use: 0,
                interfaces: limit,
                taken_ports: kind.reserved_ports[..].into(),
            },
            trusted_interfaces,
            holds: Vec::new(),
            has_unknown_tasks: kind.boot_tasks != Resources::default(),
            unsure_daemons: Vec::new(),
            takes_tasks: true,
            is_set_aside: false,
            keeps_headroom_of: None,
            preference: 0,
        };
        for daemon in fleet.daemons() {
            match site.allows(daemon) {
                Allowed::Yes => drop(site.start(daemon)),
                Allowed::Perhaps => {
                    let taken = site.start(daemon);
                    site.unsure_daemons.extend(taken);
                }
                Allowed::No(_) => {}
            }
        }
        site
    }

    /// This host's site once all its daemons run. A drain stops them, and ECS starts them again
    /// before any other task, so their room is not free.
    pub(crate) fn with_daemons(mut self, fleet: &Fleet<'a>, host: &Host<'a>) -> Self {
        let runs = |daemon: &Workload<'_>| {
            host.work.iter().any(|work| work.task.service.as_deref() == Some(daemon.name()))
        };
        let mut missing = fleet.daemons().filter(|d| !host.is_unread() && !runs(d)).peekable();
        if missing.peek().is_none() {
            return self;
        }
        // ECS may already leave that room out of what remains, so it is taken from the host's size.
        let remaining = self.room.free;
        let in_use = host.work.iter().filter_map(|work| fleet.shape(work));
        self.room.free = in_use.fold(host.registration().registered, |free, shape| {
            free.zip(shape.size, u32::saturating_sub)
        });
        for daemon in missing {
            if self.allows(daemon) == Allowed::Yes {
                self.start(daemon);
            }
        }
        self.room.free = self.room.free.zip(remaining, u32::min);
        self
    }

    /// Takes the daemon's room if it fits, and returns that.
    fn start(&mut self, daemon: &Workload<'a>) -> Option<&'a Shape> {
        let shape = daemon.shape().filter(|shape| self.room.slots(shape) > 0)?;
        self.room.reserve(shape, 1);
        self.trusted_interfaces = self.trusted_interfaces.saturating_sub(shape.awsvpc.into());
        self.holds.extend(daemon.is_tracked.then(|| daemon.name()));
        Some(shape)
    }

    /// Takes the room for so many of these tasks.
    pub(crate) fn reserve(&mut self, need: &Need<'a>, tasks: u32) {
        self.room.reserve(need.shape, tasks);
        let interfaces = tasks * u32::from(need.shape.awsvpc);
        self.trusted_interfaces = self.trusted_interfaces.saturating_sub(interfaces);
        self.holds.extend(need.workload.filter(|workload| workload.is_tracked).map(Workload::name));
    }

    /// This host's site without its replica tasks.
    pub(crate) fn vacated(&self, fleet: &Fleet<'a>, host: &Host<'a>) -> Self {
        self.without(fleet, host, |work| matches!(work.role, Role::Replica(_)))
    }

    /// This host's site without some of its tasks.
    pub(crate) fn without(
        &self,
        fleet: &Fleet<'a>,
        host: &Host<'a>,
        goes: impl Fn(&Work<'a>) -> bool,
    ) -> Self {
        let mut site = self.clone();
        for work in host.work.iter().filter(|work| goes(work)) {
            site.holds.retain(|name| work.task.service.as_deref() != Some(name));
            if let Some(shape) = fleet.shape(work) {
                site.room.vacate(shape);
                site.trusted_interfaces += u32::from(shape.awsvpc);
            }
        }
        site
    }

    /// A new host's site, if it runs only the daemons that it surely does.
    pub(crate) fn without_unsure_daemons(mut self) -> Self {
        self.unsure_daemons.drain(..).for_each(|shape| self.room.vacate(shape));
        self
    }

    /// The same, where it may have attributes beyond its labels.
    pub(crate) fn with_unknown_attributes(&self) -> Self {
        Self { is_seen: false, ..self.clone() }
    }

    pub(crate) fn with_more(&self, room: Resources) -> Self {
        let mut site = self.clone();
        site.room.free = site.room.free.zip(room, u32::saturating_add);
        site
    }

    /// How many of these tasks it could take, or why none.
    pub(crate) fn fit(&self, need: &Need<'_>) -> Result<u32, WhyNot> {
        if need.provider.is_some_and(|name| self.labels.capacity_provider.as_deref() != Some(name))
        {
            return Err(WhyNot::CapacityProvider);
        }
        if need.provider.is_none() && need.moves_from.is_some_and(|group| self.preference > group) {
            return Err(WhyNot::LessPreferred);
        }
        need.definition.and_then(|it| self.rules_out_a_job(it)).map_or(Ok(()), Err)?;
        let mut most = u32::MAX;
        if let Some(workload) = need.workload {
            match self.allows(workload) {
                Allowed::No(why) => return Err(why),
                Allowed::Perhaps if need.by_choice => return Err(WhyNot::MemberOf),
                Allowed::Yes | Allowed::Perhaps => {}
            }
            // Where its subnets were not read, only the zones in which it runs are sure.
            let was_refused = need.refused_until.is_some();
            let must_be_sure = need.by_choice || (was_refused && !workload.zones.is_empty());
            if must_be_sure && workload.has_unknown_zones() && !workload.zones.contains(self.zone) {
                return Err(WhyNot::Subnets);
            }
            if workload.is_distinct {
                most = u32::from(!self.holds.contains(&workload.name()));
            }
        }
        let (slots, scarcest) = self.room.limit(need.shape);
        let trusted =
            if need.by_choice && need.shape.awsvpc { self.trusted_interfaces } else { u32::MAX };
        let registered_at = self.host.map(|host| host.registration.registered_at);
        if most == 0 {
            Err(WhyNot::DistinctInstance)
        } else if slots == 0 || (self.is_set_aside && need.by_choice && need.workload.is_some()) {
            Err(WhyNot::Lacks(scarcest))
        } else if trusted == 0 {
            Err(WhyNot::Lacks(Resource::Interface))
        } else if registered_at.zip(need.refused_until).is_some_and(|(at, until)| at <= until) {
            Err(WhyNot::Refused)
        } else {
            Ok(most.min(slots).min(trusted))
        }
    }

    pub(crate) fn zone(&self) -> &'a str {
        self.zone
    }

    /// It has tasks that were not read, so it may hold one of any service.
    pub(super) fn is_unread(&self) -> bool {
        self.host.is_some_and(model::Host::is_unread)
    }
}
