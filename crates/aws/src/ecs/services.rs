//! Services, and their task definitions.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ballast_core::model::{Definition, Service, Version};
use tokio::time::Instant;

use super::{Bucket, Ecs};
use crate::Error;
use crate::api::{Aws, SMALL_BATCH, all_pages};
use crate::error::{Kind, within};

/// By ARN. A revision never changes, so they are kept between runs.
#[derive(Debug, Default)]
pub(crate) struct Definitions(RefCell<BTreeMap<String, Arc<Definition>>>);

impl Definitions {
    pub(crate) fn all(&self) -> BTreeMap<String, Arc<Definition>> {
        self.0.borrow().clone()
    }

    /// Gives each version that lacks its definition the one that is known, if one is.
    pub(crate) fn give_to(&self, services: &mut [Service]) {
        let versions = services.iter_mut().flat_map(|service| &mut service.versions);
        for version in versions.filter(|version| version.definition.is_none()) {
            version.definition = self.0.borrow().get(&version.definition_arn).cloned();
        }
    }
}

impl<A: Aws> Ecs<A> {
    /// Every EC2 service, without its definitions.
    pub(crate) async fn services(&self) -> Result<Vec<Service>, Error> {
        let page = async |token| {
            self.pace(Bucket::Services).await;
            self.aws.list_services(token).await
        };
        let arns = BTreeSet::from_iter(all_pages(page).await?);
        self.describe_services(&Vec::from_iter(arns)).await
    }

    /// Those of the named services that are active and run on EC2, without their definitions.
    pub(crate) async fn describe_services(&self, names: &[String]) -> Result<Vec<Service>, Error> {
        let mut services = Vec::new();
        for batch in names.chunks(SMALL_BATCH) {
            self.pace(Bucket::Services).await;
            services.extend(self.aws.describe_services(batch).await?);
        }
        Ok(services)
    }

    /// Reads the definition of each version that is `wanted`. One that can't be read is an error,
    /// but doesn't keep the others from being read.
    pub(crate) async fn read_definitions(
        &self,
        services: &mut [Service],
        wanted: fn(&Service, &Version) -> bool,
        known: &Definitions,
        deadline: Option<Instant>,
    ) -> Result<(), Error> {
        let mut versions = Vec::new();
        for service in &*services {
            let all = service.versions.iter();
            let all = all.filter(|v| wanted(service, v) && !v.definition_arn.is_empty());
            // Scale-out needs the daemons' and the short services', so they come first.
            versions.extend(
                all.map(|v| (!service.daemon && v.live >= service.wanted(v), &v.definition_arn)),
            );
        }
        versions.sort();
        let in_use = BTreeSet::from_iter(versions.iter().map(|(_, arn)| *arn));
        known.0.borrow_mut().retain(|arn, _| in_use.contains(arn));

        let mut outcome = Ok(());
        for (_, arn) in versions.iter().filter(|(_, arn)| !known.0.borrow().contains_key(*arn)) {
            let read = async {
                self.pace(Bucket::Definitions).await;
                self.aws.describe_task_definition(arn).await
            };
            let read = match deadline {
                Some(deadline) => within(deadline, "reading the task definitions", read).await,
                None => read.await,
            };
            match read {
                Ok(definition) => {
                    drop(known.0.borrow_mut().insert((*arn).clone(), definition.into()))
                }
                Err(error) if matches!(error.kind, Kind::Other | Kind::Gone) => {
                    outcome = outcome.and(Err(error))
                }
                Err(error) => {
                    // Running out of time says less than the failure that used it up.
                    outcome =
                        if error.is_out_of_time() { outcome.and(Err(error)) } else { Err(error) };
                    break;
                }
            }
        }
        known.give_to(services);
        outcome
    }

    /// Leaves just these `known`.
    pub(crate) async fn read_job_definitions(
        &self,
        arns: &[String],
        known: &Definitions,
    ) -> Result<(), Error> {
        known.0.borrow_mut().retain(|arn, _| arns.contains(arn));
        for arn in arns.iter().filter(|arn| !known.0.borrow().contains_key(*arn)) {
            self.pace(Bucket::Definitions).await;
            let definition = match self.aws.describe_task_definition(arn).await {
                // A pipeline may delete it after each run. Only the task's size is then known.
                Err(error) if error.kind == Kind::Gone => Definition::default(),
                read => read?,
            };
            known.0.borrow_mut().insert(arn.clone(), definition.into());
        }
        Ok(())
    }
}
