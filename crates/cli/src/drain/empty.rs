//! Sets hosts to DRAINING, and waits until they are empty.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use ballast_aws::operator::Operator;
use ballast_core::log::counted;
use ballast_core::model::{InstanceId, Status};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::time::{Instant, sleep};

use super::Args;
use super::work::Work;
use crate::change::declined;
use crate::output::{self, PLAIN, failed_call, labelled, paragraph, some_of};

/// Long enough for ECS's reads to show a change.
const POLL: Duration = Duration::from_secs(5);

/// One host that is waited for, as it was at the last look.
struct Drain<'a> {
    id: &'a InstanceId,
    tasks: usize,
    was_empty: bool,
    was_active: bool,
    holds: String,
}

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let operator = args.change.open().await?;
    let (mut drains, mut to_set, mut remarks) = (Vec::new(), Vec::new(), Vec::new());
    for id in args.ids() {
        let host = args.change.host(&operator, id).await?;
        let retiring = host.registration.attributes.retiring.is_some();
        // An older registration's state is not known here, so it is set to be sure.
        let must_be_set =
            host.registration.status != Status::Draining || retiring || !host.older.is_empty();
        let work = Work::on(&operator, host).await?;
        if must_be_set {
            to_set.push(id);
            remarks.push(work.describe(id));
        }
        if retiring {
            remarks.push(
                "Ballast was retiring it, and will no longer terminate it or take it back.".into(),
            );
        }
        let (tasks, holds) = (work.tasks.len(), String::new());
        drains.push(Drain { id, tasks, was_empty: false, was_active: false, holds });
    }
    if !to_set.is_empty() {
        let (hosts, cluster) = (counted(to_set.len(), "host"), &args.change.cluster);
        let change = format!("This sets {hosts} of {cluster} to DRAINING, and terminates none.");
        if !args.change.agrees_to(&format!("{change} {}", remarks.join(" ")))? {
            return declined();
        }
    }
    for id in to_set {
        operator.drain(id).await?;
    }
    if args.no_wait {
        args.ids().try_for_each(|id| output::print(format_args!("{id} is draining.")))?;
        return Ok(ExitCode::SUCCESS);
    }

    output::note("Waiting for the tasks to stop. Ctrl-C ends the wait, not the drain.");
    let bar = ProgressBar::new(tasks_on(&drains))
        .with_style(ProgressStyle::with_template("{bar:40} {pos} of {len} stopped, {elapsed}")?);
    let waited = wait(&operator, &mut drains, args.limit(), &bar).await;
    bar.finish_and_clear();
    waited?;
    if drains.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    let ids = some_of(&Vec::from_iter(drains.iter().map(|drain| drain.id.as_str())), usize::MAX);
    output::note(paragraph(&format!("The time is up. Still draining: {ids}.")));
    Ok(ExitCode::FAILURE)
}

fn tasks_on(drains: &[Drain<'_>]) -> u64 {
    drains.iter().map(|drain| drain.tasks as u64).sum()
}

/// Prints how each drain ends, and leaves in `drains` those that have not by the `limit`.
async fn wait(
    operator: &Operator,
    drains: &mut Vec<Drain<'_>>,
    limit: Option<Duration>,
    bar: &ProgressBar,
) -> Result<()> {
    let (start, are_several) = (Instant::now(), drains.len() > 1);
    loop {
        for mut drain in std::mem::take(drains) {
            let (id, said) = (drain.id, drain.holds.clone());
            match Work::look(operator, id).await {
                Ok(work) => {
                    if let Some(end) = drain.take_in(work)? {
                        bar.suspend(|| output::print(format_args!("{id} {end}.")))?;
                        continue;
                    }
                }
                Err(error) if error.denied_action().is_some() => return Err(error.into()),
                // The drain goes on without us, so a passing fault need not end the wait.
                Err(error) => bar.suspend(|| output::note(paragraph(&failed_call(&error)))),
            }
            if drain.holds != said && !drain.was_empty {
                let label = format!("{:>5} s", start.elapsed().as_secs());
                let whose = if are_several { format!("{id}: ") } else { String::new() };
                bar.suspend(|| output::note(labelled(&label, PLAIN, 9, &(whose + &drain.holds))));
            }
            drains.push(drain);
        }
        bar.set_position(bar.length().unwrap_or(0).saturating_sub(tasks_on(drains)));
        // An empty host gets its second look, however short the limit.
        let grace = POLL * u32::from(drains.iter().any(|drain| drain.was_empty));
        if drains.is_empty() || limit.is_some_and(|limit| start.elapsed() >= limit + grace) {
            return Ok(());
        }
        sleep(POLL).await;
    }
}

impl Drain<'_> {
    /// How the drain has ended, if it has. ECS's reads can lag, so an empty or an ACTIVE host is
    /// believed only on a second look.
    fn take_in(&mut self, work: Option<Work>) -> Result<Option<&'static str>> {
        let Some(work) = work else { return Ok(Some("has left the cluster")) };
        let active = work.status == Status::Active;
        let empty = !active && work.tasks.is_empty();
        if active && self.was_active {
            bail!("{} is ACTIVE again: something else undid the drain", self.id);
        } else if empty && self.was_empty {
            return Ok(Some(if work.holds.is_empty() {
                "is empty"
            } else {
                "has only daemons left"
            }));
        }
        (self.was_empty, self.was_active) = (empty, active);
        (self.tasks, self.holds) = (work.tasks.len(), work.holds);
        Ok(None)
    }
}
