//! The capabilities that a task definition needs, and that no host has to be checked for.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::model::Snapshot;

/// How the names of those begin that ECS's agent has with no configuration. Nearly every definition
/// needs some, so a host that is yet to be seen is taken to have them.
const USUAL: [&str; 10] = [
    "com.amazonaws.ecs.capability.docker-remote-api.",
    "com.amazonaws.ecs.capability.ecr-auth",
    "com.amazonaws.ecs.capability.logging-driver.awslogs",
    "com.amazonaws.ecs.capability.logging-driver.json-file",
    "com.amazonaws.ecs.capability.task-iam-role",
    "ecs.capability.container-health-check",
    "ecs.capability.container-ordering",
    "ecs.capability.execution-role-",
    "ecs.capability.secrets.",
    "ecs.capability.task-eni",
];

/// Tells whether a capability is a usual one, which each of the cluster's hosts has too.
pub(crate) fn taken_for_granted(snapshot: &Snapshot) -> impl Fn(&str) -> bool {
    // Like hosts share one set.
    let sets = snapshot.hosts.iter().map(|host| &host.registration.capabilities);
    let sets = BTreeMap::from_iter(sets.map(|set| (Arc::as_ptr(set), set)));
    move |name| {
        USUAL.iter().any(|usual| name.starts_with(usual))
            && sets.values().all(|set| set.contains(name))
    }
}
