//! Promise 9: while tasks wait for five minutes or more, a metric is above 0 and a log line names
//! their service.

use ballast_lab::Rig;

use super::generate::Setup;
use super::sample::Sample;
use super::{MINUTE, Spells};

const WAIT: u64 = 5 * MINUTE;
/// Two runs.
const METRIC_IS_FRESH: u64 = 130;
const ALARMING_METRICS: [&str; 3] = ["TasksWithoutRoom", "LaunchesFailing", "SickHosts"];

#[derive(Default)]
pub(super) struct Silence {
    waiting: Spells,
    checked_at: u64,
}

impl Silence {
    pub(super) fn check(
        &mut self,
        sample: &Sample,
        rig: &Rig,
        setup: &Setup,
    ) -> Result<(), String> {
        // The scaler leaves ECS Anywhere alone.
        let on_ec2 = setup.services.iter().filter(|service| !service.external);
        let names = on_ec2.map(|service| &service.name);
        let now = sample.now;
        let services =
            self.waiting.lasting(now, names.filter(|n| sample.waiting.contains_key(*n)), WAIT);
        if services.is_empty() || now < self.checked_at + MINUTE {
            return Ok(());
        }
        self.checked_at = now;

        let (world, log) = (rig.world(), rig.log.borrow());
        let mut fresh =
            world.record.metrics.iter().rev().take_while(|m| m.at + METRIC_IS_FRESH >= now);
        if !fresh.any(|metric| metric.value > 0.0 && ALARMING_METRICS.contains(&&*metric.name)) {
            return Err(format!("promise 9: {} waits, and no metric is above 0", services[0]));
        }
        let lines = log.decisions.iter().rev().take_while(|(at, _)| at + WAIT >= now);
        let is_named = |name: &str| lines.clone().any(|(_, line)| line.to_json().contains(name));
        match services.into_iter().find(|name| !is_named(name)) {
            Some(name) => Err(format!("promise 9: {name} waits, and no log line names it")),
            None => Ok(()),
        }
    }
}
