//! Promises 1 to 5, checked against what really happened in the simulator.

use std::collections::BTreeMap;

use ballast_lab::SCALER;
use ballast_sim::{Ending, Fate, World};

/// One step after the last fault: an invocation's time-out, the message's return, and the step.
const RECOVERY_SECONDS: u64 = 30 + 180 + 5;
/// One step with no faults.
const STEP_SECONDS: u64 = 5;
/// How much later than SQS the drainer may think a message is: its rest, and a retried send.
const CLOCK_SLACK_SECONDS: u64 = 5;
/// The most that a read is stale, and the calls between the last look and the release.
const UNSEEN_SECONDS: u64 = 4 + 26;

#[derive(Debug, Default)]
pub(super) struct Checker {
    pub(super) timeout: u64,
    pub(super) stop_before: u64,
    /// When the faults stop.
    pub(super) calm_at: u64,
    /// When each Spot warning was given.
    pub(super) warnings: BTreeMap<String, u64>,
    pub(super) releases: usize,
    pub(super) late_registrations: usize,
    /// A long fault of Lambda or SQS may make dead letters.
    pub(super) dead_letters_are_redriven: bool,
    /// When StopTask first took effect on each host.
    pub(super) first_stops: BTreeMap<String, u64>,
    /// When a message about each host last came late, which alone may move its deadline.
    late_at: BTreeMap<String, u64>,
    /// When the termination of each host began.
    notices: BTreeMap<String, u64>,
    endings_checked: usize,
}

impl Checker {
    pub(super) fn check(&mut self, world: &mut World) -> Result<(), String> {
        let mut late = std::mem::take(&mut world.queue.overdue);
        late.retain(|delivery| delivery.seconds + 2 * CLOCK_SLACK_SECONDS > self.tolerance());
        for host in world.hosts() {
            let Some(notice_at) = host.notice_at else { continue };
            let deliveries = late.iter().filter(|delivery| delivery.body.contains(&host.id));
            self.late_at.extend(deliveries.map(|delivery| (host.id.clone(), delivery.at)));
            let start = self.late_at.get(&host.id).map_or(notice_at, |at| at + CLOCK_SLACK_SECONDS);
            let limit = (start + self.timeout + STEP_SECONDS).max(self.calm_at + RECOVERY_SECONDS);
            if world.now() > limit {
                return Err(format!("promise 2: {} still waits, past its deadline", host.id));
            }
            self.notices.insert(host.id, notice_at);
        }
        for ending in &world.record.endings[self.endings_checked..] {
            self.notices.extend(ending.notice_at.map(|at| (ending.host.clone(), at)));
            self.check_ending(ending)?;
        }
        self.endings_checked = world.record.endings.len();
        for (at, host) in world.record.stop_calls.drain(..) {
            if !self.may_stop_tasks(&host, at) {
                return Err(format!("promise 1: a task on {host} was stopped before its time"));
            }
            self.first_stops.entry(host).or_insert(at);
        }
        if let Some(body) =
            world.queue.dead_letters.first().filter(|_| !self.dead_letters_are_redriven)
        {
            return Err(format!("promise 3: a dead letter: {body}"));
        }
        // Auto Scaling refuses to leave its bounds. In calm, Ballast must not even ask.
        if std::mem::take(&mut world.record.out_of_bounds) > 0 && world.now() > self.calm_at + 120 {
            return Err("promise 4: a call would have left the group's bounds".into());
        }
        match world.record.dips.drain(..).find(|dip| dip.retired_by.as_deref() == Some(SCALER)) {
            Some(dip) => {
                Err(format!("promise 5: retiring {} left {} short", dip.host, dip.service))
            }
            None => Ok(()),
        }
    }

    /// The most that tasks may lose by a step that is not counted as late.
    pub(super) fn tolerance(&self) -> u64 {
        (self.timeout / 10).min(60) + CLOCK_SLACK_SECONDS
    }

    pub(super) fn time_to_stop(&self) -> u64 {
        self.stop_before.min(self.timeout / 2)
    }

    fn check_ending(&mut self, ending: &Ending) -> Result<(), String> {
        let Ending { host, at, .. } = ending;
        if ending.fate == Fate::TimedOut {
            return Err(format!("promise 2: the hook of {host} timed out"));
        }
        if ending.fate != Fate::Released {
            return Ok(());
        }
        self.releases += 1;
        let notice_at = ending.notice_at.unwrap_or(0);
        if ending.cut.is_empty() || *at >= notice_at + self.timeout {
            return Ok(());
        }
        // A host with no registration is released after 60 s, by design. One that registers just
        // then, unseen, breaks the assumption in docs/draining.md and not the promise.
        if ending
            .registered_at
            .is_some_and(|r| r + 4 >= notice_at + 60 && r + UNSEEN_SECONDS >= *at)
        {
            self.late_registrations += 1;
            return Ok(());
        }
        Err(format!("promise 1: {host} was released before its deadline, and cut {:?}", ending.cut))
    }

    fn may_stop_tasks(&self, host: &str, at: u64) -> bool {
        let due = |start: Option<&u64>, timeout: u64| {
            start.is_some_and(|start| at >= start + timeout - self.stop_before.min(timeout / 2))
        };
        self.stop_before > 0
            && (due(self.notices.get(host), self.timeout) || due(self.warnings.get(host), 120))
    }
}
