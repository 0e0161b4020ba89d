//! Makes a plan's changes. A failure stops what depends on it, and nothing else.

use std::collections::BTreeMap;

use ballast_core::fleet::{self, Effects, Fleet, FormerGroups, Plan};
use ballast_core::log::{Decision, Level};
use ballast_core::model::{AttributeChange, Group, Host, Snapshot};

use super::Scaler;
use crate::Error;
use crate::api::HostState::{self, Active, Draining};
use crate::api::{Aws, SMALL_BATCH};
use crate::autoscaling::{read_group, read_groups};
use crate::log::Log;

/// Someone may lower the desired capacity while hosts are being terminated. The group then ends the empty
/// ones itself, and each further decrement would take a busy one.
const DECREMENTS_FOR_EACH_READ: usize = 5;

/// What has failed so far.
#[derive(Default)]
struct Failures {
    errors: Vec<Error>,
    /// The registrations that a failed call was about.
    arns: Vec<String>,
}

impl Failures {
    fn keep<'a>(&mut self, result: Result<(), Error>, arns: impl IntoIterator<Item = &'a String>) {
        if let Err(error) = result {
            self.errors.push(error);
            self.arns.extend(arns.into_iter().cloned());
        }
    }
}

impl<A: Aws> Scaler<A> {
    /// One group's failure doesn't keep the others from their plans. `not_resized` is told of
    /// each group whose desired capacity may not be as planned.
    pub(super) async fn apply(
        &self,
        Snapshot { hosts, groups, .. }: &Snapshot,
        plans: &[Plan],
        mut not_resized: impl FnMut(&str),
        log: &mut Log,
    ) -> Result<(), Error> {
        let mut failures = Failures::default();
        for (group, plan) in groups.iter().zip(plans) {
            let applied = self.apply_one((hosts, group), plan, &mut failures, log).await;
            if !matches!(applied, Ok(true)) {
                not_resized(&group.name);
            }
            failures.keep(applied.map(drop), []);
        }
        let mut errors = failures.errors.into_iter();
        let first = errors.next();
        errors.for_each(|error| log.say(Decision::new(Level::Error, "fail", error)));
        first.map_or(Ok(()), Err)
    }

    /// Takes back the hosts of groups that are no longer named. `former` is left with those that the
    /// next run must look at again.
    pub(super) async fn take_back_from(
        &self,
        former: &mut FormerGroups,
        hosts: &[Host],
        log: &mut Log,
    ) -> Result<(), Error> {
        // With no name, the call describes every group of the account.
        let names = former.names();
        if names.is_empty() {
            return Ok(());
        }
        let left = former.unfinished(read_groups(&*self.aws, &names).await?, hosts);
        self.apply(&left, &fleet::take_back(&Fleet::new(&left), self.aws.now()), |_| (), log).await
    }

    /// False if the plan was dropped, or its desired capacity was refused.
    async fn apply_one(
        &self,
        (hosts, planned): (&[Host], &Group),
        plan: &Plan,
        failures: &mut Failures,
        log: &mut Log,
    ) -> Result<bool, Error> {
        let (name, effects) = (&planned.name, &plan.effects);
        let has_changed =
            |now: Group| now.paused != planned.paused || !effects.still_hold(planned, &now);
        let may_end = self.may_still_end(hosts, effects).await;
        if effects.change_capacity()
            && (matches!(may_end, Ok(false)) || has_changed(read_group(&*self.aws, name).await?))
        {
            let reason = format!(
                "{name} or one of its hosts changed during the run, so the plan is dropped"
            );
            log.say(Decision::new(Level::Info, "report", reason));
            return Ok(false);
        }
        plan.decisions().into_iter().for_each(|decision| log.say(decision));
        // The group's own changes come first, while its second reading is fresh.
        let new_desired = effects.raise_to.or(effects.withdraw_to);
        let resized = match new_desired {
            Some(desired) => self.aws.set_desired_capacity(name, desired).await,
            None => Ok(()),
        };
        let is_as_planned = resized.is_ok();
        failures.keep(resized, []);
        let desired = new_desired.filter(|_| is_as_planned).unwrap_or(planned.desired);
        match may_end {
            Ok(_) => self.terminate((name, desired), effects, failures, log).await,
            Err(error) => failures.keep(Err(error), []),
        }
        self.change_hosts(effects, failures).await;
        Ok(is_as_planned)
    }

    /// Reads the hosts that are to be terminated again, as a large cluster's run takes a minute.
    async fn may_still_end(&self, hosts: &[Host], effects: &Effects) -> Result<bool, Error> {
        let ending = hosts.iter().filter(|host| effects.end(host)).map(|host| &host.registration);
        let planned = BTreeMap::from_iter(ending.map(|host| (host.arn.clone(), host)));
        let arns = Vec::from_iter(planned.keys().cloned());
        let now = self.ecs.describe_registrations(&arns).await?;
        Ok(now
            .iter()
            .all(|now| planned.get(&now.arn).is_none_or(|p| Effects::may_still_end(p, now))))
    }

    async fn terminate(
        &self,
        (group, mut desired): (&str, u32),
        effects: &Effects,
        failures: &mut Failures,
        log: &mut Log,
    ) {
        for id in &effects.replace {
            failures.keep(self.aws.terminate_instance(id, false).await, []);
        }
        for (nth, ids) in effects.terminate.chunks(DECREMENTS_FOR_EACH_READ).enumerate() {
            if nth > 0 {
                let now = read_group(&*self.aws, group).await;
                if !now.as_ref().is_ok_and(|it| it.desired >= desired) {
                    let reason = format!(
                        "{group} may have been lowered during the run, so its other terminations wait"
                    );
                    log.say(Decision::new(Level::Info, "report", reason));
                    return failures.keep(now.map(drop), []);
                }
            }
            for id in ids {
                let ended = self.aws.terminate_instance(id, true).await;
                desired = desired.saturating_sub(ended.is_ok().into());
                failures.keep(ended, []);
            }
        }
    }

    /// A host's later changes depend on its earlier ones: it is never drained without
    /// `ballast.retiring`, and never loses that while it is still DRAINING.
    async fn change_hosts(&self, effects: &Effects, failures: &mut Failures) {
        self.set_status(&effects.activate, Active, failures).await;
        let put = async |batch: &[_]| self.ecs.put_attributes(batch).await;
        Self::change_attributes(&effects.write, put, failures).await;
        self.set_status(&effects.drain, Draining, failures).await;
        let delete = async |batch: &[_]| self.ecs.delete_attributes(batch).await;
        Self::change_attributes(&effects.erase, delete, failures).await;
    }

    async fn set_status(&self, arns: &[String], status: HostState, failures: &mut Failures) {
        let arns = Vec::from_iter(arns.iter().filter(|arn| !failures.arns.contains(arn)).cloned());
        for batch in arns.chunks(SMALL_BATCH) {
            failures.keep(self.ecs.set_status(batch, status).await, batch);
        }
    }

    async fn change_attributes(
        changes: &[AttributeChange],
        call: impl AsyncFn(&[AttributeChange]) -> Result<(), Error>,
        failures: &mut Failures,
    ) {
        let changes =
            Vec::from_iter(changes.iter().filter(|it| !failures.arns.contains(&it.arn)).cloned());
        for batch in changes.chunks(SMALL_BATCH) {
            failures.keep(call(batch).await, batch.iter().map(|change| &change.arn));
        }
    }
}
