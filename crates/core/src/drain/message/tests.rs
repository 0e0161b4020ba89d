//! Every kind of message that can reach the queue: handled, acknowledged or refused.

use serde_json::json;

use super::*;
use crate::drain::Cause;
use crate::drain::chain::Progress;
use crate::fixtures::*;

/// Unless a test says otherwise, SQS took the message at `at(SENT)` and it is read at `at(NOW)`.
const SENT: i64 = 20;
const NOW: i64 = 30;
const OURS: &[(&str, &str)] = &[("AUTO_SCALING_GROUP", "hosts"), ("LIFECYCLE_HOOK", "drain")];

type Outcome = Result<Request, Fault>;

#[track_caller]
fn check(body: impl ToString, variables: &[(&str, &str)], expected: Outcome) {
    check_at(body, variables, (Some(SENT), NOW), expected);
}

#[track_caller]
fn check_at(
    body: impl ToString,
    variables: &[(&str, &str)],
    (sent, now): (Option<i64>, i64),
    expected: Outcome,
) {
    let body = body.to_string();
    assert_eq!(read_at(&body, variables, sent, now), expected, "{body}");
}

fn read_at(body: &str, variables: &[(&str, &str)], sent: Option<i64>, now: i64) -> Outcome {
    let delivery = Delivery { body, sent_at: sent.map(at), first_delivered_at: None };
    delivery.read(&drain_settings(variables), at(now)).map_err(|Refusal(fault)| fault)
}

#[track_caller]
fn fault(body: impl ToString) -> Fault {
    read_at(&body.to_string(), OURS, Some(SENT), NOW).unwrap_err()
}

fn drains(chain: Chain) -> Outcome {
    Ok(Request::Drain(chain.into(), None))
}

fn other_hook(group: &str, hook: &str) -> Outcome {
    ignore(Ignored::OtherHook { group: group.into(), hook: hook.into() })
}

/// The chain that [`notice`] starts.
fn hooked(started: i64) -> Chain {
    let action = Action { group: "hosts".into(), hook: "drain".into(), token: TOKEN.into() };
    Chain::start(HOST.parse().unwrap(), Some(action), at(started))
}

fn tokenless(mut chain: Chain) -> Chain {
    chain.action.as_mut().unwrap().token.clear();
    chain
}

/// The chain that [`reference_wait`] carries.
fn resumed(started: i64, hops: u32) -> Chain {
    let progress = Progress { hops, ..Progress::default() };
    Chain { host: None, registration: Some("arn/a".into()), progress, ..hooked(started) }
}

fn notice_with(changes: Value) -> Value {
    edited(notice(), changes)
}

fn wait_with(changes: Value) -> Value {
    edited(reference_wait(), changes)
}

fn through_eventbridge(notice: Value) -> Value {
    let detail = edited(notice, json!({"Service": null, "Time": null, "AccountId": null}));
    event("aws.autoscaling", "EC2 Instance-terminate Lifecycle Action", detail)
}

#[test]
fn a_notice_is_the_same_under_up_to_three_layers() {
    let sns = through_sns;
    for body in [
        notice(),
        sns(notice()),
        sns(sns(notice())),
        sns(sns(sns(notice()))),
        through_eventbridge(notice()),
        sns(sns(through_eventbridge(notice()))),
    ] {
        check(body, OURS, drains(hooked(0)));
    }
    check(sns(sns(sns(sns(notice())))), OURS, Err(Fault::TooManyLayers));
    check(sns(sns(sns(through_eventbridge(notice())))), OURS, Err(Fault::TooManyLayers));
}

#[test]
fn a_notice_is_ours_unless_a_configured_name_differs() {
    check(notice(), &[], drains(hooked(0)));
    check(notice(), &OURS[..1], drains(hooked(0)));
    check(notice(), &OURS[1..], drains(hooked(0)));
    check(notice(), &[("AUTO_SCALING_GROUP", "other")], other_hook("hosts", "drain"));
    check(notice(), &[("LIFECYCLE_HOOK", "other")], other_hook("hosts", "drain"));
    check(notice(), &[("AUTO_SCALING_GROUPS", "spot,hosts")], drains(hooked(0)));
    check(notice(), &[("AUTO_SCALING_GROUPS", "spot,gpu")], other_hook("hosts", "drain"));
}

#[test]
fn a_notice_from_eventbridge_is_ours_only_if_both_names_are_configured_and_match() {
    for variables in [&[], &OURS[..1], &OURS[1..]] {
        check(through_eventbridge(notice()), variables, ignore(Ignored::HookNotSet));
    }
    for (group, hook) in [("hosts", "backup"), ("db", "drain")] {
        let other = json!({"AutoScalingGroupName": group, "LifecycleHookName": hook});
        check(through_eventbridge(notice_with(other)), OURS, other_hook(group, hook));
    }
}

#[test]
fn what_asks_for_no_drain_is_acknowledged_with_a_reason() {
    let launching = json!({"LifecycleTransition": "autoscaling:EC2_INSTANCE_LAUNCHING"});
    let of_host = |source: &str, kind: &str| event(source, kind, json!({"instance-id": HOST}));
    let other = |source: &str, kind: &str| {
        (of_host(source, kind), Ignored::OtherEvent { kind: kind.into(), sender: source.into() })
    };
    let by_group = |source, kind: &str| {
        (of_host(source, kind), Ignored::GroupActsItself { kind: kind.into() })
    };
    let ended = "autoscaling:EC2_INSTANCE_TERMINATE";
    for (body, reason) in [
        (json!({"Event": TEST}), Ignored::TestNotification),
        (json!({"LifecycleTransition": TEST}), Ignored::TestNotification),
        (notice_with(launching), Ignored::LaunchNotice),
        (json!({"Event": ended}), Ignored::NoLifecycleAction { event: ended.into() }),
        other("aws.autoscaling", "EC2 Instance-launch Lifecycle Action"),
        by_group("aws.ec2", "EC2 Instance Rebalance Recommendation"),
        by_group("aws.health", "AWS Health Event"),
        other("aws.ec2", "EC2 Instance State-change Notification"),
        other("my.app", "EC2 Spot Instance Interruption Warning"),
    ] {
        check(&body, OURS, ignore(reason.clone()));
        check(through_sns(body), &[], ignore(reason));
    }
}

#[test]
fn a_spot_warning_drains_with_no_hook_until_its_two_minutes_are_up() {
    let live = || drains(Chain { action: None, ..hooked(0) });
    check(spot_warning(), &[], live());
    let kind = json!({"detail-type": "EC2 Capacity Reservation Instance Interruption Warning"});
    check(edited(spot_warning(), kind), &[], live());
    check(through_sns(spot_warning()), OURS, live());
    check_at(spot_warning(), &[], (None, 119), live());
    check_at(
        spot_warning(),
        &[],
        (None, 120),
        ignore(Ignored::SpotWarningExpired { host: HOST.into() }),
    );
}

#[test]
fn a_host_that_will_come_back_is_drained_with_a_warning() {
    let warns = || Ok(Request::Drain(hooked(0).into(), Some(Reason::WillBeReused)));
    let to_warm_pool = json!({"Destination": "WarmPool"});
    let new_root_volume = json!({"Destination": "AutoScalingGroup", "Action": "ReplaceRootVolume"});
    check(notice_with(to_warm_pool), OURS, warns());
    check(notice_with(new_root_volume), OURS, warns());
    check(notice_with(json!({"Origin": "WarmPool"})), OURS, drains(hooked(0)));
}

#[test]
fn unknown_fields_are_ordinary_input() {
    for changes in [
        json!({"NotificationMetadata": "{\"team\": 7}", "Novel": [1, {"a": null}]}),
        json!({"Origin": null, "Destination": null, "Service": null}),
        // Half of a layer's marks don't make a layer.
        json!({"Type": "Notification", "source": "aws.autoscaling"}),
        json!({"Message": "hello", "detail-type": "news"}),
    ] {
        check(notice_with(changes.clone()), OURS, drains(hooked(0)));
        let changes = edited(changes, json!({"Service": "DrainInstance"}));
        check(wait_with(changes), OURS, drains(resumed(0, 1)));
    }
}

#[test]
fn a_token_that_auto_scaling_would_reject_is_dropped() {
    for token in [json!(null), json!("short"), json!(7)] {
        let body = notice_with(json!({"LifecycleActionToken": token}));
        check(body, OURS, drains(tokenless(hooked(0))));
    }
}

#[test]
fn a_drain_begins_at_the_notices_time_or_else_when_it_was_sent() {
    for (time, started) in [
        (json!("2026-01-01T00:00:07Z"), 7),
        (json!("2026-01-01T00:00:07.000000Z"), 7),
        (json!("2026-01-01T01:00:07+01:00"), 7),
        (json!("2026-01-01T00:00:30Z"), NOW),
        (json!("2026-01-01T00:00:31Z"), SENT),
        (json!(null), SENT),
        (json!("yesterday"), SENT),
        (json!(1_767_225_600), SENT),
        // No lifecycle action lasts over 48 hours.
        (json!("2025-12-30T00:00:30Z"), NOW - 48 * 3600),
        (json!("2025-12-30T00:00:29Z"), SENT),
    ] {
        check(notice_with(json!({"Time": time})), OURS, drains(hooked(started)));
    }
}

#[test]
fn with_no_believable_time_at_all_a_drain_begins_now() {
    for sent in [None, Some(NOW + 1), Some(-49 * 3600)] {
        check_at(notice_with(json!({"Time": null})), OURS, (sent, NOW), drains(hooked(NOW)));
    }
}

#[test]
fn only_a_plain_instance_id_gets_near_a_filter() {
    let too_long = format!("i-{}", "a".repeat(33));
    for id in ["i-1 or ec2InstanceId exists", "i-1'", "i-*", "i-", "", "mi-01", "i-é", &too_long] {
        let notice = notice_with(json!({"EC2InstanceId": id}));
        assert!(matches!(fault(notice), Fault::BadInstanceId { field: "EC2InstanceId", .. }));
        assert!(matches!(fault(wait_with(json!({"EC2InstanceId": id}))), Fault::WaitUnreadable(_)));
        let warning = edited(spot_warning(), json!({"detail": {"instance-id": id}}));
        assert!(matches!(fault(warning), Fault::BadInstanceId { field: "instance-id", .. }));
    }
}

#[test]
fn what_cannot_be_understood_is_refused_with_a_reason() {
    for body in ["", "drain it, please", &"[".repeat(10_000)] {
        assert!(matches!(fault(body), Fault::NotJson { part: "the body", .. }));
    }
    let from_sns = json!({"Type": "Notification", "Message": "hello"});
    assert!(matches!(fault(from_sns), Fault::NotJson { part: "the SNS message", .. }));
    let no_host = notice_with(json!({"EC2InstanceId": null}));
    assert!(matches!(fault(no_host), Fault::BadInstanceId { .. }));
    assert!(matches!(fault(wait_with(json!({"Hops": -1}))), Fault::WaitUnreadable(_)));
    for (body, expected) in [
        (json!(null), Fault::UnknownKind),
        (json!([notice()]), Fault::UnknownKind),
        (json!({}), Fault::UnknownKind),
        (
            notice_with(json!({"LifecycleTransition": "NAP"})),
            Fault::UnknownTransition("NAP".into()),
        ),
        (notice_with(json!({"AutoScalingGroupName": null})), Fault::NoGroupOrHook),
        (notice_with(json!({"LifecycleHookName": ""})), Fault::NoGroupOrHook),
        (wait_with(json!({"Service": "Other"})), Fault::UnknownKind),
        (wait_with(json!({"Event": "custom:OTHER"})), Fault::UnknownKind),
        (wait_with(json!({"ContainerInstanceArn": null})), Fault::WaitNamesNoHost),
        (wait_with(json!({"LifecycleActionToken": null})), Fault::WaitNamesNoHost),
        (wait_with(json!({"AutoScalingGroupName": ""})), Fault::NoGroupOrHook),
        (wait_with(json!({"LifecycleHookName": ""})), Fault::NoGroupOrHook),
    ] {
        assert_eq!(fault(&body), expected, "{body}");
    }
}

#[test]
fn the_reference_stacks_wait_has_made_a_hop_a_minute() {
    check(reference_wait(), &[], drains(resumed(0, 1)));
    check_at(reference_wait(), &[], (None, 7 * 60 + 5), drains(resumed(0, 7)));
    // It makes none while it waits in the queue.
    check_at(reference_wait(), &[], (Some(125), 2100), drains(resumed(0, 3)));
}

#[test]
fn a_drain_under_way_survives_a_change_of_the_configured_names() {
    check(reference_wait(), &[("LIFECYCLE_HOOK", "renamed")], drains(resumed(0, 1)));
}

#[test]
fn a_waits_times_cannot_lie_ahead() {
    const LATER: &str = "2027-01-01T00:00:00Z";
    check(wait_with(json!({"TerminateTime": null})), &[], drains(resumed(SENT, 1)));
    check(wait_with(json!({"TerminateTime": LATER})), &[], drains(resumed(NOW, 1)));

    let mut chain = resumed(0, 1);
    (chain.progress.reviewed_at, chain.progress.grace_since) = (Some(at(NOW)), Some(at(NOW)));
    check(wait_with(json!({"ReviewedAt": LATER, "GraceSince": LATER})), &[], drains(chain));

    let mut chain = resumed(0, 1);
    let progress = &mut chain.progress;
    (progress.began_late_at, progress.moved_deadline) = (Some(at(NOW)), Some(at(NOW + 1800)));
    let mut late = json!({"BeganLateAt": LATER, "MovedDeadline": LATER});
    check(wait_with(late.clone()), &[], drains(chain));
    late["Spot"] = true.into();
    check(wait_with(late), &[], drains(Chain { action: None, ..resumed(0, 1) }));
}

#[test]
fn a_hold_from_a_later_release_reads_as_unknown() {
    let mut chain = resumed(0, 1);
    chain.progress.tasks.insert("t1".into(), Cause::Unknown);
    check(wait_with(json!({"Tasks": {"t1": "not-invented-yet"}})), &[], drains(chain));
}

/// These are in users' queues during an upgrade. Add to them, and never edit one.
#[test]
fn the_waits_of_release_0_1_stay_readable() {
    const HOOKED: &str = r#"{
        "Service": "DrainInstance", "Event": "custom:DRAIN_WAIT", "ContainerInstanceArn": "arn/a",
        "AutoScalingGroupName": "hosts", "LifecycleHookName": "drain",
        "LifecycleActionToken": "11111111-2222-3333-4444-555555555555",
        "TerminateTime": "2026-01-01T00:00:00Z", "EC2InstanceId": "i-0123456789abcdef0",
        "Hops": 3, "Listed": true,
        "ReviewedAt": "2026-01-01T00:00:05Z", "GraceSince": "2026-01-01T00:00:15Z",
        "Tasks": {"t1": "standalone", "t2": "daemon", "t3": "replacing", "t4": "no-room",
                  "t5": "percentages", "t6": "unknown"}
    }"#;
    const SPOT: &str = r#"{
        "Service": "DrainInstance", "Event": "custom:DRAIN_WAIT", "ContainerInstanceArn": "",
        "AutoScalingGroupName": "", "LifecycleHookName": "", "LifecycleActionToken": "",
        "TerminateTime": "2026-01-01T00:00:00Z", "EC2InstanceId": "i-0123456789abcdef0",
        "Spot": true, "Hops": 1, "Listed": false
    }"#;
    let tasks = [
        ("t1", Cause::Standalone),
        ("t2", Cause::Daemon),
        ("t3", Cause::Replacing),
        ("t4", Cause::NoRoom),
        ("t5", Cause::Percentages),
        ("t6", Cause::Unknown),
    ];
    let progress = Progress {
        hops: 3,
        listed: true,
        tasks: tasks.map(|(id, hold)| (id.to_owned(), hold)).into(),
        reviewed_at: Some(at(5)),
        grace_since: Some(at(15)),
        ..Progress::default()
    };
    let chain = Chain { registration: Some("arn/a".into()), progress, ..hooked(0) };
    check(HOOKED, OURS, drains(chain));
    let progress = Progress { hops: 1, ..Progress::default() };
    check(SPOT, OURS, drains(Chain { action: None, progress, ..hooked(0) }));
}

#[test]
fn our_wait_keeps_the_reference_stacks_seven_fields() {
    let ours: Value = serde_json::from_str(&resumed(0, 1).to_body()).unwrap();
    let expected = wait_with(json!({"TerminateTime": "2026-01-01T00:00:00Z"}));
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&ours[field], value, "{field}");
    }
}
