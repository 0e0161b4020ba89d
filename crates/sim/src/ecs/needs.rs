//! What the services and jobs really need, and which launches would help: for a checker to judge by.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::placement::Refusal;
use super::waiting::Waiting;
use super::{Definition, Owner, Rules, Start, Used};
use crate::{Group, HostType, Placement, TaskSpec, World};

const MINUTE: u64 = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Waiter {
    Replica,
    Daemon,
    /// Standalone tasks in a capacity provider's queue.
    Job,
}

/// The tasks of one service or family that ECS has not placed on an EC2 host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wait {
    pub name: String,
    pub of: Waiter,
    pub tasks: u32,
    /// A host would take one now, so they wait only for the scheduler.
    pub has_room: bool,
    /// The others that it has placed in the last minute.
    pub just_placed: u32,
}

impl Waiting<'_> {
    fn name(&self) -> &str {
        self.service.map_or(&self.rules.definition.family, |service| &service.spec.name)
    }
}

impl World {
    pub fn waits(&self) -> Vec<Wait> {
        let mut waits = Vec::<Wait>::new();
        for waiting in self.waiting_for_ec2() {
            let (name, has_room) = (waiting.name(), self.has_room(&waiting));
            if let Some(wait) = waits.iter_mut().find(|wait| wait.name == name) {
                (wait.tasks, wait.has_room) =
                    (wait.tasks + waiting.count, wait.has_room || has_room);
                continue;
            }
            let of = if waiting.service.is_some() { Waiter::Replica } else { Waiter::Job };
            let (tasks, just_placed) = (waiting.count, self.just_placed(name));
            waits.push(Wait { name: name.to_owned(), of, tasks, has_room, just_placed });
        }
        waits.extend((0..self.cluster.services.len()).filter_map(|index| self.daemon_wait(index)));
        waits
    }

    /// The zones in which a new host of the group, whatever its type, would hold a waiting task of
    /// this service or family. No host helps a revision that can't start.
    pub fn zones_that_hold(&self, name: &str, group: &Group) -> Vec<usize> {
        let its = self.waiting_for_ec2().filter(|waiting| waiting.name() == name);
        let all = Vec::from_iter(its.filter(|it| it.rules.definition.task.start == Start::Succeed));
        let holds = |&zone: &usize| {
            let machine = |kind: &HostType| group.machine(kind.clone(), Some(zone));
            let machines = Vec::from_iter(group.types.iter().map(machine));
            all.iter().any(|waiting| machines.iter().all(|new| self.slots(waiting, new) > 0))
        };
        let all_join = group.types.iter().all(|kind| kind.boot_seconds.is_some());
        group.zone_indices().filter(|zone| all_join && holds(zone)).collect()
    }

    /// For each thing that lacks room, the group's instance types, each with a zone, that would hold it.
    /// That is if each service had the tasks that `wanted` gives, each job one more, and so many `slots`
    /// were to stay free on the hosts that `gives_slots`. Only the hosts for which `is_room` holds count,
    /// and only the tasks on them are in place. Until a host of the group's launch template has joined,
    /// nobody can know more of a type than its size. A host counts as having at most so many network
    /// interfaces for tasks.
    pub fn types_in_demand(
        &self,
        group: &Group,
        is_room: impl Fn(&str) -> bool,
        wanted: impl Fn(&str) -> u32,
        (slot, slots, gives_slots): (TaskSpec, u32, impl Fn(&str) -> bool),
        most_interfaces: u32,
    ) -> BTreeSet<BTreeSet<(String, usize)>> {
        let registrations = &self.cluster.registrations;
        let present = self.cluster.present.iter().copied().filter(|&host| {
            let is_up = self.running.contains(&registrations[host].instance);
            is_up && is_room(&self.instances[registrations[host].instance].id)
        });
        let mut room = Vec::from_iter(present.map(|h| (h, registrations[h].reserved.clone())));
        for (host, used) in &mut room {
            let machine = &self.instances[registrations[*host].instance].machine;
            used.interfaces += machine.host_type.interfaces.saturating_sub(most_interfaces);
        }
        let slot = Definition {
            arn: String::new(),
            family: String::new(),
            task_group: Default::default(),
            task: slot,
        };
        let rules = Rules { definition: &slot, service: None, provider: None };

        let mut needs =
            self.needs(&BTreeSet::from_iter(room.iter().map(|(host, _)| *host)), wanted);
        needs.push(Waiting { service: None, rules, count: slots });
        // The smallest first, as that packs worst: no better packer then launches without cause.
        needs.sort_by_key(|need| need.rules.definition.task.cpu);
        needs.retain(|need| {
            let lacks_a_second_host = self.lacks_a_second_host(need, &room);
            let usable = room.iter_mut().filter(|(host, _)| {
                !std::ptr::eq(need.rules.definition, &slot)
                    || gives_slots(&self.instances[registrations[*host].instance].id)
            });
            !self.pack(need, usable) || lacks_a_second_host
        });
        needs.extend(self.waiting_for_ec2());

        let mut current = self.running.iter().map(|&index| (&self.instances[index], index));
        let is_known = current.any(|(instance, index)| {
            let is_member = self.group_of(index).is_some_and(|own| own.name() == group.name());
            is_member && !instance.registrations.is_empty() && self.host_view(index).up_to_date
        });
        let is_in_demand = |need: &Waiting<'_>, kind: &HostType, zone: usize| {
            let fits = |task: &TaskSpec| {
                task.cpu <= kind.cpu && task.memory_mib <= kind.memory_mib && task.gpus <= kind.gpus
            };
            let machine = group.machine(kind.clone(), Some(zone));
            match is_known {
                true => self.slots(need, &machine) > 0,
                false => fits(&need.rules.definition.task),
            }
        };
        let zones = group.zone_indices();
        let all = group.types.iter().flat_map(|kind| zones.clone().map(move |zone| (kind, zone)));
        let of_need = |need| {
            let holding = all.clone().filter(|&(kind, zone)| is_in_demand(need, kind, zone));
            BTreeSet::from_iter(holding.map(|(kind, zone)| (kind.name.clone(), zone)))
        };
        needs.iter().map(of_need).filter(|kinds| !kinds.is_empty()).collect()
    }

    /// Whether its service spreads over two hosts or more, and could have only one of these. If any
    /// zone would do, one launch gives it another, and needs no excuse.
    fn lacks_a_second_host(&self, need: &Waiting<'_>, room: &[(usize, Used)]) -> bool {
        let Some(service) = need.service.filter(|it| it.spec.placement == Placement::Spread) else {
            return false;
        };
        let tasks = service.tasks.all.iter().map(|&task| &self.cluster.tasks[task]);
        let hosts = BTreeSet::from_iter(tasks.filter_map(|task| task.host));
        let would_do = |(host, used): &&(usize, Used)| {
            hosts.contains(host)
                || (self.permits(need.rules, self.candidate(*host))
                    && used
                        .leaves_room(&self.machine(*host).host_type, &need.rules.definition.task))
        };
        let is_choosy = service.spec.subnet_zones.is_some()
            || !service.spec.member_of.is_empty()
            || !need.rules.definition.task.requires.member_of.is_empty();
        is_choosy && need.count > 0 && hosts.len() > 1 && room.iter().filter(would_do).count() < 2
    }

    /// A number that is the same for two minutes if the same is asked of the cluster in them.
    pub fn load(&self) -> u64 {
        let (now, mut hasher) = (self.now(), DefaultHasher::new());
        for service in &self.cluster.services {
            let (spec, is_new) = (&service.spec, service.newest().created_at + MINUTE > now);
            (spec.desired, spec.task.cpu, spec.task.memory_mib, is_new).hash(&mut hasher);
        }
        for (job, _) in &self.cluster.jobs {
            job.every.map(|every| job.at.saturating_sub(now).min(every)).hash(&mut hasher);
        }
        for group in &self.groups {
            (group.min, group.max, group.template.in_use, group.template.parameter_images)
                .hash(&mut hasher);
        }
        hasher.finish()
    }

    fn waiting_for_ec2(&self) -> impl Iterator<Item = Waiting<'_>> {
        let providers = self.groups.iter().filter_map(|group| group.capacity_provider.as_deref());
        let jobs = providers.flat_map(|name| self.queue_of(name)).filter(|w| w.service.is_none());
        let is_on_ec2 = |waiting: &Waiting<'_>| waiting.service.is_none_or(|s| !s.spec.external);
        self.waiting_tasks().into_iter().filter(is_on_ec2).chain(jobs)
    }

    fn has_room(&self, waiting: &Waiting<'_>) -> bool {
        let mut hosts = self.cluster.present.iter().copied();
        hosts.any(|host| {
            self.refusal(waiting.rules, host).is_none() && !self.is_taken(waiting, host)
        })
    }

    /// Whether `distinctInstance` keeps the task off the host.
    fn is_taken(&self, waiting: &Waiting<'_>, host: usize) -> bool {
        let service = waiting.service.filter(|service| service.spec.distinct_hosts);
        service.is_some_and(|s| !s.tasks.all.is_disjoint(&self.cluster.registrations[host].live))
    }

    fn just_placed(&self, name: &str) -> u32 {
        let tasks = self.cluster.tasks.iter().enumerate().rev();
        let recent = tasks.take_while(|(_, task)| task.created_at + MINUTE > self.now());
        let is_own = |index: usize| match self.cluster.service_of(index) {
            Some(service) => service.spec.name == name,
            None => self.cluster.definitions[self.cluster.tasks[index].definition].family == name,
        };
        recent.filter(|(index, task)| task.host.is_some() && is_own(*index)).count() as u32
    }

    fn daemon_wait(&self, index: usize) -> Option<Wait> {
        let service =
            Some(&self.cluster.services[index]).filter(|s| s.spec.daemon && !s.spec.external)?;
        let rules = self.rules(index, service.newest().definition);
        let lacks_room = |&&host: &&usize| {
            // ECS takes a while to learn that an instance has gone, and its need with it.
            self.running.contains(&self.cluster.registrations[host].instance)
                && service.tasks.all.is_disjoint(&self.cluster.registrations[host].live)
                && self.refusal(rules, host) > Some(Refusal::Attribute)
                && self.permits(rules, self.candidate(host))
        };
        let tasks = self.cluster.present.iter().filter(lacks_room).count() as u32;
        let name = || service.spec.name.clone();
        (tasks > 0).then(|| Wait {
            name: name(),
            of: Waiter::Daemon,
            tasks,
            has_room: false,
            just_placed: 0,
        })
    }

    /// What is wanted beyond the tasks on these hosts. Each version and each capacity provider may
    /// come to need all of it.
    fn needs(&self, hosts: &BTreeSet<usize>, wanted: impl Fn(&str) -> u32) -> Vec<Waiting<'_>> {
        let cluster = &self.cluster;
        let stays = |task: &&usize| hosts.contains(&cluster.tasks[**task].registration());
        let mut needs = Vec::new();
        for (index, service) in cluster.services.iter().enumerate().filter(|(_, s)| s.is_replica())
        {
            for deployment in &service.deployments {
                let staying = deployment.tasks.all.iter().filter(stays).count() as u32;
                let count = wanted(&service.spec.name).saturating_sub(staying);
                for (provider, _) in service.spec.shares() {
                    let rules = Rules { provider, ..self.rules(index, deployment.definition) };
                    needs.push(Waiting { service: Some(service), rules, count });
                }
            }
        }
        let jobs = cluster.tasks.iter().filter(|task| matches!(task.owner, Owner::Job { .. }));
        for definition in BTreeSet::from_iter(jobs.map(|task| task.definition)) {
            let own =
                cluster.standalone.iter().filter(|&&t| cluster.tasks[t].definition == definition);
            let count = 1 + own.filter(|task| !stays(task)).count() as u32;
            needs.push(Waiting { service: None, rules: self.standalone_rules(definition), count });
        }
        needs
    }

    /// Takes the room for these tasks, and returns whether all found some.
    fn pack<'r>(
        &self,
        need: &Waiting<'_>,
        room: impl Iterator<Item = &'r mut (usize, Used)>,
    ) -> bool {
        let (task, mut left) = (&need.rules.definition.task, need.count);
        for (host, used) in room {
            if left == 0
                || self.is_taken(need, *host)
                || !self.permits(need.rules, self.candidate(*host))
            {
                continue;
            }
            let is_alone = need.needs_distinct_hosts()
                || self.avoids_itself(need.rules, self.candidate(*host));
            let most = if is_alone { 1 } else { left };
            for _ in 0..most {
                if !used.leaves_room(&self.machine(*host).host_type, task) {
                    break;
                }
                used.add(task);
                left -= 1;
            }
        }
        left == 0
    }
}
