//! The placement engine: where would these tasks go?
//!
//! It is first fit, with the hardest tasks first. Sites are offered one at a time, so the caller
//! picks the question: the hosts that serve, those without some, or those that might be launched.

mod constraints;
pub(crate) mod interfaces;
mod landing;
mod site;
mod zones;

use std::borrow::Cow;
use std::cmp::Reverse;

use jiff::Timestamp;

use super::observed::{Fleet, Workload};
use super::reasons::WhyNot;
use crate::model::{Definition, Shape, Task};
pub(crate) use constraints::Allowed;
pub(crate) use interfaces::Interfaces;
pub use interfaces::knows_interfaces_of;
pub(crate) use landing::{Landing, Sites};
pub(crate) use site::Site;
pub(crate) use zones::Zones;

/// Like tasks that need room.
#[derive(Clone)]
pub(crate) struct Need<'a> {
    /// `None` for standalone tasks, whose constraints are not known.
    pub(crate) workload: Option<&'a Workload<'a>>,
    /// That of standalone tasks, which stands for their constraints.
    pub(crate) family: Option<&'a str>,
    /// The task definition of standalone tasks, if it was read.
    pub(crate) definition: Option<&'a Definition>,
    pub(crate) shape: &'a Shape,
    pub(crate) tasks: u32,
    /// The capacity provider that they belong on, if that is known.
    pub(crate) provider: Option<&'a str>,
    /// They have room where they are, and move only because Ballast retires their host.
    pub(crate) by_choice: bool,
    /// The preference of the least preferred group that they then leave. Room in a later one doesn't
    /// count, as they would only be moved back.
    pub(crate) moves_from: Option<usize>,
    /// ECS has refused them on the hosts that had registered by this time.
    pub(crate) refused_until: Option<Timestamp>,
    /// Tasks of a `distinctInstance` service that are somewhere on the hosts that were not read.
    pub(crate) unseen: u32,
    /// Why the site that came closest could take no more.
    pub(crate) why: WhyNot,
}

impl<'a> Need<'a> {
    pub(crate) fn standalone(fleet: &Fleet<'a>, task: &'a Task, by_choice: bool) -> Self {
        Self {
            workload: None,
            family: Some(task.family()),
            definition: fleet.snapshot.job_definitions.get(&task.definition_arn).map(AsRef::as_ref),
            shape: &task.shape,
            tasks: 1,
            provider: task.capacity_provider.as_deref(),
            by_choice,
            moves_from: None,
            refused_until: None,
            unseen: 0,
            why: WhyNot::NoHost,
        }
    }

    /// One task of the workload, if its shape is known.
    pub(crate) fn of(workload: &'a Workload<'a>, provider: Option<&'a str>) -> Option<Self> {
        Some(Self {
            workload: Some(workload),
            family: None,
            definition: None,
            shape: workload.shape()?,
            tasks: 1,
            provider,
            by_choice: false,
            moves_from: None,
            refused_until: None,
            unseen: 0,
            why: WhyNot::NoHost,
        })
    }

    /// Constrained tasks go first, then the largest. Standalone ones take what is left.
    fn rank(&self) -> impl Ord + use<'a> {
        let constrained =
            self.provider.is_some() || self.workload.is_some_and(Workload::is_constrained);
        let size = self.shape.size;
        (self.workload.is_none(), !constrained, Reverse((size.gpus, size.weight())))
    }

    /// Whether both are of one version and capacity provider, or are the same standalone task.
    fn is_like(&self, other: &Self) -> bool {
        let is_the_task = || std::ptr::eq(self.shape, other.shape);
        self.provider == other.provider
            && other.workload.map_or_else(is_the_task, |it| self.is_of(it))
    }

    pub(crate) fn is_of(&self, workload: &Workload<'_>) -> bool {
        self.workload.is_some_and(|own| std::ptr::eq(own.version, workload.version))
    }
}

/// A shape for which slots are kept free.
#[derive(Clone, PartialEq)]
pub(crate) struct Headroom {
    pub(crate) shape: Shape,
    pub(crate) slots: u32,
    /// The indices of the groups that may launch for them.
    pub(crate) groups: Vec<usize>,
    /// Those of the groups whose present hosts can give them, although a new one might not.
    pub(crate) pool: Vec<usize>,
    /// Beside managed scaling: when the load rose, if it has just. It is now if a rise is expected.
    pub(crate) rose_at: Option<Timestamp>,
    pub(crate) purpose: Purpose,
}

/// What free slots are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Whatever tasks come. They can wait for a launch.
    AnyTask,
    /// A job, or a deployment under a circuit breaker, which would fail before a host had joined.
    TaskThatCannotWait,
    /// The tasks of a rise that recurs.
    ExpectedRise,
    /// None are kept for now, as other work keeps taking them.
    GivenUp,
}

/// Tasks that have found no room yet, and the slots still to be kept free after them.
#[derive(Clone, Default)]
pub(crate) struct Packing<'a> {
    pub(crate) waiting: Vec<Need<'a>>,
    pub(crate) headroom: Vec<(&'a Headroom, u32)>,
}

impl<'a> Packing<'a> {
    pub(crate) fn new(mut waiting: Vec<Need<'a>>, headroom: Vec<(&'a Headroom, u32)>) -> Self {
        waiting.sort_by_cached_key(Need::rank);
        Self { waiting, headroom }
    }

    pub(crate) fn of_headroom(headroom: &'a [Headroom]) -> Self {
        let headroom = headroom.iter().filter(|it| it.slots > 0).map(|it| (it, it.slots));
        Self { waiting: Vec::new(), headroom: headroom.collect() }
    }

    pub(crate) fn is_done(&self) -> bool {
        self.waiting.is_empty() && self.headroom.is_empty()
    }

    /// Both this and `other`.
    pub(crate) fn and(mut self, other: Self) -> Self {
        // Each entry counts on the same free room, so the parts of one headroom must be added up.
        for (headroom, more) in other.headroom {
            match self.headroom.iter_mut().find(|(it, _)| std::ptr::eq(*it, headroom)) {
                Some((_, short)) => *short = short.saturating_add(more),
                None => self.headroom.push((headroom, more)),
            }
        }
        Self::new([self.waiting, other.waiting].concat(), self.headroom)
    }

    /// Takes out these tasks and this headroom.
    pub(crate) fn take(
        &mut self,
        tasks: impl Fn(&Need<'a>) -> bool,
        headroom: impl Fn(&Headroom) -> bool,
    ) -> Self {
        Self {
            waiting: self.waiting.extract_if(.., |it| tasks(it)).collect(),
            headroom: self.headroom.extract_if(.., |(it, _)| headroom(it)).collect(),
        }
    }

    /// What has found room, if this `rest` of it has not.
    pub(crate) fn without(mut self, rest: &Self) -> Self {
        for left in &rest.waiting {
            let mut tasks = left.tasks;
            for need in self.waiting.iter_mut().filter(|it| it.is_like(left)) {
                let its = tasks.min(need.tasks);
                (need.tasks, tasks) = (need.tasks - its, tasks - its);
            }
        }
        for (headroom, short) in &mut self.headroom {
            let left = rest.headroom.iter().find(|(it, _)| std::ptr::eq(*it, *headroom));
            *short = short.saturating_sub(left.map_or(0, |(_, short)| *short));
        }
        self.waiting.retain(|it| it.tasks > 0);
        self.headroom.retain(|(_, short)| *short > 0);
        self
    }

    /// Fills the sites in turn, and returns what is left.
    pub(crate) fn onto<'s>(mut self, sites: impl IntoIterator<Item = &'s Site<'a>>) -> Self
    where
        'a: 's,
    {
        for site in sites {
            if self.is_done() {
                break;
            }
            self.fill(site);
        }
        self
    }

    /// Puts what fits on the site, and counts what is then free as headroom. True if that helped.
    pub(crate) fn fill(&mut self, site: &Site<'a>) -> bool {
        let mut site = Cow::Borrowed(site);
        let mut helped = false;
        if site.takes_tasks {
            self.waiting.iter_mut().for_each(|need| helped |= place(need, &mut site));
            if helped {
                self.waiting.retain(|need| need.tasks > 0);
            }
        }
        if let Some(group) = site.keeps_headroom_of {
            self.headroom.retain_mut(|(Headroom { shape, groups, pool, .. }, short)| {
                let groups = if site.host.is_some() { pool } else { groups };
                let slots = if groups.contains(&group) { site.room.slots(shape) } else { 0 };
                helped |= slots > 0;
                *short = short.saturating_sub(slots);
                *short > 0
            });
        }
        helped
    }
}

fn place<'a>(need: &mut Need<'a>, site: &mut Cow<'_, Site<'a>>) -> bool {
    // This is asked millions of times, and mostly there is no room and nothing new to say of it.
    if matches!(need.why, WhyNot::Lacks(_)) && !site.room.free.covers(need.shape.size) {
        return false;
    }
    let placed = match site.fit(need) {
        Ok(_) if need.unseen > 0 && site.is_unread() => {
            need.unseen -= 1;
            return false;
        }
        Ok(most) => most.min(need.tasks),
        Err(why) => {
            need.why = need.why.max(why);
            return false;
        }
    };
    let site = site.to_mut();
    need.tasks -= placed;
    site.reserve(need, placed);
    if need.tasks > 0 {
        need.why = site.fit(need).err().map_or(need.why, |why| need.why.max(why));
    }
    true
}
