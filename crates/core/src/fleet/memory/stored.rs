//! Reads a stored record. The back-offs that version 0.1.1 stored go into the groups' ledgers.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::back_off::BackOff;
use super::record::{Cause, Entry, FORMAT, Launch, Memory};

impl Memory {
    /// One that can't be read counts as lost.
    pub fn read(body: &str) -> Self {
        let memory = serde_json::from_str(body).ok().filter(|it: &Self| it.format == FORMAT);
        memory.map(|memory| migrate(memory, body)).unwrap_or_default()
    }
}

/// `memory` is what was read of the `body` so far.
fn migrate(mut memory: Memory, body: &str) -> Memory {
    let stored: Value = serde_json::from_str(body).unwrap_or_default();
    let time = |value: &Value| Timestamp::deserialize(value).ok();
    for (name, group) in &mut memory.groups {
        for (key, wait) in stored["waits"].as_object().into_iter().flatten() {
            let trials = &wait["trials"][name];
            let failures = u32::deserialize(&trials["back_offs"]).unwrap_or(0);
            let until = time(&trials["back_off_until"]).filter(|_| failures > 0);
            group.ledger.extend(until.map(|until| Entry {
                cause: Cause::Tasks { service: key.split(' ').next().map(Into::into), needs: None },
                changed_at: until,
                back_off: Some(BackOff { failures, until }),
                ..Entry::default()
            }));
        }
        group.ledger.extend(time(&stored["groups"][name]["moved_back"]["at"]).map(|at| Entry {
            cause: Cause::WorkBack,
            open: Some(Launch { at, hosts: 1, is_guess: false, load: None }),
            changed_at: at,
            ..Entry::default()
        }));
    }
    memory
}
