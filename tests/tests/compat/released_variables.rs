//! The variables that the release's functions read.

use ballast_aws::config_from;
use ballast_core::settings::{CapacitySettings, DrainSettings, SettingError, Variables};

/// All that the release required. Each has a value that the tables below don't.
const DRAINER: &[(&str, &str)] = &[("CLUSTER", "a"), ("QUEUE_URL", "http://127.0.0.1/a")];
const SCALER: &[(&str, &str)] = &[("CLUSTER", "a"), ("NAMESPACE", "a")];
const SDK: &[(&str, &str)] =
    &[("AWS_REGION", "us-east-1"), ("AWS_ACCESS_KEY_ID", "a"), ("AWS_SECRET_ACCESS_KEY", "a")];

type Reader<T> = fn(Variables<'_>) -> Result<T, SettingError>;

fn read<T>(reader: Reader<T>, pairs: &[&[(&str, &str)]]) -> Result<T, SettingError> {
    let pairs = pairs.concat();
    reader(Variables(&|name| pairs.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into())))
}

/// Each of a variable's values must be accepted, and give other settings than the one before.
fn assert_read<T: PartialEq>(reader: Reader<T>, required: &[(&str, &str)], table: &[(&str, &str)]) {
    for &(name, values) in table {
        let mut before = read(reader, &[required]).unwrap();
        for value in values.split(' ') {
            let settings = read(reader, &[&[(name, value)], required]).unwrap();
            assert!(settings != before, "{name}={value} changes nothing");
            before = settings;
        }
    }
}

#[test]
fn the_drainer_takes_each_over_its_whole_range() {
    let table = [
        ("CLUSTER", "b arn:aws:ecs:us-east-1:123456789012:cluster/c"),
        ("NAMESPACE", "b"),
        ("AUTO_SCALING_GROUP", "b"),
        ("AUTO_SCALING_GROUPS", "b b,c c,b"),
        ("LIFECYCLE_HOOK", "b"),
        ("QUEUE_URL", "https://127.0.0.1/b"),
        ("DRAINING_TIMEOUT", "60 172800"),
        ("STOP_TASKS_BEFORE_TIMEOUT", "0 172800"),
        ("RECURSIVE_LOOP", "allow terminate"),
    ];
    assert_read(DrainSettings::read, DRAINER, &table);
}

#[test]
fn the_scaler_takes_each_over_its_whole_range() {
    let table = [
        ("CLUSTER", "b arn:aws:ecs:us-east-1:123456789012:cluster/c"),
        ("NAMESPACE", "b"),
        ("AUTO_SCALING_GROUP", "b"),
        ("AUTO_SCALING_GROUPS", "b b,c c,b"),
        ("CONTAINER_MAX_CPU", "1 auto"),
        ("CONTAINER_MAX_MEMORY", "1 auto"),
        ("AWSVPC_TASKS_PER_HOST", "1 1000"),
        ("HEADROOM", "0 10000 0% 100%"),
        ("SCALE_IN_AFTER", "0 86400"),
        ("MAX_SCALE_OUT_STEP", "1 1000"),
        ("DISRUPTION_BUDGET", "1 100"),
        ("REGISTRATION_TIMEOUT", "0 300 86400"),
        ("REPLACE_DISCONNECTED_AFTER", "300 86400 0"),
        ("REQUIRED_HOOK", "b"),
        ("STATE_TABLE", "abc arn:aws:dynamodb:us-east-1:123456789012:table/abc"),
    ];
    assert_read(CapacitySettings::read, SCALER, &table);
    let with_group = [SCALER, &[("AUTO_SCALING_GROUP", "a")]].concat();
    assert_read(
        CapacitySettings::read,
        &with_group,
        &[("SCALING_MODE", "dry-run direct consolidate alarms")],
    );
}

/// A configuration can't be compared, but only a variable that is read can be refused.
#[test]
fn the_sdks_are_still_read() {
    let endpoint = [("AWS_ENDPOINT_URL", "http://127.0.0.1:9")];
    read(config_from, &[&endpoint, SDK]).unwrap();
    for name in [
        "AWS_ENDPOINT_URL",
        "AWS_ENDPOINT_URL_AUTO_SCALING",
        "AWS_ENDPOINT_URL_CLOUDWATCH",
        "AWS_ENDPOINT_URL_DYNAMODB",
        "AWS_ENDPOINT_URL_ECS",
        "AWS_ENDPOINT_URL_SQS",
        "AWS_CA_BUNDLE",
        "AWS_MAX_ATTEMPTS",
        "AWS_USE_DUALSTACK_ENDPOINT",
        "AWS_USE_FIPS_ENDPOINT",
    ] {
        let refusal = read(config_from, &[&[(name, "?")], &endpoint, SDK]).err();
        assert!(refusal.is_some_and(|error| error.to_string().starts_with(name)), "{name}");
    }
}
