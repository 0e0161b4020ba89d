//! A live cluster as a scenario. The copy is written as a scenario file and then read, so that
//! what `--show` prints is exactly what is simulated.

mod file;
mod groups;
mod kind;
mod services;
#[cfg(test)]
mod tests;

use ballast_core::fleet::Memory;
use ballast_core::model::Snapshot;
use ballast_core::settings::{CapacitySettings, Headroom};
use toml::Value;

use crate::{InputError, Scenario};
use file::File;
pub(crate) use file::about;
use groups::Layout;

const MINUTES: u32 = 120;
const ALWAYS_GUESSED: &str = "A new host is like one of its group's present hosts, and joins in \
    90 s. A task starts in 10 s and stops in 35 s.";

/// What was read of a live cluster, with the tasks of every host.
#[derive(Debug)]
pub struct Original {
    pub snapshot: Snapshot,
    pub memory: Memory,
    pub settings: CapacitySettings,
}

/// A cluster's hosts with their tasks where they are, under its present demand.
#[derive(Debug)]
pub struct Copied {
    /// Its groups are the original's, in the same order.
    pub scenario: Scenario,
    /// The scenario as a file.
    pub text: String,
    /// What AWS doesn't tell or the simulator can't show, and what stands in for it.
    pub guesses: Vec<String>,
}

impl Original {
    /// Hosts that are terminating are left out, and the others are ACTIVE.
    pub fn copy(&self) -> Result<Copied, InputError> {
        let (layout, mut file) = (Layout::of(self), File::default());
        file.guess(ALWAYS_GUESSED);
        file.key("about", "a copy of the cluster").key("minutes", MINUTES);
        self.write_settings(&mut file);
        layout.write(&mut file)?;
        services::write(&layout, &mut file);
        let (text, guesses) = file.finish();
        Ok(Copied { scenario: Scenario::parse(&text)?, text, guesses })
    }

    fn write_settings(&self, file: &mut File) {
        let settings = &self.settings;
        file.table("[settings]")
            .optional("CONTAINER_MAX_CPU", settings.cpu)
            .optional("CONTAINER_MAX_MEMORY", settings.memory_mib)
            .optional("AWSVPC_TASKS_PER_HOST", settings.awsvpc_tasks_per_host)
            .key(
                "HEADROOM",
                match settings.headroom {
                    Headroom::Slots(slots) => Value::from(slots),
                    percent => percent.to_string().into(),
                },
            )
            .key("SCALE_IN_AFTER", settings.scale_in_after.as_secs())
            .key("MAX_SCALE_OUT_STEP", settings.max_scale_out_step)
            .key("DISRUPTION_BUDGET", settings.disruption_budget_percent)
            .key("MOVE_TASKS_DURING", settings.move_tasks_during.to_string())
            .key("REGISTRATION_TIMEOUT", settings.registration_timeout.as_secs())
            .key("REPLACE_DISCONNECTED_AFTER", settings.replace_disconnected_after.as_secs());
    }
}
