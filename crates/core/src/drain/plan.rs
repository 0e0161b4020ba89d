//! Decides one step of a drain. [`Step::decide`] holds the rules, in their order.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::pace::{Pace, SETTLE};
use super::tally::LONG_DRAIN;
use super::{Cause, Chain, Effect, End, Plan, Seen, Tally, Wait};
use crate::log::{Decision, Ignored, Leftover, Reason, Remaining};
use crate::model::{Registration, Status, Task};
use crate::settings::DrainSettings;

/// A host with no registration may be booting, and about to take work.
const REGISTRATION_GRACE: SignedDuration = SignedDuration::from_secs(60);
/// How long past the deadline a failed release is re-enqueued. Then the message itself fails.
const RELEASE_GRACE: SignedDuration = SignedDuration::from_mins(10);

/// What ECS shows as the `stoppedReason`.
pub const STOPPED_FOR_DEADLINE: &str = "Ballast: the host is terminating and its deadline is near";
pub const STOPPED_AS_DAEMON: &str = "Ballast: the host is terminating and only daemons remain";

/// Plans one step of a drain.
pub fn plan_step(chain: &Chain, seen: &Seen, settings: &DrainSettings, now: Timestamp) -> Plan {
    let (next, effects, decisions) = (chain.clone(), Vec::new(), Vec::new());
    let mut step = Step { chain, seen, settings, now, next, effects, decisions };
    let end = step.decide();
    if matches!(end, End::Wait(_)) && chain.action.is_some() {
        step.effects.insert(0, Effect::Heartbeat);
        if chain.is_long(now) {
            step.log(Reason::LongDrain { hours: LONG_DRAIN.as_hours() }, &[]);
        }
    }
    Plan { effects: step.effects, end, decisions: step.decisions }
}

struct Step<'a> {
    /// The drain as its message has it.
    chain: &'a Chain,
    seen: &'a Seen,
    settings: &'a DrainSettings,
    now: Timestamp,
    /// The drain as this step leaves it. Its deadline is the one that counts.
    next: Chain,
    effects: Vec<Effect>,
    decisions: Vec<Decision>,
}

impl<'a> Step<'a> {
    fn decide(&mut self) -> End {
        let (chain, seen, now) = (self.chain, self.seen, self.now);
        // When ECS can't be read, the message's own list is the best that is known.
        let tasks = if seen.failure.is_some() { &chain.carried_tasks() } else { &seen.tasks };
        // Here and below, boot-time tasks count as daemons.
        let (work, daemons): (Vec<&Task>, Vec<&Task>) =
            tasks.iter().partition(|task| self.cause(task).is_work());
        let registering = !self.arns(|r| r.status == Status::Registering).is_empty();
        let absent = seen.registrations.is_some()
            && !registering
            && self.arns(Registration::can_hold_tasks).is_empty();

        self.allow_for_lateness(&work);
        self.remember();
        self.watch(&work);
        if !seen.lost.is_empty() {
            return self.after_interruption(&work);
        }
        if absent && work.is_empty() && chain.action.is_none() && chain.registration.is_none() {
            self.log(Reason::Ignored(Ignored::SpotWarningElsewhere), &[]);
            return End::Done;
        }
        if now >= self.next.deadline(self.settings) {
            return self.at_deadline(&work);
        }
        if self.drain() {
            return self.wait(Pace::Patient, (chain.progress.hops == 0).then(|| now + SETTLE));
        }
        if let Some(failure) = seen.failure.clone() {
            // StopTask has a rate limit of its own, and may well work.
            if self.next.stop_is_due(self.settings, now) {
                self.stop_for_deadline(&work);
            }
            self.log(Reason::CannotSee { failure }, &[]);
            return self.wait(Pace::BackOff, None);
        }
        if !work.is_empty() {
            return self.wait_for(&work);
        }
        if absent {
            return self.without_registration();
        }
        if registering {
            self.log(Reason::Registering, &[]);
            return self.wait(Pace::Patient, None);
        }
        // One listing can miss a task that begins to stop between its two calls.
        if !(seen.listed && chain.progress.listed) {
            self.log(Reason::SecondLook, &[]);
            return self.wait(Pace::Quick, Some(now + SETTLE));
        }
        if seen.blind {
            return self.after_grace(Leftover::Undescribed, &daemons);
        }
        if !daemons.is_empty() {
            if self.next.stop_at(self.settings).is_some() {
                self.stop(&daemons, Reason::OnlyDaemons, STOPPED_AS_DAEMON);
            }
            return self.after_grace(Leftover::Daemons, &daemons);
        }
        self.release(self.line(Reason::Empty, &[]), None)
    }

    fn allow_for_lateness(&mut self, work: &[&Task]) {
        let told_to_stop_at = |task: &&Task| {
            let dated = task.stopping_at;
            // ECS may give no time while a task deregisters. A notice has no last look to compare.
            let since_the_last_look = self.chain.progress.hops > 0
                && self.chain.progress.tasks.get(&task.id) != Some(&Cause::Stopping);
            let not_before_now =
                !self.is_stopping(task) || (dated.is_none() && since_the_last_look);
            if not_before_now { Some(self.now) } else { dated.map(|at| at.min(self.now)) }
        };
        let last_stop = work.iter().filter_map(told_to_stop_at).max();
        let moved = self.next.allow_for_lateness(self.seen, last_stop, self.settings, self.now);
        moved.into_iter().for_each(|deadline| self.log(Reason::DeadlineMoved { deadline }, &[]));
    }

    /// Puts what was seen into the next message.
    fn remember(&mut self) {
        let (chain, seen) = (self.chain, self.seen);
        if let Some(registration) = seen.registrations.iter().flatten().next() {
            self.next.registration.get_or_insert_with(|| registration.arn.clone());
            self.next.host = chain.host.clone().or_else(|| registration.host_id.parse().ok());
            self.next.progress.disconnected = self.arns(|r| r.connected).is_empty();
        }
        if seen.failure.is_none() {
            let causes = seen.tasks.iter().map(|task| (task.id.clone(), self.cause(task)));
            self.next.progress.tasks = causes.collect();
            self.next.progress.listed |= seen.listed;
            if seen.registrations.is_some() {
                self.next.progress.reviewed_at = Some(self.now);
            }
        }
        self.next.notice_interruption(seen, self.now);
        self.next.progress.compared |= seen.compared;
        self.next.progress.heartbeat_seconds =
            seen.heartbeat_seconds.or(chain.progress.heartbeat_seconds);
        if !seen.denied.is_empty() {
            self.log(Reason::PermissionsMissing(seen.denied.iter().copied().collect()), &[]);
        }
    }

    fn watch(&mut self, work: &[&Task]) {
        if let Some(why) = self.next.watch(self.chain, (self.seen, work), self.settings, self.now) {
            self.log(Reason::Stuck { why, deadline: self.next.deadline(self.settings) }, &[]);
        }
    }

    /// Makes the drain ours and the host DRAINING. True if it was not DRAINING yet.
    fn drain(&mut self) -> bool {
        let retiring = self.arns(|registration| registration.attributes.retiring.is_some());
        if !retiring.is_empty() {
            self.effects.push(Effect::EraseRetiring(retiring));
        }
        // Before the drain, or a run of the scaler could launch for its tasks and not know why.
        let unmarked = self.arns(|r| r.can_hold_tasks() && !r.attributes.interrupted);
        if self.chain.action.is_none() && !self.chain.progress.listed && !unmarked.is_empty() {
            self.effects.push(Effect::MarkInterrupted(unmarked, self.chain.started_at));
        }
        let active = self.arns(|registration| registration.status == Status::Active);
        if active.is_empty() {
            return false;
        }
        // It may have taken tasks since any earlier listing.
        self.next.progress.listed = false;
        self.next.progress.grace_since = None;
        self.effects.push(Effect::Drain(active));
        let left = self.next.deadline(self.settings).duration_since(self.now);
        let seconds_left = left.as_secs_f64().round() as i64;
        match self.chain.action {
            Some(_) => self.log(Reason::Terminating { seconds_left }, &[]),
            None => self.log(Reason::SpotInterruption { seconds_left }, &[]),
        }
        true
    }

    fn wait_for(&mut self, work: &[&Task]) -> End {
        self.next.progress.grace_since = None;
        let stop = self.seen.listed && self.next.stop_is_due(self.settings, self.now);
        if stop {
            self.stop_for_deadline(work);
        }
        self.log(Reason::TasksRemain(self.remaining(work)), work);
        let stopping = stop || work.iter().any(|task| self.is_stopping(task));
        let is_ending = stopping || self.next.progress.interrupted_at.is_some();
        let wants_a_listing = self.chain.progress.listed && !self.next.progress.listed;
        let due = wants_a_listing.then(|| self.now + SETTLE);
        self.wait(if is_ending { Pace::Quick } else { Pace::Patient }, due)
    }

    fn without_registration(&mut self) -> End {
        let until = self.chain.started_at + REGISTRATION_GRACE;
        if self.now >= until && self.chain.progress.hops > 0 {
            return self.release(self.line(Reason::NotRegistered, &[]), None);
        }
        self.log(Reason::MayBeBooting, &[]);
        self.wait(Pace::Quick, Some(until.max(self.now + SignedDuration::from_secs(1))))
    }

    fn after_grace(&mut self, leftover: Leftover, tasks: &[&Task]) -> End {
        let since = *self.next.progress.grace_since.get_or_insert(self.now);
        let until = since + SignedDuration::from_secs(leftover.seconds());
        if self.now >= until {
            return self.release(self.line(Reason::GraceOver(leftover), tasks), None);
        }
        self.log(Reason::Grace(leftover), tasks);
        self.wait(if self.seen.blind { Pace::Patient } else { Pace::Quick }, Some(until))
    }

    fn at_deadline(&mut self, work: &[&Task]) -> End {
        if let Some(failure) = self.seen.failure.clone() {
            let mut line = self.line(Reason::DeadlineUnseen { failure }, &[]);
            line.tasks.insert("not seen to stop".into(), ids(work));
            return self.release(line, Some(work.len()));
        }
        if work.is_empty() && !self.seen.blind {
            return self.release(self.line(Reason::DeadlineWithNoWork, &[]), None);
        }
        self.release(self.line(Reason::DeadlineCuts { tasks: work.len() }, work), Some(work.len()))
    }

    /// EC2 has taken a Spot host, and ECS has already put its tasks down as STOPPED.
    fn after_interruption(&self, work: &[&Task]) -> End {
        // If a later read failed, `work` is the message's list, which has them too.
        let others =
            Vec::from_iter(work.iter().copied().filter(|t| !self.seen.lost.contains(&t.id)));
        let tasks = others.len() + self.seen.lost.len();
        let mut line = self.line(Reason::DeadlineCuts { tasks }, &others);
        line.tasks.insert("ended with the host".into(), self.seen.lost.clone());
        self.release(line, Some(tasks))
    }

    fn stop_for_deadline(&mut self, work: &[&Task]) {
        let is_spot = self.next.is_interrupted();
        let reason = if is_spot { Reason::InterruptionNear } else { Reason::DeadlineNear };
        self.stop(work, reason, STOPPED_FOR_DEADLINE);
    }

    fn stop(&mut self, tasks: &[&Task], reason: Reason, stopped_reason: &'static str) {
        let running: Vec<&Task> = tasks.iter().copied().filter(|t| !self.is_stopping(t)).collect();
        if !running.is_empty() {
            self.effects.push(Effect::Stop(ids(&running), stopped_reason));
            self.log(reason, &running);
        }
    }

    /// `cut` is given when the deadline forced the release.
    fn release(&self, decision: Decision, cut: Option<usize>) -> End {
        let seconds = self.now.duration_since(self.chain.started_at).as_secs();
        // The warning's drain has counted them.
        let cut = cut.filter(|_| !self.next.outlives_warning(self.now));
        let tally = Tally { seconds, deadline_hit: cut.is_some(), tasks_cut: cut.unwrap_or(0) };
        // Without hops to spare, fail the message: a redelivery is not a hop.
        let may_retry = self.now < self.next.deadline(self.settings) + RELEASE_GRACE
            && self.chain.hops_left(self.settings).is_none_or(|hops| hops > 0);
        let retry = may_retry.then(|| self.next_step(Pace::BackOff, None));
        End::Release { decision, tally, retry }
    }

    fn wait(&self, pace: Pace, due: Option<Timestamp>) -> End {
        End::Wait(self.next_step(pace, due))
    }

    fn next_step(&self, pace: Pace, due: Option<Timestamp>) -> Wait {
        let delay_seconds = self.next.delay_seconds(pace, due, self.settings, self.now);
        let due_at = self.now + SignedDuration::from_secs(delay_seconds);
        Wait { chain: self.next.hop(due_at), delay_seconds }
    }

    fn arns(&self, wanted: impl Fn(&'a Registration) -> bool) -> Vec<String> {
        let registrations = self.seen.registrations.iter().flatten();
        registrations.filter(|r| wanted(r)).map(|r| r.arn.clone()).collect()
    }

    fn cause(&self, task: &Task) -> Cause {
        self.chain.cause(task, self.seen, self.now)
    }

    fn is_stopping(&self, task: &Task) -> bool {
        task.stopping || self.cause(task) == Cause::Stopping
    }

    fn remaining(&self, work: &[&Task]) -> Remaining {
        let mut standalone = BTreeMap::new();
        for job in work.iter().filter(|task| task.service.is_none()) {
            *standalone.entry((job.family().to_owned(), job.started_by.clone())).or_default() += 1;
        }
        let deadline = self.next.expected_deadline(self.settings);
        let stop_at = deadline - self.next.time_to_stop(self.settings);
        Remaining {
            tasks: work.len(),
            standalone,
            agent_disconnected: self.next.progress.disconnected,
            stop_at: Some(stop_at).filter(|&at| self.now < at && at < deadline),
            deadline,
        }
    }

    /// A line about the host, with these tasks under what holds them.
    fn line(&self, reason: Reason, tasks: &[&Task]) -> Decision {
        let mut line = Decision::from(reason).about(self.next.label());
        for task in tasks {
            let cause = self.cause(task).foremost(task, !self.next.progress.disconnected);
            line.tasks.entry(cause.explain(task)).or_default().push(task.id.clone());
        }
        line
    }

    fn log(&mut self, reason: Reason, tasks: &[&Task]) {
        self.decisions.push(self.line(reason, tasks));
    }
}

fn ids(tasks: &[&Task]) -> Vec<String> {
    tasks.iter().map(|task| task.id.clone()).collect()
}
