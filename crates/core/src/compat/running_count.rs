//! [`RunningCount`], over [`count`].

use super::capacity::count;
use crate::fleet::{Cluster, Count};
use crate::model::{Host, Registration};
use crate::settings::CapacitySettings;

/// Gives what [`count`] would, from one registration at a time.
#[derive(Debug)]
pub struct RunningCount {
    settings: CapacitySettings,
    registrations: Vec<Registration>,
}

impl RunningCount {
    /// `None` if the count depends on services or tasks.
    pub fn new(settings: &CapacitySettings) -> Option<Self> {
        let hosts_are_enough =
            !settings.shape_is_auto() && settings.awsvpc_tasks_per_host.is_none();
        hosts_are_enough.then(|| Self { settings: settings.clone(), registrations: Vec::new() })
    }

    /// Takes one more registration into account.
    pub fn add(&mut self, registration: Registration) {
        self.registrations.push(registration);
    }

    /// The count, in which each host counts once.
    pub fn finish(self) -> Count {
        let cluster = Cluster { hosts: Host::gather(self.registrations), services: Vec::new() };
        count(&cluster, &self.settings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{capacity_settings, registration};
    use crate::model::Status;

    const SHAPE: [(&str, &str); 2] = [("CONTAINER_MAX_CPU", "512"), ("CONTAINER_MAX_MEMORY", "1")];

    #[test]
    fn a_host_that_is_added_twice_counts_once() {
        let mut running = RunningCount::new(&capacity_settings(&SHAPE)).unwrap();
        for host in ["a", "b", "a"] {
            running.add(registration(host, Status::Active));
        }
        assert_eq!(running.finish().slots, 8);
    }

    #[test]
    fn it_is_not_for_shapes_that_need_services_or_tasks() {
        let awsvpc = [SHAPE[0], SHAPE[1], ("AWSVPC_TASKS_PER_HOST", "3")];
        for pairs in [&SHAPE[..1], &awsvpc] {
            assert!(RunningCount::new(&capacity_settings(pairs)).is_none());
        }
    }
}
