//! The hook's queue, and its dead-letter queue.

use std::collections::BTreeMap;

use crate::World;
use crate::record::Topic;

/// A standard SQS queue.
#[derive(Debug)]
pub struct Queue {
    /// How long a received message stays hidden.
    pub visibility_seconds: u64,
    /// How often a message is received before it is a dead letter.
    pub max_receives: u32,
    /// The bodies in the dead-letter queue.
    pub dead_letters: Vec<String>,
    /// The deliveries that came more than a second after their message was due.
    pub overdue: Vec<Overdue>,
    /// When each dead letter was first due.
    dead_due_ms: Vec<u64>,
    /// By when each becomes visible, in milliseconds, and its id.
    messages: BTreeMap<(u64, u64), Message>,
    next_id: u64,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            visibility_seconds: 180,
            max_receives: 10,
            dead_letters: Vec::new(),
            overdue: Vec::new(),
            dead_due_ms: Vec::new(),
            messages: BTreeMap::new(),
            next_id: 0,
        }
    }
}

/// A delivery that came late.
#[derive(Debug, Clone)]
pub struct Overdue {
    pub at: u64,
    /// How long after the message's delay ended.
    pub seconds: u64,
    pub body: String,
}

#[derive(Debug, Clone)]
pub(crate) struct Message {
    pub(crate) body: String,
    pub(crate) sent_ms: u64,
    due_ms: u64,
    pub(crate) receives: u32,
    pub(crate) first_received_ms: u64,
    /// How many invocations came before it in its chain.
    pub(crate) depth: u32,
}

/// What deletes a received message: when it shows again, and its id.
pub(crate) type Receipt = (u64, u64);

impl Queue {
    /// The bodies of its messages, those delayed or in flight included.
    pub fn bodies(&self) -> Vec<String> {
        self.messages.values().map(|message| message.body.clone()).collect()
    }

    /// Removes all its messages, and returns their bodies.
    pub fn take(&mut self) -> Vec<String> {
        std::mem::take(&mut self.messages).into_values().map(|message| message.body).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    /// The first whole second at which a message is visible.
    pub(crate) fn due(&self) -> Option<u64> {
        self.messages.first_key_value().map(|((visible_ms, _), _)| visible_ms.div_ceil(1000))
    }

    pub(crate) fn delete(&mut self, receipt: Receipt) {
        self.messages.remove(&receipt);
    }
}

impl World {
    /// Sends a message to the hook's queue, from outside any Lambda function.
    pub fn send(&mut self, body: String, delay_seconds: u64) {
        if !self.faults.queue_deleted {
            self.enqueue(body, delay_seconds, 0);
        }
    }

    /// Moves the dead letters back. SQS makes a new message of each.
    pub fn redrive(&mut self) {
        let queue = &mut self.queue;
        for (body, due_ms) in queue.dead_letters.drain(..).zip(queue.dead_due_ms.drain(..)) {
            queue.next_id += 1;
            let message = Message {
                body,
                sent_ms: self.now_ms,
                due_ms,
                receives: 0,
                first_received_ms: 0,
                depth: 0,
            };
            queue.messages.insert((self.now_ms, queue.next_id), message);
        }
    }

    pub(crate) fn enqueue(&mut self, body: String, delay_seconds: u64, depth: u32) -> u64 {
        self.record.longest_message = self.record.longest_message.max(body.len());
        let due_ms = self.now_ms + delay_seconds * 1000;
        let message = Message {
            body,
            sent_ms: self.now_ms,
            due_ms,
            receives: 0,
            first_received_ms: 0,
            depth,
        };
        for _ in 0..=u8::from(self.chance(self.faults.duplicate)) {
            let held_ms = if self.chance(self.faults.reorder) { self.rng.u64(..30_000) } else { 0 };
            self.queue.next_id += 1;
            self.queue.messages.insert((due_ms + held_ms, self.queue.next_id), message.clone());
        }
        self.queue.next_id
    }

    pub(crate) fn receive(&mut self, most: usize) -> Vec<(Receipt, Message)> {
        let mut batch = Vec::new();
        while batch.len() < most {
            let first = self.queue.messages.first_entry();
            let Some(entry) = first.filter(|entry| entry.key().0 <= self.now_ms) else { break };
            let ((_, id), mut message) = entry.remove_entry();
            if message.receives >= self.queue.max_receives {
                self.note(Topic::Queue, "", format!("message {id} is a dead letter"));
                self.queue.dead_letters.push(message.body);
                self.queue.dead_due_ms.push(message.due_ms);
                continue;
            }
            let seconds = (self.now_ms - message.due_ms) / 1000;
            if seconds > 1 {
                let (at, body) = (self.now(), message.body.clone());
                self.queue.overdue.push(Overdue { at, seconds, body });
            }
            if message.receives == 0 {
                message.first_received_ms = self.now_ms;
            }
            message.receives += 1;
            let receipt = (self.now_ms + self.queue.visibility_seconds.max(1) * 1000, id);
            self.queue.messages.insert(receipt, message.clone());
            batch.push((receipt, message));
        }
        batch
    }
}
