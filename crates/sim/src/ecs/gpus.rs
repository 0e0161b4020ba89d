//! A host's GPUs, which tasks take whole or share by their memory.

use crate::{HostType, TaskSpec};

/// How a task asks for GPUs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum GpuUse {
    /// Its `gpus` are its own.
    #[default]
    Whole,
    /// `ALL`: every GPU of its host, and at least one.
    All,
    /// It shares one GPU with other such tasks, and its containers together take so much of it.
    Shared { memory_mib: u32 },
}

/// The GPUs that tasks have taken.
#[derive(Debug, Clone, Default)]
pub(crate) struct Gpus {
    whole: u32,
    all: bool,
    /// The memory of each task that shares one, the oldest first.
    shares: Vec<u32>,
}

impl Gpus {
    pub(super) fn add(&mut self, task: &TaskSpec) {
        match task.gpu_use {
            GpuUse::Whole => self.whole += task.gpus,
            GpuUse::All => self.all = true,
            GpuUse::Shared { memory_mib } => self.shares.push(memory_mib),
        }
    }

    pub(super) fn remove(&mut self, task: &TaskSpec) {
        match task.gpu_use {
            GpuUse::Whole => self.whole -= task.gpus,
            GpuUse::All => self.all = false,
            GpuUse::Shared { memory_mib } => {
                if let Some(index) = self.shares.iter().position(|&share| share == memory_mib) {
                    self.shares.remove(index);
                }
            }
        }
    }

    pub(crate) fn dedicated(&self, host: &HostType) -> u32 {
        if self.all { host.gpus } else { self.whole }
    }

    /// The memory that is left on each shared GPU. Tasks are packed afresh, so a real host, where
    /// they stay put, can be more fragmented.
    pub(crate) fn shared(&self, host: &HostType) -> Vec<u32> {
        let mut left = Vec::new();
        for &share in &self.shares {
            match left.iter_mut().find(|left| **left >= share) {
                Some(left) => *left -= share,
                None => left.push(host.gpu_memory_mib.saturating_sub(share)),
            }
        }
        left
    }

    pub(crate) fn idle(&self, host: &HostType) -> u32 {
        host.gpus.saturating_sub(self.dedicated(host) + self.shared(host).len() as u32)
    }

    pub(super) fn hold(&self, host: &HostType, task: &TaskSpec) -> bool {
        match task.gpu_use {
            GpuUse::Whole => task.gpus == 0 || task.gpus <= self.idle(host),
            GpuUse::All => host.gpus > 0 && self.idle(host) == host.gpus,
            GpuUse::Shared { memory_mib } => {
                self.shared(host).into_iter().any(|left| left >= memory_mib)
                    || (self.idle(host) > 0 && host.gpu_memory_mib >= memory_mib)
            }
        }
    }
}
