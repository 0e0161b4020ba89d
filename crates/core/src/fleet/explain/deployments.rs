//! Deployments that ECS's circuit breaker could end while their new host is still booting.

use jiff::Timestamp;

use crate::fleet::memory::{Memory, learn};
use crate::fleet::observed::{Fleet, Workload};
use crate::fleet::placement::{Need, Packing};
use crate::fleet::scene::Scene;
use crate::model::Snapshot;
use crate::settings::CapacitySettings;

/// A service whose next deployment lacks room.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cramped {
    pub service: String,
    /// The tasks that ECS would start at once.
    pub tasks: u32,
    /// How many of them fit now.
    pub fit: u32,
}

/// The services whose circuit breaker could trip, if they were deployed now.
pub fn cramped_deployments(snapshot: &Snapshot, settings: &CapacitySettings) -> Vec<Cramped> {
    let (fleet, now) = (Fleet::new(snapshot), Timestamp::default());
    let memory = learn(&fleet, &Memory::default(), settings, now);
    let scene = Scene::new(&fleet, &memory, settings, now);
    let at_risk = fleet.replicas().filter(|workload| workload.may_trip(snapshot));
    let mut cramped = Vec::from_iter(at_risk.filter_map(|workload| check(&scene, workload)));
    cramped.dedup_by(|a, b| a.service == b.service);
    cramped
}

fn check<'a>(scene: &Scene<'a>, workload: &'a Workload<'a>) -> Option<Cramped> {
    let service = workload.service;
    let tasks = service.extra_tasks();
    let unseen = if workload.is_distinct { workload.version.live } else { 0 };
    let need = Need { tasks, unseen, ..Need::of(workload, workload.only_provider())? };
    let left = Packing::new(vec![need], Vec::new()).onto(scene.open_sites());
    let failures: u32 = left.waiting.iter().map(|need| need.tasks).sum();
    // Where not one task can start, each retry adds to the failures.
    let is_stuck = failures > 0 && failures == tasks && !service.can_stop_first();
    (failures >= service.failures_to_trip() || is_stuck).then(|| Cramped {
        service: service.name.clone(),
        tasks,
        fit: tasks - failures,
    })
}
