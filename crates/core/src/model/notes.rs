//! What Ballast remembers between runs, as container instance attributes.
//!
//! Each fact has an attribute of its own, so that a late write by an overlapping run can't replace
//! `ballast.retiring`. Times are seconds since 1970. A value that can't be read counts as absent.

use std::fmt;

use jiff::Timestamp;

/// ECS allows a host ten custom attributes, and a retirement can need four.
const MOST_FOREIGN_ATTRIBUTES: usize = 6;

/// One of Ballast's attributes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attribute {
    /// Set by an operator: never retire this host.
    Keep,
    /// When the host was first found spare.
    SpareSince,
    /// The [`Mark`].
    Retiring,
    /// Until when the host is left alone.
    RestUntil,
    /// For the whole cluster: the tasks that ECS fails to place.
    Unplaced,
    /// For the whole cluster: how many hosts its load has been seen to need.
    Tight,
}

impl Attribute {
    const ALL: [Self; 6] = [
        Self::Keep,
        Self::SpareSince,
        Self::Retiring,
        Self::RestUntil,
        Self::Unplaced,
        Self::Tight,
    ];

    /// Its name in ECS.
    pub fn name(self) -> &'static str {
        match self {
            Self::Keep => "ballast.keep",
            Self::SpareSince => "ballast.spare-since",
            Self::Retiring => "ballast.retiring",
            Self::RestUntil => "ballast.rest-until",
            Self::Unplaced => "ballast.unplaced",
            Self::Tight => "ballast.tight",
        }
    }
}

/// Says that Ballast drained the host by its own choice, and may undo that.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    /// When the retirement began or last made progress.
    pub since: Timestamp,
    /// The work left then: 2 for a running task, 1 for one that is stopping.
    pub work: u32,
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.since.as_second(), self.work)
    }
}

/// Says that ECS fails to place tasks for which Ballast sees room.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Unplaced {
    /// When their number last fell.
    pub(crate) since: Timestamp,
    /// Their number then.
    pub(crate) tasks: u32,
    /// A host has been added for them since.
    pub(crate) host_added: bool,
}

impl fmt::Display for Unplaced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.since.as_second(), self.tasks, u8::from(self.host_added))
    }
}

/// Says that fewer hosts than these were not enough, the way that ECS placed the tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Tight {
    /// When it may be tried again, whatever the load.
    pub(crate) until: Timestamp,
    /// What the services wanted then, in CPU units plus MiB.
    pub(crate) load: u32,
    /// The serving hosts then, with the one that was taken back.
    pub(crate) hosts: u32,
}

impl fmt::Display for Tight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.until.as_second(), self.load, self.hosts)
    }
}

/// Ballast's attributes of one registration. Each field holds the [`Attribute`] of that name.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Notes {
    pub keep: bool,
    pub(crate) spare_since: Option<Timestamp>,
    pub retiring: Option<Mark>,
    pub(crate) rest_until: Option<Timestamp>,
    pub(crate) unplaced: Option<Unplaced>,
    pub(crate) tight: Option<Tight>,
    /// The user's own attributes leave too little room for these.
    pub(crate) crowded: bool,
}

impl Notes {
    /// Picks Ballast's own out of a registration's attributes, given as names and values.
    pub fn read<'a>(attributes: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let (mut notes, mut foreign) = (Self::default(), 0);
        for (name, value) in attributes {
            if let Some(attribute) = Attribute::ALL.into_iter().find(|a| a.name() == name) {
                notes.set(attribute, Some(value));
            } else if !name.starts_with("ecs.") && !name.starts_with("com.amazonaws.ecs.") {
                foreign += 1;
            }
        }
        Self { crowded: foreign > MOST_FOREIGN_ATTRIBUTES, ..notes }
    }

    /// Whether the host is spare or retiring, which a run that doesn't scale must undo.
    pub fn are_of_a_retirement(&self) -> bool {
        self.spare_since.is_some() || self.retiring.is_some()
    }

    /// Takes an attribute's new value, or with `None` erases it.
    pub(crate) fn set(&mut self, attribute: Attribute, value: Option<&str>) {
        let field = |index| value?.split(':').nth(index)?.parse::<i64>().ok();
        let time = field(0).and_then(|second| Timestamp::from_second(second).ok());
        let counted = time.zip(field(1).and_then(|count| u32::try_from(count).ok()));
        match attribute {
            Attribute::Keep => self.keep = value.is_some_and(|v| !v.eq_ignore_ascii_case("false")),
            Attribute::SpareSince => self.spare_since = time,
            Attribute::RestUntil => self.rest_until = time,
            Attribute::Retiring => {
                self.retiring = counted.map(|(since, work)| Mark { since, work })
            }
            Attribute::Tight => {
                let fields = counted.zip(field(2).and_then(|hosts| u32::try_from(hosts).ok()));
                self.tight = fields.map(|((until, load), hosts)| Tight { until, load, hosts });
            }
            Attribute::Unplaced => {
                let host_added = field(2) == Some(1);
                self.unplaced = counted.map(|(since, tasks)| Unplaced { since, tasks, host_added });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// These values are stored on users' hosts: later releases must read them.
    #[test]
    fn the_stored_format_is_fixed() {
        let notes = Notes::read([
            ("ballast.keep", "true"),
            ("ballast.spare-since", "100"),
            ("ballast.retiring", "200:7"),
            ("ballast.rest-until", "300"),
            ("ballast.unplaced", "400:3:1"),
            ("ballast.tight", "500:9000:4"),
            ("ecs.os-type", "linux"),
        ]);
        assert!(notes.keep);
        assert_eq!(notes.spare_since.unwrap().as_second(), 100);
        assert_eq!(notes.retiring.unwrap().to_string(), "200:7");
        assert_eq!(notes.rest_until.unwrap().as_second(), 300);
        assert_eq!(notes.unplaced.unwrap().to_string(), "400:3:1");
        assert_eq!(notes.tight.unwrap().to_string(), "500:9000:4");
    }

    #[test]
    fn over_six_attributes_of_the_users_own_crowd_a_host() {
        let crowded = |own| {
            let free =
                ["ecs.os-type", "com.amazonaws.ecs.capability.task-iam-role", "ballast.keep"];
            let names = std::iter::repeat_n("team", own).chain(free);
            Notes::read(names.map(|name| (name, ""))).crowded
        };
        assert_eq!([6, 7, 8].map(crowded), [false, true, true]);
    }

    #[test]
    fn a_spare_note_or_a_mark_is_of_a_retirement() {
        let names = ["ballast.spare-since", "ballast.retiring", "ballast.rest-until"];
        let found = names.map(|name| Notes::read([(name, "100:2")]).are_of_a_retirement());
        assert_eq!(found, [true, true, false]);
    }

    #[test]
    fn a_value_that_cannot_be_read_is_absent() {
        let notes = Notes::read([
            ("ballast.keep", "False"),
            ("ballast.spare-since", "99999999999999999"),
            ("ballast.retiring", "200:-1"),
            ("ballast.rest-until", ""),
        ]);
        assert_eq!(notes, Notes::default());
    }
}
