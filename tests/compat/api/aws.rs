//! The public items of `ballast-aws`, as released.

use aws_lambda_events::sqs::SqsBatchResponse;
use aws_types::SdkConfig;
use ballast_aws::{
    Batch, Drainer, Error, Report, Scaler, Trigger, config_from, refuse_to_start, require_lambda,
    variable
};
use ballast_aws::operator::{
    Alarm, Attachments, ConnectError, DeadLetters, Function, Hook, Mapping, Operator, Policy,
    connect
};
use ballast_core::capacity::{Cluster, Count, Plan};
use ballast_core::log::Decision;
use ballast_core::model::{Group, Host, InstanceId, Service};
use ballast_core::settings::{CapacitySettings, ClusterId, DrainSettings, SettingError, Variables};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::process::ExitCode;

const _: fn(ballast_aws::SdkConfig) -> aws_types::SdkConfig = |same| same;
function!(config_from, fn(Variables<'_>) -> Result<SdkConfig, SettingError>);
fn call_refuse_to_start(a: impl Display) -> ExitCode { refuse_to_start(a) }
function!(require_lambda, fn(Variables<'_>) -> Result<(), SettingError>);
function!(variable, fn(&str) -> Option<String>);

traits!(Batch: Debug + DeserializeOwned + Send + Sync + TryFrom<Value, Error = String>);

traits!(Drainer: Debug + Send);
function!(Drainer::new, fn(&SdkConfig, DrainSettings) -> Drainer);
async fn drainer_handle(a: &Drainer, b: Batch, c: u64) -> Report<SqsBatchResponse> {
    Drainer::handle(a, b, c).await
}

traits!(Error: Clone + Debug + Display + Eq + PartialEq + Send + Sync + std::error::Error);
function!(Error::denied_action, fn(&Error) -> Option<&'static str>);

fields!(Report<u8> {
    decisions: Vec<Decision>, metric_lines: Vec<String>, result: Result<u8, String>, ..
});
traits!(Report<u8>: Debug + Send + Sync);
function!(Report::log, fn(Report<u8>) -> Result<u8, String>);

traits!(Scaler: Debug + Send);
function!(Scaler::new, fn(&SdkConfig, CapacitySettings) -> Scaler);
async fn scaler_handle(a: &Scaler, b: &Trigger, c: u64) -> Report<Count> {
    Scaler::handle(a, b, c).await
}
async fn scaler_survey(a: &Scaler, b: &str) -> Result<(Cluster, Group, Plan), Error> {
    Scaler::survey(a, b).await
}

function!(|a| Trigger(a), fn(Value) -> Trigger);
variants!(Trigger { Trigger(a) => (a: Value) });
traits!(Trigger: Clone + Debug + DeserializeOwned + Send + Sync);

async fn call_connect(
    a: Option<&str>, b: Option<&str>, c: Option<&str>
) -> Result<SdkConfig, ConnectError> { connect(a, b, c).await }

variants!(Alarm { Alarm::AtMost(a) => (a: i64), Alarm::AtLeast(a) => (a: i64) });
traits!(Alarm: Clone + Copy + Debug + Eq + PartialEq + Send + Sync);

fields!(Attachments { target_groups: Vec<String>, reuses_instances: bool });
traits!(Attachments: Clone + Debug + Default + Eq + PartialEq + Send + Sync);

variants!(ConnectError {
    ConnectError::NoCredentials, ConnectError::NoProfile(a) => (a: String),
    ConnectError::Credentials(a) => (a: String), ConnectError::NoRegion
});
traits!(ConnectError: Debug + Display + Send + Sync + std::error::Error);

fields!(DeadLetters { queue: String, messages: u64 });
traits!(DeadLetters: Clone + Debug + Eq + PartialEq + Send + Sync);

fields!(Function { name: String, drains: bool, variables: BTreeMap<String, String> });
traits!(Function: Clone + Debug + Eq + PartialEq + Send + Sync);

fields!(Hook { name: String, heartbeat_seconds: u32 });
traits!(Hook: Clone + Debug + Eq + PartialEq + Send + Sync);

fields!(Mapping { queue: String, enabled: bool, partial_failures: bool });
traits!(Mapping: Clone + Debug + Eq + PartialEq + Send + Sync);

traits!(Operator: Debug + Send);
async fn operator_cluster_exists(a: &Operator) -> Result<bool, Error> {
    Operator::cluster_exists(a).await
}
async fn operator_clusters(a: &Operator) -> Result<Vec<String>, Error> {
    Operator::clusters(a).await
}
async fn operator_groups(a: &Operator) -> Result<Vec<String>, Error> { Operator::groups(a).await }
async fn operator_functions(a: &Operator) -> Result<Vec<Function>, Error> {
    Operator::functions(a).await
}
async fn operator_host(a: &Operator, b: &InstanceId) -> Result<Option<Host>, Error> {
    Operator::host(a, b).await
}
async fn operator_read_work(a: &Operator, b: &mut Host) -> Result<Vec<Service>, Error> {
    Operator::read_work(a, b).await
}
async fn operator_is_terminating(a: &Operator, b: &InstanceId) -> Result<bool, Error> {
    Operator::is_terminating(a, b).await
}
async fn operator_drain(a: &Operator, b: &InstanceId) -> Result<(), Error> {
    Operator::drain(a, b).await
}
async fn operator_undrain(a: &Operator, b: &InstanceId) -> Result<(), Error> {
    Operator::undrain(a, b).await
}
async fn operator_keep(a: &Operator, b: &InstanceId, c: bool) -> Result<(), Error> {
    Operator::keep(a, b, c).await
}
async fn operator_group(a: &Operator, b: &str) -> Result<(Group, Attachments), Error> {
    Operator::group(a, b).await
}
async fn operator_read_launches(a: &Operator, b: &str, c: &mut Group) -> Result<(), Error> {
    Operator::read_launches(a, b, c).await
}
async fn operator_hooks(a: &Operator, b: &str) -> Result<Vec<Hook>, Error> {
    Operator::hooks(a, b).await
}
async fn operator_policies(a: &Operator, b: &str) -> Result<Vec<Policy>, Error> {
    Operator::policies(a, b).await
}
async fn operator_allows_loops(a: &Operator, b: &str) -> Result<bool, Error> {
    Operator::allows_loops(a, b).await
}
async fn operator_mappings(a: &Operator, b: &str) -> Result<Vec<Mapping>, Error> {
    Operator::mappings(a, b).await
}
async fn operator_dead_letters(a: &Operator, b: &str) -> Result<Option<DeadLetters>, Error> {
    Operator::dead_letters(a, b).await
}
function!(Operator::new, fn(&SdkConfig, &ClusterId) -> Operator);
function!(Operator::now, fn(&Operator) -> Timestamp);
async fn operator_survey(
    a: &Operator, b: &CapacitySettings
) -> Result<(Cluster, Option<(Group, Plan)>), Error> { Operator::survey(a, b).await }
async fn operator_hosts(a: &Operator) -> Result<Vec<Host>, Error> { Operator::hosts(a).await }
async fn operator_services(a: &Operator) -> Result<Vec<Service>, Error> {
    Operator::services(a).await
}
async fn operator_read_tasks(a: &Operator, b: &mut [Host], c: &[String]) -> Result<(), Error> {
    Operator::read_tasks(a, b, c).await
}
async fn operator_read_all_tasks(a: &Operator, b: &mut [Host]) -> Result<(), Error> {
    Operator::read_all_tasks(a, b).await
}

fields!(Policy { name: String, alarms: Vec<Alarm> });
traits!(Policy: Clone + Debug + PartialEq + Send + Sync);
