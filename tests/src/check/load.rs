//! Whether the load repeats, and since when.

/// A day.
const LONGEST_PERIOD: usize = 1440;
/// A load is known to repeat once it has done so this often.
const REPEATS: usize = 3;

/// The load of each minute, as a number that is the same for the same load.
#[derive(Default)]
pub(super) struct Load {
    minutes: Vec<u64>,
    /// For each period from 1, how many minutes in a row have been like the one a period before.
    matches: Vec<usize>,
}

impl Load {
    /// `length` is the whole run's, in minutes.
    pub(super) fn new(length: usize) -> Self {
        Self { minutes: Vec::new(), matches: vec![0; (length / REPEATS).clamp(1, LONGEST_PERIOD)] }
    }

    pub(super) fn add(&mut self, load: u64) {
        for (matches, before) in self.matches.iter_mut().zip(self.minutes.iter().rev()) {
            *matches = if *before == load { *matches + 1 } else { 0 };
        }
        self.minutes.push(load);
    }

    /// For how many minutes nothing has changed.
    pub(super) fn steady_for(&self) -> usize {
        self.matches[0]
    }

    /// The period that has held for longest, and for how many minutes.
    pub(super) fn repetition(&self) -> Option<(usize, usize)> {
        let periods = (1..).zip(&self.matches).filter(|&(period, &n)| n >= REPEATS * period);
        let lengths = periods.map(|(period, matches)| (period, period + matches));
        lengths.max_by_key(|&(period, length)| (length, std::cmp::Reverse(period)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortest_period_of_the_longest_repetition_is_found() {
        let mut load = Load::new(200);
        (100..110).chain((0..100).map(|minute| minute % 20 / 10)).for_each(|n| load.add(n));
        assert_eq!((load.repetition(), load.steady_for()), (Some((20, 100)), 9));
        load.add(7);
        assert_eq!(load.repetition(), None);
    }
}
