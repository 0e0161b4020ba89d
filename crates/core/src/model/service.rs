//! Services, with their versions and their events.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::Definition;
use crate::hours::Hours;

/// The tag that says when Ballast may move a service's tasks.
pub const MOVE_TAG: &str = "ballast.move";
/// ECS suppresses a repeated service event for up to six hours, so an old one may still be true.
const EVENT_STANDS_FOR: SignedDuration = SignedDuration::from_hours(7);

/// An active service that runs on EC2.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Service {
    pub name: String,
    pub daemon: bool,
    pub desired: u32,
    pub running: u32,
    pub pending: u32,
    /// `minimumHealthyPercent`.
    pub minimum_percent: u32,
    pub maximum_percent: u32,
    /// The PRIMARY one first.
    pub versions: Vec<Version>,
    pub rollout: Rollout,
    pub has_circuit_breaker: bool,
    pub distinct_instance: bool,
    pub member_of: Vec<String>,
    /// The ids of the subnets that its awsvpc tasks may use.
    pub subnets: Vec<String>,
    /// Its capacity provider strategy; empty for a launch type.
    pub strategy: Vec<ProviderShare>,
    pub placement: Placement,
    /// `healthCheckGracePeriodSeconds`.
    pub health_check_grace: SignedDuration,
    /// The value of its tag [`MOVE_TAG`].
    pub move_tag: Option<String>,
    /// Their ARNs.
    pub target_groups: Vec<String>,
    pub events: Events,
}

/// What a service's placement strategy does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Placement {
    /// Before all else.
    pub spreads: bool,
    pub binpacks: bool,
}

/// How a service goes from one version to the next.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Rollout {
    #[default]
    Rolling,
    /// ECS's own blue/green, linear or canary deployments.
    BlueGreen,
    /// CodeDeploy or an external controller makes each version a task set.
    TaskSets,
}

/// One deployment or task set of a service.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Version {
    /// What its tasks have as their `startedBy`.
    pub id: String,
    pub definition_arn: String,
    /// `None` until it has been read.
    pub definition: Option<Arc<Definition>>,
    pub created_at: Option<Timestamp>,
    pub primary: bool,
    /// It is a deployment that has FAILED, or a task set that is DRAINING.
    pub abandoned: bool,
    /// Its own count, which can trail the service's. See [`Service::wanted`].
    pub desired: u32,
    /// Its running and pending tasks.
    pub live: u32,
    pub running: u32,
}

/// One item of a capacity provider strategy.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ProviderShare {
    pub provider: String,
    pub base: u32,
    pub weight: u32,
}

/// Of each kind of service event that matters, the latest.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Events {
    pub any: Option<(Timestamp, String)>,
    pub no_room: Option<(Timestamp, String)>,
    pub steady_at: Option<Timestamp>,
    /// ECS says that its tasks keep failing to start.
    pub fails_to_start_at: Option<Timestamp>,
}

impl Service {
    /// That of its PRIMARY version, if it has been read.
    pub fn definition(&self) -> Option<&Definition> {
        self.versions.first()?.definition.as_deref()
    }

    pub fn is_deploying(&self) -> bool {
        self.versions.len() > 1
    }

    /// Whether its last deployment has FAILED, and was not rolled back.
    pub(crate) fn has_failed(&self) -> bool {
        self.versions.first().is_some_and(|primary| primary.abandoned)
    }

    /// The hours in which its tag lets its tasks move. A tag that can't be read counts as `never`.
    pub fn move_hours(&self) -> Hours {
        self.move_tag.as_ref().map_or(Hours::Always, |it| Hours::parse(it).unwrap_or(Hours::Never))
    }

    /// Whether each of its versions runs in full.
    pub(crate) fn runs_side_by_side(&self) -> bool {
        self.rollout != Rollout::Rolling
    }

    /// The tasks that ECS is trying to give one of its versions.
    pub fn wanted(&self, version: &Version) -> u32 {
        match self.rollout {
            _ if version.abandoned => 0,
            Rollout::TaskSets => version.desired,
            Rollout::BlueGreen if self.is_deploying() => version.desired,
            _ if version.primary => self.desired,
            _ if self.falls_back_on(version) => self.left_for(version),
            _ => 0,
        }
    }

    /// The same, or more for an old version: while a rolling update runs, ECS replaces a lost task
    /// with the version that it had. The others' tasks take its place only once they run.
    pub(crate) fn keeps_up(&self, version: &Version) -> u32 {
        if version.primary || version.abandoned || self.runs_side_by_side() {
            return self.wanted(version);
        }
        self.wanted(version).max(version.desired.min(self.less_others(version, |it| it.running)))
    }

    /// Whether it is the version that serves, after a deployment that failed and was not rolled back.
    fn falls_back_on(&self, version: &Version) -> bool {
        let sound = self.versions.iter().filter(|it| !it.abandoned);
        let first_largest = sound.rev().max_by_key(|it| it.desired.max(it.live));
        self.has_failed() && first_largest.is_some_and(|it| std::ptr::eq(it, version))
    }

    /// The desired count, less the tasks of its other versions. Those that a failed deployment has
    /// left PENDING may never run.
    fn left_for(&self, version: &Version) -> u32 {
        let tasks =
            |it: &Version| it.live.saturating_sub(if it.abandoned { self.pending } else { 0 });
        self.less_others(version, tasks)
    }

    /// The desired count, less so many `tasks` of each other version.
    fn less_others(&self, version: &Version, tasks: impl Fn(&Version) -> u32) -> u32 {
        let others = self.versions.iter().filter(|it| !std::ptr::eq(*it, version));
        others.fold(self.desired, |left, other| left.saturating_sub(tasks(other)))
    }

    /// Whether one of its versions has tasks, or wants some.
    pub fn uses(&self, version: &Version) -> bool {
        self.daemon || self.wanted(version) > 0 || version.live > 0
    }

    /// The fewest tasks that ECS keeps running while it replaces some.
    fn least_tasks(&self) -> u64 {
        (u64::from(self.desired) * u64::from(self.minimum_percent)).div_ceil(100)
    }

    /// The most tasks that ECS runs at once.
    pub(crate) fn most_tasks(&self) -> u32 {
        let most = u64::from(self.desired) * u64::from(self.maximum_percent) / 100;
        u32::try_from(most).unwrap_or(u32::MAX).max(self.desired)
    }

    /// How many new tasks a deployment starts beside the old ones.
    pub(crate) fn extra_tasks(&self) -> u32 {
        match self.runs_side_by_side() {
            true => self.desired,
            false => (self.most_tasks() - self.desired).min(self.desired),
        }
    }

    /// The default threshold of its circuit breaker.
    pub(crate) fn failures_to_trip(&self) -> u32 {
        self.desired.div_ceil(2).clamp(3, 200)
    }

    /// Whether ECS would stop its last task on a draining host before another runs.
    pub(crate) fn may_stop_all_tasks(&self) -> bool {
        self.desired > 0 && self.least_tasks() == 0
    }

    /// Whether ECS can ever move its tasks off a draining host.
    pub fn can_move(&self) -> bool {
        self.daemon
            || self.desired == 0
            || self.can_stop_first()
            || self.most_tasks() > self.desired
    }

    /// Whether ECS may stop one of its tasks before the replacement runs.
    pub(crate) fn can_stop_first(&self) -> bool {
        self.least_tasks() < self.desired.into()
    }

    /// Whether its events say that placing a task may be failing now.
    pub(crate) fn fails_to_place(&self, now: Timestamp) -> bool {
        let no_room = self.events.no_room.as_ref();
        no_room.is_some_and(|(at, _)| now.duration_since(*at) < EVENT_STANDS_FOR)
    }
}

impl Events {
    /// Picks them out of a service's events, given as times and messages in any order.
    pub fn read<'a>(events: impl Iterator<Item = (Timestamp, &'a str)> + Clone) -> Self {
        let latest = |says: fn(&str) -> bool| {
            // ECS lists the newest first, so few of a hundred messages need searching.
            let is_later = |latest: Option<_>, event| Some(event) > latest;
            events.clone().fold(None, |latest, event| {
                if is_later(latest, event) && says(event.1) { Some(event) } else { latest }
            })
        };
        let owned = |(at, message): (Timestamp, &str)| (at, message.to_owned());
        Self {
            any: latest(|_| true).map(owned),
            no_room: latest(says_no_room).map(owned),
            steady_at: latest(|text| text.contains("has reached a steady state")).map(|(at, _)| at),
            fails_to_start_at: latest(|text| text.contains("unable to consistently start"))
                .map(|(at, _)| at),
        }
    }

    /// The latest about a lack of room, unless the service has been steady since.
    pub(crate) fn complaint(&self) -> Option<&(Timestamp, String)> {
        self.no_room.as_ref().filter(|(at, _)| self.steady_at <= Some(*at))
    }

    /// Whether that complaint is of network interfaces.
    pub(crate) fn lacks_interfaces(&self) -> bool {
        self.complaint().is_some_and(|(_, message)| message.contains("RESOURCE:ENI"))
    }
}

/// ECS has three wordings, and begins with the first also when an image or a secret can't be fetched.
fn says_no_room(message: &str) -> bool {
    let has = |words: &[&str]| words.iter().any(|words| message.contains(words));
    has(&["unable to place a task", "could not launch", "Reason: No Container Instances"])
        && !has(&["Reason: Cannot", "Reason: ResourceInit"])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{at, service};

    #[test]
    fn percentages_round_as_ecs_rounds_them() {
        for (desired, minimum_percent, maximum_percent, moves) in [
            (4, 100, 200, true),
            (4, 100, 100, false),
            (4, 75, 100, true),
            (1, 50, 150, false),
            (2, 50, 100, true),
            (3, 100, 133, false),
            (3, 100, 134, true),
            (1, 0, 100, true),
            (0, 100, 100, true),
        ] {
            let service = Service { minimum_percent, maximum_percent, ..service("a", desired, 1) };
            assert_eq!(service.can_move(), moves, "{service:?}");
        }
    }

    #[test]
    fn a_failed_pull_is_no_lack_of_room() {
        assert!(says_no_room("(service a) was unable to place a task because no container"));
        assert!(!says_no_room("was unable to place a task. Reason: CannotPullContainerError"));
        assert!(!says_no_room("was unable to place a task. Reason: ResourceInitializationError"));
        assert!(!says_no_room("(service a) has reached a steady state."));
    }

    #[test]
    fn a_complaint_stands_until_the_service_is_steady() {
        const NO_ROOM: &str = "(service a) was unable to place a task";
        let read = |steady_at| {
            let steady = (at(steady_at), "(service a) has reached a steady state.");
            Events::read(
                [(at(1), NO_ROOM), (at(9), "started"), (at(5), NO_ROOM), steady].into_iter(),
            )
        };
        assert_eq!(read(4).complaint(), Some(&(at(5), NO_ROOM.to_owned())));
        assert_eq!((read(6).complaint(), read(6).steady_at), (None, Some(at(6))));
        assert_eq!(read(6).any, Some((at(9), "started".to_owned())));
    }
}
