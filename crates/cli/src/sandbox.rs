//! `ballast sandbox`.

use std::net::Ipv4Addr;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use ballast_lab::{DRAINER, Rig, SCALER, WIRING, add_template_policies};
use ballast_sim::{Function, Hook, ServiceSpec, Sim, TaskSpec, Topic, World};
use serde_json::Value;
use tokio::net::TcpListener;

use crate::output::{note, paragraph, print};
use crate::timeline::Timeline;

/// Long enough for `cargo lambda watch` to rebuild a function.
const FORWARD_SECONDS: u64 = 150;

const EXAMPLES: &str = "\
Examples:
  ballast sandbox
  ballast sandbox --forward http://[::1]:9000";

/// Serve a simulated cluster on loopback, in real time, and print what happens
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The port; 0 takes any free one
    #[arg(long, default_value_t = 4599)]
    port: u16,
    /// Give queued messages to the drain-instance that `cargo lambda watch` serves at this
    /// address, instead of to the sandbox's own
    #[arg(long, value_name = "URL", value_parser = crate::live::url)]
    forward: Option<String>,
}

pub(crate) async fn run(args: &Args) -> Result<ExitCode> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port)).await;
    let listener = listener.with_context(|| format!("can't listen on port {}", args.port))?;
    let mut rig = Rig::new(Sim::real_time(1));
    build(&mut rig.world());
    match &args.forward {
        Some(url) => rig.lambda.consumer = Some(forward(url)),
        None => drop(rig.deploy_drainer(&[])?),
    }
    print(format!("Listening on http://{}", listener.local_addr()?))?;
    note(paragraph(
        "The cluster demo has 6 hosts, where #1 is i-00000000000000001, and a service of 12 \
         tasks. A sample notice starts the termination that it describes. Ctrl-C ends it all.",
    ));

    let server = tokio::spawn(rig.sim.clone().serve(listener));
    let mut timeline = Timeline::without(&[Topic::Task]);
    while !server.is_finished() {
        rig.run(1).await;
        timeline.take(&rig).into_iter().try_for_each(print)?;
    }
    server.await?.context("the sandbox stopped listening").map(|()| ExitCode::SUCCESS)
}

fn build(world: &mut World) {
    world.groups[0].hook = Some(Hook { heartbeat_seconds: 3600, played_by_hand: true });
    world.groups[0].max = 12;
    add_template_policies(&mut world.groups[0]);
    world.add_hosts(6);
    let task = TaskSpec { start_seconds: 3, deregister_seconds: 8, ..TaskSpec::sized(256, 512) };
    world.add_service(ServiceSpec::new("web", 12, task));
    for function in [DRAINER, SCALER] {
        let variables =
            WIRING.iter().filter(|(name, _)| function == DRAINER || *name != "QUEUE_URL");
        let version = [("BALLAST_VERSION", env!("CARGO_PKG_VERSION"))];
        let variables =
            variables.chain(&version).map(|&(name, value)| (name.to_owned(), value.to_owned()));
        world.deployed.functions.insert(function.to_owned(), variables.collect());
    }
    world.record.events.clear();
}

/// Invokes the drainer through Lambda's Invoke API.
fn forward(base: &str) -> Function {
    let url = format!("{}/2015-03-31/functions/{DRAINER}/invocations", base.trim_end_matches('/'));
    let config = ureq::Agent::config_builder().proxy(None);
    let config = config.timeout_global(Some(Duration::from_secs(FORWARD_SECONDS)));
    let agent = config.build().new_agent();
    Function::new(FORWARD_SECONDS, move |event, _| {
        let request = agent.post(&url);
        async move {
            let invoke = move || -> Result<Value> {
                let mut reply = request.send(event.to_string())?;
                let reply: Value = reply.body_mut().read_to_string()?.parse()?;
                anyhow::ensure!(reply["batchItemFailures"].is_array(), "it replied {reply}");
                Ok(reply)
            };
            let reply = tokio::task::spawn_blocking(invoke).await.map_err(|e| e.to_string())?;
            reply.map_err(|error| {
                crate::output::warn(&format!("{DRAINER} failed, and will be retried: {error}"));
                error.to_string()
            })
        }
    })
}
