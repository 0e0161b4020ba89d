//! The reads that are made only when a decision says that it lacks them.

use ballast_core::fleet::{Fleet, Lacks};
use ballast_core::model::{Resource, Service, Utilization};
use tokio::time::Instant;

use super::Observer;
use crate::Error;
use crate::api::{Aws, Stop, all_pages};
use crate::error::{Kind, within};

/// What is read can hold a host, and the one that takes its place then lacks a read too.
const MOST_ROUNDS: usize = 5;

/// What this run has asked for. No read is repeated, whether or not it succeeded.
#[derive(Default)]
pub(super) struct Asked {
    services: bool,
    utilization: bool,
    failures: bool,
    job_definitions: bool,
    /// All the reads of protection share this deadline.
    protection_by: Option<Instant>,
    protection_failed: bool,
}

impl<A: Aws> Observer<'_, A> {
    /// Decides, reads what the decision `lacks`, and only then decides again.
    pub(in crate::scaler) async fn decide<T>(
        &mut self,
        decide: impl Fn(&Fleet<'_>) -> T,
        lacks: impl Fn(&T) -> Lacks,
    ) -> T {
        let mut decided = decide(&Fleet::new(&self.snapshot));
        for _ in 0..MOST_ROUNDS {
            if !self.read_lacking(lacks(&decided)).await {
                break;
            }
            decided = decide(&Fleet::new(&self.snapshot));
        }
        decided
    }

    /// False if there is nothing new to ask for.
    async fn read_lacking(&mut self, lacks: Lacks) -> bool {
        let protection = !lacks.protection.is_empty() && !self.asked.protection_failed;
        let services = !lacks.services.is_empty() && !self.asked.services;
        let utilization = lacks.utilization && !self.asked.utilization;
        let failures = !lacks.failures.is_empty() && !self.asked.failures;
        let job_definitions = !lacks.job_definitions.is_empty() && !self.asked.job_definitions;
        if job_definitions {
            self.read_job_definitions(&lacks.job_definitions).await;
        }
        if protection {
            self.read_protection(&lacks.protection).await;
        }
        if services {
            self.read_services_again(&lacks.services).await;
        }
        if utilization {
            self.read_utilization().await;
        }
        if failures {
            self.read_failures(&lacks.failures).await;
        }
        protection || services || utilization || failures || job_definitions
    }

    async fn read_job_definitions(&mut self, arns: &[String]) {
        self.asked.job_definitions = true;
        let known = &self.scaler.job_definitions;
        let read = self.ecs.read_job_definitions(arns, known);
        let read = within(self.soon(), "reading the task definitions of jobs", read).await;
        self.snapshot.job_definitions = known.all();
        self.optional(read);
    }

    async fn read_failures(&mut self, ids: &[String]) {
        self.asked.failures = true;
        let read = within(self.soon(), "reading the stopped tasks", async {
            for host in
                self.snapshot.hosts.iter_mut().filter(|it| ids.iter().any(|id| id == it.id()))
            {
                let stops = self.ecs.some_stops_on(&host.registration.arn).await?;
                let failure = |stop: Stop| stop.into_failure(host.registration.registered_at);
                host.failed_tasks = Some(stops.into_iter().filter_map(failure).collect());
            }
            Ok(())
        });
        let read = read.await;
        self.optional(read);
    }

    /// Host by host, so that those which there was time for can go. The gate holds the others.
    async fn read_protection(&mut self, ids: &[String]) {
        let first_deadline = self.in_percent(25);
        let deadline = *self.asked.protection_by.get_or_insert(first_deadline);
        let read = within(deadline, "reading the protection", async {
            for id in ids {
                for host in self.snapshot.hosts.iter_mut().filter(|host| host.id() == id) {
                    self.ecs.read_protection(host.tasks.iter_mut().flatten()).await?;
                    host.protection_read = true;
                }
            }
            Ok(())
        });
        let Err(error) = read.await else { return };
        self.asked.protection_failed = true;
        if !(error.is_out_of_time() && self.snapshot.hosts.iter().any(|it| it.protection_read)) {
            self.optional::<()>(Err(error));
        }
    }

    async fn read_services_again(&mut self, names: &[String]) {
        self.asked.services = true;
        let fresh = self.ecs.describe_services(names);
        let fresh = within(self.soon(), "reading the services again", fresh).await;
        let newest =
            |service: &Service| service.versions.first().map(|it| it.definition_arn.clone());
        for service in self.optional(fresh) {
            // A version that is new since the first read waits for the next run.
            let mut known = self.snapshot.services.iter_mut();
            if let Some(known) =
                known.find(|it| it.name == service.name && newest(it) == newest(&service))
            {
                *known = service;
            }
        }
        self.scaler.definitions.give_to(&mut self.snapshot.services);
    }

    async fn read_utilization(&mut self) {
        self.asked.utilization = true;
        let utilization = within(self.soon(), "reading the utilization", self.utilization());
        let utilization = match utilization.await {
            // A role from before MAX_UTILIZATION lacks the permission. `doctor` says so.
            Err(error) if error.kind == Kind::Denied => Ok(Utilization::default()),
            result => result,
        };
        self.snapshot.utilization = self.optional(utilization.map(Some));
    }

    async fn utilization(&self) -> Result<Utilization, Error> {
        let (aws, cluster) = (&self.scaler.aws, self.scaler.settings.cluster.name());
        let period = aws.now() - Utilization::READ_FOR..aws.now();
        let page = async |token| aws.get_metric_data(cluster, period.clone(), token).await;
        let mut found = Utilization::default();
        for (resource, minute, percent) in all_pages(page).await? {
            let points = if resource == Resource::Cpu { &mut found.cpu } else { &mut found.memory };
            points.insert(minute, percent);
        }
        Ok(found)
    }
}
