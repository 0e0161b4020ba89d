//! A seed's services, daemons and jobs.

use ballast_sim::{
    Architecture, Deployer, Expression, Job, Placement, ProviderShare, ServiceSpec, TaskSpec,
    World, zone_name,
};
use fastrand::Rng;

use super::tell;
use crate::sweep::weather::{self, one_in, pick};

/// Some hosts have it, some tasks need it, and no call shows either.
pub(super) const CAPABILITY: &str = "ecs.capability.efs";

/// Whether room on one host may be no use to the service, though another host has the same.
pub(super) fn is_choosy(service: &ServiceSpec) -> bool {
    service.task.requires != Default::default()
        || !service.member_of.is_empty()
        || !service.providers.is_empty()
        || service.subnet_zones.is_some()
}

/// Recurring jobs end at `calm_at`, as the load must then be steady.
pub(super) fn add(world: &mut World, rng: &mut Rng, scale: u32, calm_at: u64) -> Vec<ServiceSpec> {
    for name in ["log-router", "monitor"] {
        if one_in(rng, 3) {
            let task = TaskSpec {
                stop_seconds: pick(rng, &[1, 30]),
                ..TaskSpec::sized(pick(rng, &[64, 256]), 128)
            };
            let member_of = Vec::from_iter(one_in(rng, 3).then(|| constraint(world, rng)));
            add_service(world, ServiceSpec { member_of, ..ServiceSpec::daemon(name, task) });
        }
    }
    // No name begins another, so that a log line names one service only.
    let count = if scale > 1 { rng.u32(3..=9) } else { rng.u32(1..=4) };
    let mut services = Vec::new();
    for number in 0..count {
        let service = replica(world, rng, &format!("service-{number}"), scale);
        services.push(add_service(world, service));
    }
    if world.hosts().iter().any(|host| host.id.starts_with("mi-")) {
        let spec = ServiceSpec::new("on-premises", 1, weather::task(rng));
        services.push(add_service(world, ServiceSpec { external: true, ..spec }));
    }
    if one_in(rng, 5) {
        let job = Job {
            count: rng.u32(1..=2 * scale),
            seconds: Some(60..=pick(rng, &[300, 900, 5000])),
            every: Some(rng.u64(60..600)).filter(|_| !one_in(rng, 4)),
            until: calm_at,
            placement: pick(rng, &[Placement::Spread, Placement::Binpack]),
            ..Job::new("batch", weather::task(rng), rng.u64(..calm_at))
        };
        tell(world, format!("{job:?}"));
        world.add_job(job);
    }
    services
}

fn add_service(world: &mut World, service: ServiceSpec) -> ServiceSpec {
    tell(world, format!("{service:?}"));
    world.add_service(service.clone());
    service
}

/// Most are ordinary. The large ones fit only some types, or only a host with no daemon.
pub(super) fn task(rng: &mut Rng) -> TaskSpec {
    let mut task = weather::task(rng);
    match rng.u32(..80) {
        0..4 => task.port = Some(80),
        4..14 | 70.. => task.awsvpc = true,
        14 => task.gpus = 1,
        15 | 16 => task.cpu = 3000,
        17 | 18 => task.cpu = 1900,
        19 => task.port = Some(22),
        20 => task.deregister_seconds = 1000,
        _ => {}
    }
    task
}

fn replica(world: &World, rng: &mut Rng, name: &str, scale: u32) -> ServiceSpec {
    let percentages = [(100, 200), (100, 200), (100, 200), (50, 100), (0, 100), (100, 100)];
    let (minimum_percent, maximum_percent) = pick(rng, &percentages);
    let plain = ServiceSpec {
        minimum_percent,
        maximum_percent,
        placement: pick(rng, &[Placement::Spread, Placement::Spread, Placement::Binpack]),
        distinct_hosts: one_in(rng, 8),
        ..ServiceSpec::new(name, rng.u32(1..=6 * scale), task(rng))
    };
    let bake_seconds = pick(rng, &[0, 300]);
    let mut spec = ServiceSpec {
        rebalances_zones: rng.bool(),
        circuit_breaker: one_in(rng, 8),
        deployer: match rng.u32(..8) {
            0 => Deployer::BlueGreen { bake_seconds },
            1 => Deployer::CodeDeploy { bake_seconds },
            _ => Deployer::Rolling,
        },
        ..plain
    };
    match rng.u32(..40) {
        0..5 => spec.member_of.push(constraint(world, rng)),
        5 | 6 => spec.task.requires.member_of.push(constraint(world, rng)),
        7 | 8 => spec.task.requires.architecture = Some(Architecture::X86_64),
        9 => spec.task.requires.architecture = Some(Architecture::Arm64),
        10 | 11 => spec.task.requires.capability = Some(CAPABILITY.to_owned()),
        12 | 13 => {
            (spec.task.awsvpc, spec.task.port) = (true, None);
            spec.subnet_zones = Some(vec![rng.usize(..world.groups[0].zones)]);
        }
        14..19 => spec.providers = strategy(world, rng),
        _ => {}
    }
    if world.groups[0].managed.is_some() && !one_in(rng, 10) {
        spec.providers = strategy(world, rng);
    }
    spec
}

/// Each means the same in every dialect.
fn constraint(world: &World, rng: &mut Rng) -> Expression {
    let zone = zone_name(rng.usize(..world.groups[0].zones));
    let text = match rng.u32(..10) {
        0 | 1 => format!("attribute:ecs.availability-zone == {zone}"),
        2 => format!("attribute:ecs.availability-zone in [{zone}, us-east-1b]"),
        3 | 4 => "attribute:tier == gold".to_owned(),
        5 => "attribute:ecs.instance-type =~ ^[cm]5.*".to_owned(),
        6 => "attribute:tier exists and (attribute:ecs.os-type != windows)".to_owned(),
        7 => "not(attribute:ecs.instance-type == t3.medium)".to_owned(),
        8 => "attribute:ecs.instance-type == c5.xlarge or attribute:tier == gold".to_owned(),
        _ => "attribute:tier == platinum".to_owned(),
    };
    text.parse().expect("a valid expression")
}

fn strategy(world: &World, rng: &mut Rng) -> Vec<ProviderShare> {
    let mut names =
        Vec::from_iter(world.groups.iter().filter_map(|g| g.capacity_provider.as_deref()));
    rng.shuffle(&mut names);
    names.truncate(rng.usize(1..=3));
    let mut base = rng.u32(..3);
    let share = |name: &str| {
        let (base, weight) = (std::mem::take(&mut base), rng.u32(1..=3));
        ProviderShare { provider: name.to_owned(), base, weight }
    };
    names.into_iter().map(share).collect()
}
