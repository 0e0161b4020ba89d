//! `alarms` mode, under the templates' scaling policies.

use ballast_lab::{Mode, Outcome, Scenario, Transport, add_template_policies, run};
use ballast_sim::{Group, HostPolicy};

const TEMPLATE: &str = include_str!("../../../infra/cloudformation/cluster.yaml");

/// A parameter or a resource of the template, on one line.
fn declared(name: &str) -> String {
    let (_, rest) = TEMPLATE.split_once(&format!("\n  {name}:\n")).expect(name);
    let lines = rest.lines().take_while(|line| line.starts_with("    "));
    Vec::from_iter(lines.map(str::trim)).join(" ") + " "
}

#[track_caller]
fn check_declared(name: &str, parts: &[String]) {
    let text = declared(name);
    for part in parts {
        assert!(text.contains(&format!("{part} ")), "{name} lacks `{part}`: {text}");
    }
}

/// The tests of the infrastructure hold Terraform to the same.
#[test]
fn the_simulated_policies_are_the_templates() {
    let mut group = Group::default();
    add_template_policies(&mut group);
    let ([out], [needed, one, many]) = (&group.policies[..], &group.host_policies[..]) else {
        panic!()
    };
    assert_eq!(TEMPLATE.matches("Type: AWS::AutoScaling::ScalingPolicy").count(), 4);
    assert_eq!(group.has_launch_hook, declared("AutoScalingGroup").contains("INSTANCE_LAUNCHING"));

    let percent = out.percent;
    let warm_up = format!("EstimatedInstanceWarmup: {}", out.warm_up_seconds);
    check_declared("ContainerShortageThreshold", &[format!("Default: {}", out.threshold)]);
    check_declared("ShortageAlarm", &[format!("Period: 60 EvaluationPeriods: {}", out.minutes)]);
    check_declared("ScaleOutPolicy", &[warm_up.clone(), format!("Adjustment: {percent}}}]")]);

    let alarms = [("WaitingTasksAlarm", needed), ("ExcessAlarm", one), ("LargeExcessAlarm", many)];
    for (alarm, policy) in alarms {
        let (minutes, threshold) = (policy.minutes, policy.steps[0].0);
        check_declared(alarm, &[format!("Periods: {minutes}"), format!("Threshold: {threshold}")]);
        let text =
            declared(alarm).replace("${ContainerShortageThreshold}", &out.threshold.to_string());
        assert!(text.contains(&format!("{} - Id:", policy.watches.expression())), "{text}");
        let inputs = policy.watches.inputs().iter().map(|(_, name)| format!("MetricName: {name}"));
        check_declared(alarm, &Vec::from_iter(inputs));
    }
    let [(_, hosts)] = one.steps[..] else { panic!() };
    let simple = format!("ScalingAdjustment: -{hosts} Cooldown: '{}'", one.cooldown_seconds);
    check_declared("ScaleInPolicy", &[simple]);
    for (name, policy, sign) in
        [("FasterScaleInPolicy", many, "-"), ("ScaleOutForTasksPolicy", needed, "")]
    {
        check_declared(name, &[warm_up.clone(), "Type: Minimum".into(), steps(policy, sign)]);
        assert_eq!(policy.cooldown_seconds, 0);
    }
}

/// As the template has them, with bounds that count from the alarm's threshold.
fn steps(HostPolicy { steps, .. }: &HostPolicy, sign: &str) -> String {
    let offset = |index: usize| steps.get(index).map(|(from, _)| from - steps[0].0);
    let lines = steps.iter().enumerate().map(|(index, (_, hosts))| {
        let lower = offset(index).unwrap();
        let upper = offset(index + 1).map(|upper| format!("MetricIntervalUpperBound: {upper}, "));
        let upper = upper.unwrap_or_default();
        format!("- {{MetricIntervalLowerBound: {lower}, {upper}ScalingAdjustment: {sign}{hosts}}}")
    });
    format!("StepAdjustments: {}", Vec::from_iter(lines).join(" "))
}

fn play(scenario: &Scenario, mode: Mode) -> Outcome {
    run(scenario, mode, 1, Transport::Sdk, || {}).unwrap()
}

#[test]
fn it_waits_no_longer_than_the_reference_stack_and_costs_at_most_7_percent_more() {
    for name in
        ["steady", "spike", "spike-binpack", "spike-pauses", "spike-equal", "wave", "wave-binpack"]
    {
        let scenario = Scenario::built_in(name).unwrap();
        let [ours, theirs] = [Mode::Alarms, Mode::Reference].map(|s| play(&scenario, s));
        assert!(ours.seconds_without_room <= theirs.seconds_without_room, "{name}");
        assert!(ours.task_seconds_without_room <= theirs.task_seconds_without_room, "{name}");
        // Tasks that the reference stack leaves waiting take hosts to run on.
        let runs_far_more = ours.task_seconds_without_room * 3 < theirs.task_seconds_without_room;
        let is_excused = name == "spike-pauses" && runs_far_more;
        assert!(is_excused || ours.host_seconds * 100 <= theirs.host_seconds * 107, "{name}");
    }
}

#[test]
fn it_settles_on_any_instance_type_where_the_reference_stack_flaps() {
    // The hosts that it has from the first hour on, if that doesn't change.
    let settles_on = |mode, lag: u32, slots: u32, hosts: u32, tasks: u32| {
        let text = format!(
            "minutes = 100\naws.alarm_lag_seconds = {lag}\n\
             [[hosts]]\ncount = {hosts}\ncpu = {0}\nmemory = {0}\n\
             [[service]]\nname = 'web'\ncpu = 512\nmemory = 512\ntasks = {tasks}",
            slots * 512
        );
        let outcome = play(&Scenario::read(text.as_bytes()).unwrap(), mode);
        let mut late = outcome.points.iter().filter(|point| point.second > 3600);
        late.all(|p| p.hosts == outcome.last_hosts && p.waiting == 0).then_some(outcome.last_hosts)
    };
    // Slots on a host, hosts, tasks, and the hosts that leave under 10 slots free, or no whole host.
    for (slots, hosts, tasks, left) in
        [(2, 40, 20, 14), (16, 2, 30, 3), (16, 30, 46, 4), (16, 6, 45, 3), (192, 9, 190, 2)]
    {
        for lag in [0, 120] {
            let settled = settles_on(Mode::Alarms, lag, slots, hosts, tasks);
            assert_eq!(settled, Some(left), "{hosts} hosts of {slots} slots, {lag} s late");
        }
    }
    assert_eq!(settles_on(Mode::Reference, 0, 16, 2, 30), None);
}
