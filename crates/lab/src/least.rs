//! The ideal to compare with: the fewest hosts that could do, if tasks could be cut up to fill them.

use ballast_sim::{GpuUse, HostType, TaskSpec};

/// The total reservation, plus `headroom` of the largest task, over the host's size, rounded up.
/// A task too large for the host counts for nothing, and one on a fixed port for a whole host.
pub(crate) fn least_hosts(demand: &[(&TaskSpec, u32)], host: &HostType, headroom: u32) -> u32 {
    // In MiB of their memory, as tasks can share one.
    let one_gpu = host.gpu_memory_mib.max(1);
    let all_gpus = one_gpu.saturating_mul(host.gpus);
    let of_gpus = |task: &TaskSpec| match task.gpu_use {
        GpuUse::Whole => one_gpu.saturating_mul(task.gpus),
        GpuUse::All => all_gpus.max(one_gpu),
        GpuUse::Shared { memory_mib } => memory_mib,
    };
    let fits = |task: &TaskSpec| {
        task.cpu <= host.cpu && task.memory_mib <= host.memory_mib && of_gpus(task) <= all_gpus
    };
    let tasks = || demand.iter().filter(|&&(task, count)| count > 0 && fits(task));
    let hosts = |size: u32, of: &dyn Fn(&TaskSpec) -> u32| {
        let total: u64 = tasks().map(|&(task, n)| u64::from(of(task)) * u64::from(n)).sum();
        let largest = tasks().map(|(task, _)| u64::from(of(task))).max().unwrap_or(0);
        (total + largest * u64::from(headroom)).div_ceil(size.max(1).into()) as u32
    };
    let ports = tasks().filter(|(task, _)| task.port.is_some()).map(|&(_, count)| count);
    let by_size = [
        hosts(host.cpu, &|task| task.cpu),
        hosts(host.memory_mib, &|task| task.memory_mib),
        hosts(all_gpus, &of_gpus),
        hosts(host.interfaces, &|task| task.awsvpc.into()),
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

    #[test]
    fn a_task_takes_whole_gpus_all_of_a_hosts_or_a_share_of_one() {
        let host = HostType { gpus: 4, gpu_memory_mib: 16_000, ..HostType::default() };
        let least = |gpu_use| {
            let task = TaskSpec { gpus: 1, gpu_use, ..TaskSpec::sized(1, 1) };
            least_hosts(&[(&task, 24)], &host, 0)
        };
        let uses = [GpuUse::Whole, GpuUse::All, GpuUse::Shared { memory_mib: 8000 }];
        assert_eq!(uses.map(least), [6, 24, 3]);
    }
}
