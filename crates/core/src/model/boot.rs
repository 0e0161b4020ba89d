//! Boot-time tasks: standalone tasks that each host starts for itself, such as a monitoring agent.
//!
//! They are treated like daemons, so they are stopped when their host goes. Every other standalone
//! task is somebody's work. Both functions and the command tell the two apart by this one rule.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::{Host, Status, Task, short_id};

/// A host has started its boot-time tasks by this long after it registers.
const BOOT_TIME: SignedDuration = SignedDuration::from_secs(120);

/// What is known of one group's boot-time tasks, by family.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct BootTasks {
    /// By `BOOT_TASKS`.
    named: BTreeSet<String>,
    /// By a copy on every host, whose `startedBy` names that host.
    proven: BTreeSet<String>,
    suspected: BTreeSet<String>,
}

impl BootTasks {
    /// `named` is `BOOT_TASKS`, and `hosts` are all those of one group. One whose tasks were not
    /// read counts as having no copy.
    pub fn of<'a>(
        named: &[String],
        hosts: impl IntoIterator<Item = &'a Host>,
        now: Timestamp,
    ) -> Self {
        let hosts = Vec::from_iter(hosts);
        let mut families = BTreeMap::<&str, Vec<(&Host, &Task)>>::new();
        for &host in &hosts {
            for task in host.known_tasks().iter().filter(|task| task.service.is_none()) {
                families.entry(task.family()).or_default().push((host, task));
            }
        }
        let booted = |host: &Host| now.duration_since(host.registration.registered_at) >= BOOT_TIME;
        let all_booted = hosts.iter().filter(|host| booted(host)).count();
        let all_emptied = hosts.iter().filter(|host| booted(host) && is_emptied(host)).count();

        let mut boot = Self { named: named.iter().cloned().collect(), ..Self::default() };
        for (family, copies) in families.iter().filter(|it| !boot.named.contains(*it.0)) {
            let came_with_a_host = copies
                .iter()
                .any(|(h, task)| names_its_host(h, task) && Self::began_early(h, task));
            // A host that has just joined may not have its copy yet. One that a drain has emptied
            // has lost it, or, if these tasks were all started later, may never have had one.
            let needs_one = |host: &Host| booted(host) && !(came_with_a_host && is_emptied(host));
            let needed = all_booted - if came_with_a_host { all_emptied } else { 0 };
            // How many hosts have such a copy, and how many that need one don't.
            let count = |shows: fn(&Host, &Task) -> bool| {
                let with = copies.iter().filter(|(host, task)| shows(host, task));
                let with = BTreeMap::from_iter(with.map(|&(host, _)| (host.id(), host)));
                (with.len(), needed - with.values().filter(|host| needs_one(host)).count())
            };
            let (with, without) = count(names_its_host);
            let (alike, unlike) = count(may_have_come_with);
            if with > 1 && without == 0 {
                boot.proven.insert((*family).to_owned());
            } else if came_with_a_host || (alike > 1 && alike >= 2 * unlike) {
                boot.suspected.insert((*family).to_owned());
            }
        }
        boot
    }

    /// Whether this task of `host` is a boot-time task.
    pub fn includes(&self, host: &Host, task: &Task) -> bool {
        let family = task.family();
        task.service.is_none()
            && (self.named.contains(family)
                || (self.proven.contains(family) && names_its_host(host, task)))
    }

    /// Whether it only looks like one, and so counts as somebody's work.
    pub fn suspects(&self, host: &Host, task: &Task) -> bool {
        task.service.is_none()
            && self.suspected.contains(task.family())
            && may_have_come_with(host, task)
    }

    /// The families that only look like boot-time tasks.
    pub fn suspected(&self) -> impl Iterator<Item = &str> {
        self.suspected.iter().map(String::as_str)
    }

    /// Whether the group's other hosts could show this task of `host` to be a boot-time task.
    pub fn may_prove(host: &Host, task: &Task) -> bool {
        task.service.is_none() && names_its_host(host, task)
    }

    /// Whether it began as its host joined.
    pub fn began_early(host: &Host, task: &Task) -> bool {
        task.created_at.is_some_and(|at| at <= host.registration.registered_at + BOOT_TIME)
    }
}

fn is_emptied(host: &Host) -> bool {
    host.registration.status == Status::Draining && host.registration.task_count == 0
}

/// AWS's recipe gives the container instance's id or ARN, and some give the EC2 instance's id.
fn names_its_host(host: &Host, task: &Task) -> bool {
    let Some(by) = &task.started_by else { return false };
    let mut ids = host.arns().map(|arn| short_id(arn)).chain([host.id()]);
    ids.any(|id| !id.is_empty() && by.contains(id))
}

fn may_have_come_with(host: &Host, task: &Task) -> bool {
    names_its_host(host, task) || BootTasks::began_early(host, task)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{at, registration, task};
    use crate::model::Registration;

    /// A letter for each host. Its task names its instance (`A`), its container instance and began
    /// late (`C`) or the first host (`o`); or names none, and began early (`e`) or late (`j`). Or it
    /// has none (`-`), and is new (`n`), draining (`D`) or emptied (`d`). Or it is unread (`?`).
    fn hosts(letters: &str) -> Vec<Host> {
        let host = |(n, letter): (usize, char)| {
            let id = format!("i-{n:08}");
            let copy = |by: &str, created| Task {
                definition_arn: "task-definition/agent:3".into(),
                started_by: Some(by.into()),
                created_at: Some(at(created)),
                ..task("t", None)
            };
            let tasks = match letter {
                'A' => Some(vec![copy(&format!("agent-{id}"), 5)]),
                'C' => Some(vec![copy(&format!("c{n:031}"), 900)]),
                'e' => Some(vec![copy("user-data", 5)]),
                'j' => Some(vec![copy("cron", 900)]),
                'o' => Some(vec![copy("i-00000000", 900)]),
                '?' => None,
                _ => Some(Vec::new()),
            };
            let status = if "dD".contains(letter) { Status::Draining } else { Status::Active };
            let registration = Registration {
                arn: format!("container-instance/shop/c{n:031}"),
                registered_at: at(if letter == 'n' { 3500 } else { 0 }),
                task_count: (letter != 'd').into(),
                ..registration(&id, status)
            };
            Host { tasks, ..registration.into() }
        };
        letters.chars().enumerate().map(host).collect()
    }

    /// Whether the first host's task is known, and whether it is suspected.
    fn judge(named: &[String], letters: &str) -> (bool, bool) {
        let hosts = hosts(letters);
        let (boot, task) = (BootTasks::of(named, &hosts, at(3600)), &hosts[0].known_tasks()[0]);
        (boot.includes(&hosts[0], task), boot.suspects(&hosts[0], task))
    }

    #[test]
    fn only_a_copy_on_every_host_that_names_its_host_is_proof() {
        let (known, suspected, work) = ((true, false), (false, true), (false, false));
        for (letters, expected, why) in [
            ("AA", known, "each names its EC2 instance"),
            ("CC", known, "each names its container instance, and was restarted"),
            ("AAn", known, "the third has only just joined"),
            ("AAd", known, "a drain has emptied the third"),
            ("CCd", suspected, "they began late, so the third may never have had one"),
            ("AAD", suspected, "the third drains, and has other tasks but no copy"),
            ("AA-", suspected, "the third has no copy"),
            ("AA?", suspected, "the third was not read"),
            ("A", suspected, "one host shows nothing"),
            ("An", suspected, "nor does one with a new neighbour"),
            ("ee", suspected, "they came early, but don't name their hosts"),
            ("ee--", work, "half of the hosts have none"),
            ("e", work, "one early job"),
            ("Coo", work, "the others name the first host"),
            ("jj", work, "a job on every host"),
            ("jAA", work, "a job of the agent's family"),
        ] {
            assert_eq!(judge(&[], letters), expected, "{letters}: {why}");
        }
    }

    #[test]
    fn a_named_family_needs_no_proof_unless_a_service_runs_it() {
        let named = ["agent".to_owned()];
        assert_eq!(judge(&named, "j--"), (true, false));
        let hosts = hosts("ee");
        let boot = BootTasks::of(&named, &hosts, at(3600));
        let of_service = Task { service: Some("api".into()), ..hosts[0].known_tasks()[0].clone() };
        assert!(!boot.includes(&hosts[0], &of_service));
        assert_eq!(boot.suspected().count(), 0);
    }
}
