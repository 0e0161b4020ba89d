//! How many of a group's hosts could go, when Auto Scaling picks them. Each rule sets a bound.

use std::cmp::Reverse;

use super::holds::{Concern, Hold, JobLengths};
use super::layout::{Layout, Place};
use super::{holds, moves};
use crate::fleet::demand::may_hold;
use crate::fleet::observed::{Host, State, Work, Workload};
use crate::fleet::placement::{Allowed, Need, Packing, Site};
use crate::fleet::reasons::{Freeze, RoomFor, Stay};
use crate::fleet::report::shapes_of_group;
use crate::fleet::retire::room::Reserve;
use crate::fleet::scene::{GroupView, Scene};
use crate::model::{Room, Shape};

/// The most hosts whose loss is played through one by one in a run.
const MOST_TRIED_ALONE: usize = 200;

/// Why no more hosts are spare.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NoMore {
    #[error("{0}")]
    Frozen(Freeze),
    #[error("tasks wait that a new host would hold")]
    TasksWait,
    #[error("the others are needed for its minimum size, or are protected from scale-in")]
    MinimumSize,
    #[error("the others are needed for the free slots that the thresholds ask for")]
    Slots,
    #[error("if Auto Scaling picked the wrong host, {} might find no room", match .0 {
        Some(service) => format!("a task of {service}"),
        None => "a standalone task".into(),
    })]
    NoRoomFor(Option<String>),
    #[error("ECS stops the tasks of {0} before their replacements run, so only a few move at once")]
    Budget(String),
    #[error("with fewer hosts, {0}")]
    Room(RoomFor),
    #[error("{0} could end up on one host, or in one zone")]
    Spread(String),
    #[error("{0}")]
    InUse(Stay),
    #[error("the cluster's utilization has not been read")]
    UtilizationUnread,
    /// But for that, so many `hosts` would be spare.
    #[error("{hold}")]
    Held { hold: Hold, concern: Concern, hosts: u32 },
}

type Bound = (u32, NoMore);

pub(super) fn hosts<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'a>,
    demand: &Packing<'a>,
    jobs: &JobLengths,
) -> Bound {
    if let Some(freeze) = freeze(scene, group) {
        return (0, NoMore::Frozen(freeze));
    }
    let layout = Layout::new(scene, group, demand);
    let (shapes, fullest) = (shapes_of_group(scene, group), layout.fullest());
    let above_minimum = group.desired.min(group.size()).saturating_sub(group.min);
    let mut bound = (above_minimum.min(fullest.len() as u32), NoMore::MinimumSize);

    let by_slots = shapes.iter().map(|shape| by_slots(scene, group, &layout, shape));
    let services = scene.fleet.workloads.iter().filter(|workload| !workload.service.daemon);
    for other in by_slots.chain(services.flat_map(|it| by_service(scene, &layout, it))) {
        if other.0 < bound.0 {
            bound = other;
        }
        if bound.0 == 0 {
            return bound;
        }
    }

    let may_go = layout.places.iter().filter(|place| place.may_go).map(|place| place.host);
    if let Some((concern, hold)) = holds::find(scene, may_go, jobs) {
        return (0, NoMore::Held { hold, concern, hosts: bound.0 });
    }

    let reserves = reserves(scene, group, &layout);
    // Those bounds take each service alone, but all their tasks compete for the same room.
    let play = |going: &[usize]| {
        let sites = layout.without(going).map_err(no_room_for)?;
        let lost = |(it, now): &(Reserve<'a>, Vec<_>)| it.lost(now, &it.lacking(sites.iter()));
        reserves.iter().find_map(lost).map_or(Ok(()), |what| Err(NoMore::Room(what)))?;
        let is_short = |shape| free(sites.iter(), shape) <= scene.settings.shortage_slots.into();
        if shapes.iter().any(is_short) { Err(NoMore::Slots) } else { Ok(()) }
    };
    let alone = |&index: &usize| {
        play(&[index])?;
        moves::narrowed(scene, &layout, index).map_or(Ok(()), |it| Err(NoMore::Spread(it.into())))
    };
    if let Err(why) = fullest.iter().take(MOST_TRIED_ALONE).try_for_each(alone) {
        return (0, why);
    }
    while let Some(Err(why)) = (bound.0 > 1).then(|| play(&fullest[..bound.0 as usize])) {
        bound = (bound.0 - bound.0.div_ceil(8), why);
    }
    match moves::by_real_use(scene, &layout, bound.0) {
        Some((_, Stay::NotExamined)) => (0, NoMore::UtilizationUnread),
        Some((hosts, why)) => (hosts, NoMore::InUse(why)),
        None => bound,
    }
}

/// Each with its tasks that lack room already.
fn reserves<'a>(
    scene: &Scene<'a>,
    group: &GroupView<'a>,
    layout: &Layout<'a>,
) -> Vec<(Reserve<'a>, Vec<Need<'a>>)> {
    // A policy adds only a share of the group at a time.
    let mut all = Reserve::for_breakers(scene, group, 2);
    // Auto Scaling ends a host of the fullest zone, so a launch can undo that if the zones are even.
    let zones = scene.zones_without(group, |_| false);
    if !zones.are_even() {
        all.extend(Reserve::for_zones(scene, group, zones.less_one()));
    }
    let sure = |it: &Need<'a>| Some(Need { tasks: it.tasks, ..layout.moving(it.workload?)? });
    let with_lack = |mut reserve: Reserve<'a>| {
        reserve.tasks =
            reserve.tasks.iter().filter(|it| may_hold(scene, group, it)).filter_map(sure).collect();
        let lacking = reserve.lacking(layout.places.iter().map(|place| &place.site));
        (reserve, lacking)
    };
    all.into_iter().map(with_lack).collect()
}

fn freeze(scene: &Scene<'_>, group: &GroupView<'_>) -> Option<Freeze> {
    // The demand lacks the tasks of a going host that was not read.
    let mut going = scene.hosts(|state| state.is_retiring() || state == State::Leaving);
    Freeze::by_operator(group)
        .or(scene.fleet.snapshot.unread.first().cloned().map(Freeze::CannotRead))
        .or(going.any(Host::is_unread).then_some(Freeze::Unread))
        .or((group.size() > group.desired).then_some(Freeze::Resizing))
}

/// The hosts that could go one by one, with at least the excess threshold of slots free before
/// each, and more than the shortage threshold after it.
fn by_slots(scene: &Scene<'_>, group: &GroupView<'_>, layout: &Layout<'_>, shape: &Shape) -> Bound {
    let free = free(layout.places.iter().map(|place| &place.site), shape);
    let host = group.prospects.iter().map(|site| site.room.slots(shape)).max().unwrap_or(0);
    let host = u64::from(host.max(1));
    // Where a task takes over half of a host, each of those slots would be an idle host.
    let is_large = host == 1 && scene.settings.shape_is_auto();
    let excess = if is_large { 0 } else { scene.settings.excess_slots };
    let before = (free + host).saturating_sub(excess.into());
    let after = free.saturating_sub(u64::from(scene.settings.shortage_slots) + 1);
    (u32::try_from(before.min(after) / host).unwrap_or(u32::MAX), NoMore::Slots)
}

/// The hosts that could go if they were those that matter most to the service: for their tasks of
/// it, and for their room for more.
fn by_service<'a>(
    scene: &Scene<'_>,
    layout: &Layout<'a>,
    workload: &'a Workload<'a>,
) -> Vec<Bound> {
    let Some(task) = layout.moving(workload) else { return Vec::new() };
    let room = |place: &Place<'a>| match place.site.takes_tasks {
        true => u64::from(place.site.fit(&task).unwrap_or(0)),
        false => 0,
    };
    let is_its = |work: &Work<'_>| work.task.service.as_deref() == Some(workload.name());
    let seen = layout.places.iter().flat_map(|place| &place.host.work).filter(|work| is_its(work));
    let unseen = match layout.places.iter().any(|place| place.host.is_unread()) {
        true => u64::from(workload.version.live).saturating_sub(seen.count() as u64),
        false => 0,
    };
    let tasks = |place: &Place<'a>| {
        let known = place.tasks.iter().filter(|other| other.is_of(workload)).count() as u64;
        known + most_unseen(place, workload, task.shape).min(unseen)
    };
    let may_go = layout.places.iter().filter(|place| place.may_go);
    // Where there is room for it can't be known, which is a hold.
    let is_unjudged = |place: &Place<'a>| place.site.allows(workload) == Allowed::Perhaps;
    if may_go.clone().find(|place| tasks(place) > 0).is_none_or(is_unjudged) {
        return Vec::new();
    }

    // A host that was not read may have the one task that `distinctInstance` allows it.
    let taken = if workload.is_distinct { unseen } else { 0 };
    let mut left = layout.places.iter().map(room).sum::<u64>().saturating_sub(taken);
    let mut losses = Vec::from_iter(may_go.clone().map(|place| room(place) + tasks(place)));
    losses.sort_by_key(|&loss| Reverse(loss));
    let hosts = losses.into_iter().position(|loss| {
        let is_too_much = loss > left;
        left = left.saturating_sub(loss);
        is_too_much
    });

    let usable = layout
        .places
        .iter()
        .filter(|place| room(place) + tasks(place) > 0 || place.host.work.iter().any(is_its));
    let zones = Vec::from_iter(usable.map(|place| place.site.zone()));
    let name = || workload.name().to_owned();
    let by_budget = moves::by_budget(scene, workload, may_go.map(tasks).collect());
    let bounds = [
        hosts.map(|hosts| (hosts as u32, no_room_for(&task))),
        by_budget.map(|hosts| (hosts, NoMore::Budget(name()))),
        moves::by_spread(layout, workload, &zones).map(|hosts| (hosts, NoMore::Spread(name()))),
    ];
    bounds.into_iter().flatten().collect()
}

/// The most tasks of the workload that could be on the host, if its tasks were not read.
fn most_unseen(place: &Place<'_>, workload: &Workload<'_>, shape: &Shape) -> u64 {
    if !place.host.is_unread() || matches!(place.site.allows(workload), Allowed::No(_)) {
        return 0;
    }
    let host = place.host.registration();
    let in_use = host.registered.zip(host.remaining, u32::saturating_sub);
    let most = if workload.one_per_host() { 1 } else { host.task_count };
    Room { free: in_use, ..Room::default() }.slots(shape).min(most).into()
}

fn free<'s, 'a: 's>(sites: impl Iterator<Item = &'s Site<'a>>, shape: &Shape) -> u64 {
    sites.filter(|site| site.takes_tasks).map(|site| u64::from(site.room.slots(shape))).sum()
}

fn no_room_for(task: &Need<'_>) -> NoMore {
    NoMore::NoRoomFor(task.workload.map(|workload| workload.name().to_owned()))
}
