//! How often a task has moved, counting the moves of the tasks whose place it took.
//!
//! ECS doesn't say which task replaces which. One that starts above the desired count is taken to
//! replace the next that stops, and one that stops first is replaced by the next that starts.

use std::collections::BTreeMap;

use super::{Phase, Service};
use crate::World;

#[derive(Debug, Default)]
pub(crate) struct Moves {
    /// Of each task that has some behind it.
    counts: BTreeMap<usize, u32>,
    /// The tasks that have started ahead of those that they replace.
    ahead: Vec<usize>,
    /// The moves of the tasks that have stopped ahead of their replacements.
    vacant: Vec<u32>,
}

impl Service {
    /// `self.tasks` is already up to date with the task's new phase.
    pub(super) fn follow_moves(&mut self, task: usize, before: Option<Phase>, phase: Phase) {
        let (moves, placed, desired) = (&mut self.moves, self.tasks.len(), self.spec.desired);
        if self.spec.daemon {
            return;
        }
        if phase == Phase::Pending {
            match moves.vacant.pop() {
                Some(count) => drop(moves.counts.insert(task, count)),
                None => moves.ahead.extend((placed > desired).then_some(task)),
            }
        } else if phase > Phase::Running && matches!(before, Some(Phase::Pending | Phase::Running))
        {
            let count = moves.counts.remove(&task);
            if let Some(index) = moves.ahead.iter().position(|&other| other == task) {
                moves.ahead.remove(index);
            } else if let Some(heir) = moves.ahead.pop() {
                moves.counts.extend(count.map(|count| (heir, count)));
            } else if placed < desired {
                moves.vacant.extend(count);
            }
        }
    }
}

impl World {
    /// For a task that is about to be stopped because its host is draining.
    pub(super) fn record_move(&mut self, service: usize, task: usize) {
        let service = &mut self.cluster.services[service];
        let count = service.moves.counts.entry(task).or_default();
        *count += 1;
        self.record.tasks_moved += 1;
        if let Some(record) = self.record.services.get_mut(&service.spec.name) {
            record.tasks_moved += 1;
            record.most_moves_of_a_task = record.most_moves_of_a_task.max(*count);
        }
    }
}
