//! What the cluster's tasks really use.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

/// The cluster's `CPUUtilization` and `MemoryUtilization`, in percent, by the start of each minute.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Utilization {
    pub cpu: BTreeMap<Timestamp, f64>,
    pub memory: BTreeMap<Timestamp, f64>,
}

impl Utilization {
    /// How far back points are read. CloudWatch may get them some minutes late.
    pub const READ_FOR: SignedDuration = SignedDuration::from_mins(15);
}
