//! Boot-time tasks: standalone tasks that each host starts for itself, such as a monitoring agent.
//!
//! They are treated like daemons, so they are stopped when their host goes. Every other standalone
//! task is somebody's work. Both functions and the command tell the two apart by this one rule.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::{Group, Host, Resources, Status, Task, short_id};

/// A host has started its boot-time tasks by this long after it registers.
pub(crate) const BOOT_TIME: SignedDuration = SignedDuration::from_secs(120);
/// How far ECS's clocks and whole seconds may put a task before its host.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(2);

/// What is known of one group's boot-time tasks, by family.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct BootTasks {
    /// By `BOOT_TASKS`.
    named: BTreeSet<String>,
    /// The ids of the hosts on which the group's hosts prove it.
    proven: BTreeMap<String, BTreeSet<String>>,
    suspected: BTreeSet<String>,
}

/// What the hosts of one launch template version show of one family.
#[derive(Default)]
struct Copies<'a> {
    /// The ids of those with a copy that names its host.
    naming: BTreeSet<&'a str>,
    /// How many of those copies came with their host.
    naming_and_early: usize,
    /// How many of the hosts that need a copy have one that names them.
    naming_where_needed: usize,
    /// How many hosts have just one task of the family, which came with them.
    sole_and_early: usize,
}

impl BootTasks {
    /// `named` is `BOOT_TASKS`. Of `hosts`, the group's members count; one whose tasks were not read
    /// counts as having no copy.
    pub fn of<'a>(
        named: &[String],
        group: &Group,
        hosts: impl IntoIterator<Item = &'a Host>,
        now: Timestamp,
    ) -> Self {
        // What a host starts is in its launch template, so each version is judged apart.
        let mut versions = BTreeMap::<_, Vec<&Host>>::new();
        for host in hosts {
            if let Some(member) = group.members.get(host.id()) {
                let version = (&member.template_name, &member.template_version);
                versions.entry(version).or_default().push(host);
            }
        }
        let judge = |sets: &mut dyn Iterator<Item = &Vec<&Host>>| {
            let mut boot = Self { named: named.iter().cloned().collect(), ..Self::default() };
            for hosts in sets {
                let needed = hosts.iter().filter(|host| needs_a_copy(host, now)).count();
                // Only some runs read the sick hosts, and the others must suspect the same.
                let is_left_out = |it: &&&Host| it.is_unread() && !it.registration.is_sound();
                let left_out = hosts.iter().filter(is_left_out).filter(|it| needs_a_copy(it, now));
                let compared = needed - left_out.count();
                for (family, copies) in copies_on(hosts, now) {
                    boot.judge(family, &copies, needed, compared);
                }
            }
            boot
        };
        let mut boot = judge(&mut versions.values());
        // A version with only one host shows nothing by itself, but the whole group may.
        let all = Vec::from_iter(versions.into_values().flatten());
        for (family, ids) in judge(&mut std::iter::once(&all)).proven {
            let came_with_it = |host: &&&Host| {
                let mut copies = host.known_tasks().iter().filter(|task| task.family() == family);
                ids.contains(host.id()) && copies.any(|task| Self::began_early(host, task))
            };
            let hosts =
                Vec::from_iter(all.iter().filter(came_with_it).map(|it| it.id().to_owned()));
            if hosts.len() == ids.len() {
                boot.suspected.remove(&family);
            }
            boot.proven.entry(family).or_default().extend(hosts);
        }
        boot
    }

    /// So many hosts `needed` a copy to prove it, and so many are `compared` to suspect it.
    fn judge(&mut self, family: &str, copies: &Copies<'_>, needed: usize, compared: usize) {
        if self.named.contains(family) {
            return;
        }
        let on_every_host = copies.naming.len() > 1 && copies.naming_where_needed == needed;
        let on_most_hosts = copies.sole_and_early > 1 && copies.sole_and_early * 3 >= compared * 2;
        // A job is on every host too, once the hosts without it have gone. But it began later.
        if on_every_host && copies.naming_and_early > 1 {
            let hosts = copies.naming.iter().map(|&id| id.to_owned());
            self.proven.entry(family.to_owned()).or_default().extend(hosts);
        } else if on_every_host || on_most_hosts || copies.naming_and_early > 0 {
            self.suspected.insert(family.to_owned());
        }
    }

    /// Whether this task of `host` is a boot-time task.
    pub fn includes(&self, host: &Host, task: &Task) -> bool {
        let is_proven = self.proven.get(task.family()).is_some_and(|on| on.contains(host.id()));
        task.service.is_none()
            && (self.named.contains(task.family()) || (is_proven && Self::may_prove(host, task)))
    }

    /// Whether it only looks like one, and so counts as somebody's work.
    pub fn suspects(&self, host: &Host, task: &Task) -> bool {
        task.service.is_none()
            && self.suspected.contains(task.family())
            && !self.includes(host, task)
            && (names_its_host(host, task) || Self::began_early(host, task))
    }

    /// The families that only look like boot-time tasks.
    pub fn suspected(&self) -> impl Iterator<Item = &str> {
        self.suspected.iter().map(String::as_str)
    }

    /// Whether the group's other hosts could show this task of `host` to be a boot-time task.
    pub fn may_prove(host: &Host, task: &Task) -> bool {
        Self::is_small_enough(host, task) && names_its_host(host, task)
    }

    /// Whether it is standalone, and takes half of its host at most. A larger one is more likely a job
    /// that was given each new host.
    pub(crate) fn is_small_enough(host: &Host, task: &Task) -> bool {
        let half = host.registration.registered.zip(Resources::default(), |all, _| all / 2);
        task.service.is_none() && half.covers(task.shape.size)
    }

    /// Whether it began as its host joined. A task that waited for the host was created before.
    pub fn began_early(host: &Host, task: &Task) -> bool {
        let joined = host.registration.registered_at;
        task.created_at.is_some_and(|at| (joined - CLOCK_SLACK..=joined + BOOT_TIME).contains(&at))
    }
}

/// By family.
fn copies_on<'a>(hosts: &[&'a Host], now: Timestamp) -> BTreeMap<&'a str, Copies<'a>> {
    let mut all = BTreeMap::<_, Copies<'_>>::new();
    for &host in hosts {
        let mut families = BTreeMap::<_, Vec<_>>::new();
        for task in host.known_tasks().iter().filter(|task| task.service.is_none()) {
            families.entry(task.family()).or_default().push(task);
        }
        for (family, tasks) in families {
            let copies = all.entry(family).or_default();
            let is_early = |task: &&Task| BootTasks::began_early(host, task);
            copies.sole_and_early += usize::from(matches!(&tasks[..], [one] if is_early(one)));
            let naming =
                Vec::from_iter(tasks.into_iter().filter(|task| BootTasks::may_prove(host, task)));
            if !naming.is_empty() {
                copies.naming.insert(host.id());
                copies.naming_and_early += usize::from(naming.iter().any(is_early));
                copies.naming_where_needed += usize::from(needs_a_copy(host, now));
            }
        }
    }
    all
}

/// One that has just joined may not have its copy yet, and one that a drain has emptied has lost it.
fn needs_a_copy(host: &Host, now: Timestamp) -> bool {
    let registration = &host.registration;
    let is_emptied = registration.status == Status::Draining && registration.task_count == 0;
    !is_emptied && now.duration_since(registration.registered_at) >= BOOT_TIME
}

/// AWS's recipe gives the container instance's id or ARN, and some give the EC2 instance's id.
fn names_its_host(host: &Host, task: &Task) -> bool {
    let Some(by) = &task.started_by else { return false };
    let mut ids = host.arns().map(|arn| short_id(arn)).chain([host.id()]);
    ids.any(|id| !id.is_empty() && by.contains(id))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{at, registration, task};
    use crate::model::{Member, Registration};

    /// A letter for each host. Its task names its instance (`A`), its container instance and began
    /// late (`C`) or the first host (`o`); or names none, and began early (`e`) or late (`j`). Or it
    /// has none (`-`), and is new (`n`), draining (`D`) or emptied (`d`). Or it is unread (`?`)
    /// and disconnected (`!`), has a newer template and no task (`v`), a job that waited for it (`q`) or two early jobs (`2`).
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
                'q' => Some(vec![copy("cron", -60)]),
                '2' => Some(vec![copy("cron", 5); 2]),
                '?' | '!' => None,
                _ => Some(Vec::new()),
            };
            let status = if "dD".contains(letter) { Status::Draining } else { Status::Active };
            let registration = Registration {
                arn: format!("container-instance/shop/c{n:031}"),
                registered_at: at(if letter == 'n' { 3500 } else { 0 }),
                task_count: (letter != 'd').into(),
                connected: letter != '!',
                ..registration(&id, status)
            };
            Host { tasks, ..registration.into() }
        };
        letters.chars().enumerate().map(host).collect()
    }

    fn find(named: &[String], letters: &str) -> (Vec<Host>, BootTasks) {
        let hosts = hosts(letters);
        let members = hosts.iter().zip(letters.chars()).map(|(host, letter)| {
            let template_version = if letter == 'v' { "2" } else { "1" }.into();
            (host.id().to_owned(), Member { template_version, ..Member::default() })
        });
        let group = Group { members: members.collect(), ..Group::default() };
        let boot = BootTasks::of(named, &group, &hosts, at(3600));
        (hosts, boot)
    }

    /// Whether the first host's task is known, and whether it is suspected.
    fn judge(named: &[String], letters: &str) -> (bool, bool) {
        let (hosts, boot) = find(named, letters);
        let task = &hosts[0].known_tasks()[0];
        (boot.includes(&hosts[0], task), boot.suspects(&hosts[0], task))
    }

    #[test]
    fn only_a_copy_on_every_host_that_names_its_host_is_proof() {
        let (known, suspected, work) = ((true, false), (false, true), (false, false));
        for (letters, expected, why) in [
            ("AA", known, "each names its EC2 instance"),
            ("CAA", known, "the first names its container instance, and was restarted"),
            ("CC", suspected, "a job may be on every host that is left"),
            ("ACn", suspected, "only one came with its host"),
            ("AAv", known, "a newer template starts none"),
            ("qq", work, "they waited for their hosts"),
            ("22", work, "jobs fill each new host"),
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
            ("ee!!", suspected, "the sick hosts were not read"),
            ("AA!", suspected, "a sick host may have no copy"),
            ("e", work, "one early job"),
            ("Coo", work, "the others name the first host"),
            ("jj", work, "a job on every host"),
            ("jAA", work, "a job of the agent's family"),
        ] {
            assert_eq!(judge(&[], letters), expected, "{letters}: {why}");
        }
    }

    #[test]
    fn the_only_host_of_a_version_is_judged_with_the_whole_group() {
        let judge = |letters| {
            let (hosts, mut group) = (hosts(letters), Group::default());
            for (host, version) in hosts.iter().zip(["2", "1", "1"]) {
                let member = Member { template_version: version.into(), ..Member::default() };
                group.members.insert(host.id().to_owned(), member);
            }
            let boot = BootTasks::of(&[], &group, &hosts, at(3600));
            (boot.includes(&hosts[0], &hosts[0].known_tasks()[0]), boot.suspected().count())
        };
        // A copy that began late may be a job.
        assert_eq!([judge("AAA"), judge("CAA")], [(true, 0), (false, 0)]);
    }

    #[test]
    fn a_named_family_needs_no_proof_unless_a_service_runs_it() {
        let named = ["agent".to_owned()];
        assert_eq!(judge(&named, "j--"), (true, false));
        let (hosts, boot) = find(&named, "ee");
        let of_service = Task { service: Some("api".into()), ..hosts[0].known_tasks()[0].clone() };
        assert!(!boot.includes(&hosts[0], &of_service));
        assert_eq!(boot.suspected().count(), 0);
    }
}
