//! Descriptions of tasks, services and jobs. Times are in seconds.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::{Architecture, Expression, GpuUse, Start, Usage};

/// What a task definition asks of a host, besides room.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Requirements {
    pub member_of: Vec<Expression>,
    /// Its `runtimePlatform`.
    pub architecture: Option<Architecture>,
    /// One of [`HostType::capabilities`](crate::HostType::capabilities).
    pub capability: Option<String>,
}

/// A task definition, and how its tasks behave.
#[derive(Debug, Clone, PartialEq)]
pub struct TaskSpec {
    /// CPU units.
    pub cpu: u32,
    pub memory_mib: u32,
    /// The whole GPUs that it takes, at least.
    pub gpus: u32,
    pub gpu_use: GpuUse,
    /// It takes a network interface.
    pub awsvpc: bool,
    /// Its fixed host port.
    pub port: Option<u16>,
    /// The sizes are the task's, rather than its containers'.
    pub task_level: bool,
    pub requires: Requirements,
    /// What each task really uses once it runs.
    pub uses: Usage,
    pub start: Start,
    /// The `startedBy` of a standalone task, in which `{container_instance}` and `{instance}` stand
    /// for its host's ids. With none, a boot-time task has the former, and a job "nightly".
    pub started_by: Option<String>,
    /// Time in PENDING.
    pub start_seconds: u32,
    /// Time in DEACTIVATING, leaving its load balancer.
    pub deregister_seconds: u32,
    /// Time in STOPPING, handling the signal.
    pub stop_seconds: u32,
}

impl TaskSpec {
    /// A task of this size that starts in 10 s and stops in 5.
    pub fn sized(cpu: u32, memory_mib: u32) -> Self {
        Self {
            cpu,
            memory_mib,
            gpus: 0,
            gpu_use: GpuUse::Whole,
            awsvpc: false,
            port: None,
            task_level: false,
            requires: Requirements::default(),
            uses: Usage::default(),
            start: Start::Succeed,
            started_by: None,
            start_seconds: 10,
            deregister_seconds: 0,
            stop_seconds: 5,
        }
    }
}

/// How a service picks a host.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Placement {
    /// The zone, then the host, with the fewest of its tasks.
    #[default]
    Spread,
    /// The host with the least free.
    Binpack,
}

/// An item of a capacity provider strategy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ProviderShare {
    pub provider: String,
    /// The tasks that it gets before any is shared out.
    pub base: u32,
    /// Its share of the rest.
    pub weight: u32,
}

/// How a service's tasks are replaced by those of a new revision.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Deployer {
    /// Task by task, within the service's percentages.
    #[default]
    Rolling,
    /// By ECS: the new version starts in full beside the old.
    BlueGreen {
        /// How long both versions then run.
        bake_seconds: u64,
    },
    /// The same by CodeDeploy, so that each version is a task set.
    CodeDeploy {
        /// How long both versions then run.
        bake_seconds: u64,
    },
}

impl Deployer {
    /// `None` if the versions don't run side by side.
    pub(crate) fn bake_seconds(self) -> Option<u64> {
        match self {
            Self::Rolling => None,
            Self::BlueGreen { bake_seconds } | Self::CodeDeploy { bake_seconds } => {
                Some(bake_seconds)
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct ServiceSpec {
    pub name: String,
    pub task: TaskSpec,
    /// Its desired count. A daemon ignores it.
    pub desired: u32,
    /// It runs one task on each host.
    pub daemon: bool,
    pub minimum_percent: u32,
    pub maximum_percent: u32,
    pub placement: Placement,
    /// It has the `distinctInstance` constraint.
    pub distinct_hosts: bool,
    /// Its tasks run on Fargate, where they need no host and start and stop at once.
    pub fargate: bool,
    /// Its own `memberOf` constraints.
    pub member_of: Vec<Expression>,
    /// Its capacity provider strategy. With none, it has a launch type.
    pub providers: Vec<ProviderShare>,
    /// Its launch type is EXTERNAL, so it runs on ECS Anywhere hosts and on no others.
    pub external: bool,
    /// The zones of its subnets, by index, unless they cover every zone.
    pub subnet_zones: Option<Vec<usize>>,
    /// `availabilityZoneRebalancing` is ENABLED.
    pub rebalances_zones: bool,
    pub deployer: Deployer,
    /// A deployment fails when enough of its tasks find no host or don't start. It isn't rolled back.
    pub circuit_breaker: bool,
    pub tags: BTreeMap<String, String>,
}

impl ServiceSpec {
    /// A replica service at 100/200 percent, spread.
    pub fn new(name: &str, desired: u32, task: TaskSpec) -> Self {
        Self {
            name: name.to_owned(),
            task,
            desired,
            daemon: false,
            minimum_percent: 100,
            maximum_percent: 200,
            placement: Placement::Spread,
            distinct_hosts: false,
            fargate: false,
            member_of: Vec::new(),
            providers: Vec::new(),
            external: false,
            subnet_zones: None,
            rebalances_zones: false,
            deployer: Deployer::Rolling,
            circuit_breaker: false,
            tags: BTreeMap::new(),
        }
    }

    pub fn daemon(name: &str, task: TaskSpec) -> Self {
        Self { daemon: true, minimum_percent: 0, maximum_percent: 100, ..Self::new(name, 0, task) }
    }

    /// How many of its desired tasks belong to each capacity provider; `None` is any host.
    pub fn shares(&self) -> Vec<(Option<&str>, u32)> {
        let (strategy, desired) = (&self.providers, self.desired);
        if strategy.is_empty() {
            return vec![(None, desired)];
        }
        let based = strategy.iter().map(|share| share.base).sum::<u32>().min(desired);
        let mut weighted = vec![0; strategy.len()];
        for _ in based..desired {
            let load = |&i: &usize| f64::from(weighted[i] + 1) / f64::from(strategy[i].weight);
            let lightest = (0..strategy.len()).min_by(|a, b| load(a).total_cmp(&load(b)));
            weighted[lightest.unwrap_or(0)] += 1;
        }
        let shares = strategy.iter().zip(weighted);
        shares
            .map(|(share, more)| (Some(&*share.provider), share.base.min(desired) + more))
            .collect()
    }
}

/// Standalone tasks that someone starts with RunTask. One that fits nowhere is not tried again,
/// unless its capacity provider queues it.
#[derive(Debug, Clone, PartialEq)]
pub struct Job {
    /// Its task definition's family.
    pub family: String,
    pub task: TaskSpec,
    /// The capacity provider that they ask for. With none, they have a launch type.
    pub provider: Option<String>,
    pub placement: Placement,
    /// How many tasks start each time.
    pub count: u32,
    /// Each runs for a time in this range, by chance. With none, until it is stopped.
    pub seconds: Option<RangeInclusive<u64>>,
    /// The second of the first start.
    pub at: u64,
    /// The seconds between starts, if it recurs.
    pub every: Option<u64>,
    /// It doesn't start after this second.
    pub until: u64,
}

impl Job {
    /// One task, spread, that starts once at this second and runs until it is stopped.
    pub fn new(family: &str, task: TaskSpec, at: u64) -> Self {
        Self {
            family: family.to_owned(),
            task,
            provider: None,
            placement: Placement::Spread,
            count: 1,
            seconds: None,
            at,
            every: None,
            until: u64::MAX,
        }
    }
}
