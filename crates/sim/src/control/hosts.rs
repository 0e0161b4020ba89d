//! Adding groups and hosts, and what can befall a host.

use serde_json::{Value, json};

use crate::autoscaling::State;
use crate::host_type::Machine;
use crate::record::{Fate, Topic};
use crate::{GROUP, Group, HOOK, HostType, LaunchTemplate, MANAGED_INSTANCES, World};

const WARNING_SECONDS: u64 = 120;

/// What a host belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Home<'a> {
    Group(&'a str),
    /// Nothing: it is an EC2 instance that someone launched by hand.
    NoGroup,
    Anywhere,
    /// The capacity provider [`MANAGED_INSTANCES`], whose hosts stay as they are.
    ManagedInstances,
}

impl World {
    /// The group of this name. A new name adds a group, with the default settings and no hosts.
    pub fn group_named(&mut self, name: &str) -> &mut Group {
        let index = self.index_or_new_group(name);
        &mut self.groups[index]
    }

    /// [`Self::add_hosts_to`] the first group.
    pub fn add_hosts(&mut self, count: u32) -> Vec<String> {
        self.add_hosts_to(GROUP, count)
    }

    /// Adds hosts of a group's types that are in service and registered, and returns their ids.
    pub fn add_hosts_to(&mut self, group: &str, count: u32) -> Vec<String> {
        let index = self.index_or_new_group(group);
        let add = |_| {
            let host_type = self.next_host_type(index);
            self.add_host(Home::Group(group), host_type, None)
        };
        (0..count).map(add).collect()
    }

    /// Adds a host that is in service and registered, in the zone of this index or else in its
    /// group's emptiest. Its group's desired capacity rises by one.
    pub fn add_host(&mut self, home: Home<'_>, host_type: HostType, zone: Option<usize>) -> String {
        let index = self.add_instance(home, host_type, zone);
        self.boot(index).into_iter().for_each(|task| self.run_at_once(task));
        self.instances[index].id.clone()
    }

    /// Adds a host to the first group that is in service, and registers after its boot time.
    pub fn add_booting_host(&mut self, host_type: HostType) -> String {
        let index = self.add_instance(Home::Group(GROUP), host_type, None);
        self.instances[index].id.clone()
    }

    fn add_instance(&mut self, home: Home<'_>, host_type: HostType, zone: Option<usize>) -> usize {
        let (machine, group) = match home {
            Home::Anywhere => (Machine::external(host_type), None),
            Home::NoGroup | Home::ManagedInstances => {
                let provider = (home != Home::NoGroup).then(|| MANAGED_INSTANCES.to_owned());
                self.has_managed_instances |= provider.is_some();
                let template = &LaunchTemplate::default();
                (Machine::on_ec2(host_type, zone.unwrap_or(0), provider, template), None)
            }
            Home::Group(name) => {
                let index = self.index_or_new_group(name);
                let group = &mut self.groups[index];
                group.desired += 1;
                group.max = group.max.max(group.desired);
                (group.machine(host_type, zone), Some(index))
            }
        };
        self.create_instance(machine, group, false)
    }

    fn index_or_new_group(&mut self, name: &str) -> usize {
        self.group_index(name).unwrap_or_else(|| {
            let mut group = Group::default();
            name.clone_into(&mut group.name);
            self.groups.push(group);
            self.groups.len() - 1
        })
    }

    /// Protects a host from scale-in.
    pub fn protect_host(&mut self, host: &str) {
        self.find(host).into_iter().for_each(|index| self.instances[index].protected = true);
    }

    pub fn set_connected(&mut self, host: &str, connected: bool) {
        let Some(index) = self.find_running(host) else { return };
        let registrations = &self.instances[index].registrations;
        if registrations.is_empty() {
            return;
        }
        // A host has one agent, however often it has registered.
        for &registration in registrations {
            self.cluster.registrations[registration].connected = connected;
        }
        self.cluster.changes += 1;
        self.note(Topic::Host, host, if connected { "reconnects" } else { "disconnects" });
    }

    /// Hangs a host's container runtime, or frees it. Its agent stays connected and its tasks go on
    /// serving, but ECS calls it IMPAIRED and new tasks stay PENDING.
    pub fn set_impaired(&mut self, host: &str, impaired: bool) {
        let Some(index) = self.find_running(host) else { return };
        self.instances[index].impaired = impaired;
        self.cluster.changes += 1;
        self.note(Topic::Host, host, if impaired { "is IMPAIRED" } else { "is healthy again" });
    }

    /// Sets the status of a host's newest registration, as an operator or ECS would.
    pub fn set_status(&mut self, host: &str, status: &'static str) {
        let Some(registration) = self.newest_registration(host) else { return };
        self.change_status(registration, status, None);
    }

    /// Sets a custom attribute of a host's newest registration.
    pub fn set_attribute(&mut self, host: &str, name: &str, value: &str) {
        let Some(registration) = self.newest_registration(host) else { return };
        self.change(registration, |facts| drop(facts.attributes.insert(name.into(), value.into())));
    }

    /// Registers a host a second time, as old agents did after a reboot.
    pub fn register_again(&mut self, host: &str) {
        let Some(index) = self.find_running(host) else { return };
        self.instances[index].registers_at = None;
        self.register(index);
    }

    /// Has its group terminate a host, with or without a replacement.
    pub fn terminate(&mut self, host: &str, decrement: bool) {
        let Some(index) = self.find(host).filter(|&i| self.instances[i].can_terminate()) else {
            return;
        };
        let Some(group) = self.instances[index].group else { return };
        let group = &mut self.groups[group];
        group.desired -= u32::from(decrement && group.desired > group.min);
        self.begin_termination(index);
    }

    /// Completes a host's lifecycle action behind the drainer's back.
    pub fn complete_action(&mut self, host: &str) {
        let waiting = |&index: &usize| matches!(self.instances[index].state, State::Wait { .. });
        if let Some(index) = self.find(host).filter(waiting) {
            self.set_state(index, State::Proceed(Fate::ReleasedByOther));
        }
    }

    /// Ends a host without warning. If its agent is disconnected, ECS goes on listing it.
    pub fn lose(&mut self, host: &str) {
        self.find(host).into_iter().for_each(|index| self.lose_instance(index));
    }

    /// Warns the queue that a Spot host ends in two minutes, which it then does.
    pub fn interrupt(&mut self, host: &str) {
        if let Some(event) = self.reclaim(host, "EC2 Spot Instance Interruption Warning") {
            self.send(event.to_string(), 0);
            self.note(Topic::Host, host, "gets a Spot warning");
        }
    }

    /// The same for a host in an interruptible Capacity Reservation, if a rule routes that warning.
    pub fn interrupt_reservation(&mut self, host: &str) {
        let kind = "EC2 Capacity Reservation Instance Interruption Warning";
        let Some(mut event) = self.reclaim(host, kind) else { return };
        event["detail"]["instance-termination-time"] =
            json!(self.time_at(self.now() + WARNING_SECONDS));
        if self.routes_reservation_warnings {
            self.send(event.to_string(), 0);
        }
        self.note(Topic::Host, host, "is losing its Capacity Reservation");
    }

    /// Returns the warning.
    fn reclaim(&mut self, host: &str, kind: &str) -> Option<Value> {
        let index = self.find_running(host)?;
        self.instances[index].reclaimed_at = Some(self.now() + WARNING_SECONDS);
        self.record.warnings.push((self.now(), host.to_owned()));
        self.changing.insert(index);
        let detail = json!({"instance-id": host, "instance-action": "terminate"});
        Some(self.bridge_event("aws.ec2", kind, detail))
    }

    /// Takes the permission to send a notice from the hook's role, or gives it back.
    pub fn deny_hook_role(&mut self, denied: bool) {
        let permission = (HOOK.to_owned(), "sqs:SendMessage".to_owned());
        match denied {
            true => self.roles.lacking.insert(permission),
            false => self.roles.lacking.remove(&permission),
        };
    }

    /// Takes the operator's word that these families, where hosts start them, are nobody's work.
    pub fn name_boot_tasks(&mut self, families: Vec<String>) {
        self.cluster.named_boot_tasks = families;
    }

    pub(super) fn find_running(&self, host: &str) -> Option<usize> {
        self.find(host).filter(|index| self.running.contains(index))
    }

    pub(super) fn newest_registration(&self, host: &str) -> Option<usize> {
        self.instances[self.find_running(host)?].registrations.last().copied()
    }
}
