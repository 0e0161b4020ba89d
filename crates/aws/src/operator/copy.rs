//! What a copy of the cluster needs, and a plan doesn't.

use std::collections::BTreeSet;

use aws_sdk_ecs::types::{PlacementStrategyType, Service};
use ballast_core::model::Snapshot;

use super::Operator;
use crate::Error;
use crate::api::SMALL_BATCH;
use crate::ecs::Definitions;

impl Operator {
    /// Adds the task definitions of the services that want no task now. A replay may give them some.
    pub async fn read_idle_definitions(&self, snapshot: &mut Snapshot) -> Result<(), Error> {
        let (services, known) = (&mut snapshot.services, Definitions::default());
        self.ecs.read_definitions(services, |it, _| it.definition().is_none(), &known, None).await
    }

    /// Those of the services that binpack, before or after they spread over zones.
    pub async fn services_that_binpack(&self, names: &[String]) -> Result<BTreeSet<String>, Error> {
        let request = self.sdk.ecs().describe_services();
        let request = request.cluster(self.cluster.as_str());
        let binpacks = |service: &Service| {
            let mut strategy = service.placement_strategy().iter();
            strategy.any(|step| step.r#type() == Some(&PlacementStrategyType::Binpack))
        };
        let mut found = BTreeSet::new();
        for batch in names.chunks(SMALL_BATCH) {
            let reply = request.clone().set_services(Some(batch.to_vec())).send().await;
            let services = reply.map_err(Error::of("ecs:DescribeServices"))?.services;
            let services = services.into_iter().flatten().filter(binpacks);
            found.extend(services.filter_map(|service| service.service_name));
        }
        Ok(found)
    }
}
