//! What is done to the cluster from outside until the calm, and a memory of it.

use std::collections::BTreeMap;

use ballast_sim::{Faults, World};
use fastrand::Rng;

use super::generate::Setup;
use super::sample::is_ended_by_another;
use super::{Checker, tell, workload};
use crate::sweep::weather::{one_in, pick};

/// A run acts on what it read up to so long ago: its time-out, and the lag of a read.
pub(super) const UNSEEN_SECONDS: u64 = 120 + 30;

#[derive(Debug, Default)]
pub(super) struct Storm {
    /// When each host's agent first disconnected.
    pub(super) disconnected_at: BTreeMap<String, u64>,
    /// When an operator drained each host.
    pub(super) drained_at: BTreeMap<String, u64>,
    /// When each service was last changed.
    changed_at: BTreeMap<String, u64>,
    /// When a host last lost its tasks through no act of the scaler.
    upset_at: Option<u64>,
}

impl Storm {
    /// Whether something befell the service too shortly before for the scaler to know.
    pub(super) fn surprised(&self, service: &str, at: u64) -> bool {
        let last = self.changed_at.get(service).copied().max(self.upset_at);
        last.is_some_and(|last| at <= last + UNSEEN_SECONDS)
    }

    /// Catches up with what Auto Scaling and the scaler have made of it.
    pub(super) fn observe(&mut self, world: &World) {
        let now = world.now();
        if world.hosts().iter().any(is_ended_by_another) {
            self.upset_at = self.upset_at.max(Some(now));
        }
        // If both drain a host at the same moment, the scaler can't know that the drain isn't its own.
        let marked = |id: &String| {
            world
                .hosts()
                .iter()
                .any(|h| h.id == *id && h.attributes.contains_key("ballast.retiring"))
        };
        self.drained_at.retain(|id, at| now > *at + UNSEEN_SECONDS || !marked(id));
    }

    /// One second of it.
    pub(super) fn blow(
        &mut self,
        world: &mut World,
        rng: &mut Rng,
        setup: &mut Setup,
        checker: &mut Checker,
    ) {
        match rng.u32(..6000) {
            0..32 => self.change_service(world, rng, setup),
            32..44 => self.harm_host(world, rng, setup, checker),
            44..50 => self.change_group(world, rng, setup),
            50..56 => break_a_service_of_aws(world, rng),
            56..70 => {
                world.faults.ecs_down = false;
                world.faults.denied.clear();
                world.faults.throttled.clear();
            }
            70..76 => repair_group(world, pick(rng, setup.groups)),
            _ => {}
        }
    }

    /// The faults stop. In some seeds, some agents are dead for good, or one of several groups
    /// stays sold out.
    pub(super) fn end(&mut self, world: &mut World, rng: &mut Rng, setup: &Setup) {
        world.faults = Faults::default();
        setup.groups.iter().for_each(|name| repair_group(world, name));
        if setup.groups.len() > 1 && one_in(rng, 5) {
            let name = pick(rng, setup.groups);
            world.group_named(name).launches_fail = true;
            tell(world, format!("{name}: launches fail for good"));
        }
        let some_stay_dead = one_in(rng, 3);
        for host in self.disconnected_at.keys().filter(|_| !some_stay_dead || rng.bool()) {
            world.set_connected(host, true);
        }
        tell(world, "the faults stop");
    }

    fn change_service(&mut self, world: &mut World, rng: &mut Rng, setup: &Setup) {
        let service = &setup.services[rng.usize(..setup.services.len())];
        let name = &service.name;
        match rng.u32(..32) {
            _ if service.external => return,
            0..24 => world.set_desired(name, rng.u32(0..=10 * setup.scale)),
            24..27 => world.deploy(name),
            27..30 => {
                let mut task = workload::task(rng);
                task.awsvpc = service.task.awsvpc;
                task.port.take_if(|_| task.awsvpc);
                task.requires = service.task.requires.clone();
                tell(world, format!("{name} gets {task:?}"));
                world.deploy_revision(name, task);
            }
            30 => world.fail_deployment(name),
            _ => world.roll_back(name),
        }
        self.changed_at.insert(name.clone(), world.now());
    }

    fn harm_host(
        &mut self,
        world: &mut World,
        rng: &mut Rng,
        setup: &Setup,
        checker: &mut Checker,
    ) {
        let (now, hosts) = (world.now(), world.hosts());
        let Some(host) = rng.choice(&hosts) else { return };
        let (id, mut harm_at) = (&host.id, now);
        match rng.u32(..14) {
            0 | 1 => world.lose(id),
            2 => {
                self.disconnect(world, id);
                world.lose(id);
            }
            3..6 => self.disconnect(world, id),
            6 => hosts.iter().for_each(|host| self.disconnect(world, &host.id)),
            7 | 8 => self.disconnected_at.keys().for_each(|id| world.set_connected(id, true)),
            9 => world.terminate(id, rng.bool()),
            10 => world.complete_action(id),
            11 if host.status() == Some("ACTIVE") && host.state == "InService" => {
                world.set_status(id, "DRAINING");
                self.drained_at.insert(id.clone(), now);
            }
            12 if setup.is_in_a_group(host) && !checker.warnings.contains_key(id) => {
                world.interrupt(id);
                checker.warnings.insert(id.clone(), now);
                harm_at += 120;
            }
            _ => return,
        }
        self.upset_at = self.upset_at.max(Some(harm_at));
    }

    fn disconnect(&mut self, world: &mut World, host: &str) {
        world.set_connected(host, false);
        self.disconnected_at.entry(host.to_owned()).or_insert(world.now());
    }

    fn change_group(&mut self, world: &mut World, rng: &mut Rng, setup: &mut Setup) {
        let name = pick(rng, setup.groups);
        let group = world.group_named(name);
        let what = match rng.u32(..16) {
            0..4 => {
                group.resize(rng.u32(0..=10 * setup.scale));
                format!("someone sets the group to {} hosts", group.desired)
            }
            4..8 => {
                group.launches_fail = true;
                "launches begin to fail".to_owned()
            }
            8..11 => {
                group.launches_that_never_join = pick(rng, &[1, 1, 2, u32::MAX]);
                format!("the next {} launches will never join", group.launches_that_never_join)
            }
            11 => {
                group.suspended.insert("AlarmNotification".into());
                "AlarmNotification is suspended".to_owned()
            }
            // One host at a time, a large group's refresh would take days.
            12 if !setup.is_large() => {
                group.start_refresh(rng.bool());
                "an instance refresh starts".to_owned()
            }
            _ => return setup.change_template(world, rng, name),
        };
        tell(world, format!("{name}: {what}"));
    }
}

fn break_a_service_of_aws(world: &mut World, rng: &mut Rng) {
    let actions = [
        "dynamodb:GetItem",
        "dynamodb:PutItem",
        "ecs:GetTaskProtection",
        "autoscaling:SetDesiredCapacity",
        "autoscaling:DescribeScalingActivities",
    ];
    let action = pick(rng, &actions);
    let what = match rng.u32(..6) {
        0 => {
            world.faults.ecs_down = true;
            "ECS is down".to_owned()
        }
        1 => {
            world.faults.denied.insert(action.to_owned());
            format!("{action} is denied")
        }
        2 => {
            world.faults.throttled.insert(action);
            format!("{action} is throttled")
        }
        _ => {
            world.table.items.clear();
            "the table is erased".to_owned()
        }
    };
    tell(world, what);
}

fn repair_group(world: &mut World, name: &str) {
    let group = world.group_named(name);
    let failed = std::mem::take(&mut group.launches_fail);
    let never_joined = std::mem::take(&mut group.launches_that_never_join) > 0;
    if group.suspended.remove("AlarmNotification") || failed || never_joined {
        tell(world, format!("{name} works again"));
    }
}
