//! Auto Scaling's calls that change something.

use serde_json::json;

use super::{Answer, Fault, Request};
use crate::autoscaling::{State, token};
use crate::record::Fate;
use crate::{Act, HOOK, World};

impl World {
    /// The instance whose lifecycle action a call names.
    fn waiting_instance(&mut self, request: &Request) -> Result<usize, Fault> {
        let (given, id) = (request.text("LifecycleActionToken"), request.text("InstanceId"));
        if given.len() != 36 && (!given.is_empty() || id.is_empty()) {
            let why = "A token of 36 characters, or an instance id, is required.";
            return Err(Fault::validation(why));
        }
        let index = match given.rsplit_once('-') {
            Some((_, number)) => {
                self.find(&format!("i-00000{number}")).filter(|&i| token(i) == given)
            }
            None => self.find(id),
        };
        let index = index.filter(|&index| {
            self.group_of(index).is_some_and(|g| g.name == request.text("AutoScalingGroupName"))
                && request.text("LifecycleHookName") == HOOK
        });
        let hook = index.and_then(|index| self.group_of(index)?.hook.as_ref());
        let by_hand = hook.is_some_and(|hook| hook.played_by_hand);
        if let Some(index) = index.filter(|&index| by_hand && self.instances[index].counts()) {
            self.begin_termination(index);
        }
        index.filter(|&i| matches!(self.instances[i].state, State::Wait { .. })).ok_or_else(|| {
            let with = if given.is_empty() {
                format!("instance ID {id}")
            } else {
                format!("token {given}")
            };
            Fault::validation(format!("No active Lifecycle Action found with {with}"))
        })
    }

    pub(super) fn heartbeat(&mut self, request: &Request) -> Result<Answer, Fault> {
        let index = self.waiting_instance(request)?;
        self.set_state(index, State::Wait { heartbeat_at: self.now() });
        Ok(json!({}))
    }

    pub(super) fn complete(&mut self, request: &Request) -> Result<Answer, Fault> {
        if request.text("LifecycleActionResult") != "CONTINUE" {
            return Err(Fault::validation("The simulator has only the result CONTINUE."));
        }
        let index = self.waiting_instance(request)?;
        self.end(index, Fate::Released);
        Ok(json!({}))
    }

    pub(super) fn set_desired_capacity(&mut self, request: &Request) -> Result<Answer, Fault> {
        let group = self.group_index(request.text("AutoScalingGroupName"));
        let within_bounds = |&(group, desired): &(usize, u32)| {
            (self.groups[group].min..=self.groups[group].max).contains(&desired)
        };
        let asked = group.zip(request.text("DesiredCapacity").parse().ok());
        let Some((group, desired)) = asked.filter(within_bounds) else {
            self.record.out_of_bounds += 1;
            let why = "The group is unknown, or the capacity is outside its bounds.";
            return Err(Fault::validation(why));
        };
        let before = std::mem::replace(&mut self.groups[group].desired, desired);
        if desired < before.min(self.groups[group].members.len() as u32) {
            self.record_removal(request, Act::Shrank);
        }
        self.note_group(group, format!("is set from {before} to {desired} hosts"));
        Ok(json!({}))
    }

    pub(super) fn change_tags(&mut self, request: &Request, put: bool) -> Result<Answer, Fault> {
        let field = |nth: usize, name| request.text(&format!("Tags.member.{nth}.{name}"));
        for nth in (1..).take_while(|&nth| !field(nth, "Key").is_empty()) {
            let group = self.group_index(field(nth, "ResourceId"));
            let group = group.filter(|_| field(nth, "ResourceType") == "auto-scaling-group");
            let group = group.ok_or_else(|| Fault::validation("The group does not exist."))?;
            let (tags, key) = (&mut self.groups[group].tags, field(nth, "Key"));
            match put {
                true => tags.insert(key.to_owned(), field(nth, "Value").to_owned()),
                false => tags.remove(key),
            };
        }
        Ok(json!({}))
    }

    pub(super) fn terminate_call(&mut self, request: &Request) -> Result<Answer, Fault> {
        let id = request.text("InstanceId");
        let member = self.find(id).filter(|&index| self.instances[index].counts());
        let Some((index, group)) = member.and_then(|i| Some((i, self.group_of(i)?))) else {
            return Err(Fault::validation(format!(
                "No managed instance found for instance ID {id}"
            )));
        };
        if self.instances[index].state == State::Pending {
            let why = "The activity that launches the instance is in progress.";
            return Err(Fault::new("ScalingActivityInProgress", why));
        }
        let decrement = request.text("ShouldDecrementDesiredCapacity") == "true";
        if decrement && group.desired <= group.min {
            self.record.out_of_bounds += 1;
            let why = "Terminating without replacement would violate the group's minimum.";
            return Err(Fault::validation(why));
        }
        let is_silent = group.hook.as_ref().is_some_and(|hook| hook.played_by_hand);
        self.record_removal(request, Act::Terminated(self.host_view(index)));
        self.terminate(id, decrement);
        if is_silent {
            self.send_notice(index);
        }
        self.instances[index].retired_by = Some(request.caller.clone());
        Ok(json!({}))
    }
}
