//! Reads Auto Scaling's description of a group.

use aws_sdk_autoscaling::types::{AutoScalingGroup, Instance, LaunchTemplateSpecification};
use ballast_core::model::{Group, HEADROOM_TAG, LaunchTemplate, Lifecycle, Member, Pause};
use jiff::Timestamp;

use super::unsigned;

pub(crate) fn convert(group: &AutoScalingGroup, now: Timestamp) -> Group {
    let mixed = group.mixed_instances_policy().and_then(|policy| policy.launch_template());
    let template =
        group.launch_template().or(mixed.and_then(|m| m.launch_template_specification()));
    let (name, version) = source(template, group.launch_configuration_name());
    let overrides = || mixed.into_iter().flat_map(|mixed| mixed.overrides());
    let instance_types = overrides().filter_map(|o| o.instance_type()).map(str::to_owned).collect();
    let own_templates =
        Vec::from_iter(overrides().filter_map(|o| o.launch_template_specification()));
    let member = |instance: &Instance| {
        let found = source(instance.launch_template(), instance.launch_configuration_name());
        // An override's own template counts as the group's.
        let by_override = own_templates.iter().any(|own| source(Some(own), None).0 == found.0);
        let (template_name, template_version) =
            if by_override { (name.clone(), version.clone()) } else { found };
        let state = instance.lifecycle_state().map_or("", |state| state.as_str());
        let member = Member {
            lifecycle: Lifecycle::read(state),
            zone: instance.availability_zone().unwrap_or_default().to_owned(),
            protected: instance.protected_from_scale_in().unwrap_or(false),
            just_launched: false,
            instance_type: instance.instance_type().unwrap_or_default().to_owned(),
            template_name,
            template_version,
            has_own_image: by_override || overrides().any(|o| o.image_id().is_some()),
            retained: state.ends_with(":Retained"),
        };
        (instance.instance_id().unwrap_or_default().to_owned(), member)
    };
    let weights = group.instances().iter().filter_map(Instance::weighted_capacity);
    let mut weights = weights.chain(overrides().filter_map(|o| o.weighted_capacity()));
    let suspended = group.suspended_processes().iter().filter_map(|process| process.process_name());
    let tags = group.tags().iter().filter_map(|t| Some((t.key()?, t.value().unwrap_or_default())));
    let mut converted = Group {
        name: group.auto_scaling_group_name().unwrap_or_default().to_owned(),
        arn: group.auto_scaling_group_arn().unwrap_or_default().to_owned(),
        min: unsigned(group.min_size()),
        max: unsigned(group.max_size()),
        desired: unsigned(group.desired_capacity()),
        members: group.instances().iter().map(member).collect(),
        zones: group.availability_zones().to_vec(),
        launch_template: LaunchTemplate { name, version, instance_types },
        picks_types_by_attributes: overrides().any(|o| o.instance_requirements().is_some()),
        deleting: group.status().is_some_and(|status| status.starts_with("Delete")),
        suspended: suspended.map(str::to_owned).collect(),
        weighted: weights.any(|weight| weight != "1")
            || group.desired_capacity_type().is_some_and(|unit| unit != "units"),
        operator: group.operator().and_then(|it| it.principal()).map(str::to_owned),
        headroom_tag: tags.clone().find(|it| it.0 == HEADROOM_TAG).map(|it| it.1.to_owned()),
        protects_new_hosts: group.new_instances_protected_from_scale_in() == Some(true),
        ..Group::default()
    };
    converted.add_pauses(Pause::of_tags(tags), now);
    converted
}

/// The id and the version of a launch template, or else the name of a launch configuration.
fn source(
    template: Option<&LaunchTemplateSpecification>,
    configuration: Option<&str>,
) -> (String, String) {
    let Some(template) = template else {
        return (configuration.unwrap_or_default().into(), String::new());
    };
    let name = template.launch_template_id().or(template.launch_template_name());
    (name.unwrap_or_default().into(), template.version().unwrap_or("$Default").into())
}
