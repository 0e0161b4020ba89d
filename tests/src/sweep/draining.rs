//! One seed against the drainer: hosts are terminated during ten minutes of brief faults. Half of
//! the seeds have a long fault too, and half of those have no other, so that more can be asked.

use ballast_lab::Rig;
use ballast_sim::{Faults, HostType};
use fastrand::Rng;

use super::checker::Checker;
use super::weather::{self, one_in, pick};
use super::worst_day::Spell;

const STORM_SECONDS: u64 = 600;
/// The brief faults return for this long after a long one, to hit the steps that come late.
const AFTERSHOCK_SECONDS: u64 = 300;

pub(super) async fn run(
    rig: &mut Rig,
    rng: &mut Rng,
    checker: &mut Checker,
    hide_stopping: bool,
) -> Result<(), String> {
    weather::begin(rig, rng, checker, &[ballast_sim::GROUP], STORM_SECONDS);
    let mut terminations = Vec::new();
    {
        let mut world = rig.world();
        world.faults.hide_stopping = hide_stopping;
        let boot_seconds = Some(rng.u32(20..120)).filter(|_| !one_in(rng, 6));
        world.groups[0].types = vec![HostType { boot_seconds, ..HostType::default() }];
        let hosts = world.add_hosts(rng.u32(1..=5));
        hosts.iter().filter(|_| one_in(rng, 8)).for_each(|host| world.register_again(host));
        weather::add_services(&mut world, rng, |_, _| {});
        for host in &hosts {
            if one_in(rng, 3) {
                let seconds = Some(rng.u64(10..1200)).filter(|_| !one_in(rng, 3));
                world.run_job(host, weather::task(rng), seconds);
            }
            world.protect_tasks(host, one_in(rng, 10));
        }
        terminations.extend((0..rng.u32(1..=3)).map(|_| rng.u64(1..STORM_SECONDS / 2)));
    }

    let mut spell = rng.bool().then(|| Spell::pick(rng));
    let alone = spell.is_some() && rng.bool();
    let aftershock = spell.as_ref().map_or(0..0, |s| s.until..s.until + AFTERSHOCK_SECONDS);
    checker.calm_at = STORM_SECONDS.max(aftershock.end);
    checker.dead_letters_are_redriven = spell.as_ref().is_some_and(Spell::makes_dead_letters);
    let (brief, calm) = (rig.world().faults.clone(), Faults { hide_stopping, ..Faults::default() });
    let stormy = |second| !alone && (second < STORM_SECONDS || aftershock.contains(&second));
    if alone {
        rig.world().faults = calm.clone();
    }

    for second in 1..checker.calm_at + checker.timeout + 1200 {
        rig.run(1).await;
        let mut world = rig.world();
        for _ in terminations.iter().filter(|&&at| at == second) {
            let host = rng.choice(world.hosts()).map(|host| host.id).unwrap_or_default();
            world.terminate(&host, rng.bool());
        }
        if stormy(second) != stormy(second - 1) {
            world.faults = if stormy(second) { brief.clone() } else { calm.clone() };
        }
        if stormy(second) {
            if one_in(rng, 120) {
                world.set_desired("service-0", pick(rng, &[0, 1, 3, 8]));
            }
            weather::mishap(&mut world, rng, checker, 150);
        }
        if second == STORM_SECONDS {
            // AZRebalance would go on starting new drains.
            world.groups[0].suspended.insert("AZRebalance".into());
        }
        checker.check(&mut world)?;
        let drained = || world.hosts().iter().all(|host| host.notice_at.is_none());
        let over = second >= checker.calm_at && world.queue.is_empty() && drained();
        let sole_fault = spell.as_ref().filter(|_| alone);
        sole_fault.map_or(Ok(()), |spell| spell.check_forks(&world))?;
        drop(world);
        if over {
            return sole_fault.map_or(Ok(()), |spell| spell.check_outcome(rig, checker));
        }
        spell.iter_mut().for_each(|spell| spell.play(rig));
    }
    Err("promise 3: the queue has not emptied".into())
}
