//! Calls to DynamoDB.

use aws_sdk_dynamodb::types::AttributeValue::{N, S};

use super::Sdk;
use crate::Error;
use crate::api::{DynamoDbApi, Item};

impl DynamoDbApi for Sdk {
    async fn get_item(&self, table: &str, id: &str) -> Result<Option<Item>, Error> {
        let request = self.dynamodb().get_item().table_name(table).key("id", S(id.to_owned()));
        let reply = request.consistent_read(true).send().await;
        Ok(reply.map_err(Error::of("dynamodb:GetItem"))?.item.and_then(|item| {
            let body = item.get("body").and_then(|body| body.as_s().ok()).cloned();
            let revision = item.get("revision")?.as_n().ok()?.parse().ok()?;
            Some(Item { revision, body: body.unwrap_or_default() })
        }))
    }

    async fn put_item(
        &self,
        table: &str,
        id: &str,
        item: &Item,
        last_revision: Option<u64>,
    ) -> Result<(), Error> {
        let request = self.dynamodb().put_item().table_name(table).item("id", S(id.to_owned()));
        let request = request
            .item("revision", N(item.revision.to_string()))
            .item("body", S(item.body.clone()));
        let request = match last_revision {
            Some(last) => request
                .condition_expression("revision = :revision")
                .expression_attribute_values(":revision", N(last.to_string())),
            None => request.condition_expression("attribute_not_exists(id)"),
        };
        request.send().await.map(drop).map_err(Error::of("dynamodb:PutItem"))
    }
}
