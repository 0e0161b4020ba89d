//! `ballast doctor`, and the read-only policy.

use std::collections::BTreeSet;

use ballast_sim::{Alert, HostType, ServiceSpec, StepPolicy, TaskSpec, World};
use insta::assert_snapshot;
use serde_json::Value;

use crate::support::{
    Account, DRAINER, SCALER, assert_in_manual, ballast, deploy, host, immovable, run, shop,
};

/// It shows the environment of every function, so the command's policy leaves it out.
const LIST_FUNCTIONS: &str = "lambda:ListFunctions";

fn never_registers() -> HostType {
    HostType { interfaces: 3, boot_seconds: None, ..HostType::default() }
}

fn sound(world: &mut World) {
    shop(world);
    deploy(world, &[]);
    world.groups[0].policies = StepPolicy::reference();
}

fn checks_with(result: &str, report: &Value) -> Vec<Value> {
    let checks = report["checks"].as_array().unwrap().iter();
    checks.filter(|check| check["result"] == result).cloned().collect()
}

#[test]
fn a_sound_cluster() {
    assert_snapshot!(Account::new(sound).run("doctor").screen(0));
}

#[test]
fn the_templates_alarms_are_no_finding_on_hosts_of_many_slots() {
    let account = Account::new(|world| {
        sound(world);
        deploy(world, &[("CONTAINER_MAX_CPU", "128"), ("CONTAINER_MAX_MEMORY", "128")]);
        ballast_lab::add_template_policies(&mut world.groups[0]);
    });
    let ran = account.run("doctor");
    let screen = ran.screen(0);
    assert!(screen.contains("thresholds: scale-in counts spare hosts"), "{screen}");
    assert!(screen.contains("nothing competes with alarms on free slots"), "{screen}");
}

#[test]
fn two_faults_and_a_missing_permission() {
    let account = Account::new(|world| {
        sound(world);
        deploy(world, &[("CONTAINER_MAX_CPU", "128"), ("CONTAINER_MAX_MEMORY", "128")]);
        world.add_service(immovable("ledger"));
    });
    account.deny("sqs:GetQueueAttributes");
    let ran = account.run("doctor");
    assert_snapshot!(ran.screen(1));
    assert_in_manual(&ran.out[ran.out.find("FINDING      thresholds").unwrap()..]);
}

#[test]
fn many_faults() {
    let account = Account::new(|world| {
        sound(world);
        deploy(world, &[("SCALING_MODE", "direct"), ("DRAINING_TIMEOUT", "86400")]);
        world.groups[0].hook.as_mut().unwrap().heartbeat_seconds = 600;
        world.deployed.mapping.partial_failures = false;
        world.deployed.mapping.loop_detection = true;
        world.queue.dead_letters.push("not JSON".into());
        let task = TaskSpec { awsvpc: true, ..TaskSpec::sized(128, 128) };
        world.add_service(ServiceSpec::new("edge", 1, task));
        world.set_connected(&host(2), false);
        world.add_booting_host(never_registers());
        world.groups[0].hook_target = Some(ballast_sim::arn("sqs", "old-queue"));
        world.roles.lacking.insert((DRAINER.into(), "ecs:StopTask".into()));
        world.invocations.insert(SCALER.into(), [60, 7, 0]);
        world.protect_host(&host(1));
        world.add_hosts_to("forgotten", 1);
        world.group_named("forgotten").hook = None;
    });
    assert_snapshot!(account.run("doctor").screen(1));
}

#[test]
fn a_table_that_was_deleted_is_a_finding() {
    for (table, findings) in [(ballast_sim::STATE_TABLE, 0), ("deleted", 1)] {
        let account = Account::new(|world| {
            shop(world);
            deploy(world, &[("SCALING_MODE", "direct"), ("STATE_TABLE", table)]);
        });
        assert_eq!(account.run("doctor --json").json()["findings"], findings, "{table}");
    }
}

#[test]
fn a_policy_that_asks_for_the_tag_still_shows_that_the_table_is_gone() {
    let account = Account::new(|world| {
        shop(world);
        deploy(world, &[("SCALING_MODE", "direct"), ("STATE_TABLE", "deleted")]);
    });
    account.deny("dynamodb:GetItem");
    assert_eq!(checks_with("finding", &account.run("doctor --json").json())[0]["check"], "table");
}

#[test]
fn an_alarm_that_notifies_nobody_is_a_finding() {
    let account = Account::new(sound);
    for (alert, words) in [
        (Alert::NoAction, "there is no alarm action"),
        (Alert::Disabled, "actions are disabled"),
        (Alert::Unconfirmed, ":alerts has no confirmed subscription"),
        (Alert::TopicDeleted, ":alerts does not exist"),
    ] {
        account.world().deployed.alert = alert;
        let findings = checks_with("finding", &account.run("doctor --json").json());
        let [finding] = &findings[..] else { panic!("{alert:?}: {findings:?}") };
        let detail = finding["detail"].as_str().unwrap();
        assert!(
            detail.contains("demo-drain-instance-errors") && detail.ends_with(words),
            "{detail}"
        );
    }
}

#[test]
fn a_read_that_the_scaler_does_without_is_named_with_what_is_lost() {
    for (mode, action, loss) in [
        ("direct", "cloudwatch:GetMetricData", "MAX_UTILIZATION is not applied"),
        ("alarms", "autoscaling:DescribePolicies", "a pause ends if its tag is removed"),
        ("alarms", "ecs:ListServices", "SpareHosts are not published"),
    ] {
        let account = Account::new(|world| {
            shop(world);
            let shape = [("CONTAINER_MAX_CPU", "512"), ("CONTAINER_MAX_MEMORY", "512")];
            deploy(world, &[shape[0], shape[1], ("SCALING_MODE", mode)]);
            world.roles.lacking.insert((SCALER.into(), action.into()));
        });
        let findings = checks_with("finding", &account.run("doctor --json").json());
        let found = findings.iter().find(|check| check["check"] == "permissions").unwrap();
        let detail = found["detail"].as_str().unwrap();
        assert!(detail.contains(action) && detail.contains(loss), "{detail}");
    }
}

#[test]
fn a_call_that_only_helps_is_a_warning() {
    for (mode, role, action, loss) in [
        ("direct", SCALER, "ec2:DescribeSubnets", Some("the zones of an awsvpc service")),
        ("direct", SCALER, "ecs:DescribeCapacityProviders", Some("ECS Managed Instances")),
        ("direct", DRAINER, "ecs:PutAttributes", Some("direct mode may launch two hosts")),
        ("alarms", DRAINER, "ecs:PutAttributes", None),
    ] {
        let account = Account::new(|world| {
            if mode == "alarms" {
                sound(world)
            } else {
                shop(world)
            }
            deploy(world, &[("SCALING_MODE", mode), ("STATE_TABLE", ballast_sim::STATE_TABLE)]);
            world.roles.lacking.insert((role.into(), action.into()));
        });
        let ran = account.run("doctor --json");
        let warnings = checks_with("warning", &ran.json());
        assert_eq!((ran.code, warnings.len()), (0, loss.iter().len()), "{ran}");
        let words = format!("lacks {action}, so {}", loss.unwrap_or_default());
        assert!(warnings.iter().all(|it| it["detail"].as_str().unwrap().contains(&words)), "{ran}");
    }
}

#[test]
fn functions_without_the_tag_are_found_only_by_listing_them_all() {
    let account = Account::new(sound);
    account.world().deployed.untagged = true;
    assert_eq!(account.run("doctor").code, 0);
    account.deny(LIST_FUNCTIONS);
    let findings = checks_with("finding", &account.run("doctor --json").json());
    assert!(findings[0]["remedy"].as_str().unwrap().contains("the tag ballast.cluster"));
}

#[test]
fn consolidate_cannot_act_beside_a_service_with_a_launch_type() {
    let account = Account::new(|world| {
        world.groups[0].capacity_provider = Some("hosts".into());
        world.groups[0].managed = Some(ballast_sim::ManagedScaling::new(300));
        shop(world);
        deploy(world, &[("SCALING_MODE", "consolidate")]);
    });
    let findings = checks_with("finding", &account.run("doctor --json").json());
    let mode = findings.iter().find(|check| check["check"] == "mode").unwrap();
    assert!(mode["detail"].as_str().unwrap().contains("has a launch type"), "{mode}");
}

#[test]
fn direct_can_act_beside_managed_scaling_and_every_mode_is_told_what_to_set_for_a_low_target() {
    let of_mode = |mode, target_percent| {
        let account = Account::new(|world| {
            let mut managed = ballast_sim::ManagedScaling::new(300);
            managed.target_percent = target_percent;
            world.groups[0].capacity_provider = Some("hosts".into());
            world.groups[0].managed = Some(managed);
            shop(world);
            deploy(world, &[("SCALING_MODE", mode)]);
        });
        let report = account.run("doctor --json").json();
        let checks = ["finding", "warning"].into_iter().flat_map(|it| checks_with(it, &report));
        let checks = checks.filter(|it| it["check"] == "mode" || it["check"] == "steering");
        Vec::from_iter(checks.map(|it| it["remedy"].as_str().unwrap().to_owned()))
    };
    assert_eq!(of_mode("direct", 100), [""; 0]);
    for mode in ["alarms", "dry-run", "direct", "consolidate"] {
        let fix = "Set the capacity provider's target capacity to 100, and HEADROOM to 25%.";
        assert_eq!(of_mode(mode, 80), [fix], "{mode}");
    }
}

#[test]
fn a_group_that_does_not_exist_is_a_finding() {
    let ran = Account::new(sound).run("doctor --group demo-hosts --group typo");
    assert!(ran.screen(1).contains(r#"hook of typo: there is no group named "typo""#), "{ran}");
}

#[test]
fn another_deployments_drainer_is_not_taken_for_this_ones() {
    let account = Account::new(|world| {
        sound(world);
        deploy(world, &[("REQUIRED_HOOK", ballast_sim::HOOK)]);
        let mut other = world.deployed.functions[DRAINER].clone();
        other.remove("AUTO_SCALING_GROUP");
        other.insert("LIFECYCLE_HOOK".into(), "another-drain".into());
        world.deployed.functions.insert("another-drain-instance".into(), other);
    });
    assert_eq!(account.run("doctor --json").json()["findings"], 0);
}

#[test]
fn nothing_deployed() {
    let account = Account::new(|world| {
        shop(world);
        world.groups[0].hook = None;
    });
    assert_snapshot!(account.run("doctor").screen(1));
}

#[test]
fn a_host_that_has_just_launched_is_not_late() {
    let account = Account::new(|world| {
        sound(world);
        world.groups[0].resize(4);
    });
    while account.world().hosts().len() < 4 {
        assert!(account.world().now() < 30, "no host was launched");
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    assert_eq!(account.run("doctor --json").json()["findings"], 0);
    assert_eq!(account.run("status --json").json()["hosts"][3]["state"], "launching");
}

fn recorded(account: &Account) -> BTreeSet<String> {
    account.world().record.calls.keys().map(|(_, action)| action.clone()).collect()
}

#[test]
fn each_missing_permission_is_named_by_a_check_that_is_not_made() {
    let account = Account::new(|world| {
        sound(world);
        world.add_booting_host(never_registers());
    });
    assert_eq!(account.run("doctor --json").json()["not_checked"], 0);
    for action in recorded(&account) {
        account.world().faults.denied = [action.clone(), LIST_FUNCTIONS.into()].into();
        let report = account.run("doctor --json").json();
        let skipped = checks_with("not-checked", &report);
        let names_it = |check: &Value| check["detail"].as_str().unwrap().ends_with(&action);
        assert!(!skipped.is_empty() && skipped.iter().all(names_it), "{action}: {report:#}");
        let findings = checks_with("finding", &report);
        assert!(findings.iter().all(|check| check["check"] == "registration"), "{report:#}");
    }
}

#[test]
fn the_policy_allows_what_the_read_commands_call_and_no_more() {
    let account = Account::new(|world| {
        shop(world);
        world.add_booting_host(never_registers());
        let task = TaskSpec { awsvpc: true, ..TaskSpec::sized(128, 128) };
        world.add_service(ServiceSpec::new("edge", 1, task));
    });
    account.deny(LIST_FUNCTIONS);
    account.run("status").screen(0);
    assert_eq!(run(&mut ballast(&account.url, "status --cluster typo"), "").code, 2);
    deploy(&mut account.world(), &[("STATE_TABLE", ballast_sim::STATE_TABLE)]);
    assert!(account.run("status").screen(0).contains(SCALER));
    account.world().groups[0].policies = StepPolicy::reference();
    assert_eq!(account.run("doctor --json").json()["not_checked"], 0);

    let policy = concat!(env!("CARGO_MANIFEST_DIR"), "/../../infra/cli-policy.json");
    let policy: Value = serde_json::from_slice(&std::fs::read(policy).unwrap()).unwrap();
    let statements = policy["Statement"].as_array().unwrap().iter();
    let actions = statements.flat_map(|statement| statement["Action"].as_array().unwrap());
    let actions: BTreeSet<_> = actions.map(|action| action.as_str().unwrap().to_owned()).collect();
    let mut called = recorded(&account);
    called.remove(LIST_FUNCTIONS);
    // EC2 makes this call in the caller's name.
    called.insert("ssm:GetParameters".into());
    assert_eq!(actions, called);
    let reads = |action: &String| {
        [":Describe", ":List", ":Get", ":Simulate"].iter().any(|v| action.contains(v))
    };
    assert!(actions.iter().all(reads), "{actions:?}");
}
