//! What the scaler remembers about its groups and its services: the record, and its stored form.
//!
//! A host's own state is in its [`Attributes`](crate::model::Attributes) instead. Losing the
//! record is safe: every limit in it has an end, and can be learned again.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::back_off::BackOff;
use super::pattern::Pattern;
use super::replacement::Replacement;
use crate::model::{Labels, LaunchTemplate, Port, Resources};
use crate::settings::CapacitySettings;

/// Later releases add optional fields to this format, or else raise the number.
pub(super) const FORMAT: u32 = 1;

/// The scaler's memory.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub(crate) format: u32,
    /// By name.
    pub(crate) groups: BTreeMap<String, GroupMemory>,
    /// Those that are no longer named and have hosts to take back, each with when that was noticed.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) former_groups: BTreeMap<String, Timestamp>,
    /// The awsvpc tasks that a host was seen to hold at most, by instance type and trunk.
    pub(crate) interface_limits: BTreeMap<String, Limit>,
    /// By service and task definition.
    pub(crate) waits: BTreeMap<String, Wait>,
    /// By the names of the groups that share the load.
    pub(crate) histories: BTreeMap<String, History>,
    /// The same.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) patterns: BTreeMap<String, Pattern>,
    #[serde(skip_serializing_if = "Moves::is_empty")]
    pub(crate) moves: Moves,
    /// By the family of a task definition.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) jobs: BTreeMap<String, JobFamily>,
    /// The newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) recent_jobs: Vec<RecentJob>,
    /// The oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) sizes: Vec<ClusterSize>,
}

impl Memory {
    /// The record to store.
    pub fn to_body(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// This memory, without the groups that are no longer named.
    pub(crate) fn about(&self, settings: &CapacitySettings) -> Self {
        let mut memory = Self { format: FORMAT, ..self.clone() };
        memory.groups.retain(|name, _| settings.groups.contains(name));
        memory
    }

    /// A new launch template may have fixed anything, so the group's limits and back-offs end.
    pub(crate) fn forget_what_the_old_hosts_showed(&mut self, name: &str) {
        let Some(group) = self.groups.get_mut(name) else { return };
        let was_of_it = |class: &String| {
            let instance_type = class.split(' ').next();
            group.template.kinds.iter().any(|kind| Some(&*kind.instance_type) == instance_type)
        };
        self.interface_limits.retain(|class, _| !was_of_it(class));
        (group.health.failed_joins, group.health.failed_rounds) = (0, 0);
        group.health.zones.clear();
        group.ledger.clear();
    }
}

/// What is remembered of one group.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct GroupMemory {
    /// A scaling policy of the group, for a run that can't read them.
    pub(crate) steered_by: Option<String>,
    /// Its hosts' scale-in protection is ECS's doing, and no operator's wish.
    pub(crate) protected_by_ecs: bool,
    /// Its capacity provider's target, while managed scaling is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) managed_target: Option<u32>,
    pub(crate) template: Template,
    pub(crate) health: Health,
    /// When it was last asked for hosts while it had all that it wanted.
    pub(crate) asked_at: Timestamp,
    /// Since when it has lacked instances and gained none, and its size, while its scaling activities can't be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) unfilled: Option<(Timestamp, u32)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) resized: Option<Resized>,
    /// When its launches were last seen to fail, unless a host has joined since.
    pub(crate) launch_failed_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) ledger: Vec<Entry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) replacement: Option<Replacement>,
}

/// The last run that changed a group's desired capacity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Resized {
    pub(crate) at: Timestamp,
    /// The tasks that the services and the queue then wanted.
    pub(crate) wanted: u64,
    /// The desired capacity that it left, or 0 if that is not known.
    #[serde(default)]
    pub(crate) desired: u32,
}

/// How a group's launches for one cause have gone.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Entry {
    pub(crate) cause: Cause,
    /// The last one, until it is judged.
    pub(crate) open: Option<Launch>,
    /// When one was last made or judged.
    pub(crate) changed_at: Timestamp,
    /// A guess was used, and none has gone unused since.
    pub(crate) is_proven: bool,
    /// From the first that goes unused, until one is used.
    pub(crate) back_off: Option<BackOff>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) unused: Option<Unused>,
    /// From when its first guess was made, until its last was judged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) guessed: Option<(Timestamp, Timestamp)>,
}

/// The launches that have brought a back-off.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Unused {
    /// When the first was made.
    pub(crate) since: Timestamp,
    pub(crate) last: Launch,
    pub(crate) judged_at: Timestamp,
}

impl Entry {
    /// Whether a host that joined then may be of one of its guesses.
    pub(crate) fn may_have_guessed(&self, joined_at: Timestamp) -> bool {
        let goes_on = self.open.is_some_and(|launch| launch.is_guess);
        self.guessed
            .is_some_and(|(since, until)| since < joined_at && (goes_on || joined_at <= until))
    }
}

/// What hosts are launched for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    /// A service's tasks, or standalone ones. `needs` is a hash of what they need of a host, so a
    /// new revision that needs the same is the same cause. Without it, any of the service's are meant.
    Tasks { service: Option<String>, needs: Option<u32> },
    #[default]
    Headroom,
    /// To take work back from a less preferred group.
    WorkBack,
    /// To take the place of sound hosts.
    Replacement,
}

/// Its hosts are the first so many of the group that register after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Launch {
    pub(crate) at: Timestamp,
    pub(crate) hosts: u32,
    pub(crate) is_guess: bool,
    /// The cluster's lasting load when its last host was asked for.
    pub(crate) load: Option<u64>,
}

/// What a new host of the group would bring.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Template {
    /// What the group launches from now, with `$Latest` or `$Default` as its newest host has it.
    pub(crate) launches_from: LaunchTemplate,
    /// No host has been launched from that yet, so the kinds are only a guess.
    pub(crate) outdated: bool,
    /// One for each instance type and size seen.
    pub(crate) kinds: Vec<Kind>,
    /// What those and EC2's facts say of the next hosts. Each run works it out afresh.
    #[serde(skip)]
    pub(crate) next: Next,
}

/// The hosts that a group would launch.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Next {
    /// The smallest first.
    pub(crate) kinds: Vec<Kind>,
    pub(crate) known: Known,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Known {
    /// The kinds, if there are any, are those of an earlier launch template.
    #[default]
    None,
    /// Another kind may come.
    Some,
    All,
}

/// What the newest host of one instance type brought.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Kind {
    pub(crate) instance_type: String,
    pub(crate) registered_at: Timestamp,
    pub(crate) size: Resources,
    /// Without its zone and subnet.
    pub(crate) labels: Labels,
    /// The ports that are taken before any task runs.
    pub(crate) reserved_ports: Vec<Port>,
    /// The capabilities that some task needed, and it lacked.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) lacks: BTreeSet<String>,
    /// What the tasks that it starts at boot reserve.
    pub(crate) boot_tasks: Resources,
    /// Some of those are only suspected, and may be ordinary jobs that came early.
    pub(crate) boot_tasks_unproven: bool,
    /// No host of it has shown them: there was none, or each was too new, draining, or not read.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) boot_tasks_unknown: bool,
    /// No host of it has been launched from the present template.
    #[serde(skip)]
    pub(crate) is_estimate: bool,
    /// It is an estimate, with the attributes of another type's host from the present template.
    #[serde(skip)]
    pub(crate) has_a_twin: bool,
    /// It may register this much more memory than its size says.
    #[serde(skip)]
    pub(crate) unsure_mib: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Limit {
    pub(crate) tasks: u32,
    pub(crate) learned_at: Timestamp,
}

/// One version of a service that lacks tasks.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Wait {
    /// Since when it has been short without a break; `None` while only its refusal is kept.
    pub(crate) short_since: Option<Timestamp>,
    /// Its tasks at the last run.
    pub(crate) placed: u32,
    /// Since when there has seemed to be room that ECS doesn't use.
    pub(crate) room_since: Option<Timestamp>,
    /// When ECS last said that it lacks room for them.
    pub(crate) complained_at: Option<Timestamp>,
    /// The last complaint before that room came, which says nothing of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) complaint_when_full: Option<Timestamp>,
    /// ECS has said that its tasks fail to start, and none has run since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) never_starts: bool,
    pub(crate) refusal: Option<Refusal>,
}

/// ECS would not place the tasks where there seemed to be room.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub(crate) at: Timestamp,
    /// It covers the hosts that had registered by this time.
    pub(crate) hosts_until: Timestamp,
}

/// What ECS and Auto Scaling don't date.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Health {
    /// The members that have not registered.
    pub(crate) awaited: BTreeMap<String, Awaited>,
    pub(crate) disconnected_since: BTreeMap<String, Timestamp>,
    /// The seconds from when the last hosts to join were first seen until they joined.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) boot_seconds: Option<u32>,
    /// Instances that became overdue since a host last joined.
    pub(crate) failed_joins: u32,
    /// The rounds of launches that those were in, or that the last host to join needed.
    pub(crate) failed_rounds: u32,
    /// The zones in which an instance became overdue, and no host has joined since.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) zones: BTreeMap<String, FailedZone>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FailedZone {
    /// When the last instance to fail there was launched.
    pub(crate) launched_at: Timestamp,
    pub(crate) back_off: BackOff,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Awaited {
    pub(crate) since: Timestamp,
    pub(crate) in_service_since: Option<Timestamp>,
    /// The failed rounds before its launch. Each doubles the time that it gets.
    pub(crate) round: u32,
    pub(crate) overdue: bool,
    /// Its launch was not seen. It may have served another cluster for months, so it is never ended.
    pub(crate) seen_late: bool,
}

/// The last hours of a load: its CPU, memory, GPUs and network interfaces.
pub(crate) type History = [Rises; 4];

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Rises {
    /// The amount at the last run.
    pub(crate) last: u64,
    /// The oldest first.
    pub(crate) rises: Vec<Rise>,
}

/// The load grew, with no fall in between.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rise {
    pub(crate) from: u64,
    pub(crate) to: u64,
    /// When it got there.
    pub(crate) at: Timestamp,
}

/// The tasks that Ballast has moved. The hosts that one run retires are a round, known by its time.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Moves {
    /// The round of each host that was retired with a service's task, by its id.
    pub(crate) hosts: BTreeMap<String, Timestamp>,
    /// The other retiring hosts. Tasks that are seen stopping on them were not moved.
    pub(crate) idle: BTreeSet<String>,
    /// Those that drain only until the next run.
    pub(crate) set_aside: BTreeSet<String>,
    /// When each host outside the groups was first seen there, by its id.
    pub(crate) outside: BTreeMap<String, Timestamp>,
    /// The rest are by the name of a service.
    pub(crate) services: BTreeMap<String, Move>,
    pub(crate) back_offs: BTreeMap<String, BackOff>,
    /// For its rounds in a row that were undone.
    pub(crate) undone: BTreeMap<String, BackOff>,
    /// Since when it has lacked running tasks, or its deployment has been FAILED.
    pub(crate) short_since: BTreeMap<String, Timestamp>,
}

impl Moves {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// The last round that moved tasks of one service.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Move {
    pub(crate) at: Timestamp,
    /// The tasks that the service's versions wanted at the round.
    pub(crate) had: Option<u32>,
    /// It has since been whole, or run as many tasks as it had.
    pub(crate) arrived: bool,
    pub(crate) failed: bool,
    /// A host of the round has been taken back.
    pub(crate) undone: bool,
    /// That host still had one of its tasks.
    pub(crate) has_old_tasks_back: bool,
    /// The round empties a host whose slot was given up, so one is meant to be taken back.
    pub(crate) frees_a_slot: bool,
    /// The most tasks that have run on the hosts that stay, and when that last grew.
    pub(crate) running: Option<u32>,
    pub(crate) progress_at: Timestamp,
    /// The highest desired count since the round, and the newest deployment at the last run.
    pub(crate) desired: u32,
    pub(crate) version: String,
    /// A few of the tasks that were created since the round: each id, with that of its host.
    pub(crate) replacements: BTreeMap<String, String>,
}

/// Standalone tasks of one family, which run long enough to hold a drain.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct JobFamily {
    /// When the oldest that is running was created.
    pub(crate) running_since: Option<Timestamp>,
    /// The start and the end of the last that was followed to its end.
    pub(crate) last_run: Option<(Timestamp, Timestamp)>,
}

/// The last standalone task of a family and a size that began in a group.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RecentJob {
    pub(crate) group: String,
    pub(crate) definition_arn: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) provider: Option<String>,
    /// RunTask can override that of the definition.
    pub(crate) size: Resources,
    #[serde(default)]
    pub(crate) awsvpc: bool,
    /// Each host seemed to start one of its family for itself.
    #[serde(default)]
    pub(crate) is_suspected: bool,
    pub(crate) began_at: Timestamp,
    /// When the run before it began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) previous_at: Option<Timestamp>,
    /// The minutes between its runs, if the last three have kept to them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) period: Option<u32>,
    /// How long it has been seen to run.
    #[serde(default)]
    pub(crate) minutes: u32,
    /// The minutes after which the next run may come, if that may be before this one has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) overlaps_after: Option<u32>,
}

/// What all the cluster's hosts have registered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ClusterSize {
    pub(crate) since: Timestamp,
    pub(crate) size: Resources,
}
