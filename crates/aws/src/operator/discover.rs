//! Finds what belongs to a cluster, given only its name.

use std::collections::BTreeMap;

use aws_sdk_lambda::types::FunctionConfiguration;
use ballast_core::model::{InstanceId, Provider, short_id};

use super::Operator;
use crate::Error;
use crate::error::Kind;

/// The most ids that DescribeAutoScalingInstances takes.
const SAMPLE: usize = 50;
const LIST_FUNCTIONS: &str = "lambda:ListFunctions";

/// A deployed `drain-instance` or `schedulable-containers`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Function {
    pub name: String,
    /// It is the drainer.
    pub drains: bool,
    pub variables: BTreeMap<String, String>,
}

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

    /// The functions that serve the cluster, by name. Users choose the names, so the environment
    /// has to tell.
    pub async fn functions(&self) -> Result<Vec<Function>, Error> {
        let request = aws_sdk_lambda::Client::new(&self.sdk.config).list_functions();
        let all = request.into_paginator().items().send().try_collect().await;
        let all = all.map_err(Error::of(LIST_FUNCTIONS))?;
        let mut found: Vec<_> =
            all.iter().filter_map(|function| recognise(function, self.cluster.name())).collect();
        found.sort_by(|a, b| a.name.cmp(&b.name));
        let sealed = all.iter().find(|function| {
            has_own_runtime(function) && function.environment().is_some_and(|e| e.error().is_some())
        });
        match sealed.and_then(FunctionConfiguration::function_name) {
            Some(name) if found.is_empty() => {
                let message = format!("the environment of {name} can't be decrypted");
                Err(Error::new(LIST_FUNCTIONS, message))
            }
            _ => Ok(found),
        }
    }
}

fn has_own_runtime(function: &FunctionConfiguration) -> bool {
    function.runtime().is_some_and(|runtime| runtime.as_str().starts_with("provided"))
}

fn recognise(function: &FunctionConfiguration, cluster: &str) -> Option<Function> {
    let variables = function.environment()?.variables()?;
    let has = |name: &str| variables.contains_key(name);
    let drains = has("QUEUE_URL");
    // The reference stack's drainer runs on Node.js, and can have the same faults.
    let ours = has_own_runtime(function) && (drains || has("NAMESPACE"))
        || drains && has("DRAINING_TIMEOUT");
    (ours && short_id(variables.get("CLUSTER")?.trim()) == cluster).then(|| Function {
        name: function.function_name().unwrap_or_default().to_owned(),
        drains,
        variables: variables.clone().into_iter().collect(),
    })
}

#[cfg(test)]
mod tests {
    use aws_sdk_lambda::types::EnvironmentResponse;

    use super::*;

    #[test]
    fn a_function_is_known_by_its_runtime_and_its_variables() {
        let arn = "arn:aws:ecs:us-east-1:111122223333:cluster/shop";
        for (runtime, cluster, others, drains) in [
            ("provided.al2023", "shop", &["NAMESPACE"][..], Some(false)),
            ("provided.al2", arn, &["NAMESPACE", "QUEUE_URL"], Some(true)),
            ("nodejs22.x", "shop", &["QUEUE_URL", "DRAINING_TIMEOUT"], Some(true)),
            ("nodejs22.x", "shop", &["QUEUE_URL", "NAMESPACE"], None),
            ("provided.al2023", "shop", &[], None),
            ("provided.al2023", "shop-2", &["NAMESPACE"], None),
        ] {
            let environment = EnvironmentResponse::builder().variables("CLUSTER", cluster);
            let environment = others.iter().fold(environment, |e, name| e.variables(*name, "x"));
            let function = FunctionConfiguration::builder().runtime(runtime.into());
            let function = function.environment(environment.build()).build();
            let found = recognise(&function, "shop").map(|function| function.drains);
            assert_eq!(found, drains, "{runtime} {cluster} {others:?}");
        }
    }
}
