//! ECS's call on task definitions.

use super::Fault;
use crate::{GpuUse, TaskSpec, World};

#[derive(Debug)]
pub struct TaskDefinition<'a> {
    pub arn: &'a str,
    pub family: &'a str,
    pub revision: usize,
    pub task: &'a TaskSpec,
}

impl TaskSpec {
    /// The `value` of each container's GPU requirement, for those that have one. It is empty for
    /// a shared GPU, which both containers ask for.
    pub fn gpu_requirements(&self) -> Vec<String> {
        match self.gpu_use {
            GpuUse::Whole => Vec::from_iter((self.gpus > 0).then(|| self.gpus.to_string())),
            GpuUse::All => vec!["ALL".to_owned()],
            GpuUse::Shared { .. } => vec![String::new(); 2],
        }
    }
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
