//! Values that are checked as they are parsed, so that an error names their line.

use ballast_sim::{Expression, HostType, zone_name};
use serde::Deserialize;

use super::{MOST_MINUTES, QUOTA};
use crate::input::quoted;

pub(super) const MOST_ZONES: u32 = 26;
/// ECS's limit.
const MOST_EXPRESSION_BYTES: usize = 2000;

/// A number within bounds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "i64")]
pub(crate) struct Within<const MIN: u32, const MAX: u32>(pub(crate) u32);

impl<const MIN: u32, const MAX: u32> Within<MIN, MAX> {
    pub(crate) fn clamped(number: u32) -> Self {
        Self(number.clamp(MIN, MAX))
    }
}

impl<const MIN: u32, const MAX: u32> TryFrom<i64> for Within<MIN, MAX> {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        let within = u32::try_from(number).ok().filter(|number| (MIN..=MAX).contains(number));
        within.map(Self).ok_or_else(|| format!("expected a number from {MIN} to {MAX}"))
    }
}

pub(super) type Count = Within<0, QUOTA>;
pub(crate) type Minute = Within<0, MOST_MINUTES>;
pub(super) type Seconds = Within<0, 86_400>;
/// CPU units or MiB. The largest for each daemon and boot task still add up in a `u32`.
pub(super) type Size = Within<0, { 1 << 25 }>;
pub(super) type Gpus = Within<0, 64>;
/// A host of those that a scenario starts with, counted from 1.
pub(crate) type HostNumber = Within<1, QUOTA>;

pub(super) const NAME_RULE: &str = "a name of up to 255 letters, digits, hyphens and underscores";

pub(super) fn is_name(text: &str) -> bool {
    let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    (1..=255).contains(&text.len()) && text.bytes().all(legal)
}

/// A name that ECS would accept.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Name(pub(crate) String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if is_name(&text) { Ok(Self(text)) } else { Err(format!("expected {NAME_RULE}")) }
    }
}

/// A zone's index, read from its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Zone(pub(crate) usize);

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let index = (0..MOST_ZONES as usize).find(|&index| zone_name(index) == name);
        let expected = || format!("expected a zone: {}, {} and so on", zone_name(0), zone_name(1));
        index.map(Self).ok_or_else(expected)
    }
}

/// An instance type that the simulator knows.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct InstanceType(pub(crate) HostType);

impl TryFrom<String> for InstanceType {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        HostType::named(&name).map(Self).ok_or_else(|| {
            let (name, known) = (quoted(&name), Vec::from_iter(HostType::names()).join(", "));
            format!("the simulator has no type {name}; give cpu and memory, or one of {known}")
        })
    }
}

/// A `memberOf` constraint.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct MemberOf(pub(crate) Expression);

impl TryFrom<String> for MemberOf {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // The parser's own refusal would repeat the whole text.
        if text.len() > MOST_EXPRESSION_BYTES {
            return Err(format!("the expression is over {MOST_EXPRESSION_BYTES} characters"));
        }
        text.parse().map(Self)
    }
}
