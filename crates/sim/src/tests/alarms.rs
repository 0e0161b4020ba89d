use super::*;

/// Publishes these values each minute, and returns the desired capacity after each.
fn sizes(world: &mut World, minutes: usize, values: &[(&str, u32)]) -> Vec<u32> {
    let data = values.iter().map(|(name, value)| json!({"MetricName": name, "Value": value}));
    let input = json!({"Namespace": "n", "MetricData": Value::from_iter(data)});
    let minute = |_| {
        call(world, "monitoring:PutMetricData", input.clone());
        run(world, 60);
        world.groups[0].desired
    };
    (0..minutes).map(minute).collect()
}

fn spare(steps: &[(u32, u32)], cooldown_seconds: u64) -> HostPolicy {
    let (watches, steps) = (Hosts::Spare, steps.to_vec());
    HostPolicy { name: "in", watches, minutes: 2, steps, cooldown_seconds }
}

#[test]
fn a_step_adds_to_the_hosts_that_have_warmed_up_in_service() {
    let check = |change: fn(&mut World), expected: [u32; 5]| {
        let (mut world, _) = world_with(8);
        world.groups[0].policies = StepPolicy::reference();
        change(&mut world);
        assert_eq!(sizes(&mut world, 5, &[("SchedulableContainers", 0)]), expected);
    };
    check(|_| {}, [10, 10, 10, 12, 12]);
    check(|world| world.groups[0].has_launch_hook = true, [10, 10, 10, 10, 12]);
    check(|world| world.groups[0].launches_fail = true, [10; 5]);
    check(|world| world.unknowns.alarm_lag_seconds = 60, [8, 10, 10, 10, 12]);
}

#[test]
fn a_policy_on_hosts_takes_the_step_that_its_metric_has_reached() {
    for (hosts, size) in [(0, 20), (1, 19), (2, 19), (3, 17)] {
        let (mut world, _) = world_with(20);
        world.groups[0].host_policies = vec![spare(&[(1, 1), (3, 3)], 0)];
        assert_eq!(sizes(&mut world, 1, &[("SpareHosts", hosts)]), [20]);
        assert_eq!(sizes(&mut world, 1, &[("SpareHosts", hosts)]), [size], "{hosts}");
    }
}

#[test]
fn needed_hosts_are_added_once_and_only_while_slots_are_free() {
    for (slots, expected) in [(3, [8, 10, 10]), (2, [8; 3])] {
        let (mut world, _) = world_with(8);
        let watches = Hosts::Needed { shortage: 2.0 };
        world.groups[0].host_policies = vec![HostPolicy { watches, ..spare(&[(2, 2)], 0) }];
        world.groups[0].has_launch_hook = true;
        let values = [("SchedulableContainers", slots), ("HostsNeeded", 3)];
        assert_eq!(sizes(&mut world, 3, &values), expected);
    }
}

#[test]
fn a_cooldown_starts_when_the_lifecycle_action_ends() {
    let (mut world, _) = world_with(20);
    world.groups[0].hook = Some(Hook { heartbeat_seconds: 100, played_by_hand: false });
    world.groups[0].host_policies = vec![spare(&[(1, 1)], 120)];
    assert_eq!(sizes(&mut world, 6, &[("SpareHosts", 8)]), [20, 19, 19, 19, 19, 18]);
}

#[test]
fn of_two_policies_at_once_the_one_that_leaves_more_hosts_wins() {
    let (mut world, _) = world_with(20);
    world.groups[0].host_policies = vec![spare(&[(1, 1)], 180), spare(&[(3, 3)], 0)];
    assert_eq!(sizes(&mut world, 4, &[("SpareHosts", 8)]), [20, 19, 16, 13]);
}

#[test]
fn a_plain_alarm_goes_on_firing_after_its_metric_stops() {
    for (seconds, expected) in [(0, [19; 4]), (120, [18, 17, 17, 17])] {
        let (mut world, _) = world_with(20);
        world.unknowns.alarm_reach_back_seconds = seconds;
        let policy = StepPolicy { threshold: 10.0, minutes: 2, percent: -1, warm_up_seconds: 0 };
        world.groups[0].policies = vec![policy];
        assert_eq!(sizes(&mut world, 2, &[("SchedulableContainers", 40)]), [20, 19]);
        assert_eq!(sizes(&mut world, 4, &[("Other", 1)]), expected);
    }
}

#[test]
fn an_alarm_on_spare_hosts_outlasts_its_metric_by_one_minute() {
    let (mut world, _) = world_with(20);
    world.unknowns.alarm_reach_back_seconds = 600;
    world.groups[0].host_policies = vec![spare(&[(1, 1)], 0)];
    assert_eq!(sizes(&mut world, 2, &[("SpareHosts", 8)]), [20, 19]);
    assert_eq!(sizes(&mut world, 4, &[("Other", 1)]), [18; 4]);
}
