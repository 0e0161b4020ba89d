//! One DynamoDB table, whose partition key is the string `id`.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::{Fault, last_part};
use crate::STATE_TABLE;

const MOST_ITEM_BYTES: usize = 400 * 1024;

/// The table named [`STATE_TABLE`]. Every read is consistent.
#[derive(Debug, Default)]
pub struct Table {
    /// By `id`, in DynamoDB's JSON. Clear it to erase the table.
    pub items: BTreeMap<String, Value>,
    /// How many writes took effect.
    pub writes: u64,
}

/// When a write takes effect. It may have `attribute_not_exists(name)` and `name = :value`, joined
/// by `OR`.
#[derive(Debug, Default)]
pub struct Condition {
    pub expression: String,
    pub names: Map<String, Value>,
    pub values: Map<String, Value>,
}

fn invalid(message: impl Into<String>) -> Fault {
    Fault::new("ValidationException", message)
}

/// A call gives the table's name or its ARN.
fn check_key<'a>(table: &str, id: Option<&'a str>) -> Result<&'a str, Fault> {
    if last_part(table) != STATE_TABLE {
        return Err(Fault::new("ResourceNotFoundException", "Requested resource not found"));
    }
    let id = id.filter(|id| !id.is_empty());
    id.ok_or_else(|| invalid("The provided key element does not match the schema"))
}

impl Table {
    pub fn get_item(&self, table: &str, id: &str) -> Result<Option<&Value>, Fault> {
        Ok(self.items.get(check_key(table, Some(id))?))
    }

    pub fn put_item(
        &mut self,
        table: &str,
        item: &Value,
        only_if: &Condition,
    ) -> Result<(), Fault> {
        let id = check_key(table, item["id"]["S"].as_str())?;
        if size(item) > MOST_ITEM_BYTES {
            return Err(invalid("Item size has exceeded the maximum allowed size"));
        }
        if !only_if.holds(self.items.get(id).unwrap_or(&Value::Null))? {
            let code = "ConditionalCheckFailedException";
            return Err(Fault::new(code, "The conditional request failed"));
        }
        self.items.insert(id.to_owned(), item.clone());
        self.writes += 1;
        Ok(())
    }
}

/// Names and values count, a binary value without its Base64.
fn size(item: &Value) -> usize {
    let size = |value: &Value| match (value["S"].as_str(), value["B"].as_str()) {
        (Some(text), _) => text.len(),
        (_, Some(base64)) => base64.len() * 3 / 4,
        _ => value.to_string().len(),
    };
    item.as_object().into_iter().flatten().map(|(name, value)| name.len() + size(value)).sum()
}

impl Condition {
    fn holds(&self, stored: &Value) -> Result<bool, Fault> {
        let Self { expression, names, values } = self;
        if let Some(unused) = values.keys().find(|name| !expression.contains(*name)) {
            let why = format!("ExpressionAttributeValues unused in expressions: {unused}");
            return Err(invalid(why));
        }
        let attribute = |name: &str| {
            let alias = names.get(name.trim()).and_then(Value::as_str);
            &stored[alias.unwrap_or(name.trim())]
        };
        let mut holds = expression.is_empty();
        for term in expression.split(" OR ").map(str::trim).filter(|term| !term.is_empty()) {
            let absent = term.strip_prefix("attribute_not_exists(");
            let equal = term.split_once('=').map(|(name, value)| (name, values.get(value.trim())));
            holds |= match (absent.and_then(|rest| rest.strip_suffix(')')), equal) {
                (Some(name), _) => attribute(name).is_null(),
                (_, Some((name, Some(value)))) => attribute(name) == value,
                _ => return Err(invalid(format!("Invalid ConditionExpression: {term}"))),
            };
        }
        Ok(holds)
    }
}
