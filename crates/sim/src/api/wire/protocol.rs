//! AWS's wire protocols: JSON for ECS, SQS, DynamoDB and Lambda, query and XML for Auto Scaling,
//! EC2 and IAM, and CBOR for CloudWatch. Each is turned into JSON values, and back.

use std::fmt::Write;

use ciborium::Value as Cbor;
use serde_json::{Value, json};

use super::Answer;
use crate::api::Fault;

/// CBOR's tag for seconds since 1970, and the key that stands for it in JSON.
const TIME_TAG: u64 = 1;
const TIME_KEY: &str = "$time";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Protocol {
    Json,
    Query,
    Cbor,
}

#[derive(Debug)]
pub(crate) struct Request {
    protocol: Protocol,
    /// Its IAM prefix.
    pub(super) service: &'static str,
    pub(super) operation: String,
    /// For the query protocol, flat: `Names.member.1`.
    pub(super) input: Value,
    pub(super) caller: String,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(&'static str, String)>,
    pub(crate) body: Vec<u8>,
}

impl Reply {
    pub(crate) fn plain(status: u16, text: &str) -> Self {
        Self { status, headers: Vec::new(), body: text.into() }
    }
}

impl Request {
    /// Its name in IAM.
    pub(crate) fn action(&self) -> String {
        format!("{}:{}", self.service, self.operation)
    }

    /// `path` includes the query string.
    pub(crate) fn new<'a>(
        path: &str,
        header: impl Fn(&str) -> Option<&'a str>,
        body: &[u8],
    ) -> Self {
        // Credential=KEY/DATE/REGION/SERVICE/aws4_request
        let scope = header("authorization").and_then(|text| text.split_once("Credential="));
        let scope: Vec<_> = scope.map_or("", |(_, scope)| scope).split('/').collect();
        let service = match scope.get(3).copied() {
            Some("ecs") => "ecs",
            Some("autoscaling") => "autoscaling",
            Some("dynamodb") => "dynamodb",
            Some("ec2") => "ec2",
            Some("sqs") => "sqs",
            Some("monitoring") => "cloudwatch",
            Some("lambda") => "lambda",
            Some("iam") => "iam",
            Some("sns") => "sns",
            Some("tagging") => "tag",
            _ => "unknown",
        };
        let last = |text: &str, separator| text.rsplit(separator).next().unwrap_or("").to_owned();
        let (protocol, operation, input) = if let Some(target) = header("x-amz-target") {
            (Protocol::Json, last(target, '.'), serde_json::from_slice(body).unwrap_or_default())
        } else if header("smithy-protocol").is_some() {
            (
                Protocol::Cbor,
                last(path, '/'),
                ciborium::from_reader(body).map(from_cbor).unwrap_or_default(),
            )
        } else if service == "lambda" {
            let (operation, input) = super::operator::lambda_call(path);
            (Protocol::Json, operation, input)
        } else {
            let input: Value = form_urlencoded::parse(body).collect();
            (Protocol::Query, input["Action"].as_str().unwrap_or("").to_owned(), input)
        };
        Self { protocol, service, operation, input, caller: scope[0].to_owned() }
    }

    /// A parameter's text; empty if it has none.
    pub(super) fn text(&self, name: &str) -> &str {
        self.input[name].as_str().unwrap_or_default()
    }

    /// The same; `None` if it is empty.
    pub(super) fn optional(&self, name: &str) -> Option<&str> {
        Some(self.text(name)).filter(|text| !text.is_empty())
    }

    /// A list parameter of the query protocol.
    pub(super) fn members(&self, name: &str) -> Vec<&str> {
        self.numbered(&format!("{name}.member"))
    }

    /// The same in EC2's dialect: `SubnetId.1`.
    pub(super) fn numbered(&self, name: &str) -> Vec<&str> {
        let items = (1..).map(|n| self.text(&format!("{name}.{n}")));
        items.take_while(|item| !item.is_empty()).collect()
    }

    /// A list parameter of the other protocols.
    pub(super) fn list(&self, name: &str) -> &[Value] {
        self.input[name].as_array().map_or(&[], Vec::as_slice)
    }

    pub(super) fn texts(&self, name: &str) -> Vec<String> {
        self.list(name).iter().map(|item| super::text(item).to_owned()).collect()
    }

    pub(super) fn unknown(&self) -> Fault {
        Fault::new("UnknownOperationException", format!("The simulator has no {}.", self.action()))
    }

    pub(super) fn reply(&self, answer: Result<Answer, Fault>) -> Reply {
        let status = answer.as_ref().err().map_or(200, |fault| fault.status);
        let mut headers = Vec::new();
        if let Err(fault) = &answer {
            headers.push(("x-amzn-errortype", fault.code.to_owned()));
            headers.push(("x-amzn-query-error", format!("{};Sender", fault.code)));
        }
        let as_json = |answer: Result<Answer, Fault>| {
            answer.unwrap_or_else(|fault| json!({"__type": fault.code, "message": fault.message}))
        };
        let as_bytes = |answer| serde_json::to_vec(&as_json(answer)).unwrap_or_default();
        let (content_type, body) = match self.protocol {
            Protocol::Json if self.service == "dynamodb" => {
                ("application/x-amz-json-1.0", as_bytes(answer))
            }
            Protocol::Json => ("application/x-amz-json-1.1", as_bytes(answer)),
            Protocol::Cbor => {
                headers.push(("smithy-protocol", "rpc-v2-cbor".into()));
                let mut body = Vec::new();
                // Writing to a vector can't fail.
                let _ = ciborium::into_writer(&to_cbor(as_json(answer)), &mut body);
                ("application/cbor", body)
            }
            Protocol::Query => {
                let (operation, is_ec2) = (&self.operation, self.service == "ec2");
                let error =
                    |fault: Fault| json!({"Error": {"Code": fault.code, "Message": fault.message}});
                let document = match answer {
                    Ok(result) if is_ec2 => json!({format!("{operation}Response"): result}),
                    Err(fault) if is_ec2 => json!({"Response": {"Errors": error(fault)}}),
                    Ok(result) => {
                        json!({format!("{operation}Response"): {format!("{operation}Result"): result}})
                    }
                    Err(fault) => json!({"ErrorResponse": error(fault)}),
                };
                let mut body = String::new();
                write_xml(&document, if is_ec2 { "item" } else { "member" }, &mut body);
                ("text/xml", body.into_bytes())
            }
        };
        headers.push(("content-type", content_type.into()));
        Reply { status, headers, body }
    }
}

/// A time in a reply of CloudWatch's.
pub(super) fn cbor_time(second: i64) -> Value {
    json!({TIME_KEY: second as f64})
}

/// A time becomes its seconds since 1970.
fn from_cbor(value: Cbor) -> Value {
    let field =
        |(name, value): (Cbor, Cbor)| (name.into_text().unwrap_or_default(), from_cbor(value));
    match value {
        Cbor::Tag(_, value) => from_cbor(*value),
        Cbor::Array(items) => items.into_iter().map(from_cbor).collect(),
        Cbor::Map(fields) => fields.into_iter().map(field).collect(),
        other => other.deserialized().unwrap_or_default(),
    }
}

fn to_cbor(value: Value) -> Cbor {
    match value {
        Value::Array(items) => Cbor::Array(items.into_iter().map(to_cbor).collect()),
        Value::Object(mut fields) => match fields.remove(TIME_KEY) {
            Some(time) => Cbor::Tag(TIME_TAG, Box::new(to_cbor(time))),
            None => Cbor::Map(fields.into_iter().map(|(k, v)| (k.into(), to_cbor(v))).collect()),
        },
        other => Cbor::serialized(&other).unwrap_or(Cbor::Null),
    }
}

/// `item` is the name of the elements of a list.
fn write_xml(value: &Value, item: &str, out: &mut String) {
    let mut element = |name: &str, value| {
        let _ = write!(out, "<{name}>");
        write_xml(value, item, out);
        let _ = write!(out, "</{name}>");
    };
    match value {
        Value::Object(fields) => {
            fields.iter().filter(|(_, value)| !value.is_null()).for_each(|(k, v)| element(k, v));
        }
        Value::Array(items) => items.iter().for_each(|value| element(item, value)),
        Value::String(text) => out.push_str(&text.replace('&', "&amp;").replace('<', "&lt;")),
        other => out.push_str(&other.to_string()),
    }
}
