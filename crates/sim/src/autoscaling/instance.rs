//! An instance, and the states that it goes through from its launch.

use std::ops::Range;

use super::{Activity, Work};
use crate::World;
use crate::host_type::Machine;
use crate::record::Fate;

/// From launch to InService, or to the launch hook, as recorded on a real account.
const PENDING_SECONDS: u64 = 5;
/// The templates' launch hook abandons an instance that hasn't registered by then.
const LAUNCH_HOOK_SECONDS: u64 = 900;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Pending,
    /// The launch hook holds it until it registers.
    PendingWait,
    InService,
    /// For a second, before the hook has it.
    Terminating,
    Wait {
        heartbeat_at: u64,
    },
    Proceed(Fate),
    /// Its hook was abandoned, in a group that keeps such instances running.
    Retained,
    Standby,
    Ended,
}

impl State {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pending => "Pending",
            Self::PendingWait => "Pending:Wait",
            Self::InService => "InService",
            Self::Terminating => "Terminating",
            Self::Wait { .. } => "Terminating:Wait",
            Self::Proceed(_) => "Terminating:Proceed",
            Self::Retained => "Terminating:Retained",
            Self::Standby => "Standby",
            Self::Ended => "Terminated",
        }
    }

    pub(crate) fn is_launching(self) -> bool {
        matches!(self, Self::Pending | Self::PendingWait)
    }
}

#[derive(Debug)]
pub(crate) struct Instance {
    pub(crate) id: String,
    pub(crate) machine: Machine,
    pub(crate) group: Option<usize>,
    /// As its group shows it.
    pub(crate) state: State,
    /// `None` for a host that was there from the start.
    pub(crate) launched_at: Option<u64>,
    /// `None` until then, and for such a host.
    pub(super) in_service_at: Option<u64>,
    /// From its launch, or from when it was added, until it ends.
    pub(crate) paid: Range<u64>,
    /// `None` once it has, or if it never will.
    pub(crate) registers_at: Option<u64>,
    pub(crate) registrations: Vec<usize>,
    pub(crate) protected: bool,
    /// Its container runtime hangs.
    pub(crate) impaired: bool,
    /// When the termination hook began to hold it.
    pub(crate) notice_at: Option<u64>,
    pub(crate) reclaimed_at: Option<u64>,
    pub(crate) emptied_at: Option<u64>,
    pub(crate) retired_by: Option<String>,
    /// When its group will notice that it was lost.
    pub(super) missed_at: Option<u64>,
    /// Its launch or its termination, among its group's activities, while that goes on.
    activity: Option<usize>,
}

impl Instance {
    pub(crate) fn counts(&self) -> bool {
        self.state.is_launching() || self.state == State::InService
    }

    pub(crate) fn can_terminate(&self) -> bool {
        self.counts() || matches!(self.state, State::Retained | State::Standby)
    }

    pub(super) fn is_younger_than(&self, seconds: u64, now: u64) -> bool {
        self.launched_at.is_some_and(|at| now < at + seconds)
    }

    /// Whether nothing happens to it unless someone acts.
    fn is_at_rest(&self) -> bool {
        let timers = [self.registers_at, self.reclaimed_at, self.missed_at];
        let lasts = matches!(self.state, State::InService | State::Retained | State::Standby);
        self.state == State::Ended || (lasts && timers == [None; 3])
    }
}

/// Instances are numbered from 1, and an action's token repeats its instance's number.
pub(crate) fn token(index: usize) -> String {
    format!("00000000-0000-4000-8000-{:012x}", index + 1)
}

impl World {
    /// The index of an instance that runs, or that its group still lists.
    pub(crate) fn find(&self, id: &str) -> Option<usize> {
        self.ever_found(id).filter(|&index| self.instances[index].state != State::Ended)
    }

    /// The index of an instance, though it may have ended.
    pub(crate) fn ever_found(&self, id: &str) -> Option<usize> {
        let index = usize::from_str_radix(id.rsplit('-').next()?, 16).ok()?.checked_sub(1)?;
        (self.instances.get(index)?.id == id).then_some(index)
    }

    /// Adds an instance that is in service, unless it is `launched` now.
    pub(crate) fn create_instance(
        &mut self,
        mut machine: Machine,
        group: Option<usize>,
        launched: bool,
    ) -> usize {
        let (index, now, zone) = (self.instances.len(), self.now(), machine.zone);
        machine.attach_trunk(index + 1);
        self.paid_cpu += if machine.external { 0 } else { u64::from(machine.host_type.cpu) };
        self.instances.push(Instance {
            id: format!("{}-{:017x}", if machine.external { "mi" } else { "i" }, index + 1),
            registers_at: machine.host_type.boot_seconds.map(|seconds| now + u64::from(seconds)),
            machine,
            group,
            state: if launched { State::Pending } else { State::InService },
            launched_at: launched.then_some(now),
            in_service_at: None,
            paid: now..u64::MAX,
            registrations: Vec::new(),
            protected: false,
            impaired: false,
            notice_at: None,
            reclaimed_at: None,
            emptied_at: None,
            retired_by: None,
            missed_at: None,
            activity: None,
        });
        self.running.insert(index);
        self.changing.insert(index);
        if let Some(group) = group {
            self.groups[group].count_member(index, zone);
        }
        if launched {
            self.begin_activity(index, Work::Launch(index));
        }
        index
    }

    /// The agent registers for the first time. Returns the tasks that the host starts.
    pub(crate) fn boot(&mut self, index: usize) -> Vec<usize> {
        self.instances[index].registers_at = None;
        let registration = self.register(index);
        self.start_boot_tasks(registration)
    }

    pub(crate) fn set_state(&mut self, index: usize, state: State) {
        let (now, instance) = (self.now(), &mut self.instances[index]);
        let before = std::mem::replace(&mut instance.state, state);
        let (counts, zone) = (instance.counts(), instance.machine.zone);
        let ends_launch = before.is_launching() && !state.is_launching();
        let is_over = ends_launch || matches!(state, State::Ended | State::Retained);
        let activity = instance.activity;
        instance.activity.take_if(|_| is_over);
        self.changing.insert(index);
        let Some(group) = instance.group else { return };
        let group = &mut self.groups[group];
        if let Some(activity) = activity.map(|activity| &mut group.activities[activity]) {
            activity.ended_at = is_over.then_some(now);
            activity.in_hook = matches!(state, State::PendingWait | State::Wait { .. });
            activity.cancelled = (ends_launch && !counts) || state == State::Retained;
        }
        if !counts {
            group.discount_member(index, zone);
        }
        if state == State::Ended {
            group.listed.remove(&index);
        }
    }

    pub(super) fn begin_activity(&mut self, index: usize, work: Work) {
        let Some(group) = self.instances[index].group else { return };
        let activity = Activity::begin(work, self.now());
        let activities = &mut self.groups[group].activities;
        activities.push(activity);
        self.instances[index].activity = Some(activities.len() - 1);
    }

    pub(crate) fn instances_due(&self) -> Option<u64> {
        let timers = self.changing.iter().flat_map(|&index| {
            let instance = &self.instances[index];
            let state_ends_at = match instance.state {
                State::Pending => instance.launched_at.map(|at| at + PENDING_SECONDS),
                State::PendingWait if instance.registrations.is_empty() => {
                    instance.launched_at.map(|at| at + PENDING_SECONDS + LAUNCH_HOOK_SECONDS)
                }
                State::InService | State::Retained | State::Standby => instance.missed_at,
                State::Wait { heartbeat_at } => self.end_of_wait(index, heartbeat_at).map(|e| e.0),
                _ => Some(self.now()),
            };
            [state_ends_at, instance.registers_at, instance.reclaimed_at]
        });
        timers.flatten().min()
    }

    pub(crate) fn advance_instances(&mut self) {
        for index in self.changing.clone() {
            if !self.instances[index].is_at_rest() {
                self.advance_instance(index);
            }
        }
        self.changing.retain(|&index| !self.instances[index].is_at_rest());
    }

    fn advance_instance(&mut self, index: usize) {
        let now = self.now();
        let due = |at: Option<u64>| at.is_some_and(|at| now >= at);
        if due(self.instances[index].reclaimed_at) {
            return self.lose_instance(index);
        }
        if due(self.instances[index].registers_at) {
            self.boot(index);
        }
        let instance = &self.instances[index];
        let has_launch_hook = self.group_of(index).is_some_and(|group| group.has_launch_hook);
        let is_held = has_launch_hook && instance.registrations.is_empty();
        let is_overdue = !instance.is_younger_than(PENDING_SECONDS + LAUNCH_HOOK_SECONDS, now);
        match instance.state {
            State::Pending if instance.is_younger_than(PENDING_SECONDS, now) => {}
            State::Pending if is_held => self.set_state(index, State::PendingWait),
            State::PendingWait if is_held && is_overdue => self.begin_termination(index),
            State::PendingWait if is_held => {}
            State::Pending | State::PendingWait => {
                self.instances[index].in_service_at = Some(now);
                self.set_state(index, State::InService);
            }
            State::Terminating => self.enter_hook(index),
            State::InService if due(instance.missed_at) => self.begin_termination(index),
            State::Wait { heartbeat_at } => {
                if let Some((at, fate)) = self.end_of_wait(index, heartbeat_at)
                    && now >= at
                {
                    self.end(index, fate);
                }
            }
            State::Proceed(fate) => self.end(index, fate),
            _ => {}
        }
    }
}
