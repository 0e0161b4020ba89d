//! A host's states.
//!
//! ```text
//! Serving ⇄ spare → Retiring → terminated
//!    ↑                 │
//!    └── taken back ───┘
//! ```

use jiff::{SignedDuration, Timestamp};

use crate::model::{self, Lifecycle, Member, Registration, Snapshot, Status};

/// A run sets `ballast.retiring`, then drains. For this long an ACTIVE host with that attribute may
/// be between the two in another run, or be a stale read; after it, a crash left the attribute.
pub(crate) const RETIREMENT_SETTLES_IN: SignedDuration = SignedDuration::from_secs(120);
/// A run sees what the one before it did, and may choose otherwise for that. It leaves so new a choice
/// to the next scheduled run.
pub(crate) const RUNS_OVERLAP_FOR: SignedDuration = SignedDuration::from_secs(45);
/// An event that is delivered twice brings its second run within this time. What adds room waits no longer.
pub(crate) const SAME_MOMENT: SignedDuration = SignedDuration::from_secs(10);
/// How long a host is left alone after a retirement that would fail again.
pub(crate) const COOLDOWN: SignedDuration = SignedDuration::from_hours(6);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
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
    pub(crate) fn of(registration: &Registration, member: Option<&Member>, now: Timestamp) -> Self {
        let draining = registration.status == Status::Draining;
        let retiring_since = registration.attributes.retiring.map(|retirement| retirement.since);
        match (member.map(|member| member.lifecycle), retiring_since) {
            (None, _) if draining && registration.task_count > 0 => Self::Leaving,
            (None, _) if !registration.connected => Self::Gone,
            (Some(Lifecycle::Terminating), _) => Self::Leaving,
            _ if draining && registration.attributes.is_interrupted(now) => Self::Leaving,
            (Some(Lifecycle::InService), Some(_)) if draining => Self::Retiring,
            _ if draining => Self::Leaving,
            (None, _) => Self::Outside,
            (_, Some(since)) if now.duration_since(since) < RETIREMENT_SETTLES_IN => Self::Changing,
            _ => Self::Serving,
        }
    }

    pub(crate) fn in_snapshot(snapshot: &Snapshot, host: &model::Host, now: Timestamp) -> Self {
        let member = snapshot.groups.iter().find_map(|group| group.members.get(host.id()));
        Self::of(&host.registration, member, now)
    }

    /// ECS has no reason to move its tasks, and may give it more.
    pub(crate) fn keeps_its_tasks(self) -> bool {
        self.serves() || self == Self::Outside
    }

    pub(crate) fn serves(self) -> bool {
        matches!(self, Self::Serving | Self::TakenBack)
    }

    /// It is going by Ballast's choice.
    pub(crate) fn is_retiring(self) -> bool {
        matches!(self, Self::Retiring | Self::Changing)
    }
}
