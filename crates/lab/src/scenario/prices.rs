//! `[prices]`: dollars an hour, by `TYPE` or by `GROUP/TYPE`.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{Outside, Scenario};
use crate::input::{InputError, quoted};

/// As AWS reckons a month.
const MONTH_HOURS: f64 = 730.0;
const MOST_DOLLARS: f64 = 10_000.0;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub(super) struct Price(f64);

impl TryFrom<f64> for Price {
    type Error = String;

    fn try_from(dollars: f64) -> Result<Self, String> {
        let is_price = (0.0..=MOST_DOLLARS).contains(&dollars);
        is_price
            .then_some(Self(dollars))
            .ok_or_else(|| format!("expected dollars an hour, from 0 to {MOST_DOLLARS}"))
    }
}

impl Scenario {
    /// Sets the price of an hour of `TYPE`, or of `GROUP/TYPE`.
    pub fn set_price(&mut self, key: &str, dollars: f64) -> Result<(), InputError> {
        self.prices.insert(key.to_owned(), dollars.try_into().map_err(InputError)?);
        Ok(())
    }

    /// Either every kind of host has a price or none has, as a part of a bill would mislead.
    pub fn check_prices(&self) -> Result<(), InputError> {
        let kinds = self.priced_kinds();
        let keys = BTreeSet::from_iter(kinds.iter().flat_map(|(group, name)| keys(*group, name)));
        if let Some(key) = self.prices.keys().find(|&key| !keys.contains(key)) {
            let known = Vec::from_iter(keys.into_iter().take(20)).join(", ");
            return Err(InputError(format!(
                "no host is a {}; prices can be for {known}",
                quoted(key)
            )));
        }
        let unpriced = kinds.iter().filter(|(group, name)| self.price(*group, name).is_none());
        let unpriced = BTreeSet::from_iter(unpriced.map(|(_, name)| name.as_str()));
        if self.prices.is_empty() || unpriced.is_empty() {
            return Ok(());
        }
        let unpriced = Vec::from_iter(unpriced.into_iter().take(20)).join(", ");
        Err(InputError(format!(
            "some hosts have a price, but not {unpriced}: give --price TYPE=USD"
        )))
    }

    /// What a month would cost, if these seconds of each group and type were all that it ran.
    pub(crate) fn dollars_per_month<'a>(
        &self,
        seconds: impl IntoIterator<Item = (Option<&'a str>, &'a str, f64)>,
    ) -> Option<f64> {
        let run_seconds = f64::from(self.minutes()) * 60.0;
        let mut hourly = (!self.prices.is_empty()).then_some(0.0)?;
        for (group, name, seconds) in seconds {
            hourly += self.price(group, name)? * seconds / run_seconds;
        }
        Some(hourly * MONTH_HOURS)
    }

    fn price(&self, group: Option<&str>, name: &str) -> Option<f64> {
        keys(group, name).find_map(|key| self.prices.get(&key)).map(|price| price.0)
    }

    /// The group and the type of each kind of EC2 host.
    fn priced_kinds(&self) -> Vec<(Option<&str>, String)> {
        let of_groups = self.groups.iter().enumerate().flat_map(|(index, group)| {
            let types = self.templates(index).into_values().flatten();
            types.map(|kind| (Some(group.name()), kind.name))
        });
        let outside = self
            .hosts
            .iter()
            .filter(|hosts| matches!(hosts.outside, Some(Outside::Ec2 | Outside::Managed)));
        of_groups.chain(outside.map(|hosts| (None, hosts.host_type().name))).collect()
    }
}

/// The keys that could give a price, the one that wins first.
fn keys(group: Option<&str>, name: &str) -> impl Iterator<Item = String> {
    group.map(|group| format!("{group}/{name}")).into_iter().chain([name.to_owned()])
}
