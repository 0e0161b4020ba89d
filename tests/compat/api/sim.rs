//! The public items of `ballast-sim`, as released.

use aws_smithy_async::time::TimeSource;
use aws_smithy_runtime_api::client::http::HttpConnector;
use aws_types::SdkConfig;
use ballast_sim::{
    Adjustment, CLUSTER, Call, Deployed, Dip, Ending, Event, Fate, Faults, Function, GROUP, Gauge,
    Group, HOOK, Hook, HostSpec, HostView, Lambda, ManagedScaling, Mapping, Placement, QUEUE_URL,
    Queue, Quirks, Record, Sample, ServiceSpec, Sim, StepPolicy, TaskSpec, Topic, World, arn,
    virtual_time
};
use fastrand::Rng;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Display};
use std::sync::MutexGuard;
use tokio::net::TcpListener;

const _: &str = CLUSTER;
const _: &str = GROUP;
const _: &str = HOOK;
const _: &str = QUEUE_URL;
fn call_arn(a: &str, b: impl Display) -> String { arn(a, b) }
fn call_virtual_time<T>(a: impl Future<Output = T>) -> T { virtual_time(a) }

variants!(Adjustment { Adjustment::Percent(a) => (a: i32), Adjustment::Hosts(a) => (a: i32) });
traits!(Adjustment: Clone + Copy + Debug + Eq + PartialEq + Send + Sync);

fields!(Call { count: u64, resource: String, context: Option<(&'static str, String)> });
traits!(Call: Clone + Debug + Default + Send + Sync);

fields!(Deployed { functions: BTreeMap<String, BTreeMap<String, String>>, mapping: Mapping });
traits!(Deployed: Clone + Debug + Default + Send + Sync);

fields!(Dip { at: u64, service: String, host: String, retired_by: Option<String> });
traits!(Dip: Clone + Debug + Send + Sync);

fields!(Ending {
    host: String, at: u64, fate: Fate, notice_at: Option<u64>, registered_at: Option<u64>,
    emptied_at: Option<u64>, cut: Vec<String>
});
traits!(Ending: Clone + Debug + Send + Sync);

fields!(Event { at: u64, topic: Topic, subject: String, text: String });
traits!(Event: Clone + Debug + Send + Sync);

variants!(Fate { Fate::Released, Fate::ReleasedByOther, Fate::TimedOut, Fate::NoHook, Fate::Lost });
traits!(Fate: Clone + Copy + Debug + Eq + PartialEq + Send + Sync);

fields!(Faults {
    throttle: f64, server_error: f64, timeout: f64, lost_reply: f64, stale_read: f64,
    short_page: f64, duplicate: f64, reorder: f64, crash: f64, hide_stopping: bool, ecs_down: bool,
    failing: BTreeMap<String, u32>, denied: BTreeSet<String>
});
traits!(Faults: Clone + Debug + Default + Send + Sync);

traits!(Function: Clone);
fn function_new<F: Future<Output = Result<Value, String>> + 'static>(
    a: u64, b: impl Fn(Value, u64) -> F + 'static
) -> Function { Function::new(a, b) }
async fn function_invoke(a: &Function, b: &Sim, c: Value) -> Result<Value, String> {
    Function::invoke(a, b, c).await
}

fields!(Gauge { hosts: u32, wanted: u32, short: u32 });
traits!(Gauge: Clone + Copy + Debug + Default + Eq + PartialEq + Send + Sync);

fields!(Group {
    min: u32, max: u32, desired: u32, zones: usize, kinds: Vec<HostSpec>, hook: Option<Hook>,
    suspended: BTreeSet<String>, policies: Vec<StepPolicy>, managed: Option<ManagedScaling>,
    launches_fail: bool, ..
});
traits!(Group: Debug + Default + Send + Sync);
function!(Group::resize, fn(&mut Group, u32));
function!(Group::start_refresh, fn(&mut Group, bool));

fields!(Hook { heartbeat_seconds: u64, played_by_hand: bool });
traits!(Hook: Clone + Debug + Send + Sync);

fields!(HostSpec {
    cpu: u32, memory_mib: u32, gpus: u32, interfaces: u32, boot_seconds: Option<u32>
});
traits!(HostSpec: Clone + Debug + Default + PartialEq + Send + Sync);

fields!(HostView {
    id: String, state: &'static str, statuses: Vec<&'static str>, arns: Vec<String>, tasks: usize,
    attributes: BTreeMap<String, String>, notice_at: Option<u64>
});
traits!(HostView: Clone + Debug + Eq + PartialEq + Send + Sync);

fields!(Lambda {
    consumer: Option<Function>, mapping: Mapping, scheduled: Option<Function>,
    on_placement_failure: bool, ..
});
function!(Lambda::new, fn(&Sim) -> Lambda);
async fn lambda_run_second(a: &mut Lambda) { Lambda::run_second(a).await }
function!(Lambda::start_pass, fn(&mut Lambda, Value));

traits!(ManagedScaling: Clone + Debug + Send + Sync);
function!(ManagedScaling::new, fn(u64) -> ManagedScaling);

fields!(Mapping {
    batch_size: usize, concurrency: usize, partial_failures: bool, loop_detection: bool
});
traits!(Mapping: Clone + Debug + Default + Send + Sync);

variants!(Placement { Placement::Spread, Placement::Binpack });
traits!(Placement:
    Clone + Copy + Debug + Default + DeserializeOwned + Eq + PartialEq + Send + Sync
);

fields!(Queue { visibility_seconds: u64, max_receives: u32, dead_letters: Vec<String>, .. });
traits!(Queue: Debug + Default + Send + Sync);
function!(Queue::bodies, fn(&Queue) -> Vec<String>);
function!(Queue::take, fn(&mut Queue) -> Vec<String>);
function!(Queue::is_empty, fn(&Queue) -> bool);

fields!(Quirks {
    refusal_is_exception: bool, redrain_is_refused: bool, lost_host_is_error: bool,
    lost_host_is_client_error: bool, daemons_wait_for_standalone: bool,
    protection_holds_drain: bool, used_gpus_are_listed: bool, placement_events_repeat: bool,
    rate_exceeded: bool, refresh_waits_for_drain: bool
});
traits!(Quirks: Clone + Debug + Default + Send + Sync);
function!(Quirks::random, fn(&mut Rng) -> Quirks);

fields!(Record {
    events: Vec<Event>, endings: Vec<Ending>, dips: Vec<Dip>,
    calls: BTreeMap<(String, String), Call>, metrics: Vec<Sample>, tasks_moved: u32,
    stop_calls: Vec<(u64, String)>, out_of_bounds: u32, launches: u32, rebalances: u32,
    deepest_burst: f64, longest_message: usize
});
traits!(Record: Debug + Default + Send + Sync);
function!(Record::calls_to, fn(&Record, &str) -> u64);
function!(Record::values, fn(&Record, &str) -> Vec<f64>);
function!(Record::tasks_cut, fn(&Record) -> usize);

fields!(Sample {
    at: u64, namespace: String, name: String, dimensions: Vec<(String, String)>, unit: String,
    value: f64
});
traits!(Sample: Clone + Debug + PartialEq + Send + Sync);

fields!(ServiceSpec {
    name: String, task: TaskSpec, desired: u32, daemon: bool, minimum_percent: u32,
    maximum_percent: u32, placement: Placement, distinct_hosts: bool, fargate: bool
});
traits!(ServiceSpec: Clone + Debug + PartialEq + Send + Sync);
function!(ServiceSpec::new, fn(&str, u32, TaskSpec) -> ServiceSpec);
function!(ServiceSpec::daemon, fn(&str, TaskSpec) -> ServiceSpec);

traits!(Sim: Clone + Debug + HttpConnector + Send + Sync + TimeSource);
function!(Sim::new, fn(u64) -> Sim);
function!(Sim::real_time, fn(u64) -> Sim);
function!(Sim::world, fn(&Sim) -> MutexGuard<'_, World>);
function!(Sim::time, fn(&Sim) -> Timestamp);
function!(Sim::config, fn(&Sim, &str) -> SdkConfig);
async fn sim_serve(a: Sim, b: TcpListener) -> std::io::Result<()> { Sim::serve(a, b).await }

fields!(StepPolicy {
    threshold: f64, minutes: u64, adjustment: Adjustment, warm_up_seconds: u64,
    cooldown_seconds: u64
});
traits!(StepPolicy: Clone + Debug + PartialEq + Send + Sync);
function!(StepPolicy::reference, fn() -> Vec<StepPolicy>);

fields!(TaskSpec {
    cpu: u32, memory_mib: u32, gpus: u32, awsvpc: bool, port: Option<u16>, task_level: bool,
    start_seconds: u32, deregister_seconds: u32, stop_seconds: u32
});
traits!(TaskSpec: Clone + Debug + PartialEq + Send + Sync);
function!(TaskSpec::sized, fn(u32, u32) -> TaskSpec);

variants!(Topic {
    Topic::Group, Topic::Host, Topic::Service, Topic::Task, Topic::Metric, Topic::Queue
});
traits!(Topic: Clone + Copy + Debug + Eq + PartialEq + Send + Sync);

fields!(World {
    group: Group, queue: Queue, deployed: Deployed, faults: Faults, quirks: Quirks, record: Record,
    latency_ms: u64, capability_attributes: u32, rate_limits: bool, ..
});
traits!(World: Debug + Send + Sync);
function!(World::send, fn(&mut World, String, u64));
function!(World::now, fn(&World) -> u64);
function!(World::time_at, fn(&World, u64) -> Timestamp);
function!(World::add_hosts, fn(&mut World, u32) -> Vec<String>);
function!(World::add_host, fn(&mut World, HostSpec, Option<usize>) -> String);
function!(World::add_service, fn(&mut World, ServiceSpec));
function!(World::add_service_on, fn(&mut World, ServiceSpec, &[String]));
function!(World::run_job, fn(&mut World, &str, TaskSpec, Option<u64>) -> bool);
function!(World::set_desired, fn(&mut World, &str, u32));
function!(World::deploy, fn(&mut World, &str));
function!(World::protect_tasks, fn(&mut World, &str, bool));
function!(World::protect_service, fn(&mut World, &str));
function!(World::protect_host, fn(&mut World, &str));
function!(World::set_connected, fn(&mut World, &str, bool));
function!(World::set_status, fn(&mut World, &str, &'static str));
function!(World::set_attribute, fn(&mut World, &str, &str, &str));
function!(World::register_again, fn(&mut World, &str));
function!(World::terminate, fn(&mut World, &str, bool));
function!(World::complete_action, fn(&mut World, &str));
function!(World::lose, fn(&mut World, &str));
function!(World::interrupt, fn(&mut World, &str));
function!(World::hosts, fn(&World) -> Vec<HostView>);
function!(World::gauge, fn(&World) -> Gauge);
function!(World::demand, fn(&World) -> Vec<(&TaskSpec, u32)>);
function!(World::is_rolling, fn(&World) -> bool);
