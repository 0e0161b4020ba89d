//! How the world moves: in whole seconds, of which it skips those in which nothing is due.

use crate::World;

/// A part of the world that time alone changes.
struct Process {
    /// What it does in a second. It is run whenever any process is due.
    run: fn(&mut World),
    /// The first second at which `run` may change anything or draw by chance, if the world is left
    /// alone. Too early is only slower, and one that has passed means the next.
    due: fn(&World) -> Option<u64>,
}

/// In the order in which they run within a second.
const PROCESSES: [Process; 7] = [
    Process { run: World::advance_tasks, due: World::tasks_due },
    Process { run: World::forget_orphans, due: World::orphans_due },
    Process { run: World::advance_instances, due: World::instances_due },
    Process { run: World::advance_groups, due: World::groups_due },
    Process { run: World::run_scheduler, due: World::scheduler_due },
    Process { run: World::run_jobs, due: World::jobs_due },
    Process { run: World::publish_metrics, due: World::metrics_due },
];

impl World {
    /// The next second at which the world may change by itself.
    pub(crate) fn next_event(&self) -> u64 {
        let next = self.now() + 1;
        if self.steps_every_second {
            return next;
        }
        let due = PROCESSES.iter().filter_map(|process| (process.due)(self));
        due.min().unwrap_or(u64::MAX).max(next)
    }

    /// The next second that is `offset` into a period of so many seconds.
    pub(crate) fn next_in_period(&self, period: u64, offset: u64) -> u64 {
        self.now() + 1 + (period + offset - (self.now() + 1) % period) % period
    }

    pub(crate) fn advance_to(&mut self, ms: u64) {
        while self.now() < ms / 1000 {
            let event = self.next_event();
            let second = event.min(ms / 1000);
            self.account_for(second - self.now());
            self.now_ms = second * 1000;
            if second == event {
                PROCESSES.iter().for_each(|process| (process.run)(self));
            }
        }
        self.now_ms = self.now_ms.max(ms);
    }

    /// Adds up so many seconds in which the world stayed as it is.
    fn account_for(&mut self, seconds: u64) {
        let (record, without_room) = (&mut self.record, u64::from(self.cluster.without_room));
        record.vcpu_seconds += (self.paid_cpu * seconds) as f64 / 1024.0;
        record.task_seconds_without_room += without_room * seconds;
        record.seconds_without_room += without_room.min(1) * seconds;
    }
}
