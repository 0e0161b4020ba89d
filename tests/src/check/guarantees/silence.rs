//! Guarantee 9: when a service, daemons included, has lacked room for five minutes, a metric is
//! above 0 and a log line names it. A task that Ballast stops, other than on an interrupted Spot
//! host, raises an alarm.
//!
//! It is not judged while runs crash, or can't read ECS or publish, or when the record has just been lost; nor
//! for a daemon on an instance that has gone.

use std::collections::BTreeMap;

use ballast_core::log::Level;
use ballast_lab::{Fault, FaultKind};
use ballast_sim::{Fate, Waiter};

use super::Check;
use crate::check::alarms::minutes_to_alarm;
use crate::check::look::Spells;
use crate::check::terms::{Spans, amounts_to_an_outage};
use crate::check::{Breach, LOOK_SECONDS, Look, MINUTE, Terms, Violations};

const WAIT_SECONDS: u64 = 5 * MINUTE;
/// Two runs.
const FRESH_SECONDS: u64 = 130;

pub(super) struct Shortages {
    blinding_faults: Spans,
    lacking: Spells,
    above_zero_at: Option<u64>,
    named_at: BTreeMap<String, u64>,
}

pub(super) struct Stops {
    /// An invocation that dies, or never hears its reply, can't report what it did.
    lost_replies: Spans,
    has_one_outage: bool,
    /// The first StopTask on each host that no alarm has followed.
    unreported: BTreeMap<String, u64>,
    /// The hosts that were released with tasks on them in the last minute, and when.
    cuts: Vec<(String, u64)>,
    alarm_at: Option<u64>,
}

impl Shortages {
    pub(super) fn new(terms: &Terms<'_>) -> Self {
        Self {
            blinding_faults: terms.spans(|fault| match fault.kind {
                FaultKind::RecordLost => true,
                FaultKind::ScalerRestarts => !terms.scenario.has_state_table(),
                _ => may_fail_a_run(fault),
            }),
            lacking: Spells::default(),
            above_zero_at: None,
            named_at: BTreeMap::new(),
        }
    }
}

/// Whether it can keep the scaler from reading the cluster, or from publishing.
fn may_fail_a_run(fault: &Fault) -> bool {
    let needed =
        ["ecs:List", "ecs:Describe", "autoscaling:DescribeAutoScalingGroups", "cloudwatch:"];
    fault.kind == FaultKind::Crashes
        || amounts_to_an_outage(fault)
        || fault.actions().any(|action| needed.iter().any(|prefix| action.starts_with(prefix)))
}

fn names(text: &str, name: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_').any(|word| word == name)
}

impl Check for Shortages {
    fn check(&mut self, look: &Look<'_>, violations: &mut Violations) {
        let lacking = look.waits.iter().filter(|wait| wait.of != Waiter::Job && !wait.has_room);
        self.lacking.update(look.now, lacking.map(|wait| &wait.name));
        let told = look
            .metrics
            .iter()
            .filter(|(_, name, value)| name == "TasksWithoutRoom" && *value > 0.0);
        self.above_zero_at = self.above_zero_at.max(told.map(|(at, ..)| *at).max());
        // Routine lines name services too, and tell of no shortage.
        let lines = look.log.decisions.iter();
        for (at, line) in lines.filter(|(_, l)| l.level != Level::Info || l.decision == "waiting") {
            let named = self.lacking.since(Some(look.now)).filter(|name| names(&line.reason, name));
            self.named_at.extend(named.map(|name| (name.clone(), *at)));
        }

        let Some(since) = look.now.checked_sub(WAIT_SECONDS) else { return };
        for name in self.lacking.since(Some(since)) {
            if self.blinding_faults.any_since(since, look.now) {
                return;
            }
            if self.above_zero_at.is_none_or(|at| at + FRESH_SECONDS < look.now) {
                violations.add(
                    Breach::NoMetric,
                    format!("{name} lacks room, and TasksWithoutRoom is not above 0"),
                );
            }
            if self.named_at.get(name).is_none_or(|&at| at < since) {
                violations
                    .add(Breach::NoLogLine, format!("{name} lacks room, and no log line says so"));
            }
        }
    }
}

impl Stops {
    pub(super) fn new(terms: &Terms<'_>) -> Self {
        use FaultKind::{CallsHang, Crashes, RepliesLost};
        Self {
            lost_replies: terms
                .spans(|fault| matches!(fault.kind, CallsHang | Crashes | RepliesLost)),
            has_one_outage: terms.sole_outage().is_some()
                || terms.drainer_faults().last(terms.end()).is_none(),
            unreported: BTreeMap::new(),
            cuts: Vec::new(),
            alarm_at: None,
        }
    }
}

impl Check for Stops {
    fn check(&mut self, look: &Look<'_>, violations: &mut Violations) {
        let now = look.now;
        for (at, host) in &look.stop_calls {
            if look.past(host).spot_warning_at.is_none() {
                self.unreported.entry(host.clone()).or_insert(*at);
            }
        }
        // A stop is one event, so only an alarm that needs a single value can tell of it.
        if look
            .metrics
            .iter()
            .any(|(_, name, value)| *value > 0.0 && minutes_to_alarm(name) == Some(0))
        {
            self.alarm_at = Some(now);
        }
        self.unreported.retain(|host, &mut at| {
            let is_over = look.past(host).closed_at.is_none_or(|seen| seen + MINUTE < now);
            let is_open = self.alarm_at < Some(at) && !self.lost_replies.any_since(at, at + MINUTE);
            if is_open && is_over {
                violations.add(
                    Breach::StopWithoutAlarm,
                    format!("a task on {host} was stopped at {at} s"),
                );
            }
            is_open && !is_over
        });

        let released = look.endings.iter().filter(|ending| ending.fate == Fate::Released);
        let cut = released
            .filter(|ending| !ending.cut.is_empty() && ending.registered_at < ending.notice_at);
        self.cuts.extend(cut.filter(|_| self.has_one_outage).map(|e| (e.host.clone(), e.at)));
        self.cuts.retain(|(host, at)| {
            let is_due = now >= at + MINUTE + LOOK_SECONDS;
            if is_due && self.alarm_at < Some(*at) {
                violations.add(Breach::CutWithoutAlarm, format!("{host} cut tasks at {at} s"));
            }
            !is_due
        });
    }
}
