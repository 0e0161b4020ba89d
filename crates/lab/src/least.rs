//! The ideal to compare with: the fewest hosts that could do, if tasks could be cut up to fill them.

use ballast_sim::{HostType, TaskSpec};

/// The total reservation, plus `headroom` of the largest task, over the host's size, rounded up.
/// A task too large for the host counts for nothing, and one on a fixed port for a whole host.
pub(crate) fn least_hosts(demand: &[(&TaskSpec, u32)], host: &HostType, headroom: u32) -> u32 {
    let fits = |task: &TaskSpec| {
        task.cpu <= host.cpu && task.memory_mib <= host.memory_mib && task.gpus <= host.gpus
    };
    let tasks = || demand.iter().filter(|&&(task, count)| count > 0 && fits(task));
    let hosts = |size: u32, of: fn(&TaskSpec) -> u32| {
        let total: u64 = tasks().map(|&(task, n)| u64::from(of(task)) * u64::from(n)).sum();
        let largest = tasks().map(|(task, _)| u64::from(of(task))).max().unwrap_or(0);
        (total + largest * u64::from(headroom)).div_ceil(size.max(1).into()) as u32
    };
    let ports = tasks().filter(|(task, _)| task.port.is_some()).map(|&(_, count)| count);
    let by_size = [
        hosts(host.cpu, |task| task.cpu),
        hosts(host.memory_mib, |task| task.memory_mib),
        hosts(host.gpus, |task| task.gpus),
        hosts(host.interfaces, |task| task.awsvpc.into()),
    ];
    by_size.into_iter().chain(ports).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scarcest_resource_sets_the_least() {
        let on_port = TaskSpec { port: Some(80), ..TaskSpec::sized(1, 1) };
        for (task, count, headroom, least) in [
            (TaskSpec::sized(128, 128), 30, 2, 2),
            (TaskSpec::sized(128, 128), 31, 2, 3),
            (TaskSpec::sized(512, 128), 120, 2, 31),
            (TaskSpec::sized(1, 3840), 4, 0, 4),
            (TaskSpec::sized(4096, 1), 4, 2, 0),
            (TaskSpec::sized(128, 128), 0, 2, 0),
            (on_port, 5, 2, 5),
        ] {
            let demand = [(&task, count)];
            assert_eq!(least_hosts(&demand, &HostType::default(), headroom), least, "{demand:?}");
        }
    }
}
