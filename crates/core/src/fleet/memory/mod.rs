//! The record, and learning: once a run, in a fixed order.

mod back_off;
mod former;
mod group;
mod health;
pub(crate) mod jobs;
mod moves;
mod pattern;
mod record;
mod replacement;
mod schedule;
mod stored;
pub(crate) mod template;

use jiff::{SignedDuration, Timestamp};

use super::observed::Fleet;
use crate::model::Utilization;
use crate::settings::CapacitySettings;
pub(crate) use back_off::BackOff;
pub use former::FormerGroups;
pub(crate) use health::BRIEF_DISCONNECTION;
pub(crate) use moves::{LONGEST_START, PATIENCE, Running, SCHEDULE_DRIFT};
pub(crate) use pattern::{Level, Load, Pattern, SteepRise, SteepRises};
use record::ClusterSize;
pub use record::Memory;
pub(crate) use record::{
    Cause, Entry, GroupMemory, History, Kind, Known, Launch, Limit, RecentJob, Refusal, Resized,
    Rise, Rises, Template, Unused, Wait,
};
pub(crate) use replacement::{Proof, Replacement};
pub(crate) use schedule::{MINUTES_AHEAD, is_due_by_the_hour};
pub(crate) use template::kinds_of;

const MINUTE: SignedDuration = SignedDuration::from_mins(1);

/// Brings the memory up to date with what was observed.
pub(crate) fn learn(
    fleet: &Fleet<'_>,
    known: &Memory,
    settings: &CapacitySettings,
    now: Timestamp,
) -> Memory {
    let mut memory = known.about(settings);
    for group in &fleet.snapshot.groups {
        let known = &memory.groups.entry(group.name.clone()).or_default().template;
        let template = template::learn(known, fleet, group, now);
        if template.launches_from != known.launches_from {
            memory.forget_what_the_old_hosts_showed(&group.name);
        }
        let memory = memory.groups.entry(group.name.clone()).or_default();
        memory.template = template;
        memory.health = health::watch(&memory.health, fleet, group, settings, now);
        memory.watch(group, fleet.snapshot.providers.as_ref(), settings, now);
    }
    memory.moves.watch(fleet, &known.waits, known.sizes.is_empty(), now);
    jobs::watch(&mut memory.jobs, fleet, now);
    jobs::watch_recent(&mut memory.recent_jobs, fleet, now);
    watch_size(&mut memory.sizes, fleet, now);
    memory
}

/// Notes the cluster's size when it changes. A host that has gone can't be seen later.
pub(crate) fn watch_size(sizes: &mut Vec<ClusterSize>, fleet: &Fleet<'_>, now: Timestamp) {
    let size = fleet.hosts.iter().map(|host| host.registration().registered).sum();
    if sizes.last().is_none_or(|last| last.size != size) {
        // Runs that only scale out can come many times a minute.
        let brief =
            sizes.pop_if(|last| now.duration_since(last.since) < MINUTE && size.covers(last.size));
        sizes.push(ClusterSize { since: brief.map_or(now, |last| last.since), size });
    }
    let oldest = now - Utilization::READ_FOR - MINUTE;
    sizes.drain(..sizes.partition_point(|it| it.since <= oldest).saturating_sub(1));
}
