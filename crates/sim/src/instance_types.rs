//! EC2's instance types.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::{Architecture, HostType};

/// The operating system keeps the rest of each 16 MiB.
const REGISTERED_OF_16: u32 = 15;

static TABLE: LazyLock<BTreeMap<&str, InstanceType<'static>>> = LazyLock::new(|| {
    let rows = include_str!("instance_types.txt").lines().filter_map(InstanceType::parse);
    rows.map(|row| (row.name, row)).collect()
});

/// The hardware, of which a host registers only a part.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct InstanceType<'a> {
    pub name: &'a str,
    pub architecture: Architecture,
    pub vcpus: u32,
    pub memory_mib: u32,
    /// The host's own is one of them.
    pub interfaces: u32,
    pub gpus: u32,
    /// Of each GPU.
    pub gpu_memory_mib: u32,
    /// The awsvpc tasks that it holds with a trunk, if it can have one. No call shows this.
    with_trunk: Option<u32>,
}

impl<'a> InstanceType<'a> {
    pub(crate) fn named(name: &str) -> Option<Self> {
        TABLE.get(name).copied()
    }

    /// The hardware that would register as this host does.
    pub(crate) fn made_up(host: &'a HostType) -> Self {
        Self {
            name: &host.name,
            architecture: host.architecture,
            vcpus: host.cpu.div_ceil(1024),
            memory_mib: host.memory_mib.saturating_mul(16).div_ceil(REGISTERED_OF_16),
            interfaces: host.interfaces.saturating_add(1),
            gpus: host.gpus,
            gpu_memory_mib: host.gpu_memory_mib,
            with_trunk: None,
        }
    }

    fn parse(row: &'a str) -> Option<Self> {
        let mut cells = row.split(' ');
        let (name, is_arm) = (cells.next()?, cells.next()? == Architecture::Arm64.name());
        let mut number = || cells.next()?.parse::<u32>().ok();
        Some(Self {
            name,
            architecture: if is_arm { Architecture::Arm64 } else { Architecture::X86_64 },
            vcpus: number()?,
            memory_mib: number()?,
            interfaces: number()?,
            with_trunk: number().filter(|&tasks| tasks > 0),
            gpus: number().unwrap_or(0),
            gpu_memory_mib: number().unwrap_or(0),
        })
    }
}

impl HostType {
    /// A real instance type, without a trunk, that joins in 90 s.
    pub fn named(name: &str) -> Option<Self> {
        let real = InstanceType::named(name)?;
        Some(Self {
            name: name.to_owned(),
            gpus: real.gpus,
            gpu_memory_mib: real.gpu_memory_mib,
            interfaces: real.interfaces - 1,
            architecture: real.architecture,
            ..Self::sized(real.vcpus * 1024, real.memory_mib * REGISTERED_OF_16 / 16)
        })
    }

    /// As launched with `awsvpcTrunking` on, which does nothing for a type that can't have a trunk.
    pub fn with_trunking(mut self) -> Self {
        if let Some(tasks) = InstanceType::named(&self.name).and_then(|real| real.with_trunk) {
            (self.trunk, self.interfaces) = (true, tasks);
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_read() {
        let rows = include_str!("instance_types.txt").lines().filter(|row| !row.starts_with('#'));
        assert_eq!(rows.count(), TABLE.len());
        assert!(TABLE.keys().all(|name| HostType::named(name).is_some_and(|host| host.cpu > 0)));
    }

    #[test]
    fn a_type_has_its_own_size_and_limit_of_awsvpc_tasks() {
        for (name, expected) in [
            ("m5.xlarge", (4096, 15_360, 0, 3, 20)),
            ("t3.medium", (2048, 3840, 0, 2, 2)),
            ("g4dn.12xlarge", (49_152, 184_320, 4, 7, 7)),
            ("g5.xlarge", (4096, 15_360, 1, 3, 6)),
            ("m7i-flex.large", (2048, 7680, 0, 2, 4)),
            ("i4i.2xlarge", (8192, 61_440, 0, 3, 28)),
        ] {
            let host = HostType::named(name).unwrap();
            let with_trunk = host.clone().with_trunking().interfaces;
            let found = (host.cpu, host.memory_mib, host.gpus, host.interfaces, with_trunk);
            assert_eq!(found, expected, "{name}");
        }
        assert_eq!(HostType::named("c7gn.large").unwrap().architecture, Architecture::Arm64);
    }
}
