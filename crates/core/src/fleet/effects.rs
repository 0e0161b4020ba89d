//! The changes that a plan makes.

use crate::model::{Attribute, AttributeChange, Group, Host, Registration};

/// A plan's changes, made in the order of the fields. That order makes a crash between any two
/// safe: a host that Ballast drained always has `ballast.retiring`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Effects {
    /// The desired capacity to raise the group to.
    pub raise_to: Option<u32>,
    /// The desired capacity to lower it to, which withdraws a request that it fails to fill.
    pub withdraw_to: Option<u32>,
    /// Instances to terminate, with decrement.
    pub terminate: Vec<String>,
    /// Instances to terminate without.
    pub replace: Vec<String>,
    /// Registrations to set ACTIVE.
    pub activate: Vec<String>,
    pub write: Vec<AttributeChange>,
    /// Registrations to set DRAINING.
    pub drain: Vec<String>,
    pub erase: Vec<AttributeChange>,
    /// The hosts that are activated, drained or terminated.
    touched: Vec<String>,
}

impl Effects {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether they change more than attributes, and so need the group to be read again first.
    pub fn change_capacity(&self) -> bool {
        self.raise_to.or(self.withdraw_to).is_some() || !self.touched.is_empty()
    }

    /// Whether they still hold, given the group as it was planned on and as it is now.
    /// SetDesiredCapacity has no compare-and-set, so this is as near as a run can come to one.
    pub fn still_hold(&self, planned: &Group, now: &Group) -> bool {
        let bounds = |group: &Group| (group.min, group.desired, group.max);
        let state = |group: &Group, id| group.members.get(id).map(|m| (m.lifecycle, m.protected));
        // If a launch has succeeded since, a withdrawal would end a host.
        let launched = self.withdraw_to.is_some() && planned.size() != now.size();
        bounds(planned) == bounds(now)
            && !launched
            && planned.suspended == now.suspended
            && self.touched.iter().all(|id| state(planned, id) == state(now, id))
    }

    /// Whether they terminate this host.
    pub fn end(&self, host: &Host) -> bool {
        self.terminate.iter().chain(&self.replace).any(|id| id == host.id())
    }

    /// Whether a host may still be terminated, given its registration as it was planned on and as
    /// it is now. Meanwhile an operator or another run may have taken it back.
    pub fn may_still_end(planned: &Registration, now: &Registration) -> bool {
        let state = |host: &Registration| {
            (host.status, host.connected, host.impaired, host.attributes.keep)
        };
        state(planned) == state(now) && now.task_count <= planned.task_count
    }

    pub(crate) fn activate(&mut self, host: &Host) {
        self.activate.extend(host.arns().cloned());
        self.touched.push(host.id().to_owned());
    }

    pub(crate) fn drain(&mut self, host: &Host) {
        self.drain.extend(host.arns().cloned());
        self.touched.push(host.id().to_owned());
    }

    pub(crate) fn terminate(&mut self, id: &str, decrement: bool) {
        if decrement { &mut self.terminate } else { &mut self.replace }.push(id.to_owned());
        self.touched.push(id.to_owned());
    }

    pub(crate) fn write(&mut self, host: &Host, attribute: Attribute, value: impl ToString) {
        let (arn, value) = (host.registration.arn.clone(), Some(value.to_string()));
        self.write.push(AttributeChange { arn, attribute, value });
    }

    pub(crate) fn erase(&mut self, host: &Host, attribute: Attribute) {
        self.erase.push(AttributeChange {
            arn: host.registration.arn.clone(),
            attribute,
            value: None,
        });
    }
}
