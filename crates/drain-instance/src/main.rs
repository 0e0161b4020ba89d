//! The Lambda function that drains a terminating host, then releases it. Wiring only.

use std::process::ExitCode;

use ballast_aws::{Batch, Drainer, config_from, refuse_to_start};
use ballast_core::drain::start_warning;
use ballast_core::settings::{DrainSettings, Variables};
use lambda_runtime::{Error, LambdaEvent, service_fn};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    serve().await.map_or_else(refuse_to_start, |()| ExitCode::SUCCESS)
}

async fn serve() -> Result<(), Error> {
    let vars = Variables(&ballast_aws::variable);
    ballast_aws::start_logging(vars);
    let settings = DrainSettings::read(vars)?;
    start_warning(&settings).iter().for_each(ballast_aws::log_decision);
    let drainer = Drainer::new(&config_from(vars)?, settings);
    ballast_aws::require_lambda(vars)?;
    lambda_runtime::run(service_fn(async |event: LambdaEvent<Batch>| {
        drainer.handle(event.payload, event.context.deadline).await.result
    }))
    .await
}
