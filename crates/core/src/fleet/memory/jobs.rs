//! The standalone tasks that ran before: which may come again, and how long one will probably take.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::moves::PATIENCE;
use super::record::{JobFamily, Memory, RecentJob};
use super::schedule::nearest_minutes;
use crate::fleet::observed::{Fleet, Host, Work};
use crate::model::{Shape, family};

/// A standalone task older than this is not expected to end soon.
const SHORT_JOB: SignedDuration = SignedDuration::from_hours(1);
/// A monthly job is remembered from one run to the next.
const REMEMBERED_FOR: SignedDuration = SignedDuration::from_hours(35 * 24);
/// Keeps the record well within DynamoDB's 400 kB.
const MOST_FAMILIES: usize = 100;
const MOST_RECENT: usize = 50;
/// A daily job is remembered until it runs again.
pub(crate) const RECENT_FOR: SignedDuration = SignedDuration::from_hours(25);
/// The tasks of a batch don't all begin at once.
const ONE_RUN_BEGINS_WITHIN: SignedDuration = SignedDuration::from_secs(50);

/// Notes the standalone tasks that run now, in place of their earlier runs.
pub(crate) fn watch_recent(recent: &mut Vec<RecentJob>, fleet: &Fleet<'_>, now: Timestamp) {
    let mut all = Vec::new();
    for group in &fleet.snapshot.groups {
        for host in group.members.keys().filter_map(|id| fleet.host(id)) {
            all.extend(host.jobs().filter_map(|job @ Work { task, .. }| {
                Some(RecentJob {
                    group: group.name.clone(),
                    definition_arn: task.definition_arn.clone(),
                    provider: task.capacity_provider.clone(),
                    size: task.shape.size,
                    awsvpc: task.shape.awsvpc,
                    is_suspected: fleet.came_with(host, job),
                    began_at: task.created_at?,
                    previous_at: None,
                    period: None,
                    minutes: minutes_since(task.created_at?, now),
                    overlaps_after: None,
                })
            }));
        }
    }
    // Only a read of all the hosts can clear a suspected boot-time task.
    let is_partial = fleet.hosts.iter().any(Host::is_unread);
    let suspected = all.iter().chain(recent.iter().filter(|_| is_partial));
    let key = |job: &RecentJob| (job.group.clone(), job.family().to_owned());
    let suspected = BTreeSet::from_iter(suspected.filter(|it| it.is_suspected).map(key));
    all.append(recent);
    all.iter_mut().for_each(|job| job.is_suspected |= suspected.contains(&key(job)));
    all.retain(|job| now.duration_since(job.began_at).abs() < RECENT_FOR);
    all.sort_by_key(|job| Reverse((job.began_at, job.size)));
    for job in all {
        match recent.iter_mut().find(|later| later.is_a_run_of(&job)) {
            Some(later) => later.follows(&job),
            None => recent.push(job),
        }
        if recent.len() > MOST_RECENT {
            // Frequent small jobs must not push out a large daily one.
            let is_covered = |&nth: &usize| recent[..nth].iter().any(|it| it.covers(&recent[nth]));
            recent.remove((0..recent.len()).rfind(is_covered).unwrap_or(MOST_RECENT));
        }
    }
}

/// Mostly rounded up, as a job ends between two runs. Long ones count alike, so that the record seldom changes.
fn minutes_since(at: Timestamp, now: Timestamp) -> u32 {
    ((now.duration_since(at).min(SHORT_JOB).as_secs().max(0) + 50) / 60) as u32
}

impl RecentJob {
    pub(crate) fn family(&self) -> &str {
        family(&self.definition_arn)
    }

    pub(crate) fn shape(&self) -> Shape {
        Shape { size: self.size, awsvpc: self.awsvpc, ..Shape::default() }
    }

    /// Whether the run before it did, so that its own room will do for the next.
    pub(crate) fn ends_before_its_next_run(&self) -> bool {
        self.previous_at.is_some() && self.overlaps_after.is_none()
    }

    pub(crate) fn runs_on(&self, host: &Host<'_>) -> bool {
        host.jobs().any(|it| it.task.family() == self.family() && it.task.shape.size == self.size)
    }

    fn follows(&mut self, earlier: &Self) {
        let gap = self.began_at.duration_since(earlier.began_at);
        let (previous_at, period, overlaps_after) = if gap < ONE_RUN_BEGINS_WITHIN {
            (earlier.previous_at, earlier.period, earlier.overlaps_after)
        } else {
            // A run halfway between the two may have been refused, unseen.
            let gaps = [gap, gap / 2].map(|it| nearest_minutes(it) as u32);
            let overlaps_after = gaps.into_iter().find(|&it| it <= earlier.minutes);
            (Some(earlier.began_at), earlier.period_with(gap), overlaps_after)
        };
        if previous_at > self.previous_at {
            (self.previous_at, self.overlaps_after) = (previous_at, overlaps_after);
        }
        // An earlier run that is still there is first seen afresh, without its past.
        self.period = self.period.or(period.filter(|_| previous_at == self.previous_at));
    }

    fn is_a_run_of(&self, other: &Self) -> bool {
        (&self.group, &self.provider, self.size, self.family())
            == (&other.group, &other.provider, other.size, other.family())
    }

    /// Whether its slot would do for the other.
    fn covers(&self, other: &Self) -> bool {
        (&self.group, &self.provider) == (&other.group, &other.provider)
            && self.size.covers(other.size)
            && self.awsvpc >= other.awsvpc
            && self.is_suspected <= other.is_suspected
    }
}

/// Follows each family's oldest task, and notes how long it took once it has gone.
pub(crate) fn watch(families: &mut BTreeMap<String, JobFamily>, fleet: &Fleet<'_>, now: Timestamp) {
    // A task that was not read would seem to have ended.
    if fleet.hosts.iter().any(Host::is_unread) {
        return;
    }
    let mut oldest = BTreeMap::<&str, Timestamp>::new();
    for job in fleet.hosts.iter().flat_map(Host::jobs) {
        let Some(at) = job.task.created_at else { continue };
        oldest.entry(job.task.family()).and_modify(|it| *it = at.min(*it)).or_insert(at);
    }
    for (name, family) in families.iter_mut() {
        let running_since = oldest.remove(name.as_str());
        if let Some(since) = family.running_since.filter(|&it| running_since.is_none_or(|n| n > it))
        {
            family.last_run = Some((since, now));
        }
        family.running_since = running_since;
    }
    // A family whose tasks are brief holds no host, so it needs no place in the record.
    families.retain(|_, family| {
        let is_recent =
            family.last_run.is_some_and(|(_, end)| now.duration_since(end) < REMEMBERED_FOR);
        let runs_long = family.running_since.is_some_and(|at| now.duration_since(at) >= PATIENCE);
        runs_long || (is_recent && family.took() >= PATIENCE)
    });
    let long = oldest.into_iter().filter(|(_, at)| now.duration_since(*at) >= PATIENCE);
    for (name, at) in long.take(MOST_FAMILIES.saturating_sub(families.len())) {
        families.insert(name.into(), JobFamily { running_since: Some(at), last_run: None });
    }
}

impl JobFamily {
    fn took(&self) -> SignedDuration {
        self.last_run.map_or(SignedDuration::ZERO, |(start, end)| end.duration_since(start))
    }
}

/// Whether it has run too long for a retirement to wait for it.
pub(crate) fn is_long(job: &Work<'_>, now: Timestamp) -> bool {
    job.task.created_at.is_none_or(|at| now.duration_since(at) >= SHORT_JOB)
}

/// When it will probably end, if retiring its host now would save nothing: its neighbours would
/// move long before, or the retirement would be undone.
pub(crate) fn outlasts_a_drain(
    memory: &Memory,
    job: &Work<'_>,
    has_neighbours: bool,
    now: Timestamp,
) -> Option<Timestamp> {
    let took = memory.jobs.get(job.task.family())?.took();
    let end = job.task.created_at?.checked_add(took).ok()?;
    let is_early = has_neighbours && end.duration_since(now) > PATIENCE;
    (is_early || took >= SHORT_JOB).then_some(end)
}
