//! Promise 7: once faults stop, every task that the group could hold within its maximum comes to run.

use std::collections::BTreeMap;

use super::sample::{Outlook, Sample, TRIAL_HOSTS};
use super::{HOUR, MINUTE};

/// The scaler keeps a new host for so long, in case ECS's scheduler is pausing.
const WAIT_FOR_SCHEDULER: u64 = 30 * MINUTE;
const LONGEST_BACK_OFF: u64 = HOUR;
/// Noticing, making way at the maximum, launching and booting.
const ONE_STEP: u64 = 15 * MINUTE;
const LONGEST_SCHEDULER_PAUSE: u64 = 27 * MINUTE;

/// A service's wait since a task of it was last placed.
#[derive(Default)]
struct Wait {
    /// Only the time counts during which the group could have served it.
    seconds: u64,
    hosts: Vec<String>,
    launches: u32,
}

#[derive(Default)]
pub(super) struct Progress {
    waits: BTreeMap<String, Wait>,
    last_at: Option<u64>,
}

impl Progress {
    pub(super) fn check(&mut self, sample: &Sample) -> Result<(), String> {
        let elapsed = self.last_at.replace(sample.now).map_or(0, |last| sample.now - last);
        self.waits.retain(|name, _| sample.waiting.contains_key(name));
        for service in &sample.services {
            let Some(&outlook) = sample.waiting.get(&service.name) else { continue };
            let wait = self.waits.entry(service.name.clone()).or_default();
            // Where the type is chance, the scaler can only keep trying.
            let was_tried = outlook <= Outlook::ByChance && wait.launches != sample.launches;
            if was_tried || wait.hosts != service.hosts {
                *wait =
                    Wait { seconds: 0, hosts: service.hosts.clone(), launches: sample.launches };
            }
            wait.seconds += if outlook.must_be_served() { elapsed } else { 0 };
            if outlook.must_be_served() && wait.seconds > limit(outlook, sample.scheduler_pauses) {
                let (name, tasks, minutes) =
                    (&service.name, service.unplaced, wait.seconds / MINUTE);
                return Err(format!(
                    "promise 7: {tasks} tasks of {name} have waited {minutes} minutes for a host \
                     that the group could launch ({outlook:?})"
                ));
            }
        }
        Ok(())
    }
}

/// At worst a launch that a fault spoiled is waited for, and then earns the longest back-off.
fn limit(outlook: Outlook, scheduler_pauses: bool) -> u64 {
    let failed_trials = if outlook == Outlook::ByTrial { TRIAL_HOSTS as u64 - 1 } else { 0 };
    let pause = if scheduler_pauses { LONGEST_SCHEDULER_PAUSE } else { 0 };
    (1 + failed_trials) * WAIT_FOR_SCHEDULER + LONGEST_BACK_OFF + ONE_STEP + pause
}
