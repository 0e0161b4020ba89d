//! A value with its recent past, for reads that lag.

use std::collections::VecDeque;

#[derive(Debug)]
pub(crate) struct History<T> {
    past: VecDeque<(u64, T)>,
    since_ms: u64,
    value: T,
}

impl<T> History<T> {
    pub(crate) fn new(now_ms: u64, value: T) -> Self {
        Self { past: VecDeque::new(), since_ms: now_ms, value }
    }

    pub(crate) fn now(&self) -> &T {
        &self.value
    }

    pub(crate) fn since_ms(&self) -> u64 {
        self.since_ms
    }

    /// Forgets what no read that lags by `most_lag_ms` could show.
    pub(crate) fn set(&mut self, now_ms: u64, value: T, most_lag_ms: u64) {
        while self.past.get(1).is_some_and(|(since, _)| since + most_lag_ms < now_ms) {
            self.past.pop_front();
        }
        let before = std::mem::replace(&mut self.value, value);
        if self.since_ms < now_ms {
            self.past.push_back((self.since_ms, before));
        }
        self.since_ms = now_ms;
    }

    /// `None` if it didn't exist yet.
    pub(crate) fn at(&self, ms: u64) -> Option<&T> {
        if ms >= self.since_ms {
            return Some(&self.value);
        }
        self.past.iter().rev().find(|(since, _)| ms >= *since).map(|(_, value)| value)
    }
}
