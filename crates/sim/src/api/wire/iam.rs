//! IAM's policy simulator. It evaluates no policy: a test says what each role lacks.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Answer, Request};
use crate::api::Fault;

/// The roles of the functions and of the hook, each named as its user is. They decide what the policy
/// simulator answers, and whether a notice can be sent. [`Faults::denied`](crate::Faults::denied)
/// refuses the functions' real calls.
#[derive(Debug, Default)]
pub struct Roles {
    /// A role, and an action that it may not call.
    pub lacking: BTreeSet<(String, String)>,
    /// The roles that do not exist.
    pub deleted: BTreeSet<String>,
}

pub fn role_arn(name: &str) -> String {
    format!("arn:aws:iam::123456789012:role/{name}")
}

impl Roles {
    pub(crate) fn allow(&self, role: &str, action: &str) -> bool {
        !self.deleted.contains(role)
            && !self.lacking.contains(&(role.to_owned(), action.to_owned()))
    }

    /// The policy simulator's answer for a role's ARN, or `None` if there is no such role.
    pub fn decide(&self, arn: &str, action: &str) -> Option<bool> {
        let role = arn.strip_prefix(&role_arn("")).filter(|&role| !self.deleted.contains(role));
        role.map(|role| self.allow(role, action))
    }

    pub(super) fn simulate(&self, request: &Request) -> Result<Answer, Fault> {
        let role = request.text("PolicySourceArn").strip_prefix(&role_arn(""));
        let Some(role) = role.filter(|&role| !self.deleted.contains(role)) else {
            let fault = Fault::new("NoSuchEntity", "The role cannot be found.");
            return Err(Fault { status: 404, ..fault });
        };
        let results = request.members("ActionNames").into_iter().map(|action| {
            let decision = if self.allow(role, action) { "allowed" } else { "implicitDeny" };
            json!({"EvalActionName": action, "EvalDecision": decision})
        });
        Ok(json!({"EvaluationResults": results.collect::<Value>(), "IsTruncated": false}))
    }
}
