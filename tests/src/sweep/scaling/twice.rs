//! Promise 6: planning again at the same instant, after the plan was applied, changes nothing.

use std::collections::BTreeMap;
use std::mem::{replace, take};

use ballast_lab::{Rig, SCALER};
use ballast_sim::Function;
use serde_json::json;

use super::tell;
use crate::scene::WRITES;

/// Runs the scaler with no faults and, if that changed anything, runs it again.
pub(super) async fn check(rig: &Rig, scaler: &Function) -> Result<(), String> {
    let weather = {
        let world = &mut *rig.world();
        (
            take(&mut world.faults),
            take(&mut world.latency_ms),
            replace(&mut world.rate_limits, false),
        )
    };
    let (start, before) = (rig.sim.time(), writes(rig));
    // A run that fails is judged by what it leaves undone.
    drop(scaler.invoke(&rig.sim, json!({})).await);
    let (between, record) = (writes(rig), rig.world().table.items.clone());
    if between != before {
        tell(&mut rig.world(), "the scaler runs again at the same instant");
        drop(scaler.invoke(&rig.sim, json!({})).await);
    }
    let repeated =
        writes(rig).into_iter().find(|(action, count)| between.get(action) != Some(count));
    let world = &mut *rig.world();
    (world.faults, world.latency_ms, world.rate_limits) = weather;
    // The scaler paces its reads of a large cluster, and meanwhile the cluster moves on.
    match repeated.filter(|_| rig.sim.time() == start) {
        Some((action, _)) => {
            if record != world.table.items {
                let text = format!(
                    "the record was {}, and is {}",
                    json!(record),
                    json!(world.table.items)
                );
                tell(world, text);
            }
            Err(format!("promise 6: a second run at the same instant called {action}"))
        }
        None => Ok(()),
    }
}

/// How often the scaler has called each action that changes something, its own record included.
fn writes(rig: &Rig) -> BTreeMap<String, u64> {
    let is_write =
        |action: &str| WRITES.iter().chain(&["dynamodb:Put"]).any(|v| action.starts_with(v));
    let world = rig.world();
    let calls =
        world.record.calls.iter().filter(|((by, action), _)| by == SCALER && is_write(action));
    calls.map(|((_, action), call)| (action.clone(), call.count)).collect()
}
