//! What a scenario does to the cluster, and when.

use std::collections::BTreeMap;

use ballast_sim::World;

use super::hosts::numbered;
use crate::input::{InputError, seconds};
use crate::scenario::{Fault, FaultKind, Minute, Scenario, Service};

type Cue<'a> = Box<dyn FnOnce(&mut World) + 'a>;

/// By the second, and within it in the order that they were added.
#[derive(Default)]
pub(crate) struct Cues<'a>(BTreeMap<u64, Vec<Cue<'a>>>);

impl<'a> Cues<'a> {
    pub(crate) fn play(&mut self, second: u64, world: &mut World) {
        self.0.remove(&second).into_iter().flatten().for_each(|cue| cue(world));
    }

    /// The second of the next cue.
    pub(crate) fn due(&self) -> Option<u64> {
        self.0.keys().next().copied()
    }

    pub(super) fn add(&mut self, second: u64, cue: impl FnOnce(&mut World) + 'a) {
        self.0.entry(second).or_default().push(Box::new(cue));
    }

    fn add_if(&mut self, minute: Option<Minute>, cue: impl FnOnce(&mut World) + 'a) {
        if let Some(minute) = minute {
            self.add(seconds(minute.0), cue);
        }
    }

    pub(super) fn add_deployments(&mut self, service: &'a Service) {
        let name = service.name.as_str();
        for at in &service.deploy_at {
            self.add(seconds(at.0), move |world| world.deploy(name));
        }
        for deployment in &service.deployments {
            let task = service.revision(deployment);
            self.add(seconds(deployment.at.0), move |world| world.deploy_revision(name, task));
            self.add_if(deployment.fail_at, move |world| world.fail_deployment(name));
            self.add_if(deployment.roll_back_at, move |world| world.roll_back(name));
        }
    }

    pub(super) fn add_group_changes(&mut self, scenario: &'a Scenario) {
        for (index, group) in scenario.groups.iter().enumerate() {
            let name = group.name();
            for (at, types) in scenario.templates(index) {
                let Some(at) = at else { continue };
                self.add(seconds(at), move |w| w.group_named(name).change_template(types));
            }
            for at in &group.refresh_at {
                self.add(seconds(at.0), move |w| w.group_named(name).start_refresh(true));
            }
        }
    }

    /// `hosts` are those that the scenario starts with.
    pub(super) fn add_fault(
        &mut self,
        fault: &'a Fault,
        scenario: &'a Scenario,
        hosts: &[String],
    ) -> Result<(), InputError> {
        let named = fault.hosts.as_ref().map(|numbers| numbered(numbers, hosts, "a fault"));
        let group = scenario.groups[scenario.group_index(fault.group.as_ref()).unwrap_or(0)].name();
        let start = Strike { fault, hosts: named.transpose()?, group };
        if let Some(until) = fault.until {
            // First in its second, or it would undo a fault that begins as this one ends.
            let end = start.clone();
            let cue = Box::new(move |world: &mut World| end.switch(false, world));
            self.0.entry(seconds(until.0)).or_default().insert(0, cue);
        }
        self.add(seconds(fault.at.0), move |world| start.switch(true, world));
        Ok(())
    }
}

/// A fault, with the simulator's names for what it strikes.
#[derive(Clone)]
struct Strike<'a> {
    fault: &'a Fault,
    hosts: Option<Vec<String>>,
    group: &'a str,
}

impl Strike<'_> {
    fn switch(self, on: bool, world: &mut World) {
        let hosts = self.hosts.unwrap_or_else(|| {
            let all = world.hosts().into_iter();
            all.filter(|host| host.group.as_deref() == Some(self.group)).map(|h| h.id).collect()
        });
        match self.fault.kind {
            FaultKind::Disconnect => hosts.iter().for_each(|host| world.set_connected(host, !on)),
            FaultKind::Lose => hosts.iter().for_each(|host| world.lose(host)),
            FaultKind::SpotInterruption => hosts.iter().for_each(|host| world.interrupt(host)),
            FaultKind::LaunchesFail => world.group_named(self.group).launches_fail = on,
            FaultKind::LaunchesNeverJoin => {
                let count = self.fault.count.map_or(u32::MAX, |count| count.0);
                world.group_named(self.group).launches_that_never_join = if on { count } else { 0 };
            }
        }
    }
}
