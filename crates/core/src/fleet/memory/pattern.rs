//! What is remembered of a load in order to keep room for it: its steep rises, batches and deployments.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::History;

/// CPU units, MiB, GPUs and network interfaces.
pub(crate) type Load = [u64; 4];

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pattern {
    /// The level of some minutes ago, and each change since.
    pub(crate) recent: Vec<(Timestamp, Level)>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) rises: SteepRises,
    /// The standalone tasks that began together, each time as a rise from nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) batches: SteepRises,
    /// The extra tasks that rolling updates may start.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) deployments: History,
    /// Those that they want now.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) extra: Load,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// So many tasks, and what they reserve together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Level {
    pub(crate) tasks: u64,
    pub(crate) load: Load,
}

/// The oldest first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SteepRises(pub(crate) Vec<SteepRise>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SteepRise {
    pub(crate) at: Timestamp,
    /// When it last grew.
    pub(crate) until: Timestamp,
    pub(crate) from: Level,
    pub(crate) to: Level,
    /// If it is a batch of jobs: the slots for the largest and those of over half that, each of which holds any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) largest: Level,
}

impl Level {
    /// What it has beyond `other`.
    pub(crate) fn above(self, other: Self) -> Self {
        let load = std::array::from_fn(|nth| self.load[nth].saturating_sub(other.load[nth]));
        Self { tasks: self.tasks.saturating_sub(other.tasks), load }
    }

    /// The lesser of the two, in each amount.
    pub(crate) fn min_each(self, other: Self) -> Self {
        self.above(self.above(other))
    }

    /// The load of its average task. It is in integers, so that like tasks compare as equal.
    pub(crate) fn of_one(self) -> Load {
        self.load.map(|all| all / self.tasks.max(1))
    }

    /// What one of its tasks takes of a host of this size, on average.
    pub(crate) fn share_of_one(self, host: Load) -> f64 {
        Self { tasks: 1, load: self.of_one() }.in_hosts(host)
    }

    /// The one whose tasks take more of such a host each, or else that has more.
    pub(crate) fn or_larger(self, other: Self, host: Load) -> Self {
        let rank = |it: Self| (it.share_of_one(host), it.tasks);
        if rank(other) > rank(self) { other } else { self }
    }

    /// How many hosts of this size it would fill.
    pub(crate) fn in_hosts(self, host: Load) -> f64 {
        let amounts = self.load.into_iter().zip(host).filter(|&(_, host)| host > 0);
        amounts.map(|(load, host)| load as f64 / host as f64).fold(0.0, f64::max)
    }
}

impl SteepRise {
    pub(crate) fn size(&self) -> Level {
        self.to.above(self.from)
    }
}
