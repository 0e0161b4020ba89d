//! The world as it really is, for tests to judge by.

use std::collections::BTreeMap;

use crate::ecs::{Cluster, Owner, Phase, Rollout, Service};
use crate::{Group, Start, TaskSpec, Usage, World};

/// The cluster at one instant.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Gauge {
    /// Instances that are paid for.
    pub hosts: u32,
    /// Service tasks wanted.
    pub wanted: u32,
    /// Of those, how many are not running.
    pub short: u32,
    /// Those for which ECS has found no host.
    pub without_room: u32,
}

/// A host that has not ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostView {
    pub id: String,
    pub group: Option<String>,
    pub instance_type: String,
    pub cpu: u32,
    /// It has the launch template version and the image that its group would launch now.
    pub up_to_date: bool,
    /// The index of its zone.
    pub zone: usize,
    /// Its lifecycle state.
    pub state: &'static str,
    /// `None` for a host that a test added.
    pub launched_at: Option<u64>,
    /// When the termination hook began to hold it.
    pub notice_at: Option<u64>,
    pub spot_warning_at: Option<u64>,
    /// The number of each of its registrations, the oldest first.
    pub registrations: Vec<usize>,
    /// The status of each.
    pub statuses: Vec<&'static str>,
    /// The custom attributes of the newest.
    pub attributes: BTreeMap<String, String>,
    /// It has registered, and its agent is connected.
    pub connected: bool,
    /// ECS calls its container runtime IMPAIRED.
    pub impaired: bool,
    /// Nothing about it, and no fault that strikes all services, keeps a task from starting on it.
    pub starts_tasks: bool,
    /// Its launch template is why no task starts on it.
    pub has_a_bad_image: bool,
    /// What its tasks really use.
    pub used: Usage,
    /// It is protected from scale-in.
    pub protected: bool,
    /// The caller that set it to DRAINING or terminated it, if one did.
    pub retired_by: Option<String>,
    /// Its tasks of replica services that have not stopped.
    pub service_tasks: usize,
    /// Its standalone tasks that have not stopped, other than those that it started at boot.
    pub jobs: usize,
    /// Those that it started at boot.
    pub boot_tasks: usize,
    /// Of those, the ones that nothing tells from somebody's work.
    pub unnamed_boot_tasks: usize,
}

impl HostView {
    /// The status of its newest registration, if it has registered.
    pub fn status(&self) -> Option<&'static str> {
        self.statuses.last().copied()
    }

    pub fn arns(&self) -> Vec<String> {
        self.registrations.iter().copied().map(Cluster::registration_arn).collect()
    }

    /// Its tasks that have not stopped, daemons aside.
    pub fn tasks(&self) -> usize {
        self.service_tasks + self.jobs + self.boot_tasks
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServiceView {
    pub name: String,
    pub desired: u32,
    /// The CPU units and MiB of a task of its newest version.
    pub size: [u32; 2],
    pub has_launch_type: bool,
    /// Its RUNNING tasks, of every version, whose host still exists.
    pub running: u32,
    pub pending: u32,
    /// The tasks that ECS would start now, and has found no host for, queued or not.
    pub unplaced: u32,
    /// Of those, the ones that are no replacement for a task that runs.
    pub without_room: u32,
    /// When the scheduler will try again, if it is pausing.
    pub paused_until: Option<u64>,
    /// When its newest deployment began.
    pub deployed_at: u64,
    /// That is in progress.
    pub deploying: bool,
    /// Its newest deployment has failed.
    pub failed: bool,
    /// The last start of a version that ECS is launching failed, or a task is PENDING that won't come to run.
    pub failing_to_start: bool,
    /// The instance of each of its RUNNING and PENDING tasks.
    pub hosts: Vec<String>,
    /// The instance of each of its RUNNING tasks.
    pub serving_hosts: Vec<String>,
    /// When a task last began to run, and left it with all that it wants.
    pub filled_at: Option<u64>,
    /// The most tasks that it has had RUNNING and PENDING when one began to run.
    pub most_tasks: u32,
}

/// A task that is somebody's work, and what may keep it on a draining host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WorkView {
    pub protected: bool,
    /// It was told to stop.
    pub stopping: bool,
    /// StopTask told it to.
    pub had_stop_task: bool,
    /// Its service's percentages let ECS neither start a task nor stop one.
    pub cannot_move: bool,
    /// Its service has tasks that ECS has found no host for.
    pub lacks_room: bool,
    /// Its service's deployment has failed, and it is of that deployment or ECS replaces no task.
    pub is_never_replaced: bool,
    /// Its service has a task that is starting, or more tasks than it wants.
    pub may_be_replaced: bool,
}

/// Tasks of one version that ECS has found no host for, and what a group could do for them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shortfall {
    pub service: String,
    pub tasks: u32,
    /// For each of the group's types and then each zone, how many of them a new host would take.
    pub slots: Vec<Vec<u32>>,
}

impl World {
    /// The hosts that have not ended.
    pub fn hosts(&self) -> Vec<HostView> {
        self.running.iter().map(|&index| self.host_view(index)).collect()
    }

    /// Whether a termination hook holds an instance, which may be one that has already died.
    pub fn has_lifecycle_action(&self) -> bool {
        self.instances.iter().any(|instance| instance.state.name() == "Terminating:Wait")
    }

    /// The host's tasks that have not stopped, other than daemons and its own boot-time tasks.
    pub fn work_of(&self, host: &str) -> Vec<WorkView> {
        let tasks = self.ever_found(host).into_iter().flat_map(|index| self.work_on(index));
        let views = tasks.filter(|&task| !self.cluster.is_hosts_own(task)).map(|index| {
            let (task, service) = (&self.cluster.tasks[index], self.cluster.service_of(index));
            let view = service.map(|service| self.service_view(service));
            WorkView {
                protected: task.protected && service.is_some(),
                stopping: task.phase() > Phase::Running,
                had_stop_task: task.stop_reason.is_some(),
                cannot_move: service.map(|service| &service.spec).is_some_and(|spec| {
                    let percent_of = |percent: u32| spec.desired * percent;
                    spec.desired > 0
                        && percent_of(spec.minimum_percent).div_ceil(100) >= spec.desired
                        && percent_of(spec.maximum_percent) / 100 <= spec.desired
                }),
                lacks_room: view.as_ref().is_some_and(|it| it.unplaced > 0),
                is_never_replaced: service.map(|it| it.newest()).is_some_and(|newest| {
                    let is_its = newest.tasks.all.contains(&index);
                    newest.rollout == Rollout::Failed
                        && (is_its || self.unknowns.failed_deployment_replaces_nothing)
                }),
                may_be_replaced: view.is_some_and(|it| it.pending > 0 || it.running > it.desired),
            }
        });
        views.collect()
    }

    /// Whether a job of this family is on the host.
    pub fn has_job_of(&self, family: &str, host: &str) -> bool {
        let Some(index) = self.ever_found(host) else { return false };
        self.work_on(index)
            .map(|task| &self.cluster.tasks[task])
            .filter(|task| matches!(task.owner, Owner::Job { .. }))
            .any(|task| self.cluster.definitions[task.definition].family == family)
    }

    pub(crate) fn host_view(&self, index: usize) -> HostView {
        let instance = &self.instances[index];
        let registrations = instance.registrations.iter().map(|&r| &self.cluster.registrations[r]);
        let newest = registrations.clone().next_back();
        let count = |wanted: fn(Owner) -> bool| {
            self.work_on(index).filter(|&task| wanted(self.cluster.tasks[task].owner)).count()
        };
        let is_unnamed = |&task: &usize| {
            self.cluster.tasks[task].owner == Owner::Host && !self.cluster.is_hosts_own(task)
        };
        HostView {
            id: instance.id.clone(),
            group: self.group_of(index).map(|group| group.name.clone()),
            instance_type: instance.machine.host_type.name.clone(),
            cpu: instance.machine.host_type.cpu,
            up_to_date: self.group_of(index).is_some_and(|Group { template, .. }| {
                let machine = &instance.machine;
                machine.template_version == template.in_use
                    && machine.image() == Some(&template.image(template.in_use, &machine.host_type))
            }),
            zone: instance.machine.zone,
            state: instance.state.name(),
            launched_at: instance.launched_at,
            notice_at: instance.notice_at,
            spot_warning_at: instance.reclaimed_at.map(|at| at - 120),
            registrations: instance.registrations.clone(),
            statuses: registrations.map(|registration| registration.facts().status).collect(),
            attributes: newest.map(|r| r.facts().attributes.clone()).unwrap_or_default(),
            connected: newest.is_some_and(|registration| registration.connected),
            impaired: instance.impaired,
            starts_tasks: self.start_on(index, None) == Start::Succeed,
            has_a_bad_image: instance.machine.host_type.task_starts != Start::Succeed,
            used: self.usage_on(index),
            protected: instance.protected,
            retired_by: instance.retired_by.clone(),
            service_tasks: count(|owner| matches!(owner, Owner::Service { .. })),
            jobs: count(|owner| matches!(owner, Owner::Job { .. })),
            boot_tasks: count(|owner| owner == Owner::Host),
            unnamed_boot_tasks: self.work_on(index).filter(is_unnamed).count(),
        }
    }

    /// The service of this name, if it runs on hosts.
    pub fn service(&self, name: &str) -> Option<ServiceView> {
        let service = &self.cluster.services[*self.cluster.service_names.get(name)?];
        (!service.spec.fargate).then(|| self.service_view(service))
    }

    /// The replica services that run on hosts.
    pub fn services(&self) -> Vec<ServiceView> {
        self.replicas().map(|service| self.service_view(service)).collect()
    }

    fn service_view(&self, service: &Service) -> ServiceView {
        let host = |&task: &usize| self.host_id(self.cluster.tasks[task].registration());
        let is_doomed = |&task: &usize| {
            self.cluster.tasks[task].started_at.is_none() && self.start_of(task) != Start::Succeed
        };
        let runs = |task: &&usize| self.cluster.tasks[**task].phase() == Phase::Running;
        ServiceView {
            name: service.spec.name.clone(),
            desired: service.spec.desired,
            size: [service.spec.task.cpu, service.spec.task.memory_mib],
            has_launch_type: service.spec.providers.is_empty(),
            running: self.cluster.serving(service),
            pending: service.tasks.counts().pending,
            unplaced: service.deployments.iter().map(|deployment| deployment.unplaced).sum(),
            without_room: service.without_room(),
            paused_until: service.pause.map(|pause| pause.until).filter(|&at| at > self.now()),
            deployed_at: service.newest().created_at,
            deploying: service.newest().rollout == Rollout::InProgress,
            failed: service.newest().rollout == Rollout::Failed,
            failing_to_start: (service.deployments.iter())
                .any(|d| d.launches_tasks() && d.failed_starts.tasks > 0)
                || service.tasks.all.iter().any(is_doomed),
            hosts: service.tasks.all.iter().map(host).collect(),
            serving_hosts: service.tasks.all.iter().filter(runs).map(host).collect(),
            filled_at: service.filled_at,
            most_tasks: service.most_tasks,
        }
    }

    /// The tasks that wait, and the room that a group's new hosts would have for them once the
    /// daemons and the boot-time tasks have theirs.
    pub fn shortfalls(&self, group: &str) -> Vec<Shortfall> {
        let Some(group) = self.groups.iter().find(|found| found.name == group) else {
            return Vec::new();
        };
        let shortfalls = self.waiting_tasks().into_iter().map(|waiting| {
            let slots = group.types.iter().map(|host_type| {
                let machine = |zone| group.machine(host_type.clone(), Some(zone));
                group.zone_indices().map(|zone| self.slots(&waiting, &machine(zone))).collect()
            });
            let service = waiting.service.map(|s| s.spec.name.clone()).unwrap_or_default();
            Shortfall { service, tasks: waiting.count, slots: slots.collect() }
        });
        shortfalls.collect()
    }

    /// For each EC2 instance that there has been: its group, its type, and the seconds paid for.
    pub fn paid_seconds(&self) -> impl Iterator<Item = (Option<&str>, &str, u64)> {
        let on_ec2 = self.instances.iter().filter(|instance| !instance.machine.external);
        on_ec2.map(|instance| {
            let group = instance.group.map(|group| self.groups[group].name());
            let seconds = instance.paid.end.min(self.now()) - instance.paid.start;
            (group, instance.machine.host_type.name.as_str(), seconds)
        })
    }

    /// How many tasks wait in PROVISIONING, of services and of jobs.
    pub fn queued_tasks(&self) -> usize {
        self.cluster.provisioning.len()
    }

    /// When a task, named as in [`Ending::cut`](crate::Ending::cut), was told to stop, if it was.
    pub fn told_to_stop_at(&self, task: &str) -> Option<u64> {
        self.cluster.tasks.get(usize::from_str_radix(task, 16).ok()?)?.stopping_at
    }

    /// Hosts, and service tasks wanted and missing, now.
    pub fn gauge(&self) -> Gauge {
        let mut gauge = Gauge {
            hosts: self.running.len() as u32,
            without_room: self.cluster.without_room,
            ..Gauge::default()
        };
        for service in self.replicas() {
            gauge.wanted += service.spec.desired;
            gauge.short += service.spec.desired.saturating_sub(self.cluster.serving(service));
        }
        gauge
    }

    /// What the replica services and the running standalone tasks ask for: each size, and how many.
    pub fn demand(&self) -> Vec<(&TaskSpec, u32)> {
        let cluster = &self.cluster;
        let mut demand = Vec::new();
        for service in self.replicas() {
            // During a blue/green deployment, each version wants the whole count.
            // After a failed one, the version before it does.
            let sound = service.deployments.iter().filter(|it| it.rollout != Rollout::Failed);
            let mut current = sound.clone().filter(|version| !version.superseded).peekable();
            let last_sound = sound.clone().next_back().filter(|_| current.peek().is_none());
            let versions = current.chain(last_sound);
            let sizes = versions.map(|version| &cluster.definitions[version.definition].task);
            demand.extend(sizes.map(|task| (task, service.spec.desired)));
        }
        let jobs = cluster.standalone.iter().filter(|&&t| cluster.tasks[t].owner != Owner::Host);
        demand.extend(jobs.map(|&task| (cluster.spec_of(task), 1)));
        demand
    }

    /// Whether a deployment or an instance refresh is under way.
    pub fn is_rolling(&self) -> bool {
        self.groups.iter().any(|group| group.refresh.is_some())
            || self.cluster.services.iter().any(|service| service.deployments.len() > 1)
    }

    fn replicas(&self) -> impl Iterator<Item = &Service> {
        self.cluster.services.iter().filter(|service| service.is_replica())
    }
}
