//! The built function, over Lambda's Runtime API, against the simulator's port and moto.

use ballast_sim::{ServiceSpec, TaskSpec};
use ballast_tests::moto::{IMAGE, Moto, elements};
use ballast_tests::port::serve;
use ballast_tests::runtime::{Process, REQUEST_ID};
use serde_json::json;

const BINARY: &str = env!("CARGO_BIN_EXE_schedulable-containers");

#[test]
fn any_json_publishes_the_metric() {
    let (sim, url) = serve(|world| {
        world.add_hosts(2);
        world.add_service(ServiceSpec::new("web", 3, TaskSpec::sized(512, 512)));
    });
    let function = Process::start(BINARY, &url, &[]);
    for event in [json!({}), json!(null), json!([1]), json!("text")] {
        assert_eq!(function.invoke(&event).unwrap()["slots"], 5);
    }
    assert_eq!(sim.world().record.values("SchedulableContainers"), [5.0; 4]);
    let reason = "5 free slots of 512 CPU and 512 MiB (from the service web)";
    let log = function.log();
    let timestamp = log[0]["timestamp"].as_str().unwrap();
    assert!(timestamp.starts_with("20") && timestamp.ends_with('Z'), "{timestamp}");
    let expected = json!({
        "timestamp": timestamp, "version": env!("CARGO_PKG_VERSION"), "requestId": REQUEST_ID,
        "level": "INFO", "decision": "publish", "reason": reason,
    });
    // Each run has a second line, about spare hosts.
    assert_eq!((&log[0], log.len()), (&expected, 8));
}

#[test]
fn either_variable_adds_the_sdks_log_and_neither_removes_ours() {
    let (_sim, url) = serve(|_| {});
    for (variables, from_the_sdk, ours) in [
        (&[("AWS_LAMBDA_LOG_LEVEL", "DEBUG")][..], true, &["publish"][..]),
        (&[("RUST_LOG", "info, aws_smithy_runtime=debug,")], true, &["publish"]),
        (&[("AWS_LAMBDA_LOG_LEVEL", "FATAL"), ("RUST_LOG", "debug")], false, &["publish"]),
        (&[("RUST_LOG", "off,ballast=off")], false, &["publish"]),
        (&[("RUST_LOG", "debg")], false, &["report", "publish"]),
    ] {
        let function = Process::start(BINARY, &url, variables);
        function.invoke(&json!({})).unwrap();
        let log = function.log();
        let sdk = log.iter().find(|l| {
            l["target"].as_str().is_some_and(|t| t.starts_with("aws_"))
                && l["requestId"] == REQUEST_ID
        });
        assert_eq!(sdk.is_some(), from_the_sdk, "{variables:?}");
        let mut found = Vec::from_iter(log.iter().filter_map(|line| line["decision"].as_str()));
        found.dedup();
        assert_eq!(found, ours);
    }
}

#[test]
fn a_call_that_fails_aws_max_attempts_times_fails_the_invocation() {
    let (sim, url) = serve(|world| world.faults.ecs_down = true);
    let function = Process::start(BINARY, &url, &[("AWS_MAX_ATTEMPTS", "2")]);
    let error = function.invoke(&json!({})).unwrap_err();
    assert!(error.to_string().contains("ecs:ListServices failed"), "{error}");
    assert_eq!(sim.world().record.calls_to(""), 2);
}

#[test]
fn a_bad_shape_is_named_at_start() {
    let (_sim, url) = serve(|_| {});
    for value in ["0", "abc"] {
        let said = Process::start(BINARY, &url, &[("CONTAINER_MAX_CPU", value)]).refusal();
        assert!(said.contains(&format!(r#"CONTAINER_MAX_CPU=\"{value}\""#)), "{said}");
    }
}

#[test]
#[ignore = "needs moto_server on PATH"]
fn moto_holds_the_metric_that_its_own_hosts_give() {
    let moto = Moto::start();
    moto.ecs("CreateCluster", json!({"clusterName": "shop"}));
    let launched = moto.query("ec2", &format!("Action=RunInstances MinCount=3 MaxCount=3 {IMAGE}"));
    elements(&launched, "instanceId").into_iter().for_each(|id| moto.register(id));
    let container = json!({"name": "job", "image": "job", "cpu": 1024, "memory": 512});
    moto.ecs(
        "RegisterTaskDefinition",
        json!({"family": "job", "containerDefinitions": [container]}),
    );
    let run = json!({"cluster": "shop", "taskDefinition": "job", "count": 2, "launchType": "EC2"});
    moto.ecs("RunTask", run);

    let shape =
        [("CLUSTER", "shop"), ("CONTAINER_MAX_CPU", "512"), ("CONTAINER_MAX_MEMORY", "128")];
    Process::start(BINARY, &moto.url, &shape).invoke(&json!({})).unwrap();
    let statistics = moto.query(
        "monitoring",
        "Action=GetMetricStatistics Namespace=demo MetricName=SchedulableContainers Unit=Count \
         Dimensions.member.1.Name=ClusterName Dimensions.member.1.Value=shop Period=86400 \
         StartTime=2020-01-01T00:00:00Z EndTime=2100-01-01T00:00:00Z Statistics.member.1=Sum",
    );
    assert_eq!(elements(&statistics, "Sum"), ["20.0"], "{statistics}");
}
