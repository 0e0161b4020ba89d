//! A copy's services and standalone tasks.

use std::collections::{BTreeMap, BTreeSet};

use ballast_core::model::{MOVE_TAG, Port, ProviderShare, Resources, Service, Shape};
use ballast_sim::{Expression, zone_name};
use toml::Value;

use super::file::File;
use super::groups::Layout;
use super::kind::ARCHITECTURE;
use crate::scenario::{MOST_EXPRESSION_BYTES, QUOTA};

const ZONE: &str = "ecs.availability-zone";
/// The subjects of the cluster query language that are not the same on a copied host.
const NOT_COPIED: [&str; 9] = [
    "ec2InstanceId",
    "agentVersion",
    "registeredAt",
    "task:group",
    "ecs.ami-id",
    "ecs.os-",
    "ecs.subnet-id",
    "ecs.vpc-id",
    "capability.",
];

/// A service, and where its tasks are.
struct Placed<'a> {
    service: &'a Service,
    shape: Shape,
    /// The part of its strategy that the copy has the groups for.
    strategy: Vec<&'a ProviderShare>,
    /// The number of each task's host.
    hosts: Vec<u32>,
    protected: bool,
}

pub(super) fn write(layout: &Layout<'_>, file: &mut File) {
    let snapshot = &layout.original.snapshot;
    let providers =
        (0..layout.original.snapshot.groups.len()).filter_map(|group| layout.provider_name(group));
    let providers = BTreeSet::from_iter(providers);
    let (mut services, mut left_out) = (BTreeMap::new(), Vec::new());
    for service in &snapshot.services {
        let whole = &service.strategy;
        let strategy = Vec::from_iter(whole.iter().filter(|s| providers.contains(&*s.provider)));
        if strategy.is_empty() && !whole.is_empty() {
            left_out.push(service.name.as_str());
        } else {
            let shape = service.definition().map(|it| it.shape.clone()).unwrap_or_default();
            let placed = Placed { service, shape, strategy, hosts: Vec::new(), protected: false };
            services.insert(service.name.as_str(), placed);
        }
    }
    let jobs = place_tasks(layout, &mut services);

    let mut freed = Vec::new();
    for (name, placed) in &services {
        placed.write(file);
        if !write_constraints(placed.service, layout, file) {
            freed.push(*name);
        }
    }
    for (host, size) in &jobs {
        file.table("[[job]]").key("host", *host).key("cpu", size.cpu);
        file.key("memory", size.memory_mib).if_any("gpus", size.gpus);
    }

    file.guess_about("Services on other capacity providers are not simulated", &left_out);
    file.guess_about("Constraints that the simulator can't judge are dropped from", &freed);
    let protected = services.iter().filter(|(_, placed)| placed.protected).map(|(name, _)| *name);
    file.guess_about(
        "As some are now, all present tasks stay protected in",
        &Vec::from_iter(protected),
    );
    if !jobs.is_empty() {
        file.guess("The standalone tasks that run now never end, and no others start.");
    }
    if layout.hosts.iter().any(|(_, host)| host.tasks.iter().flatten().any(|it| it.boot_time)) {
        file.guess("Boot-time tasks are not simulated.");
    }
}

/// Gives each service its tasks' hosts. A host's other tasks become one job, of the size that the
/// services don't account for; those are returned with the host's number.
fn place_tasks(
    layout: &Layout<'_>,
    services: &mut BTreeMap<&str, Placed<'_>>,
) -> Vec<(u32, Resources)> {
    let mut jobs = Vec::new();
    for ((_, host), number) in layout.hosts.iter().zip(1..) {
        let (all, free) = (host.registration.registered, host.registration.remaining);
        let mut rest = Resources {
            cpu: all.cpu.saturating_sub(free.cpu),
            memory_mib: all.memory_mib.saturating_sub(free.memory_mib),
            gpus: 0,
        };
        let mut standalone = false;
        for task in host.tasks.iter().flatten().filter(|task| !task.stopping) {
            let Some(placed) = task.service.as_deref().and_then(|name| services.get_mut(name))
            else {
                standalone |= !task.boot_time;
                rest.gpus += task.shape.size.gpus;
                continue;
            };
            let size = placed.shape.size;
            rest.cpu = rest.cpu.saturating_sub(size.cpu);
            rest.memory_mib = rest.memory_mib.saturating_sub(size.memory_mib);
            placed.hosts.push(number);
            placed.protected |= task.protected;
        }
        jobs.extend(standalone.then_some((number, rest)));
    }
    jobs
}

impl Placed<'_> {
    fn write(&self, file: &mut File) {
        let (service, shape) = (self.service, &self.shape);
        let port = shape.ports.first().map(|&(Port::Tcp(port) | Port::Udp(port))| u32::from(port));
        file.table("[[service]]")
            .key("name", service.name.as_str())
            .key("cpu", shape.size.cpu)
            .key("memory", shape.size.memory_mib)
            .if_any("gpus", shape.size.gpus)
            .if_any("awsvpc", shape.awsvpc)
            .optional("port", port)
            .if_any("daemon", service.daemon);
        if service.daemon {
            return;
        }
        // A lone provider needs no weight, and what is left of a strategy must have some.
        let weightless = self.strategy.iter().all(|share| share.weight == 0);
        let share = |share: &&ProviderShare| {
            let weight = share.weight.max(weightless.into());
            let (name, base) = (share.provider.as_str(), share.base.min(QUOTA));
            let keys =
                [("name", Value::from(name)), ("base", base.into()), ("weight", weight.into())];
            BTreeMap::from(keys)
        };
        let tags = service.move_tag.as_deref().map(|value| BTreeMap::from([(MOVE_TAG, value)]));
        file.key("tasks", service.desired.min(QUOTA))
            .if_any("on_hosts", self.hosts.clone())
            .if_any("protected", self.protected)
            .key("minimum_percent", service.minimum_percent.min(100))
            .key("maximum_percent", service.maximum_percent.clamp(100, 1000))
            .optional("placement", service.placement.binpacks.then_some("binpack"))
            .optional("tags", tags)
            .if_any("capacity_providers", Vec::from_iter(self.strategy.iter().map(share)));
    }
}

/// False if some constraint had to be dropped.
fn write_constraints(service: &Service, layout: &Layout<'_>, file: &mut File) -> bool {
    let definition = service.definition();
    let mut platform = definition.into_iter().flat_map(|found| &found.platform);
    let architecture = platform.find(|(name, _)| *name == ARCHITECTURE).map(|&(_, value)| value);
    file.if_any("distinct_hosts", service.distinct_instance)
        .optional("requires.architecture", architecture);

    let all = service.member_of.iter().chain(definition.into_iter().flat_map(|r| &r.member_of));
    let kept = Vec::from_iter(all.clone().filter_map(|text| translate(text, layout)));
    let joined = if kept.len() > 1 { format!("({})", kept.join(") and (")) } else { kept.concat() };
    let fits = joined.len() <= MOST_EXPRESSION_BYTES;
    file.if_any("member_of", if fits { joined.as_str() } else { "" });
    fits && kept.len() == all.count()
}

/// The expression for the copy's hosts, if they have all that it asks about.
fn translate(text: &str, layout: &Layout<'_>) -> Option<String> {
    let zones = layout.zones();
    // A pattern might match real zones, and no simulated one.
    let zones_are_named = !text.contains(ZONE) || zones.iter().any(|zone| text.contains(zone));
    let is_copied = zones_are_named && !NOT_COPIED.iter().any(|subject| text.contains(subject));
    let rename = |text: String, (index, zone)| text.replace(zone, &zone_name(index));
    let text =
        zones.into_iter().filter(|zone| !zone.is_empty()).enumerate().fold(text.to_owned(), rename);
    (is_copied && text.parse::<Expression>().is_ok()).then_some(text)
}
