//! The drainer's released entry points, from before its reasons were typed.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::drain::{Cause, Chain, Delivery, Plan, Refusal, Request, Seen, plan_step};
use crate::log::Decision;
use crate::model::{Service, Task};
use crate::settings::DrainSettings;

/// What a message asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Message {
    /// A step of this drain, with a warning if the host will come back.
    Drain(Box<Chain>, Option<Decision>),
    /// Nothing, for this reason.
    Ignore(String),
}

/// Reads a message's body. `sent_at` is when SQS took it, if that is known.
pub fn read(
    body: &str,
    sent_at: Option<Timestamp>,
    settings: &DrainSettings,
    now: Timestamp,
) -> Result<Message, Refusal> {
    Ok(match (Delivery { body, sent_at, first_delivered_at: None }).read(settings, now)? {
        Request::Drain(chain, warning) => {
            let warning = warning.map(|reason| Decision::from(reason).about(chain.label()));
            Message::Drain(chain, warning)
        }
        Request::Ignore(reason) => Message::Ignore(reason.to_string()),
    })
}

/// Plans one step of a drain.
pub fn plan(chain: &Chain, seen: &Seen, settings: &DrainSettings, now: Timestamp) -> Plan {
    plan_step(chain, seen, &BTreeMap::new(), settings, now)
}

/// What keeps a task on a draining host until it begins to stop.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hold {
    /// No service runs it, so ECS leaves it alone.
    Standalone,
    /// It belongs to a daemon service.
    Daemon,
    /// Its service is replacing it.
    Replacing,
    /// Its service has nowhere to start a replacement.
    NoRoom,
    /// Its service's minimum and maximum percent allow no move.
    Percentages,
    /// Its service could not be read, or it could not be.
    #[serde(other)]
    Unknown,
}

impl Hold {
    /// What holds this task, as far as `services` tell.
    pub fn of(task: &Task, services: &[Service], now: Timestamp) -> Self {
        let cause = Cause::of(&Task { protected: false, ..task.clone() }, services, now);
        let known =
            [Self::Standalone, Self::Daemon, Self::Replacing, Self::NoRoom, Self::Percentages];
        known.into_iter().find(|hold| hold.cause() == cause).unwrap_or(Self::Unknown)
    }

    /// Says what holds `task`, and names its service.
    pub fn explain(self, task: &Task) -> String {
        self.cause().foremost(task, true).explain(task)
    }

    fn cause(self) -> Cause {
        match self {
            Self::Standalone => Cause::Standalone,
            Self::Daemon => Cause::Daemon,
            Self::Replacing => Cause::Replacing,
            Self::NoRoom => Cause::NoRoom,
            Self::Percentages => Cause::Percentages,
            Self::Unknown => Cause::Unknown,
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::drain::End;
    use crate::fixtures::*;

    #[test]
    fn a_notice_is_read_and_planned_and_another_event_is_ignored_in_words() {
        let settings = drain_settings(&[]);
        let reused = edited(notice(), serde_json::json!({"Destination": "WarmPool"})).to_string();
        let Ok(Message::Drain(chain, Some(warning))) = read(&reused, None, &settings, at(0)) else {
            panic!("no drain with a warning")
        };
        assert_eq!(warning.hosts, [HOST]);
        assert!(matches!(plan(&chain, &Seen::default(), &settings, at(0)).end, End::Wait(_)));
        let ignored = read(&spot_warning().to_string(), None, &settings, at(120));
        assert_eq!(
            ignored,
            Ok(Message::Ignore(format!("the Spot warning for {HOST} has expired")))
        );
    }

    #[test]
    fn a_hold_knows_nothing_of_protection() {
        let task = Task { protected: true, ..task("a", Some("web")) };
        let hold = Hold::of(&task, &[service("web", 2, 1)], at(0));
        assert_eq!((hold, &*hold.explain(&task)), (Hold::Replacing, "web: being replaced"));
        assert_eq!(hold.explain(&Task { stopping: true, ..task }), "web: stopping");
    }
}
