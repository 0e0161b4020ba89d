//! `ballast undrain`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use ballast_core::model::{InstanceId, Status};

use crate::change::{Change, declined, done};

const EXAMPLES: &str = "\
Examples:
  ballast undrain i-0123456789abcdef0 --cluster shop";

/// Let a draining host take tasks again
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The host's EC2 instance id
    #[arg(value_name = "INSTANCE_ID")]
    id: InstanceId,
    #[command(flatten)]
    change: Change,
}

pub(crate) async fn run(args: &Args) -> Result<ExitCode> {
    let (id, cluster) = (&args.id, &args.change.cluster);
    let operator = args.change.open().await?;
    let host = args.change.host(&operator, id).await?;
    let retiring = host.registration.attributes.retiring.is_some();
    if host.registration.status == Status::Active && !retiring {
        return done(&format!("{id} is already active."));
    }

    let mut change = format!("This sets {id} in {cluster} to ACTIVE, so that it takes tasks.");
    if retiring {
        change += " Ballast was retiring it, and may do so again; `ballast keep` prevents that.";
    }
    let can_return = async || {
        let terminating = operator.is_terminating(id).await?;
        ensure!(!terminating, "{id} is being terminated by its group: new tasks would be cut");
        Ok(())
    };
    can_return().await?;
    if !args.change.agrees_to(&change)? {
        return declined();
    }
    // The scaler may have terminated it while the question waited.
    can_return().await?;
    operator.undrain(id).await?;
    done(&format!("{id} is active."))
}
