//! What every command does alike: credentials, errors, colour, pipes and help.

use ballast_sim::{ServiceSpec, TaskSpec};

use crate::support::{Account, ballast, run, shop};

#[test]
fn the_usual_failures_each_get_one_plain_line() {
    let account = Account::new(shop);
    let without = |name| run(account.command("status").env_remove(name), "");
    let mut failures = vec![
        without("AWS_ACCESS_KEY_ID"),
        without("AWS_REGION"),
        account.run("status --profile typo"),
        run(&mut ballast(&account.url, "doctor --cluster shpo"), ""),
    ];
    account.deny("ecs:ListServices");
    failures.push(account.run("status"));
    let lines: Vec<_> = failures.iter().map(|ran| format!("error: {}", ran.error())).collect();
    insta::assert_snapshot!(lines.join("\n"));
}

#[test]
fn an_endpoint_that_does_not_answer_is_named_as_the_cause() {
    let url = {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        format!("http://{}", listener.local_addr().unwrap())
    };
    let ran = run(ballast(&url, "status --cluster demo").env("AWS_MAX_ATTEMPTS", "1"), "");
    assert!(ran.error().contains("Connection refused"), "{ran}");
}

#[test]
fn flags_win_over_the_environment() {
    let (unwanted, wanted) = (Account::new(|_| {}), Account::new(shop));
    let config = tempfile::NamedTempFile::new().unwrap();
    let profile = "[profile ops]\nregion = eu-west-1\n\
                   aws_access_key_id = from-profile\naws_secret_access_key = dummy\n";
    std::fs::write(&config, profile).unwrap();
    let mut command = unwanted.command("status --profile ops");
    command.args(["--endpoint-url", &wanted.url]).env("AWS_CONFIG_FILE", config.path());
    let ran = run(command.env_remove("AWS_REGION"), "");
    assert_eq!(ran.code, 0, "{ran}");
    assert!(unwanted.world().record.calls.is_empty());
    assert!(wanted.world().record.calls.keys().all(|(caller, _)| caller == "from-profile"));
}

#[test]
fn an_arn_brings_its_region() {
    let account = Account::new(shop);
    let args = format!("status --json --cluster {}", ballast_sim::arn("ecs", "cluster/demo"));
    let ran = run(ballast(&account.url, &args).env_remove("AWS_REGION"), "");
    assert_eq!(ran.json()["cluster"], "demo");
}

#[test]
fn colour_needs_a_terminal_and_yields_to_no_color() {
    let account = Account::new(shop);
    let coloured = |variables: &[&str]| {
        let variables = variables.iter().map(|name| (name, "1"));
        run(account.command("doctor").envs(variables), "").out.contains('\x1b')
    };
    assert!(!coloured(&[]));
    assert!(coloured(&["CLICOLOR_FORCE"]));
    assert!(!coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn a_name_from_aws_stays_text() {
    let account = Account::new(|world| {
        world.add_hosts(1);
        world.add_service(ServiceSpec::new("web\x1b[2J\r", 1, TaskSpec::sized(256, 512)));
    });
    let ran = run(account.command("status").env("CLICOLOR_FORCE", "1"), "");
    assert!(ran.out.contains("service web [2J ") && !ran.out.contains('\r'), "{ran}");
}

#[test]
fn a_closed_pipe_changes_no_exit_code() {
    let account = Account::new(shop);
    let completions = ballast(&account.url, "completions bash");
    for (mut command, code) in
        [(account.command("status"), 0), (account.command("doctor --json"), 1), (completions, 0)]
    {
        let (_, closed) = std::io::pipe().unwrap();
        let output = command.stdout(closed).output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(code), &b""[..]));
    }
}

#[test]
fn each_command_has_examples_and_completions() {
    let account = Account::new(|_| {});
    let script = run(&mut ballast(&account.url, "completions fish"), "").out;
    for name in "status doctor drain undrain keep replace pause resume simulate sandbox completions"
        .split(' ')
    {
        let help = run(&mut ballast(&account.url, &format!("{name} --help")), "");
        let (_, examples) = help.screen(0).split_once("Examples:").unwrap();
        assert!(examples.contains(&format!("ballast {name} ")), "{help}");
        assert!(script.contains(&format!("-a \"{name}\"")), "{name}");
    }
}
