//! All that was read of a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::{BootTasks, Definition, Facts, Group, Host, Provider, Service, Task, Utilization};

/// What was observed. No step of a plan changes it.
#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    /// In order of instance id.
    pub hosts: Vec<Host>,
    /// Those that run on EC2; none if the run needs none.
    pub services: Vec<Service>,
    /// Tasks that wait in PROVISIONING, on no host.
    pub queued: Vec<Task>,
    /// The most preferred first.
    pub groups: Vec<Group>,
    /// By name. `None` if they were not read.
    pub providers: Option<BTreeMap<String, Provider>>,
    /// By the index of a group, once the tasks have been read.
    pub boot_tasks: Vec<BootTasks>,
    /// `None` if it was not read. It has no points if the role may not read it.
    pub utilization: Option<Utilization>,
    /// Those of recent standalone tasks, by ARN, once a plan has asked for them.
    pub job_definitions: BTreeMap<String, Arc<Definition>>,
    pub facts: Facts,
    /// What only scale-in needs, and could not be read.
    pub unread: Vec<String>,
    /// Reading the tasks failed, so a host that was not read is not one that was passed over.
    pub tasks_are_hidden: bool,
}

impl Snapshot {
    pub fn host(&self, id: &str) -> Option<&Host> {
        self.hosts.binary_search_by(|host| host.id().cmp(id)).ok().map(|index| &self.hosts[index])
    }

    /// The capacity providers that its hosts, its services and its queued tasks name.
    pub fn provider_names(&self) -> BTreeSet<&str> {
        let of_hosts = self.hosts.iter().flat_map(|it| &it.registration.labels.capacity_provider);
        let shares = self.services.iter().flat_map(|service| &service.strategy);
        let of_tasks = self.queued.iter().flat_map(|task| &task.capacity_provider);
        of_hosts.chain(shares.map(|it| &it.provider)).chain(of_tasks).map(String::as_str).collect()
    }

    /// Drops the hosts of these capacity providers, and the work that can run only on them.
    pub fn leave_out_providers(&mut self, is_left_out: impl Fn(&str) -> bool) {
        let stays = |name: &Option<String>| !name.as_deref().is_some_and(&is_left_out);
        self.hosts.retain(|host| stays(&host.registration.labels.capacity_provider));
        self.queued.retain(|task| stays(&task.capacity_provider));
        self.services.retain(|Service { strategy, .. }| {
            strategy.is_empty() || strategy.iter().any(|share| !is_left_out(&share.provider))
        });
    }

    /// Tells each group's boot-time tasks from its work. `named` is `BOOT_TASKS`.
    pub fn find_boot_tasks(&mut self, named: &[String], now: Timestamp) {
        let of_group = |group: &Group| {
            BootTasks::of(named, group, group.members.keys().filter_map(|id| self.host(id)), now)
        };
        self.boot_tasks = self.groups.iter().map(of_group).collect();
        for host in &mut self.hosts {
            let mut groups = self.groups.iter().zip(&self.boot_tasks);
            let Some((_, boot)) = groups.find(|(it, _)| it.members.contains_key(host.id())) else {
                continue;
            };
            let found =
                Vec::from_iter(host.known_tasks().iter().map(|task| boot.includes(host, task)));
            host.tasks.iter_mut().flatten().zip(found).for_each(|(task, is)| task.boot_time |= is);
        }
    }

    /// What is known of the boot-time tasks of the host's group.
    pub fn boot_tasks_of(&self, host: &Host) -> Option<&BootTasks> {
        let group = self.groups.iter().position(|group| group.members.contains_key(host.id()))?;
        self.boot_tasks.get(group)
    }

    /// The ids of the members that count toward the desired capacity, and have no registration.
    pub fn unregistered<'a>(&'a self, group: &'a Group) -> impl Iterator<Item = &'a String> {
        let members = group.members.iter();
        members.filter(|(id, member)| member.counts() && self.host(id).is_none()).map(|(id, _)| id)
    }

    /// Those of them that should have registered by now.
    pub fn overdue<'a>(&'a self, group: &'a Group) -> impl Iterator<Item = &'a String> {
        self.unregistered(group).filter(|id| !group.members[*id].just_launched)
    }

    /// Whether some host has yet to launch or to register. Only then do the group's launches matter.
    pub fn awaits_hosts(&self, group: &Group) -> bool {
        group.size() < group.desired || self.unregistered(group).next().is_some()
    }
}
