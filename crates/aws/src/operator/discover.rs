//! Finds a cluster's groups, given only its name.

use std::collections::BTreeMap;

use ballast_core::model::{InstanceId, Provider, short_id};

use super::Operator;
use crate::Error;
use crate::error::Kind;

/// The most ids that DescribeAutoScalingInstances takes.
const SAMPLE: usize = 50;

/// An instance's place in its group.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Membership {
    pub group: String,
    /// Its lifecycle state, in Auto Scaling's words.
    pub state: String,
}

impl Operator {
    /// Whether the cluster exists. A denial counts as yes, and is left to the calls that follow.
    pub async fn cluster_exists(&self) -> Result<bool, Error> {
        let request = self.sdk.ecs().list_container_instances();
        let reply = request.cluster(self.cluster.as_str()).max_results(1).send().await;
        match reply.map_err(Error::of("ecs:ListContainerInstances")) {
            Err(error) if error.kind == Kind::NoCluster => Ok(false),
            Err(error) if error.kind != Kind::Denied => Err(error),
            _ => Ok(true),
        }
    }

    /// The names of the Region's clusters, in order.
    pub async fn clusters(&self) -> Result<Vec<String>, Error> {
        let request = self.sdk.ecs().list_clusters();
        let arns = request.into_paginator().items().send().try_collect().await;
        let arns = arns.map_err(Error::of("ecs:ListClusters"))?;
        let mut names: Vec<_> = arns.iter().map(|arn| short_id(arn).to_owned()).collect();
        names.sort();
        Ok(names)
    }

    /// The groups of a sample of the cluster's hosts, the one with the most hosts first.
    async fn groups_of_hosts(&self) -> Result<Vec<String>, Error> {
        let arns = self.ecs.list_registrations(None, None).await?;
        let step = arns.len().div_ceil(SAMPLE).max(1);
        let sample: Vec<_> = arns.into_iter().step_by(step).collect();
        let registrations = self.ecs.describe_registrations(&sample).await?;
        // A host of ECS Anywhere has no EC2 id, and Auto Scaling would refuse the whole call.
        let ids: Vec<_> = registrations.iter().filter_map(|r| r.host_id.parse().ok()).collect();
        let mut hosts = BTreeMap::<_, usize>::new();
        for membership in self.memberships(&ids).await?.into_values() {
            *hosts.entry(membership.group).or_default() += 1;
        }
        let mut groups = Vec::from_iter(hosts);
        groups.sort_by_key(|&(_, hosts)| std::cmp::Reverse(hosts));
        Ok(groups.into_iter().map(|(name, _)| name).collect())
    }

    /// The cluster's capacity providers, by name.
    pub async fn providers(&self) -> Result<BTreeMap<String, Provider>, Error> {
        self.ecs.providers().await
    }

    /// The groups of the hosts, and then those of the capacity providers, which may have no host.
    pub async fn groups(&self) -> Result<Vec<String>, Error> {
        let mut groups = self.groups_of_hosts().await?;
        // A denial leaves the groups that have hosts.
        for Provider { group, .. } in self.ecs.providers().await.unwrap_or_default().into_values() {
            if !group.is_empty() && !groups.contains(&group) {
                groups.push(group);
            }
        }
        Ok(groups)
    }

    /// By instance id. It leaves out the instances that are in no group.
    pub async fn memberships(
        &self,
        ids: &[InstanceId],
    ) -> Result<BTreeMap<String, Membership>, Error> {
        let request = self.sdk.autoscaling().describe_auto_scaling_instances();
        let mut found = BTreeMap::new();
        for batch in ids.chunks(SAMPLE) {
            let batch = Vec::from_iter(batch.iter().map(ToString::to_string));
            let request = request.clone().set_instance_ids(Some(batch.clone()));
            let reply = request.into_paginator().items().send().try_collect().await;
            for instance in reply.map_err(Error::of("autoscaling:DescribeAutoScalingInstances"))? {
                let group = instance.auto_scaling_group_name.unwrap_or_default();
                let state = instance.lifecycle_state.unwrap_or_default();
                let id = instance.instance_id.filter(|id| batch.contains(id));
                found.extend(id.map(|id| (id, Membership { group, state })));
            }
        }
        Ok(found)
    }
}
