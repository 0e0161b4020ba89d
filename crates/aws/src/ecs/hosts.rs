//! Container instances.

use ballast_core::model::{AttributeChange, Host, InstanceId, Registration};

use super::{Bucket, Ecs};
use crate::Error;
use crate::api::{Aws, HostState, PAGE, Page, SMALL_BATCH, all_pages};
use crate::error::Kind;

impl<A: Aws> Ecs<A> {
    /// Every host of the cluster, or an error: never a part.
    pub(crate) async fn hosts(&self) -> Result<Vec<Host>, Error> {
        let described = async |token| {
            let Page { items, next } = self.list_page(None, None, token).await?;
            Ok(Page { items: self.describe_registrations(&items).await?, next })
        };
        all_pages(described).await.map(Host::gather)
    }

    /// The ARNs of the registrations of one instance or of all, in one state or in any but INACTIVE.
    pub(crate) async fn list_registrations(
        &self,
        host: Option<&InstanceId>,
        status: Option<HostState>,
    ) -> Result<Vec<String>, Error> {
        all_pages(async |token| self.list_page(host, status, token).await).await
    }

    async fn list_page(
        &self,
        host: Option<&InstanceId>,
        status: Option<HostState>,
        token: Option<String>,
    ) -> Result<Page<String>, Error> {
        self.pace(Bucket::HostsAndTasks).await;
        self.aws.list_container_instances(host, status, token).await
    }

    /// Leaves out those that ECS doesn't know. Makes no call for no ARNs, which ECS would refuse.
    pub(crate) async fn describe_registrations(
        &self,
        arns: &[String],
    ) -> Result<Vec<Registration>, Error> {
        let mut registrations = Vec::new();
        for batch in arns.chunks(PAGE) {
            self.pace(Bucket::HostsAndTasks).await;
            registrations.extend(self.aws.describe_container_instances(batch).await?);
        }
        Ok(registrations)
    }

    pub(crate) async fn set_status(&self, arns: &[String], state: HostState) -> Result<(), Error> {
        for batch in arns.chunks(SMALL_BATCH) {
            self.aws.update_container_instances_state(batch, state).await?;
        }
        Ok(())
    }

    pub(crate) async fn put_attributes(&self, changes: &[AttributeChange]) -> Result<(), Error> {
        change_attributes(changes, async |batch| self.aws.put_attributes(batch).await).await
    }

    pub(crate) async fn delete_attributes(&self, changes: &[AttributeChange]) -> Result<(), Error> {
        change_attributes(changes, async |batch| self.aws.delete_attributes(batch).await).await
    }
}

/// A host that has gone needs no change, but fails its whole batch, and ECS doesn't say which it is.
async fn change_attributes(
    changes: &[AttributeChange],
    call: impl AsyncFn(&[AttributeChange]) -> Result<(), Error>,
) -> Result<(), Error> {
    let is_applied = async |batch| match call(batch).await {
        Err(error) if error.kind == Kind::Gone => Ok(false),
        result => result.map(|()| true),
    };
    for batch in changes.chunks(SMALL_BATCH) {
        if !is_applied(batch).await? && batch.len() > 1 {
            for one in batch.chunks(1) {
                is_applied(one).await?;
            }
        }
    }
    Ok(())
}
