//! `direct` mode on clusters as people run them, with default settings and hosts that join in 90 s.

mod consolidate;
mod constraints;
mod failures;
mod groups;
mod hosts;
mod pause;
mod retiring;

use ballast_lab::{Rig, SCALER};
use ballast_sim::{HostType, STATE_TABLE, ServiceSpec, Sim, TaskSpec, World, virtual_time};
use ballast_tests::scene::{direct, timeline};

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
/// The most that tasks lack room when their hosts are launched at once, and all together.
const ONE_STEP: u64 = 110;

/// Sets the scene, deploys Ballast, and plays the story from just after the third run. Whatever the
/// story, no task may be cut and no retirement may harm a service. A failure prints the timeline.
fn check(
    variables: &[(&str, &str)],
    scene: impl FnOnce(&mut World),
    story: impl AsyncFnOnce(&mut Rig),
) {
    struct Telling(Rig);
    impl Drop for Telling {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("{}", timeline(&self.0));
            }
        }
    }

    virtual_time(async {
        let rig = &mut Telling(Rig::new(Sim::new(1))).0;
        scene(&mut rig.world());
        direct(rig, &[variables, &[("STATE_TABLE", STATE_TABLE)]].concat());
        rig.run(130).await;
        story(rig).await;
        let world = rig.world();
        let mut harm = world.record.dips.iter().chain(&world.record.blackouts);
        assert!(harm.all(|dip| dip.retired_by.as_deref() != Some(SCALER)), "a retirement did harm");
        assert_eq!(world.record.tasks_cut(), 0);
    });
}

/// Tasks of so many CPU units. A default host has 2,048.
fn service(name: &str, tasks: u32, cpu: u32) -> ServiceSpec {
    ServiceSpec::new(name, tasks, TaskSpec::sized(cpu, 128))
}

fn member_of(expression: &str, service: ServiceSpec) -> ServiceSpec {
    ServiceSpec { member_of: vec![expression.parse().unwrap()], ..service }
}

fn real(instance_type: &str) -> Vec<HostType> {
    vec![HostType::named(instance_type).unwrap()]
}

/// Gives a service a new count, and says whether all those tasks run within so many seconds.
async fn grows(rig: &mut Rig, name: &str, tasks: u32, seconds: u64) -> bool {
    rig.world().set_desired(name, tasks);
    rig.run_until(seconds, |world| world.service(name).unwrap().running == tasks).await
}

/// The same, within one step and the 10 s that a task takes to start.
async fn grows_in_one_step(rig: &mut Rig, name: &str, tasks: u32) -> bool {
    grows(rig, name, tasks, ONE_STEP + 10).await
}

fn hosts(rig: &Rig) -> u32 {
    rig.world().gauge().hosts
}

fn launches(rig: &Rig) -> u32 {
    rig.world().record.launches
}

/// Whether the metric's last value is above 0.
fn alarms(rig: &Rig, metric: &str) -> bool {
    rig.world().record.values(metric).last().is_some_and(|&value| value > 0.0)
}
