//! `[aws]`: how slow AWS is, the answers to what it leaves open, and how the functions are deployed.

use std::collections::BTreeMap;

use ballast_sim::{BackOff, Unknowns, World};
use serde::Deserialize;

use super::QUOTA;
use super::values::{Seconds, Within};

/// What isn't given stays as the simulator has it.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Aws {
    scheduler_back_off: Pauses,
    new_host_ends_back_off: bool,
    tasks_per_minute: Option<Within<1, QUOTA>>,
    service_events: Option<Within<1, 100>>,
    stale_count_seconds: Option<Seconds>,
    stale_registration_seconds: Option<Seconds>,
    stale_connection_seconds: Option<Seconds>,
    health_check_seconds: Option<Seconds>,
    alarm_lag_seconds: Option<Seconds>,
    alarm_reach_back_seconds: Option<Seconds>,
    queue_seconds: Option<Within<600, 1800>>,
    latency_ms: Option<Within<0, 10_000>>,
    assume: BTreeMap<Question, bool>,
    pub(crate) loop_detection: bool,
    pub(crate) batch_size: Option<Within<1, 10>>,
    pub(super) state_table: Option<bool>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Pauses {
    #[default]
    None,
    Gradual,
    Abrupt,
}

/// The name of one of [`Unknowns::questions`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
struct Question(String);

impl TryFrom<String> for Question {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let known = Vec::from_iter(Unknowns::default().questions().map(|(name, _)| name));
        let expected = || format!("expected one of {}", known.join(", "));
        known.contains(&name.as_str()).then_some(Self(name)).ok_or_else(expected)
    }
}

impl Aws {
    pub(crate) fn apply(&self, world: &mut World) {
        let World { scheduler, unknowns, latency_ms, .. } = world;
        scheduler.back_off = match self.scheduler_back_off {
            Pauses::None => None,
            Pauses::Gradual => Some(BackOff::GRADUAL),
            Pauses::Abrupt => Some(BackOff::REPORTED),
        };
        scheduler.tasks_per_minute =
            self.tasks_per_minute.map_or(scheduler.tasks_per_minute, |tasks| tasks.0);
        scheduler.events_kept =
            self.service_events.map_or(scheduler.events_kept, |events| events.0 as usize);
        unknowns.new_host_ends_pause = self.new_host_ends_back_off;
        for (name, answer) in unknowns.questions() {
            *answer = *self.assume.get(&Question(name.to_owned())).unwrap_or(answer);
        }
        for (given, number) in [
            (self.stale_count_seconds.map(|n| n.0), &mut unknowns.service_counts_lag_seconds),
            (self.stale_registration_seconds.map(|n| n.0), &mut unknowns.orphan_listed_seconds),
            (
                self.stale_connection_seconds.map(|n| n.0),
                &mut unknowns.lost_agent_connected_seconds,
            ),
            (self.health_check_seconds.map(|n| n.0), &mut unknowns.lost_instance_listed_seconds),
            (self.alarm_lag_seconds.map(|n| n.0), &mut unknowns.alarm_lag_seconds),
            (self.alarm_reach_back_seconds.map(|n| n.0), &mut unknowns.alarm_reach_back_seconds),
            (self.queue_seconds.map(|n| n.0), &mut unknowns.queue_seconds),
            (self.latency_ms.map(|n| n.0), latency_ms),
        ] {
            *number = given.map_or(*number, u64::from);
        }
    }
}
