//! Plays a case, and judges it by the guarantees of `docs/guarantees.md`.
//!
//! The checks read the simulator's state. Their limits come from the guarantees' words and from the
//! operator's settings, never from the functions' code, and no log line excuses anything.

mod alarms;
mod case;
mod figures;
mod guarantees;
mod load;
mod look;
mod terms;
#[cfg(test)]
mod tests;
mod timeline;
mod violation;

use ballast_lab::{Mode, Play, Rig, Transport};
use ballast_sim::virtual_time;

pub use case::{Case, HEADER_PREFIX, Header, header_of};
use figures::Figures;
pub use figures::Miss;
pub(crate) use guarantees::HOURS_TO_LEVEL_OFF;
use look::{Look, Past};
use terms::Terms;
use timeline::Timeline;
use violation::Violations;
pub use violation::{Breach, Violation};

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
/// Between two looks at the cluster. What happens in between is in the simulator's record.
const LOOK_SECONDS: u64 = 15;

/// What came of a case.
#[derive(Debug, Default, PartialEq)]
pub struct Verdict {
    pub violations: Vec<Violation>,
    /// The case's own bounds that it missed.
    pub misses: Vec<Miss>,
    pub calls: u64,
    /// Hosts that the drainer released.
    pub releases: usize,
    /// Of those, the ones that registered in their last moments, took a task, and cut it.
    pub late_registrations: usize,
    /// A group rose for hours, and a longer run of the same seed showed that this ended.
    pub levelled_off: bool,
}

impl Verdict {
    pub fn has_passed(&self) -> bool {
        self.violations.is_empty() && self.misses.is_empty()
    }
}

/// The error is what is wrong with the case itself.
pub fn judge(case: &Case) -> Result<Verdict, String> {
    play(case, None, |_| {})
}

/// The same, with what the world did and what the functions decided, in order.
pub fn judge_with_timeline(case: &Case) -> Result<(Verdict, String), String> {
    let mut timeline = Timeline::default();
    let verdict = play(case, Some(&mut timeline), |_| {})?;
    Ok((verdict, timeline.into_text()))
}

/// `meddle` is called before each stretch of time, for a test to do what no scenario can.
fn play(
    case: &Case,
    mut timeline: Option<&mut Timeline>,
    mut meddle: impl FnMut(&mut Rig),
) -> Result<Verdict, String> {
    let Case { scenario, header } = case;
    if header.mode == Mode::Managed {
        return Err("Ballast doesn't run in the mode `managed`".into());
    }
    virtual_time(async {
        let transport = if header.sdk { Transport::Sdk } else { Transport::Direct };
        let rig = Rig::with(scenario.sim(header.seed), transport);
        let mut play =
            Play::start(scenario, header.mode, header.seed, rig).map_err(|e| e.to_string())?;
        if header.drainer_only {
            play.rig.lambda.scheduled = None;
        }
        let terms = Terms::new(case);
        let mut checks = guarantees::all(&terms);
        let second_run = guarantees::SecondRun::new(&terms, header.twice_every);
        let (mut past, mut figures) = (Past::default(), Figures::default());
        let mut violations = Violations::default();

        for now in (0..=terms.end()).step_by(LOOK_SECONDS as usize) {
            play.run_to(now).await;
            violations.now = now;
            let known = violations.found.len();
            {
                let (world, log) = (&mut *play.rig.world(), play.rig.log.take());
                let events = std::mem::take(&mut world.record.events);
                let look = Look::take(world, log, &mut past);
                checks.iter_mut().for_each(|check| check.check(&look, &mut violations));
                figures.add(&look);
                timeline.iter_mut().for_each(|lines| lines.add(&events, &look.log));
            }
            meddle(&mut play.rig);
            second_run.check(&play.rig, &mut violations).await;
            if let Some(lines) = &mut timeline {
                lines.add_violations(&violations.found[known..], &play.rig.world());
            }
        }

        let world = play.rig.world();
        timeline.iter_mut().for_each(|lines| lines.add_cluster(terms.end(), &world));
        Ok(Verdict {
            violations: violations.found,
            misses: figures.misses(header, &world)?,
            calls: world.record.calls_to(""),
            releases: figures.releases,
            late_registrations: figures.late_registrations,
            levelled_off: false,
        })
    })
}
