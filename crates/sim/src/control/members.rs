//! The ways into and out of a group other than a launch and a termination.

use crate::World;
use crate::autoscaling::{Activity, State, Work};

impl World {
    /// Adds a host that is in no group to this one, whose desired capacity rises by one.
    pub fn attach(&mut self, host: &str, group: &str) {
        let index = self.find_running(host).filter(|&index| self.instances[index].group.is_none());
        let Some((index, group)) = index.zip(self.group_index(group)) else { return };
        self.instances[index].group = Some(group);
        self.groups[group].count_member(index, self.instances[index].machine.zone);
        self.groups[group].desired += 1;
        self.add_activity(group, Work::Attachment(index));
    }

    /// Takes a host out of its group, which replaces it. It goes on running.
    pub fn detach(&mut self, host: &str) {
        let Some((index, group)) = self.in_service(host) else { return };
        self.instances[index].group = None;
        self.groups[group].discount_member(index, self.instances[index].machine.zone);
        self.groups[group].listed.remove(&index);
        self.add_activity(group, Work::Detachment(index));
    }

    /// The same, but the group still lists it.
    pub fn enter_standby(&mut self, host: &str) {
        let Some((index, group)) = self.in_service(host) else { return };
        self.set_state(index, State::Standby);
        self.add_activity(group, Work::Standby(index));
    }

    /// Abandons a host's lifecycle action, in a group that retains such instances.
    pub fn retain(&mut self, host: &str) {
        let waiting = |&index: &usize| matches!(self.instances[index].state, State::Wait { .. });
        if let Some(index) = self.find_running(host).filter(waiting) {
            self.set_state(index, State::Retained);
        }
    }

    /// Adds only the activity: no launch is ever taken from the pool.
    pub fn launch_into_warm_pool(&mut self, group: &str) {
        if let Some(group) = self.group_index(group) {
            self.add_activity(group, Work::WarmPoolLaunch);
        }
    }

    /// The indices of such an instance and of its group.
    fn in_service(&self, host: &str) -> Option<(usize, usize)> {
        let index = self.find_running(host)?;
        let instance = &self.instances[index];
        instance.group.filter(|_| instance.state == State::InService).map(|group| (index, group))
    }

    pub(crate) fn add_activity(&mut self, group: usize, work: Work) {
        let activity = Activity::begin(work, self.now());
        self.groups[group].activities.push(activity);
    }
}
