//! `[group]`, or several `[[group]]`.

use std::fmt;

use ballast_sim::{GROUP, MANAGED_INSTANCES, VersionName};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::check::first;
use super::values::{Count, MOST_ZONES, Minute, Name, Tags, Within, Zone};
use super::{MOST_MINUTES, Outside, Scenario};

const MOST_GROUPS: usize = 20;
/// Auto Scaling's quota of scheduled actions for a group.
const MOST_SCHEDULED: usize = 125;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Group {
    pub(crate) name: Option<Name>,
    pub(crate) min: Count,
    pub(crate) max: Count,
    pub(crate) zones: Within<1, MOST_ZONES>,
    pub(crate) first_zone: Zone,
    pub(crate) refresh_at: Vec<Minute>,
    pub(crate) capacity_provider: Option<Name>,
    pub(crate) az_rebalance: bool,
    pub(crate) tags: Tags,
    pub(crate) schedule: Vec<ScheduledMinimum>,
    template_version: Option<VersionName>,
    /// The older way to write a `template_version` of `$Latest`.
    latest_template: bool,
    pub(crate) template_steps: Vec<TemplateStep>,
    /// When the SSM parameter that names its image changes.
    pub(crate) new_image_at: Vec<Minute>,
    /// With this, it has managed scaling in `direct` mode too.
    pub(crate) managed_target: Option<Within<1, 100>>,
    pub(crate) managed_protection: bool,
    pub(crate) managed_by_scaling_plan: bool,
}

impl Default for Group {
    fn default() -> Self {
        Self {
            name: None,
            min: Within(1),
            max: Within(100),
            zones: Within(3),
            first_zone: Zone(0),
            refresh_at: Vec::new(),
            capacity_provider: None,
            az_rebalance: true,
            tags: Tags::default(),
            schedule: Vec::new(),
            template_version: None,
            latest_template: false,
            template_steps: Vec::new(),
            new_image_at: Vec::new(),
            managed_target: None,
            managed_protection: true,
            managed_by_scaling_plan: false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ScheduledMinimum {
    pub(crate) at: Minute,
    pub(crate) min: Count,
    every: Option<Within<1, MOST_MINUTES>>,
}

impl ScheduledMinimum {
    /// When it acts, in a scenario of this length.
    pub(crate) fn minutes(&self, length: u32) -> impl Iterator<Item = u32> + use<> {
        (self.at.0..length).step_by(self.every.map_or(usize::MAX, |every| every.0 as usize))
    }
}

/// A move to a version of the launch template that exists already.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TemplateStep {
    pub(crate) at: Minute,
    pub(crate) version: Within<1, MOST_MINUTES>,
}

impl Group {
    pub(super) fn spans(&self, zone: Zone) -> bool {
        (self.first_zone.0..self.first_zone.0 + self.zones.0 as usize).contains(&zone.0)
    }

    pub(crate) fn version_name(&self) -> VersionName {
        let older = if self.latest_template { VersionName::Latest } else { VersionName::Number };
        self.template_version.unwrap_or(older)
    }

    /// The minutes at which something first happens to it.
    pub(super) fn times(&self) -> impl Iterator<Item = Minute> {
        (self.refresh_at.iter().chain(&self.new_image_at).copied())
            .chain(self.schedule.iter().map(|action| action.at))
            .chain(self.template_steps.iter().map(|step| step.at))
    }

    /// `versions` are the minutes at which its launch template's versions come.
    pub(super) fn change_problem(&self, versions: &[Option<u32>]) -> Option<String> {
        let is_missing = |step: &TemplateStep| {
            versions.get(step.version.0 as usize - 1).is_none_or(|&at| at > Some(step.at.0))
        };
        first([
            (
                self.spans(Zone(MOST_ZONES as usize)),
                "the group's zones go beyond the last that has a name",
            ),
            (
                self.schedule.len() > MOST_SCHEDULED,
                &format!("the group's schedule has over {MOST_SCHEDULED} items"),
            ),
            (
                self.schedule.iter().any(|action| action.min.0 > self.max.0),
                "the group's schedule has a min above its max",
            ),
            (
                self.latest_template && self.template_version.is_some(),
                "the group has both latest_template and template_version",
            ),
            (
                self.version_name() == VersionName::Latest && !self.template_steps.is_empty(),
                "the group launches $Latest, so it can have no template_steps",
            ),
            (
                self.template_steps.iter().any(is_missing),
                "template_steps names a version that no [[hosts]] with an at has made by then",
            ),
        ])
    }

    /// Its name in the simulator. Only the first can lack one of its own.
    pub(crate) fn name(&self) -> &str {
        self.name.as_ref().map_or(GROUP, |name| &name.0)
    }
}

impl Scenario {
    /// Whether a group says that it has managed scaling.
    pub fn has_managed_scaling(&self) -> bool {
        self.groups.iter().any(|group| group.managed_target.is_some())
    }

    pub(super) fn has_provider(&self, name: &Name) -> bool {
        let mut managed = self.hosts.iter().filter(|hosts| hosts.outside == Some(Outside::Managed));
        self.groups.iter().any(|group| group.capacity_provider.as_ref() == Some(name))
            || (name.0 == MANAGED_INSTANCES && managed.any(|hosts| hosts.count() > 0))
    }

    /// The index of the group of this name, or with none given, of the first.
    pub(crate) fn group_index(&self, name: Option<&Name>) -> Option<usize> {
        self.groups.iter().position(|group| name.is_none() || group.name.as_ref() == name)
    }
}

pub(super) fn lone() -> Vec<Group> {
    vec![Group::default()]
}

/// An untagged enum would do this too, but its errors name neither the key nor the line.
pub(super) fn one_or_more<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Group>, D::Error> {
    struct Groups;

    impl<'de> Visitor<'de> for Groups {
        type Value = Vec<Group>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "a [group], or 1 to {MOST_GROUPS} of [[group]]")
        }

        fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Vec<Group>, A::Error> {
            Ok(vec![Group::deserialize(MapAccessDeserializer::new(table))?])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, tables: A) -> Result<Vec<Group>, A::Error> {
            let groups = Vec::deserialize(SeqAccessDeserializer::new(tables))?;
            match groups.len() {
                1..=MOST_GROUPS => Ok(groups),
                length => Err(A::Error::invalid_length(length, &self)),
            }
        }
    }

    input.deserialize_any(Groups)
}
