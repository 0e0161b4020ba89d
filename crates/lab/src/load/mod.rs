//! A load file: desired counts over time, as CSV. `docs/simulate.md` describes it.

mod number;
mod table;
mod time;

use std::collections::BTreeMap;

use ballast_core::log::counted;
use jiff::Timestamp;

use crate::input::{InputError, decode, quoted};
use crate::scenario::{MOST_MINUTES, Scenario, Service, Within, distinct_names};
use table::Table;
pub use time::DateOrder;
pub(crate) use time::instant;

/// A replay runs on this long after its last row, so that the row's effect shows.
const TAIL_MINUTES: u32 = 30;

/// A lone column with one of these in its heading is for a scenario's only service.
const UNNAMED: [&str; 3] = ["desired", "count", "tasks"];

/// Desired counts over time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Load {
    /// For each service, in lower case: its count at each second since the first row.
    series: BTreeMap<String, BTreeMap<u64, u32>>,
    starts_at: Option<Timestamp>,
}

impl Load {
    /// The size of the largest file that is read.
    pub const MOST_BYTES: usize = 8 << 20;

    /// Reads a load file. `order` settles dates such as 01/02/2026.
    pub fn read(bytes: &[u8], order: Option<DateOrder>) -> Result<Self, InputError> {
        let table = Table::read(&decode(bytes, Self::MOST_BYTES)?)?;
        let (starts_at, seconds) = time::offsets(&table, order)?;
        let mut names = Vec::from_iter(&table.services);
        names.sort_by_key(|&(_, index)| index);

        let mut series =
            Vec::from_iter(names.into_iter().map(|(name, _)| (name.clone(), BTreeMap::new())));
        for (row, second) in table.rows.iter().zip(seconds) {
            let at_line = |why: String| InputError(format!("line {}: {why}", row.line));
            if second > u64::from(MOST_MINUTES) * 60 {
                let days = MOST_MINUTES / 1440;
                return Err(at_line(format!("it is over {days} days after the earliest row")));
            }
            for &(index, tasks) in &row.counts {
                let (service, counts) = &mut series[index];
                if counts.insert(second, tasks).is_some_and(|earlier| earlier != tasks) {
                    let (service, time) = (quoted(service), quoted(&row.time));
                    return Err(at_line(format!("{service} already has another count at {time}")));
                }
            }
        }
        if series.is_empty() {
            return Err(InputError("it has no counts below its header".into()));
        }
        Ok(Self { series: series.into_iter().collect(), starts_at })
    }

    /// A scenario of its own: each service has the default task, on the default hosts.
    pub fn to_scenario(&self) -> Result<Scenario, InputError> {
        // The count shows when a misspelt name has made a service of its own.
        let services = counted(self.series.len(), "service");
        let mut scenario =
            Scenario::blank(&format!("{services} of 256 CPU and 256 MiB, on 2048-CPU hosts"));
        scenario.groups[0].max = Within::clamped(u32::MAX);
        let names = distinct_names(self.series.keys().map(String::as_str));
        let service = |name| Service { name, tasks: Within(0), ..Service::default() };
        scenario.services = names.into_iter().map(service).collect();
        self.replay((0..self.series.len()).map(Some).collect(), scenario)
    }

    /// The scenario, with these counts in place of its services' own and for as long as they last.
    /// Counts for a service that it lacks are skipped, unless they all are.
    pub fn replay_in(&self, scenario: Scenario) -> Result<Scenario, InputError> {
        let services = self.services_in(&scenario);
        let mut names = BTreeMap::new();
        for (name, service) in self.series.keys().zip(&services) {
            if let Some(other) = service.and_then(|service| names.insert(service, name)) {
                let (other, name) = (quoted(other), quoted(name));
                return Err(InputError(format!("{other} and {name} name the same service")));
            }
        }
        if let Some(name) = self.series.keys().next().filter(|_| names.is_empty()) {
            let replicas = scenario.services.iter().filter(|service| !service.daemon);
            let known = Vec::from_iter(replicas.take(10).map(|service| service.name.as_str()));
            let (name, known) = (quoted(name), known.join(", "));
            return Err(InputError(format!("no service is named {name}; there are: {known}")));
        }
        self.replay(services, scenario)
    }

    /// The names that [`Self::replay_in`] skips.
    pub fn skipped_in(&self, scenario: &Scenario) -> Vec<&str> {
        let names = self.series.keys().zip(self.services_in(scenario));
        names.filter(|(_, service)| service.is_none()).map(|(name, _)| name.as_str()).collect()
    }

    /// The index of each series' service.
    fn services_in(&self, scenario: &Scenario) -> Vec<Option<usize>> {
        let replicas = || scenario.services.iter().enumerate().filter(|(_, s)| !s.daemon);
        let unnamed = self.series.keys().all(|name| UNNAMED.iter().any(|word| name.contains(word)));
        let alone = replicas().count() == 1 && self.series.len() == 1 && unnamed;
        let service = |heading: &String| {
            // A name can't have a space or a dot, but a heading may have one for a hyphen.
            let name = heading.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
            replicas().find(|(_, s)| alone || s.name.eq_ignore_ascii_case(&name)).map(|(i, _)| i)
        };
        self.series.keys().map(service).collect()
    }

    fn replay(
        &self,
        services: Vec<Option<usize>>,
        mut scenario: Scenario,
    ) -> Result<Scenario, InputError> {
        let mut last = 0;
        for (counts, index) in self.series.values().zip(services) {
            let Some(index) = index else { continue };
            scenario.services[index].replay(counts.iter().map(|(&second, &tasks)| (second, tasks)));
            last = counts.keys().last().map_or(last, |&second| second.max(last));
        }
        scenario.minutes = Within::clamped(last.div_ceil(60) as u32 + TAIL_MINUTES);
        scenario.starts_at = self.starts_at.or(scenario.starts_at);
        scenario.check().map(|()| scenario)
    }
}

#[cfg(test)]
mod tests;
