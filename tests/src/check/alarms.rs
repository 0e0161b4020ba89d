//! The metrics, and those on which the templates alarm once they are above 0.

use std::collections::BTreeMap;
use std::sync::LazyLock;

/// A test of `infra` holds CloudFormation's alarms equal to these.
const TEMPLATE: &str = include_str!("../../../infra/terraform/modules/attach/monitoring.tf");
const SETTINGS: &str = include_str!("../../../docs/settings.md");

static MINUTES: LazyLock<BTreeMap<&str, u64>> = LazyLock::new(|| {
    let alarm = |block: &'static str| {
        let value = |key: &str| {
            let mut pairs = block.lines().filter_map(|line| line.split_once('='));
            pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
        };
        let number = |key| value(key).and_then(|text| text.parse::<u64>().ok());
        let seconds = (number("periods").unwrap_or(1) - 1) * number("period").unwrap_or(60);
        let metric = value("metric")?.strip_prefix('"')?.strip_suffix('"')?;
        value("operator").or(value("namespace")).is_none().then_some((metric, seconds / 60))
    };
    TEMPLATE.split("\n    }").filter_map(alarm).collect()
});

/// How many minutes after its first value above 0 the metric raises an alarm, if it has one.
pub(super) fn minutes_to_alarm(metric: &str) -> Option<u64> {
    MINUTES.get(metric).copied()
}

/// Whether the docs list it, or an alarm watches it. A bound on any other name would never be missed.
pub(super) fn is_a_metric(name: &str) -> bool {
    let table = SETTINGS.split("\n## ").find(|section| section.starts_with("Metrics"));
    table.is_some_and(|table| table.contains(&format!("\n| `{name}` |")))
        || MINUTES.contains_key(name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::{Case, judge};

    #[test]
    fn the_templates_alarms_are_read() {
        let metrics = ["TasksCut", "TasksWithoutRoom", "SchedulableContainers", "Errors"];
        assert_eq!(metrics.map(minutes_to_alarm), [Some(0), Some(14), None, None]);
    }

    #[test]
    fn a_bound_on_a_misspelt_metric_is_an_error() {
        let judge = |bound: &str| {
            let case = Case::read(&format!(
                "#! at_most = {{ '{bound}' = 99 }}\nminutes = 1\n[[service]]\nname = 'a'"
            ));
            judge(&case.unwrap()).map(drop)
        };
        assert_eq!(judge("highest:DrainSeconds"), Ok(()));
        for bound in ["highest:DrainSecond", "lowest:HEADROOM", "highest"] {
            assert_eq!(judge(bound), Err(format!("{bound:?} is not a figure")));
        }
    }
}
