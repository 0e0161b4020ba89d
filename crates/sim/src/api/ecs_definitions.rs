//! ECS's call on task definitions.

use serde_json::{Value, json};

use super::{Answer, Fault, Request};
use crate::ecs::Definition;
use crate::{Expression, World};

pub(super) fn member_of(expression: &Expression) -> Value {
    json!({"type": "memberOf", "expression": expression.to_string()})
}

impl World {
    pub(super) fn describe_task_definition(&self, request: &Request) -> Result<Answer, Fault> {
        let revision = request.text("taskDefinition").rsplit(':').next();
        let index = revision.and_then(|revision| revision.parse::<usize>().ok()?.checked_sub(1));
        let Some((index, definition)) =
            index.and_then(|i| Some((i, self.cluster.definitions.get(i)?)))
        else {
            return Err(Fault::new("ClientException", "Unable to describe task definition."));
        };
        let Definition { family, task: spec } = definition;
        // Two containers share the size, as a task is placed whole.
        let share = |total: u32, first: bool| if first { total - total / 4 } else { total / 4 };
        let container = |first: bool| {
            let size = |total| (!spec.task_level).then(|| share(total, first));
            let port = json!({"containerPort": 8080, "hostPort": spec.port.unwrap_or(0), "protocol": "tcp"});
            let gpus = json!({"type": "GPU", "value": spec.gpus.to_string()});
            json!({
                "name": if first { "app" } else { "sidecar" },
                "cpu": size(spec.cpu).unwrap_or(0),
                "memory": size(spec.memory_mib),
                "portMappings": first.then_some(port).as_slice(),
                "resourceRequirements": (first && spec.gpus > 0).then_some(gpus).as_slice(),
            })
        };
        let platform = spec.requires.architecture.map(|architecture| {
            let architecture = architecture.name().to_uppercase();
            json!({"cpuArchitecture": architecture, "operatingSystemFamily": "LINUX"})
        });
        Ok(json!({"taskDefinition": {
            "taskDefinitionArn": self.cluster.definition_arn(index),
            "family": family,
            "revision": index + 1,
            "runtimePlatform": platform,
            "placementConstraints": spec.requires.member_of.iter().map(member_of).collect::<Value>(),
            "networkMode": if spec.awsvpc { "awsvpc" } else { "bridge" },
            "cpu": spec.task_level.then(|| spec.cpu.to_string()),
            "memory": spec.task_level.then(|| spec.memory_mib.to_string()),
            "containerDefinitions": [container(true), container(false)],
        }}))
    }
}
