//! A group's scaling activities.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Work {
    Launch(usize),
    FailedLaunch,
    Termination(usize),
    /// A scale-in that found every instance protected.
    BlockedScaleIn,
    WarmPoolLaunch,
    Attachment(usize),
    Detachment(usize),
    Standby(usize),
}

#[derive(Debug)]
pub(crate) struct Activity {
    pub(crate) work: Work,
    pub(crate) started_at: u64,
    pub(crate) ended_at: Option<u64>,
    /// Its instance ended, or began to, before it was in service; or is retained.
    pub(super) cancelled: bool,
    /// A lifecycle hook holds its instance.
    pub(super) in_hook: bool,
}

impl Activity {
    pub(crate) fn begin(work: Work, now: u64) -> Self {
        let ended_at = (!matches!(work, Work::Launch(_) | Work::Termination(_))).then_some(now);
        Self {
            work,
            started_at: now,
            ended_at,
            cancelled: work == Work::BlockedScaleIn,
            in_hook: false,
        }
    }

    /// Its `StatusCode`.
    pub(crate) fn status(&self) -> &'static str {
        match (self.work, self.ended_at) {
            (Work::FailedLaunch, _) => "Failed",
            _ if self.cancelled => "Cancelled",
            (_, Some(_)) => "Successful",
            (Work::Launch(_), None) if self.in_hook => "MidLifecycleAction",
            (Work::Launch(_), None) => "PreInService",
            (_, None) if self.in_hook => "MidTerminatingLifecycleAction",
            (_, None) => "InProgress",
        }
    }
}
