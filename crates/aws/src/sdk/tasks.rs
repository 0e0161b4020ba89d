//! Reads ECS's description of a task.

use std::collections::BTreeSet;

use aws_sdk_ecs::types;
use ballast_core::drain::STOPPED_AS_DAEMON;
use ballast_core::model::{Shape, Task, short_id};

use super::timestamp;
use crate::api::Stop;

pub(crate) fn has_stopped(task: &types::Task) -> bool {
    matches!(task.last_status(), Some("STOPPED" | "DELETED"))
}

pub(super) fn stop(task: &types::Task) -> Option<Stop> {
    let pending = task.created_at().zip(task.stopping_at()).filter(|_| task.started_at().is_none());
    has_stopped(task).then(|| Stop {
        task: short_id(task.task_arn().unwrap_or_default()).to_owned(),
        reason: task.stopped_reason().unwrap_or_default().to_owned(),
        definition_arn: task.task_definition_arn().unwrap_or_default().to_owned(),
        has_failed: has_failed(task),
        pending: pending.map(|(from, to)| (timestamp(from), timestamp(to))),
        exited_at: task.execution_stopped_at().map(timestamp),
        stopped_at: task.stopped_at().map(timestamp),
    })
}

fn has_failed(task: &types::Task) -> bool {
    let is_replaced =
        Task::service_of(task.group().unwrap_or_default(), task.started_by()).is_some();
    let has_died = task.stop_code() == Some(&types::TaskStopCode::EssentialContainerExited)
        || task.stopped_reason().is_some_and(|it| it.contains("health checks"));
    task.stop_code() == Some(&types::TaskStopCode::TaskFailedToStart) || (is_replaced && has_died)
}

/// Its id, and the task unless it has stopped.
pub(super) fn convert(task: &types::Task) -> (String, Option<Task>) {
    let id = short_id(task.task_arn().unwrap_or_default()).to_owned();
    if has_stopped(task) {
        return (id, None);
    }
    let awsvpc = task.attachments().iter().any(|a| a.r#type() == Some("ElasticNetworkInterface"));
    let mut shape = Shape::of_task(task.cpu(), task.memory(), awsvpc, &[]);
    // Containers that share a GPU each list it.
    let gpus = BTreeSet::from_iter(task.containers().iter().flat_map(types::Container::gpu_ids));
    shape.size.gpus = gpus.len() as u32;
    let fargate = task.capacity_provider_name().is_some_and(|name| name.starts_with("FARGATE"));
    let live = Task {
        id: id.clone(),
        service: Task::service_of(task.group().unwrap_or_default(), task.started_by()),
        group: String::new(),
        definition_arn: task.task_definition_arn().unwrap_or_default().to_owned(),
        started_by: task.started_by().map(str::to_owned),
        shape,
        registration: task.container_instance_arn().map(str::to_owned),
        on_fargate: fargate || task.launch_type() == Some(&types::LaunchType::Fargate),
        capacity_provider: task.capacity_provider_name().map(str::to_owned),
        created_at: task.created_at().map(timestamp),
        started_at: task.started_at().map(timestamp),
        starting: matches!(task.last_status(), Some("PROVISIONING" | "PENDING" | "ACTIVATING")),
        stopping: task.desired_status() == Some("STOPPED"),
        stopping_at: task.stopping_at().map(timestamp),
        protected: false,
        boot_time: task.stopped_reason() == Some(STOPPED_AS_DAEMON),
    };
    (id, Some(live.in_group(task.group().unwrap_or_default())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_that_containers_share_counts_once() {
        let on = |gpu| types::Container::builder().gpu_ids(gpu).build();
        let task =
            types::Task::builder().containers(on("a")).containers(on("a")).containers(on("b"));
        assert_eq!(convert(&task.build()).1.unwrap().shape.size.gpus, 2);
    }

    #[test]
    fn a_job_that_exits_has_not_failed() {
        let failed = |(group, code, reason): (&str, &str, &str)| {
            let started_at = (code != "TaskFailedToStart").then(|| std::time::UNIX_EPOCH.into());
            let task = types::Task::builder().group(group).set_started_at(started_at);
            has_failed(&task.stop_code(code.into()).stopped_reason(reason).build())
        };
        let stops = [
            ("family:job", "EssentialContainerExited", ""),
            ("family:job", "TaskFailedToStart", ""),
            ("service:web", "EssentialContainerExited", ""),
            ("service:web", "ServiceSchedulerInitiated", "Task failed container health checks"),
            (
                "service:web",
                "ServiceSchedulerInitiated",
                "Scaling activity initiated by deployment",
            ),
        ];
        assert_eq!(stops.map(failed), [false, true, true, true, false]);
    }

    #[test]
    fn a_task_from_the_queue_was_pending_on_its_host_only_since_that_joined() {
        let pending_for = |host_joined_at| {
            let [created_at, stopping_at] =
                [0, 600].map(aws_sdk_ecs::primitives::DateTime::from_secs);
            let task = types::Task::builder().last_status("STOPPED").created_at(created_at);
            let stop = stop(&task.stopping_at(stopping_at).build()).unwrap();
            let failure = stop.into_failure(jiff::Timestamp::from_second(host_joined_at).unwrap());
            failure.unwrap().only_pending_for.unwrap().as_secs()
        };
        assert_eq!([-100, 540].map(pending_for), [600, 60]);
    }

    #[test]
    fn a_task_that_was_stopped_as_a_boot_time_task_stays_one() {
        let is_one = |reason| {
            let task = types::Task::builder().desired_status("STOPPED").stopped_reason(reason);
            convert(&task.build()).1.unwrap().boot_time
        };
        assert_eq!([STOPPED_AS_DAEMON, "Task stopped by user"].map(is_one), [true, false]);
    }
}
