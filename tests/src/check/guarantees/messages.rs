//! Guarantee 3: no valid message is lost or dead-lettered by an ECS fault, and the queue empties.

use std::collections::BTreeSet;

use ballast_lab::{Fault, FaultKind};

use super::{Check, RECOVERY_SECONDS};
use crate::check::terms::{Spans, amounts_to_an_outage, loses_notices};
use crate::check::{Breach, Look, Terms, Violations};
use crate::scene::SEND;

/// SQS's longest delay, and a step.
const EMPTIES_WITHIN_SECONDS: u64 = 900 + RECOVERY_SECONDS;
/// Lost replies fork a chain of messages once for each step, and steps are at least this far apart.
const SECONDS_PER_FORK: u64 = 5;

pub(super) struct Messages {
    faults: Spans,
    outages_beyond_ecs: Spans,
    lost_notices: Spans,
    /// The most chains that one host may have, if the faults are few enough to say.
    most_chains: Option<u64>,
    /// When a host last had a drain.
    needed_at: u64,
    drained: BTreeSet<String>,
}

impl Messages {
    pub(super) fn new(terms: &Terms<'_>) -> Self {
        let chains = |outage: &Fault| {
            let span = &outage.spans(terms.end())[0];
            let forks =
                outage.kind == FaultKind::RepliesLost && outage.actions().any(|a| a == SEND);
            if forks { 2 + (span.end() - span.start()) / SECONDS_PER_FORK } else { 1 }
        };
        Self {
            faults: terms.drainer_faults(),
            outages_beyond_ecs: terms.spans(may_make_dead_letters),
            lost_notices: terms.spans(loses_notices),
            most_chains: terms.sole_outage().map(chains),
            needed_at: 0,
            drained: BTreeSet::new(),
        }
    }
}

/// An outage of Lambda, SQS or Auto Scaling may. So may chances that amount to one.
fn may_make_dead_letters(fault: &Fault) -> bool {
    let carries_the_drain = |action: &str| action == SEND || action.contains("LifecycleAction");
    fault.kind == FaultKind::DrainerFails
        || amounts_to_an_outage(fault)
        || fault.actions().any(carries_the_drain)
}

impl Check for Messages {
    fn check(&mut self, look: &Look<'_>, violations: &mut Violations) {
        let (now, queue) = (look.now, &look.world.queue);
        if let Some(body) = queue.dead_letters.first()
            && self.outages_beyond_ecs.last(now).is_none()
        {
            violations.add(Breach::DeadLetter, body);
        }

        let held =
            Vec::from_iter(look.hosts.iter().filter(|host| host.state == "Terminating:Wait"));
        if !held.is_empty()
            || (!queue.is_empty() && look.world.has_lifecycle_action())
            || !look.endings.is_empty()
            || look.hosts.iter().any(|host| host.spot_warning_at.is_some())
        {
            self.needed_at = now;
        }
        self.drained.extend(look.endings.iter().map(|ending| ending.host.clone()));
        self.drained.extend(held.iter().map(|host| host.id.clone()));
        if held.is_empty() && queue.is_empty() {
            return;
        }
        let bodies = queue.bodies();
        for host in held.into_iter().filter(|_| self.lost_notices.last(now).is_none()) {
            if !bodies.iter().chain(&queue.dead_letters).any(|body| body.contains(&host.id)) {
                violations.add(Breach::MessageLost, format!("no message is about {}", host.id));
            }
        }
        // A step in flight has sent its message, and not yet deleted its own.
        let (messages, hosts) = (bodies.len() as u64, self.drained.len() as u64);
        if self.most_chains.is_some_and(|chains| messages > 2 * chains * hosts.max(1)) {
            violations
                .add(Breach::MessagesMultiply, format!("{hosts} hosts have {messages} messages"));
        }
        let needed_at = self.needed_at.max(self.faults.last(now).unwrap_or(0));
        if now > needed_at + EMPTIES_WITHIN_SECONDS {
            violations
                .add(Breach::QueueStaysFull, format!("{messages} messages outlast every drain"));
        }
    }
}
