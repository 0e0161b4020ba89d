//! What every call goes through: its record, permissions, faults and rate limits.

use super::Fault;
use crate::World;

/// ECS's token buckets: the actions that share one, its burst, and its refill each second.
const LIMITS: [(&[&str], f64, f64); 7] = [
    (
        &["ListContainerInstances", "DescribeContainerInstances", "ListTasks", "DescribeTasks"],
        100.0,
        20.0,
    ),
    (
        &["UpdateContainerInstancesState", "StopTask", "PutAttributes", "DeleteAttributes"],
        100.0,
        40.0,
    ),
    (&["ListServices", "DescribeServices"], 100.0, 20.0),
    (&["ListClusters", "DescribeClusters"], 50.0, 20.0),
    (&["DescribeTaskDefinition"], 50.0, 20.0),
    (&["DescribeCapacityProviders"], 50.0, 20.0),
    (&["GetTaskProtection"], 200.0, 80.0),
];

/// For each bucket, the tokens spent and not yet refilled, and when that was.
#[derive(Debug, Default)]
pub(crate) struct Buckets([(f64, u64); LIMITS.len()]);

impl World {
    /// `action` is the call's name in IAM.
    pub(crate) fn admit(&mut self, caller: &str, action: &str) -> Result<(), Fault> {
        self.record.calls.entry((caller.to_owned(), action.to_owned())).or_default().count += 1;
        let (service, operation) = action.split_once(':').unwrap_or_default();
        let json = !matches!(service, "autoscaling" | "cloudwatch" | "ec2" | "iam" | "sns");
        if self.faults.denied.contains(action) {
            let code = match service {
                "ec2" => "UnauthorizedOperation",
                "sns" => "AuthorizationError",
                _ if json => "AccessDeniedException",
                _ => "AccessDenied",
            };
            let message = format!("User: {caller} is not authorized to perform: {action}");
            return Err(Fault { status: if json { 400 } else { 403 }, code, message });
        }
        if service == "sqs" && self.faults.queue_deleted {
            return Err(Fault::new("QueueDoesNotExist", "The specified queue does not exist."));
        }
        let broken = self.faults.failing.get_mut(action).is_some_and(|left| {
            let broken = *left == 0;
            *left = left.saturating_sub(1);
            broken
        });
        let down = self.faults.ecs_down && service == "ecs";
        if broken || down || self.chance(self.faults.server_error) {
            let code = if service == "ecs" { "ServerException" } else { "InternalFailure" };
            return Err(Fault { status: 500, code, message: "A simulated fault.".into() });
        }
        let throttled = self.faults.throttled.contains(action);
        let is_struck = throttled || self.chance(self.faults.throttle);
        if is_struck || !self.take_token(operation) {
            if !is_struck {
                self.record.rate_limited_at.insert(caller.to_owned(), self.now());
            }
            let code = match service {
                "autoscaling" if self.unknowns.rate_exceeded => "RateExceeded",
                "ec2" => "RequestLimitExceeded",
                _ if json => "ThrottlingException",
                _ => "Throttling",
            };
            return Err(Fault::new(code, "Rate exceeded"));
        }
        Ok(())
    }

    fn take_token(&mut self, operation: &str) -> bool {
        let bucket = LIMITS.iter().position(|limit| limit.0.contains(&operation));
        let Some(bucket) = bucket.filter(|_| self.rate_limits) else { return true };
        let ((_, burst, refill), (spent, at_ms)) = (LIMITS[bucket], &mut self.buckets.0[bucket]);
        *spent = (*spent - refill * (self.now_ms - *at_ms) as f64 / 1000.0).max(0.0);
        *at_ms = self.now_ms;
        let available = *spent + 1.0 <= burst;
        *spent += f64::from(u8::from(available));
        self.record.deepest_burst = self.record.deepest_burst.max(*spent / burst);
        available
    }
}
