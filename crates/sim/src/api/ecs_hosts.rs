//! ECS's calls on container instances.

use serde_json::{Value, json};

use super::{Answer, Fault, Request, index_of};
use crate::ecs::{Cluster, Facts, Phase, RESERVED_PORTS, Used};
use crate::{Act, Expression, World};

const MOST_CUSTOM_ATTRIBUTES: usize = 10;

pub(super) fn failure(arn: &Value, reason: &str) -> Value {
    json!({"arn": arn, "reason": reason})
}

impl World {
    pub(super) fn registration(&self, id: &Value) -> Option<usize> {
        index_of(id.as_str()?, self.cluster.registrations.len())
    }

    pub(super) fn list_container_instances(&mut self, request: &Request) -> Result<Answer, Fault> {
        let at = self.read_ms();
        let filter = Some(request.text("filter")).filter(|text| !text.is_empty());
        let filter = filter.map(str::parse::<Expression>).transpose().map_err(Fault::invalid)?;
        let wanted = |facts: &Facts| match request.text("status") {
            "" => facts.status != "INACTIVE",
            status => facts.status == status,
        };
        let listed = |&index: &usize| {
            self.cluster.registrations[index].history.at(at).is_some_and(wanted)
                && filter.as_ref().is_none_or(|f| self.satisfies(f, self.candidate(index)))
        };
        // Each step of a mass drain looks up its host, which must not cost a scan of them all.
        let mut all = match filter.as_ref().and_then(Expression::sole_instance) {
            Some(id) => self
                .ever_found(id)
                .map(|i| self.instances[i].registrations.clone())
                .unwrap_or_default(),
            None => Vec::from_iter(0..self.cluster.registrations.len()),
        };
        all.retain(listed);
        let (page, token) = self.page(request, 100, all)?;
        let arns: Value = page.into_iter().map(Cluster::registration_arn).collect();
        Ok(json!({"containerInstanceArns": arns, "nextToken": token}))
    }

    pub(super) fn describe_container_instances(
        &mut self,
        request: &Request,
    ) -> Result<Answer, Fault> {
        let at = self.read_ms();
        let (mut found, mut failures) = (Vec::new(), Vec::new());
        for id in request.batch("containerInstances", 100)? {
            match self.registration(id).and_then(|index| self.container_instance(index, at)) {
                Some(instance) => found.push(instance),
                None => failures.push(failure(id, "MISSING")),
            }
        }
        Ok(Value::from_iter([("containerInstances", found), ("failures", failures)]))
    }

    fn container_instance(&self, index: usize, at: u64) -> Option<Value> {
        let registration = &self.cluster.registrations[index];
        let facts = registration.history.at(at)?;
        let instance = &self.instances[registration.instance];
        let machine = &instance.machine;
        let resources = |used: &Used| {
            let spec = &machine.host_type;
            let ports = RESERVED_PORTS.iter().chain(&used.ports).map(u16::to_string);
            let first_gpu = if self.unknowns.used_gpus_are_listed { 0 } else { used.gpus };
            let gpus = (first_gpu..spec.gpus).map(|gpu| format!("GPU-{gpu}"));
            let number =
                |name, value| json!({"name": name, "type": "INTEGER", "integerValue": value});
            let set = |name, values: Value| json!({"name": name, "type": "STRINGSET", "stringSetValue": values});
            let usual = [
                number("CPU", spec.cpu - used.cpu),
                number("MEMORY", spec.memory_mib - used.memory_mib),
                set("PORTS", ports.collect()),
                set("PORTS_UDP", json!([])),
            ];
            Value::from_iter(
                usual.into_iter().chain((spec.gpus > 0).then(|| set("GPU", gpus.collect()))),
            )
        };
        let in_phase = |phase| {
            registration.live.iter().filter(|&&t| self.cluster.tasks[t].phase() == phase).count()
        };
        let built_in = machine.built_in.iter().map(|(name, value)| (*name, value));
        let custom = facts.attributes.iter().map(|(name, value)| (name.as_str(), value));
        let attribute = |(name, value): (&str, &String)| match value.as_str() {
            "" => json!({"name": name}),
            value => json!({"name": name, "value": value}),
        };
        let mut attributes: Vec<_> = built_in.chain(custom).map(attribute).collect();
        let capabilities = (0..self.capability_attributes)
            .map(|n| format!("com.amazonaws.ecs.capability.simulated-{n}"));
        attributes.extend(capabilities.map(|name| json!({"name": name})));
        let mut described = json!({
            "containerInstanceArn": Cluster::registration_arn(index),
            "ec2InstanceId": instance.id,
            "capacityProviderName": machine.provider,
            "status": facts.status,
            "agentConnected": registration.connected,
            "registeredAt": self.time_at(registration.registered_at).as_second(),
            "runningTasksCount": in_phase(Phase::Running),
            "pendingTasksCount": in_phase(Phase::Pending),
        });
        // Moved in, as `json!` would copy them.
        described["registeredResources"] = resources(&Used::default());
        described["remainingResources"] = resources(&registration.reserved);
        described["attributes"] = attributes.into();
        Some(described)
    }

    pub(super) fn update_state(&mut self, request: &Request) -> Result<Answer, Fault> {
        let status = ["ACTIVE", "DRAINING"].into_iter().find(|&s| s == request.text("status"));
        let status =
            status.ok_or_else(|| Fault::invalid("The status must be ACTIVE or DRAINING."))?;
        let (mut accepted, mut failures) = (Vec::new(), Vec::new());
        for id in request.batch("containerInstances", 10)? {
            let index = self.registration(id);
            match index.map(|index| (index, self.cluster.registrations[index].facts().status)) {
                None | Some((_, "INACTIVE")) => failures.push(failure(id, "MISSING")),
                Some((_, "DRAINING"))
                    if status == "DRAINING" && self.unknowns.redrain_is_refused =>
                {
                    failures.push(failure(id, "INVALID_STATE"));
                }
                Some((index, "ACTIVE" | "DRAINING")) => accepted.push(index),
                Some(_) => failures.push(failure(id, "INVALID_STATE")),
            }
        }
        if self.unknowns.refusal_is_exception && !failures.is_empty() {
            return Err(Fault::invalid("A container instance can't take that status."));
        }
        for &index in &accepted {
            let registration = &self.cluster.registrations[index];
            if (registration.facts().status, status) == ("ACTIVE", "DRAINING") {
                let host = self.host_view(registration.instance);
                self.record_removal(request, Act::Drained(host));
            }
            self.change_status(index, status, Some(&request.caller));
        }
        let changed =
            accepted.iter().filter_map(|&index| self.container_instance(index, self.now_ms));
        Ok(json!({"containerInstances": changed.collect::<Value>(), "failures": failures}))
    }

    pub(super) fn change_attributes(
        &mut self,
        request: &Request,
        put: bool,
    ) -> Result<Answer, Fault> {
        let legal = |text: &str, extra: &str| {
            let allowed =
                |c: char| c.is_ascii_alphanumeric() || "-_./\\".contains(c) || extra.contains(c);
            (1..=128).contains(&text.len()) && text.chars().all(allowed)
        };
        let mut changes = Vec::new();
        for attribute in request.batch("attributes", 10)? {
            let target = self
                .registration(&attribute["targetId"])
                .filter(|r| self.cluster.present.contains(r));
            let target =
                target.ok_or_else(|| Fault::new("TargetNotFoundException", "No such target."))?;
            let text = |field: &str| attribute[field].as_str().unwrap_or_default();
            if !legal(text("name"), "") || (put && !legal(text("value"), "@: ")) {
                return Err(Fault::invalid("An attribute's name or value is not valid."));
            }
            let present = &self.cluster.registrations[target].facts().attributes;
            if put && present.len() >= MOST_CUSTOM_ATTRIBUTES && !present.contains_key(text("name"))
            {
                return Err(Fault::new("AttributeLimitExceededException", "Too many attributes."));
            }
            changes.push((target, text("name"), text("value")));
        }
        for (target, name, value) in changes {
            self.change(target, |facts| {
                facts.attributes.remove(name);
                facts.attributes.extend(put.then(|| (name.to_owned(), value.to_owned())));
            });
        }
        Ok(json!({"attributes": request.input["attributes"]}))
    }
}
