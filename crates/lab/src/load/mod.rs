//! A load file: desired counts over time, as CSV. `docs/simulate.md` describes it.

mod table;
mod time;

use std::collections::BTreeMap;

use crate::input::{InputError, decode, quoted};
use crate::scenario::{MOST_MINUTES, Scenario, Service, Within};
use table::Table;
pub use time::DateOrder;

/// A replay runs on this long after its last row, so that the row's effect shows.
const TAIL_MINUTES: u32 = 30;

/// A lone column with one of these in its heading is for a scenario's only service.
const UNNAMED: [&str; 3] = ["desired", "count", "tasks"];

/// Desired counts over time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Load {
    /// For each service, in lower case: its count at each second since the first row.
    series: BTreeMap<String, BTreeMap<u64, u32>>,
}

impl Load {
    /// The size of the largest file that is read.
    pub const MOST_BYTES: usize = 8 << 20;

    /// Reads a load file. `order` settles dates such as 01/02/2026.
    pub fn read(bytes: &[u8], order: Option<DateOrder>) -> Result<Self, InputError> {
        let table = Table::read(&decode(bytes, Self::MOST_BYTES)?)?;
        let times: Vec<_> = table.rows.iter().map(|row| (row.line, &*row.time)).collect();
        let seconds = time::offsets(&times, table.unit_seconds, order)?;

        let mut series = BTreeMap::<String, BTreeMap<u64, u32>>::new();
        for (row, second) in table.rows.iter().zip(seconds) {
            let at_line = |why: String| InputError(format!("line {}: {why}", row.line));
            if second > u64::from(MOST_MINUTES) * 60 {
                let days = MOST_MINUTES / 1440;
                return Err(at_line(format!("it is over {days} days after the earliest row")));
            }
            for (service, tasks) in &row.counts {
                let earlier = series.entry(service.clone()).or_default().insert(second, *tasks);
                if earlier.is_some_and(|earlier| earlier != *tasks) {
                    let (service, time) = (quoted(service), quoted(&row.time));
                    return Err(at_line(format!("{service} already has another count at {time}")));
                }
            }
        }
        if series.is_empty() {
            return Err(InputError("it has no counts below its header".into()));
        }
        Ok(Self { series })
    }

    /// A scenario of its own: each service has the default task, on the default hosts.
    pub fn to_scenario(&self) -> Result<Scenario, InputError> {
        let mut scenario = Scenario::blank("tasks of 256 CPU and 256 MiB, on 2048-CPU hosts");
        scenario.groups[0].max = Within::clamped(u32::MAX);
        let service = |name| Service { name: service_name(name), ..Service::default() };
        scenario.services = self.series.keys().map(|name| service(name)).collect();
        self.replay_in(scenario)
    }

    /// The scenario, with these counts in place of its services' own and for as long as they last.
    pub fn replay_in(&self, mut scenario: Scenario) -> Result<Scenario, InputError> {
        let mut replicas: Vec<_> = scenario.services.iter_mut().filter(|s| !s.daemon).collect();
        let unnamed = self.series.keys().all(|name| UNNAMED.iter().any(|word| name.contains(word)));
        let alone = replicas.len() == 1 && self.series.len() == 1 && unnamed;
        for (name, counts) in &self.series {
            let named =
                |s: &&mut Service| alone || s.name.eq_ignore_ascii_case(&service_name(name));
            let Some(index) = replicas.iter().position(named) else {
                let known: Vec<_> = replicas.iter().take(10).map(|s| s.name.as_str()).collect();
                let (name, known) = (quoted(name), known.join(", "));
                return Err(InputError(format!("no service is named {name}; there are: {known}")));
            };
            let service = &mut replicas[index];
            (service.steps, service.wave) = (Vec::new(), None);
            service.replay = counts.iter().map(|(&second, &tasks)| (second, tasks)).collect();
            service.tasks = Within(counts.values().next().copied().unwrap_or(0));
        }
        let last = self.series.values().filter_map(|counts| counts.keys().last()).max();
        let minutes = last.map_or(0, |second| second.div_ceil(60) as u32);
        scenario.minutes = Within::clamped(minutes + TAIL_MINUTES);
        scenario.check().map(|()| scenario)
    }
}

/// A heading as ECS would take it for a name.
fn service_name(heading: &str) -> String {
    heading.chars().map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' }).collect()
}

#[cfg(test)]
mod tests;
