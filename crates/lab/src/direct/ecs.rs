//! Calls to ECS.

use ballast_aws::Error;
use ballast_aws::api::{DesiredStatus, EcsApi, HostState, PAGE, Page, Stop};
use ballast_core::model::{
    AttributeChange, Definition, InstanceId, Provider, Registration, Service, Task, short_id,
};
use ballast_sim::World;
use ballast_sim::api::{self, Attribute, Fault, Paging, TaskFilter, check_cluster};

use super::{Direct, convert};

impl Direct {
    async fn ecs<T>(
        &self,
        action: &'static str,
        answer: impl Fn(&mut World) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        self.ecs
            .call(action, |world| check_cluster(&self.cluster).and_then(|()| answer(world)))
            .await
    }
}

impl EcsApi for Direct {
    async fn list_container_instances(
        &self,
        host: Option<&InstanceId>,
        status: Option<HostState>,
        token: Option<String>,
    ) -> Result<Page<String>, Error> {
        let filter = host.map(|id| format!("ec2InstanceId == '{id}'"));
        let (filter, status) = (filter.as_deref(), status.map(HostState::name));
        self.ecs("ecs:ListContainerInstances", |world| {
            Ok(page(world.list_container_instances(filter, status, paging(&token))?, str::to_owned))
        })
        .await
    }

    async fn describe_container_instances(
        &self,
        arns: &[String],
    ) -> Result<Vec<Registration>, Error> {
        self.ecs("ecs:DescribeContainerInstances", |world| {
            Ok(convert::registrations(&world.describe_container_instances(arns)?.found))
        })
        .await
    }

    async fn update_container_instances_state(
        &self,
        arns: &[String],
        state: HostState,
    ) -> Result<(), Error> {
        const ACTION: &str = "ecs:UpdateContainerInstancesState";
        let update = |world: &mut World| {
            Ok(world.update_container_instances_state(self.caller, arns, state.name())?.failures)
        };
        let failures = self.ecs(ACTION, update).await?;
        match failures.iter().find(|failure| failure.reason != "MISSING") {
            Some(failure) => {
                Err(Error::new(ACTION, format!("{}: {}", failure.arn, failure.reason)))
            }
            None => Ok(()),
        }
    }

    async fn put_attributes(&self, changes: &[AttributeChange]) -> Result<(), Error> {
        self.ecs("ecs:PutAttributes", |world| world.put_attributes(&attributes(changes))).await
    }

    async fn delete_attributes(&self, changes: &[AttributeChange]) -> Result<(), Error> {
        self.ecs("ecs:DeleteAttributes", |world| world.delete_attributes(&attributes(changes)))
            .await
    }

    async fn list_tasks(
        &self,
        registration: Option<&str>,
        desired: DesiredStatus,
        token: Option<String>,
    ) -> Result<Page<String>, Error> {
        let filter = TaskFilter {
            container_instance: registration,
            desired_status: Some(desired.name()),
            ..TaskFilter::default()
        };
        self.ecs("ecs:ListTasks", |world| {
            Ok(page(world.list_tasks(filter, paging(&token))?, |arn| short_id(arn).to_owned()))
        })
        .await
    }

    async fn list_tasks_of_family(
        &self,
        family: &str,
        desired: DesiredStatus,
        token: Option<String>,
    ) -> Result<Page<String>, Error> {
        let filter = TaskFilter {
            family: Some(family),
            desired_status: Some(desired.name()),
            ..TaskFilter::default()
        };
        self.ecs("ecs:ListTasks", |world| {
            Ok(page(world.list_tasks(filter, paging(&token))?, |arn| short_id(arn).to_owned()))
        })
        .await
    }

    async fn describe_stops(&self, ids: &[String]) -> Result<Vec<Stop>, Error> {
        self.ecs("ecs:DescribeTasks", |world| {
            let tasks = world.describe_tasks(ids)?.found.into_iter();
            let stops = tasks.filter(|task| task.last_status == "STOPPED").map(|task| Stop {
                task: short_id(task.arn).to_owned(),
                reason: task.stopped_reason.unwrap_or_default(),
                definition_arn: task.definition_arn.to_owned(),
                has_failed: task.stop_code == Some("TaskFailedToStart"),
                pending: (task.stopping_at.filter(|_| task.started_at.is_none()))
                    .map(|at| (task.created_at, at)),
                exited_at: None,
                stopped_at: None,
            });
            Ok(stops.collect())
        })
        .await
    }

    async fn describe_tasks(&self, ids: &[String]) -> Result<Vec<(String, Option<Task>)>, Error> {
        self.ecs("ecs:DescribeTasks", |world| {
            Ok(world.describe_tasks(ids)?.found.into_iter().map(convert::task).collect())
        })
        .await
    }

    async fn get_task_protection(&self, ids: &[String]) -> Result<Vec<String>, Error> {
        self.ecs("ecs:GetTaskProtection", |world| {
            let protected = world.get_task_protection(ids)?.found.into_iter().filter(|t| t.enabled);
            Ok(protected.map(|task| short_id(task.arn).to_owned()).collect())
        })
        .await
    }

    async fn stop_task(&self, id: &str, reason: &str) -> Result<bool, Error> {
        let stop =
            |world: &mut World| Ok(world.stop_task_call(id, reason)?.last_status != "STOPPED");
        self.ecs("ecs:StopTask", stop).await
    }

    async fn list_services(&self, token: Option<String>) -> Result<Page<String>, Error> {
        self.ecs("ecs:ListServices", |world| {
            Ok(page(world.list_services(None, paging(&token))?, str::to_owned))
        })
        .await
    }

    async fn describe_services(&self, names: &[String]) -> Result<Vec<Service>, Error> {
        self.ecs("ecs:DescribeServices", |world| {
            Ok(world
                .describe_services(names)?
                .found
                .into_iter()
                .filter_map(convert::service)
                .collect())
        })
        .await
    }

    async fn describe_task_definition(&self, arn: &str) -> Result<Definition, Error> {
        self.ecs("ecs:DescribeTaskDefinition", |world| {
            Ok(convert::definition(world.describe_task_definition(arn)?.task))
        })
        .await
    }

    async fn describe_capacity_providers(
        &self,
        token: Option<String>,
    ) -> Result<Page<(String, Provider)>, Error> {
        let paging = Paging { size: None, token: token.as_deref() };
        self.ecs("ecs:DescribeCapacityProviders", |world| {
            Ok(page(world.describe_capacity_providers(None, paging)?, convert::provider))
        })
        .await
    }
}

fn paging(token: &Option<String>) -> Paging<'_> {
    Paging { size: Some(PAGE), token: token.as_deref() }
}

pub(super) fn page<T, U>(page: api::Page<T>, convert: impl Fn(T) -> U) -> Page<U> {
    Page::new(page.items.into_iter().map(convert), page.next_token)
}

fn attributes(changes: &[AttributeChange]) -> Vec<Attribute<'_>> {
    let attributes = changes.iter().map(|change| Attribute {
        target: &change.arn,
        name: change.attribute.name(),
        value: change.value.as_deref(),
    });
    attributes.collect()
}
