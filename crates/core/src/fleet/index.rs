//! The snapshot, joined up: each task with its service's version, each version with its rules.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::capabilities;
use super::placement::strategy;
use super::query::{Fact, Query, TASK_GROUP};
use crate::model::{
    self, BootTasks, Definition, Labels, Registration, Resources, Service, Shape, Snapshot, Task,
    Version,
};

/// It borrows the snapshot, so no read can change that and leave this stale.
pub struct Fleet<'a> {
    pub snapshot: &'a Snapshot,
    pub(super) hosts: Vec<Host<'a>>,
    /// The versions of one service are next to each other, the newest first.
    pub(super) workloads: Vec<Workload<'a>>,
    /// Tasks that wait on no host.
    pub(super) queued: Vec<Work<'a>>,
    pub(super) daemons: u32,
}

/// One version of one service.
pub(super) struct Workload<'a> {
    pub(super) service: &'a Service,
    pub(super) version: &'a Version,
    /// The tasks that ECS is trying to give it.
    pub(super) wanted: u32,
    /// The service's `memberOf` expressions, and the definition's.
    pub(super) queries: Vec<Query<'a>>,
    /// The indices of all its service's versions.
    pub(super) siblings: std::ops::Range<usize>,
    /// How many of its wanted tasks belong on each capacity provider; empty for a launch type.
    pub(super) shares: Vec<(&'a str, u32)>,
    /// Its constraints keep its tasks off each other's hosts.
    pub(super) is_distinct: bool,
    /// Some constraint may depend on which hosts have its tasks.
    pub(super) is_tracked: bool,
    /// Those of the capabilities that it needs which a host may lack.
    pub(super) capabilities: Vec<&'a str>,
    /// The zones of its subnets, if it has any and all were read.
    pub(super) subnet_zones: Option<BTreeSet<&'a str>>,
    /// The zones in which its tasks are seen to run.
    pub(super) zones: BTreeSet<&'a str>,
    /// Its tasks that are seen on hosts and are not stopping, each with the index of its host.
    pub(super) tasks: Vec<(usize, &'a Task)>,
}

pub(super) struct Host<'a> {
    pub(super) index: usize,
    pub(super) ecs: &'a model::Host,
    /// Its tasks that are not stopping, as far as they were read.
    pub(super) work: Vec<Work<'a>>,
}

/// A task that is not stopping.
pub(super) struct Work<'a> {
    pub(super) task: &'a Task,
    pub(super) role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// ECS replaces it when its host drains. With the index of its workload.
    Replica(usize),
    /// It ends with its host. With the index of its workload.
    Daemon(usize),
    /// Its host started it for itself, and it ends with its host.
    Boot,
    Standalone,
    /// It could not be described, or its service could not.
    Unknown,
}

impl<'a> Fleet<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let (mut workloads, mut by_name) = (Vec::new(), BTreeMap::new());
        for service in &snapshot.services {
            let siblings = workloads.len()..workloads.len() + service.versions.len();
            workloads.extend(service.versions.iter().map(|version| {
                let of_definition = version.definition.iter().flat_map(|it| &it.member_of);
                let queries = service.member_of.iter().chain(of_definition);
                let queries = Vec::from_iter(queries.map(|text| Query::parse(text)));
                let wanted = service.wanted(version);
                let zone = |id| snapshot.facts.subnet_zones.get(id).map(String::as_str);
                let subnets = Some(&service.subnets).filter(|ids| !ids.is_empty());
                Workload {
                    service,
                    version,
                    wanted,
                    is_distinct: service.distinct_instance
                        || queries.iter().any(|query| avoids_itself(query, service)),
                    is_tracked: false,
                    capabilities: Vec::new(),
                    subnet_zones: subnets.and_then(|ids| ids.iter().map(zone).collect()),
                    queries,
                    siblings: siblings.clone(),
                    shares: strategy::shares(&service.strategy, wanted),
                    zones: BTreeSet::new(),
                    tasks: Vec::new(),
                }
            }));
            by_name.insert(service.name.as_str(), siblings);
        }

        let work = |tasks: &'a [Task]| {
            let running = tasks.iter().filter(|task| !task.stopping);
            Vec::from_iter(running.map(|task| {
                let role = match task.service.as_deref() {
                    Some(name) => {
                        role(&workloads, by_name.get(name).cloned().unwrap_or_default(), task)
                    }
                    None if task.boot_time => Role::Boot,
                    None => Role::Standalone,
                };
                Work { task, role }
            }))
        };
        let hosts = snapshot.hosts.iter().enumerate();
        let hosts = hosts.map(|(index, ecs)| Host { index, ecs, work: work(ecs.known_tasks()) });
        let (hosts, queued) = (Vec::from_iter(hosts), work(&snapshot.queued));
        for host in &hosts {
            for work in &host.work {
                if let Role::Replica(index) = work.role {
                    workloads[index].zones.insert(&host.ecs.registration.zone);
                    workloads[index].tasks.push((host.index, work.task));
                }
            }
        }
        let mut queries = workloads.iter().flat_map(|workload| &workload.queries);
        let names_groups = queries.any(|query| query.text.contains(TASK_GROUP));
        let taken_for_granted = capabilities::taken_for_granted(snapshot);
        for workload in &mut workloads {
            workload.is_tracked = workload.is_distinct || names_groups;
            let needed = workload.definition().into_iter().flat_map(|it| &it.capabilities);
            // ECS evidently does without one that the host of a task lacks.
            let is_enforced = |name: &&String| {
                let mut hosts =
                    workload.tasks.iter().map(|(index, _)| hosts[*index].registration());
                hosts.all(|host| host.capabilities.contains(*name))
            };
            let needed = needed.filter(|name| !taken_for_granted(name)).filter(is_enforced);
            workload.capabilities = needed.map(String::as_str).collect();
        }
        let daemons = snapshot.services.iter().map(|s| u32::from(s.daemon)).sum();
        Self { snapshot, hosts, workloads, queued, daemons }
    }

    pub(super) fn host(&self, id: &str) -> Option<&Host<'a>> {
        self.hosts.binary_search_by(|host| host.id().cmp(id)).ok().map(|index| &self.hosts[index])
    }

    /// The newest version of each service.
    fn services(&self) -> impl Iterator<Item = &Workload<'a>> {
        let newest = self.workloads.iter().enumerate().filter(|(i, w)| w.siblings.start == *i);
        newest.map(|(_, workload)| workload)
    }

    /// The newest version of each daemon service.
    pub(super) fn daemons(&self) -> impl Iterator<Item = &Workload<'a>> {
        self.services().filter(|workload| workload.service.daemon)
    }

    /// The newest version of each replica service.
    pub(super) fn replica_services(&self) -> impl Iterator<Item = &Workload<'a>> {
        self.services().filter(|workload| !workload.service.daemon)
    }

    /// The versions of replica services that want tasks.
    pub(super) fn replicas(&self) -> impl Iterator<Item = &Workload<'a>> {
        self.workloads.iter().filter(|w| !w.service.daemon && w.wanted > 0)
    }

    /// What a task reserves, if that is known.
    pub(super) fn shape(&self, work: &Work<'a>) -> Option<&'a Shape> {
        match work.role {
            Role::Replica(index) | Role::Daemon(index) => self.workloads[index].shape(),
            Role::Boot | Role::Standalone | Role::Unknown => Some(&work.task.shape),
        }
    }

    /// The ids of the tasks that ECS would move off the host, by service.
    pub(super) fn replicas_on(&self, host: &Host<'_>) -> BTreeMap<String, Vec<String>> {
        let mut tasks = BTreeMap::<String, Vec<String>>::new();
        for work in &host.work {
            if let Role::Replica(index) = work.role {
                let service = self.workloads[index].name().to_owned();
                tasks.entry(service).or_default().push(work.task.id.clone());
            }
        }
        tasks
    }

    /// The tasks that the host started for itself, or seems to have. With no other host to compare
    /// it to, any that came early may be one. No agent takes over half of a host.
    pub(super) fn agents_on<'h>(
        &'h self,
        host: &'h Host<'h>,
        is_alone: bool,
    ) -> impl Iterator<Item = &'h Work<'h>> {
        let boot_tasks = self.snapshot.boot_tasks_of(host.ecs);
        let half = host.registration().registered.zip(Resources::default(), |all, _| all / 2);
        let is_suspected = move |task: &Task| {
            let came_early = is_alone && BootTasks::began_early(host.ecs, task);
            half.covers(task.shape.size)
                && (came_early || boot_tasks.is_some_and(|it| it.suspects(host.ecs, task)))
        };
        host.work.iter().filter(move |work| {
            work.role == Role::Boot || (work.role == Role::Standalone && is_suspected(work.task))
        })
    }

    /// Whether a task that ECS would have to move runs on it.
    pub(super) fn is_busy(&self, host: &Host<'_>) -> bool {
        match host.ecs.tasks {
            Some(_) => host.work.iter().any(|w| matches!(w.role, Role::Replica(_) | Role::Unknown)),
            None => host.registration().task_count > self.daemons,
        }
    }
}

/// Whether one task of the service is enough to rule a host out.
fn avoids_itself(query: &Query<'_>, service: &Service) -> bool {
    let beside = |tasks: usize| {
        query.judge(&|subject| match subject {
            TASK_GROUP => Fact::Each(vec![format!("service:{}", service.name).into(); tasks]),
            _ => Fact::Unknown,
        })
    };
    beside(1) == Some(false) && beside(0) != Some(false)
}

/// Two deployments can share a task definition, so `startedBy` is asked first.
fn role(workloads: &[Workload<'_>], versions: std::ops::Range<usize>, task: &Task) -> Role {
    let find = |is: &dyn Fn(&Version) -> bool| versions.clone().find(|&i| is(workloads[i].version));
    let found = find(&|version| task.started_by.as_ref() == Some(&version.id))
        .or_else(|| find(&|version| version.definition_arn == task.definition_arn))
        .or(versions.clone().last());
    match found {
        Some(index) if workloads[index].service.daemon => Role::Daemon(index),
        Some(index) => Role::Replica(index),
        None => Role::Unknown,
    }
}

impl<'a> Workload<'a> {
    pub(super) fn name(&self) -> &'a str {
        &self.service.name
    }

    /// `None` until it has been read.
    pub(super) fn definition(&self) -> Option<&'a Definition> {
        self.version.definition.as_deref()
    }

    pub(super) fn shape(&self) -> Option<&'a Shape> {
        self.definition().map(|definition| &definition.shape)
    }

    /// The tasks that ECS replaces if it loses them.
    pub(super) fn keeps_up(&self) -> u32 {
        self.service.keeps_up(self.version)
    }

    /// Its name in the record.
    pub(super) fn key(&self) -> String {
        format!("{} {}", self.name(), model::short_id(&self.version.definition_arn))
    }

    /// Whether a lack of room counts toward its circuit breaker. A task that waits in a capacity
    /// provider's queue has not failed.
    pub(super) fn may_trip(&self, fleet: &Fleet<'_>) -> bool {
        let providers = fleet.snapshot.providers.as_ref();
        let has_a_queue = |name| providers.and_then(|all| all.get(name)?.target_percent).is_some();
        let queues = !self.shares.is_empty() && self.shares.iter().all(|it| has_a_queue(it.0));
        self.service.has_circuit_breaker && !queues
    }

    /// It needs a subnet, and not all of its subnets' zones were read.
    pub(super) fn has_unknown_zones(&self) -> bool {
        self.subnet_zones.is_none() && self.shape().is_some_and(|shape| shape.awsvpc)
    }

    /// Whether a host holds one of its tasks at most.
    pub(super) fn one_per_host(&self) -> bool {
        self.is_distinct || self.shape().is_some_and(|s| !s.ports.is_empty())
    }
}

impl<'a> Host<'a> {
    pub(super) fn id(&self) -> &'a str {
        self.ecs.id()
    }

    pub(super) fn registration(&self) -> &'a Registration {
        &self.ecs.registration
    }

    pub(super) fn labels(&self) -> &'a Labels {
        &self.registration().labels
    }

    /// Its agent is connected, and ECS doesn't call it IMPAIRED.
    pub(super) fn is_sound(&self) -> bool {
        self.registration().connected && !self.registration().impaired
    }

    pub(super) fn is_unread(&self) -> bool {
        self.ecs.is_unread()
    }

    /// The workload of each task that ECS would move off it.
    pub(super) fn replicas(&self) -> impl Iterator<Item = usize> {
        self.work.iter().filter_map(|work| match work.role {
            Role::Replica(index) => Some(index),
            _ => None,
        })
    }

    pub(super) fn jobs(&self) -> impl Iterator<Item = &Work<'a>> {
        self.work.iter().filter(|work| work.role == Role::Standalone)
    }

    /// How many daemons and boot-time tasks it runs. They end with it, and are nobody's work.
    pub(super) fn own_tasks(&self) -> usize {
        self.work.iter().filter(|work| matches!(work.role, Role::Daemon(_) | Role::Boot)).count()
    }

    pub(super) fn age(&self, now: Timestamp) -> SignedDuration {
        now.duration_since(self.registration().registered_at)
    }
}
