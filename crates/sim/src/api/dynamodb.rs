//! One DynamoDB table, whose partition key is the string `id`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Answer, Fault, Request};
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

/// A call gives the table's name or its ARN.
pub(super) fn table_name(request: &Request) -> &str {
    request.text("TableName").rsplit('/').next().unwrap_or_default()
}

fn invalid(message: impl Into<String>) -> Fault {
    Fault::new("ValidationException", message)
}

fn key<'a>(request: &'a Request, parameter: &str) -> Result<&'a str, Fault> {
    if table_name(request) != STATE_TABLE {
        return Err(Fault::new("ResourceNotFoundException", "Requested resource not found"));
    }
    let id = request.input[parameter]["id"]["S"].as_str().filter(|id| !id.is_empty());
    id.ok_or_else(|| invalid("The provided key element does not match the schema"))
}

impl Table {
    pub(super) fn get_item(&self, request: &Request) -> Result<Answer, Fault> {
        let item = self.items.get(key(request, "Key")?);
        Ok(item.map_or_else(|| json!({}), |item| json!({"Item": item})))
    }

    pub(super) fn put_item(&mut self, request: &Request) -> Result<Answer, Fault> {
        let (id, item) = (key(request, "Item")?, &request.input["Item"]);
        if size(item) > MOST_ITEM_BYTES {
            return Err(invalid("Item size has exceeded the maximum allowed size"));
        }
        if !condition_holds(request, self.items.get(id).unwrap_or(&Value::Null))? {
            let code = "ConditionalCheckFailedException";
            return Err(Fault::new(code, "The conditional request failed"));
        }
        self.items.insert(id.to_owned(), item.clone());
        self.writes += 1;
        Ok(json!({}))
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

/// Reads `attribute_not_exists(name)` and `name = :value`, joined by `OR`.
fn condition_holds(request: &Request, stored: &Value) -> Result<bool, Fault> {
    let condition = request.text("ConditionExpression");
    let values = &request.input["ExpressionAttributeValues"];
    let mut given = values.as_object().into_iter().flat_map(|values| values.keys());
    if let Some(unused) = given.find(|name| !condition.contains(*name)) {
        return Err(invalid(format!("ExpressionAttributeValues unused in expressions: {unused}")));
    }
    let attribute = |name: &str| {
        let alias = request.input["ExpressionAttributeNames"][name.trim()].as_str();
        &stored[alias.unwrap_or(name.trim())]
    };
    let mut holds = condition.is_empty();
    for term in condition.split(" OR ").map(str::trim).filter(|term| !term.is_empty()) {
        let absent = term.strip_prefix("attribute_not_exists(").and_then(|t| t.strip_suffix(')'));
        let equal = term.split_once('=').map(|(name, value)| (name, &values[value.trim()]));
        holds |= match (absent, equal) {
            (Some(name), _) => attribute(name).is_null(),
            (_, Some((name, value))) if !value.is_null() => attribute(name) == value,
            _ => return Err(invalid(format!("Invalid ConditionExpression: {term}"))),
        };
    }
    Ok(holds)
}
