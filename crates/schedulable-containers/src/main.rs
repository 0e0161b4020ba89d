//! The Lambda function that publishes how many more tasks fit, and sizes the group. Wiring only.

use std::process::ExitCode;

use ballast_aws::{Scaler, Trigger, config_from, refuse_to_start};
use ballast_core::settings::{CapacitySettings, Variables};
use lambda_runtime::{Error, LambdaEvent, service_fn};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    serve().await.map_or_else(refuse_to_start, |()| ExitCode::SUCCESS)
}

async fn serve() -> Result<(), Error> {
    let vars = Variables(&ballast_aws::variable);
    ballast_aws::start_logging(vars);
    let settings = CapacitySettings::read(vars)?;
    let scaler = Scaler::new(&config_from(vars)?, settings);
    ballast_aws::require_lambda(vars)?;
    lambda_runtime::run(service_fn(async |event: LambdaEvent<Trigger>| {
        scaler.handle(&event.payload, event.context.deadline).await.result
    }))
    .await
}
