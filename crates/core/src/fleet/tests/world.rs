//! Builds the cases.

use std::sync::Arc;

use super::*;
use crate::settings::CapacitySettings;

#[derive(Clone)]
pub(super) struct World {
    pub(super) cluster: Snapshot,
    pub(super) scope: Scope,
    pub(super) second: i64,
    pub(super) memory: Memory,
    variables: Vec<(&'static str, String)>,
}

/// Hosts `a`, `b`, … with this many tasks each of the service `web`. A task takes 512 CPU units and
/// MiB, so four fill a host. The mode is `direct`, there is no headroom, and the group has one zone.
pub(super) fn hosts(tasks: &[u32]) -> World {
    let (services, groups) = (vec![service("web", 0, 512)], vec![group("hosts")]);
    let cluster = Snapshot {
        services,
        groups,
        utilization: Some(Utilization::default()),
        ..Snapshot::default()
    };
    let (memory, variables) = Default::default();
    let mut world = World { cluster, scope: Scope::Whole, second: 0, memory, variables };
    for (index, &count) in tasks.iter().enumerate() {
        // Many hosts are numbered instead: 000, 001, …
        let id = match tasks.len() {
            ..=26 => char::from(b'a' + index as u8).to_string(),
            _ => format!("{index:03}"),
        };
        world =
            world.joins(&id).host(&id, |host| host.registration.registered_at = Default::default());
        world = world.run(&id, "web", count);
    }
    world.set("SCALING_MODE", "direct").set("HEADROOM", 0)
}

fn group(name: &str) -> Group {
    Group { name: name.into(), max: 1000, zones: vec!["east".into()], ..Group::default() }
}

fn member(lifecycle: Lifecycle) -> Member {
    Member { lifecycle, zone: "east".into(), ..Member::default() }
}

/// The definition of its PRIMARY version.
pub(super) fn definition(service: &mut Service) -> &mut Definition {
    Arc::make_mut(service.versions[0].definition.as_mut().unwrap())
}

/// Begins a deployment of the same shape. Its tasks so far are all of the old version.
pub(super) fn deploying(service: &mut Service) {
    let new = version("new", definition(service).shape.clone());
    service.versions[0].primary = false;
    service.versions.insert(0, new);
}

pub(super) fn awsvpc(size: u32) -> Shape {
    Shape { awsvpc: true, ..shape(size, size) }
}

pub(super) fn one_gpu() -> Shape {
    Shape { size: Resources { gpus: 1, ..shape(128, 128).size }, ..Shape::default() }
}

/// The settings, and the plan.
impl World {
    pub(super) fn set(mut self, name: &'static str, value: impl ToString) -> Self {
        self.variables.insert(0, (name, value.to_string()));
        self
    }

    pub(super) fn out_only(self) -> Self {
        Self { scope: Scope::OutOnly, ..self }
    }

    pub(super) fn settings(&self) -> CapacitySettings {
        let variables = Vec::from_iter(self.variables.iter().map(|(n, v)| (*n, v.as_str())));
        let mut settings = capacity_settings(&variables);
        // So that a case of one run can retire a host.
        if variables.iter().find(|it| it.0 == "SCALE_IN_AFTER").is_some_and(|it| it.1 == "0") {
            settings.scale_in_after = jiff::SignedDuration::ZERO;
        }
        settings
    }

    /// The first group's.
    pub(super) fn plan(&self) -> Plan {
        self.plans().remove(0)
    }

    pub(super) fn plans(&self) -> Vec<Plan> {
        self.planned().plans
    }

    pub(super) fn planned(&self) -> Planned {
        plan(&self.fleet(), &self.memory, &self.settings(), self.scope, at(self.second))
    }

    pub(super) fn fleet(&self) -> Fleet<'_> {
        Fleet::new(&self.cluster)
    }

    /// As `status` does it, which plans as `direct` would in every mode that doesn't act.
    pub(super) fn explanation(&self, deployed_mode: &str) -> Explanation {
        let settings = self.clone().set("SCALING_MODE", deployed_mode).settings();
        explain(&self.fleet(), &self.planned(), &settings)
    }

    pub(super) fn edit(mut self, change: impl FnOnce(&mut Snapshot)) -> Self {
        change(&mut self.cluster);
        self
    }

    /// Time passes, with no run.
    pub(super) fn at(self, second: i64) -> Self {
        Self { second, ..self }
    }

    /// There is a run now, whose memory goes through its stored form. The next is at `second`.
    pub(super) fn then_at(self, second: i64) -> Self {
        Self { memory: Memory::read(&self.planned().memory.to_body()), second, ..self }
    }
}

/// The services and their tasks.
impl World {
    /// Adds a service with no tasks yet.
    pub(super) fn define(mut self, name: &str, shape: Shape) -> Self {
        self.cluster.services.push(service(name, 0, 0));
        self.service(name, |service| definition(service).shape = shape)
    }

    /// A service's only version has all its tasks.
    pub(super) fn service(mut self, name: &str, change: impl FnOnce(&mut Service)) -> Self {
        let service = self.cluster.services.iter_mut().find(|it| it.name == name).unwrap();
        change(service);
        if let [only] = &mut service.versions[..] {
            (only.live, only.running) = (service.running + service.pending, service.running);
        }
        self
    }

    pub(super) fn member_of(self, name: &'static str, expression: &'static str) -> Self {
        self.service(name, |service| service.member_of = vec![expression.into()])
    }

    /// Gives the service a strategy: each provider with its base and its weight.
    pub(super) fn strategy(self, name: &'static str, items: &'static [(&str, u32, u32)]) -> Self {
        let item = |&(provider, base, weight): &(&str, u32, u32)| ProviderShare {
            provider: provider.into(),
            base,
            weight,
        };
        self.service(name, |service| service.strategy = items.iter().map(item).collect())
    }

    /// ECS last said at this second that it can't place a task of the service.
    pub(super) fn complains(self, name: &'static str, second: i64) -> Self {
        self.service(name, |service| service.events.no_room = Some((at(second), "no room".into())))
    }

    /// Runs a standalone task of this family and size, which started at this second.
    pub(super) fn job(self, id: &str, family: &str, size: u32, second: i64) -> Self {
        let job = Task {
            definition_arn: format!("{family}:1"),
            created_at: Some(at(second)),
            ..task(&format!("{family}-{id}-{second}"), None)
        };
        self.place(id, job, &shape(size, size))
    }

    /// The service wants this many more tasks.
    pub(super) fn want(self, name: &str, more: u32) -> Self {
        self.service(name, |service| service.desired += more)
    }

    /// The service wants this many more tasks, and runs them on this host.
    pub(super) fn run(self, id: &str, name: &str, count: u32) -> Self {
        let mut shape = Shape::default();
        let world = self.want(name, count).service(name, |service| {
            service.running += count;
            shape = definition(service).shape.clone();
        });
        (0..count).fold(world, |world, _| world.place(id, task("t", Some(name)), &shape))
    }

    /// The host's last task, which is of `web`, was created at this second and is still starting.
    pub(super) fn starting(self, id: &str, second: i64) -> Self {
        let world = self
            .service("web", |web| (web.running, web.pending) = (web.running - 1, web.pending + 1));
        world.host(id, |host| {
            let task = host.tasks.as_mut().unwrap().last_mut().unwrap();
            (task.id, task.starting, task.created_at) =
                (format!("new-{second}"), true, Some(at(second)));
        })
    }

    /// The host's last task has stopped.
    pub(super) fn stops(self, id: &str) -> Self {
        let mut task = Task::default();
        let world = self.host(id, |Host { registration: host, tasks, .. }| {
            task = tasks.as_mut().unwrap().pop().unwrap();
            host.task_count -= 1;
            host.remaining = host.remaining.zip(task.shape.size, u32::saturating_add);
        });
        let Some(name) = &task.service else { return world };
        world.service(name, |it| {
            *(if task.starting { &mut it.pending } else { &mut it.running }) -= 1
        })
    }

    pub(super) fn standalone(self, id: &str) -> Self {
        self.place(id, task("job", None), &shape(128, 128))
    }

    /// Runs the daemon service `logs`, of this size, on every host.
    pub(super) fn daemon(self, size: u32) -> Self {
        let ids = Vec::from_iter(self.cluster.hosts.iter().map(|host| host.id().to_owned()));
        let world = self.define("logs", shape(size, size)).service("logs", |s| s.daemon = true);
        ids.iter().fold(world, |world, id| world.run(id, "logs", 1))
    }

    /// Adds a task that has been replaced and is stopping. ECS no longer counts it.
    pub(super) fn stopping(self, id: &str, service: Option<&str>) -> Self {
        let task = Task { stopping: true, ..task("old", service) };
        self.host(id, |host| host.tasks.as_mut().unwrap().push(task))
    }

    fn place(self, id: &str, task: Task, shape: &Shape) -> Self {
        self.host(id, |host| {
            let task = Task { shape: Shape { ports: Vec::new(), ..shape.clone() }, ..task };
            host.tasks.as_mut().unwrap().push(task);
            let host = &mut host.registration;
            host.task_count += 1;
            host.remaining = host.remaining.zip(shape.size, |free, taken| free - taken);
            host.taken_ports = host.taken_ports.iter().chain(&shape.ports).copied().collect();
        })
    }
}

/// The hosts.
impl World {
    pub(super) fn host(mut self, id: &str, change: impl FnOnce(&mut Host)) -> Self {
        change(self.cluster.hosts.iter_mut().find(|host| host.id() == id).unwrap());
        self
    }

    pub(super) fn attributes(self, id: &str, change: impl FnOnce(&mut Attributes)) -> Self {
        self.host(id, |host| change(&mut host.registration.attributes))
    }

    /// The host has this much more than the others.
    pub(super) fn larger(self, id: &str, more: Shape) -> Self {
        self.host(id, |Host { registration: host, .. }| {
            host.registered = host.registered.zip(more.size, u32::saturating_add);
            host.remaining = host.remaining.zip(more.size, u32::saturating_add);
        })
    }

    pub(super) fn attribute(self, id: &str, name: &'static str, value: &'static str) -> Self {
        self.labels(id, |labels| drop(labels.attributes.insert(name.into(), value.into())))
    }

    pub(super) fn labels(self, id: &str, change: impl FnOnce(&mut Labels)) -> Self {
        self.host(id, |host| change(Arc::make_mut(&mut host.registration.labels)))
    }

    pub(super) fn of_type(mut self, instance_type: &str) -> Self {
        self.cluster
            .hosts
            .iter_mut()
            .for_each(|h| h.registration.instance_type = instance_type.into());
        self
    }

    /// An empty host registers now. Its id sorts after the others'.
    pub(super) fn joins(mut self, id: &str) -> Self {
        let (registered_at, zone) = (at(self.second), "east".into());
        let registration = Registration { registered_at, zone, ..registration(id, Status::Active) };
        let host = Host { tasks: Some(Vec::new()), protection_read: true, ..registration.into() };
        self.cluster.hosts.push(host);
        self.group(|group| {
            let like = group.members.values().next().map(|it| it.template_version.clone());
            let template_version = like.unwrap_or_default();
            group
                .members
                .insert(id.into(), Member { template_version, ..member(Lifecycle::InService) });
            group.desired = group.desired.max(group.size());
        })
    }

    /// The host has ended, with a decrement.
    pub(super) fn without(mut self, id: &str) -> Self {
        self.cluster.hosts.retain(|host| host.id() != id);
        for group in &mut self.cluster.groups {
            group.desired -= u32::from(group.members.remove(id).is_some());
        }
        self
    }

    pub(super) fn unread(self, id: &str) -> Self {
        self.host(id, |host| host.tasks = None)
    }

    pub(super) fn disconnected(self, id: &str) -> Self {
        self.host(id, |host| host.registration.connected = false)
    }

    /// DRAINING, and not by Ballast's choice.
    pub(super) fn drained(self, id: &str) -> Self {
        self.host(id, |host| host.registration.status = Status::Draining)
    }

    pub(super) fn spare_for(self, id: &str, seconds: i64) -> Self {
        self.attributes(id, |attributes| attributes.spare_since = Some(at(-seconds)))
    }

    /// Marked so many seconds ago, with this much work left then: 2 for each task.
    pub(super) fn marked(self, id: &str, seconds: i64, work: u32) -> Self {
        self.attributes(id, |attributes| {
            attributes.retiring = Some(Retirement { since: at(-seconds), work })
        })
    }

    pub(super) fn retiring(self, id: &str, seconds: i64, work: u32) -> Self {
        self.marked(id, seconds, work).drained(id)
    }
}

/// The group.
impl World {
    pub(super) fn group(mut self, change: impl FnOnce(&mut Group)) -> Self {
        change(&mut self.cluster.groups[0]);
        self
    }

    pub(super) fn member(self, id: &str, change: impl FnOnce(&mut Member)) -> Self {
        self.group(|group| change(group.members.get_mut(id).unwrap()))
    }

    /// An operator has run `ballast pause`.
    pub(super) fn paused(self) -> Self {
        self.group(|group| group.paused = true)
    }

    /// The group is ending the host, and wants no other in its place.
    pub(super) fn terminating(self, id: &str) -> Self {
        self.member(id, |m| m.lifecycle = Lifecycle::Terminating).group(|g| g.desired -= 1)
    }

    /// Adds a member that was just launched, and has not registered.
    pub(super) fn booting(self, id: &str) -> Self {
        self.group(|group| {
            let booting = Member { just_launched: true, ..member(Lifecycle::Pending) };
            group.members.insert(id.into(), booting);
            group.desired += 1;
        })
    }

    /// Adds a member that should have registered by now.
    pub(super) fn overdue(self, id: &str) -> Self {
        self.booting(id).member(id, |overdue| *overdue = member(Lifecycle::InService))
    }

    /// Moves these hosts to a second zone.
    pub(super) fn in_the_west(self, ids: &[&str]) -> Self {
        let world = self.group(|group| group.zones = vec!["east".into(), "west".into()]);
        ids.iter().fold(world, |world, id| {
            let world = world.host(id, |host| host.registration.zone = "west".into());
            world.member(id, |member| member.zone = "west".into())
        })
    }

    /// The group asks for so many more hosts, and its latest launch has failed.
    pub(super) fn fails_to_launch(self, hosts: u32) -> Self {
        let world = self.group(|group| group.desired += hosts);
        let failed_at = at(world.second);
        world.group(|group| {
            (group.launches.latest_failure, group.launches.latest_at) =
                (Some("sold out".into()), failed_at)
        })
    }

    /// Adds a less preferred group, and moves these hosts to it.
    pub(super) fn then_group(mut self, name: &'static str, ids: &[&str]) -> Self {
        let (groups, desired) = (&mut self.cluster.groups, ids.len() as u32);
        let members = ids.iter().map(|id| groups[0].members.remove_entry(*id).unwrap()).collect();
        groups[0].desired -= desired;
        groups.push(Group { desired, members, ..group(name) });
        let names = Vec::from_iter(groups.iter().map(|group| group.name.as_str())).join(",");
        self.set("AUTO_SCALING_GROUPS", names)
    }

    pub(super) fn last_group(mut self, change: impl FnOnce(&mut Group)) -> Self {
        change(self.cluster.groups.last_mut().unwrap());
        self
    }

    /// The group has a capacity provider of its own name, and these hosts belong to it.
    pub(super) fn provider(mut self, name: &str, ids: &[&str]) -> Self {
        let provider = Provider { group: name.into(), ..Provider::default() };
        self.cluster.providers.get_or_insert_default().insert(name.into(), provider);
        ids.iter()
            .fold(self, |world, id| world.labels(id, |it| it.capacity_provider = Some(name.into())))
    }
}
