//! Guarantee 6: a second run at the same instant neither repeats nor reverses the first.
//!
//! It may take a further step, but may not raise a group again or undo a change.

use std::collections::BTreeMap;
use std::mem::{replace, take};
use std::time::Duration;

use ballast_lab::Rig;
use ballast_sim::{Function, Sim, World};
use serde_json::json;

use crate::check::look::is_terminating;
use crate::check::terms::Spans;
use crate::check::{Breach, MINUTE, Terms, Violations};

pub(in crate::check) struct SecondRun {
    every_seconds: Option<u64>,
    /// Lifting these would show the scaler what the scenario means to hide from it.
    outages: Spans,
}

/// All that a run can change, apart from its own record.
#[derive(PartialEq)]
struct State {
    desired: Vec<(String, u32)>,
    /// By the host, and the name of an attribute or of its state.
    hosts: BTreeMap<(String, String), String>,
}

impl SecondRun {
    pub(in crate::check) fn new(terms: &Terms<'_>, every_minutes: Option<u64>) -> Self {
        Self {
            every_seconds: every_minutes
                .filter(|&minutes| minutes > 0)
                .map(|minutes| minutes.saturating_mul(MINUTE)),
            outages: terms.spans(|fault| fault.actions().next().is_some()),
        }
    }

    /// When it is due, runs the scaler and, if that changed anything, runs it again. An instant has
    /// no time for calls to travel or to be tried again, so these have no latency and no faults.
    pub(in crate::check) async fn check(&self, rig: &Rig, violations: &mut Violations) {
        let now = violations.now;
        let is_due = self.every_seconds.is_some_and(|every| now.is_multiple_of(every))
            && !self.outages.any_since(now, now)
            && !rig.lambda.scaler_is_running();
        let Some(scaler) = rig.lambda.scheduled.as_ref().filter(|_| is_due) else { return };
        let saved = {
            let world = &mut *rig.world();
            let faults = take(&mut world.faults);
            // A role's permissions are no fault.
            world
                .faults
                .denied
                .extend(faults.denied.iter().filter(|it| it.starts_with("ec2:")).cloned());
            (faults, take(&mut world.latency_ms), replace(&mut world.rate_limits, false))
        };
        // The scaler paces its reads of a large cluster. Such runs are given up, as the instant is over.
        let states =
            tokio::time::timeout(Duration::from_millis(1), run_twice(scaler, &rig.sim)).await;
        let world = &mut *rig.world();
        (world.faults, world.latency_ms, world.rate_limits) = saved;
        if let Ok(Some(states)) = states {
            compare(&states, violations);
        }
    }
}

/// The states before, between and after. A run that fails is judged by what it has done.
async fn run_twice(scaler: &Function, sim: &Sim) -> Option<[State; 3]> {
    let before = State::of(&sim.world());
    drop(scaler.invoke(sim, json!({})).await);
    let between = Some(State::of(&sim.world())).filter(|between| *between != before)?;
    drop(scaler.invoke(sim, json!({})).await);
    Some([before, between, State::of(&sim.world())])
}

fn compare([before, between, after]: &[State; 3], violations: &mut Violations) {
    let sizes = before.desired.iter().zip(&between.desired).zip(&after.desired);
    for (((group, before), (_, between)), (_, after)) in sizes {
        let detail = format!("two runs took {group} from {before} to {between} to {after} hosts");
        if before < between && between < after {
            violations.add(Breach::Repeated, detail);
        } else if before.cmp(between) == after.cmp(between) && before != between {
            violations.add(Breach::Reversed, detail);
        }
    }
    for key @ (host, name) in before.hosts.keys().chain(between.hosts.keys()) {
        let values = [before, between, after].map(|state| state.hosts.get(key));
        if values[0] != values[1] && values[0] == values[2] {
            violations.add(
                Breach::Reversed,
                format!("two runs took {name} of {host} through {values:?}"),
            );
        }
    }
}

impl State {
    fn of(world: &World) -> Self {
        let mut hosts = BTreeMap::new();
        for host in world.hosts() {
            let status =
                if is_terminating(&host) { "Terminating" } else { host.status().unwrap_or("") };
            let values = host.attributes.into_iter().chain([("the status".into(), status.into())]);
            hosts.extend(values.map(|(name, value)| ((host.id.clone(), name), value)));
        }
        let desired = world.groups.iter().map(|group| (group.name().to_owned(), group.desired));
        Self { desired: desired.collect(), hosts }
    }
}
