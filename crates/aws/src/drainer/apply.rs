//! Carries out the plan of one step.

use std::time::Duration;

use aws_sdk_ecs::types::ContainerInstanceStatus;
use ballast_core::drain::{Chain, Effect, End, Plan, Tally, Wait, tasks_stopped_line};
use ballast_core::fleet::Note;
use ballast_core::log::{Decision, Reason};
use ballast_core::model::Attribute;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use super::Drainer;
use crate::Error;
use crate::error::{Kind, within};
use crate::log::Log;

/// A call that hangs must leave time for the drain after it.
const MINOR_EFFECT: Duration = Duration::from_secs(5);
const STOPS_AT_ONCE: usize = 4;

impl Drainer {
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
                    if unconfirmed && chain.is_overdue(&self.settings, self.clock.now()) {
                        decisions.retain(|decision| decision.decision == "report");
                        break;
                    }
                }
            }
        }
        decisions.into_iter().for_each(|decision| log.say(decision));

        let (decision, tally, retry) = match end {
            End::Done => return Ok(None),
            End::Wait(wait) => return Ok(Some(wait)),
            End::Release { decision, tally, retry } => (decision, tally, retry),
        };
        let metrics = |tally: Tally| tally.to_metric_line(&self.settings, self.clock.now());
        match within(deadline, "the release", self.autoscaling.release(chain)).await {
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
                within(soon, "the heartbeat", self.autoscaling.heartbeat(chain)).await
            }
            Effect::Unmark(arns) => {
                let note = |arn: &String| Note {
                    arn: arn.clone(),
                    attribute: Attribute::Retiring,
                    value: None,
                };
                let notes: Vec<_> = arns.iter().map(note).collect();
                within(soon, "erasing ballast.retiring", self.ecs.erase_notes(&notes)).await
            }
            Effect::Drain(arns) => {
                let drain = self.ecs.set_status(arns, ContainerInstanceStatus::Draining);
                within(deadline, "setting DRAINING", drain).await
            }
            Effect::Stop(ids, reason) => {
                let (accepted, outcome) = self.stop(ids, reason, deadline).await;
                if let End::Wait(wait) = end {
                    let lost =
                        accepted.iter().filter(|(id, live)| wait.task_was_stopped(id, *live));
                    let lost = lost.count() as u32;
                    log.metric(tasks_stopped_line(lost, &self.settings, self.clock.now()));
                    if outcome.as_ref().is_err_and(|error| error.kind == Kind::Denied) {
                        wait.stop_was_denied(&self.settings, self.clock.now());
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
        let stops = ids.iter().map(async |id| (id, self.ecs.stop_task(id, reason).await));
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
