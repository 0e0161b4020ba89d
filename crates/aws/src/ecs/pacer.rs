//! Keeps a run to half of each of the account's ECS read budgets, which every caller shares.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// Half of the 20 calls a second that refill each bucket.
const BETWEEN_CALLS: Duration = Duration::from_millis(100);

/// How many calls of one bucket that pace allows in so much time, without its burst.
pub(crate) fn calls_in(time: Duration) -> usize {
    time.div_duration_f64(BETWEEN_CALLS) as usize
}

/// The sets of calls that ECS throttles together.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Bucket {
    HostsAndTasks,
    Services,
    Definitions,
}

#[derive(Debug)]
pub(super) struct Pacer {
    /// When each bucket would be full again.
    full_at: [Cell<Instant>; 3],
}

impl Pacer {
    pub(super) fn new() -> Self {
        Self { full_at: std::array::from_fn(|_| Cell::new(Instant::now())) }
    }

    pub(super) async fn take(&self, bucket: Bucket) {
        let half_burst = match bucket {
            Bucket::HostsAndTasks | Bucket::Services => 50,
            Bucket::Definitions => 25,
        };
        let now = Instant::now();
        let full_at = &self.full_at[bucket as usize];
        full_at.set(full_at.get().max(now) + BETWEEN_CALLS);
        let wait = (full_at.get() - now).saturating_sub(BETWEEN_CALLS * half_burst);
        if !wait.is_zero() {
            sleep_until(now + wait).await;
        }
    }
}
