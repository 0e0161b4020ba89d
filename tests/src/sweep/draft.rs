//! A case as a tree of values, which a generator builds and the shrinker prunes.

use std::fmt::{self, Display, Formatter};

use serde_json::{Map, Value};

use crate::check::{HEADER_PREFIX, header_of};

const TABLES_IN_ORDER: [&str; 7] = ["settings", "aws", "group", "hosts", "service", "job", "fault"];
const KEYS_FIRST: [&str; 7] = ["about", "mode", "name", "kind", "group", "at", "until"];

/// It prints as a scenario file. A null leaves its key out.
#[derive(Debug, Clone, PartialEq)]
pub struct Draft {
    pub(super) header: Value,
    pub(super) scenario: Value,
}

impl Draft {
    /// Reads a scenario file, whatever its keys.
    pub fn parse(text: &str) -> Result<Self, String> {
        let parse = |text: &str| toml::from_str(text).map_err(|error| error.to_string());
        Ok(Self { header: parse(&header_of(text))?, scenario: parse(text)? })
    }
}

impl Display for Draft {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (key, value) in entries(&self.header) {
            writeln!(f, "{HEADER_PREFIX} {key} = {}", inline(value))?;
        }
        for (key, value) in entries(&self.scenario) {
            if !TABLES_IN_ORDER.contains(&key) {
                writeln!(f, "{key} = {}", inline(value))?;
            }
        }
        for name in TABLES_IN_ORDER {
            match &self.scenario[name] {
                Value::Array(tables) => {
                    tables.iter().try_for_each(|keys| table(f, &format!("[[{name}]]"), keys))?;
                }
                keys if entries(keys).is_empty() => {}
                keys => table(f, &format!("[{name}]"), keys)?,
            }
        }
        Ok(())
    }
}

fn table(f: &mut Formatter<'_>, title: &str, keys: &Value) -> fmt::Result {
    writeln!(f, "\n{title}")?;
    entries(keys)
        .iter()
        .try_for_each(|(key, value)| writeln!(f, "{} = {}", bare(key), inline(value)))
}

fn entries(table: &Value) -> Vec<(&str, &Value)> {
    let says_something = |value: &Value| match value {
        Value::Array(items) => !items.is_empty(),
        Value::Object(_) => !entries(value).is_empty(),
        _ => !value.is_null(),
    };
    let all = table.as_object().into_iter().flat_map(Map::iter);
    let mut entries = Vec::from_iter(
        all.filter(|(_, value)| says_something(value)).map(|(key, value)| (key.as_str(), value)),
    );
    let rank = |key| KEYS_FIRST.iter().position(|&first| first == key).unwrap_or(usize::MAX);
    entries.sort_by_key(|&(key, _)| rank(key));
    entries
}

fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(inline)).join(", ")),
        Value::Object(_) => {
            let pair = |(key, value)| format!("{} = {}", bare(key), inline(value));
            format!("{{ {} }}", Vec::from_iter(entries(value).into_iter().map(pair)).join(", "))
        }
        // JSON and TOML write these alike.
        _ => value.to_string(),
    }
}

fn bare(key: &str) -> String {
    let is_bare = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_bare { key.to_owned() } else { Value::from(key).to_string() }
}
