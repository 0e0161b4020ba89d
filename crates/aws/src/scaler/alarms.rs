//! A run in `alarms` mode: it makes no plan, and tells the groups' scaling policies what it sees.

use ballast_core::fleet::{self, Advised, Count, Fleet, Lacks, Memory, Scope};
use ballast_core::log::{Decision, Level};
use ballast_core::model::Attributes;

use super::Scaler;
use super::observe::Observer;
use super::publish::{Pauses, Values};
use crate::Error;
use crate::api::Aws;
use crate::error::within;
use crate::log::Log;

impl<A: Aws> Scaler<A> {
    /// The count goes out first. With a numeric shape it needs only the hosts, and the run succeeds
    /// whatever else can't be read, as the reference stack's role may read no more.
    pub(super) async fn run_for_policies(
        &self,
        observer: &mut Observer<'_, A>,
        log: &mut Log,
    ) -> Result<Option<Count>, Error> {
        if self.settings.shape_is_auto() {
            observer.read_services(false).await?;
        }
        observer.read_hosts().await?;
        let memory = self.record.in_process();
        let pauses = self.read_pauses(observer, log).await;
        let count = observer.count(&memory).await;
        let mut count = self.publish_count(count, &pauses, log).await;

        let has_services = self.settings.shape_is_auto() || {
            let services = observer.at(60);
            let services = within(services, "reading the services", observer.read_services(true));
            let services = services.await.map(|()| true);
            observer.optional(services)
        };
        let groups = self.read_groups_for_policies(observer, &pauses).await;
        observer.optional(groups.clone());
        if has_services {
            observer.read_tasks(&memory, Scope::Whole).await;
        }

        let advised = self.advise(observer, &memory).await;
        let (snapshot, fleet) = (&observer.snapshot, Fleet::new(&observer.snapshot));
        let mut values = Values::default();
        if has_services {
            self.add_shortfall(&mut values, &fleet, &advised.waiting, log);
        }
        self.add_advice(&mut values, &advised.groups, log);
        self.add_failed_reads(&mut values, &observer.failures, log);
        let published = self.publish_values(values, &fleet).await;
        if matches!(count, Ok(Some(_))) && groups.is_ok() {
            count = self.publish_counts(snapshot, &memory, log).await.and(count);
        }
        self.record.keep_in_process(advised.memory);

        // What a mode that acts has left unfinished is undone.
        let mut attributes = snapshot.hosts.iter().map(|host| &host.registration.attributes);
        if self.settings.groups.is_empty() {
            if attributes.any(|attributes| attributes.retiring.is_some()) {
                let reason = "hosts are still retiring: set AUTO_SCALING_GROUP to take them back";
                log.say(Decision::new(Level::Warn, "report", reason));
            }
        } else if self.settings.groups.len() > 1 || attributes.any(Attributes::are_of_a_retirement)
        {
            groups?;
            self.apply(snapshot, &fleet::take_back(&fleet, self.aws.now()), |_| (), log).await?;
        }
        observer.read_more_definitions().await;
        published.and(count)
    }

    /// Reads the cluster's utilization only if a host would be spare otherwise.
    pub(super) async fn advise(&self, observer: &mut Observer<'_, A>, memory: &Memory) -> Advised {
        let advise = |fleet: &Fleet<'_>| {
            let (now, mut jobs) = (self.aws.now(), self.jobs.borrow_mut());
            jobs.watch(fleet, now);
            fleet::advise(fleet, memory, &jobs, &self.settings, now)
        };
        let lacks =
            |it: &Advised| Lacks { utilization: it.lacks_utilization(), ..Lacks::default() };
        observer.decide(advise, lacks).await
    }

    async fn read_groups_for_policies(
        &self,
        observer: &mut Observer<'_, A>,
        pauses: &Pauses,
    ) -> Result<(), Error> {
        if self.settings.groups.is_empty() {
            return Ok(());
        }
        within(observer.soon(), "reading the groups", observer.read_groups()).await?;
        let paused = observer.optional(pauses.clone());
        for group in &mut observer.snapshot.groups {
            group.paused |= paused.contains(&group.name);
            // This mode doesn't read the activities, so any member may just have been launched.
            group.launches.unread = true;
        }
        Ok(())
    }
}
