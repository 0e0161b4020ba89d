//! The metric: how many more tasks of the shape fit.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use crate::fleet::demand::{Origin, fallback_shape, shapes};
use crate::fleet::memory::{Kind, Memory, Template, kinds_of, template};
use crate::fleet::observed::{Fleet, Host, Workload};
use crate::fleet::placement::{Interfaces, Site};
use crate::fleet::scene::{GroupView, Scene};
use crate::model::{Group, Resource, Room, Shape};
use crate::settings::CapacitySettings;

/// The value of `SchedulableContainers`, and what it counts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Count {
    pub slots: u64,
    /// The shape with the fewest.
    pub shape: Shape,
    pub origin: Origin,
    /// The value of `SlotsPerHost`: what one host is worth of those slots. `None` with no host.
    #[serde(skip)]
    pub slots_per_host: Option<u64>,
}

/// Counts the free slots of the shape that has the fewest. Services' constraints are ignored.
pub fn count(fleet: &Fleet<'_>, memory: &Memory, settings: &CapacitySettings) -> Count {
    let interfaces = Interfaces::new(fleet, settings, &memory.interface_limits);
    let shapes = cluster_shapes(fleet, &interfaces, settings);
    fewest(fleet, &Vec::from_iter(ec2_hosts(fleet)), &interfaces, settings, shapes)
}

/// Whether [`count`] depends on which hosts are the groups', and the groups are yet to be read.
pub fn count_needs_groups(fleet: &Fleet<'_>, settings: &CapacitySettings) -> bool {
    let kind = |host: &Host<'_>| host.registration().registered;
    let sizes = BTreeSet::from_iter(ec2_hosts(fleet).map(kind));
    let are_unread = fleet.snapshot.groups.is_empty() && !settings.groups.is_empty();
    settings.shape_is_auto() && are_unread && sizes.len() > 1
}

/// [`count`] for each group, on its own hosts and for the services that can run on one of them.
pub fn count_by_group(
    fleet: &Fleet<'_>,
    memory: &Memory,
    settings: &CapacitySettings,
) -> Vec<Count> {
    let interfaces = Interfaces::new(fleet, settings, &memory.interface_limits);
    let count = |group: &Group| {
        let hosts = Vec::from_iter(ec2_hosts(fleet).filter(|h| group.members.contains_key(h.id())));
        let sites = Vec::from_iter(hosts.iter().map(|h| Site::of_host(fleet, h, &interfaces)));
        let shapes = shapes_on(fleet, &sites, &empty_rooms(fleet, &hosts, &interfaces), settings);
        fewest(fleet, &hosts, &interfaces, settings, shapes)
    };
    fleet.snapshot.groups.iter().map(count).collect()
}

fn fewest<'a>(
    fleet: &Fleet<'a>,
    hosts: &[&Host<'a>],
    interfaces: &Interfaces,
    settings: &CapacitySettings,
    shapes: Vec<(Shape, Origin)>,
) -> Count {
    let open = hosts.iter().filter(|host| host.ecs.takes_tasks());
    let rooms = Vec::from_iter(open.map(|host| Site::of_host(fleet, host, interfaces).room));
    let count = |(shape, origin): (Shape, Origin)| {
        let slots = rooms.iter().map(|room| u64::from(room.slots(&shape))).sum();
        Count { slots, shape, origin, slots_per_host: None }
    };
    let empty = empty_rooms(fleet, hosts, interfaces);
    let all = Vec::from_iter(shapes.into_iter().map(count));
    let least = all.iter().min_by_key(|count| count.slots).cloned();
    let least = least.unwrap_or_else(|| count(fallback_shape(settings)));

    // The group may end its largest host, and a shape with more free slots may run out sooner.
    // Scaled to the count, each shape allows no more hosts to go than it does by its own slots.
    let worth = |count: &Count| {
        let when_empty = u64::from(empty.iter().map(|room| room.slots(&count.shape)).max()?);
        let is_least = count.slots == least.slots;
        Some(if is_least { when_empty } else { (when_empty * least.slots).div_ceil(count.slots) })
    };
    Count { slots_per_host: all.iter().filter_map(worth).max(), ..least }
}

/// For each host that the metric counts, by id: its slots of this shape, and what limits them.
pub fn slots_by_host(
    fleet: &Fleet<'_>,
    memory: &Memory,
    settings: &CapacitySettings,
    shape: &Shape,
) -> BTreeMap<String, (u32, Resource)> {
    let interfaces = Interfaces::new(fleet, settings, &memory.interface_limits);
    let slots = |host: &Host<'_>| Site::of_host(fleet, host, &interfaces).room.limit(shape);
    counted_hosts(fleet).map(|host| (host.id().to_owned(), slots(host))).collect()
}

/// The most slots of this shape that one new host would bring.
pub fn slots_when_new(
    fleet: &Fleet<'_>,
    settings: &CapacitySettings,
    shape: &Shape,
) -> Option<u32> {
    let interfaces = Interfaces::new(fleet, settings, &BTreeMap::new());
    empty_rooms(fleet, &Vec::from_iter(ec2_hosts(fleet)), &interfaces)
        .iter()
        .map(|room| room.slots(shape))
        .max()
}

/// The value of `Hosts`: the EC2 hosts that are registered, but for those whose instance has gone.
pub fn host_count(fleet: &Fleet<'_>) -> u32 {
    let is_member =
        |host: &Host<'_>| fleet.snapshot.groups.iter().any(|it| it.members.contains_key(host.id()));
    ec2_hosts(fleet).filter(|host| host.registration().connected || is_member(host)).count() as u32
}

fn ec2_hosts<'f, 'a>(fleet: &'f Fleet<'a>) -> impl Iterator<Item = &'f Host<'a>> {
    fleet.hosts.iter().filter(|host| !host.labels().is_external())
}

pub(crate) fn counted_hosts<'f, 'a>(fleet: &'f Fleet<'a>) -> impl Iterator<Item = &'f Host<'a>> {
    ec2_hosts(fleet).filter(|host| host.ecs.takes_tasks())
}

/// The room on an empty host of each kind among these.
fn empty_rooms(fleet: &Fleet<'_>, hosts: &[&Host<'_>], interfaces: &Interfaces) -> Vec<Room> {
    // At the end of time every host has had its chance to start its boot-time tasks.
    rooms_of(fleet, &kinds_of(fleet, hosts, Timestamp::MAX), interfaces)
}

fn rooms_of(fleet: &Fleet<'_>, kinds: &[Kind], interfaces: &Interfaces) -> Vec<Room> {
    let zone = ec2_hosts(fleet).next().map_or("", |host| &host.registration().zone);
    kinds.iter().map(|kind| Site::of_kind(fleet, kind, (zone, None), interfaces).room).collect()
}

/// A shape that fits no new host of the groups is left out. It would pin the metric at 0, and the
/// scaling policies would grow a group to its maximum.
fn cluster_shapes(
    fleet: &Fleet<'_>,
    interfaces: &Interfaces,
    settings: &CapacitySettings,
) -> Vec<(Shape, Origin)> {
    let launched =
        |group| template::learn(&Template::default(), fleet, group, Timestamp::MAX).kinds;
    let kinds = Vec::from_iter(fleet.snapshot.groups.iter().flat_map(launched));
    if !kinds.is_empty() {
        let new = rooms_of(fleet, &kinds, interfaces);
        return shapes(fleet.replicas(), settings, |shape| fits_one(&new, shape));
    }
    let empty = empty_rooms(fleet, &Vec::from_iter(ec2_hosts(fleet)), interfaces);
    shapes(fleet.replicas(), settings, |shape| match count_needs_groups(fleet, settings) {
        // Any kind of host may be the one that the groups launch.
        true => empty.iter().all(|room| room.slots(shape) > 0),
        false => fits_one(&empty, shape),
    })
}

/// The shapes of the services that may run on one of the `sites`, and fit one of the `empty` rooms.
fn shapes_on(
    fleet: &Fleet<'_>,
    sites: &[Site<'_>],
    empty: &[Room],
    settings: &CapacitySettings,
) -> Vec<(Shape, Origin)> {
    let may_run = |workload: &&Workload<'_>| sites.iter().any(|site| site.suits(workload));
    shapes(fleet.replicas().filter(may_run), settings, |shape| fits_one(empty, shape))
}

/// Where no host is known, it might.
fn fits_one(rooms: &[Room], shape: &Shape) -> bool {
    rooms.is_empty() || rooms.iter().any(|room| room.slots(shape) > 0)
}

/// The shapes whose slots the group's shortage alarm watches.
pub(crate) fn shapes_of_group(scene: &Scene<'_>, group: &GroupView<'_>) -> Vec<Shape> {
    let Scene { fleet, settings, .. } = *scene;
    let interfaces = Interfaces::new(fleet, settings, &scene.memory.interface_limits);
    let shapes = if settings.groups.len() > 1 {
        let hosts = Vec::from_iter(scene.members(group, |_| true));
        let sites = Vec::from_iter(hosts.iter().map(|host| scene.site(host).clone()));
        shapes_on(fleet, &sites, &empty_rooms(fleet, &hosts, &interfaces), settings)
    } else {
        cluster_shapes(fleet, &interfaces, settings)
    };
    shapes.into_iter().map(|(shape, _)| shape).collect()
}

/// The shapes that some count may be of. With several groups, any service's may be a group's largest.
pub(crate) fn shapes_to_count(
    fleet: &Fleet<'_>,
    interfaces: &Interfaces,
    settings: &CapacitySettings,
) -> BTreeSet<Shape> {
    let of_cluster = cluster_shapes(fleet, interfaces, settings);
    let of_groups = fleet.replicas().filter(|_| settings.groups.len() > 1);
    let of_groups =
        of_groups.flat_map(|workload| shapes([workload].into_iter(), settings, |_| true));
    of_cluster.into_iter().chain(of_groups).map(|(shape, _)| shape).collect()
}
