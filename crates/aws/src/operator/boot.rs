//! Boot-time tasks, as the drainer would find them.

use std::collections::BTreeSet;

use ballast_core::model::{BootTasks, Host, Task};
use ballast_core::settings::{DrainSettings, Variables};

use super::Operator;
use crate::Error;
use crate::boot::mark_named;

impl Operator {
    /// The hosts, each with its tasks that are not stopping.
    pub async fn with_tasks(&self, mut hosts: Vec<Host>) -> Result<Vec<Host>, Error> {
        self.ecs.read_all_tasks(hosts.iter_mut(), usize::MAX).await?;
        Ok(hosts)
    }

    pub(super) async fn mark_boot_tasks(&self, host: &mut Host) -> Result<(), Error> {
        if host.tasks.iter().flatten().all(|task| task.service.is_some()) {
            return Ok(());
        }
        let named = self.named_boot_tasks().await;
        mark_named(host.tasks.get_or_insert_default(), named);
        let may_be = |task: &&Task| !task.boot_time && BootTasks::may_prove(host, task);
        let tasks = host.tasks.iter().flatten().filter(may_be);
        let families = BTreeSet::from_iter(tasks.map(|task| task.family().to_owned()));
        let Some(id) = host.id().parse().ok().filter(|_| !families.is_empty()) else {
            return Ok(());
        };
        let Some(membership) = self.membership(&id).await? else { return Ok(()) };
        let (through, tasks) = ((&*self.sdk, &self.ecs), host.tasks.get_or_insert_default());
        self.boot_proofs.mark(through, &membership.group, &families, tasks).await
    }

    /// None if the drainer can't be read.
    async fn named_boot_tasks(&self) -> &[String] {
        if let Some(named) = self.named_boot_tasks.get() {
            return named;
        }
        let functions = self.functions().await.unwrap_or_default();
        let settings = functions.iter().filter(|function| function.drains).filter_map(|drainer| {
            DrainSettings::read(Variables(&|name| drainer.variables.get(name).cloned())).ok()
        });
        self.named_boot_tasks.get_or_init(|| settings.flat_map(|it| it.boot_tasks).collect())
    }
}
