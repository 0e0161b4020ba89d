//! Which hosts may take a task, and which of them ECS picks.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::{Definition, Phase};
use crate::expression::{Subject, Values};
use crate::host_type::Machine;
use crate::{Expression, Placement, ServiceSpec, World};

const AGENT_VERSION: &str = "1.100.0";

/// Why a host can't take a task, in the order of ECS's checks: the later, the closer the match.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Refusal {
    /// It isn't ACTIVE, or is of another launch type or capacity provider.
    NotACandidate,
    Disconnected,
    /// The architecture, a capability or a subnet's zone.
    Attribute,
    Cpu,
    Memory,
    Gpu,
    Port,
    Interface,
    MemberOf,
    DistinctInstance,
}

/// The closest match, unless there was no candidate, and why it can't take the task.
pub(super) type Failure = (Refusal, Option<usize>);

/// What decides where a task may go.
#[derive(Clone, Copy)]
pub(crate) struct Rules<'a> {
    pub(crate) definition: &'a Definition,
    /// `None` for a standalone task.
    pub(crate) service: Option<&'a ServiceSpec>,
    /// The capacity provider whose share it is.
    pub(crate) provider: Option<&'a str>,
}

/// A host, or one that a launch would bring.
#[derive(Clone, Copy)]
pub(crate) struct Candidate<'a> {
    pub(crate) machine: &'a Machine,
    pub(crate) registration: Option<usize>,
}

/// Where the tasks of one service or family are.
#[derive(Default)]
pub(super) struct Spread {
    pub(super) zones: BTreeMap<usize, u32>,
    hosts: BTreeMap<usize, u32>,
    /// Under `distinctInstance`, the hosts that may take no other.
    pub(super) taken: Option<BTreeSet<usize>>,
}

impl World {
    pub(crate) fn rules(&self, service: usize, definition: usize) -> Rules<'_> {
        let service = Some(&self.cluster.services[service].spec);
        Rules { definition: &self.cluster.definitions[definition], service, provider: None }
    }

    pub(crate) fn standalone_rules(&self, definition: usize) -> Rules<'_> {
        Rules { definition: &self.cluster.definitions[definition], service: None, provider: None }
    }

    pub(crate) fn candidate(&self, registration: usize) -> Candidate<'_> {
        Candidate { machine: self.machine(registration), registration: Some(registration) }
    }

    /// Whether the task may run on the host, given the room.
    pub(crate) fn permits(&self, rules: Rules<'_>, host: Candidate<'_>) -> bool {
        self.mismatch(rules, host.machine).is_none() && self.is_member(rules, host)
    }

    /// Why the host can't take the task now, `distinctInstance` aside.
    pub(crate) fn refusal(&self, rules: Rules<'_>, index: usize) -> Option<Refusal> {
        let (registration, host) = (&self.cluster.registrations[index], self.candidate(index));
        let (spec, task) = (&host.machine.host_type, &rules.definition.task);
        let mismatch = self.mismatch(rules, host.machine);
        if registration.facts().status != "ACTIVE" || mismatch == Some(Refusal::NotACandidate) {
            return Some(Refusal::NotACandidate);
        }
        if self.unknowns.impaired_host_is_skipped && self.instances[registration.instance].impaired
        {
            return Some(Refusal::NotACandidate);
        }
        if !registration.connected {
            return Some(Refusal::Disconnected);
        }
        let interfaces_still_attached = || {
            let holds = |&&task: &&usize| self.cluster.spec_of(task).awsvpc;
            task.awsvpc
                && !self.unknowns.interface_is_freed_early
                && registration.live.iter().filter(holds).count() as u32 >= spec.interfaces
        };
        mismatch
            .or_else(|| registration.reserved.shortage(spec, task))
            .or_else(|| interfaces_still_attached().then_some(Refusal::Interface))
            .or_else(|| (!self.is_member(rules, host)).then_some(Refusal::MemberOf))
    }

    fn is_member(&self, rules: Rules<'_>, host: Candidate<'_>) -> bool {
        let own = rules.service.into_iter().flat_map(|service| &service.member_of);
        own.chain(&rules.definition.task.requires.member_of).all(|e| self.satisfies(e, host))
    }

    /// Whether its service's `memberOf` would turn down the host, once one of its tasks is there.
    pub(super) fn avoids_itself(&self, rules: Rules<'_>, host: Candidate<'_>) -> bool {
        let Some(service) = rules.service else { return false };
        let values = |subject: &Subject| {
            let own = matches!(subject, Subject::TaskGroup)
                .then(|| Cow::from(format!("service:{}", service.name)));
            self.values(subject, host).into_iter().chain(own).collect()
        };
        service.member_of.iter().any(|it| !it.holds(self.unknowns.dialect, &values))
    }

    pub(crate) fn satisfies(&self, expression: &Expression, host: Candidate<'_>) -> bool {
        expression.holds(self.unknowns.dialect, &|subject| self.values(subject, host))
    }

    fn values<'a>(&'a self, subject: &Subject, host: Candidate<'a>) -> Values<'a> {
        let registration = host.registration.map(|index| &self.cluster.registrations[index]);
        let tasks = registration.into_iter().flat_map(|r| r.live.iter().copied());
        let tasks = tasks.filter(|&task| self.cluster.tasks[task].phase() <= Phase::Running);
        let value: Option<Cow<'a, str>> = match subject {
            Subject::TaskGroup => {
                return tasks.map(|t| self.cluster.task_group(t).into()).collect();
            }
            Subject::Attribute(name) => {
                let initial = &host.machine.host_type.attributes;
                let custom = registration.map_or(initial, |r| &r.facts().attributes).get(name);
                let built_in = host.machine.built_in.iter().find(|(other, _)| other == name);
                built_in.map(|(_, value)| value).or(custom).map(Cow::from)
            }
            Subject::InstanceId => registration.map(|r| (&self.instances[r.instance].id).into()),
            Subject::AgentConnected => {
                Some(registration.is_none_or(|r| r.connected).to_string().into())
            }
            Subject::AgentVersion => Some(AGENT_VERSION.into()),
            Subject::RegisteredAt => {
                let at = registration.map_or(self.now(), |r| r.registered_at);
                Some(self.time_at(at).to_string().into())
            }
            Subject::RunningTasksCount => Some(tasks.count().to_string().into()),
        };
        Vec::from_iter(value)
    }

    pub(super) fn spread_of(&self, tasks: impl IntoIterator<Item = usize>) -> Spread {
        let mut spread = Spread::default();
        for task in tasks {
            self.tally(&mut spread, self.cluster.tasks[task].registration(), 1);
        }
        spread
    }

    pub(super) fn tally(&self, spread: &mut Spread, registration: usize, change: i32) {
        let zone = spread.zones.entry(self.machine(registration).zone).or_default();
        *zone = zone.saturating_add_signed(change);
        let host = spread.hosts.entry(registration).or_default();
        *host = host.saturating_add_signed(change);
        spread
            .taken
            .iter_mut()
            .for_each(|taken| taken.extend((change > 0).then_some(registration)));
    }

    /// Lower is where the task would rather be. `salt` breaks ties by chance.
    pub(super) fn rank(
        &self,
        placement: Placement,
        registration: usize,
        spread: &Spread,
        salt: u64,
    ) -> (u32, u32, u64) {
        let chance = (registration as u64 ^ salt).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let machine = self.machine(registration);
        match placement {
            Placement::Spread => {
                let zone = spread.zones.get(&machine.zone);
                (*zone.unwrap_or(&0), *spread.hosts.get(&registration).unwrap_or(&0), chance)
            }
            Placement::Binpack => {
                let (host, used) =
                    (&machine.host_type, &self.cluster.registrations[registration].reserved);
                (host.cpu - used.cpu, host.memory_mib - used.memory_mib, chance)
            }
        }
    }

    /// The best of `hosts` that can take the task.
    pub(super) fn choose_host(
        &self,
        hosts: impl Iterator<Item = usize>,
        rules: Rules<'_>,
        (placement, spread): (Placement, &Spread),
        salt: u64,
    ) -> Result<usize, Failure> {
        let mut closest = (Refusal::NotACandidate, None);
        let hosts = hosts.filter(|&host| {
            let taken = || spread.taken.as_ref().is_some_and(|taken| taken.contains(&host));
            let refusal = self.refusal(rules, host);
            let refusal = refusal.or_else(|| taken().then_some(Refusal::DistinctInstance));
            if let Some(refusal) = refusal.filter(|&refusal| refusal > closest.0) {
                closest = (refusal, Some(host));
            }
            refusal.is_none()
        });
        hosts.min_by_key(|&host| self.rank(placement, host, spread, salt)).ok_or(closest)
    }

    /// What keeps the task off such a machine for good, constraints and size aside.
    fn mismatch(&self, rules: Rules<'_>, machine: &Machine) -> Option<Refusal> {
        let (requires, host_type) = (&rules.definition.task.requires, &machine.host_type);
        let other_launch_type = rules.service.is_some_and(|s| s.external) != machine.external;
        let other_provider = match rules.provider {
            Some(provider) => machine.provider.as_deref() != Some(provider),
            None => {
                machine.is_managed_instance() && !self.unknowns.launch_type_uses_managed_instances
            }
        };
        if other_launch_type || other_provider {
            return Some(Refusal::NotACandidate);
        }
        let subnet_zones = rules.service.and_then(|service| service.subnet_zones.as_ref());
        let suits = requires.architecture.is_none_or(|wanted| wanted == host_type.architecture)
            && requires
                .capability
                .as_ref()
                .is_none_or(|name| host_type.capabilities.contains(name))
            && subnet_zones.is_none_or(|zones| zones.contains(&machine.zone));
        (!suits).then_some(Refusal::Attribute)
    }
}
