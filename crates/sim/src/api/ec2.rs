//! EC2's calls on subnets, launch templates and instance types.

use std::collections::BTreeSet;

use super::Fault;
use crate::host_type::{ZONES, subnet_id};
use crate::{Group, InstanceType, World, zone_name};

const IMAGE_PARAMETER: &str = "resolve:ssm:/demo/image_id";

#[derive(Debug)]
pub struct Subnet {
    pub id: String,
    pub zone: String,
}

/// It has only the fields that the version sets.
#[derive(Debug)]
pub struct TemplateVersion<'a> {
    pub template_id: String,
    pub template_name: &'a str,
    pub number: u32,
    pub is_default: bool,
    /// `None` where a mixed instances policy names the types.
    pub instance_type: Option<&'a str>,
    /// `None` where those have different images.
    pub image: Option<String>,
}

impl World {
    /// With no ids, all of them. One that doesn't exist fails the whole call.
    pub fn describe_subnets(&self, ids: &[&str]) -> Result<Vec<Subnet>, Fault> {
        let zones = (0..ZONES).filter(|zone| !self.faults.deleted_subnets.contains(zone));
        let subnets = zones.map(|zone| Subnet { id: subnet_id(zone), zone: zone_name(zone) });
        let found = Vec::from_iter(subnets.filter(|s| ids.is_empty() || ids.contains(&&*s.id)));
        match ids.iter().find(|id| found.iter().all(|subnet| subnet.id != **id)) {
            Some(id) => {
                let message = format!("The subnet ID '{id}' does not exist");
                Err(Fault::new("InvalidSubnetID.NotFound", message))
            }
            None => Ok(found),
        }
    }

    /// `template` is an id or a name. With no versions, all of them from the newest. An image that
    /// comes from an SSM parameter shows as the parameter, unless the call resolves aliases.
    pub fn describe_launch_template_versions(
        &self,
        template: &str,
        versions: &[&str],
        resolve_alias: bool,
    ) -> Result<Vec<TemplateVersion<'_>>, Fault> {
        let mut groups = self.groups.iter();
        let Some(group) = groups.find(|g| g.name == template || g.template_id() == template) else {
            let code = match template.starts_with("lt-") {
                true => "InvalidLaunchTemplateId.NotFound",
                false => "InvalidLaunchTemplateName.NotFoundException",
            };
            return Err(Fault::new(
                code,
                format!("The launch template {template} does not exist."),
            ));
        };
        let describe = |number| template_version(group, number, resolve_alias);
        if versions.is_empty() {
            return Ok((1..=group.template.latest()).rev().filter_map(describe).collect());
        }
        let named = |&version: &&str| {
            let number = match version {
                "$Latest" => Some(group.template.latest()),
                "$Default" => Some(group.template.default_version()),
                number => number.parse().ok(),
            };
            number.and_then(describe).ok_or_else(|| {
                let message = format!("Could not find launch template version {version}.");
                Fault::new("InvalidLaunchTemplateId.VersionNotFound", message)
            })
        };
        versions.iter().map(named).collect()
    }

    /// One that doesn't exist fails the whole call. A type that a group has made up exists.
    pub fn describe_instance_types(&self, names: &[&str]) -> Result<Vec<InstanceType<'_>>, Fault> {
        if !(1..=100).contains(&names.len()) {
            return Err(Fault::new("InvalidParameterValue", "The simulator takes 1 to 100 types."));
        }
        let made_up = |name: &str| {
            let versions = self.groups.iter().flat_map(|group| {
                (1..=group.template.latest()).filter_map(|version| group.types_of(version))
            });
            versions.flatten().find(|kind| kind.name == name).map(InstanceType::made_up)
        };
        let (mut found, mut unknown) = (Vec::new(), Vec::new());
        for &name in BTreeSet::from_iter(names) {
            match InstanceType::named(name).or_else(|| made_up(name)) {
                Some(instance_type) => found.push(instance_type),
                None => unknown.push(name),
            }
        }
        if unknown.is_empty() {
            return Ok(found);
        }
        let unknown = unknown.join(", ");
        let message = format!("The following supplied instance types do not exist: [{unknown}]");
        Err(Fault::new("InvalidInstanceType", message))
    }
}

fn template_version(group: &Group, number: u32, resolves: bool) -> Option<TemplateVersion<'_>> {
    let (types, template) = (group.types_of(number)?, &group.template);
    let shows_parameter = template.parameter_images.is_some() && !resolves;
    let images = types.iter().map(|kind| match kind.image {
        None if shows_parameter => IMAGE_PARAMETER.to_owned(),
        _ => template.image(number, kind),
    });
    Some(TemplateVersion {
        template_id: group.template_id(),
        template_name: &group.name,
        number,
        is_default: number == template.default_version(),
        instance_type: sole(types.iter().map(|kind| kind.name.as_str())),
        image: sole(images),
    })
}

/// The value that they all have.
fn sole<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}
