//! The built function, over Lambda's Runtime API, against the simulator's port.

use std::time::Duration;

use ballast_core::log::Reason;
use ballast_sim::{Fate, TaskSpec, World};
use ballast_tests::port::serve;
use ballast_tests::runtime::{Process, REQUEST_ID};
use ballast_tests::scene::batch;
use serde_json::json;

const BINARY: &str = env!("CARGO_BIN_EXE_drain-instance");

/// The notice comes a second after the termination begins.
fn terminate(world: &mut World, host: &str) {
    world.terminate(host, true);
    world.live_through(2);
}

#[test]
fn a_notice_is_followed_to_the_release() {
    let (sim, url) = serve(|world| {
        let host = world.add_hosts(1).remove(0);
        world.run_job(&host, TaskSpec::sized(128, 128), Some(5));
        terminate(world, &host);
    });
    let function = Process::start(BINARY, &url, &[]);
    for _ in 0..100 {
        if !sim.world().record.endings.is_empty() {
            break;
        }
        // The chain's newest message, without waiting out its delay.
        let body = sim.world().queue.take().pop().expect("the chain should go on");
        assert_eq!(function.invoke(&batch(&[body])), Ok(json!({"batchItemFailures": []})));
        std::thread::sleep(Duration::from_millis(300));
    }
    let ending = sim.world().record.endings[0].clone();
    assert_eq!((ending.fate, ending.cut.len()), (Fate::Released, 0));

    let log = function.log();
    let [first, .., release, metrics] = &log[..] else { panic!("{log:?}") };
    assert_eq!((&first["decision"], &first["hosts"][0]), (&json!("drain"), &json!(ending.host)));
    assert_eq!(release["reason"], Reason::Empty.to_string());
    assert!(
        log.iter().all(|line| line["requestId"] == REQUEST_ID && line["timestamp"].is_string())
    );
    assert_eq!(first["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(metrics["_aws"]["CloudWatchMetrics"][0]["Namespace"], "demo");
    assert_eq!((&metrics["TasksCut"], &metrics["ClusterName"]), (&json!(0), &json!("demo")));
}

#[test]
fn a_line_is_written_while_its_invocation_is_still_running() {
    let (sim, url) = serve(|world| {
        let host = world.add_hosts(1).remove(0);
        terminate(world, &host);
        // The step then waits five seconds for its next look.
        world.faults.denied.insert("sqs:SendMessage".into());
    });
    let notice = batch(&sim.world().queue.take());
    let line = Process::start(BINARY, &url, &[]).first_line_before_the_reply(&notice);
    assert_eq!(line["decision"], "drain");
}

#[test]
fn a_bad_body_fails_alone_and_a_batch_of_them_fails_the_invocation() {
    let (_sim, url) = serve(|_| {});
    let function = Process::start(BINARY, &url, &[]);
    let mut event = batch(&[r#"{"Event": "autoscaling:TEST_NOTIFICATION"}"#, "oops"]);
    event["Records"][1]["messageAttributes"] = json!({"a": {"binaryValue": "not base64"}});
    let reply = function.invoke(&event);
    assert_eq!(reply, Ok(json!({"batchItemFailures": [{"itemIdentifier": "1"}]})));
    let error = function.invoke(&batch(&["oops"])).unwrap_err();
    assert!(error.to_string().contains("the body is not JSON"), "{error}");
    assert!(function.invoke(&json!("not an SQS event")).is_err());
    assert!(function.invoke(&json!({"Records": []})).is_ok());
}

#[test]
fn a_bad_setting_is_named_at_start() {
    let (_sim, url) = serve(|_| {});
    let said = Process::start(BINARY, &url, &[("DRAINING_TIMEOUT", "5")]).refusal();
    assert!(said.contains("DRAINING_TIMEOUT") && said.contains("from 60 to 172800"), "{said}");
}
