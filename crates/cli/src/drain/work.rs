//! What is left on a host.

use ballast_aws::Error;
use ballast_aws::operator::Operator;
use ballast_core::drain::Cause;
use ballast_core::log::counted;
use ballast_core::model::{Host, InstanceId, Service, Status, Task};

use crate::holds::{holds, in_words};
use crate::output::some_of;

pub(super) struct Work {
    pub(super) status: Status,
    /// Their ids, daemons and boot-time tasks aside, as those may stay until the host ends.
    pub(super) tasks: Vec<String>,
    /// How many of them draining doesn't move.
    unmoved: usize,
    /// The standalone tasks and the protected ones, each as "family (id)".
    jobs: Vec<String>,
    protected: Vec<String>,
    /// What holds the tasks, daemons too. Empty if there are none.
    pub(super) holds: String,
    /// The services of its tasks.
    pub(super) services: Vec<Service>,
}

impl Work {
    /// `None` once the host has left the cluster.
    pub(super) async fn look(operator: &Operator, id: &InstanceId) -> Result<Option<Self>, Error> {
        let Some(host) = operator.host(id).await? else { return Ok(None) };
        Self::on(operator, host).await.map(Some)
    }

    pub(super) async fn on(operator: &Operator, mut host: Host) -> Result<Self, Error> {
        let (services, now) = (operator.read_work(&mut host).await?, operator.now());
        let all =
            || host.tasks.iter().flatten().map(|task| (task, Cause::of(task, &services, now)));
        let stays = |hold| matches!(hold, Cause::Standalone | Cause::Percentages);
        let work = all().filter(|&(_, hold)| hold.is_work());
        let named = |is_wanted: fn(&Task) -> bool| {
            let tasks = work.clone().filter(|(task, _)| !task.stopping && is_wanted(task));
            Vec::from_iter(tasks.map(|(task, _)| format!("{} ({})", task.family(), task.id)))
        };
        Ok(Self {
            status: host.registration.status,
            jobs: named(|task| task.service.is_none()),
            protected: named(|task| task.protected),
            tasks: work.map(|(task, _)| task.id.clone()).collect(),
            unmoved: all().filter(|&(task, hold)| !task.stopping && stays(hold)).count(),
            holds: in_words(&holds(&host, &services, now)).join("; "),
            services: services.clone(),
        })
    }

    /// For the question before a change: "i-… has 3 tasks."
    pub(super) fn describe(&self, id: &InstanceId) -> String {
        let mut text = format!("{id} has {}.", counted(self.tasks.len(), "task"));
        if self.unmoved > 0 {
            text += &format!(
                " ECS will not move {}: standalone, or of a service whose percentages allow no move.",
                counted(self.unmoved, "task")
            );
        }
        for (kind, tasks) in [("Jobs", &self.jobs), ("Protected from scale-in", &self.protected)] {
            if !tasks.is_empty() {
                text += &format!(" {kind}: {}.", some_of(tasks, 10));
            }
        }
        text
    }
}
