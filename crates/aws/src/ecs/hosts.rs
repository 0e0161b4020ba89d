//! Container instances.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use aws_sdk_ecs::types::{self, ContainerInstance, ContainerInstanceStatus, TargetType};
use ballast_core::fleet::{Labels, Note};
use ballast_core::model::{Host, InstanceId, Notes, Port, Registration, Resources, Status};

use super::{Bucket, Ecs, PAGE, SMALL_BATCH, check, next_page};
use crate::Error;
use crate::config::{timestamp, unsigned};

impl Ecs {
    /// Every host of the cluster, with each registration's labels, or an error: never a part.
    pub(crate) async fn hosts(&self) -> Result<(Vec<Host>, BTreeMap<String, Arc<Labels>>), Error> {
        let (mut registrations, mut token, mut shared) = (Vec::new(), None, Shared::default());
        loop {
            let (arns, next) = self.list_page(None, None, token).await?;
            registrations.extend(self.describe_sharing(&arns, &mut shared).await?);
            token = next;
            if token.is_none() {
                return Ok((Host::gather(registrations), shared.labels_by_arn));
            }
        }
    }

    /// The ARNs of the registrations of one instance or of all, in one state or in any but INACTIVE.
    pub(crate) async fn list_registrations(
        &self,
        host: Option<&InstanceId>,
        status: Option<ContainerInstanceStatus>,
    ) -> Result<Vec<String>, Error> {
        let (mut all, mut token) = (Vec::new(), None);
        loop {
            let (arns, next) = self.list_page(host, status.clone(), token).await?;
            all.extend(arns);
            token = next;
            if token.is_none() {
                return Ok(all);
            }
        }
    }

    /// One page of those, and the next page's token.
    async fn list_page(
        &self,
        host: Option<&InstanceId>,
        status: Option<ContainerInstanceStatus>,
        token: Option<String>,
    ) -> Result<(Vec<String>, Option<String>), Error> {
        self.pace(Bucket::HostsAndTasks).await;
        let request = self.client.list_container_instances().cluster(&self.cluster);
        let filter = host.map(|id| format!("ec2InstanceId == '{id}'"));
        let request = request.max_results(PAGE as i32).set_filter(filter).set_status(status);
        let page = request.set_next_token(token).send().await;
        let page = page.map_err(Error::of("ecs:ListContainerInstances"))?;
        Ok((page.container_instance_arns.unwrap_or_default(), next_page(page.next_token)))
    }

    /// Leaves out those that ECS doesn't know.
    pub(crate) async fn describe_registrations(
        &self,
        arns: &[String],
    ) -> Result<Vec<Registration>, Error> {
        self.describe_sharing(arns, &mut Shared::default()).await
    }

    /// Makes no call for no ARNs, which ECS would refuse.
    async fn describe_sharing(
        &self,
        arns: &[String],
        shared: &mut Shared,
    ) -> Result<Vec<Registration>, Error> {
        const ACTION: &str = "ecs:DescribeContainerInstances";
        let mut registrations = Vec::new();
        for batch in arns.chunks(PAGE) {
            self.pace(Bucket::HostsAndTasks).await;
            let request = self.client.describe_container_instances().cluster(&self.cluster);
            let reply = request.set_container_instances(Some(batch.to_vec())).send().await;
            let reply = reply.map_err(Error::of(ACTION))?;
            check(ACTION, reply.failures(), &["MISSING"])?;
            registrations.extend(reply.container_instances().iter().map(|i| shared.convert(i)));
        }
        Ok(registrations)
    }

    /// Sets registrations to ACTIVE or DRAINING. ECS reports a refusal in either of two ways.
    pub(crate) async fn set_status(
        &self,
        arns: &[String],
        status: ContainerInstanceStatus,
    ) -> Result<(), Error> {
        const ACTION: &str = "ecs:UpdateContainerInstancesState";
        for batch in arns.chunks(SMALL_BATCH) {
            let request = self.client.update_container_instances_state().cluster(&self.cluster);
            let request = request.set_container_instances(Some(batch.to_vec()));
            let reply = request.status(status.clone()).send().await.map_err(Error::of(ACTION))?;
            check(ACTION, reply.failures(), &["MISSING"])?;
        }
        Ok(())
    }

    pub(crate) async fn write_notes(&self, notes: &[Note]) -> Result<(), Error> {
        const ACTION: &str = "ecs:PutAttributes";
        for batch in notes.chunks(SMALL_BATCH) {
            let request = self.client.put_attributes().cluster(&self.cluster);
            let request = request.set_attributes(Some(attributes(ACTION, batch)?));
            request.send().await.map_err(Error::of(ACTION))?;
        }
        Ok(())
    }

    pub(crate) async fn erase_notes(&self, notes: &[Note]) -> Result<(), Error> {
        const ACTION: &str = "ecs:DeleteAttributes";
        for batch in notes.chunks(SMALL_BATCH) {
            let request = self.client.delete_attributes().cluster(&self.cluster);
            let request = request.set_attributes(Some(attributes(ACTION, batch)?));
            request.send().await.map_err(Error::of(ACTION))?;
        }
        Ok(())
    }
}

fn attributes(action: &'static str, notes: &[Note]) -> Result<Vec<types::Attribute>, Error> {
    let attribute = |note: &Note| {
        types::Attribute::builder()
            .name(note.attribute.name())
            .set_value(note.value.clone())
            .target_type(TargetType::ContainerInstance)
            .target_id(&note.arn)
            .build()
            .map_err(|error| Error::new(action, error.to_string()))
    };
    notes.iter().map(attribute).collect()
}

/// Values that thousands of hosts have in common, kept once.
#[derive(Default)]
struct Shared {
    names: BTreeSet<Arc<str>>,
    ports: BTreeSet<Arc<[Port]>>,
    labels: BTreeSet<Arc<Labels>>,
    labels_by_arn: BTreeMap<String, Arc<Labels>>,
}

impl Shared {
    fn convert(&mut self, instance: &ContainerInstance) -> Registration {
        let arn = instance.container_instance_arn().unwrap_or_default();
        let attributes =
            || instance.attributes().iter().map(|a| (a.name(), a.value().unwrap_or("")));
        let labels = Arc::new(Labels::read(attributes(), instance.capacity_provider_name()));
        let labels = self.labels.get(&labels).cloned().unwrap_or(labels);
        self.labels.insert(labels.clone());
        self.labels_by_arn.insert(arn.to_owned(), labels);
        let mut named = |wanted: &str| {
            let value = attributes().find(|&(name, _)| name == wanted).map_or("", |(_, v)| v);
            intern(&mut self.names, value)
        };
        // A pending task may be in both counts. Too many is the safe side.
        let task_count =
            unsigned(instance.running_tasks_count()) + unsigned(instance.pending_tasks_count());
        // Replies have been seen without the remaining resources.
        let remaining = match instance.remaining_resources() {
            [] if task_count == 0 => instance.registered_resources(),
            remaining => remaining,
        };
        Registration {
            arn: arn.to_owned(),
            host_id: instance.ec2_instance_id().filter(|id| !id.is_empty()).unwrap_or(arn).into(),
            status: match instance.status() {
                Some("ACTIVE") => Status::Active,
                Some("DRAINING") => Status::Draining,
                Some("INACTIVE" | "DEREGISTERING" | "REGISTRATION_FAILED") => Status::Defunct,
                // REGISTERING, or a state new to Ballast: no room, and no early release.
                _ => Status::Registering,
            },
            connected: instance.agent_connected(),
            registered_at: instance.registered_at().map(timestamp).unwrap_or_default(),
            registered: amounts(instance.registered_resources()),
            remaining: amounts(remaining),
            task_count,
            zone: named("ecs.availability-zone"),
            instance_type: named("ecs.instance-type"),
            notes: Notes::read(attributes()),
            taken_ports: intern(&mut self.ports, &taken_ports(remaining)),
        }
    }
}

fn intern<T: Ord + ?Sized>(known: &mut BTreeSet<Arc<T>>, value: &T) -> Arc<T>
where
    for<'a> &'a T: Into<Arc<T>>,
{
    known.get(value).cloned().unwrap_or_else(|| {
        let value: Arc<T> = value.into();
        known.insert(value.clone());
        value
    })
}

fn find<'a>(resources: &'a [types::Resource], name: &str) -> Option<&'a types::Resource> {
    resources.iter().find(|resource| resource.name() == Some(name))
}

fn amounts(resources: &[types::Resource]) -> Resources {
    let amount = |name| unsigned(find(resources, name).map(types::Resource::integer_value));
    let gpus = find(resources, "GPU").map_or(0, |gpus| gpus.string_set_value().len() as u32);
    Resources { gpus, cpu: amount("CPU"), memory_mib: amount("MEMORY") }
}

/// Though listed under the remaining resources, these are the ports in use.
fn taken_ports(remaining: &[types::Resource]) -> Vec<Port> {
    let numbers = |name| {
        let texts = find(remaining, name).into_iter().flat_map(types::Resource::string_set_value);
        texts.filter_map(|port| port.parse().ok())
    };
    numbers("PORTS").map(Port::Tcp).chain(numbers("PORTS_UDP").map(Port::Udp)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_remaining_resources_only_an_idle_host_has_room() {
        for (tasks, free) in [(0, 2048), (1, 0)] {
            let cpu = types::Resource::builder().name("CPU").integer_value(2048).build();
            let instance = ContainerInstance::builder().registered_resources(cpu);
            let instance = instance.running_tasks_count(tasks).build();
            assert_eq!(Shared::default().convert(&instance).remaining.cpu, free);
        }
    }
}
