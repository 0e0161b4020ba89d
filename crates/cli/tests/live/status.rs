//! `ballast status`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use ballast_sim::{HostType, ServiceSpec, StepPolicy, TaskSpec, World};
use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Account, SCALER, assert_in_manual, deploy, host, immovable, retire, shop};

/// The shop, deployed, with a fourth host that an operator is draining.
fn draining_shop(world: &mut World) {
    shop(world);
    deploy(world, &[("SCALING_MODE", "direct")]);
    let fourth = world.add_hosts(1);
    world.add_service_on(immovable("ledger"), &fourth);
    assert!(world.run_job(&fourth[0], TaskSpec::sized(512, 256), None));
    world.set_status(&fourth[0], "DRAINING");
}

#[test]
fn with_nothing_deployed() {
    assert_snapshot!(Account::new(shop).run("status").screen(0));
}

#[test]
fn beside_managed_scaling_it_shows_what_either_mode_would_retire_before_anything_is_deployed() {
    let account = Account::new(|world| {
        world.groups[0].capacity_provider = Some("hosts".into());
        world.groups[0].managed = Some(ballast_sim::ManagedScaling::new(300));
        world.add_hosts_to(ballast_sim::GROUP, 4);
        let mut web =
            ballast_sim::ServiceSpec::new("web", 4, ballast_sim::TaskSpec::sized(256, 256));
        web.providers.push(ballast_sim::ProviderShare {
            provider: "hosts".into(),
            base: 0,
            weight: 1,
        });
        world.add_service(web);
    });
    for mode in ["direct", "consolidate"] {
        let report = account.run(&format!("status --json --mode {mode}")).json();
        let hosts = report["hosts"].as_array().unwrap();
        let spare = hosts.iter().filter(|host| host["verdict"] == "spare").count();
        assert_eq!((&report["plan"]["mode"], spare), (&mode.into(), 2));
    }
    let refused = account.run("status --mode alarms");
    assert!(refused.to_string().contains("expected direct or consolidate"), "{refused}");
}

#[test]
fn with_a_drain_under_way() {
    let account = Account::new(draining_shop);
    assert_snapshot!(account.run("status").screen(0));
    insta::with_settings!({filters => vec![(r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME")]}, {
        assert_snapshot!("json", account.run("status --json").screen(0));
    });
}

#[test]
fn a_service_that_a_constraint_keeps_short_comes_first() {
    let account = Account::new(|world| {
        shop(world);
        deploy(world, &[("SCALING_MODE", "direct")]);
        let member_of = vec!["attribute:tier == pci".parse().unwrap()];
        world.add_service(ServiceSpec {
            member_of,
            ..ServiceSpec::new("checkout", 4, TaskSpec::sized(128, 128))
        });
        world.set_attribute(&host(2), "ballast.keep", "true");
        world.live_through(725);
    });
    let ran = account.run("status");
    assert_snapshot!(ran.screen(0));
    assert_in_manual(&ran.out[..ran.out.find("\nImages").unwrap()]);
}

#[test]
fn a_failing_launch_is_shown_under_the_service_and_the_group() {
    let account = Account::new(|world| {
        world.add_hosts(1);
        deploy(world, &[("SCALING_MODE", "direct")]);
        world.add_service(ServiceSpec::new("web", 6, TaskSpec::sized(512, 512)));
        world.groups[0].launches_fail = true;
        world.groups[0].resize(2);
        world.live_through(305);
    });
    assert_snapshot!(account.run("status").screen(0));
}

#[test]
fn the_longest_names_still_fit_80_columns() {
    let account = Account::new(|world| {
        let (group, service) = ("g".repeat(255), "s".repeat(255));
        let large = HostType::named("g4dn.12xlarge").unwrap();
        world.group_named(&group).types =
            vec![HostType { name: "u7in-32tb.224xlarge".into(), ..large }];
        let hosts = world.add_hosts_to(&group, 3);
        world.set_connected(&hosts[0], false);
        assert!(world.run_job(&hosts[1], TaskSpec::sized(128, 128), None));
        world.add_service(ServiceSpec::new(&service, 2, TaskSpec::sized(900_000, 128)));
        world.live_through(120);
    });
    assert!(account.run("status").screen(0).starts_with("Waiting\nsss"));
}

#[test]
fn watch_shows_a_change_outlives_a_failed_read_and_ends_with_its_reader() {
    let account = Account::new(shop);
    let mut child = account.command("status --watch 1").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut shows = |words: &str| lines.by_ref().take(500).any(|line| line.contains(words));
    assert!(shows("No task is waiting."));
    account.deny("ecs:ListServices");
    assert!(shows("ecs:ListServices"));
    account.deny("nothing");
    account.world().set_desired("web", 50);
    assert!(shows("web: desired 50"));
    deploy(&mut account.world(), &[("SCALING_MODE", "direct")]);
    assert!(shows("in direct mode"));
    drop(lines);
    assert!(child.wait().unwrap().success());
}

#[test]
fn with_hosts_in_every_state() {
    let account = Account::new(|world| {
        world.add_hosts(5);
        world.add_booting_host(HostType { boot_seconds: None, ..HostType::default() });
        world.groups[0].policies = StepPolicy::reference();
        world.set_connected(&host(2), false);
        world.set_attribute(&host(3), "ballast.keep", "true");
        assert!(world.run_job(&host(4), TaskSpec::sized(2048, 64), None));
        world.terminate(&host(4), true);
        world.set_status(&host(5), "DRAINING");
    });
    assert_snapshot!(account.run("status").screen(0));
}

/// The shop, with a Spot group that is preferred and a GPU group at zero.
fn three_groups(world: &mut World) {
    shop(world);
    world.add_hosts_to("spot", 1);
    world.group_named("gpu").capacity_provider = Some("gpu".into());
}

#[test]
fn with_several_groups() {
    let account = Account::new(three_groups);
    let names = |args| {
        let report = account.run(args).json();
        let groups = report["groups"].as_array().unwrap().iter();
        Vec::from_iter(groups.map(|group| group["name"].as_str().unwrap().to_owned())).join(" ")
    };
    assert_eq!(names("status --json"), "demo-hosts spot gpu");
    assert_eq!(names("status --json --group gpu --group spot"), "gpu spot");
    let variables = [
        ("AUTO_SCALING_GROUPS", "spot,demo-hosts,gpu"),
        ("SCALING_MODE", "direct"),
        ("BALLAST_VERSION", "0.2.0"),
    ];
    deploy(&mut account.world(), &variables);
    assert_eq!(names("status --json"), "spot demo-hosts gpu");
    assert_snapshot!(account.run("status").screen(0));
}

#[test]
fn with_no_host_and_so_no_group() {
    assert_snapshot!(Account::new(|_| {}).run("status").screen(0));
}

#[test]
fn three_thousand_hosts_fit_on_a_page() {
    let account = Account::new(|world| {
        let hosts = world.add_hosts(3000);
        let service = ServiceSpec::new("web", 3000, TaskSpec::sized(1024, 2048));
        world.add_service_on(service, &hosts);
        hosts[..15].iter().for_each(|id| world.set_connected(id, false));
        // Which hosts a run examines turns with the minute; at the minimum size, none.
        world.groups[0].min = 3000;
    });
    insta::with_settings!({filters => vec![(r" \dm  ", " <1m ")]}, {
        assert_snapshot!(account.run("status").screen(0));
    });
}

#[test]
fn all_lists_every_host() {
    let account = Account::new(|world| drop(world.add_hosts(21)));
    let rows = |args| account.run(args).screen(0).lines().filter(|l| l.starts_with("i-")).count();
    assert_eq!((rows("status"), rows("status --all")), (20, 21));
}

#[test]
fn waiting_tasks_show_the_hosts_to_add() {
    let account = Account::new(|world| {
        world.add_hosts(1);
        world.add_service(ServiceSpec::new("web", 10, TaskSpec::sized(512, 512)));
    });
    let plan = &account.run("status --json").json()["plan"];
    assert_eq!((&plan["tasks_without_room"], &plan["hosts_added"]), (&json!(6), &json!(2)));
}

#[test]
fn it_promises_a_launch_only_of_a_scaler_that_it_has_seen() {
    let account = Account::new(|world| {
        world.add_hosts(1);
        world.add_service(ServiceSpec::new("web", 5, TaskSpec::sized(512, 512)));
    });
    let step = |args| account.run(args).json()["waiting"][0]["ballast"][0].to_string();
    assert!(step("status --json").contains("no scaler"));
    deploy(&mut account.world(), &[("SCALING_MODE", "direct")]);
    assert_eq!(
        step("status --json"),
        r#""adds 1 host to demo-hosts at its next run, within a minute""#
    );
    assert!(step("status --json --headroom 9").contains("going by your flags"));
    let neglected = Account::new(|world| {
        world.add_hosts(1);
        world.add_service(ServiceSpec::new("web", 5, TaskSpec::sized(512, 512)));
        deploy(world, &[("SCALING_MODE", "direct")]);
        world.live_through(600);
    });
    assert!(neglected.run("status --json").out.contains("the scaler is failing"));
}

#[test]
fn a_retirement_is_shown_as_direct_mode_sees_it() {
    let account = Account::new(|world| {
        shop(world);
        assert!(world.run_job(&host(3), TaskSpec::sized(128, 128), None));
        retire(world, &host(3));
    });
    let third = &account.run("status --json").json()["hosts"][2];
    assert_eq!((&third["state"], &third["verdict"]), (&json!("retiring"), &json!("retiring")));
}

#[test]
fn a_stopping_task_holds_a_drain() {
    let account = Account::new(|world| {
        let hosts = world.add_hosts(2);
        let task = TaskSpec { deregister_seconds: 600, ..TaskSpec::sized(128, 128) };
        world.add_service_on(ServiceSpec::new("web", 1, task), &hosts[..1]);
        world.set_status(&hosts[0], "DRAINING");
        world.set_desired("web", 0);
    });
    while account.world().record.tasks_moved == 0 {
        assert!(account.world().now() < 30, "the task was never stopped");
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    let holds = &account.run("status --json").json()["hosts"][0]["holds"];
    assert_eq!(holds["web: stopping"].as_array().map(Vec::len), Some(1), "{holds}");
}

#[test]
fn a_flag_wins_over_the_function_and_the_function_over_the_default() {
    let account = Account::new(|world| {
        shop(world);
        deploy(world, &[("CONTAINER_MAX_CPU", "512"), ("CONTAINER_MAX_MEMORY", "100")]);
        // Another cluster's functions come first, and fill a page.
        for number in 0..60 {
            let mut other = world.deployed.functions[SCALER].clone();
            other.extend([("CLUSTER".into(), "other".into()), ("HEADROOM".into(), "9".into())]);
            world.deployed.functions.insert(format!("another-{number}"), other);
        }
    });
    let report = account.run("status --json --memory 200").json();
    let (shape, settings) = (&report["free"]["shape"], &report["settings"]);
    assert_eq!((&shape["cpu"], &shape["memory_mib"]), (&json!(512), &json!(200)));
    assert_eq!((&settings["function"], &settings["headroom"]), (&json!(SCALER), &json!(2)));
}

#[test]
fn a_bad_setting_is_blamed_on_where_it_came_from() {
    let account = Account::new(|world| deploy(world, &[("HEADROOM", "lots")]));
    assert_eq!(
        account.run("status --cpu 0").error(),
        r#"--cpu "0" is not valid: expected a whole number above 0, or auto"#
    );
    let blamed = format!(r#"in the function {SCALER}, HEADROOM="lots" is not valid"#);
    assert!(account.run("status").error().starts_with(&blamed));
    assert_eq!(account.run("status --headroom 1").code, 0);
    let ran = account.run("status --headroom 1 --group typo");
    assert!(ran.error().ends_with(r#"there is no group named "typo""#));
}

#[test]
fn it_goes_on_without_the_permission_to_find_the_functions() {
    let account = Account::new(draining_shop);
    account.world().faults.denied =
        ["lambda:ListFunctions".into(), "tag:GetResources".into()].into();
    let ran = account.run("status --json");
    assert_eq!((ran.code, &ran.json()["group"]["name"]), (0, &json!("demo-hosts")));
    assert!(ran.err.starts_with("warning: ") && ran.err.contains("tag:GetResources"), "{ran}");
}

#[test]
fn it_plans_by_the_deployed_hours_and_says_what_each_pin_costs() {
    let account = Account::new(|world| {
        let hosts = world.add_hosts(3);
        for (name, tag, host) in
            [("ledger", "never", 0), ("typo", "nights", 1), ("web", "always", 2)]
        {
            let tags = [("ballast.move".into(), tag.into())].into();
            let service =
                ServiceSpec { tags, ..ServiceSpec::new(name, 1, TaskSpec::sized(256, 512)) };
            world.add_service_on(service, &hosts[host..=host]);
        }
        deploy(world, &[("SCALING_MODE", "direct"), ("MOVE_TASKS_DURING", "never")]);
    });
    let report = account.run("status --json").json();
    assert_eq!(
        (&report["moves"]["during"], &report["moves"]["next_allowed"]),
        (&json!("never"), &json!(null))
    );
    assert!(report["hosts"].as_array().unwrap().iter().all(|host| host["verdict"] == "stay"));

    deploy(&mut account.world(), &[("SCALING_MODE", "direct")]);
    assert_snapshot!(account.run("status").screen(0));
}
