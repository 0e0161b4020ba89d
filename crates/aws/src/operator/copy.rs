//! What a copy of the cluster needs, and a plan doesn't.

use ballast_core::model::Snapshot;

use super::Operator;
use crate::Error;
use crate::ecs::Definitions;

impl Operator {
    /// Adds the task definitions of the services that want no task now. A replay may give them some.
    pub async fn read_idle_definitions(&self, snapshot: &mut Snapshot) -> Result<(), Error> {
        let (services, known) = (&mut snapshot.services, Definitions::default());
        self.ecs.read_definitions(services, |it, _| it.definition().is_none(), &known, None).await
    }
}
