//! The public items of `ballast-lab`, as released.

use ballast_core::capacity::Cluster;
use ballast_core::log::Decision;
use ballast_core::model::Group;
use ballast_core::settings::{CapacitySettings, SettingError};
use ballast_lab::{
    DRAINER, DateOrder, InputError, Load, Logged, Outcome, Point, Rig, SCALER, Scenario, Strategy,
    WIRING, run
};
use ballast_sim::{Function, Lambda, Sim, StepPolicy, World};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::{Debug, Display};
use std::rc::Rc;
use std::sync::MutexGuard;

const _: &str = DRAINER;
const _: &str = SCALER;
const _: [(&str, &str); 6] = WIRING;
fn call_run(a: &Scenario, b: Strategy, c: u64, d: impl Fn()) -> Result<Outcome, InputError> {
    run(a, b, c, d)
}

variants!(DateOrder { DateOrder::DayFirst, DateOrder::MonthFirst });
traits!(DateOrder: Clone + Copy + Debug + Eq + PartialEq + Send + Sync);

traits!(InputError: Clone + Debug + Display + Eq + PartialEq + Send + Sync + std::error::Error);

traits!(Load: Clone + Debug + Eq + PartialEq + Send + Sync);
const _: usize = Load::MOST_BYTES;
function!(Load::read, fn(&[u8], Option<DateOrder>) -> Result<Load, InputError>);
function!(Load::to_scenario, fn(&Load) -> Result<Scenario, InputError>);
function!(Load::replay_in, fn(&Load, Scenario) -> Result<Scenario, InputError>);

fields!(Logged { decisions: Vec<(u64, Decision)>, metrics: Vec<Value> });
traits!(Logged: Debug + Default + Send + Sync);

fields!(Outcome {
    host_seconds: u64, least_host_seconds: u64, short_seconds: u64, tasks_moved: u32,
    tasks_cut: usize, dips: usize, calls: u64, launches: u32, first_hosts: u32, peak_hosts: u32,
    last_hosts: u32, unfinished: bool, warnings: BTreeSet<String>, points: Vec<Point>, ..
});
traits!(Outcome: Clone + Debug + Default + PartialEq + Send + Serialize + Sync);
function!(Outcome::over_least, fn(&Outcome) -> Option<f64>);

fields!(Point { second: u64, wanted: u32, waiting: u32, hosts: u32, least: u32, .. });
traits!(Point: Clone + Copy + Debug + Eq + PartialEq + Send + Sync);

fields!(Rig { sim: Sim, lambda: Lambda, log: Rc<RefCell<Logged>> });
function!(Rig::new, fn(Sim) -> Rig);
function!(Rig::world, fn(&Rig) -> MutexGuard<'_, World>);
function!(Rig::deploy_drainer, fn(&mut Rig, &[(&str, &str)]) -> Result<Function, SettingError>);
function!(Rig::deploy_scaler, fn(&mut Rig, &[(&str, &str)]) -> Result<Function, SettingError>);
async fn rig_run(a: &mut Rig, b: u64) { Rig::run(a, b).await }
async fn rig_run_until(a: &mut Rig, b: u64, c: impl FnMut(&mut World) -> bool) -> bool {
    Rig::run_until(a, b, c).await
}

fields!(Scenario { about: String, .. });
traits!(Scenario: Clone + Debug + DeserializeOwned + PartialEq + Send + Sync);
function!(
    Scenario::of_cluster, fn(&Cluster, &Group, &CapacitySettings) -> Result<Scenario, InputError>
);
const _: usize = Scenario::MOST_BYTES;
const _: [(&str, &str); 12] = Scenario::BUILT_IN;
function!(Scenario::read, fn(&[u8]) -> Result<Scenario, InputError>);
function!(Scenario::built_in, fn(&str) -> Option<Scenario>);
function!(Scenario::minutes, fn(&Scenario) -> u32);
function!(Scenario::set, fn(&mut Scenario, &str, &str) -> Result<(), InputError>);

variants!(Strategy { Strategy::Direct, Strategy::Alarms, Strategy::Reference, Strategy::Managed });
traits!(Strategy: Clone + Copy + Debug + Eq + PartialEq + Send + Serialize + Sync);
const _: [Strategy; 4] = Strategy::ALL;
function!(Strategy::label, fn(Strategy) -> &'static str);
function!(Strategy::policies, fn(Strategy) -> Vec<StepPolicy>);
