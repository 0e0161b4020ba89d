//! Calls to ECS.

use aws_sdk_ecs::types::{self, Failure, TargetType};
use ballast_core::model::{
    AttributeChange, Definition, InstanceId, Provider, Registration, Service, Task, short_id,
};

use super::{Sdk, definitions, hosts, providers, services, tasks};
use crate::Error;
use crate::api::{DesiredStatus, EcsApi, HostState, PAGE, Page, Stop};

impl EcsApi for Sdk {
    async fn list_container_instances(
        &self,
        host: Option<&InstanceId>,
        status: Option<HostState>,
        token: Option<String>,
    ) -> Result<Page<String>, Error> {
        let request = self.ecs().list_container_instances().cluster(&self.cluster);
        let request = request.set_filter(host.map(|id| format!("ec2InstanceId == '{id}'")));
        let request = request.set_status(status.map(|status| status.name().into()));
        let page = request.max_results(PAGE as i32).set_next_token(token).send().await;
        let page = page.map_err(Error::of("ecs:ListContainerInstances"))?;
        Ok(Page::new(page.container_instance_arns.unwrap_or_default(), page.next_token))
    }

    async fn describe_container_instances(
        &self,
        arns: &[String],
    ) -> Result<Vec<Registration>, Error> {
        const ACTION: &str = "ecs:DescribeContainerInstances";
        let request = self.ecs().describe_container_instances().cluster(&self.cluster);
        let request = request.include(types::ContainerInstanceField::ContainerInstanceHealth);
        let reply = request.set_container_instances(Some(arns.to_vec())).send().await;
        let reply = reply.map_err(Error::of(ACTION))?;
        check(ACTION, reply.failures(), &["MISSING"])?;
        Ok(hosts::convert(reply.container_instances()))
    }

    /// ECS reports a refusal in either of two ways.
    async fn update_container_instances_state(
        &self,
        arns: &[String],
        state: HostState,
    ) -> Result<(), Error> {
        const ACTION: &str = "ecs:UpdateContainerInstancesState";
        let request = self.ecs().update_container_instances_state().cluster(&self.cluster);
        let request = request.set_container_instances(Some(arns.to_vec()));
        let reply = request.status(state.name().into()).send().await.map_err(Error::of(ACTION))?;
        check(ACTION, reply.failures(), &["MISSING"])
    }

    async fn put_attributes(&self, changes: &[AttributeChange]) -> Result<(), Error> {
        const ACTION: &str = "ecs:PutAttributes";
        let request = self.ecs().put_attributes().cluster(&self.cluster);
        let request = request.set_attributes(Some(attributes(ACTION, changes)?));
        request.send().await.map(drop).map_err(Error::of(ACTION))
    }

    async fn delete_attributes(&self, changes: &[AttributeChange]) -> Result<(), Error> {
        const ACTION: &str = "ecs:DeleteAttributes";
        let request = self.ecs().delete_attributes().cluster(&self.cluster);
        let request = request.set_attributes(Some(attributes(ACTION, changes)?));
        request.send().await.map(drop).map_err(Error::of(ACTION))
    }

    async fn list_tasks(
        &self,
        registration: Option<&str>,
        desired: DesiredStatus,
        token: Option<String>,
    ) -> Result<Page<String>, Error> {
        let request = self.ecs().list_tasks().cluster(&self.cluster);
        let request = request.set_container_instance(registration.map(Into::into));
        let request = request.desired_status(match desired {
            DesiredStatus::Running => types::DesiredStatus::Running,
            DesiredStatus::Stopped => types::DesiredStatus::Stopped,
        });
        let page = request.max_results(PAGE as i32).set_next_token(token).send().await;
        let page = page.map_err(Error::of("ecs:ListTasks"))?;
        let ids = page.task_arns.iter().flatten().map(|arn| short_id(arn).to_owned());
        Ok(Page::new(ids, page.next_token))
    }

    async fn list_tasks_of_family(
        &self,
        family: &str,
        desired: DesiredStatus,
        token: Option<String>,
    ) -> Result<Page<String>, Error> {
        let request = self.ecs().list_tasks().cluster(&self.cluster).family(family);
        let request = request.desired_status(desired.name().into());
        let page = request.max_results(PAGE as i32).set_next_token(token).send().await;
        let page = page.map_err(Error::of("ecs:ListTasks"))?;
        let ids = page.task_arns.iter().flatten().map(|arn| short_id(arn).to_owned());
        Ok(Page::new(ids, page.next_token))
    }

    async fn describe_stops(&self, ids: &[String]) -> Result<Vec<Stop>, Error> {
        Ok(self.tasks(ids).await?.iter().filter_map(tasks::stop).collect())
    }

    async fn describe_tasks(&self, ids: &[String]) -> Result<Vec<(String, Option<Task>)>, Error> {
        Ok(self.tasks(ids).await?.iter().map(tasks::convert).collect())
    }

    async fn get_task_protection(&self, ids: &[String]) -> Result<Vec<String>, Error> {
        const ACTION: &str = "ecs:GetTaskProtection";
        let request = self.ecs().get_task_protection().cluster(&self.cluster);
        let reply =
            request.set_tasks(Some(ids.to_vec())).send().await.map_err(Error::of(ACTION))?;
        check(ACTION, reply.failures(), &["MISSING", "TASK_NOT_VALID"])?;
        let protected = reply.protected_tasks().iter().filter(|task| task.protection_enabled());
        Ok(protected.filter_map(|task| Some(short_id(task.task_arn()?).to_owned())).collect())
    }

    async fn stop_task(&self, id: &str, reason: &str) -> Result<bool, Error> {
        let request = self.ecs().stop_task().cluster(&self.cluster).task(id).reason(reason);
        let reply = request.send().await.map_err(Error::of("ecs:StopTask"))?;
        Ok(!reply.task().is_some_and(tasks::has_stopped))
    }

    async fn list_services(&self, token: Option<String>) -> Result<Page<String>, Error> {
        let request = self.ecs().list_services().cluster(&self.cluster).max_results(PAGE as i32);
        let page = request.set_next_token(token).send().await;
        let page = page.map_err(Error::of("ecs:ListServices"))?;
        Ok(Page::new(page.service_arns.unwrap_or_default(), page.next_token))
    }

    async fn describe_services(&self, names: &[String]) -> Result<Vec<Service>, Error> {
        const ACTION: &str = "ecs:DescribeServices";
        let request = self.ecs().describe_services().cluster(&self.cluster);
        let request = request.include(aws_sdk_ecs::types::ServiceField::Tags);
        let reply = request.set_services(Some(names.to_vec())).send().await;
        let reply = reply.map_err(Error::of(ACTION))?;
        check(ACTION, reply.failures(), &["MISSING"])?;
        let on_ec2 = reply.services().iter().filter(|service| services::runs_on_ec2(service));
        Ok(on_ec2.map(services::convert).collect())
    }

    async fn describe_task_definition(&self, arn: &str) -> Result<Definition, Error> {
        const ACTION: &str = "ecs:DescribeTaskDefinition";
        let reply = self.ecs().describe_task_definition().task_definition(arn).send().await;
        let definition = reply.map_err(Error::of(ACTION))?.task_definition;
        let definition = definition.ok_or_else(|| Error::new(ACTION, "the reply is empty"))?;
        Ok(definitions::convert(&definition))
    }

    async fn describe_capacity_providers(
        &self,
        token: Option<String>,
    ) -> Result<Page<(String, Provider)>, Error> {
        let request = self.ecs().describe_capacity_providers().cluster(&self.cluster);
        let page = request.set_next_token(token).send().await;
        let page = page.map_err(Error::of("ecs:DescribeCapacityProviders"))?;
        let providers = page.capacity_providers.iter().flatten().map(providers::convert);
        Ok(Page::new(providers, page.next_token))
    }
}

impl Sdk {
    /// DescribeTasks, as ECS answers it.
    pub(crate) async fn tasks(&self, ids: &[String]) -> Result<Vec<types::Task>, Error> {
        const ACTION: &str = "ecs:DescribeTasks";
        let request = self.ecs().describe_tasks().cluster(&self.cluster);
        let reply =
            request.set_tasks(Some(ids.to_vec())).send().await.map_err(Error::of(ACTION))?;
        check(ACTION, reply.failures(), &["MISSING"])?;
        Ok(reply.tasks.unwrap_or_default())
    }
}

fn attributes(
    action: &'static str,
    changes: &[AttributeChange],
) -> Result<Vec<types::Attribute>, Error> {
    let attribute = |change: &AttributeChange| {
        types::Attribute::builder()
            .name(change.attribute.name())
            .set_value(change.value.clone())
            .target_type(TargetType::ContainerInstance)
            .target_id(&change.arn)
            .build()
            .map_err(|error| Error::new(action, error.to_string()))
    };
    changes.iter().map(attribute).collect()
}

/// Fails for any entry of `failures[]` whose reason is not among the `harmless`.
fn check(action: &'static str, failures: &[Failure], harmless: &[&str]) -> Result<(), Error> {
    let reason = |failure: &Failure| failure.reason.clone().unwrap_or_default();
    match failures.iter().find(|failure| !harmless.contains(&reason(failure).as_str())) {
        None => Ok(()),
        Some(failure) => Err(Error::new(
            action,
            format!("{}: {}", failure.arn().unwrap_or("?"), reason(failure)),
        )),
    }
}
