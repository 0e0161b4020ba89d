//! Reads groups from Auto Scaling.

use ballast_core::model::{Group, Pause};
use jiff::Timestamp;

use crate::Error;
use crate::api::{Activity, Aws, all_pages};

pub(crate) fn no_such_group(name: &str) -> Error {
    Error::new("autoscaling:DescribeAutoScalingGroups", format!("there is no group named {name:?}"))
}

/// Those of the groups that exist, in the order given.
pub(crate) async fn read_groups(aws: &impl Aws, names: &[String]) -> Result<Vec<Group>, Error> {
    let mut groups = aws.describe_auto_scaling_groups(names, true).await?;
    let place = |group: &Group| names.iter().position(|name| *name == group.name);
    groups.retain(|group| place(group).is_some());
    groups.sort_by_key(place);
    Ok(groups)
}

pub(crate) async fn read_group(aws: &impl Aws, name: &str) -> Result<Group, Error> {
    read_groups(aws, &[name.to_owned()]).await?.pop().ok_or_else(|| no_such_group(name))
}

/// Adds the policies that steer the group, and the pause that a policy keeps.
pub(crate) async fn read_policies(aws: &impl Aws, group: &mut Group) -> Result<(), Error> {
    let all = all_pages(async |token| aws.describe_policies(&group.name, token).await).await?;
    group.add_pauses(all.iter().filter_map(|policy| Pause::of_policy(&policy.name)), aws.now());
    let steering = || all.iter().filter(|policy| policy.steers);
    let of_ecs =
        steering().filter(|it| it.metric.as_deref() == Some("CapacityProviderReservation"));
    group.managed_policies = of_ecs.map(|it| it.name.clone()).collect();
    group.policies = steering().map(|it| it.name.clone()).collect();
    Ok(())
}

/// Adds which members have just launched, and how the latest launch went. Without EC2's API, the
/// activities are the only record of when an instance was launched.
pub(crate) async fn read_launches(
    aws: &impl Aws,
    group: &mut Group,
    now: Timestamp,
) -> Result<(), Error> {
    let is_recent =
        |activity: &Activity| now.duration_since(activity.started_at) < Group::REGISTERS_WITHIN;
    let mut token = None;
    loop {
        let page = aws.describe_scaling_activities(&group.name, token).await?;
        for launch in page.items.iter().filter(|it| is_a_launch(&it.description)) {
            add_launch(group, launch, is_recent(launch));
        }
        token = page.next;
        if token.is_none() || page.items.iter().any(|it| it.has_ended && !is_recent(it)) {
            return Ok(());
        }
    }
}

/// One into a warm pool brings the group no host.
fn is_a_launch(description: &str) -> bool {
    description.starts_with("Launch") && !description.to_lowercase().contains("into warm pool")
}

fn add_launch(Group { launches, members, .. }: &mut Group, launch: &Activity, is_recent: bool) {
    let failed = matches!(&*launch.status, "Failed" | "Cancelled");
    launches.running |= !failed && launch.status != "Successful";
    if launch.started_at > launches.latest_at {
        let why = launch.message.as_ref().unwrap_or(&launch.description);
        (launches.latest_at, launches.latest_failure) =
            (launch.started_at, failed.then(|| why.clone()));
    }
    for word in launch.description.split([' ', ',', '.']).filter(|_| is_recent) {
        members.get_mut(word).into_iter().for_each(|member| member.just_launched = true);
    }
}
