//! The public items of `ballast-ecs-core`, as released.

use ballast_core::capacity::{
    Cluster, Count, Effects, Finding, Freeze, Note, Origin, Plan, RunningCount, Scope, Stay, Undo,
    Verdict, count, hosts_to_count, hosts_to_plan, plan, take_back
};
use ballast_core::drain::{
    Action, Chain, Effect, End, Hold, Message, Refusal, Seen, Tally, Wait, read, start_warning
};
use ballast_core::log::{Decision, Level, counted};
use ballast_core::model::{
    Attribute, ContainerSize, Definition, Group, Host, InstanceId, Lifecycle, Mark, Member, Notes,
    Port, Registration, Resource, Resources, Rollout, Room, Service, Shape, Status, Task, short_id
};
use ballast_core::settings::{
    CapacitySettings, ClusterId, DrainSettings, ScalingMode, SettingError, Variables, is_url
};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Display};
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::Arc;

function!(count, fn(&Cluster, &CapacitySettings) -> Count);
function!(hosts_to_count, fn(&Cluster, &CapacitySettings) -> Vec<String>);
function!(hosts_to_plan, fn(&Cluster, &Group, &CapacitySettings, Scope, Timestamp) -> Vec<String>);
function!(plan, fn(&Cluster, &Group, &CapacitySettings, Scope, Timestamp) -> Plan);
function!(take_back, fn(&Cluster, &Group, &CapacitySettings, Timestamp) -> Plan);

fields!(Cluster { hosts: Vec<Host>, services: Vec<Service> });
traits!(Cluster: Clone + Debug + Default + Eq + PartialEq + Send + Sync);
fn cluster_unregistered<'a>(a: &'a Cluster, b: &'a Group) -> impl Iterator<Item = &'a String> {
    Cluster::unregistered(a, b)
}
fn cluster_overdue<'a>(a: &'a Cluster, b: &'a Group) -> impl Iterator<Item = &'a String> {
    Cluster::overdue(a, b)
}

fields!(Count { slots: u64, shape: Shape, origin: Origin });
traits!(Count: Clone + Debug + Eq + PartialEq + Send + Serialize + Sync);

fields!(Effects {
    raise_to: Option<u32>, terminate: Vec<String>, activate: Vec<String>, write: Vec<Note>,
    drain: Vec<String>, erase: Vec<Note>, ..
});
traits!(Effects: Clone + Debug + Default + Eq + PartialEq + Send + Sync);
function!(Effects::is_empty, fn(&Effects) -> bool);
function!(Effects::change_capacity, fn(&Effects) -> bool);
function!(Effects::still_hold, fn(&Effects, &Group, &Group) -> bool);

variants!(Finding {
    Finding::Steered(a) => (a: String), Finding::Weighted,
    Finding::OutsideHosts { count, example } => (count: usize, example: String),
    Finding::TooLarge { service, shape } => (service: String, shape: Shape),
    Finding::NeedsLargerHost(a) => (a: u32), Finding::ShapeTooLarge,
    Finding::AtMaximum { hosts, max } => (hosts: u32, max: u32), Finding::StepCapped(a) => (a: u32),
    Finding::Unregistered(a) => (a: String), Finding::LaunchFailed(a) => (a: String),
    Finding::Unplaced(a) => (a: u32), Finding::Disconnected(a) => (a: String), Finding::Asleep, _
});
traits!(Finding: Clone + Debug + Display + Eq + PartialEq + Send + Sync + std::error::Error);
function!(Finding::blocks, fn(&Finding) -> bool);

variants!(Freeze {
    Freeze::Refresh, Freeze::Resizing, Freeze::Suspended(a) => (a: String), Freeze::Unread, _
});
traits!(Freeze:
    Clone + Debug + Display + Eq + Ord + PartialEq + PartialOrd + Send + Sync + std::error::Error
);

fields!(Note { arn: String, attribute: Attribute, value: Option<String> });
traits!(Note: Clone + Debug + Eq + PartialEq + Send + Sync);

variants!(Origin { Origin::Settings, Origin::Service(a) => (a: String), Origin::Default });
traits!(Origin: Clone + Debug + Display + Eq + PartialEq + Send + Serialize + Sync);

fields!(Plan {
    effects: Effects, desired: u32, hosts_added: u32, tasks_without_room: u32,
    verdicts: BTreeMap<String, Verdict>, findings: Vec<Finding>, ..
});
traits!(Plan: Clone + Debug + Default + Eq + PartialEq + Send + Sync);
function!(Plan::decisions, fn(&Plan) -> Vec<Decision>);

traits!(RunningCount: Debug + Send + Sync);
function!(RunningCount::new, fn(&CapacitySettings) -> Option<RunningCount>);
function!(RunningCount::add, fn(&mut RunningCount, Registration));
function!(RunningCount::finish, fn(RunningCount) -> Count);

variants!(Scope { Scope::Whole, Scope::OutOnly });
traits!(Scope: Clone + Copy + Debug + Eq + PartialEq + Send + Sync);

variants!(Stay {
    Stay::Needed, Stay::MinimumSize, Stay::Zone, Stay::Budget, Stay::Frozen(a) => (a: Freeze),
    Stay::Standalone, Stay::ProtectedTask(a) => (a: String), Stay::Deploying(a) => (a: String),
    Stay::Constrained(a) => (a: String), Stay::Immovable(a) => (a: String), Stay::Protected,
    Stay::Kept, Stay::Resting, Stay::Tight, Stay::Disconnected, Stay::NotInService, Stay::Leaving,
    Stay::Changing, Stay::Yardstick, Stay::CarriesNote, Stay::Crowded, Stay::NotExamined, _
});
traits!(Stay:
    Clone + Debug + Display + Eq + Ord + PartialEq + PartialOrd + Send + Sync + std::error::Error
);

variants!(Undo { Undo::Needed, Undo::Stalled, Undo::Kept, Undo::MinimumSize, Undo::NotScaling, _ });
traits!(Undo:
    Clone + Debug + Display + Eq + Ord + PartialEq + PartialOrd + Send + Sync + std::error::Error
);

variants!(Verdict {
    Verdict::Terminate, Verdict::Retire, Verdict::TakeBack(a) => (a: Undo), Verdict::Retiring,
    Verdict::Spare, Verdict::Stay(a) => (a: Stay), _
});
traits!(Verdict: Clone + Debug + Display + Eq + Ord + PartialEq + PartialOrd + Send + Sync);
function!(Verdict::name, fn(&Verdict) -> &'static str);

function!(
    ballast_core::drain::plan,
    fn(&Chain, &Seen, &DrainSettings, Timestamp) -> ballast_core::drain::Plan
);
function!(read, fn(&str, Option<Timestamp>, &DrainSettings, Timestamp) -> Result<Message, Refusal>);
function!(start_warning, fn(&DrainSettings) -> Option<Decision>);

fields!(Action { group: String, hook: String, token: String });
traits!(Action: Clone + Debug + Eq + PartialEq + Send + Sync);

fields!(Chain {
    host: Option<InstanceId>, registration: Option<String>, action: Option<Action>, ..
});
traits!(Chain: Clone + Debug + Eq + PartialEq + Send + Sync);
function!(Chain::to_body, fn(&Chain) -> String);
function!(Chain::label, fn(&Chain) -> &str);
function!(Chain::task_ids, fn(&Chain) -> Vec<String>);
function!(Chain::needs_listing, fn(&Chain, &Seen, &DrainSettings, Timestamp) -> bool);
function!(Chain::needs_review, fn(&Chain, &Seen, Timestamp) -> bool);
function!(Chain::to_list, fn(&Chain, &Seen, &DrainSettings, Timestamp) -> Option<Vec<String>>);
function!(Chain::services_to_read, fn(&Chain, &Seen, Timestamp) -> Vec<String>);

variants!(Effect {
    Effect::Heartbeat, Effect::Unmark(a) => (a: Vec<String>), Effect::Drain(a) => (a: Vec<String>),
    Effect::Stop(a, b) => (a: Vec<String>, b: &'static str)
});
traits!(Effect: Clone + Debug + Eq + PartialEq + Send + Sync);

variants!(End {
    End::Wait(a) => (a: Wait),
    End::Release { decision, tally, retry } => (decision: Decision, tally: Tally, retry: Option<Wait>),
    End::Done
});
traits!(End: Clone + Debug + Eq + PartialEq + Send + Sync);

variants!(Hold {
    Hold::Standalone, Hold::Daemon, Hold::Replacing, Hold::NoRoom, Hold::Percentages, Hold::Unknown
});
traits!(Hold:
    Clone + Copy + Debug + DeserializeOwned + Display + Eq + PartialEq + Send + Serialize + Sync
);
function!(Hold::of, fn(&Task, &[Service], Timestamp) -> Hold);
function!(Hold::explain, fn(Hold, &Task) -> String);

variants!(Message {
    Message::Drain(a, b) => (a: Box<Chain>, b: Option<Decision>), Message::Ignore(a) => (a: String)
});
traits!(Message: Clone + Debug + Eq + PartialEq + Send + Sync);

fields!(ballast_core::drain::Plan { effects: Vec<Effect>, end: End, decisions: Vec<Decision> });
traits!(ballast_core::drain::Plan: Clone + Debug + Eq + PartialEq + Send + Sync);

traits!(Refusal: Clone + Debug + Display + Eq + PartialEq + Send + Sync + std::error::Error);

fields!(Seen {
    registrations: Option<Vec<Registration>>, tasks: Vec<Task>, listed: bool, blind: bool,
    services: Vec<Service>, denied: BTreeSet<&'static str>, failure: Option<String>
});
traits!(Seen: Clone + Debug + Default + Send + Sync);

fields!(Tally { seconds: i64, deadline_hit: bool, tasks_cut: usize });
traits!(Tally: Clone + Copy + Debug + Eq + PartialEq + Send + Sync);
function!(Tally::to_metric_line, fn(Tally, &DrainSettings, Timestamp) -> Option<String>);

fields!(Wait { chain: Chain, delay_seconds: i64 });
traits!(Wait: Clone + Debug + Eq + PartialEq + Send + Sync);

fn call_counted(a: impl Display, b: &str) -> String { counted(a, b) }

fields!(Decision {
    level: Level, decision: &'static str, hosts: Vec<String>, reason: String,
    tasks: BTreeMap<String, Vec<String>>, ..
});
traits!(Decision: Clone + Debug + Eq + PartialEq + Send + Serialize + Sync);
fn decision_new(a: Level, b: &'static str, c: impl Display) -> Decision { Decision::new(a, b, c) }
fn decision_about(a: Decision, b: impl Display) -> Decision { Decision::about(a, b) }
function!(Decision::to_json, fn(&Decision) -> String);

variants!(Level { Level::Info, Level::Warn, Level::Error });
traits!(Level: Clone + Copy + Debug + Eq + PartialEq + Send + Serialize + Sync);

function!(short_id, fn(&str) -> &str);

variants!(Attribute {
    Attribute::Keep, Attribute::SpareSince, Attribute::Retiring, Attribute::RestUntil,
    Attribute::Unplaced, Attribute::Tight
});
traits!(Attribute: Clone + Copy + Debug + Eq + PartialEq + Send + Sync);
function!(Attribute::name, fn(Attribute) -> &'static str);

fields!(ContainerSize {
    cpu: u32, memory_mib: Option<u32>, memory_reservation_mib: Option<u32>, gpus: u32,
    ports: Vec<Port>
});
traits!(ContainerSize: Clone + Debug + Default + Send + Sync);

fields!(Definition { shape: Shape, constrained: bool });
traits!(Definition: Clone + Debug + Default + Eq + PartialEq + Send + Sync);

fields!(Group {
    min: u32, max: u32, desired: u32, members: BTreeMap<String, Member>, suspended: Vec<String>,
    weighted: bool, policies: Vec<String>, refreshing: bool, launch_failure: Option<String>
});
traits!(Group: Clone + Debug + Default + Eq + PartialEq + Send + Sync);
const _: SignedDuration = Group::REGISTERS_WITHIN;
function!(Group::size, fn(&Group) -> u32);

fields!(Host { registration: Registration, older: Vec<String>, tasks: Option<Vec<Task>> });
traits!(Host: Clone + Debug + Eq + From<Registration> + PartialEq + Send + Sync);
function!(Host::gather, fn(Vec<Registration>) -> Vec<Host>);
function!(Host::id, fn(&Host) -> &str);
fn host_arns(a: &Host) -> impl Iterator<Item = &String> { Host::arns(a) }
function!(Host::takes_tasks, fn(&Host) -> bool);
function!(Host::room, fn(&Host, Option<u32>) -> Room);

traits!(InstanceId:
    Clone + Debug + DeserializeOwned + Display + Eq + FromStr<Err = String> + PartialEq + Send +
    Serialize + Sync + TryFrom<String, Error = String>
);
function!(InstanceId::as_str, fn(&InstanceId) -> &str);

variants!(Lifecycle {
    Lifecycle::Pending, Lifecycle::InService, Lifecycle::Terminating, Lifecycle::Aside
});
traits!(Lifecycle: Clone + Copy + Debug + Eq + PartialEq + Send + Sync);

fields!(Mark { since: Timestamp, work: u32 });
traits!(Mark: Clone + Copy + Debug + Display + Eq + PartialEq + Send + Sync);

fields!(Member { lifecycle: Lifecycle, zone: String, protected: bool, just_launched: bool });
traits!(Member: Clone + Debug + Eq + PartialEq + Send + Sync);
function!(Member::counts, fn(&Member) -> bool);

fields!(Notes { keep: bool, retiring: Option<Mark>, .. });
traits!(Notes: Clone + Debug + Default + Eq + PartialEq + Send + Sync);
fn notes_read<'a>(a: impl IntoIterator<Item = (&'a str, &'a str)>) -> Notes { Notes::read(a) }
function!(Notes::are_of_a_retirement, fn(&Notes) -> bool);

variants!(Port { Port::Tcp(a) => (a: u16), Port::Udp(a) => (a: u16) });
traits!(Port: Clone + Copy + Debug + Eq + Ord + PartialEq + PartialOrd + Send + Serialize + Sync);

fields!(Registration {
    arn: String, host_id: String, status: Status, connected: bool, registered_at: Timestamp,
    registered: Resources, remaining: Resources, taken_ports: Arc<[Port]>, task_count: u32,
    zone: Arc<str>, instance_type: Arc<str>, notes: Notes
});
traits!(Registration: Clone + Debug + Default + Eq + From<Registration> + PartialEq + Send + Sync);
function!(Registration::can_hold_tasks, fn(&Registration) -> bool);

variants!(Resource {
    Resource::Cpu, Resource::Memory, Resource::Gpu, Resource::Interface, Resource::Port
});
traits!(Resource: Clone + Copy + Debug + Eq + PartialEq + Send + Serialize + Sync);

fields!(Resources { gpus: u32, cpu: u32, memory_mib: u32 });
traits!(Resources:
    Clone + Copy + Debug + Default + Eq + Ord + PartialEq + PartialOrd + Send + Serialize + Sync
);

fields!(Rollout { new_tasks: u32, missing_beside: u32 });
traits!(Rollout: Clone + Copy + Debug + Default + Eq + PartialEq + Send + Sync);

traits!(Room: Clone + Debug + Default + Eq + PartialEq + Send + Sync);
function!(Room::limit, fn(&Room, &Shape) -> (u32, Resource));

fields!(Service {
    name: String, daemon: bool, desired: u32, running: u32, pending: u32, minimum_percent: u32,
    maximum_percent: u32, rollout: Option<Rollout>, constrained: bool,
    placement_failed_at: Option<Timestamp>, target_groups: Vec<String>, definition_arn: String,
    definition: Definition
});
traits!(Service: Clone + Debug + Default + Eq + PartialEq + Send + Sync);
function!(Service::can_move, fn(&Service) -> bool);

fields!(Shape { size: Resources, awsvpc: bool, ports: Vec<Port> });
traits!(Shape:
    Clone + Debug + Default + Display + Eq + Ord + PartialEq + PartialOrd + Send + Serialize + Sync
);
function!(Shape::of_task, fn(Option<&str>, Option<&str>, bool, &[ContainerSize]) -> Shape);

variants!(Status { Status::Active, Status::Draining, Status::Registering, Status::Defunct });
traits!(Status: Clone + Copy + Debug + Default + Eq + PartialEq + Send + Serialize + Sync);

fields!(Task {
    id: String, service: Option<String>, stopping: bool, protected: bool, awsvpc: bool, gpus: u32
});
traits!(Task: Clone + Debug + Default + Eq + PartialEq + Send + Sync);

function!(is_url, fn(&str) -> bool);

fields!(CapacitySettings {
    cluster: ClusterId, namespace: String, group: Option<String>, cpu: Option<u32>,
    memory_mib: Option<u32>, awsvpc_tasks_per_host: Option<u32>, mode: ScalingMode, headroom: u32,
    scale_in_after: SignedDuration, max_scale_out_step: u32, disruption_budget_percent: u32, ..
});
traits!(CapacitySettings: Clone + Debug + Eq + PartialEq + Send + Sync);
function!(CapacitySettings::read, fn(Variables<'_>) -> Result<CapacitySettings, SettingError>);
function!(CapacitySettings::shape_is_auto, fn(&CapacitySettings) -> bool);

traits!(ClusterId: Clone + Debug + Eq + PartialEq + Send + Sync);
function!(ClusterId::as_str, fn(&ClusterId) -> &str);
function!(ClusterId::name, fn(&ClusterId) -> &str);

fields!(DrainSettings {
    cluster: ClusterId, namespace: Option<String>, group: Option<String>, hook: Option<String>,
    queue_url: String, timeout: SignedDuration, loop_allowed: bool, ..
});
traits!(DrainSettings: Clone + Debug + Eq + PartialEq + Send + Sync);
function!(DrainSettings::read, fn(Variables<'_>) -> Result<DrainSettings, SettingError>);

variants!(ScalingMode { ScalingMode::Alarms, ScalingMode::DryRun, ScalingMode::Direct });
traits!(ScalingMode:
    Clone + Copy + Debug + Display + Eq + FromStr<Err = ()> + PartialEq + Send + Sync
);

variants!(SettingError {
    SettingError::Missing { name, accepted } => (name: &'static str, accepted: String),
    SettingError::Invalid { name, value, accepted } => (name: &'static str, value: String, accepted: String)
});
traits!(SettingError: Clone + Debug + Display + Eq + PartialEq + Send + Sync + std::error::Error);

function!(|a| Variables(a), fn(&dyn Fn(&str) -> Option<String>) -> Variables<'_>);
variants!(Variables<'_> { Variables(a) => (a: &dyn Fn(&str) -> Option<String>) });
traits!(Variables<'_>: Clone + Copy);
fn variables_text(a: Variables<'_>, b: &str) -> Option<String> { Variables::text(a, b) }
fn variables_optional<T>(
    a: Variables<'_>, b: &'static str, c: &str, d: impl FnOnce(&str) -> Option<T>
) -> Result<Option<T>, SettingError> { Variables::optional(a, b, c, d) }
fn variables_required<T>(
    a: Variables<'_>, b: &'static str, c: &str, d: impl FnOnce(&str) -> Option<T>
) -> Result<T, SettingError> { Variables::required(a, b, c, d) }
fn variables_number(
    a: Variables<'_>, b: &'static str, c: RangeInclusive<u32>
) -> Result<Option<u32>, SettingError> { Variables::number(a, b, c) }
