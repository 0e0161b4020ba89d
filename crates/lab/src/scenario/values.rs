//! Values that are checked as they are parsed, so that an error names their line.

use std::collections::{BTreeMap, BTreeSet};

use ballast_sim::{Expression, zone_name};
use serde::Deserialize;

use super::{MOST_MINUTES, QUOTA};

pub(super) const MOST_ZONES: u32 = 26;
/// ECS's limit.
pub(crate) const MOST_EXPRESSION_BYTES: usize = 2000;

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

/// For each text, a name that is like it and like no other.
pub(crate) fn distinct_names<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut taken = BTreeSet::new();
    let name = |(text, number): (&str, usize)| {
        let legal = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
        let mut name: String = text.chars().take(200).map(legal).collect();
        while name.is_empty() || !taken.insert(name.clone()) {
            name += &format!("-{number}");
        }
        name
    };
    texts.zip(1..).map(name).collect()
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

/// The name of an instance type.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct InstanceType(pub(crate) String);

impl TryFrom<String> for InstanceType {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_legal = is_name(&name.replace('.', "-"));
        is_legal.then_some(Self(name)).ok_or("expected an instance type such as m5.large")
    }
}

/// The attribute that shows a capability of the agent. A name with no dot is short for one of ECS's.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Capability(pub(crate) String);

impl TryFrom<String> for Capability {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let prefixes = ["ecs.capability.", "com.amazonaws.ecs.capability."];
        let is_whole = prefixes.iter().any(|prefix| name.starts_with(prefix));
        if is_whole && is_name(&name.replace('.', "-")) {
            Ok(Self(name))
        } else if is_name(&name) {
            Ok(Self(format!("{}{name}", prefixes[0])))
        } else {
            Err("expected a capability such as efs or ecs.capability.efs")
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Image(pub(crate) String);

impl TryFrom<String> for Image {
    type Error = &'static str;

    fn try_from(id: String) -> Result<Self, Self::Error> {
        let is_legal = id.strip_prefix("ami-").is_some_and(is_name);
        is_legal.then_some(Self(id)).ok_or("expected an image such as ami-0abc")
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "toml::Table")]
pub(crate) struct Tags(pub(crate) BTreeMap<String, String>);

impl TryFrom<toml::Table> for Tags {
    type Error = &'static str;

    fn try_from(table: toml::Table) -> Result<Self, Self::Error> {
        let tag = |(key, value): (String, toml::Value)| match value {
            toml::Value::String(value) if (1..=128).contains(&key.len()) && value.len() <= 256 => {
                Ok((key, value))
            }
            toml::Value::String(_) => {
                Err("a tag's key has 1 to 128 characters, and its value 256 at most")
            }
            toml::Value::Table(_) => {
                Err("a key with a dot needs quotes: \"ballast.move\" = \"never\"")
            }
            _ => Err("a tag's value needs quotes"),
        };
        if table.len() > 50 {
            return Err("expected 50 tags at most");
        }
        table.into_iter().map(tag).collect::<Result<_, _>>().map(Self)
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
