//! The shapes in which slots are counted.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::fleet::observed::Workload;
use crate::model::{Resources, Shape};
use crate::settings::CapacitySettings;

/// The size of a slot when no service gives one, in CPU units and in MiB.
const DEFAULT_SIZE: u32 = 128;

/// Where a shape came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// The two shape variables.
    Settings,
    /// This service's task definition.
    Service(String),
    /// No service gave one.
    Default,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Settings => f.write_str("from the settings"),
            Self::Service(name) => write!(f, "from the service {name}"),
            Self::Default => f.write_str("the default, as no service gives a shape"),
        }
    }
}

/// Of the shapes that these workloads and the settings give, those that may have the fewest slots:
/// at least one.
pub(crate) fn shapes<'w>(
    workloads: impl Iterator<Item = &'w Workload<'w>>,
    settings: &CapacitySettings,
    fits: impl Fn(&Shape) -> bool,
) -> Vec<(Shape, Origin)> {
    let mut shapes = BTreeMap::new();
    for workload in workloads.filter(|_| settings.shape_is_auto()) {
        let Some(&Shape { size, awsvpc, all_gpus, .. }) = workload.shape() else { continue };
        let cpu = settings.cpu.unwrap_or(size.cpu);
        let memory_mib = settings.memory_mib.unwrap_or(size.memory_mib);
        let size = Resources { cpu, memory_mib, ..size };
        let shape = Shape { size, awsvpc, all_gpus, ports: Vec::new() };
        if fits(&shape) && size != Resources::default() {
            shapes.entry(shape).or_insert(workload.name());
        }
    }
    // A shape that another covers can't have fewer slots. The largest come first.
    let mut largest: Vec<(Shape, Origin)> = Vec::new();
    for (shape, service) in shapes.into_iter().rev() {
        let covers = |other: &Shape| {
            other.size.covers(shape.size)
                && other.awsvpc >= shape.awsvpc
                && other.all_gpus >= shape.all_gpus
        };
        if !largest.iter().any(|(other, _)| covers(other)) {
            largest.push((shape, Origin::Service(service.to_owned())));
        }
    }
    if largest.is_empty() { vec![fallback_shape(settings)] } else { largest }
}

pub(crate) fn fallback_shape(settings: &CapacitySettings) -> (Shape, Origin) {
    let size = Resources {
        gpus: 0,
        cpu: settings.cpu.unwrap_or(DEFAULT_SIZE),
        memory_mib: settings.memory_mib.unwrap_or(DEFAULT_SIZE),
    };
    let shape =
        Shape { size, awsvpc: settings.awsvpc_tasks_per_host.is_some(), ..Shape::default() };
    (shape, if settings.shape_is_auto() { Origin::Default } else { Origin::Settings })
}
