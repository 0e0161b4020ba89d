//! The snapshot, joined up: each task with its service's version, each version with its rules.

use std::collections::{BTreeMap, BTreeSet};

use super::host::{Host, Role, Work};
use super::query::{Fact, Query, TASK_GROUP};
use super::workload::Workload;
use super::{capabilities, strategy};
use crate::model::{BootTasks, Service, Shape, Snapshot, Task, Version};

/// It borrows the snapshot, so no read can change that and leave this stale.
pub struct Fleet<'a> {
    pub snapshot: &'a Snapshot,
    pub(crate) hosts: Vec<Host<'a>>,
    /// The versions of one service are next to each other, the newest first.
    pub(crate) workloads: Vec<Workload<'a>>,
    /// Tasks that wait on no host.
    pub(crate) queued: Vec<Work<'a>>,
    pub(crate) daemons: u32,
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

        let role_of = |task: &Task| match task.service.as_deref() {
            Some(name) => role(&workloads, by_name.get(name).cloned().unwrap_or_default(), task),
            None if task.boot_time => Role::Boot,
            None => Role::Standalone,
        };
        let work = |tasks: &'a [Task]| {
            let running = tasks.iter().filter(|task| !task.stopping);
            Vec::from_iter(running.map(|task| Work { task, role: role_of(task) }))
        };
        let hosts = snapshot.hosts.iter().enumerate().map(|(index, ecs)| {
            let work = work(ecs.known_tasks());
            let running = work.iter().filter(|work| work.role.is_work()).count();
            let stopping = ecs.known_tasks().iter().filter(|task| task.stopping);
            Host { index, ecs, work, work_left: (2 * running + stopping.count()) as u32 }
        });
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

    pub(crate) fn host(&self, id: &str) -> Option<&Host<'a>> {
        self.hosts.binary_search_by(|host| host.id().cmp(id)).ok().map(|index| &self.hosts[index])
    }

    /// The newest version of each service.
    fn services(&self) -> impl Iterator<Item = &Workload<'a>> {
        let newest = self.workloads.iter().enumerate().filter(|(i, w)| w.siblings.start == *i);
        newest.map(|(_, workload)| workload)
    }

    /// The newest version of each daemon service.
    pub(crate) fn daemons(&self) -> impl Iterator<Item = &Workload<'a>> {
        self.services().filter(|workload| workload.service.daemon)
    }

    /// The newest version of each replica service.
    pub(crate) fn replica_services(&self) -> impl Iterator<Item = &Workload<'a>> {
        self.services().filter(|workload| !workload.service.daemon)
    }

    /// The versions of replica services that want tasks.
    pub(crate) fn replicas(&self) -> impl Iterator<Item = &Workload<'a>> {
        self.workloads.iter().filter(|w| !w.service.daemon && w.wanted > 0)
    }

    /// What a task reserves, if that is known.
    pub(crate) fn shape(&self, work: &Work<'a>) -> Option<&'a Shape> {
        match work.role {
            Role::Replica(index) | Role::Daemon(index) => self.workloads[index].shape(),
            Role::Boot | Role::Standalone | Role::Unknown => Some(&work.task.shape),
        }
    }

    /// The ids of the tasks that ECS would move off the host, by service.
    pub(crate) fn replicas_on(&self, host: &Host<'_>) -> BTreeMap<String, Vec<String>> {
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
    /// it to, any that came early may be one, if it is the only one of its family. No agent takes over half of a host.
    pub(crate) fn agents_on<'h>(
        &'h self,
        host: &'h Host<'h>,
        is_alone: bool,
    ) -> impl Iterator<Item = &'h Work<'h>> {
        let boot_tasks = self.snapshot.boot_tasks_of(host.ecs);
        let is_single =
            |task: &Task| host.jobs().filter(|it| it.task.family() == task.family()).count() == 1;
        let is_suspected = move |task: &Task| {
            let came_early = is_alone && BootTasks::began_early(host.ecs, task) && is_single(task);
            BootTasks::is_small_enough(host.ecs, task)
                && (came_early || boot_tasks.is_some_and(|it| it.suspects(host.ecs, task)))
        };
        host.work.iter().filter(move |work| {
            work.role == Role::Boot || (work.role == Role::Standalone && is_suspected(work.task))
        })
    }

    /// Whether the task is, or may be, one that the host started for itself.
    pub(crate) fn came_with(&self, host: &Host<'_>, work: &Work<'_>) -> bool {
        let boot_tasks = self.snapshot.boot_tasks_of(host.ecs);
        boot_tasks.is_some_and(|it| it.suspects(host.ecs, work.task))
    }

    /// Whether it runs more than what came with it.
    pub(crate) fn has_work(&self, host: &Host<'a>) -> bool {
        let agents = self.agents_on(host, false).filter(|it| it.role == Role::Standalone).count();
        self.is_busy(host) || host.jobs().count() > agents
    }

    /// The tasks that the replica services want, and the standalone ones in the queue.
    pub(crate) fn wanted_tasks(&self) -> u64 {
        let jobs = self.queued.iter().filter(|work| work.role == Role::Standalone).count();
        self.replicas().map(|it| u64::from(it.wanted)).sum::<u64>() + jobs as u64
    }

    /// Whether a task that ECS would have to move runs on it.
    pub(crate) fn is_busy(&self, host: &Host<'_>) -> bool {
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
