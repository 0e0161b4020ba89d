//! What a run does with one host, and the effects that it takes.

use jiff::{SignedDuration, Timestamp};

use super::gate::Passed;
use crate::fleet::effects::Effects;
use crate::fleet::observed::{COOLDOWN, Host, RETIREMENT_SETTLES_IN, RUNS_OVERLAP_FOR, State};
use crate::fleet::reasons::{Stay, Undo, Verdict};
use crate::model::{Attribute, Retirement};

/// Any host that is taken back gets this long for ECS to use its room.
const SHORT_COOLDOWN: SignedDuration = SignedDuration::from_secs(50);
/// A host whose tasks did not start elsewhere is kept this long, although it may be empty.
const ROOM_TO_COME_BACK_FOR: SignedDuration = SignedDuration::from_hours(1);
const PROGRESS_NOTED_EVERY: SignedDuration = SignedDuration::from_mins(5);

/// What a run does with one host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Transition {
    /// Not even its attributes are changed.
    LeaveAlone(Stay),
    /// It is not spare.
    Stay(Stay),
    /// It is spare, and waits out `SCALE_IN_AFTER` or else this obstacle.
    Spare(Option<Stay>),
    Retire(Passed),
    /// The same, until the next run.
    SetAside(Passed),
    /// Its retirement goes on: it still has tasks, or else has this obstacle.
    KeepRetiring(Option<Stay>),
    /// It is empty, and is kept in case its tasks have to come back.
    Await(Stay),
    TakeBack(Undo),
    Terminate {
        decrement: bool,
    },
}

impl Transition {
    /// The transition of a host in a state that no rule acts on.
    pub(crate) fn left_alone(state: State) -> Option<Self> {
        match state {
            State::Leaving => Some(Self::LeaveAlone(Stay::Leaving)),
            State::Changing => Some(Self::LeaveAlone(Stay::Changing)),
            State::Outside | State::Gone => Some(Self::LeaveAlone(Stay::NotInService)),
            State::Serving | State::TakenBack | State::Retiring => None,
        }
    }

    /// Adds what it takes to `effects`, and says what is done.
    pub(crate) fn make(
        self,
        host: &Host<'_>,
        state: State,
        now: Timestamp,
        effects: &mut Effects,
    ) -> Verdict {
        let (ecs, attributes) = (host.ecs, &host.registration().attributes);
        let progress = Retirement { since: now, work: host.work_left };
        // Left there, it would make an operator's later drain look like ours.
        let crash_left_it_retiring = state == State::Serving && attributes.retiring.is_some();
        if crash_left_it_retiring {
            // Each run that has seen it erases it, and a slow one would erase a new retirement's.
            let until = attributes.rest_until.unwrap_or(now).max(now + RETIREMENT_SETTLES_IN);
            // A crowded host has no room for a cooldown, and is never retired.
            if !attributes.crowded {
                effects.write(ecs, Attribute::RestUntil, until.as_second());
            }
            effects.erase(ecs, Attribute::Retiring);
        }
        let stops_being_spare = |since: Timestamp| match self {
            Self::LeaveAlone(_) | Self::Spare(_) | Self::Terminate { .. } => false,
            _ => now.duration_since(since) >= RUNS_OVERLAP_FOR,
        };
        if attributes.spare_since.is_some_and(stops_being_spare) {
            effects.erase(ecs, Attribute::SpareSince);
        }
        match self {
            Self::LeaveAlone(why) | Self::Stay(why) => Verdict::Stay(why),
            Self::Spare(obstacle) => {
                if attributes.spare_since.is_none() {
                    effects.write(ecs, Attribute::SpareSince, now.as_second());
                }
                obstacle.map_or(Verdict::Spare, Verdict::Stay)
            }
            Self::Retire(_) | Self::SetAside(_) => {
                effects.write(ecs, Attribute::Retiring, progress);
                effects.drain(ecs);
                if matches!(self, Self::Retire(_)) { Verdict::Retire } else { Verdict::SetAside }
            }
            Self::KeepRetiring(obstacle) => {
                // ECS may have placed a task on an empty host just before the drain.
                let is_news = |last: Retirement| {
                    progress.work < last.work || (last.work == 0 && progress.work > 0)
                };
                if ecs.tasks.is_some() && attributes.retiring.is_some_and(is_news) {
                    effects.write(ecs, Attribute::Retiring, progress);
                }
                obstacle.map_or(Verdict::Retiring, Verdict::Stay)
            }
            Self::Await(what) => {
                // The wait is progress, or the host would seem to have been empty for too long.
                let is_due =
                    |last: Retirement| now.duration_since(last.since) >= PROGRESS_NOTED_EVERY;
                if attributes.retiring.is_some_and(is_due) {
                    effects.write(ecs, Attribute::Retiring, progress);
                }
                Verdict::Stay(what)
            }
            Self::TakeBack(why) => {
                effects.activate(ecs);
                effects.erase(ecs, Attribute::Retiring);
                let cooldown = match why {
                    Undo::Stalled | Undo::LongJob => Some(COOLDOWN),
                    Undo::NotBack(_) => Some(ROOM_TO_COME_BACK_FOR),
                    Undo::Needed
                    | Undo::Short(_)
                    | Undo::CannotEnd
                    | Undo::Unproven
                    | Undo::SetAside => Some(SHORT_COOLDOWN),
                    Undo::Kept
                    | Undo::MayNotMove(_)
                    | Undo::MinimumSize
                    | Undo::NotScaling
                    | Undo::Paused => None,
                };
                if let Some(cooldown) = cooldown {
                    effects.write(ecs, Attribute::RestUntil, (now + cooldown).as_second());
                }
                Verdict::TakeBack(why)
            }
            Self::Terminate { decrement } => {
                effects.terminate(host.id(), decrement);
                Verdict::Terminate
            }
        }
    }
}

/// What is done with some hosts.
pub(crate) type Transitions<'a> = Vec<(&'a Host<'a>, Transition)>;
