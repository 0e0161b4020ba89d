//! Writes and removes a group's [`Pause`].

use aws_sdk_autoscaling::types::Tag;
use ballast_core::model::{PAUSE_TAG, Pause};

use super::Operator;
use crate::Error;
use crate::api::{AutoScalingApi, all_pages};

impl Operator {
    /// Puts the pause's tag on these groups, in one call.
    pub async fn put_pause_tag(&self, groups: &[String], pause: Pause) -> Result<(), Error> {
        let tags = groups.iter().map(|group| tag(group, Some(pause.tag_value()))).collect();
        let request = self.sdk.autoscaling().create_or_update_tags().set_tags(Some(tags));
        request.send().await.map(drop).map_err(Error::of("autoscaling:CreateOrUpdateTags"))
    }

    /// Removes the tag from those of these groups that have it, in one call.
    pub async fn delete_pause_tag(&self, groups: &[String]) -> Result<(), Error> {
        let mut tagged = self.sdk.groups(groups, false).await?;
        tagged.retain(|group| group.tags().iter().any(|tag| tag.key() == Some(PAUSE_TAG)));
        let tagged = tagged.iter().filter_map(|group| group.auto_scaling_group_name());
        let tagged = tagged.filter(|name| groups.iter().any(|group| group == name));
        let tags = Vec::from_iter(tagged.map(|group| tag(group, None)));
        if tags.is_empty() {
            return Ok(());
        }
        let request = self.sdk.autoscaling().delete_tags().set_tags(Some(tags));
        request.send().await.map(drop).map_err(Error::of("autoscaling:DeleteTags"))
    }

    /// Gives the group the policy that keeps this pause. It is disabled, and adds no host if it runs.
    pub async fn put_pause_policy(&self, group: &str, pause: Pause) -> Result<(), Error> {
        let request = self.sdk.autoscaling().put_scaling_policy().auto_scaling_group_name(group);
        let request = request.policy_name(pause.policy_name()).policy_type("SimpleScaling");
        let request = request.adjustment_type("ChangeInCapacity").scaling_adjustment(0);
        let reply = request.enabled(false).send().await;
        reply.map(drop).map_err(Error::of("autoscaling:PutScalingPolicy"))
    }

    /// Deletes the group's policies that keep a pause, but for that of `kept`.
    pub async fn delete_pause_policies(
        &self,
        group: &str,
        kept: Option<Pause>,
    ) -> Result<(), Error> {
        let kept = kept.map(Pause::policy_name);
        let all = all_pages(async |token| self.sdk.describe_policies(group, token).await).await?;
        for name in all.into_iter().map(|policy| policy.name) {
            if Pause::of_policy(&name).is_some() && kept.as_ref() != Some(&name) {
                let request = self.sdk.autoscaling().delete_policy().auto_scaling_group_name(group);
                let reply = request.policy_name(name).send().await;
                reply.map_err(Error::of("autoscaling:DeletePolicy"))?;
            }
        }
        Ok(())
    }
}

fn tag(group: &str, value: Option<String>) -> Tag {
    let tag = Tag::builder().resource_type("auto-scaling-group").resource_id(group);
    tag.key(PAUSE_TAG).set_value(value).propagate_at_launch(false).build()
}
