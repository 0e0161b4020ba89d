//! Carries out the plan of one step.

use std::time::Duration;

use ballast_core::drain::{
    Chain, Effect, End, Plan, Tally, Wait, long_drain_line, tasks_stopped_line,
};
use ballast_core::log::{Decision, Reason};
use ballast_core::model::{Attribute, AttributeChange};
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use super::Drainer;
use crate::Error;
use crate::api::{Aws, HostState, LifecycleAction};
use crate::error::{Kind, within};
use crate::log::Log;

/// A call that hangs must leave time for the drain after it.
const MINOR_EFFECT: Duration = Duration::from_secs(5);
/// A host with two minutes to live can spare no more for what only saves a launch.
const MARK: Duration = Duration::from_secs(1);
const STOPS_AT_ONCE: usize = 4;

impl<A: Aws> Drainer<A> {
    /// Returns the next message, if there is one to send. Fails only if the chain would otherwise
    /// be lost; SQS then delivers the message again.
    pub(super) async fn apply(
        &self,
        chain: &Chain,
        plan: Plan,
        deadline: Instant,
        log: &mut Log,
    ) -> Result<Option<Wait>, Error> {
        let Plan { effects, mut end, mut decisions } = plan;
        let line = |reason| Decision::from(reason).about(chain.label());
        for effect in &effects {
            // The heartbeat tells whether the plan stands. The rest is logged before it is done.
            if *effect != Effect::Heartbeat {
                decisions.drain(..).for_each(|decision| log.say(decision));
            }
            match self.effect(chain, effect, &mut end, deadline, log).await {
                Ok(()) => {}
                Err(error) if error.kind == Kind::Gone && *effect == Effect::Heartbeat => {
                    log.say(line(Reason::ActionOver));
                    return Ok(None);
                }
                Err(error) => {
                    log.say(line(Reason::CallFailed { failure: error.to_string() }));
                    // An old message may be about a host that has since returned to service.
                    let unconfirmed = *effect == Effect::Heartbeat && error.kind != Kind::Denied;
                    if unconfirmed && chain.is_overdue(&self.settings, self.aws.now()) {
                        decisions.retain(|decision| decision.decision == "report");
                        break;
                    }
                }
            }
        }
        decisions.into_iter().for_each(|decision| log.say(decision));

        let (decision, tally, retry) = match end {
            End::Done => return Ok(None),
            End::Wait(wait) => {
                log.metric(long_drain_line(chain, &self.settings, self.aws.now()));
                return Ok(Some(wait));
            }
            End::Release { decision, tally, retry } => (decision, tally, retry),
        };
        let metrics = |tally: Tally| tally.to_metric_line(&self.settings, self.aws.now());
        match within(deadline, "the release", self.release(chain)).await {
            Ok(()) => {
                log.say(decision);
                log.metric(metrics(tally));
                Ok(None)
            }
            // This may be a repeat of our own call, whose reply was lost: still name the tasks.
            Err(error) if error.kind == Kind::Gone => {
                let mut over = line(Reason::ActionOver);
                over.tasks = decision.tasks;
                log.say(over);
                // Cut tasks are better counted twice than never.
                log.metric(metrics(tally).filter(|_| tally.deadline_hit));
                Ok(None)
            }
            Err(error) if retry.is_some() && error.kind != Kind::Denied => {
                log.say(line(Reason::ReleaseFailed { failure: error.to_string() }));
                Ok(retry)
            }
            Err(error) => Err(error),
        }
    }

    async fn release(&self, chain: &Chain) -> Result<(), Error> {
        let Some(action) = action_of(chain) else { return Ok(()) };
        self.aws.complete_lifecycle_action(action).await
    }

    async fn effect(
        &self,
        chain: &Chain,
        effect: &Effect,
        end: &mut End,
        deadline: Instant,
        log: &mut Log,
    ) -> Result<(), Error> {
        let soon = deadline.min(Instant::now() + MINOR_EFFECT);
        match effect {
            Effect::Heartbeat => {
                let Some(action) = action_of(chain) else { return Ok(()) };
                within(soon, "the heartbeat", self.aws.record_lifecycle_action_heartbeat(action))
                    .await
            }
            Effect::EraseRetiring(arns) => {
                let erase = |arn: &String| AttributeChange {
                    arn: arn.clone(),
                    attribute: Attribute::Retiring,
                    value: None,
                };
                let changes: Vec<_> = arns.iter().map(erase).collect();
                within(soon, "erasing ballast.retiring", self.ecs.delete_attributes(&changes)).await
            }
            Effect::MarkInterrupted(arns, at) => {
                let changes = Vec::from_iter(arns.iter().map(|arn| AttributeChange {
                    arn: arn.clone(),
                    attribute: Attribute::Interrupted,
                    value: Some(at.as_second().to_string()),
                }));
                let put = self.ecs.put_attributes(&changes);
                let put =
                    within(soon.min(Instant::now() + MARK), "setting ballast.interrupted", put);
                // Only `direct` mode has a use for it, and there `doctor` reports a denial.
                put.await
                    .or_else(|error| if error.kind == Kind::Denied { Ok(()) } else { Err(error) })
            }
            Effect::Drain(arns) => {
                let drain = self.ecs.set_status(arns, HostState::Draining);
                within(deadline, "setting DRAINING", drain).await
            }
            Effect::Stop(ids, reason) => {
                let (accepted, outcome) = self.stop(ids, reason, deadline).await;
                if let End::Wait(wait) = end {
                    let lost =
                        accepted.iter().filter(|(id, live)| wait.task_was_stopped(id, *live));
                    let lost = lost.count() as u32;
                    log.metric(tasks_stopped_line(
                        &wait.chain,
                        lost,
                        &self.settings,
                        self.aws.now(),
                    ));
                    if outcome.as_ref().is_err_and(|error| error.kind == Kind::Denied) {
                        wait.stop_was_denied(&self.settings, self.aws.now());
                    }
                }
                outcome
            }
        }
    }

    /// Returns the tasks for which ECS accepted the call, each with whether it was still there to
    /// stop. One task that can't be stopped doesn't spare the others.
    async fn stop<'a>(
        &self,
        ids: &'a [String],
        reason: &str,
        deadline: Instant,
    ) -> (Vec<(&'a String, bool)>, Result<(), Error>) {
        let stops = ids.iter().map(async |id| (id, self.aws.stop_task(id, reason).await));
        let mut stops = stream::iter(stops).buffer_unordered(STOPS_AT_ONCE);
        let (mut accepted, mut outcome) = (Vec::new(), Ok(()));
        loop {
            match timeout_at(deadline, stops.next()).await {
                Ok(None) => return (accepted, outcome),
                Ok(Some((id, Ok(live)))) => accepted.push((id, live)),
                Ok(Some((_, Err(error)))) if error.kind == Kind::Denied => {
                    return (accepted, Err(error));
                }
                Ok(Some((_, Err(error)))) => outcome = outcome.and(Err(error)),
                Err(_) => return (accepted, Err(Error::out_of_time("stopping tasks"))),
            }
        }
    }
}

/// An action goes by its token or, lacking one, by its instance. The token is the safer: it can't
/// name a later action on the same instance.
fn action_of(chain: &Chain) -> Option<LifecycleAction<'_>> {
    let action = chain.action.as_ref()?;
    let token = Some(action.token.as_str()).filter(|token| !token.is_empty());
    let instance = chain.host.as_ref().filter(|_| token.is_none()).map(|host| host.as_str());
    Some(LifecycleAction { group: &action.group, hook: &action.hook, token, instance })
}
