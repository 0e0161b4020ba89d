//! Lambda: the queue's event source mapping, the schedule, time-outs and loop detection.

use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{sleep, sleep_until};

use crate::queue::Receipt;
use crate::record::Topic;
use crate::{Sim, World};

/// Loop detection refuses the message that this many invocations led to.
const DROPPED_AT_DEPTH: u32 = 15;

/// What the simulator knows of the invocation that is making a call.
#[derive(Debug, Clone)]
pub(crate) struct Invocation {
    pub(crate) depth: u32,
    pub(crate) crash: Arc<Notify>,
}

tokio::task_local! {
    pub(crate) static INVOCATION: Invocation;
}

type Outcome = Result<Value, String>;

#[derive(Clone)]
pub struct Function {
    handler: Rc<dyn Fn(Value, u64) -> LocalBoxFuture<'static, Outcome>>,
    timeout: Duration,
}

impl Function {
    /// The handler takes the event, and the deadline in milliseconds since 1970.
    pub fn new<F>(timeout_seconds: u64, handler: impl Fn(Value, u64) -> F + 'static) -> Self
    where
        F: Future<Output = Outcome> + 'static,
    {
        let handler = Rc::new(move |event, deadline_ms| handler(event, deadline_ms).boxed_local());
        Self { handler, timeout: Duration::from_secs(timeout_seconds) }
    }

    /// Invokes it once, outside any mapping or schedule.
    pub async fn invoke(&self, sim: &Sim, event: Value) -> Outcome {
        self.invoke_at_depth(sim, event, 0).await
    }

    async fn invoke_at_depth(&self, sim: &Sim, event: Value, depth: u32) -> Outcome {
        let crash = Arc::new(Notify::new());
        let deadline_ms = (sim.time() + self.timeout).as_millisecond().unsigned_abs();
        let invocation = Invocation { depth: depth + 1, crash: crash.clone() };
        let why = tokio::select! {
            biased;
            () = crash.notified() => "an invocation crashes",
            () = sleep(self.timeout) => "an invocation times out",
            outcome = INVOCATION.scope(invocation, (self.handler)(event, deadline_ms)) => return outcome,
        };
        sim.world().note(Topic::Queue, "", why);
        Err(why.to_owned())
    }
}

/// The settings of the queue's event source mapping.
#[derive(Debug, Clone)]
pub struct Mapping {
    /// The most messages in one invocation.
    pub batch_size: usize,
    /// The most invocations at once.
    pub concurrency: usize,
    /// ReportBatchItemFailures is on.
    pub partial_failures: bool,
    pub loop_detection: bool,
}

impl Default for Mapping {
    fn default() -> Self {
        Self { batch_size: 1, concurrency: 5, partial_failures: true, loop_detection: false }
    }
}

/// Invokes functions as the simulated time passes.
pub struct Lambda {
    /// The function that the queue feeds.
    pub consumer: Option<Function>,
    pub mapping: Mapping,
    /// The function that runs every minute, one invocation at a time.
    pub scheduled: Option<Function>,
    /// Placement failures invoke it too.
    pub on_placement_failure: bool,
    /// So does each task that enters a capacity provider's queue.
    pub on_queued_task: bool,
    sim: Sim,
    batches: FuturesUnordered<LocalBoxFuture<'static, ()>>,
    passes: FuturesUnordered<LocalBoxFuture<'static, ()>>,
    next_pass_at: u64,
}

impl Lambda {
    pub fn new(sim: &Sim) -> Self {
        Self {
            consumer: None,
            mapping: Mapping::default(),
            scheduled: None,
            on_placement_failure: false,
            on_queued_task: false,
            sim: sim.clone(),
            batches: FuturesUnordered::new(),
            passes: FuturesUnordered::new(),
            next_pass_at: 0,
        }
    }

    /// Runs to the end of the next second in which anything may happen, or to the second `limit`
    /// if that is sooner. The world stays as it is until the last second of the step.
    pub async fn step(&mut self, limit: u64) {
        let sim = self.sim.clone();
        let until = {
            let world = &mut *sim.world();
            self.poll(world);
            sim.instant_at(world, self.next_event(world).min(limit).max(world.now() + 1))
        };
        let (mut end, mut called) = (pin!(sleep_until(until)), pin!(sim.called.notified().fuse()));
        loop {
            tokio::select! {
                biased;
                Some(()) = self.batches.next() => self.poll(&mut sim.world()),
                Some(()) = self.passes.next() => self.poll(&mut sim.world()),
                () = &mut end => return,
                () = &mut called => {
                    let world = sim.world();
                    end.as_mut().reset(sim.instant_at(&world, world.now() + 1).min(until));
                }
            }
        }
    }

    /// Whether an invocation of the scheduled function is under way.
    pub fn scaler_is_running(&self) -> bool {
        !self.passes.is_empty()
    }

    /// The next second at which the world changes, or an invocation may start or change it.
    fn next_event(&self, world: &World) -> u64 {
        if !(self.batches.is_empty() && self.passes.is_empty()) {
            return world.now();
        }
        let message = self.consumer.as_ref().and(world.queue.due());
        let has_events =
            !(world.placement_events.is_empty() && world.queued_task_events.is_empty());
        let pass = self.scheduled.as_ref().map(|_| if has_events { 0 } else { self.next_pass_at });
        message.into_iter().chain(pass).fold(world.next_event(), u64::min)
    }

    fn poll(&mut self, world: &mut World) {
        self.poll_queue(world);
        self.poll_schedule(world);
    }

    /// Starts an invocation of the scheduled function now, though another may be running.
    pub fn start_pass(&mut self, event: Value) {
        if let Some(function) = self.scheduled.clone() {
            let sim = self.sim.clone();
            self.passes.push(async move { drop(function.invoke(&sim, event).await) }.boxed_local());
        }
    }

    fn poll_schedule(&mut self, world: &mut World) {
        if self.scheduled.is_none() || !self.passes.is_empty() {
            return;
        }
        let event = if world.now() >= self.next_pass_at {
            self.next_pass_at = (world.now() / 60 + 1) * 60;
            Some(world.bridge_event("aws.events", "Scheduled Event", json!({})))
        } else {
            let failure = world.placement_events.pop_front().filter(|_| self.on_placement_failure);
            failure.or_else(|| world.queued_task_events.pop_front().filter(|_| self.on_queued_task))
        };
        event.into_iter().for_each(|event| self.start_pass(event));
    }

    fn poll_queue(&mut self, world: &mut World) {
        let Some(function) = &self.consumer else { return };
        while self.batches.len() < self.mapping.concurrency {
            let batch = world.receive(self.mapping.batch_size);
            let Some(depth) = batch.iter().map(|(_, message)| message.depth).max() else { return };
            if self.mapping.loop_detection && depth >= DROPPED_AT_DEPTH {
                world.note(Topic::Queue, "", "loop detection drops an invocation");
                continue;
            }
            let record = |((_, id), message): &(Receipt, crate::queue::Message)| {
                let timestamp = |ms: u64| (world.epoch.as_millisecond() + ms as i64).to_string();
                json!({
                    "messageId": id.to_string(),
                    "body": message.body,
                    "attributes": {
                        "SentTimestamp": timestamp(message.sent_ms),
                        "ApproximateFirstReceiveTimestamp": timestamp(message.first_received_ms),
                        "ApproximateReceiveCount": message.receives.to_string(),
                    },
                    "eventSource": "aws:sqs",
                })
            };
            let event = json!({"Records": batch.iter().map(record).collect::<Vec<_>>()});
            let (sim, function) = (self.sim.clone(), function.clone());
            let partial = self.mapping.partial_failures;
            self.batches.push(Box::pin(async move {
                let Ok(reply) = function.invoke_at_depth(&sim, event, depth).await else { return };
                let failures = reply["batchItemFailures"].as_array().filter(|_| partial);
                let failed = |id: u64| {
                    failures.into_iter().flatten().any(|f| f["itemIdentifier"] == *id.to_string())
                };
                for (receipt, _) in batch.into_iter().filter(|((_, id), _)| !failed(*id)) {
                    sim.world().queue.delete(receipt);
                }
            }));
        }
    }
}
