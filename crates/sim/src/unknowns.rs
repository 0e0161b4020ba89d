//! What AWS leaves unconfirmed.

/// An answer to each thing that AWS's documentation leaves open.
#[derive(Debug, Clone)]
pub struct Unknowns {
    /// UpdateContainerInstancesState refuses with an exception, not in `failures[]`.
    pub refusal_is_exception: bool,
    /// Setting a DRAINING host to DRAINING is refused.
    pub redrain_is_refused: bool,
    /// ListTasks on a host that is gone fails, rather than lists its stopped tasks.
    pub lost_host_is_error: bool,
    /// That failure is a `ClientException`, not an `InvalidParameterException`.
    pub lost_host_is_client_error: bool,
    /// A draining host's daemons also wait for standalone tasks.
    pub daemons_wait_for_standalone: bool,
    /// Task protection keeps a task on a draining host.
    pub protection_holds_drain: bool,
    /// The remaining resources list the GPUs in use too.
    pub used_gpus_are_listed: bool,
    /// The placement-failure event repeats each minute, rather than comes once.
    pub placement_events_repeat: bool,
    /// Auto Scaling's throttling code is `RateExceeded`, not `Throttling`.
    pub rate_exceeded: bool,
    /// An instance refresh waits for each drain before the next.
    pub refresh_waits_for_drain: bool,
    /// How expressions are read.
    pub dialect: Dialect,
    /// A task's network interface is free once the task begins to stop, as its other room is.
    pub interface_is_freed_early: bool,
    /// `distinctInstance` keeps apart only the tasks of one deployment.
    pub distinct_per_deployment: bool,
    /// A host that registers ends the scheduler's pause.
    pub new_host_ends_pause: bool,
    /// Lack of room is worded "could not launch", not "unable to place a task".
    pub says_could_not_launch: bool,
    /// GetTaskProtection takes 10 tasks, not 100.
    pub protection_takes_ten: bool,
    /// How long a registration stays listed after its instance ended with the agent disconnected.
    pub orphan_listed_seconds: u64,
    /// How long ECS shows a lost host as connected, with its tasks, and places others on it.
    pub lost_agent_connected_seconds: u64,
    /// How long Auto Scaling lists an instance as in service after it was lost.
    pub lost_instance_listed_seconds: u64,
    /// How far a service's running and pending counts are behind its tasks.
    pub service_counts_lag_seconds: u64,
    /// A service's `pendingCount` includes its tasks that wait in PROVISIONING.
    pub queued_tasks_count_as_pending: bool,
    /// How long a task waits in PROVISIONING before it fails: 10 to 30 minutes.
    pub queue_seconds: u64,
    /// ECS clears an empty host's scale-in protection only once its group is to shrink.
    pub empty_hosts_stay_protected: bool,
    /// How long a published value takes to reach an alarm.
    pub alarm_lag_seconds: u64,
    /// How far before its own periods an alarm looks for the points that it lacks.
    pub alarm_reach_back_seconds: u64,
    /// ECS places no task on a host that it calls IMPAIRED.
    pub impaired_host_is_skipped: bool,
    /// A task whose launch type is EC2 can be placed on ECS Managed Instances.
    pub launch_type_uses_managed_instances: bool,
    /// A hook whose role can't send its notice still holds the instance.
    pub denied_hook_waits: bool,
    /// DescribeAutoScalingGroups cuts even a page of a few named groups short, as its contract allows.
    pub group_pages_can_be_short: bool,
    /// Managed scaling launches nothing for a task that has a `memberOf` constraint.
    pub constraints_stop_managed_scaling: bool,
    /// Managed scaling takes a host for empty if its only tasks are of services with a launch type.
    pub launch_type_is_not_counted: bool,
    /// ECS never clears an empty host's scale-in protection, as a user has reported.
    pub protection_outlasts_scale_in: bool,
    /// After a deployment has FAILED, the old revision no longer replaces its tasks.
    pub failed_deployment_replaces_nothing: bool,
    /// After a deployment has FAILED, the old one's `desiredCount` is only the tasks that it has.
    pub failed_deployment_hides_old_count: bool,
    /// In a rolling update, the new revision replaces the old one's tasks on a draining host.
    pub drain_moves_to_new_revision: bool,
    /// Once one of a deployment's tasks runs, a lack of room no longer counts toward its circuit
    /// breaker. The developer guide says that only health checks count from then on.
    pub running_task_calms_breaker: bool,
}

impl Default for Unknowns {
    fn default() -> Self {
        Self {
            refusal_is_exception: false,
            redrain_is_refused: false,
            lost_host_is_error: false,
            lost_host_is_client_error: false,
            daemons_wait_for_standalone: false,
            protection_holds_drain: false,
            used_gpus_are_listed: false,
            placement_events_repeat: false,
            rate_exceeded: false,
            refresh_waits_for_drain: false,
            dialect: Dialect::default(),
            interface_is_freed_early: false,
            distinct_per_deployment: false,
            new_host_ends_pause: false,
            says_could_not_launch: false,
            protection_takes_ten: false,
            orphan_listed_seconds: 3600,
            lost_agent_connected_seconds: 15,
            lost_instance_listed_seconds: 0,
            service_counts_lag_seconds: 0,
            queued_tasks_count_as_pending: true,
            queue_seconds: 1800,
            empty_hosts_stay_protected: false,
            alarm_lag_seconds: 0,
            alarm_reach_back_seconds: 120,
            impaired_host_is_skipped: false,
            launch_type_uses_managed_instances: false,
            denied_hook_waits: false,
            group_pages_can_be_short: true,
            constraints_stop_managed_scaling: false,
            launch_type_is_not_counted: false,
            protection_outlasts_scale_in: false,
            failed_deployment_replaces_nothing: false,
            failed_deployment_hides_old_count: false,
            drain_moves_to_new_revision: false,
            running_task_calms_breaker: false,
        }
    }
}

impl Unknowns {
    /// Each yes-or-no question by its name in a scenario's `assume`. The sweeps try both answers.
    pub fn questions(&mut self) -> impl Iterator<Item = (&'static str, &mut bool)> {
        [
            ("refusal_is_exception", &mut self.refusal_is_exception),
            ("redrain_is_refused", &mut self.redrain_is_refused),
            ("lost_host_is_error", &mut self.lost_host_is_error),
            ("lost_host_is_client_error", &mut self.lost_host_is_client_error),
            ("daemons_wait_for_standalone", &mut self.daemons_wait_for_standalone),
            ("protection_holds_drain", &mut self.protection_holds_drain),
            ("used_gpus_are_listed", &mut self.used_gpus_are_listed),
            ("placement_events_repeat", &mut self.placement_events_repeat),
            ("rate_exceeded", &mut self.rate_exceeded),
            ("refresh_waits_for_drain", &mut self.refresh_waits_for_drain),
            ("interface_is_freed_early", &mut self.interface_is_freed_early),
            ("distinct_per_deployment", &mut self.distinct_per_deployment),
            ("says_could_not_launch", &mut self.says_could_not_launch),
            ("protection_takes_ten", &mut self.protection_takes_ten),
            ("queued_tasks_count_as_pending", &mut self.queued_tasks_count_as_pending),
            ("empty_hosts_stay_protected", &mut self.empty_hosts_stay_protected),
            ("impaired_host_is_skipped", &mut self.impaired_host_is_skipped),
            ("launch_type_uses_managed_instances", &mut self.launch_type_uses_managed_instances),
            ("denied_hook_waits", &mut self.denied_hook_waits),
            ("drain_moves_to_new_revision", &mut self.drain_moves_to_new_revision),
            ("failed_deployment_hides_old_count", &mut self.failed_deployment_hides_old_count),
            ("failed_deployment_replaces_nothing", &mut self.failed_deployment_replaces_nothing),
            ("protection_outlasts_scale_in", &mut self.protection_outlasts_scale_in),
            ("constraints_stop_managed_scaling", &mut self.constraints_stop_managed_scaling),
            ("group_pages_can_be_short", &mut self.group_pages_can_be_short),
            ("joins_left_to_right", &mut self.dialect.joins_left_to_right),
            ("patterns_match_a_part", &mut self.dialect.patterns_match_a_part),
            ("absent_fails_negations", &mut self.dialect.absent_fails_negations),
            ("orders_as_text", &mut self.dialect.orders_as_text),
            ("launch_type_is_not_counted", &mut self.launch_type_is_not_counted),
            ("running_task_calms_breaker", &mut self.running_task_calms_breaker),
        ]
        .into_iter()
    }
}

/// What the documentation of the cluster query language leaves open.
#[derive(Debug, Clone, Copy, Default)]
pub struct Dialect {
    /// `and` binds no more tightly than `or`.
    pub joins_left_to_right: bool,
    /// A pattern need not match the whole value.
    pub patterns_match_a_part: bool,
    /// `!in` and `!~` are false on a host that lacks the attribute, as `!=` is.
    pub absent_fails_negations: bool,
    /// `<` and `>` compare numbers as text.
    pub orders_as_text: bool,
}
