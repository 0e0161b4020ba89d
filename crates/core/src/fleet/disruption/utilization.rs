//! `MAX_UTILIZATION`: tasks may use far more than they reserve, and ECS places them by the latter.

use jiff::{SignedDuration, Timestamp};

use crate::fleet::Stay;
use crate::fleet::index::{Fleet, Host};
use crate::fleet::memory::ClusterSize;
use crate::fleet::scene::Scene;
use crate::model::{Resource, Resources, Utilization};

const MINUTE: SignedDuration = SignedDuration::from_mins(1);
/// The newest points, of which the highest counts.
const POINTS: usize = 5;

/// Notes the cluster's size when it changes. A host that has gone can't be seen later.
pub(in crate::fleet) fn watch(sizes: &mut Vec<ClusterSize>, fleet: &Fleet<'_>, now: Timestamp) {
    let size = total(fleet.hosts.iter());
    if sizes.last().is_none_or(|last| last.size != size) {
        // Runs that only scale out can come many times a minute.
        let brief = sizes.pop_if(|last| now < last.since + MINUTE && size.covers(last.size));
        sizes.push(ClusterSize { since: brief.map_or(now, |last| last.since), size });
    }
    let oldest = now - Utilization::READ_FOR - MINUTE;
    sizes.drain(..sizes.partition_point(|it| it.since <= oldest).saturating_sub(1));
}

/// Why real use forbids retiring the host, beside those that are `going`.
pub(super) fn holds(scene: &Scene<'_>, going: &[&Host<'_>], host: &Host<'_>) -> Option<Stay> {
    let most = f64::from(scene.settings.max_utilization_percent);
    if most == 0.0 {
        return None;
    }
    let Some(utilization) = &scene.fleet.snapshot.utilization else {
        return Some(Stay::NotExamined);
    };
    let stays = |other: &&Host<'_>| {
        other.registration().connected
            && going.iter().chain([&host]).all(|h| h.index != other.index)
    };
    let left = total(scene.open_hosts().filter(stays));
    let cpu: fn(Resources) -> u32 = |size| size.cpu;
    let both = [
        (Resource::Cpu, &utilization.cpu, cpu),
        (Resource::Memory, &utilization.memory, |size| size.memory_mib),
    ];
    both.into_iter().find_map(|(resource, points, amount)| {
        // A point is a share of the hosts of its own minute.
        let share = |(minute, percent): (&Timestamp, &f64)| {
            percent * f64::from(amount(size_in(scene, *minute))) / f64::from(amount(left).max(1))
        };
        let percent = points.iter().rev().take(POINTS).map(share).fold(0.0, f64::max);
        (percent > most).then(|| Stay::InUse { resource, percent: percent.ceil() as u32 })
    })
}

/// The most that the cluster's hosts had in that minute.
fn size_in(scene: &Scene<'_>, minute: Timestamp) -> Resources {
    let (sizes, end) = (&scene.memory.sizes, minute.checked_add(MINUTE).unwrap_or(minute));
    let first = sizes.partition_point(|it| it.since <= minute).saturating_sub(1);
    let noted = sizes[first..].iter().take_while(|it| it.since < end).map(|it| it.size);
    let still_there = scene.fleet.hosts.iter().filter(|h| h.registration().registered_at < end);
    noted.fold(total(still_there), |most, size| most.zip(size, u32::max))
}

fn total<'h>(hosts: impl Iterator<Item = &'h Host<'h>>) -> Resources {
    let sizes = hosts.map(|host| host.registration().registered);
    sizes.fold(Resources::default(), |sum, more| sum.zip(more, u32::saturating_add))
}
