//! The scaling policies of Ballast's templates. A test holds them to the templates' text.

use ballast_sim::{Group, HostPolicy, Hosts, StepPolicy};

const SHORTAGE: f64 = 2.0;

/// Gives the group the policies that the `cluster` templates make by default.
pub fn add_template_policies(group: &mut Group) {
    group.has_launch_hook = true;
    group.policies =
        vec![StepPolicy { threshold: SHORTAGE, minutes: 1, percent: 25, warm_up_seconds: 60 }];
    let policy = |name, watches, minutes, steps: &[_], cooldown_seconds| HostPolicy {
        name,
        watches,
        minutes,
        steps: steps.to_vec(),
        cooldown_seconds,
    };
    let doubling = [1, 2, 4, 8, 16, 32].map(|hosts| (hosts, hosts));
    let thirds = [(3, 1), (6, 2), (12, 4), (24, 8), (48, 16)];
    group.host_policies = vec![
        policy("scale-out-for-tasks", Hosts::Needed { shortage: SHORTAGE }, 2, &doubling, 0),
        policy("scale-in", Hosts::Spare, 10, &[(1, 1)], 180),
        policy("scale-in-faster", Hosts::Spare, 5, &thirds, 0),
    ];
}
