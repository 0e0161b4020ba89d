//! ECS's call on task definitions.

use super::Fault;
use crate::{TaskSpec, World};

#[derive(Debug)]
pub struct TaskDefinition<'a> {
    pub arn: &'a str,
    pub family: &'a str,
    pub revision: usize,
    pub task: &'a TaskSpec,
}

impl World {
    pub fn describe_task_definition(&self, name: &str) -> Result<TaskDefinition<'_>, Fault> {
        let described = || {
            let revision: usize = name.rsplit(':').next()?.parse().ok()?;
            let found = self.cluster.definitions.get(revision.checked_sub(1)?)?;
            let (arn, family) = (&found.arn, &found.family);
            Some(TaskDefinition { arn, family, revision, task: &found.task })
        };
        described()
            .ok_or_else(|| Fault::new("ClientException", "Unable to describe task definition."))
    }
}
