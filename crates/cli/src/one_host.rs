//! What `drain`, `undrain` and `keep` share: naming a host, and asking before a change.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use ballast_aws::operator::Operator;
use ballast_core::drain::Cause;
use ballast_core::model::{Host, InstanceId, Service};
use jiff::Timestamp;

use crate::live::Connection;
use crate::output::{self, paragraph};

#[derive(clap::Args)]
pub(crate) struct OneHost {
    /// The host's EC2 instance id
    #[arg(value_name = "INSTANCE_ID")]
    pub(crate) id: InstanceId,
    /// The ECS cluster's name or ARN
    #[arg(long, value_name = "NAME")]
    pub(crate) cluster: String,
    /// Make the change without asking
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    connection: Connection,
}

impl OneHost {
    pub(crate) async fn open(&self) -> Result<(Operator, Host)> {
        let Self { id, cluster, .. } = self;
        let operator = self.connection.open(cluster).await?;
        let host = operator.host(id).await?.with_context(|| {
            format!("{id} is not a host of {cluster}; `ballast status` lists those that are")
        })?;
        Ok((operator, host))
    }

    /// Says what is about to be done, and asks unless `--yes` was given.
    pub(crate) fn agrees_to(&self, change: &str) -> Result<bool> {
        output::note(paragraph(change));
        if self.yes {
            return Ok(true);
        }
        write!(std::io::stderr(), "Go on? [y/N] ").context("can't ask")?;
        let mut answer = String::new();
        if std::io::stdin().read_line(&mut answer).context("can't read the answer")? == 0 {
            output::note("");
            bail!("there was no answer, so nothing was changed; in a script, give --yes");
        }
        Ok(["y", "yes"].contains(&&*answer.trim().to_ascii_lowercase()))
    }
}

/// Ends a command whose change was refused.
pub(crate) fn declined() -> Result<ExitCode> {
    output::note("Nothing was changed.");
    Ok(ExitCode::FAILURE)
}

/// Ends a command with its result.
pub(crate) fn done(result: &str) -> Result<ExitCode> {
    output::print(paragraph(result))?;
    Ok(ExitCode::SUCCESS)
}

/// The ids of a host's tasks, under what would hold them there in a drain.
pub(crate) type Holds = BTreeMap<String, Vec<String>>;

pub(crate) fn holds(host: &Host, services: &[Service], now: Timestamp) -> Holds {
    let mut holds = Holds::new();
    for task in host.tasks.iter().flatten() {
        let why = Cause::of(task, services, now)
            .foremost(task, host.registration.connected)
            .explain(task);
        holds.entry(why).or_default().push(task.id.clone());
    }
    holds
}

/// One line for each hold, such as "2 × web: being replaced".
pub(crate) fn in_words(holds: &Holds) -> Vec<String> {
    holds.iter().map(|(why, ids)| format!("{} × {why}", ids.len())).collect()
}
