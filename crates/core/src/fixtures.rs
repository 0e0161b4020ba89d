//! Builders that the unit tests share.

use std::fmt::Debug;

use jiff::{SignedDuration, Timestamp};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::model::{Definition, Registration, Resources, Service, Shape, Status, Task, Version};
use crate::settings::{CapacitySettings, DrainSettings, Variables};

pub(crate) const HOST: &str = "i-0123456789abcdef0";
pub(crate) const TOKEN: &str = "11111111-2222-3333-4444-555555555555";

/// So many seconds after 2026-01-01T00:00:00Z.
pub(crate) fn at(seconds: i64) -> Timestamp {
    Timestamp::constant(1_767_225_600, 0) + SignedDuration::from_secs(seconds)
}

/// Runs `read` on these variables, over the least that both functions need.
pub(crate) fn with_variables<T>(pairs: &[(&str, &str)], read: impl Fn(Variables<'_>) -> T) -> T {
    let base = [("CLUSTER", "shop"), ("NAMESPACE", "Shop"), ("QUEUE_URL", "https://sqs.example/q")];
    read(Variables(&|name| {
        pairs.iter().chain(&base).find(|pair| pair.0 == name).map(|pair| pair.1.to_owned())
    }))
}

pub(crate) fn drain_settings(pairs: &[(&str, &str)]) -> DrainSettings {
    with_variables(pairs, DrainSettings::read).unwrap()
}

pub(crate) fn capacity_settings(pairs: &[(&str, &str)]) -> CapacitySettings {
    let pairs = [pairs, &[("AUTO_SCALING_GROUP", "hosts")]].concat();
    with_variables(&pairs, CapacitySettings::read).unwrap()
}

pub(crate) fn shape(cpu: u32, memory_mib: u32) -> Shape {
    Shape { size: Resources { gpus: 0, cpu, memory_mib }, ..Shape::default() }
}

/// A replica service at its desired count, whose tasks take `size` CPU units and MiB.
pub(crate) fn service(name: &str, desired: u32, size: u32) -> Service {
    Service {
        name: name.into(),
        desired,
        running: desired,
        minimum_percent: 100,
        maximum_percent: 200,
        versions: vec![version(name, shape(size, size))],
        ..Service::default()
    }
}

/// A PRIMARY version, whose definition has this name.
pub(crate) fn version(name: &str, shape: Shape) -> Version {
    let definition = Some(Definition { shape, ..Definition::default() }.into());
    Version { definition_arn: name.into(), definition, primary: true, ..Version::default() }
}

pub(crate) fn task(id: &str, service: Option<&str>) -> Task {
    Task { id: id.into(), service: service.map(Into::into), ..Task::default() }
}

/// An empty registration of 2048 CPU units and 3840 MiB.
pub(crate) fn registration(host_id: &str, status: Status) -> Registration {
    let size = shape(2048, 3840).size;
    Registration {
        arn: format!("arn/{host_id}"),
        host_id: host_id.into(),
        status,
        connected: true,
        registered: size,
        remaining: size,
        ..Registration::default()
    }
}

/// `json` with these fields set, or removed where the value is null.
pub(crate) fn edited(mut json: Value, changes: Value) -> Value {
    let fields = json.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    json
}

/// A termination notice for [`HOST`], written at `at(0)`, as the hook sends it to the queue.
pub(crate) fn notice() -> Value {
    json!({
        "Service": "AWS Auto Scaling",
        "Time": "2026-01-01T00:00:00.000Z",
        "AccountId": "111122223333",
        "Origin": "AutoScalingGroup",
        "Destination": "EC2",
        "AutoScalingGroupName": "hosts",
        "LifecycleHookName": "drain",
        "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING",
        "LifecycleActionToken": TOKEN,
        "EC2InstanceId": HOST,
    })
}

/// An EventBridge event, written at `at(0)`.
pub(crate) fn event(source: &str, kind: &str, detail: Value) -> Value {
    json!({
        "version": "0",
        "source": source,
        "detail-type": kind,
        "time": "2026-01-01T00:00:00Z",
        "region": "eu-west-1",
        "detail": detail,
    })
}

/// EC2's two-minute warning for [`HOST`].
pub(crate) fn spot_warning() -> Value {
    let detail = json!({"instance-id": HOST, "instance-action": "terminate"});
    event("aws.ec2", "EC2 Spot Instance Interruption Warning", detail)
}

/// `message` as SNS delivers it.
pub(crate) fn through_sns(message: Value) -> Value {
    json!({"Type": "Notification", "Subject": "Auto Scaling", "Message": message.to_string()})
}

/// The seven fields of the reference stack's DRAIN_WAIT, for a drain begun at `at(0)`.
pub(crate) fn reference_wait() -> Value {
    json!({
        "Service": "DrainInstance",
        "Event": "custom:DRAIN_WAIT",
        "ContainerInstanceArn": "arn/a",
        "AutoScalingGroupName": "hosts",
        "LifecycleHookName": "drain",
        "LifecycleActionToken": TOKEN,
        "TerminateTime": "2026-01-01T00:00:00.000Z",
    })
}

/// Tests a property. The seed is fixed, so a failure repeats.
#[track_caller]
pub(crate) fn for_all<T: Debug>(values: impl Strategy<Value = T>, test: impl Fn(T)) {
    let rng_seed = RngSeed::Fixed(1);
    let config = Config { rng_seed, failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&values, |value| {
        test(value);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}
