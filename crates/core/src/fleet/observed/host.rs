//! A host, with the part that each of its tasks plays.

use jiff::{SignedDuration, Timestamp};

use crate::model::{self, Labels, Registration, Task};

pub(crate) struct Host<'a> {
    pub(crate) index: usize,
    pub(crate) ecs: &'a model::Host,
    /// Its tasks that are not stopping, as far as they were read.
    pub(crate) work: Vec<Work<'a>>,
    /// How far a drain has to go, which falls as each task begins to stop and again as it stops.
    /// Daemons and boot-time tasks count only while they are stopping.
    pub(crate) work_left: u32,
}

/// A task that is not stopping.
pub(crate) struct Work<'a> {
    pub(crate) task: &'a Task,
    pub(crate) role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// ECS replaces it when its host drains. With the index of its workload.
    Replica(usize),
    /// It ends with its host. With the index of its workload.
    Daemon(usize),
    /// Its host started it for itself, and it ends with its host.
    Boot,
    Standalone,
    /// It could not be described, or its service could not.
    Unknown,
}

impl Role {
    /// Whether the task is somebody's work. Any other only serves its host, and ends with it.
    pub(crate) fn is_work(self) -> bool {
        !matches!(self, Self::Daemon(_) | Self::Boot)
    }
}

impl<'a> Host<'a> {
    pub(crate) fn id(&self) -> &'a str {
        self.ecs.id()
    }

    pub(crate) fn registration(&self) -> &'a Registration {
        &self.ecs.registration
    }

    pub(crate) fn labels(&self) -> &'a Labels {
        &self.registration().labels
    }

    pub(crate) fn is_sound(&self) -> bool {
        self.registration().is_sound()
    }

    pub(crate) fn is_unread(&self) -> bool {
        self.ecs.is_unread()
    }

    /// The workload of each task that ECS would move off it.
    pub(crate) fn replicas(&self) -> impl Iterator<Item = usize> {
        self.work.iter().filter_map(|work| match work.role {
            Role::Replica(index) => Some(index),
            _ => None,
        })
    }

    pub(crate) fn jobs(&self) -> impl Iterator<Item = &Work<'a>> {
        self.work.iter().filter(|work| work.role == Role::Standalone)
    }

    /// How many daemons and boot-time tasks it runs.
    pub(crate) fn own_tasks(&self) -> usize {
        self.work.iter().filter(|work| !work.role.is_work()).count()
    }

    pub(crate) fn age(&self, now: Timestamp) -> SignedDuration {
        now.duration_since(self.registration().registered_at)
    }
}
