//! `starts_at`: the time of day, and perhaps the date, at which a scenario starts.

use std::ops::Range;

use ballast_sim::Sim;
use jiff::{SignedDuration, Timestamp};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::Scenario;
use crate::DateOrder;
use crate::load::instant;

const DAY_SECONDS: i64 = 86_400;
/// The years 2000 to 2199, in seconds since 1970.
const DATED: Range<i64> = 946_684_800..7_258_118_400;
const EXPECTED: &str = "expected a time such as \"08:00\" or \"2026-03-02 08:00\"";

impl Scenario {
    /// An empty world whose clock shows its starting time. With no date, that is on the simulator's.
    pub fn sim(&self, seed: u64) -> Sim {
        let start = self.starts_at.unwrap_or_default();
        if DATED.contains(&start.as_second()) {
            return Sim::at(seed, start);
        }
        let time_of_day = SignedDuration::from_secs(start.as_second().rem_euclid(DAY_SECONDS));
        Sim::at(seed, Sim::EPOCH + time_of_day)
    }
}

/// One of TOML's own times, or text as in a load file.
pub(super) fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Timestamp>, D::Error> {
    let text = match toml::Value::deserialize(input)? {
        toml::Value::String(text) => text,
        toml::Value::Datetime(time) => time.to_string(),
        _ => return Err(D::Error::custom(EXPECTED)),
    };
    let readings = [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| instant(&text, order));
    let second = match readings {
        [Ok(one), Ok(other)] if one != other => {
            return Err(D::Error::custom("the date can be read in two ways: write the year first"));
        }
        [Ok(second), _] | [_, Ok(second)] => second,
        _ => return Err(D::Error::custom(EXPECTED)),
    };
    // A time with no date is on the first day of 1970, or by its zone just beside it.
    let is_undated = (-DAY_SECONDS..2 * DAY_SECONDS).contains(&second);
    if !is_undated && !DATED.contains(&second) {
        return Err(D::Error::custom("expected a year from 2000 to 2199"));
    }
    Timestamp::from_second(second).map(Some).map_err(D::Error::custom)
}
