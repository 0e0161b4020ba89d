//! What a check can find.

use std::fmt;

/// A way of breaking a guarantee.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    CutEarly,
    StoppedEarly,
    DrainShortened,
    ReleasedLate,
    MessageLost,
    DeadLetter,
    MessagesMultiply,
    QueueStaysFull,
    OutOfBounds,
    KeepsGrowing,
    NeverSettles,
    MovedShortService,
    BelowMinimum,
    NoTaskLeft,
    TerminatedWork,
    Repeated,
    Reversed,
    TaskWaits,
    UnusedHosts,
    NoMetric,
    NoLogLine,
    StopWithoutAlarm,
    CutWithoutAlarm,
    /// The scaler did what the manual says that it never does. No guarantee has a number for that.
    Forbidden,
}

impl Breach {
    pub fn guarantee(self) -> Option<u8> {
        use Breach::*;
        match self {
            CutEarly | StoppedEarly | DrainShortened => Some(1),
            ReleasedLate => Some(2),
            MessageLost | DeadLetter | MessagesMultiply | QueueStaysFull => Some(3),
            OutOfBounds | KeepsGrowing | NeverSettles => Some(4),
            MovedShortService | BelowMinimum | NoTaskLeft | TerminatedWork => Some(5),
            Repeated | Reversed => Some(6),
            TaskWaits => Some(7),
            UnusedHosts => Some(8),
            NoMetric | NoLogLine | StopWithoutAlarm | CutWithoutAlarm => Some(9),
            Forbidden => None,
        }
    }
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.guarantee() {
            Some(number) => write!(f, "{number}-{self:?}"),
            None => write!(f, "{self:?}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Violation {
    pub breach: Breach,
    /// The second at which it was seen.
    pub at: u64,
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {} s: {}", self.breach, self.at, self.detail)
    }
}

/// The first violation of each kind. A run goes on after one, so that none hides another.
#[derive(Debug, Default)]
pub(super) struct Violations {
    pub(super) now: u64,
    pub(super) found: Vec<Violation>,
}

impl Violations {
    pub(super) fn add(&mut self, breach: Breach, detail: impl Into<String>) {
        if self.found.iter().all(|violation| violation.breach != breach) {
            self.found.push(Violation { breach, at: self.now, detail: detail.into() });
        }
    }
}
