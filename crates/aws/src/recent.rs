//! Answers that a process keeps for a while, as many steps or runs ask the same.

use std::cell::RefCell;
use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::Error;

#[derive(Debug)]
pub(crate) struct Recent<K, V> {
    kept_for: SignedDuration,
    answers: RefCell<BTreeMap<K, (Timestamp, V)>>,
}

impl<K: Ord, V: Clone> Recent<K, V> {
    pub(crate) fn new(kept_for: SignedDuration) -> Self {
        Self { kept_for, answers: RefCell::default() }
    }

    /// The answer that is kept, or else that of `read`. A failure is not kept.
    pub(crate) async fn get(
        &self,
        key: K,
        now: Timestamp,
        read: impl Future<Output = Result<V, Error>>,
    ) -> Result<V, Error> {
        self.answers.borrow_mut().retain(|_, (at, _)| now.duration_since(*at) < self.kept_for);
        let kept = self.answers.borrow().get(&key).map(|(_, answer)| answer.clone());
        if let Some(answer) = kept {
            return Ok(answer);
        }
        let answer = read.await?;
        self.answers.borrow_mut().insert(key, (now, answer.clone()));
        Ok(answer)
    }
}
