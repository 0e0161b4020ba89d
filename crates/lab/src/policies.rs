//! The scaling policies of Ballast's templates. A test holds them to the templates' text.

use ballast_sim::{Group, HostPolicy, Hosts, StepPolicy};

const SHORTAGE: f64 = 2.0;
/// From so many spare hosts, so many go each minute.
const FASTER_STEPS: [(u32, u32); 5] = [(3, 1), (8, 2), (18, 4), (38, 8), (78, 16)];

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
    group.host_policies = vec![
        policy("scale-out-for-tasks", Hosts::Needed { shortage: SHORTAGE }, 2, &doubling, 0),
        policy("scale-in", Hosts::Spare, 10, &[(1, 1)], 180),
        policy("scale-in-faster", Hosts::Spare, 5, &FASTER_STEPS, 0),
    ];
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_spare_hosts_go_although_the_metric_misses_the_last_two_steps() {
        for (hosts, lag) in (1..500).flat_map(|hosts| (0..=2).map(move |lag| (hosts, lag))) {
            let mut spare = vec![hosts; lag + 1];
            while let Some((_, step)) =
                FASTER_STEPS.iter().rfind(|it| spare[spare.len() - 1 - lag] >= it.0)
            {
                let left = spare[spare.len() - 1].checked_sub(*step);
                spare.push(left.unwrap_or_else(|| panic!("{step} more go after {spare:?}")));
            }
        }
    }
}
