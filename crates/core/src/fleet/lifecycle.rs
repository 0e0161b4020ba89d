//! A host's states, and the transitions between them.
//!
//! ```text
//! Serving ⇄ spare → Retiring → terminated
//!    ↑                 │
//!    └── taken back ───┘
//! ```

use jiff::{SignedDuration, Timestamp};

use super::disruption::gate::Passed;
use super::index::Host;
use super::{Effects, Stay, Undo, Verdict};
use crate::model::{
    self, Attribute, Lifecycle, Member, Registration, Retirement, Snapshot, Status,
};

/// A run sets `ballast.retiring`, then drains. For this long an ACTIVE host with that attribute may
/// be between the two in another run, or be a stale read; after it, a crash left the attribute.
const RETIREMENT_SETTLES_IN: SignedDuration = SignedDuration::from_secs(120);
/// How long a host is left alone after a retirement that would fail again.
pub(super) const COOLDOWN: SignedDuration = SignedDuration::from_hours(6);
/// Any host that is taken back gets this long for ECS to use its room.
const SHORT_COOLDOWN: SignedDuration = SignedDuration::from_secs(50);
/// A host whose tasks did not start elsewhere is kept this long, although it may be empty.
const ROOM_TO_COME_BACK_FOR: SignedDuration = SignedDuration::from_hours(1);
const PROGRESS_NOTED_EVERY: SignedDuration = SignedDuration::from_mins(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// It is a member, and ACTIVE.
    Serving,
    /// It was retiring until this run, and serves again.
    TakenBack,
    /// Ballast drained it, and can take it back.
    Retiring,
    /// Another run is retiring it, or taking it back.
    Changing,
    /// It is terminating, or someone else drained it.
    Leaving,
    /// It is ACTIVE, and in none of the groups: it can take tasks, and is otherwise left alone.
    Outside,
    /// Its registration has outlived its instance, and counts for nothing.
    Gone,
}

impl State {
    pub(super) fn of(registration: &Registration, member: Option<&Member>, now: Timestamp) -> Self {
        let draining = registration.status == Status::Draining;
        let retiring_since = registration.attributes.retiring.map(|retirement| retirement.since);
        match (member.map(|member| member.lifecycle), retiring_since) {
            (None, _) if !registration.connected => Self::Gone,
            (Some(Lifecycle::Terminating), _) => Self::Leaving,
            (Some(Lifecycle::InService), Some(_)) if draining => Self::Retiring,
            _ if draining => Self::Leaving,
            (None, _) => Self::Outside,
            (_, Some(since)) if now.duration_since(since) < RETIREMENT_SETTLES_IN => Self::Changing,
            _ => Self::Serving,
        }
    }

    pub(super) fn in_snapshot(snapshot: &Snapshot, host: &model::Host, now: Timestamp) -> Self {
        let member = snapshot.groups.iter().find_map(|group| group.members.get(host.id()));
        Self::of(&host.registration, member, now)
    }

    /// ECS has no reason to move its tasks, and may give it more.
    pub(super) fn keeps_its_tasks(self) -> bool {
        self.serves() || self == Self::Outside
    }

    pub(super) fn serves(self) -> bool {
        matches!(self, Self::Serving | Self::TakenBack)
    }

    /// The transition of a host in a state that no rule acts on.
    pub(super) fn left_alone(self) -> Option<Transition> {
        match self {
            Self::Leaving => Some(Transition::LeaveAlone(Stay::Leaving)),
            Self::Changing => Some(Transition::LeaveAlone(Stay::Changing)),
            Self::Outside | Self::Gone => Some(Transition::LeaveAlone(Stay::NotInService)),
            Self::Serving | Self::TakenBack | Self::Retiring => None,
        }
    }

    /// It is going by Ballast's choice.
    pub(super) fn is_retiring(self) -> bool {
        matches!(self, Self::Retiring | Self::Changing)
    }
}

/// What a run does with one host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Transition {
    /// Not even its attributes are changed.
    LeaveAlone(Stay),
    /// It is not spare.
    Stay(Stay),
    /// It is spare, and waits out `SCALE_IN_AFTER` or else this obstacle.
    Spare(Option<Stay>),
    Retire(Passed),
    /// Its retirement goes on: it still has tasks, or else has this obstacle.
    KeepRetiring(Option<Stay>),
    /// It is empty, and is kept until the moved tasks of this service run.
    AwaitTasks(String),
    TakeBack(Undo),
    Terminate,
}

/// The work left on a host. It falls as each task begins to stop, and again as each stops.
pub(super) fn work_left(host: &Host<'_>) -> u32 {
    host.ecs.known_tasks().iter().map(|task| if task.stopping { 1 } else { 2 }).sum()
}

impl Transition {
    /// Adds what it takes to `effects`, and says what is done.
    pub(super) fn make(
        self,
        host: &Host<'_>,
        state: State,
        now: Timestamp,
        effects: &mut Effects,
    ) -> Verdict {
        let (ecs, attributes) = (host.ecs, &host.registration().attributes);
        let progress = Retirement { since: now, work: work_left(host) };
        // Left there, it would make an operator's later drain look like ours.
        let crash_left_it_retiring = state == State::Serving && attributes.retiring.is_some();
        if crash_left_it_retiring && !matches!(self, Self::Retire(_)) {
            effects.erase(ecs, Attribute::Retiring);
        }
        let stops_being_spare =
            !matches!(self, Self::LeaveAlone(_) | Self::Spare(_) | Self::Terminate);
        if attributes.spare_since.is_some() && stops_being_spare {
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
            Self::Retire(_) => {
                effects.write(ecs, Attribute::Retiring, progress);
                effects.drain(ecs);
                Verdict::Retire
            }
            Self::KeepRetiring(obstacle) => {
                if ecs.tasks.is_some()
                    && attributes.retiring.is_some_and(|last| progress.work < last.work)
                {
                    effects.write(ecs, Attribute::Retiring, progress);
                }
                obstacle.map_or(Verdict::Retiring, Verdict::Stay)
            }
            Self::AwaitTasks(service) => {
                // The wait is progress, or the host would seem to have been empty for too long.
                if attributes
                    .retiring
                    .is_some_and(|last| now.duration_since(last.since) >= PROGRESS_NOTED_EVERY)
                {
                    effects.write(ecs, Attribute::Retiring, progress);
                }
                Verdict::Stay(Stay::AwaitsTasks(service))
            }
            Self::TakeBack(why) => {
                effects.activate(ecs);
                effects.erase(ecs, Attribute::Retiring);
                let cooldown = match why {
                    Undo::Stalled | Undo::LongJob => Some(COOLDOWN),
                    Undo::NotBack(_) => Some(ROOM_TO_COME_BACK_FOR),
                    Undo::Needed | Undo::CannotEnd => Some(SHORT_COOLDOWN),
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
            Self::Terminate => {
                effects.terminate(host.id(), true);
                Verdict::Terminate
            }
        }
    }
}
