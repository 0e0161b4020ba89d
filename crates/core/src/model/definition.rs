//! Task definitions, and the shapes that they give.

use super::{Port, Resources, Shape};

/// What a task definition asks of a host.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Definition {
    pub shape: Shape,
    pub member_of: Vec<String>,
    /// The architecture and the operating system, as attributes and their values.
    pub platform: Vec<(&'static str, &'static str)>,
    /// The agent's capabilities that its `requiresAttributes` names.
    pub capabilities: Vec<String>,
}

/// What one container of a task definition asks for.
#[derive(Debug, Clone, Default)]
pub struct ContainerSize {
    pub cpu: u32,
    /// `memory`, the hard limit.
    pub memory_mib: Option<u32>,
    /// `memoryReservation`, the soft limit.
    pub memory_reservation_mib: Option<u32>,
    pub gpus: Gpus,
    /// Its fixed host ports.
    pub ports: Vec<Port>,
}

/// What a container asks of its host's GPUs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Gpus {
    #[default]
    None,
    Whole(u32),
    All,
    /// A part of one. All of a task's containers that share get the same GPU.
    Shared,
}

impl Gpus {
    /// Reads a GPU requirement's `value`, which one with a `sharingStrategy` lacks.
    pub fn read(value: &str) -> Self {
        match value.parse() {
            Ok(count) => Self::Whole(count),
            Err(_) if value.eq_ignore_ascii_case("ALL") => Self::All,
            Err(_) => Self::Shared,
        }
    }
}

impl Shape {
    /// Adds up a task definition as the ECS agent does: a task-level size wins over the sum of the
    /// containers', and a container's soft limit over its hard one.
    pub fn of_task(
        cpu: Option<&str>,
        memory: Option<&str>,
        awsvpc: bool,
        containers: &[ContainerSize],
    ) -> Self {
        let sum =
            |of: fn(&ContainerSize) -> u32| containers.iter().map(of).fold(0, u32::saturating_add);
        let memory_of = |c: &ContainerSize| {
            c.memory_reservation_mib.filter(|&soft| soft > 0).or(c.memory_mib).unwrap_or(0)
        };
        let asks = |gpus| containers.iter().any(|c| c.gpus == gpus);
        let whole = sum(|c| if let Gpus::Whole(count) = c.gpus { count } else { 0 });
        let all_gpus = asks(Gpus::All);
        let size = Resources {
            gpus: if all_gpus { 1 } else { whole.saturating_add(asks(Gpus::Shared).into()) },
            cpu: task_size(cpu, "vcpu").unwrap_or_else(|| sum(|c| c.cpu)),
            memory_mib: task_size(memory, "gb").unwrap_or_else(|| sum(memory_of)),
        };
        // An awsvpc task has its own address, so its ports are not the host's.
        let ports = containers.iter().filter(|_| !awsvpc).flat_map(|c| c.ports.clone()).collect();
        Self { size, all_gpus, awsvpc, ports }
    }
}

/// Reads "512", or a number of `unit`s worth 1024 each, such as "0.5 vCPU".
fn task_size(text: Option<&str>, unit: &str) -> Option<u32> {
    let text = text?.trim().to_ascii_lowercase();
    let size = match text.strip_suffix(unit) {
        Some(units) => (units.trim().parse::<f64>().ok()? * 1024.0) as u32,
        None => text.parse().ok()?,
    };
    (size > 0).then_some(size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_soft_limit_of_zero_is_none() {
        let (memory_mib, memory_reservation_mib) = (Some(900), Some(0));
        let container = ContainerSize { memory_mib, memory_reservation_mib, ..Default::default() };
        assert_eq!(Shape::of_task(None, None, false, &[container]).size.memory_mib, 900);
    }

    #[test]
    fn containers_that_share_take_one_gpu_between_them() {
        for (values, expected) in [
            (&["2", "1"][..], (3, false)),
            (&["", ""], (1, false)),
            (&["", "2", ""], (3, false)),
            (&["ALL"], (1, true)),
        ] {
            let container =
                |value: &&str| ContainerSize { gpus: Gpus::read(value), ..Default::default() };
            let shape =
                Shape::of_task(None, None, false, &Vec::from_iter(values.iter().map(container)));
            assert_eq!((shape.size.gpus, shape.all_gpus), expected, "{values:?}");
        }
    }

    #[test]
    fn a_task_level_size_wins_over_the_containers() {
        let containers = [
            ContainerSize {
                cpu: 100,
                memory_mib: Some(900),
                memory_reservation_mib: Some(300),
                gpus: Gpus::Whole(1),
                ports: vec![Port::Tcp(80)],
            },
            ContainerSize { cpu: 28, memory_mib: Some(50), ..ContainerSize::default() },
        ];
        for (cpu, memory, expected) in [
            (None, None, (128, 350)),
            (Some("512"), None, (512, 350)),
            (Some("0"), Some("2048"), (128, 2048)),
            (Some(".25 vCPU"), Some("3GB"), (256, 3072)),
        ] {
            let Shape { size, ports, .. } = Shape::of_task(cpu, memory, false, &containers);
            assert_eq!((size.cpu, size.memory_mib), expected);
            assert_eq!((size.gpus, ports), (1, vec![Port::Tcp(80)]));
        }
        assert_eq!(Shape::of_task(None, None, true, &containers).ports, []);
    }
}
