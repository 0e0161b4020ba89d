//! `[[service]]`.

use ballast_sim::{Deployer, Placement, ProviderShare, ServiceSpec, Start, TaskSpec};
use serde::Deserialize;

use super::check::first;
use super::task::{Requires, TaskGpus, Uses};
use super::values::{
    Count, HostNumber, MemberOf, Minute, NAME_RULE, Name, Seconds, Size, Tags, Within, Zone,
    is_name,
};
use super::{MOST_MINUTES, Scenario};
use crate::input::{quoted, seconds};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Service {
    pub(crate) name: String,
    pub(crate) cpu: Size,
    pub(crate) memory: Size,
    pub(crate) gpus: TaskGpus,
    pub(crate) task_level: bool,
    pub(crate) uses: Uses,
    pub(crate) task_starts: Start,
    pub(crate) tags: Tags,
    pub(crate) awsvpc: bool,
    pub(crate) port: Option<Within<1, 65_535>>,
    pub(crate) daemon: bool,
    pub(crate) protected: bool,
    pub(crate) distinct_hosts: bool,
    pub(crate) placement: Placement,
    pub(crate) minimum_percent: Within<0, 100>,
    pub(crate) maximum_percent: Within<100, 1000>,
    pub(crate) start_seconds: Seconds,
    pub(crate) deregister_seconds: Seconds,
    pub(crate) stop_seconds: Seconds,
    pub(crate) tasks: Count,
    pub(crate) steps: Vec<Step>,
    pub(crate) wave: Option<Wave>,
    pub(crate) deploy_at: Vec<Minute>,
    pub(crate) deployments: Vec<Deployment>,
    pub(crate) deployment_type: DeploymentType,
    pub(crate) bake_minutes: Minute,
    pub(crate) circuit_breaker: bool,
    pub(crate) member_of: Option<MemberOf>,
    pub(crate) requires: Requires,
    pub(crate) capacity_providers: Vec<Share>,
    /// It keeps its launch type in the modes that have managed scaling.
    pub(crate) launch_type: bool,
    pub(crate) fargate: bool,
    pub(crate) external: bool,
    pub(crate) subnet_zones: Option<Vec<Zone>>,
    pub(crate) zone_rebalancing: bool,
    /// The host of each task that it starts with.
    pub(crate) on_hosts: Vec<HostNumber>,
    /// A load file's seconds and counts.
    #[serde(skip)]
    pub(crate) replay: Vec<(u64, u32)>,
}

impl Default for Service {
    fn default() -> Self {
        Self {
            name: String::new(),
            cpu: Within(256),
            memory: Within(256),
            gpus: TaskGpus::default(),
            task_level: false,
            uses: Uses::default(),
            task_starts: Start::Succeed,
            tags: Tags::default(),
            awsvpc: false,
            port: None,
            daemon: false,
            protected: false,
            distinct_hosts: false,
            placement: Placement::Spread,
            minimum_percent: Within(100),
            maximum_percent: Within(200),
            start_seconds: Within(10),
            deregister_seconds: Within(30),
            stop_seconds: Within(5),
            tasks: Within(1),
            steps: Vec::new(),
            wave: None,
            deploy_at: Vec::new(),
            deployments: Vec::new(),
            deployment_type: DeploymentType::Rolling,
            bake_minutes: Within(0),
            circuit_breaker: false,
            member_of: None,
            requires: Requires::default(),
            capacity_providers: Vec::new(),
            launch_type: false,
            fargate: false,
            external: false,
            subnet_zones: None,
            zone_rebalancing: false,
            replay: Vec::new(),
            on_hosts: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Step {
    pub(crate) at: Minute,
    pub(crate) tasks: Count,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Wave {
    pub(crate) low: Count,
    pub(crate) high: Count,
    pub(crate) minutes: Within<2, MOST_MINUTES>,
}

/// A new revision. What it leaves out is as in the service's own table.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Deployment {
    pub(crate) at: Minute,
    cpu: Option<Size>,
    memory: Option<Size>,
    requires: Option<Requires>,
    task_starts: Option<Start>,
    pub(crate) fail_at: Option<Minute>,
    pub(crate) roll_back_at: Option<Minute>,
}

impl Deployment {
    pub(super) fn times(&self) -> impl Iterator<Item = u32> {
        [Some(self.at), self.fail_at, self.roll_back_at].into_iter().flatten().map(|at| at.0)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DeploymentType {
    Rolling,
    BlueGreen,
    Codedeploy,
}

/// An item of a capacity provider strategy.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Share {
    name: Name,
    #[serde(default)]
    base: Count,
    weight: Option<Within<0, 1000>>,
}

impl Service {
    pub(crate) fn task(&self) -> TaskSpec {
        TaskSpec {
            task_level: self.task_level,
            uses: self.uses.usage(),
            start: self.task_starts,
            awsvpc: self.awsvpc,
            port: self.port.and_then(|port| port.0.try_into().ok()),
            start_seconds: self.start_seconds.0,
            deregister_seconds: self.deregister_seconds.0,
            stop_seconds: self.stop_seconds.0,
            requires: self.requires.requirements(),
            ..self.gpus.give_to(TaskSpec::sized(self.cpu.0, self.memory.0))
        }
    }

    pub(crate) fn revision(&self, deployment: &Deployment) -> TaskSpec {
        let (cpu, memory_mib) =
            (deployment.cpu.unwrap_or(self.cpu).0, deployment.memory.unwrap_or(self.memory).0);
        let requires = deployment.requires.as_ref().unwrap_or(&self.requires);
        let start = deployment.task_starts.unwrap_or(self.task_starts);
        TaskSpec { cpu, memory_mib, start, requires: requires.requirements(), ..self.task() }
    }

    pub(crate) fn spec(&self) -> ServiceSpec {
        let plain = match self.daemon {
            true => ServiceSpec::daemon(&self.name, self.task()),
            false => ServiceSpec {
                minimum_percent: self.minimum_percent.0,
                maximum_percent: self.maximum_percent.0,
                placement: self.placement,
                distinct_hosts: self.distinct_hosts,
                ..ServiceSpec::new(&self.name, self.tasks.0, self.task())
            },
        };
        let share = |share: &Share| ProviderShare {
            provider: share.name.0.clone(),
            base: share.base.0,
            weight: share.weight.map_or(1, |weight| weight.0),
        };
        let bake_seconds = seconds(self.bake_minutes.0);
        ServiceSpec {
            member_of: Vec::from_iter(self.member_of.clone().map(|constraint| constraint.0)),
            providers: self.capacity_providers.iter().map(share).collect(),
            fargate: self.fargate,
            external: self.external,
            subnet_zones: self.subnet_zones.as_ref().map(|all| all.iter().map(|z| z.0).collect()),
            rebalances_zones: self.zone_rebalancing,
            deployer: match self.deployment_type {
                DeploymentType::Rolling => Deployer::Rolling,
                DeploymentType::BlueGreen => Deployer::BlueGreen { bake_seconds },
                DeploymentType::Codedeploy => Deployer::CodeDeploy { bake_seconds },
            },
            circuit_breaker: self.circuit_breaker,
            tags: self.tags.0.clone(),
            ..plain
        }
    }

    /// Whether nothing but room can keep its tasks off an EC2 host.
    pub(crate) fn runs_on_any_host(&self) -> bool {
        let constrained = self.member_of.is_some() || self.requires != Requires::default();
        !constrained && !self.external && self.subnet_zones.is_none()
    }

    /// Puts these seconds and counts in the place of its own changes.
    pub(crate) fn replay(&mut self, counts: impl IntoIterator<Item = (u64, u32)>) {
        (self.steps, self.wave, self.replay) = (Vec::new(), None, Vec::from_iter(counts));
        self.replay.dedup_by_key(|&mut (_, tasks)| tasks);
        // Exports stamp each service's first row a few seconds apart.
        if let Some(&(_, tasks)) = self.replay.first().filter(|(second, _)| *second < 60) {
            self.tasks = Within(tasks);
        }
    }

    pub(super) fn peak(&self) -> u32 {
        let steps = self.steps.iter().map(|step| step.tasks.0);
        let others = self.replay.iter().map(|&(_, tasks)| tasks).chain(self.wave.map(|w| w.high.0));
        steps.chain(others).fold(self.tasks.0, u32::max)
    }

    pub(super) fn problem(&self, scenario: &Scenario) -> Option<String> {
        if !is_name(&self.name) {
            return Some(format!("needs {NAME_RULE}"));
        }
        let rolling = self.deployment_type == DeploymentType::Rolling;
        let shares = &self.capacity_providers;
        let replicas_only =
            !rolling || self.zone_rebalancing || !shares.is_empty() || !self.on_hosts.is_empty();
        let out_of_order = self.deployments.iter().any(|d| !d.times().is_sorted());
        let weightless = !shares.is_empty() && shares.iter().all(|s| s.weight == Some(Within(0)));
        first([
            (
                self.wave.is_some_and(|w| w.low.0 > w.high.0),
                "has a wave whose low is above its high",
            ),
            (self.wave.is_some() && !self.steps.is_empty(), "has both a wave and steps"),
            (out_of_order, "has a deployment whose at, fail_at and roll_back_at are out of order"),
            (rolling && self.bake_minutes.0 > 0, "has bake_minutes, but rolling deployments"),
            (
                self.daemon && replicas_only,
                "is a daemon, so it can have no deployment_type, zone_rebalancing, on_hosts or \
                 capacity_providers",
            ),
            (
                self.external && !shares.is_empty(),
                "is external, so it can use no capacity provider",
            ),
            (self.launch_type && !shares.is_empty(), "has both launch_type and capacity_providers"),
            (
                self.fargate && (self.daemon || self.external || replicas_only),
                "is on Fargate, so it can have no daemon, external, deployment_type, \
                 zone_rebalancing, on_hosts or capacity_providers",
            ),
            (
                self.fargate
                    && (self.task_starts != Start::Succeed
                        || self.deployments.iter().any(|it| it.task_starts.is_some())
                        || self.uses != Uses::default()),
                "is on Fargate, whose tasks' starts and use are not simulated",
            ),
            (weightless, "needs a capacity provider with a weight above 0"),
            (self.subnet_zones.as_ref().is_some_and(Vec::is_empty), "has no zone in subnet_zones"),
        ])
        .or_else(|| self.provider_problem(scenario))
    }

    fn provider_problem(&self, scenario: &Scenario) -> Option<String> {
        self.capacity_providers.iter().enumerate().find_map(|(index, Share { name, .. })| {
            let known = scenario.has_provider(name);
            let repeated = self.capacity_providers[..index].iter().any(|other| other.name == *name);
            let why = first([(!known, ", which no group has"), (repeated, " twice")])?;
            Some(format!("names the capacity provider {}{why}", quoted(&name.0)))
        })
    }
}
