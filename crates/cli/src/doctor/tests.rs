use std::sync::Arc;

use ballast_aws::operator::{
    Alarm, Alert, Attachments, DeadLetters, Function, Invocations, Mapping, ScalingPolicy, Verdict,
};
use ballast_core::model::{
    Definition, Group, Host, Lifecycle, Member, Provider, ProviderShare, Registration, Resources,
    Service, Shape, Snapshot, Status, TerminationHook, Version,
};
use ballast_core::settings::CapacitySettings;

use super::facts::MANAGED_HOOK;
use super::facts::{Facts, GroupFacts, Known, Unknown, parse};
use super::{Outcome, Report, Request, Start, Tool};

const QUEUE_ARN: &str = "arn:aws:sqs:eu-west-1:1:notices";
const IDLE: Invocations = Invocations { all: 0, failed: 0, throttled: 0 };

fn function(drains: bool, variables: &[(&str, &str)]) -> Function {
    let common = [("CLUSTER", "shop"), ("NAMESPACE", "shop"), ("AUTO_SCALING_GROUP", "hosts")];
    let variables = common.iter().chain(variables).map(|&(k, v)| (k.into(), v.into())).collect();
    Function { name: if drains { "drainer" } else { "scaler" }.into(), drains, variables }
}

fn policy(name: &str, alarms: &[Alarm]) -> ScalingPolicy {
    ScalingPolicy { name: name.into(), alarms: alarms.to_vec(), on_spare_hosts: false }
}

fn service(name: &str, cpu: u32) -> Service {
    let size = Resources { cpu, memory_mib: 128, gpus: 0 };
    let definition =
        Definition { shape: Shape { size, ..Shape::default() }, ..Definition::default() };
    let definition = Some(definition.into());
    Service {
        name: name.into(),
        desired: 2,
        minimum_percent: 100,
        maximum_percent: 200,
        versions: vec![Version { definition, primary: true, ..Version::default() }],
        target_groups: vec![format!("arn:{name}")],
        ..Service::default()
    }
}

fn healthy_group(name: &str) -> GroupFacts {
    let target_groups = vec!["arn:ssh".into()];
    let hook = TerminationHook {
        name: "drain".into(),
        heartbeat_seconds: 600,
        target: Some(QUEUE_ARN.into()),
        role: None,
    };
    GroupFacts {
        name: name.into(),
        is_ours: true,
        is_missing: false,
        seen: Ok(Group { name: name.into(), ..Group::default() }),
        launches_read: Ok(()),
        attachments: Ok(Attachments { target_groups, ..Default::default() }),
        hooks: Ok(vec![hook]),
        policies: Ok(vec![policy("out", &[Alarm::AtMost(2)]), policy("in", &[Alarm::AtLeast(11)])]),
    }
}

/// One host of 8 slots, sized by alarms 9 apart, with nothing wrong.
fn healthy() -> Facts {
    let size = Resources { cpu: 2048, memory_mib: 4096, gpus: 0 };
    let registration = Registration {
        host_id: "i-1".into(),
        status: Status::Active,
        connected: true,
        registered: size,
        remaining: Resources { cpu: 512, ..size },
        ..Registration::default()
    };
    let drainer = [
        ("QUEUE_URL", "https://sqs.example/1/notices"),
        ("LIFECYCLE_HOOK", "drain"),
        ("RECURSIVE_LOOP", "allow"),
    ];
    let scaler = function(false, &[]);
    let mapping = Mapping { queue: "notices".into(), enabled: true, partial_failures: true };
    let (hosts, services) = (Host::gather(vec![registration]), vec![service("web", 256)]);
    Facts {
        seen: Snapshot { hosts, services, ..Snapshot::default() },
        hosts_read: Ok(()),
        services_read: Ok(()),
        providers_read: Ok(()),
        groups: Ok(vec![healthy_group("hosts")]),
        ungrouped: Ok(Vec::new()),
        roles: Ok(vec![("drainer-role".into(), Verdict::default())]),
        invocations: Ok(vec![Invocations { all: 60, failed: 0, throttled: 3 }; 2]),
        lacks_table: Ok(false),
        alerts: Ok(vec![Alert { name: "tasks-cut".into(), silence: None }]),
        settings: Ok(parse(&scaler, CapacitySettings::read).unwrap()),
        functions: Ok(vec![function(true, &drainer), scaler]),
        may_hide_functions: false,
        allows_loops: Ok(true),
        mappings: Ok(vec![mapping]),
        queue_exists: Ok(true),
        dead_letters: Ok(Some(DeadLetters { queue: "dead".into(), messages: 0 })),
        with_tasks: Ok(Default::default()),
    }
}

fn of<T>(fact: &mut Known<T>) -> &mut T {
    fact.as_mut().unwrap()
}

fn group(facts: &mut Facts) -> &mut GroupFacts {
    &mut of(&mut facts.groups)[0]
}

fn seen(facts: &mut Facts) -> &mut Group {
    of(&mut group(facts).seen)
}

fn hook(facts: &mut Facts) -> &mut TerminationHook {
    &mut of(&mut group(facts).hooks)[0]
}

fn verdict(facts: &mut Facts) -> &mut Verdict {
    &mut of(&mut facts.roles)[0].1
}

fn awsvpc(facts: &mut Facts) {
    let definition = facts.seen.services[0].versions[0].definition.as_mut().unwrap();
    Arc::make_mut(definition).shape.awsvpc = true;
}

fn add_member(facts: &mut Facts, id: &str, protected: bool) {
    let member = Member { lifecycle: Lifecycle::InService, protected, ..Member::default() };
    seen(facts).members.insert(id.into(), member);
}

/// The service has so many tasks and a circuit breaker. Two more of its tasks fit.
fn circuit_breaker(facts: &mut Facts, tasks: u32) {
    let web = &mut facts.seen.services[0];
    (web.desired, web.running, web.versions[0].live) = (tasks, tasks, tasks);
    web.has_circuit_breaker = true;
}

fn direct(facts: &mut Facts) {
    set(facts, "SCALING_MODE", "direct");
    set(facts, "STATE_TABLE", "state");
    of(&mut group(facts).policies).clear();
}

/// Beside a capacity provider with this target.
fn consolidate(facts: &mut Facts, target_percent: Option<u32>) {
    direct(facts);
    set(facts, "SCALING_MODE", "consolidate");
    let managed = target_percent.map(|_| policy("ECSManagedAutoScalingPolicy-1", &[]));
    group(facts).policies = Ok(Vec::from_iter(managed));
    let provider = Provider { group: "hosts".into(), target_percent, protects_hosts: true };
    facts.seen.providers = Some([("provider".into(), provider)].into());
    let share = ProviderShare { provider: "provider".into(), base: 0, weight: 1 };
    facts.seen.services[0].strategy = vec![share];
}

/// Sets a variable of both functions.
fn set(facts: &mut Facts, name: &str, value: &str) {
    for function in of(&mut facts.functions) {
        function.variables.insert(name.into(), value.into());
    }
    let scaler = &of(&mut facts.functions)[1];
    facts.settings = parse(scaler, CapacitySettings::read).map_err(|e| Unknown(e.to_string()));
}

fn denied<T>(fact: &mut Known<T>) {
    *fact = Err(Unknown("denied".into()));
}

type Change = fn(&mut Facts);

/// The findings, each as "check: detail remedy", and the names of the checks not made.
fn check(change: Change) -> (Vec<String>, Vec<&'static str>) {
    let mut facts = healthy();
    change(&mut facts);
    let (mut findings, mut not_checked) = (Vec::new(), Vec::new());
    for checked in Report::of(&facts).checks {
        match checked.outcome {
            Outcome::Ok { .. } => {}
            Outcome::NotChecked { .. } => not_checked.push(checked.check),
            Outcome::Warning { detail, .. } => findings.push(format!("warning: {detail}")),
            Outcome::Finding { detail, remedy } => {
                findings.push(format!("{}: {detail} {remedy}", checked.check));
            }
        }
    }
    (findings, not_checked)
}

#[track_caller]
fn each_gives_one_finding(cases: &[(Change, &str, &str)]) {
    for &(change, name, words) in cases {
        let (findings, _) = check(change);
        let found = matches!(&findings[..], [one] if one.starts_with(name) && one.contains(words));
        assert!(found, "expected only {name} with {words:?}, got {findings:?}");
    }
}

/// It names its host, but one host proves nothing.
fn start_an_agent(facts: &mut Facts) {
    let mut host = facts.seen.hosts[0].clone();
    host.tasks = Some(vec![ballast_core::model::Task {
        definition_arn: "task-definition/agent:1".into(),
        started_by: Some(host.id().into()),
        created_at: Some(host.registration.registered_at),
        ..Default::default()
    }]);
    seen(facts).members.insert(host.id().into(), Default::default());
    of(&mut facts.with_tasks).0.push(host);
}

#[test]
fn auto_fits_any_hook_that_outlasts_a_poll_and_a_named_agent_is_no_finding() {
    let changes: [Change; 2] = [
        |f| set(f, "DRAINING_TIMEOUT", "auto"),
        |f| {
            start_an_agent(f);
            set(f, "BOOT_TASKS", "agent");
        },
    ];
    for change in changes {
        assert_eq!(check(change).0, [""; 0]);
    }
}

#[test]
fn each_fault_on_the_way_to_a_drain_is_found() {
    each_gives_one_finding(&[
        (|f| of(&mut group(f).hooks).clear(), "hook", "no termination hook"),
        (|f| set(f, "LIFECYCLE_HOOK", "typo"), "hook", "correct its LIFECYCLE_HOOK"),
        (
            |f| {
                of(&mut f.functions)[0].variables.remove("AUTO_SCALING_GROUP");
                hook(f).target = None;
            },
            "notices",
            "has no target",
        ),
        (|f| hook(f).target = Some(format!("{QUEUE_ARN}-old")), "notices", "notifies arn:"),
        // The same name in another account is another queue.
        (|f| hook(f).target = Some(QUEUE_ARN.replace(":1:", ":2:")), "notices", "and not the"),
        (|f| f.queue_exists = Ok(false), "notices", "does not exist"),
        (start_an_agent, "boot-tasks", "may start agent at boot"),
        (|f| of(&mut f.ungrouped).push("i-9".into()), "other-hosts", "no hook drains them: i-9"),
        (|f| set(f, "DRAINING_TIMEOUT", "60001"), "heartbeat", "601 s or more"),
        (|f| hook(f).heartbeat_seconds = 60, "heartbeat", "120 s or more"),
        (|f| f.allows_loops = Ok(false), "loop-detection", "16th message"),
        (|f| set(f, "RECURSIVE_LOOP", ""), "loop-detection", "Set RECURSIVE_LOOP=allow"),
        (|f| of(&mut f.mappings)[0].partial_failures = false, "mapping", "ReportBatchItem"),
        (|f| of(&mut f.mappings)[0].enabled = false, "mapping", "no enabled mapping"),
        (|f| of(&mut f.mappings)[0].queue = "other".into(), "mapping", "delivers notices"),
        (|f| f.dead_letters = Ok(None), "dead-letters", "redrive policy"),
        (|f| of(&mut f.dead_letters).as_mut().unwrap().messages = 3, "dead-letters", "3 messages"),
        (
            |f| of(&mut group(f).attachments).target_groups.push("arn:web".into()),
            "target-groups",
            "web",
        ),
        (|f| f.seen.services[0].maximum_percent = 149, "percentages", "100% to 149% of 2"),
        (|f| of(&mut group(f).attachments).reuses_instances = true, "warm-pool", "ReuseOnScaleIn"),
    ]);
}

#[test]
fn each_fault_of_a_function_is_found() {
    each_gives_one_finding(&[
        (|f| drop(of(&mut f.functions).remove(0)), "functions", "Deploy drain-instance"),
        (|f| set(f, "HEADROOM", "lots"), "functions", "scaler can't start: HEADROOM"),
        (|f| verdict(f).denied = ["ecs:StopTask"].into(), "permissions", "role lacks ecs:StopTask"),
        (|f| verdict(f).role_is_missing = true, "permissions", "drainer-role does not exist"),
        (|f| of(&mut f.invocations)[0].failed = 3, "errors", "drainer failed in 3 of 60"),
        (|f| of(&mut f.invocations)[1] = IDLE, "errors", "scaler has not run"),
        (|f| of(&mut f.invocations)[0].all = 0, "errors", "throttled every invocation of drainer"),
        (
            |f| {
                direct(f);
                set(f, "STATE_TABLE", "");
            },
            "table",
            "direct mode has no STATE_TABLE",
        ),
        (
            |f| {
                direct(f);
                f.lacks_table = Ok(true);
            },
            "table",
            "the table state does not exist",
        ),
    ]);
}

#[test]
fn each_fault_of_scaling_is_found() {
    each_gives_one_finding(&[
        (
            |f| of(&mut group(f).policies)[1].alarms[0] = Alarm::AtLeast(10),
            "thresholds",
            "11 or more",
        ),
        (|f| set(f, "CONTAINER_MAX_CPU", "128"), "thresholds", "19 or more"),
        (
            |f| of(&mut group(f).policies).push(policy("cpu", &[])),
            "steering",
            "other metrics (cpu)",
        ),
        (|f| of(&mut group(f).policies).clear(), "mode", "no scaling policy that does"),
        (|f| drop(of(&mut group(f).policies).remove(0)), "mode", "no scaling policy that does"),
        (
            |f| {
                direct(f);
                set(f, "SCALING_MODE", "dry-run");
            },
            "mode",
            "dry-run mode adds no hosts",
        ),
        (|f| seen(f).suspended.push("AlarmNotification".into()), "mode", "alarms mode can't act"),
        (|f| consolidate(f, Some(90)), "mode", "target capacity to 100"),
        (|f| consolidate(f, None), "mode", "Turn on the capacity provider's managed scaling"),
        (
            |f| {
                direct(f);
                seen(f).weighted = true;
            },
            "mode",
            "direct mode can't act",
        ),
        (
            |f| {
                direct(f);
                seen(f).suspended.push("Launch".into());
            },
            "mode",
            "Launch process is suspended",
        ),
        (
            |f| {
                consolidate(f, Some(100));
                f.seen.services[0].member_of.push("attribute:pool == web".into());
            },
            "warning",
            "may not come back for web",
        ),
        (
            |f| {
                direct(f);
                seen(f).launch_template.instance_types = vec!["large".into(), "tiny".into()];
                let large = Registration {
                    instance_type: "large".into(),
                    ..f.seen.hosts[0].registration.clone()
                };
                let registered = Resources { cpu: 128, ..large.registered };
                let tiny = Registration {
                    arn: "arn:2".into(),
                    host_id: "i-2".into(),
                    instance_type: "tiny".into(),
                    registered,
                    ..large.clone()
                };
                f.seen.hosts = Host::gather(vec![large, tiny]);
                for (id, instance_type) in [("i-1", "large"), ("i-2", "tiny")] {
                    add_member(f, id, false);
                    seen(f).members.get_mut(id).unwrap().instance_type = instance_type.into();
                }
            },
            "warning",
            "a task of web can't run on tiny",
        ),
        (|f| circuit_breaker(f, 5), "circuit-breaker", "web (room for 2 of 5 new tasks)"),
    ]);
}

#[test]
fn a_policy_beside_direct_mode_is_found_by_both_checks() {
    let (findings, _) = check(|f| {
        direct(f);
        of(&mut group(f).policies).push(policy("cpu", &[]));
    });
    assert!(findings[0].starts_with("mode: direct mode can't act"), "{findings:?}");
    assert!(findings[1].starts_with("steering: the group is sized by"), "{findings:?}");
}

#[test]
fn each_fault_of_the_hosts_is_found() {
    each_gives_one_finding(&[
        (
            |f| (seen(f).desired, seen(f).launches.latest_failure) = (1, Some("sold out".into())),
            "launches",
            "0 of 1 host, and its latest launch failed: sold out",
        ),
        (|f| add_member(f, "i-2", false), "registration", "i-2"),
        (|f| add_member(f, "i-1", true), "protection", "lift that again: i-1"),
        (|f| seen(f).protects_new_hosts = true, "protection", "each new instance"),
        (|f| f.seen.hosts[0].registration.connected = false, "agents", "i-1"),
        (awsvpc, "awsvpc", "TASKS_PER_HOST"),
    ]);
}

#[test]
fn sound_setups_pass_every_check() {
    let cases: &[Change] = &[
        |_| {},
        |f| set(f, "DRAINING_TIMEOUT", "60000"),
        |f| set(f, "LIFECYCLE_HOOK", ""),
        // A drainer runs only when a host ends.
        |f| of(&mut f.invocations)[0] = IDLE,
        // The group has since got its host.
        |f| seen(f).launches.latest_failure = Some("sold out".into()),
        |f| circuit_breaker(f, 4),
        direct,
        |f| {
            direct(f);
            seen(f).paused = true;
        },
        |f| {
            direct(f);
            seen(f).suspended.push("AlarmNotification".into());
        },
        |f| {
            consolidate(f, Some(100));
            add_member(f, "i-1", true);
        },
        |f| {
            consolidate(f, Some(100));
            group(f).policies = Ok(vec![policy("plan", &[])]);
            seen(f).managed_policies.push("plan".into());
        },
        |f| {
            f.seen.hosts[0].registration.instance_type = "c5.large".into();
            awsvpc(f);
        },
        |f| {
            set(f, "AWSVPC_TASKS_PER_HOST", "2");
            awsvpc(f);
            of(&mut group(f).policies)[1].alarms[0] = Alarm::AtLeast(5);
        },
        |f| {
            f.seen.services.push(Service { daemon: true, ..service("logs", 256) });
            of(&mut group(f).policies)[1].alarms[0] = Alarm::AtLeast(10);
        },
    ];
    for (index, &change) in cases.iter().enumerate() {
        assert_eq!(check(change), (vec![], vec![]), "case {index}");
    }
}

#[test]
fn a_group_that_is_not_ours_needs_only_some_hook() {
    let findings = |hooks: &[&str]| {
        let mut facts = healthy();
        let hook = |name: &&str| TerminationHook { name: (*name).into(), ..Default::default() };
        let (hooks, policies) = (Ok(hooks.iter().map(hook).collect()), Ok(Vec::new()));
        let other = GroupFacts { is_ours: false, hooks, policies, ..healthy_group("other") };
        of(&mut facts.groups).push(other);
        let report = Report::of(&facts);
        (report.findings, report.not_checked)
    };
    let hooks: [&[&str]; 3] = [&[], &["theirs"], &[MANAGED_HOOK]];
    assert_eq!(hooks.map(findings), [(1, 0), (0, 1), (0, 0)]);
}

#[test]
fn each_of_several_groups_is_checked() {
    let mut facts = healthy();
    of(&mut facts.groups).extend(["spot", "gpu"].map(healthy_group));
    of(&mut of(&mut facts.groups)[1].hooks).clear();
    let text = Report::of(&facts).text();
    for line in [
        "hook of hosts: a terminating host waits",
        "hook of spot: the group has no termination hook",
        "hook of gpu: the drainer ignores this group's notices",
    ] {
        assert!(text.contains(line), "{text}");
    }
}

#[test]
fn managed_draining_stands_in_for_the_drainer() {
    let (findings, _) = check(|f| {
        of(&mut f.functions).remove(0);
        hook(f).name = MANAGED_HOOK.into();
    });
    assert_eq!(findings, [""; 0]);
}

#[test]
fn a_check_that_lacks_its_facts_is_not_made() {
    let cases: &[(Change, &[&str])] = &[
        (
            |f| denied(&mut f.hosts_read),
            &["thresholds", "instance-types", "circuit-breaker", "registration", "agents"],
        ),
        (
            |f| denied(&mut f.services_read),
            &[
                "target-groups",
                "percentages",
                "thresholds",
                "instance-types",
                "circuit-breaker",
                "awsvpc",
            ],
        ),
        (|f| denied(&mut f.providers_read), &["other-hosts"]),
        (|f| denied(&mut f.ungrouped), &["other-hosts"]),
        (|f| denied(&mut group(f).launches_read), &["launches", "registration"]),
        (|f| denied(&mut group(f).attachments), &["target-groups", "warm-pool"]),
        (|f| denied(&mut group(f).hooks), &["hook", "notices", "heartbeat"]),
        (|f| denied(&mut group(f).policies), &["mode", "steering", "thresholds"]),
        (|f| denied(&mut f.roles), &["permissions"]),
        (|f| verdict(f).undecided = ["ecs:StopTask"].into(), &["permissions"]),
        (|f| denied(&mut f.invocations), &["errors"]),
        (|f| denied(&mut f.alerts), &["alarms"]),
        (|f| of(&mut f.alerts).clear(), &["alarms"]),
        (|f| denied(&mut f.allows_loops), &["loop-detection"]),
        (|f| denied(&mut f.mappings), &["mapping"]),
        (|f| denied(&mut f.dead_letters), &["dead-letters"]),
        // EventBridge or a topic may forward to the queue.
        (|f| hook(f).target = None, &["notices"]),
        (|f| hook(f).target = Some("arn:aws:sns:eu-west-1:1:hosts".into()), &["notices"]),
        // The alarms watch a metric that something else publishes.
        (|f| drop(of(&mut f.functions).pop()), &["table", "mode", "thresholds"]),
        (
            |f| {
                denied(&mut f.functions);
                awsvpc(f);
            },
            &[
                "notices",
                "heartbeat",
                "functions",
                "errors",
                "table",
                "loop-detection",
                "mapping",
                "mode",
                "steering",
                "thresholds",
                "awsvpc",
            ],
        ),
    ];
    for &(change, expected) in cases {
        assert_eq!(check(change), (vec![], expected.to_vec()));
    }
}

#[test]
fn weighted_groups_start_in_alarms_unless_another_can_be_sized() {
    let mut facts = healthy();
    of(&mut facts.functions).clear();
    seen(&mut facts).weighted = true;
    seen(&mut facts).arn = "arn:aws:autoscaling:eu-west-1:1:autoScalingGroup:1".into();
    let request = Request { tool: Tool::CloudFormation, profile: Some("my shop"), given: vec![] };
    let start = |facts: &Facts| Start::of(facts, &[], &request).unwrap().unwrap();

    let alone = start(&facts);
    assert_eq!((&*alone.mode, alone.first.len(), alone.then.len()), ("alarms", 0, 0));
    assert!(alone.deployment.contains("ScalingMode=alarms"), "{alone:?}");
    assert_eq!(alone.deployment.matches("--region eu-west-1 --profile='my shop'").count(), 2);

    of(&mut facts.groups).push(healthy_group("plain"));
    let both = start(&facts);
    assert_eq!(both.mode, "direct");
    assert!(both.first.iter().any(|it| it.starts_with("hosts: Remove the weights")), "{both:?}");
    of(&mut of(&mut facts.groups)[1].seen).operator = Some("eks.amazonaws.com".into());
    assert_eq!(start(&facts).mode, "alarms");
}
