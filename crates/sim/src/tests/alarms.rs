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

fn free(slots: u32) -> [(&'static str, u32); 2] {
    [("SchedulableContainers", slots), ("SlotsPerHost", 4)]
}

fn spare(steps: &[(u32, u32)], cooldown_seconds: u64) -> SparePolicy {
    let steps = steps.to_vec();
    SparePolicy { name: "in", shortage: 2.0, excess: 10.0, minutes: 2, steps, cooldown_seconds }
}

#[test]
fn a_step_adds_to_the_hosts_that_have_warmed_up_in_service() {
    let check = |change: fn(&mut World), expected: [u32; 5]| {
        let (mut world, _) = world_with(8);
        world.groups[0].policies = StepPolicy::reference();
        change(&mut world);
        assert_eq!(sizes(&mut world, 5, &free(0)), expected);
    };
    check(|_| {}, [10, 10, 10, 12, 12]);
    check(|world| world.groups[0].has_launch_hook = true, [10, 10, 10, 10, 12]);
    check(|world| world.groups[0].launches_fail = true, [10; 5]);
    check(|world| world.unknowns.alarm_lag_seconds = 60, [8, 10, 10, 10, 12]);
}

#[test]
fn spare_hosts_need_the_excess_and_room_above_the_shortage() {
    for (slots, per_host, size) in
        [(9, 4, 20), (10, 4, 19), (17, 4, 19), (18, 4, 17), (18, 16, 20), (19, 16, 19), (19, 0, 20)]
    {
        let (mut world, _) = world_with(20);
        world.groups[0].spare_policies = vec![spare(&[(1, 1), (3, 3)], 0)];
        let values = [("SchedulableContainers", slots), ("SlotsPerHost", per_host)];
        assert_eq!(sizes(&mut world, 2, &values), [20, size], "{slots} and {per_host}");
    }
}

#[test]
fn a_cooldown_starts_when_the_lifecycle_action_ends() {
    let (mut world, _) = world_with(20);
    world.groups[0].hook = Some(Hook { heartbeat_seconds: 100, played_by_hand: false });
    world.groups[0].spare_policies = vec![spare(&[(1, 1)], 120)];
    assert_eq!(sizes(&mut world, 6, &free(40)), [20, 19, 19, 19, 19, 18]);
}

#[test]
fn of_two_policies_at_once_the_one_that_leaves_more_hosts_wins() {
    let (mut world, _) = world_with(20);
    world.groups[0].spare_policies = vec![spare(&[(1, 1)], 180), spare(&[(3, 3)], 0)];
    assert_eq!(sizes(&mut world, 4, &free(40)), [20, 19, 16, 13]);
}

#[test]
fn an_alarm_goes_on_firing_after_its_metric_stops() {
    for (seconds, expected) in [(0, [19; 4]), (120, [18, 17, 17, 17])] {
        let (mut world, _) = world_with(20);
        world.unknowns.alarm_reach_back_seconds = seconds;
        world.groups[0].spare_policies = vec![spare(&[(1, 1)], 0)];
        assert_eq!(sizes(&mut world, 2, &free(40)), [20, 19]);
        assert_eq!(sizes(&mut world, 4, &free(40)[..1]), expected);
    }
}
