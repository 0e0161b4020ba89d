//! A simulated account on a port, and the command pointed at it.

use std::fmt;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::MutexGuard;

use ballast_sim::{CLUSTER, GROUP, HOOK, QUEUE_URL, ServiceSpec, Sim, TaskSpec, World};
use serde_json::Value;

pub(crate) const DRAINER: &str = "demo-drain-instance";
pub(crate) const SCALER: &str = "demo-schedulable-containers";

pub(crate) struct Account {
    sim: Sim,
    pub(crate) url: String,
}

impl Account {
    pub(crate) fn new(build: impl FnOnce(&mut World)) -> Self {
        let (sim, url) = ballast_tests::port::serve(build);
        Self { sim, url }
    }

    pub(crate) fn world(&self) -> MutexGuard<'_, World> {
        self.sim.world()
    }

    /// `ballast ARGS --cluster demo`.
    pub(crate) fn command(&self, args: &str) -> Command {
        ballast(&self.url, &format!("{args} --cluster {CLUSTER}"))
    }

    pub(crate) fn run(&self, args: &str) -> Ran {
        run(&mut self.command(args), "")
    }

    pub(crate) fn deny(&self, action: &str) {
        self.world().faults.denied = [action.to_owned()].into();
    }
}

/// The command with dummy keys, and no way to reach anything but `url`.
pub(crate) fn ballast(url: &str, args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ballast"));
    command.args(args.split_whitespace()).env_clear().envs([
        ("AWS_ENDPOINT_URL", url),
        ("AWS_ACCESS_KEY_ID", "operator"),
        ("AWS_SECRET_ACCESS_KEY", "dummy"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_CONFIG_FILE", "/dev/null"),
        ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]);
    command
}

pub(crate) fn run(command: &mut Command, input: &str) -> Ran {
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("not JSON: {self}"))
    }

    /// Its result, which must fit a terminal.
    #[track_caller]
    pub(crate) fn screen(&self, code: i32) -> &str {
        assert_eq!((self.code, &*self.err), (code, ""), "{self}");
        assert!(self.out.lines().all(|line| line.chars().count() <= 80), "too wide: {self}");
        &self.out
    }

    /// Its one line of complaint.
    #[track_caller]
    pub(crate) fn error(&self) -> &str {
        assert_eq!((self.code, &*self.out, self.err.lines().count()), (2, "", 1), "{self}");
        self.err.trim_end().strip_prefix("error: ").unwrap()
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit {}\n--- stderr\n{}--- stdout\n{}", self.code, self.err, self.out)
    }
}

/// The manual must show this output as it is.
#[track_caller]
pub(crate) fn assert_in_manual(output: &str) {
    assert_in("docs/cli.md", output);
}

#[track_caller]
pub(crate) fn assert_in(page: &str, output: &str) {
    let path = format!("{}/../../{page}", env!("CARGO_MANIFEST_DIR"));
    assert!(std::fs::read_to_string(path).unwrap().contains(output), "{page} lacks:\n{output}");
}

/// The simulator numbers its instances from 1.
pub(crate) fn host(number: u32) -> String {
    format!("i-{number:017x}")
}

/// Both functions as the templates deploy them, with these variables too.
pub(crate) fn deploy(world: &mut World, variables: &[(&str, &str)]) {
    let common = [("CLUSTER", CLUSTER), ("NAMESPACE", "demo"), ("AUTO_SCALING_GROUP", GROUP)];
    let drain = [("QUEUE_URL", QUEUE_URL), ("LIFECYCLE_HOOK", HOOK), ("RECURSIVE_LOOP", "allow")];
    for (name, own) in [(SCALER, &[][..]), (DRAINER, &drain)] {
        let all = common.iter().chain(own).chain(variables);
        let all = all.map(|&(name, value)| (name.to_owned(), value.to_owned()));
        world.deployed.functions.insert(name.to_owned(), all.collect());
    }
}

/// Three hosts in three zones, and two services that would fit on two of them.
pub(crate) fn shop(world: &mut World) {
    world.groups[0].max = 10;
    world.add_hosts(3);
    world.add_service(ServiceSpec::new("web", 5, TaskSpec::sized(256, 512)));
    world.add_service(ServiceSpec::new("api", 2, TaskSpec::sized(128, 512)));
}

/// A service whose percentages let no task move.
pub(crate) fn immovable(name: &str) -> ServiceSpec {
    ServiceSpec { maximum_percent: 100, ..ServiceSpec::new(name, 1, TaskSpec::sized(128, 256)) }
}

/// Starts a retirement, as a run in direct mode does.
pub(crate) fn retire(world: &mut World, id: &str) {
    let mark = format!("{}:9", world.time_at(world.now()).as_second());
    world.set_attribute(id, "ballast.retiring", &mark);
    world.set_status(id, "DRAINING");
}
