//! Boot-time tasks in a drain.

use super::*;

/// It names its host, which registered at second 0.
fn agent(created: i64) -> Task {
    Task {
        definition_arn: "task-definition/agent:1".into(),
        started_by: Some(HOST.into()),
        created_at: Some(at(created)),
        ..task("agent-1", None)
    }
}

fn known() -> Task {
    Task { boot_time: true, ..agent(0) }
}

#[test]
fn a_boot_time_task_goes_last_and_holds_nothing() {
    check(step_at(20).tasks(&[known()]), "heartbeat, stop agent-1, wait 10");
    check(step_at(20).tasks(&[known(), job()]), "heartbeat, wait 10");
    check(step_at(1140).tasks(&[known(), job()]), "heartbeat, stop job, wait 10");
    check(step_at(1800).tasks(&[known()]), "release");
    assert!(!step_at(20).tasks(&[known()]).wait().task_was_stopped("agent-1", true));
}

#[test]
fn once_known_it_stays_known() {
    let later = step_at(20).tasks(&[known(), job()]).then_at(30).tasks(&[agent(0)]);
    check(later, "heartbeat, stop agent-1, wait 10");
}

#[test]
fn after_a_no_only_a_task_that_began_with_its_host_is_compared_again() {
    let compares = |task: Task, compared| {
        let step = step_at(2000).tasks(&[task]).with(|step| {
            step.chain.progress.compared = compared;
            step.seen.registrations.iter_mut().flatten().for_each(|it| it.registered_at = at(0));
        });
        step.chain.families_to_compare(&step.seen, at(2000)).contains("agent")
    };
    assert!(compares(agent(900), false) && compares(agent(5), true));
    assert!(!compares(agent(900), true) && !compares(known(), false));
    assert!(!compares(Task { started_by: Some("cron".into()), ..agent(5) }, false));
}
