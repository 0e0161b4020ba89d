//! A service's desired count over time.

use std::f64::consts::TAU;

use fastrand::Rng;

use crate::input::seconds;
use crate::scenario::Service;

/// When the service's desired count changes, and to what.
pub(super) fn counts(service: &Service, minutes: u32, rng: &mut Rng) -> Vec<(u64, u32)> {
    let (phase, offset) = (rng.f64() * TAU, rng.u64(..60));
    let second = |minute: u32| if minute == 0 { 0 } else { seconds(minute) + offset };
    let mut counts = service.replay.clone();
    counts.extend(service.steps.iter().map(|step| (second(step.at.0), step.tasks.0)));
    if let Some(wave) = service.wave {
        let (low, high) = (f64::from(wave.low.0), f64::from(wave.high.0));
        counts.extend((0..minutes).map(|minute| {
            let angle = phase + TAU * f64::from(minute) / f64::from(wave.minutes.0);
            (second(minute), (low + (high - low) * (1.0 + angle.sin()) / 2.0).round() as u32)
        }));
        counts.dedup_by_key(|&mut (_, tasks)| tasks);
    }
    counts
}
