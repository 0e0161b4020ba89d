//! A case is one [`Step`]: a message, what was seen, and the time. [`check`] compares its plan, in
//! a few words, with the expected one.
//!
//! The notice is at second 0, so by default tasks are stopped at 1140 and the deadline is at 1800.
//! A step comes on time unless it says otherwise.

mod auto;
mod boot;
mod lateness;
mod look;
mod pace;
mod plan;
mod properties;
mod report;

use super::*;
use crate::fixtures::*;
use crate::log::Reason;
use crate::model::{Registration, Service, Status, Task};
use crate::settings::DrainSettings;

#[track_caller]
fn check(step: Step, expected: &str) {
    let plan = step.plan();
    let effects = plan.effects.iter().map(|effect| match effect {
        Effect::Heartbeat => "heartbeat".to_owned(),
        Effect::EraseRetiring(arns) => format!("erase {}", arns.join(" ")),
        Effect::MarkInterrupted(arns, _) => format!("mark {}", arns.join(" ")),
        Effect::Drain(arns) => format!("drain {}", arns.join(" ")),
        Effect::Stop(ids, _) => format!("stop {}", ids.join(" ")),
    });
    let end = match &plan.end {
        End::Wait(wait) => format!("wait {}", wait.delay_seconds),
        End::Release { tally: Tally { deadline_hit: false, tasks_cut: 0, .. }, .. } => {
            "release".to_owned()
        }
        End::Release { tally, .. } => format!("release by force, {} cut", tally.tasks_cut),
        End::Done => "done".to_owned(),
    };
    assert_eq!(Vec::from_iter(effects.chain([end])).join(", "), expected, "{:#?}", plan.decisions);
}

#[derive(Debug, Clone)]
struct Step {
    chain: Chain,
    seen: Seen,
    variables: Vec<(&'static str, String)>,
    second: i64,
    /// The message is due when it says, and not at `second`.
    late: bool,
}

/// The notice itself, for a host with the ACTIVE registration `arn/a`. Loop detection is off.
fn first_step() -> Step {
    let action = Action { group: "hosts".into(), hook: "drain".into(), token: TOKEN.into() };
    let chain = Chain::start(HOST.parse().unwrap(), Some(action), at(0));
    let daemon = Service { daemon: true, ..service("logs", 1, 64) };
    let seen = Seen { services: vec![service("web", 2, 256), daemon], ..Seen::default() };
    let step = Step { chain, seen, variables: Vec::new(), second: 0, late: false };
    step.set("RECURSIVE_LOOP", "allow").registered(&[Status::Active])
}

/// A later step, which lists the DRAINING host and not for the first time.
fn step_at(second: i64) -> Step {
    let mut step = first_step().registered(&[Status::Draining]).hops(2).at(second);
    step.chain.registration = Some("arn/a".into());
    (step.chain.progress.listed, step.seen.listed) = (true, true);
    step
}

fn read(body: &str, settings: &DrainSettings, now: jiff::Timestamp) -> Result<Request, Refusal> {
    Delivery { body, sent_at: None, first_delivered_at: None }.read(settings, now)
}

/// A standalone task.
fn job() -> Task {
    task("job", None)
}

/// A task of a replica service.
fn web() -> Task {
    task("web-1", Some("web"))
}

/// A task of a daemon service.
fn daemon() -> Task {
    task("logs-1", Some("logs"))
}

fn stopping(task: Task) -> Task {
    Task { stopping: true, ..task }
}

impl Step {
    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn at(self, second: i64) -> Self {
        Self { second, ..self }
    }

    fn set(self, name: &'static str, value: impl ToString) -> Self {
        self.with(|step| step.variables.insert(0, (name, value.to_string())))
    }

    fn under_loop_detection(self) -> Self {
        self.set("RECURSIVE_LOOP", "terminate")
    }

    fn hops(self, hops: u32) -> Self {
        self.with(|step| step.chain.progress.hops = hops)
    }

    fn spot(self) -> Self {
        self.with(|step| step.chain.action = None)
    }

    /// The host has registrations in these states: `arn/a`, `arn/b` and so on.
    fn registered(self, statuses: &[Status]) -> Self {
        let registrations = ('a'..).zip(statuses).map(|(name, &status)| Registration {
            arn: format!("arn/{name}"),
            ..registration(HOST, status)
        });
        self.with(|step| step.seen.registrations = Some(registrations.collect()))
    }

    fn tasks(self, tasks: &[Task]) -> Self {
        self.with(|step| step.seen.tasks = tasks.to_vec())
    }

    fn never_listed_before(self) -> Self {
        self.with(|step| step.chain.progress.listed = false)
    }

    /// Only the tasks that the message carries were described.
    fn polled(self) -> Self {
        self.with(|step| (step.seen.listed, step.seen.registrations) = (false, None))
    }

    fn blind(self) -> Self {
        self.with(|step| step.seen.blind = true)
    }

    fn failing(self) -> Self {
        let failure = Some("ECS is throttling".to_owned());
        self.with(|step| step.seen = Seen { failure, ..Seen::default() })
    }

    /// The step that reads this one's DRAIN_WAIT at `second`, and sees the same.
    fn then_at(self, second: i64) -> Self {
        let body = self.wait().chain.to_body();
        match read(&body, &self.settings(), at(second)) {
            Ok(Request::Drain(chain, None)) => Self { chain: *chain, second, ..self },
            other => panic!("{body} reads as {other:?}"),
        }
    }

    fn settings(&self) -> DrainSettings {
        drain_settings(&Vec::from_iter(self.variables.iter().map(|(name, v)| (*name, v.as_str()))))
    }

    fn plan(&self) -> Plan {
        let mut chain = self.chain.clone();
        if !self.late {
            chain.progress.due_at = Some(at(self.second));
        }
        plan_step(&chain, &self.seen, &self.settings(), at(self.second))
    }

    /// The reasons in its log, in order.
    fn reasons(&self) -> Vec<Reason> {
        let Plan { mut decisions, end, .. } = self.plan();
        if let End::Release { decision, .. } = end {
            decisions.push(decision);
        }
        decisions.into_iter().map(|line| line.why.unwrap()).collect()
    }

    #[track_caller]
    fn wait(&self) -> Wait {
        match self.plan().end {
            End::Wait(wait) => wait,
            end => panic!("the step doesn't wait: {end:?}"),
        }
    }
}
