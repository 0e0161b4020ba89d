//! `ballast demo` and `ballast simulate`.

mod cluster;

use crate::support::{Account, Ran, assert_in, ballast, run};

/// Runs the command in a directory that holds these files.
fn with_files(args: &str, files: &[(&str, &str)]) -> (Ran, tempfile::TempDir) {
    let (account, directory) = (Account::new(|_| {}), tempfile::tempdir().unwrap());
    for (name, text) in files {
        std::fs::write(directory.path().join(name), text).unwrap();
    }
    let ran = run(ballast(&account.url, args).current_dir(&directory), "");
    assert!(account.world().record.calls.is_empty());
    (ran, directory)
}

fn offline(args: &str) -> Ran {
    with_files(args, &[]).0
}

#[test]
fn with_no_command_it_plays_the_demo() {
    let ran = offline("");
    assert!(ran.screen(0).contains("2 released, 5 tasks moved, 0 cut"), "{ran}");
    insta::assert_snapshot!(&ran.out[ran.out.find("The group replaces").unwrap()..]);
}

#[test]
fn a_built_in_scenario_is_compared_as_the_manual_shows() {
    assert_in("docs/simulate.md", offline("simulate spike").screen(0));
}

#[test]
fn the_built_in_scenarios_are_listed() {
    insta::assert_snapshot!(offline("simulate --list").screen(0));
}

#[test]
fn a_shown_scenario_runs_as_a_file_and_flags_change_its_settings() {
    let file = offline("simulate steady --show").out;
    let hosts = |args| {
        let report = with_files(args, &[("mine.toml", &file)]).0.json();
        assert_eq!(report[0]["runs"][0]["mode"], "direct");
        report[0]["runs"][0]["last_hosts"].clone()
    };
    assert_eq!(hosts("simulate mine.toml --json"), 2);
    assert_eq!(hosts("simulate mine.toml --json --headroom 20"), 4);
}

/// One figure of each mode: direct, alarms, reference and managed.
fn figures(args: &str, scenario: &str, key: &str) -> Vec<u64> {
    let ran = with_files(&format!("simulate a.toml --json {args}"), &[("a.toml", scenario)]).0;
    ran.json()[0]["runs"].as_array().unwrap().iter().map(|run| run[key].as_u64().unwrap()).collect()
}

#[test]
fn ballast_stops_a_job_that_outlasts_a_drain_and_managed_draining_waits() {
    let scenario = "minutes = 30\ngroup.refresh_at = [1]\nsettings.DRAINING_TIMEOUT = 600\n\
                    [[job]]\nhost = 1\ncpu = 128\nmemory = 128\nminutes = 45";
    assert_eq!(figures("", scenario, "tasks_stopped_early"), [1, 1, 1, 0]);
    assert_eq!(figures("", scenario, "last_hosts"), [1, 1, 1, 2]);
    let ran = with_files("simulate a.toml", &[("a.toml", scenario)]).0;
    let rows = ran.screen(0).lines().skip_while(|line| !line.ends_with("EARLY  CUT")).skip(1);
    let early_and_cut = |row: &str| row.split_whitespace().rev().take(2).collect::<String>();
    assert_eq!(Vec::from_iter(rows.take(4).map(early_and_cut)), ["01", "01", "01", "00"]);
}

#[test]
fn waiting_for_room_and_vcpus_are_measured() {
    let scenario = "minutes = 10\ngroup.max = 1\n[[hosts]]\ninstance_type = 'm5.xlarge'\n\
                    [[service]]\nname = 'web'\ncpu = 4096\ntasks = 3";
    // The scheduler first runs in the third second.
    for (key, figure) in [
        ("seconds_without_room", 597),
        ("task_seconds_without_room", 2 * 597),
        ("vcpu_seconds", 4 * 600),
    ] {
        assert_eq!(figures("", scenario, key), [figure; 4], "{key}");
    }
}

#[test]
fn the_other_modes_can_scale_in_as_soon_as_direct() {
    let idle = "minutes = 10\n[[hosts]]\ncount = 9\n[[service]]\nname = 'web'";
    let shrank = |args, scenario: &str| {
        Vec::from_iter(figures(args, scenario, "last_hosts").into_iter().map(|hosts| hosts < 9))
    };
    // `alarms` takes so many spare hosts after 5 minutes.
    assert_eq!(shrank("", idle), [true, true, false, false]);
    assert_eq!(shrank("", &format!("equal_scale_in_delay = true\n{idle}")), [true; 4]);
    assert_eq!(shrank("--equal-scale-in-delay --scale-in-after 120", idle), [true; 4]);
    assert_eq!(shrank("--equal-scale-in-delay --scale-in-after 720", idle), [false; 4]);
}

#[test]
fn consolidate_runs_when_asked_for_and_empties_hosts_that_managed_scaling_keeps() {
    let spread = "minutes = 20\n[[hosts]]\ncount = 4\n[[service]]\nname = 'web'\ntasks = 4\n";
    assert_eq!(figures("", spread, "last_hosts").len(), 4);
    let args = "--modes consolidate,managed";
    assert_eq!(figures(args, spread, "last_hosts"), [4, 2]);
    let keeps_spare_hosts = format!("{spread}[group]\nmanaged_target = 80");
    assert_eq!(figures(args, &keeps_spare_hosts, "last_hosts"), [5, 5]);
}

#[test]
fn a_scenario_with_managed_scaling_is_run_in_the_modes_that_work_beside_it() {
    let file =
        "minutes = 5\n[group]\nmanaged_target = 100\n[[job]]\ncpu = 2048\nmemory = 1\ncount = 3";
    let table = with_files("simulate a.toml", &[("a.toml", file)]).0.out;
    assert!(table.contains("consolidate") && !table.contains("alarms"), "{table}");
    assert_eq!(figures("", file, "jobs_refused"), [0, 2, 2, 0, 0]);
}

#[test]
fn managed_scaling_queues_a_job_that_the_other_modes_refuse() {
    let scenario = "minutes = 5\n[[job]]\ncpu = 2048\nmemory = 1\ncount = 3";
    assert_eq!(figures("--modes direct,managed,consolidate", scenario, "jobs_refused"), [2, 0, 0]);
}

#[test]
fn every_mode_grows_only_the_group_that_a_service_is_bound_to() {
    let file = offline("simulate two-groups --show").out.replace("minutes = 75", "minutes = 41");
    let args = "simulate a.toml --json --headroom 3 --modes direct,alarms,managed,consolidate";
    let report = with_files(args, &[("a.toml", &file)]).0.json();
    for run in report[0]["runs"].as_array().unwrap() {
        let peak = |group: &str| run["groups"][group]["peak_hosts"].as_u64().unwrap();
        assert!(peak("general") == 3 && peak("batch") >= 10, "{run}");
    }
}

#[test]
fn a_load_file_is_replayed_and_drawn_with_its_words_as_text() {
    let files = [
        ("a.toml", "about = '<script>&'\nminutes = 1\n[[service]]\nname = 'web'\ncpu = 1024"),
        ("load.csv", "Minute;Desired\r\n0;2\r\n10;10\r\n"),
    ];
    let (ran, directory) =
        with_files("simulate a.toml --load load.csv --chart a.svg --json", &files);
    assert_eq!(ran.json()[0]["minutes"], 40);
    assert_eq!(ran.json()[0]["runs"][0]["last_hosts"], 6);
    let chart = std::fs::read_to_string(directory.path().join("a.svg")).unwrap();
    assert!(chart.contains("&lt;script&gt;&amp;") && chart.contains("without room"));
    assert!(chart.contains("tasks moved") && chart.contains("time (UTC)"));

    let alone = with_files("simulate --load load.csv --json", &files).0;
    assert_eq!(alone.json()[0]["runs"][0]["last_hosts"], 2);
}

#[test]
fn a_flags_price_wins_over_the_files_and_a_groups_over_the_types() {
    let scenario = "minutes = 1\ngroup = [{ name = 'a' }, { name = 'spot' }]
        hosts = [{ instance_type = 'm5.large' }, { instance_type = 'm5.large', group = 'spot' }]
        [prices]\n'spot/m5.large' = 0.5\n[[service]]\nname = 'web'";
    let priced = |args| with_files(&format!("simulate a.toml {args}"), &[("a.toml", scenario)]).0;
    assert!(priced("").error().starts_with("some hosts have a price, but not m5.large"));
    for (args, dollars) in
        [("--price m5.large=1", "1095"), ("--price m5.large=1 --price spot/m5.large=0", "730")]
    {
        let ran = priced(args);
        let rows = Vec::from_iter(ran.screen(0).lines());
        assert!(rows[1].ends_with("USD/MONTH") && rows[2].ends_with(dollars), "{ran}");
    }
}

#[test]
fn a_column_for_a_service_that_is_not_simulated_is_skipped_with_a_warning() {
    let files = [("a.csv", "minute,web,mail\n0,4,1")];
    let ran = with_files("simulate shop --load a.csv --modes managed --json", &files).0;
    assert_eq!(ran.json()[0]["minutes"], 30);
    assert_eq!(ran.err, "warning: a.csv: skipped, as no such service is simulated: mail\n");
}

#[test]
fn bad_input_is_one_line_that_names_the_cause() {
    let service = "[[service]]\nname = 'web'\n";
    let scenarios = [
        format!("minutes = 5\n{service}cpus = 1"),
        format!("minutes = 99999\n{service}"),
        format!("minutes = 5\n{service}tasks = -1"),
        format!("minutes = 5\n{service}{service}"),
        format!("minutes = 5\n{service}steps = [{{ at = 600, tasks = 2 }}]"),
        format!("minutes = 5\n[group]\nmin = 3\nmax = 2\n{service}"),
        format!("minutes = 5\n[settings]\nheadroom = 'lots'\n{service}"),
        format!("minutes = 5\n[settings]\nCLUSTER = 'x'\n{service}"),
        "minutes = 5\n[[job]]\nhost = 9\ncpu = 1\nmemory = 1".to_owned(),
        format!("minutes = 5\n{service}[[fault]]\nkind = 'lose'\nat = 1\nhosts = [9]"),
        format!("minutes = 5\n{service}on_hosts = [9]"),
        "minutes = 5".to_owned(),
        " ".repeat(2 << 20),
    ];
    let mut ran: Vec<_> =
        scenarios.iter().map(|text| with_files("simulate a.toml", &[("a.toml", text)]).0).collect();
    ran.push(with_files("simulate --load a.csv", &[("a.csv", "minute,web\n0,x")]).0);
    let flags = ["spkie", "--load missing.csv", "zero --chart a.png", "--chart a.svg", "--cpu 0"];
    ran.extend(flags.map(|args| offline(&format!("simulate {args}"))));
    insta::assert_snapshot!(ran.iter().map(Ran::error).collect::<Vec<_>>().join("\n"));
}
