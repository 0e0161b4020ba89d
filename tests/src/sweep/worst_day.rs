//! One long fault on top of a seed's brief ones, and what the drainer must do through it.

use std::collections::BTreeMap;

use ballast_lab::Rig;
use ballast_sim::{Ending, Fate, Function, World};
use fastrand::Rng;

use super::checker::Checker;
use super::weather::pick;
use crate::scene::{READS, SEND, failing_function, metric};

/// From a notice to the first listing of its host, with no faults.
const LISTED_WITHIN_SECONDS: u64 = 10;
/// Lost replies fork a chain once for each step, and steps are 5 s apart at the least.
const SECONDS_PER_FORK: u64 = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Trouble {
    /// Nothing takes messages from the queue.
    LambdaOut,
    /// Every invocation fails, until the messages are dead letters.
    LambdaFails,
    ReadsThrottled,
    EcsDown,
    SendDenied,
    SendRepliesLost,
}

pub(super) struct Spell {
    trouble: Trouble,
    from: u64,
    pub(super) until: u64,
    /// The drainer, while Lambda is out.
    drainer: Option<Function>,
    /// When each terminating host was first DRAINING.
    draining_at: BTreeMap<String, u64>,
}

impl Spell {
    /// It ends within the hook's heartbeat timeout, past which no drainer could help.
    pub(super) fn pick(rng: &mut Rng) -> Self {
        use Trouble::*;
        let troubles = [
            LambdaOut,
            LambdaOut,
            LambdaFails,
            ReadsThrottled,
            EcsDown,
            SendDenied,
            SendRepliesLost,
        ];
        let trouble = pick(rng, &troubles);
        let from = rng.u64(1..=600);
        let seconds =
            if trouble == SendRepliesLost { rng.u64(10..=60) } else { rng.u64(40..=2600) };
        Self { trouble, from, until: from + seconds, drainer: None, draining_at: BTreeMap::new() }
    }

    /// Called each second, after anything else that sets faults.
    pub(super) fn play(&mut self, rig: &mut Rig) {
        let now = rig.world().now();
        let lambda = matches!(self.trouble, Trouble::LambdaOut | Trouble::LambdaFails);
        if lambda && now == self.from {
            let stand_in = (self.trouble == Trouble::LambdaFails).then(failing_function);
            self.drainer = std::mem::replace(&mut rig.lambda.consumer, stand_in);
        } else if lambda && now == self.until {
            rig.lambda.consumer = self.drainer.take();
        }

        let mut world = rig.world();
        if (self.from..self.until).contains(&now) {
            match self.trouble {
                Trouble::ReadsThrottled => world.faults.throttled.extend(READS),
                Trouble::EcsDown => world.faults.ecs_down = true,
                Trouble::SendDenied => drop(world.faults.denied.insert(SEND.into())),
                Trouble::SendRepliesLost => drop(world.faults.replies_lost.insert(SEND)),
                Trouble::LambdaOut | Trouble::LambdaFails => {}
            }
        } else if now == self.until {
            world.faults.throttled.clear();
            world.faults.replies_lost.clear();
            world.faults.denied.clear();
            world.faults.ecs_down = false;
        }
        if now >= self.until && self.makes_dead_letters() {
            world.redrive();
        }
        for host in world.hosts().into_iter().filter(|host| host.statuses.contains(&"DRAINING")) {
            self.draining_at.entry(host.id).or_insert(now);
        }
    }

    /// Only a fault of Lambda or SQS may, and the operator then redrives them.
    pub(super) fn makes_dead_letters(&self) -> bool {
        matches!(self.trouble, Trouble::LambdaFails | Trouble::SendDenied)
    }

    /// With no other fault, the chains stay few.
    pub(super) fn check_forks(&self, world: &World) -> Result<(), String> {
        let hosts = world.hosts().len() + world.record.endings.len();
        let most = match self.trouble {
            Trouble::SendRepliesLost => 2 + (self.until - self.from) / SECONDS_PER_FORK,
            _ => 1,
        };
        // A step in flight has sent its message, and not yet deleted its own.
        match world.queue.bodies().len() as u64 {
            messages if messages > 2 * most * hosts as u64 => {
                Err(format!("promise 3: the chains have forked into {messages} messages"))
            }
            _ => Ok(()),
        }
    }

    /// With no other fault, no task lost its drain to this one, and no cut went unreported.
    pub(super) fn check_outcome(&self, rig: &Rig, checker: &Checker) -> Result<(), String> {
        let world = rig.world();
        let released = world.record.endings.iter().filter(|e| e.fate == Fate::Released);
        let mut forced = 0;
        for ending in released.filter(|ending| ending.registered_at < ending.notice_at) {
            self.check_time_to_be_replaced(ending, checker)?;
            self.check_time_to_stop(&world, ending, checker)?;
            forced += u64::from(!ending.cut.is_empty());
        }
        let false_zero =
            |line: &serde_json::Value| line["DeadlinesHit"] == 1 && line["TasksCut"] == 0;
        if metric(rig, "DeadlinesHit") < forced || rig.log.borrow().metrics.iter().any(false_zero) {
            return Err("promise 1: tasks were cut, and the metrics don't say so".into());
        }
        Ok(())
    }

    fn check_time_to_be_replaced(&self, ending: &Ending, checker: &Checker) -> Result<(), String> {
        let lambda = matches!(self.trouble, Trouble::LambdaOut | Trouble::LambdaFails);
        let Some(&first_stop) = checker.first_stops.get(&ending.host).filter(|_| lambda) else {
            return Ok(());
        };
        let had =
            first_stop.saturating_sub(*self.draining_at.get(&ending.host).unwrap_or(&first_stop));
        if had + checker.tolerance() < checker.timeout - checker.time_to_stop() {
            return Err(format!("promise 1: {} was DRAINING {had} s before StopTask", ending.host));
        }
        Ok(())
    }

    fn check_time_to_stop(
        &self,
        world: &World,
        ending: &Ending,
        checker: &Checker,
    ) -> Result<(), String> {
        let listed = ending.notice_at.is_some_and(|at| at + LISTED_WITHIN_SECONDS < self.from);
        let could_stop = match self.trouble {
            Trouble::EcsDown => false,
            Trouble::ReadsThrottled => listed,
            _ => true,
        };
        for task in ending.cut.iter().filter(|_| could_stop) {
            let had = ending.at - world.told_to_stop_at(task).unwrap_or(ending.at);
            if had + checker.tolerance() < checker.time_to_stop() {
                return Err(format!("promise 1: {task} on {} had {had} s to stop", ending.host));
            }
        }
        Ok(())
    }
}
