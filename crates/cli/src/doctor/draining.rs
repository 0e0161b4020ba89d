//! Checks for what cuts tasks off, or keeps a drain from ending.

use ballast_core::log::counted;
use ballast_core::model::{BootTasks, Service};

use super::facts::{Facts, GroupFacts, Known, drain_settings, drainer};
use super::{Outcome, finding, ok};
use crate::output::some_of;

pub(super) fn loop_detection(facts: &Facts) -> Known<Outcome> {
    let name = &drainer(&facts.functions)?.name;
    match (*facts.allows_loops.as_ref()?, drain_settings(&facts.functions)?.loop_allowed) {
        (true, true) => ok("Lambda's loop detection is off for the drainer"),
        (true, false) => finding(
            format!("Lambda's loop detection is off, but {name} doesn't know, and so polls slowly"),
            "Set RECURSIVE_LOOP=allow in the function's environment.",
        ),
        (false, true) => finding(
            format!("it is on for {name}, despite RECURSIVE_LOOP: a drain's 16th message is lost"),
            "Set the function's RecursiveLoop to Allow.",
        ),
        (false, false) => finding(
            format!("it is on for {name}, which limits a drain to 15 messages"),
            "Set the function's RecursiveLoop to Allow, then RECURSIVE_LOOP=allow.",
        ),
    }
}

pub(super) fn mapping(facts: &Facts) -> Known<Outcome> {
    let url = drain_settings(&facts.functions)?.queue_url;
    let queue = url.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let enabled: Vec<_> = facts.mappings.as_ref()?.iter().filter(|m| m.enabled).collect();
    if enabled.iter().all(|mapping| mapping.queue != queue) {
        return finding(
            format!("no enabled mapping delivers {queue} to the drainer"),
            "Create or enable the function's event source mapping for that queue.",
        );
    }
    match enabled.iter().find(|mapping| !mapping.partial_failures) {
        Some(mapping) => finding(
            format!(
                "the mapping of {} lacks partial failures, so a failed message is deleted with \
                 the rest of its batch",
                mapping.queue
            ),
            "Set the mapping's FunctionResponseTypes to ReportBatchItemFailures.",
        ),
        None => ok("the queue invokes the drainer, with partial failures on"),
    }
}

pub(super) fn dead_letters(facts: &Facts) -> Known<Outcome> {
    match facts.dead_letters.as_ref()? {
        None => finding(
            "the queue has no dead-letter queue, so a bad message is retried until it expires",
            "Give the queue a redrive policy.",
        ),
        Some(dead) if dead.messages == 0 => ok(format!("{} is empty", dead.queue)),
        Some(dead) => finding(
            format!("{} holds {}", dead.queue, counted(dead.messages, "message")),
            "Find the cause in the drainer's log, then redrive or purge the queue.",
        ),
    }
}

pub(super) fn target_groups(facts: &Facts, group: &GroupFacts) -> Known<Outcome> {
    let attached = &group.attachments.as_ref()?.target_groups;
    let shares = |service: &&Service| service.target_groups.iter().any(|t| attached.contains(t));
    let names: Vec<_> = facts.services()?.iter().filter(shares).map(|s| &s.name).collect();
    if names.is_empty() {
        return ok("no service's target group is attached to the group");
    }
    finding(
        format!(
            "the target group of {} is attached to the group too, which takes a host out of it \
             before the drain begins",
            some_of(&names, 3)
        ),
        "Detach the target group from the Auto Scaling group. ECS registers the tasks itself.",
    )
}

pub(super) fn percentages(facts: &Facts) -> Known<Outcome> {
    let stuck = facts.services()?.iter().filter(|service| !service.can_move());
    let stuck = Vec::from_iter(stuck.map(|service| {
        let Service { name, desired, minimum_percent, maximum_percent, .. } = service;
        format!("{name} ({minimum_percent}% to {maximum_percent}% of {desired})")
    }));
    if stuck.is_empty() {
        return ok("every service can move its tasks");
    }
    finding(
        format!("ECS can never move the tasks of {} off a draining host", some_of(&stuck, 3)),
        "Raise maximumPercent or lower minimumHealthyPercent, by at least one task's worth.",
    )
}

pub(super) fn boot_tasks(facts: &Facts, group: &GroupFacts) -> Known<Outcome> {
    let ((hosts, now), group) = (facts.with_tasks.as_ref()?, group.seen.as_ref()?);
    let named = match drain_settings(&facts.functions) {
        Ok(drainers) => drainers.boot_tasks,
        Err(_) => facts.settings.as_ref()?.boot_tasks.clone(),
    };
    let boot = BootTasks::of(&named, group, hosts, *now);
    let suspected = Vec::from_iter(boot.suspected());
    if suspected.is_empty() {
        return ok("no task is only suspected to be a boot-time task");
    }
    finding(
        format!(
            "hosts may start {} at boot, but that is not certain, so it holds them like a job",
            some_of(&suspected, 3)
        ),
        "If it only serves its host, add its family to BOOT_TASKS. If it is a job, do nothing.",
    )
}

pub(super) fn warm_pool(_: &Facts, group: &GroupFacts) -> Known<Outcome> {
    if !group.attachments.as_ref()?.reuses_instances {
        return ok("no instance is reused on scale-in");
    }
    finding(
        "the warm pool reuses instances on scale-in, and they come back still DRAINING",
        "Turn ReuseOnScaleIn off. ECS doesn't support it.",
    )
}
