//! Builds a scenario in the simulator.

mod counts;
mod cues;
mod hosts;
#[cfg(test)]
mod tests;

use ballast_sim::{HostSpec, ServiceOptions, ServiceSpec, World};
use fastrand::Rng;

use crate::input::{InputError, seconds};
use crate::least::least_hosts;
use crate::scenario::{Job, Scenario, Service};
use cues::Cues;

/// A scenario, built.
pub(crate) struct Stage<'a> {
    pub(crate) cues: Cues<'a>,
    /// The room on the largest kind of host.
    pub(crate) host: HostSpec,
    /// The longest that a launch of the first group takes to register.
    pub(crate) boot_seconds: u32,
}

/// The seed picks the phase of each wave, and where in its minute each step comes.
pub(crate) fn build<'a>(
    scenario: &'a Scenario,
    headroom: u32,
    seed: u64,
    world: &mut World,
) -> Result<Stage<'a>, InputError> {
    let (mut rng, mut cues) = (Rng::with_seed(seed).fork(), Cues::default());
    let mut specs = Vec::new();
    for service in &scenario.services {
        let mut spec = service.spec();
        for (second, tasks) in counts::counts(service, scenario.minutes(), &mut rng) {
            match second {
                0 => spec.desired = tasks,
                _ => cues.add(second, move |world| world.set_desired(&service.name, tasks)),
            }
        }
        cues.add_deployments(service);
        specs.push((service, spec));
    }
    let (daemons, replicas): (Vec<_>, Vec<_>) = specs.into_iter().partition(|(s, _)| s.daemon);

    scenario.aws.apply(world);
    let demand: Vec<_> = replicas.iter().map(|(_, spec)| (&spec.task, spec.desired)).collect();
    let first_host = hosts::room_on_largest(&hosts::templates(scenario, 0)[&None], scenario);
    let hosts = hosts::add(scenario, least_hosts(&demand, &first_host, headroom), world);
    cues.add_group_changes(scenario);
    scenario.faults.iter().try_for_each(|fault| cues.add_fault(fault, scenario, &hosts))?;

    // Daemons and jobs have first call on the room.
    daemons.into_iter().for_each(|(service, spec)| world.add_service_with(spec, service.options()));
    scenario.jobs.iter().try_for_each(|job| add_job(job, &hosts, world))?;
    replicas.into_iter().for_each(|(service, spec)| add_replica(service, spec, &hosts, world));

    let types = |group| hosts::templates(scenario, group).into_values().flatten();
    let host = hosts::room_on_largest(
        &Vec::from_iter((0..scenario.groups.len()).flat_map(types)),
        scenario,
    );
    let boot_seconds = types(0).filter_map(|kind| kind.spec.boot_seconds).max().unwrap_or(0);
    Ok(Stage { cues, host, boot_seconds })
}

fn add_job(job: &Job, hosts: &[String], world: &mut World) -> Result<(), InputError> {
    let Some(number) = job.host.map(|number| number.0) else {
        world.add_job(job.for_run_task());
        return Ok(());
    };
    let lasts = job.minutes.map(|minutes| seconds(minutes.0));
    match hosts.get(number as usize - 1) {
        Some(host) if world.run_job(host, job.task(), lasts) => Ok(()),
        _ => Err(InputError(format!("a job needs host {number}, which is missing or full"))),
    }
}

fn add_replica(service: &Service, spec: ServiceSpec, hosts: &[String], world: &mut World) {
    let placed: Vec<_> = service.placed.iter().map(|&index| hosts[index].clone()).collect();
    let starts_on = (!placed.is_empty()).then_some(placed);
    world.add_service_with(spec, ServiceOptions { starts_on, ..service.options() });
    if service.protected {
        world.protect_service(&service.name);
    }
}
