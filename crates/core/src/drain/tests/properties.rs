//! What holds for any message and any look.

use jiff::Timestamp;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use super::*;
use crate::model::Status::{Active, Defunct, Draining, Registering};

/// SQS refuses a longer delay.
const LONGEST_DELAY: i64 = 900;

fn any_seen() -> impl Strategy<Value = Seen> {
    let statuses = vec(select(&[Draining, Draining, Active, Registering, Defunct][..]), 0..3);
    let tasks = vec![job(), stopping(web()), daemon(), task("\"é\\", Some(""))];
    let rare = || proptest::bool::weighted(0.2);
    (statuses, subsequence(tasks, 0..=4), rare(), rare(), rare()).prop_map(
        |(statuses, tasks, polled, blind, failing)| {
            let step = step_at(0).registered(&statuses).tasks(&tasks);
            let step = if polled { step.polled() } else { step };
            Seen { blind, ..if failing { step.failing().seen } else { step.seen } }
        },
    )
}

fn extremes() -> Vec<Value> {
    let times = [Timestamp::MIN, Timestamp::UNIX_EPOCH, at(-1), at(1799), Timestamp::MAX];
    let numbers = [0, 1, 14, -1, u32::MAX.into(), i64::MIN, i64::MAX];
    let others = [json!(null), json!(true), json!(""), json!(1e308), json!("2016-12-31T23:59:60Z")];
    let times = times.map(|time| json!(time));
    times.into_iter().chain(numbers.map(Value::from)).chain(others).collect()
}

/// A valid message of each kind, with every field that it can have.
fn valid_messages() -> Vec<Value> {
    let ours = step_at(20).tasks(&[daemon()]).wait().chain.to_body();
    let ours = edited(serde_json::from_str(&ours).unwrap(), json!({"Spot": false}));
    let late = json!({"Disconnected": true, "BeganLateAt": at(10), "MovedDeadline": at(1810)});
    let ours = edited(ours, late);
    vec![notice(), through_sns(notice()), spot_warning(), reference_wait(), ours]
}

/// Any JSON, whose keys and leaves are mostly those that the reader looks for.
fn any_json() -> impl Strategy<Value = Value> {
    let fields = valid_messages().into_iter().flat_map(|json| json.as_object().unwrap().clone());
    let (keys, values): (Vec<_>, Vec<_>) = fields.unzip();
    let leaf =
        prop_oneof![select(extremes()), select(values), any::<String>().prop_map(Value::from)];
    leaf.prop_recursive(3, 24, 6, move |inner| {
        let object = btree_map(select(keys.clone()), inner.clone(), 0..6);
        prop_oneof![vec(inner, 0..3).prop_map(Value::from), object.prop_map(Value::from_iter)]
    })
}

/// Takes a body as far as it goes, with loop detection on and off.
fn handle(body: &str, seen: &Seen, second: i64) {
    for step in [first_step(), first_step().under_loop_detection()] {
        let (settings, now) = (step.settings(), at(second));
        let Ok(Request::Drain(chain, _)) = read(body, &settings, now) else { return };
        chain.needs_listing(seen, &settings, now);
        chain.to_list(seen, &settings, now);
        chain.services_to_read(seen, &settings, now);
        if let End::Wait(wait) | End::Release { retry: Some(wait), .. } =
            plan_step(&chain, seen, &settings, now).end
        {
            assert!((1..=LONGEST_DELAY).contains(&wait.delay_seconds), "{body}: {wait:?}");
            let read_back = read(&wait.chain.to_body(), &settings, now);
            assert_eq!(read_back, Ok(Request::Drain(wait.chain.into(), None)), "{body}");
        }
    }
}

#[test]
fn no_text_panics() {
    for_all(any::<String>(), |body| handle(&body, &Seen::default(), 0));
}

#[test]
fn no_json_panics() {
    for_all(any_json(), |json| handle(&json.to_string(), &Seen::default(), 0));
}

#[test]
fn no_extreme_value_in_any_one_field_panics() {
    let seen = step_at(0).tasks(&[daemon()]).seen;
    for message in valid_messages() {
        for field in message.as_object().unwrap().keys() {
            for value in extremes() {
                handle(&edited(message.clone(), json!({field: value})).to_string(), &seen, 30);
            }
        }
    }
}

#[test]
fn no_mix_of_extreme_times_and_counts_panics() {
    let time = || select(extremes()).prop_filter("text", Value::is_string);
    let hops = select(&[0, 1, 13, 14, 15, u32::MAX][..]);
    let changes = (time(), time(), time(), hops).prop_map(|(start, review, grace, hops)| {
        json!({
            "Time": start, "time": start, "TerminateTime": start,
            "ReviewedAt": Some(&review).filter(|time| *time != ""),
            "GraceSince": Some(&grace).filter(|time| *time != ""),
            "DueAt": Some(&review).filter(|time| *time != ""),
            "BeganLateAt": Some(&grace).filter(|time| *time != ""),
            "Hops": hops,
        })
    });
    let cases = (select(valid_messages()), changes, any_seen(), 0..2500_i64);
    for_all(cases, |(message, changes, seen, second)| {
        handle(&edited(message, changes).to_string(), &seen, second);
    });
}

#[test]
fn what_is_enqueued_reads_back_the_same() {
    let cases = (any::<String>(), any::<bool>(), 0..1_000_000_000, vec(any_seen(), 1..4));
    for_all(cases, |(name, spot, nanoseconds, looks)| {
        let action = Action { group: format!("g{name}"), hook: "drain".into(), token: name };
        let mut step = first_step();
        step.chain.action = (!spot).then_some(action);
        step.chain.started_at -= jiff::SignedDuration::new(0, nanoseconds);
        for seen in looks {
            step.seen = seen;
            let End::Wait(sent) = step.plan().end else { break };
            let second = step.second + sent.delay_seconds;
            step = step.then_at(second);
            assert_eq!(step.chain, sent.chain);
        }
    });
}

#[test]
fn under_loop_detection_a_chain_ends_by_its_deadline_within_14_hops() {
    // Each hop has a look of its own, and SQS delivers it up to 3 s late.
    let cases = (60..=7420_i64, 0..=1000, vec((any_seen(), 0..=3_i64), 15), any::<bool>());
    for_all(cases, |(timeout, stop_before, hops, endless_job)| {
        let step = first_step().under_loop_detection().set("DRAINING_TIMEOUT", timeout);
        let mut step = step.set("STOP_TASKS_BEFORE_TIMEOUT", stop_before);
        for (seen, lag) in hops {
            step.seen = seen;
            step.seen.tasks.extend(endless_job.then(|| task("endless", None)));
            let End::Wait(wait) = step.plan().end else {
                return assert!(!endless_job || step.second >= timeout, "released early");
            };
            let due = step.second + wait.delay_seconds;
            assert!(due <= timeout && (1..600).contains(&wait.delay_seconds), "{wait:?}");
            step = step.then_at(due + lag);
        }
        panic!("Lambda would drop the 16th message");
    });
}
