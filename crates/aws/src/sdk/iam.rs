//! Calls to IAM.

use aws_sdk_iam::types::{EvaluationResult, PolicyEvaluationDecisionType};

use super::Sdk;
use crate::Error;
use crate::api::IamApi;
use crate::error::Kind;

impl IamApi for Sdk {
    async fn role_is_denied(
        &self,
        role: &str,
        action: &str,
        resource: &str,
    ) -> Result<bool, Error> {
        let request = self.iam().simulate_principal_policy().policy_source_arn(role);
        let reply = request.action_names(action).resource_arns(resource).send().await;
        match reply.map_err(Error::of("iam:SimulatePrincipalPolicy")) {
            Err(error) if error.kind == Kind::NotFound => Ok(true),
            reply => Ok(reply?.evaluation_results().iter().any(|it| is_sure_denial(it, &[]))),
        }
    }
}

/// Whether it is a denial that rests on nothing that only the real call has. The real call lacks
/// the condition keys in `lacking` too.
pub(crate) fn is_sure_denial(result: &EvaluationResult, lacking: &[&str]) -> bool {
    let of_resources = result.resource_specific_results().iter();
    let missing = of_resources.flat_map(|resource| resource.missing_context_values());
    let mut missing = missing.chain(result.missing_context_values());
    // The simulator denies falsely under an organization's policy that has conditions.
    let organization = result.organizations_decision_detail();
    *result.eval_decision() != PolicyEvaluationDecisionType::Allowed
        && organization.is_none_or(|detail| detail.allowed_by_organizations())
        && missing.all(|key| lacking.contains(&&*key.to_ascii_lowercase()))
}
