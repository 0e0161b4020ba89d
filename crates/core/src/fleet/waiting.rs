//! Checks each launch against the tasks that it was for, and learns from what ECS does with them.
//!
//! | After a host has joined | Then |
//! |---|---|
//! | The service placed more tasks, or other work filled the host | It worked |
//! | The host can't hold the task, or ECS refuses again | It was in vain. After three, back off |
//! | Neither | ECS's scheduler may be pausing: the room is believed for 30 minutes |

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::demand::Demand;
use super::group::GroupView;
use super::index::{Host, Role, Workload};
use super::lifecycle::{COOLDOWN, State};
use super::memory::{Limit, Memory, Refusal, Trials, Wait};
use super::outlook::Outlook;
use super::placement::{Need, Site, interfaces};
use super::scene::Scene;

/// How long ECS gets to use the room that there seems to be. Runs drift, so it is under two minutes.
pub(super) const ROOM_BELIEVED_FOR: SignedDuration = SignedDuration::from_secs(110);
/// The same on a new host, as ECS's scheduler pauses for up to 27 minutes after a lack of room.
const NEW_ROOM_BELIEVED_FOR: SignedDuration = SignedDuration::from_mins(30);
/// ECS shows only a service's last 100 events, and won't repeat a complaint for this long.
const COMPLAINT_LASTS: SignedDuration = SignedDuration::from_hours(6);
const FIRST_BACK_OFF: SignedDuration = SignedDuration::from_mins(5);
const LONGEST_BACK_OFF: SignedDuration = SignedDuration::from_hours(1);
const INTERFACE_LIMIT_LASTS: SignedDuration = SignedDuration::from_hours(24);
/// Keeps the record well within DynamoDB's 400 kB.
const MOST_WAITS: usize = 500;

/// The memory, with its waits and its limits on network interfaces brought up to date.
pub(super) fn check(scene: &Scene<'_>) -> Memory {
    let demand = Demand::of(scene);
    let mut memory = Memory { waits: BTreeMap::new(), ..scene.memory.clone() };
    let is_current =
        |limit: &Limit| scene.now.duration_since(limit.learned_at) < INTERFACE_LIMIT_LASTS;
    memory.interface_limits.retain(|_, limit| is_current(limit));
    for (index, workload) in scene.fleet.workloads.iter().enumerate() {
        let key = workload.key();
        let known = scene.memory.waits.get(&key);
        let refusal = known.and_then(|wait| wait.refusal).filter(|r| stands(r, index, scene));
        let mut needs = demand.startable(index);
        needs.iter_mut().for_each(|need| need.refused_until = refusal.map(|r| r.hosts_until));
        let wait = if needs.is_empty() {
            Wait { refusal, ..Wait::default() }
        } else {
            let placed = demand.placed(index);
            let new = Wait {
                short_since: Some(scene.now),
                placed,
                judged_until: last_join(scene),
                ..Wait::default()
            };
            let wait = known.filter(|wait| wait.short_since.is_some()).cloned().unwrap_or(new);
            let check = Check { scene, workload, index, needs };
            check.run(Wait { refusal, ..wait }, placed, &mut memory.interface_limits)
        };
        if wait != Wait::default() && memory.waits.len() < MOST_WAITS {
            memory.waits.entry(key).or_insert(wait);
        }
    }
    memory
}

/// When the room that ECS leaves unused, and complains of lacking, is next doubted.
pub(super) fn room_believed_until(scene: &Scene<'_>, workload: &Workload<'_>) -> Option<Timestamp> {
    let wait = scene.wait(Some(workload)).filter(|wait| wait.complained_at.is_some())?;
    let on_any_host = wait.room_since? + ROOM_BELIEVED_FOR;
    let on_new_hosts = last_join(scene).checked_add(NEW_ROOM_BELIEVED_FOR).ok();
    [Some(on_any_host), on_new_hosts].into_iter().flatten().find(|&until| scene.now < until)
}

/// Whether it joined so lately that ECS's scheduler may not have tried it yet.
pub(super) fn may_be_untried(scene: &Scene<'_>, host: &Host<'_>) -> bool {
    host.age(scene.now) < NEW_ROOM_BELIEVED_FOR
}

/// The awsvpc service that was refused elsewhere, and whose turn on this new host ECS has yet to take.
/// Any one such host may be the only one in its subnets' zone, however few tasks wait.
pub(super) fn on_trial_for<'a>(scene: &Scene<'a>, host: &Host<'_>) -> Option<&'a str> {
    if !may_be_untried(scene, host) {
        return None;
    }
    let is_awaited = |workload: &&Workload<'_>| {
        let wait = scene.wait(Some(workload)).filter(|wait| wait.room_since.is_some());
        let refusal = wait.and_then(|wait| wait.refusal);
        refusal.is_some_and(|refusal| host.registration().registered_at > refusal.hosts_until)
            && Need::of(workload, None).is_some_and(|need| scene.site(host).fit(&need).is_ok())
    };
    let awsvpc = scene.fleet.replicas().filter(|w| w.shape().is_some_and(|shape| shape.awsvpc));
    awsvpc.into_iter().find(is_awaited).map(Workload::name)
}

/// A refusal ends with time, or when ECS does place a task on a host that it covers.
fn stands(refusal: &Refusal, workload: usize, scene: &Scene<'_>) -> bool {
    let covered = scene
        .fleet
        .hosts
        .iter()
        .filter(|host| host.registration().registered_at <= refusal.hosts_until);
    let mut tasks =
        covered.flat_map(|host| &host.work).filter(|w| w.role == Role::Replica(workload));
    let disproved = tasks.any(|work| work.task.created_at.is_some_and(|at| at > refusal.at));
    !disproved && scene.now.duration_since(refusal.at) < COOLDOWN
}

fn last_join(scene: &Scene<'_>) -> Timestamp {
    scene.fleet.hosts.iter().map(|host| host.registration().registered_at).max().unwrap_or_default()
}

/// One workload that is short of tasks.
struct Check<'s, 'a> {
    scene: &'s Scene<'a>,
    workload: &'a Workload<'a>,
    index: usize,
    /// One for each capacity provider that lacks tasks.
    needs: Vec<Need<'a>>,
}

impl<'a> Check<'_, 'a> {
    fn run(&self, mut wait: Wait, placed: u32, limits: &mut BTreeMap<String, Limit>) -> Wait {
        let (scene, now) = (self.scene, self.scene.now);
        for group in &scene.groups {
            let joined = scene.members(group, State::serves);
            let joined: Vec<_> =
                joined.filter(|h| h.registration().registered_at > wait.judged_until).collect();
            let trials = wait.trials.entry(group.name().to_owned()).or_default();
            if placed > wait.placed && self.may_run_in(group) {
                let worked = !joined.is_empty() || wait.room_since.is_some();
                let launches_that_worked =
                    trials.launches_that_worked.saturating_add(worked.into());
                *trials = Trials { launches_that_worked, ..Trials::default() };
            } else {
                let useless = joined.iter().filter(|host| !self.fits(&scene.vacated(host)));
                trials.count_in_vain(useless.count());
            }
        }
        if placed > wait.placed {
            (wait.room_since, wait.placed_at) = (None, Some(now));
        }
        (wait.placed, wait.judged_until) = (placed, wait.judged_until.max(last_join(scene)));

        let has_room =
            |host: &&Host<'_>| scene.site(host).takes_tasks && self.fits(scene.site(host));
        let roomy: Vec<_> = scene.open_hosts().filter(has_room).collect();
        wait.room_since = (!roomy.is_empty()).then(|| wait.room_since.unwrap_or(now));
        let unused =
            wait.room_since.is_some_and(|since| now.duration_since(since) >= ROOM_BELIEVED_FOR);
        let shown = self.workload.service.events.complaint().map(|(at, _)| *at);
        let remembered = wait.complained_at.filter(|&at| {
            now.duration_since(at) < COMPLAINT_LASTS
                && self.workload.service.events.steady_at <= Some(at)
        });
        wait.complained_at = shown.or(remembered);
        if let Some(complained_at) = wait.complained_at.filter(|_| unused) {
            if let Some(learned) = self.interface_limits(&roomy) {
                limits.extend(learned);
                wait.room_since = None;
            } else if self.is_refusal(&roomy, complained_at) {
                let is_new =
                    |h: &&&Host<'_>| Some(h.registration().registered_at) > wait.short_since;
                for group in roomy.iter().filter(is_new).filter_map(|host| scene.group_of(host)) {
                    wait.trials.entry(group.name().to_owned()).or_default().count_in_vain(1);
                }
                wait.refusal = Some(Refusal { at: now, hosts_until: last_join(scene) });
                wait.room_since = None;
            }
        }

        for group in &scene.groups {
            let Some(trials) = wait.trials.get_mut(group.name()) else { continue };
            let tries = self.needs.iter().map(|need| Outlook::of(scene, group, need).tries()).min();
            let nothing_to_wait_for = wait.room_since.is_none() && group.booting.is_empty();
            if nothing_to_wait_for && tries.is_some_and(|tries| trials.hosts_in_vain >= tries) {
                trials.back_off(now);
            }
        }
        wait.trials.retain(|_, trials| *trials != Trials::default());
        wait
    }

    fn fits(&self, site: &Site<'_>) -> bool {
        self.needs.iter().any(|need| site.fit(need).is_ok())
    }

    fn is_awsvpc(&self) -> bool {
        self.workload.shape().is_some_and(|shape| shape.awsvpc)
    }

    /// Whether a task of it runs in the group, as far as the hosts were read.
    fn may_run_in(&self, group: &GroupView<'_>) -> bool {
        let mut hosts = self.scene.members(group, |_| true);
        hosts.any(|host| host.is_unread() || host.replicas().any(|index| index == self.index))
    }

    /// ECS is out of network interfaces if all the hosts with room, of each type, hold as many
    /// awsvpc tasks as the fullest of that type. A host with fewer would point to another cause.
    fn interface_limits(&self, roomy: &[&Host<'a>]) -> Option<BTreeMap<String, Limit>> {
        let class = |host: &Host<'_>| {
            interfaces::class(&host.registration().instance_type, host.labels()).into_owned()
        };
        let mut most = BTreeMap::new();
        for host in &self.scene.fleet.hosts {
            let tasks = most.entry(class(host)).or_insert(1);
            *tasks = interfaces::in_use(host).max(*tasks);
        }
        let limit = |host: &&Host<'_>| {
            let (class, tasks) = (class(host), interfaces::in_use(host));
            (self.is_awsvpc() && tasks == most[&class])
                .then_some((class, Limit { tasks, learned_at: self.scene.now }))
        };
        roomy.iter().map(limit).collect()
    }

    /// Whether ECS is refusing this room, and not merely pausing.
    fn is_refusal(&self, roomy: &[&Host<'a>], complained_at: Timestamp) -> bool {
        let first_join = roomy.iter().filter(|host| may_be_untried(self.scene, host));
        let first_join = first_join.map(|host| host.registration().registered_at).min();
        let has_tried_the_new_hosts = first_join.is_none_or(|at| complained_at >= at);
        // ECS holds back a repeated event, and the zones of the task's subnets can't be seen.
        let lacks_room = |zone: &&str| roomy.iter().all(|host| self.scene.zone(host) != *zone);
        let may_be_in = |group: &GroupView<'_>, zone: &str| {
            let mut in_zone = group.prospects.iter().filter(|site| site.zone() == zone);
            !group.prospects.iter().any(|site| self.fits(site))
                || in_zone.any(|site| self.fits(site))
        };
        let has_another_zone = |group: &GroupView<'_>| {
            group.zones.iter().any(|zone| lacks_room(zone) && may_be_in(group, zone))
        };
        let may_be_another_zone =
            self.is_awsvpc() && self.scene.groups.iter().any(has_another_zone);
        has_tried_the_new_hosts || may_be_another_zone
    }
}

impl Trials {
    fn back_off(&mut self, now: Timestamp) {
        self.back_off_until =
            now + LONGEST_BACK_OFF.min(FIRST_BACK_OFF * (1 << self.back_offs.min(4)));
        (self.hosts_in_vain, self.back_offs) = (0, self.back_offs.saturating_add(1));
    }

    fn count_in_vain(&mut self, hosts: usize) {
        self.hosts_in_vain = self.hosts_in_vain.saturating_add(hosts as u32);
    }
}
