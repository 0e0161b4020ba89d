//! What a launch is for.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::fleet::memory::Cause;
use crate::fleet::placement::Need;

impl Cause {
    pub(super) fn of(need: &Need<'_>) -> Self {
        // A new Rust may hash otherwise, which only ends the back-offs.
        let mut hasher = DefaultHasher::new();
        need.shape.to_string().hash(&mut hasher);
        need.family.inspect(|family| family.hash(&mut hasher));
        if let Some(workload) = need.workload {
            let (service, definition) = (workload.service, workload.definition());
            definition.map(|it| (&it.platform, &it.capabilities)).hash(&mut hasher);
            workload.queries.iter().for_each(|query| query.text.hash(&mut hasher));
            service.strategy.iter().for_each(|share| share.provider.hash(&mut hasher));
            (service.distinct_instance, &service.subnets).hash(&mut hasher);
        }
        let service = need.workload.map(|workload| workload.name().to_owned());
        Self::Tasks { service, needs: Some(hasher.finish() as u32) }
    }

    pub(super) fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Tasks { service, needs: None }, Self::Tasks { service: its, .. }) => {
                service == its
            }
            _ => self == other,
        }
    }

    /// Whether it is for these tasks. The name comes first, as the hash is slow.
    pub(super) fn is_for(&self, need: &Need<'_>) -> bool {
        let name = need.workload.map(|workload| workload.name());
        matches!(self, Self::Tasks { service, .. } if service.as_deref() == name)
            && self.includes(&Self::of(need))
    }

    pub(crate) fn service(&self) -> Option<&str> {
        if let Self::Tasks { service, .. } = self { service.as_deref() } else { None }
    }

    /// In words.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Tasks { service: Some(service), .. } => format!("the tasks of {service}"),
            Self::Tasks { service: None, .. } => "the standalone tasks in the queue".into(),
            Self::Headroom => "the headroom".into(),
            Self::Replacement => "the replacement of its hosts".into(),
            Self::WorkBack => "the work that it takes from another group".into(),
        }
    }
}
