//! `ballast drain`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use ballast_aws::Error;
use ballast_aws::operator::Operator;
use ballast_core::drain::Cause;
use ballast_core::log::counted;
use ballast_core::model::{Host, InstanceId, Service, Status};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::time::{Instant, sleep};

use crate::one_host::{OneHost, declined, done, holds, in_words};
use crate::output::{self, PLAIN, failed_call, labelled, paragraph};

/// Long enough for ECS's reads to show a change.
const POLL: Duration = Duration::from_secs(5);

const EXAMPLES: &str = "\
Examples:
  ballast drain i-0123456789abcdef0 --cluster shop
  ballast drain i-0123456789abcdef0 --cluster shop --yes --timeout 900";

/// Move the tasks off a host, and wait until it is empty
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Return as soon as the host is draining
    #[arg(long, conflicts_with = "timeout")]
    no_wait: bool,
    /// Stop waiting after this long, and exit with 1; the drain goes on
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    #[command(flatten)]
    host: OneHost,
}

pub(crate) async fn run(args: &Args) -> Result<ExitCode> {
    let id = &args.host.id;
    let (operator, mut host) = args.host.open().await?;
    let services = operator.read_work(&mut host).await?;
    let work = Work::of(&operator, &host, &services);

    let retiring = host.registration.notes.retiring.is_some();
    // An older registration's state is not known here, so it is set to be sure.
    if host.registration.status != Status::Draining || retiring || !host.older.is_empty() {
        if !args.host.agrees_to(&change(args, &work, retiring))? {
            return declined();
        }
        operator.drain(id).await?;
    }
    if args.no_wait {
        return done(&format!("{id} is draining."));
    }
    output::note("Waiting for the tasks to stop. Ctrl-C ends the wait, not the drain.");
    let bar = ProgressBar::new(work.tasks as u64)
        .with_style(ProgressStyle::with_template("{bar:40} {pos} of {len} stopped, {elapsed}")?);
    let limit = args.timeout.map(|seconds| Duration::from_secs(seconds.into()));
    let outcome = wait(&operator, id, limit, &bar).await;
    bar.finish_and_clear();
    match outcome? {
        Some(result) => done(&format!("{id} {result}.")),
        None => {
            output::note(format_args!("The time is up, and {id} is still draining."));
            Ok(ExitCode::FAILURE)
        }
    }
}

fn change(args: &Args, work: &Work, retiring: bool) -> String {
    let OneHost { id, cluster, .. } = &args.host;
    let mut text = format!(
        "This sets {id} in {cluster} to DRAINING. It has {}, and stays in its group.",
        counted(work.tasks, "task")
    );
    if work.unmoved > 0 {
        let tasks = counted(work.unmoved, "task");
        text +=
            &format!(" ECS will not move {tasks}: standalone, or of a service that can't move.");
    }
    if retiring {
        text += " Ballast was retiring it, and will no longer terminate it or take it back.";
    }
    text
}

/// What is left on a host.
struct Work {
    /// Daemons aside: whether ECS stops those on a host with no other task is unconfirmed.
    tasks: usize,
    /// Those of them that draining doesn't move.
    unmoved: usize,
    /// What holds the tasks, daemons too. Empty if there are none.
    holds: String,
}

impl Work {
    fn of(operator: &Operator, host: &Host, services: &[Service]) -> Self {
        let now = operator.now();
        let all = || host.tasks.iter().flatten().map(|task| (task, Cause::of(task, services, now)));
        let stays = |hold| matches!(hold, Cause::Standalone | Cause::Percentages);
        Self {
            tasks: all().filter(|&(_, hold)| hold != Cause::Daemon).count(),
            unmoved: all().filter(|&(task, hold)| !task.stopping && stays(hold)).count(),
            holds: in_words(&holds(host, services, now)).join("; "),
        }
    }
}

async fn look(operator: &Operator, id: &InstanceId) -> Result<Option<(Status, Work)>, Error> {
    let Some(mut host) = operator.host(id).await? else { return Ok(None) };
    let services = operator.read_work(&mut host).await?;
    Ok(Some((host.registration.status, Work::of(operator, &host, &services))))
}

/// How the drain ended, or `None` if `limit` came first.
///
/// ECS's reads can lag, so an empty or an ACTIVE host is believed only on a second look.
async fn wait(
    operator: &Operator,
    id: &InstanceId,
    limit: Option<Duration>,
    bar: &ProgressBar,
) -> Result<Option<&'static str>> {
    let start = Instant::now();
    let (mut was_empty, mut was_active, mut said) = (false, false, String::new());
    loop {
        match look(operator, id).await {
            Ok(None) => return Ok(Some("has left the cluster")),
            Ok(Some((status, work))) => {
                let active = status == Status::Active;
                let empty = !active && work.tasks == 0;
                if active && was_active {
                    bail!("{id} is ACTIVE again: something else undid the drain");
                } else if empty && was_empty {
                    let bare = work.holds.is_empty();
                    return Ok(Some(if bare { "is empty" } else { "has only daemons left" }));
                }
                (was_empty, was_active) = (empty, active);
                bar.set_position(bar.length().unwrap_or(0).saturating_sub(work.tasks as u64));
                if work.holds != said && !empty {
                    let label = format!("{:>5} s", start.elapsed().as_secs());
                    bar.suspend(|| output::note(labelled(&label, PLAIN, 9, &work.holds)));
                    said = work.holds;
                }
            }
            Err(error) if error.denied_action().is_some() => return Err(error.into()),
            // The drain goes on without us, so a passing fault need not end the wait.
            Err(error) => bar.suspend(|| output::note(paragraph(&failed_call(&error)))),
        }
        // An empty host gets its second look, however short the limit.
        if limit.is_some_and(|limit| start.elapsed() >= limit + POLL * u32::from(was_empty)) {
            return Ok(None);
        }
        sleep(POLL).await;
    }
}
