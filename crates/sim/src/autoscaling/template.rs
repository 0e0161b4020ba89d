//! A group's launch template: its versions, and the image of each.

use std::collections::BTreeMap;

use crate::{Group, HostType};

/// How a group names the version that it launches. Its instances always show a number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize)]
pub enum VersionName {
    #[default]
    #[serde(rename = "number")]
    Number,
    #[serde(rename = "$Latest")]
    Latest,
    #[serde(rename = "$Default")]
    Default,
}

#[derive(Debug)]
pub struct LaunchTemplate {
    pub named_as: VersionName,
    /// How many images an SSM parameter has held, if the versions take theirs from one.
    pub parameter_images: Option<u32>,
    /// The version whose types are the group's `types`.
    pub(crate) in_use: u32,
    others: BTreeMap<u32, Vec<HostType>>,
}

impl Default for LaunchTemplate {
    fn default() -> Self {
        let others = BTreeMap::new();
        Self { named_as: VersionName::Number, parameter_images: None, in_use: 1, others }
    }
}

impl LaunchTemplate {
    pub(crate) fn latest(&self) -> u32 {
        self.others.len() as u32 + 1
    }

    pub(crate) fn default_version(&self) -> u32 {
        if self.named_as == VersionName::Default { self.in_use } else { 1 }
    }

    /// Unless a type names its image, each version has its own or the parameter's.
    pub(crate) fn image(&self, version: u32, host_type: &HostType) -> String {
        host_type.image.clone().unwrap_or_else(|| match self.parameter_images {
            Some(images) => format!("ami-1{images:016x}"),
            None => format!("ami-{version:017x}"),
        })
    }
}

impl Group {
    /// Moves it to a new version of its launch template. Its hosts stay as they are.
    pub fn change_template(&mut self, types: Vec<HostType>) {
        let version = self.template.latest() + 1;
        self.template.others.insert(version, types);
        self.use_version(version);
    }

    /// Moves it to a version that exists, which under `$Default` becomes the default. Under
    /// `$Latest` there is no going back.
    pub fn use_version(&mut self, version: u32) {
        let template = &mut self.template;
        let is_allowed = template.named_as != VersionName::Latest || version == template.latest();
        if is_allowed && let Some(types) = template.others.remove(&version) {
            template.others.insert(template.in_use, std::mem::replace(&mut self.types, types));
            template.in_use = version;
        }
    }

    /// Puts a new image in the SSM parameter that the template names. Its version stays the same.
    pub fn publish_image(&mut self) {
        *self.template.parameter_images.get_or_insert(0) += 1;
    }

    pub(crate) fn types_of(&self, version: u32) -> Option<&[HostType]> {
        let own = (version == self.template.in_use).then_some(&self.types);
        own.or_else(|| self.template.others.get(&version)).map(Vec::as_slice)
    }

    pub(crate) fn template_id(&self) -> String {
        let hash = |id: u64, byte: u8| id.wrapping_mul(31).wrapping_add(byte.into());
        format!("lt-{:017x}", self.name.bytes().fold(1, hash))
    }
}
