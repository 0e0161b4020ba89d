//! Which hosts a workload's tasks may run on, whatever their room.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::site::Site;
use crate::fleet::observed::{Fact, Query, TASK_GROUP, Workload};
use crate::fleet::reasons::WhyNot;
use crate::model::{Definition, Labels, Snapshot, Task};

/// Whether constraints allow a task on a host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Allowed {
    Yes,
    /// A `memberOf` expression can't be judged there, or the host's capabilities are not known.
    Perhaps,
    No(WhyNot),
}

impl Site<'_> {
    /// Whether it may run such a task, the service's own tasks aside: those may rule out their own host.
    pub(crate) fn suits(&self, workload: &Workload<'_>) -> bool {
        let mut site = Cow::Borrowed(self);
        if workload.is_distinct && self.holds.contains(&workload.name()) {
            site.to_mut().holds.retain(|name| *name != workload.name());
        }
        !matches!(site.allows(workload), Allowed::No(_))
    }

    pub(crate) fn allows(&self, workload: &Workload<'_>) -> Allowed {
        let (shares, provider) = (&workload.shares, self.labels.capacity_provider.as_deref());
        if !shares.is_empty() && !shares.iter().any(|(name, _)| Some(*name) == provider) {
            return Allowed::No(WhyNot::CapacityProvider);
        }
        if workload.definition().is_some_and(|it| self.is_another_platform(it)) {
            return Allowed::No(WhyNot::Platform);
        }
        // The subnets are those of its newest version, and an older one may have had others.
        let reaches = |zones: &BTreeSet<&str>| zones.contains(self.zone);
        if !workload.subnet_zones.as_ref().is_none_or(reaches) && !reaches(&workload.zones) {
            return Allowed::No(WhyNot::Subnets);
        }
        let mut allowed = Allowed::Yes;
        for &name in &workload.capabilities {
            match self.has_capability(name) {
                Some(true) => {}
                Some(false) => return Allowed::No(WhyNot::Capability),
                None => allowed = Allowed::Perhaps,
            }
        }
        for query in &workload.queries {
            match query.judge(&|subject| self.fact(subject)) {
                Some(true) => {}
                Some(false) => return Allowed::No(WhyNot::MemberOf),
                None => allowed = Allowed::Perhaps,
            }
        }
        allowed
    }

    /// What surely rules out a standalone task, whatever else runs here.
    pub(crate) fn rules_out(
        &self,
        snapshot: &Snapshot,
        provider: Option<&str>,
        definition_arn: &str,
    ) -> Option<WhyNot> {
        if provider.is_some_and(|name| self.labels.capacity_provider.as_deref() != Some(name)) {
            return Some(WhyNot::CapacityProvider);
        }
        self.rules_out_a_job(snapshot.job_definitions.get(definition_arn)?)
    }

    /// The same, by its task definition alone.
    pub(super) fn rules_out_a_job(&self, definition: &Definition) -> Option<WhyNot> {
        let attribute = |subject: &str| match subject.starts_with("attribute:") {
            true => self.fact(subject),
            false => Fact::Unknown,
        };
        let fails = |text: &String| Query::parse(text).judge(&attribute) == Some(false);
        if self.is_another_platform(definition) {
            Some(WhyNot::Platform)
        } else if definition.capabilities.iter().any(|it| self.has_capability(it) == Some(false)) {
            Some(WhyNot::Capability)
        } else {
            definition.member_of.iter().any(fails).then_some(WhyNot::MemberOf)
        }
    }

    /// Old agents don't report their platform.
    fn is_another_platform(&self, definition: &Definition) -> bool {
        let mut platform = definition.platform.iter();
        platform
            .any(|&(name, wanted)| self.labels.attributes.get(name).is_some_and(|v| v != wanted))
    }

    fn has_capability(&self, name: &str) -> Option<bool> {
        let was_lacked = self.lacks.is_some_and(|lacks| lacks.contains(name));
        self.capabilities.map(|all| all.contains(name)).or(was_lacked.then_some(false))
    }

    pub(crate) fn fact(&self, subject: &str) -> Fact<'_> {
        let is_new = self.host.is_none();
        match (subject, subject.strip_prefix("attribute:")) {
            (_, Some(Labels::ZONE)) => Fact::Is(self.zone),
            (_, Some(Labels::SUBNET)) if is_new => Fact::Unknown,
            (_, Some(name)) if Labels::keeps(name) => {
                let absent = if self.is_seen { Fact::Absent } else { Fact::Unknown };
                self.labels.attributes.get(name).map_or(absent, |value| Fact::Is(value))
            }
            (TASK_GROUP, _) if !self.has_unknown_tasks => {
                let services = self.holds.iter().map(|name| format!("service:{name}").into());
                let others = self.host.iter().flat_map(|host| host.known_tasks());
                let others = others.filter(|task| task.service.is_none() && !task.stopping);
                Fact::Each(services.chain(others.map(Task::group)).collect())
            }
            // No expression can name an instance that has yet to be launched.
            ("ec2InstanceId", _) => Fact::Is(self.host.map_or("i-new", |host| host.id())),
            // Only a connected host takes tasks.
            ("agentConnected", _) => Fact::Is("true"),
            _ => Fact::Unknown,
        }
    }
}
