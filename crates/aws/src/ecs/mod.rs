//! Reads and changes a cluster, within ECS's limits on pages, batches and rates.

mod hosts;
mod pacer;
mod services;
mod tasks;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use ballast_core::model::Provider;

use crate::Error;
use crate::api::{Aws, all_pages};
use pacer::Pacer;
pub(crate) use pacer::{Bucket, calls_in};
pub(crate) use services::Definitions;
pub(crate) use tasks::Described;

#[derive(Debug)]
pub(crate) struct Ecs<A> {
    aws: Rc<A>,
    pacer: Option<Pacer>,
    reads: Cell<u32>,
}

impl<A: Aws> Ecs<A> {
    pub(crate) fn new(aws: &Rc<A>) -> Self {
        Self { aws: aws.clone(), pacer: None, reads: Cell::new(0) }
    }

    /// It reads at no more than half of the account's rate.
    pub(crate) fn paced(aws: &Rc<A>) -> Self {
        Self { pacer: Some(Pacer::new()), ..Self::new(aws) }
    }

    /// The cluster's capacity providers, by name.
    pub(crate) async fn providers(&self) -> Result<BTreeMap<String, Provider>, Error> {
        all_pages(async |token| self.aws.describe_capacity_providers(token).await)
            .await
            .map(BTreeMap::from_iter)
    }

    /// How many reads of hosts and tasks were made since this was last asked.
    pub(crate) fn take_reads(&self) -> u32 {
        self.reads.take()
    }

    pub(crate) async fn pace(&self, bucket: Bucket) {
        let counts = matches!(bucket, Bucket::HostsAndTasks);
        self.reads.set(self.reads.get().saturating_add(counts.into()));
        if let Some(pacer) = &self.pacer {
            pacer.take(bucket).await;
        }
    }
}
