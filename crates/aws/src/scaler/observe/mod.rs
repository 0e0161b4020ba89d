//! Reads the cluster and its groups into a snapshot, as far as the metric and the plan need.
//!
//! The order matters. Services come first, as thousands of them take a minute; then the hosts, so
//! that their room is fresh; then the groups, so that they have every member that has registered; then
//! the tasks. Last comes whatever the plan says that it lacks.

mod lacks;
mod tasks;

use std::time::Duration;

use ballast_core::fleet::{self, Count, Fleet, Memory, Scope};
use ballast_core::model::{Group, Service, Snapshot};
use ballast_core::settings::ScalingMode;
use jiff::Timestamp;
use tokio::time::Instant;

use super::Scaler;
use crate::Error;
use crate::api::Aws;
use crate::autoscaling::{no_such_group, read_groups, read_launches, read_policies};
use crate::ecs::Ecs;
use crate::error::{Kind, within};
use lacks::Asked;

/// Task definitions get this long even when the services have used up their share of the time.
const LEAST_FOR_DEFINITIONS: Duration = Duration::from_secs(5);
/// Facts that are kept between runs get this fraction of one that must read them: 3 s of 120.
const FACTS_SHARE: u32 = 40;

/// Why there is no true count. Only the first fails the run.
#[derive(Debug, thiserror::Error)]
pub(super) enum NoCount {
    #[error(transparent)]
    Failed(#[from] Error),
    #[error("the task definitions are still being read, and the shape depends on them")]
    Definitions,
    #[error(
        "the count depends on the network interfaces or GPUs in use on {0} hosts, and a run has no \
         time to read so many tasks"
    )]
    TooManyTasks(usize),
}

pub(super) struct Observer<'a, A> {
    scaler: &'a Scaler<A>,
    ecs: Ecs<A>,
    start: Instant,
    time: Duration,
    pub(super) snapshot: Snapshot,
    /// The reads that failed, and that scale-out can do without.
    pub(super) failures: Vec<Error>,
    /// The whole cluster's tasks have been listed, which alone shows those that wait on no host.
    has_listed_all: bool,
    cannot_tell_managed_instances: bool,
    asked: Asked,
    /// Why some service's shape is not known, if one is not.
    shapes: Result<(), Error>,
}

impl<'a, A: Aws> Observer<'a, A> {
    pub(super) fn new(scaler: &'a Scaler<A>, time: Duration) -> Self {
        let start = Instant::now();
        Self {
            scaler,
            ecs: Ecs::paced(&scaler.aws),
            start,
            time,
            snapshot: Snapshot {
                job_definitions: scaler.job_definitions.all(),
                ..Snapshot::default()
            },
            failures: Vec::new(),
            has_listed_all: false,
            cannot_tell_managed_instances: false,
            asked: Asked::default(),
            shapes: Ok(()),
        }
    }

    /// When so many percent of the run's time will have passed.
    pub(super) fn at(&self, percent: u32) -> Instant {
        self.start + self.time * percent / 100
    }

    /// The deadline of a long read, which must leave the run time to act.
    fn in_percent(&self, percent: u32) -> Instant {
        self.at(90).min(Instant::now() + self.time * percent / 100)
    }

    /// A cold process may not get through every task definition. A run that plans leaves itself
    /// the time to do that on those it has, which are first of all the short services'.
    pub(super) async fn read_services(&mut self, to_plan: bool) -> Result<(), Error> {
        self.shapes = self.ecs.services().await.map(|services| self.snapshot.services = services);
        self.shapes.clone()?;
        self.leave_out_managed_instances().await;
        let deadline =
            self.at(if to_plan { 45 } else { 85 }).max(Instant::now() + LEAST_FOR_DEFINITIONS);
        self.shapes = self.read_definitions(deadline).await;
        self.optional(self.shapes.clone());
        Ok(())
    }

    async fn read_definitions(&mut self, deadline: Instant) -> Result<(), Error> {
        let (services, known) = (&mut self.snapshot.services, &self.scaler.definitions);
        self.ecs.read_definitions(services, Service::uses, known, Some(deadline)).await
    }

    pub(super) fn all_definitions_were_read(&self) -> Result<(), Error> {
        self.shapes.clone()
    }

    /// Spends what is left of the run on the definitions that the next one will need.
    pub(super) async fn read_more_definitions(&mut self) {
        if self.shapes.as_ref().is_err_and(Error::is_out_of_time) {
            drop(self.read_definitions(self.at(97)).await);
        }
    }

    pub(super) async fn read_hosts(&mut self) -> Result<(), Error> {
        self.snapshot.hosts = self.ecs.hosts().await?;
        self.leave_out_managed_instances().await;
        Ok(())
    }

    /// They are no room for the groups' work, so no host is removed unless they can be told apart.
    async fn leave_out_managed_instances(&mut self) {
        if !self.cannot_tell_managed_instances {
            let deadline = Instant::now() + self.time / FACTS_SHARE;
            let told = self.scaler.leave_out_managed_instances(&mut self.snapshot, deadline).await;
            self.cannot_tell_managed_instances = told.is_err();
            self.optional(told);
        }
    }

    /// The free slots. It reads tasks only if the count depends on them.
    pub(super) async fn count(&mut self, memory: &Memory) -> Result<Count, NoCount> {
        let settings = &self.scaler.settings;
        if let Some(error) = self.shapes.clone().err().filter(|_| settings.shape_is_auto()) {
            return Err(if error.is_out_of_time() { NoCount::Definitions } else { error.into() });
        }
        if fleet::count_needs_groups(&Fleet::new(&self.snapshot), settings) {
            // The count can do without them, and the next read reports a failure.
            let groups = read_groups(&*self.scaler.aws, &settings.groups);
            let groups = within(self.soon(), "reading the groups", groups).await;
            self.snapshot.groups = groups.unwrap_or_default();
        }
        let fleet = Fleet::new(&self.snapshot);
        let unsure = fleet::hosts_to_count(&fleet, memory, settings);
        if unsure.is_empty() {
            return Ok(fleet::count(&fleet, memory, settings));
        }
        match self.read_tasks_to_count(&unsure).await? {
            true => Ok(fleet::count(&Fleet::new(&self.snapshot), memory, settings)),
            false => Err(NoCount::TooManyTasks(unsure.len())),
        }
    }

    /// A group that was deleted must not stop the others from growing.
    pub(super) async fn read_groups(&mut self) -> Result<(), Error> {
        let names = &self.scaler.settings.groups;
        let groups = read_groups(&*self.scaler.aws, names).await?;
        for name in names.iter().filter(|&name| groups.iter().all(|group| group.name != *name)) {
            if groups.is_empty() {
                return Err(no_such_group(name));
            }
            self.optional::<()>(Err(no_such_group(name)));
        }
        self.snapshot.groups = groups;
        Ok(())
    }

    pub(super) async fn paused_groups(&self) -> Result<Vec<String>, Error> {
        let names = &self.scaler.settings.groups;
        // With no name, the call describes every group of the account.
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let aws = &*self.scaler.aws;
        within(self.soon(), "reading the groups", async {
            let mut groups = aws.describe_auto_scaling_groups(names, false).await?;
            for group in &mut groups {
                // A role that may not read the policies still sees the pause's tag.
                let read = read_policies(aws, group).await;
                read.or_else(|error| if error.kind == Kind::Denied { Ok(()) } else { Err(error) })?;
            }
            Ok(groups.into_iter().filter(|it| it.paused).map(|it| it.name).collect())
        })
        .await
    }

    /// Adds what steers the group, and how its launches go.
    async fn read_activity(&mut self, group: &mut Group, now: Timestamp) {
        let aws = &*self.scaler.aws;
        let policies = within(self.soon(), "reading the policies", read_policies(aws, group)).await;
        group.policies_unread = policies.is_err();
        self.optional(policies);
        let refreshing = aws.describe_instance_refreshes(&group.name);
        let refreshing = within(self.soon(), "reading the refreshes", refreshing).await;
        group.refreshing = self.optional(refreshing);
        let awaits_hosts = self.snapshot.awaits_hosts(group);
        // Managed scaling may withdraw a request before any run has seen it fail.
        if awaits_hosts || !group.managed_policies.is_empty() {
            let launches = read_launches(aws, group, now);
            let launches = within(self.soon(), "reading the launches", launches).await;
            group.launches.unread = launches.is_err();
            if awaits_hosts {
                self.optional(launches);
            }
        }
    }

    /// Reads what every plan needs. Fails only if the groups can't be read.
    pub(super) async fn read_for_plan(
        &mut self,
        memory: &Memory,
        scope: Scope,
    ) -> Result<(), Error> {
        self.read_groups().await?;
        let (settings, now) = (&self.scaler.settings, self.scaler.aws.now());
        let mut groups = std::mem::take(&mut self.snapshot.groups);
        for group in &mut groups {
            self.read_activity(group, now).await;
        }
        self.snapshot.groups = groups;
        if fleet::needs_providers(&self.snapshot, settings) {
            let providers =
                within(self.soon(), "reading the providers", self.ecs.providers()).await;
            // Outside `consolidate`, an operator is better shown a plan without them than none.
            let may_lack = scope == Scope::Explained && settings.mode != ScalingMode::Consolidate;
            let is_denied = providers.as_ref().is_err_and(|error| error.kind == Kind::Denied);
            let may_lack = may_lack || (is_denied && !settings.cannot_do_without_providers());
            self.snapshot.providers =
                if may_lack { providers.ok() } else { self.optional(providers.map(Some)) };
        }
        self.read_tasks(memory, scope).await;
        Ok(())
    }

    /// The deadline of one small read that scale-out must not wait for.
    pub(super) fn soon(&self) -> Instant {
        Instant::now() + self.time / 15
    }

    /// Takes the result of a read that scale-out can do without. Its failure stops scale-in.
    pub(super) fn optional<T: Default>(&mut self, result: Result<T, Error>) -> T {
        result.unwrap_or_else(|error| {
            self.snapshot.unread.push(error.to_string());
            self.failures.push(error);
            T::default()
        })
    }
}
