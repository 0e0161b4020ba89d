//! Finds a draining host's boot-time tasks, without reading all of a cluster's tasks.

use std::collections::BTreeSet;
use std::rc::Rc;

use ballast_core::drain::STOPPED_AS_DAEMON;
use ballast_core::model::{BootTasks, Host, Task};
use jiff::SignedDuration;

use crate::Error;
use crate::api::Aws;
use crate::autoscaling::read_group;
use crate::ecs::Ecs;
use crate::recent::Recent;

/// For a group and a family, the ids of the tasks that the group's hosts prove to be boot-time
/// tasks. In a mass drain, every host asks for the same.
#[derive(Debug)]
pub(crate) struct BootProofs(Recent<(String, String), Rc<BTreeSet<String>>>);

impl Default for BootProofs {
    fn default() -> Self {
        Self(Recent::new(SignedDuration::from_secs(60)))
    }
}

/// Marks the standalone tasks whose family is in `BOOT_TASKS`.
pub(crate) fn mark_named(tasks: &mut [Task], named: &[String]) {
    for task in tasks.iter_mut().filter(|task| task.service.is_none()) {
        task.boot_time |= named.iter().any(|family| family == task.family());
    }
}

impl BootProofs {
    /// Marks those of the tasks that are the group's boot-time tasks of these families.
    pub(crate) async fn mark<A: Aws>(
        &self,
        (aws, ecs): (&A, &Ecs<A>),
        group: &str,
        families: &BTreeSet<String>,
        tasks: &mut [Task],
    ) -> Result<(), Error> {
        for family in families {
            let key = (group.to_owned(), family.clone());
            let proven = self.0.get(key, aws.now(), prove(aws, ecs, group, family)).await?;
            tasks.iter_mut().for_each(|task| task.boot_time |= proven.contains(&task.id));
        }
        Ok(())
    }
}

async fn prove<A: Aws>(
    aws: &A,
    ecs: &Ecs<A>,
    group: &str,
    family: &str,
) -> Result<Rc<BTreeSet<String>>, Error> {
    let group = read_group(aws, group).await?;
    // The tasks come first: a host whose copy a drain has just stopped must be seen as emptied.
    let mut copies = ecs.tasks_of_family(family).await?;
    let mut hosts = ecs.hosts().await?;
    hosts.retain(|host| group.members.contains_key(host.id()));
    for host in &mut hosts {
        host.tasks = Some(host.arns().filter_map(|arn| copies.remove(arn)).flatten().collect());
    }
    let boot = BootTasks::of(&[], &group, &hosts, aws.now());
    let ids = |is_wanted: &dyn Fn(&Host, &Task) -> bool| {
        let tasks =
            hosts.iter().flat_map(|host| host.tasks.iter().flatten().map(move |t| (host, t)));
        let wanted = tasks.filter(|(host, task)| is_wanted(host, task));
        BTreeSet::from_iter(wanted.map(|(_, task)| task.id.clone()))
    };
    let mut proven = ids(&|host, task| boot.includes(host, task));
    // The last host of a refresh or of a group has none left to be compared with. But ECS still
    // shows that the drains before it have stopped their copies as boot-time tasks.
    let alike =
        ids(&|host, task| BootTasks::may_prove(host, task) && BootTasks::began_early(host, task));
    if !alike.is_subset(&proven) {
        let stops = ecs.some_stops_of_family(family).await?;
        if stops.iter().any(|stop| stop.reason == STOPPED_AS_DAEMON) {
            proven.extend(alike);
        }
    }
    Ok(proven.into())
}
