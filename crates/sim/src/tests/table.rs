use super::*;

const ABSENT: &str = "attribute_not_exists(id)";
const SAME: &str = "revision = :revision";

fn item(revision: u32, body: &str) -> Value {
    json!({"id": {"S": "demo"}, "revision": {"N": revision.to_string()}, "body": {"S": body}})
}

/// The error's code; empty if there is none.
fn put(world: &mut World, item: Value, condition: &str, revision: Option<u32>) -> String {
    let values = revision.map(|revision| json!({":revision": {"N": revision.to_string()}}));
    let input = json!({
        "TableName": STATE_TABLE,
        "Item": item,
        "ConditionExpression": condition,
        "ExpressionAttributeValues": values,
    });
    call(world, "dynamodb:PutItem", input)["__type"].as_str().unwrap_or_default().to_owned()
}

fn get(world: &mut World, table: &str) -> Value {
    call(world, "dynamodb:GetItem", json!({"TableName": table, "Key": {"id": {"S": "demo"}}}))
}

#[test]
fn a_write_takes_effect_only_while_its_condition_holds() {
    let (mut world, _) = world_with(0);
    let failed = "ConditionalCheckFailedException";
    for (revision, condition, expected, error) in [
        (1, SAME, Some(0), failed),
        (1, ABSENT, None, ""),
        (2, ABSENT, None, failed),
        (2, SAME, Some(1), ""),
        (3, SAME, Some(1), failed),
        (3, SAME, None, "ValidationException"),
        (3, ABSENT, Some(2), "ValidationException"),
    ] {
        assert_eq!(put(&mut world, item(revision, "{}"), condition, expected), error, "{revision}");
    }
    assert_eq!(
        (get(&mut world, STATE_TABLE), world.table.writes),
        (json!({"Item": item(2, "{}")}), 2)
    );
    world.table.items.clear();
    assert_eq!(get(&mut world, STATE_TABLE), json!({}));
}

#[test]
fn a_call_is_checked_against_the_table_and_its_limits() {
    let (mut world, _) = world_with(0);
    assert_eq!(put(&mut world, item(1, &"x".repeat(410_000)), ABSENT, None), "ValidationException");
    let recorded = &world.record.calls[&("test".into(), "dynamodb:PutItem".into())];
    assert_eq!(recorded.resource, arn("dynamodb", "table/demo-state"));
    assert_eq!(get(&mut world, "other")["__type"], "ResourceNotFoundException");
    world.faults.throttled.insert("dynamodb:GetItem");
    assert_eq!(get(&mut world, STATE_TABLE)["__type"], "ThrottlingException");
}
