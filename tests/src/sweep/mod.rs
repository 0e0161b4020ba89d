//! The seeded fault sweeps. A seed generates a scenario file, which the checker plays and judges.
//! The same seed always gives the same file and the same run.

mod common;
mod dice;
mod draft;
mod draining;
mod everyday;
mod scaling;
mod shrink;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use draft::Draft;
pub use shrink::shrink;

use crate::check::{Breach, Case, HOURS_TO_LEVEL_OFF, Verdict, judge};

/// One seed in so many calls the simulator through the SDK, which is much slower.
const SDK_EVERY: u64 = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// The drainer alone, through long outages.
    Draining,
    /// Both functions, in each mode.
    Scaling,
    /// The same in `direct` mode, while hosts are replaced.
    Rollouts,
    /// A rollout with no fault, which must finish.
    Everyday,
}

impl Target {
    pub const ALL: [Self; 4] = [Self::Draining, Self::Scaling, Self::Rollouts, Self::Everyday];

    pub fn name(self) -> &'static str {
        match self {
            Self::Draining => "draining",
            Self::Scaling => "scaling",
            Self::Rollouts => "rollouts",
            Self::Everyday => "everyday",
        }
    }

    pub fn draft(self, seed: u64) -> Draft {
        self.draft_with(seed, 0)
    }

    fn draft_with(self, seed: u64, more_hours: u32) -> Draft {
        let dice = &mut dice::Dice::new(seed);
        let mut draft = match self {
            Self::Draining => draining::draft(dice),
            Self::Scaling => scaling::draft(dice, false, more_hours),
            Self::Rollouts => scaling::draft(dice, true, more_hours),
            Self::Everyday => everyday::draft(dice, more_hours),
        };
        draft.scenario["about"] = format!("from seed {seed} of the {} sweep", self.name()).into();
        draft.header["seed"] = seed.into();
        draft.header["sdk"] = seed.is_multiple_of(SDK_EVERY).then_some(true).into();
        draft
    }

    pub fn judge(self, seed: u64) -> Verdict {
        self.play(seed).1
    }

    /// The seed's verdict, and the file that it is of. One that seems to keep growing is played for longer.
    ///
    /// # Panics
    /// If the generator has written a file that is refused.
    pub fn play(self, seed: u64) -> (Draft, Verdict) {
        let play = |more_hours| {
            let draft = self.draft_with(seed, more_hours);
            let verdict = Case::read(&draft.to_string()).and_then(|case| judge(&case));
            let verdict =
                verdict.unwrap_or_else(|why| panic!("{draft}\nseed {seed} is refused: {why}"));
            (draft, verdict)
        };
        let grows = |it: &Verdict| it.violations.iter().any(|it| it.breach == Breach::KeepsGrowing);
        let (draft, verdict) = play(0);
        if !grows(&verdict) || verdict.violations.len() > 1 {
            return (draft, verdict);
        }
        let (draft, verdict) = play(HOURS_TO_LEVEL_OFF + 4);
        (draft, Verdict { levelled_off: !grows(&verdict), ..verdict })
    }
}

/// Each seed's verdict, in order.
pub fn sweep(target: Target, seeds: Range<u64>) -> Vec<(u64, Verdict)> {
    on_all_cores(&Vec::from_iter(seeds), |&seed| (seed, target.judge(seed)))
}

/// The seeds that have each breach.
pub fn by_breach(verdicts: &[(u64, Verdict)]) -> BTreeMap<Breach, Vec<u64>> {
    let mut seeds = BTreeMap::<_, Vec<_>>::new();
    for (seed, verdict) in verdicts {
        verdict
            .violations
            .iter()
            .for_each(|found| seeds.entry(found.breach).or_default().push(*seed));
    }
    seeds
}

/// The results are in the order of the items.
pub fn on_all_cores<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(indices.map_while(|index| Some((index, work(items.get(index)?)))))
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let results = std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..cores).map(|_| scope.spawn(worker)));
        let join = |thread: std::thread::ScopedJoinHandle<'_, _>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        BTreeMap::from_iter(threads.into_iter().flat_map(join))
    });
    results.into_values().collect()
}
