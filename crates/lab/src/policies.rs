//! The scaling policies of Ballast's templates. A test holds them to the templates' text.

use ballast_sim::{Group, SparePolicy, StepPolicy};

const SHORTAGE: f64 = 2.0;
const EXCESS: f64 = 10.0;

/// Gives the group the policies that the `cluster` templates make by default.
pub fn add_template_policies(group: &mut Group) {
    group.has_launch_hook = true;
    group.policies =
        vec![StepPolicy { threshold: SHORTAGE, minutes: 1, percent: 25, warm_up_seconds: 60 }];
    let spare = |name, minutes, steps, cooldown_seconds| SparePolicy {
        name,
        shortage: SHORTAGE,
        excess: EXCESS,
        minutes,
        steps,
        cooldown_seconds,
    };
    group.spare_policies = vec![
        spare("scale-in", 10, vec![(1, 1)], 180),
        spare("scale-in-faster", 5, vec![(3, 1), (6, 2), (12, 4), (24, 8), (48, 16)], 0),
    ];
}
