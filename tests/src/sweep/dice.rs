//! A seed's choices.

use std::ops::RangeInclusive;

use fastrand::Rng;

pub(super) struct Dice(Rng);

impl Dice {
    /// The simulator draws from the seed itself, so this draws from a fork of it.
    pub(super) fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed).fork())
    }

    pub(super) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())].clone()
    }

    pub(super) fn number(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.0.u32(range)
    }

    pub(super) fn one_in(&mut self, times: u32) -> bool {
        self.0.u32(..times) == 0
    }

    /// The value once in so many times, and otherwise nothing, which leaves its key out.
    pub(super) fn rarely<T>(&mut self, times: u32, value: T) -> Option<T> {
        self.one_in(times).then_some(value)
    }

    /// A minute with two decimals.
    pub(super) fn moment(&mut self, minutes: RangeInclusive<f64>) -> f64 {
        hundredths(minutes.start() + self.0.f64() * (minutes.end() - minutes.start()))
    }

    /// A chance above 0.
    pub(super) fn chance(&mut self, most: f64) -> f64 {
        (self.0.f64() * most * 1000.0).floor().max(1.0) / 1000.0
    }

    pub(super) fn shuffle<T>(&mut self, items: &mut [T]) {
        self.0.shuffle(items);
    }
}

pub(super) fn hundredths(number: f64) -> f64 {
    (number * 100.0).round() / 100.0
}
