//! A file for each guarantee, in their order, and one for what the manual forbids.

mod cuts;
mod forbidden;
mod growth;
mod guesses;
mod messages;
mod moves;
mod progress;
mod releases;
mod second_run;
mod silence;
mod size;
mod stuck;

use ballast_lab::Mode;
pub(super) use cuts::registered_too_late;
pub(crate) use growth::HOURS_TO_LEVEL_OFF;
pub(super) use second_run::SecondRun;

use super::{Look, Terms, Violations};

/// After the last fault: an invocation's time-out, its message's return to the queue, and a step.
const RECOVERY_SECONDS: u64 = 30 + 180 + 5;
/// How much later than SQS the drainer may think a message is: its rest, and a retried send.
const CLOCK_SLACK_SECONDS: u64 = 5;

pub(super) trait Check {
    fn check(&mut self, look: &Look<'_>, violations: &mut Violations);
}

/// All but guarantee 6, which has to run the scaler itself.
pub(super) fn all<'a>(terms: &'a Terms<'a>) -> Vec<Box<dyn Check + 'a>> {
    let mut checks: Vec<Box<dyn Check>> = vec![
        Box::new(cuts::Cuts::new(terms)),
        Box::new(releases::Releases::new(terms)),
        Box::new(messages::Messages::new(terms)),
        Box::new(silence::Stops::new(terms)),
    ];
    if terms.mode.is_some() {
        checks.push(Box::new(size::Size::new(terms)));
        checks.push(Box::new(moves::Moves::new(terms)));
        checks.push(Box::new(silence::Shortages::new(terms)));
        checks.push(Box::new(forbidden::Forbidden::new(terms)));
    }
    if terms.mode == Some(Mode::Direct) {
        checks.push(Box::new(progress::Progress::new(terms)));
        checks.push(Box::new(guesses::Guesses::new(terms)));
    }
    checks
}

/// The manual's: a step that is later than this extends its drain's deadline.
fn lateness_tolerated(terms: &Terms<'_>) -> u64 {
    (terms.drain_seconds / 10).min(60)
}
