//! For guarantees 1 and 2 under `DRAINING_TIMEOUT=auto`: since when nothing on a terminating host
//! could leave by itself. From then it has 30 minutes.
//!
//! In a group that wants no host, a task has nowhere to go if its deployment has failed, or if ECS will not
//! replace it after that.

use std::collections::BTreeMap;

use ballast_sim::{Fate, HostView, WorkView};

use crate::check::{LOOK_SECONDS, Look, MINUTE, Terms};

pub(super) const STUCK_SECONDS: u64 = 30 * MINUTE;
/// By the manual, the drainer looks at what holds a host at least this often. So it may see a state
/// this late, and miss a shorter break.
pub(super) const REVIEW_SECONDS: u64 = 3 * MINUTE;

/// It outlives its host.
#[derive(Default)]
pub(super) struct StuckHosts(BTreeMap<String, Spell>);

#[derive(Default)]
struct Spell {
    /// The first and the last look at which it may have been stuck, with no long break in between.
    maybe: Option<(u64, u64)>,
    /// The look since which it has been beyond doubt at every one.
    surely: Option<u64>,
    /// Its tasks at the last look.
    work: usize,
}

/// Whether the manual's rule may not tell its boot-time tasks from jobs: it is its group's only host
/// with them, or another has none. That includes a lost host that may still be a member.
pub(super) fn has_unknown_boot_tasks(look: &Look<'_>, host: &HostView) -> bool {
    if host.boot_tasks == 0 {
        return false;
    }
    let peers = look.hosts.iter().filter(|it| it.group == host.group && it.status().is_some());
    let mut endings = look.world.record.endings.iter();
    peers.clone().count() < 2
        || peers.clone().any(|it| it.boot_tasks == 0 || it.unnamed_boot_tasks > 0)
        || endings.any(|it| it.fate == Fate::Lost && look.now < it.at + 2 * STUCK_SECONDS)
}

/// While a service both starts tasks and lacks room, ECS doesn't say which of them wait.
fn is_stuck(look: &Look<'_>, host: &HostView, beyond_doubt: bool) -> bool {
    let mut groups = look.world.groups.iter();
    let wants_no_host =
        groups.any(|it| Some(it.name()) == host.group.as_deref() && it.desired == 0);
    let stays = |task: &WorkView| {
        let is_left = task.lacks_room || (task.is_never_replaced && !beyond_doubt);
        let has_nowhere_to_go = is_left && wants_no_host && !(beyond_doubt && task.may_be_replaced);
        task.had_stop_task
            || (!task.stopping && !task.protected && (task.cannot_move || has_nowhere_to_go))
    };
    let work = look.world.work_of(&host.id);
    let may_have_a_job = beyond_doubt && has_unknown_boot_tasks(look, host);
    (host.status().is_some() && !host.connected)
        || (!work.is_empty() && !may_have_a_job && work.iter().all(stays))
}

impl StuckHosts {
    pub(super) fn update(&mut self, terms: &Terms<'_>, look: &Look<'_>) {
        let now = look.now;
        for host in look.hosts.iter().filter(|host| terms.follows_tasks && host.notice_at.is_some())
        {
            let spell = self.0.entry(host.id.clone()).or_default();
            // A task can leave by itself between two looks.
            let work = look.world.work_of(&host.id);
            let has_lost_work = work.len() < std::mem::replace(&mut spell.work, work.len());
            if has_lost_work && host.connected && !work.iter().any(|task| task.had_stop_task) {
                spell.surely = None;
            }
            spell.surely = is_stuck(look, host, true).then(|| spell.surely.unwrap_or(now));
            if is_stuck(look, host, false) {
                let unbroken = spell.maybe.filter(|(_, last)| now <= last + REVIEW_SECONDS);
                spell.maybe = Some((unbroken.map_or(now, |(first, _)| first), now));
            }
        }
    }

    /// The earliest second from which the host can have been stuck until `at`.
    pub(super) fn earliest(&self, host: &str, at: u64) -> Option<u64> {
        let spell = self.0.get(host)?.maybe.filter(|(_, last)| at <= last + 2 * LOOK_SECONDS);
        spell.map(|(first, _)| first.saturating_sub(LOOK_SECONDS))
    }

    /// A second by which it was stuck, if it still is.
    pub(super) fn latest(&self, host: &str) -> Option<u64> {
        self.0.get(host)?.surely
    }
}
