//! What the two functions are built from, and what they need of the system that runs them.

use std::path::Path;
use std::process::Command;

const FUNCTIONS: [&str; 2] = ["drain-instance", "schedulable-containers"];

/// How `cargo tree` begins the lines of what an SDK crate's default features would bring back.
const SECOND_STACK: [&str; 4] = ["aws-config ", "aws-lc-", "hyper v0.14.", "rustls v0.21."];

/// The glibc of `provided.al2`.
const NEWEST_GLIBC: [u32; 2] = [2, 26];

/// Runs in the workspace's root, and returns the standard output.
fn run(command: &mut Command) -> Vec<u8> {
    let output = command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).output();
    let output = output.unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[test]
fn the_functions_have_one_http_and_tls_stack() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["tree", "--offline", "--edges=normal", "--prefix=none"]);
    cargo.args(FUNCTIONS.map(|function| format!("--package={function}")));
    let tree = String::from_utf8(run(&mut cargo)).unwrap();

    assert!(tree.lines().any(|line| line.starts_with("rustls v")), "not a whole tree:\n{tree}");
    let unwanted = |line: &&str| SECOND_STACK.iter().any(|name| line.starts_with(name));
    let found: Vec<_> = tree.lines().filter(unwanted).collect();
    assert!(found.is_empty(), "the functions depend on {found:?}; `cargo tree --invert` says why");
}

#[test]
#[ignore = "needs the zips of scripts/build, unzip and readelf"]
fn the_zips_run_on_amazon_linux_2() {
    for function in FUNCTIONS {
        let zip = format!("target/lambda/{function}/bootstrap.zip");
        let binary = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&binary, run(Command::new("unzip").args(["-p", &zip, "bootstrap"])))
            .unwrap();
        let needs = run(Command::new("readelf").arg("--version-info").arg(binary.path()));
        let needs = String::from_utf8(needs).unwrap();

        let versions = needs.split_whitespace().filter_map(|word| word.strip_prefix("GLIBC_"));
        let newest = versions.max_by_key(|version| numbers(version)).expect("no glibc version");
        assert!(numbers(newest)[..] <= NEWEST_GLIBC[..], "{function} needs GLIBC_{newest}");
    }
}

/// A name, such as `ABI_DT_RELR`, is newer than any number.
fn numbers(version: &str) -> Vec<u32> {
    version.split('.').map(|part| part.parse().unwrap_or(u32::MAX)).collect()
}
