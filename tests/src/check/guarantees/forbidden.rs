//! What `docs/scaling.md` says that the scaler never does, beyond the numbered guarantees.

use std::collections::{BTreeMap, BTreeSet};

use ballast_core::model::PAUSE_TAG;
use ballast_lab::{FaultKind, Mode, SCALER};
use ballast_sim::{Act, Group, HostView};

use super::Check;
use super::stuck::has_unknown_boot_tasks;
use crate::check::look::{Spells, UNSEEN_SECONDS, has_work, is_retiring, is_sick, is_terminating};
use crate::check::terms::Spans;
use crate::check::{Breach, HOUR, LOOK_SECONDS, Look, Terms, Violations};

pub(super) struct Forbidden<'a> {
    terms: &'a Terms<'a>,
    faults: Spans,
    races: Spans,
    /// The hosts that an operator has kept, protected or drained.
    pinned: Spells,
    paused: Spells,
    retired_and_empty: Spells,
    /// The new hosts that were drained while others of their group were to be replaced.
    tried: BTreeSet<String>,
    /// When each host was first seen disconnected or IMPAIRED.
    disconnected_at: BTreeMap<String, u64>,
}

impl<'a> Forbidden<'a> {
    pub(super) fn new(terms: &'a Terms<'a>) -> Self {
        Self {
            terms,
            faults: terms.all_faults(),
            races: terms.races(),
            pinned: Spells::default(),
            paused: Spells::default(),
            retired_and_empty: Spells::default(),
            tried: BTreeSet::new(),
            disconnected_at: BTreeMap::new(),
        }
    }

    /// Why the host wasn't the scaler's to remove, if it wasn't.
    fn not_its_own(&self, look: &Look<'_>, at: u64, host: &HostView) -> Option<&'static str> {
        let read_at = at.saturating_sub(UNSEEN_SECONDS);
        let Some(group) =
            look.world.groups.iter().find(|g| host.group.as_deref() == Some(g.name()))
        else {
            let was_detached =
                look.past(&host.id).group.is_some() && self.races.any_since(read_at, at);
            return (!was_detached).then_some("is in no group");
        };
        // A span includes the second at which its fault is lifted.
        let unlisted = self.terms.group_spans(group.name(), &[FaultKind::Unlist]);
        let is_unlisted = [read_at, at + 1].iter().all(|&at| unlisted.any_since(at, at));
        let is_paused = self.paused.since(Some(read_at)).any(|name| name == group.name());

        [
            (is_unlisted, "is in a group that isn't listed"),
            (is_paused, "is in a paused group"),
            (keeps_spare_hosts(group), "managed scaling would launch again"),
            (
                is_pinned(host) && self.pinned.since(Some(read_at)).any(|id| *id == host.id),
                "an operator has pinned or drained",
            ),
        ]
        .into_iter()
        .find_map(|(applies, why)| applies.then_some(why))
    }

    /// Why it was too early to terminate the host, if it was.
    fn too_early(&self, at: u64, host: &HostView) -> Option<&'static str> {
        let has_lasted = |since: Option<u64>, setting, default| {
            let seconds = self.terms.setting(setting, default);
            seconds > 0 && since.is_some_and(|since| at + LOOK_SECONDS >= since + seconds)
        };
        let disconnected_at = self.disconnected_at.get(&host.id).copied();
        match host.status() {
            None if self.terms.mode == Some(Mode::Consolidate) => {
                Some("consolidate had not retired")
            }
            None if !has_lasted(host.launched_at, "REGISTRATION_TIMEOUT", 900) => {
                Some("still had time to register")
            }
            Some(_) if !host.connected && has_work(host) && host.spot_warning_at.is_none() => {
                let may = has_lasted(disconnected_at, "REPLACE_DISCONNECTED_AFTER", 0);
                (!may).then_some(
                    "was disconnected with tasks, but not for REPLACE_DISCONNECTED_AFTER",
                )
            }
            _ => None,
        }
    }

    /// One that starts no task is better left drained, where its group would only launch another. So is one of
    /// a version that was given up, while the group can launch no other. A new host that has failed its proof is
    /// never taken back; nor ended during an instance refresh, under what may be a job, or if its zone needs it.
    fn may_stay_drained(&self, look: &Look<'_>, host: &HostView) -> bool {
        let group = look.world.groups.iter().find(|it| host.group.as_deref() == Some(it.name()));
        let is_held_up = |group: &Group| {
            let zone_needs_it = !group.suspended.contains("AZRebalance")
                && group
                    .zone_indices()
                    .any(|zone| group.members_in(zone) > group.members_in(host.zone));
            let must_stay =
                group.is_refreshing() || zone_needs_it || has_unknown_boot_tasks(look, host);
            (self.tried.contains(&host.id) && must_stay)
                || (!host.up_to_date && (group.is_refreshing() || group.launches_fail))
        };
        host.has_a_bad_image || (host.launched_at.is_some() && group.is_some_and(is_held_up))
    }

    fn objection(&self, look: &Look<'_>, at: u64, act: &Act) -> Option<String> {
        let mode = self.terms.mode;
        let (verb, host, why) = match act {
            Act::Raised { group, .. } => {
                let is_ecss =
                    look.world.groups.iter().any(|it| it.name() == group && keeps_spare_hosts(it));
                return (mode != Some(Mode::Direct) || is_ecss).then(|| "raised a group".into());
            }
            Act::Shrank => {
                let is_a_race = self.races.any_since(at.saturating_sub(UNSEEN_SECONDS), at);
                return (!is_a_race)
                    .then(|| "set a desired capacity below its group's size".into());
            }
            Act::Drained(host, _) => ("drained", host, self.not_its_own(look, at, host)),
            Act::Terminated(host) => {
                ("terminated", host, self.not_its_own(look, at, host).or(self.too_early(at, host)))
            }
        };
        Some(format!("{verb} {}, which {}", host.id, why?))
    }
}

/// Its target is under 100%, so the manual says that Ballast leaves it alone.
pub(super) fn keeps_spare_hosts(group: &Group) -> bool {
    group.managed.as_ref().is_some_and(|managed| managed.target_percent < 100)
}

fn is_pinned(host: &HostView) -> bool {
    let is_kept = host.attributes.get("ballast.keep").is_some_and(|value| value != "false");
    // If both drain a host at one moment, the scaler can't know that the drain isn't its own.
    let is_drained = host.status() == Some("DRAINING")
        && host.retired_by.as_deref() != Some(SCALER)
        && !host.attributes.contains_key("ballast.retiring")
        && host.spot_warning_at.is_none();
    !is_terminating(host) && (is_kept || host.protected || is_drained || host.state == "Standby")
}

impl Check for Forbidden<'_> {
    fn check(&mut self, look: &Look<'_>, violations: &mut Violations) {
        let now = look.now;
        let paused = look.world.groups.iter().filter(|group| group.tags.contains_key(PAUSE_TAG));
        self.paused.update(now, Vec::from_iter(paused.map(|g| g.name().to_owned())).iter());
        for (at, act) in look.acts_of_the_scaler() {
            if let Some(what) = self.objection(look, at, act) {
                violations.add(Breach::Forbidden, format!("the scaler {what}"));
            }
            if let Act::Drained(host, _) = act
                && let Some(group) = &host.group
                && !self.terms.replaces(host, at)
                && look.members(group).any(|it| self.terms.replaces(it, now))
            {
                self.tried.insert(host.id.clone());
            }
        }
        for host in look.hosts.iter().filter(|host| is_sick(host)) {
            self.disconnected_at.entry(host.id.clone()).or_insert(now);
        }
        self.pinned.update(now, look.hosts.iter().filter(|h| is_pinned(h)).map(|host| &host.id));

        let idle = look.hosts.iter().filter(|host| {
            is_retiring(host) && !has_work(host) && !self.may_stay_drained(look, host)
        });
        let idle = Vec::from_iter(idle.map(|host| &host.id));
        self.retired_and_empty.update(now, idle.into_iter());
        let since = now.checked_sub(HOUR);
        if let Some(host) = self.retired_and_empty.since(since).next()
            && !self.faults.any_since(now - HOUR, now)
        {
            violations.add(
                Breach::Forbidden,
                format!("the scaler left {host} retired and empty for an hour"),
            );
        }
    }
}
