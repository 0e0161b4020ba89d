//! The release's subcommands, flags and JSON output, against today's command.

use std::collections::BTreeSet;
use std::process::{Command, Output};

use ballast_sim::{CLUSTER, GROUP, HOOK, QUEUE_URL, ServiceSpec, StepPolicy, TaskSpec, World};
use ballast_tests::port::serve;
use serde_json::Value;

use crate::{fixture, json_fixture};

/// Runs the command with dummy keys, and no way to reach anything but `url`.
fn ballast(url: &str, args: &str) -> Output {
    // Cargo names a binary only to its own package, but puts it above every test's directory.
    let test = std::env::current_exe().unwrap();
    let mut command = Command::new(test.ancestors().nth(2).unwrap().join("ballast"));
    command.args(args.split_whitespace()).current_dir(env!("CARGO_MANIFEST_DIR")).env_clear();
    command.envs([
        ("AWS_ENDPOINT_URL", url),
        ("AWS_ACCESS_KEY_ID", "operator"),
        ("AWS_SECRET_ACCESS_KEY", "dummy"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_CONFIG_FILE", "/dev/null"),
        ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]);
    command.output().expect("the command, which `cargo test released_` builds and `--test` doesn't")
}

/// What a usage line requires: each `<VALUE>`.
fn required(usage: &str) -> usize {
    usage.matches('<').count()
}

#[test]
fn each_flag_is_accepted_and_nothing_more_is_required() {
    let (_, url) = serve(|_| {});
    // The parser refuses what it doesn't know before it gets to `--help`, and then nothing runs.
    let help = |args: &str| {
        let output = ballast(&url, &format!("{args} --help"));
        assert!(output.status.success(), "{args}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    for section in fixture("command/flags.txt").split("\n\n") {
        let (usage, arguments) = section.split_once('\n').unwrap_or((section, ""));
        let command = usage.split(' ').nth(2).filter(|word| !word.starts_with('[')).unwrap_or("");
        let text = help(command);
        let today = text.lines().find(|line| line.starts_with("Usage:")).unwrap();
        assert!(required(today) <= required(usage), "{today}\nwas\n{usage}");
        for argument in arguments.lines() {
            help(&format!("{command} {argument}"));
        }
    }
}

/// A cluster that gives every key a value: deployed, with a spare host and one that can't drain.
fn cluster(world: &mut World) {
    let hosts = world.add_hosts(4);
    world.groups[0].policies = StepPolicy::reference();
    let web = TaskSpec { port: Some(80), ..TaskSpec::sized(256, 512) };
    world.add_service_on(ServiceSpec::new("web", 1, web), &hosts[..1]);
    let ledger = ServiceSpec::new("ledger", 1, TaskSpec::sized(128, 256));
    world.add_service_on(ServiceSpec { maximum_percent: 100, ..ledger }, &hosts[3..]);
    world.run_job(&hosts[3], TaskSpec::sized(128, 128), None);
    world.set_status(&hosts[3], "DRAINING");
    let common = [("CLUSTER", CLUSTER), ("NAMESPACE", "demo"), ("AUTO_SCALING_GROUP", GROUP)];
    for (name, own) in [
        ("demo-drain-instance", &[("QUEUE_URL", QUEUE_URL), ("LIFECYCLE_HOOK", HOOK)][..]),
        ("demo-schedulable-containers", &[("AWSVPC_TASKS_PER_HOST", "10")]),
    ] {
        let variables = common.iter().chain(own).map(|&(name, value)| (name.into(), value.into()));
        world.deployed.functions.insert(name.into(), variables.collect());
    }
}

/// The keys whose words scripts select by.
const SELECTORS: [&str; 4] = [".check", ".mode", ".result", ".state"];

/// The path and type of each value; for a selector, its word.
fn outline(path: &str, value: &Value) -> BTreeSet<String> {
    let kind = match value {
        Value::Null => return BTreeSet::new(),
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(word) if SELECTORS.iter().any(|key| path.ends_with(key)) => word,
        Value::String(_) => "a string",
        Value::Array(_) => "an array",
        Value::Object(_) => "an object",
    };
    let mut lines = BTreeSet::from([format!("{path} is {kind}")]);
    for item in value.as_array().into_iter().flatten() {
        lines.extend(outline(&format!("{path}[]"), item));
    }
    for (key, item) in value.as_object().into_iter().flatten() {
        // Its keys are prose.
        let key = if path.ends_with(".holds") { "*" } else { key };
        lines.extend(outline(&format!("{path}.{key}"), item));
    }
    lines
}

#[test]
fn the_json_keeps_each_key_and_its_type() {
    let (_, url) = serve(cluster);
    for (name, args) in [
        ("status", "--cluster demo --headroom 1"),
        ("doctor", "--cluster demo"),
        ("simulate", "fixtures/format-1/scenarios/every-key.toml"),
    ] {
        let output = ballast(&url, &format!("{name} {args} --json"));
        let today = serde_json::from_slice(&output.stdout);
        let today = outline("", &today.unwrap_or_else(|_| panic!("{name}: {output:?}")));
        let released = outline("", &json_fixture(&format!("command/{name}.json")));
        let lost: Vec<_> = released.difference(&today).collect();
        assert!(lost.is_empty(), "in `{name} --json`, it is no longer so that {lost:#?}");
    }
}
